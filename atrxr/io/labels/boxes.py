"""Reading boxes from whichever format their files have."""

import logging
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from ...core.types import PathLike, StorageOptions
from ..files import File, find
from ..previews import check_sized
from . import columns, names
from .classes import Classes, spellings
from .edges import EDGES, FLAGS, are_whole, in_pixels
from .formats import table
from .formats.table import EXACT
from .placing import Placed, frames_of, place
from .reader import Reader, by_kind
from .settings import LABEL_SUFFIXES, Reading

Boxed: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame
"""A file, folder or glob of boxes, a list of these, or a table."""


@dataclass(frozen=True)
class Listing:
    """The files that a path to labels means."""

    given: str
    files: list[File]


class Labels(NamedTuple):
    """Labelled or detected boxes, whatever their format."""

    boxes: pd.DataFrame
    """`sensor`, `frame`, whole and exact edges, `class`, `score`, `track`, `FLAGS`, `outside`."""
    frames: pd.DataFrame
    """`sensor` and `frame` of each; whether it is `covered`; its `image_id` and `number`.

    Detections leave it empty.
    """
    classes: Classes
    unmatched: int
    sequences: set[str]
    """The names of the clips and folders that files of numbered frames are for."""
    strays: Sequence[str] = ()
    """The names, ids or numbers of frames that have boxes, but are not in the stack."""
    is_truth: bool = False
    """The file is COCO's ground truth."""


def listed(given: Any, suffixes: Collection[str], storage_options: StorageOptions | None) -> Any:
    """Return a `Listing` for one or several paths, and anything else as it is."""
    paths = given if isinstance(given, list | tuple) and given else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return given
    files = [file for path in paths for file in find(path, suffixes, "labels", storage_options)]
    return Listing(files[0].name if len(files) == 1 else f"{files[0].name} and others", files)


def read_boxes(
    source: Boxed,
    stack: xr.Dataset,
    *,
    format: str | None = None,
    box_origin: int | None = None,
    frame_origin: int | None = None,
    storage_options: StorageOptions | None = None,
) -> pd.DataFrame:
    """Read labelled or detected boxes, and match them to the frames of a stack.

    Parameters
    ----------
    source : path, list of paths or pandas.DataFrame
        A file, folder or glob of Pascal VOC, YOLO, COCO, CVAT, MOT, VisDrone, VOT or CSV, or a
        table like a CSV.
    stack : xarray.Dataset
        A stack or any selection of its frames; its pixels are not read.
    format : {"voc", "cvat", "coco", "csv", "yolo", "yolo-segment", "mot", "visdrone", "vot"}
        Needed only where the files could be of two formats.
    box_origin, frame_origin : {0, 1}
        The number of the first pixel, and of the first frame. By default each format has its own,
        and a CSV or DataFrame has 0.
    storage_options : mapping, optional
        Passed to fsspec for a URL.

    Returns
    -------
    pandas.DataFrame
        One row per box: ``sensor`` and ``frame`` (coordinate values), ``top``, ``left``, ``bottom``
        and ``right`` (whole pixels from 0, half-open, clipped to the frame), and ``class``. Where
        the source has them there follow ``score``, ``track``, ``ignored``, ``crowd``, ``occluded``,
        the unrounded ``exact_top``, ``exact_left``, ``exact_height`` and ``exact_width``, and
        COCO's ``exact_area``. ``attrs["unmatched"]`` counts the labelled files that are not in the
        stack. A box that lies outside its frame is listed only if it has a score.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np
    >>> import atrxr
    >>> stack = atrxr.open_stack(np.zeros((2, 48, 64), "uint8"))
    >>> _ = Path("det.txt").write_text("2,-1,11,21,8,6,0.9,-1,-1,-1")  # MOT counts from 1
    >>> atrxr.io.read_boxes("det.txt", stack).drop(columns="class")
        sensor  frame  top  left  bottom  right  score
    0  sensor0      1   20    10      26     18    0.9
    """
    files = listed(source, LABEL_SUFFIXES, storage_options)
    return as_table(read_labels(files, stack, Reading(format, box_origin, frame_origin)))


