import os
import platform
import subprocess
import sys

import pytest

FAULTS = """
import resource, numpy, atrxr.kernels.planes
for _ in range(3):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    numpy.ones(2**20, "u1")
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
@pytest.mark.parametrize(("threshold", "reused"), [("65536", True), ("0", False)])
def test_freed_memory_is_reused_under_dasks_setting_but_not_the_users(threshold, reused):
    env = os.environ | {"MALLOC_TRIM_THRESHOLD_": threshold}
    faults = int(subprocess.check_output([sys.executable, "-c", FAULTS], env=env))
    assert (faults < 8) == reused
