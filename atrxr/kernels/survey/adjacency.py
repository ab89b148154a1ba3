"""Which regions touch, and along how much. Labels run from 1; 0 is outside every region."""

from typing import NamedTuple

import numpy as np

from ..forest import join
from ..forms import Float64s, Int32s, Int64s, Pointer
from ..jit import helper, kernel
from ..planes import bordered
from ..runs import append_bits
from ..simd import LANES, bits, choose, load, pointer


class Borders(NamedTuple):
    """One entry for each pair of 4-adjacent regions, which count from 0 here."""

    low: Int32s
    high: Int32s
    length: Int32s
    """Pairs of 4-neighbours across the border."""
    around_low: Int32s
    """Distinct pixels of `high` that touch `low`; `around_high` is the reverse."""
    around_high: Int32s


def region_moments(values: Float64s, labels: Int32s, count: int) -> tuple[Float64s, ...]:
    """The area, mean and variance of each region."""
    sums = np.zeros((count + 1, 4))
    _region_sums(values, np.ascontiguousarray(labels), sums)
    area, total, squares, pivot = sums[1:].T
    return area.copy(), (pivot * area + total) / area, (squares - total * total / area) / area


@kernel
def _region_sums(values: Float64s, labels: Int32s, sums: Float64s) -> None:
    """Sum each region's differences from one of its own pixels, so that a flat one gives 0."""
    value, label = pointer(values, 0), pointer(labels, 0)
    for i in range(values.size):
        pointer(sums, 4 * label[i])[3] = value[i]
    for i in range(values.size):
        region = pointer(sums, 4 * label[i])
        difference = value[i] - region[3]
        region[0] += 1
        region[1] += difference
        region[2] += difference * difference


def borders(labels: Int32s, count: int) -> Borders:
    plane, starts = bordered(labels, 2, dtype=np.int32), np.zeros(count + 2, np.int64)
    room = 2 * labels.size  # of which only what is used is touched
    crossings, row = np.empty((room, 2), np.int32), np.empty(plane.shape[1] + 2 * LANES, np.int32)
    found = _list_crossings(plane, len(labels), row, crossings, starts)
    ordered, table = np.empty((found, 2), np.int32), np.empty((5, found + 1), np.int32)
    seen = np.zeros(count + 1, np.int64)
    pairs = _merge_crossings(crossings, starts.cumsum(), ordered, seen, table)
    return Borders(*table[:, 1 : pairs + 1])


@kernel
def _list_crossings(
    labels: Int32s, height: int, positions: Int32s, crossings: Int32s, starts: Int64s
) -> int:
    """List each pair of neighbours in different regions, and count them by their lower label.

    A pixel is counted on another region's outer boundary for the first of its left, right, upper
    and lower neighbours that lies in that region. Two flags say if this pair is that first one.
    """
    stride, found = labels.shape[1], 0
    for y in range(height):
        row = pointer(labels, (y + 2) * stride + 2)
        for i in range(_differing(row, stride - 4, 1, pointer(positions, 0))):
            at = pointer(row, positions[i])
            _add(crossings, found, starts, at[0], at[1], True, at[1] != at[-1])
            found += 1
        for i in range(_differing(row, stride - 4, stride, pointer(positions, 0))):
            at = pointer(row, positions[i])
            here, below = at[0], at[stride]
            up = (here != at[stride - 1]) & (here != at[stride + 1])
            down = (below != at[-1]) & (below != at[1]) & (below != at[-stride])
            _add(crossings, found, starts, here, below, up, down)
            found += 1
    return found


@helper
def _differing(row: Pointer, width: int, step: int, positions: Pointer) -> int:
    count = 0
    for x in range(0, width, LANES):
        here, there = load(row, x), load(row, x + step)
        word = bits((here != there) & (here != 0) & (there != 0))
        count = append_bits(positions, count, word & ((1 << min(width - x, LANES)) - 1), x)
    return count


@helper
def _add(crossings: Int32s, i: int, starts: Int64s, a: int, b: int, at_a: bool, at_b: bool) -> None:
    entry, swap = pointer(crossings, 2 * i), a > b
    entry[0], entry[1] = min(a, b), 4 * max(a, b) + (at_a << swap) + (at_b << (1 - swap))
    pointer(starts, 1)[min(a, b)] += 1


@kernel
def _merge_crossings(
    crossings: Int32s, starts: Int64s, ordered: Int32s, seen: Int64s, table: Int32s
) -> int:
    """Sort crossings by their lower label, and add up those of each pair in `table`, from 1 on."""
    place, last, pairs = pointer(starts, 0), pointer(seen, 0), 0
    for i in range(len(ordered)):
        entry = pointer(ordered, 2 * place[crossings[i, 0]])
        place[crossings[i, 0]] += 1
        entry[0], entry[1] = crossings[i, 0], crossings[i, 1]
    previous = before = 0
    n = table.shape[1]
    for i in range(len(ordered)):
        low, high = ordered[i, 0], ordered[i, 1] >> 2
        before += (low != previous) * (pairs - before)
        previous, new = low, last[high] <= before
        pairs += new
        ordered[i, 0] = last[high] = choose(new, pairs, last[high])
        pair = pointer(table, last[high])
        pair[0], pair[n] = low - 1, high - 1
    table[2:, : pairs + 1] = 0
    for i in range(len(ordered)):
        pair, flags = pointer(table, ordered[i, 0]), ordered[i, 1]
        pair[2 * n] += 1
        pair[3 * n] += flags & 1
        pair[4 * n] += flags >> 1 & 1
    return pairs


def related_sets(pairs: Borders, bins: Int64s) -> Int64s:
    """The regions, links and distinct bins of each set that is linked by bins at most 1 apart."""
    sets, links = np.zeros((bins.size, 4), np.int64), np.empty(pairs.low.size + 1, np.int64)
    _related_sets(pairs.low, pairs.high, bins, np.arange(bins.size), links, sets)
    size, related, below, above = sets[sets[:, 0] > 0].T
    return np.array([size, related, below + above + 1])  # steps of 1 can skip no bin


@kernel
def _related_sets(
    low: Int32s, high: Int32s, bins: Int64s, parent: Int64s, links: Int64s, sets: Int64s
) -> None:
    count = 0
    for i in range(low.size):
        links[count] = i
        count += abs(bins[low[i]] - bins[high[i]]) <= 1
    for i in links[:count]:
        join(pointer(parent, 0), np.int64(low[i]), np.int64(high[i]))
    for node in range(parent.size):
        root = parent[node] = parent[parent[node]]
        sets[root, 0] += 1
        sets[root, 2] = max(sets[root, 2], bins[root] - bins[node])
        sets[root, 3] = max(sets[root, 3], bins[node] - bins[root])
    for i in links[:count]:
        sets[parent[low[i]], 1] += 1


def boundary_means(pairs: Borders, values: Float64s, count: int) -> Float64s:
    """The mean of a value of each pair over each region's outer boundary; NaN if it has none."""
    sums = np.zeros((count, 2))
    _boundary_sums(pairs.low, pairs.around_low, values, sums)
    _boundary_sums(pairs.high, pairs.around_high, values, sums)
    return sums[:, 0] / np.where(sums[:, 1], sums[:, 1], np.nan)


@kernel
def _boundary_sums(regions: Int32s, pixels: Int32s, values: Float64s, sums: Float64s) -> None:
    for i in range(regions.size):
        region = pointer(sums, 2 * regions[i])
        region[0] += pixels[i] * values[i]
        region[1] += pixels[i]
