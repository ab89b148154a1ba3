import pytest
import xarray as xr

from atrxr.core.dims import frames_that_exist


@pytest.mark.parametrize(
    ("coords", "expected"),
    [
        ({"height": [4, 4, 4], "source": ["a", "", "c"]}, [True, True, True]),
        ({"height": [4, 0, 0], "source": ["a", "unreadable", ""]}, [True, True, False]),
        ({"height": [4, 0, 4]}, [True, False, True]),
        ({"source": ["a", "", "c"]}, [True, True, True]),
    ],
)
def test_a_frame_exists_if_it_has_pixels_or_a_file(coords, expected):
    scores = xr.Dataset(coords={"frame": [5, 6, 9]} | {n: ("frame", v) for n, v in coords.items()})
    exists = frames_that_exist(scores)
    xr.testing.assert_equal(exists, xr.DataArray(expected, {"frame": [5, 6, 9]}))
