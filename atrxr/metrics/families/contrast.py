"""The contrast of each target with its surroundings, and the texture that it lies in."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.frame import Frame, feature
from ...kernels.survey.histograms import pair_differences
from ...kernels.survey.zones import BOX, HALO, OWN, RING, Shapes, longest_runs
from .. import checks
from ..pixels import Floats, levels, ratio
from ..registry import family, survey
from ..shapes import background, describe, shapes, target_moments

contrast = family("contrast", dims=("target",))
ANGLES = {0: (0, 1), 45: (-1, 1), 90: (1, 0), 135: (1, 1)}
KNEE = 0.9


class Step(NamedTuple):
    """From each ring to its target: the difference of means, and the two standard deviations."""

    delta: Floats
    inside: Floats
    around: Floats


def step(frame: Frame, zone: int = BOX) -> Step:
    """The survey's ratios take the box for the target; `OWN` takes its mask."""
    target, ring = target_moments(frame, zone), target_moments(frame, RING)
    return Step(target.mean - ring.mean, target.std, ring.std)


def halo_contrast(frame: Frame, where: Shapes) -> Floats:
    return abs(describe(frame, where, OWN).mean - describe(frame, where, HALO).mean)


@contrast("contrast with the adjacent background", "easier", survey("Beard et al.", 24), "counts")
def target_contrast(frame: Frame) -> Floats:
    """|mean on T − mean on the background within T⁺|."""
    return halo_contrast(frame, shapes(frame))


@contrast("target-to-interference ratio", "easier", survey("Lahart et al.", 25))
def tir(frame: Frame) -> Floats:
    """Δ/σ_B. The sign is kept, and it is the magnitude that is easier when higher.

    The survey takes μ_T in the target's box, here and in equations 26 and 27. `scr` takes it on T.
    """
    delta, _, around = step(frame)
    return ratio(delta, around)


@contrast("target-background interference ratio", "easier", survey("Lahart", 26))
def tbir(frame: Frame) -> Floats:
    """Δ/sqrt(σ_T σ_B), signed like `tir`."""
    delta, inside, around = step(frame)
    return ratio(delta, np.sqrt(inside * around))


@contrast("squared target-to-interference ratio", "easier", survey("ERIM"))
def tir_squared(frame: Frame) -> Floats:
    """The square of `tir`."""
    return tir(frame) ** 2


@contrast("squared target-background interference ratio", "easier", survey("ERIM"))
def tbir_squared(frame: Frame) -> Floats:
    """The square of `tbir`."""
    return tbir(frame) ** 2


@contrast("revised target-to-interference ratio", "easier", survey("Lahart", 27))
def tir_new(frame: Frame) -> Floats:
    """Δ/sqrt(σ_T² + σ_B²), signed like `tir`.

    erratum: the print has no squares, and so grows with the root of the gain that it is said not to
    depend on.
    """
    delta, inside, around = step(frame)
    return ratio(delta, np.hypot(inside, around))


def _spreads(frame: Frame, steps: Floats | list[int], angle: int) -> Floats:
    offsets = np.outer(steps, ANGLES[angle]).astype(np.int64)
    return ratio(*pair_differences(levels(frame), background(frame), offsets))


@contrast(
    "spread across the co-occurrence diagonal", "harder", survey("Waldman et al.", 28), "levels",
    dims=(), accepts=("targets",),
    checks={"step": checks.count, "angle": partial(checks.one_of, tuple(ANGLES))},
)  # fmt: skip
def cooccurrence_spread(frame: Frame, step: int = 1, angle: int = 0) -> float:
    """B(s, A), the mean of |q(p) − q(p + s·A)|, for s the `step`.

    choice: only pairs of background pixels count. An `angle` of 0, 45, 90 or 135 makes A (0, 1),
    (−1, 1), (1, 0) or (1, 1) in rows and columns.

    erratum: the second sum runs over j, not i.
    """
    return _spreads(frame, [step], angle)[0]


@feature
def _knee(frame: Frame, angle: int) -> tuple[float, float]:
    """The first step at which the spread has nearly levelled off, and the spread there."""
    spreads = _spreads(frame, list(range(1, min(frame.image.shape) // 2 + 1)), angle)
    reached = np.flatnonzero(spreads >= KNEE * np.fmax.reduce(spreads, initial=0))
    return (reached[0] + 1, spreads[reached[0]]) if reached.size else (np.nan, np.nan)


@contrast(
    "Waldman's clutter", "harder", survey("Waldman et al.", 29), "levels",
    checks={"fold": partial(checks.one_of, (False, True))},
)  # fmt: skip
def waldman_clutter(frame: Frame, fold: bool = False) -> Floats:
    """(s′/T_A)·B(s′, A), the mean over the four angles.

    choice: the knee s′ is the first step with B ≥ 0.9 max B, among steps up to half the frame's
    shorter side. T_A is the target's longest run along A. The ratio goes on growing when the
    texture is coarser than the target; `fold` takes the lesser of it and its reciprocal.
    """
    terms = []
    for angle, direction in ANGLES.items():
        knee, spread = _knee(frame, angle)
        share = knee / longest_runs(shapes(frame), *direction)
        terms.append(spread * (np.minimum(share, 1 / share) if fold else share))
    return np.mean(terms, axis=0)
