"""HTML in which every string is text unless it came from here."""

import base64
import html
import io
from collections.abc import Iterable

from matplotlib.figure import Figure


class Markup(str):
    """HTML that needs no more escaping."""


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """An element. A trailing underscore is dropped from attribute names, as in `class_`."""
    settings = "".join(
        f' {key.rstrip("_")}="{html.escape(str(v))}"' for key, v in attributes.items()
    )
    inner = "".join(c if isinstance(c, Markup) else html.escape(str(c)) for c in children)
    return Markup(f"<{name}{settings}>" + ("" if name == "img" else f"{inner}</{name}>\n"))


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> Markup:
    lines = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag(
        "div", tag("table", tag("tr", *(tag("th", cell) for cell in header)), *lines), class_="wide"
    )


def picture(figure: Figure, description: str) -> Markup:
    """A figure as an image that is part of the page."""
    content = io.BytesIO()
    figure.savefig(content, format="webp", dpi=110, pil_kwargs={"quality": 85, "method": 2})
    data = base64.b64encode(content.getvalue()).decode()
    return tag("img", src=f"data:image/webp;base64,{data}", alt=description)
