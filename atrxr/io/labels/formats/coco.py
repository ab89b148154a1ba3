"""COCO: a ground truth with its images and categories, or a bare list of results."""

import json
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..names import split
from .rows import Row, around, around_runs, is_set, stated_size


class Content(NamedTuple):
    rows: pd.DataFrame
    """A row has a `name` where the file gives one, and otherwise only an `image_id`."""
    categories: dict[int, str]
    by_ultralytics: bool
    """Ultralytics numbers a model's classes from 1, whatever numbers the labels have."""


def read(text: str) -> Content:
    """A box is x, y, width and height, from 0."""
    content = json.loads(text)
    if isinstance(content, list):
        content = {"annotations": content}
    if "annotations" not in content:
        raise ValueError('it has no "annotations", so it is not COCO')
    notes, images = content["annotations"], content.get("images") or []
    keys = set().union(*notes)

    def column(key: str) -> list[object]:
        return [note.get(key) for note in notes]

    def texts(key: str, known: dict[str, str] | None = None) -> pd.Series:
        codes, values = pd.factorize(np.array(column(key), object))
        found = [_text(value) for value in values]
        found = [(known or {}).get(value, value) for value in found]
        return pd.Series([*found, ""]).take(codes).reset_index(drop=True)

    listed = content.get("categories") or []
    named = {_text(each["id"]): _text(each.get("name") or each["id"]) for each in listed}
    rows = _boxes(notes).assign(image_id=texts("image_id"))
    rows["class"] = texts("category_id", named)
    for key in keys & {"score", "area"}:
        rows[key] = np.array(column(key), float)
    if "iscrowd" in keys:
        rows["ignored"] = rows["crowd"] = [is_set(flag) for flag in column("iscrowd")]
    if track_keys := keys & {"track_id", "instance_id"}:
        rows["track"] = texts(max(track_keys))
    elif "attributes" in keys:  # as CVAT exports a track
        given = [each if isinstance(each, dict) else {} for each in column("attributes")]
        rows["track"] = [each.get("track_id") for each in given]
        rows["occluded"] = [is_set(each.get("occluded")) for each in given]
    if "file_name" in keys:
        rows["name"] = texts("file_name")
    if images:
        rows = _with_images(rows, images)

    # Roboflow lists the name of the data set as category 0, above all the others.
    parents = {each.get("supercategory") for each in listed[1:]} - {None}
    if named.get("0") in parents - set(rows["class"].unique()):
        del named["0"]
    categories = {int(key): name for key, name in named.items() if key.isdecimal()}
    return Content(rows, categories, bool(notes) and not images and _by_ultralytics(notes[0]))


def _text(value: object) -> str:
    """Return an id as text, so that 7, 7.0 and "7" are the same."""
    return str(int(value) if isinstance(value, float) and value % 1 == 0 else value).strip()


def _by_ultralytics(note: Row) -> bool:
    stem = split(note.get("file_name", ""))[1]
    return bool(stem) and stem.lstrip("0") == str(note.get("image_id")).lower().lstrip("0")


def _with_images(rows: pd.DataFrame, images: list[Row]) -> pd.DataFrame:
    listed = pd.DataFrame(
        {"image_id": _text(image["id"]), "name": image["file_name"]}
        | stated_size(image.get("height"), image.get("width"))
        for image in images
    )
    by_id = listed.drop_duplicates(["image_id", "name"]).set_index("image_id")["name"]
    if by_id.index.has_duplicates:
        raise ValueError(
            f"two of its images have the id {by_id.index[by_id.index.duplicated()][0]}"
        )
    name = by_id.reindex(rows["image_id"]).reset_index(drop=True).fillna(rows.get("name", ""))
    for lost in rows.loc[name == "", "image_id"]:
        raise ValueError(f'image_id {lost} has no file_name among its "images"')
    return pd.concat([listed, rows.assign(name=name)], ignore_index=True)


def _boxes(notes: list[Row]) -> pd.DataFrame:
    boxes = [note.get("bbox") or _derived_box(note) for note in notes]
    if wrong := set(map(len, boxes)) - {4}:
        raise ValueError(f"a bbox has {wrong.pop()} numbers, not x, y, width and height")
    values = np.fromiter(chain.from_iterable(boxes), float, 4 * len(boxes)).reshape(-1, 4)
    x, y, w, h = values.T
    for row in values[~(np.isfinite(x + y + w + h) & (w >= 0) & (h >= 0))]:
        raise ValueError(f"the bbox {row.tolist()} is not x, y, width and height")
    return pd.DataFrame({"left": x, "top": y, "right": x + w, "bottom": y + h, "w": w, "h": h})


def _derived_box(note: Row) -> tuple[float, float, float, float]:
    """Return the box around an annotation's mask, polygons or keypoints."""
    if isinstance(outline := note.get("segmentation"), dict):
        runs, (height, _) = outline["counts"], outline["size"]  # they go down the columns
        return around_runs(_unpacked(runs) if isinstance(runs, str) else runs, height)
    if outline:
        points = list(chain.from_iterable(outline))
        return around(points[::2], points[1::2])
    if points := note.get("keypoints", []):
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
