"""COCO's average precision and recall, for many weightings of the clips side by side."""

import numpy as np

from ..forms import Float32s, Float64s, Indices, Int8s, Int32s
from ..jit import inlined, kernel

RECALL_LEVELS = np.linspace(0, 1, 101)
MOST_DETECTIONS = 1, 10, 100  # in a frame and class
TINY = np.spacing(1)


@kernel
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
    stops. A detection counts `weights[clips[its frame]]` times, and `targets` is (class,
    weighting). `curves`, unless empty, takes the first weighting's precision as (class, level,
    recall level).

    Each class is added up and then taken apart from its lowest score, so that the best precision
    at any higher recall is at hand.
    """
    levels, lanes = matches.shape[2], weights.shape[1]
    precision = np.zeros((len(ends), levels, lanes))
    recall = np.zeros((len(ends), len(MOST_DETECTIONS), lanes))
    seen, hits, ignored = np.empty(lanes), np.empty((levels, lanes)), np.empty((levels, lanes))
    best, reached = np.empty((levels, lanes)), np.empty((levels, lanes))
    counted, is_mixed = np.empty(len(rows), np.intp), np.empty(len(rows), np.bool_)
    for kind in range(len(ends)):
        seen[:], hits[:], ignored[:], best[:], count = 0, 0, 0, 0, 0
        for at in range(ends[kind - 1] if kind else 0, ends[kind]):
            row, matched, skipped = rows[at], 0, 0
            for level in range(levels):
                matched += matches[row, area, level] > 0
                skipped += matches[row, area, level] < 0
            if skipped == levels or ranks[row] >= MOST_DETECTIONS[-1]:
                continue
            counted[count], is_mixed[count], clip = row, matched + skipped > 0, clips[frames[row]]
            count += 1
            for i in range(lanes):
                seen[i] += weights[clip, i]
            for level in range(levels if matched + skipped else 0):
                if matches[row, area, level] > 0:
                    for i in range(lanes):
                        hits[level, i] += weights[clip, i]
                elif matches[row, area, level] < 0:
                    for i in range(lanes):
                        ignored[level, i] += weights[clip, i]
            for limit in range(len(MOST_DETECTIONS) if matched else 0):
                if ranks[row] < MOST_DETECTIONS[limit]:
                    for i in range(lanes):
                        recall[kind, limit, i] += matched * weights[clip, i]

        for level in range(levels):
            for i in range(lanes):
                reached[level, i] = _recall_level(hits[level, i] / targets[kind, i])
        for at in range(count - 1, -1, -1):
            row = counted[at]
            clip = clips[frames[row]]
            for level in range(levels if is_mixed[at] else 0):
                if matches[row, area, level] > 0:
                    highest = reached[level, 0]
                    for i in range(lanes):
                        here = hits[level, i] / (seen[i] - ignored[level, i] + TINY)
                        top, left = max(best[level, i], here), hits[level, i] - weights[clip, i]
                        lower = _recall_level(left / targets[kind, i])
                        precision[kind, level, i] += top * (reached[level, i] - lower)
                        best[level, i], hits[level, i], reached[level, i] = top, left, lower
                    if curves.size and targets[kind, 0]:
                        for step in range(int(reached[level, 0]), int(highest)):
                            curves[kind, level, step + 1] = best[level, 0]
                elif matches[row, area, level] < 0:
                    for i in range(lanes):
                        ignored[level, i] -= weights[clip, i]
            for i in range(lanes):
                seen[i] -= weights[clip, i]

        for level in range(levels):
            if curves.size:
                curves[kind, level, 0] = best[level, 0]
            for i in range(lanes):
                total = precision[kind, level, i] + best[level, i] if targets[kind, i] else np.nan
                precision[kind, level, i] = total / len(RECALL_LEVELS)
        for limit in range(len(MOST_DETECTIONS)):
            for i in range(lanes):
                recall[kind, limit, i] /= levels * targets[kind, i] if targets[kind, i] else np.nan
    return precision, recall


@inlined
def _recall_level(recall: float) -> float:
    """The index of the last of `RECALL_LEVELS` that is reached. Some are a hair over k / 100."""
    nearest = np.rint(recall * 100)
    return nearest - 1 if nearest * 0.01 > recall else nearest
