"""A search for slices with too many errors, in which the evidence is counted in clips.

Each clip contributes the covariance of its errors with being in the slice. A slice's `evidence` is
the sum of these over its standard error. It is held against the highest that any slice of the
search reaches when whole clips' contributions have their signs flipped at random.

Flipping alone is misled by skew: where most clips are a little worse than the mean and a few far
better, many slices hold only the former. So the standard error is the larger of the one that the
contributions show, and the one that random effects of clips and tracks would give.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .conditions import Quantity

Floats = NDArray[np.floating]
MOST_CLUSTERS = 128  # more clips than this are joined with their neighbours
MOST_PAIRS = 200_000  # of conditions, beyond which their edges are thinned
FEWEST_MEMBERS = 10
PAIR_PENALTY = 1.05  # by how much a pair of conditions must explain more than a single one


class Slice(NamedTuple):
    conditions: list[tuple[Quantity, int]]
    evidence: float

    @property
    def members(self) -> NDArray[np.bool_]:
        meets = [(each.holds[number] > 0)[each.bins] for each, number in self.conditions]
        return np.logical_and.reduce(meets)


class Sample:
    """The errors of some targets or frames, by cluster. Long clips weigh little more than short."""

    def __init__(self, errors: Floats, clusters: NDArray[np.intp], rows: NDArray[np.intp]) -> None:
        self.rows = rows[np.argsort(errors[rows] == 0, kind="stable")]  # those with errors first
        errors = errors[self.rows]
        self.errors = errors[errors > 0]
        used, self.clusters = np.unique(clusters[self.rows], return_inverse=True)
        self.sizes, self.sums = np.bincount(self.clusters), np.bincount(self.clusters, errors)
        means, spare = self.sums / self.sizes, errors.size - used.size
        within = ((errors - means[self.clusters]) ** 2).sum() / spare if spare else errors.var()
        self.within = max(within, 1e-6 * errors.var())
        self.between = max(means.var() - (self.within / self.sizes).mean(), 0)
        self.weights = 1 / (self.within + self.sizes * self.between)
        self.mean = self.weights @ self.sums / (self.weights @ self.sizes)
        self._bins: dict[str, NDArray[np.uint8]] = {}

    def judge(self, quantities: tuple[Quantity, ...]) -> tuple[Floats, Floats, Floats]:
        """For each slice by these quantities: evidence, effect, and each cluster's contribution."""
        inside, errors = self._counts(quantities)
        weights, sizes = self.weights, self.sizes
        share = (inside @ weights / (sizes @ weights))[:, None]
        parts = weights * (errors - self.mean * inside - share * (self.sums - self.mean * sizes))
        modelled = self._variance(inside, errors, share)
        shown, total, members = np.einsum("ij,ij->i", parts, parts), parts.sum(1), inside.sum(1)
        tested = (np.minimum(members, sizes.sum() - members) >= FEWEST_MEMBERS) & (shown > 0)
        is_worse = tested & (errors.sum(1) * sizes.sum() > members * self.sums.sum())
        with np.errstate(invalid="ignore", divide="ignore"):
            evidence = np.where(is_worse, total / np.sqrt(np.maximum(shown, modelled)), 0)
            effect = total / np.sqrt(share * (1 - share)).ravel()
        return evidence, effect, parts[tested] / np.sqrt(shown[tested, None])

    def _variance(self, inside: Floats, errors: Floats, share: Floats) -> Floats:
        """Of each slice's total, by random effects of single members, of clusters, and of groups.

        A group is a slice's part of a cluster, such as one track. Its effect is estimated from all
        of these slices together.
        """
        mixed = inside * (1 - inside / self.sizes)
        excess = (errors - inside * (self.sums / self.sizes)) ** 2 - self.within * mixed
        damping, pairs = 1 / (1 + mixed) ** 2, mixed**2
        of_groups = np.vdot(excess, damping).clip(0) / np.vdot(pairs, damping).clip(1e-9)
        of_clusters = self.between + self.within / self.sizes
        each = self.within * mixed + of_groups * pairs
        each += of_clusters * (inside - share * self.sizes) ** 2
        return each @ self.weights**2

    def _counts(self, quantities: tuple[Quantity, ...]) -> Iterator[Floats]:
        """The members and the errors, as (slice, cluster)."""
        cells, shape = np.zeros(1, np.uint16), [each.holds.shape[1] for each in quantities]
        for each, count in zip(quantities, shape, strict=True):
            if each.name not in self._bins:
                self._bins[each.name] = each.bins[self.rows]
            cells = cells * count + self._bins[each.name]
        keys = cells * np.int32(self.sizes.size) + self.clusters
        length = int(np.prod(shape)) * self.sizes.size
        for some, weights in (keys, None), (keys[: self.errors.size], self.errors):
            counts = np.bincount(some, weights, length).reshape(*shape, -1).astype(float)
            for axis, each in enumerate(quantities):
                counts = np.tensordot(each.holds, counts, (1, axis)).swapaxes(0, axis)
            yield counts.reshape(-1, self.sizes.size)


