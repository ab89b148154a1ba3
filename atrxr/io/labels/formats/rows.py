"""What the formats share: the row that holds a box."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

Row = dict[str, Any]


def box(x: float, y: float, width: float, height: float, kind: object) -> Row:
    if not (math.isfinite(x + y + width + height) and width >= 0 and height >= 0):
        raise ValueError(f"a box has the position {x:g}, {y:g} and the size {width:g}×{height:g}")
    edges = {"left": x, "top": y, "right": x + width, "bottom": y + height}
    return edges | {"class": str(kind).strip()}


def around(xs: Sequence[float], ys: Sequence[float]) -> tuple[float, float, float, float]:
    """Return the x, y, width and height of the tightest box around points."""
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def around_runs(runs: Sequence[int], length: int) -> tuple[float, float, float, float]:
    """Return the box around a mask whose runs, in turn outside and inside, go along lines.

    It is the first line, the first place in a line, and how many there are of each.
    """
    ends = np.cumsum(runs)
    starts, stops = ends[:-1:2], ends[1::2]
    starts, lasts = starts[stops > starts], stops[stops > starts] - 1
    if not starts.size:
        return 0, 0, 0, 0
    first_lines, first_places = divmod(starts, length)
    last_lines, last_places = divmod(lasts, length)
    wraps = (first_lines < last_lines).any()
    places = (0, length) if wraps else (first_places.min(), last_places.max() + 1)
    return around((first_lines[0], last_lines[-1] + 1), places)


def stated_size(height: str | float | None, width: str | float | None) -> Row:
    """Return the row which says that a frame is labelled, and how large it is, if that is given."""
    return {"labelled_height": float(height or 0), "labelled_width": float(width or 0)}


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def in_sequence(line: int, frame: float, track: float, first: int) -> Row:
    """Return a line's frame, from 0, and its track."""
    if frame < first or frame % 1:
        raise ValueError(
            f"line {line} has frame {frame:g}, but frames count from {first}"
            + "; give frame_origin=0 if these count from 0" * (frame == 0)
        )
    return {"frame": frame - first, "track": int(track) if track >= 0 else None}
