"""The metrics that need no targets, in plain NumPy, SciPy and scikit-image.

These are the tests' reference and the benchmark's peer. Each method is a metric of the same name.
"""

from functools import cached_property

import numpy as np
from scipy import ndimage, sparse, special, stats
from skimage.feature import graycomatrix
from skimage.util import view_as_windows

SQUARE = np.ones((3, 3), bool)
ANGLES = {0: (0, 1), 45: (-1, 1), 90: (1, 0), 135: (1, 1)}


def ratio(a, b):
    with np.errstate(all="ignore"):
        return np.where(b == 0, np.nan, np.divide(a, b))[()]


def known(values):
    values = np.asarray(values, float)
    return values[~np.isnan(values)]


def mean(values, weights=1.0):
    values = np.asarray(values, float)
    weights = np.where(np.isnan(values), 0, weights)
    return ratio(np.nansum(values * weights), weights.sum())


def std(values):
    values = known(values)
    return np.nan if not values.size else values.std() if np.ptp(values) else 0.0


def entropy(levels):
    return stats.entropy(np.bincount(levels), base=2) if levels.size else np.nan


def pairs(image, dy, dx):
    """The first and second pixels of all pairs that lie (dy, dx) apart, for dx ≥ 0."""
    height, width = max(image.shape[0] - abs(dy), 0), max(image.shape[1] - dx, 0)
    return image[max(-dy, 0) :][:height, :width], image[max(dy, 0) :, dx:][:height, :width]


def neighbours(image):
    """Both pixels of all 4-neighbour pairs."""
    sides = zip(pairs(image, 0, 1), pairs(image, 1, 0), strict=True)
    return [np.concatenate([across.ravel(), down.ravel()]) for across, down in sides]


