"""Finding the signatures that are alike, without comparing all pairs.

A frame's sketch says on which side of each of 256 planes its signature lies. The frames are sorted
again and again, each time by other bytes of their sketches, and each is compared with its
neighbours. Frames that are alike agree in most bits, so some sorting brings them together.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..kernels.video.copies import WORDS, Frames, Links, Matches, meet
from .signatures import LENGTH

BITS = 64 * WORDS
ROUNDS = 32  # for up to `FEW` frames; it grows by a third of that with each doubling
FEW = 2**12
MATCHES = 16  # the most clips in which a frame is traced
BATCH = 1024
WIDTH = 128  # a signature with zeros after it, so that it fills whole vectors

Signatures = NDArray[np.int8]
Whole = NDArray[np.intp]


def linked(signatures: Signatures, clips: Whole, least: float) -> tuple[Whole, Links]:
    """For each signature, the first of its group, and the best links found to other clips.

    The links connect all clips that share a group. A signature of zeros is like no other.
    """
    least -= 1e-6
    frames = _prepared(signatures, clips, least)
    differing = BITS * np.arccos(least) / np.pi
    most_bits = int(differing + 3.5 * differing**0.5) + 1
    groups = frames.shots.copy()
    matches = Matches(*(np.zeros((len(clips), MATCHES), kind) for kind in ("i4", "i4", "f4")))
    bridges = Links(*(np.zeros(len(clips), kind) for kind in (int, int, "f4")))
    for turn, order in enumerate(_sortings(frames)):
        meet(frames, order, least, most_bits, int(turn < ROUNDS), groups, bridges, matches)
    while (groups[groups] != groups).any():
        groups = groups[groups]
    found, between = np.nonzero(matches.similarities), clips[bridges.one] != clips[bridges.other]
    return groups, Links(
        np.append(found[0], bridges.one[between]),
        np.append(matches.others[found], bridges.other[between]),
        np.append(matches.similarities[found], bridges.similarity[between]),
    )


def _prepared(signatures: Signatures, clips: Whole, least: float) -> Frames:
    """A shot is a run of a clip's frames that are each like the one before; its first names it."""
    count = len(signatures)
    lengths, products = np.empty(count, "f4"), np.zeros(count, "f4")
    sketches = np.empty((count, BITS // 8), "u1")
    for start in range(0, count, BATCH):
        part = np.s_[start : start + BATCH + 1]
        terms = signatures[part].astype("f4")
        lengths[part] = np.sqrt(np.vecdot(terms, terms))
        products[part][1:] = np.vecdot(terms[1:], terms[:-1])
        sketches[part] = np.packbits(terms @ _planes() > 0, axis=1)
    goes_on = (np.diff(clips, prepend=-1) == 0) & (products > least * lengths * np.roll(lengths, 1))
    shots = np.maximum.accumulate(np.where(goes_on, 0, np.arange(count)))
    padded = np.pad(signatures, ((0, 0), (0, WIDTH - LENGTH)))
    return Frames(padded, lengths, sketches.view("u8"), shots, clips.copy())  # writable


@cache
def _planes() -> NDArray[np.float32]:
    """Their normals, of which each 64 are at right angles and so tell more than random ones."""
    drawn = np.random.default_rng(0).standard_normal((WORDS, LENGTH, 64), "f4")
    return np.hstack(tuple(np.linalg.qr(drawn).Q))


def _sortings(frames: Frames) -> Iterator[Whole]:
    """The places of the frames that have a signature, in the order of three bytes of the sketch.

    At first, shots that tie come in a random order, so that equal frames meet several others.
    """
    places, rng = np.flatnonzero(frames.lengths), np.random.default_rng(0)
    columns, shots = frames.sketches[places].view("u1").T.copy(), frames.shots[places]
    keys = places.astype("<i8")
    *leading, lot = keys.view("u1").reshape(-1, 8).T[:3:-1]
    for turn in range(int(ROUNDS * (1 + np.log2(max(places.size / FEW, 1)) / 3))):
        stride = 7 * (1 + 2 * (turn // len(columns)))
        for rank, byte in enumerate(leading):
            byte[:] = columns[(turn + rank * stride) % len(columns)]
        lot[:] = rng.integers(0, 256, len(frames.shots), "u1")[shots] if turn < MATCHES else 0
        yield np.sort(keys) & 0xFFFF_FFFF
