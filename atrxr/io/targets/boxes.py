"""Reading boxes from whichever format their files have."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..files import File, find, suffix
from ..readers import named_error
from . import formats, names, table
from .formats import Row
from .placing import EDGES, frames_of, in_pixels, place, sources_of

LABEL_SUFFIXES = {"xml": "xml", "txt": "txt", "json": "json", "csv": "csv", "tsv": "csv"}
CLASS_LISTS = "classes.txt", "obj.names", "classes.names", "data.yaml", "dataset.yaml", "labels.txt"
BLANK = dict.fromkeys([*EDGES, "frame", "score", "labelled_height", "labelled_width"], np.nan)
BLANK |= {"name": "", "sensor": "", "class": "", "relative": False}  # type: ignore[dict-item]


@dataclass(frozen=True)
class Listing:
    """The files that a path to labels means."""

    given: str
    files: list[File]


def listed(given: Any, suffixes: Collection[str], storage_options: Any) -> Any:
    """Return a `Listing` for one or several paths, and anything else as it is."""
    paths = given if isinstance(given, list | tuple) and given else [given]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        return given
    files = [file for path in paths for file in find(path, suffixes, "labels", storage_options)]
    return Listing(files[0].name if len(files) == 1 else f"{files[0].name} and others", files)


def read_boxes(
    source: Any,
    stack: xr.Dataset,
    *,
    box_origin: int = 0,
    frame_origin: int = 0,
    storage_options: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Read labelled or detected boxes, and match them to the frames of a stack.

    Parameters
    ----------
    source : path, list of paths or pandas.DataFrame
        A file, folder or glob of Pascal VOC, YOLO, COCO, MOT or CSV, or a table like a CSV.
    stack : xarray.Dataset
        A stack or any selection of its frames; only its coordinates are used.
    box_origin, frame_origin : {0, 1}
        The number of the first pixel, and of the first frame, in a CSV or DataFrame.
    storage_options : mapping, optional
        Passed to fsspec for a URL.

    Returns
    -------
    pandas.DataFrame
        One row per box: ``sensor`` and ``frame`` (coordinate values), ``top``, ``left``, ``bottom``
        and ``right`` (whole pixels from 0, half-open, clipped to the frame), ``class``, and
        ``score`` where the source has one. ``attrs["unmatched"]`` counts the labelled files that
        are not in the stack.
    """
    if box_origin not in (0, 1) or frame_origin not in (0, 1):
        raise ValueError(
            f"box_origin and frame_origin are 0 or 1; got {box_origin}, {frame_origin}"
        )
    frames = frames_of(stack)
    source = listed(source, LABEL_SUFFIXES, storage_options)
    if isinstance(source, pd.DataFrame):
        given = "the table of boxes"
        candidates = iter(
            [(table.from_frame(source, box_origin, frame_origin).assign(file=given), 0)]
        )
    elif isinstance(source, Listing):
        given = source.given
        candidates = _Reader(frames, box_origin, frame_origin).each_kind(source.files)
    else:
        raise ValueError(
            f"targets must be a path, masks or a DataFrame; got {type(source).__name__}"
        )
    for rows, unmatched in candidates:
        blanks = {column: blank for column, blank in BLANK.items() if column not in rows}
        rows = rows.assign(**blanks).fillna({"name": "", "sensor": "", "relative": False})
        placed, missed = place(rows, frames)
        if len(placed) or not (len(rows) or unmatched):
            boxes = in_pixels(placed)
            names.report_unmatched(unmatched + missed)
            classes = sorted(set(rows["class"].dropna()))
            boxes.attrs = {"unmatched": unmatched + missed, "classes": classes}
            return boxes
    example = frames["source"].iloc[0] or "an array, whose frames have numbers but no names"
    raise ValueError(f"{given}: no label matches a frame of the stack, which starts with {example}")


@contextmanager
def _parsing(file: File) -> Iterator[bytes]:
    try:
        yield file.read()
    except KeyError as error:
        raise named_error(file, ValueError(f"an entry lacks {error}")) from None
    except UnicodeError:
        raise named_error(file, ValueError("it is not UTF-8 text; save it as that")) from None
    except Exception as error:
        raise named_error(file, error) from None


