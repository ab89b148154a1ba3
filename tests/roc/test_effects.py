import numpy as np
import pytest
import xarray as xr
from scipy import ndimage, stats

from atrxr import roc

from .cases import blob, close

SETTING = {"sigma": 2, "p_f": 1e-3}


def ratio(result, feature):
    return result.deflection / (np.linalg.norm(feature) / SETTING["sigma"])


def test_unequal_variances():
    result = roc.unequal_variances(n=4, contrast=1, sigma0=1, sigma1=[1, 2], p_f=0.01)
    close(result.p_d, [roc.p_d(2, 0.01), 0.435191], 2e-6)


def test_defocus():
    feature = blob(3, 3, 20)
    close(ratio(roc.defocus(feature, [0, 2], **SETTING), feature), [1, 0.818182], 3e-4)
    close(ratio(roc.defocus(feature, 2, redesign=True, **SETTING), feature), 0.832050, 3e-4)


def recorded(scene, blur, fine=40):
    """Blur a scene that is sampled `fine` times a pixel, and average it over each pixel."""
    blurred = ndimage.gaussian_filter(scene, blur * fine, mode="constant", truncate=6)
    return blurred.reshape(len(scene) // fine, fine, -1, fine).mean((1, 3))


@pytest.mark.parametrize("blur", [0.1, 0.3, 0.6, 1])
@pytest.mark.parametrize("shape", ["pixel", "bar", "blob"])
def test_defocus_equals_a_supersampled_image(shape, blur):
    y, x = np.ogrid[-7.5:7.5:601j, -7.5:7.5:601j]
    y, x = y[1:] - 1 / 80, x[:, 1:] - 1 / 80
    scene = {
        "pixel": 1.0 * (abs(y) < 0.5) * (abs(x) < 0.5),
        "bar": 1.0 * (abs(y) < 0.5) * (abs(x - 0.5) < 2),
        "blob": np.exp(-(x**2 + y**2) / 8),
    }[shape]
    feature, image = recorded(scene, 0), recorded(scene, blur)
    kept = roc.defocus(feature, blur, sigma=1, p_f=0.1).deflection
    redesigned = roc.defocus(feature, blur, sigma=1, p_f=0.1, redesign=True).deflection
    close(kept, np.vdot(feature, image) / np.linalg.norm(feature), 3e-3)
    close(redesigned, np.linalg.norm(image), 3e-3)


def test_rotation():
    feature = blob(6, 2, 30)
    result = roc.rotation(feature, [0, 30, 90, 180], **SETTING)
    close(ratio(result, feature), [1, 0.832050, 0.6, 1], 2e-6)
    bar = np.ones((1, 5))
    close(ratio(roc.rotation(bar, 90, **SETTING), bar), 0.2, 1e-6)
    close(ratio(roc.rotation(bar, 90, redesign=True, **SETTING), bar), 1, 1e-6)


def test_shadow():
    feature = np.pad(np.ones((3, 5)), 2)
    result = roc.shadow(feature, [0, 0.4, 1], fraction=[0, 0.3, 1], **SETTING)
    expected = 1 - (1 - result.transmission) * result.fraction
    np.testing.assert_allclose(ratio(result, feature), expected, atol=1e-12)
    mask = np.zeros(feature.shape, bool)
    mask[2] = True
    close(ratio(roc.shadow(feature, 0.4, mask=mask, **SETTING), feature), 0.8)


def test_the_chain_equals_its_matrices():
    rng = np.random.default_rng(0)
    feature, mask = rng.uniform(size=(2, 3, 3))
    feature[1] = feature[:, 1] = 0  # no pixel lies on a slope, so the blur is one matrix
    w, light = np.pad(feature, 6).ravel(), 1 - 0.7 * np.pad(mask, 6, "edge").ravel()
    points = np.eye(225).reshape(225, 15, 15)
    within = np.linspace(-0.5, 0.5, 4001)[1::2]
    taps = np.diff(stats.norm.cdf(np.arange(-6.5, 7)[:, None], within, 0.7).mean(1))
    blur = ndimage.convolve(points, np.outer(taps, taps)[None], mode="constant")
    optics = blur.reshape(225, 225) * light
    means = optics @ np.full(225, 0.5), optics @ (np.pad(np.rot90(feature), 6).ravel() + 0.5)
    cov = 9 * optics @ optics.T + 4 * np.eye(225)
    designed = roc.mismatched(0.5, 0.5 + w, 13, weights=w, p_f=1e-3).threshold
    effects = {"angle": 90, "transmission": 0.3, "mask": mask, "blur": 0.7, "clutter": 3}
    for recalibrate, setting in {True: {"p_f": 1e-3}, False: {"threshold": designed}}.items():
        result = roc.chain(feature, **effects, **SETTING, background=0.5, recalibrate=recalibrate)
        expected = roc.mismatched(*means, cov, weights=w, **setting)
        close(result.p_d, expected.p_d, 1e-6)
        close(result.false_alarm_rate, expected.get("false_alarm_rate", 1e-3), 1e-6)


def test_sensors_and_lazy_features():
    features = xr.DataArray([blob(1, 1, 4), blob(2, 1, 4)], dims=("sensor", "y", "x")).chunk(1)
    result = roc.defocus(features, [1, 2], **SETTING).p_d
    close(result.isel(sensor=1), roc.defocus(blob(2, 1, 4), [1, 2], **SETTING).p_d)


def test_nonlinear_reference():
    result = roc.nonlinear(np.ones(4), lambda x, a: np.exp(a * x), a=[1e-4, 0.5], sigma=1, p_f=1e-3)
    assert result.p_d.round(3).values.tolist() == [0.138, 0.106]


@pytest.mark.parametrize("response", [np.arctan, lambda x: np.exp(4 * x), lambda x: x**3])
def test_a_rising_response_costs_one_pixel_nothing(response):
    p_f = [1e-10, 1e-3, 0.5]
    close(roc.nonlinear([2], response, sigma=1, p_f=p_f).p_d, roc.p_d(2, p_f), 2e-3)


def test_a_linear_response_changes_nothing():
    feature, p_f = blob(2, 2, 5) - 0.2, [1e-10, 1e-3]
    result = roc.nonlinear(feature, lambda x: 3 * x + 1, sigma=0.7, background=5, p_f=p_f)
    close(result.p_d, roc.p_d(np.linalg.norm(feature) / 0.7, p_f), 1e-3)


def test_saturation_ties_are_broken_at_random():
    result = roc.nonlinear([1], lambda x: np.minimum(x, 1), sigma=1, p_f=0.01)
    close(result.p_d, 0.01 * 0.5 / stats.norm.sf(1), 1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: roc.defocus([1], -1, **SETTING), "blur must be"),
        (lambda: roc.defocus(1, 1, **SETTING), "feature must be"),
        (lambda: roc.shadow([1], 2, **SETTING), "transmission must be"),
        (lambda: roc.shadow([1], 0, mask=[1, 0], **SETTING), "feature and mask"),
        (lambda: roc.shadow([1], 0, mask=[1], fraction=1, **SETTING), "either fraction or mask"),
        (lambda: roc.nonlinear([1], np.tanh, sigma=1, p_f=1e-12), "p_f must be at least"),
        (lambda: roc.nonlinear([1], lambda x: x * np.nan, **SETTING), "response must be finite"),
        (lambda: roc.nonlinear(np.ones(2000), np.tanh, **SETTING), "use monte_carlo"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
