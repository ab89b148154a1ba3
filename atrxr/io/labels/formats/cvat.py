"""CVAT's XML: shapes in each `<image>`, or a `<track>` with a shape for each frame."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from .rows import Row, around, box, is_set, stated_size

SHAPES = {"box", "polygon", "polyline", "points", "ellipse", "mask", "cuboid", "skeleton"}


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations"


def source(root: Element) -> str:
    """Return the name of the video that was labelled, if it is given."""
    return root.findtext("meta/task/source") or root.findtext("meta/source") or ""


def classes(root: Element) -> list[str]:
    return [(name.text or "").strip() for name in root.iterfind("meta//labels/label/name")]


def images(root: Element) -> Iterator[Row]:
    for image in root.findall("image"):
        name = {"name": image.attrib["name"]}
        yield name | stated_size(image.get("height"), image.get("width"))
        for shape in filter(_is_shown, image):
            yield _row(shape, shape.attrib["label"]) | name


def tracks(root: Element) -> Iterator[Row]:
    """An export holds the shapes between keyframes too. Frames count from 0."""
    if len({track.get("task_id") for track in root.findall("track")}) > 1:
        raise ValueError("it holds the tracks of several tasks; export each task by itself")
    sides = (root.findtext(f"meta//original_size/{side}") for side in ("height", "width"))
    size = stated_size(*sides)
    for track in root.findall("track"):
        for shape in track:
            if shape.tag in SHAPES:
                yield size | {"frame": int(shape.attrib["frame"])}
            if _is_shown(shape):
                place = {"frame": int(shape.attrib["frame"]), "track": track.attrib["id"]}
                yield _row(shape, track.attrib["label"]) | place


def _is_shown(shape: Element) -> bool:
    if shape.tag == "skeleton":
        return any(map(_is_shown, shape))
    return shape.tag in SHAPES and not is_set(shape.get("outside"))


def _row(shape: Element, label: str) -> Row:
    given = {each.get("name", "").lower(): each.text for each in shape.findall("attribute")}
    crowd = any(is_set(given.get(name)) for name in ("iscrowd", "is_crowd"))
    ignored = crowd or any(is_set(given.get(name)) for name in ("ignore", "ignored", "difficult"))
    flags = {"ignored": ignored, "crowd": crowd, "occluded": is_set(shape.get("occluded"))}
    return box(*_extent(shape), label) | flags | {"track": given.get("track_id")}


def _extent(shape: Element) -> tuple[float, float, float, float]:
    """Return the x, y, width and height of the upright box around a shape."""

    def values(*names: str) -> list[float]:
        return [float(shape.attrib[name]) for name in names]

    angle = np.radians(float(shape.get("rotation", 0)))
    turn = np.abs([[np.cos(angle), np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    if shape.tag == "box":
        left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
        size = right - left, bottom - top
        width, height = turn @ size
        return left + (size[0] - width) / 2, top + (size[1] - height) / 2, width, height
    if shape.tag == "ellipse":
        (x, y), (across, down) = values("cx", "cy"), np.hypot(*(turn * values("rx", "ry")).T)
        return x - across, y - down, 2 * across, 2 * down
    if shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return left, top, width, height
    if shape.tag == "cuboid":
        corners = [f"{corner}{face}" for corner in ("tl", "bl", "tr", "br") for face in "12"]
        return around(values(*(f"x{c}" for c in corners)), values(*(f"y{c}" for c in corners)))
    parts = filter(_is_shown, shape) if shape.tag == "skeleton" else [shape]
    pairs = [pair.split(",") for part in parts for pair in part.attrib["points"].split(";")]
    return around([float(x) for x, _ in pairs], [float(y) for _, y in pairs])
