"""Rendered frames against plain optics, and a detector on them against `performance`."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal, special

from atrxr import imaging

from . import closing

CAMERA = imaging.Camera(
    shape=(240, 320), pitch=12e-6, focal_length=0.025, f_number=1.0, wavelength=10e-6, netd=0.04,
    frame_rate=30,
)  # fmt: skip


def supersampled(size, centre, q, smear, side=21, fine=16):
    """A rectangle, convolved with Airy's pattern in space, and averaged over each pixel."""
    at = (np.arange(side * fine) + 0.5) / fine - 0.5
    cover = [
        np.clip((s / 2 - abs(at - c)) * fine + 0.5, 0, 1) for s, c in zip(size, centre, strict=True)
    ]
    lags = np.arange(-side * fine, side * fine + 1) / fine
    v = np.maximum(np.pi * np.hypot(lags[:, None], lags) / q, 1e-9)
    airy = (2 * special.j1(v) / v) ** 2 * np.pi / (4 * q**2) / fine**2
    scene = np.outer(*cover)
    if smear:
        streak = np.clip((smear / 2 - abs(lags)) * fine + 0.5, 0, 1)
        scene = signal.fftconvolve(scene, streak[None] / streak.sum(), "same")
    return signal.fftconvolve(scene, airy, "same").reshape(side, fine, side, fine).mean((1, 3))


@pytest.mark.parametrize(("r", "smear"), [(200, 0), (700, 0), (2500, 0), (700, 2)])
def test_a_target_looks_as_airys_pattern_says(r, smear):
    camera, centre = replace(CAMERA, smear=smear), (10.3, 9.55)
    ds = imaging.insert(
        np.zeros((21, 21)), camera, size=(0.6, 0.3), delta_t=5, r=r, extinction=2e-4, at=centre,
        counts_per_kelvin=3,
    )  # fmt: skip
    size = np.array([0.6, 0.3]) * 0.025 / 12e-6 / r
    expected = 15 * np.exp(-2e-4 * r) * supersampled(size, centre, 10 / 12, smear)
    np.testing.assert_allclose(ds.image.squeeze(), expected, atol=4e-3 * expected.max())


def test_rendering_has_the_background_the_noise_and_the_times():
    ramp = np.broadcast_to(280 + np.arange(320) / 10, CAMERA.shape)
    ds = imaging.render(replace(CAMERA, netd=[0.02, 0.1]), 3, background=ramp)
    noise = ds.image.transpose(..., "y", "x") - ramp
    np.testing.assert_allclose(noise.std(["sensor", "frame", "y", "x"]), [0.02, 0.1], rtol=0.01)
    np.testing.assert_allclose(ds.time.squeeze(), np.arange(3) / 30)
    with pytest.raises(ValueError, match="camera's shape"):
        imaging.render(CAMERA, background=np.ones((3, 3)))


@pytest.mark.parametrize(("r", "delta_t", "netd"), [(150, 0.08, 0.04), (1500, -5, 0.08)])
def test_a_matched_filter_finds_what_performance_predicts(r, delta_t, netd):
    camera = replace(CAMERA, netd=netd)
    target = {"size": 0.3, "delta_t": delta_t, "r": r, "extinction": 2e-4}
    predicted = float(imaging.performance(camera, p_f=1e-7, **target).p_d)
    known, _ = closing.measure(camera, 1e-7, 7, **target)
    assert 0.05 < predicted < 0.95
    assert known == pytest.approx(predicted, abs=0.02)
