"""Intervals and tests from drawing whole clips with replacement.

A figure is worked out for each column of `Resampling.weights`: first as measured, then for each
resample. Percentiles of the resamples are too narrow for few or unequal clips, and have no width
where nothing went wrong. So the resamples give only a bias and a standard error, and the interval
takes Student's t for the effective number of clips, in the shape that suits a share or a rate.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special
from scipy.sparse import csr_array

from ..kernels.detection.ranks import spearman
from ..kernels.forms import Float32s, Float64s, Indices, Int32s

ALPHA = 0.05
MAX_RESAMPLES = 100_000
MOST_UNITS = 1000
UNKNOWN = np.nan, np.nan


def check_draws(resamples: int, seed: int) -> None:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise ValueError(f"seed must be a whole number from 0; got {seed!r}")
    if not (isinstance(resamples, Integral) and 0 <= resamples <= MAX_RESAMPLES):
        raise ValueError(
            f"resamples must be a whole number up to {MAX_RESAMPLES:,}, or 0 for no intervals; "
            f"got {resamples!r}"
        )


class Estimate(NamedTuple):
    """A figure and how sure it is. `error` is NaN where the clips are too few to tell."""

    value: float
    bias: float
    error: float
    clips: float
    """The number of equal, independent clips that would tell as much."""
    freedom: float
    """The degrees of freedom of the error."""
    among: float
    """The targets, detections or frames that the figure is taken over."""
    alpha: float = ALPHA
    """How often an interval may miss."""

    @property
    def t(self) -> float:
        return special.stdtrit(self.freedom, 1 - self.alpha / 2)

    def interval(self, most: float = np.inf) -> tuple[float, float]:
        """For a figure of either sign, such as a difference, whose size is at `most`."""
        centre, reach = self.value - self.bias, self.t * self.error
        return self._with_value(*np.clip([centre - reach, centre + reach], -most, most))

    def share_interval(self) -> tuple[float, float]:
        """Wilson's, for as many independent trials as would give this error (Korn and Graubard)."""
        if np.isnan(self.error):
            return UNKNOWN
        share = np.clip(self.value - self.bias, 0, 1)
        if 1e-9 < share < 1 - 1e-9 and self.error > 1e-9:
            trials = share * (1 - share) / self.error**2
        else:  # the next clip may yet differ from all of these
            trials = self.clips
        pull = self.t**2 / trials
        reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = (share + pull / 2 + np.array([-reach, reach])) / (1 + pull)
        return self._with_value(max(low, 0), min(high, 1))

    def rate_interval(self) -> tuple[float, float]:
        """Poisson's score interval, for as many independent events as would give this error."""
        if np.isnan(self.error):
            return UNKNOWN
        if not self.value:
            return 0, self.t**2 / self.among
        error = self.error if self.error > 1e-9 * self.value else np.sqrt(self.value / self.among)
        half = self.t * error / self.value / 2
        factor = (half + np.hypot(half, 1)) ** 2
        return self.value / factor, self.value * factor

    def p_value(self) -> float:
        """The two-sided chance of so large a figure if it is truly 0, as `interval` has it."""
        centre = self.value - self.bias
        if self.error < 1e-12:  # every clip agrees, as they would by chance in a test of signs
            return 2 ** (1 - self.clips) if abs(self.value) > 1e-12 else 1.0
        size = abs(centre) * (centre * self.value > 0)
        return 2 * special.stdtr(self.freedom, -size / self.error)

    def _with_value(self, low: float, high: float) -> tuple[float, float]:
        return np.minimum(low, self.value), np.maximum(high, self.value)


