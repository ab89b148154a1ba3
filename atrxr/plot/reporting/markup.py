"""HTML in which every string is text unless it came from here."""

import base64
import html
import io
import warnings
from collections.abc import Iterable
from itertools import islice

from matplotlib.figure import Figure

MAX_TEXT, MAX_CELL, MAX_ROWS, MAX_COLUMNS = 600, 120, 100, 25


class Markup(str):
    """HTML that needs no more escaping."""


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An element. A trailing underscore is dropped from attribute names, as in `class_`."""
    settings = "".join(f' {key.rstrip("_")}="{_text(v)}"' for key, v in attributes.items())
    inner = "".join(map(_text, children))
    end = f"</{name}>" + "\n" * (name not in ("b", "span"))
    return Markup(f"<{name}{settings}>" + ("" if name == "img" else inner + end))


def note(*children: object) -> Markup:
    return tag("p", *children, class_="note")


def shortened(text: object, most: int) -> str:
    """Both ends of a long text, for names differ at either."""
    text = str(text)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> Markup:
    """The first rows and columns, with a note if there are more."""
    header, rows = list(header), list(rows)

    def line(kind: str, cells: Iterable[object]) -> Markup:
        short = (c if isinstance(c, Markup) else shortened(c, MAX_CELL) for c in cells)
        return tag("tr", *(tag(kind, cell) for cell in islice(short, MAX_COLUMNS)))

    parts = [tag("table", line("th", header), *(line("td", row) for row in rows[:MAX_ROWS]))]
    for count, most, what in (len(rows), MAX_ROWS, "rows"), (len(header), MAX_COLUMNS, "columns"):
        parts += [note(f"These are the first {most} of {count:,} {what}.")] * (count > most)
    return tag("div", *parts, class_="wide")


def picture(figure: Figure, description: str) -> Markup:
    """A figure as an image that is part of the page."""
    content = io.BytesIO()
    with warnings.catch_warnings():  # the tables have such names in the reader's own fonts
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(content, format="webp", dpi=110, pil_kwargs={"quality": 85, "method": 2})
    return image(content.getvalue(), description)


def image(webp: bytes, description: str) -> Markup:
    data = Markup("data:image/webp;base64," + base64.b64encode(webp).decode())
    return tag("img", src=data, alt=description)


def _text(value: object) -> str:
    return value if isinstance(value, Markup) else html.escape(shortened(value, MAX_TEXT))
