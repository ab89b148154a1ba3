"""The pixels and labels of `degrade`, against a slow reference and against theory."""

import math
from dataclasses import replace
from functools import partial

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import ndimage, special, stats

import atrxr
from atrxr.imaging import Camera, degrade

from ..frames import clutter


def pixels(stack, **at):
    cell = stack.isel(sensor=0, frame=0).sel(at)
    return cell.image.values[: int(cell.height), : int(cell.width)]


def plain(image, r, blur):
    """Each new pixel by itself. `r` is a whole number of tenths."""
    blurred = ndimage.gaussian_filter(image.astype(float), blur * r, truncate=6)
    fine, step = np.kron(blurred, np.ones((10, 10))), round(10 * r)
    rows, columns = (range(0, size, step) for size in fine.shape)
    return np.array([[fine[y : y + step, x : x + step].mean() for x in columns] for y in rows])


def flat(frames=1, shape=(64, 64)):
    return np.full((frames, *shape), 100, "uint8")


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float64"])
@pytest.mark.parametrize(("r", "blur"), [(1, 0), (2, 0), (2.7, 0), (1.1, 1), (3, 0.5), (50, 0.1)])
def test_equals_the_plain_chain(r, blur, dtype):
    image = np.random.default_rng(0).integers(0, 200, (23, 31)).astype(dtype)
    expected = plain(image, r, blur)
    expected = expected.mean() + 0.6 * (expected - expected.mean())
    found = pixels(degrade(atrxr.open_stack(image, keep_defects=True), r, blur, 0.6))
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_a_blur_far_wider_than_the_frame_leaves_its_mean():
    image = np.random.default_rng(0).random((512, 640)) + np.arange(640)
    found = pixels(degrade(atrxr.open_stack(image, keep_defects=True), r=256, blur=64))
    np.testing.assert_allclose(found, np.full((2, 3), image.mean()), 1e-4)


@pytest.mark.parametrize(("r", "blur"), [(1, 0.3), (1.5, 0), (2.5, 0.8), (4, 9)])
def test_flux_is_conserved(r, blur):
    image = clutter(1, (60, 120), "f8")
    found = pixels(degrade(atrxr.open_stack(image, keep_defects=True), r, blur))
    assert found.sum() * r**2 == pytest.approx(image.sum(), rel=1e-12)


def edge(blur=0.0, shape=(240, 240), slope=0.1):
    """A slanted edge, with each pixel the mean over its width."""
    y, x = np.indices(shape) + 0.5
    across = x - shape[1] / 2 - slope * (y - shape[0] / 2)
    within = (np.arange(16) - 7.5) / 16
    return special.ndtr((across[..., None] + within) / max(blur, 0.01)).mean(-1)


def mtf(image, frequencies, slope=0.1):
    """The spectrum of the edge's derivative, with the rows' phases brought together."""
    steps = np.diff(image, axis=1)[10:-10]
    y, x = np.indices(steps.shape)
    waves = np.exp(2j * np.pi * np.multiply.outer(frequencies, x - slope * y))
    return abs((waves * steps).sum((1, 2))) / steps.sum() / np.sinc(frequencies)


@pytest.mark.parametrize(("r", "blur"), [(2, 0), (2, 0.5), (3, 1), (2.4, 0.5), (1, 0.8)])
def test_a_slanted_edge_has_the_mtf_of_theory(r, blur):
    f = np.linspace(0.05, 0.45, 9)
    copies = [f, r - f] if blur else [f]  # the spectrum of a filter on the old pixels repeats
    expected = np.sinc(f) * np.exp(-2 * (np.pi * blur * np.array(copies)) ** 2).sum(axis=0)
    expected *= np.sinc(f / r) ** 2 if r % 1 else 1  # old pixels straddle the new ones
    found = mtf(pixels(degrade(atrxr.open_stack(edge(), keep_defects=True), r, blur)), f)
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_a_slight_blur_has_its_variance():
    point = atrxr.open_stack(np.pad([[1.0]], 5), keep_defects=True)
    line = pixels(degrade(point, blur=0.3)).sum(axis=0)
    assert line @ np.arange(-5, 6) ** 2 == pytest.approx(0.09)


