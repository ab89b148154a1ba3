"""Write docs/api.md from the public functions' signatures and docstrings."""

import inspect
from pathlib import Path

import atrxr

PAGE = Path(__file__).with_name("api.md")
HEADING = """# API reference

Every public function, with its defaults. `help()` on one describes its arguments, and the
[manual's pages](../README.md#manual) show them in use. `python docs/make_api.py` makes this page.
"""
EXTRA = {"metrics": ("feature", "gtp")}


def entry(name, function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    call = signature.replace(parameters=bare, return_annotation=signature.empty)
    summary = " ".join(inspect.getdoc(function).split("\n\n")[0].split())
    return f"- **`{name}`**`{call}`<br>{summary}"


def page():
    lines = [HEADING]
    for path in "", "store", "io", "metrics", "detect", "roc", "plot", "demo":
        module = getattr(atrxr, path) if path else atrxr
        members = {
            name: getattr(module, name) for name in EXTRA.get(path) or sorted(module.__all__)
        }
        entries = [entry(name, f) for name, f in members.items() if inspect.isfunction(f)]
        lines += [f"## `{module.__name__}`\n", *entries, ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
