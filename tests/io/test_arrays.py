import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import atrxr
from atrxr.io import lazy as graph

from .making import frames, pixels


@pytest.mark.parametrize(
    ("dtype", "native", "gray_range"),
    [
        ("u1", "uint8", 255),
        (">u2", "uint16", 65535),
        ("i2", "int16", 65535),
        ("f2", "float32", 1),
        ("f8", "float64", 1),
        ("?", "uint8", 1),
    ],
)
def test_types(dtype, native, gray_range):
    stack = atrxr.open_stack(frames(2, dtype))
    assert_array_equal(stack.image[0], frames(2, dtype).astype(native), strict=True)
    assert (stack.native_dtype.item(), stack.gray_range.item()) == (native, gray_range)


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, da.from_array, xr.DataArray])
def test_unnamed_axes(wrap):
    assert_array_equal(pixels(wrap(frames()[0])), frames()[:1])
    assert_array_equal(pixels(wrap(frames(3))), frames(3))
    assert_array_equal(pixels(wrap(frames()[:, None])), frames())
    assert_array_equal(pixels(wrap(frames()[..., None])), frames())
    assert_array_equal(pixels(wrap(np.stack([frames()] * 3, axis=-1))), frames())


@pytest.mark.parametrize("shape", [(24, 32, 3), (2, 5, 24, 32), (5, 24, 32, 2), (9,), ()])
def test_ambiguous_axes_are_refused(shape):
    with pytest.raises(ValueError, match="ambiguous"):
        atrxr.open_stack(np.zeros(shape))


@pytest.mark.parametrize("array", [np.zeros((0, 9, 9)), np.zeros((9, 9), complex)])
def test_arrays_without_gray_levels_are_refused(array):
    with pytest.raises(ValueError, match=r"no frames|not gray"):
        atrxr.open_stack(array)


@pytest.mark.parametrize("dims", [("frame", "y", "x"), ("Time", "row", "col"), ("shot", "y", "x")])
def test_named_axes_in_any_order(dims):
    array = xr.DataArray(frames(), dims=dims).transpose(dims[2], dims[0], dims[1])
    assert_array_equal(pixels(array), frames())
    assert_array_equal(pixels(array.to_dataset(name="counts")), frames())


def test_a_channel_axis_becomes_sensors_and_dates_become_seconds():
    data = np.stack([frames(3), 255 - frames(3)])
    dates = np.datetime64("2024-05-01") + np.array([0, 500, 2000], "m8[ms]")
    array = xr.DataArray(data, {"band": ["lw", "mw"], "time": dates}, ("band", "time", "y", "x"))
    stack = atrxr.open_stack(array.transpose("y", "x", "band", "time"))
    assert stack.sensor.values.tolist() == ["lw", "mw"]
    assert stack.time.values.tolist() == [[0, 0.5, 2]] * 2
    assert_array_equal(stack.image, data)


def test_masked_pixels_become_no_data():
    stack = atrxr.open_stack(np.ma.masked_less(frames(), 50))
    assert_array_equal(stack.image[0], np.where(frames() < 50, np.nan, frames()))
    assert stack.gray_range.item() == 255


def test_a_stack_opens_again_as_it_was():
    sources = {"a": [frames(2), frames(1)[:, :9, :20]], "b": frames(2, "f4"), "c": frames(1, "u2")}
    stack = atrxr.open_stack(sources, gray_range={"c": 4095})
    for part in stack, stack.isel(y=slice(4, 20), x=slice(2, None)):
        again = atrxr.open_stack(part.image)
        assert_array_equal(again.image, part.image)
        assert_array_equal(again.gray_range, [255, 1, 4095])
        assert_array_equal(again.height, (part.y < part.height).sum("y"))


def test_a_dask_array_is_not_computed_on_opening():
    def fail(block):
        raise AssertionError("computed")

    atrxr.open_stack(da.zeros((4, 9, 9)).map_blocks(fail, meta=np.empty((0, 0, 0))))


clip = st.tuples(st.integers(1, 7), st.integers(5, 9), st.integers(5, 9), st.booleans())


@given(st.lists(st.lists(clip, min_size=1, max_size=3), min_size=1, max_size=3), st.data())
def test_any_mix_of_arrays_is_padded_and_sliced_like_numpy(sensors, data):
    expected = np.zeros((len(sensors), 21, 9, 9), "u1")
    sources = {str(number): [] for number in range(len(sensors))}
    for number, clips in enumerate(sensors):
        start = 0
        for count, height, width, lazy in clips:
            array = frames(count, shape=(height, width)) + np.uint8(start)
            expected[number, start : start + count, :height, :width] = array
            sources[str(number)].append(da.from_array(array, (2, 4, 6)) if lazy else array)
            start += count
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graph, "CHUNK_PIXELS", 250)
        image = atrxr.open_stack(sources).image
    expected = expected[tuple(map(slice, image.shape))]
    window = data.draw(st.slices(image.shape[1]))
    assert_array_equal(image, expected)
    assert_array_equal(image[:, window], expected[:, window])


def test_square_frames_are_not_taken_for_their_transpose():
    upright = np.arange(128, dtype="u1").reshape(2, 8, 8)
    arrays = [upright, upright.swapaxes(1, 2)]
    computed = dask.compute(*(atrxr.open_stack(array).image[0] for array in arrays))
    assert_array_equal(computed, arrays)
