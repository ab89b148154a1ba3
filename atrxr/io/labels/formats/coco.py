"""COCO: a ground truth with its images and categories, or a bare list of results."""

import sys
from array import array
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from itertools import chain, count
from math import nan
from operator import attrgetter
from struct import pack
from typing import IO, Annotated, Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd
from msgspec import Raw, Struct

from .. import columns
from ..names import split
from . import json_lists
from .rows import Row, around, around_runs, is_set

Id = int | float | str | None
Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Exact = Annotated[float, msgspec.Meta(gt=-(2**53), lt=2**53)]
SIDES = "left", "top", "w", "h"
RARE = "area", "iscrowd", "file_name", "track_id", "instance_id", "attributes"


class Box(Struct, array_like=True, forbid_unknown_fields=True, frozen=True, gc=False):
    x: float | None = None
    y: float | None = None
    w: float | None = None
    h: float | None = None


class Annotation(Struct, gc=False):
    image_id: Id = None
    category_id: Id = None
    bbox: Box | None = None
    score: float | None = nan
    area: float | None = None
    iscrowd: Id | bool = None
    file_name: Id = None
    track_id: Id = None
    instance_id: Id = None
    attributes: Any = None
    segmentation: Raw = Raw(b"null")
    keypoints: Raw = Raw(b"null")


class Result(Annotation, gc=False):
    score: Finite = nan


class Plain(Struct, gc=False, forbid_unknown_fields=True):
    """A result as most programs write it, of which all can be taken for floats."""

    image_id: Exact
    category_id: Exact
    bbox: tuple[float, float, float, float]
    score: Finite


class Image(Struct, gc=False):
    id: Id
    file_name: str
    height: float | str | None = None
    width: float | str | None = None


class Truth(Struct):
    annotations: Raw = Raw()
    images: list[Image] | None = None
    categories: list[dict[str, Any]] | None = None


class Content(NamedTuple):
    rows: pd.DataFrame
    """A row has a `name` where the file gives one, and otherwise only an `image_id`."""
    categories: dict[int, str]
    by_ultralytics: bool
    """Ultralytics numbers a model's classes from 1, whatever numbers the labels have."""
    is_truth: bool
    """It lists images, and has boxes but no scores."""


def read(stream: IO[bytes], are_detections: bool) -> Content:
    """A box is x, y, width and height, from 0."""
    try:
        truth, rows = _decoded(stream, are_detections)
    except msgspec.ValidationError as error:
        raise ValueError(f"it is not COCO: {error}") from None
    except msgspec.DecodeError as error:
        raise ValueError(
            f"it is cut short, damaged or not UTF-8; write it again. {error}"
        ) from None

    listed = truth.categories or []
    named = {_text(each["id"]): _text(each.get("name") or each["id"]) for each in listed}
    ids = rows["class"].array
    rows["class"] = columns.coded(ids.codes, (named.get(each, each) for each in ids.categories))
    # Roboflow lists the name of the data set as category 0, above all the others.
    parents = {each.get("supercategory") for each in listed[1:]} - {None}
    if named.get("0") in parents and "0" not in ids.categories:
        del named["0"]
    categories = {int(key): name for key, name in named.items() if key.isdecimal()}
    if not truth.images:
        return Content(rows, categories, _by_ultralytics(rows), False)
    is_truth = len(rows) > 0 and "score" not in rows
    return Content(_with_images(rows, truth.images), categories, False, is_truth)


def _decoded(stream: IO[bytes], are_detections: bool) -> tuple[Truth, pd.DataFrame]:
    start = stream.read(json_lists.PIECE).removeprefix(BOM_UTF8).lstrip()
    if start.startswith(b"["):
        if stream.seekable() and (resume := stream.tell()):
            with suppress(ValueError):
                return Truth(), _plain_rows(json_lists.pieces(start, stream, Plain, strict=True))
            stream.seek(resume)
        return Truth(), _rows(json_lists.pieces(start, stream, Result))
    truth = json_lists.decode(start + stream.read(), Truth)
    if not truth.annotations:
        raise ValueError('it has no "annotations", so it is not COCO')
    notes, truth.annotations = BytesIO(truth.annotations), Raw()
    return truth, _rows(json_lists.pieces(b"", notes, Result if are_detections else Annotation))


