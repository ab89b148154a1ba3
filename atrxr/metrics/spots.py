"""The warm spots of a frame, and whether it holds anything but noise.

Sizes are in cells, and gray values in units of the cells' own range. docs/difficulty.md gives the
method.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.frame import Frame, feature
from ..kernels.complexity.alarms import candidates, log_alarms
from ..kernels.complexity.crowds import crowd_cues
from ..kernels.complexity.responses import MARGIN, ROUNDING, Responses, cell_sums, respond
from ..kernels.complexity.structure import Structure, grain, structure
from .pixels import Reals

CANDIDATES = 200
THRESHOLDS = np.array([0.4, 0.5, 0.6], np.float32)  # as parts of the target's response
SHARES = np.array([2, 2, 2, 1]) / 7  # of the four detectors
# The powers of a candidate's cues: near, far, farthest, busy, sharp, cool, whole, response, calm.
LIKELIEST = np.array([5, 5, -8, -5, 2, -3, 12, 0, 0])
RESPONSE = 7  # its place among them
NEGLIGIBLE = 1e-6  # odds, as a part of the highest
CODING = 0.45  # the deviation, in gray steps, that rounding and compression can give the response
RARITY = 5000  # a peak is as likely real as not if one frame of noise in this many has its like
CENTRE = 0.21  # the spot detector's response to one cell
FINEST = 2  # pixels in a cell at the smallest scale
COARSE = 4  # pixels in the cells whose texture is judged; a sensor's noise is almost white in them
GRAIN = 2.35  # `grain` over `white` in those cells, for noise that is blurred by 1.75 pixels


class Spots(NamedTuple):
    """What the detectors find in cells of one size."""

    alarms: float
    """The expected log(1 + false alarms) in finding a lone target."""
    log_cues: NDArray[np.float64]
    """For each candidate, a row of the cues that mark a target."""
    span: float
    """The range of the cells, in counts."""
    noise: float
    """The deviation of the spot detector's response."""
    level: float
    """The response that only a few of its peaks exceed."""
    evidence: float
    """How surely the cells hold more than noise, from 0 to 1."""
    crowd: NDArray[np.float64]
    """The frame's `crowd_cues`."""
    places: NDArray[np.int32]
    """Each candidate's flat index in the cells, with their margin."""
    stride: int


def cell_size(scale: int) -> int:
    return round(2 * scale / 3)


@feature
def evidence(frame: Frame, size: int) -> float:
    """How surely there is more than noise in cells of `size`, of twice that, or in fine ones."""
    best = 0.0
    for each in size, FINEST, COARSE, 2 * size:
        if found := spots(frame, each):
            best = max(best, found.evidence)
        if best > 0.999:
            return 1.0
    return best


@feature
def spots(frame: Frame, size: int) -> Spots | None:
    """Search cells of `size` pixels. None if no two of them differ, or if there is no peak."""
    gray, valid = _cropped(frame)
    cells = known = cell_sums(gray, size)
    has_data: NDArray[np.bool_] | bool = True
    if valid is not None:
        counts = cell_sums(valid, size)
        cells, has_data = cells / np.maximum(counts, 1), counts > 0
        known = cells[has_data]
    if not known.size:
        return None
    low, high = float(known.min()), float(known.max())
    if not high - low > 1e-14 * (abs(high) + abs(low)):  # equal means can differ by rounding
        return None
    if isinstance(has_data, np.ndarray):
        cells = _filled(cells, has_data)
    found = respond(cells, has_data, low, high)
    if not found.places.size:
        return None
    places, cues = candidates(found, CANDIDATES)
    log_cues = np.log(cues)
    log_odds = log_cues @ LIKELIEST
    alarms = _expected_alarms(found, places, np.exp(log_odds))
    crowd = crowd_cues(found, log_cues, log_odds, known.size)
    span = (high - low) / (size**2 if valid is None else 1)
    seen, step = structure(found), _gray_step(frame) / span
    noise = _noise(seen, CODING * step)
    top = _top(found, seen.tops, gray, size, span)
    sure = _outlier(top / noise, known.size)
    if size == COARSE:
        sure = max(sure, _texture(grain(found), seen.white, step))
    level = _level(seen.heights, known.size)
    return Spots(alarms, log_cues, span, noise, level, sure, crowd, places, found.gray.shape[1])


