"""Measure the probability of detection by adding targets to frames and running the detector."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ..kernels.detection.taps import weighted_sums
from ..kernels.planes import padded
from ..metrics import Frame, feature
from .clutter import WINDOW, Array, Square, matched_filter, positions, square_means
from .grids import Result, over_grid
from .prediction import supports

MAX_TRIALS = 1_000_000


def implant(
    ds: Any,
    *,
    r: Any,
    k: Any,
    contrast: Any,
    p_f: Any,
    sigma: Any = 0,
    blur: Any = 0,
    trials: int = 2000,
    jitter: bool = False,
    seed: int = 0,
) -> xr.DataArray:
    """Measure what `predict` predicts, with targets implanted in each frame.

    The matched filter is trained on one noisy copy of the frame and its threshold is set on a
    second. Further copies, each with its own noise, get a lattice of targets at a random offset.

    Parameters
    ----------
    ds, r, k, contrast, p_f, sigma, blur
        As for `predict`.
    trials
        The least number of targets in each frame.
    jitter
        Move each target by up to half a pixel along both axes, which the filter does not know.
    seed
        Of the noise and the positions.

    Returns
    -------
    xarray.DataArray
        The lazy share of the targets at which the response passes the threshold.
    """
    if not 1 <= trials <= MAX_TRIALS:
        raise ValueError(f"trials must be from 1 to {MAX_TRIALS:,}; got {trials!r}")
    result = Result(partial(_p_d, (trials, jitter, seed)), "share of implanted targets detected")
    given = {"r": r, "sigma": sigma, "p_f": p_f, "contrast": contrast, "k": k, "blur": blur}
    return over_grid(ds, {"p_d": result}, **given).p_d


def _p_d(
    options: tuple[int, bool, int],
    frame: Frame,
    r: float,
    k: float,
    contrast: float,
    sigma: float,
    p_f: float,
    blur: float,
) -> float | None:
    n = k / r**2
    target = Square.covering(n, blur)
    if not supports(frame, target, sigma, p_f):
        return None
    return float(np.mean(_price(frame, target, contrast * min(n, 1), sigma, *options) <= p_f))


@feature
def _price(
    frame: Frame,
    target: Square,
    contrast: float,
    sigma: float,
    trials: int,
    jitter: bool,
    seed: int,
) -> Array:
    """For each implanted target, the share of false alarms that it takes to detect it."""
    random, cell, size = np.random.default_rng(seed), target.cell, WINDOW * target.cell
    gray, clear = frame.gray.astype(float), positions(frame, target.cell)

    def noisy() -> Array:
        return gray + sigma * random.standard_normal(gray.shape)

    def profiles(count: int) -> Array:
        """Along one axis, those of so many targets whose windows follow each other."""
        return target.profile(1, jitter * random.uniform(-0.5, 0.5, (count, 1))).ravel()

    trained = matched_filter(replace(frame, image=noisy(), features={}), target, 0)
    weights = trained.weights * (-1 if contrast < 0 else 1)  # type: ignore[union-attr]
    background = np.sort(weighted_sums(square_means(padded(noisy()), cell), weights, cell)[clear])
    by_pixel, found = np.kron(weights, np.full((cell, cell), cell**-2)), np.empty(0)
    while found.size < trials:
        y, x = random.integers(np.minimum(size, clear.shape))
        rows, columns = (used := clear[y::size, x::size]).shape
        image = noisy()[y : y + rows * size, x : x + columns * size]
        image += contrast * np.outer(profiles(rows), profiles(columns))
        windows = image.reshape(rows, size, columns, size)
        found = np.append(found, np.einsum("iyjx,yx->ij", windows, by_pixel)[used])
    return 1 - np.searchsorted(background, found) / background.size
