"""Sorting frames and targets into groups, and adding their counts up within each."""

import math
from collections.abc import Mapping
from itertools import pairwise

import dask
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array

from .slots import SLOTS

BINS = 4
Labels = NDArray[np.generic]


def check_bins(bins: ArrayLike | None) -> None:
    given = np.asarray(BINS if bins is None else bins)
    is_count = given.ndim == 0 and given.dtype.kind in "iu" and given > 0
    are_edges = given.ndim == 1 and given.dtype.kind in "iuf" and not np.isnan(given).any()
    if not (is_count or (are_edges and np.unique(given).size > 1)):
        raise ValueError(f"bins must be a number of groups, or two or more edges; got {bins!r}")


def groups_of(values: xr.DataArray, bins: ArrayLike | None) -> tuple[xr.Variable, Labels]:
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


def _even_edges(values: NDArray[np.number], count: int) -> NDArray[np.number]:
    """Of groups of about equal size. A value that fills more than one has a group to itself."""
    values = np.sort(values[~np.isnan(values)])
    starts = np.quantile(values, np.arange(count) / count, method="nearest")
    after = np.searchsorted(values, starts[1:][starts[1:] == starts[:-1]], "right")
    return np.append(np.union1d(starts, values[after[after < values.size]]), values[-1])


def _written(edges: NDArray[np.number]) -> list[str]:
    """Integers in full, and floats with the digits that tell them apart."""
    if edges.dtype.kind != "f":
        return [str(edge) for edge in edges]
    digits = next(n for n in range(3, 18) if len({f"{e:.{n}g}" for e in edges}) == len({*edges}))
    return [f"{edge:.{digits}g}" for edge in edges]


def _distinct(block: Labels) -> Labels:
    return pd.unique(block.ravel())


def _codes(block: Labels, names: pd.Index) -> NDArray[np.intp]:
    codes, own = pd.factorize(block.ravel(), use_na_sentinel=False)
    return names.get_indexer(own)[codes].reshape(block.shape)


def sum_in_groups(
    count: xr.Variable, codes: Mapping[str, xr.Variable], labels: Mapping[str, Labels]
) -> xr.Variable:
    """Add a count up within the groups of those keys whose dimensions it has."""
    over = {dim: count.sizes[dim] for dim in SLOTS if dim in count.dims}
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