def test_noise_is_normal_white_and_independent():
    ds = atrxr.open_stack({"a": flat(2, (512, 512)), "b": flat(2, (512, 512))})
    planes = (degrade(ds, sigma=4, seed=[0, 1]).image.values.reshape(8, 512, 512) - 100) / 4
    np.testing.assert_allclose(planes.std((1, 2)), 1, atol=0.005)
    assert stats.kstest(planes.ravel()[::7], "norm").pvalue > 0.01
    assert (abs(planes) > 4).sum() == pytest.approx(2 * special.ndtr(-4) * planes.size, abs=40)
    assert abs(np.corrcoef(planes.reshape(8, -1)) - np.eye(8)).max() < 4 / 512
    at_each_lag = np.fft.irfft2(abs(np.fft.rfft2(planes[0])) ** 2) / 512**2
    assert abs(at_each_lag.ravel()[1:]).max() < 5.5 / 512


@pytest.mark.parametrize("top", [2, 5])
def test_the_noise_kernel_equals_its_formula(top):
    from atrxr.kernels.sensing import add_noise

    def normal(key, y, x):
        bits = (key + ((y - y % 2 << 32) + x) * 0x9E3779B97F4A7C15) % 2**64
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            bits = (bits ^ bits >> shift) * factor % 2**64
        radius = math.sqrt(-2 * math.log(((bits >> 25) + 0.5) / 2**39))
        angle = math.pi * ((bits % 2**25 + 0.5) / 2**24 - 0.5)
        return radius * (math.cos if y % 2 else math.sin)(angle)

    found = np.zeros((30, 67), "f4")
    add_noise(found, 1.0, np.uint64(2**63 + 9), top, 3)
    expected = [[normal(2**63 + 9, y + top, x + 3) for x in range(67)] for y in range(30)]
    np.testing.assert_allclose(found, expected, atol=2e-5)


def test_noise_depends_only_on_the_seed_and_the_frame():
    ds = atrxr.open_stack(list(flat(6)))
    whole = degrade(ds, r=[1, 2], sigma=[1, 4]).sel(r=2, sigma=4).image.values[0, :, :32, :32]
    assert len({frame.tobytes() for frame in whole}) == 6
    for part in ds.chunk(frame=1), ds.isel(frame=[4, 1]), ds.isel(frame=3), ds.compute():
        found = degrade(part, r=2, sigma=4).image.values[0]
        np.testing.assert_array_equal(found, whole[np.atleast_1d(part.frame)])
    crop = degrade(ds.isel(y=slice(8, None), x=slice(4, 20)), r=2, sigma=4)
    np.testing.assert_array_equal(crop.image.values[0], whole[:, 4:, 2:10])


@pytest.mark.parametrize(
    "names", [("1.png", "2.png"), ("1.png", "b/1.png"), ("a/1.png", "b/1.png")]
)
def test_a_file_has_its_noise_and_places_wherever_its_archive_lies(tmp_path, names):
    def opened(root):
        for name in names:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(imagecodecs.png_encode(flat()[0]))
        return atrxr.open_stack([root / name for name in names])

    here, there = opened(tmp_path / "here"), opened(tmp_path / "far" / "away")
    for derive in partial(degrade, sigma=2), partial(atrxr.imaging.insert, r=1, k=4, contrast=9):
        first, second = whole = derive(here).image.values[0]
        assert (first != second).any()
        np.testing.assert_array_equal(derive(there).image.values[0], whole)
        np.testing.assert_array_equal(pixels(derive(there.isel(frame=1).compute())), second)
        if names[1] == "2.png":
            np.testing.assert_array_equal(pixels(derive(tmp_path / "here/2.png")), second)


def test_namesakes_that_were_opened_apart_and_joined_differ_in_noise(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "1.png").write_bytes(imagecodecs.png_encode(flat()[0]))
    joined = xr.concat([atrxr.open_stack(tmp_path / folder) for folder in "ab"], "frame", "minimal")
    first, second = degrade(joined, sigma=2).image.values[0]
    assert (first != second).mean() > 0.99


def test_degrading_twice_adds_independent_noise_and_dimensions():
    twice = degrade(degrade(flat(1, (200, 200)), r=[1, 2], sigma=3), sigma=[0, 4])
    assert pixels(twice, r=1, sigma=4).std() == pytest.approx(5, rel=0.02)
    assert pixels(twice, r=2, sigma=0).shape == (100, 100)


