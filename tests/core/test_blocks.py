import numpy as np
import pytest
import xarray as xr

import atrxr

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
