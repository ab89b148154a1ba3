"""The books of the segmentation: pieces, each with a box and a linked list of runs, and marks.

Every piece marks the start of each of its runs in the frame, later pieces over earlier ones, so
that in the end the marks are the runs of the final regions.
"""

from typing import Any

import numpy as np

from .components import Tables
from .jit import helper
from .runs import MAX_SIZE, append_bits
from .simd import LANES, bits, convert, interleave, load, load4, load8, pointer, store

# Records of int32. A piece has its box, its first run, and the end of the runs that it needs kept.
# The far sides are negated, so that the box of two boxes is their minimum. A run starts out as its
# own box, and then takes the next run in place of the bottom.
TOP, LEFT, RIGHT, BOTTOM, HEAD, USED = range(6)
NEXT = BOTTOM
PIECE, RUN = 8, 4  # their sizes
NO_RUNS = np.array([MAX_SIZE, MAX_SIZE, 0, 0, -1, 0, 0, 0], np.int32)


@helper
def extent(piece: Any) -> tuple[int, int]:
    """The height and width of a piece's box."""
    return 1 - piece[BOTTOM] - piece[TOP], -piece[RIGHT] - piece[LEFT]


@helper
def record_runs(
    work: Tables, runs: int, stride: int, top: int, left: int, width: int, pool: Any
) -> None:
    """Move runs from a box to the frame: write their records, and change their `first`."""
    per_row = 1 / stride
    for i in range(0, runs, 4):
        position = load4(work.first, i)
        row = convert((convert(position, np.float64) + 0.5) * per_row, np.int32)
        y, x = row + top, position - row * stride + left
        right = 0 - x - load4(work.length, i)
        store(pool, RUN * i, interleave(interleave(y, right), interleave(x, 0 - y)))
        store(work.first, i, y * width + x)


@helper
def file_runs(
    work: Tables, runs: int, pieces: Any, count: int, pool: Any, used: int, marks: Any, marked: int
) -> None:
    """Add each run to its piece's list and box, from the last so that lists are in raster order."""
    for i in range(count):
        store(pieces, PIECE * i, load8(NO_RUNS, 0))
    for i in range(runs - 1, -1, -1):
        number, at = work.piece[work.tree[i]], used + RUN * i
        piece, run = pointer(pieces, PIECE * number), pointer(pool, at)
        marks[work.first[i]] = marked + number + 1
        store(piece, 0, min(load4(piece, 0), load4(run, 0)))
        run[NEXT], piece[HEAD] = piece[HEAD], at


@helper
def keep_large(pieces: Any, count: int, pitch: int, used: int) -> int:
    """Move the pieces that are larger than a target to the front, and return how many they are."""
    large = 0
    for i in range(count):
        piece, kept = pointer(pieces, PIECE * i), pointer(pieces, PIECE * large)
        large += max(extent(piece)) > pitch
        store(kept, 0, load4(piece, 0))
        kept[HEAD], kept[USED] = piece[HEAD], used
    return large


@helper
def collect(marks: Any, size: int, marked: int, work: Tables) -> Any:
    """The fields of `Runs`, with labels in order of first appearance. Mark 1 is no region."""
    number = work.length  # may fill two tables
    for i in range(marked + 1):
        number[i] = -1
    begins = np.empty(size // LANES + LANES, np.int32)
    runs = count = number[1] = 0
    for i in range(0, size, LANES):
        pointer(begins, 0)[i >> 5] = word = bits(load(marks, i) != 0)
        runs = append_bits(work.first, runs, word, i)
    starts, labels = np.empty(runs + 1, np.int32), np.empty(runs + LANES, np.int32)
    for run in range(runs):
        starts[run] = start = work.first[run]
        mark = marks[start]
        count += number[mark] < 0
        labels[run] = number[mark] = min(np.uint32(number[mark]), np.uint32(count))
    starts[runs] = size
    return starts, begins, labels[:runs], count
