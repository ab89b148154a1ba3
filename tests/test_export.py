import csv

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from imagecodecs import imwrite

import atrxr
from atrxr.results import exporting

from .frames import clutter

NAMES = ["=1+1.png", "+a,b.png", "-c.png", "@d.png", " =e.png", 'plain "é".png']


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    for seed, name in enumerate(NAMES):
        imwrite(folder / name, clutter(seed))
    paths = [folder / name for name in NAMES]
    ds = atrxr.open_stack({"=long": paths, "short": paths[:2]}, scales=(3, 5))
    atrxr.write(atrxr.score(ds, ["m2", "v_max"], p=[90, 95]), folder / "scores.zarr")
    return folder / "scores.zarr"


@pytest.mark.parametrize("slab", [3, 10**5])
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_tables_hold_every_value_once(store, tmp_path, monkeypatch, suffix, slab):
    monkeypatch.setattr(exporting, "SLAB_ROWS", slab)
    path = tmp_path / f"out{suffix}"
    assert atrxr.export(store, path) == 8 * 2 * 2
    table = pd.read_csv(path) if suffix == ".csv" else pd.read_parquet(path)
    assert list(table)[:4] == ["sensor", "frame", "file", "source_frame"]
    scores = xr.open_zarr(store).compute()
    assert len(table.drop_duplicates(["sensor", "frame", "scale", "p"])) == len(table) == 32
    for row in table.itertuples():
        cell = scores.sel(sensor=row.sensor.lstrip("'"), frame=row.frame, scale=row.scale, p=row.p)
        assert (row.m2, row.v_max) == pytest.approx((cell.m2.item(), cell.v_max.item()), rel=1e-14)
        assert row.file.lstrip("'") == NAMES[row.frame]


def test_a_spreadsheet_finds_no_formula_but_negative_numbers_stay_numbers(store, tmp_path):
    scores = xr.open_zarr(store)
    atrxr.export(scores.assign({"=evil": -scores.m2}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["file"] for row in rows[:24:4]] == [*("'" + name for name in NAMES[:5]), NAMES[5]]
    assert rows[0]["sensor"] == "'=long"
    assert float(rows[0]["'=evil"]) == -float(rows[0]["m2"])


def test_netcdf_round_trips(store, tmp_path):
    atrxr.export(store, tmp_path / "out.nc")
    with xr.open_dataset(tmp_path / "out.nc") as found:
        xr.testing.assert_equal(found, xr.open_zarr(store))
        assert found.m2.higher_is == "easier"


def test_empty_target_slots_are_left_out_but_no_frame_is(tmp_path):
    tir = xr.DataArray(
        [[1, 2], [3, np.nan], [np.nan, np.nan]], {"frame": [0, 1, 2], "target": [0, 1]}
    )
    atrxr.export(tir.rename("tir"), tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert table[["frame", "target"]].values.tolist() == [[0, 0], [0, 1], [1, 0], [2, 0]]


def test_sweeps_and_picks_export(store, tmp_path):
    assert atrxr.export(atrxr.roc.sweep(l=[1, 2, 3], p_f=[0.1, 0.01]), tmp_path / "grid.csv") == 6
    picks = atrxr.hardest(store, 3, p=95)
    atrxr.export(picks, tmp_path / "picks.csv")
    assert pd.read_csv(tmp_path / "picks.csv").frame.tolist() == picks.frame.values.tolist()


def test_nothing_is_lost_or_half_written(store, tmp_path):
    (path := tmp_path / "out.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="--overwrite"):
        atrxr.export(store, path)
    huge = xr.DataArray(np.broadcast_to(0.0, (10**5, 10**5)), dims=("a", "b"))
    with pytest.raises(ValueError, match="over the limit"):
        atrxr.export(huge, path, overwrite=True)
    assert ([*tmp_path.iterdir()], path.read_text()) == ([path], "mine")
    with pytest.raises(ValueError, match="unfinished"):
        atrxr.export(xr.open_zarr(store).assign_attrs(atrxr_state="unfinished"), tmp_path / "a.csv")
    with pytest.raises(ValueError, match="must end in"):
        atrxr.export(store, tmp_path / "out.xlsx")
    with pytest.raises(ValueError, match="no variable 'm9'"):
        atrxr.export(store, tmp_path / "a.csv", "m9")


def test_a_table_leaves_out_a_stacks_bookkeeping(tmp_path):
    stack = atrxr.open_stack(np.ones((2, 8, 8)))
    atrxr.export(stack.image.mean(["y", "x"]), tmp_path / "means.csv")
    header = (tmp_path / "means.csv").read_text().splitlines()[0]
    assert "image" in header and "opened_" not in header