def test_lasting_faults_are_the_same_in_each_frame():
    ds = flat(2, (200, 400))
    for name in "fixed_pattern", "column_noise":
        first, second = degrade(ds, **{name: 3}).image.values[0]
        assert (first == second).all() and first.std() == pytest.approx(3, rel=0.1)
        assert (first == first[0]).all() == (name == "column_noise")
    first, second = degrade(ds, bad_pixels=0.02, sigma=1).image.values[0]
    for level in 0, 255:
        assert ((first == level) == (second == level)).all()
        assert (first == level).mean() == pytest.approx(0.01, rel=0.15)
    assert pixels(degrade(ds, gamma=2)) == pytest.approx(100**2 / 255)


def test_only_quantize_rounds_and_saturates():
    dark = np.zeros((200, 200), "uint8")
    assert pixels(degrade(dark, sigma=4)).mean() == pytest.approx(0, abs=0.06)
    rounded = pixels(degrade(dark, sigma=4, quantize=True))
    assert rounded.dtype == "uint8" and rounded.max() < 25
    noisy = np.random.default_rng(0).integers(90, 110, (400, 400), "uint8")
    assert pixels(degrade(noisy, 2, quantize=True)).mean() == pytest.approx(noisy.mean(), abs=0.01)


def test_no_data_and_defects_leak_nowhere():
    image = 100 + np.random.default_rng(0).normal(0, 1, (40, 60))
    image[:9, :12], image[30:36, 30:36], image[20, 50] = 1e4, np.nan, 1e4
    farther = degrade(atrxr.open_stack(image, ignore=[(0, 0, 9, 12)], gray_range=255), 2, 1)
    ignored, blank = np.zeros((2, 20, 30), bool)
    ignored[:4, :6] = blank[15:18, 15:18] = True
    np.testing.assert_array_equal(farther.ignore, ignored)
    np.testing.assert_array_equal(np.isnan(pixels(farther)), ignored | blank)
    assert np.nanmax(pixels(farther)) < 102


def test_frames_of_mixed_sizes_and_sensors_are_degraded_as_if_alone():
    frames = [clutter(0, (30, 41), "u1"), clutter(1, (21, 50), "u1")]
    ds = atrxr.open_stack({"a": frames, "b": frames[0].astype("u2")})
    farther = degrade(ds, r={"a": 2, "b": 3}, blur=0.5, transmission=0.5)
    assert farther.height.values.tolist() == [[15, 11], [10, 0]]
    alone = pixels(degrade(frames[1], 2, 0.5, 0.5))
    np.testing.assert_array_equal(pixels(farther.isel(frame=[1])), alone)
    assert not farther.image[0, 1, 11:].any() and not farther.image[1, 1].any()


def test_boxes_follow_and_keep_a_pixel():
    boxes = pd.DataFrame(
        {"x": [8.5, 63, 40, 70], "y": [12, 63, 4, 0], "w": [20, 1, 8, 4], "h": [10, 1, 8, 4]}
    )
    ds = atrxr.open_stack(flat(), targets=boxes.assign(ignore=[0, 0, 1, 0]))
    ds = ds.assign_coords(target_exact_area=ds.target_exact_height * ds.target_exact_width)
    farther = degrade(ds, r=[1, 3]).isel(sensor=0, frame=0)
    for name in (name for name in ds.coords if name.startswith("target_")):
        same = farther[name].sel(r=1) if "r" in farther[name].dims else farther[name]
        np.testing.assert_array_equal(same, ds[name][0, 0])
    far = farther.sel(r=3)
    edges = [far[f"target_{edge}"].values.tolist() for edge in ("top", "left", "bottom", "right")]
    assert np.transpose(edges).tolist() == [[4, 3, 7, 10], [21, 21, 22, 22], [0, 0, 0, 0]]
    np.testing.assert_allclose(far.target_exact_left, np.array([8.5, 63, 70]) / 3)
    np.testing.assert_allclose(far.target_exact_area, np.array([200, 1, 16]) / 9)
    np.testing.assert_allclose(far.target_ignored_left, 40 / 3)

    crop = degrade(ds.isel(y=slice(10, 40), x=slice(4, 20)), r=2).isel(sensor=0, frame=0)
    assert crop.target_right.values.tolist() == [8, 0, 0]
    np.testing.assert_array_equal(crop.target_exact_top, [1, np.nan, np.nan])
    with pytest.raises(ValueError, match="degrade it first"):
        degrade(ds.isel(x=slice(None, None, -1)), r=2)


