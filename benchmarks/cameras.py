"""Cameras.

`performance` gives `p_d` at one range and `max_range` for 100,000 designs of 8–14 µm cameras, each
with optics of its own, on one thread. The peer renders the target by NumPy's FFT on 32×32 pixels at
8×8 positions and finds the range by Brent's method; it is timed on 20 of the designs.
"""

import tracemalloc
from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy import optimize, special

from atrxr import imaging

from .harness import Row, race, sized

SIZE, DELTA_T, NETD, WAVELENGTH, EXTINCTION, P_F = 0.3, 5, 0.04, 10e-6, 2e-4, 1e-10
LIMITS = {"pitch": (8e-6, 17e-6), "focal_length": (0.01, 0.1), "f_number": (1, 2), "blur": (0, 0.6)}


def designs(count: int) -> xr.Dataset:
    rng = np.random.default_rng(0)
    return xr.Dataset(
        {name: ("design", rng.uniform(*ends, count)) for name, ends in LIMITS.items()}
    )


def ours(optics: xr.Dataset) -> xr.Dataset:
    camera = imaging.Camera(shape=(512, 640), wavelength=WAVELENGTH, netd=NETD, **optics)
    return imaging.performance(
        camera, size=SIZE, delta_t=DELTA_T, r=1000, extinction=EXTINCTION, p_f=P_F
    )


def peer(pitch: float, focal_length: float, f_number: float, blur: float) -> tuple[float, float]:
    f = np.fft.fftfreq(256, 1 / 8)
    radial = np.hypot(f[:, None], f[:129])
    x = np.minimum(radial * WAVELENGTH * f_number / pitch, 1)
    otf = (np.arccos(x) - x * np.sqrt(1 - x**2)) * np.exp(-2 * (np.pi * blur * radial) ** 2)

    def p_d(r: float) -> float:
        side = SIZE * focal_length / (r * pitch)
        bar = 8 * side * np.sinc(side * f) * np.sinc(f)
        image = np.fft.irfft2(2 / np.pi * otf * np.outer(bar, bar[:129]))
        norms = np.sqrt((image.reshape(32, 8, 32, 8) ** 2).sum(axis=(0, 2)))
        l = DELTA_T * np.exp(-EXTINCTION * r) * norms / NETD
        return special.ndtr(l + special.ndtri(P_F)).mean()

    near = SIZE * focal_length / pitch / 4
    return p_d(1000), optimize.brentq(lambda r: p_d(r) - 0.9, near, 40 * near, rtol=1e-4)


def figures() -> Iterator[Row]:
    many, few = designs(sized(100_000, 100)), designs(sized(20, 2))
    rows = few.to_dataframe().to_numpy()
    np.testing.assert_allclose(ours(few).max_range, [peer(*row)[1] for row in rows], 2e-3)
    seconds = race({"ours": lambda: ours(many), "peer": lambda: [peer(*row) for row in rows]}, 2)
    each, theirs = seconds["ours"] / many.sizes["design"], seconds["peer"] / len(rows)
    measured = f"{seconds['ours']:.1f} s in all; {1e6 * each:.0f} µs against {1e3 * theirs:.1f} ms"
    yield Row("Speed of a design against the peer", theirs / each, measured=measured, at_least=100)


def checks() -> Iterator[Row]:
    many = designs(sized(300_000, 100))
    tracemalloc.start()
    ours(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    yield Row("Peak memory for 300,000 designs", peak / 1e6, "MB", at_most=150)
