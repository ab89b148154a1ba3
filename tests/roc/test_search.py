import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import atrxr
from atrxr import roc
from atrxr.detect import matched_search
from atrxr.kernels.detection.correlation import correlate

from .cases import close

BOX = np.ones((5, 5))
SIZES = st.tuples(st.integers(1, 6), st.integers(1, 6))


def search(image, template, mask=None, **options):
    ds = atrxr.open_stack(image[None], targets=None if mask is None else mask[None])
    return matched_search(ds, template, **options).isel(sensor=0, frame=0).compute()


@given(SIZES, SIZES)
def test_the_kernel_matches_scipy(shape, window):
    rng = np.random.default_rng(0)
    image, template = rng.normal(size=shape), rng.normal(size=window)
    result = correlate(image, template)
    fits = (np.array(shape) >= window).all()
    expected = signal.correlate2d(image, template, "valid").ravel() if fits else []
    close(result[~np.isnan(result)], expected)


@pytest.mark.parametrize("noise", [{"sigma": 2, "background": 100}, {}])
def test_rates_are_those_of_the_analytic_roc(noise):
    masks = np.zeros((12, 256, 256), bool)
    masks[:, (np.arange(256) % 32 // 5 == 2)[:, None] & (np.arange(256) % 32 // 5 == 2)] = True
    images = np.random.default_rng(1).normal(100, 2, masks.shape) + 1.2 * masks
    p_f = [1e-3, 1e-2]
    result = matched_search(atrxr.open_stack(images, targets=masks), BOX, p_f=p_f, **noise)
    total = result.sum(["sensor", "frame"]).compute()
    close(total.alarms / total.positions, p_f, 0.15)
    low, high = stats.binom.interval(0.999, 12 * 64, roc.p_d(roc.l_from_n(25, 1.2, 2), p_f))
    assert ((low <= total.hits) & (total.hits <= high) & (total.true_positions == 12 * 64)).all()
    assert ((total.found > total.hits) & (total.false_alarms < 0.7 * total.alarms)).all()


@pytest.mark.parametrize("window", [(1, 1), (3, 5), (4, 2)])
def test_the_zone_is_every_window_that_overlaps_a_feature(window):
    mask = np.zeros((20, 24), bool)
    mask[8:12, 9:13], mask[0, 0], mask[17:, 22] = np.tri(4), True, True
    result = search(mask * 1.0, np.ones(window), mask, threshold=0.5, maps=True)
    assert result.positions == (result.response == 0).sum()
    assert (result.alarms, result.false_alarms, result.features, result.found) == (0, 0, 3, 3)
    assert result.true_positions == (3 if window == (1, 1) else 1 + (window == (4, 2)))


def test_one_detection_for_each_feature():
    image, mask = np.zeros((20, 30)), np.zeros((20, 30), bool)
    mask[2:9, 2:9] = mask[12:15, 2:5] = True
    image[3, 3], image[7, 7] = 5, 9  # two components on one feature
    image[4, 20], image[5, 21], image[4, 23] = 6, 7, 4  # two off it
    result = search(image, [[1]], mask, threshold=1, top=4)
    listed = result[["row", "col", "peak", "feature"]].to_dataarray().T
    np.testing.assert_array_equal(
        listed, [[7, 7, 9, 0], [5, 21, 7, -1], [4, 23, 4, -1], [np.nan] * 4]
    )
    assert (result.found, result.features, result.alarms, result.false_alarms) == (1, 2, 3, 2)
    assert search(image, [[1]], mask, threshold=1, closing=3).false_alarms == 1
    assert search(image, [[1]], mask, threshold=1, top=1).false_alarms == 2


def test_no_data_and_flat_frames():
    image = np.ones((9, 9))
    image[4, 4] = np.nan
    assert search(image, np.ones((3, 3)), threshold=9).alarms == 7 * 7 - 9
    assert np.isnan(search(image, np.ones((3, 3)), p_f=0.1).alarms)


def test_sensors_padding_chunks_and_crops():
    rng = np.random.default_rng(0)
    images = {"a": rng.normal(0, 1, (4, 30, 40)), "b": rng.normal(0, 3, (2, 20, 25))}
    ds, options = atrxr.open_stack(images), {"p_f": 0.05, "background": 0}
    templates = xr.DataArray([np.eye(5), BOX], {"sensor": ["b", "a"]}, ("sensor", "y", "x"))
    result = matched_search(ds, templates, sigma={"b": 3, "a": 1}, **options).compute()
    other = matched_search(ds.chunk(1), templates, sigma={"a": 1, "b": 3}, **options)
    xr.testing.assert_equal(other.compute(), result)
    alone = search(images["b"][1], np.eye(5), sigma=3, **options)
    for name in alone.data_vars:
        np.testing.assert_array_equal(result[name].sel(sensor="b", frame=1), alone[name])
    assert result.alarms.sel(sensor="b", frame=3).isnull()
    crop = matched_search(ds.isel(sensor=0, frame=0, x=slice(10, None)), [[1]], threshold=0)
    assert crop.col[0, 0, 0] == 10 + images["a"][0, :, 10:].max(axis=0).argmax()


@pytest.mark.parametrize(
    ("template", "options", "message"),
    [
        (BOX, {}, "p_f or threshold"),
        (BOX, {"p_f": 0.1, "sigma": -1}, "sigma must be"),
        (BOX, {"threshold": 1, "sigma": 1}, "leave it out"),
        (BOX, {"p_f": 0.1, "closing": 2}, "closing must be"),
        (BOX, {"p_f": 0.1, "top": 0}, "top must be"),
        (BOX * 0, {"p_f": 0.1}, "not all 0"),
        (np.ones((2, 3, 3)), {"p_f": 0.1}, "only by sensor"),
        (np.ones((99, 99)), {"p_f": 0.1}, "at most"),
    ],
)
def test_errors(template, options, message):
    with pytest.raises(ValueError, match=message):
        search(np.zeros((9, 9)), template, **options)
