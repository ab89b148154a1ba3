"""A detector's boxes, on the frames of a stack and in the classes of its labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd
import xarray as xr

from ...core.types import PathLike, StorageOptions
from ..files import find, redact, suffix
from ..formats.readers import READERS
from . import names
from .boxes import Boxed, Labels, listed, read_labels
from .classes import Classes, join
from .edges import EDGES
from .formats.table import EXACT
from .settings import LABEL_SUFFIXES, Reading

__all__ = ["EDGES", "EXACT", "LABEL_SUFFIXES", "Read", "as_read", "holds_boxes", "read"]


@dataclass(frozen=True)
class Read:
    """Detections that have been read already, with options."""

    name: str
    labels: Labels
    by_class: bool = True


def as_read(
    path: str, stack: xr.Dataset, reading: Reading, storage_options: StorageOptions | None
) -> Read:
    source = listed(path, LABEL_SUFFIXES, storage_options)
    return Read(redact(path), read_labels(source, stack, reading, detected=True))


Detections: TypeAlias = Boxed | Read | Mapping[str, Boxed]


def read(given: Detections, stack: xr.Dataset, name: str, by_class: bool) -> pd.DataFrame:
    """Return the detections of the chosen classes. A class of "" is not to be compared."""
    if isinstance(given, Mapping):
        if set(given) != set(stack.sensor.values):
            raise ValueError(f"detector needs a table for each sensor: {list(stack.sensor.values)}")
        parts = (read(each, stack.sel(sensor=[n]), name, by_class) for n, each in given.items())
        return pd.concat(parts)
    if isinstance(given, pd.DataFrame) and {"sensor", "frame", *EDGES} <= set(given):
        given = given.drop(columns=["source", "source_frame"], errors="ignore")  # `frame` says all
    if isinstance(given, Read):
        found, by_class = given.labels, by_class and given.by_class
    else:
        found = read_labels(listed(given, LABEL_SUFFIXES, None), stack, Reading(), detected=True)
    boxes, labels = found.boxes.copy(), Classes.of(stack)
    if boxes["score"].isna().all():
        boxes["score"] = 1.0
    if boxes["score"].isna().any():
        raise ValueError("some detections have no score; give each one a score, or none")
    joined = join(found.classes, labels, name) if by_class and len(boxes) else None
    if joined is None:
        return boxes.assign(**{"class": ""})
    boxes["class"] = boxes["class"].map(joined | {"": ""})
    return boxes if labels.chosen is None else boxes[boxes["class"].isin(["", *labels.chosen])]


def holds_boxes(path: PathLike, storage_options: StorageOptions | None) -> bool:
    """Tell a folder of boxes from one of masks. A run of Ultralytics or MOT has pictures too.

    So has a folder in which each picture lies beside its boxes.
    """
    found = list(find(path, {*LABEL_SUFFIXES, *READERS}, "files", storage_options))
    pictures = {names.split(file.name) for file in found if suffix(file.name) in READERS}
    boxes = {names.split(file.name) for file in found if suffix(file.name) in LABEL_SUFFIXES}
    beside = {names.split(file.name) for file in found if suffix(file.name) in ("txt", "xml")}
    is_run = any(f.endswith(("/labels", "/det")) or stem == "predictions" for f, stem in boxes)
    return bool(boxes) and (is_run or not pictures or bool(beside & pictures))
