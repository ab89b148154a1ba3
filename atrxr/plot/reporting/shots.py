"""A frame, or an enlarged part of it, as an image with marks drawn over it in SVG."""

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..views import View, coloured, edges, limits
from .markup import Markup, image, shortened, tag

LONGEST, LONGEST_CROP = 640, 160  # pixels of an image's side
MOST_BYTES, MOST_BYTES_OF_CROP = 70_000, 8_000
LEAST_CROP = 40  # pixels of the frame
MOST_MARKS, MOST_NAMED, MOST_EDGES = 120, 6, 800
ROUND = "likely", "rival"


class Mark(NamedTuple):
    """A box by its centre and size, or a ring. Its `kind` is a class of the style sheet."""

    kind: str
    y: float
    x: float
    height: float
    width: float
    text: str = ""

    @classmethod
    def box(
        cls, kind: str, top: float, left: float, height: float, width: float, text: str = ""
    ) -> "Mark":
        return cls(kind, top + (height - 1) / 2, left + (width - 1) / 2, height, width, text)

    def holds(self, other: "Mark") -> bool:
        """Whether the other's centre is inside, or within two pixels."""
        down, across = abs(self.y - other.y), abs(self.x - other.x)
        return down <= self.height / 2 + 2 and across <= self.width / 2 + 2


def outline(view: View, labels: NDArray[np.integer], kind: str) -> list[Markup]:
    """The borders of some labelled pixels, unless they are too ragged for a page."""
    if not 0 < len(lines := edges(view, labels)) <= MOST_EDGES:
        return []
    path = "".join(f"M{x:g} {y:g}l{a - x:g} {b - y:g}" for x, y, a, b in lines.reshape(-1, 4))
    return [tag("path", d=Markup(path), class_=kind)]


def whole(view: View, marks: Sequence[Mark], outlines: Sequence[Markup], about: str) -> Markup:
    """The frame. Marks have their text if they are few."""
    gray = view.gray
    if sum(bool(mark.text) for mark in marks) > MOST_NAMED:
        marks = [mark._replace(text="") for mark in marks]
    webp = _encoded(gray, limits(gray), LONGEST, MOST_BYTES)
    return _shot(image(webp, about), view.y, view.x, marks, outlines)


def close_up(
    view: View, on: Mark, marks: Sequence[Mark], outlines: Sequence[Markup], about: str
) -> Markup:
    """A square around one mark, with the gray levels stretched over that square."""
    side = max(LEAST_CROP, 2.5 * max(on.height, on.width))
    rows, columns = _around(view.y, on.y, side), _around(view.x, on.x, side)
    gray = view.gray[rows, columns]
    known = gray[np.isfinite(gray)]
    span = (known.min(), known.max()) if known.size else (0, 1)
    webp = _encoded(gray, span, LONGEST_CROP, MOST_BYTES_OF_CROP)
    y, x = view.y[rows.start : rows.stop + 1], view.x[columns.start : columns.stop + 1]
    marks = [mark._replace(text="") for mark in marks]
    return _shot(image(webp, about), y, x, marks, outlines)


def legend(entries: Mapping[str, str]) -> Markup:
    """What each kind of mark means."""
    items = []
    for kind, meaning in entries.items():
        shapes = _drawn(Mark(kind, 0, 0, 12, 12), 0)
        items.append(tag("span", tag("svg", *shapes, viewBox="-10 -10 20 20"), meaning))
    return tag("p", *items, class_="legend")


def _around(borders: NDArray[np.float64], centre: float, side: float) -> slice:
    size, step = borders.size - 1, borders[1] - borders[0]
    count = int(np.clip(round(side / abs(step)), 1, size))
    first = int(np.clip(round((centre - borders[0]) / step - count / 2), 0, size - count))
    return slice(first, first + count)


def _encoded(gray: NDArray[np.float64], span: tuple[float, float], side: int, most: int) -> bytes:
    """WebP of at most so many bytes, for which noise has to shrink."""
    picture = Image.fromarray(coloured(gray, *span)).convert("RGB")
    while True:
        picture.thumbnail((side, side))
        picture.save(content := io.BytesIO(), "webp", quality=90, method=2)
        if content.tell() <= most:
            return content.getvalue()
        side = max(picture.size) * 4 // 5


def _shot(
    picture: Markup,
    y: NDArray[np.float64],
    x: NDArray[np.float64],
    marks: Sequence[Mark],
    outlines: Sequence[Markup],
) -> Markup:
    height, width = abs(y[-1] - y[0]), abs(x[-1] - x[0])
    window = Mark("", y.mean(), x.mean(), height, width)
    seen = [
        mark
        for mark in marks
        if window._replace(height=height + mark.height, width=width + mark.width).holds(mark)
    ]
    shapes = [shape for mark in seen[:MOST_MARKS][::-1] for shape in _drawn(mark, width, window)]
    corner = f"{x.min():g} {y.min():g} {width:g} {height:g}"
    over = tag("svg", *outlines, *shapes, viewBox=corner, preserveAspectRatio="none")
    flips = f"scale({np.sign(x[-1] - x[0]):g},{np.sign(y[-1] - y[0]):g})"  # of a mirrored stack
    style = f"aspect-ratio:{width:g}/{height:g};--flip:{flips}"
    return tag("div", picture, over, class_="shot", style=style)


def _drawn(mark: Mark, across: float, window: Mark | None = None) -> Iterator[Markup]:
    """A mark in a picture that is `across` pixels wide, where it must be large enough to see."""
    least = across / (25 if mark.kind in ROUND else 70)
    height, width = max(mark.height, least), max(mark.width, least)
    top, left = mark.y - height / 2, mark.x - width / 2
    sides = {"x": left, "y": top, "width": width, "height": height}
    sides |= {"rx": width / 2} if mark.kind in ROUND else {}
    yield tag("rect", class_=mark.kind, **{name: f"{v:.1f}" for name, v in sides.items()})
    if mark.text and window:
        size = across / 32
        is_below = (mark.kind in ROUND or top < window.y - window.height / 2 + 1.5 * size) and (
            top + height < window.y + window.height / 2 - 1.5 * size
        )
        level = top + height + 1.1 * size if is_below else top - 0.4 * size
        anchor = ("start", "middle", "end")[
            int(np.clip((mark.x - window.x) / across * 1.4 + 1.5, 0, 2))
        ]
        style = f"font-size:{size:.2f}px;stroke-width:{size / 5:.2f}px;text-anchor:{anchor}"
        place = {"x": f"{mark.x:.1f}", "y": f"{level:.1f}", "style": style}
        yield tag("text", shortened(mark.text, 24), class_=mark.kind, **place)
