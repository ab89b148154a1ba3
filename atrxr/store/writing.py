"""`write`: from a lazy result to a finished store, carrying on where an earlier run stopped."""

import logging
from dataclasses import replace

import xarray as xr

from ..core.types import StorageOptions
from . import compare, gaps, layout, marks
from .filling import Filling
from .foreign import refuse_foreign
from .inputs import UNKNOWN, stamps
from .job import Job
from .location import Location, StoreLike
from .lock import Owner, locked
from .record import FOLDER, KEY, Record
from .whole import check_whole

logger = logging.getLogger("atrxr")


def write(
    obj: xr.Dataset | xr.DataArray,
    path: StoreLike,
    *,
    overwrite: bool = False,
    storage_options: StorageOptions | None = None,
) -> None:
    """Compute a result and write it to a Zarr v3 store, in bounded memory.

    The same call carries on after a run that was stopped, and does nothing to a finished store.
    It runs on the active `distributed.Client` if there is one, and else on all cores.

    Parameters
    ----------
    obj : xarray.Dataset or xarray.DataArray
        Any result, lazy or not. A DataArray without a name is stored as ``data``.
    path : str, path or Zarr store
        A folder or fsspec URL that is absent or empty, or holds a store of the same computation.
    overwrite : bool
        Replace an atrxr store. Nothing else is ever replaced, nor a store that `obj` reads.
    storage_options : dict, optional
        Passed to fsspec with a URL.

    Raises
    ------
    FileExistsError
        If the path holds anything else. The message names the difference.

    Examples
    --------
    >>> import atrxr
    >>> import xarray as xr
    >>> result = xr.Dataset({"level": ("frame", [3.0, 1.0, 2.0])}).chunk()
    >>> atrxr.write(result, "levels.zarr")
    >>> xr.open_zarr("levels.zarr").level.values
    array([3., 1., 2.])
    """
    location = Location(path, storage_options)
    carry_out(plain_job(obj), location, overwrite)


def plain_job(obj: xr.Dataset | xr.DataArray) -> Job:
    """Return the job of writing a result that only its whole graph can vouch for."""
    ds = layout.prepare(obj)
    check_whole(obj)
    return Job(ds, stamps(layout.lazy_variables(ds).values()))


def find(location: Location) -> Record:
    """Return the record of the store at a location, a blank one if it is free, or refuse it."""
    if location.folder and location.folder.is_file():
        raise FileExistsError(f"{location} is a file, not an atrxr store; choose another path")
    entries = location.entries()  # first, since a run that starts now writes its record first
    record = Record.load(location)
    if record is None and entries - {FOLDER}:
        raise FileExistsError(f"{location} exists and is not an atrxr store; choose another path")
    return record or Record(planned=[])


def carry_out(job: Job, location: Location, overwrite: bool) -> tuple[Record, Record]:
    """Bring a store to hold a job. Return its record before and after the blocks of this run."""
    seen = location.get(KEY)
    old, new, reshape = _negotiate(job, location, overwrite)
    if old.finished and not (reshape or _is_in_doubt(job, old)):
        logger.info("%s is finished already; there is nothing to do.", location)
        return new, new
    with locked(location) as owner:
        if location.get(KEY) != seen:
            old, new, reshape = _negotiate(job, location, overwrite)
        start = new.copy()
        filling = Filling(job, new, owner)
        if _is_in_doubt(job, old):
            logger.info("The inputs of %s may have changed; comparing its values.", location)
            filling.confirm(job)
        if reshape:
            _reshape(job, old, new, owner)
        elif not old.finished:
            logger.info("Carrying on with %s.", location)
        job.keep.clear()  # frees a large archive's index
        location.remove_partial_files()
        try:
            filling.run()
        except KeyboardInterrupt:
            logger.info("Stopped. Run the same again to carry on with %s.", location)
            raise
        owner.check()
        new.finished = not new.unfinished()
        new.note_whole()
        marks.mark(location, marks.lacking(new), new.finished)
        new.save(location)
    return start, new


def _is_in_doubt(job: Job, old: Record) -> bool:
    """Tell whether a store has values that may have come from other inputs than the job's."""
    proved = job.inputs == old.inputs and UNKNOWN not in job.inputs.values()
    return not (proved or job.recipe) and bool(old.done.any())


def _negotiate(job: Job, location: Location, overwrite: bool) -> tuple[Record, Record, bool]:
    """Return the record to build on, the one to reach, and whether the arrays must change."""
    old = find(location)
    if overwrite and (names := [*old.arrays, *(old.planned or [])]):
        _check_replaceable(job.ds, location, names)
        old = Record(planned=names)
    old = gaps.without_false_starts(job, old)
    changes = dict(compare.find_changes(job.ds, old, location))
    if job.append and old.recipe:
        old = gaps.reopened(job, old, changes, location)
    if old.arrays:
        compare.check(job, old, changes, location)
    new = job.record(old)
    if job.recipe:
        gaps.pass_over(job, new)
    is_same = (old.arrays, old.sizes, old.planned) == (new.arrays, new.sizes, None)
    return old, new, bool(changes or not is_same or (old.finished and new.unfinished()))


def _check_replaceable(ds: xr.Dataset, location: Location, arrays: list[str]) -> None:
    """Refuse if replacing a store would lose anything but the store, or must fail."""
    refuse_foreign(location, arrays)
    if location.is_read_by(ds.__dask_graph__()):
        raise ValueError(f"{location} is read by the computation itself; write to another path")


def _reshape(job: Job, old: Record, new: Record, owner: Owner) -> None:
    """Make and resize arrays. Wherever this is cut short, the next run can do it over."""
    location = owner.location
    stale = set(old.planned or []) - old.arrays.keys()
    if foreign := (location.entries() & new.arrays.keys()) - old.arrays.keys() - stale:
        raise FileExistsError(
            f"{location} holds a {min(foreign)} that atrxr did not write; move it"
        )
    refuse_foreign(location, stale, only_inside=True)
    lacking = marks.lacking(new)
    ds = marks.marked(job.ds, lacking, location)
    arrays = layout.Layout(ds, new.grid)  # which may refuse, so before anything is lost
    replace(old, planned=sorted({*stale, *new.arrays}), finished=False).save(location)
    if old.arrays:
        marks.mark(location, lacking, finished=False)
    else:
        location.delete(layout.METADATA)
    for name in stale:
        location.delete_tree(name)
    shapes = {name: tuple(new.sizes[dim] for dim in dims) for name, dims in old.arrays.items()}
    arrays.write(location, shapes)
    for key, content in job.keep.items():
        location.put(key, content())
    owner.check()
    new.save(location)
