"""Computing the blocks that a store still lacks, and recording each."""

import itertools
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
import zarr

from ..core.cluster import client_of
from ..core.progress import progress
from ..io.files import File
from ..io.formats.readers import Read
from ..io.ledger import files_in
from . import graph, layout, run
from .batching import Batch, as_index, batches
from .checksums import checksums
from .compare import refusal, unequal
from .fence import write_as
from .grid import Region
from .holding import held_by
from .job import Job
from .lock import Owner
from .record import Record
from .run import Finished

SAVING_SHARE = 0.05  # the most of a run's time that goes into saving its record


class Filling:
    """The work that is left. Making one checks that a cluster can do it; nothing is written yet."""

    def __init__(self, job: Job, record: Record, owner: Owner) -> None:
        self.record, self.owner = record, owner
        self.sources = job.ds.source.values if job.part else None
        self.batches = list(batches(job, record))
        self.get = run.scheduler(shared=owner.location.is_shared)
        self.client = client_of(self.get)
        self.next_save = 0.0
        if self.client and self.batches:
            from .cluster import check_workers

            check_workers(self.client, owner, _some_files(self.batches))

    def confirm(self, job: Job) -> None:
        """Compute again the blocks that are written, and refuse if any value differs."""
        location, grid = self.owner.location, self.record.grid
        variables = layout.lazy_variables(job.ds)
        blocks = np.flatnonzero(~self.record.pending().any(axis=0)).tolist()
        same = _Confirm({name: location.array(name) for name in variables}, self.owner)
        with progress("Comparing", len(blocks), "blocks") as advance:
            regions = ((block, grid.region(block), same) for block in blocks)
            self._compute(variables, regions, lambda *_: advance(1))

    def run(self) -> None:
        record, grid = self.record, self.record.grid
        by_frame = "frame" in grid.sizes and grid.sizes.keys() <= {"sensor", "frame"}
        work = [[self._weight(block, b, by_frame) for block in b.blocks] for b in self.batches]
        left = sum(map(sum, work))
        total = max(math.prod(grid.sizes.values()) if by_frame else len(grid), left)
        unit = "frames" if by_frame else "blocks"
        try:
            with progress("Computing", total, unit, total - left) as advance:
                for batch, weights in zip(self.batches, work, strict=True):
                    weight = dict(zip(batch.blocks, weights, strict=True))
                    self._run(batch, lambda block, weight=weight: advance(weight[block]))
        except BaseException:
            if self.owner.holds():
                record.save(self.owner.location)
            raise

    def _run(self, batch: Batch, report: Callable[..., None]) -> None:
        record, location = self.record, self.owner.location
        written = [name for name in batch.variables if name != "status" or batch.is_first]
        arrays = {name: location.array(name).async_array for name in written}

        def save(block: int) -> _Save:
            if (frames := self._frames(block, batch)) is None or self.sources is None:
                return _Save(arrays, self.owner)
            sensor = record.grid.region(block)["sensor"].start
            return _Save(arrays, self.owner, frames, self.sources[sensor, frames].tolist())

        def finished(block: int, read: object) -> None:
            cells: list[int | slice | np.ndarray] = [*record.grid.cells_of(block)]
            if isinstance(read, _Read):
                cells[1] = read.frames
                record.checksums[*cells[:2]] = read.checksums
            for row in batch.rows:
                record.done[row, *cells] = True
                if isinstance(read, _Read):
                    record.missed[row, *cells[:2]] = read.missed
            report(block)
            if (start := time.monotonic()) >= self.next_save:
                self.owner.check()
                record.save(location)
                self.next_save = start + (time.monotonic() - start) / SAVING_SHARE

        regions = ((b, self._region(b, batch), save(b)) for b in batch.blocks)
        self._compute(batch.variables, regions, finished)

    def _compute(
        self,
        variables: dict[str, xr.Variable],
        regions: Iterable[tuple[int, Region, graph.Save]],
        finished: Finished,
    ) -> None:
        plan = partial(graph.windows, variables, threads=self._threads)
        if self.client:
            from .cluster import run_on_cluster

            run_on_cluster(self.client, regions, plan, finished)
        else:
            run.run_locally(self.get, plan(regions), finished)

    def _threads(self) -> int:
        return max(sum(self.client.nthreads().values()), 1) if self.client else run.local_threads()

    def _region(self, block: int, batch: Batch) -> Region:
        """Return the part of a batch's variables that goes into a block."""
        region = self.record.grid.region(block)
        if batch.frames is not None:
            span = region["frame"]
            region["frame"] = range(*batch.frames.searchsorted([span.start, span.stop]))
        return region

    def _frames(self, block: int, batch: Batch) -> slice | np.ndarray | None:
        """Return the frames of an archive's store that a batch writes in a block."""
        if batch.frames is None:
            return None
        span = self._region(block, batch)["frame"]
        return as_index(batch.frames[span.start : span.stop])

    def _weight(self, block: int, batch: Batch, by_frame: bool) -> int:
        return math.prod(map(len, self._region(block, batch).values())) if by_frame else 1


def _some_files(batches: list[Batch]) -> set[File]:
    """Return the files that the first and last chunks of each sensor are read from."""
    files: set[File] = set()
    for batch in batches:
        variable = max(batch.variables.values(), key=lambda variable: variable.ndim)
        counts = zip(variable.dims, variable.data.numblocks, strict=True)
        ends = (range(n) if dim == "sensor" else {0, n - 1} for dim, n in counts)
        keys = {(variable.data.name, *index) for index in itertools.product(*ends)}
        for task in variable.data.dask.cull(keys).to_dict().values():
            reads = (item for item in held_by(task) if isinstance(item, Read))
            for read in itertools.islice(reads, 2):
                files.update(files_in(read.files[[0, -1]]))
    return files


class _Read(NamedTuple):
    """What became of some frames of an archive, and the checksums of their files."""

    frames: slice | np.ndarray
    missed: np.ndarray | bool
    checksums: np.ndarray


@dataclass
class _Save:
    """Writes a block, or in an archive's store only the `frames` that come from `sources`."""

    arrays: dict[str, zarr.AsyncArray]
    owner: Owner
    frames: slice | np.ndarray | None = None
    sources: list[str] = field(default_factory=list)

    def __call__(self, parts: graph.Parts) -> _Read | None:
        writes = [(self.arrays[n], at, values) for n, at, values in parts if n in self.arrays]
        if self.frames is None:
            write_as(self.owner, writes)
            return None
        write_as(self.owner, [(array, (at[0], self.frames, *at[2:]), v) for array, at, v in writes])
        missed = next((values[0] == 1 for name, _, values in parts if name == "status"), False)
        return _Read(self.frames, missed, checksums(self.sources))  # the files are still cached


@dataclass
class _Confirm:
    arrays: dict[str, zarr.Array]
    owner: Owner

    def __call__(self, parts: graph.Parts) -> None:
        for name, at, values in parts:
            if unequal(np.asarray(self.arrays[name][at]), values).any():
                self.owner.check()  # to a worker that does not see the store, it seems blank
                reason = f"{name} now has other values, so its input has changed"
                raise refusal(self.owner.location.name, reason)
