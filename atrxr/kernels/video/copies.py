"""One round of the search for copies: each frame meets those that a sorting has put near it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..forest import find_root, join
from ..forms import Float32s, Indices, Int8s, Int32s
from ..jit import inlined, kernel
from ..simd import count_bits

WORDS = 4  # of 64 bits, in a sketch
WINDOW = 12  # shots on each side


class Frames(NamedTuple):
    """A row for each frame."""

    signatures: Int8s
    lengths: Float32s
    sketches: NDArray[np.uint64]
    """Bits, of which the fewer differ the more alike two signatures are."""
    shots: Indices
    clips: Indices


class Links(NamedTuple):
    """Pairs of frames, by their places."""

    one: Indices
    other: Indices
    similarity: Float32s


class Matches(NamedTuple):
    """For each frame, its best match in each of some other clips. A free slot has similarity 0."""

    others: Int32s
    clips: Int32s
    similarities: Float32s


@kernel
def meet(
    frames: Frames,
    order: Indices,
    least: float,
    most_bits: int,
    near: int,
    parents: Indices,
    bridges: Links,
    matches: Matches,
) -> None:
    """Join frames that are alike, and note those of other clips.

    Frames of one shot that follow each other in the order count as one, so that a long still shot
    hides nothing. Within a group, only the `near` nearest are looked at. The two frames that end a
    group by joining it to an earlier one go into its place in `bridges`.
    """
    count, runs = len(order), 0
    starts, groups = np.empty(count + 1, np.intp), np.empty(count, np.intp)
    sketches = np.empty((count, WORDS), np.uint64)
    for at in range(count):
        groups[at], starts[runs] = find_root(parents, order[at]), at
        runs += at == 0 or frames.shots[order[at]] != frames.shots[order[at - 1]]
        for word in range(WORDS):
            sketches[at, word] = frames.sketches[order[at], word]
    starts[runs] = count

    for run in range(runs):
        for at in range(starts[run], starts[run + 1]):
            behind = near if at == starts[run] else WINDOW  # earlier frames have met a run's first
            for beside in range(max(run - behind, 0), min(run + WINDOW + 1, runs)):
                to = starts[beside + 1] - 1 if beside < run else starts[beside]
                if groups[at] == groups[to] and (beside == run or abs(beside - run) > near):
                    continue
                bits = 0
                for word in range(WORDS):
                    bits += count_bits(sketches[at, word] ^ sketches[to, word])
                if bits > most_bits:
                    continue
                one, other = order[at], order[to]
                similarity = _similarity(frames, one, other)
                if similarity < least:
                    continue
                if groups[at] != groups[to]:
                    ended = max(find_root(parents, one), find_root(parents, other))
                    if join(parents, one, other):
                        bridges.one[ended], bridges.other[ended] = one, other
                        bridges.similarity[ended] = similarity
                if frames.clips[one] != frames.clips[other]:
                    _note(matches, one, other, frames.clips[other], similarity)


@inlined
def _similarity(frames: Frames, one: int, other: int) -> float:
    signatures, product = frames.signatures, np.int32(0)
    for term in range(signatures.shape[1]):
        product = np.int32(product + np.int32(signatures[one, term]) * signatures[other, term])
    return np.float32(product) / (frames.lengths[one] * frames.lengths[other])


@inlined
def _note(matches: Matches, one: int, other: int, clip: int, similarity: float) -> None:
    """A match takes the place of a worse one in its clip, else a free one, else the worst's."""
    others, clips, similarities = matches
    place = 0
    for slot in range(others.shape[1]):
        if clips[one, slot] == clip or similarities[one, slot] == 0:
            place = slot
            break
        if similarities[one, slot] < similarities[one, place]:
            place = slot
    if similarity > similarities[one, place]:
        others[one, place], clips[one, place], similarities[one, place] = other, clip, similarity
