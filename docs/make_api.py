"""Write docs/api.md, which lists the public functions. The site shows `site_page` in its place."""

import ast
import inspect
from itertools import pairwise
from pathlib import Path

import atrxr
from atrxr.core import types

PAGE = Path(__file__).with_name("api.md")
HEADING = """# API reference

Every public function, with its defaults. `help()` on one gives its arguments, types and an example,
as does this page on the [manual's site](../CONTRIBUTING.md#the-manual).
`python docs/make_api.py` makes this page.
"""
MODULES = (
    atrxr,
    atrxr.io,
    atrxr.metrics,
    atrxr.detect,
    atrxr.evaluation,
    atrxr.roc,
    atrxr.imaging,
    atrxr.video,
    atrxr.plot,
    atrxr.store,
    atrxr.demo,
)


def members(module, is_wanted):
    """Return a module's public members of one kind, but for those that `atrxr` itself has too."""
    names = set(module.__all__) - (set() if module is atrxr else set(atrxr.__all__))
    found = {name: getattr(module, name) for name in sorted(names)}
    return {name: member for name, member in found.items() if is_wanted(member)}


def entry(name, function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    call = signature.replace(parameters=bare, return_annotation=signature.empty)
    summary = " ".join(inspect.getdoc(function).split("\n\n")[0].split())
    return f"- **`{name}`**`{call}`<br>{summary}"


def page():
    lines = [HEADING]
    for module in MODULES:
        entries = [entry(*each) for each in members(module, inspect.isfunction).items()]
        lines += [f"## `{module.__name__}`\n", *entries, ""]
    return "\n".join(lines)


def as_written(function):
    """Return a function's signature from its source, where the names of types are not expanded."""
    (definition,) = ast.parse(inspect.getsource(function)).body
    return f"({ast.unparse(definition.args)}) -> {ast.unparse(definition.returns)}"


def type_entries():
    for statement, following in pairwise([*ast.parse(inspect.getsource(types)).body, None]):
        if isinstance(statement, ast.AnnAssign):
            text = following.value.value if isinstance(following, ast.Expr) else ""
            yield f".. py:type:: {statement.target.id}"
            yield f"   :canonical: {ast.unparse(statement.value)}\n\n   {' '.join(text.split())}\n"


def site_page():
    lines = ["# API reference"]
    for module in MODULES:
        lines += [f"## `{module.__name__}`", "```{eval-rst}"]
        for name, function in members(module, inspect.isfunction).items():
            lines.append(f".. autofunction:: {module.__name__}.{name}{as_written(function)}")
        for name in members(module, inspect.isclass):
            lines.append(f".. autoclass:: {module.__name__}.{name}()\n   :members:")
        lines.append("```")
    lines += ["## Types", "```{eval-rst}", *type_entries(), "```"]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
