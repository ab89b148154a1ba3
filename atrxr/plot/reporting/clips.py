"""One score along the frames: a timeline with its clips, and tables of clips and stretches."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ...core.dims import frames_that_exist
from ...results import reviewing
from ...video.footage import FOLDER
from ..axes import plain
from .markup import Markup, note, picture, shortened, table, tag
from .words import counted, figure, in_words

POINTS, DOTS = 600, 1500  # more are drawn as medians in a band
SHADED, NAMED, HARDEST_NAMED = 250, 40, 8  # clips
LISTED, MOST_LISTED, STRETCHES = 8, 400, 5
LETTERS = 125  # across the timeline
COLOUR = "#1f6fb2"


class Track:
    """The scores `by` one metric of one sensor, or of one detector on it, cut into clips."""

    def __init__(self, title: str, ds: xr.Dataset, by: str, clip: str | None) -> None:
        ds = ds.assign_coords(source="") if "source" not in ds.coords else ds
        if not (exists := frames_that_exist(ds)).all():
            ds = ds.isel(frame=np.flatnonzero(exists.broadcast_like(ds.frame)))
        self.ds = ds if ds.indexes["frame"].is_monotonic_increasing else ds.sortby("frame")
        self.title, self.by, self.values = title, by, self.ds[by].values.ravel().astype(float)
        self.direction = ds[by].attrs["higher_is"]
        has_files = bool(ds["source"].values.ravel()[:1].astype(bool).any())
        self.are_stills = has_files and not clip and not np.any(ds.coords.get("source_frame", 1))
        self.clip = clip or (FOLDER if has_files and self._has_stills() else None)
        # A folder's pictures belong together whatever their sizes.
        self._plain = self.ds[[by]].assign_coords(height=1, width=1)
        self._plain[by].attrs = {"higher_is": "easier" if self.direction == "easier" else "harder"}
        clips = reviewing.clips(self._plain, by=by, clip=self.clip)
        self.clips = clips.assign(name=self._names(clips))
        self.ranked = self.clips.sort_values(
            "median", ascending=self.direction == "easier", kind="stable"
        )

    def _has_stills(self) -> bool:
        is_first = np.ravel(self.ds.coords.get("source_frame", 1)) == 0
        return bool((is_first[1:] & is_first[:-1]).any())

    def _names(self, rows: pd.DataFrame) -> list[str]:
        """A file's name, a still's folder or the value of `clip`; with its folder if need be."""
        if self.clip not in (None, FOLDER):
            values = self.ds[self.clip].broadcast_like(self.ds[self.by]).values.ravel()
            return [*map(str, values[self.ds.indexes["frame"].get_indexer(rows["first_frame"])])]
        are_folders = (rows["last_source_frame"] == 0) & (self.clip == FOLDER)
        paths = [
            [*parts[:-2], f"{parts[-2]}/"] if is_folder and len(parts) > 1 else parts
            for source, is_folder in zip(rows["source"], are_folders, strict=True)
            for parts in [source.replace(os.sep, "/").split("/")]
        ]
        depth = 1 + (len({p[-1] for p in paths}) < len({tuple(p) for p in paths}))
        return ["/".join(p[-depth:]) or f"array {n}" for n, p in enumerate(paths, 1)]

    def tables(self, share: float) -> Iterator[Markup]:
        """The clips and the stretches, hardest first, in this `share` of a page's room."""
        if self.direction == "neither":
            return
        if len(self.clips) > 1:
            yield tag("h3", "Folders" if self.are_stills else "Clips", ", hardest first")
            rows = self.ranked[: min(100, LISTED + round(MOST_LISTED * share))]
            yield self._clip_table(rows[:LISTED])
            if len(more := rows[LISTED:]):
                about = f"The next {len(more):,}, of {len(self.clips):,} in all"
                yield tag("details", tag("summary", about), self._clip_table(more))
        if not self.are_stills:
            with suppress(ValueError):  # no clip is longer than a frame
                yield from self._stretches()

    def _clip_table(self, clips: pd.DataFrame) -> Markup:
        header = "Name", "Frames", f"Median {self.by}", "Worst", "Worst at"
        rows = (
            (
                _titled(row.name, row.source),
                f"{row.frames:,}",
                explained(self.by, row.median),
                figure(row.worst),
                self._worst_at(row.worst_frame, row.worst_source_frame, row.worst_code),
            )
            for row in clips.itertuples()
        )
        return table(header, rows)

    def _worst_at(self, frame: float, source_frame: float, code: str) -> str:
        if pd.isna(frame):
            return "-"
        if self.clip and not source_frame:
            own = self.ds["source"].broadcast_like(self.ds.frame).sel(frame=frame).item()
            return str(os.path.basename(own))
        return f"frame {source_frame:,.0f}" + f" ({code})" * bool(code)

    def _stretches(self) -> Iterator[Markup]:
        clip = None if self.clip == FOLDER else self.clip
        found = reviewing.stretches(self._plain, STRETCHES, by=self.by, clip=clip)
        if len(found) > 1:
            within = self.clips["first_frame"].searchsorted(found["first_frame"], "right") - 1
            rows = (
                (
                    _titled(name, row.source),
                    f"{row.first_frame:,} to {row.last_frame:,}"
                    if clip
                    else f"{row.first_source_frame:,} to {row.last_source_frame:,}",
                    f"{row.start_code} to {row.end_code}" if row.start_code else "-",
                    explained(self.by, row.score),
                )
                for name, row in zip(
                    self.clips["name"].iloc[within], found.itertuples(), strict=True
                )
            )
            yield tag("h3", "Hardest stretches")
            yield table(("Clip", "Frames", "Time", f"Mean {self.by}"), rows)


