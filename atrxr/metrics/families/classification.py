"""Measures of a detector's candidates, and of a classifier's map, against the truth."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.frame import Frame, Regions, feature
from ...core.targets import has_ignored, on_ignored
from ...kernels.runs import centres
from ...kernels.survey.zones import OWN
from .. import checks
from ..pixels import Floats, ratio
from ..registry import family, survey
from ..shapes import describe, on_target, shapes
from ..similarity import ranking, similarity

listed = family(
    "classification", dims=("scale",), needs=("targets",), accepts=("candidates",),
    checks={"top": checks.count, "clutter": checks.count}, revision=2,
)  # fmt: skip
classified = family("classification", needs=("predicted", "truth"), accepts=("targets",))
AUTHORS = "Burton & Benning"


class Outcome(NamedTuple):
    candidates: int
    """Those on ignored labels are left out."""
    best: Floats
    """The highest score on each target; NaN if it is missed."""
    clutter: Floats
    """The scores on no label, from the highest down."""

    @property
    def hits(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.best)))


def _nearest(positions: NDArray[Any]) -> NDArray[np.int64]:
    return np.floor(positions + 0.5).astype(np.int64)


def _index(axis: NDArray[Any], positions: NDArray[Any]) -> NDArray[np.int64]:
    """Where the stack's positions lie along one of the frame's axes; -1 if they do not."""
    order, wanted = np.argsort(axis), _nearest(positions)
    found = order[np.searchsorted(axis[order][:-1], wanted)]
    return np.where(axis[found] == wanted, found, -1)


def _candidates(regions: Regions, top: int, edge_sigma: float) -> tuple[NDArray[Any], ...]:
    """The row, column and score of each candidate in the frame."""
    frame, given = regions.frame, regions.input("candidates")
    if given is None:
        order = ranking(regions, top, edge_sigma)
        order = order[similarity(regions, edge_sigma)[order] > 0]  # flat ground is no candidate
        return *_nearest(centres(regions.runs)[:, order]), similarity(regions, edge_sigma)[order]
    rows, columns, scores = given[~np.isnan(given).any(axis=1)].T
    y, x = _index(frame.y, rows), _index(frame.x, columns)
    inside = (y >= 0) & (x >= 0) & frame.valid[y, x]
    return y[inside], x[inside], scores[inside]


@feature
def _outcome(regions: Regions, top: int, edge_sigma: float) -> Outcome:
    frame, (y, x, scores) = regions.frame, _candidates(regions, top, edge_sigma)
    np.fmax.at(plane := np.full(frame.image.shape, np.nan), (y, x), scores)
    best = describe(frame, shapes(frame), OWN, plane).peak
    hits = on_target(frame)[y, x]
    false = ~hits & ~on_ignored(frame)[y, x] if has_ignored(frame) else ~hits
    return Outcome(int(np.count_nonzero(hits | false)), best, np.sort(scores[false])[::-1])


@listed("fraction of targets that a candidate hits", "easier", survey(AUTHORS, 21))
def candidate_detection_probability(
    regions: Regions, top: int = 50, edge_sigma: float = 1.0
) -> float:
    """Targets hit / targets present.

    choice: a candidate hits each target whose mask holds its nearest pixel, and else is clutter.
    Repeated hits count once.

    erratum: the printed ratio, targets / candidates, is not a probability and can exceed 1.
    """
    outcome = _outcome(regions, top, edge_sigma)
    return ratio(outcome.hits, outcome.best.size)


@listed("targets hit per candidate", "easier", survey(AUTHORS, 21))
def candidate_precision(regions: Regions, top: int = 50, edge_sigma: float = 1.0) -> float:
    """Targets hit / candidates: the nearest to the printed equation."""
    outcome = _outcome(regions, top, edge_sigma)
    return ratio(outcome.hits, outcome.candidates)


@listed("number of false targets", "harder", survey("Bhanu"))
def false_target_count(regions: Regions, top: int = 50, edge_sigma: float = 1.0) -> float:
    """The number of candidates that are clutter."""
    return _outcome(regions, top, edge_sigma).clutter.size


@listed("output signal-to-noise ratio", "easier", survey(AUTHORS, 22), dims=("scale", "target"))
def snr_out(regions: Regions, top: int = 50, clutter: int = 30, edge_sigma: float = 1.0) -> Floats:
    """|S − μ_C|/σ_C, over the best `clutter` scores of clutter, or all if there are fewer.

    choice: S is the target's best hit. A missed target gives NaN.
    """
    outcome = _outcome(regions, top, edge_sigma)
    rivals = outcome.clutter[:clutter]
    if not rivals.size or rivals[0] == rivals[-1]:
        return np.full_like(outcome.best, np.nan)
    return abs(outcome.best - rivals.mean()) / rivals.std()


@classified("pixel distance error", "harder", survey("Yasnoff et al.", 23))
def pixel_distance_error(frame: Frame) -> float:
    """sqrt(Σd²)/Z, for d the distance from a pixel to the nearest one truly of its predicted class.

    NaN if a predicted class is absent from the truth. Without `truth`, the two classes are target
    and background, and any `predicted` value but 0 means target.
    """
    from scipy.ndimage import distance_transform_edt

    predicted, truth = frame.inputs["predicted"], frame.inputs.get("truth")
    used = frame.valid & ~np.isnan(predicted)
    if truth is None:
        predicted, truth = predicted != 0, on_target(frame)
        used &= truth | ~on_ignored(frame)
    used &= ~np.isnan(truth)
    total, wrong = 0.0, used & (predicted != truth)
    for kind in np.unique(predicted[wrong]):
        if not (real := used & (truth == kind)).any():
            return np.nan
        total += (distance_transform_edt(~real)[wrong & (predicted == kind)] ** 2).sum()
    return ratio(np.sqrt(total), np.count_nonzero(used))