def _plain_rows(pieces: Iterable[list[Plain]]) -> pd.DataFrame:
    """MessagePack gives each entry the same length, so that NumPy can take the numbers out."""
    pack = msgspec.msgpack.encode
    example = pack(Plain(0.0, 1.0, (2.0, 3.0, 4.0, 5.0), 6.0))
    places = [example.index(pack(float(number))) + 1 for number in range(7)]
    found = [bytearray() for _ in places]
    for notes in filter(None, pieces):
        entries = memoryview(pack(notes))[-len(notes) * len(example) :]
        for data, at in zip(found, places, strict=True):
            data += np.ndarray(len(notes), ">f8", entries, at, len(example)).astype(float).data
    table = dict(
        zip(("image_id", "class", *SIDES, "score"), map(np.frombuffer, found), strict=True)
    )
    for name in "image_id", "class":
        codes, ids = pd.factorize(table[name])
        table[name] = columns.coded(codes, map(_text, ids.tolist()))
    return _checked(table)


def _rows(pieces: Iterable[list[Annotation]]) -> pd.DataFrame:
    """Gather each key's values as numbers. Ids and names are numbered as they come."""
    codes: dict[str, dict[Id, int]] = defaultdict(lambda: defaultdict(count().__next__))
    found: dict[str, bytearray] = defaultdict(bytearray)
    images, classes, length = codes["image_id"], codes["class"], 0

    def add(name: str, values: list[Any]) -> None:
        kind, blank = ("i", -1) if name in codes else ("d", nan)
        lacking = length - len(found[name]) // array(kind).itemsize
        found[name] += pack(kind, blank) * lacking + pack(f"{len(values)}{kind}", *values)

    for notes in pieces:
        add("image_id", [images[note.image_id] for note in notes])
        add("class", [classes[note.category_id] for note in notes])
        add("score", [nan if note.score is None else note.score for note in notes])
        for name, side in zip(SIDES, _sides(notes), strict=True):
            found[name] += side.data
        for name, values in _rare(notes).items():
            if name in ("name", "track"):
                values = list(map(codes[name].__getitem__, values))
            add(name, values)
        length += len(notes)

    table: dict[str, Any] = {}
    for name, data in found.items():
        add(name, [])
        if name in codes:
            table[name] = columns.coded(np.frombuffer(data, "i"), map(_text, codes[name]))
        else:
            table[name] = np.frombuffer(data)
    return _checked(table)


def _checked(table: dict[str, Any]) -> pd.DataFrame:
    x, y, w, h = sides = [table[name] for name in SIDES]
    table |= {"right": x + w, "bottom": y + h}
    is_sound = np.isfinite(table["right"]) & np.isfinite(table["bottom"]) & (w >= 0) & (h >= 0)
    for row in np.flatnonzero(~is_sound):
        box = [side[row].item() for side in sides]
        raise ValueError(f"the bbox {box} of entry {row + 1} is not x, y, width and height")
    table |= {flag: table[flag] == 1 for flag in ("crowd", "occluded") if flag in table}
    if np.isnan(table["score"]).all():
        del table["score"]
    return pd.DataFrame(table, copy=False)


def _sides(notes: list[Annotation]) -> np.ndarray:
    """Return the x, y, width and height of the boxes as four rows.

    MessagePack takes them out twice as fast as Python does. A box is a mark and four floats, each
    a mark and eight bytes, and whatever lacks a number is shorter.
    """
    packed, size = msgspec.msgpack.encode([note.bbox for note in notes]), 37
    if not notes or (start := len(packed) - size * len(notes)) <= 0:
        return np.array([_box(note) for note in notes], float).reshape(-1, 4).T.copy()
    return np.ndarray((4, len(notes)), ">f8", packed, start + 2, (9, size)).astype(float, "C")


