"""VisDrone: one file for each picture (DET) or for each sequence (VID and MOT)."""

from collections.abc import Iterator

from .lines import Lines
from .rows import Row, box, in_sequence

NAMES = "pedestrian people bicycle car van truck tricycle awning-tricycle bus motor"
CLASSES = dict(enumerate(NAMES.split(), 1))
REGIONS = 0, 11  # "ignored regions" and "others"


def read(lines: Lines, origin: int, first_frame: int) -> Iterator[Row]:
    """A line is x, y, width, height, flag or confidence, class, truncation and occlusion.

    In a sequence, frame and id come first.
    """
    for line, values in zip(lines.number.tolist(), lines, strict=True):
        place = {}
        if len(values) == 10:
            frame, track, *values = values
            place = in_sequence(line, frame, track, first_frame)
        if len(values) not in (6, 8):
            raise ValueError(f"line {line} has {len(values)} numbers, but VisDrone has 8 or 10")
        x, y, width, height, score, kind = values[:6]
        named = "" if kind in REGIONS else CLASSES.get(int(kind), int(kind))
        ignored = kind in REGIONS or (score == 0 and values[-1] != -1)
        flags = {"score": score, "ignored": ignored, "crowd": ignored}
        yield box(x - origin, y - origin, width, height, named) | flags | place
