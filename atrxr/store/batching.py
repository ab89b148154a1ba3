"""Grouping what a store lacks, so that nothing which it has is computed or written again."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import xarray as xr

from .job import Job
from .layout import lazy_variables
from .record import Record


@dataclass
class Batch:
    """Blocks that lack the same variables; in an archive's store, for the same frames."""

    rows: list[int]  # of the record's `done`
    variables: dict[str, xr.Variable]
    blocks: list[int]
    frames: np.ndarray | None = None  # where the variables' frames go in an archive's store
    is_first: bool = True  # whether the frames have no value yet, and so no `status`


def batches(job: Job, record: Record) -> Iterator[Batch]:
    """Yield the work that is left."""
    names = list(record.graphs)
    pending = record.pending() & np.isin(names, list(job.graphs))[:, None]
    if not job.part:
        blocks = np.flatnonzero(pending.any(axis=0)).tolist()
        if blocks:
            yield Batch([*range(len(names))], lazy_variables(job.ds), blocks)
        return
    sensor, along = (index.ravel() for index in np.indices(record.grid.shape)[:2])
    for (rows, is_first, spans), sensors in _alike(record, pending.any(axis=1)).items():
        frames = np.concatenate([np.arange(*span) for span in spans])
        has_frames = np.isin(sensor, sensors) & np.isin(along, frames // record.grid.steps["frame"])
        blocks = np.flatnonzero(has_frames & pending[list(rows)].any(axis=0)).tolist()
        is_all = len(rows) == len(job.graphs) and len(frames) == record.sizes["frame"]
        ds = job.ds if is_all else job.part([names[row] for row in rows], frames)
        yield Batch(list(rows), lazy_variables(ds), blocks, frames, is_first)


def as_index(frames: np.ndarray) -> slice | np.ndarray:
    """Return ascending frame numbers as a slice if they follow each other."""
    first, last = int(frames[0]), int(frames[-1])
    return slice(first, last + 1) if last - first == len(frames) - 1 else frames


Lack = tuple[tuple[int, ...], bool, tuple[tuple[int, int], ...]]


def _alike(record: Record, wanted: np.ndarray) -> dict[Lack, list[int]]:
    """Return the sensors for each lack: its rows, whether it is of all values, and its spans."""
    lacks = ~record.written() & wanted[:, None, None]
    states = np.concatenate([lacks, ~record.scored()[None]])
    sensors = defaultdict(list)
    for sensor, state in enumerate(states.swapaxes(0, 1)):
        changes = np.flatnonzero((state[:, 1:] != state[:, :-1]).any(axis=0)) + 1
        spans = defaultdict(list)
        for start, stop in pairwise([0, *changes.tolist(), state.shape[1]]):
            if rows := tuple(np.flatnonzero(state[:-1, start]).tolist()):
                spans[rows, bool(state[-1, start])].append((start, stop))
        for lack, where in spans.items():
            sensors[*lack, tuple(where)].append(sensor)
    return sensors
