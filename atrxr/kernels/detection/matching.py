"""The one matcher of boxes with labels, by COCO's rules, over flat arrays of any number of frames.

A box is (top, left, height, width). A class is a number, and −1 agrees with every class.
"""

from typing import NamedTuple

import numpy as np

from ..forms import Float64s, Int8s, Int32s, Int64s
from ..jit import inlined, kernel

HIT, IGNORED, BACKGROUND, WRONG_CLASS, BADLY_PLACED, DUPLICATE = range(6)
TARGET, REGION, CROWD = range(3)
"""What a label is. The last two are ignored, and excuse any number of boxes."""
NEAR_OVERLAP, NEAR_DISTANCES = 0.1, 3  # within which a false box is badly placed
BITS = 62  # levels are matched all at once, as the bits of a number
ANY_AREA = np.array([[-np.inf, np.inf]])


class Labels(NamedTuple):
    """Targets and ignored labels. Those of frame f are the rows from starts[f] to starts[f + 1].

    Of two that a box overlaps equally, the later one wins.
    """

    starts: Int64s
    boxes: Float64s
    classes: Int32s
    areas: Float64s
    roles: Int8s


class Found(NamedTuple):
    """Detections. Those of frame f are order[starts[f] : starts[f + 1]], best first."""

    starts: Int64s
    order: Int64s
    boxes: Float64s
    classes: Int32s
    on_void: Float64s
    """The share of each that lies on pixels that are neither target nor background."""
    rows: Int64s
    """Where each one's `rank` and `match` go, which saves sorting them afterwards."""


class Matches(NamedTuple):
    """For each detection. `kind` and `label` hold for the first range of areas and level."""

    kind: Int8s
    label: Int32s
    """The row of the target that it hits or gives the wrong class, or −1."""
    rank: Int32s
    """Its place among those of its frame and class."""
    match: Int8s
    """As (detection, area, level): 1 for a hit, 0 for a false alarm and −1 for ignored."""


def match_by_overlap(
    found: Found, labels: Labels, levels: Float64s, areas: Float64s = ANY_AREA
) -> Matches:
    """Each box in turn takes the free target that it overlaps most, at each ascending level."""
    batches = np.split(np.minimum(levels, 1 - 1e-10), range(BITS, len(levels), BITS))
    first, *rest = (_matched(found, labels, each, areas, NEAR_OVERLAP, 0.0) for each in batches)
    return first._replace(match=np.dstack([m.match for m in (first, *rest)])) if rest else first


def match_by_distance(found: Found, labels: Labels, distance: float) -> Matches:
    """Each box in turn takes the nearest free target that is nearer than `distance`.

    Detections and targets hold their centre in place of their top and left.
    """
    square = np.float64(distance) ** 2
    while np.sqrt(square) >= distance:
        square = np.nextafter(square, 0)
    near = -square * NEAR_DISTANCES**2
    return _matched(found, labels, np.array([-square]), ANY_AREA, near, float(distance))


def _matched(
    found: Found, labels: Labels, levels: Float64s, areas: Float64s, near: float, distance: float
) -> Matches:
    count, cases = len(found.boxes), (len(areas), len(levels))
    out = Matches(
        np.empty(count, np.int8),
        np.full(count, -1, np.int32),
        np.empty(count, np.int32),
        np.zeros((count, *cases), np.int8),
    )
    most = np.diff(labels.starts).max(initial=0)
    seen = np.zeros(found.classes.max(initial=0) + 2, np.int32)
    scratch = np.empty((most, len(areas)), np.int64), np.empty(most, np.int64), np.empty(most), seen
    _match(*found, *labels, levels, areas, near, distance, *scratch, *out)
    return out


