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
from . import names
from .classes import Classes
from .edges import EDGES, FLAGS, are_whole, in_pixels
from .formats import table
from .formats.table import EXACT
from .placing import frames_of, place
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
    """`sensor` and `frame` of each; whether it is `covered`; its `image_id` and `number`."""
    classes: Classes
    unmatched: int
    sequences: set[str]
    """The names of the clips and folders that files of numbered frames are for."""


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
    columns = ["sensor", "frame", *EDGES, "class"]
    columns += ["score"] * bool(boxes["score"].notna().any())
    columns += ["track"] * bool((boxes["track"] >= 0).any())
    columns += [flag for flag in FLAGS if boxes[flag].any()]
    columns += [] if are_whole(boxes) else EXACT
    columns += ["exact_area"] * bool(boxes["exact_area"].notna().any())
    boxes = boxes[columns]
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
            rows["class"] = rows["class_name"].fillna(rows["class"])
        placed, missed, lost = place(rows, frames)
        reader.unmatched += missed
        if len(placed) or not (len(rows) or reader.unmatched):
            return _finished(reader, rows, placed, lost)
        elsewhere = elsewhere or (reader, rows, placed, lost)
    if elsewhere and _is_selection(stack):
        return _finished(*elsewhere)
    given = source.given if isinstance(source, Listing) else "the table of boxes"
    example = frames["source"].iloc[0] or "an array, whose frames have numbers but no names"
    raise ValueError(f"{given}: no label matches a frame of the stack, which starts with {example}")


def _finished(reader: Reader, rows: pd.DataFrame, placed: pd.DataFrame, lost: int) -> Labels:
    if lost:
        message = "Left out %d boxes of frames that are not in the stack."
        logging.getLogger("atrxr").warning(message, lost)
    boxes = in_pixels(placed, reader.frames)
    names.report_unmatched(reader.unmatched)
    places = reader.frames[["sensor", "frame"]].take(boxes.pop("at")).reset_index(drop=True)
    used = rows["class"].dropna().unique() if "class" in rows else []
    classes = Classes(tuple(sorted({*used} - {""})), reader.categories, reader.first_class)
    frames = _noted(reader.frames, placed, reader)
    return Labels(places.join(boxes), frames, classes, reader.unmatched, reader.sequences)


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
        yield reader, rows.assign(file="the table of boxes")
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
    noted = frames[["sensor", "frame"]].assign(image_id="", number=-1)
    noted["covered"] = np.bincount(placed["at"], minlength=len(frames)) > 0
    if {"image_id", "labelled_height"} <= set(placed):
        images = placed[placed["labelled_height"].notna()].drop_duplicates("at")
        noted.loc[images["at"], "image_id"] = images["image_id"].to_numpy()
    if reader.numbers:
        numbers = pd.concat(reader.numbers)
        noted.loc[numbers.index, "number"] = numbers.to_numpy(int)
    return noted


def _is_selection(stack: xr.Dataset) -> bool:
    """Say whether frames have been left out, so that there may well be no box in the others."""
    frames = np.atleast_1d(stack["frame"])
    held = frames.size * stack["sensor"].size
    return bool(frames.size <= frames.max() or held < stack.attrs.get("frames_opened", 0))