def as_table(labels: Labels) -> pd.DataFrame:
    """Return the columns that say something."""
    boxes = labels.boxes
    boxes = boxes[~boxes["outside"] | boxes["score"].notna()].reset_index(drop=True)
    shown = ["sensor", "frame", *EDGES, "class"]
    shown += ["score"] * bool(boxes["score"].notna().any())
    shown += ["track"] * bool((boxes["track"] >= 0).any())
    shown += [flag for flag in FLAGS if boxes[flag].any()]
    shown += [] if are_whole(boxes) else EXACT
    shown += ["exact_area"] * bool(boxes["exact_area"].notna().any())
    boxes = boxes[shown].astype({"sensor": str, "class": str} | dict.fromkeys(EDGES, int)).copy()
    boxes.attrs = {"unmatched": labels.unmatched, "classes": list(labels.classes.names)}
    boxes.attrs |= {"categories": labels.classes.table, "first_class": labels.classes.first}
    return boxes


def read_labels(
    source: Listing | pd.DataFrame, stack: xr.Dataset, reading: Reading, detected: bool = False
) -> Labels:
    """Read the first kind of file in `source` that matches a frame of the stack."""
    frames = frames_of(stack)
    labelled = set(stack.attrs.get("sequences_labelled", "").split("/")) - {""}
    elsewhere = None
    for reader, rows in _candidates(source, partial(Reader, frames, reading, detected, labelled)):
        if "class_name" in rows and Classes.of(stack).has_names:
            rows["class"] = _named_classes(rows)
        placed = place(rows, frames)
        if isinstance(source, Listing):
            check_sized(placed.rows, frames, stack, reader.are_detections)
        classes = _classes(rows, reader)
        is_empty = not (len(rows) or reader.unmatched)
        del rows
        if len(placed.rows) or is_empty:
            return _finished(reader, placed, classes)
        elsewhere = elsewhere or (reader, placed, classes)
    if elsewhere and is_selection(stack):
        return _finished(*elsewhere)
    given = source.given if isinstance(source, Listing) else "the table of boxes"
    example = frames["source"].iloc[0] or "an array, whose frames have numbers but no names"
    fault = f"{given}: no label matches a frame of the stack, which starts with {example}"
    if elsewhere and (strays := _strays(*elsewhere[:2])):
        fault += f"; it has boxes for {strays[0]}. Name the frames as the stack or its labels do"
    raise ValueError(fault)


def _named_classes(rows: pd.DataFrame) -> pd.Categorical:
    """Return the names of classes, and their numbers in those tables that have only these."""
    both = columns.stacked([pd.DataFrame({"class": rows[key]}) for key in ("class", "class_name")])
    is_named = (rows["class_name"] != "").to_numpy()
    return both["class"].array.take(np.arange(len(rows)) + len(rows) * is_named)


def _classes(rows: pd.DataFrame, reader: Reader) -> tuple[Classes, dict[str, str]]:
    """Return the rows' classes, and the one that each spelling stands for."""
    counts = columns.used(rows["class"]) if "class" in rows else {}
    usual = spellings(counts, reader.categories.values())
    table = {number: usual[name] for number, name in reader.categories.items()}
    held = sorted({usual[name] for name in counts} - {""})
    return Classes(tuple(held), table, reader.first_class), usual


