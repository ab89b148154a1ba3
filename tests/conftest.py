import os
from pathlib import Path

import pytest
from hypothesis import settings

from atrxr.kernels import ahead

RENEW = (
    "`atrxr compile` is out of date. Hand kernels only contiguous, writable arrays; let "
    "tests/kernels/tour.py reach each new kernel or type; and then run "
    "`python -m tests.kernels.tour > atrxr/kernels/signatures.txt`"
)

settings.register_profile("atrxr", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("atrxr")


@pytest.fixture(scope="session")
def data():
    """The folder of real thermal data that ATRXR_DATA names."""
    folder = os.environ.get("ATRXR_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real thermal data: set ATRXR_DATA (see CONTRIBUTING.md)")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def signatures_met():
    return set(ahead.listed())


@pytest.fixture(autouse=True)
def only_kernels_that_are_compiled_ahead(signatures_met):
    """Fail the first test that calls a kernel with types that `atrxr compile` does not know."""
    yield
    unlisted = set(ahead.reached()) - signatures_met
    signatures_met |= unlisted
    assert not unlisted, RENEW
