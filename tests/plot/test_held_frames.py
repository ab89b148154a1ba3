"""However a stack was held when it was scored, its frames are found again unless edited."""

import numpy as np
import pytest

import atrxr
from atrxr.results.origins import Origins

WAYS = {
    "chunked": lambda ds: ds.chunk(frame=2),
    "loaded and chunked": lambda ds: ds.compute().chunk(frame=2, x=20),
    "selected and persisted": lambda ds: ds.isel(frame=[1, 3]).persist(),
    "chunked and persisted": lambda ds: ds.chunk(frame=2).persist(),
}


@pytest.fixture
def stack(tmp_path):
    np.save(tmp_path / "clip.npy", np.random.default_rng(0).integers(0, 255, (5, 32, 48), "uint8"))
    return atrxr.open_stack(tmp_path / "clip.npy")


@pytest.mark.parametrize("held", WAYS.values(), ids=WAYS)
def test_only_an_edit_is_refused(stack, held, tmp_path):
    scores = atrxr.score(held(stack), "clutter")
    atrxr.export(scores.sel(frame=[3]), tmp_path / "out", format="coco")
    (picture,) = (tmp_path / "out").rglob("*.png")
    np.testing.assert_array_equal(atrxr.open_stack(picture).image[0, 0], stack.image[0, 3])
    edited = atrxr.score(held(stack.assign(image=stack.image // 2)), "clutter")
    with pytest.raises(ValueError, match="cropped or changed"):
        Origins(edited).frame("sensor0", 3)


def test_a_loaded_stack_is_scored_without_its_places_in_files(stack):
    scores = atrxr.score(stack.compute().drop_vars("source_frame"), "clutter")
    np.testing.assert_array_equal(scores.clutter, atrxr.score(stack, "clutter").clutter)
