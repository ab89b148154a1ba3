"""Measured difficulty, and metrics judged against it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

import atrxr
from atrxr import demo
from atrxr.detect import measured_difficulty, ranking, respond, validate
from atrxr.evaluation import disturbing, sampling
from atrxr.kernels.detection.ranks import spearman
from atrxr.metrics import METRICS, Metric
from atrxr.metrics.registry import choose
from benchmarks._coverage import coverage_of_rho

from . import plain

SCENE = demo.scene(24, (64, 80))


@pytest.fixture(scope="module")
def ds():
    return atrxr.open_stack(SCENE.images, targets=SCENE.masks, scales=(3, 5))


@pytest.fixture
def mwir(ds):
    return ds.sel(sensor="mwir", scale=3)


@pytest.fixture
def register(monkeypatch):
    def register(name, function, **details):
        monkeypatch.setitem(METRICS, name, Metric(name, function, name, **details))

    return register


@pytest.mark.parametrize("k", [1, 1.5])
def test_difficulty_as_plain_scipy(mwir, k):
    frames = SCENE.images["mwir"].astype(float)
    expected = [plain.difficulty(*pair, k) for pair in zip(frames, SCENE.masks, strict=True)]
    found = measured_difficulty(mwir, k=k)
    assert found.chunks and expected[0] == 0 and expected[-1] > 1
    np.testing.assert_allclose(found[0], expected)


def test_difficulty_as_plain_scipy_on_real_frames(data):
    folder = data / "hit-uav"
    ds = atrxr.open_stack(folder / "JPEGImages", targets=folder / "Annotations").isel(
        frame=[0, 1, 2]
    )
    expected = []
    for frame in ds.frame.values:
        one, mask = ds.isel(sensor=0, frame=frame), np.zeros((512, 640), bool)
        edges = (one[f"target_{edge}"].values for edge in ("top", "left", "bottom", "right"))
        for top, left, bottom, right in zip(*edges, strict=True):
            mask[top:bottom, left:right] = True
        expected.append(plain.difficulty(one.image.values.astype(float), mask, 1.5))
    np.testing.assert_allclose(measured_difficulty(ds)[0], expected)


def test_difficulty_counts_peaks_that_reach_half_beyond_the_margin():
    response, mask = np.zeros((3, 40, 60)), np.zeros((3, 40, 60), bool)
    mask[:2, 20, 20] = True
    response[0, 20, 20], response[:, 5, 5], response[:, 5, 20] = 8, 4, 3.9
    response[:, 30:33, 40:43] = 6  # a plateau
    found = measured_difficulty(atrxr.open_stack(response, targets=mask), response)[0]
    np.testing.assert_allclose(found, [np.log(3), np.inf, np.nan])
    for column, count in (22, 2), (23, 3):  # 4 and 5 steps away
        response[0, 22, 22:24] = 0
        response[0, 22, column] = 8
        found = measured_difficulty(atrxr.open_stack(response, targets=mask), response)
        assert found[0, 0] == pytest.approx(np.log1p(count))


def test_difficulty_for_a_table_of_detections():
    truth = pd.DataFrame({"frame": [0, 1], "x": 10, "y": 10, "w": 5, "h": 5})
    ds = atrxr.open_stack(np.zeros((2, 40, 50), "u1"), targets=truth)
    found = pd.DataFrame({"frame": 0, "x": [10, 12, 30, 40], "y": 10, "w": 5, "h": 5})
    found["score"] = 0.6, 0.8, 0.4, 0.39
    np.testing.assert_allclose(measured_difficulty(ds, found)[0], [np.log(2), np.inf])


@given(st.integers(0, 999))
def test_resampled_spearman_as_scipy(seed):
    random = np.random.default_rng(seed)
    a, b, clip = random.integers(0, 6, (3, 40))
    repeats = random.integers(1, 4, (2, 6), np.int32)
    repeats[1, 0] = 0
    expected = [spearmanr(a.repeat(r[clip]), b.repeat(r[clip])).statistic for r in repeats]
    np.testing.assert_allclose(spearman(a, b, clip, repeats), expected, atol=1e-12)


def test_correlations_are_signed_and_for_each_sensor(ds, register):
    register("spread", lambda frame: frame.image.std(), higher_is="harder")
    register("flat", lambda frame: 1)
    table = validate(ds, ["m2", "spread", "flat"], p=[90, 99], clip="frame", resamples=200)
    assert table.rho.dims == ("sensor", "metric", "scale", "p")
    at = {"sensor": "lwir", "scale": 5, "p": 99}
    scores, row = atrxr.score(ds, ["m2", "spread"], p=[99]).sel(at), table.sel(at)
    difficulty = measured_difficulty(ds).sel(sensor="lwir")
    expected = -spearmanr(scores.m2, difficulty)[0], spearmanr(scores.spread, difficulty)[0], np.nan
    np.testing.assert_allclose(row.rho, expected)
    assert ((row.low < row.rho) & (row.rho < row.high))[:2].all() and row.low[1] > 0
    moved = atrxr.score(SCENE.images["lwir"][:, 2:, 2:], p=99).m2.sel(scale=5)[0]
    assert row.shift_stability[0] == pytest.approx(spearmanr(scores.m2, moved)[0])
    rows = ranking(table.sel(p=90, drop=True)).query("sensor == 'mwir'")
    assert len(rows) == 4 and rows.metric.iloc[-1] == "flat"
    assert rows.rho[:3].is_monotonic_decreasing


def test_stability_tells_a_fragile_metric(mwir, register):
    register("parity", lambda frame: frame.image.sum() % 7)
    register("spread", lambda frame: frame.image.std())
    table = validate(mwir, ["parity", "spread"], resamples=1).squeeze()
    for stability in table.shift_stability, table.noise_stability:
        assert stability[0] < 0.5 and stability[1] > 0.95


def test_every_metric_is_judged(mwir):
    table = validate(mwir, max_frames=6, resamples=10)
    assert list(table.metric.values) == [metric.name for metric in choose("all")]
    assert table.rho.dims == ("sensor", "metric", "scale") and table.frames.max() == 6
    assert table.uses_targets.sel(metric=["m2", "tir"]).values.tolist() == [False, True]


def test_metrics_of_a_filtered_stack(mwir):
    table = validate(mwir, "scr_gain", filtered=respond(mwir), max_frames=8, resamples=1).squeeze()
    assert table.frames == 8 and table.shift_stability > 0.9


def test_repeating_frames_within_clips_does_not_narrow_the_interval(mwir):
    once = validate(mwir, "m2", clip="frame")
    repeated = mwir.assign_coords(shot=mwir.frame).isel(frame=np.arange(24).repeat(6))
    repeated = repeated.assign_coords(frame=range(144))
    by_clip, by_frame = (validate(repeated, "m2", clip=clip) for clip in ("shot", "frame"))
    xr.testing.assert_allclose(by_clip[["low", "high", "clips"]], once[["low", "high", "clips"]])
    assert (by_frame.high - by_frame.low) < 0.6 * (once.high - once.low)


def test_default_clips(tmp_path):
    names = ["a/1.png", "a/2.png", "b/1.png", "b/x.mp4", "b/x.mp4", "b/y.tif", "b/y.tif"]
    ds = xr.Dataset({"source": ("frame", names), "source_frame": ("frame", [0, 0, 0, 0, 1, 0, 1])})
    assert pd.factorize(sampling.default_clips(ds))[0].tolist() == [0, 0, 1, 2, 2, 3, 3]
    runs = sampling.in_runs(np.zeros(100, int))
    np.testing.assert_array_equal(runs, np.arange(20).repeat(5))


@pytest.mark.parametrize(("clips", "are_named"), [(3, True), (7, True), (6, False)])
def test_intervals_of_few_clips_hold_the_truth(clips, are_named):
    assert coverage_of_rho(clips, 0.5, 60, are_named=are_named) > 0.85


def test_clips_are_those_of_evaluate(mwir):
    names = [f"{number // 8}/{number}.png" for number in range(24)]
    few = mwir.assign_coords(source=("frame", names), source_frame=0 * mwir.source_frame)
    for stack, count in (few, 3), (mwir, 20):
        row = validate(stack, "gray_std", "top_hat").squeeze()
        assert row.clips == atrxr.evaluate(stack, "top_hat", threshold=9).clips == count
    narrower = validate(mwir, "gray_std", "top_hat", confidence=0.5).squeeze()
    assert row.low < narrower.low < row.rho < narrower.high < row.high


def test_one_clip_has_no_interval(mwir):
    row = validate(mwir, "m2", clip="sensor").squeeze()
    assert row.rho > 0 and row.low.isnull() and row.high.isnull() and row.clips == 1


def test_noise_is_one_gray_level_and_keeps_the_frames_as_they_are_stored():
    frames = np.full((2, 40, 40), 100, "u1")
    frames[:, 0], frames[:, 1] = 0, 255
    unit = frames[0] / 255
    unit[5, 5] = np.nan
    image = disturbing.noisy(atrxr.open_stack({"counts": frames, "unit": unit}), 0).image.values
    assert image[0, 0, 2:].std() == pytest.approx(1, abs=0.1) and (image[0] % 1 == 0).all()
    assert image[0].min() == 0 and image[0].max() == 255 and (image[0, 0] != image[0, 1]).any()
    assert np.nanstd(image[1, 0, 2:]) * 255 == pytest.approx(1, abs=0.1)
    assert np.isnan(image[1, 0]).sum() == 1


def test_only_frames_with_targets_and_own_detectors():
    ds = atrxr.open_stack(SCENE.images, targets={"lwir": SCENE.boxes.query("frame >= 4")}, scales=3)
    own = validate(ds, "m2", respond(ds, "log"), max_frames=12)
    xr.testing.assert_equal(own, validate(ds, "m2", "log", max_frames=12))
    assert own.frames.values.ravel().tolist() == [0, 12] and own.rho[0].isnull()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"resamples": 0}, "resamples must be"),
        ({"confidence": 95}, "confidence between"),
        ({"max_frames": 2}, "at least 5"),
        ({"clip": "flight"}, "clip must be a DataArray or one of"),
        ({"metrics": "m22"}, "did you mean 'm2'"),
        ({"metrics": []}, "metrics is empty"),
    ],
)
def test_bad_arguments(ds, options, message):
    with pytest.raises(ValueError, match=message):
        validate(ds, **options)


def test_too_few_labelled_frames(ds):
    with pytest.raises(ValueError, match="needs 5 frames with targets"):
        validate(ds.isel(frame=slice(4)))


def test_noise_leaves_defects_as_they_are_stored():
    frame = np.random.default_rng(0).normal(1000, 3, (60, 80)).round().astype("u2")
    frame[20, 30] = 1200
    assert disturbing.noisy(atrxr.open_stack(frame), 0).image.values[0, 0, 20, 30] == 1200
