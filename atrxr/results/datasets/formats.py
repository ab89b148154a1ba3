"""The label files of YOLO, COCO and CVAT. Each writer takes the pictures of every split."""

import json
import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import msgspec

from ...core.terminal import printable
from .boxes import Box, Labelled

Splits = Mapping[str, Sequence[Labelled]]
"""By the name of their folder below `images`, which is "" if there are no splits."""
Table = Mapping[int, str]
MOST_CLASSES = 10_000  # of YOLO's, which has no gaps between its numbers
CVAT_ATTRIBUTES = {
    "track_id": ("text", ""),
    "ignore": ("checkbox", "false"),
    "iscrowd": ("checkbox", "false"),
}


def yolo(folder: Path, splits: Splits, classes: Table) -> None:
    import yaml

    log = logging.getLogger("atrxr")
    if max(classes) >= MOST_CLASSES:
        log.warning("The classes' numbers are too high for YOLO, and are counted anew from 0.")
        classes = dict(enumerate(classes.values()))
    numbers, ignored = _numbers(classes), 0
    for split, pictures in splits.items():
        (labels := folder / "labels" / split).mkdir(parents=True)
        for picture in pictures:
            lines = "".join(_yolo_lines(picture, numbers))
            (labels / picture.name).with_suffix(".txt").write_text(lines, "ascii")
            ignored += sum(box.ignored for box in picture.boxes)
    if ignored:
        log.warning("YOLO has no ignored labels, so %d are left out. COCO keeps them.", ignored)
    own = {split: f"images/{split}".rstrip("/") for split in splits}
    first = own.get("train") or next(iter(own.values()))
    paths = {"train": first, "val": own.get("valid") or own.get("validation") or first} | own
    paths.pop("", None)
    names = {number: classes.get(number, f"unused {number}") for number in range(max(classes) + 1)}
    text = yaml.safe_dump(paths | {"names": names}, sort_keys=False, allow_unicode=True)
    if paths["train"] == paths["val"]:
        text = "# Ultralytics needs both train and val. Here they are the same frames.\n" + text
    (folder / "data.yaml").write_text(text, "utf-8")


def _yolo_lines(picture: Labelled, numbers: Mapping[str, int]) -> Iterator[str]:
    """Ultralytics may drop a picture whose box sticks out, so boxes end at the frame's edge."""
    for box in picture.boxes:
        x, w = _share(box.left, box.width, picture.width)
        y, h = _share(box.top, box.height, picture.height)
        if not box.ignored and min(w, h) >= 0:
            yield f"{numbers[box.kind]} {x!r} {y!r} {w!r} {h!r}\n"


def _share(start: float, length: float, whole: int) -> tuple[float, float]:
    start, end = max(start, 0), min(start + length, whole)
    nudge = 1e-10 * (0.5 in (start % 1, end % 1))  # so that a half still rounds up when it is read
    return ((start + end) / 2 + nudge) / whole, (end - start) / whole


def coco(folder: Path, splits: Splits, classes: Table) -> None:
    (folder / "annotations").mkdir()
    image_ids, box_ids, numbers = count(1), count(1), _numbers(classes)
    for split, pictures in splits.items():
        ids = [next(image_ids) for _ in pictures]
        lists: dict[str, Iterable[object]] = {
            "licenses": [],
            "categories": ({"id": number, "name": name} for number, name in classes.items()),
            "images": (
                {"id": i, "file_name": each.name, "height": each.height, "width": each.width}
                for i, each in zip(ids, pictures, strict=True)
            ),
            "annotations": (
                {"id": next(box_ids), "image_id": i, "category_id": numbers[box.kind]} | _coco(box)
                for i, each in zip(ids, pictures, strict=True)
                for box in _with_classes(each.boxes, classes)
            ),
        }
        with (folder / f"annotations/instances_{split or 'default'}.json").open("w") as file:
            file.write('{"info": {}')
            for key, entries in lists.items():
                file.write(f',\n"{key}": [')
                text = _as_json if key == "annotations" else json.dumps  # names stay ASCII
                file.writelines(f"{',' * (n > 0)}\n{text(e)}" for n, e in enumerate(entries))
                file.write("]")
            file.write("}\n")


def _as_json(entry: object) -> str:
    return msgspec.json.encode(entry).decode()


def _coco(box: Box) -> dict[str, object]:
    """`iscrowd` is the only way in which COCO ignores a label."""
    entry = {
        "bbox": [box.left, box.top, box.width, box.height],
        "area": box.width * box.height if math.isnan(box.area) else box.area,
        "iscrowd": int(box.ignored),
        "segmentation": [],
    }
    track = {"track_id": box.track} if box.track >= 0 else {}
    return entry | {"attributes": {"occluded": bool(box.occluded), **track}}


