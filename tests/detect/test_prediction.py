import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi
from scipy.signal import correlate2d

import atrxr
from atrxr import roc
from atrxr.detect import clutter_covariance, implant, predict
from atrxr.kernels.detection.filters import mirrored
from atrxr.kernels.detection.groups import group_means
from atrxr.kernels.detection.taps import separable_sums, weighted_sums, window_covariance

TARGET = {"k": 36, "contrast": 6, "p_f": 1e-2}


def white(shape=(300, 300), sigma=3):
    return np.random.default_rng(0).normal(100, sigma, shape)


def spiky(shape=(200, 240)):
    """Cloud with bright specks: far from Gaussian."""
    rng = np.random.default_rng(1)
    specks = ndi.gaussian_filter(300.0 * (rng.random(shape) < 0.004), 1)
    return 40 * ndi.gaussian_filter(rng.normal(size=shape), 3) + specks + white(shape, 1)


def one(result):
    return result.isel(sensor=0, frame=0).compute()


@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 40))
def test_weighted_sums_match_scipy(rows, columns, more):
    rng = np.random.default_rng(more)
    image, weights = rng.normal(size=(12, 12 + more)), rng.normal(size=(rows, columns))
    found = weighted_sums(mirrored(image, 0), weights)
    np.testing.assert_allclose(found, correlate2d(image, weights, "valid"), atol=1e-12)


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 70), st.sampled_from([0.1, 0.97, 1]))
def test_separable_sums_match_scipy(rows, columns, more, share):
    rng = np.random.default_rng(more)
    image, down, across = rng.normal(1e4, 1, (12, 6 + more)), rng.random(rows), rng.random(columns)
    expected = correlate2d(image, np.outer(down, across), "valid")
    clear = rng.random(expected.shape) < share
    clear[-1, -1] = True
    found, mean, deviation = separable_sums(mirrored(image, 0), down, across, clear)
    np.testing.assert_allclose(found, expected[clear], 1e-13)
    np.testing.assert_allclose([mean, deviation], [found.mean(), found.std()], atol=1e-9)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_the_covariance_of_bytes_is_exact_too(dtype):
    image = (255 * (np.random.default_rng(0).random((40, 50)) < 0.9)).astype(dtype)
    image[0, 0] = 0
    windows = np.lib.stride_tricks.sliding_window_view(image, (9, 9)).reshape(-1, 81)
    corners = np.arange(image.size).reshape(image.shape)[:-8, :-8].ravel()
    found = window_covariance(image, corners, 9, 1)
    np.testing.assert_allclose(found, np.cov(windows.T), atol=1e-9)


@given(st.integers(2, 30_000), st.sampled_from([0.8, 3, 100]), st.booleans())
def test_group_means_match_sorting(count, freedom, ties):
    values = 50 + np.random.default_rng(count).standard_t(freedom, count)
    values = values.round() if ties else values
    mean, spread = values.mean(), values.std() or 1
    edges = np.unique(np.r_[0, np.geomspace(1, count, 40).round().astype(int)])
    expected = np.add.reduceat(np.sort(values - mean), edges[:-1]) / np.diff(edges)
    found = group_means(values, mean, spread, edges)
    np.testing.assert_allclose(found, expected, 2**-8, 2**-16 * spread)


def test_white_noise_gives_the_analytic_roc():
    grid = {"r": [0.5, 1, 2, 3, 6, 9], "k": 36, "contrast": 3, "p_f": [1e-2, 1e-3]}
    found = one(predict(white(), sigma=[0, 4], jitter=False, **grid))
    expected = roc.sweep(sigma=[3, 5], **grid).assign_coords(sigma=[0, 4])
    assert found.p_d.dims == ("r", "sigma", "p_f")
    assert abs(found.l / expected.l - 1).max() < 0.03
    assert abs(found.p_d_gaussian - expected.p_d).max() < 0.03
    assert abs(found.p_d - expected.p_d).max() < 0.04


