"""The 4-connected pieces of equal, non-zero state, found on runs and bit masks.

The state lies flat, `stride` to a row, with zeros between and around the rows. Real frames make
short runs that no branch predictor can learn, so the loops here count instead of branching.
"""

from typing import NamedTuple

import numpy as np

from ..forest import find_root
from ..forms import Int32s, Pointer
from ..jit import helper
from ..runs import append_bits
from ..simd import (
    bits,
    bits_from,
    choose,
    count_bits,
    load,
    lowest_bit,
    pointer,
)

TABLES = 6
WINDOW = 56  # bits that one look at a bitmap is sure to see


class Tables(NamedTuple):
    """Pointers to int32 scratch, of which little is touched."""

    first: Pointer  # of each run: its first position,
    length: Pointer  # its length,
    tree: Pointer  # and its tree of runs, each of which hangs from one in the row above
    piece: Pointer  # of each tree: its parent in a union-find, and in the end its piece
    later: Pointer  # the runs that are long or touch several above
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
    runs = 0
    for k in range(vectors):
        i = work.vectors[k]
        here, word = load(state, i), i >> 5
        fresh, joined = here != load(state, i - 1), here == load(state, i - stride)
        work.begins[word] = begins = bits(fresh & (here != 0))
        work.before[word], work.ends[word] = runs - 1, bits(here != load(state, i + 1))
        work.links[word] = bits(joined & (fresh | (here != load(state, i - stride - 1))))
        runs = append_bits(work.first, runs, begins, i)
    return runs


@helper
def join_runs(runs: int, stride: int, work: Tables) -> int:
    """Give each run its length and tree, and each tree its piece; return the number of pieces."""
    trees = unfinished = 0
    for run in range(runs):
        start = np.int64(work.first[run])
        ends = bits_from(work.ends, start)
        links = bits_from(work.links, start) & (ends ^ (ends - 1))
        work.tree[run] = work.piece[trees] = trees
        above = _run_at(work, choose(links != 0, start + lowest_bit(links) - stride, start))
        work.tree[run] = work.tree[above]
        work.length[run] = lowest_bit(ends) + 1
        trees += links == 0
        work.later[unfinished] = run
        unfinished += ((links & (links - 1)) != 0) | (ends == 0)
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
