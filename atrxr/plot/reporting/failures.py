"""Galleries of a detector's misses and false alarms, and of the frames on which it did worst."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
import xarray as xr

from ...core.targets import SIDES
from ...evaluation.records import at_targets
from ...kernels.detection.matching import BACKGROUND, IGNORED
from ...results.outcomes import Outcomes
from ...results.selection import hardest
from ..views import View, view_of
from . import shots
from .clips import Track
from .fetching import FAULTS, Frames, no_picture, origin
from .markup import Markup, note, shortened, tag
from .shots import Mark
from .words import counted, figure

KEY = {"hit": "target, found", "miss": "target, missed", "alarm": "false alarm"}
MASK = {"label": "outline of the labelled mask"}
REASONS = {
    "background": "nothing is labelled here",
    "wrong_class": "the target is of another class",
    "badly_placed": "too far off its target",
    "duplicate": "its target was found already",
}
POOL = 20_000  # errors among which those for a gallery are sought


class Failures:
    """The errors of an evaluation, as pictures. Each frame is read once."""

    def __init__(self, result: xr.Dataset, frames: Frames) -> None:
        self.result, self.frames, self.outcomes = result, frames, Outcomes(result)
        self.are_masked = bool(np.any(result.variables.get("target_masked", False)))
        self._views: dict[tuple[object, ...], View] = {}
        self._tables = cache(
            lambda *at: (self.outcomes.targets(*at), self.outcomes.detections(*at))
        )

    def galleries(self, track: Track, run: int, crops: int, count: int) -> Iterator[Markup]:
        """So many `crops` of each kind of error, and `count` whole frames."""
        own = self.result.isel(self.outcomes.runs[run][1]).sel(sensor=track.ds["sensor"].values)
        key = shots.legend(KEY | (MASK if self.are_masked else {}))
        for title, total, how, cards in (
            ("Misses", "misses", "Drawn at random", self._misses),
            (
                "False alarms",
                "false_alarms",
                "The most confident on and off the targets",
                self._alarms,
            ),
        ):
            yield tag("h3", f"{title}: {int(own[total].sum()):,}")
            if shown := list(cards(own, track, run, crops)):
                yield note(f"{how}, from different clips where there are enough, and enlarged.")
                yield from (key, tag("div", *shown, class_="crops"))
        picks = hardest(track.ds, count, by=track.by)
        rows = [picks.isel(pick=i) for i in range(picks.sizes["pick"])]
        yield from (tag("h3", f"Hardest frames by {track.by}"), key)
        yield tag("div", *(self._whole(row, track.by, run) for row in rows), class_="frames")

    def _misses(self, own: xr.Dataset, track: Track, run: int, count: int) -> Iterator[Markup]:
        held = at_targets(own, {name: own.variables[name] for name in ("found", "target")})
        missed = np.flatnonzero(~held["found"].astype(bool))
        missed = np.random.default_rng(0).permutation(missed)[:POOL]
        for at in missed[_spread(own, track, held["frame"][missed], count)]:
            row = track.ds.sel(frame=own["frame"].values[held["frame"][at]]).isel(sensor=0)
            targets, found = self._of(row, run)
            target = targets[targets["target"] == held["target"][at]].iloc[0]
            score = target["found_score"]
            seen = f"score {figure(score)}, too low"
            if np.isnan(score):
                box, near = Mark.box("", *target[[*SIDES]]), found[found["counts"]]
                is_near = any(box.holds(Mark.box("", *each)) for each in near[[*SIDES]].to_numpy())
                seen = "no detection fits it" if is_near else "not detected"
            size = f"{target['width']:.0f}×{target['height']:.0f} px"
            yield self._crop(row, run, target, "miss", f"{size}, {seen}")

    def _alarms(self, own: xr.Dataset, track: Track, run: int, count: int) -> Iterator[Markup]:
        names = "run", "sensor", "kind", "score", "frame"
        runs, sensors, kinds, scores, frames = (own[f"detection_{n}"].values for n in names)
        is_own = (runs == run) & (sensors == own["sensor_number"].item())
        false = np.flatnonzero(is_own & (kinds > IGNORED) & (scores > own["threshold"].item()))
        false = false[np.isin(frames[false], own["frame"])]
        false = false[np.argsort(-scores[false], kind="stable")]
        turns = pd.Series(false).groupby(kinds[false] == BACKGROUND).cumcount()
        false = false[np.argsort(turns, kind="stable")][:POOL]  # on a target and off, by turns
        places = own.get_index("frame").get_indexer(frames[false])
        for _, alarm in self.outcomes.rows(false[_spread(own, track, places, count)]).iterrows():
            row = track.ds.sel(frame=alarm["frame"]).isel(sensor=0)
            about = f"score {figure(alarm['score'])}, {REASONS[alarm['kind']]}"
            yield self._crop(row, run, alarm, "alarm", about)

    def _crop(self, row: xr.Dataset, run: int, box: pd.Series, kind: str, about: str) -> Markup:
        mark = Mark.box(f"{kind} chosen", *box[[*SIDES]])
        name = _name(box["class"]) or KEY[kind].partition(",")[0]
        try:
            view = self._view(row)
            others = [m for m in self._marks(row, run) if m[:5] != (kind, *mark[1:5])]
            shown = shots.close_up(view, mark, [mark, *others], self._masks(view), KEY[kind])
        except FAULTS as reason:
            shown = no_picture(reason)
        caption = tag("figcaption", tag("b", name), f", {about}", tag("div", origin(row)))
        return tag("figure", shown, caption)

    def _whole(self, row: xr.Dataset, by: str, run: int) -> Markup:
        title, marks = (
            f"Frame {row.frame.item()}, {by} {figure(float(row[by]))}",
            self._marks(row, run),
        )
        try:
            view = self._view(row)
            shown = shots.whole(view, marks, self._masks(view), title)
        except FAULTS as reason:
            shown = no_picture(reason)
        hits, misses, false = (sum(mark.kind == kind for mark in marks) for kind in KEY)
        counts = f": {hits} found, {misses} missed, {counted(false, 'false alarm')}."
        caption = tag("figcaption", tag("b", title), counts, tag("div", origin(row)))
        return tag("figure", shown, caption)

    def _of(self, row: xr.Dataset, run: int) -> list[pd.DataFrame]:
        """The targets and the detections of one detector in a frame."""
        tables = self._tables(row.sensor.item(), row.frame.item())
        return [each[each["detector"] == self.outcomes.runs[run][0]] for each in tables]

    def _marks(self, row: xr.Dataset, run: int) -> list[Mark]:
        targets, found = self._of(row, run)
        false = found[found["counts"] & found["kind"].isin(REASONS)]
        is_hit = targets["found"].astype(bool)
        return [
            Mark.box(kind, *box)._replace(text=_name(name))
            for kind, rows in (
                ("miss", targets[~is_hit]),
                ("alarm", false),
                ("hit", targets[is_hit]),
            )
            for *box, name in rows[[*SIDES, "class"]].to_numpy()
        ]

    def _view(self, row: xr.Dataset) -> View:
        dims = sorted((self.result["hits"].dims & row.coords.keys()) - {"detector"}, key=str)
        key = tuple(row[dim].item() for dim in dims)
        if key not in self._views:
            self._views[key] = view_of(self.frames.of(row, self.are_masked), None, False, 1.0)
        return self._views[key]

    def _masks(self, view: View) -> list[Markup]:
        return shots.outline(view, view.slots, "label") if self.are_masked else []


def _name(kind: object) -> str:
    return "" if kind == "any" else shortened(kind, 40)


def _spread(own: xr.Dataset, track: Track, places: np.ndarray, count: int) -> np.ndarray:
    """The first errors of different clips, then of different frames, given their frames' places."""
    frames = own["frame"].values[places]
    clips = track.clips["first_frame"].searchsorted(frames, "right")
    parts = own["clip"].values.ravel()[places]  # a lone clip is cut into these
    errors = pd.DataFrame({"clip": clips, "part": parts, "frame": frames})
    turns = [errors.groupby(name).cumcount() for name in ("frame", "part", "clip")]
    return np.lexsort((turns[2], turns[2] > 0, turns[1], turns[0]))[:count]
