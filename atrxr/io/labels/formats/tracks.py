"""Lines of numbers in pixels: MOT, VisDrone and VOT, and how to tell them apart."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..names import split
from .rows import SPACED, Line, Row, around, box, numbers

MOT_CLASSES = range(1, 14)
MOT_DISTRACTORS = {2: "person on vehicle", 7: "static person", 8: "distractor", 12: "reflection"}
MOT20_DISTRACTORS = MOT_DISTRACTORS | {6: "non motorized vehicle"}
VISDRONE_NAMES = "pedestrian people bicycle car van truck tricycle awning-tricycle bus motor"
VISDRONE_CLASSES = dict(enumerate(VISDRONE_NAMES.split(), 1))
VISDRONE_REGIONS = 0, 11  # "ignored regions" and "others"
VISDRONE_SEQUENCE = re.compile(r"uav\d{7}_\d{5}_v")


def is_in_pixels(text: str) -> bool:
    """Tell these from YOLO, whose fields are set apart by spaces, and are few or fractions."""
    for line in text.lstrip().splitlines()[:20]:
        values = numbers(line)
        if len(values) == 4 or (len(values) >= 6 and not SPACED.search(line)):
            return True
        if len(values) > 8 and max(values[2:5]) > 2:
            return True
    return False


def format_of(name: str, lines: Sequence[Line], names_a_picture: bool) -> str:
    """Return "mot" or "visdrone", or refuse a file that might be either, or VOT."""
    stem, length = split(name)[1], min((len(values) for _, values in lines), default=0)
    if not lines:
        return "mot"
    table = np.array([values[:length] for _, values in lines])
    if _is_visdrone_picture(table) or (length == 10 and VISDRONE_SEQUENCE.fullmatch(stem)):
        return "visdrone"
    if names_a_picture:
        raise ValueError(
            "it is named after one picture, but its lines are neither YOLO's nor VisDrone's; "
            "give its format=, or add a header as for a CSV"
        )
    has_corner = length >= 8 and (table[:, 6:8] > 1).all(axis=1).any()
    is_polygon = has_corner and not (table[:, -1] == -1).all()
    if length < 6 or (stem.startswith("groundtruth") and length in (6, 8)) or is_polygon:
        raise ValueError(
            "its lines may be VOT's rectangles or polygons; give format='vot' or format='mot'"
        )
    usual = [1 if stem in ("gt", "det") else 0, 1, 1]  # what fills MOT's unused position, at most
    if length == 10 and _ends_as_visdrone(table[:, 7:]) and (table[:, 7:] > usual).any():
        raise ValueError(
            "its lines may be MOT's or VisDrone's; give format='mot' or format='visdrone'"
        )
    return "mot"


def mot(
    lines: Sequence[Line], name: str, classes: Mapping[int, str], origin: int, first_frame: int
) -> Iterator[Row]:
    """A line is frame, id, x, y, width, height, flag or confidence, class and visibility.

    With ten fields, the last three are a position instead. `classes` are numbered from 1.
    """
    kinds = [int(values[7]) if len(values) in (8, 9) else -1 for _, values in lines]
    distractors = _distractors(name, classes, set(kinds))
    for (line, (frame, track, x, y, width, height, *rest)), kind in zip(lines, kinds, strict=True):
        ignored = track >= 0 and (rest[:1] == [0] or kind in distractors)
        named = "" if ignored or kind < 0 else classes.get(kind, kind)
        row = box(x - origin, y - origin, width, height, named) | {"ignored": ignored}
        yield (
            row
            | _in_sequence(line, frame, track, first_frame)
            | ({"score": rest[0]} if rest else {})
        )


def visdrone(lines: Sequence[Line], origin: int, first_frame: int) -> Iterator[Row]:
    """A line is x, y, width, height, flag or confidence, class, truncation and occlusion.

    In a sequence, frame and id come first.
    """
    for line, values in lines:
        place = {}
        if len(values) == 10:
            frame, track, *values = values
            place = _in_sequence(line, frame, track, first_frame)
        if len(values) not in (6, 8):
            raise ValueError(f"line {line} has {len(values)} numbers, but VisDrone has 8 or 10")
        x, y, width, height, score, kind = values[:6]
        named = "" if kind in VISDRONE_REGIONS else VISDRONE_CLASSES.get(int(kind), int(kind))
        ignored = kind in VISDRONE_REGIONS or (score == 0 and values[-1] != -1)
        flags = {"score": score, "ignored": ignored, "crowd": ignored}
        yield box(x - origin, y - origin, width, height, named) | flags | place


def vot(text: str, origin: int) -> Iterator[Row]:
    """Each line is a frame, with a rectangle, a polygon, or NaN or a code where there is no box."""
    for frame, line in enumerate(text.strip().splitlines()):
        values = numbers(line.lower().replace("nan", "0"))
        if len(values) != 1 and (len(values) < 4 or len(values) % 2):
            raise ValueError(f"line {frame + 1} is not VOT's rectangle or polygon: {line[:60]!r}")
        if len(values) > 4:
            values = list(around(values[::2], values[1::2]))
        yield {"frame": frame}
        if any(values[2:]):
            x, y, width, height = values
            yield box(x - origin, y - origin, width, height, "") | {"frame": frame, "track": 1}


def _in_sequence(line: int, frame: float, track: float, first: int) -> Row:
    if frame < first or frame % 1:
        raise ValueError(
            f"line {line} has frame {frame:g}, but frames count from {first}"
            + "; give frame_origin=0 if these count from 0" * (frame == 0)
        )
    return {"frame": frame - first, "track": int(track) if track >= 0 else None}


def _distractors(name: str, classes: Mapping[int, str], kinds: set[int]) -> set[int]:
    """Return the classes that MOTChallenge neither asks for nor holds against a detector."""
    known = MOT20_DISTRACTORS if "mot20" in name.lower() else MOT_DISTRACTORS
    if classes:
        spelled = {n: name.lower().replace("_", " ") for n, name in classes.items()}
        return {number for number, name in spelled.items() if name in known.values()}
    return set(known) if kinds <= set(MOT_CLASSES) else set()


def _is_visdrone_picture(table: np.ndarray) -> bool:
    """Where MOT has a width, VisDrone has a flag or confidence."""
    is_score = table.shape[1] in (6, 8) and ((table[:, 4] >= 0) & (table[:, 4] <= 1)).all()
    return bool(is_score) and _ends_as_visdrone(table[:, 5:])


def _ends_as_visdrone(table: np.ndarray) -> bool:
    """Say whether columns may be a class, a truncation and an occlusion."""
    return bool(np.isin(table[:, 0], range(12)).all() and np.isin(table[:, 1:], range(-1, 3)).all())