class Search:
    """All slices by one or two of the quantities, for one kind of error."""

    def __init__(self, errors: Floats, clips: NDArray[np.intp], quantities: list[Quantity]) -> None:
        """`clips` count from 0, and `errors` are not all alike."""
        self.errors, self.clips = errors, clips
        self.clusters = clips * min(clips.max() + 1, MOST_CLUSTERS) // (clips.max() + 1)
        quantities = [each for each in quantities if each.words]
        for step in 1, 2, 3, 4:
            pairs = list(combinations([each.coarse(step) for each in quantities], 2))
            if sum(len(a.words) * len(b.words) for a, b in pairs) <= MOST_PAIRS:
                break
        self.families = [*((each,) for each in quantities), *pairs]
        self.evidence: list[Floats] = []
        self.effects: list[Floats] = []

    def run(self, resamples: int, random: np.random.Generator) -> Floats:
        """Judge each slice, and return the highest evidence that chance gives in each resample."""
        sample = Sample(self.errors, self.clusters, np.arange(self.errors.size))
        signs = random.choice(np.array([-1, 1], "f4"), (sample.sizes.size, resamples))
        highest = np.zeros(resamples)
        for family in self.families:
            evidence, effect, parts = sample.judge(family)
            self.evidence.append(evidence)
            self.effects.append(effect)
            highest = np.maximum(highest, (parts.astype("f4") @ signs).max(axis=0, initial=0))
        return highest

    def worst(self, bar: float) -> Iterator[Slice]:
        """The slices whose evidence exceeds `bar`, and still does without those before them."""
        left = np.ones(self.errors.size, bool)
        standing = {n: e for n, e in enumerate(self.evidence) if (e > bar).any()}
        effects = dict(enumerate(self.effects))
        while standing:
            merits = {
                n: np.where(e > bar, effects[n], 0) / PAIR_PENALTY ** len(self.families[n])
                for n, e in standing.items()
            }
            best = max(merits, key=lambda n: merits[n].max())
            found = Slice(self._conditions(best, at := merits[best].argmax()), standing[best][at])
            yield found
            left &= ~found.members
            if not np.ptp(self.errors[left]):
                return
            sample = Sample(self.errors, self.clusters, np.flatnonzero(left))
            for n, before in standing.items():
                evidence, effects[n], _ = sample.judge(self.families[n])
                standing[n] = np.minimum(before, evidence)
                for at in np.flatnonzero(standing[n] > bar):
                    standing[n][at] *= not _is_restated(found.conditions, self._conditions(n, at))
            standing = {n: e for n, e in standing.items() if (e > bar).any()}

    def _conditions(self, family: int, at: np.intp) -> list[tuple[Quantity, int]]:
        quantities = self.families[family]
        numbers = np.unravel_index(at, [len(each.words) for each in quantities])
        return list(zip(quantities, map(int, numbers), strict=True))


def _is_restated(*slices: list[tuple[Quantity, int]]) -> bool:
    """Whether one of two slices only moves the other's edges, or adds or drops a condition."""
    a, b = ({each.topic(number) for each, number in conditions} for conditions in slices)
    return a <= b or b <= a
