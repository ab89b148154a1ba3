"""From the alarms and trials of many clips to a threshold, P_D and the longest range.

Each is worked out as measured and in each resample of the clips, threshold and all.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from ..evaluation.resampling import Resampling
from ..kernels.forms import Float64s, Indices
from .pooled_frames import LEVELS

FEWEST_ALARMS = 20
FEWEST_CLIPS, ENOUGH_CLIPS = 5, 20
STEPS = 32  # between one range and the next
Figure = tuple[float, float, float]
"""A value, and the ends of its 95% interval."""
UNKNOWN: Figure = np.nan, np.nan, np.nan


class Pool(NamedTuple):
    """All that the frames of one sensor gave for one target."""

    draws: Resampling
    passing: Float64s
    """The positions that pass each of `LEVELS`, in each of the draws' units. All pass the first."""
    frames: Indices
    """Of each trial, as are the next two."""
    response: Float64s
    gain: Float64s

    @property
    def clips_needed(self) -> int:
        """Those that must hold alarms. With fewer, a clip that was not seen may outweigh them."""
        return int(np.clip(np.count_nonzero(self.passing[:, 0]) // 2, FEWEST_CLIPS, ENOUGH_CLIPS))

    def lowest_rate(self) -> float:
        """The lowest P_F whose alarms are enough, and in enough clips; NaN if there is none."""
        alarms, clips = self.passing.sum(axis=0), np.count_nonzero(self.passing, axis=0)
        if clips[0] < FEWEST_CLIPS:
            return np.nan
        return max(alarms[clips >= self.clips_needed][-1], FEWEST_ALARMS) / alarms[0]

    def clips_at(self, p_f: float) -> int:
        """The clips that hold the alarms at a rate."""
        alarms = self.passing.sum(axis=0)
        return int(np.count_nonzero(self.passing[:, np.argmax(alarms <= p_f * alarms[0])]))

    def thresholds(self, p_f: float) -> Float64s:
        """In each weighting. Between two levels the alarms fall exponentially."""
        alarms = self.draws.weights.T.astype(float) @ self.passing[:, 1:]
        wanted = np.log(np.maximum(p_f * self.draws.total(self.passing[:, 0]), 0.5))
        logs = np.log(np.maximum(alarms, 0.5))
        pairs = zip(wanted, logs, strict=True)
        return np.array([np.interp(-at, -each, LEVELS[1:]) for at, each in pairs])

    def percentiles(self, values: Float64s) -> Figure:
        return values[0], *self.draws.percentile_interval(values, self.passing[:, 0])

    def p_f(self, threshold: float) -> Figure:
        place = np.interp(threshold, LEVELS[1:], np.arange(1, LEVELS.size))
        lower, upper = self.passing[:, [int(place), int(np.ceil(place))]].T
        alarms, sizes = lower + (upper - lower) * (place % 1), self.passing[:, 0]
        with np.errstate(invalid="ignore"):
            rate = self.draws.estimate(self.draws.total(alarms) / self.draws.total(sizes), sizes)
        return rate.value, *rate.rate_interval()

    def p_d(self, thresholds: Float64s, contrast: float) -> Figure:
        signal = self.response + contrast * self.gain
        sure = signal > thresholds.max()
        close = ~sure & (signal > thresholds.min())
        signal, units = signal[close], self.draws.units[self.frames[close]]
        pairs = zip(self.draws.weights.T, thresholds, strict=True)
        hits = self.draws.total(self.draws.sizes(self.frames[sure]))
        hits += [weights[units[signal > level]].sum(dtype=float) for weights, level in pairs]
        sizes = self.draws.sizes(self.frames)
        with np.errstate(invalid="ignore"):
            share = self.draws.estimate(hits / self.draws.total(sizes), sizes)
        return share.value, *share.share_interval()

    def least_contrasts(self, thresholds: Float64s, goal: float) -> Float64s:
        """In each weighting, that at which the share `goal` of the trials pass."""
        least, units = np.full(thresholds.size, np.nan), self.draws.units[self.frames]
        gain = np.maximum(self.gain, 1e-30)
        for turn, level in enumerate(thresholds):
            counts = self.draws.weights[:, turn].astype(np.intp)[units]
            if (needed := np.repeat((level - self.response) / gain, counts)).size:
                needed.partition(rank := math.ceil(goal * needed.size) - 1)
                least[turn] = needed[rank]
        return least


def longest_ranges(r: Float64s, shortfalls: Float64s) -> Float64s:
    """In each weighting, where an approaching target first has the contrast that it needs.

    `shortfalls` is that contrast over its own, as (r, weighting). Its logarithm is nearly straight
    in that of the range. The answer is 0 if it lies below all of `r`, and infinite if above.
    """
    logs, at = np.log(np.clip(shortfalls, 1e-6, 1e6)), np.log(r)
    known, order = ~np.isnan(logs).any(axis=0), np.argsort(at)
    fine = np.interp(np.arange((r.size - 1) * STEPS + 1) / STEPS, np.arange(r.size), at[order])
    longest = np.full(known.size, np.nan)
    curves = PchipInterpolator(at[order], np.nan_to_num(logs[order]))(fine).T
    for turn in np.flatnonzero(known):
        met = np.flatnonzero(curves[turn] <= 0)
        if not met.size or met[-1] == fine.size - 1:
            longest[turn] = np.inf if met.size else 0
        else:
            step = slice(met[-1], met[-1] + 2)
            longest[turn] = np.exp(np.interp(0, curves[turn, step], fine[step]))
    return longest
