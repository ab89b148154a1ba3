"""COCO's average precision and recall, for many weightings of the clips side by side.

A class's detections are listed once. Then each vector of weightings goes through the lists.
"""

import numpy as np

from .. import simd
from ..forms import Float32s, Float64s, Indices, Int8s, Int32s, Vector
from ..jit import helper, inlined, kernel
from ..simd import convert, full_like, load, store, where
from ..vectors import LANES

RECALL_LEVELS = np.linspace(0, 1, 101)
MOST_DETECTIONS = 1, 10, 100  # in a frame and class
TINY = np.spacing(1)
WHOLE = 2.0**52  # adding it rounds a positive float to a whole number
CLIP, PLACE, HITS, RANK = range(4)


def average_precisions(
    matches: Int8s,
    area: int,
    ranks: Int32s,
    rows: Indices,
    ends: Indices,
    frames: Indices,
    clips: Int32s,
    weights: Float32s,
    targets: Float64s,
    curves: Float64s,
) -> tuple[Float64s, Float64s]:
    """AP as (class, level, weighting), and mean recall as (class, `MOST_DETECTIONS`, weighting).

    `matches` is (detection, area, level): 1 for a hit, 0 for a false alarm, −1 if ignored. `rows`
    lists the detections that count, by class and falling score, and `ends` says where each class
    stops. A detection counts `weights[clips[its frame]]` times, at most 127, and `targets` is
    (class, weighting). `curves`, unless empty, takes the first weighting's precision as (class,
    level, recall level).
    """
    levels, (units, count) = matches.shape[2], weights.shape
    lanes = -(-count // LANES) * LANES
    times, among = np.zeros((units, lanes), np.int8), np.zeros((len(ends), lanes))
    times[:, :count], among[:, :count] = weights, targets
    times = np.ascontiguousarray(times.reshape(units, -1, LANES).swapaxes(0, 1))
    sums = np.empty((len(ends), levels + len(MOST_DETECTIONS), lanes))
    _add_up(matches, area, ranks, rows, ends, frames, clips, times, among, curves, sums)
    precisions, hits = np.split(sums[..., :count], [levels], axis=1)
    own = np.where(targets, targets, np.nan)[:, None]
    return np.where(own > 0, precisions / len(RECALL_LEVELS), np.nan), hits / (levels * own)


@kernel
def _add_up(
    matches: Int8s, area: int, ranks: Int32s, rows: Indices, ends: Indices, frames: Indices,
    clips: Int32s, weights: Int8s, targets: Float64s, curves: Float64s, sums: Float64s,
) -> None:  # fmt: skip
    """Fill `sums` with the precisions at each level, and then the hits within each limit."""
    levels, most = matches.shape[2], len(rows)
    counted, matched = np.empty((most, 2), np.int32), np.empty((most, 2), np.int32)
    for kind in range(len(ends)):
        # List the detections that count, and those of them that are not false at every level.
        count = size = 0
        for at in range(ends[kind - 1] if kind else 0, ends[kind]):
            row, some, every = np.uint64(rows[at]), np.int8(0), np.int8(-1)
            for level in range(levels):
                some |= matches[row, area, level]
                every &= matches[row, area, level]
            counts = (every >= 0) & (ranks[row] < MOST_DETECTIONS[-1])
            counted[count, 0], counted[count, 1] = clips[frames[row]], size
            matched[size, 0], matched[size, 1] = row, count
            count, size = count + counts, size + (counts & (some != 0))

        # A level's events are the numbers of its hits, and ~ of those that it ignores.
        events, lengths = np.empty((levels, size + 1), np.int32), np.zeros(levels, np.intp)
        about = np.empty((size, 4), np.int32)
        for at in range(size):
            row, hits = matched[at, 0], 0
            for level in range(levels):
                match = matches[row, area, level]
                events[level, lengths[level]] = at if match > 0 else ~at
                lengths[level] += match != 0
                hits += match > 0
            about[at, CLIP], about[at, PLACE] = clips[frames[row]], matched[at, 1]
            about[at, HITS], about[at, RANK] = hits, ranks[row]

        seen = np.empty((size + 1, LANES), np.int32)  # the detections up to each of these
        for batch in range(len(weights)):
            times, lane = weights[batch], batch * LANES
            total = full_like(load(seen, 0), 0)
            for at in range(count):
                total = total + convert(load(times, counted[at, 0] * LANES), np.int32)
                store(seen, counted[at, 1] * LANES, total)
            among = load(targets[kind], lane)
            for limit in range(len(MOST_DETECTIONS)):
                found = full_like(among, 0)
                for at in range(size):
                    within = about[at, HITS] * (about[at, RANK] < MOST_DETECTIONS[limit])
                    found = found + _floats(times, about[at, CLIP]) * within
                store(sums[kind, levels + limit], lane, found)
            for level in range(levels):
                is_kept = curves.size and not batch and targets[kind, 0]
                curve = curves[kind, level] if is_kept else sums[0, 0, :0]
                own = events[level, : lengths[level]]
                store(sums[kind, level], lane, _precisions(own, about, times, seen, among, curve))


@helper
def _precisions(
    events: Int32s, about: Int32s, weights: Int8s, seen: Int32s, targets: Vector, curve: Float64s
) -> Vector:
    """The sum over `RECALL_LEVELS` of the best precision at that recall or a higher one.

    The events are added up and then taken apart from the lowest score, so that this is at hand.
    """
    hits = ignored = best = total = full_like(targets, 0)
    for event in events:
        if event >= 0:
            hits = hits + _floats(weights, about[event, CLIP])
        else:
            ignored = ignored + _floats(weights, about[~event, CLIP])
    reached, after = _recall_level(hits / targets), -1
    for event in events[::-1]:
        if event < 0:
            ignored = ignored - _floats(weights, about[~event, CLIP])
            continue
        if about[event, PLACE] + 1 != after:  # in a row of hits, the last has the best precision
            lower = _recall_level(hits / targets)
            total = total + best * (reached - lower)
            for step in range(int(_first(lower)), int(_first(reached))) if curve.size else range(0):
                curve[step + 1] = _first(best)
            reached, best = lower, max(best, hits / (_floats(seen, event) - ignored + TINY))
        hits, after = hits - _floats(weights, about[event, CLIP]), about[event, PLACE]
    for step in range(int(_first(reached)) + 1 if curve.size else 0):
        curve[step] = _first(best)
    return total + best * (reached + 1)


@inlined
def _floats(counts: Int8s | Int32s, row: int) -> Vector:
    return convert(load(counts, row * LANES), np.float64)


@inlined
def _first(values: Vector) -> float:
    return simd.total(where(simd.first(1), values, 0))


@inlined
def _recall_level(recall: Vector) -> Vector:
    """The index of the last of `RECALL_LEVELS` that is reached. Some are a hair over k / 100."""
    nearest = recall * 100 + WHOLE - WHOLE
    return where(nearest * 0.01 > recall, nearest - 1, nearest)