def cvat(folder: Path, splits: Splits, classes: Table) -> None:
    for split, pictures in splits.items():
        images = (_image(number, picture, classes) for number, picture in enumerate(pictures))
        meta = _meta(split or "default", "annotation", len(pictures), classes)
        _save_xml(folder / f"{split or 'annotations'}.xml", meta, images)


def cvat_video(clip: Path, pictures: Sequence[Labelled], classes: Table) -> None:
    """Save a clip's labels beside it: as tracks if each box has one, or else frame by frame."""
    tracks: dict[tuple[int, str], dict[int, Box]] = defaultdict(dict)
    for frame, picture in enumerate(pictures):
        for box in (box for box in picture.boxes if box.track >= 0 and box.kind):
            tracks[box.track, box.kind][frame] = box
    is_tracked = 0 < sum(map(len, tracks.values())) == sum(len(each.boxes) for each in pictures)
    meta = _meta(clip.stem, "interpolation", len(pictures), classes)
    _texts(meta[0], source=clip.name)
    if len(sizes := {(each.height, each.width) for each in pictures}) == 1:
        height, width = sizes.pop()
        _texts(SubElement(meta[0], "original_size"), width=width, height=height)
    if is_tracked:
        elements = (_track(*key, boxes, len(pictures)) for key, boxes in tracks.items())
    else:
        frames = (each._replace(name=f"frame_{n:06}") for n, each in enumerate(pictures))
        elements = (_image(number, each, classes) for number, each in enumerate(frames))
    _save_xml(clip.with_suffix(".xml"), meta, elements)


def _image(number: int, picture: Labelled, classes: Table) -> Element:
    sizes = {"width": str(picture.width), "height": str(picture.height)}
    image = Element("image", {"id": str(number), "name": picture.name, **sizes})
    for box in _with_classes(picture.boxes, classes):
        shape = _shape(image, box, label=printable(box.kind))
        if box.track >= 0:
            SubElement(shape, "attribute", name="track_id").text = str(box.track)
    return image


def _track(number: int, kind: str, boxes: Mapping[int, Box], length: int) -> Element:
    track = Element("track", id=str(number), label=printable(kind))
    for frame, box in boxes.items():
        _shape(track, box, frame=str(frame), keyframe="1", outside="0")
        if frame + 1 < length and frame + 1 not in boxes:  # or CVAT would carry the box on
            _shape(track, box, frame=str(frame + 1), keyframe="1", outside="1")
    return track


def _shape(parent: Element, box: Box, **own: str) -> Element:
    edges = box.left, box.top, box.left + box.width, box.top + box.height
    corners = dict(zip(("xtl", "ytl", "xbr", "ybr"), map(repr, edges), strict=True))
    shape = SubElement(parent, "box", own | corners, occluded=str(int(box.occluded)), z_order="0")
    for name, is_set in ("ignore", box.ignored), ("iscrowd", box.crowd):
        if is_set:
            SubElement(shape, "attribute", name=name).text = "true"
    return shape


def _meta(name: str, mode: str, size: int, classes: Table) -> Element:
    task = SubElement(meta := Element("meta"), "task")
    _texts(task, name=name, size=size, mode=mode, start_frame=0, stop_frame=size - 1)
    labels = SubElement(task, "labels")
    for kind in dict.fromkeys(classes.values()):
        _texts(label := SubElement(labels, "label"), name=printable(kind))
        attributes = SubElement(label, "attributes")
        for key, (widget, default) in CVAT_ATTRIBUTES.items():
            about = {"input_type": widget, "default_value": default, "values": default}
            _texts(SubElement(attributes, "attribute"), name=key, mutable=True, **about)
    return meta


def _texts(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)


def _save_xml(path: Path, meta: Element, elements: Iterable[Element]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n')
        file.write("<annotations>\n<version>1.1</version>\n")
        for element in (each for part in ([meta], elements) for each in part):
            indent(element)
            file.write(tostring(element, "unicode") + "\n")
        file.write("</annotations>\n")


def _numbers(classes: Table) -> dict[str, int]:
    return {name: number for number, name in classes.items()}


def _with_classes(boxes: Iterable[Box], classes: Table) -> Iterator[Box]:
    """Each box needs a class, so a region that is ignored for all is listed once for each."""
    for box in boxes:
        yield from [box] if box.kind else (box._replace(kind=kind) for kind in _numbers(classes))


class Format(NamedTuple):
    write: Callable[[Path, Splits, Table], None]
    first_class: int
    """The number of the first class, for labels that have no numbers."""
    shallow_tool: str = ""
    """The format's own tool, if it works in 8 bits."""


FORMATS = {
    "yolo": Format(yolo, 0, "Ultralytics"),
    "coco": Format(coco, 1),
    "cvat": Format(cvat, 0, "CVAT"),
}
