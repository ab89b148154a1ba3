"""Targets off the pixel grid, approaching ones, and fading ones."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

import atrxr
from atrxr import roc
from atrxr.detect import implant, predict
from atrxr.detect.prediction.filters import CORE, Square, evenly, matched_filter
from atrxr.metrics import Frame

from .test_prediction import one, spiky, white

FINE = 20


def drawn(side, blur, centre, size):
    """A square's image, from a row of samples that are FINE to the pixel."""
    x = (np.arange(size * FINE) + 0.5) / FINE - size / 2
    rows = [np.clip((side / 2 - abs(x - c)) * FINE + 0.5, 0, 1) for c in centre]
    rows = ndimage.gaussian_filter(rows, (0, blur * FINE)).reshape(2, size, FINE).mean(2)
    return np.outer(*rows)


@given(st.floats(1e-6, 40), st.sampled_from([0, 0.5, 2]), st.booleans())
def test_a_target_keeps_its_light(side, blur, jitter):
    target = Square(side, blur, jitter)
    np.testing.assert_allclose(target.profiles(evenly(7))[:, CORE].sum(1), side, 0.01)


@pytest.mark.parametrize("blur", [0, 0.6])
@pytest.mark.parametrize("side", [0.3, 1, 2.4, 7])
def test_targets_drawn_into_the_pixels_are_found_as_predicted(side, blur):
    image, random = spiky(), np.random.default_rng(2)
    frame = Frame(image, np.ones(image.shape, bool), 255, *map(np.arange, image.shape))
    weights = matched_filter(frame, Square(side, blur, True), 0).weights
    threshold = np.quantile(signal.correlate(image, weights, "valid"), 0.99)
    windows = np.lib.stride_tricks.sliding_window_view(image, weights.shape)
    places = random.integers(windows.shape[:2], size=(1500, 2))
    centres = random.uniform(-0.5, 0.5, places.shape) + np.clip(side - 1, 0, 1) / 4
    targets = np.array([drawn(side, blur, centre, len(weights)) for centre in centres])
    contrasts = np.geomspace(3, 3000, 25)
    found = [
        np.mean(np.tensordot(windows[*places.T] + contrast * targets, weights) > threshold)
        for contrast in contrasts
    ]
    case = {"r": 1, "k": side**2, "blur": blur, "contrast": contrasts, "p_f": 0.01}
    assert found[0] < 0.3 and found[-1] > 0.95
    np.testing.assert_allclose(one(predict(image, goal=None, **case)).p_d, found, atol=0.04)
    np.testing.assert_allclose(one(implant(image, **case)), found, atol=0.04)


def test_a_point_falls_in_one_pixel_wherever_it_lies():
    found = one(predict(white(), r=100, k=1, contrast=9e4, p_f=1e-2))
    assert found.p_d == pytest.approx(roc.p_d(3, 1e-2), abs=0.03)


@pytest.mark.parametrize("extinction", [0, 0.3, 300])
@pytest.mark.parametrize(("contrast", "blur"), [(-25, 0), (40, 0.6), (900, 0), (900, 3)])
def test_the_longest_range_is_that_of_p_d(contrast, blur, extinction):
    k = 1e-4 if extinction > 1 else 100
    case = {"k": k, "contrast": contrast, "blur": blur, "extinction": extinction, "p_f": 1e-2}
    reach = one(predict(spiky(), sigma=2, **case))
    for name in "", "_gaussian":
        r = reach["max_range" + name].item() * np.array([1, 1.25, 2, 4])
        p_d = one(predict(spiky(), r=r, sigma=2, goal=None, **case))["p_d" + name]
        assert 0.9 <= p_d[0] < 0.92 and (p_d[1:] < 0.9).all()
    assert one(implant(spiky(), r=reach.max_range.item(), sigma=2, **case)) > 0.86


def test_contrast_that_is_faded_by_hand():
    r, case = [2, 1, 5], {"k": 36, "p_f": 1e-2}
    expected = one(predict(white(), r=r, contrast=20, extinction=0.2, **case))
    found = one(predict(white(), r=r, contrast=roc.faded_contrast(20, r, 0.2), **case))
    xr.testing.assert_allclose(found, expected)
    assert found.max_range < 0.8 * one(predict(white(), contrast=20, **case)).max_range
    table = xr.DataArray([9, 10, 8], {"r": r})
    assert predict(white(), r=r, contrast=table, goal=None, **case).p_d.dims[2:] == ("r",)
    with pytest.raises(ValueError, match="not by one extinction"):
        predict(white(), r=r, contrast=table, **case)
    with pytest.raises(ValueError, match="bare array"):
        implant(white(), r=r, contrast=table.values, **case)


@pytest.mark.parametrize("blur", [0, 0.5])
def test_p_d_rises_as_a_target_nears_in_white_noise(blur):
    r = np.geomspace(3, 0.08, 50)
    found = one(predict(white(), r=r, k=1, contrast=[2, 5, 15], p_f=1e-3, blur=blur, goal=None))
    assert (found.p_d.diff("r") > -0.02).all() and (found.p_d[-1] > 0.99).all()


def test_sharp_edges_hardly_beat_against_the_grid_in_smooth_clutter():
    random, shape = np.random.default_rng(0), (200, 240)
    cloud = 60 * ndimage.gaussian_filter(random.normal(size=shape), 2.5)
    specks = ndimage.gaussian_filter(600.0 * (random.random(shape) < 0.002), 1.25)
    case = {"r": 1 / np.linspace(4, 12, 33), "k": 1, "contrast": np.geomspace(2, 60, 12)}
    p_d = one(predict(cloud + specks, p_f=1e-3, goal=None, **case)).p_d.values
    assert ((p_d > 0.2) & (p_d < 0.8)).mean() > 0.1
    assert (np.maximum.accumulate(p_d) - p_d).max(0).mean() < 0.03


def test_p_d_stays_high_as_a_target_nears_in_a_real_frame(data):
    labels = {"targets": data / "drone-ir/boxes.csv", "box_origin": 1}
    ds = atrxr.open_stack(data / "drone-ir/videos/IR_DRONE_001.mp4", **labels).isel(frame=[40])
    case = {"k": 1, "contrast": [40, 60, 80], "p_f": 2e-4, "blur": 0.5, "goal": None}
    p_d = one(predict(ds, r=1 / np.geomspace(1, 20, 50), **case)).p_d.values
    assert (np.maximum.accumulate(p_d) - p_d).max() < 0.1 and (p_d[-1] > 0.98).all()


@pytest.mark.parametrize("unit", [1e-15, 1e40])
def test_the_unit_of_the_counts_does_not_matter(unit):
    case = {"r": 3, "k": 36, "p_f": 1e-2}
    expected = one(predict(spiky(), contrast=20, sigma=2, **case)).to_dataarray()
    found = one(predict(spiky() * unit, contrast=20 * unit, sigma=2 * unit, **case)).to_dataarray()
    np.testing.assert_allclose(found, expected, 1e-3)


def test_flat_ground_without_noise_sets_no_limit_to_the_range():
    image = np.zeros((200, 200))
    image[:9, :9] = 50
    assert one(predict(image, k=36, contrast=6, p_f=0.05)).max_range == np.inf
