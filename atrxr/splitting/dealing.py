"""Dealing whole groups into sets, so that each set gets its share of everything.

A group is a row of traits: its frames, its part of each class, and so on. The cost of a deal is the
sum over the sets of |traits held|² / share, which is least when each holds its share of each trait.
The largest groups are dealt first, each where it costs least, and swaps then improve on that.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from ..video.linking import Whole

Floats = NDArray[np.float64]

LEVELS = 10  # of difficulty, with equally many frames
OF_FRAMES, OF_LEVELS, OF_KINDS = 8, 4, 2  # the weights of the traits in the cost
LACKING, EMPTY, LOPSIDED = 3, 1e6, 1e4  # a set lacks a kind; is empty; is beyond the tolerance
SAMPLE, SWAPS = 150, 60  # the groups among which a round swaps, and its most swaps
ROUNDS = 6
TRIES, DEALT = 40, 2000  # the most deals, and groups in all of them: many even out by themselves


def deal(
    groups: Whole, hardness: Floats, kinds: csr_array, shares: Floats, tolerance: float, seed: int
) -> Whole:
    """A set for each group, given each frame's group, hardness, and count of each kind of thing."""
    members = csr_array((np.ones(groups.size), (groups, np.arange(groups.size))))
    dealer = _Dealer(members, hardness, members @ kinds, shares, tolerance)
    rng = np.random.default_rng(seed)
    deals = []
    for turn in range(np.clip(DEALT // members.shape[0], 1, TRIES)):
        at_random = turn % 2  # few groups may fit together in only one way
        sets = rng.choice(shares.size, members.shape[0]) if at_random else dealer.first_deal(rng)
        for _ in range(ROUNDS if sets.size > SAMPLE else 1):
            dealer.improve(sets, dealer.sample(sets, rng))
        deals.append(sets)
    return min(deals, key=dealer.cost)


class _Dealer:
    def __init__(
        self,
        members: csr_array,
        hardness: Floats,
        kinds: csr_array,
        shares: Floats,
        tolerance: float,
    ) -> None:
        self.shares, self.tolerance = shares, tolerance
        self.sizes = members.sum(axis=1) / members.shape[1]
        kinds = kinds[:, kinds.sum(axis=0) > 0]
        weight = min(OF_KINDS / max(kinds.shape[1], 1), 1)
        parts = [
            self.sizes[:, None] * OF_FRAMES**0.5,
            members @ _levels(hardness) * (OF_LEVELS / LEVELS) ** 0.5,
            kinds.multiply(weight**0.5 / kinds.sum(axis=0)),
        ]
        self.traits = hstack([csr_array(part) for part in parts], "csr")
        self.has = hstack([csr_array(parts[0] > 0), kinds > 0], "csr", float)
        self.wants = np.outer(1 + shares, [EMPTY] + [LACKING] * kinds.shape[1])

    def first_deal(self, rng: np.random.Generator) -> Whole:
        lengths = self.traits.power(2).sum(axis=1)
        held = np.zeros((self.traits.shape[1], self.shares.size))
        sets, starts = np.empty(lengths.size, np.intp), self.traits.indptr.tolist()
        for group in np.argsort(-lengths * rng.lognormal(0, 1, lengths.size)).tolist():
            own = slice(starts[group], starts[group + 1])
            traits, values = self.traits.indices[own], self.traits.data[own]
            costs = (2 * values @ held[traits] + lengths[group]) / self.shares
            sets[group] = best = costs.argmin()
            held[traits, best] += values
        return sets

    def sample(self, sets: Whole, rng: np.random.Generator) -> Whole:
        """Some groups, above all large ones and those with a kind that a set lacks and can have."""
        holders = self._held(self.has, sets)
        is_wanted = (holders == 0).any(axis=0) & (holders > 1).any(axis=0)
        urgency = self.has @ (is_wanted / holders.sum(axis=0))
        chances = self.sizes + 1 / sets.size + urgency
        return np.argsort(rng.exponential(size=sets.size) / chances)[:SAMPLE]

    def improve(self, sets: Whole, sample: Whole) -> None:
        """Make the best swap while any gains. A move is a swap with a set's blank group."""
        count = self.shares.size
        held, holders = self._held(self.traits, sets), self._held(self.has, sets)
        filled = np.bincount(sets, self.sizes, count)
        traits, has = (
            np.pad(x[sample].toarray(), ((0, count), (0, 0))) for x in (self.traits, self.has)
        )
        sizes, own = np.pad(self.sizes[sample], (0, count)), np.r_[sets[sample], np.arange(count)]
        products = traits @ traits.T
        distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
        for _ in range(SWAPS):
            # The change in the cost of a row's set, if it gives that group for the column's.
            along, shares = (held @ traits.T)[own], self.shares[own, None]
            change = (2 * (along - along.diagonal()[:, None]) + distances) / shares
            lost = has * (self.wants * (holders == 1))[own]
            change += lost @ (1 - has).T - ((self.wants * (holders == 0)) @ has.T)[own]
            now = filled[own, None] - shares
            change += self._beyond(now + sizes - sizes[:, None]) - self._beyond(now)
            change = np.where(own == own[:, None], 0, change + change.T)
            if change.min() > -1e-9:
                break
            one, other = np.unravel_index(change.argmin(), change.shape)
            for group, old, new in (one, own[one], own[other]), (other, own[other], own[one]):
                if group < sample.size:
                    own[group] = sets[sample[group]] = new
                    for totals, rows in (held, traits), (holders, has), (filled, sizes):
                        totals[old] -= rows[group]
                        totals[new] += rows[group]

    def cost(self, sets: Whole) -> float:
        unlike = (self._held(self.traits, sets) ** 2).sum(axis=1) @ (1 / self.shares)
        off = np.bincount(sets, self.sizes, self.shares.size) - self.shares
        return unlike + self.wants[self._held(self.has, sets) == 0].sum() + self._beyond(off).sum()

    def _beyond(self, off: Floats) -> Floats:
        excess = np.abs(off) - self.tolerance
        return np.where(excess > 0, LOPSIDED * (excess + 0.1), 0)

    def _held(self, rows: csr_array, sets: Whole) -> Floats:
        return (rows.T @ np.eye(self.shares.size)[sets]).T


def _levels(hardness: Floats) -> Floats:
    """Whether each frame is under each decile, less the mean of that; 0 if it has no score."""
    is_scored = np.isfinite(hardness)
    levels = np.zeros((hardness.size, LEVELS - 1))
    if (scores := hardness[is_scored]).size:
        under = scores[:, None] <= np.quantile(scores, np.arange(1, LEVELS) / LEVELS)
        levels[is_scored] = (under - under.mean(axis=0)) / scores.size
    return levels
