"""Kernels compile once per install, whoever gets there first and wherever the install lies."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import atrxr

SCRIPT = """
import logging, numpy as np
from atrxr.kernels.complexity.responses import cell_sums
logging.basicConfig(level="INFO")
print(cell_sums(np.array([[3, 1, 0, 2], [2, 1, 4, 1]], "{}"), 2)[0].tolist())
"""


@pytest.fixture
def install(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(atrxr.__file__).parent, tmp_path / "atrxr", ignore=ignore)


def compiles(install, *dtypes, **variables):
    """Run one process per type, all at once, and say which of them compiled."""
    env = os.environ | {"NUMBA_CACHE_DIR": ""} | variables
    options = {"cwd": install.parent, "env": env, "stdout": -1, "stderr": -1, "text": True}
    runs = [subprocess.Popen([sys.executable, "-c", SCRIPT.format(d)], **options) for d in dtypes]
    outputs = [run.communicate() for run in runs]
    assert [out for out, _ in outputs] == ["[7.0, 7.0]\n"] * len(dtypes), outputs
    return ["Compiling kernels" in log for _, log in outputs]


def test_processes_share_a_cold_cache_until_any_kernel_source_changes(install):
    assert any(compiles(install, "u1", "u2", "u1"))
    assert compiles(install, "u1", "u2") == [False, False]
    for name in "kernels/complexity/components.py", "private/numba.py":
        with (install / name).open("a") as source:
            source.write("# edited\n")
        assert compiles(install, "u1") == [True]


def test_an_install_that_cannot_be_written_uses_the_users_cache_or_none(install, tmp_path):
    blocked = install / "kernels/complexity/__pycache__"
    blocked.touch()  # a file in the way stops root as well
    home = {"HOME": str(tmp_path / "home"), "XDG_CACHE_HOME": str(tmp_path / "home")}
    assert compiles(install, "u1", **home) == [True]
    assert compiles(install, "u1", **home) == [False]
    compiles(install, "u1", HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
