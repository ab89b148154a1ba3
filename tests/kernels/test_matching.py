"""The matcher, against a slow and plain one."""

import numpy as np
import pytest

from atrxr.kernels.detection import matching
from atrxr.kernels.detection.matching import CROWD, TARGET, Found, Labels

LEVELS, AREAS = np.array([0.25, 0.5, 1]), np.array([[-np.inf, np.inf], [0, 12], [12, 99]])


def overlap(box, label, role):
    ends = np.minimum(box[:2] + box[2:], label[:2] + label[2:])
    shared = (ends - np.maximum(box[:2], label[:2])).clip(0).prod()
    whole = box[2:].prod() + (0 if role == CROWD else label[2:].prod() - shared)
    return shared / whole if shared else 0


def nearness(box, label, role, distance=2):
    if role == TARGET:
        return -np.hypot(*(box[:2] - label[:2]))
    offset = np.floor(box[:2] + 0.5) - (label[:2] + label[2:] / 2 - 0.5)
    half = np.maximum(label[2:] / 2, distance)
    return 0 if ((-half < offset) & (offset <= half)).all() else -np.inf


def plain(found, labels, fit, level, area, near, later_wins):
    """The match, kind and label of each detection, at one level and for one range of areas."""
    out, taken = {}, set()
    for frame in range(len(found.starts) - 1):
        own = range(*labels.starts[frame : frame + 2])
        for box in found.order[slice(*found.starts[frame : frame + 2])]:
            fits = {j: fit(found.boxes[box], labels.boxes[j], labels.roles[j]) for j in own}
            targets = [j for j in own if labels.roles[j] == TARGET]
            kind, enough = found.classes[box], [j for j in own if fits[j] >= level]
            alike = [j for j in enough if labels.classes[j] in (kind, -1) or kind == -1]
            free = [j for j in alike if j not in taken]
            sized = [j for j in free if j in targets and area[0] <= labels.areas[j] <= area[1]]
            if free:
                ranked = [
                    (fits[j], j not in targets, j if later_wins else -j, j) for j in sized or free
                ]
                best = max(ranked)[-1]
                taken |= {best} & set(targets)
                out[box] = (1, matching.HIT, best) if sized else (-1, matching.IGNORED, -1)
                continue
            match = 0 if area[0] <= found.boxes[box, 2:].prod() <= area[1] else -1
            if alike:
                out[box] = match, matching.DUPLICATE, -1
            elif others := [(fits[j], j) for j in enough if j in targets]:
                out[box] = match, matching.WRONG_CLASS, max(others)[1]
            else:
                is_near = any(fits[j] >= near for j in targets)
                out[box] = match, matching.BADLY_PLACED if is_near else matching.BACKGROUND, -1
    return np.array([out[box] for box in sorted(out)]).T


def drawn(seed):
    """Small boxes on a small grid, so that many overlaps tie."""
    rng = np.random.default_rng(seed)

    def side(most):
        starts = np.append(0, rng.integers(most, size=12).cumsum())
        boxes = rng.integers([0, 0, 0, 2], [7, 7, 6, 6], (starts[-1], 4)).astype(float)
        return starts, boxes, rng.integers(-1, 2, starts[-1]).astype(np.int32)

    (starts, boxes, classes), truth = side(20), side(9)
    rows = np.arange(len(boxes))
    found = Found(starts, rng.permutation(rows), boxes, classes, np.zeros(rows.size), rows)
    roles = rng.choice(3, truth[0][-1], p=[0.8, 0.1, 0.1]).astype(np.int8)
    return found, Labels(*truth, truth[1][:, 2:].prod(1), roles)


@pytest.mark.parametrize("seed", range(4))
def test_overlap(seed):
    found, labels = drawn(seed)
    got = matching.match_by_overlap(found, labels, LEVELS, AREAS)
    for a, level in np.ndindex(3, 3):
        match, *rest = plain(found, labels, overlap, LEVELS[level], AREAS[a], 0.1, True)
        np.testing.assert_array_equal(got.match[:, a, level], match)
        if a == level == 0:
            np.testing.assert_array_equal([got.kind, got.label], rest)
    assert len(set(got.kind)) >= 5


@pytest.mark.parametrize("seed", range(4))
def test_distance(seed):
    found, labels = drawn(seed)
    got = matching.match_by_distance(found, labels, 2)
    expected = plain(found, labels, nearness, -1.999, AREAS[0], -5.999, False)
    np.testing.assert_array_equal([got.match[:, 0, 0], got.kind, got.label], expected)


def test_more_levels_than_bits():
    (found, labels), levels = drawn(0), np.linspace(0.01, 1, 100)
    together = matching.match_by_overlap(found, labels, levels).match
    alone = [matching.match_by_overlap(found, labels, levels[[i]]).match for i in range(100)]
    np.testing.assert_array_equal(together, np.dstack(alone))