@pytest.mark.parametrize("side", [0.5, 3, 8])
def test_the_longest_range_in_white_noise(side):
    contrast = roc.required_l(0.9, 1e-2) * 3 / min(side, side**2)
    found = one(predict(white(), r=1, k=100, contrast=contrast, p_f=1e-2, jitter=False))
    assert found.max_range == pytest.approx(10 / side, rel=0.1)
    assert found.max_range_gaussian == pytest.approx(10 / side, rel=0.1)


@pytest.mark.parametrize("call", [lambda *a, **k: predict(*a, **k).p_d, implant])
def test_an_ignored_label_is_no_clutter(call):
    image, case = white((120, 120)), {"r": 2, "k": 36, "contrast": 6, "p_f": 1e-3}
    image[40:60:8, 50:70:8] += 90
    box = pd.DataFrame({"frame": [0], "x": 50, "y": 40, "w": 20, "h": 20})
    ignored, labelled, bare = (
        one(call(atrxr.open_stack(image, targets=boxes, keep_defects=True), **case)).item()
        for boxes in (box.assign(ignore=True), box, None)
    )
    assert ignored == labelled > bare + 0.3


def test_the_goal_is_reached_at_the_longest_range():
    target = {"k": 100, "contrast": 10, "p_f": 1e-2, "sigma": 3}
    reach = predict(spiky(), r=1, goal=[0.5, 0.8], **target).max_range.compute()
    found = one(predict(spiky(), r=reach, goal=None, **target))
    assert "max_range" not in found
    np.testing.assert_allclose(found.p_d, [0.5, 0.8], atol=0.02)


@pytest.mark.parametrize("contrast", [12, -12])
def test_implanted_targets_are_found_as_predicted(contrast):
    grid = {"r": [1, 2.5, 5, 8], "k": 49, "contrast": contrast, "p_f": [3e-3, 3e-2]}
    grid |= {"sigma": [0, 3], "blur": 0.7}
    found, measured = one(predict(spiky(), goal=None, **grid)), one(implant(spiky(), **grid))
    assert ((measured > 0.1) & (measured < 0.9)).sum() >= 4
    assert abs(found.p_d - measured).mean() < 0.02
    assert abs(found.p_d_gaussian - measured).mean() > 2 * abs(found.p_d - measured).mean()


def test_jitter_costs_a_sharp_target_some_detections():
    target = {"r": 1, "k": 1, "contrast": 12, "p_f": 1e-2}
    assert one(implant(white(), **target)) < one(implant(white(), jitter=False, **target)) - 0.1


def test_the_covariance_is_that_of_the_windows_and_feeds_roc():
    image = spiky((100, 120))
    found = one(clutter_covariance(image, [9, 36]))
    for n, cell in (9, 1), (36, 2):
        windows = np.lib.stride_tricks.sliding_window_view(image, (9 * cell, 9 * cell))
        cells = windows.reshape(-1, 9, cell, 9, cell).mean((2, 4)).reshape(-1, 81)
        np.testing.assert_allclose(found.sel(n=n), np.cov(cells.T), atol=1e-9)
    signal, cov = np.pad(np.full((3, 3), 6.0), 3).ravel(), found.sel(n=9).values
    analytic = roc.mismatched(0, signal, cov, weights=roc.matched_weights(signal, cov), p_f=1e-2)
    predicted = one(predict(image, r=2, jitter=False, **TARGET)).p_d_gaussian
    assert predicted == pytest.approx(analytic.p_d.item(), abs=0.03)


def test_what_a_frame_cannot_support_is_nan():
    found = one(predict(white((60, 60)), r=[0.1, 3], k=36, contrast=6, p_f=[1e-2, 1e-3]))
    assert found.p_d.notnull().values.tolist() == [[False, False], [True, False]]
    assert found.p_d_gaussian.notnull().values.tolist() == [[False, False], [True, True]]
    assert found.max_range.notnull().values.tolist() == [True, False]
    assert one(predict(white((60, 60)), r=3, k=36, contrast=0.01, p_f=0.01)).max_range.isnull()
    measured = one(implant(white((60, 60)), r=3, k=36, contrast=6, p_f=[1e-2, 1e-3]))
    assert measured.notnull().values.tolist() == [True, False]
    assert one(clutter_covariance(white((40, 40)), [4, 400])).sel(n=400).isnull().all()


