"""The 4-connected pieces of equal, non-zero state, found on runs and bit masks.

The state lies flat, `stride` to a row, with zeros between and around the rows. Real frames make
short runs that no branch predictor can learn, so the loops here count instead of branching. What
a pass stores by such a count is left to the next pass, for the reason that `runs.ahead` gives.
"""

from typing import NamedTuple

import numpy as np

from ..forest import find_root
from ..forms import Int32s, Pointer
from ..jit import helper
from ..runs import ahead, append_bits
from ..simd import (
    LANES,
    bits,
    bits_from,
    choose,
    count_bits,
    load,
    load8,
    lowest_bit,
    pointer,
    store,
)

TABLES = 6
COUNTING = np.arange(8, dtype=np.int32)
UNFINISHED = 65  # the length that a run has for now if it is long or touches several above
WINDOW = 56  # bits that one look at a bitmap is sure to see


class Tables(NamedTuple):
    """Pointers to int32 scratch, of which little is touched."""

    first: Pointer  # of each run: its first position,
    length: Pointer  # its length,
    tree: Pointer  # and its tree of runs, each of which hangs from one in the row above
    piece: Pointer  # of each tree: its parent in a union-find, and in the end its piece
    later: Pointer  # what a pass leaves for the next
    vectors: Pointer  # the positions of the vectors to look at
    begins: Pointer  # bitmaps: where a run begins,
    ends: Pointer  # where one ends,
    links: Pointer  # and where one first touches each of the runs above it
    before: Pointer  # for each word of `begins`, the last run before it


@helper
def carve(scratch: Int32s, n: int) -> Tables:
    """Five tables with an entry for each of `n` positions, and five with one for each vector."""
    rest, m = pointer(scratch, 5 * n), n // 5
    return Tables(
        pointer(scratch, 0), pointer(scratch, n), pointer(scratch, 2 * n), pointer(scratch, 3 * n),
        pointer(scratch, 4 * n),
        rest, pointer(rest, m), pointer(rest, 2 * m), pointer(rest, 3 * m), pointer(rest, 4 * m),
    )  # fmt: skip


@helper
def find_runs(state: Pointer, vectors: int, stride: int, work: Tables) -> int:
    """Fill in the bitmaps and each run's first position, and return the number of runs."""
    for k, i in enumerate(ahead(work.vectors, vectors)):
        here = load(state, i)
        fresh, joined = here != load(state, i - 1), here == load(state, i - stride)
        links = bits(joined & (fresh | (here != load(state, i - stride - 1))))
        work.ends[i >> 5], work.links[i >> 5] = bits(here != load(state, i + 1)), links
        work.later[k] = bits(fresh & (here != 0))
    runs = 0
    for k, begins in enumerate(ahead(work.later, vectors)):
        i = work.vectors[k]
        work.begins[i >> 5], work.before[i >> 5] = begins, runs - 1
        runs = append_bits(work.first, runs, np.int64(begins), i)
    return runs


@helper
def join_runs(runs: int, stride: int, work: Tables) -> int:
    """Give each run its length and tree, and each tree its piece; return the number of pieces."""
    trees = unfinished = 0
    for run in range(runs):
        start = np.int64(work.first[run])
        ends = bits_from(work.ends, start)
        links = bits_from(work.links, start) & (ends ^ (ends - 1))
        above = _run_at(work, choose(links != 0, start + lowest_bit(links) - stride, start))
        work.tree[run] = trees
        work.tree[run] = work.tree[above]
        work.length[run] = choose(links & (links - 1) != 0, UNFINISHED, lowest_bit(ends) + 1)
        trees += links == 0
    for tree in range(0, trees, 8):
        store(work.piece, tree, load8(COUNTING, 0) + tree)
    for run in range(0, runs, LANES):
        word = bits(load(work.length, run) == UNFINISHED) & ((1 << min(runs - run, LANES)) - 1)
        unfinished = append_bits(work.later, unfinished, word, run)
    for i in range(unfinished):
        _join_all(work, work.later[i], stride)
    pieces = 0
    for tree in range(trees):  # no parent comes after its child
        parent = work.piece[tree]
        work.piece[tree] = pieces
        work.piece[tree] = work.piece[parent]
        pieces += parent == tree
    return pieces


@helper
def _join_all(work: Tables, run: int, stride: int) -> None:
    """Finish one of the few runs that are long or touch several above."""
    start, ends, own = np.int64(work.first[run]), 0, find_root(work.piece, work.tree[run])
    while ends == 0:
        ends = bits_from(work.ends, start) & ((1 << WINDOW) - 1)
        links = bits_from(work.links, start) & ((1 << WINDOW) - 1) & (ends ^ (ends - 1))
        while links:
            above = _run_at(work, start + lowest_bit(links) - stride)
            other = find_root(work.piece, work.tree[above])
            work.piece[max(own, other)] = own = min(own, other)
            links &= links - 1
        work.length[run] = start + lowest_bit(ends) + 1 - work.first[run]
        start += WINDOW


@helper
def _run_at(work: Tables, position: int) -> int:
    word = position >> 5
    return work.before[word] + count_bits(work.begins[word] << (63 - (position & 31)))
