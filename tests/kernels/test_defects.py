"""The search for defective pixels: against its plain version, and on known cases."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, special

import atrxr
from atrxr.kernels.defects import find_defects
from atrxr.kernels.holes import nearest_valid

from ..frames import DTYPES, clutter, discs
from . import plain_defects

SHAPE = 40, 52


def raw(seed=0, shape=SHAPE):
    """A narrow band of 14-bit counts, with a noise of 3."""
    ground = clutter(seed, shape, blur=8) / 8
    return np.random.default_rng(seed).normal(7000 + ground, 3).round().astype("u2")


def found(image, valid=None):
    mask = np.zeros(image.shape, bool)
    mask.flat[find_defects(image, valid)] = True
    return mask


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.sampled_from(DTYPES))
def test_any_frame_agrees_with_the_plain_rules(seed, dtype):
    rng = np.random.default_rng(seed)
    shape = rng.integers(4, 36, 2)
    level, top = (100, 255) if dtype == "u1" else (7000, 16383)
    ground = clutter(seed, shape, blur=3) * rng.choice([0, 0.02, 0.4])
    image = rng.normal(level + ground, rng.choice([0, 0.3, 2])).round()
    for _ in range(rng.integers(12)):
        (y, x), (h, w) = rng.integers(shape), rng.choice([1, 1, 1, 1, 2, 2, 3, 99], 2)
        y, x = y * (h < 99), x * (w < 99)
        image[y : y + h, x : x + w] = rng.choice([0, top, level + rng.integers(-90, 150)])
    image, valid = image.astype(dtype), rng.random(shape) >= rng.choice([0, 0, 0.05, 0.4])
    expected = plain_defects.defects(image, valid)
    if image.dtype.kind == "f":
        image[~valid] = np.nan
    np.testing.assert_array_equal(found(image, None if valid.all() else valid), expected)


PLACES = {
    "single": np.s_[20, 30], "first corner": np.s_[0, 0], "last corner": np.s_[-1, -1],
    "top border": np.s_[0, 9], "right border": np.s_[9, -1], "pair": np.s_[5, 5:7],
    "diagonal pair": np.s_[[5, 6], [6, 5]], "angle": np.s_[[5, 5, 6], [5, 6, 5]],
    "near each other": np.s_[[5, 5, 7], [5, 7, 5]], "row": np.s_[11], "two rows": np.s_[11:13],
    "column": np.s_[:, 17], "first column": np.s_[:, 0],
}  # fmt: skip


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
@pytest.mark.parametrize("stuck_at", [0, 6700, 7300, 16383])
def test_stuck_pixels_are_found(place, dtype, stuck_at):
    image, expected = raw().astype(dtype), np.zeros(SHAPE, bool)
    image[PLACES[place]], expected[PLACES[place]] = stuck_at, True
    np.testing.assert_array_equal(found(image), expected)
    np.testing.assert_array_equal(found(4 * image.astype("i8") + 1000), expected)


def test_defects_of_several_kinds_that_touch():
    image = (clean := raw()).copy()
    image[30], image[:, 40] = 0, 16383
    image[29, 10] = image[5, 5] = image[12:15, 20:23] = 16383
    image[5, 6] = image[20:22, 3:5] = 0
    np.testing.assert_array_equal(found(image), image != clean)


@pytest.mark.parametrize("hole", [np.s_[:, :30], np.s_[21:], np.s_[[19, 20], [30, 31]]])
def test_a_defect_beside_pixels_without_data(hole):
    image = raw().astype("f4")
    image[20, 30], image[hole] = 7400, np.nan
    assert np.argwhere(found(image, ~np.isnan(image))).tolist() == [[20, 30]]


@pytest.mark.parametrize("step", [-200, 200])
def test_a_dead_pixel_beside_an_edge(step):
    image = raw() + step * (np.arange(SHAPE[1]) > 30)
    image[20, 30] = 0
    assert np.argwhere(found(image)).tolist() == [[20, 30]]


def test_a_sky_of_few_gray_levels():
    sky = (100 + np.indices(SHAPE)[0] // 9).astype("u1")
    image = sky.copy()
    image[3, 4], image[18, 40], image[30] = 255, 0, 0
    assert not found(sky).any()
    np.testing.assert_array_equal(found(image), image != sky)


def points(sigma, sampled):
    """A grid of points with a peak of 1, at sub-pixel positions from −0.5 to 0.5 on both axes."""
    x = np.arange(-6, 6) - np.linspace(-0.5, 0.5, 11)[:, None]
    spread = special.ndtr((x + 0.5) / sigma) - special.ndtr((x - 0.5) / sigma)
    spread = np.exp(-0.5 * (x / sigma) ** 2) if sampled else spread
    return np.outer(*[(spread / spread.max(axis=1, keepdims=True)).ravel()] * 2)


@pytest.mark.parametrize(("sigma", "sampled"), [(0.4, False), (0.5, True), (0.5, False), (1, True)])
@pytest.mark.parametrize("peak", [10, 30, 60, 200, 3000, -3000, 50000])
def test_points_that_optics_spread_survive(sigma, sampled, peak):
    scene = 7000 + peak * points(sigma, sampled)
    for noise, allowed in (0, 0), (3, 1):  # of 121 points
        image = np.random.default_rng(1).normal(scene, noise).round().clip(0, 16383).astype("u2")
        assert ndimage.label(found(image))[1] <= allowed


def test_drawings_and_sharp_squares_are_left_alone():
    dots = discs([(20, 21), (80, 90)])
    dots[50, 50] = dots[100] = dots[7, 100:102] = 200
    squares = raw()
    squares[5:7, 5:7] = squares[20:23, 20:23] = squares[30, 10:20] = 12000
    for image in (
        dots,
        dots / 255,
        squares,
        np.eye(30) * 9,
        np.zeros((30, 30)),
        raw(shape=(300, 400)),
    ):
        assert not found(image).any()


def test_a_real_aircraft_of_three_sharpened_pixels_survives(data):
    clip = atrxr.open_stack(data / "drone-ir/videos/IR_AIRPLANE_024.mp4").image[0, 80:150].values
    assert not any(found(frame).any() for frame in clip)


@given(st.integers(0, 999))
def test_a_few_holes_are_filled_as_many_are(seed):
    valid = np.random.default_rng(seed).random(SHAPE) > 0.005
    valid[0, :2] = valid[-2:, -1] = valid[9, 9:12] = False
    nearest = ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)
    expected = np.ravel_multi_index(nearest, SHAPE)[~valid]
    np.testing.assert_array_equal(nearest_valid(valid, np.flatnonzero(~valid)), expected)