@pytest.mark.parametrize("function", [predict, implant])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"p_f": [1e-9, 1e-3]}, "p_f of 0.001 cannot be measured in frames of 60×60.*p_f above"),
        ({"r": [1e-30, 0.1]}, "60 pixels a side .* too large"),
        ({"blur": 20}, "too large"),
        ({"r": xr.DataArray([np.nan], dims="case")}, "r is NaN"),
    ],
)
def test_a_call_that_could_only_give_nan_is_refused(function, change, message):
    with pytest.raises(ValueError, match=message):
        function(white((60, 60)), **{"r": 3} | TARGET | change)


def test_a_covariance_that_no_frame_holds_is_refused():
    with pytest.raises(ValueError, match="n is too large"):
        clutter_covariance(white((20, 20)), 4)


def test_a_flat_frame_has_only_the_noise_that_is_given():
    found = one(predict(np.full((80, 80), 7, "u1"), r=2, sigma=[0, 6], jitter=False, **TARGET))
    assert found.sel(sigma=0).to_dataarray().isnull().all()
    assert found.p_d.sel(sigma=6) == pytest.approx(roc.p_d(3, 1e-2))


def test_labelled_targets_and_no_data_are_not_clutter():
    clean = white((120, 120))
    image, mask = clean.copy(), np.zeros((120, 120), bool)
    mask[20:100:10, 50:53] = mask[21:100:10, 50:53] = True
    image[mask] += 200
    expected = one(predict(clean, r=3, **TARGET)).p_d.item()
    assert one(predict(image, r=3, **TARGET)).p_d < expected - 0.3
    for options in {"targets": mask}, {"ignore": mask}:
        found = one(predict(atrxr.open_stack(image, **options), r=3, **TARGET)).p_d
        assert found == pytest.approx(expected, abs=0.02)


def test_it_is_lazy_and_each_sensor_has_its_own_values():
    frames = np.stack([spiky((70, 90)), white((70, 90))])
    ds = atrxr.open_stack({"a": frames, "b": 10 * frames[:1, :60] + 500})
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        found = predict(ds, r=[2, 3], k=36, contrast={"b": 60, "a": 6}, p_f=[0.01], sigma=[0])
    assert found.p_d.dims == ("sensor", "frame", "r", "sigma", "p_f")
    assert found.max_range.dims == ("sensor", "frame", "sigma", "p_f")
    alone = one(predict(frames[0, :60], r=[2, 3], **TARGET)).p_d
    np.testing.assert_allclose(found.p_d.sel(sensor="b")[0].squeeze(), alone, atol=1e-4)
    assert found.p_d.sel(sensor="b")[1].isnull().all()


def test_it_can_be_written(tmp_path):
    found = predict(white((2, 60, 70)), r=[2, 3], **TARGET)
    atrxr.write(found, tmp_path / "p.zarr")
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "p.zarr").p_d, found.p_d)


@pytest.mark.parametrize(
    "wrong", [{"r": 0}, {"p_f": 1}, {"sigma": -1}, {"goal": 90}, {"k": "a"}, {"contrast": {"x": 1}}]
)
def test_bad_arguments_are_named(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} "):
        predict(white((40, 40)), **{"r": 1} | TARGET | wrong)


def test_real_frames(data):
    ds = atrxr.open_stack(data / "hit-uav/JPEGImages").isel(frame=[0, 100], y=slice(256))
    grid = {"r": [1, 2], "k": 16, "contrast": 15, "p_f": 1e-3, "sigma": 3, "blur": 0.7}
    assert abs(predict(ds, goal=None, **grid).p_d - implant(ds, **grid)).mean() < 0.05


def test_frames_without_noise_give_probabilities():
    frames = np.zeros((3, 70, 80))
    frames[0, 0, 0], frames[1, 30:], frames[2] = 65535.3, 200, np.arange(80) / 7
    found = predict(frames, r=[2, 6], **TARGET)[["p_d", "p_d_gaussian"]].to_dataarray()
    assert ((found >= 0) & (found <= 1)).all()
