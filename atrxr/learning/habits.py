"""What a detector's output is like, and its detections in one frame as a model sees them."""

import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ..core.frame import Frame
from ..detect.model import Run
from ..evaluation.responses import FULL_SCALES, Meaning
from ..kernels.detection.blobs import BOTTOM, LEFT, PEAK, RIGHT, TOP, list_blobs
from ..kernels.learning.rivals import RIVALRY, rivalry
from .neighbours import ABSENT, CHANGE, SUPPORT, change, support
from .plain import Data, Floats, numbers
from .scene import BOX_FEATURES, Features, columns, describe, picture

KINDS = {
    "boxes": "boxes with scores",
    "unscored": "boxes without scores",
    "mask": "masks",
    "probability": "maps of probability",
    "response": "responses",
}
SCORE, CLASS, FIELDS = 0, 5, 6
BOX = slice(1, 5)
"""In the row of a detection: its centre, height and width."""
NEAR = 0.1  # the scores within this of the threshold are the detector's own uncertainty
COMMONEST = 6  # classes that a model tells apart
MOST_MODELLED = 500  # detections in a frame; any further ones are as likely true as the last
TALLY = 8
DETECTION_FEATURES: int = 5 + RIVALRY + COMMONEST + TALLY + BOX_FEATURES
SCORE_FEATURE = 0
"""Among a detection's features: the log odds of its score, which the score itself follows."""


@dataclass(frozen=True)
class Habits:
    """What one detector gave on one sensor's frames of the fit."""

    kind: str
    threshold: float
    k: float
    classes: Sequence[str] = ()
    """The detector's own names for them, from the commonest down."""
    skipped: Sequence[str] = ()
    """Those that the labels' choice of classes left out."""
    scores: Sequence[float] = (0.0,)
    """Evenly spaced quantiles, from the lowest score up."""
    size: float = 0.0
    """The median side of a box."""
    step: int = 0
    """The usual gap between a video's frames that it was run on, or 0 without any."""

    @property
    def is_table(self) -> bool:
        return self.kind in ("boxes", "unscored")

    def to_data(self) -> Data:
        return asdict(self)

    @classmethod
    def from_data(cls, data: Data) -> Self:
        if data["kind"] not in KINDS or not numbers(data, "scores", None).size:
            raise ValueError("its detector is of no known kind")
        names = "threshold", "k", "size", "step"
        threshold, k, size, step = (float(numbers(data, key)) for key in names)
        classes, skipped = ([*map(str, data[key])] for key in ("classes", "skipped"))
        return cls(data["kind"], threshold, k, classes, skipped, data["scores"], size, int(step))


class Found(NamedTuple):
    """One frame's detections, best first."""

    rows: Floats
    """`FIELDS` for each, with the box in the frame's own pixels."""
    counted: int
    """How many are above the threshold."""
    features: Features
    tally: Floats
    """`TALLY` numbers that sum them up. The first is the detector's own uncertainty."""
    support: Floats
    """For each row of `features`, that of the neighbouring frames. It is NaN without any."""
    change: Floats
    """From this frame to its neighbours."""


def class_code(name: str) -> int:
    """A number that stands for a class in any file."""
    return zlib.crc32(name.encode(errors="replace"))