def _box(note: Annotation) -> tuple[float | None, ...]:
    if note.bbox and note.bbox != Box():
        return msgspec.structs.astuple(note.bbox)
    shapes = {key: msgspec.json.decode(getattr(note, key)) for key in ("segmentation", "keypoints")}
    return _derived_box(shapes)


def _rare(notes: list[Annotation]) -> dict[str, list[Any]]:
    """Return the columns that only some files have."""
    having = [
        note
        for note in notes
        if note.area is not None
        or note.iscrowd is not None
        or note.file_name is not None
        or note.track_id is not None
        or note.instance_id is not None
        or note.attributes is not None
    ]
    given = {key: list(map(attrgetter(key), notes)) for key in RARE if having}
    given = {key: values for key, values in given.items() if values != [None] * len(values)}
    found: dict[str, list[Any]] = {}
    if "area" in given:
        found["area"] = [nan if area is None else area for area in given["area"]]
    if "iscrowd" in given:
        found["crowd"] = [bool(flag) and is_set(flag) for flag in given["iscrowd"]]
    if "file_name" in given:
        found["name"] = given["file_name"]
    if tracks := given.get("track_id") or given.get("instance_id"):
        found["track"] = tracks
    elif "attributes" in given:  # as CVAT exports a track
        attributes = [each if isinstance(each, dict) else {} for each in given["attributes"]]
        found["track"] = [each.get("track_id") for each in attributes]
        found["occluded"] = [is_set(each.get("occluded")) for each in attributes]
    return found


def _text(value: object) -> str:
    """Return an id as text, so that 7, 7.0 and "7" are the same."""
    if value is None:
        return ""
    return str(int(value) if isinstance(value, float) and value % 1 == 0 else value).strip()


def _by_ultralytics(rows: pd.DataFrame) -> bool:
    stem = split(rows["name"][0])[1] if "name" in rows else ""
    return bool(stem) and stem.lstrip("0") == rows["image_id"][0].lower().lstrip("0")


def _with_images(rows: pd.DataFrame, images: list[Image]) -> pd.DataFrame:
    ids, names = [_text(image.id) for image in images], [image.file_name for image in images]
    by_id = dict(zip(ids, names, strict=True))
    for twice in (i for i, name in zip(ids, names, strict=True) if by_id[i] != name):
        raise ValueError(f"two of its images have the id {twice}")
    own = rows.pop("image_id").array
    name = columns.coded(own.codes, (by_id.get(each, "") for each in own.categories))
    if "name" in rows and (lacking := name == "").any():
        name = columns.as_text(rows["name"].astype(object).where(lacking, name.astype(object)))
    for lost in own[name == ""]:
        raise ValueError(f'image_id {lost} has no file_name among its "images"')
    listed = {
        "image_id": columns.coded(np.arange(len(ids)), ids),
        "name": columns.coded(np.arange(len(ids)), names),
        "labelled_height": [float(image.height or 0) for image in images],
        "labelled_width": [float(image.width or 0) for image in images],
    }
    return columns.stacked([pd.DataFrame(listed), rows.assign(name=name)])


def _derived_box(note: Row) -> tuple[float, float, float, float]:
    """Return the box around an annotation's mask, polygons or keypoints."""
    if isinstance(outline := note.get("segmentation"), dict):
        runs, (height, _) = outline["counts"], outline["size"]  # they go down the columns
        return around_runs(_unpacked(runs) if isinstance(runs, str) else runs, height)
    if outline:
        corners = list(chain.from_iterable(outline))
        return around(corners[::2], corners[1::2])
    if points := note.get("keypoints"):
        shown = [i for i in range(0, len(points), 3) if points[i + 2]] or range(0, len(points), 3)
        return around([points[i] for i in shown], [points[i + 1] for i in shown])
    raise KeyError("bbox")


def _unpacked(text: str) -> list[int]:
    """A character holds five bits of a signed number, lowest first, and a bit for "more to come".

    From the fourth on, a number is the difference to the run before last.
    """
    counts: list[int] = []
    value = bits = 0
    for character in text.encode():
        more, part = divmod(character - ord("0"), 32)
        value, bits = value + (part << bits), bits + 5
        if not more:
            value -= (part >= 16) << bits
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = bits = 0
    return counts
