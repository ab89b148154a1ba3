"""Pascal VOC: one XML file for each picture."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from .rows import Row, box, is_set, stated_size

CVAT_TRACK = "attributes/attribute[name='track_id']/value"


def read(root: Element, origin: int) -> Iterator[Row]:
    """By VOC's rule, corners count from 1 and both are inside the box. A `<part>` is no object."""
    if root.tag.lower() != "annotation":
        raise ValueError(
            f"its root is <{root.tag}>, not the <annotation> of Pascal VOC or <annotations> of CVAT"
        )
    yield stated_size(*_texts(root, "size", "height", "width"))
    for target in root.findall("object"):
        corners = _texts(target, "bndbox", "xmin", "ymin", "xmax", "ymax")
        if not all(corners):
            raise ValueError("an <object> lacks a <bndbox> with xmin, ymin, xmax and ymax")
        x, y, right, bottom = map(float, corners)
        x, y = x - origin, y - origin
        row = box(x, y, right - x, bottom - y, target.findtext("name") or "")
        row["ignored"] = is_set(target.findtext("difficult"))
        row["occluded"] = is_set(target.findtext("occluded"))
        from_cvat = target.find("attributes") is not None and target.findtext(CVAT_TRACK)
        if track := target.findtext("trackid") or from_cvat:
            row["track"] = track.strip()
        yield row


def _texts(element: Element, child: str, *tags: str) -> list[str]:
    """Several times quicker than looking each up by its path."""
    found = element.find(child)
    return ["" if found is None else found.findtext(tag, "") for tag in tags]
