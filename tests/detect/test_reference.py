"""The reference detectors against plain SciPy, and `respond`."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import distance_transform_edt

import atrxr
from atrxr import demo
from atrxr.detect import DETECTORS, respond
from atrxr.kernels.holes import nearest_valid

from . import plain

each_detector = pytest.mark.parametrize("name", DETECTORS)
FRAME = demo.scene(3, (48, 70)).images["mwir"][2]


def response(frame, name, k=1.5, **options):
    return respond(atrxr.open_stack(frame, **options), name, k=k).values[0, 0]


def assert_as_plain(found, name, frame, k):
    expected = getattr(plain, "balanced_log" if name == "log" else name)(frame.astype(float), k)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5 * (1 + abs(expected).max()))


@each_detector
@settings(max_examples=12)
@given(
    st.tuples(st.integers(5, 45), st.integers(5, 70)),
    st.sampled_from(["uint8", "uint16", "int16", "float32", "float64"]),
    st.sampled_from([0.5, 1, 1.5, 2.2]),
    st.integers(0, 99),
)
def test_as_plain_scipy(name, shape, dtype, k, seed):
    high = 255 if dtype == "uint8" else 30_000
    frame = np.random.default_rng(seed).uniform(0, high, shape).astype(dtype)
    assert_as_plain(response(frame, name, k, gray_range=high), name, frame, k)


@each_detector
def test_as_plain_scipy_on_a_real_frame(data, name):
    frame = atrxr.open_stack(data / "radiometric/*.tiff").image[0, 0, :150, :200].values
    assert_as_plain(response(frame, name), name, frame, 1.5)


@each_detector
def test_strongest_on_a_small_bright_target(name):
    frame = np.random.default_rng(0).normal(100, 2, (60, 60))
    frame[20:25, 35:40] += 40
    found = response(frame.astype("u1"), name, k=1)
    row, column = np.unravel_index(found.argmax(), found.shape)
    assert abs(row - 22) <= 6 and abs(column - 37) <= 6


@pytest.mark.parametrize("name", [name for name in DETECTORS if name != "lcm"])
def test_an_offset_changes_nothing(name):
    np.testing.assert_allclose(
        response(FRAME + np.uint16(7000), name), response(FRAME, name), atol=1e-5
    )


def test_cfar_is_the_same_for_floats_from_0_to_1():
    np.testing.assert_allclose(response(FRAME / 255, "cfar"), response(FRAME, "cfar"), atol=1e-5)


@each_detector
def test_no_data_is_nan_and_makes_no_edge(name):
    frame = np.full((40, 50), 80.0)
    frame[10:14, 5:30], frame[30, 30] = np.nan, np.inf
    found = response(frame, name, gray_range=255)
    np.testing.assert_array_equal(np.isnan(found), ~np.isfinite(frame))
    assert np.nanmax(found) == pytest.approx(np.nanmin(found))


@each_detector
def test_ignored_pixels_have_no_effect(name):
    hidden = np.zeros(FRAME.shape, bool)
    hidden[5:12, 8:40] = True
    ignore = xr.Variable(("y", "x"), hidden)
    stacks = (
        atrxr.open_stack(f).assign(ignore=ignore) for f in (FRAME, FRAME | 255 * hidden.view("u1"))
    )
    plain_text, burnt_in = (respond(ds, name).values[0, 0] for ds in stacks)
    np.testing.assert_array_equal(plain_text, burnt_in)
    np.testing.assert_array_equal(np.isnan(burnt_in), hidden)


@each_detector
def test_padding_is_nan_and_has_no_effect(name):
    small = FRAME[:30, :33]
    found = respond({"a": [FRAME, small], "b": FRAME}, name).values
    np.testing.assert_array_equal(found[0, 1, :30, :33], response(small, name))
    assert np.isfinite(found[0, 1]).sum() == small.size
    assert np.isnan(found[1, 1]).all()


def test_one_wild_pixel_spoils_only_its_neighbourhood():
    wild = FRAME.astype("f4")
    wild[0, 0] = -3e38
    found = response(wild, "cfar", gray_range=255)
    np.testing.assert_allclose(found[20:], response(FRAME, "cfar")[20:], atol=1e-4)


def test_lists_become_dimensions():
    found = respond(FRAME, ["log", "cfar", np.negative], k=[1, 2])
    assert found.chunks and found.dims == ("sensor", "frame", "detector", "k", "y", "x")
    assert list(found.detector.values) == ["log", "cfar", "negative"]
    np.testing.assert_array_equal(found.sel(detector="cfar", k=2)[0, 0], response(FRAME, "cfar", 2))


def test_k_for_each_sensor():
    k = xr.DataArray([2, 1], {"sensor": ["b", "a"]})
    found = respond({"a": FRAME, "b": FRAME}, k=k).values[:, 0]
    np.testing.assert_array_equal(found, [response(FRAME, "top_hat", k) for k in (1, 2)])


def test_own_function_sees_a_filled_copy_without_padding():
    frames = [FRAME.astype("f4"), FRAME[:20, :20].astype("f4")]
    frames[1][0, :5] = np.nan

    def less_mean(frame):
        frame -= frame.mean()
        return frame

    ds = atrxr.open_stack(frames).load()
    found = respond(ds, less_mean).values[0, 1]
    assert np.isfinite(found).sum() == 395 and abs(np.nanmean(found)) < 1
    np.testing.assert_array_equal(ds.image[0, 0], FRAME)


@pytest.mark.parametrize(
    ("detector", "k", "message"),
    [
        ("tophat", 1, "neither a file nor one of top_hat"),
        ([], 1, "empty list"),
        ("log", 0, "k must lie between"),
        ("log", "big", "k must lie between"),
        (np.mean, 1, "a number for each pixel"),
        (FRAME[:10], 1, "same size"),
    ],
)
def test_bad_arguments(detector, k, message):
    with pytest.raises(ValueError, match=message):
        respond(FRAME, detector, k=k).compute()


@given(st.integers(1, 30), st.integers(1, 30), st.floats(0, 1), st.integers(0, 99))
def test_holes_take_the_same_pixel_as_in_scipy(height, width, share, seed):
    rng = np.random.default_rng(seed)
    valid = rng.random((height, width)) < share**3
    valid[rng.integers(height), rng.integers(width)] = True
    nearest = distance_transform_edt(~valid, return_distances=False, return_indices=True)
    sources = nearest_valid(valid, np.flatnonzero(~valid))
    np.testing.assert_array_equal(sources, np.ravel_multi_index(nearest, valid.shape)[~valid])


@pytest.mark.parametrize("name", ["contrast_box", "cfar", "mpcm"])
@pytest.mark.parametrize(("high", "k"), [(255, 5), (255, 20), (65535, 1.5), (65535, 20)])
def test_the_largest_sums_do_not_overflow(name, high, k):
    frame = np.full((400, 400), high, np.min_scalar_type(high))
    frame[197:204, 197:204] = frame[:100, :100] = 0
    frame ^= np.random.default_rng(0).integers(0, 8, frame.shape, frame.dtype)
    for each in frame, high - frame:
        assert_as_plain(response(each, name, k), name, each, k)
