"""Computing the blocks that a store still lacks, and recording each."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr
import zarr

from ..io.files import File
from ..io.readers import Read
from ..io.table import files_in
from ..progress import progress
from . import graph, layout, run
from .grid import Region
from .job import Job
from .location import held_by
from .lock import Owner
from .record import Record

SAVING_SHARE = 0.05  # the most of a run's time that goes into saving its record


@dataclass
class Batch:
    """Blocks that lack the same variables."""

    rows: list[int]  # of the record's `done`
    variables: dict[str, xr.Variable]
    origin: int  # the frame at which `variables` begin
    blocks: list[int]


class Filling:
    """The work that is left. Making one checks that a cluster can do it; nothing is written yet."""

    def __init__(self, job: Job, record: Record, owner: Owner) -> None:
        self.record, self.owner = record, owner
        self.batches = list(_batches(job, record))
        self.get = run.scheduler(shared=owner.location.is_shared)
        self.client = run.client_of(self.get)
        self.next_save = 0.0
        if self.client and self.batches:
            from .cluster import check_workers

            check_workers(self.client, owner, _some_files(self.batches))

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
        full = self.record.grid.frames()[1]
        arrays = {name: self.owner.location.array(name).async_array for name in batch.variables}

        def finished(block: int) -> None:
            self.record.done[batch.rows, block] = full[block]
            report(block)
            if (start := time.monotonic()) >= self.next_save:
                self.owner.check()
                self.record.save(self.owner.location)
                self.next_save = start + (time.monotonic() - start) / SAVING_SHARE

        regions = ((block, self._region(block, batch)) for block in batch.blocks)
        save = _Save(arrays, self.owner)
        windows = graph.windows(batch.variables, batch.origin, regions, save, self._threads)
        if self.client:
            from .cluster import run_on_cluster

            run_on_cluster(self.client, windows, finished)
        else:
            run.run_locally(self.get, windows, finished)

    def _threads(self) -> int:
        return max(sum(self.client.nthreads().values()), 1) if self.client else run.local_threads()

    def _region(self, block: int, batch: Batch) -> Region:
        """Return the part of a block that is left to write."""
        region = self.record.grid.region(block)
        if "frame" in region:
            region["frame"] = region["frame"][int(self.record.done[batch.rows, block].min()) :]
        return region

    def _weight(self, block: int, batch: Batch, by_frame: bool) -> int:
        return math.prod(map(len, self._region(block, batch).values())) if by_frame else 1


def _batches(job: Job, record: Record) -> Iterator[Batch]:
    """Group the unwritten blocks by what they lack, and an archive's also by where that starts."""
    names = list(record.graphs)
    pending = record.pending() & np.isin(names, list(job.graphs))[:, None]
    starts = record.grid.frames()[0]
    per_sensor = len(record.grid) // len(record.lengths) if job.part else len(record.grid)
    groups = defaultdict(list)
    origins: dict[tuple[tuple[int, ...], int], list[int]] = defaultdict(list)
    for block in np.flatnonzero(pending.any(axis=0)).tolist():
        rows = tuple(np.flatnonzero(pending[:, block]).tolist())
        groups[rows, block // per_sensor].append(block)
    for (rows, _), blocks in groups.items():
        firsts = starts[blocks] + record.done[np.ix_(rows, blocks)].min(axis=0)
        origins[rows, int(firsts.min()) if job.part else 0] += blocks
    for (rows, origin), blocks in origins.items():
        wanted = [names[row] for row in rows]
        is_part = origin > 0 or len(wanted) < len(job.graphs)
        ds = job.part(wanted, origin) if job.part and is_part else job.ds
        yield Batch(list(rows), layout.lazy_variables(ds), origin, blocks)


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


@dataclass
class _Save:
    arrays: dict[str, zarr.AsyncArray]
    owner: Owner

    def __call__(self, parts: graph.Parts) -> None:
        self.owner.check()
        self.owner.location.assign((self.arrays[name], at, values) for name, at, values in parts)
