"""Choosing frames by their scores, without choosing neighbours from one clip."""

import logging
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice, zip_longest

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.types import Results
from .loading import as_results, with_frames

Label = str | float | Sequence[str] | Sequence[float]
PREFERRED = ("risk", "difficulty", "m2", "error")
AVERAGED = "target", "window_y", "window_x"  # where a frame is shown with one value
EMPTY = 0.1  # the `presence` below which a frame's `difficulty` is low for want of a target
FIRST = 10_000  # frames that are sorted before the rest
NAMES = 2**14  # frames whose clips are read at a time, as in a store's chunks


def hardest(
    scores: Results,
    k: int = 10,
    *,
    by: str | None = None,
    gap: int | None = None,
    clip: str = "source",
    **labels: Label,
) -> xr.Dataset:
    """The `k` hardest frames of all sensors, hardest first.

    Parameters
    ----------
    scores
        What `score` returns, one of its variables, or the path of a finished store.
    k
        How many frames to choose. There are fewer if fewer have a score, or if `gap` is large.
    by
        The metric, whose `higher_is` gives the direction. By default the first there is of a
        model's `risk`, `difficulty`, `m2` and an evaluation's `error`.
    gap
        Two frames of one clip are at least this many apart. By default it is the number of scored
        frames over 2k, the widest gap that always leaves k frames. 1 allows neighbours.
    clip
        The coordinate that frames of one clip share. For a video saved as one image per frame, use
        "sensor", or a coordinate made by `pattern`.
    **labels
        A label for each further dimension, such as ``scale=5``. The scale defaults to the smallest.

    Returns
    -------
    xarray.Dataset
        The scores of the chosen frames along `pick`, with their `sensor`, `frame` and `source`.

    Examples
    --------
    >>> import atrxr
    >>> import xarray as xr
    >>> scores = xr.DataArray(
    ...     [[0.1, 0.8, 0.9, 0.5, 0.2, 0.7]],
    ...     coords={"sensor": ["lwir"], "frame": range(6)},
    ...     attrs={"higher_is": "harder"},
    ... )
    >>> atrxr.hardest(scores, 2, gap=1).frame.values
    array([2, 1])
    >>> atrxr.hardest(scores, 2, gap=2).frame.values
    array([2, 5])
    """
    pool = _Pool(scores, k, by, gap, clip, labels)
    return pool.take(pool.spaced(ascending(-pool.hardness)))


def easiest(
    scores: Results,
    k: int = 10,
    *,
    by: str | None = None,
    gap: int | None = None,
    clip: str = "source",
    **labels: Label,
) -> xr.Dataset:
    """The `k` easiest frames, easiest first. See `hardest`.

    By `difficulty`, frames that `presence` shows to be empty come after all others.

    Examples
    --------
    >>> import atrxr
    >>> scores = atrxr.score(atrxr.demo.scene(frames=6).images, "m2")
    >>> picks = atrxr.easiest(scores, 1, sensor="lwir")
    >>> picks.frame.values  # the clutter rises from the first frame on
    array([0])
    """
    pool = _Pool(scores, k, by, gap, clip, labels)
    return pool.take(pool.spaced(ascending(pool.hardness + pool.empty)))


def balanced(
    scores: Results,
    k: int,
    *,
    levels: int = 5,
    seed: int = 0,
    by: str | None = None,
    gap: int | None = None,
    clip: str = "source",
    **labels: Label,
) -> xr.Dataset:
    """A random test set of `k` frames, with equally many from each level of difficulty.

    The metric's range is cut into `levels` equal parts, and the coordinate `level` counts them from
    the easiest, 0. Where a level runs out of frames, the others make up for it, and a warning
    is logged. Empty frames do not stretch the range, and are taken last as in `easiest`. See
    `hardest` for the rest.

    Examples
    --------
    >>> import atrxr
    >>> scores = atrxr.score(atrxr.demo.scene(frames=6).images, "m2")
    >>> picks = atrxr.balanced(scores, 4, levels=2)
    >>> picks.level.values
    array([0, 0, 1, 1])
    """
    check_count("levels", levels)
    pool = _Pool(scores, k, by, gap, clip, labels)
    spanned = pool.hardness if pool.empty.all() else pool.hardness[~pool.empty]
    edges = np.histogram_bin_edges(spanned, levels)
    level = np.digitize(pool.hardness, edges[1:-1])
    shuffled = np.random.default_rng(seed).permutation(level.size)
    shuffled, empty = shuffled[~pool.empty[shuffled]], shuffled[pool.empty[shuffled]]
    groups = sorted((shuffled[level[shuffled] == each] for each in range(levels)), key=len)
    turns = chain.from_iterable(zip_longest(*(pool.spaced(map(int, group)) for group in groups)))
    order = chain((i for i in turns if i is not None), pool.spaced(map(int, empty)))
    chosen = sorted(islice(order, k), key=pool.hardness.__getitem__)
    _tell_if_unfilled(np.bincount(level[chosen], minlength=levels), k, pool.gap)
    return pool.take(chosen).assign_coords(level=("pick", level[chosen]))


def _tell_if_unfilled(counts: NDArray[np.intp], k: int, gap: int) -> None:
    if counts.sum() < k or np.ptp(counts) > 1:
        logging.getLogger("atrxr").warning(
            "The levels cannot be filled evenly: from the easiest on, they have %s of the %d "
            "frames asked for. Ask for fewer frames or levels%s.",
            ", ".join(map(str, counts)),
            k,
            f", or for a smaller gap than {gap}" * (gap > 1),
        )


