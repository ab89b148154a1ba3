"""Rates that the footage cannot measure, and groups of integers."""

import numpy as np
import pytest
import xarray as xr

import atrxr
from atrxr import demo
from atrxr.detect import count_detections, empirical_roc, matched_search, p_d_at


@pytest.fixture(scope="module")
def counts():
    scene = demo.scene(frames=20, shape=(48, 64))
    ds = atrxr.open_stack(scene.images["mwir"], targets=scene.masks)
    return count_detections(ds, thresholds=[5, 20, 300]).compute()


def along_frames(values, **attrs):
    return xr.DataArray(values, dims="frame", name="key", attrs=attrs)


@pytest.mark.parametrize(
    ("of", "footage", "unit"),
    [
        ("false_alarms_per_frame", 20, "frames"),
        ("false_alarms_per_pixel", 20 * 48 * 64, "pixels"),
        ("false_pixel_rate", 20 * 48 * 64, "pixels"),
    ],
)
def test_a_limit_must_allow_one_alarm(counts, of, footage, unit):
    curve = empirical_roc(counts, None)
    found = p_d_at(curve, [0, 0.9 / footage, 1 / footage], of)
    assert found.notnull().values.tolist() == [False, False, True]
    with pytest.raises(ValueError, match=f"takes {100 * footage:,} {unit} .* has {footage:,}"):
        p_d_at(curve, [0, 0.01 / footage], of)


def test_each_group_needs_its_own_footage(counts):
    curves = empirical_roc(counts, along_frames([0] * 17 + [1] * 3))
    assert p_d_at(curves, 0.1).notnull().values.tolist() == [True, False]
    with pytest.raises(ValueError, match="largest group has 3"):
        p_d_at(curves.sel(key=1), 0.1)


@pytest.mark.parametrize(("wrong", "message"), [((-1,), "limit must"), ((1, "p_d"), "of must")])
def test_bad_limits(counts, wrong, message):
    with pytest.raises(ValueError, match=message):
        p_d_at(empirical_roc(counts), *wrong)


def test_a_search_sets_no_threshold_that_its_frames_cannot_show():
    frames = np.random.default_rng(0).normal(size=(3, 22, 22))
    ds, box = atrxr.open_stack({"long": frames, "short": frames[:1]}), np.ones((3, 3))
    found = matched_search(ds, box, p_f=[1e-4, 1e-3, 1e-2]).hits.isel(frame=0)
    assert found.notnull().values.tolist() == [[False, True, True], [False, False, True]]
    with pytest.raises(ValueError, match="or 25 such frames"):
        matched_search(ds, box, p_f=1e-4)
    assert matched_search(ds, box, p_f=1e-9, sigma=1).level[0].notnull().all()


@pytest.mark.parametrize(
    ("values", "bins", "expected"),
    [
        (np.arange(20) + 10_000, 2, {"10000 to 10010": 10, "10010 to 10019": 10}),
        (np.arange(20, dtype="u1"), [2, 5, 9], {"2 to 5": 3, "5 to 9": 5}),
        (np.arange(20) % 2, [0, 0.5, 1], {"0 to 0.5": 10, "0.5 to 1": 10}),
        (np.arange(20) % 2, 3, {0: 10, 1: 10}),
        (np.arange(20) % 5, None, dict.fromkeys(range(5), 4)),
        (np.r_[[0] * 16, 1, 2, 3, 4], 3, {"0 to 1": 16, "1 to 4": 4}),
        (np.r_[0, 1, 2, 3, [9] * 16], 2, {"0 to 9": 4, "9 to 9": 16}),
        (np.r_[[np.nan] * 11, 0:9], 2, {"0 to 4": 4, "4 to 8": 5}),
    ],
)
def test_bins(counts, values, bins, expected):
    frames = empirical_roc(counts, along_frames(values), bins=bins).frames
    assert frames.to_series().to_dict() == expected


def test_an_integer_metric_is_cut_by_default(counts):
    assert empirical_roc(counts, along_frames(np.arange(20), higher_is="harder")).key.size == 4


@pytest.mark.parametrize("bins", [0, True, "many", [1], [0, np.nan], [[0, 1]]])
def test_bad_bins(counts, bins):
    with pytest.raises(ValueError, match="bins must be"):
        empirical_roc(counts, bins=bins)


def test_an_unfinished_store_makes_no_curve(counts, tmp_path):
    def stop(block):
        raise OSError("stopped")

    lazy = counts.chunk(frame=10)
    broken = lazy.pixels.data.map_blocks(stop, meta=lazy.pixels.values[:0, :0])
    with pytest.raises(OSError, match="stopped"):
        atrxr.write(lazy.assign(pixels=lazy.pixels.copy(data=broken)), tmp_path / "c.zarr")
    stored = xr.open_zarr(tmp_path / "c.zarr")
    for arguments in (stored,), (counts, stored.pixels):
        with pytest.raises(ValueError, match="unfinished"):
            empirical_roc(*arguments)