@kernel
def _match(
    starts: Int64s, order: Int64s, boxes: Float64s, classes: Int32s, on_void: Float64s,
    rows: Int64s,
    firsts: Int64s, truth: Float64s, true_classes: Int32s, sizes: Float64s, roles: Int8s,
    levels: Float64s, areas: Float64s, near: float, distance: float,
    taken: Int64s, candidates: Int64s, fits: Float64s, seen: Int32s,
    kinds: Int8s, chosen: Int32s, ranks: Int32s, match: Int8s,
) -> None:  # fmt: skip
    for frame in range(len(starts) - 1):
        first, end = firsts[frame], firsts[frame + 1]
        taken[: end - first] = 0
        for turn in range(starts[frame], starts[frame + 1]):
            seen[classes[order[turn]]] = 0
        for turn in range(starts[frame], starts[frame + 1]):
            box = order[turn]
            row, own, size = rows[box], classes[box], boxes[box, 2] * boxes[box, 3]
            ranks[row] = seen[own]
            seen[own] += 1

            # List the targets that the box could hit, best first.
            count, is_near, other, other_fit = 0, False, -1, levels[0]
            excuse, excuser = on_void[box] if on_void[box] > 0 else -np.inf, end
            for i in range(_within_reach(boxes, box, truth, first, end, distance, candidates)):
                label = candidates[i]
                role, true_class = roles[label], true_classes[label]
                if distance:
                    fit = _nearness(boxes, box, truth, label, role, distance)
                else:
                    fit = _overlap(boxes, box, truth, label, role)
                is_near |= (fit >= near) & (role == TARGET)
                if fit < levels[0]:
                    continue
                if own != true_class and own >= 0 and true_class >= 0:
                    if role == TARGET and fit >= other_fit:
                        other, other_fit = label, fit
                elif role == TARGET:
                    _insert(candidates, fits, count, label, fit, not distance)
                    count += 1
                elif fit >= excuse:
                    excuse, excuser = fit, label

            kind, excused = DUPLICATE, _reached(levels, excuse) if excuse >= levels[0] else 0
            for area in range(len(areas)):
                least, most, hit, spent = areas[area, 0], areas[area, 1], 0, 0
                for i in range(count):
                    label = candidates[i]
                    if least <= sizes[label] <= most:
                        won = _reached(levels, fits[i]) & ~(taken[label - first, area] | hit)
                        taken[label - first, area] |= won
                        hit |= won
                        if area == 0 and won & 1:
                            chosen[box] = label
                for i in range(count):  # one of another size is ignored, and serves if none else
                    label = candidates[i]
                    is_first = fits[i] > excuse or (fits[i] == excuse and label > excuser)
                    if is_first and not least <= sizes[label] <= most:
                        used = taken[label - first, area] | hit | spent
                        won = _reached(levels, fits[i]) & ~used
                        taken[label - first, area] |= won
                        spent |= won
                ignored = (spent | excused | -np.int64((size < least) | (size > most))) & ~hit
                for level in range(len(levels) if hit | ignored else 0):
                    match[row, area, level] = (hit >> level & 1) - (ignored >> level & 1)
                if area == 0:
                    kind = HIT if hit & 1 else IGNORED if ignored & 1 else DUPLICATE

            if kind == DUPLICATE and not count:
                kind = WRONG_CLASS if other >= 0 else BADLY_PLACED if is_near else BACKGROUND
                chosen[box] = other
            kinds[box] = kind


@inlined
def _reached(levels: Float64s, fit: float) -> int:
    """A bit for each level that a fit reaches."""
    count = 0
    for level in range(len(levels)):
        count += fit >= levels[level]
    return (1 << count) - 1


@inlined
def _insert(
    labels: Int64s, fits: Float64s, at: int, label: int, fit: float, wins_ties: bool
) -> None:
    while at and (fit > fits[at - 1] or (wins_ties and fit == fits[at - 1])):
        labels[at], fits[at] = labels[at - 1], fits[at - 1]
        at -= 1
    labels[at], fits[at] = label, fit


@inlined
def _within_reach(
    boxes: Float64s, i: int, truth: Float64s, first: int, end: int, distance: float, out: Int64s
) -> int:
    """List the labels that a box touches, or all if it goes by distance. No branch can mislead."""
    top, left, count = boxes[i, 0], boxes[i, 1], np.uint64(0)
    bottom, right = top + boxes[i, 2], left + boxes[i, 3]
    for j in range(np.uint64(first), np.uint64(end)):
        in_rows = (truth[j, 0] < bottom) & (top < truth[j, 0] + truth[j, 2])
        in_columns = (truth[j, 1] < right) & (left < truth[j, 1] + truth[j, 3])
        out[count] = j
        count += np.uint64((in_rows & in_columns) | (distance > 0))
    return int(np.int64(count))


@inlined
def _overlap(boxes: Float64s, i: int, truth: Float64s, j: int, role: int) -> float:
    """The intersection over the union, or for a crowd over the detection's own area."""
    height = min(boxes[i, 0] + boxes[i, 2], truth[j, 0] + truth[j, 2])
    width = min(boxes[i, 1] + boxes[i, 3], truth[j, 1] + truth[j, 3])
    height -= max(boxes[i, 0], truth[j, 0])
    width -= max(boxes[i, 1], truth[j, 1])
    if min(height, width) <= 0:
        return 0.0
    shared, own = height * width, boxes[i, 2] * boxes[i, 3]
    return shared / (own if role == CROWD else own + truth[j, 2] * truth[j, 3] - shared)


@inlined
def _nearness(boxes: Float64s, i: int, truth: Float64s, j: int, role: int, reach: float) -> float:
    """Minus the squared distance; 0 on an ignored box, which is widened to at least `reach`."""
    if role == TARGET:
        return -((boxes[i, 0] - truth[j, 0]) ** 2 + (boxes[i, 1] - truth[j, 1]) ** 2)
    for axis in range(2):
        half = truth[j, axis + 2] / 2
        centre, half = truth[j, axis] + half - 0.5, max(half, reach, 0.5)
        if not centre - half < np.floor(boxes[i, axis] + 0.5) <= centre + half:
            return -np.inf
    return 0.0
