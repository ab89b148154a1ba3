"""MOTChallenge: one file for each sequence, of labels, detections or tracks."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .. import columns
from ..names import split
from .lines import Lines
from .rows import box, in_sequence

MOT_CLASSES = range(1, 14)
MOT_DISTRACTORS = {2: "person on vehicle", 7: "static person", 8: "distractor", 12: "reflection"}
MOT20_DISTRACTORS = MOT_DISTRACTORS | {6: "non motorized vehicle"}


def read(
    lines: Lines, name: str, classes: Mapping[int, str], origin: int, first_frame: int
) -> pd.DataFrame:
    """A line is frame, id, x, y, width, height, flag or confidence, class and visibility.

    With ten fields, the last three are a position instead. `classes` are numbered from 1.
    """
    frame, track, x, y, width, height, score, kind = map(lines.column, range(8))
    left, top = x - origin, y - origin
    is_faulty = (width < 0) | (height < 0) | (frame < first_frame) | (frame != np.floor(frame))
    for at in np.flatnonzero(is_faulty):  # these say what is wrong
        box(left[at], top[at], width[at], height[at], "")
        in_sequence(lines.number[at], frame[at].item(), track[at], first_frame)
    kind = np.where(np.isin(lines.length, (8, 9)), np.trunc(kind), -1)
    codes, numbers = pd.factorize(kind)
    kinds = [*map(int, numbers)]
    is_named_truth = split(name)[1] == "gt"
    are_scored = not is_named_truth and (score > np.floor(score)).any()
    is_label = (not are_scored) & (is_named_truth | (track >= 0) | (kind > 0))
    is_distractor = np.isin(kind, [*_distractors(name, classes, set(kinds))])
    ignored = is_label & ((score == 0) | is_distractor)
    names = ("" if each < 0 else str(classes.get(each, each)).strip() for each in kinds)
    rows = {"left": left, "top": top, "right": left + width, "bottom": top + height}
    rows |= {"ignored": ignored} | ({"score": score} if (lines.length > 6).any() else {})
    rows |= {"frame": frame - first_frame, "track": np.where(track >= 0, np.trunc(track), np.nan)}
    return pd.DataFrame(rows | {"class": columns.coded(np.where(ignored, -1, codes), names)})


def numbering(boxes: pd.DataFrame) -> dict[int, str]:
    """Return the table of classes that have no names. MOT numbers them from 1."""
    used = {int(name) for name in columns.used(boxes["class"]) if name}
    skipped = {number for number in MOT_CLASSES if number < max(used, default=0)}
    return {number: str(number) for number in sorted(used | skipped)}


def _distractors(name: str, classes: Mapping[int, str], kinds: set[int]) -> set[int]:
    """Return the classes that MOTChallenge neither asks for nor holds against a detector."""
    known = MOT20_DISTRACTORS if "mot20" in name.lower() else MOT_DISTRACTORS
    if classes:
        spelled = {n: name.lower().replace("_", " ") for n, name in classes.items()}
        return {number for number, name in spelled.items() if name in known.values()}
    return set(known) if kinds <= set(MOT_CLASSES) else set()
