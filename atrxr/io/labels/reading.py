"""Turning label files into rows, whose `at`, or else `name` and `frame`, say where they belong."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from ..files import File, suffix
from ..formats.readers import named_error
from . import names, sequences
from .formats import coco, cvat, rows, table, tracks, voc, yolo
from .formats.rows import Line, Row
from .homes import GENERIC_NAMES, Homes

LABEL_SUFFIXES = {"xml": "xml", "txt": "txt", "json": "json", "csv": "csv", "tsv": "csv"}
FORMATS = {"voc": "xml", "cvat": "xml", "coco": "json", "csv": "csv"}
FORMATS |= dict.fromkeys(["yolo", "yolo-segment", "mot", "visdrone", "vot"], "txt")


class FixedOrigin(ValueError):
    """`box_origin` contradicts a format that has only one origin."""


@dataclass(frozen=True)
class Reading:
    """How label files are to be read. None leaves a choice to each format."""

    format: str | None = None
    box_origin: int | None = None
    frame_origin: int | None = None

    def __post_init__(self) -> None:
        if self.box_origin not in (None, 0, 1) or self.frame_origin not in (None, 0, 1):
            raise ValueError(
                "box_origin and frame_origin are 0 or 1; "
                f"got {self.box_origin}, {self.frame_origin}"
            )
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}; got {self.format!r}")

    def first_pixel(self, usual: int) -> int:
        return usual if self.box_origin is None else self.box_origin

    def first_frame(self, usual: int) -> int:
        return usual if self.frame_origin is None else self.frame_origin


@contextmanager
def _blaming(file: File) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise named_error(file, ValueError(f"an entry lacks {error}")) from None
    except UnicodeError:
        raise named_error(file, ValueError("it is not UTF-8 text; save it as that")) from None
    except FixedOrigin:
        raise
    except Exception as error:
        raise named_error(file, error) from None


def by_kind(files: list[File], format: str | None) -> Iterator[tuple[str, list[File]]]:
    """Yield the files of one kind at a time, in the order in which the kinds are tried."""
    if len(files) == 1:
        yield FORMATS.get(format or "") or LABEL_SUFFIXES.get(suffix(files[0].name), "csv"), files
        return
    kinds = defaultdict(list)
    for file in files:
        if os.path.basename(file.name) not in yolo.CLASS_LISTS:
            kinds[LABEL_SUFFIXES.get(suffix(file.name))].append(file)
    for kind in [FORMATS[format]] if format else ["xml", "txt", "json", "csv"]:
        if kind in kinds:
            yield kind, kinds[kind]


@dataclass
class Reader:
    """Reads files of one kind, and notes what they say besides their boxes."""

    frames: pd.DataFrame
    reading: Reading
    are_detections: bool = False
    unmatched: int = 0
    """Files that name no source."""
    categories: dict[int, str] = field(default_factory=dict)
    first_class: int | None = None
    """Where class numbers only count a model's classes, the number of the first."""
    numbers: list[pd.Series] = field(default_factory=list)
    """The places in their sequences of the frames that were labelled by number."""
    _lists: dict[str, yolo.Listed] = field(default_factory=dict)

    @cached_property
    def homes(self) -> Homes:
        return Homes(self.frames, self.reading.first_frame(1))

    def read(self, kind: str, files: list[File]) -> pd.DataFrame:
        if kind in ("xml", "txt"):
            files = self._without_others(files)
            parts = self._xml(files) if kind == "xml" else self._txt(files)
        else:
            parts = map(self._csv if kind == "csv" else self._coco, files)
        found = [part for part in parts if len(part)] or [pd.DataFrame()]
        return pd.concat(found, ignore_index=True)

    def _csv(self, file: File) -> pd.DataFrame:
        origins = self.reading.first_pixel(0), self.reading.first_frame(0)
        with _blaming(file):
            found = table.from_csv(file.read().decode("utf-8-sig"), *origins).assign(file=file.name)
        if "name" in found:
            return found.assign(shared=True)
        links = names.match(
            [file.name], self.homes.sources, files=True
        )  # a table named after its clip
        return pd.concat([found.assign(name=source) for _, _, source in links] or [found])

    def _coco(self, file: File) -> pd.DataFrame:
        self._check_origin(file, "COCO")
        with _blaming(file):
            found, categories, by_ultralytics = coco.read(file.read().decode("utf-8-sig"))
            self.categories |= categories
            self.first_class = 1 if by_ultralytics else None
            found["file"] = file.name
            if "name" not in found:
                return self._by_image_id(found.drop(columns="image_id"), found["image_id"])
        return found.assign(shared=True)

    def _by_image_id(self, found: pd.DataFrame, image_ids: pd.Series) -> pd.DataFrame:
        """Join results through the ground truth's ids, or else take an id for a file's name."""
        codes, ids = pd.factorize(image_ids)
        known = self.frames[self.frames["image_id"] != ""].reset_index(names="at")
        known = known.assign(code=ids.get_indexer(known["image_id"]))
        if len(known) and ((known["code"] >= 0).any() or ids.str.isdecimal().all()):
            files = known.drop_duplicates(["sensor", "source"])
            for twice in files[
                files.duplicated(["sensor", "code"]) & (files["code"] >= 0)
            ].image_id:
                raise ValueError(f"two frames have the image id {twice}; select one split's frames")
            found = found.assign(code=codes).merge(known[["code", "at"]], "left")
            return found.fillna({"at": -1})
        stems = (names.split(source)[1] for source in self.frames["source"].unique())
        numbered = {int(stem): stem for stem in stems if stem.isdecimal()}
        named = [numbered.get(int(i), f"image {i}") if i.isdecimal() else i for i in ids]
        return found.assign(name=pd.Index(named).take(codes))

    def _xml(self, files: list[File]) -> Iterator[pd.DataFrame]:
        homes, found = self.homes.of(files), []
        for file in files:
            with _blaming(file):
                data = file.read()
                if not (homes[file.name] or b"<annotations" in data or len(files) == 1):
                    self.unmatched += 1
                    continue
                root = ElementTree.fromstring(data.lstrip())
                if cvat.is_cvat(root):
                    yield from self._cvat(file, root, homes[file.name], len(files) == 1)
                elif homes[file.name]:
                    boxes = voc.read(root, self.reading.first_pixel(1))
                    found += _for_each(boxes, file, homes[file.name])
                else:
                    self.unmatched += 1
        if self.reading.box_origin is None and any(
            -1 in (r.get("left"), r.get("top")) for r in found
        ):
            logging.getLogger("atrxr").info(
                "Some VOC boxes start at 0, though VOC counts from 1. If all of them count from 0, "
                "give box_origin=0 (--box-origin 0)."
            )
        yield pd.DataFrame(found)

    def _cvat(
        self, file: File, root: ElementTree.Element, own: set[str], is_alone: bool
    ) -> Iterator[pd.DataFrame]:
        self._check_origin(file, "CVAT")
        self.categories |= dict(enumerate(cvat.classes(root)))
        named, numbered = pd.DataFrame(cvat.images(root)), list(cvat.tracks(root))
        stems = [names.split(name)[1] for name in named.get("name", [])]
        if (
            all(map(sequences.CVAT_FRAME.fullmatch, stems))
            and not self.homes.by_name.keys() & stems
        ):
            frames = [int(stem.removeprefix("frame_")) for stem in stems]  # of a video
            numbered += named.assign(frame=frames, name="").to_dict("records")
        else:
            yield named.assign(file=file.name, shared=True)
        video = cvat.source(root)
        own = self.homes.by_name.get(names.split(video)[1]) or own or self.homes.of_sequence(file)
        fits_any = is_alone and not (
            video and self.frames["source"][self.frames.is_clip].nunique() > 1
        )
        if numbered and (own or fits_any):
            yield self._numbered(numbered, file, own, is_cvat=True)
        elif numbered:
            self.unmatched += 1

    def _txt(self, files: list[File]) -> Iterator[pd.DataFrame]:
        """Read the formats in which a file's name or folder says what it labels."""
        homes, format, found = self.homes.of(files), self.reading.format or "", []
        folders: dict[str, list[tuple[File, list[Line]]]] = defaultdict(list)
        for file in files:
            own = homes[file.name] or self.homes.of_sequence(file)
            if not (own or self.homes.of_video_frame(file)) and len(files) > 1:
                self.unmatched += 1
                continue
            with _blaming(file):
                text, stem = file.read().decode("utf-8-sig"), names.split(file.name)[1]
                is_table = not format and table.has_header(text)
                in_pixels = not is_table and (stem in GENERIC_NAMES or tracks.is_in_pixels(text))
                if format in ("mot", "visdrone", "vot") or (in_pixels and not format):
                    boxes = self._in_pixels(file, text, homes[file.name])
                    if boxes and "frame" in boxes[0]:
                        yield self._numbered(boxes, file, own)
                    elif homes[file.name]:
                        found += _for_each([{}, *boxes], file, own)
                    elif boxes:
                        self.unmatched += 1
                elif not is_table and (homes[file.name] or self.homes.of_video_frame(file)):
                    folders[os.path.dirname(file.name)].append((file, list(rows.lines(text, 5))))
                elif not is_table:
                    self.unmatched += 1
            if is_table:
                yield self._csv(file)
        for group in folders.values():
            found += self._yolo(group, homes)
        yield pd.DataFrame(found)

    def _in_pixels(self, file: File, text: str, homes: set[str]) -> list[Row]:
        reading, format = self.reading, self.reading.format
        if format == "vot":
            return list(tracks.vot(text, reading.first_pixel(0)))
        lines = list(rows.lines(text, 6 if format else 4))
        names_a_picture = bool(homes) and not homes & self.homes.clips and len(self.frames) > 1
        if (format or tracks.format_of(file.name, lines, names_a_picture)) == "visdrone":
            self.categories |= tracks.VISDRONE_CLASSES
            return list(tracks.visdrone(lines, reading.first_pixel(0), reading.first_frame(1)))
        classes = {number + 1: name for number, name in self._listed(file).classes.items()}
        self.categories |= classes
        origins = reading.first_pixel(1), reading.first_frame(1)
        return list(tracks.mot(lines, file.name, classes, *origins))

    def _yolo(self, group: list[tuple[File, list[Line]]], homes: dict[str, set[str]]) -> list[Row]:
        first, everything = group[0][0], [line for _, lines in group for line in lines]
        if everything:
            self._check_origin(first, "YOLO")
        classes, keypoint_values = self._listed(first)
        with _blaming(first):
            layout = yolo.layout(everything, keypoint_values, self.reading.format == "yolo-segment")
        found = []
        for file, lines in group:
            with _blaming(file):
                boxes, own = yolo.read(lines, layout, classes), homes[file.name]
                if (not own or own & self.homes.clips) and (
                    video := self.homes.of_video_frame(file)
                ):
                    own, boxes = video[0], (row | {"frame": video[1]} for row in boxes)
                found += _for_each(boxes, file, own)
        used = {int(values[0]) for _, values in everything}
        self.categories |= classes or {number: str(number) for number in {0, *used}}
        self.first_class = None if classes else 0
        return found

    def _numbered(
        self, boxes: list[Row], file: File, own: set[str], is_cvat: bool = False
    ) -> pd.DataFrame:
        """Give rows that have a frame's number the frame's place in the stack, or −1."""
        found, frames = pd.DataFrame(boxes).assign(file=file.name), self.frames
        if own:
            frames = frames.take(
                np.sort(np.concatenate([self.homes.frames_of[each] for each in own]))
            )
        places = sequences.places(frames, bool(own), found["frame"].max(), is_cvat)
        self.numbers.append(places[~frames["is_clip"] & (frames["source"] != "")])
        homes = pd.DataFrame({"at": places.index, "frame": places.to_numpy(float)})
        return found.astype({"frame": float}).merge(homes, "left", "frame").fillna({"at": -1})

    def _without_others(self, files: list[File]) -> list[File]:
        """A MOT sequence holds labels and detections, and a VOT sequence other lists too."""
        stems = [names.split(file.name)[1] for file in files]
        pairs = list(zip(files, stems, strict=True))
        if truths := [file for file, stem in pairs if stem in ("groundtruth", "groundtruth_rect")]:
            return truths
        if {"gt", "det"} <= set(stems):
            return [f for f, stem in pairs if stem != ("gt" if self.are_detections else "det")]
        return files

    def _check_origin(self, file: File, format: str) -> None:
        if self.reading.box_origin:
            raise FixedOrigin(f"{file.name}: {format}'s boxes start at 0; leave out box_origin")

    def _listed(self, file: File) -> yolo.Listed:
        """Return what is listed beside a label file, or up to two folders above it."""
        folder = os.path.dirname(file.name)
        if folder not in self._lists:
            found = [yolo.Listed()]
            for near in (file.near(name, up) for up in range(3) for name in yolo.CLASS_LISTS):
                is_above_bucket = file.fs and "/" not in near.path and "::" not in file.name
                if near.name != file.name and not is_above_bucket:
                    with suppress(FileNotFoundError), _blaming(near):
                        found.append(yolo.listed(near.name, near.read().decode("utf-8-sig")))
                if found[-1].classes:
                    break
            keypoint_values = max(each.keypoint_values for each in found)
            self._lists[folder] = yolo.Listed(found[-1].classes, keypoint_values)
        return self._lists[folder]


def _for_each(boxes: Iterable[Row], file: File, sources: set[str]) -> list[Row]:
    return [box | {"name": source, "file": file.name} for box in boxes for source in sources]
