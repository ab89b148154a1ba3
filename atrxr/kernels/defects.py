"""Defective pixels: those that stand out more sharply than anything seen through optics can.

docs/defects.md gives the rules and their limits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .jit import helper, inlined, kernel
from .simd import pointer

REACH = 2  # a pixel's surroundings are the square that reaches this far
AROUND = (2 * REACH + 1) ** 2 - 1
FEWEST = 5  # valid pixels there, to judge it by
SAMPLES = 1024  # steps between neighbours that the frame's noise is taken from
LEAST_JUMP = 10.0, 32.0  # in units of the frame's noise; between the two, a share of its span
SHARE_OF_SPAN = 0.2
STANDS_OUT = 8.0  # in standard deviations of the surroundings
MEMBER = 0.25  # of a cluster's peak, for a pixel to belong to it
CLUSTER, BLOCK = 3, 9  # the most pixels in any cluster, and in one that is stuck at one value
FAR_OUT = 256.0  # standard deviations, for such a block
SPREAD = 0.13  # of a point's contrast reaches each neighbour, or more, if the blur is 0.4 pixels
CROSSTALK = 0.02  # of a defect's may
SURE = 3.0  # standard errors
WIDEST_LINE = 2


def find_defects(image: NDArray[Any], mask: NDArray[np.bool_] | None) -> NDArray[np.intp]:
    """The flat indices, in order, of the defective pixels among those of `mask`, or among all."""
    if min(image.shape) <= 2 * REACH:
        return np.empty(0, np.intp)
    image, valid = _comparable(image), np.ones(image.shape, bool) if mask is None else mask.copy()
    noise, jump = _yardsticks(image, valid)
    if not jump < np.inf:
        return np.empty(0, np.intp)
    lines = _take_lines(image, valid, jump)
    native = np.clip(jump, 0, np.iinfo(image.dtype).max if image.dtype.kind == "u" else None)
    masked = mask is not None or lines > 0
    clusters = _take_clusters(image, valid, masked, noise, native.astype(image.dtype))
    if not lines + clusters:
        return np.empty(0, np.intp)
    return np.flatnonzero(~valid if mask is None else valid != mask)


def _comparable(image: NDArray[Any]) -> NDArray[Any]:
    """The image in one of the four types that kernels are compiled for."""
    known = image.dtype in (np.uint8, np.uint16, np.float32)
    return np.require(image, None if known else np.float64, "CW")


def _yardsticks(image: NDArray[Any], valid: NDArray[np.bool_]) -> tuple[float, float]:
    """The frame's noise, and the least jump from a neighbour that a defect makes.

    The noise is the median step between neighbours in a row or, if that is 0, the smallest other.
    """
    left, right = _sample_pairs(image, valid)
    if not left.size:
        return np.inf, np.inf
    noise = np.sort(abs(left - right))[left.size // 2] or _smallest_step(image, valid)
    low, high = np.sort(left)[[left.size // 50, -1 - left.size // 50]]
    return float(noise), float(
        np.clip(SHARE_OF_SPAN * (high - low), *np.multiply(LEAST_JUMP, noise))
    )


@kernel
def _sample_pairs(image: Any, valid: Any) -> Any:
    height, width = image.shape
    left, right, count = np.empty(SAMPLES), np.empty(SAMPLES), 0
    for i in range(SAMPLES):
        y, x = i * height // SAMPLES, i * 633 % SAMPLES * (width - 1) // SAMPLES  # a golden lattice
        if valid[y, x] and valid[y, x + 1]:
            left[count], right[count] = image[y, x], image[y, x + 1]
            count += 1
    return left[:count], right[:count]


@kernel
def _smallest_step(image: Any, valid: Any) -> float:
    height, width = image.shape
    smallest = np.full(width - 1, np.inf, np.float32)
    least, kind = pointer(smallest, 0), image.dtype.type
    for y in range(height):
        row, known = pointer(image, y * width), pointer(valid.view(np.uint8), y * width)
        for x in range(width - 1):
            step = np.float32(kind(max(row[x], row[x + 1]) - min(row[x], row[x + 1])))
            counts = (known[x] & known[x + 1] != 0) & (step > 0) & (step < least[x])
            least[x] = step if counts else least[x]
    return smallest.min()


def _take_lines(image: NDArray[Any], valid: NDArray[np.bool_], jump: float) -> int:
    """Mark as invalid the rows and columns that are stuck at one value, and count them."""
    found = 0
    for plane, known, constant in zip(
        (image, image.T), (valid, valid.T), _constant_lines(image, valid), strict=True
    ):
        if not constant.any():
            continue
        bands = np.flatnonzero(np.diff(constant, prepend=False, append=False)).reshape(-1, 2)
        for start, stop in bands[bands[:, 1] - bands[:, 0] <= WIDEST_LINE]:
            sides = [y for y in (start - 1, stop) if 0 <= y < len(plane)]
            for y in range(start, stop):
                both = known[y] & known[sides]
                steps = (plane[sides] - plane[y].astype(float))[both] if both.any() else np.zeros(1)
                if max(np.mean(sign * steps > jump) for sign in (1, -1)) > 0.75:
                    known[y], found = False, found + 1
    return found


@kernel
def _constant_lines(image: Any, valid: Any) -> Any:
    height, width = image.shape
    rows, columns = np.empty(height, np.bool_), np.empty(width, np.bool_)
    for y in range(height):
        rows[y] = _is_constant(image, valid, y * width, 1, width)
    for x in range(width):
        columns[x] = _is_constant(image, valid, x, width, height)
    return rows, columns


@helper
def _is_constant(image: Any, valid: Any, start: int, stride: int, length: int) -> bool:
    """Whether a line has one value, on more pixels than a block has."""
    line, known = pointer(image, start), pointer(valid.view(np.uint8), start)
    value, count = line[0], 0
    for i in range(length):
        if known[i * stride]:
            if count and line[i * stride] != value:
                return False
            value, count = line[i * stride], count + 1
    return count > BLOCK


@kernel
def _take_clusters(image: Any, valid: Any, masked: bool, noise: float, jump: Any) -> int:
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
                    count = _defect_at(image, valid, y, x, noise, around, members)
                    for i in range(count):
                        valid[members[i, 0], members[i, 1]] = False
                    found += count > 0
                    masked |= count > 0
    return found


@inlined
def _screen(image: Any, valid: Any, masked: bool, y: int, jump: Any, flags: Any) -> None:
    """Flag the pixels of a row that `_is_peak` may hold for, a vector at a time."""
    (height, width), kind = image.shape, image.dtype.type
    out, row = pointer(flags, 0), pointer(image, y * width)
    up, down = width if y == 0 else -width, -width if y == height - 1 else width
    for x in range(1, width - 1):
        out[x] = _jumps(kind, row[x], row[x - 1], row[x + 1], row[x + up], row[x + down], jump)
    for x, inner in (0, 1), (width - 1, width - 2):
        out[x] = masked | _jumps(
            kind, row[x], row[inner], row[inner], row[x + up], row[x + down], jump
        )
    if masked:
        known = pointer(valid, y * width)
        for x in range(1, width - 1):
            whole = known[x - 1] & known[x + 1] & known[x + up] & known[x + down]
            out[x] = (out[x] | whole ^ 1) & known[x]


@inlined
def _jumps(kind: Any, c: Any, left: Any, right: Any, up: Any, down: Any, jump: Any) -> bool:
    low, high = max(min(left, right), min(up, down)), min(max(left, right), max(up, down))
    hot = (c >= max(left, right, up, down)) & (kind(c - low) > jump)
    return hot | (c <= min(left, right, up, down)) & (kind(high - c) > jump)


@inlined
def _at(image: Any, valid: Any, y: int, x: int) -> float:
    """A pixel's value, or NaN if it has none or is outside the frame."""
    inside = 0 <= y < image.shape[0] and 0 <= x < image.shape[1]
    return np.float64(image[y, x]) if inside and valid[y, x] else np.nan


