"""Between arrays over (sensor, frame, slot) and flat arrays of the slots that are filled."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import FRAME_DIMS
from ..core.targets import BOUNDS, EXACT, IGNORED

Array = NDArray[Any]
SLOTS = (*FRAME_DIMS, "target")
AFTER = "target_ignored_after"
BY_SLOT = (*BOUNDS, *EXACT, "target_exact_area", "target_class", "target_track", "target_occluded")


class Filled(NamedTuple):
    """Filled slots, in the order of sensor, frame and slot."""

    place: NDArray[np.intp]
    """The position of each one's frame: its sensor's, times the number of frames, plus its own."""
    slot: NDArray[np.intp]
    values: dict[str, Array]

    def where(self, kept: NDArray[np.bool_]) -> "Filled":
        if kept.all():
            return self
        values = {name: each[kept] for name, each in self.values.items()}
        return Filled(self.place[kept], self.slot[kept], values)


def with_slot_dims(ds: xr.Dataset) -> xr.Dataset:
    """The stack with `target` and `ignored` as dimensions again, if one slot was selected."""
    for dim, names in {"target": BY_SLOT, "ignored": (*IGNORED, AFTER)}.items():
        if dim not in ds.dims and (held := [name for name in names if name in ds.variables]):
            label = ds[dim].item() if dim in ds.coords else 0
            wider = {name: ds.variables[name].set_dims((*FRAME_DIMS, dim)) for name in held}
            ds = ds.drop_vars(dim, errors="ignore").assign(wider).assign_coords({dim: [label]})
    return ds


def starts_of(place: Array, places: int) -> NDArray[np.int64]:
    """Where each place's rows begin once they are sorted by place, and where the last ones end."""
    return np.append(0, np.bincount(place, minlength=places).cumsum())


def filled(where: xr.Variable, variables: Mapping[str, xr.Variable]) -> Filled:
    """Take each variable's values in the slots `where` is true. Lazy ones go chunk by chunk.

    `where` is over (sensor, frame, slot), and the others over some of these.
    """
    arrays = [where.data, *(each.set_dims(where.sizes).data for each in variables.values())]
    frames = where.shape[1]
    lazy = next((array for array in arrays if isinstance(array, da.Array)), None)
    if lazy is None:
        place, slot, *values = _taken(0, *arrays)
    else:
        chunks = (1, lazy.chunks[1], -1)
        blocks = [
            da.asarray(array, chunks=chunks).rechunk(chunks).to_delayed().flat for array in arrays
        ]
        firsts = np.add.outer(np.arange(where.shape[0]) * frames, np.cumsum([0, *chunks[1][:-1]]))
        parts = dask.compute(*map(dask.delayed(_taken), firsts.flat, *blocks))
        place, slot, *values = map(np.concatenate, zip(*parts, strict=True))
    return Filled(place, slot, dict(zip(variables, values, strict=True)))


def _taken(first: int, where: Array, *arrays: Array) -> list[Array]:
    at = np.flatnonzero(where)
    place, slot = np.divmod(at, where.shape[2])
    return [place + first, slot, *(array.reshape(-1).take(at) for array in arrays)]


def in_slots(like: xr.Variable, place: Array, slot: Array, values: Array, fill: object) -> Any:
    """Spread values (..., filled slot) over (..., sensor, frame, slot); lazily if `like` is lazy.

    `place` ascends.
    """
    if like.chunks is None:
        return _dense(fill, like.shape, place, slot, values)
    steps, (sensors, frames, slots) = like.chunksizes[FRAME_DIMS[1]], like.shape
    edges, lead = np.cumsum([0, *steps]), values.shape[:-1]
    pieces = np.empty((sensors, len(steps)), object)
    for sensor, chunk in np.ndindex(pieces.shape):
        span = sensor * frames + edges[chunk : chunk + 2]
        own = slice(*np.searchsorted(place, span))
        shape = 1, steps[chunk], slots
        pieces[sensor, chunk] = shape, place[own] - span[0], slot[own], values[..., own]
    chunks = (*((size,) for size in lead), (1,) * sensors, steps, (slots,))
    return da.from_array(pieces.reshape(tuple(map(len, chunks))), 1).map_blocks(
        partial(_block, fill), chunks=chunks, meta=np.empty((0,) * len(chunks), values.dtype)
    )


def _block(fill: object, piece: Array) -> Array:
    return _dense(fill, *piece.item())


def _dense(fill: object, shape: tuple[int, ...], place: Array, slot: Array, values: Array) -> Array:
    dense = np.full((*values.shape[:-1], *shape), fill, values.dtype)
    dense.reshape(*values.shape[:-1], -1)[..., place * shape[2] + slot] = values
    return dense
