"""A selection of frames reads those frames, from a stack of plain dask arrays."""

import pickle

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import atrxr

from .making import frames, write_pngs

GIVEN = frames(10)
SELECTIONS = {
    "one": 7,
    "negative": -3,
    "slice": slice(3, 6),
    "backward": slice(None, None, -4),
    "list": [9, 0, 9],
    "flags": np.arange(10) % 3 == 1,
    "table": xr.DataArray([[1, 4], [8, 1]], dims=["a", "b"]),
    "none": slice(0, 0),
}


@pytest.mark.parametrize("selection", SELECTIONS.values(), ids=SELECTIONS)
def test_no_other_frame_or_mask_is_read(tmp_path, selection):
    images, masks = tmp_path / "images", tmp_path / "masks"
    write_pngs(images, GIVEN), write_pngs(masks, (GIVEN > 250).astype("u1") * 255)
    stack = pickle.loads(pickle.dumps(atrxr.open_stack(images, targets=masks)))
    numbers = stack.frame[selection].values
    whole = stack.compute()
    for number in set(range(10)) - set(numbers.flat):
        (images / f"frame_{number}.png").unlink()
        (masks / f"frame_{number}.png").unlink()
    some = stack.isel(frame=selection)
    xr.testing.assert_identical(some.compute(), whole.isel(frame=selection))
    assert_array_equal(some.image[0], GIVEN[numbers])


def test_a_selection_is_scored_and_written_without_the_other_frames(tmp_path):
    masks = np.zeros_like(GIVEN)
    masks[:, 8:12, 8:12] = 255
    folders = write_pngs(tmp_path / "a", GIVEN), write_pngs(tmp_path / "b", masks)
    stack = atrxr.open_stack(folders[0], targets=folders[1], scales=3)
    expected = atrxr.score(stack, "tir").tir.compute().sel(frame=[2, 8])
    for folder in folders:
        (folder / "frame_5.png").unlink()
    atrxr.write(atrxr.score(stack.sel(frame=[2, 8]), "tir"), tmp_path / "s.zarr")
    assert_array_equal(xr.open_zarr(tmp_path / "s.zarr").tir, expected)


def test_the_arrays_are_dasks_own():
    stack = atrxr.open_stack(GIVEN, targets=GIVEN > 250, on_error="skip")
    assert {"status", "target_mask"} <= set(stack.coords)
    for name in "image", "status", "target_mask":
        assert type(stack[name].data) is da.Array
        assert type(stack[name].isel(frame=[1, 2]).data) is da.Array


def test_changed_pixels_are_selected_as_they_now_are():
    image = atrxr.open_stack(GIVEN).image
    assert_array_equal(image.roll(frame=1)[0, [0, 4]], GIVEN[[9, 3]])
    assert_array_equal(image.transpose("frame", "y", ...)[2, 5, 0], GIVEN[2, 5])
    image[0, 3] = 7
    assert (image[0, 3] == 7).all()
    assert_array_equal(image.load()[0, 4], GIVEN[4])


def test_a_frame_that_is_not_there_is_refused():
    with pytest.raises(IndexError):
        atrxr.open_stack(GIVEN).isel(frame=[10])