def found_in(frame: Frame, habits: Habits, run: Run | None) -> Found:
    """From the frame's rows of a table, or else from the blobs in what `run` responds."""
    rows = _listed(frame) if run is None else _blobs(frame, habits, run)
    scores, threshold = rows[:, SCORE], habits.threshold
    counted = int(np.count_nonzero(scores > threshold))
    if habits.kind == "response":
        scores, threshold = expit(np.arcsinh((scores - threshold) / (abs(threshold) + 1e-30))), 0.5
    boxes = np.maximum(rows[:, BOX], [-np.inf, -np.inf, 0.5, 0.5])
    sides = np.sqrt(boxes[:, 2] * boxes[:, 3])
    best = [*scores[:2], 0, 0]
    tally = np.array([
        np.count_nonzero(np.abs(scores - threshold) < NEAR), counted, len(rows), best[0], best[1],
        scores.sum(), scores[:counted].sum(), sides.sum() / max(len(rows), 1),
    ])  # fmt: skip

    modelled = scores, boxes, rows[:, CLASS]
    scores, boxes, classes = (np.ascontiguousarray(each[:MOST_MODELLED]) for each in modelled)
    known = [*map(class_code, habits.classes[:COMMONEST]), *[-1] * COMMONEST][:COMMONEST]
    features = columns(
        np.log((scores + 0.001) / (1.001 - scores)),
        scores,
        np.log1p(np.arange(scores.size)),
        scores / (best[0] or 1),
        np.log(boxes[:, 2] / boxes[:, 3]),
        rivalry(scores, boxes, classes),
        classes[:, None] == known,
        np.broadcast_to(np.log1p(tally), (scores.size, TALLY)),
        describe(picture(frame), np.maximum(boxes, [-np.inf, -np.inf, 3, 3])),
    )
    if others := _around(frame):
        near = support(boxes, others), change(rows[:, SCORE], others, threshold)
    else:
        near = np.full((scores.size, SUPPORT), np.nan), np.zeros(CHANGE)
    return Found(rows, counted, features, tally, *near)


def _around(frame: Frame) -> list[Floats]:
    """The rows of each neighbouring frame that the detector was run on."""
    return [_rows(frame, each) for each in frame.inputs.get("around", ()) if each != ABSENT]


def _rows(frame: Frame, listed: bytes) -> Floats:
    """With their boxes in the frame's own pixels."""
    return np.frombuffer(listed).reshape(-1, FIELDS) - [0, frame.y[0], frame.x[0], 0, 0, 0]


def _listed(frame: Frame) -> Floats:
    """The frame's rows whose centre is on a pixel with data."""
    rows = _rows(frame, frame.inputs["detections"])
    rows = rows[((rows[:, 1:3] >= 0) & (rows[:, 1:3] < frame.valid.shape)).all(axis=1)]
    return rows if frame.mask is None else rows[_searched(frame)[*rows[:, 1:3].astype(int).T]]


def _searched(frame: Frame) -> NDArray[np.bool_]:
    """A detector that was run elsewhere saw the defective pixels too."""
    valid = frame.valid.copy()
    valid.flat[[] if frame.defects is None else frame.defects] = True
    return valid


def _blobs(frame: Frame, habits: Habits, run: Run) -> Floats:
    stored = frame.inputs.get("response")
    searched = frame if stored is None else replace(frame, valid=_searched(frame), features={})
    response = np.asarray(run(searched, habits.k))
    meaning = _meaning(response, habits, None if stored is None else stored.dtype)
    above = np.flatnonzero(response > np.float64(meaning.cut(habits.threshold)))
    blobs, _ = list_blobs(response, above, np.empty((0, 2)), 1.0)
    blobs = blobs[np.argsort(-blobs[:, PEAK], kind="stable")]
    first, last = blobs[:, [TOP, LEFT]], blobs[:, [BOTTOM, RIGHT]]
    scores = meaning.scores(blobs[:, PEAK])
    return np.column_stack([scores, (first + last) / 2, last - first, np.zeros(len(blobs))])


def _meaning(response: Floats, habits: Habits, stored: np.dtype[np.generic] | None) -> Meaning:
    """A frame's own values give the scale of probabilities, and may belie the model's kind."""
    if habits.kind == "response":
        return Meaning("response")
    lowest, highest = np.fmin.reduce(response, None), np.fmax.reduce(response, None)
    is_graded = habits.kind == "mask" and ((response > 0) & (response < highest)).any()
    if lowest < 0 or highest > FULL_SCALES[-1] or is_graded:
        raise ValueError(
            f"the model was fitted on {KINDS[habits.kind]}, but this detector gives graded values "
            f"from {lowest:.3g} to {highest:.3g}; give the same detector's output, in the same form"
        )
    least = {"uint8": 255, "uint16": 65535}.get(str(stored), 1)
    return Meaning(habits.kind, next(s for s in FULL_SCALES if s >= least and not highest > s))
