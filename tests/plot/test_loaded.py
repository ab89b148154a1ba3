"""Frames that were scored from memory are found in their files only if they were not edited."""

import numpy as np
import pytest
from PIL import Image

import atrxr
from atrxr.results.origins import Origins

from ..io.making import write_pngs

IMAGES = np.random.default_rng(0).integers(0, 200, (3, 32, 40), "u1")


@pytest.fixture
def stack(tmp_path):
    write_pngs(tmp_path / "in", IMAGES, "{}.png")
    Image.fromarray(IMAGES[0, :30, :30]).save(tmp_path / "in/smaller.png")
    return atrxr.open_stack(tmp_path / "in", scales=3, black_hot=True)


def painted(stack):
    stack = stack.compute()
    stack.image.values[0, 1, 5, 7] += 1
    return stack


EDITS = {
    "one pixel": painted,
    "lazy again": lambda stack: painted(stack).chunk(),
    "persisted": lambda stack: stack.assign(image=stack.image // 2).persist(),
    "loaded later": lambda stack: stack.assign(image=stack.image // 2).compute(),
    "other order": lambda stack: stack.compute().assign(
        image=stack.image.copy(data=stack.image.values[:, [1, 0, 2, 3]])
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_edited_pixels_are_not_taken_for_their_files(tmp_path, stack, edit):
    scores = atrxr.score(edited := EDITS[edit](stack), "m2")
    with pytest.raises(ValueError, match="changed after opening; pass their stack"):
        Origins(scores).frame("sensor0", 1)
    with pytest.raises(ValueError, match="changed after opening; pass their stack"):
        atrxr.export(scores, tmp_path / "out", format="coco")
    if edited.image.chunks:
        assert atrxr.export(scores, tmp_path / "out", format="coco", stack=edited) == 4


def test_loading_alone_changes_nothing(tmp_path, stack):
    atrxr.write(atrxr.score(stack.compute().isel(frame=[3, 1]), "m2"), store := tmp_path / "s.zarr")
    np.testing.assert_array_equal(Origins(store).frame("sensor0", 1).image, 255 - IMAGES[1])
    atrxr.export(store, tmp_path / "out", format="coco")
    first, second = (np.asarray(Image.open(p)) for p in sorted(tmp_path.glob("out/images/*")))
    np.testing.assert_array_equal(first, IMAGES[1])
    np.testing.assert_array_equal(second, IMAGES[0, :30, :30])
