"""The conditions that a slice may put on one quantity, and their words."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

SHARES = np.array([2, 5, 10, 15, 20, 25, 33, 42, 50, 58, 67, 75, 80, 85, 90, 95, 98]) / 100
MOST_KINDS = 32
CLASS, SIZE = "target_class", "size"


class Quantity(NamedTuple):
    """Something known of each target or frame, cut into bins. The last bin is for the unknown."""

    name: str
    bins: NDArray[np.uint8]
    """The bin of each target or frame."""
    holds: NDArray[np.float32]
    """As (condition, bin): 1 where the bin meets the condition."""
    words: list[str]
    spans: list[tuple[int, int]] | None = None
    """For numbers: each condition's first bin, and the one after its last."""

    def topic(self, condition: int) -> tuple[str, int]:
        """What a condition is about: a quantity of numbers, or one kind."""
        return self.name, -1 if self.spans else condition

    def coarse(self, step: int) -> "Quantity":
        """With only every `step`th edge, and fewer still for ranges that have two."""
        if not self.spans or (last := self.holds.shape[1] - 1) <= 8 // step:
            return self
        kept = [
            number
            for number, span in enumerate(self.spans)
            if (inner := [edge - last // 2 for edge in span if 0 < edge < last])
            and not any(edge % (step * len(inner) if last > 10 else step) for edge in inner)
        ]
        words, spans = [self.words[i] for i in kept], [self.spans[i] for i in kept]
        return self._replace(holds=self.holds[kept], words=words, spans=spans)


def quantity(name: str, values: NDArray[Any]) -> Quantity:
    """Numbers give ranges, and all else gives its commonest kinds."""
    return _ranges(name, values) if values.dtype.kind in "iuf" else _kinds(name, values)


def in_words(conditions: list[tuple[Quantity, int]]) -> str:
    words = {each.name: each.words[number] for each, number in conditions}
    if set(words) == {CLASS, SIZE}:
        return f"{words[CLASS]} {words[SIZE]}"
    return " and ".join(words.values())


def _kinds(name: str, values: NDArray[Any]) -> Quantity:
    codes, kinds = pd.factorize(values)
    common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:MOST_KINDS]
    common = common[[kind != "" for kind in kinds[common].tolist()]]
    bins = np.full(len(kinds) + 1, common.size, np.uint8)
    bins[common] = np.arange(common.size)
    if values.dtype.kind == "b":
        words = [name if kind else f"not {name}" for kind in kinds[common]]
    else:
        words = [f"{kind}" if name == CLASS else f"{name} is {kind}" for kind in kinds[common]]
    return Quantity(name, bins[codes], np.eye(common.size, common.size + 1, dtype="f4"), words)


def _ranges(name: str, values: NDArray[Any]) -> Quantity:
    distinct = np.unique(finite := values[np.isfinite(values)])
    is_discrete = distinct.size <= SHARES.size and name != SIZE
    edges = distinct[1:] if is_discrete else _round_edges(finite)
    last = edges.size + 1
    bins = np.where(np.isnan(values), last, np.searchsorted(edges, values, "right"))
    spans = [span for span in combinations(range(last + 1), 2) if span != (0, last)]
    holds = [[start <= at < stop for at in range(last + 1)] for start, stop in spans]
    words = [
        _listed(name, distinct[start], distinct[stop - 1])
        if is_discrete
        else _bounded(name, *np.array([-np.inf, *edges, np.inf])[[start, stop]])
        for start, stop in spans
    ]
    matrix = np.array(holds, np.float32).reshape(-1, last + 1)
    return Quantity(name, bins.astype(np.uint8), matrix, words, spans)


def _round_edges(values: NDArray[Any]) -> NDArray[np.float64]:
    """Quantiles, each with no more digits than it takes to tell it from its neighbours."""
    if not values.size or (edges := np.unique(np.quantile(values, [0, *SHARES, 1]))).size < 2:
        return np.empty(0)
    gaps = np.diff(edges, append=np.inf)
    digits = -np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:]))).astype(int)
    rounded = np.unique([*map(round, edges[1:].tolist(), digits.tolist())])
    return rounded[(values.min() < rounded) & (rounded <= values.max())]


def _listed(name: str, first: float, last: float) -> str:
    return f"{name} {first:.7g}" + (f" to {last:.7g}" if last > first else "")


def _bounded(name: str, low: float, high: float) -> str:
    start, unit, below = ("", " px", "under") if name == SIZE else (f"{name} ", "", "below")
    if low == -np.inf:
        return f"{start}{below} {high:.12g}{unit}"
    if high == np.inf:
        return f"{start}{low:.12g}{unit} or more"
    return f"{start}{low:.12g} to {high:.12g}{unit}"
