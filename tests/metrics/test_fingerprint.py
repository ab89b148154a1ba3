"""A metric's token changes with all that it computes, and with nothing else."""

import importlib
import os
import subprocess
import sys

import numpy as np
import pytest

import atrxr
from atrxr.core.fingerprint import fingerprint

HEAD = """
import abc, dataclasses, enum, functools, logging, os, pathlib, re, threading, typing
import numba, numpy as np, pandas as pd, scipy.special, scipy.stats
from atrxr.metrics import feature
"""
# The helper's module, in which EDIT is replaced, and the body of the metric.
CASES = {
    "attribute": ("def f(x): return x * EDIT", "return helper.f(x)"),
    "local import": ("def f(x): return x * EDIT", "from kit.helper import f; return f(x)"),
    "dotted": ("K = EDIT", "import kit.helper; return kit.helper.K"),
    "getattr": ("f_a = EDIT", "return getattr(helper, 'f_' + x)"),
    "globals": ("K = EDIT\ndef f(x): return globals()[x]", "return helper.f(x)"),
    "nested": ("def g(): return EDIT\ndef f(n): return [f(n - 1) for _ in [g()]]", "helper.f(x)"),
    "default": ("def f(x, *, k=EDIT): return k", "return helper.f(x)"),
    "function's attribute": ("def f(): return f.k\nf.k = EDIT", "return helper.f()"),
    "inherited": (
        "class A(abc.ABC):\n  @classmethod\n  def m(c): return EDIT\nclass B(A): pass",
        "return helper.B.m()",
    ),
    "property": ("class A:\n  @property\n  def p(s): return EDIT\na = A()", "return helper.a.p"),
    "object": (
        "@dataclasses.dataclass(frozen=True, slots=True)\nclass A:\n  k: int = 0\n"
        "  def __call__(s): return s.k\nf = A(EDIT)",
        "return helper.f()",
    ),
    "bound": (
        "class A:\n  def m(s): return s.k\na = A()\na.k = EDIT\nf = a.m",
        "return helper.f()",
    ),
    "enum": ("class E(enum.Enum):\n  A = EDIT", "return helper.E.A.value"),
    "named tuple": ("class T(typing.NamedTuple):\n  k: int\nt = T(EDIT)", "return helper.t.k"),
    "partial": ("f = functools.partial(lambda k: k + EDIT, 1)", "return helper.f()"),
    "cached": ("@functools.cache\ndef f(): return EDIT", "return helper.f()"),
    "feature": ("@feature\ndef f(frame): return EDIT", "return helper.f(x)"),
    "decorator": (
        "def d(g):\n  @functools.wraps(g)\n  def w(): return EDIT\n  return w\nf = d(np.ones)",
        "return helper.f()",
    ),
    "numba": (
        "@numba.njit\ndef g(): return EDIT\n@numba.njit\ndef f(): return g()",
        "return helper.f()",
    ),
    "ufunc": ("@numba.vectorize\ndef f(x): return x * EDIT", "return helper.f(x)"),
    "vectorize": ("f = np.vectorize(lambda x: x * EDIT)", "return helper.f(x)"),
    "array": ("W = np.zeros(5000)\nW[2500] = EDIT", "return helper.W"),
    "table": ("W = pd.DataFrame({'a': [EDIT]})", "return helper.W"),
    "dict": ("D = {'a': {'b': lambda: EDIT}, 's': {'x', 'y', 'z'}}", "return helper.D"),
    "library": (
        "L = [logging.getLogger('a'), threading.Lock(), re.compile('EDIT'), scipy.special.erf,"
        " np.mean, np.add, scipy.stats.norm,"
        " np.float32(1), np.dtype('u1'), len, np.random.default_rng(0)]",
        "return helper.L",
    ),
    "file": (
        "P = pathlib.Path(__file__).with_name('k.txt')\n"
        "if not P.exists() or P.read_text() != 'EDIT' * EDIT: P.write_text('EDIT' * EDIT)",
        "return np.loadtxt(helper.P)",
    ),
}


SETTINGS = {"gain": 1}


def amplified(image):
    return image * SETTINGS["gain"]


def write(folder, helper, body, edit):
    (folder / "kit").mkdir(parents=True, exist_ok=True)
    (folder / "kit/helper.py").write_text(HEAD + helper.replace("EDIT", str(edit)))
    metric = f"import numpy as np\nfrom kit import helper\ndef metric(x): {body}"
    (folder / "kit/mine.py").write_text(metric)


@pytest.fixture
def token(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def token(helper, body, edit=1):
        write(tmp_path, helper, body, edit)
        importlib.invalidate_caches()
        try:
            return fingerprint(importlib.import_module("kit.mine").metric)
        finally:
            for name in "kit", "kit.mine", "kit.helper":
                sys.modules.pop(name, None)

    return token


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_an_edited_helper_changes_the_token(token, case):
    assert token(*case, 1) == token(*case, 1) != token(*case, 2)


def test_an_unused_helper_and_a_moved_line_do_not(token):
    used, body = "def f(): return 1", "return helper.f()"
    assert token(used, body) == token(f"def g(): return 2\n\n{used}  # a remark", body)


@pytest.mark.parametrize(
    "case",
    [
        ("G = (n for n in range(9))", "return next(helper.G)"),
        ("f = np.frompyfunc(lambda x: x, 1, 1)", "return helper.f(x)"),
        ("", "return eval('helper.' + x)"),
        ("", "return np.load(f'{x}.npy')"),
    ],
)
def test_what_cannot_be_followed_never_gives_the_same_token(token, case):
    assert token(*case) != token(*case)


def test_a_setting_in_the_environment_counts(token, monkeypatch):
    case = "def f(): return os.environ['GAIN']", "return helper.f()"
    monkeypatch.setenv("GAIN", "1")
    first = token(*case)
    assert token(*case) == first
    monkeypatch.setenv("GAIN", "2")
    assert token(*case) != first


def test_another_process_gives_the_same_tokens_before_and_after_use(tmp_path):
    for number, case in enumerate(CASES.values()):
        write(tmp_path / str(number), *case, 1)
    script = f"""
import contextlib, importlib, pickle, sys
from atrxr.core.fingerprint import fingerprint
for number in range({len(CASES)}):
    sys.path[0] = {str(tmp_path)!r} + f"/{{number}}"
    metric = importlib.import_module("kit.mine").metric
    if sys.argv[1] == "2":
        with contextlib.suppress(Exception):
            metric(1)
    print(fingerprint(metric))
    for name in "kit", "kit.mine", "kit.helper":
        del sys.modules[name]
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script, seed], env=os.environ | {"PYTHONHASHSEED": seed}
        ).split()
        for seed in "12"
    )
    assert dict(zip(CASES, first, strict=True)) == dict(zip(CASES, second, strict=True))


def test_a_detectors_helper_changes_the_token_of_its_response(monkeypatch):
    stack, tokens = atrxr.open_stack(np.zeros((20, 20), "u1")), []
    for gain in 1, 1, 2:
        monkeypatch.setitem(SETTINGS, "gain", gain)
        tokens.append(atrxr.detect.respond(stack, amplified).data.name)
    assert tokens[0] == tokens[1] != tokens[2]
