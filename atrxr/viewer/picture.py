"""The figure of one frame, with what is drawn over it."""

import numpy as np
from bokeh import models
from bokeh.plotting import figure

from ..plot.views import coloured, limits
from .sights import Layer, Sight

ROOM = 700, 560  # the most pixels of the screen that a frame takes
BOXES = {
    "label": "#00e5ff",
    "missed label": "#ff4df0",
    "ignored label": "#9aa0a6",
    "detection": "#3ddc55",
    "false alarm": "#ff8c1a",
}
RINGS = {"likely target": "#ff3b30", "rivals": "#ffcc00"}
OUTLINES = {"labelled pixels": "#00e5ff", "top regions": "#a98bff"}


class Picture:
    """Zooms and pans, and keeps its zoom from one frame to the next of the same size."""

    def __init__(self) -> None:
        self.x, self.y = models.Range1d(0, ROOM[0]), models.Range1d(ROOM[1], 0)
        zoom = models.WheelZoomTool(zoom_on_axis=False)
        self.plot = plot = figure(
            name="picture",
            x_range=self.x,
            y_range=self.y,
            tools=["pan", zoom, "reset"],
            active_scroll=zoom,
            frame_width=ROOM[0],
            frame_height=ROOM[1],
            toolbar_location="left",
        )
        plot.toolbar.logo, plot.grid.visible = None, False
        self.pixels = models.ColumnDataSource(_image(None), name="pixels")
        image = plot.image_rgba(source=self.pixels)
        plot.add_tools(models.HoverTool(renderers=[image], tooltips="@value{0.[00]}"))
        self.layers, self.entries = {}, {}
        for kind in BOXES | RINGS | OUTLINES:
            self.layers[kind] = source = models.ColumnDataSource(_nothing(kind), name=kind)
            glyphs = self._glyphs(kind, source)
            self.entries[kind] = models.LegendItem(label=kind, renderers=glyphs, visible=False)
        legend = models.Legend(items=[*self.entries.values()], orientation="horizontal")
        legend.update(click_policy="hide", background_fill_color="#222", label_text_color="white")
        legend.update(inactive_fill_color="#222", padding=4, margin=2, spacing=8, location="left")
        legend.update(label_text_font_size="11px", label_standoff=2, glyph_width=16)
        plot.add_layout(legend, "above")
        self.drawn: set[str] = set()
        self.extent: tuple[float, ...] = ()

    def show(self, sight: Sight | None) -> None:
        drawn = (
            {k: v for k, v in sight.layers.items() if any(map(len, v.values()))} if sight else {}
        )
        for kind in drawn.keys() | self.drawn:
            self.layers[kind].data = drawn.get(kind) or _nothing(kind)
            self.entries[kind].visible = True  # it stays, so that the page keeps still
        self.drawn, self.pixels.data = set(drawn), _image(sight)
        if sight:
            self._fit(sight.extent)

    def _fit(self, extent: tuple[float, float, float, float]) -> None:
        if extent != self.extent:
            left, top, right, bottom = self.extent = extent
            zoom = min(ROOM[0] / (right - left), ROOM[1] / (bottom - top))
            right, bottom = left + ROOM[0] / zoom, top + ROOM[1] / zoom  # pixels stay square
            self.x.update(start=left, end=right, reset_start=left, reset_end=right)
            self.y.update(start=bottom, end=top, reset_start=bottom, reset_end=top)

    def _glyphs(self, kind: str, source: models.ColumnDataSource) -> list[models.GlyphRenderer]:
        plot, colour = self.plot, (BOXES | RINGS | OUTLINES)[kind]
        if kind in OUTLINES:
            return [plot.line("x", "y", source=source, color=colour)]
        style = {"source": source, "fill_color": None, "line_color": colour, "line_width": 1.5}
        if kind in RINGS:
            return [plot.scatter("x", "y", size=26 if kind == "rivals" else 34, **style)]
        side, baseline = ("top", "bottom") if kind.endswith("label") else ("bottom", "top")
        text = plot.text("left", side, source=source, color=colour, text_baseline=baseline)
        text.glyph.update(text_font_size="11px", background_fill_color="#0008")
        return [plot.quad(**style), text]


def _nothing(kind: str) -> Layer:
    """One row that is not drawn: without any, the legend has no sample."""
    names = ("left", "top", "right", "bottom") if kind in BOXES else ("x", "y")
    return {**{name: np.full(1, np.nan) for name in names}, "text": [""]}


def _image(sight: Sight | None) -> dict[str, list[object]]:
    """The colours are made here, which is several times faster than in the browser."""
    left, top, right, bottom = sight.extent if sight else (0, 0, 1, 1)
    pixels = sight.pixels if sight else np.full((1, 1), np.nan)
    colours = coloured(pixels, *limits(pixels)).view("u4")[..., 0]
    own = {"image": colours, "value": pixels.astype(np.float32), "x": left, "y": top}
    return {name: [v] for name, v in (own | {"dw": right - left, "dh": bottom - top}).items()}