class Plain:
    def __init__(self, image, labels=None, side=6):
        self.image, self.side = image, side
        self.valid = self.background = np.isfinite(image)
        self.f = np.where(self.valid, image, np.nan).astype(float)
        self.pixels = self.f[self.valid]
        self.labels = None if labels is None else labels * self.valid

    @cached_property
    def q(self):
        if self.image.dtype == np.uint8:
            return self.image
        low, span = self.pixels.min(), np.ptp(self.pixels) or 1
        return np.nan_to_num(np.floor(256 * (self.f - low) / span)).clip(0, 255).astype(np.uint8)

    @cached_property
    def gradient(self):
        return [ndimage.sobel(self.f, axis, mode="nearest") for axis in (0, 1)]

    @cached_property
    def e(self):
        touched = ndimage.maximum_filter(~self.valid, 3)
        return np.where(touched, np.nan, np.hypot(*self.gradient) / 8)

    @cached_property
    def edges(self):
        return self.e > mean(self.e) + std(self.e)

    @cached_property
    def clear_edges(self):
        blocks = view_as_windows(self.f, 2, 3) if min(self.f.shape) > 1 else np.empty((0, 2, 2))
        twists = abs(known((blocks * [[1, -1], [-1, 1]]).sum(axis=(-2, -1))))
        floor = 0
        if twists.size >= 100:
            sigma = np.quantile(twists, 0.5, method="higher") / 2 / 0.6745
            rounding = 0.6 if self.image.dtype.kind in "iu" and np.ptp(self.pixels) > 1 else 0
            floor = max(4 * sigma * np.sqrt(12) / 8, rounding)
        return self.edges & (self.e > floor)

    @cached_property
    def centred(self):
        return np.nan_to_num(self.f - self.pixels.mean())

    def gray_std(self):
        return std(self.pixels)

    def gray_entropy(self):
        return entropy(self.q[self.valid])

    def gray_uniformity(self):
        residue = known(self.f - ndimage.correlate(self.f, SQUARE / 9, mode="nearest"))
        return -(residue**2).sum() if residue.size else np.nan

    def snr_map(self, window=(21, 31), hole=(7, 11)):
        def ring(image):
            outer, inner = (
                ndimage.uniform_filter(image, size, mode="constant") * np.prod(size)
                for size in (window, hole)
            )
            return outer - inner

        count = np.rint(ring(self.valid * 1.0))
        mu = ratio(ring(self.centred), count)
        variance = ratio(ring(self.centred**2), count) - mu**2
        variance[~self.valid | (variance <= 1e-11 * np.ptp(self.pixels) ** 2)] = np.nan
        return ratio(abs(self.centred - mu), np.sqrt(variance) * (np.ptp(self.pixels) > 0))

    def snr_in(self):
        return np.fmax.reduce(self.snr_map(), axis=None)

    def log_arrangements(self):
        if self.pixels.min() < 0:
            return np.nan
        return special.gammaln(self.pixels.sum() + 1) - special.gammaln(self.pixels + 1).sum()

    def conspicuousness(self, q=None):
        dots, q = self.pixels, self.pixels.sum() if q is None else q
        if dots.min() < 0 or q == 0:
            return np.nan
        return special.xlogy(dots, dots.size * dots / q).sum() / q

    def conspicuousness_c1(self):
        return self.conspicuousness()

    def conspicuousness_c2(self):
        return self.conspicuousness(self.pixels.size)

    def conspicuousness_c2_local(self):
        if self.pixels.min() < 0:
            return np.nan
        shifted = view_as_windows(np.pad(self.f, 1, "edge"), self.f.shape)
        rms = np.sqrt(sum((self.f - shifted[i]) ** 2 for i in np.ndindex(3, 3)) / 8)
        return mean(special.xlogy(rms, rms))

    def cooccurrence_diagonal_spread(self):
        levels = np.where(self.valid, self.q, np.uint16(256))
        matrix = graycomatrix(levels, [1], [0, np.pi / 2], 257).sum(axis=(2, 3))
        weights, level = np.diag(matrix)[:256], np.arange(256)
        return np.sqrt(mean((level - mean(level, weights)) ** 2, weights))

    def cooccurrence_spread(self, step=1, angle=0):
        a, b = pairs(np.where(self.background, self.q, np.nan), *step * np.array(ANGLES[angle]))
        return mean(abs(a - b))

    def busyness(self, threshold=None):
        t = self.pixels.mean() if threshold is None else threshold
        a, b = neighbours(np.where(self.valid, self.f >= t, np.nan))
        return mean(abs(a - b)) / 2

    def edge_density(self):
        return ratio(self.clear_edges.sum(), known(self.e).size)

    def edge_information(self):
        z, k = known(self.e).size, self.clear_edges.sum()
        return -(np.log(z + 1) + special.betaln(k + 1, z - k + 1)) / np.log(2) if z else np.nan

    def edge_strength_ratio(self):
        mu, square = (ndimage.uniform_filter(self.centred**k, 9, mode="nearest") for k in (1, 2))
        varies = ndimage.maximum_filter(self.centred, 9) > ndimage.minimum_filter(self.centred, 9)
        used = varies & ~ndimage.maximum_filter(~self.valid, 9)
        return mean(self.e[used] ** 2 / (square - mu**2)[used])

    def cells(self, image):
        """A row for each cell that is mostly on data."""
        if min(image.shape) < self.side:
            return np.empty((0, 1))
        rows = view_as_windows(image, self.side, self.side).reshape(-1, self.side**2)
        return rows[np.isnan(rows).mean(axis=1) < 0.5]

    def schmieder_weathersby(self):
        return np.sqrt(mean(np.nanvar(self.cells(self.f), axis=1)))

    def probability_of_edge(self):
        shares = np.nanmean(self.cells(self.clear_edges + 0 * self.e), axis=1)
        return np.sqrt(mean(shares**2)) * self.side**2

    @cached_property
    def regions(self):
        """Each pixel's region from 0, or -1; and each region's area, mean and variance."""
        names, area = np.unique(self.labels[self.labels > 0], return_counts=True)
        index = np.where(self.labels > 0, np.searchsorted(names, self.labels), -1)
        inside, f = index[index >= 0], self.f[index >= 0]
        mu = np.bincount(inside, f) / area
        return index, area, mu, np.bincount(inside, (f - mu[inside]) ** 2) / area

    @cached_property
    def adjacent(self):
        """Each pair of adjacent regions, and the number of pixel pairs across their border."""
        a, b = np.sort(neighbours(self.regions[0]), axis=0)
        across, n = (a != b) & (a >= 0), self.regions[1].size
        keys, length = np.unique(a[across] * n + b[across], return_counts=True)
        return *np.divmod(keys, n), length

    def contrast(self, i, j):
        mu = self.regions[2]
        return ratio(abs(mu[i] - mu[j]), abs(mu[i] + mu[j]))

    @cached_property
    def contrasts(self):
        index, area = self.regions[:2]
        pixel = np.concatenate(neighbours(np.arange(index.size).reshape(index.shape)))
        own, other = index.ravel()[pixel], np.concatenate(neighbours(index)[::-1])
        keys = np.sort((other * index.size + pixel)[(own != other) & (own >= 0) & (other >= 0)])
        j, pixel = np.divmod(keys[np.diff(keys, prepend=-1) > 0], index.size)
        total = np.bincount(j, self.contrast(index.ravel()[pixel], j), area.size)
        return ratio(total, np.bincount(j, minlength=area.size))

    def region_nonuniformity(self):
        index, area, _, variance = self.regions
        return ratio(area @ variance, area.sum() * np.ptp(self.f[index >= 0]) ** 2 / 2)

    def region_uniformity(self):
        return 1 - self.region_nonuniformity()

    def region_pair_contrast(self):
        return mean(self.contrast(*self.adjacent[:2]))

    def region_contrast(self):
        return mean(self.contrasts)

    def global_region_contrast(self):
        return mean(self.contrasts, self.regions[1])

    line_contrast = hybrid_line_contrast = region_pair_contrast

    def regional_line_contrast(self):
        return mean(self.contrast(*self.adjacent[:2]), self.adjacent[2])

    @cached_property
    def structure(self):
        if not np.ptp(self.pixels):
            return np.nan, np.nan, np.nan
        mu, (i, j, _) = self.regions[2], self.adjacent
        bins = np.floor(8 * (mu - self.pixels.min()) / np.ptp(self.pixels)).clip(0, 7).astype(int)
        n, related = np.bincount(bins, minlength=8), abs(bins[i] - bins[j]) <= 1
        i, j = i[related], j[related]
        graph = sparse.coo_array((np.ones(i.size), (i, j)), (mu.size, mu.size))
        count, sets = sparse.csgraph.connected_components(graph, directed=False)
        b = 2 * np.bincount(sets[i], minlength=count)
        u = np.bincount(np.unique(sets * 8 + bins) // 8)
        inter = (abs(u[:, None] - u) / (1 + abs(b[:, None] - b))).sum() / count
        return 1 - n.var() / n.mean() ** 2, np.mean(b / np.bincount(sets) ** 2), inter

    def structural_variance(self):
        return self.structure[0]

    def intraset_entropy(self):
        return self.structure[1]

    def interset_entropy(self):
        return self.structure[2]

    def structural_entropy(self):
        return sum(self.structure)
