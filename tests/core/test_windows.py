import numpy as np
import pytest

import atrxr

from ..frames import clutter


def test_each_window_scores_as_its_crop_and_padding_as_nan():
    ds = atrxr.open_stack([clutter(1, (70, 90))[None], clutter(2, (40, 45))[None]], scales=(3, 5))
    found = atrxr.score(ds, p=[90, 95], window=(32, 40)).compute()
    assert found.m2.dims == ("sensor", "frame", "scale", "p", "window_y", "window_x")
    assert (found.window_y.values.tolist(), found.window_x.values.tolist()) == (
        [0, 32, 64],
        [0, 40, 80],
    )
    for y in found.window_y.values:
        for x in found.window_x.values:
            crop = atrxr.score(ds.sel(y=slice(y, y + 31), x=slice(x, x + 39)), p=[90, 95]).compute()
            for name in crop:
                np.testing.assert_array_equal(found[name].sel(window_y=y, window_x=x), crop[name])
    assert found.n_regions[0, 1, 0].notnull().values.tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("window", "message"),
    [
        (0, "window must be"),
        (20.5, "window must be"),
        (20, "scale 9 is too large for every window"),
    ],
)
def test_bad_windows_are_refused(window, message):
    with pytest.raises(ValueError, match=message):
        atrxr.score(atrxr.open_stack(clutter()[None]), window=window)
