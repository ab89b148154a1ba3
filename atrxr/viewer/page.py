"""One open page of the viewer: its controls, and what they do."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from bokeh import events, models
from bokeh.document import Document
from bokeh.layouts import column, row

from .listing import ERRORS, At
from .picture import Picture
from .sights import Sights
from .timeline import Mask, Timeline, Track

ALL, SELECTED, CLASS, FIND_CLASSES = "all frames", "selected", "class ", "a class..."
MANY = 100_000  # of more frames, the labels are searched for classes only on request
UNFINISHED = "This store is unfinished. These are the frames scored so far."
HELP = "Click the timeline, or step with ← and →. S selects. The wheel zooms."
TEMPLATE = """{% block postamble %}
<link rel="icon" href="data:,"><style>body { padding: 8px 16px }</style>
{% endblock %}"""
KEYS = """
const action = {ArrowLeft: "previous", ArrowRight: "next", s: "select", S: "select"};
document.addEventListener("keydown", (event) => {
  const typing = event.composedPath()[0].tagName == "INPUT";
  if (!(event.key in action) || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A key that is held down waits for each picture, so that none queue up.
  if (!(event.repeat && keys.value)) keys.value = `${action[event.key]} ${event.timeStamp}`;
});
"""


class Page:
    """Fills a document. The selection is the listing's, and so outlasts the page."""

    def __init__(self, doc: Document, sights: Sights, title: str, save: Callable[[], Path]) -> None:
        self.doc, self.sights, self.save = doc, sights, save
        self.listing = listing = sights.listing
        self.position, self.wants_classes = 0, False
        self.timeline, self.picture = Timeline(self.go, self._select_many), Picture()
        self.metric = _menu("metric", listing.metrics, listing.main, self._plot)
        self.filter = _menu("show", [ALL], ALL, self._refilter)
        self.dims = {
            dim: _menu(dim, [*enumerate(map(str, labels))], listing.at[dim], self._change)
            for dim, labels in {"sensor": listing.sensors, **listing.choices}.items()
        }
        self.number = models.NumericInput(title="frame", name="number", width=90)
        self.number.on_change("value", lambda attr, old, new: self._typed(new))
        self.regions = models.Checkbox(label="regions", name="regions", active=True, align="end")
        self.regions.on_change("active", lambda attr, old, new: self.go(self.position))
        self.actions: dict[str, Callable[[], None]] = {
            "previous": partial(self._step, -1),
            "next": partial(self._step, 1),
            "hardest": self._go_to_hardest,
            "select": self._select,
            "clear": self._clear,
            "save": self._save,
        }
        self.buttons = {name: _button(name, act) for name, act in self.actions.items()}
        self.keys = models.TextInput(visible=False)
        self.keys.on_change("value", lambda attr, old, new: self._pressed(new))
        self.facts = _text("facts", "", width=340, height=560)
        self.status = _text("status", HELP, sizing_mode="stretch_width", height=20)
        menus = [menu for menu in self.dims.values() if len(menu.options) > 1]
        controls = self.metric, *menus, self.filter, self.number, *self.buttons.values()
        heading = title if listing.is_whole else f"{title}: {UNFINISHED}"
        doc.title, doc.template = f"atrxr: {title}", TEMPLATE
        doc.add_root(
            column(
                _text("heading", heading, styles={"font-weight": "bold"}),
                row(*controls, self.regions, self.keys, styles={"flex-wrap": "wrap"}),
                self.status,
                self.timeline.plot,
                row(self.picture.plot, self.facts),
                sizing_mode="stretch_width",
            )
        )
        self._offer_filters()
        self._plot()
        doc.js_on_event(events.DocumentReady, models.CustomJS(args={"keys": self.keys}, code=KEYS))
        doc.on_event(events.DocumentReady, lambda event: self._begin())

    @property
    def at(self) -> At:
        return {dim: menu.value for dim, menu in self.dims.items()}

    @property
    def picked(self) -> Mask:
        return self.listing.picked[self.at["sensor"], : self.timeline.track.frames.size]

    def go(self, position: int) -> None:
        """Show a frame, or say why it cannot be shown."""
        self.position, frame = position, int(self.listing.frames[position])
        try:
            sight = self.sights.of(self.at, position, self.regions.active)
            remark = sight.remark
        except (OSError, ValueError, LookupError, ImportError) as reason:
            sight, remark = None, f"No picture: {reason}"
        self.doc.hold("combine")
        try:
            self.picture.show(sight)
            self.timeline.point_at(position)
            self.number.value = frame
            self._mark_selected()
            self.facts.text = "\n".join([*self._facts(), "", remark])
        finally:
            self.doc.unhold()

    def _facts(self) -> list[str]:
        sensor = self.at["sensor"]
        lines = [f"frame {self.number.value} of {self.listing.sensors[sensor]}"]
        origin = self.listing.origin(sensor, self.position)
        if origin.get("source"):
            lines += [f"{origin['source']}", f"frame {origin.get('source_frame', 0)} of that file"]
        if (time := origin.get("time")) is not None and time == time:  # not NaN or NaT
            lines += [f"time {time:.3f} s" if isinstance(time, float) else f"time {time}"]
        scores = self.listing.scores(self.at, self.position)
        width = max(map(len, scores))
        return [*lines, "", *(f"{name:{width}}  {value:.4g}" for name, value in scores.items())]

    def _begin(self) -> None:
        """What can wait until the timeline is drawn."""
        self._go_to_hardest()
        if self.listing.frames.size <= MANY:
            self.doc.add_timeout_callback(self._find_classes, 1)

    def _plot(self) -> None:
        at, listing = self.at, self.listing
        sensor, values = at["sensor"], listing.values(self.metric.value, at)
        frames, picked = listing.frames[: values.size], listing.picked[sensor, : values.size]
        starts, name_at = listing.starts(sensor)[0], partial(listing.clip_name, sensor)
        self.timeline.show(Track(frames, values, self._passing(picked), starts, name_at), picked)

    def _change(self) -> None:
        self.listing.at = self.at
        self._offer_filters()
        self._plot()
        self.go(min(self.position, self.timeline.track.frames.size - 1))

    def _offer_filters(self) -> None:
        errors = [name for name in ERRORS if name in self.listing.metrics]
        if self.wants_classes:
            classes = [CLASS + name for name in self.sights.classes(self.at["sensor"])]
        else:
            classes = [FIND_CLASSES] * (self.listing.frames.size > MANY)
        self.filter.options = options = [ALL, SELECTED, *errors, *classes]
        if self.filter.value not in options:
            self.filter.value = ALL

    def _find_classes(self) -> None:
        self.wants_classes = True
        self._offer_filters()

    def _passing(self, picked: Mask) -> Mask:
        chosen = self.filter.value
        if chosen in ERRORS:
            return self.listing.values(chosen, self.at) > 0
        if chosen.startswith(CLASS):
            frames = self.sights.classes(self.at["sensor"])[chosen.removeprefix(CLASS)]
            return np.isin(self.listing.frames[: picked.size], frames)
        return picked if chosen == SELECTED else np.ones(picked.size, bool)

    def _refilter(self) -> None:
        if self.filter.value == FIND_CLASSES:
            self._find_classes()
            return
        self._plot()
        passing = self.timeline.track.passing
        self.status.text = f"{passing.sum():,} of {passing.size:,} frames pass the filter."
        if self.position >= passing.size or not passing[self.position]:
            self._go_to_hardest()

    def _go_to_hardest(self) -> None:
        """Of the frames that are in view and pass the filter."""
        track, seen = self.timeline.track, self.timeline.visible()
        is_easier = self.listing.results[self.metric.value].attrs.get("higher_is") == "easier"
        hardness = np.nan_to_num(track.values * (-1 if is_easier else 1), nan=-np.inf)
        places = seen.start + np.flatnonzero(track.passing[seen])
        if (places := places if places.size else np.flatnonzero(track.passing)).size:
            self.go(int(places[hardness[places].argmax()]))

    def _step(self, direction: int) -> None:
        places = np.flatnonzero(self.timeline.track.passing)
        ahead = places[places > self.position] if direction > 0 else places[places < self.position]
        if ahead.size:
            self.go(int(ahead[0 if direction > 0 else -1]))

    def _typed(self, frame: float | None) -> None:
        frames = self.timeline.track.frames
        if frame is not None and frame != self.listing.frames[self.position]:
            self.go(min(int(np.searchsorted(frames, frame)), frames.size - 1))

    def _pressed(self, text: str) -> None:
        if act := self.actions.get(text.partition(" ")[0]):
            act()
            self.keys.value = ""

    def _select(self) -> None:
        self.picked[self.position] ^= True
        self._selection_changed()

    def _select_many(self, frames: Mask) -> None:
        self.picked[frames] = True
        self._selection_changed()

    def _clear(self) -> None:
        self.listing.picked[:] = False
        self._selection_changed()

    def _selection_changed(self) -> None:
        self.status.text = f"{self.listing.picked.sum():,} selected."
        self.timeline.draw()
        self._mark_selected()

    def _mark_selected(self) -> None:
        self.buttons["select"].label = "Unselect" if self.picked[self.position] else "Select"

    def _save(self) -> None:
        self.listing.at = self.at  # another page may have chosen since
        try:
            self.status.text = f"Saved {self.listing.picked.sum():,} to {self.save()}"
        except (OSError, ValueError, ImportError) as reason:
            self.status.text = f"Not saved: {reason}"


def _menu(
    name: str, options: list[str] | list[tuple[int, str]], value: object, act: Callable[[], None]
) -> models.Select:
    menu = models.Select(title=name, name=f"menu {name}", options=options, value=value, width=130)
    menu.on_change("value", lambda attr, old, new: act())
    return menu


def _button(name: str, act: Callable[[], None]) -> models.Button:
    button = models.Button(label=name.capitalize(), name=name, align="end", width=76)
    button.on_click(lambda event: act())
    return button


def _text(name: str, text: str, **layout: object) -> models.PreText:
    """Plain text: neither HTML nor TeX in it has any effect."""
    style = "pre { margin: 0; white-space: pre-wrap; overflow-wrap: anywhere }"
    return models.PreText(name=name, text=text, disable_math=True, stylesheets=[style], **layout)
