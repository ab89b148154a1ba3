import cv2
import numpy as np
import pytest
import xarray as xr
from PIL import Image
from scipy.ndimage import rotate

import atrxr
from atrxr import video
from atrxr.kernels.video.cells import cell_means
from atrxr.video.footage import clip_numbers
from benchmarks._footage import camera, film, true_motion

from .filming import SHAPE, ground, pan, sky, whole, with_target

PATHS = {
    "still": lambda n: (0, 0, 0, 1),
    "drift": lambda n: (0.15 * n, -0.3 * n, 0, 1),
    "pan": lambda n: (-1.6 * n, 3.3 * n, 0, 1),
    "fast": lambda n: (14.2 * (n - 2), -37.7 * (n - 2), 0, 1),
    "turn and zoom": lambda n: (n, 2 * n, -4 * n, 1.03**n),
}


def lettered(frames, rng):
    ink = np.zeros(SHAPE, "u1")
    for row in 14, 122:
        cv2.putText(ink, "12:00:07 N52.1 E4", (3, row), 0, 0.5, 255)
    return np.where(ink > 127, 255, frames)


FLAWS = {
    "gain": lambda f, rng: f * rng.uniform(0.5, 2, (4, 1, 1)) + rng.normal(0, 50, (4, 1, 1)),
    "noise": lambda f, rng: f + rng.normal(0, 4, f.shape),
    "low contrast": lambda f, rng: (30000 + f / 4 + rng.normal(0, 1, f.shape)).astype("u2"),
    "text": lettered,
    "pattern": lambda f, rng: f + rng.normal(0, 8, SHAPE) + rng.normal(0, 20, SHAPE[1]),
    "target": lambda f, rng: with_target(f, 6, 200),
    "holes": lambda f, rng: np.where(np.arange(SHAPE[1]) // 20 == 3, np.nan, f),
}


@pytest.mark.parametrize("path", PATHS)
def test_known_motion_is_found_whatever_the_flaw(path):
    transforms = camera(PATHS[path], 4, ground(), SHAPE)
    frames, rng = film(ground(), transforms, SHAPE), np.random.default_rng(1)
    for flaw, spoil in FLAWS.items():
        found = video.motion(spoil(frames, rng)).to_dataarray().values[:, 0]
        assert np.isnan(found[:, 0]).all()
        errors = np.abs(found[:, 1:] - true_motion(transforms, SHAPE)).max(axis=1)
        assert (errors < [0.1, 0.1, 0.15, 0.003]).all(), (flaw, errors)


def test_fine_detail_is_used():
    found = video.motion(whole(pan(6, 0.37, -2.71))).isel(sensor=0, frame=slice(1, None))
    assert np.hypot(found.shift_y - 0.37, found.shift_x + 2.71).max() < 0.03  # OpenCV 4 has 0.026


def test_signs():
    first = ground()
    second = np.roll(rotate(first, 2, reshape=False), (3, 5), (0, 1))  # anticlockwise
    found = video.motion(np.stack([first, second])[:, 50:-50, 50:-50]).isel(sensor=0, frame=1)
    assert found.to_dataarray().values == pytest.approx([3, 5, 2, 1], abs=0.05)


@pytest.mark.parametrize("sigma", [1, 4, 10])
def test_a_target_on_an_empty_sky_is_no_motion(sigma):
    for frames in sky(5), np.full((5, *SHAPE), 60.0):
        assert video.motion(whole(with_target(frames, sigma, 150))).shift_x.isnull().all()


def test_nothing_is_measured_across_a_cut_a_blank_frame_or_a_clips_end():
    one, other = pan(6), pan(3, seed=1)
    one[3] = 7
    moved = video.motion([np.concatenate([one, other]), other])
    assert np.flatnonzero(moved.shift_x.isnull()).tolist() == [0, 3, 4, 6, 9]


def test_stills_are_a_clip_only_if_named(tmp_path):
    for number, frame in enumerate(whole(pan(4))):
        (tmp_path / "ab"[number // 2]).mkdir(exist_ok=True)
        Image.fromarray(frame).save(tmp_path / "ab"[number // 2] / f"{number}.png")
    ds = atrxr.open_stack(tmp_path, pattern="{site}/{number}")
    with pytest.raises(ValueError, match="clip='folder'"):
        video.motion(ds)
    for clip in "folder", "site", xr.DataArray([5, 5, 3, 3], dims="frame"):
        assert np.flatnonzero(video.motion(ds, clip=clip).shift_x.notnull()).tolist() == [1, 3]
    assert video.every(ds, 3).frame.values.tolist() == [0, 2]


def test_clips_of_arrays():
    def numbers(ds):
        return clip_numbers(ds).values[0].tolist()

    frames = np.zeros((3, 8, 8))
    assert numbers(atrxr.open_stack([*frames, np.zeros((9, 8))])) == [0, 0, 0, 1]
    assert numbers(atrxr.open_stack([frames, frames[:2]])) == [0, 0, 0, 1, 1]
    assert numbers(atrxr.open_stack(frames).isel(frame=[2, 1, 0])) == [0, 0, 0]


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (2, 3), (9, 9), (14, 300), (300, 5)])
def test_tiny_frames_give_no_motion_and_no_error(shape):
    frames = np.random.default_rng(0).integers(0, 255, (10, *shape), dtype="u1")
    ds = atrxr.open_stack(frames, dims=("frame", "y", "x"))
    assert video.motion(ds).shift_x.isnull().all()
    assert video.residual(ds).image.compute().shape == (1, *frames.shape)


def test_unrelated_real_frames_have_no_motion(data):
    files = sorted((data / "hit-uav/JPEGImages").iterdir())
    apart = [files[37 * n % len(files)] for n in range(30)]  # neighbours may show the same ground
    assert video.motion(apart, clip="folder").shift_x.isnull().all()


def test_the_means_of_cells_are_numpys():
    own, back, still, *slopes = np.random.default_rng(0).standard_normal((5, 19, 27), "f4")
    own[own > 1], back[back > 1] = np.nan, np.nan
    (x, y), miss, stay = slopes, own - 2 * back, own - 2 * still
    products = own**2, back**2, x * x, x * y, y * y, x * miss, y * miss, miss**2, stay**2, x**0
    cells = np.where(np.isnan(miss), 0, products)[:, :16, :24].reshape(10, 2, 8, 3, 8)
    means = cell_means(own, back, still, np.array(slopes), np.float32(2))
    np.testing.assert_allclose(means, cells.mean((2, 4)).reshape(10, 6), atol=1e-5)
