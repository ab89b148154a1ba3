"""Opening an archive so that a store's frames keep their places, and new ones follow."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import xarray as xr

from ...core.types import Source
from ...io import Index, open_stack
from ...io.notes import lasting
from ..job import among
from ..location import Location
from ..record import FOLDER, Record, read_array
from . import labelling, remembering
from .following import StoredIndex
from .labelling import Trial
from .remembering import Arguments

INDEX = f"{FOLDER}/index"
FOR_PIXELS = "ignore", "black_hot", "pattern"  # arguments that labels do not depend on


def load_index(record: Record, location: Location, append: bool, adds_metrics: bool) -> StoredIndex:
    """Return the index of an archive's store, or an empty one."""
    if not (record.recipe and (saved := location.get(INDEX))):
        return StoredIndex()
    index = StoredIndex.from_bytes(saved)
    sources = read_array(location, "source", record.checksums.shape)
    index.learn(sources[record.checksums > 0], record.checksums[record.checksums > 0])
    index.checked = record.checked

    def files_of(frames: np.ndarray) -> set[str]:
        return set(sources[frames]) - {""}

    index.incomplete = files_of(~record.scored())
    if index.incomplete:
        index.unscored = index.incomplete - files_of(record.written().max(axis=0))
    if append:
        index.growing = True
        index.needed = None if adds_metrics else files_of(~record.valued().min(axis=0))
    return index


def open_grown(
    source: Source,
    reading: Arguments,
    has_own_labels: bool,
    index: StoredIndex,
    record: Record,
    location: Location,
) -> xr.Dataset:
    """Return the stack of a store's files and of those in `source`."""
    open_all = partial(open_stack, _with_stored_sensors(source, index, location), index=index)
    if not has_own_labels:
        return open_all(**reading)
    whole = Trial.of(partial(open_all, **reading))
    stack = whole.outcome
    if isinstance(stack, ValueError):
        stack = Trial.of(partial(open_all, **remembering.without_labels(reading))).accept()
    if not index.unnamed:
        return whole.accept()
    named = partial(_with_labels_of_named, stack, source, reading, index)
    return labelling.choose(
        whole,
        partial(Trial.of, named),
        stored=labelling.stored_digests(record, location),
        is_unnamed=among(stack.source.values, index.unnamed),
        is_same_path=lasting(reading).get("targets") == record.reading.get("targets", 0),
    )


def _with_labels_of_named(
    stack: xr.Dataset, source: Source, reading: Arguments, index: StoredIndex
) -> xr.Dataset:
    """Return a stack with the labels that `source` has when it is opened by itself."""
    headers = Index.from_bytes(index.to_bytes())
    headers.order.clear()
    own = {name: value for name, value in reading.items() if name not in FOR_PIXELS}
    if isinstance(source, Mapping):
        absent = set(stack.sensor.values[among(stack.source.values, index.unnamed | {""}).all(1)])
        for name in own.keys() & {"targets", "gray_range"}:
            if isinstance(own[name], Mapping):
                own[name] = {key: value for key, value in own[name].items() if key not in absent}
    named = open_stack(source, index=headers, **own)
    if "target" not in named.dims:
        raise ValueError("the labels are those of other sensors")
    return labelling.grafted(stack, named)


def _with_stored_sensors(source: Source, index: Index, location: Location) -> Source:
    """Name the store's sensors first, so that they keep their places, with new files or none."""
    stored = list(index.order)
    if isinstance(source, Mapping) and stored != [""]:
        return {name: source.get(name, []) for name in [*stored, *source]}
    if not isinstance(source, Mapping) and stored == [""]:
        return source
    has = "one sensor without a name" if stored == [""] else f"the sensors {', '.join(stored)}"
    raise ValueError(f"{location} was made from {has}; name the new sources in the same way")