def contenders(frame: Frame, size: int) -> NDArray[np.float64]:
    """The row and column of the likeliest candidate, then of those with half its response or more.

    Those are the spot detector's false alarms, the strongest first.
    """
    if not (found := spots(frame, size)):
        return np.empty((0, 2))
    best, responses = (found.log_cues @ LIKELIEST).argmax(), found.log_cues[:, RESPONSE]
    order = np.argsort(-responses, kind="stable")
    rivals = order[(responses[order] >= responses[best] - math.log(2)) & (order != best)]
    _, valid = _cropped(frame)
    cells = np.column_stack(np.divmod(found.places[[best, *rivals]], found.stride)) - MARGIN
    corner = [0, 0] if valid is None else [frame.valid.any(axis).argmax() for axis in (1, 0)]
    return corner + (cells + 0.5) * size - 0.5


def _expected_alarms(
    found: Responses, places: NDArray[np.int32], odds: NDArray[np.float64]
) -> float:
    """The mean of `log_alarms` over the candidates, by their odds of being the target."""
    likely = odds >= NEGLIGIBLE * odds.max()
    odds = odds[likely]
    return float(odds @ log_alarms(found, places[likely], THRESHOLDS, SHARES) / odds.sum())


def _noise(seen: Structure, coding: float) -> float:
    """The spread, with room for what coding adds, and the more so the less white the noise is."""
    spread = max(seen.spread, ROUNDING)
    unexplained = max(1 - (seen.white / spread) ** 2, 0)
    return max(math.hypot(spread, coding * unexplained), coding / 3)


def _top(found: Responses, tops: NDArray[np.float32], gray: Reals, size: int, span: float) -> float:
    """The highest of `tops`, once each has lost what a lone warm pixel gave it."""
    best, tops = 0.0, tops.copy()
    while tops[peak := tops.argmax()] > best:
        y, x = (size * (n - MARGIN) for n in divmod(int(found.places[peak]), found.gray.shape[1]))
        spike = _spike(gray[max(y - 1, 0) : y + size + 1, max(x - 1, 0) : x + size + 1])
        best = max(best, float(tops[peak]) - CENTRE * spike / (size**2 * span))
        tops[peak] = 0
    return best


def _spike(pixels: Reals) -> float:
    """How far the warmest pixel tops the next, if further than optics would let it; else 0."""
    values = np.sort(pixels, None)
    middle, second, first = (float(values[n]) for n in (values.size // 2, -2, -1))
    return first - second if second - middle < (first - middle) / 3 else 0.0


def _outlier(deviations: float, cells: int) -> float:
    """Near 1 for a peak that Gaussian noise would hardly reach in so many cells."""
    by_chance = cells * math.erfc(deviations / math.sqrt(2)) / 2
    return 1 / (1 + RARITY * by_chance)


def _texture(grain: float, white: float, step: float) -> float:
    """Near 1 for a grain that is too coarse to be a sensor's and too strong to be a codec's."""
    odds = (grain / max(GRAIN * white, step, ROUNDING)) ** 30
    return odds / (1 + odds)


def _level(heights: NDArray[np.float32], cells: int) -> float:
    """The highest peak after three, which may be targets, and one more for every 500 cells."""
    rank = 4 + cells // 500
    return float(np.partition(heights, -rank)[-rank]) if rank <= heights.size else 0.0


@feature
def _gray_step(frame: Frame) -> float:
    """The least difference between neighbours in some rows, up to a tenth of the frame's range.

    The cap is for a drawing without noise, whose only step is its target.
    """
    rows = frame.gray[:: -(-len(frame.gray) // 16)]
    steps = np.abs(np.subtract(rows[:, 1:], rows[:, :-1], dtype=float))
    cap = (float(frame.gray.max()) - float(frame.gray.min())) / 10
    return float((steps + cap * (steps == 0)).min(initial=cap))


@feature
def _cropped(frame: Frame) -> tuple[Reals, NDArray[np.uint8] | None]:
    """The box that holds all valid pixels, with 0 for any others, and their mask if need be.

    Defects alone need no mask: they are thin, so their neighbours' values serve.
    """
    if frame.mask is None or (frame.defects is not None and frame.defects.size == frame.holes.size):
        return frame.gray, None
    rows, columns = (np.flatnonzero(frame.valid.any(axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return frame.gray[box] * frame.valid[box], frame.valid[box].astype(np.uint8)


def _filled(cells: NDArray[np.float64], known: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Give each unknown cell the mean of the smallest aligned square that holds a known one."""
    if known.all():
        return cells
    even = [(0, length % 2) for length in cells.shape]
    sums, counts = (cell_sums(np.pad(a, even), 2) for a in (cells * known, known.view(np.uint8)))
    coarse = _filled(sums / np.maximum(counts, 1), counts > 0)
    return np.where(known, cells, coarse.repeat(2, 0).repeat(2, 1)[: len(cells), : cells.shape[1]])
