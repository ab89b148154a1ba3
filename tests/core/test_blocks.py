import numpy as np
import pytest
import xarray as xr

import atrxr
from atrxr.core.blocks import map_frames
from atrxr.core.unpacking import Output
from atrxr.io.stack import as_stack

from ..frames import clutter


def test_two_sensors_score_the_same_after_chunking_the_whole_dataset():
    ds = atrxr.open_stack({name: np.stack([clutter(i), clutter(9)]) for i, name in enumerate("ab")})
    xr.testing.assert_equal(atrxr.score(ds.chunk(frame=1)), atrxr.score(ds))


def test_a_second_stack_may_not_skip_frames():
    ds = atrxr.open_stack(clutter())
    lenient = atrxr.open_stack(clutter(), on_error="skip")
    with pytest.raises(ValueError, match="the response was opened with on_error='skip'"):
        atrxr.detect.respond(ds, lenient)
    with pytest.raises(ValueError, match="filtered was opened with on_error='skip'"):
        atrxr.score(ds, "m2", filtered=lenient)


@pytest.mark.parametrize("chunks", [(7,), (2, 3, 2), (1,) * 7])
def test_neighbours_come_with_their_own_inputs_whatever_the_chunks(chunks):
    def total(frame):
        return {"total": sum(near.inputs["weight"] for near in frame.neighbours.values())}

    ds = atrxr.open_stack(np.ones((7, 8, 8), "u1"))
    ds = as_stack(ds.assign(image=ds.image.chunk(frame=chunks)))
    weight = xr.DataArray(10.0 ** np.arange(7), dims="frame")
    result = map_frames(ds, total, {"total": Output()}, {"weight": weight}, reach=2).total
    expected = weight.rolling(frame=5, center=True, min_periods=1).sum() - weight
    weight[:] = 0  # too late to count
    np.testing.assert_array_equal(result[0], expected)
    assert map_frames(ds, total, {"total": Output()}, {"weight": weight}, 2).total.sum() == 0
