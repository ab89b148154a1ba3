"""Single pixels and small clusters that lack the skirt which optics give to a point."""

import numpy as np

from ..forms import Bytes, Float64s, Int64s, Mask, Plane
from ..jit import helper, inlined, kernel
from ..simd import bits, choose, count_bits, load8, pointer

REACH = 2  # a pixel's surroundings are the square that reaches this far
AROUND = (2 * REACH + 1) ** 2 - 1
FEWEST = 5  # valid pixels there, to judge it by
STANDS_OUT = 8.0  # standard deviations of the surroundings
MEMBER = 0.25  # of a cluster's peak, for a pixel to belong to it
CLUSTER, BLOCK = 3, 9  # the most pixels in any cluster, and in one at an end of the sensor's range
FAR_OUT = 25.0  # least jumps, for such a block, and for a cluster whose pixels differ
RAILS = (0.0, *(2.0**bits - 1 for bits in (10, 12, 14, 16)))
SPREAD = 0.13  # of a point's contrast, or more, reaches its neighbours under a blur of 0.4 pixels
CROSSTALK = 0.02  # of a defect's contrast may
SURE = 3.0  # standard errors


@kernel
def take_clusters(image: Plane, valid: Mask, masked: bool, noise: float, jump: float) -> int:
    """Mark as invalid the defective pixels and clusters, in raster order, and count the latter."""
    height, width = image.shape
    flags, found = np.zeros(width // 8 * 8 + 8, np.uint8), 0
    words, known = flags.view(np.uint64), valid.view(np.uint8)
    around, members = np.empty(AROUND + 1), np.empty((BLOCK + 1, 2), np.int64)
    for y in range(height):
        _screen(image, known, masked, y, jump, flags)
        for word in range(len(words)):
            for x in range(8 * word, 8 * word + 8 if words[word] else 0):
                if flags[x] and valid[y, x] and _is_peak(image, valid, y, x, jump):
                    count = _defect_at(image, valid, y, x, noise, jump, around, members)
                    for i in range(count):
                        valid[members[i, 0], members[i, 1]] = False
                    if count:
                        found, masked = found + 1, True
                        _screen(image, known, masked, y, jump, flags)
    return found


@helper
def _screen(image: Plane, valid: Bytes, masked: bool, y: int, least: float, flags: Bytes) -> None:
    """Flag the pixels of a row that `_is_peak` may hold for, a vector at a time."""
    (height, width), kind = image.shape, image.dtype.type
    out, row, jump = pointer(flags, 0), pointer(image, y * width), kind(least)
    up, down = width if y == 0 else -width, -width if y == height - 1 else width
    for x in range(1, width - 1):
        out[x] = _jumps(kind, row[x], row[x - 1], row[x + 1], row[x + up], row[x + down], jump)
    for x, inner in (0, 1), (width - 1, width - 2):
        beside = row[inner]
        out[x] = masked | _jumps(kind, row[x], beside, beside, row[x + up], row[x + down], jump)
    if masked:
        known = pointer(valid, y * width)
        for x in range(1, width - 1):
            whole = known[x - 1] & known[x + 1] & known[x + up] & known[x + down]
            out[x] = (out[x] | whole ^ 1) & known[x]


@inlined
def _jumps(
    kind: type, c: float, left: float, right: float, up: float, down: float, jump: float
) -> bool:
    """`_is_peak` among four valid neighbours, in the pixels' own type."""
    low, high = max(min(left, right), min(up, down)), min(max(left, right), max(up, down))
    hot = (c >= max(left, right, up, down)) & (kind(c - low) > jump)
    return hot | (c <= min(left, right, up, down)) & (kind(high - c) > jump)


@inlined
def _at(image: Plane, valid: Mask, y: int, x: int) -> float:
    """A pixel's value, or NaN if it has none or is outside the frame."""
    inside = 0 <= y < image.shape[0] and 0 <= x < image.shape[1]
    return np.float64(image[y, x]) if inside and valid[y, x] else np.nan


@inlined
def _is_peak(image: Plane, valid: Mask, y: int, x: int, jump: float) -> bool:
    """Whether no 4-neighbour is further out, and on each axis with data one is well behind."""
    c = np.float64(image[y, x])
    left, right = c - _at(image, valid, y, x - 1), c - _at(image, valid, y, x + 1)
    up, down = c - _at(image, valid, y - 1, x), c - _at(image, valid, y + 1, x)
    for sign in (1.0, -1.0):
        a, b, d, e = sign * left, sign * right, sign * up, sign * down
        passed = a < 0 or b < 0 or d < 0 or e < 0
        if not (passed or np.fmax(a, b) <= jump or np.fmax(d, e) <= jump):
            return True
    return False


@helper
def _defect_at(
    image: Plane,
    valid: Mask,
    y: int,
    x: int,
    noise: float,
    jump: float,
    around: Float64s,
    members: Int64s,
) -> int:
    """How many `members` the defect with this peak has; 0 if it is none."""
    count = 0
    for i in range(y - REACH, y + REACH + 1):
        for j in range(x - REACH, x + REACH + 1):
            around[count] = _at(image, valid, i, j)
            count += not (np.isnan(around[count]) or (i == y and j == x))
    if count < FEWEST:
        return 0
    level = _median(around, count)
    peak, calm = image[y, x] - level, 0
    for i in range(count):
        around[i] = abs(around[i] - level)
        calm += abs(peak) > STANDS_OUT * max(1.48 * around[i], noise)
    if 2 * calm < count:  # it does not stand out from the median of them
        return 0
    sigma = max(1.48 * _median(around, count), noise)
    members[0, 0], members[0, 1] = y, x
    size = _grow(image, valid, level, peak, FAR_OUT * jump, members)
    unlike, far_out = 0.0, abs(peak) > FAR_OUT * jump
    for i in range(size):
        unlike = max(unlike, abs(image[members[i, 0], members[i, 1]] - level - peak))
    stuck = far_out and unlike == 0 and np.float64(image[y, x]) in RAILS
    if size > (BLOCK if stuck else CLUSTER if far_out or unlike <= SURE * noise else 1):
        return 0  # a camera that sharpens can leave a real target of a few pixels without a skirt
    contrast, skirt, sides = _skirt(image, valid, level, members, size, size > CLUSTER)
    error = SURE * sigma * np.sqrt(1 / sides + 1 / count)
    sharp = skirt + error < SPREAD * contrast and abs(skirt) < max(error, CROSSTALK * contrast)
    return size if sharp else 0


@helper
def _median(values: Float64s, count: int) -> float:
    """The lower median of the first few values, by ranking each without a branch."""
    value, best = pointer(values, 0), (AROUND + 1) * AROUND
    for i in range(count, AROUND):
        value[i] = np.inf
    for i in range(count):
        rank = 0
        for j in range(0, AROUND, 8):
            rank += count_bits(bits(load8(value, j) <= value[i]))
        best = min(best, choose(2 * rank >= count, rank * AROUND + i, best))
    return value[best % AROUND]


@inlined
def _is_member(members: Int64s, size: int, y: int, x: int) -> bool:
    found = False
    for i in range(size):
        found |= (members[i, 0] == y) & (members[i, 1] == x)
    return found


@helper
def _grow(image: Plane, valid: Mask, level: float, peak: float, out: float, members: Int64s) -> int:
    """Add the 8-connected pixels that share the peak, or are `out` the other way; count all."""
    size, done = 1, 0
    while done < size:
        y, x = members[done, 0], members[done, 1]
        for i in range(y - 1, y + 2):
            for j in range(x - 1, x + 2):
                share = (_at(image, valid, i, j) - level) / peak
                belongs = share > MEMBER or -share * abs(peak) > out
                if belongs and not _is_member(members, size, i, j):
                    members[size, 0], members[size, 1] = i, j
                    size += 1
                    if size > BLOCK:
                        return size
        done += 1
    return size


@helper
def _skirt(
    image: Plane, valid: Mask, level: float, members: Int64s, size: int, block: bool
) -> tuple[float, float, float]:
    """The mean contrast of members and of the pixels beside them, and how many those are.

    A point between two pixels lights both and little beyond, so an axis counts only where the
    cluster is one pixel thick, unless it is a `block`.
    """
    contrast, skirt, sides = 0.0, 0.0, 0.0
    for i in range(size):
        y, x = members[i, 0], members[i, 1]
        own = image[y, x] - level
        for dy, dx in (0, 1), (0, -1), (1, 0), (-1, 0):
            beside = _at(image, valid, y + dy, x + dx) - level
            thick = not block and _is_member(members, size, y - dy, x - dx)
            if not (np.isnan(beside) or thick or _is_member(members, size, y + dy, x + dx)):
                contrast += abs(own)
                skirt += np.sign(own) * beside
                sides += 1
    return contrast / sides, skirt / sides, sides
