"""The metrics that need targets, in plain SciPy and scikit-image, one whole-frame mask at a time.

A method with the argument `mask` is a metric of each target.
"""

from functools import cached_property
from itertools import groupby

import numpy as np
from scipy import ndimage, sparse, special, stats
from skimage.measure import block_reduce
from skimage.morphology import thin

from .plain import ANGLES, SQUARE, Plain, entropy, known, mean, pairs, ratio, std


def grown(mask):
    return ndimage.binary_dilation(mask, SQUARE)


def bounds(mask):
    return ndimage.find_objects(mask.astype(int))[0]


def size(mask):
    return mask[bounds(mask)].shape


def below(samples, value):
    samples = known(samples)
    lower = (samples < value) & ~np.isclose(samples, value, rtol=1e-9, atol=1e-12)
    return np.nan if np.isnan(value) else mean(lower)


class PlainTargets(Plain):
    def __init__(self, image, masks, labels=None):
        super().__init__(image, labels)
        self.masks = [mask & self.valid for mask in masks if (mask & self.valid).any()]
        self.union = np.any([np.zeros(image.shape, bool), *self.masks], axis=0)
        self.background = self.valid & ~self.union
        if self.masks:
            self.side = 2 * int(np.ceil(np.median([max(size(mask)) for mask in self.masks])))

    def rectangle(self, top, left, bottom, right):
        mask = np.zeros(self.f.shape, bool)
        mask[max(top, 0) : bottom, max(left, 0) : right] = True
        return mask

    def box(self, mask, margin=0):
        (rows, columns), (dy, dx) = bounds(mask), (margin * -(-n // 2) for n in size(mask))
        return self.rectangle(
            rows.start - dy, columns.start - dx, rows.stop + dy, columns.stop + dx
        )

    def ring(self, mask):
        return self.f[self.box(mask, 1) & ~self.box(mask) & self.background]

    def probes(self, h, w):
        tops, lefts = (
            range(0, length - n + 1, -(-n // 2))
            for length, n in zip(self.f.shape, (h, w), strict=True)
        )
        windows = (self.rectangle(y, x, y + h, x + w) for y in tops for x in lefts)
        return [w for w in windows if not self.union[w].any() and self.valid[w].mean() > 0.5]

    def gtp(self, feature, mask):
        return below([feature(p) for p in self.probes(*size(mask))], feature(self.box(mask)))

    def moments(self, mask, boxed=True):
        inside, ring = self.f[self.box(mask) if boxed else mask], self.ring(mask)
        return mean(inside) - mean(ring), std(inside), std(ring)

    def target_contrast(self, mask):
        return abs(mean(self.f[mask]) - mean(self.f[grown(mask) & ~mask & self.background]))

    def tir(self, mask):
        delta, _, ring = self.moments(mask)
        return ratio(delta, ring)

    def tbir(self, mask):
        delta, inside, ring = self.moments(mask)
        return ratio(delta, np.sqrt(inside * ring))

    def tir_squared(self, mask):
        return self.tir(mask) ** 2

    def tbir_squared(self, mask):
        return self.tbir(mask) ** 2

    def tir_new(self, mask):
        delta, inside, ring = self.moments(mask)
        return ratio(delta, np.hypot(inside, ring))

    def scr(self, mask):
        return ratio(abs(mean(self.f[mask]) - mean(self.ring(mask))), std(self.ring(mask)))

    def rss_contrast(self, mask):
        return np.hypot(*self.moments(mask, boxed=False)[:2])

    def doyle_contrast(self, mask):
        delta, inside, ring = self.moments(mask, boxed=False)
        return np.hypot(delta, inside - ring)

    def waldman_clutter(self, mask, fold=False):
        values, pixels = [], set(zip(*np.nonzero(mask), strict=True))
        for angle, (dy, dx) in ANGLES.items():
            steps = range(1, min(mask.shape) // 2 + 1)
            spread = np.array([self.cooccurrence_spread(s, angle) for s in steps])
            if not known(spread).size:
                return np.nan
            knee = np.argmax(spread >= 0.9 * np.nanmax(spread))
            rays = ([(y + k * dy, x + k * dx) in pixels for k in range(99)] for y, x in pixels)
            share = (knee + 1) / max(len([*next(groupby(ray))[1]]) for ray in rays)
            values.append((min(share, 1 / share) if fold else share) * spread[knee])
        return np.mean(values)

    def gtp_contrast(self, mask):
        return self.gtp(self.target_contrast, mask)

    def gtp_brightest_pixel(self, mask):
        return below(self.f[self.background], self.f[mask].max())

    def target_entropy(self, mask):
        return entropy(self.q[mask])

    def target_std(self, mask):
        return std(self.f[mask])

    def clutter_area(self):
        levels = known([abs(self.tir(mask)) for mask in self.masks])
        if not levels.size:
            return np.nan
        h, w = np.ceil(np.median([size(mask) for mask in self.masks], axis=0)).astype(int)
        return mean(known([abs(self.tir(p)) for p in self.probes(h, w)]) > np.median(levels))

    def distribution_overlap(self, mask, maps=None, bins=32):
        points = np.stack(maps or [self.f], axis=-1)
        usable = ~np.isnan(points).any(axis=-1)
        sides = points[mask & usable], points[self.background & usable]
        if not all(map(len, sides)):
            return np.nan
        edges = np.histogramdd(np.concatenate(sides), bins)[1]
        return np.minimum(*(np.histogramdd(side, edges)[0] / len(side) for side in sides)).sum()

    def ks_statistic(self, mask):
        if not self.background.any():
            return np.nan
        with np.errstate(all="ignore"):
            return stats.ks_2samp(self.f[mask], self.f[self.background], method="asymp").statistic

    def entropy_ratio(self, mask):
        return ratio(self.target_entropy(mask), entropy(self.q[self.background]))

    def target_structure_similarity(self, mask):
        box = self.f[self.box(mask)]
        a, span = known(box), 255 if self.image.dtype == np.uint8 else np.ptp(self.pixels)
        c1, c2, found = (0.01 * span) ** 2, (0.03 * span) ** 2, []
        nearest = ndimage.distance_transform_edt(~self.valid, None, False, return_indices=True)
        filled = self.f[tuple(nearest)]
        for probe in self.probes(*size(mask)) if span else []:
            b = filled[probe][~np.isnan(box)]
            covariance = np.mean((a - a.mean()) * (b - b.mean()))
            luminance = (2 * a.mean() * b.mean() + c1) / (a.mean() ** 2 + b.mean() ** 2 + c1)
            found.append(luminance * (2 * covariance + c2) / (a.var() + b.var() + c2))
        return np.sqrt(mean(np.square(found)))

    def target_edge_mean(self, mask):
        return mean(self.e[mask])

    def pooled_target_edge_mean(self):
        return mean(self.e[self.union])

    def target_edge_std(self, mask):
        return std(self.e[mask])

    def gtp_edge_strength(self, mask):
        return self.gtp(self.target_edge_mean, mask)

    @cached_property
    def thin(self):
        return thin(self.edges)

    def acl(self, area):
        inside, angle = self.thin & area, np.degrees(np.arctan2(*self.gradient))
        number, links = np.cumsum(inside).reshape(inside.shape) - 1, []
        for step in ANGLES.values():
            turn = abs((np.subtract(*pairs(angle, *step)) + 180) % 360 - 180)
            linked = np.logical_and(*pairs(inside, *step)) & (turn < 50)
            links.append([end[linked] for end in pairs(number, *step)])
        i, j = np.concatenate(links, axis=1)
        graph = sparse.coo_array((np.ones(i.size), (i, j)), (inside.sum(),) * 2)
        return ratio(inside.sum(), sparse.csgraph.connected_components(graph, directed=False)[0])

    def target_acl(self, mask):
        return self.acl(grown(mask))

    def gtp_acl(self, mask):
        return self.gtp(lambda window: np.nan_to_num(self.target_acl(window)), mask)

    def acl_ratio(self, mask):
        return self.target_acl(mask) / self.acl(True)

    def chi2_connectivity(self, mask, i=2):
        connected = ndimage.correlate(self.thin * 1, SQUARE * 1, mode="constant") == i + 1
        p, near = mean(connected[self.thin & ~grown(self.union)]), self.thin & grown(mask)
        return ratio((connected[near].sum() - near.sum() * p) ** 2, near.sum() * p * (1 - p))

    def edge_label_entropy(self):
        p = ndimage.correlate(self.union * 1, SQUARE * 1, mode="nearest")[self.clear_edges] / 9
        total = (special.entr(p) + special.entr(1 - p)).sum() / np.log(2)
        return total if known(self.e).size else np.nan

    def pixels_on_target(self, mask):
        return mask.sum()

    def mean_pixels_on_target(self):
        return mean([mask.sum() for mask in self.masks])

    def max_pixels_on_target(self):
        return max((mask.sum() for mask in self.masks), default=np.nan)

    cells_on_target = pixels_on_target
    mean_cells_on_target, max_cells_on_target = mean_pixels_on_target, max_pixels_on_target

    def aspect_ratio(self, mask):
        return np.divide(*size(mask))

    def perimeter_squared_over_area(self, mask, cell=(1, 1)):
        blocks = block_reduce(mask * 1.0, cell, np.mean) >= 0.5
        return ratio((blocks & ~ndimage.binary_erosion(blocks)).sum() ** 2, blocks.sum())
