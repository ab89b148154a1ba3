"""The rules of docs/defects.md, one pixel and one line at a time."""

from itertools import groupby, product
from statistics import median_high, median_low

import numpy as np
from scipy import ndimage

SIDES = (0, 1), (0, -1), (1, 0), (-1, 0)


def defects(image, valid):
    """A mask of the defective pixels."""
    f = np.where(valid, image, np.nan).astype(float)
    if min(f.shape) >= 5:
        noise, jump = yardsticks(f)
        while sum(map(drop_rows, (f, f.T), (levels(f), levels(f.T)), (jump, jump))):
            pass
        f = np.pad(f, 12, constant_values=np.nan)
        for y, x in np.argwhere(~np.isnan(f)):
            if is_peak(f, y, x, jump):
                f[cluster(f, y, x, noise, jump)] = np.nan
        f = f[12:-12, 12:-12]
    return valid & np.isnan(f)


def known(values):
    return values[~np.isnan(values)]


def yardsticks(f):
    i, (height, width) = np.arange(1024), f.shape
    y, x = i * height // 1024, i * 633 % 1024 * (width - 1) // 1024
    steps = abs(f[y, x] - f[y, x + 1])
    if np.isnan(steps).all():
        return np.inf, np.inf
    noise = step = median_high(known(steps))
    if step == 0:
        every = abs(np.append(np.diff(f, axis=0), np.diff(f, axis=1)))
        step = every[every > 0].min(initial=np.inf)
        noise = step / np.sqrt(12)
    sample = np.sort(f[y, x][~np.isnan(steps)])
    span = np.ptp(sample[sample.size // 50 : sample.size - sample.size // 50])
    return noise, np.clip(span / 5, 10 * step, 32 * step)


def levels(f):
    rows = [known(row) for row in f]
    return [row[0] if row.size >= 10 and not np.ptp(row) else None for row in rows]


def drop_rows(f, levels, jump):
    found = False
    for level, band in groupby(range(len(f)), levels.__getitem__):
        if level is None or len(band := list(band)) > 2:
            continue
        sides = [y for y in (band[0] - 1, band[-1] + 1) if 0 <= y < len(f)]
        if any(levels[y] is not None and abs(levels[y] - level) <= jump for y in sides):
            continue
        steps = [known(pair) - level for pair in f[sides].T if known(pair).size]
        if any(sum((sign * s > jump).all() for s in steps) > len(steps) / 2 for sign in (1, -1)):
            f[band], found = np.nan, True
    return found


def is_peak(f, y, x, jump):
    axes = known(f[y, x] - f[y, [x - 1, x + 1]]), known(f[y, x] - f[[y - 1, y + 1], x])
    return not np.isnan(f[y, x]) and any(
        all((sign * a).min() >= 0 and (sign * a).max() > jump for a in axes if a.size)
        for sign in (1, -1)
    )


def cluster(f, y, x, noise, jump):
    none = np.zeros(f.shape, bool)
    around = known(np.delete(f[y - 2 : y + 3, x - 2 : x + 3], 12))
    if around.size < 5:
        return none
    level = median_low(around)
    sigma, contrast = max(1.48 * median_low(abs(around - level)), noise), f - level
    if abs(peak := contrast[y, x]) <= 8 * sigma:
        return none
    pieces, _ = ndimage.label(
        (contrast / peak > 0.25) | (-np.sign(peak) * contrast > 25 * jump), np.ones((3, 3))
    )
    members = pieces == pieces[y, x]
    block = members.sum() > 3
    at_an_end = np.isin(f[y, x], [0, 1023, 4095, 16383, 65535]) and not np.ptp(f[members])
    far_out, alike = abs(peak) > 25 * jump, abs(f[members] - f[y, x]).max() <= 3 * noise
    if not (members.sum() <= 9 and at_an_end and far_out if block else far_out or alike):
        return none
    pairs = [
        (abs(contrast[i, j]), np.sign(contrast[i, j]) * contrast[i + dy, j + dx])
        for (i, j), (dy, dx) in product(np.argwhere(members), SIDES)
        if not (np.isnan(f[i + dy, j + dx]) or members[i + dy, j + dx])
        and (block or not members[i - dy, j - dx])
    ]
    if not pairs:
        return none
    own, skirt = np.mean(pairs, axis=0)
    error = 3 * sigma * np.sqrt(1 / len(pairs) + 1 / around.size)
    return members if skirt + error < 0.13 * own and abs(skirt) < max(error, 0.02 * own) else none
