"""The books of the segmentation: pieces, each with a box and a linked list of runs, and marks.

Every piece marks the start of each of its runs in the frame, later pieces over earlier ones, so
that in the end the marks are the runs of the final regions.
"""

from collections.abc import Iterator

import numpy as np

from ..forms import Bitmap, Int32s, Int64s, Pointer
from ..jit import helper
from ..runs import MAX_SIZE, ahead, list_bits
from ..simd import LANES, bits, choose, convert, interleave, load, load4, load8, pointer, store
from .components import Tables

# Records of int32. A piece has its box, its first run, the end of the runs that it needs kept, and
# its mark. The far sides are negated, so that the box of two boxes is their minimum. A run starts
# out as its own box, and then takes the next run in place of the bottom.
TOP, LEFT, RIGHT, BOTTOM, HEAD, USED, MARK = range(7)
NEXT = BOTTOM
PIECE, RUN = 8, 4  # their sizes
NO_RUNS = np.array([MAX_SIZE, MAX_SIZE, 0, 0, -1, 0, 0, 0], np.int32)

Collected = tuple[Int32s, Bitmap, Int32s, int, Int32s]


@helper
def extent(piece: Pointer) -> tuple[int, int]:
    """The height and width of a piece's box."""
    return 1 - piece[BOTTOM] - piece[TOP], -piece[RIGHT] - piece[LEFT]


@helper
def runs_of(piece: Pointer, pool: Pointer) -> Iterator[tuple[int, int, int]]:
    """The row, first column and end of each of a piece's runs."""
    at = piece[HEAD]
    while at >= 0:
        run = pointer(pool, at)
        at = run[NEXT]
        yield run[TOP], run[LEFT], -run[RIGHT]


@helper
def record_runs(
    work: Tables, runs: int, stride: int, top: int, left: int, width: int, pool: Pointer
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
    work: Tables,
    runs: int,
    pieces: Pointer,
    count: int,
    pool: Pointer,
    used: int,
    marks: Pointer,
    marked: int,
) -> None:
    """Add each run to its piece's list and box, from the last so that lists are in raster order."""
    for i in range(count):
        store(pieces, PIECE * i, load8(NO_RUNS, 0))
    for i, first in enumerate(ahead(work.first, runs)):
        work.tree[i] = number = work.piece[work.tree[i]]
        marks[first] = marked + number + 1
    at = used + RUN * runs
    for number in ahead(pointer(work.tree, runs - 1), runs, -1):
        at -= RUN
        piece, run = pointer(pieces, PIECE * number), pointer(pool, at)
        store(piece, 0, min(load4(piece, 0), load4(run, 0)))
        run[NEXT], piece[HEAD] = piece[HEAD], at


@helper
def keep_large(
    pieces: Pointer,
    count: int,
    pitch: int,
    used: int,
    marked: int,
    parents: Pointer,
    parent: tuple[int, int],
) -> int:
    """Move the pieces that are larger than a target to the front, and return how many they are.

    Under its mark in `parents`, each piece notes the mark and the longer side of its `parent`.
    """
    large = 0
    for i in range(count):
        piece, kept = pointer(pieces, PIECE * i), pointer(pieces, PIECE * large)
        mark = marked + i + 1
        large += max(extent(piece)) > pitch
        store(kept, 0, load4(piece, 0))
        kept[HEAD], kept[USED], kept[MARK] = piece[HEAD], used, mark
        parents[2 * mark], parents[2 * mark + 1] = parent
    return large


@helper
def collect(marks: Pointer, size: int, parents: Int32s, pitches: Int64s, work: Tables) -> Collected:
    """The runs' starts, bitmap and labels, and what those labels are at each larger pitch."""
    begins = np.empty(size // LANES + LANES, np.int32)
    for i in range(0, size, LANES):
        pointer(begins, 0)[i >> 5] = bits(load(marks, i) != 0)
    runs = list_bits(begins, size, work.first)
    starts, labels = np.empty(runs + 1, np.int32), np.empty(runs + LANES, np.int32)
    for run in range(runs):
        starts[run], labels[run] = work.first[run], marks[work.first[run]]
    starts[runs] = size
    owner, number = work.first, work.tree  # these may fill two tables each
    count = _renumber(labels[:runs], number, len(parents))
    groups = np.empty((len(pitches) + 2, count + 1), np.int32)[:-2]  # with room to read `ahead`
    final = pointer(work.later, 1)
    for mark in range(1, len(parents) * (len(pitches) > 0)):
        final[number[mark]] = mark
    for level, pitch in enumerate(pitches):
        for mark in range(1, len(parents)):  # to the first ancestor that fits the pitch
            owner[mark] = mark
            owner[mark] = owner[choose(parents[mark, 1] > pitch, mark, np.int64(parents[mark, 0]))]
        for label in range(count + 1):
            groups[level, label] = owner[final[label]]
        _renumber(groups[level], number, len(parents))
    return starts, begins, labels[:runs], count, groups


@helper
def _renumber(marks: Int32s, number: Pointer, marked: int) -> int:
    """Turn marks into labels in order of first appearance, and count them. Mark 1 is no region."""
    for mark in range(marked):
        number[mark] = -1
    count = number[1] = 0
    for i, mark in enumerate(ahead(pointer(marks, 0), len(marks))):
        count += number[mark] < 0
        marks[i] = number[mark] = min(np.uint32(number[mark]), np.uint32(count))
    return count