def explained(name: str, value: float) -> str:
    return figure(value) + (f": {words}" if (words := in_words(name, value)) else "")


def timeline(tracks: Sequence[Track]) -> Iterator[Markup]:
    """A row for each track, beside its histogram, all on one axis of scores."""
    by, direction = tracks[0].by, tracks[0].direction
    drawing = Figure(figsize=(11, 0.4 + 2.7 * len(tracks)), layout="constrained")
    grid = drawing.subplots(len(tracks), 2, width_ratios=(7, 1), squeeze=False, sharey=True)
    known = [track.values[np.isfinite(track.values)] for track in tracks]
    edges = np.histogram_bin_edges(np.concatenate(known), 30)
    for track, values, (left, right) in zip(tracks, known, grid, strict=True):
        _draw_scores(track, left)
        _draw_clips(track, left)
        way = "" if direction == "neither" else f"\n{direction} →"
        left.set_ylabel(plain(shortened(by, 24)) + way)
        left.grid(axis="y", alpha=0.25)
        left.xaxis.set_major_locator(MaxNLocator(integer=True))
        left.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        left.set_title(plain(shortened(track.title, 80)), loc="left", weight="bold", size=11)
        counts = np.histogram(values, edges)[0]
        right.stairs(counts, edges, orientation="horizontal", fill=True, color=COLOUR, alpha=0.6)
        right.set_xticks([])
        right.spines[["top", "right", "bottom"]].set_visible(False)
    grid[-1, 0].set_xlabel("frame, clip after clip")
    grid[-1, 1].set_xlabel("how often")
    yield picture(drawing, f"{by} along the frames, and its distribution")
    remarks = []
    if any(v.size > (DOTS if t.are_stills else POINTS) for t, v in zip(tracks, known, strict=True)):
        remarks.append("The line is the median of neighbouring frames, and the band their range.")
    if (most := max(len(track.clips) for track in tracks)) > NAMED:
        remarks.append(f"Of {counted(most, 'clip')}, only the hardest are named (red dots).")
    yield note(" ".join(remarks))


def _draw_scores(track: Track, ax: Axes) -> None:
    places = np.flatnonzero(np.isfinite(track.values))
    frames, values = track.ds["frame"].values[places], track.values[places]
    if not places.size or (track.are_stills and places.size <= DOTS):
        ax.plot(frames, values, ".", color=COLOUR, markersize=5)
        return
    firsts = track.clips["first_frame"].to_numpy() if len(track.clips) <= SHADED else frames[:1]
    clips = firsts.searchsorted(frames, "right")
    step = math.ceil(places.size / POINTS)
    groups = pd.DataFrame({"x": frames, "y": values}).groupby(
        np.arange(places.size) // step + clips
    )
    ends = np.flatnonzero(np.diff(clips[np.cumsum(groups.size()) - 1])) + 1
    x, middle, low, high = (
        np.insert(each.to_numpy(float), ends, np.nan)  # a line ends with its clip
        for each in (groups.x.mean(), groups.y.median(), groups.y.min(), groups.y.max())
    )
    is_sparse = places.size <= 60 or len(firsts) > NAMED
    ax.plot(x, middle, color=COLOUR, linewidth=1.2, marker="." if is_sparse else "", markersize=3)
    ax.fill_between(x, low, high, color=COLOUR, alpha=0.2, linewidth=0)


def _draw_clips(track: Track, ax: Axes) -> None:
    """Shade every other clip, and name as many as there is room for, the hardest first."""
    clips = track.clips
    starts = clips["first_frame"].to_numpy() - 0.5
    ends = np.append(starts[1:], clips["last_frame"].iloc[-1] + 0.5)
    ax.set_xlim(starts[0], ends[-1])
    if len(clips) <= SHADED:
        bars = [*zip(starts[1::2], (ends - starts)[1::2], strict=True)]
        ax.broken_barh(bars, (0, 1), transform=ax.get_xaxis_transform(), color="#ebeef2", zorder=0)
    span, middles = ends[-1] - starts[0], (starts + ends) / 2
    names = clips["name"].map(lambda name: shortened(name, 30))
    are_level = bool((names.str.len() + 1 <= LETTERS * (ends - starts) / span).all())
    gap = span / (20 if len(clips) > NAMED else NAMED + 5)
    named: list[int] = []
    for clip in track.ranked.index[: 50 * NAMED]:
        if are_level or all(abs(middles[clip] - middles[other]) > gap for other in named):
            named.append(clip)
        if len(clips) > NAMED and len(named) == HARDEST_NAMED:
            break
    if len(clips) > NAMED:
        ax.plot(middles[named], clips["median"][named], "o", color="#d1242f", markersize=4)
    top = ax.secondary_xaxis("top")
    slant: dict[str, Any] = (
        {} if are_level else {"rotation": 30, "ha": "left", "rotation_mode": "anchor"}
    )
    top.set_xticks(middles[named], [plain(name) for name in names[named]], size=8.5, **slant)
    top.tick_params(length=0 if are_level else 4)


def _titled(name: str, source: str) -> Markup:
    return tag("span", shortened(name, 80), title=shortened(source, 200))