def test_masks_follow_and_no_target_is_lost():
    mask = np.zeros((64, 64), "uint8")
    mask[8:24, 8:21], mask[40, 40], mask[42, 42], mask[8, 22] = 1, 2, 3, 4
    image = clutter(0, (64, 64), "u1") // 4 + 150 * (mask > 0).astype("u1")
    farther = degrade(atrxr.open_stack(image, targets=mask), r=[1, 4])
    far = farther.sel(r=4).isel(sensor=0, frame=0).compute()
    assert np.bincount(far.target_mask.values.ravel())[1:].tolist() == [12, 1, 1, 1]
    assert far.target_right.values[[0, 1]].tolist() == [5, 11]
    counts = atrxr.detect.count_detections(farther, thresholds=[1])
    assert counts.present.values.all()


def test_a_target_that_shrinks_to_a_pixel_is_not_taken_for_a_defect():
    image = 100 + np.random.default_rng(0).normal(0, 1, (200, 200))
    image[80:84, 80:84] = 250
    assert atrxr.detect.respond(degrade(image, r=4), np.asarray).max() == 250


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"r": 0.5}, "factor on the range"),
        ({"r": [1, 1500]}, "no distance in metres"),
        ({"r": [2, 2]}, "twice"),
        ({"blur": -1}, "in pixels"),
        ({"transmission": 62}, "fraction"),
        ({"sigma": np.array(np.nan)}, "sigma must"),
        ({"sigma": xr.DataArray([1, 2, 3], dims="scale")}, "has already"),
        ({"seed": 0.5}, "whole number"),
        ({"counts_per_kelvin": 3}, "give camera"),
    ],
)
def test_unphysical_values_are_refused(given, words):
    with pytest.raises(ValueError, match=words):
        degrade(flat(), **given)


OWN = Camera(
    shape=(512, 640), pitch=12e-6, focal_length=0.05, f_number=1, wavelength=10e-6, netd=0.04
)


def test_an_imitation_has_the_other_cameras_scale_mtf_and_noise():
    other = replace(OWN, focal_length=[0.025, 0.0125], netd=0.03)
    noisy = np.random.default_rng(0).normal(1000, 0.04 * 50, (800, 800))
    found = degrade(noisy, camera=OWN, to=other, counts_per_kelvin=50)
    assert found.width.values.ravel().tolist() == [400, 200]
    for length in 0.025, 0.0125:
        assert pixels(found, focal_length=length).std() == pytest.approx(0.03 * 50, rel=0.015)

    sharp = replace(OWN, wavelength=1e-9, blur=0.6, netd=1e-6)
    other, f = replace(sharp, blur=0.7), np.linspace(0.05, 0.45, 9)
    found = degrade(edge(0.6), r=2, camera=sharp, to=other, counts_per_kelvin=1)
    np.testing.assert_allclose(mtf(pixels(found), f), other.mtf(f).system, atol=0.01)

    same = degrade(noisy[:50], camera=OWN, to=OWN, counts_per_kelvin=50)
    np.testing.assert_array_equal(pixels(same), noisy[:50])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"focal_length": 0.1}, "sharper"),
        ({"f_number": 0.7}, "sharper"),
        ({"netd": 0.02}, "quieter"),
    ],
)
def test_footage_is_never_made_better(change, words):
    with pytest.raises(ValueError, match=words):
        degrade(flat(), camera=OWN, to=replace(OWN, **change), counts_per_kelvin=50)


def test_an_empty_selection_stays_empty():
    ds = atrxr.open_stack(
        flat(2), targets=pd.DataFrame({"frame": [0], "x": 1, "y": 1, "w": 4, "h": 4})
    )
    none = ds.isel(frame=[])
    for derived in degrade(none, r=2, sigma=1), atrxr.imaging.insert(none, r=1, k=4, contrast=9):
        assert atrxr.score(derived, "gray_std").compute().sizes["frame"] == 0


def test_frames_in_kelvin_need_no_gain():
    camera = atrxr.imaging.Camera(
        shape=(200, 200), pitch=12e-6, focal_length=0.025, f_number=1, wavelength=1e-5, netd=0.04
    )
    cameras = {"camera": camera, "to": replace(camera, netd=0.1)}
    noisier = degrade(atrxr.imaging.render(camera), **cameras)
    assert pixels(noisier).std() == pytest.approx(0.1, rel=0.02)
    with pytest.raises(ValueError, match="give counts_per_kelvin"):
        degrade(flat(), **cameras)
