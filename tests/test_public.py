"""Each public function has real types, and an example that runs as it is in an empty folder."""

import doctest
import inspect
import re

import pytest
from matplotlib import pyplot

import atrxr

MODULES = [atrxr.store, atrxr.io, atrxr.metrics, atrxr.detect, atrxr.roc, atrxr.plot, atrxr.demo]
MODULES += [atrxr.imaging, atrxr.video]
MODULES += [atrxr.evaluation]
NAMES = {
    function: f"{module.__name__}.{name}"
    for module in [*MODULES, atrxr]
    for name in module.__all__
    if inspect.isfunction(function := getattr(module, name))
}
each = pytest.mark.parametrize("function", NAMES, ids=NAMES.values())


@each
def test_example(function, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(atrxr.metrics.registry, "METRICS", dict(atrxr.metrics.METRICS))
    text = inspect.getdoc(function)
    example = doctest.DocTestParser().get_doctest(text, {}, NAMES[function], None, None)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    failed, tried = runner.run(example)
    pyplot.close("all")
    assert tried and not failed


@each
def test_types(function):
    signature = inspect.signature(function)
    types = {name: each.annotation for name, each in signature.parameters.items()}
    types["return"] = signature.return_annotation
    vague = r"(^|\| )(typing\.)?Any( \||$)|_empty"
    assert [name for name, kind in types.items() if re.search(vague, str(kind))] == []