class _Reader:
    """Turns label files into rows, whose `name` and `frame` say where they belong."""

    def __init__(self, frames: pd.DataFrame, box_origin: int, frame_origin: int) -> None:
        self.frames, self.origins = frames, (box_origin, frame_origin)
        self.classes: dict[str, dict[int, str]] = {}

    def each_kind(self, files: list[File]) -> Iterator[tuple[pd.DataFrame, int]]:
        """Yield the rows of one format at a time, and how many of its files name no source."""
        kinds = defaultdict(list)
        for file in files:
            if len(files) == 1 or os.path.basename(file.name) not in CLASS_LISTS:
                kinds[LABEL_SUFFIXES.get(suffix(file.name), "csv" * (len(files) == 1))].append(file)
        for kind in filter(kinds.__contains__, ("xml", "txt", "json", "csv")):
            if kind == "csv":
                yield pd.concat([self._csv(file) for file in kinds[kind]], ignore_index=True), 0
            elif kind == "json":
                yield pd.concat([self._coco(file) for file in kinds[kind]], ignore_index=True), 0
            else:
                yield self._own_files(kinds[kind])

    def _csv(self, file: File) -> pd.DataFrame:
        with _parsing(file) as data:
            rows = table.from_csv(data.decode("utf-8-sig"), *self.origins).assign(file=file.name)
        if "name" not in rows:  # a table for each clip is named after it
            links = names.match([file.name], self.sources, files=True)
            if links:
                return pd.concat([rows.assign(name=source) for _, _, source in links])
        return rows

    def _coco(self, file: File) -> pd.DataFrame:
        stems = (names.split(source)[1] for source in self.frames["source"].unique())
        numbered = {int(stem): stem for stem in stems if stem.isdecimal()}
        with _parsing(file) as data:
            return pd.DataFrame(formats.coco(data.decode("utf-8-sig"), numbered)).assign(
                file=file.name
            )

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        return sources_of(self.frames)

    def _own_files(self, files: list[File]) -> tuple[pd.DataFrame, int]:
        """Read VOC, YOLO and MOT, in which a file's name or folder says what it labels."""
        if any(names.split(file.name)[1] == "gt" for file in files):
            files = [file for file in files if names.split(file.name)[1] != "det"]
        homes = defaultdict(set)
        for label, _, source in names.match([f.name for f in files], self.sources, files=True):
            homes[label].add(source)
        rows: list[Row] = []
        unmatched = 0
        for file in files:
            own = homes[file.name] or self._sequence(file)
            if not own and len(files) > 1:
                unmatched += 1
                continue
            with _parsing(file) as data:
                text = "" if suffix(file.name) == "xml" else data.decode("utf-8-sig")
                if table.has_header(text):
                    found = self._csv(file).to_dict("records")
                elif formats.is_mot(text) or names.split(file.name)[1] == "gt":
                    found = self._tracks(list(formats.mot(text, self._classes(file))), own)
                elif not homes[file.name]:
                    found, unmatched = [], unmatched + 1
                else:
                    is_xml = suffix(file.name) == "xml"
                    boxes = formats.voc(data) if is_xml else formats.yolo(text, self._classes(file))
                    found = [box | {"name": source} for box in boxes for source in own]
            rows += [row | {"file": file.name} for row in found]
        return pd.DataFrame(rows), unmatched

    @cached_property
    def by_name(self) -> dict[str, set[str]]:
        """The sources that have each name, or lie below a folder of that name."""
        found = defaultdict(set)
        for source in self.frames["source"].unique():
            folder, stem = names.split(source)
            for part in (*folder.split("/"), stem):
                found[part].add(source)
        return found

    def _sequence(self, file: File) -> set[str]:
        """Return the sources of the sequence that a MOT file, such as `name/gt/gt.txt`, is for."""
        folder, stem = names.split(file.name)
        name = next(p for p in (stem, *folder.split("/")[::-1]) if p not in ("gt", "det"))
        return self.by_name.get(name, set()) if suffix(file.name) == "txt" else set()

    def _tracks(self, rows: list[Row], sources: set[str]) -> list[Row]:
        """Give MOT's rows the names of their frames, where a sequence is a folder of pictures."""
        frames = self.frames[self.frames["source"].isin(sources)] if sources else self.frames
        lengths = frames.groupby("source", sort=False)["source_frame"].max()
        folders = defaultdict(list)
        for source in lengths.index[lengths == 0]:
            folders[names.split(source)[0]].append(source)
        if not sources and not all(map(_is_numbered, folders.values() or [[""]])):
            return rows
        found = [row | {"name": clip} for clip in lengths.index[lengths > 0] for row in rows]
        for pictures in folders.values():
            by_frame = dict(enumerate(pictures))
            if _is_numbered(pictures):
                by_frame = {int(names.split(name)[1]) - 1: name for name in pictures}
            for row in rows:
                name = by_frame.get(row["frame"], f"{row['frame'] + 1:06.0f}")
                found.append(row | {"name": name, "frame": 0})
        return found

    def _classes(self, file: File) -> dict[int, str]:
        """Return the class names listed beside a label file, or up to two folders above it."""
        folder = os.path.dirname(file.name)
        if folder not in self.classes:
            self.classes[folder] = {}
            for near in (file.near(name, up) for up in range(3) for name in CLASS_LISTS):
                with suppress(FileNotFoundError), _parsing(near) as data:
                    if near.name != file.name:
                        text = data.decode("utf-8-sig")
                        self.classes[folder] = formats.yolo_classes(near.name, text)
                        break
        return self.classes[folder]


def _is_numbered(pictures: list[str]) -> bool:
    """Say whether pictures are named as MOT names them, from 000001."""
    stems = [names.split(name)[1] for name in pictures]
    return all(len(stem) == 6 and stem.isdecimal() and int(stem) for stem in stems)
