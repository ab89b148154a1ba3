"""Galleries of a detector's misses and false alarms, and of the frames on which it did worst."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ...core.targets import SIDES
from ...evaluation.records import at_targets
from ...kernels.detection.matching import BACKGROUND, IGNORED
from ...results.outcomes import Outcomes
from ...results.selection import hardest
from ..views import View
from . import shots
from .clips import Track
from .fetching import Frames, Shown, no_picture, origin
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


class Error(NamedTuple):
    row: xr.Dataset
    box: pd.Series
    kind: str
    about: str


class Failures:
    """The errors of an evaluation, as pictures."""

    def __init__(self, result: xr.Dataset, frames: Frames) -> None:
        self.result, self.frames, self.outcomes = result, frames, Outcomes(result)
        self.are_masked = bool(np.any(result.variables.get("target_masked", False)))

    def galleries(self, track: Track, run: int, crops: int, count: int) -> Iterator[Markup]:
        """So many `crops` of each kind of error, and `count` whole frames."""
        own = self.result.isel(self.outcomes.runs[run][1]).sel(sensor=track.ds["sensor"].values)
        kinds = [
            ("Misses", "misses", "Drawn at random"),
            ("False alarms", "false_alarms", "The most confident on and off the targets"),
        ]
        errors = [[*find(own, track, run, crops)] for find in (self._misses, self._alarms)]
        picks = hardest(track.ds, count, by=track.by)
        worst = [picks.isel(pick=i) for i in range(picks.sizes["pick"])]
        rows = [*(error.row for some in errors for error in some), *worst]
        shown = self.frames.shown(rows, self.are_masked)
        key = shots.legend(KEY | (MASK if self.are_masked else {}))
        for (title, total, how), some in zip(kinds, errors, strict=True):
            yield tag("h3", f"{title}: {int(own[total].sum()):,}")
            if cards := [self._crop(error, run, shown[error.row.frame.item()]) for error in some]:
                yield note(f"{how}, from different clips where there are enough, and enlarged.")
                yield from (key, tag("div", *cards, class_="crops"))
        yield from (tag("h3", f"Hardest frames by {track.by}"), key)
        cards = [self._whole(row, track.by, run, shown[row.frame.item()]) for row in worst]
        yield tag("div", *cards, class_="frames")

    def _misses(self, own: xr.Dataset, track: Track, run: int, count: int) -> Iterator[Error]:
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
            yield Error(row, target, "miss", f"{size}, {seen}")

    def _alarms(self, own: xr.Dataset, track: Track, run: int, count: int) -> Iterator[Error]:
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
            yield Error(row, alarm, "alarm", about)

    def _crop(self, error: Error, run: int, frame: Shown | Exception) -> Markup:
        row, box, kind, about = error
        mark = Mark.box(f"{kind} chosen", *box[[*SIDES]])
        name = _name(box["class"]) or KEY[kind].partition(",")[0]
        if isinstance(frame, Exception):
            shown = no_picture(frame)
        else:
            view = frame.view
            others = [m for m in self._marks(row, run) if m[:5] != (kind, *mark[1:5])]
            shown = shots.close_up(view, mark, [mark, *others], self._masks(view), KEY[kind])
        caption = tag("figcaption", tag("b", name), f", {about}", tag("div", origin(row)))
        return tag("figure", shown, caption)

    def _whole(self, row: xr.Dataset, by: str, run: int, frame: Shown | Exception) -> Markup:
        title = f"Frame {row.frame.item()}, {by} {figure(float(row[by]))}"
        marks = self._marks(row, run)
        if isinstance(frame, Exception):
            shown = no_picture(frame)
        else:
            shown = shots.whole(frame.view, marks, self._masks(frame.view), title)
        hits, misses, false = (sum(mark.kind == kind for mark in marks) for kind in KEY)
        counts = f": {hits} found, {misses} missed, {counted(false, 'false alarm')}."
        caption = tag("figcaption", tag("b", title), counts, tag("div", origin(row)))
        return tag("figure", shown, caption)

    def _of(self, row: xr.Dataset, run: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The targets and the detections of one detector in a frame."""
        at = row.sensor.item(), row.frame.item(), run
        return self.outcomes.targets(*at), self.outcomes.detections(*at)

    def _marks(self, row: xr.Dataset, run: int) -> list[Mark]:
        targets, found = self._of(row, run)
        is_false = found["counts"].to_numpy() & np.isin(found["kind"].to_numpy(), [*REASONS])
        is_hit = targets["found"].to_numpy(bool)
        kinds = ("miss", targets, ~is_hit), ("alarm", found, is_false), ("hit", targets, is_hit)
        return [
            Mark.box(kind, *box)._replace(text=_name(name))
            for kind, rows, is_kind in kinds
            for *box, name in zip(
                *(rows[n].to_numpy()[is_kind] for n in (*SIDES, "class")), strict=True
            )
        ]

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
