"""Without labels: whether a frame holds a target, how hard it is to find, and the clutter.

docs/difficulty.md says how the constants were chosen.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Regions
from ...kernels.complexity.responses import FLOOR
from ..registry import family
from ..spots import Spots, cell_size, evidence, spots

# The odds of a crowd, and its log(1 + false alarms): the powers of the frame's `crowd_cues`.
CROWDED = np.array([1.9, -3.5, 1.9, -2.2, 4.1, -1.1, 0, 0, 0, 0, -10.8])
ALARMS = np.array([0, 0, 0, 0, 0, 0, 0.4, 0.26, 0.52, 0.25, -0.11])
DOUBT = 0.1  # odds of a crowd that count as none
# A candidate's odds of being a target: the powers of its cues, the frame's noise and level, and e.
PRESENT = np.array([2.35, 2.54, -2.53, 0.69, 0.62, -1.34, 1.85, 1.6, -5.03, 4.69, -2.04, -2.51])
UNSEEN = 0.3  # the odds of a target that no candidate shows, in a frame of more than noise
UNIT_RESPONSE = 0.64  # of the spot detector, to a square of 3×3 cells with a contrast of 1

MANUAL = "atrxr, docs/difficulty.md"
member = family("complexity", dims=("scale",), default=True)


@member("expected false alarms, from 0 to 1", "harder", MANUAL, revision=3)
def difficulty(regions: Regions) -> float:
    """1 − (1 + n)^(−1/4), with n the false alarms expected at half the likely target's response.

    It falls to 0 for a frame of nothing but noise, in which there is nothing to find.
    """
    size = cell_size(regions.scale)
    if not (found := spots(regions.frame, size)):
        return np.nan
    return evidence(regions.frame, size) * (1 - math.exp(-_log_alarms(found) / 4))


@member("how likely the frame is to hold a target", "neither", MANUAL)
def presence(regions: Regions) -> float:
    """From 0 to 1: high if some warm, compact spot stands out from noise and clutter."""
    size = cell_size(regions.scale)
    if _cells(regions) < 49:
        return np.nan
    if not (found := spots(regions.frame, size)):
        return 0.0
    odds = UNSEEN + np.exp(presence_cues(found) @ PRESENT).sum()
    return evidence(regions.frame, size) * float(odds / (1 + odds))


@member("contrast that a target needs to stand out", "harder", MANUAL, "counts")
def clutter(regions: Regions) -> float:
    """The contrast at which a square of twice the scale outshines all but a few peaks.

    It assumes no target, and hardly changes with one.
    """
    if _cells(regions) < 400:
        return np.nan
    found = spots(regions.frame, cell_size(regions.scale))
    return found.level * found.span / UNIT_RESPONSE if found else 0.0


def presence_cues(found: Spots) -> NDArray[np.float64]:
    """A row for each candidate: the logarithms of what `PRESENT` holds the powers of."""
    cues = np.ones((len(found.log_cues), len(PRESENT)))
    cues[:, :-3] = found.log_cues
    cues[:, -3:-1] = math.log(FLOOR + found.noise), math.log(FLOOR + found.level)
    return cues


def _log_alarms(found: Spots) -> float:
    """A lone target's log(1 + false alarms), moved to a crowd's as far as one is likely.

    In a crowd the strong peaks are mostly on targets, and the weak ones show the clutter.
    """
    odds = math.exp(found.crowd @ CROWDED)
    share = max(odds - DOUBT, 0) / (1 + odds)
    return float(found.alarms ** (1 - share) * math.exp(share * (found.crowd @ ALARMS)))


def _cells(regions: Regions) -> float:
    frame = regions.frame
    pixels = frame.valid.size - (0 if frame.mask is None else frame.holes.size)
    return pixels / cell_size(regions.scale) ** 2
