"""Several processes, and installs that cannot be written, are in `kernels/test_cache.py`."""

import runpy
from pathlib import Path

import numba
from numba.extending import intrinsic

from atrxr.private.numba import BaseContext, DataModelManager, Signature, cache_on_disk


def test_code_is_compiled_under_a_lock_and_again_only_for_another_stamp(tmp_path):
    (source := tmp_path / "doubling.py").write_text("def double(x):\n    return 2 * x\n")

    def compiles(stamp):
        double, misses = numba.njit(runpy.run_path(str(source), run_name=__name__)["double"]), []
        lock = lambda: Path(double.stats.cache_path, "kernels.lock")  # noqa: E731
        cache_on_disk(double, stamp, lambda: misses.append(lock().exists()))
        assert double(4) == 8
        return misses

    assert [compiles(stamp) for stamp in "aab"] == [[True], [], [True]]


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
