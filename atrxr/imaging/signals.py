"""‖s‖, the norm of a rectangle's image, at every position within a pixel, for many designs at once.

The image is a sum of cosines, as in `Optics.image`, over the shortest period that holds it. Designs
that need the same cosines are computed together. Along a side of many pixels the position hardly
matters, and Parseval's theorem gives the mean over it at a cost that does not grow with the side.
"""

import math
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..roc.quantities import Floats, Numbers
from .transfer import Optics, bar_spectrum

LONG = 12  # pixels
POSITIONS = 16  # at most, over half a pixel; the other half mirrors them
COSINES = 512  # at most, along a side; only wide blurs ask for more, and pass little of them
BATCH = 2**16  # values, which stay in the processor's cache


class Side(NamedTuple):
    """How one axis is summed. A period of 0 stands for a long side."""

    period: int
    cosines: int


def norms(
    optics: Optics, height: Floats, width: Floats
) -> Iterator[tuple[NDArray[np.intp], Floats]]:
    """Yield the indices of some designs, and a row for each of ‖s‖ at evenly spread positions."""
    if not height.size:
        return
    plans = np.stack([*_plan(optics, height, width), *_plan(optics, width, height)])
    keys = np.ravel_multi_index(tuple(plans), plans.max(axis=1) + 1)
    order = np.argsort(keys, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        y, x = (Side(*pair) for pair in plans[:, group[0]].reshape(2, 2).tolist())
        step = 1 + BATCH // math.prod(max(_matrices(side)[0].shape) for side in (y, x))
        for start in range(0, group.size, step):
            at = group[start : start + step]
            chosen = Optics(*(np.asarray(term)[at, None, None] for term in optics))
            yield at, _norms(chosen, height[at, None], width[at, None], y, x)


def _plan(optics: Optics, side: Floats, other: Floats) -> NDArray[np.intp]:
    """The fields of each design's `Side`, in coarse steps so that many designs share them."""
    room = 2 * np.maximum(side, np.minimum(other / 2, LONG / 2)) + 2 + 4 * optics.spread
    period = 2 * _rounded_up(room / 2)
    cosines = np.minimum(_rounded_up(period * optics.band(side, lobes=2)), COSINES)
    is_long = side > np.maximum(LONG, 4 * optics.spread)
    return np.where(is_long, 0, [period, cosines]).astype(np.intp)


def _rounded_up(x: Floats) -> Floats:
    return np.ceil(2 ** (np.ceil(3 * np.log2(x)) / 3))


def _norms(optics: Optics, height: Floats, width: Floats, y: Side, x: Side) -> Floats:
    (fy, bar_y), (fx, bar_x) = _spectrum(y, height), _spectrum(x, width)
    (waves_y, spread_y), (waves_x, spread_x) = _matrices(y), _matrices(x)
    spectrum = optics.transfer(fy[..., :, None], fx[..., None, :])
    if y.period and x.period:
        spectrum[:, :1, :1] += optics.q * _wrapped_light(y.period, x.period)
    spectrum *= bar_y[:, :, None]
    spectrum *= bar_x[:, None, :]
    images = (waves_y @ spectrum).reshape(-1, waves_x.shape[1]) @ waves_x.T
    images = images.reshape(len(height), spread_y.shape[1], -1, len(waves_x))
    columns = np.einsum("dupx,dupx->dux", images, images)
    pixels = len(waves_x) // spread_x.shape[1]
    energy = spread_y @ (columns @ np.repeat(spread_x.T, pixels, axis=0))
    return np.sqrt(np.maximum(energy, 0)).reshape(len(height), -1)


def _spectrum(side: Side, length: Floats) -> tuple[Floats, Floats]:
    """The frequencies of a side, and the bar's amplitude at each."""
    if side.period:
        f = (np.arange(side.cosines) + 0.5) / side.period
        return f, bar_spectrum(length, f)
    cycles, shares = _lobes()
    return cycles / length, np.sqrt(shares * length) * np.sinc(cycles / length)


@lru_cache(64)
def _matrices(side: Side) -> tuple[Floats, Floats]:
    """From amplitudes to the pixels at a few positions; and from their energies to more positions.

    The energy's harmonics over the position stop at twice the band, so a few determine the rest.
    """
    if not side.period:
        return np.eye(len(_lobes()[0])), np.ones((1, 1))
    few = min(math.ceil(2 * side.cosines / side.period), POSITIONS)
    many = 1 if few == 1 else min(2 * few + 2, POSITIONS)
    known, wanted = ((np.arange(count) + 0.5) / (2 * count) for count in (few, many))
    places = (np.arange(side.period) - known[:, None]).ravel()
    f = (np.arange(side.cosines) + 0.5) / side.period
    harmonics = np.arange(few)
    spread = _cosines(wanted, harmonics) @ np.linalg.inv(_cosines(known, harmonics))
    return _cosines(places, f) * (2 / side.period), spread


def _cosines(places: Numbers, frequencies: Numbers) -> Floats:
    return np.cos(2 * np.pi * np.outer(places, frequencies))


@lru_cache(1024)
def _wrapped_light(rows: int, columns: int) -> float:
    """What the lowest cosine must gain, for each unit of q, to cancel the image's repeats.

    Diffraction leaves q/(π·distance)³ of the light at a pixel. The repeats alternate in sign.
    """
    m, n = np.mgrid[:41, :41]
    shares = np.r_[1, np.full(39, 2), 1]  # for both sides, with the last term halved
    terms = (-1) ** (m + n) * np.outer(shares, shares)
    tails = terms.flat[1:] / (np.pi * np.hypot(m * rows, n * columns).flat[1:]) ** 3
    return -float(tails.sum()) * rows * columns / 4


@cache
def _lobes() -> tuple[Floats, Floats]:
    """A rule for integrals under sinc²: the centres of some stretches of it, and their shares."""
    edges = np.array(
        [0, 0.06, 0.13, 0.22, 0.33, 0.46, 0.62, 1, 2, 3, 4, 6, 9, 14, 24, 48, 128, 512]
    )
    t = (np.arange(512 * 100) + 0.5) / 100
    starts, density = np.searchsorted(t, edges[:-1]), np.sinc(t) ** 2
    shares = np.add.reduceat(density, starts)
    return np.add.reduceat(t * density, starts) / shares, shares / shares.sum()
