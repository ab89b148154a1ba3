import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from atrxr import roc


@pytest.fixture
def sweep(run):
    return lambda line, **options: run("sweep", *line.split(), **options)


def table(text):
    return pd.read_csv(io.StringIO(text), sep=r"\s+")


def test_a_store(sweep):
    line = "--r 1,2,4 --sigma 1 --sigma 2 --contrast 3 --k 64 --p-f 1e-6 -o grid.zarr"
    assert "6 cells" in sweep(line)
    expected = roc.sweep(r=[1, 2, 4], sigma=[1, 2], contrast=3, k=64, p_f=1e-6)
    xr.testing.assert_equal(xr.open_zarr("grid.zarr").compute(), expected)
    sweep("--l 3 --p-f 0.1 -o grid.zarr", fails=True)
    sweep("--l 3 --p-f 0.1 -o grid.zarr --overwrite")
    assert xr.open_zarr("grid.zarr").p_d == roc.p_d(3, 0.1)


def test_tables(sweep):
    assert table(sweep("--l 3 --p-f 1e-3")).p_d.tolist() == [0.464051]
    rows = table(sweep("--l 0.1:0.5:5,7 --p-f 1e-9:1e-3:3:log"))
    assert rows.l.unique().tolist() == [0.1, 0.2, 0.3, 0.4, 0.5, 7]
    np.testing.assert_allclose(rows.p_f.unique(), [1e-9, 1e-6, 1e-3])
    np.testing.assert_allclose(rows.p_d, roc.p_d(rows.l.values, rows.p_f.values), 1e-5)
    rows = table(sweep("--n 4 --sigma lwir=1 --sigma mwir=2 --contrast -3 --p-f 0.1"))
    assert dict(zip(rows.sensor, rows.l, strict=True)) == {"lwir": 6, "mwir": 3}


def test_the_inverse_question(sweep):
    rows = table(sweep("--p-d 0.9 --p-f 1e-6 --sigma 1,2 --contrast 3 --k 64"))
    expected = roc.max_range(p_d=0.9, p_f=1e-6, sigma=[1, 2], contrast=3, k=64)
    np.testing.assert_allclose(rows.r, expected, 1e-5)


def test_a_feature_within_a_pixel(sweep):
    assert table(sweep("--n 0.25 --sigma 1 --contrast 8 --p-f 0.1")).l.tolist() == [2]


def test_extinction(sweep):
    setting = "--sigma 1 --contrast 30 --k 64 --p-f 1e-6 --extinction 0.1"
    rows = table(sweep(f"--r 4,16 {setting}"))
    np.testing.assert_allclose(rows.l, [60 * np.exp(-0.4), 7.5 * np.exp(-1.6)], 1e-5)
    longest = table(sweep(f"--p-d 0.9 {setting}")).r.item()
    np.testing.assert_allclose(table(sweep(f"--r {longest} {setting}")).p_d, 0.9, 1e-4)


@pytest.mark.parametrize(
    ("line", "label"),
    [
        ("--l 1,2 --p-f 1e-9:0.1:9:log", "l = 2"),
        ("--l 1,2 --p-f 1e-9:0.1:3:log --x l", "p_f = 0.1"),
        ("--n 1:9:5 --sigma 1:3:5 --contrast 3 --p-f 0.01 --y sigma", "noise σ"),
        ("--p-d 0.9 --sigma 1:3:5 --contrast 3 --k 64 --p-f 0.01", "range r"),
    ],
)
def test_figures(sweep, line, label):
    sweep(f"{line} -o figure.svg")
    assert label in Path("figure.svg").read_text("utf-8")
    assert "--overwrite" in sweep(f"{line} -o figure.svg", fails=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--l 1", "--p-f"),
        ("--l 1 --p-f 2", "p_f must be"),
        ("--l one --p-f 0.1", "'one' is not a number"),
        ("--l 1:5:0.5 --p-f 0.1", "FIRST:LAST:COUNT"),
        ("--l 0:5:9:log --p-f 0.1", "positive"),
        ("--l a=1,2 --p-f 0.1", "one value"),
        ("--r 1 --p-f 0.1", "do not determine l"),
        ("--l 1 --p-d 0.5 --p-f 0.1", "clash"),
        ("--l 1:2:5000 --p-f 0.1", "-o grid.zarr"),
        ("--l 1 --p-f 0.1 -o a.png", "several values"),
        ("--l 1,2 --p-f 0.1 --x r -o a.png", "r is not swept"),
        ("--l 1,2 --p-f 0.1 --x l", "for a figure"),
    ],
)
def test_errors(sweep, line, message):
    assert message in sweep(line, fails=True)
