"""The empirical ROC: counts of many frames added up, in groups."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array

from ..core.dims import FRAME_DIMS
from ..core.parameters import as_dimension, look_up
from ..roc.arguments import checked
from ..roc.quantities import NOT_NEGATIVE
from ..store import check_whole
from .batches import batches
from .counting import COUNTS

BINS = 4
MAX_POINTS = 10**8
GROUPED = (*FRAME_DIMS, "target")
TOTALS = (*COUNTS, "targets", "frames")
RATES = {
    "p_d": ("detected", "targets", "probability of detection"),
    "false_alarms_per_frame": ("false_alarms", "frames", "false alarms per frame"),
    "false_alarms_per_pixel": ("false_alarms", "pixels", "false alarms per valid pixel"),
    "false_pixel_rate": ("false_pixels", "pixels", "share of valid pixels in false alarms, Fa"),
}


def empirical_roc(
    counts: xr.Dataset, by: Any = "sensor", *, bins: ArrayLike | None = None
) -> xr.Dataset:
    """Add up the counts of `count_detections` into curves, in bounded memory.

    Parameters
    ----------
    counts
        What `count_detections` returns, or any selection of it, lazy or read from a store.
    by
        What makes a group: the name of a coordinate, such as "sensor", "target_class" or "source";
        a named DataArray over sensor, frame or target, such as a score; a list of these; or None
        for one curve. False alarms belong to frames, so they are not split by a target's property.
    bins
        How the numbers of `by` form groups: a number of groups of about equal size, or a list of
        edges. Frames and targets whose value is NaN or outside the edges are left out. By default,
        floats and metrics form 4 groups, and each value of an integer coordinate its own.

    Returns
    -------
    xarray.Dataset
        Computed, with a dimension for each of `by`, and `threshold`: `p_d`,
        `false_alarms_per_frame`, `false_alarms_per_pixel` and `false_pixel_rate`, and the totals
        `detected`, `targets`, `false_alarms`, `false_pixels`, `frames` and `pixels`.
    """
    if not (isinstance(counts, xr.Dataset) and set(COUNTS) <= set(counts)):
        raise ValueError("counts must be a result of count_detections(stack, detector)")
    counts = counts.expand_dims([dim for dim in FRAME_DIMS if dim not in counts.dims])
    if not counts.pixels.size:
        raise ValueError("counts holds no frame; check the selection")
    _check_bins(bins)
    keys = [] if by is None else by if isinstance(by, list | tuple) else [by]
    for given in counts, *keys:
        if isinstance(given, xr.Dataset | xr.DataArray):
            check_whole(given)
    codes, labels = {}, {}
    for key in keys:
        values = look_up(counts, key, GROUPED, "by")
        name = str(values.name or "group") + "_group" * (values.name in (*TOTALS, *RATES))
        if name in codes:
            raise ValueError(f"by holds {name} twice; give each DataArray its own name")
        codes[name], labels[name] = _groups(values, bins)
        if (codes[name] < 0).all():
            raise ValueError(f"{name} makes no group: each value is NaN or outside the bins")
    if (size := math.prod(map(len, labels.values())) * counts.threshold.size) > MAX_POINTS:
        raise ValueError(f"by makes {size:,} points, over {MAX_POINTS:,}; choose fewer groups")

    totals = xr.Dataset()
    for frames, part in batches(counts[list(COUNTS)].reset_coords(drop=True), "Counting"):
        part = part.rename(present="targets").assign(frames=part.pixels > 0)
        here = {
            name: code.isel(frame=frames, missing_dims="ignore").compute()
            for name, code in codes.items()
        }
        sums = xr.Dataset({name: _sum(v.variable, here, labels) for name, v in part.items()})
        totals = totals + sums if totals else sums

    for total in totals.values():
        total.attrs.update(long_name=f"total of {total.name}".replace("_", " "), units="1")
    for name, (count, among, long_name) in RATES.items():
        rate = totals[count] / totals[among].where(totals[among] > 0)
        totals[name] = rate.transpose(*labels, ..., missing_dims="ignore").assign_attrs(
            long_name=long_name, units="1"
        )
    kept = {n: c.variable for n, c in counts.coords.items() if not set(c.dims) & set(GROUPED)}
    totals = totals.assign_coords(kept | labels)
    for name in labels:  # such as the class of empty slots
        members = totals.frames if name in totals.frames.dims else totals.targets
        totals = totals.isel({name: members.any(set(members.dims) - {name}).values})
    return totals.assign_attrs(counts.attrs)


def p_d_at(
    curves: xr.Dataset, limit: ArrayLike = 1, of: str = "false_alarms_per_frame"
) -> xr.DataArray:
    """The highest detection probability at any threshold whose false alarms are within a limit.

    `curves` comes from `empirical_roc`, and `of` names one of its rates. A list of limits adds the
    dimension `limit`. The result is NaN where no threshold is high enough, and where a group has
    so little footage that the limit allows it less than one false alarm.

    Raises
    ------
    ValueError
        If no group has enough footage for any of the limits.
    """
    if of not in (rates := [name for name in RATES if name != "p_d"]):
        raise ValueError(f"of must be one of {', '.join(rates)}; got {of!r}")
    limits = checked("limit", as_dimension("limit", limit), NOT_NEGATIVE)
    footage = curves[RATES[of][1]]
    measurable = limits * footage >= 1 - 1e-9
    if not measurable.any():
        rate, most, unit = float(limits.max()), int(footage.max()), footage.name
        needed = f"{math.ceil(1 / rate - 1e-9):,} {unit}" if rate > 1e-300 else "endless footage"
        raise ValueError(
            f"a limit of {rate:.3g} on {of} cannot be measured: it takes {needed} to expect one "
            f"false alarm, and the largest group has {most:,}; add footage, make fewer groups, or "
            f"give a limit of {1 / max(most, 1):.3g} or more"
        )
    best = curves.p_d.where((curves[of] <= limits) & measurable).max("threshold")
    return best.assign_attrs(curves.p_d.attrs)


def _check_bins(bins: ArrayLike | None) -> None:
    given = np.asarray(BINS if bins is None else bins)
    is_count = given.ndim == 0 and given.dtype.kind in "iu" and given > 0
    are_edges = given.ndim == 1 and given.dtype.kind in "iuf" and not np.isnan(given).any()
    if not (is_count or (are_edges and np.unique(given).size > 1)):
        raise ValueError(f"bins must be a number of groups, or two or more edges; got {bins!r}")


def _groups(values: xr.DataArray, bins: ArrayLike | None) -> tuple[xr.Variable, NDArray[Any]]:
    """Each value's group, or −1 for none, and the groups' labels."""
    is_binned = values.dtype.kind == "f" or (
        values.dtype.kind in "iu" and (bins is not None or "higher_is" in values.attrs)
    )
    if values.chunks and "target" in values.dims and not is_binned:  # it may be huge
        found = dask.compute(*map(dask.delayed(_distinct), values.data.to_delayed().flat))
        names = pd.Index(np.concatenate(found)).dropna().unique().sort_values()
        lazy = values.data.map_blocks(_codes, names, meta=np.empty((0,) * values.ndim, int))
        return xr.Variable(values.dims, lazy), names.to_numpy()
    flat = values.values.ravel()
    if bins is None and (flat.dtype.kind == "f" or "higher_is" in values.attrs):
        bins = BINS
    are_numbers = flat.dtype.kind in "iuf" and values.name != "sensor"
    if bins is None or not are_numbers or (not np.ndim(bins) and pd.Series(flat).nunique() <= bins):
        codes, labels = pd.factorize(flat, sort=values.name not in values.dims)
        return xr.Variable(values.dims, codes.reshape(values.shape)), labels
    edges = np.unique(bins) if np.ndim(bins) else _even_edges(flat, np.asarray(bins).item())
    codes = np.searchsorted(edges[1:-1], flat, "right")
    codes[~((edges[0] <= flat) & (flat <= edges[-1]))] = -1
    labels = np.array([f"{a} to {b}" for a, b in pairwise(_written(edges))], object)
    return xr.Variable(values.dims, codes.reshape(values.shape)), labels


def _even_edges(values: NDArray[Any], count: int) -> NDArray[Any]:
    """Of groups of about equal size. A value that fills more than one has a group to itself."""
    values = np.sort(values[~np.isnan(values)])
    starts = np.quantile(values, np.arange(count) / count, method="nearest")
    after = np.searchsorted(values, starts[1:][starts[1:] == starts[:-1]], "right")
    return np.append(np.union1d(starts, values[after[after < values.size]]), values[-1])


def _written(edges: NDArray[Any]) -> list[str]:
    """Integers in full, and floats with the digits that tell them apart."""
    if edges.dtype.kind != "f":
        return [str(edge) for edge in edges]
    digits = next(n for n in range(3, 18) if len({f"{e:.{n}g}" for e in edges}) == len({*edges}))
    return [f"{edge:.{digits}g}" for edge in edges]


def _distinct(block: NDArray[Any]) -> NDArray[Any]:
    return pd.unique(block.ravel())


def _codes(block: NDArray[Any], names: pd.Index) -> NDArray[np.intp]:
    codes, own = pd.factorize(block.ravel(), use_na_sentinel=False)
    return names.get_indexer(own)[codes].reshape(block.shape)


def _sum(
    count: xr.Variable, codes: Mapping[str, xr.Variable], labels: Mapping[str, Any]
) -> xr.Variable:
    """Add a count up within the groups of those keys whose dimensions it has."""
    over = {dim: count.sizes[dim] for dim in GROUPED if dim in count.dims}
    count = count.transpose(*over, ...)
    names = [name for name, code in codes.items() if set(code.dims) <= set(over)]
    shape = [len(labels[name]) for name in names]
    values = count.values.reshape(math.prod(over.values()), -1)
    used = np.flatnonzero(values.any(axis=1))  # most slots are empty if one frame is crowded
    items = np.arange(used.size)
    group, kept = np.zeros_like(items), np.ones(items.size, bool)
    for name, size in zip(names, shape, strict=True):
        code = codes[name].set_dims(over).values.ravel()[used]
        group, kept = group * size + code, kept & (code >= 0)
    members = coo_array((kept.astype(int), (group * kept, items)), (math.prod(shape), items.size))
    sums = members @ values[used]
    rest = count.dims[len(over) :]
    return xr.Variable((*names, *rest), sums.reshape((*shape, *count.shape[len(over) :])))
