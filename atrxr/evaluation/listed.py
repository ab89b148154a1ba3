"""A detector's boxes as flat arrays, from whichever table or files list them."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.types import StorageOptions
from ..detect.given import places_of
from ..io.files import redact
from ..io.labels import detections
from ..io.labels.settings import Reading
from .slots import Array


@dataclass(frozen=True)
class Listed:
    """One detector's boxes in all sensors, in the order of their files."""

    name: str
    names: list[str]
    """Those of the classes. "" stands for none."""
    scored: NDArray[np.bool_]
    """For each sensor, whether the scores are the detector's own."""
    place: Array
    code: Array
    """The position of each box's class in `names`."""
    score: Array
    bounds: Array
    """Top, left, bottom and right, in whole pixels of the frame before any crop."""
    exact: Array
    """Top, left, height and width, as they were given."""

    def __getitem__(self, kept: NDArray[np.bool_]) -> "Listed":
        if kept.all():
            return self
        names = "place", "code", "score", "bounds", "exact"
        return replace(self, **{name: getattr(self, name).compress(kept, 0) for name in names})


def name_of(given: object) -> str:
    if isinstance(given, detections.Read):
        return given.name
    if isinstance(given, str | os.PathLike):
        return redact(str(given))
    if callable(given):
        return getattr(given, "__name__", "function")
    is_table = isinstance(given, pd.DataFrame | Mapping) and not isinstance(given, xr.Dataset)
    return "detections" if is_table else "response"


def listed(
    given: detections.Detections,
    ds: xr.Dataset,
    name: str,
    by_class: bool,
    reading: Reading,
    storage_options: StorageOptions | None,
) -> Listed:
    """Read a table, or one for each sensor, and refuse scores that are no probabilities."""

    def read(each: detections.Detections, stack: xr.Dataset) -> detections.Read:
        if isinstance(each, detections.Read):
            return each
        return detections.as_read(each, stack, reading, storage_options)

    def is_scored(each: detections.Read) -> bool:
        return not (len(scores := each.labels.boxes["score"]) and scores.isna().all())

    if isinstance(given, Mapping):
        if set(given) != set(ds.sensor.values):
            raise ValueError(f"{name} needs a table for each sensor: {list(ds.sensor.values)}")
        given = {
            sensor: read(given[sensor], ds.sel(sensor=[sensor])) for sensor in ds.sensor.values
        }
        scored = np.array([is_scored(each) for each in given.values()])
    else:
        given = read(given, ds)
        scored = np.full(ds.sizes["sensor"], is_scored(given))
    if not scored.all():
        message = "%s has no scores, so its AP is NaN. Ultralytics saves them with save_conf=True."
        logging.getLogger("atrxr").warning(message, name)

    table = detections.read(given, ds, name, by_class, strict=True)
    score = table["score"].to_numpy(float)
    if not 0 <= score.min(initial=0) <= score.max(initial=0) <= 1:
        raise ValueError(
            f"the scores of {name} run from {score.min():g} to {score.max():g}, and must be "
            "probabilities from 0 to 1. Put logits through a sigmoid, 1 / (1 + exp(-score)), and "
            "divide percentages by 100; atrxr.detect.count_detections takes any scores"
        )
    kinds = table["class"].cat
    is_used = np.bincount(kinds.codes, minlength=len(kinds.categories)) > 0
    codes, names = (is_used.cumsum(dtype=np.int32) - 1).take(kinds.codes), kinds.categories[is_used]
    bounds, exact = (
        _side_by_side(table, detections.EDGES, np.int32),
        _side_by_side(table, detections.EXACT, np.float64),
    )
    return Listed(name, list(names), scored, places_of(table, ds), codes, score, bounds, exact)


def _side_by_side(table: pd.DataFrame, columns: list[str], dtype: type) -> Array:
    return np.stack([table[name].to_numpy() for name in columns], 1, dtype=dtype, casting="unsafe")
