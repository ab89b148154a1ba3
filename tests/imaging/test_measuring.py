from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import ndimage, special

import atrxr
from atrxr import detect, imaging

from .test_loop import CAMERA

TARGET = {"r": [1.5, 2, 3, 5], "k": 16, "contrast": 8, "blur": 0.6, "resamples": 50, "trials": 3000}
DRONE = {"size": 0.3, "delta_t": 5, "extinction": 2e-4, "r": [1200, 1700, 2000, 2800]}


def noise(frames, seed=0):
    return np.random.default_rng(seed).normal(100, 2, (frames, 96, 96))


def test_white_noise_agrees_with_performance():
    camera = replace(CAMERA, shape=(160, 200))
    hourly = 1e-4 * 160 * 200 * 30 * 3600
    ideal = imaging.performance(camera, alarms_per_hour=hourly, **DRONE)
    empty = imaging.render(camera, 64).persist()
    known, blind = (
        imaging.measured_performance(
            empty, camera, alarms_per_hour=hourly, known_phase=flag, resamples=50, **DRONE
        ).squeeze()
        for flag in (True, False)
    )
    np.testing.assert_allclose(known.threshold, -special.ndtri(1e-4), atol=0.05)
    np.testing.assert_allclose(known.p_d, ideal.p_d, atol=0.02)
    assert known.max_range_low < ideal.max_range < known.max_range_high < 1.05 * ideal.max_range
    assert 0.9 * ideal.max_range < blind.max_range < known.max_range_low
    assert known.max_range.units == "m"


def test_like_frames_agree_with_implant():
    frame = noise(1)[0] + ndimage.gaussian_filter(30 * noise(1, 1)[0], 3)
    target = {"r": [2, 3], "k": 16, "contrast": [-8, 8], "blur": 0.6, "p_f": 0.02}
    pooled = imaging.measured_performance(np.stack([frame] * 6), resamples=0, **target).p_d
    expected = detect.implant(frame, trials=10_000, **target).isel(frame=0, drop=True)
    assert float(abs(pooled - expected).max()) < 0.02


def test_a_threshold_holds_on_other_footage():
    first = imaging.measured_performance(noise(40), p_f=[1e-3], **TARGET)
    other = imaging.measured_performance(noise(40, 1), threshold=first.threshold, **TARGET)
    np.testing.assert_allclose(first.measured_p_f, 1e-3, rtol=0.03)
    np.testing.assert_allclose(other.measured_p_f, 1e-3, rtol=0.3)
    assert (other.measured_p_f_low < other.measured_p_f).all()
    assert (first.threshold_low < first.threshold).all()


@pytest.mark.parametrize("ignored", [False, True])
def test_labels_are_no_false_alarms(ignored):
    frames = noise(20)
    frames[:, 40:43, 50:53] += 9
    boxes = pd.DataFrame({"frame": range(20), "x": 50, "y": 40, "w": 3, "h": 3, "ignore": ignored})
    levels = [
        imaging.measured_performance(ds, p_f=5e-4, **TARGET | {"r": 1.5}).threshold.item()
        for ds in (frames, atrxr.open_stack(frames, targets=boxes))
    ]
    assert levels[0] > 4.5
    assert levels[1] == pytest.approx(3.29, abs=0.2)


def test_too_rare_a_rate_says_how_much_footage_it_takes():
    ds = imaging.render(CAMERA, 30)
    with pytest.raises(ValueError, match=r"2,160,000 such frames \(20 hours\)"):
        imaging.measured_performance(ds, CAMERA, alarms_per_hour=1, **DRONE)


def test_alarms_of_one_clip_set_no_threshold(caplog):
    frames = noise(20)
    frames[3, 20:80:12, 20:80:12] += 30
    target = TARGET | {"r": 5}
    with pytest.raises(ValueError, match="from 1 of the clips"):
        imaging.measured_performance(
            atrxr.open_stack(frames, keep_defects=True), p_f=2e-4, **target
        )
    some = imaging.measured_performance(frames, p_f=[1e-7, 1e-2], **target)
    assert some.p_d.isnull().values.ravel().tolist() == [True, False]
    assert "such frames" in caplog.text


def test_chunks_sensors_and_flat_frames_change_nothing():
    frames = noise(12)
    frames[5] = 7
    alone = imaging.measured_performance(frames, p_f=1e-2, **TARGET | {"trials": 5})
    ds = atrxr.open_stack({"a": noise(12, 1), "b": frames}).chunk(frame=5)
    given = TARGET | {"contrast": {"a": 1, "b": 8}, "trials": 5}
    both = imaging.measured_performance(ds, p_f=1e-2, **given)
    for name in "p_d", "threshold_high", "max_range":
        np.testing.assert_array_equal(both[name].sel(sensor="b"), alone[name].squeeze())


def test_a_swept_stack_gives_its_dimension():
    ds = imaging.degrade(noise(12), sigma=[0, 3])
    found = imaging.measured_performance(ds, p_f=1e-2, goal=[0.5, 0.9], **TARGET).max_range
    assert (found.diff("sigma") < 0).all()
    assert (found.diff("goal") < 0).all()


def test_the_range_of_a_degraded_stack_is_not_the_targets():
    ds = imaging.degrade(noise(12), r=[1, 1.2])
    found = imaging.measured_performance(ds, p_f=1e-2, **TARGET | {"r": 3})
    assert found.r.values.tolist() == [1, 1.2]
    with pytest.raises(ValueError, match="swept over r already"):
        imaging.measured_performance(ds, p_f=1e-2, **TARGET | {"r": [1, 1.2]})


def test_a_range_that_is_not_bracketed_is_nan():
    assert imaging.measured_performance(
        noise(8), p_f=1e-2, **TARGET | {"r": [8, 9]}
    ).max_range.isnull()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "give one of"),
        ({"alarms_per_hour": 5}, "frame_rate"),
        ({"p_f": 1e-2, "r": 0.04}, "too small"),
        ({"p_f": 1e-2, "r": xr.DataArray(np.arange(1, 9), dims="frame")}, "along frame"),
        ({"p_f": 1e-2, "clip": xr.DataArray(np.arange(8) // 4, dims="frame")}, "5 clips"),
    ],
)
def test_bad_arguments_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        imaging.measured_performance(noise(8), **TARGET | given)