@inlined
def _is_peak(image: Any, valid: Any, y: int, x: int, least: float) -> bool:
    """Whether no 4-neighbour is further out, and on each axis with data one is well behind."""
    c = np.float64(image[y, x])
    left, right = c - _at(image, valid, y, x - 1), c - _at(image, valid, y, x + 1)
    up, down = c - _at(image, valid, y - 1, x), c - _at(image, valid, y + 1, x)
    for sign in (1.0, -1.0):
        a, b, d, e = sign * left, sign * right, sign * up, sign * down
        passed = a < 0 or b < 0 or d < 0 or e < 0
        if not (passed or np.fmax(a, b) <= least or np.fmax(d, e) <= least):
            return True
    return False


@helper
def _defect_at(
    image: Any, valid: Any, y: int, x: int, noise: float, around: Any, members: Any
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
    for i in range(count):
        around[i] = abs(around[i] - level)
    peak, sigma = image[y, x] - level, max(1.48 * _median(around, count), noise)
    if not abs(peak) > STANDS_OUT * sigma:
        return 0
    members[0, 0], members[0, 1] = y, x
    size = _grow(image, valid, level, peak, STANDS_OUT * sigma, members)
    stuck = size <= BLOCK and abs(peak) > FAR_OUT * sigma
    for i in range(size):
        stuck &= image[members[i, 0], members[i, 1]] == image[y, x]
    if size > CLUSTER and not stuck:
        return 0
    contrast, skirt, sides = _skirt(image, valid, level, members, size, size > CLUSTER)
    error = SURE * sigma * np.sqrt(1 / sides + 1 / count)
    sharp = skirt + error < SPREAD * contrast and abs(skirt) < max(error, CROSSTALK * contrast)
    return size if sharp else 0


@helper
def _median(values: Any, count: int) -> float:
    """The lower median of the first few values, by ranking each without a branch."""
    value, best = pointer(values, 0), np.inf
    for i in range(count, AROUND):
        value[i] = np.inf
    for i in range(count):
        rank = 0
        for j in range(AROUND):
            rank += value[j] <= value[i]
        best = min(best, value[i] if 2 * rank >= count else np.inf)
    return best


@inlined
def _is_member(members: Any, size: int, y: int, x: int) -> bool:
    found = False
    for i in range(size):
        found |= (members[i, 0] == y) & (members[i, 1] == x)
    return found


@helper
def _grow(image: Any, valid: Any, level: float, peak: float, out: float, members: Any) -> int:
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
def _skirt(image: Any, valid: Any, level: float, members: Any, size: int, block: bool) -> Any:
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
                contrast, skirt, sides = (
                    contrast + abs(own),
                    skirt + np.sign(own) * beside,
                    sides + 1,
                )
    return contrast / sides, skirt / sides, sides
