"""Stores that follow an archive of files: they can gain its new frames, and further metrics.

`write` sees only a finished dask graph, which changes as a whole when a file or a metric is added.
These functions make the graph themselves, so they know that the rest of it has not changed.
"""

import json

from ...core.types import Source, StorageOptions
from ...io import open_stack
from ...metrics.registry import INPUTS
from ...scoring.scores import score
from ...video.deriving import Derivation
from ..job import Job
from ..location import Location, StoreLike
from ..record import Record
from ..writing import carry_out, find, plain_job
from .planning import Request, plan, with_forecast
from .remembering import Arguments, shown


def score_archive(
    source: Source,
    path: StoreLike,
    *,
    reading: Arguments | None = None,
    append: bool = False,
    overwrite: bool = False,
    storage_options: StorageOptions | None = None,
    detecting: Arguments | None = None,
    **scoring: object,
) -> int:
    """Score files into a store, computing only the frames and metrics that it lacks.

    This is ``write(score(open_stack(source)), path)`` for a store that may grow. The index of the
    files is saved with the store, and used again by the next call.

    Parameters
    ----------
    source : path, list or mapping
        Files, folders, globs or URLs, as for `open_stack`.
    path, overwrite, storage_options
        As for `write`.
    reading : dict, optional
        Further arguments of `open_stack`. With ``residual=True`` the frames are those of
        `video.residual`, whose `clip` and `lag` go here too. With `every` they are those of
        `video.every`, and the store can be resumed but cannot grow.
    append : bool
        Add the files that the store lacks at the end of their sensors, with every metric that the
        store has, and try again those that could not be read. Files that it has need not be named
        again, nor exist any more. Arguments that are left out are the store's own.
    detecting : dict, optional
        Further arguments of a model's `predict`, which say how its `detector` is read.
    **scoring
        Arguments of `score`. Metrics that the store lacks are added to it. With inputs such as
        `labels`, the store can be resumed but cannot grow. A `model` and its `detector` are not
        kept, and must be given again to go on.

    Returns
    -------
    int
        The number of frames for which anything was computed.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr.store import score_archive
    >>> frames = np.random.default_rng(0).integers(0, 256, (5, 32, 32), dtype="uint8")
    >>> np.save("monday.npy", frames[:3])
    >>> score_archive("monday.npy", "scores.zarr", metrics="m2", reading={"scales": 3})
    3
    >>> np.save("tuesday.npy", frames[3:])
    >>> score_archive("tuesday.npy", "scores.zarr", append=True)
    2
    """
    location = Location(path, storage_options)
    request = Request("score", source, reading or {}, scoring, append, detecting or {})
    derivation, opening = Derivation.split(request.reading)
    supplied = [name for name in INPUTS if scoring.get(name) is not None]
    if not (supplied := supplied + ["every"] * (derivation.every is not None)):
        return _follow(request, location, overwrite)
    if append:
        raise ValueError(
            f"a store that is scored with `{supplied[0]}` cannot be appended to; "
            "score the new files into a store of their own"
        )
    stack = derivation.of(open_stack(source, **opening))  # only the whole graph can vouch for it
    scores = score(stack, **with_forecast(request, stack).given)
    scores.attrs["reading"] = json.dumps(shown(request.reading), sort_keys=True)
    return _run(plain_job(scores), location, overwrite)


def segment_archive(
    source: Source,
    path: StoreLike,
    *,
    reading: Arguments | None = None,
    append: bool = False,
    overwrite: bool = False,
    storage_options: StorageOptions | None = None,
    nested: bool | None = None,
) -> int:
    """Write the labels of `segment` to a store that may grow. See `score_archive`.

    `nested` is False by default, and with `append` the store's own.

    Examples
    --------
    >>> import numpy as np
    >>> import xarray as xr
    >>> from atrxr.store import segment_archive
    >>> np.save("clip.npy", np.random.default_rng(0).integers(0, 256, (2, 32, 40), dtype="uint8"))
    >>> segment_archive("clip.npy", "labels.zarr", reading={"scales": 3})
    2
    >>> dict(xr.open_zarr("labels.zarr").labels.sizes)
    {'sensor': 1, 'frame': 2, 'scale': 1, 'y': 32, 'x': 40}
    """
    if (reading or {}).get("every") is not None:
        raise ValueError("for every Nth frame, give segment(video.every(stack, n)) to atrxr.write")
    given = {} if nested is None else {"nested": nested}
    request = Request("segment", source, reading or {}, given, append)
    return _follow(request, Location(path, storage_options), overwrite)


def _follow(request: Request, location: Location, overwrite: bool) -> int:
    if request.append and overwrite:
        raise ValueError("append keeps a store and overwrite replaces it; choose one")
    record = find(location)
    if overwrite or not record.recipe or record.recipe["command"] != request.command:
        record = Record()
    return _run(plan(request, record, location), location, overwrite)


def _run(job: Job, location: Location, overwrite: bool) -> int:
    """Carry out a job. Count the frames that it worked on, but for those tried again in vain."""
    before, after = carry_out(job, location, overwrite)
    frames = (job.ds.source.values != "") | (job.ds.height.values > 0)
    frames &= (after.written() & ~before.written()).any(axis=0)
    if before.recipe:
        frames &= ~(before.missed & after.missed).all(axis=0)
    return int(frames.sum())
