"""Kernels go past the ends of rows on purpose, but never past the ends of their arrays."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from atrxr.kernels import ahead

from ..conftest import RENEW

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="maps pages as Linux does")


def run(module):
    command = [sys.executable, "-m", f"{__package__}.{module}"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_one_element_too_far_is_a_fault():
    fault = -signal.SIGSEGV
    ends = json.loads(run("overruns"))
    assert ends == {"within": [0] * 4, "beyond": [fault] * 4, "freed": fault}


def test_every_kernel_stays_within_its_arrays_with_each_listed_signature():
    assert run("tour").splitlines() == ahead.listed(), RENEW


def test_every_kernel_is_listed():
    root, marked = Path(ahead.__file__).parents[2], set()
    for path in (root / "atrxr").rglob("*.py"):
        module = ".".join(path.relative_to(root).with_suffix("").parts)
        names = re.findall(r"^@kernel\ndef (\w+)", path.read_text("utf-8"), re.MULTILINE)
        marked |= {f"{module}:{name}" for name in names}
    assert marked == {line.split()[0] for line in ahead.listed()}, RENEW
