"""One metric over the frames of one sensor, thinned anew for each zoom."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from bokeh import events, models
from bokeh.plotting import figure
from numpy.typing import NDArray

COLUMNS, MOST_BORDERS, MOST_NAMES = 1000, 200, 12
SHAPE = 6  # about the plot's width over its height
ALL, PASSING, PICKED, CURSOR = "#c9ced6", "#1f5fa8", "#f28e00", "#d62728"
Mask = NDArray[np.bool_]


class Track(NamedTuple):
    """The rising `frames` of a sensor, their `values`, and which are `passing` the filter."""

    frames: NDArray[np.int64]
    values: NDArray[np.float64]
    passing: Mask
    starts: NDArray[np.intp]
    """The position of each clip's first frame."""
    name_at: Callable[[int], str]


def envelope(frames: NDArray[np.int64], values: NDArray[np.float64]) -> dict[str, NDArray]:
    """The lowest and highest value in each of at most `COLUMNS` runs of frames, if it has any."""
    starts = np.arange(0, values.size, max(-(-values.size // COLUMNS), 1))
    ends = np.append(starts, values.size)[1:] - 1
    low, high = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    kept = ~np.isnan(low)
    return {"x": (frames[starts] + frames[ends])[kept] / 2, "low": low[kept], "high": high[kept]}


class Timeline:
    """Tells `on_click` the position of the frame nearest a click, and `on_box` those in a box."""

    track: Track
    picked: Mask

    def __init__(self, on_click: Callable[[int], None], on_box: Callable[[Mask], None]) -> None:
        self.x, self.y = models.Range1d(min_interval=4), models.Range1d()
        zoom, box = models.WheelZoomTool(dimensions="width"), models.BoxSelectTool()
        zoom.maintain_focus, box.description = False, "Select the frames in a box"
        self.plot = plot = figure(
            name="timeline",
            x_range=self.x,
            y_range=self.y,
            tools=["xpan", zoom, "xbox_zoom", box, "reset"],
            active_scroll=zoom,
            height=220,
            sizing_mode="stretch_width",
            x_axis_label="frame",
        )
        plot.toolbar.logo, plot.xgrid.visible = None, False
        plot.xaxis.formatter = models.NumeralTickFormatter(format="0,0")
        plot.xaxis.ticker = models.BasicTicker(min_interval=1)
        self.borders = models.ColumnDataSource({"x": []}, name="borders")
        self.names = models.ColumnDataSource({"x": [], "y": [], "text": []}, name="clips")
        self.line = models.ColumnDataSource({"x": [], "y": []})
        plot.vspan(x="x", source=self.borders, color="#999", line_dash="dotted")
        plot.text(source=self.names, x_offset=4, text_baseline="top", text_font_size="11px")
        plot.line("x", "y", source=self.line, color=ALL)
        self.layers = {}
        for name, colour, size in ("all", ALL, 3), ("passing", PASSING, 3), ("picked", PICKED, 8):
            source = models.ColumnDataSource({"x": [], "low": [], "high": []}, name=name)
            if name != "picked":
                plot.segment("x", "low", "x", "high", source=source, color=colour, line_width=1.5)
            for end in "low", "high":
                plot.scatter("x", end, source=source, color=colour, size=size, line_color=None)
            self.layers[name] = source
        box.renderers = [plot.scatter([], [])]  # the box is read here, not from the thinned points
        self.cursor = models.Span(dimension="height", line_color=CURSOR, level="overlay")
        plot.add_layout(self.cursor)
        self.on_click, self.on_box = on_click, on_box
        plot.on_event(events.RangesUpdate, self._zoomed)
        plot.on_event(events.Tap, self._clicked)
        plot.on_event(events.DoubleTap, self._clicked)  # any click within 0.3 s of another
        plot.on_event(events.SelectionGeometry, self._boxed)

    def show(self, track: Track, picked: Mask) -> None:
        """Take another track. The zoom stays if its frames are the same."""
        self.track, self.picked = track, picked
        span = float(track.frames[0] - 1), float(track.frames[-1] + 1)
        if span != self.x.bounds:
            _set(self.x, *span)
            self.x.update(bounds=span, min_interval=min(4, span[1] - span[0]))
        low, high = np.nan_to_num([np.fmin.reduce(track.values), np.fmax.reduce(track.values)])
        room = (high - low) or abs(high) or 1
        _set(self.y, low - 0.06 * room, high + 0.2 * room)  # the top is for the names
        self.draw()

    def point_at(self, position: int) -> None:
        """Move the cursor, and the view with it if need be."""
        self.cursor.location = frame = int(self.track.frames[position])
        if not self.x.start <= frame <= self.x.end:
            width, (first, last) = self.x.end - self.x.start, self.x.bounds
            start = min(max(frame - width / 2, first), last - width)
            self.x.update(start=start, end=start + width)
            self.draw()

    def draw(self) -> None:
        track, seen = self.track, self.visible(margin=1)
        frames, values = track.frames[seen], track.values[seen]
        failing = ~track.passing[seen]
        for name, kept in ("all", failing), ("passing", ~failing), ("picked", self.picked[seen]):
            self.layers[name].data = envelope(frames, np.where(kept, values, np.nan))
        starts = track.starts[slice(*np.searchsorted(track.starts, [seen.start + 1, seen.stop]))]
        few = slice(None if frames.size <= COLUMNS else 0)
        cuts = starts[few] - seen.start
        self.line.data = {
            "x": np.insert(frames[few].astype(float), cuts, np.nan),
            "y": np.insert(values[few], cuts, np.nan),
        }
        self.borders.data = {"x": track.frames[starts if starts.size <= MOST_BORDERS else []] - 0.5}
        self._name_clips(np.append(seen.start, starts))

    def _name_clips(self, starts: NDArray[np.intp]) -> None:
        """Those that are wide enough to hold a name."""
        left = np.maximum(self.track.frames[starts] - 0.5, self.x.start)
        wide = np.diff(left, append=self.x.end) >= (self.x.end - self.x.start) / MOST_NAMES
        names = [self.track.name_at(position) for position in starts[wide]]
        self.names.data = {"x": left[wide], "y": [self.y.end] * len(names), "text": names}

    def visible(self, margin: int = 0) -> slice:
        frames = self.track.frames
        first, stop = np.searchsorted(frames, np.ceil([self.x.start, self.x.end]).astype(int))
        return slice(min(max(first - margin, 0), frames.size - 1), stop + margin)

    def _zoomed(self, event: events.RangesUpdate) -> None:
        self.draw()

    def _clicked(self, event: events.PointEvent) -> None:
        """Nearness is as on the screen, so a click at a spike's tip gets that very frame."""
        track, seen = self.track, self.visible()
        across = (track.frames[seen] - event.x) / (self.x.end - self.x.start) * SHAPE
        up = (track.values[seen] - event.y) / (self.y.end - self.y.start)
        distance = np.where(track.passing[seen], across**2 + np.nan_to_num(up, nan=1) ** 2, np.inf)
        if np.isfinite(distance).any():
            self.on_click(int(seen.start + distance.argmin()))

    def _boxed(self, event: events.SelectionGeometry) -> None:
        if event.final:
            box, (frames, values, passing, *_) = event.geometry, self.track
            inside = (box["x0"] <= frames) & (frames <= box["x1"])
            self.on_box(passing & inside & (box["y0"] <= values) & (values <= box["y1"]))


def _set(span: models.Range1d, start: float, end: float) -> None:
    span.update(start=start, end=end, reset_start=start, reset_end=end)
