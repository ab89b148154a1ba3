"""What a run is asked to write, and the record of a store that takes it on."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from .grid import Grid
from .layout import lazy_variables
from .record import Record


@dataclass
class Job:
    """A prepared result. The other fields are for an archive, whose store may grow.

    Attributes
    ----------
    inputs, recipe, methods, reading, checked
        As in `Record`.
    part
        Returns a result with only the named variables, and only the given frames.
    append
        Whether the result may have more frames than the store.
    followed, lost
        The files that the store knows by another name or time, and those whose frames it has but
        which are gone or changed.
    unlabelled
        The (sensor, frame) whose targets the store knows, but the job was not given.
    keep
        Functions that give the content of further keys, saved with the store's layout.
    """

    ds: xr.Dataset
    inputs: dict[str, str] = field(default_factory=dict)
    recipe: dict[str, Any] | None = None
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    checked: int = 0
    part: Callable[[list[str], np.ndarray], xr.Dataset] | None = None
    append: bool = False
    followed: set[str] = field(default_factory=set)
    lost: set[str] = field(default_factory=set)
    unlabelled: np.ndarray | bool = False
    keep: dict[str, Callable[[], bytes]] = field(default_factory=dict)

    @property
    def graphs(self) -> dict[str, str]:
        """The dask name of each variable whose progress is recorded.

        An archive's `status` is written with a frame's first values. It is 0 wherever a run got
        through without it, so that a run which an unreadable file stopped can go on and skip it.
        """
        variables = lazy_variables(self.ds)
        return {n: v.data.name for n, v in variables.items() if not (self.recipe and n == "status")}

    @property
    def parameters(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.ds.attrs["parameters"]))
        except (KeyError, TypeError, ValueError):
            return {}  # a result of the user's own

    @property
    def lengths(self) -> list[int]:
        return lengths_of(self.ds) if self.recipe else []

    def frames_from(self, files: set[str]) -> np.ndarray:
        """Tell which of an archive's (sensor, frame) come from some files."""
        return among(self.ds.source.values, files)

    def record(self, old: Record) -> Record:
        """Return the record of a store that holds this job, with all of `old` that still holds."""
        arrays = {str(name): [*map(str, v.dims)] for name, v in self.ds.variables.items()}
        sizes = old.sizes | {str(dim): size for dim, size in self.ds.sizes.items()}
        steps = old.grid.steps if old.arrays else Grid.plan(lazy_variables(self.ds)).steps
        grid = Grid({dim: sizes[dim] for dim in steps}, steps)
        graphs = {name: graph for name, graph in old.graphs.items() if name != "status"}
        graphs |= self.graphs
        lengths = self.lengths or old.lengths
        done = np.zeros((len(graphs), *grid.cells), bool)
        missed = np.zeros(done.shape[:3] if lengths else (0, 0, 0), bool)
        checksums = np.zeros(missed.shape[1:], int)
        checksums[tuple(map(slice, old.checksums.shape))] = old.checksums
        for before, name in enumerate(old.graphs):
            if name in graphs:
                row = list(graphs).index(name)
                done[row] = _carry_over(old.done[before], old, grid, lengths)
                if old.missed.size:
                    missed[row, : len(old.lengths), : old.sizes["frame"]] = old.missed[before]
        return Record(
            arrays=old.arrays | arrays,
            sizes=sizes,
            parameters=old.parameters | self.parameters,
            graphs=graphs,
            inputs=self.inputs,
            recipe=self.recipe or old.recipe,
            methods=old.methods | self.methods,
            reading=old.reading | self.reading,
            lengths=lengths,
            grid=grid,
            done=done,
            missed=missed,
            checksums=checksums,
            checked=self.checked or old.checked,
            whole=old.whole,
        )


def lengths_of(ds: xr.Dataset) -> list[int]:
    """Return the number of frames up to the last file of each of a stack's sensors."""
    has_file = ds.source.values != ""
    return (has_file.shape[1] - has_file[:, ::-1].argmax(axis=1)).tolist()


def among(names: np.ndarray, wanted: set[str]) -> np.ndarray:
    """`np.isin` for text, which that would compare pair by pair."""
    if not wanted:
        return np.zeros(names.shape, bool)
    return np.fromiter(map(wanted.__contains__, names.flat), bool).reshape(names.shape)


def _carry_over(done: np.ndarray, old: Record, grid: Grid, lengths: list[int]) -> np.ndarray:
    """Move a variable's written cells to a grid that may be larger."""
    for axis, dim in enumerate(grid.sizes):
        more = [(0, 0)] * done.ndim
        more[axis] = 0, grid.cells[axis] - done.shape[axis]
        # Old frames have only padding in new rows or columns, and that needs no writing.
        done = np.pad(done, more, "constant" if dim in ("sensor", "frame") else "edge")
    for sensor, (before, now) in enumerate(zip(old.lengths, lengths, strict=False)):
        done[sensor, before:now] = False  # what was written past the sensor's end was padding
    return done
