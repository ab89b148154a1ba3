import numpy as np
import pandas as pd
import pytest
import xarray as xr

from atrxr import imaging
from atrxr.imaging.atmosphere import as_table

from .test_performance import CAMERA

R, TAU = [1000, 2000, 5000], [0.62, 0.45, 0.28]
TABLE = dict(zip(R, TAU, strict=True))
TARGET = {"size": 0.3, "delta_t": 5, "alarms_per_hour": 1}


def check(given):
    expected = [0.62**0.5, 0.62, (0.62 * 0.45) ** 0.5, 0.28]
    np.testing.assert_allclose(as_table(given).at(np.array([500, 1000, 1500, 5000])), expected)


@pytest.mark.parametrize(
    "given",
    [
        TABLE,
        {"5000": 0.28, "0": 1, "1000": 0.62, "2000": 0.45},
        pd.Series(TABLE),
        xr.DataArray(TAU, {"r": R}),
        xr.DataArray(TAU, {"range": ("range", [1, 2, 5], {"units": "km"})}),
        (np.array(R), np.array(TAU)),
        list(TABLE.items()),
    ],
)
def test_forms(given):
    check(given)


@pytest.mark.parametrize(
    "text",
    [
        "1000,0.62\n2000,0.45\n5000,0.28",
        '\ufeff"Range (km)","Transmittance"\r\n1,0.62\r\n2,0.45\r\n5,0.28\r\n,\r\n',
        "# visibility 23 km, rural\nrange_m,tau\n1000,.62\n# x\n2000,.45\n5000,.28\n",
        "visibility 23 km, rural\n1000,.62\n2000,.45\n5000,.28\n",
        "Range;Transmission\nkm;%\n1,0;62\n2,0;45\n5,0;28\n",
        "MODTRAN band means\n RANGE (KM)   TRANS\n 1.0E+00  6.2E-01\n 2.0  0.45\n 5.0  0.28\n",
        "range_km,tau,Remarks\nkm,-\n1,0.62,haze\n2,0.45\n5,0.28,2 runs\n",
        ",transmission,range_km\n0,0.62,1\n1,0.45,2\n2,0.28,5\n",
        "tau\tdistance in km\n0.62\t1\n0.45\t2\n0.28\t5\n",
    ],
)
def test_files(text, tmp_path):
    (path := tmp_path / "air.csv").write_bytes(text.encode())
    check(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("range,tau\n1,0.62\n2,0.45", "must be in metres"),
        ("1000,62\n2000,45", "fraction from 0 to 1"),
        ("1000,0.38\n2000,0.55", "not rise"),
        ("1000,n/a\n2000,0.45\n5000,0.28", "line 1"),
        ("1000,0.62\n2000,\n5000,0.28", "line 2"),
        ("range_m\ttau\n500\t0.7\n1,000\t0.62", "line 3"),
        ("FREQ (CM-1),TRANS\n800,0.6\n900,0.5", "spectrum"),
        ("1000,0.62,3\n2000,0.45,4", "keep two columns"),
        ("", "no rows"),
    ],
)
def test_faulty_files(text, message, tmp_path):
    (path := tmp_path / "air.csv").write_text(text)
    with pytest.raises(ValueError, match=f"air.csv: .*{message}"):
        as_table(path)


def test_a_table_of_beers_law_is_beers_law():
    table = {r: np.exp(-2e-4 * r) for r in R}
    grids = (
        imaging.performance(CAMERA, **TARGET, r=[700, 1600], **air)[["p_d", "max_range"]]
        for air in ({"transmission": table}, {"extinction": 2e-4})
    )
    xr.testing.assert_allclose(*(grid.reset_coords(drop=True) for grid in grids), rtol=1e-4)


def test_a_constant_scales_the_contrast():
    grid = imaging.performance(CAMERA, **TARGET, r=900, transmission=[0.5, 1])
    assert grid.l.sel(transmission=1) == pytest.approx(2 * grid.l.sel(transmission=0.5))


def test_nothing_is_extrapolated():
    with pytest.raises(ValueError, match="ends at 5000 m"):
        imaging.performance(CAMERA, **TARGET, r=5001, transmission=TABLE)
    with pytest.warns(UserWarning, match="beyond 5000 m"):
        grid = imaging.performance(CAMERA, **TARGET | {"delta_t": [5, 500]}, transmission=TABLE)
    assert grid.max_range.isnull().values.tolist() == [False, True]


def test_an_opaque_row_ends_the_range():
    grid = imaging.performance(CAMERA, **TARGET, r=900, transmission={500: 0.9, 800: 0, 900: 0})
    assert 500 < grid.max_range < 800
    assert grid.p_d == pytest.approx(grid.p_f.item())
