"""A detector's boxes, on the frames of a stack and in the classes of its labels."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from ...core.types import PathLike, StorageOptions
from ..files import find, redact, suffix
from ..formats.readers import READERS
from . import columns, names
from .boxes import Boxed, Labels, Listing, is_selection, listed, read_labels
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
    given: Boxed, stack: xr.Dataset, reading: Reading, storage_options: StorageOptions | None
) -> Read:
    if isinstance(given, pd.DataFrame) and {"sensor", "frame", *EDGES} <= set(given):
        given = given.drop(columns=["source", "source_frame"], errors="ignore")  # `frame` says all
    name = redact(str(given)) if isinstance(given, str | os.PathLike) else "detections"
    return Read(name, read_labels(_listed(given, storage_options), stack, reading, detected=True))


Detections: TypeAlias = Boxed | Read | Mapping[str, Boxed]


def read(
    given: Detections, stack: xr.Dataset, name: str, by_class: bool, strict: bool = False
) -> pd.DataFrame:
    """Return the detections of the chosen classes. A class of "" is not to be compared.

    `class` and `sensor` are categorical. `strict` refuses what would flatter a detector: boxes for
    frames that are unknown, and the ground truth itself.
    """
    if not isinstance(given, Mapping):
        return _of_one(given, stack, name, by_class, strict, is_selection(stack))
    if set(given) != set(stack.sensor.values):
        raise ValueError(f"detector needs a table for each sensor: {list(stack.sensor.values)}")
    how = name, by_class, strict, is_selection(stack)
    parts = [_of_one(each, stack.sel(sensor=[n]), *how) for n, each in given.items()]
    return columns.stacked(parts)


def _of_one(
    given: Boxed | Read, stack: xr.Dataset, name: str, by_class: bool, strict: bool, is_part: bool
) -> pd.DataFrame:
    given = given if isinstance(given, Read) else as_read(given, stack, Reading(), None)
    found, by_class = given.labels, by_class and given.by_class
    if strict:
        _refuse_flattery(
            found, name, np.inf if is_part else stack.attrs.get("targets_unmatched", 0)
        )
    boxes, labels = found.boxes.copy(deep=False), Classes.of(stack)
    if len(boxes) and np.isnan(boxes["score"].iloc[0]):
        boxes["score"] = 1.0
    joined = join(found.classes, labels, name) if by_class and len(boxes) else None
    kinds = boxes["class"].array
    boxes["class"] = columns.coded(
        kinds.codes, ((joined or {}).get(k, "") for k in kinds.categories)
    )
    if joined is None or labels.chosen is None:
        return boxes
    return boxes[boxes["class"].isin(["", *labels.chosen])]


def _refuse_flattery(found: Labels, name: str, left_out: float) -> None:
    """Boxes may be for as many other frames as were `left_out` of the stack."""
    if found.is_truth:
        raise ValueError(
            f"{name} is a ground truth: it lists images, and its boxes have no scores. "
            "Give it as targets= (--targets), and the detector's results here"
        )
    if len(found.strays) > left_out:
        raise ValueError(
            f"{name} has detections for {len(found.strays)} frames that are not in the stack, such "
            f"as {found.strays[0]}. Leaving them out could hide false alarms. Open those frames "
            "too, or remove their detections; atrxr.io.read_boxes(path, stack) gives the others"
        )


def _listed(given: Boxed, storage_options: StorageOptions | None) -> Listing | pd.DataFrame:
    try:
        return listed(given, LABEL_SUFFIXES, storage_options)
    except FileNotFoundError:
        if not _found_nothing(given):
            raise
        return pd.DataFrame(columns=EDGES)


def _found_nothing(path: object) -> bool:
    """Ultralytics writes no file for a picture without boxes, so its `labels` may stay empty."""
    if not isinstance(path, str | os.PathLike):
        return False
    folder = Path(path).expanduser()
    folder = folder if folder.name == "labels" else folder / "labels"
    return os.path.isdir(folder) and not any(folder.glob("[!.]*"))


def holds_boxes(path: PathLike, storage_options: StorageOptions | None) -> bool:
    """Tell a folder of boxes from one of masks. A run of Ultralytics or MOT has pictures too.

    So has a folder in which each picture lies beside its boxes.
    """
    if _found_nothing(path):
        return True
    found = list(find(path, {*LABEL_SUFFIXES, *READERS}, "files", storage_options))
    pictures = {names.split(file.name) for file in found if suffix(file.name) in READERS}
    boxes = {names.split(file.name) for file in found if suffix(file.name) in LABEL_SUFFIXES}
    beside = {names.split(file.name) for file in found if suffix(file.name) in ("txt", "xml")}
    is_run = any(f.endswith(("/labels", "/det")) or stem == "predictions" for f, stem in boxes)
    return bool(boxes) and (is_run or not pictures or bool(beside & pictures))
