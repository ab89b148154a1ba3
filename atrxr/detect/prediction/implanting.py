"""Measure the probability of detection by adding targets to frames and running the detector."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from ...core.frame import Frame, feature
from ...core.types import Quantity, Source
from ...io.stack import as_stack
from ...kernels.detection.taps import weighted_sums
from ...kernels.planes import padded
from ...roc.optics import faded, side_at
from ..swept import arguments
from .clutter import Array, counts, positions, whitener
from .filters import Square, count_positions, matched_filter, measures, rates_about
from .formulas import Formula, over_grid
from .limits import check_target

MAX_TRIALS = 1_000_000
GOLDEN = (1 + math.sqrt(5)) / 2
# Noisy copies are pooled until they hold so many false alarms, and so many times the target's area.
ALARMS, AREAS, MOST_COPIES = 150, 2000, 30


def implant(
    ds: Source,
    *,
    r: Quantity,
    k: Quantity,
    contrast: Quantity,
    p_f: Quantity,
    sigma: Quantity = 0,
    blur: Quantity = 0,
    extinction: Quantity = 0,
    trials: int = 2000,
    jitter: bool = True,
    seed: int = 0,
) -> xr.DataArray:
    """Measure what `predict` predicts, with targets implanted in each frame.

    The matched filter is trained on one noisy copy of the frame and its threshold is set on
    others. The targets lie at random places of further ones, each as if it were the only one.

    Parameters
    ----------
    ds, r, k, contrast, p_f, sigma, blur, extinction, jitter
        As for `predict`.
    trials
        The least number of targets in each frame.
    seed
        Of the noise and the positions.

    Returns
    -------
    xarray.DataArray
        The lazy share of the targets at which the response passes the threshold.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr.detect import implant
    >>> frame = np.random.default_rng(0).normal(100, 2, (200, 200))
    >>> implant(frame, r=[1, 2, 4], k=16, contrast=5, p_f=1e-2).squeeze().values.round(1)
    array([1. , 0.9, 0.2])
    """
    if not 1 <= trials <= MAX_TRIALS:
        raise ValueError(f"trials must be from 1 to {MAX_TRIALS:,}; got {trials!r}")
    ds = as_stack(ds)
    given = arguments(
        ds, r=r, sigma=sigma, p_f=p_f, contrast=contrast, k=k, blur=blur, extinction=extinction
    )
    check_target(ds, given, jitter)
    formula = Formula(partial(_p_d, trials, jitter, seed), "share of implanted targets detected")
    return over_grid(ds, {"p_d": formula}, given).p_d


def _p_d(
    trials: int,
    jitter: bool,
    seed: int,
    frame: Frame,
    r: float,
    k: float,
    contrast: float,
    sigma: float,
    p_f: float,
    blur: float,
    extinction: float,
) -> float | None:
    target = Square(side_at(k, r), blur, jitter)
    if not measures(frame, target, p_f):
        return None
    if (found := _trials(frame, target, sigma, trials, seed)) is None:
        return None
    background, gains = found
    threshold = _threshold(frame, target, sigma, contrast < 0, p_f, seed)
    signed = -background if contrast < 0 else background
    left = faded(abs(contrast), extinction, r)
    return float(np.mean(signed + left * gains > threshold))


@feature
def _trials(
    frame: Frame, target: Square, sigma: float, trials: int, seed: int
) -> tuple[Array, Array] | None:
    """The filter's response to each target's place, and what a unit of its contrast adds there."""
    if (matched := matched_filter(_training(frame, sigma, seed), target, 0)) is None:
        return None
    random, count = np.random.default_rng(seed), math.ceil(math.sqrt(trials))
    down, across = target.profiles((np.arange(count) + random.random((2, count))) / count)
    background = np.sort(_responses(frame, target, sigma, seed, first=1))
    # Steps of the golden ratio pair weak and strong targets evenly with every kind of place.
    places = (random.random() + GOLDEN * np.arange(count**2)) % 1 * background.size
    return background[places.astype(np.intp)], np.sort(matched.gains(down, across))


@feature
def _threshold(
    frame: Frame, target: Square, sigma: float, cold: bool, p_f: float, seed: int
) -> float:
    found = _responses(frame, target, sigma, seed, first=1 + MOST_COPIES, fewest=ALARMS / p_f)
    ranks = rates_about(frame, target, p_f) * found.size - 0.5
    last = min(math.ceil(ranks.max()), found.size - 1)
    top = -np.sort(np.partition(found if cold else -found, last)[: last + 1])
    return float(np.interp(ranks, np.arange(top.size), top).mean())


def _responses(
    frame: Frame, target: Square, sigma: float, seed: int, first: int, fewest: float = 0
) -> Array:
    """Those of the trained filter to enough noisy copies from the `first` on."""
    matched = matched_filter(_training(frame, sigma, seed), target, 0)
    assert matched is not None
    fewest = max(fewest, AREAS * (target.side + 2 * target.blur) ** 2, 1)
    count = min(math.ceil(fewest / count_positions(frame, target)), MOST_COPIES)
    copies = range(first, first + count) if sigma else [0]
    planes = (_whitened(frame, sigma, target.ridge, seed, copy) for copy in copies)
    clear = positions(frame, target.window)
    return np.concatenate([matched.responses(each, clear)[0].copy() for each in planes])


@feature
def _whitened(frame: Frame, sigma: float, ridge: float, seed: int, copy: int) -> Array:
    weights = whitener(_training(frame, sigma, seed), 0, ridge)
    assert weights is not None
    return weighted_sums(_noisy(frame, sigma, seed, copy), weights)


@feature
def _training(frame: Frame, sigma: float, seed: int) -> Frame:
    return replace(frame, image=_noisy(frame, sigma, seed, 0), features={}) if sigma else frame


def _noisy(frame: Frame, sigma: float, seed: int, copy: int) -> Array:
    if not sigma:
        return counts(frame)
    noise = np.random.default_rng([seed, copy + 1]).standard_normal(frame.image.shape)
    return padded(counts(frame) + sigma * noise)
