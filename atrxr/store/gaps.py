"""The frames of an archive's store that lack values: which to try again, and which to pass over."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from .compare import ORIGIN, Changes
from .job import Job, among
from .location import Location
from .record import DIGEST, Record, read_array


def without_false_starts(job: Job, old: Record) -> Record:
    """Give up the metrics whose addition never finished, if it cannot go on as it began."""
    names = {
        name for name in old.unproven() & job.methods.keys() if _is_false_start(name, job, old)
    }
    if not names:
        return old
    rows = [name not in names for name in old.graphs]
    kept: dict[str, Any] = {
        field: {name: value for name, value in getattr(old, field).items() if name not in names}
        for field in ("arrays", "graphs", "methods")
    }
    own = tuple(f"{name}_" for name in names)
    parameters = {n: v for n, v in old.parameters.items() if not n.startswith(own)}
    old = replace(old, **kept, parameters=parameters, planned=[*(old.planned or []), *names])
    return replace(old, done=old.done[rows], missed=old.missed[rows])


def reopened(job: Job, old: Record, changes: Changes, location: Location) -> Record:
    """Return a record in which the frames that were missed, or are repaired, are left to do.

    A file that could be read only in part, and has changed since, is scored afresh as a whole. The
    targets of a frame that had no labels are measured when those come.
    """
    record, shape = old.copy(), old.missed.shape[1:]
    within = tuple(map(slice, shape))
    if not job.recipe or job.ds.source[within].shape != shape:
        return old  # which is refused
    record.done[old.missed] = False
    if DIGEST in changes:
        stored, differs = changes[DIGEST]
        record.done[old.per_target()[:, None, None] & (differs & (stored == 0)).values] = False
    changed = np.zeros(shape, bool)
    for name in changes.keys() & ORIGIN:
        changed |= changes[name][1].values
    if changed.any():
        sources = read_array(location, "source", shape)
        changed &= among(sources, set(sources[~old.scored()]) - {""})
        changed &= ~(job.frames_from(job.followed) | _is_unreadable(job))[within]
        record.done[:, changed] = record.missed[:, changed] = False
        record.checksums[changed] = 0
    return record


def pass_over(job: Job, record: Record) -> None:
    """Record as missed the values of old frames that there is no use in trying for."""
    lost = job.frames_from(job.lost)
    valued = record.valued()
    has_values = valued.any(axis=0)
    was_missed = record.missed.any(axis=0) & ~has_values
    futile = was_missed & (lost | _is_unreadable(job)) if job.append else was_missed
    rows = np.isin(list(record.graphs), list(job.graphs))[:, None, None]
    wanted = rows & ~valued
    without_file = wanted & lost & has_values
    without_labels = wanted & record.uses_targets()[:, None, None] & job.unlabelled & ~lost
    _report(job, record, without_file, "gone or changed", "name the files where they are now")
    _report(job, record, without_labels, "missing from the labels", "give all the labels")
    passed = (wanted & futile) | without_file | without_labels
    record.done[passed] = record.missed[passed] = True


def _is_false_start(name: str, job: Job, old: Record) -> bool:
    before, now = old.methods[name], job.methods[name]
    if any(before.get(key) != now.get(key) for key in ("the code", "revision")):
        return True
    return before != now and not old.done[list(old.graphs).index(name)].any()


def _report(job: Job, record: Record, denied: np.ndarray, cause: str, remedy: str) -> None:
    """Refuse values that cannot be had, unless unreadable files are to be skipped."""
    if not (denied := denied & ~record.missed).any():
        return
    names = ", ".join(np.array(list(record.graphs))[denied.any(axis=(1, 2))])
    first, *others = dict.fromkeys(job.ds.source.values[denied.any(axis=0)])
    files = f"{first} and {len(others):,} more files are" if others else f"{first} is"
    fault = f"{files} {cause}, so {names} cannot be computed there"
    if job.reading.get("on_error") != "skip":
        raise FileNotFoundError(f"{fault}; {remedy}, or leave NaN with --on-error skip")
    logging.getLogger("atrxr").warning("%s and stays NaN.", fault)


def _is_unreadable(job: Job) -> np.ndarray:
    return (job.ds.source.values != "") & (job.ds.height.values == 0)