def _finished(reader: Reader, placed: Placed, spelled: tuple[Classes, dict[str, str]]) -> Labels:
    (classes, usual), frames = spelled, reader.frames
    if len(placed.lost) > placed.unnamed:
        message = "Left out %d boxes of frames that are not in the stack."
        logging.getLogger("atrxr").warning(message, len(placed.lost) - placed.unnamed)
    names.report_unmatched(unmatched := reader.unmatched + placed.missed)
    boxes = in_pixels(placed.rows, frames)
    at, kinds = boxes.pop("at").to_numpy(), boxes["class"].array
    if reader.are_detections and "score" in placed.rows:
        _check_scores(placed.rows, frames)
    boxes["class"] = columns.coded(kinds.codes, (usual.get(k, k) for k in kinds.categories))
    boxes["sensor"] = pd.Categorical(frames["sensor"]).take(at)
    boxes["frame"] = frames["frame"].to_numpy().take(at)
    noted = pd.DataFrame() if reader.are_detections else _noted(frames, placed.rows, reader)
    strays = _strays(reader, placed) if reader.are_detections else []
    return Labels(boxes, noted, classes, unmatched, reader.sequences, strays, reader.is_truth)


def _check_scores(rows: pd.DataFrame, frames: pd.DataFrame) -> None:
    for row in np.flatnonzero(rows["score"].isna() & rows["top"].notna()):
        frame = frames.iloc[rows["at"][row]]
        raise ValueError(
            f"{rows['file'][row]}: some detections have no score that is a number, the first in "
            f"frame {frame['frame']}; give each one a score, or none"
        )


def _strays(reader: Reader, placed: Placed) -> list[str]:
    """Say which frames the boxes are for that have no place in the stack."""
    if not len(placed.lost):
        return reader.strays
    keys = placed.lost[placed.lost.columns.intersection(["sensor", "name", "image_id", "frame"])]
    found = []
    for key in keys.drop_duplicates().to_dict("records"):
        name = key.get("name") or (key.get("image_id") and f"the image id {key['image_id']}")
        frame = key.get("frame", np.nan)
        parts = [f"frame {frame:.0f}" * (frame >= 0), name, key.get("sensor")]
        found.append(" of ".join(filter(None, parts)) or "no frame")
    return [*reader.strays, *found]


def _candidates(
    source: Listing | pd.DataFrame, new_reader: Callable[[], Reader]
) -> Iterator[tuple[Reader, pd.DataFrame]]:
    """Yield the rows of each kind of file in turn, with the reader that read them."""
    reader = new_reader()
    reading = reader.reading
    if isinstance(source, pd.DataFrame):
        rows = table.from_frame(source, reading.first_pixel(0), reading.first_frame(0))
        reader.first_class = source.attrs.get("first_class")
        reader.categories |= source.attrs.get("categories", {})
        yield reader, rows.assign(file=columns.constant("the table of boxes", len(rows)))
    elif isinstance(source, Listing):
        for kind, files in by_kind(source.files, reading.format):
            reader = new_reader()
            yield reader, reader.read(kind, files)
    else:
        raise ValueError(
            f"targets must be a path, masks or a DataFrame; got {type(source).__name__}"
        )


def _noted(frames: pd.DataFrame, placed: pd.DataFrame, reader: Reader) -> pd.DataFrame:
    """Return what labels say of each frame, by which detections will find it."""
    noted = frames[["sensor", "frame"]].assign(number=-1)
    noted["image_id"] = pd.Series("", frames.index, object)
    noted["covered"] = np.bincount(placed["at"], minlength=len(frames)) > 0
    if {"image_id", "labelled_height"} <= set(placed):
        images = placed.loc[placed["labelled_height"].notna(), ["at", "image_id"]]
        images = images.drop_duplicates("at")
        noted.loc[images["at"], "image_id"] = images["image_id"].to_numpy()
    if reader.numbers:
        numbers = pd.concat(reader.numbers)
        noted.loc[numbers.index, "number"] = numbers.to_numpy(int)
    return noted


def is_selection(stack: xr.Dataset) -> bool:
    """Say whether frames have been left out, so that there may well be no box in the others."""
    frames = np.atleast_1d(stack["frame"].values)
    held = frames.size * stack.sizes.get("sensor", 1)
    return bool(frames.size <= frames.max() or held < stack.attrs.get("frames_opened", 0))
