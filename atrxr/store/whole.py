"""Keeping the values that a store does not have yet from passing for results."""

import logging
import posixpath
from collections.abc import Iterator
from typing import Any

import xarray as xr
import zarr

from .inputs import held_lazily
from .location import Location, StoreLike
from .record import Record
from .summary import describe

logger = logging.getLogger("atrxr")
UNFINISHED = "atrxr_unfinished"  # an attribute of each array that lacks values: the store's name


def check_whole(obj: xr.Dataset | xr.DataArray) -> None:
    """Raise ValueError if a result draws on a variable that a store has not finished.

    Attributes can be lost on the way, so the arrays that a lazy result reads are looked at too.
    """
    if store := next(_unfinished_stores(obj), None):
        raise _refusal(store)


def open_finished(path: StoreLike, storage_options: dict[str, Any] | None = None) -> xr.Dataset:
    """Open a finished store lazily. Raise ValueError if it has never been finished."""
    summary = describe(path, storage_options)
    if not summary.finished:
        raise _refusal(summary.name)
    return summary.dataset


def _refusal(store: str) -> ValueError:
    return ValueError(
        f"{store} is unfinished, so its values are not all there; "
        "run the command that began it again, and then open it anew"
    )


def _unfinished_stores(obj: xr.Dataset | xr.DataArray) -> Iterator[str]:
    arrays = [obj.variable] if isinstance(obj, xr.DataArray) else []
    variables = [*arrays, *(obj.coords if arrays else obj).variables.values()]
    yield from (v.attrs[UNFINISHED] for v in variables if UNFINISHED in v.attrs)
    read: dict[tuple[int, str], list[zarr.Array]] = {}
    for item in held_lazily(variables):
        if isinstance(item, zarr.Array):
            read.setdefault((id(item.store), posixpath.dirname(item.path)), []).append(item)
    for (_, group), members in read.items():
        yield from (str(array.attrs[UNFINISHED]) for array in members if UNFINISHED in array.attrs)
        location = Location(members[0].store)
        record = None if group else Record.load(location)
        if record and record.unfinished() & {array.path for array in members}:
            yield location.name
    # Format 1 marks only the store as a whole.
    if obj.attrs.get("atrxr_state") == "unfinished" and obj.attrs.get("atrxr_format", 1) == 1:
        yield obj.encoding.get("source", "the store of these results")