def main_metric(scores: xr.Dataset) -> str | None:
    """The metric to rank frames by if none is named; None if no variable says which way is hard."""
    directed = [
        str(n) for n, v in scores.items() if v.attrs.get("higher_is") in ("easier", "harder")
    ]
    return next((name for name in (*PREFERRED, *directed) if name in directed), None)


class _Pool:
    """The frames that have a score, and which of them are too near to one that has been chosen."""

    def __init__(
        self,
        scores: Results,
        k: int,
        by: str | None,
        gap: int | None,
        clip: str,
        labels: dict[str, Label],
    ) -> None:
        check_count("k", k)
        self.given = scores
        self.k, self.scores = k, at_labels(as_results(scores), labels)
        values = hardness_of(self.scores, by or main_metric(self.scores))
        self.places = np.flatnonzero(np.isfinite(flat := values.values.ravel()))
        self.hardness = flat[self.places]
        self.empty = np.zeros(self.hardness.size, bool)
        if values.name == "difficulty" and "presence" in self.scores:
            presence = self.scores.variables["presence"].compute().transpose("sensor", "frame", ...)
            self.empty = (presence.values.ravel() < EMPTY)[self.places]
        self.gap = max(int(np.count_nonzero(~self.empty)) // (2 * k), 1) if gap is None else gap
        check_count("gap", self.gap)
        if clip not in values.coords and clip != "source":
            raise ValueError(f"clip must name a coordinate, such as 'source'; got {clip!r}")
        self.frames = values["frame"].values
        self.names = values[clip if clip in values.coords else "sensor"].variable
        self.names_from = cache(self._names_from)
        self.taken: dict[tuple[int, str], list[int]] = defaultdict(list)  # each clip's frames

    def spaced(self, order: Iterable[int]) -> Iterator[int]:
        """Go through frames in order, and choose each that is a gap away from all chosen so far."""
        for index in order:
            sensor, at = divmod(self.places.item(index), self.frames.size)
            names, frame = self.names_from(sensor, at - at % NAMES), self.frames.item(at)
            taken = self.taken[sensor, str(names[at % NAMES])]
            after = bisect_right(taken, frame - self.gap)
            if after == len(taken) or taken[after] >= frame + self.gap:
                taken.insert(after, frame)
                yield index

    def _names_from(self, sensor: int, first: int) -> NDArray[np.generic]:
        """The clips of some frames. Reading them all would take longer than the rest."""
        at = {"sensor": sensor, "frame": slice(first, first + NAMES)}
        names = self.names.isel(at, missing_dims="ignore").values
        return names if names.ndim else names.repeat(NAMES)

    def take(self, indices: Iterable[int]) -> xr.Dataset:
        chosen = list(islice(indices, self.k))
        places = np.divmod(self.places[chosen], self.frames.size)
        sensor, frame = (xr.Variable("pick", each) for each in places)
        picks = self.scores.isel(sensor=sensor, frame=frame)
        picks.encoding = {"chosen_from": self.given}  # where an export finds all labels
        return picks


def ascending(values: NDArray[np.float64]) -> Iterator[int]:
    """A stable `argsort` that sorts all values only if the lowest do not suffice."""
    cut = np.partition(values, FIRST)[FIRST] if values.size > FIRST else np.inf
    for side in np.less, np.greater_equal:
        part = np.flatnonzero(side(values, cut))
        yield from part[np.argsort(values[part], kind="stable")].tolist()


def check_count(name: str, value: int) -> None:
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number from 1; got {value!r}")


def at_labels(scores: xr.Dataset, labels: dict[str, Label]) -> xr.Dataset:
    """Select the labels, and compute what is lazy: ranking needs every frame anyway."""
    scores = scores.expand_dims([dim for dim in labels if _was_selected(scores, dim)])
    if "scale" in scores.dims:
        labels = {"scale": scores.scale.min().item()} | labels
    for dim, label in labels.items():
        if dim not in scores.indexes or not np.isin(label, scores[dim]).all():
            known = (
                f"; they have {scores[dim].values.tolist()[:20]}" if dim in scores.indexes else ""
            )
            raise ValueError(f"the scores have no {dim} {label!r}{known}")
    scores = with_frames(scores.sel(labels))
    if own := {dim for v in scores.values() if "frame" in v.dims for dim in v.dims}:
        scores = scores[[name for name, v in scores.items() if own >= set(v.dims)]]  # no curves
    return scores.compute() if any(v.chunks for v in scores.values()) else scores


def _was_selected(scores: xr.Dataset, dim: str) -> bool:
    return dim in scores.coords and not scores[dim].dims


def hardness_of(scores: xr.Dataset, name: str | None) -> xr.DataArray:
    """One metric over (sensor, frame), signed so that higher is harder."""
    if name is not None and name not in scores.data_vars:
        raise ValueError(f"by must be one of {list(scores.data_vars)}; got {name!r}")
    direction = scores[name].attrs.get("higher_is") if name else None
    if direction not in ("easier", "harder"):
        raise ValueError(
            f"{name or 'each variable'} has no direction to rank by; name another with by=, or set "
            "its attribute higher_is to 'easier' or 'harder'"
        )
    values = scores[name]
    values = values.squeeze(
        [d for d in values.dims if d not in ("sensor", "frame") and values.sizes[d] == 1]
    )
    if set(values.dims) != {"sensor", "frame"}:
        raise ValueError(
            f"{name} has the dimensions {values.dims}, and ranking needs just sensor and frame; "
            "give a label for each other one, such as p=95, or reduce over it"
        )
    plain = values.variable.compute().transpose("sensor", "frame").values
    plain = plain.astype(float, copy=False)  # counts have no sign
    values = values if values.dims[0] == "sensor" else values.transpose()
    return values.copy(deep=False, data=plain if direction == "harder" else -plain)
