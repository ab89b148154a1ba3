"""MOTChallenge: one file for each sequence, of labels, detections or tracks."""

from collections.abc import Iterator, Mapping, Sequence

from ..names import split
from .rows import Line, Row, box, in_sequence

MOT_CLASSES = range(1, 14)
MOT_DISTRACTORS = {2: "person on vehicle", 7: "static person", 8: "distractor", 12: "reflection"}
MOT20_DISTRACTORS = MOT_DISTRACTORS | {6: "non motorized vehicle"}


def read(
    lines: Sequence[Line], name: str, classes: Mapping[int, str], origin: int, first_frame: int
) -> Iterator[Row]:
    """A line is frame, id, x, y, width, height, flag or confidence, class and visibility.

    With ten fields, the last three are a position instead. `classes` are numbered from 1.
    """
    kinds = [int(values[7]) if len(values) in (8, 9) else -1 for _, values in lines]
    is_named_truth = split(name)[1] == "gt"
    are_scored = not is_named_truth and any(sum(values[6:7]) % 1 for _, values in lines)
    distractors = _distractors(name, classes, set(kinds))
    for (line, (frame, track, x, y, width, height, *rest)), kind in zip(lines, kinds, strict=True):
        is_label = not are_scored and (is_named_truth or track >= 0 or kind > 0)
        ignored = is_label and (rest[:1] == [0] or kind in distractors)
        named = "" if ignored or kind < 0 else classes.get(kind, kind)
        row = box(x - origin, y - origin, width, height, named) | {"ignored": ignored}
        if rest:
            row["score"] = rest[0]
        yield row | in_sequence(line, frame, track, first_frame)


def numbering(boxes: Sequence[Row]) -> dict[int, str]:
    """Return the table of classes that have no names. MOT numbers them from 1."""
    used = {int(row["class"]) for row in boxes if row["class"]}
    skipped = {number for number in MOT_CLASSES if number < max(used, default=0)}
    return {number: str(number) for number in sorted(used | skipped)}


def _distractors(name: str, classes: Mapping[int, str], kinds: set[int]) -> set[int]:
    """Return the classes that MOTChallenge neither asks for nor holds against a detector."""
    known = MOT20_DISTRACTORS if "mot20" in name.lower() else MOT_DISTRACTORS
    if classes:
        spelled = {n: name.lower().replace("_", " ") for n, name in classes.items()}
        return {number for number, name in spelled.items() if name in known.values()}
    return set(known) if kinds <= set(MOT_CLASSES) else set()
