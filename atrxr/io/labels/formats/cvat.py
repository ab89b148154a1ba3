"""CVAT's XML: shapes in each `<image>`, or a `<track>` with a shape for each frame."""

from collections.abc import Iterator
from itertools import zip_longest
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
    """A label with a parent is a point of a skeleton."""
    labels = (each for each in root.iterfind("meta//labels/label") if not each.findtext("parent"))
    return [label.findtext("name", "").strip() for label in labels]


def length(root: Element) -> int:
    """Return the number of frames in the task or job, or 0 if it is not given."""
    return int(root.findtext("meta/*/size") or 0)


def images(root: Element) -> Iterator[Row]:
    for image in root.findall("image"):
        name = {"name": image.attrib["name"]}
        yield name | stated_size(image.get("height"), image.get("width"))
        for shape in filter(_is_shown, image):
            yield _row(shape, shape.attrib["label"]) | name


def tracks(root: Element) -> Iterator[Row]:
    """Frames count from 0. An export holds the shapes between keyframes; other files may not."""
    check_one_task(root, "track")
    if root.find("track/track") is not None:
        raise ValueError("its tracks lie within tracks; export it again from a newer CVAT")
    sides = (root.findtext(f"meta//original_size/{side}") for side in ("height", "width"))
    size = stated_size(*sides)
    step = int((root.findtext("meta//frame_filter") or "").removeprefix("step=") or 1)
    for track in root.findall("track"):
        shapes = sorted((shape for shape in track if shape.tag in SHAPES), key=_frame)
        for shape, following in zip_longest(shapes, shapes[1:]):
            yield size | {"frame": _frame(shape)}
            if _is_shown(shape):
                row = _row(shape, track.attrib["label"]) | {"track": track.attrib["id"]}
                yield row | {"frame": _frame(shape)}
                if following is not None:
                    yield from (row | moved for moved in _between(shape, following, step))


def check_one_task(root: Element, tag: str) -> None:
    """The frames of a project's videos have the same numbers."""
    if len({each.get("task_id") for each in root.findall(tag)}) > 1:
        raise ValueError(f"it holds the {tag}s of several tasks; export each task by itself")


def _frame(shape: Element) -> int:
    return int(shape.attrib["frame"])


def _between(first: Element, last: Element, step: int) -> Iterator[Row]:
    """Yield the frames between two keyframes, with edges that move evenly."""
    start, stop = _frame(first), _frame(last)
    are_keyframes = is_set(first.get("keyframe")) and is_set(last.get("keyframe"))
    if are_keyframes and stop - start > step:
        origin = np.array(_extent(first))
        is_gone = last.tag == "skeleton" and not _is_shown(last)
        change = 0 if is_gone else _extent(last) - origin
        for frame in range(start + step, stop, step):
            x, y, width, height = origin + change * (frame - start) / (stop - start)
            yield {"frame": frame, "left": x, "top": y, "right": x + width, "bottom": y + height}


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
