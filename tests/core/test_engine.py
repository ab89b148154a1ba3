"""The engine, against plain loops."""

from functools import partial

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import atrxr
from atrxr.core.engine import Call, sweep
from atrxr.core.frame import feature
from atrxr.core.parameters import as_dimension
from atrxr.core.unpacking import Output
from atrxr.io.stack import as_stack


def numbered(count, **options):
    """Frame i holds i + 1 throughout."""
    frames = np.arange(1, count + 1, dtype="u1")[:, None, None] * np.ones((6, 8), "u1")
    return as_stack(atrxr.open_stack(frames, **options))


def line(frame, gain, offset):
    return {} if gain < 0 else {"value": frame.image.mean() * gain + offset}


def test_arguments_broadcast_by_their_dimensions_and_an_omitted_output_is_nan():
    gain, offset = as_dimension("gain", [2, -1, 3]), xr.DataArray([10, 20, 30], dims="frame")
    call = Call(line, {"value": Output()}, {"gain": gain, "offset": offset})
    found = sweep(numbered(3).chunk(frame=2), [call]).value
    assert found.dims == ("sensor", "frame", "gain")
    assert found.gain.values.tolist() == [2, -1, 3]
    assert_array_equal(found[0], [[12, np.nan, 13], [24, np.nan, 26], [36, np.nan, 39]])


def test_calls_and_cells_share_a_frames_features():
    seen = []

    @feature
    def level(frame):
        seen.append(frame.image[0, 0])
        return frame.image.mean()

    def scaled(name, frame, gain):
        return {name: level(frame) * gain}

    gains = {"gain": as_dimension("gain", [1, 2])}
    calls = [Call(partial(scaled, name), {name: Output()}, gains) for name in "ab"]
    found = sweep(numbered(2), calls).compute(scheduler="synchronous")
    assert_array_equal(found.b[0], [[1, 2], [2, 4]])
    assert seen == [1, 2]


def mean_and_size(frame, gain):
    return {"mean": frame.image.mean() * gain, "size": frame.image.size}


@pytest.mark.parametrize("chunks", [{}, {"r": 1, "frame": 2}])
def test_a_stacks_own_swept_dimensions_pass_to_the_result(chunks):
    ds, r = numbered(3), as_dimension("r", [1, 2])
    ds = ds.assign(image=ds.image * r).assign_coords(height=ds.height // r).chunk(chunks)
    call = Call(mean_and_size, {"mean": Output(), "size": Output()}, {"gain": r * 10})
    found = sweep(ds, [call])
    assert found["mean"].dims == ("sensor", "frame", "r")
    assert_array_equal(found["mean"][0], [[10, 40], [20, 80], [30, 120]])
    assert_array_equal(found["size"][0], [[48, 24]] * 3)


def around(reach, frame):
    levels = np.full(2 * reach + 1, np.nan)
    for step, each in {0: frame, **frame.neighbours}.items():
        levels[reach + step] = each.image[0, 0] + each.inputs["extra"]
    return {"around": levels}


@settings(max_examples=25)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.integers(1, 5), st.data())
def test_neighbours_do_not_depend_on_chunks(chunks, reach, data):
    count = sum(chunks)
    blank = data.draw(st.integers(0, count))
    ds = numbered(count)
    ds = ds.assign(image=ds.image.where(ds.frame != blank)).chunk(frame=tuple(chunks))
    call = Call(partial(around, reach), {"around": Output({"step": 2 * reach + 1})})
    found = sweep(ds, [call], {"extra": 100 * ds.frame}, reach=reach).around.values[0]
    levels = np.where(np.arange(count) == blank, np.nan, 101 * np.arange(count) + 1)
    padded = np.pad(levels, reach, constant_values=np.nan)
    expected = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1)
    assert_array_equal(found, np.where(np.isnan(levels)[:, None], np.nan, expected))
