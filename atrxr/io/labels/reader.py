"""Turning label files into rows, whose `at`, or else `name` and `frame`, say where they belong."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from ..files import File, suffix
from . import columns, frame_numbers, names
from .class_lists import listed_near, name_results
from .formats import coco, cvat, guessing, mot, table, visdrone, voc, vot, yolo
from .formats.lines import numbers, read_lines
from .formats.rows import Row
from .settings import FORMATS, LABEL_SUFFIXES, FixedOrigin, Reading, blaming
from .source_lookup import GENERIC_NAMES, SourceLookup, sequence_name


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
    labelled: Collection[str] = ()
    """The sequences that the stack was opened with labels for, whether or not it still has them."""
    sequences: set[str] = field(default_factory=set)
    """Those that the files were for."""
    unmatched: int = 0
    """Files that name no source."""
    strays: list[str] = field(default_factory=list)
    """Those of them that hold detections."""
    is_truth: bool = False
    categories: dict[int, str] = field(default_factory=dict)
    first_class: int | None = None
    """Where class numbers only count a model's classes, the number of the first."""
    numbers: list[pd.Series] = field(default_factory=list)
    """The places in their sequences of the frames that were labelled by number."""
    _lists: dict[str, yolo.Listed] = field(default_factory=dict)

    @cached_property
    def lookup(self) -> SourceLookup:
        return SourceLookup(self.frames, self.reading.first_frame(1))

    def read(self, kind: str, files: list[File]) -> pd.DataFrame:
        if kind in ("xml", "txt"):
            files = self._without_others(files)
            parts = self._xml(files) if kind == "xml" else self._txt(files)
        else:
            parts = map(self._csv if kind == "csv" else self._coco, files)
        return columns.stacked([part for part in parts if len(part)])

    def _csv(self, file: File) -> pd.DataFrame:
        origins = self.reading.first_pixel(0), self.reading.first_frame(0)
        with blaming(file):
            found = table.from_csv(file.read(), *origins)
        found["file"] = columns.constant(file.name, len(found))
        if "name" in found:
            return found.assign(shared=True)
        namesakes = sorted(self.lookup.of([file])[file.name])  # a table named after its clip
        named = [found.assign(name=columns.constant(source, len(found))) for source in namesakes]
        return columns.stacked(named or [found])

    def _coco(self, file: File) -> pd.DataFrame:
        self._check_origin(file, "COCO")
        with blaming(file), file.open() as stream:
            found, categories, by_ultralytics, is_truth = coco.read(stream, self.are_detections)
            if by_ultralytics and not categories:
                categories = name_results(found, file)
            self.categories |= categories
            self.first_class = 1 if by_ultralytics and not categories else None
            self.is_truth |= is_truth
            found["file"] = columns.constant(file.name, len(found))
            if "name" not in found:
                return self._by_image_id(found)
        return found.assign(shared=True)

    def _by_image_id(self, found: pd.DataFrame) -> pd.DataFrame:
        """Join results through the ground truth's ids, or else take an id for a file's name."""
        codes, ids = found["image_id"].array.codes, found["image_id"].array.categories
        own = self.frames["image_id"]
        has_id = own.to_numpy() != ""
        linked = np.where(has_id, ids.get_indexer(own), -1)
        at = np.flatnonzero(linked >= 0)
        if len(at) or (has_id.any() and all(i.isdecimal() for i in ids if i)):
            if np.bincount(linked[at]).max(initial=0) > 1:
                files = self.frames.take(at).drop_duplicates(["sensor", "source"])
                for twice in files["image_id"][files.duplicated(["sensor", "image_id"])]:
                    raise ValueError(
                        f"two frames have the image id {twice}; select one split's frames"
                    )
            return columns.on_frames(found, codes, linked[at], at)
        stems = (names.split(source)[1] for source in self.frames["source"].unique())
        numbered = {int(stem): stem for stem in stems if stem.isdecimal()}
        named = [numbered.get(int(i), f"image {i}") if i.isdecimal() else i for i in ids]
        return found.assign(name=columns.coded(codes, named))

    def _xml(self, files: list[File]) -> Iterator[pd.DataFrame]:
        homes, found = self.lookup.of(files), []
        for file in files:
            with blaming(file):
                data = file.read()
                if not (homes[file.name] or b"<annotations" in data or len(files) == 1):
                    self._pass_over(file)
                    continue
                root = ElementTree.fromstring(data.lstrip())
                if cvat.is_cvat(root):
                    yield from self._cvat(file, root, homes[file.name], len(files) == 1)
                elif homes[file.name]:
                    boxes = voc.read(root, self.reading.first_pixel(1))
                    found += _for_each(boxes, file, homes[file.name])
                else:
                    self.unmatched += 1
        starts_at_zero = any(-1 in (row.get("left"), row.get("top")) for row in found)
        if self.reading.box_origin is None and starts_at_zero:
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
        are_of_video = all(map(frame_numbers.CVAT_FRAME.fullmatch, stems))
        if are_of_video and not self.lookup.by_name.keys() & stems:
            cvat.check_one_task(root, "image")
            frames = [int(stem.removeprefix("frame_")) for stem in stems]
            numbered += named.assign(frame=frames, name="").to_dict("records")
        else:
            yield named.assign(file=file.name, shared=True)
        video = cvat.source(root)
        own = self.lookup.by_name.get(names.split(video)[1]) or own or self.lookup.of_sequence(file)
        fits_any = is_alone and not (video and len(self.lookup.clips) > 1)
        if numbered and (own or fits_any):
            yield self._numbered(numbered, file, own, cvat.length(root))
        elif numbered:
            self.unmatched += 1

    def _txt(self, files: list[File]) -> Iterator[pd.DataFrame]:
        """Read the formats in which a file's name or folder says what it labels."""
        homes, format, found = self.lookup.of(files), self.reading.format or "", []
        folders: dict[str, dict[File, str]] = defaultdict(dict)
        for file in files:
            own = homes[file.name] or self.lookup.of_sequence(file)
            fits_any = len(files) == 1 and sequence_name(file) not in self.labelled
            if not (own or self.lookup.of_video_frame(file) or fits_any):
                self._pass_over(file)
                continue
            with blaming(file):
                text = file.read().decode("utf-8-sig")
                is_table = not format and table.has_header(text)
                in_pixels = format in ("mot", "visdrone", "vot") or (
                    not (format or is_table)
                    and (guessing.is_in_pixels(text) or names.split(file.name)[1] in GENERIC_NAMES)
                )
            if is_table:
                yield self._csv(file)
            elif in_pixels:
                boxes = self._in_pixels(file, text, homes[file.name])
                if isinstance(boxes, pd.DataFrame) or (boxes and "frame" in boxes[0]):
                    with blaming(file):
                        yield self._numbered(boxes, file, own)
                elif homes[file.name]:
                    found += _for_each([{}, *boxes], file, own)
                elif boxes:
                    self._pass_over(file)
            elif homes[file.name] or self.lookup.of_video_frame(file):
                folders[os.path.dirname(file.name)][file] = text
            else:
                self._pass_over(file)
        yield pd.DataFrame(found)
        for group in folders.values():
            yield self._yolo(group, homes)

    def _pass_over(self, file: File) -> None:
        """Count a file that names no source. It may be mere notes."""
        self.unmatched += 1
        if self.are_detections:
            text = file.read().decode("utf-8-sig", "replace")
            if "<bndbox" in text or any(len(numbers(line)) >= 4 for line in text.splitlines()):
                self.strays.append(os.path.basename(file.name))

    def _in_pixels(self, file: File, text: str, homes: set[str]) -> list[Row] | pd.DataFrame:
        reading, format = self.reading, self.reading.format
        if format == "vot":
            with blaming(file):
                return list(vot.read(text, reading.first_pixel(0)))
        lines = read_lines({file: text}, 6 if format else 4)
        names_a_picture = bool(homes) and not homes & self.lookup.clips and len(self.frames) > 1
        with blaming(file):
            if (format or guessing.format_of(file.name, lines, names_a_picture)) == "visdrone":
                self.categories |= visdrone.CLASSES
                return list(visdrone.read(lines, reading.first_pixel(0), reading.first_frame(1)))
            classes = {number + 1: name for number, name in self._listed(file).classes.items()}
            origins = reading.first_pixel(1), reading.first_frame(1)
            boxes = mot.read(lines, file.name, classes, *origins)
        self.categories |= classes or mot.numbering(boxes)
        self.first_class = 0 if 0 in self.categories else None  # a tracker's, from its model
        return boxes if lines else []

    def _yolo(self, texts: dict[File, str], homes: dict[str, set[str]]) -> pd.DataFrame:
        group, lines = list(texts), read_lines(texts, 5)
        if lines:
            self._check_origin(group[0], "YOLO")
        classes, keypoint_values = self._listed(group[0])
        with blaming(group[0]):
            layout = yolo.layout(lines, keypoint_values, self.reading.format == "yolo-segment")
        boxes, faults = yolo.read(lines, layout, classes)
        for row in np.flatnonzero(faults):
            with blaming(group[lines.file[row]]):
                raise ValueError(
                    f"line {lines.number[row]} is not YOLO's class and fractions of the "
                    "frame's size"
                )
        used = {int(kind) for kind in pd.unique(lines.column(0))}
        self.categories |= classes or {number: str(number) for number in {0, *used}}
        self.first_class = None if classes else 0

        links = []
        for number, file in enumerate(group):
            own, frame = homes[file.name], np.nan
            if not own or own & self.lookup.clips:
                with blaming(file):
                    own, frame = self.lookup.of_video_frame(file) or (own, frame)
            links += [(number, source, file.name, frame) for source in own]
        files = pd.DataFrame(links, columns=["number", "name", "file", "frame"])
        files = columns.stacked([files])
        boxes = columns.on_frames(
            boxes, lines.file, files.pop("number").to_numpy(), files.index.values
        )
        said = files.take(boxes.pop("at")).set_axis(boxes.index)
        # A row without a box says of each file that its frame is labelled.
        return columns.stacked([files, pd.concat([boxes, said], axis=1)])

    def _numbered(
        self,
        boxes: list[Row] | pd.DataFrame,
        file: File,
        own: set[str],
        cvat_length: int | None = None,
    ) -> pd.DataFrame:
        """Give rows that have a frame's number the frame's place in the stack, or −1."""
        found, frames = pd.DataFrame(boxes), self.frames
        found["file"] = columns.constant(file.name, len(found))
        if own:
            if self.lookup.of_sequence(file):
                self.sequences.add(sequence_name(file))
            members = np.concatenate([self.lookup.frames_of[source] for source in own])
            frames = frames.take(np.sort(members))
        places = frame_numbers.places(frames, bool(own), found["frame"].max(), cvat_length)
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
        if (folder := os.path.dirname(file.name)) not in self._lists:
            self._lists[folder] = listed_near(file)
        return self._lists[folder]


def _for_each(boxes: Iterable[Row], file: File, sources: set[str]) -> list[Row]:
    return [box | {"name": source, "file": file.name} for box in boxes for source in sources]
