"""Several processes, and installs that cannot be written, are in `kernels/test_cache.py`."""

import runpy
from pathlib import Path

import numba
import pytest
from numba.extending import intrinsic

from atrxr.private.numba import BaseContext, DataModelManager, Signature, cache_on_disk


@pytest.fixture
def compiles(tmp_path):
    """Call a new copy of a function; for each compilation, say whether its lock was there."""
    (source := tmp_path / "doubling.py").write_text("def double(x):\n    return 2 * x\n")

    def compiles(stamp):
        double, misses = numba.njit(runpy.run_path(str(source), run_name=__name__)["double"]), []
        lock = lambda: Path(double.stats.cache_path, "double.lock")  # noqa: E731
        cache_on_disk(double, stamp, lambda: misses.append(lock().exists()))
        assert double(4) == 8
        return misses

    return compiles


def test_code_is_compiled_under_a_lock_and_again_only_for_another_stamp(compiles):
    assert [compiles(stamp) for stamp in "aab"] == [[True], [], [True]]


def test_the_first_folder_is_read_though_numba_chooses_another(compiles, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "")
    assert compiles("a") == [True]
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "InTreeCacheLocator")
    assert [compiles(stamp) for stamp in "ab"] == [[], [True]]
    assert numba.config.CACHE_LOCATOR_CLASSES == "InTreeCacheLocator"


def test_an_extension_is_handed_the_classes_that_its_annotations_name():
    handed = []

    @intrinsic
    def same(typing_context, x):
        def generate(context, builder, signature, arguments):
            handed.extend([context, context.data_model_manager, signature])
            return arguments[0]

        return x(x), generate

    assert numba.njit(lambda x: same(x))(3) == 3
    kinds = BaseContext, DataModelManager, Signature
    assert list(map(isinstance, handed, kinds)) == [True] * 3
