"""Whether a job is provably the computation that a store holds, and if not, what differs."""

from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np
import xarray as xr
import zarr

from .. import __version__
from ..scoring.forecast import DETECTIONS
from .job import Job
from .location import Location
from .record import DIGEST, Record, is_label, read_array

ORIGIN = "source", "source_size", "source_modified"
APPEND = "use --append (append=True) to add new or repaired files"


# For each loaded variable that differs from the store's: the store's, and where they differ.
Changes = Mapping[str, tuple[xr.Variable, xr.Variable]]


def check(job: Job, record: Record, changes: Changes, location: Location) -> None:
    """Refuse a job that a store cannot take on."""
    differences = chain(_of_method(job, record), _of_data(job, record, changes, location))
    if difference := next(differences, None):
        raise refusal(location.name, difference)


def refusal(store: str, difference: str) -> FileExistsError:
    return FileExistsError(
        f"{store} holds another computation: {difference}; "
        "to start afresh, choose another path or use --overwrite (overwrite=True)"
    )


def unequal(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Tell where values differ. NaN equals NaN."""
    return np.asarray((old != new) & ~((old != old) & (new != new)))


def _of_method(job: Job, record: Record) -> Iterator[str]:
    """Yield the differences in how values are computed, the most telling first."""
    is_archive = bool(job.recipe and record.recipe)
    if record.version != __version__ and not is_archive:
        yield f"it was written by atrxr {record.version}, and this is {__version__}"
    for name, method in job.methods.items():
        if (revision := record.methods.get(name, method)["revision"]) != method["revision"]:
            yield (
                f"the definition of {name} has changed, from revision {revision} there to "
                f"{method['revision']}, and its old values cannot be mixed with new ones"
            )
    if job.recipe and not record.recipe and (job.append or job.graphs.keys() - record.graphs):
        yield "it cannot grow, as it was made by atrxr.write, --every or inputs such as labels"
    if job.recipe and record.recipe:
        if record.recipe.get("keep_defects") and not job.recipe.get("keep_defects"):
            yield "it scores defective pixels as they are; add --keep-defects (keep_defects=True)"
        yield from _settings(record.recipe, job.recipe, [*record.recipe, *job.recipe])
    shared = (record.parameters.keys() & job.parameters.keys()) - {"inputs"}  # it varies by metric
    yield from _settings(record.parameters, job.parameters, sorted(shared))
    for name, method in job.methods.items():
        for setting in _settings(record.methods.get(name, method), method, list(method)):
            yield f"for {name}, {setting}"


def _of_data(job: Job, record: Record, changes: Changes, location: Location) -> Iterator[str]:
    """Yield the differences in what they are computed from."""
    ds, is_archive = job.ds, bool(job.recipe and record.recipe)
    grows = is_archive and job.append
    for name, (stored, differs) in changes.items():
        if is_archive:
            differs = _forbidden(name, stored, differs, job, record)
        if differs.any():
            is_file = is_archive and name in ORIGIN[1:]
            is_repair = is_file and not (differs & _settled(record, differs)).any()
            hint = f"; {APPEND}" if is_repair else ""
            yield _change(ds, name, stored, differs.transpose(*stored.dims)) + hint
    for name, dtype in _narrower(job, record, location) if grows else ():
        yield f"{name} is of type {dtype} there and {ds[name].dtype} here"
    for dim, before in record.sizes.items():
        now = ds.sizes.get(dim, before)
        if now < before or (now > before and not grows):
            hint = f"; {APPEND}" if is_archive and dim == "frame" and now > before else ""
            yield f"{dim} has length {before:,} there and {now:,} here{hint}"

    for name, dims in record.arrays.items():
        if name in ds.variables:
            if tuple(dims) != ds[name].dims:
                yield f"{name} has dimensions {tuple(dims)} there and {ds[name].dims} here"
        elif not is_archive or (grows and _must_grow(name, record)):
            yield f"it has {name}, which this one lacks"
    if not is_archive:
        yield from (f"it lacks {name}" for name in ds.variables if name not in record.arrays)
        graphs = job.graphs
        for name in [*graphs, *record.graphs]:
            if graphs.get(name) != record.graphs.get(name) and (name != "status" or not job.recipe):
                yield f"{name} comes from other data or other steps"


def _forbidden(
    name: str, stored: xr.Variable, differs: xr.Variable, job: Job, record: Record
) -> xr.Variable:
    """Of the places at which an archive's coordinate differs, tell those where it must not."""
    if not {"sensor", "frame"} <= set(differs.dims):
        return differs & (name != "target_masked")  # the next files may have boxes for masks
    if job.append:
        differs = differs & _settled(record, differs)
    if is_label(name):
        was_used = _over(differs, record.valued()[record.uses_targets()].any(axis=0))
        return differs & (was_used | stored.astype(bool))
    if name in ORIGIN and job.followed:
        return differs & ~_over(differs, job.frames_from(job.followed))
    return differs


def _must_grow(name: str, record: Record) -> bool:
    """Tell whether an append must have values for a coordinate of the store."""
    is_coordinate = name not in (*record.graphs, "status")
    return is_coordinate and "frame" in record.arrays[name] and not is_label(name)


def _narrower(job: Job, record: Record, location: Location) -> Iterator[tuple[str, np.dtype]]:
    """Yield the store's whole numbers, such as from a `pattern`, that the job has fractions for."""
    for name in sorted(record.arrays.keys() & job.ds.coords.keys()):
        values = job.ds.variables[name]
        if values.dtype.kind == "f" and "frame" in values.dims and (values % 1 > 0).any():
            dtype = zarr.open_array(location.store, path=name, mode="r").dtype
            if dtype.kind == "i":
                yield name, dtype


def _settings(
    old: Mapping[str, object], new: Mapping[str, object], names: list[str]
) -> Iterator[str]:
    for name in names:
        if old.get(name) != new.get(name):
            yield f"{name} is {old.get(name)} there and {new.get(name)} here"


def find_changes(
    ds: xr.Dataset, record: Record, location: Location
) -> Iterator[tuple[str, tuple[xr.Variable, xr.Variable]]]:
    """Yield each loaded variable that differs from the store's, with that and where they differ."""
    for name in sorted(record.arrays.keys() & ds.variables.keys(), key=_importance):
        new = ds.variables[name]
        if new.chunks is not None or name in record.graphs or [*new.dims] != record.arrays[name]:
            continue
        common = tuple(min(size, record.sizes[str(dim)]) for dim, size in new.sizes.items())
        old = read_array(location, name, common)
        values = new.values[tuple(map(slice, common))] if common else new.values
        if old.dtype.kind == "T" or values.dtype.kind == "O":
            old, values = old.astype(object), values.astype(object)
        if (differs := unequal(old, values)).any():
            yield name, (xr.Variable(new.dims, old), xr.Variable(new.dims, differs))


def _importance(name: str) -> tuple[bool, bool, bool, str]:
    return name != "sensor", not name.startswith("source"), name != DIGEST, name


def _settled(record: Record, like: xr.Variable) -> xr.Variable:
    """Tell which frames must stay as they are: those that exist and have a value."""
    return _over(like, record.scored() & record.exists())


def _over(like: xr.Variable, flags: np.ndarray) -> xr.Variable:
    """Cut flags over (sensor, frame) to the size of a variable."""
    return xr.Variable(("sensor", "frame"), flags[: like.sizes["sensor"], : like.sizes["frame"]])


def _change(ds: xr.Dataset, name: str, stored: xr.Variable, differs: xr.Variable) -> str:
    """Describe the first place at which a variable differs."""
    first = np.unravel_index(np.argmax(differs.values), differs.shape)
    at = {dim: int(i) for dim, i in zip(differs.dims, first, strict=True)}
    old, new = stored[at].values.item(), ds.variables[name][at].values.item()
    if name == "source":
        if not old:
            return f"it lacks {new}; {APPEND}"
        if old not in set(ds.source.values.flat):
            return f"it has {old}, which is not among these sources"
        if not new:
            return f"{old} has changed since it was read"
    place = ", ".join(f"{dim} {i}" for dim, i in at.items())
    if "source" in ds.variables and name != "source" and at.keys() >= set(ds.source.dims):
        place = ds.source.variable.isel(at, missing_dims="ignore").values.item() or place
        if name in ("source_size", "source_modified"):
            return f"{place} has changed since it was read"
        if name == DETECTIONS:
            return f"the detections of {place} are not those that it was given"
        if name == DIGEST:
            return f"target_digest differs: the targets of {place} are not those that it was given"
    return f"{name} is {old} there and {new} here" + (f", at {place}" if place else "")
