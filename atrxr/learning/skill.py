"""How well a model did on clips left out, and how far its precision and recall can be believed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from ..core.terminal import printable
from ..evaluation.resampling import ALPHA, Resampling
from .plain import Floats
from .predictor import Doubt

RESAMPLES = 400
INDEX = ["sensor", "outcome", "predictor"]
FIGURES = ["rho", "low", "high"]
CONSTANT = "undefined, since it is the same in all frames"
FEW_CLIPS = 8
OUTCOMES = {"error": "A frame's error, by risk", "count": "Its count of errors, by those expected"}


class Row(NamedTuple):
    outcome: str
    predictor: str
    rho: float
    low: float
    high: float
    verdict: str


def compared(
    outcome: str, values: Floats, predictors: Mapping[str, Floats], resampling: Resampling
) -> list[Row]:
    """Each predictor's correlation, and whether the model's is surely above it."""
    frames = np.arange(values.size)
    sizes = resampling.sizes(frames)
    rhos = {name: resampling.correlations(frames, own, values) for name, own in predictors.items()}
    rhos = {name: np.nan_to_num(rho) for name, rho in rhos.items()}  # a constant foretells nothing
    rows = []
    for name, rho in rhos.items():
        if not (np.ptp(predictors[name]) and np.ptp(values)):
            rows.append(Row(outcome, name, np.nan, np.nan, np.nan, CONSTANT))
            continue
        low, high = resampling.correlation_interval(rho, sizes)
        if name == "model":
            verdict = "" if low > 0 else "no better than chance"
        else:
            gain, _ = resampling.estimate(rhos["model"] - rho, sizes).interval()
            verdict = "model is better" if gain > 0 else "model is no better"
        value, low, high = np.round([rho[0], low, high], 3).tolist()
        rows.append(Row(outcome, name, value, low, high, verdict))
    return rows


def in_words(skill: pd.DataFrame, clips: float) -> list[str]:
    """One sensor's rows."""
    lines = []
    for outcome, title in OUTCOMES.items():
        lines.append(f"  {title}:")
        for name, (rho, low, high, verdict) in skill.xs(outcome).iterrows():
            figures = "" if np.isnan(rho) else f"{rho:5.2f} ({low:5.2f} to {high:5.2f}) "
            lines.append(printable(f"    {name:<12}{figures} {verdict}".rstrip()))
    if clips < FEW_CLIPS:
        lines.append(
            "  So few clips can prove little. More clips would help more than more frames."
        )
    return lines


def shares(hits: Floats, misses: Floats, false_alarms: Floats) -> Floats:
    """The log odds of precision and of recall, which half a count keeps finite."""
    return np.log((hits + 0.5) / (np.array([false_alarms, misses]) + 0.5))


def doubt_of(measured: Floats, expected: Floats, resampling: Resampling) -> Doubt:
    """From each frame's hits, misses and false alarms."""
    frames = np.arange(len(measured))

    def drawn(counts: Floats) -> Floats:
        return shares(*(resampling.total(resampling.sizes(frames, each)) for each in counts.T))

    sizes = resampling.sizes(frames)
    gaps = [resampling.estimate(gap, sizes) for gap in drawn(measured) - drawn(expected)]
    # Clips that happen to agree are no surer than independent errors would be.
    least = np.sqrt(0.5 / (measured.sum(axis=0)[[2, 1]] + 0.5))
    precision, recall = np.fmax([gap.error for gap in gaps], least).tolist()
    # Misses that no detection shows are guessed from the fit's own recall, which is unsure too.
    recall = float(np.hypot(recall, resampling.estimate(drawn(measured)[1], sizes).error))
    return Doubt(precision, recall, float(min(gap.clips for gap in gaps)), float(frames.size))


def estimated(totals: Floats, doubt: Doubt, clips: float) -> dict[str, float]:
    """Precision and recall from the expected hits, misses and false alarms of so many clips.

    The model is off by its own error, and these clips stray from it as those of the fit did.
    """
    hits, misses, alarms = totals
    reach = stdtrit(doubt.clips - 1, 1 - ALPHA / 2) * np.sqrt(1 + doubt.clips / clips)
    figures: dict[str, float] = {}
    for name, others in ("precision", alarms), ("recall", misses):
        value = hits / (hits + others) if hits + others else np.nan
        odds = logit((hits + 0.5) / (hits + others + 1)) if hits + others else np.nan
        low, high = expit(odds + reach * getattr(doubt, name) * np.array([-1, 1]))
        figures |= {name: value, f"{name}_low": min(low, value), f"{name}_high": max(high, value)}
    return figures
