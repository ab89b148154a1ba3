"""Kernels go past the ends of rows on purpose, but never past the ends of their arrays."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="maps pages as Linux does")


def run(module):
    command = [sys.executable, "-m", f"{__package__}.{module}"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_one_element_too_far_is_a_fault():
    fault = -signal.SIGSEGV
    assert run("overruns") == {"within": [0] * 4, "beyond": [fault] * 4, "freed": fault}


def test_every_kernel_stays_within_its_arrays():
    signatures = run("tour")
    assert [kernel for kernel, count in signatures.items() if not count] == []
    assert signatures["splitting._split"] == signatures["clusters.take_clusters"] == 4
