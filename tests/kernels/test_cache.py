"""Kernels compile once per install, whoever gets there first and wherever the install lies."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import atrxr
from atrxr.kernels import ahead

SCRIPT = """
import logging, numpy as np
from atrxr.kernels.planes import rescaled
logging.basicConfig(level="INFO")
print(rescaled(np.array([[3, 1], [2, 4]], "{}"), 0, 1, 2)[0, :2].tolist())
"""
ROOT = sys.platform == "linux" and os.geteuid() == 0
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] * ROOT  # or root could write anywhere


@pytest.fixture
def install(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(atrxr.__file__).parent, tmp_path / "atrxr", ignore=ignore)


def start(install, *arguments, **variables):
    env = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    options = {"cwd": install.parent, "env": env, "stdout": -1, "stderr": -1, "text": True}
    return subprocess.Popen([*AS_A_USER, sys.executable, *arguments], **options)


def compiles(install, *dtypes, **variables):
    """Run one process per type, all at once, and say which of them compiled."""
    runs = [start(install, "-c", SCRIPT.format(dtype), **variables) for dtype in dtypes]
    outputs = [run.communicate() for run in runs]
    assert [out for out, _ in outputs] == ["[4.0, 0.0]\n"] * len(dtypes), outputs
    return ["Compiling kernels" in log for _, log in outputs]


def test_processes_share_a_cold_cache_until_any_kernel_source_changes(install):
    assert any(compiles(install, "u1", "u2", "u1"))
    assert compiles(install, "u1", "u2") == [False, False]
    for name in "kernels/detection/blobs.py", "private/numba.py":
        with (install / name).open("a") as source:
            source.write("# edited\n")
        assert compiles(install, "u1") == [True]


def test_an_install_that_cannot_be_written_uses_the_users_cache_or_none(install, tmp_path):
    blocked = install / "kernels/__pycache__"
    blocked.touch()
    home = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    assert compiles(install, "u1", **home) == [True]
    assert compiles(install, "u1", **home) == [False]
    compiles(install, "u1", HOME=str(blocked), XDG_CACHE_HOME=str(blocked))


def test_each_listed_signature_can_be_read_back():
    for line in ahead.listed():
        name, signature = ahead.parsed(line)
        assert f"{name} {ahead.spelt(signature)}" == line


def compile_ahead(install, **variables):
    """Run `atrxr compile` for the script's kernel on 8 bits, and return its status and errors."""
    (line,) = (line for line in ahead.listed() if ":_rescaled uint8" in line)
    (install / "kernels/signatures.txt").write_text(line)
    run = start(install, "-m", "atrxr", "compile", **variables)
    errors = run.communicate()[1]
    return run.returncode, errors


@pytest.mark.skipif(sys.platform != "linux", reason="sets permissions as Linux does")
def test_what_is_compiled_ahead_serves_those_who_cannot_write(install, tmp_path):
    other = {"NUMBA_CPU_NAME": "generic"}
    assert compile_ahead(install) == compile_ahead(install, **other) == (0, "")
    folders = [path for path in tmp_path.rglob("*") if path.is_dir()]
    for path in tmp_path.rglob("*"):
        os.utime(path, (0, 0))  # as in an image's layers
    for folder in folders:
        folder.chmod(0o555)
    homeless, at_home = ({"XDG_CACHE_HOME": str(path / "home")} for path in (install, tmp_path))
    assert compiles(install, "u1", **other, **homeless) == [False]
    assert compiles(install, "u1", "u2", **at_home) == [False, True]
    assert compiles(install, "u2", **at_home) == [False]


def test_compiling_ahead_fails_where_nothing_can_be_kept(install):
    (blocked := install / "kernels/__pycache__").touch(0o444)
    status, errors = compile_ahead(install, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert status == 1
    assert re.fullmatch(r"Error: cannot write to .*__pycache__; .*NUMBA_CACHE_DIR.*\n", errors)