@dataclass(frozen=True)
class Resampling:
    """Draws of clips. Over `MOST_UNITS` clips are bundled at random, which keeps their variance."""

    units: Int32s
    """The clip, or the bundle of clips, of each frame."""
    weights: Float32s
    """How often a unit counts, as (unit, 1 + resamples). The first column is all ones."""
    are_runs: bool
    """Whether the units are consecutive cuts of longer footage, and so may resemble neighbours."""
    scenes: float = np.inf
    """For runs: the most independent pieces that the footage may be taken to have."""

    @classmethod
    def of(
        cls, clips: NDArray[np.generic], resamples: int, seed: int, *, are_runs: bool = False
    ) -> "Resampling":
        """From a label for the clip of each frame."""
        units, labels = pd.factorize(clips, use_na_sentinel=False)
        count = int(np.clip(len(labels), 1, MOST_UNITS))
        if len(labels) > count:
            units = np.random.default_rng(seed).permutation(len(labels))[units] % count
        weights = np.ones((count, 1 + resamples), np.float32)
        chances = np.full(count, 1 / count)
        weights[:, 1:] = np.random.default_rng(seed).multinomial(count, chances, resamples).T
        return cls(units.astype(np.int32), weights, are_runs)

    def sizes(self, frames: Indices, values: Float64s | None = None) -> Float64s:
        """For each unit, the number of things that are in these `frames`, or their sum."""
        return np.bincount(self.units[frames], values, len(self.weights)).astype(float)

    def sizes_by_kind(self, frames: Indices, kinds: Indices, count: int) -> csr_array:
        """The number of things of each of `count` kinds, as (kind, unit)."""
        where = kinds, self.units[frames]
        return csr_array((np.ones(len(kinds)), where), (count, len(self.weights)))

    def total(self, sizes: Float64s) -> Float64s:
        """The sum of the units' `sizes` in each weighting."""
        used = np.flatnonzero(sizes)
        return sizes[used] @ self.weights[used]

    def totals(self, frames: Indices, kinds: Indices, count: int) -> Float64s:
        """The number of things of each of `count` kinds, as (kind, weighting)."""
        return self.sizes_by_kind(frames, kinds, count) @ self.weights

    def estimate(self, values: Float64s, sizes: Float64s) -> Estimate:
        """From a figure in each weighting, and what each unit adds to its denominator."""
        value, is_defined = values[0], ~np.isnan(values[1:])
        is_few = min(np.count_nonzero(sizes), is_defined.sum()) < 2
        if is_few or np.isnan(value) or np.isinf(values).any():
            return Estimate(value, 0, np.nan, np.nan, np.nan, sizes.sum())
        drawn = values[1:][is_defined]
        clips, stretch = sizes.sum() ** 2 / (sizes @ sizes), 1.0
        if self.are_runs:
            draws = self.weights[sizes > 0, 1:][:, is_defined]
            own = _run_length((draws - 1) @ (drawn - drawn.mean()))
            stretch = min(max(own, len(self.weights) / self.scenes), max(clips / 2, 1))
        clips = max(clips / stretch, 2)
        error = np.sqrt(drawn.var(ddof=1) * stretch * clips / (clips - 1))
        # The largest clips decide the error, and so how well it is known; few resamples do too.
        freedom = min(clips - 1, (sizes @ sizes) ** 2 / (sizes**4).sum(), drawn.size - 1)
        freedom = max(freedom / 2, 1) if self.are_runs else freedom  # `stretch` is a guess too
        return Estimate(value, drawn.mean() - value, error, clips, freedom, sizes.sum())

    @cached_property
    def _repeats(self) -> Int32s:
        return self.weights.T.astype(np.int32, "C")

    def correlations(self, frames: Indices, a: Float64s, b: Float64s) -> Float64s:
        """Spearman's, in each weighting, of two values that these `frames` have."""
        return spearman(a, b, self.units[frames].astype(np.intp), self._repeats)

    def correlation_interval(
        self, rhos: Float64s, sizes: Float64s, alpha: float = ALPHA
    ) -> Float64s:
        """By way of Fisher's z."""
        estimate = self.estimate(np.arctanh(rhos * (1 - 1e-9)), sizes)
        return np.tanh(estimate._replace(alpha=alpha).interval())

    def percentile_interval(self, values: Float64s, sizes: Float64s) -> tuple[float, float]:
        """For a median, which moves in steps and may be infinite. The tails are cut to match t."""
        drawn = np.sort(values[1:][~np.isnan(values[1:])])
        ranks = self.estimate(np.searchsorted(drawn, values).astype(float), sizes)
        if np.isnan(ranks.error) or not drawn.size:
            return UNKNOWN
        tail = int(drawn.size * special.ndtr(-ranks.t * np.sqrt(ranks.clips / (ranks.clips - 1))))
        return min(drawn[tail], values[0]), max(drawn[-1 - tail], values[0])


def count_scenes(series: Iterable[Float64s]) -> float:
    """How many independent pieces footage has, by whichever of its frames' values drifts most."""
    counts = []
    for values in (each for each in series if each.size):
        starts = np.unique(np.arange(MOST_UNITS) * values.size // MOST_UNITS)
        means = np.add.reduceat(values, starts) / np.diff(starts, append=values.size)
        counts.append(means.size / _run_length(means))
    return min(counts, default=np.inf)


def _run_length(influences: Float64s) -> float:
    """How many neighbours tell as much as one independent unit.

    Their correlations, mended for the bias of a short series, count up to the first below 0.
    """
    centred = influences - influences.mean()
    if not (abs(centred) > 1e-9 * abs(influences).max()).any():
        return 1
    plain = np.correlate(centred, centred, "full")[len(centred) :] / (centred @ centred)
    alike = plain + (1 + 3 * plain) / len(centred)
    return 1 + 2 * alike[np.logical_and.accumulate(alike > 0)].sum()


def holm(p_values: Float64s) -> Float64s:
    """Adjusted so that the chance of any false finding among them is as claimed. NaN is no test."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
