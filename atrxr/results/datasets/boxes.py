"""The labels of each frame as plain boxes, and the numbers of their classes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from ...core.targets import EXACT, IGNORED
from ...io.labels.classes import Classes

UNNAMED = "target"
SLOTS = 2**18  # that are looked through at a time


class Box(NamedTuple):
    top: float
    left: float
    height: float
    width: float
    kind: str
    track: int = -1
    occluded: bool = False
    area: float = np.nan
    ignored: bool = False
    crowd: bool = False


class Labelled(NamedTuple):
    """A picture's file name, size and boxes. An ignored box without a `kind` holds for all."""

    name: str
    height: int
    width: int
    boxes: list[Box]


def boxes_of(stack: xr.Dataset) -> Iterator[list[Box]]:
    """The boxes of each of one sensor's frames, in the order in which they were listed."""
    if EXACT[0] not in stack.variables:
        yield from ([] for _ in range(stack.sizes["frame"]))
        return
    step = max(SLOTS // stack.sizes.get("target", 1), 1)
    for start in range(0, stack.sizes["frame"], step):
        part = slice(start, start + step)
        others = "target_class", "target_track", "target_occluded", "target_exact_area"
        found: list[list[Box]] = [[] for _ in range(stack.sizes["frame"])[part]]
        for frame, *values in _filled(stack, (*EXACT, *others), part):
            found[frame].append(Box._make([*values[:4], values[4] or UNNAMED, *values[5:], 0, 0]))
        ignored = _filled(stack, (*IGNORED, "target_ignored_after"), part)
        for frame, top, left, height, width, kind, crowd, after in reversed(list(ignored)):
            box = Box(top, left, height, width, kind, ignored=True, crowd=crowd)
            found[frame].insert(after, box)
        yield from found


def _filled(stack: xr.Dataset, names: tuple[str, ...], part: slice) -> Iterator[tuple]:
    """The frame, and the values of these arrays, for each slot that holds a box."""
    arrays = [stack.variables[name].isel(sensor=0, frame=part).values for name in names]
    arrays = [values.reshape(len(values), -1) for values in arrays]
    slots = np.nonzero(~np.isnan(arrays[0]))
    return zip(slots[0].tolist(), *(values[slots].tolist() for values in arrays), strict=True)


def numbered(classes: Classes, used: set[str], first: int) -> dict[int, str]:
    """The labels' own table, followed by the classes that it lacks in alphabetical order.

    Where the `first` class is 0 and the table has none, it is counted in order, as models do.
    """
    names = sorted({*classes.names, *used} - {""}, key=lambda name: (name == UNNAMED, name))
    table = dict(sorted(classes.table.items()))
    if first == 0 and 0 not in table:
        table = dict(enumerate(table.values()))
    if not table and all(name.isdecimal() and name == str(int(name)) for name in names):
        table = dict(sorted((int(name), name) for name in names))
    others = [name for name in names if name not in table.values()]
    return table | dict(enumerate(others, max(table, default=first - 1) + 1)) or {first: UNNAMED}
