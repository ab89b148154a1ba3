"""Pascal VOC: one XML file for each picture."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from .rows import Row, box, is_set, stated_size


def read(root: Element, origin: int) -> Iterator[Row]:
    """By VOC's rule, corners count from 1 and both are inside the box. A `<part>` is no object."""
    if root.tag.lower() != "annotation":
        raise ValueError(
            f"its root is <{root.tag}>, not the <annotation> of Pascal VOC or <annotations> of CVAT"
        )
    yield stated_size(root.findtext("size/height"), root.findtext("size/width"))
    for target in root.findall("object"):
        corners = [target.findtext(f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
        if not all(corners):
            raise ValueError("an <object> lacks a <bndbox> with xmin, ymin, xmax and ymax")
        x, y, right, bottom = (float(str(corner)) for corner in corners)
        x, y = x - origin, y - origin
        row = box(x, y, right - x, bottom - y, target.findtext("name") or "")
        row["ignored"] = is_set(target.findtext("difficult"))
        row["occluded"] = is_set(target.findtext("occluded"))
        from_cvat = target.findtext("attributes/attribute[name='track_id']/value")
        if track := target.findtext("trackid") or from_cvat:
            row["track"] = track.strip()
        yield row
