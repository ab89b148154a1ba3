"""Finding the signatures that are alike, in n log n time.

Consecutive frames that are alike make a shot. Shots are then dealt into two halves again and again,
and each frame looks up its nearest in the other half, in a k-d tree of a random projection. So the
frames of a long still shot neither hide a copy from each other, nor make a pair each with each.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

ROUNDS, DIMENSIONS = 18, 16
SLACK = 10  # a neighbour may be 1 + this times as far as the nearest
BATCH = 2**14

Signatures = NDArray[np.int8]
Whole = NDArray[np.intp]


class Links(NamedTuple):
    """Pairs of signatures, by their places."""

    one: Whole
    other: Whole
    similarity: NDArray[np.float32]


def linked(signatures: Signatures, clips: Whole, least: float) -> tuple[Whole, Links]:
    """A group for each signature, and the links that were found between clips.

    No signature may be all zeros.
    """
    count = len(signatures)
    lengths = np.sqrt(np.einsum("ij,ij->i", signatures, signatures, dtype=np.float32))

    def alike(one: Whole, other: Whole) -> Links:
        similarity = _products(signatures, one, other) / (lengths[one] * lengths[other])
        kept = similarity >= least - 1e-6
        return Links(one[kept], other[kept], similarity[kept])

    inside = np.flatnonzero(clips[1:] == clips[:-1])
    groups = shots = _joined(np.arange(count), alike(inside, inside + 1))
    rng, between = np.random.default_rng(0), [alike(inside[:0], inside[:0])]
    for turn in range(ROUNDS):
        # Dealing whole groups keeps many copies of one frame from finding only each other.
        units = groups if turn % 3 == 2 else shots
        is_left = (rng.permutation(units.max(initial=0) + 1) % 2 == 0)[units]
        if is_left.all():
            continue
        points = _projected(signatures, lengths, rng)
        links = alike(np.arange(count), _nearest_across(points, is_left))
        groups = _joined(groups, links)
        between.append(Links(*(x[clips[links.one] != clips[links.other]] for x in links)))
    return groups, Links(*map(np.concatenate, zip(*between, strict=True)))


def _products(signatures: Signatures, one: Whole, other: Whole) -> NDArray[np.float32]:
    products = np.empty(one.size, np.float32)
    for start in range(0, one.size, BATCH):
        part = np.s_[start : start + BATCH]
        pair = signatures[one[part]], signatures[other[part]]
        products[part] = np.einsum("ij,ij->i", *pair, dtype=np.int32)
    return products


def _joined(groups: Whole, links: Links) -> Whole:
    size = groups.max(initial=0) + 1
    edges = np.ones(links.one.size, bool), (groups[links.one], groups[links.other])
    return connected_components(coo_array(edges, (size, size)), directed=False)[1][groups]


def _projected(
    signatures: Signatures, lengths: NDArray[np.float32], rng: np.random.Generator
) -> NDArray[np.float64]:
    """Points whose distances are on average those between the signatures at unit length."""
    axes = rng.standard_normal((signatures.shape[1], DIMENSIONS), np.float32) / DIMENSIONS**0.5
    parts = [signatures[at : at + BATCH] @ axes for at in range(0, len(signatures), BATCH)]
    points = np.concatenate(parts) / lengths[:, None]
    return points + 1e-5 * rng.random(points.shape)  # a tree cannot split equal points


def _nearest_across(points: NDArray[np.float64], is_left: NDArray[np.bool_]) -> Whole:
    """For each point, about the nearest in the other half."""
    halves = np.flatnonzero(is_left), np.flatnonzero(~is_left)
    nearest = np.empty(len(points), np.intp)
    for own, others in halves, halves[::-1]:
        tree = KDTree(points[others], balanced_tree=False)
        nearest[own] = others[tree.query(points[own], eps=SLACK)[1]]
    return nearest
