"""In one frame, the chance of detecting a target, and the range at which it reaches a goal."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from ...core.frame import Frame, feature
from ...kernels.detection.groups import group_means
from ...roc import normal
from ...roc.design import reach
from ...roc.matched import pooled
from .clutter import Array, counts, positions
from .filters import Square, even_profiles, matched_filter, measures, rates_about, whitened

EXTREMES = np.array([-40.0, 40.0])  # standard deviations, beyond which Q rounds to 1 or 0
CLOSE = 4e-3  # the relative error of the longest range, or of the contrast there
LEAST_STEP = 0.2  # of ln r, from one try to the next in the search for the longest


class Distribution(NamedTuple):
    """A filter's response to a frame: ascending `levels`, and Q⁻¹ of the chance of passing each."""

    levels: Array
    scores: Array

    @classmethod
    def of(cls, sample: Array, mean: float, spread: float, noise: float) -> "Distribution":
        """That of a value of the `sample`, less its mean, plus Gaussian noise."""
        edges = _edges(sample.size)
        levels = group_means(sample, mean, spread, edges)
        scores = ndtri((edges[:-1] + edges[1:]) / (2 * sample.size))
        if not noise:
            return cls(levels, scores)
        points = levels + noise * scores
        passing = normal.detection(points[:, None] / noise, levels / noise, compiled=True)
        above = np.einsum("ij,j", passing, np.diff(edges) / sample.size)
        return cls(points, normal.q_inverse(np.clip(above, 1e-15, 1 - 1e-15)))

    def above(self, levels: Array) -> Array:
        return ndtr(-np.interp(levels, self.levels, self.scores))

    def level(self, above: float | Array) -> Array | np.float64:
        """The inverse of `above`."""
        return np.interp(normal.q_inverse(above), self.scores, self.levels)

    def negated(self) -> "Distribution":
        return Distribution(-self.levels[::-1], -self.scores[::-1])


@lru_cache
def _edges(count: int) -> NDArray[np.intp]:
    """Of groups of sorted responses, which shrink to single ones in both tails."""
    tail = np.geomspace(1, count / 2, 110)
    edges = np.r_[tail, count - tail, np.linspace(0, count, 60)]
    return np.unique(edges.round().astype(np.intp))


class Decision(NamedTuple):
    """A matched filter's response to a frame and to a target, and the threshold on it."""

    background: Distribution
    gains: Array
    """What a target of unit contrast adds, ascending, at equally likely sub-pixel positions."""
    threshold: float

    def p_d(self, contrast: float) -> float:
        return self.background.above(self.threshold - contrast * self.gains).sum() / self.gains.size

    def least_contrast(self, goal: float) -> float:
        """The inverse of `p_d`, which is infinite if no contrast reaches the goal."""
        if self.p_d(1e300) < goal:
            return math.inf
        low = 0.999 * float(self.threshold - self.background.level(goal)) / self.gains[-1]
        if low <= 0 or self.p_d(low) >= goal:  # no noise to beat, or the goal is all but chance
            return max(low, 0)
        while self.p_d(2 * low) < goal:
            low *= 2
        return brentq(lambda c: self.p_d(c) - goal, low, 2 * low, xtol=1e-4 * low)


class Response(NamedTuple):
    """A matched filter's response to a frame with its noise, and to a warm target in it."""

    gains: Array
    spread: float
    """The standard deviation of its response to the frame."""
    background: Distribution | None

    def gaussian(self, p_f: float) -> Decision:
        background = Distribution(self.spread * EXTREMES, EXTREMES)
        return Decision(background, self.gains, float(background.level(p_f)))


@feature
def response(frame: Frame, target: Square, sigma: float, tails: bool) -> Response | None:
    """None if the frame has no matched filter. Only `tails` gives the background."""
    if (matched := matched_filter(frame, target, sigma)) is None:
        return None
    profiles = even_profiles(target)
    gains = np.sort(matched.gains(profiles, profiles)).reshape(len(profiles), -1).mean(1)
    noise = sigma * float(np.linalg.norm(matched.weights))
    plane, clear = whitened(frame, sigma, target.ridge), positions(frame, target.window)
    found, mean, deviation = matched.responses(plane, clear)
    spread = math.hypot(deviation, noise)
    spread = spread or 1e-9 * np.ptp(counts(frame))  # a filter can cancel a clean gradient
    background = Distribution.of(found, mean, spread, noise) if tails else None
    return Response(gains, spread, background)


@feature
def decision(frame: Frame, target: Square, sigma: float, cold: bool, p_f: float) -> Decision | None:
    """With its threshold set on the frame; None if the frame cannot measure `p_f`."""
    found = response(frame, target, sigma, True) if measures(frame, target, p_f) else None
    if found is None or found.background is None:
        return None
    background = found.background.negated() if cold else found.background
    threshold = background.level(rates_about(frame, target, p_f)).mean()
    return Decision(background, found.gains, threshold)


def longest_range(
    needed: Callable[[float], float], k: float, blur: float, extinction: float
) -> float:
    """Where an approaching target is first bright enough; NaN if it outgrows the frame before.

    `needed(r)` is the contrast that it needs at a range, as a share of that at zero range. If
    it needs none, as on a flat ground without noise, the range is infinite.
    """
    resolved = k / (2 + 4 * blur) ** 2  # the square of the range from which it has a flat top
    shortfalls: dict[float, float] = {}

    def shortfall(log_r: float) -> float:
        if log_r not in shortfalls:
            r = math.exp(log_r)
            shortfalls[log_r] = math.log(needed(r)) + extinction * r if needed(r) else -math.inf
        return shortfalls[log_r]

    def guess(log_r: float) -> float:
        """The answer, were the clutter white from here on. Real clutter gives way more slowly."""
        if math.isinf(shortfall(log_r)):
            return log_r
        r = math.exp(log_r)
        return math.log(reach(needed(r) * pooled(resolved / r**2), 1, 1, resolved, extinction))

    def miss(log_r: float) -> float:
        value = shortfall(log_r)
        return 0 if -CLOSE <= value <= 0 else math.tanh(value + CLOSE / 2)

    far = near = math.log(k) / 2
    while shortfall(near) > 0:
        far, near = near, min(guess(near), near - LEAST_STEP)
    while shortfall(far) <= 0:
        if shortfall(far) == -math.inf:
            return math.inf
        near, far = far, max(guess(far), far + LEAST_STEP)
    if not shortfall(near) <= 0 < shortfall(far):
        return math.nan
    brentq(miss, near, far, xtol=CLOSE)
    return math.exp(max(log_r for log_r, value in shortfalls.items() if value <= 0))
