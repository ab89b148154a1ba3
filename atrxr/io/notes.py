"""A note of how a stack was opened, which its results keep so that its frames can be found."""

import glob
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr
from dask.utils import key_split

from ..core.dims import swept_dims
from . import checksums
from .anchors import OPENED, SIZES
from .files import redact
from .urls import is_url

NOTE = "opening"
EDITED = "edited"  # in a note: the pixels are not those that its arguments give
EARLIER = "earlier_labels"  # in a note: how those were read that a store was given before
PIXELS = "pixels"  # in a stack's note: the dask name of the derived pixels that it describes
PATHS = "targets", "ignore"
MOST_NUMBERS = 64  # an array that is larger holds no settings but data, such as a mask
SELECTIONS = {"getitem", "shuffle", "rechunk-merge", "concatenate", "transpose", "broadcast_to"}
CHUNKED = "xarray-image"  # what xarray calls loaded pixels once they are chunked
IN_MEMORY = {CHUNKED, *SELECTIONS}  # a selection that needs nothing has been persisted


def with_note(stack: xr.Dataset, arguments: Mapping[str, Any]) -> xr.Dataset:
    """Note those arguments of `open_stack` that say anything."""
    kept = {name: value for name, value in lasting(arguments).items() if value is not False}
    return stack.assign_attrs(_as_attrs(kept))


def derived(stack: xr.Dataset, original: xr.Dataset, **settings: object) -> xr.Dataset:
    """Note the settings by which a stack's pixels were made from those of another."""
    note, kept = _note_of(original), lasting(settings)
    if kept.keys() & note.keys() or any(
        v is not None and n not in kept for n, v in settings.items()
    ):
        note[EDITED] = True
    return stack.assign_attrs(_as_attrs(note | kept | {PIXELS: stack.image.data.name}))


def for_results(stack: xr.Dataset) -> dict[str, str]:
    """Return the attributes by which a result says how to open its frames again."""
    return _as_attrs(_note_of(stack))


def lasting(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return those arguments of `open_stack` that JSON can keep, as they hold from any folder."""
    kept = {}
    for name, value in given.items():
        if name != "storage_options" and value is not None:
            with suppress(ValueError):
                kept[name] = _plain(value, name in PATHS)
    return kept


def _as_attrs(note: Mapping[str, object]) -> dict[str, str]:
    return {NOTE: json.dumps(note, sort_keys=True)} if note else {}


def _note_of(stack: xr.Dataset) -> dict[str, Any]:
    note = dict(json.loads(stack.attrs.get(NOTE, "{}")))
    pixels, image = note.pop(PIXELS, ""), stack.variables["image"]
    if (roots := _roots(image, pixels)) is None or not _is_uncropped(stack):
        return note | {EDITED: True}
    has_files = "source" in stack.variables and any(stack.variables["source"].values.flat)
    if not (roots and has_files):
        return note
    if roots - IN_MEMORY or swept_dims(stack) or {*checksums.PLACE} - stack.variables.keys():
        return note | {EDITED: True}
    return note | {checksums.LOADED: checksums.noted(stack)}


def _roots(image: xr.Variable, derived_name: str) -> set[str] | None:
    """Return what pixels come from other than files, or None if they were more than selected."""
    if image.chunks is None:
        return {CHUNKED}
    names, graph, roots = [image.data.name], image.data.dask, set()
    for name in names:
        if name != derived_name and key_split(name) != "frames":  # as `lazy_frames` calls them
            if not (needs := graph.dependencies[name]):
                roots.add(key_split(name))
            elif key_split(name) not in SELECTIONS:
                return None
            names += needs
    return roots


def _is_uncropped(stack: xr.Dataset) -> bool:
    for dim, size in SIZES.items():
        if {OPENED[dim], size} <= stack.variables.keys():
            longest = int(stack.variables[size].values.max(initial=0))
            if not np.array_equal(stack.variables[OPENED[dim]].values[:longest], range(longest)):
                return False
    return True


def _plain(value: object, is_path: bool) -> object:
    """Raise ValueError for data in memory, and for a path that leads nowhere."""
    if isinstance(value, np.ndarray | np.generic) and value.size <= MOST_NUMBERS and not is_path:
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item, is_path) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item, is_path) for item in value]
    if isinstance(value, np.dtype | type):
        return str(np.dtype(value))
    if isinstance(value, int | float | None):
        return value
    if not isinstance(value, str | os.PathLike):
        raise ValueError
    if not is_path or is_url(str(value)):
        return redact(str(value))
    path = os.path.abspath(os.path.expanduser(value))
    if not (os.path.exists(path) or glob.glob(path, recursive=True)):
        raise ValueError
    return path
