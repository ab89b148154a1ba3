"""A store that holds a model's outputs goes on only with that model, and the same detections."""

import logging
from collections.abc import Collection

import numpy as np

from ...scoring.forecast import DETECTIONS, Forecast
from ..compare import refusal
from ..job import Job
from ..location import Location
from ..record import Record, read_array


def check_given(
    forecast: Forecast | None, needed: Collection[str], record: Record, location: Location
) -> None:
    """Refuse another model than the store's, and the lack of what the `needed` variables take."""
    digest, given = (forecast.digest, forecast.methods) if forecast else (None, {})
    for name in record.forecasts():
        method = record.methods[name]
        if digest not in (None, method["model"]):
            raise refusal(
                location.name, f"its {name} is from another model, {method['model']}, not {digest}"
            )
        if name in needed and name not in given:
            lacking = "the detections (--detector)" if digest else "that model (--model)"
            raise ValueError(
                f"{location} holds {name}, from the model {method['model']}; "
                f"to go on with it, give {lacking} again"
            )


def keep_stored(job: Job, unnamed: set[str], record: Record, location: Location) -> None:
    """Let an append leave out the detections of the files that it does not name, if done."""
    if DETECTIONS not in record.arrays or DETECTIONS not in job.ds.coords:
        return
    stored = read_array(location, DETECTIONS, record.checksums.shape)
    sums, old = job.ds[DETECTIONS].values.copy(), tuple(map(slice, stored.shape))
    if sums[old].shape != stored.shape:
        return  # which is refused
    left_out = job.frames_from(unnamed)[old] & (sums[old] == 0) & (stored != 0)
    rows = np.isin(list(record.graphs), record.forecasts())
    undone = ~record.valued()[rows].all(axis=0) & ~job.frames_from(job.lost)[old]
    if (lacking := left_out & undone).any():
        raise ValueError(
            f"{job.ds.source.values[old][lacking][0]} is still to be scored into {location}; "
            "give its detections again"
        )
    is_new = job.ds.source.values != ""
    is_new[old] &= ~record.scored()
    if is_new.any() and not sums[is_new].any():
        message = "The detections have no box in any of the %d new frames. Are they the right ones?"
        logging.getLogger("atrxr").warning(message, is_new.sum())
    sums[old][left_out] = stored[left_out]
    job.ds.coords[DETECTIONS] = job.ds.variables[DETECTIONS].copy(data=sums)
