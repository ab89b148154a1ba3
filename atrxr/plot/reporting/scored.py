"""The sections of the report of scores."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ...core.dims import FRAME_DIMS, frames_that_exist
from ...io.sensors import DEFAULT_SENSOR
from ...results.selection import AVERAGED, EMPTY, at_labels, hardness_of, main_metric
from ...store import marks
from ..axes import plain
from .clips import Track, explained, timeline
from .extremes import CHECKED, galleries
from .fetching import Frames
from .markup import MAX_ROWS, Markup, note, picture, shortened, table, tag
from .words import meaning

COMPARED = "risk", "difficulty", "presence", "clutter", "m1", "m2", "m3"
MAX_SENSORS, MAX_SCALES, MAX_PICTURES, MAX_SKIPPED, MAX_COMPARED = 16, 10, 32, 1000, 4


def sections(
    scores: xr.Dataset, by: str | None, scale: int | None, clip: str | None, frames: Frames | None
) -> Iterator[Markup]:
    """Without `frames`, the scores are unfinished and none are ranked."""
    ds = _frame_scores(scores)
    ds = ds if frames else _unmarked(ds)
    ranked_by = by or main_metric(ds)
    at = at_labels(ds, {} if scale is None else {"scale": scale})
    if ranked_by:
        hardness_of(at[[name for name in at if name == ranked_by] or [*at]], ranked_by)  # or refuse
    by = ranked_by or str(next(iter(ds)))
    main = at[[n for n in dict.fromkeys((by, "presence", *CHECKED)) if n in at]]
    main = main.isel(sensor=slice(MAX_SENSORS)).compute()
    tracks = [
        Track("" if name == DEFAULT_SENSOR else f"Sensor {name}", main.isel(sensor=[n]), by, clip)
        for n, name in enumerate(main.sensor.values)
    ]
    yield tag("p", meaning(ds[by]), class_="lead")
    yield from _overview(ds, at, tracks)
    yield from timeline(tracks)
    for track in tracks if frames and ranked_by else ():
        assert frames
        yield tag("h2", track.title or "Where it is hard")
        yield from track.tables(1 / len(tracks))
        yield from galleries(track, min(4, MAX_PICTURES // (2 * len(tracks))), frames)
    yield tag("h2", "All metrics")
    metrics = ds.drop_vars("status", errors="ignore").isel(sensor=slice(MAX_SENSORS))
    figures = _quartiles(metrics)
    yield from _distributions(at_labels(figures, {} if scale is None else {"scale": scale}), by)
    header = "Metric", "Scale", "Lowest", "25%", "Median", "75%", "Highest", "Higher is", "Meaning"
    for number, track in enumerate(tracks):
        own = figures.isel(sensor=number, scale=slice(MAX_SCALES), missing_dims="ignore")
        rows = list(_rows(own))
        shown = rows[: 20 * MAX_ROWS // len(tracks)]
        parts = (table(header, shown[i : i + MAX_ROWS]) for i in range(0, len(shown), MAX_ROWS))
        title = "Every metric in numbers" + f": {track.title}" * bool(track.title)
        yield tag("details", tag("summary", title), *parts)
    yield from _skipped(ds)


def _unmarked(ds: xr.Dataset) -> xr.Dataset:
    """The values so far, without the marks for which the plots refuse them. The page is marked."""
    ds = ds.compute().copy()
    for variable in ds.variables.values():
        variable.attrs.pop(marks.UNFINISHED, None)
    return ds


def _frame_scores(ds: xr.Dataset) -> xr.Dataset:
    """One value per frame and scale: a parameter's middle label, and the mean of the rest."""
    names = [
        n for n, v in ds.items() if {"sensor", "frame"} <= set(v.dims) and "higher_is" in v.attrs
    ]
    if not names:
        raise ValueError("these results hold no metric per frame; a report needs what score writes")
    ds = ds[names + ["status"] * ("status" in ds.data_vars)]
    ds = ds.drop_vars(["source_size", "source_modified"], errors="ignore")
    averaged = [dim for dim in AVERAGED if dim in ds.dims]
    swept = set(ds.dims) - {"sensor", "frame", "scale", *averaged}
    ds = ds.isel({dim: ds.sizes[dim] // 2 for dim in swept})
    if any(v.chunks for v in ds.values()):
        ds = ds.compute()
    else:  # a store's metrics are read one at a time, when they are shown
        ds = ds.assign_coords(ds.coords.to_dataset().compute().coords)
    for name in names:
        if dims := [dim for dim in averaged if dim in ds[name].dims]:
            mean = ds[name].sum(dims) / ds[name].count(dims).where(lambda count: count > 0)
            ds[name] = mean.assign_attrs(ds[name].attrs, long_name=f"mean over {', '.join(dims)}")
    return ds.drop_dims(averaged)


def _overview(ds: xr.Dataset, at: xr.Dataset, tracks: list[Track]) -> Iterator[Markup]:
    kinds = {"Frames": frames_that_exist(ds).variable}
    if "presence" in ds:
        presence = ds.variables["presence"].compute().transpose(..., *FRAME_DIMS).values
        strongest = reduce(np.fmax, presence) if presence.ndim > 2 else presence  # of the scales
        kinds["Unlikely to hold a target"] = xr.Variable(FRAME_DIMS, strongest < EMPTY)
    if "n_defects" in ds:
        kinds["With defective pixels"] = ds.variables["n_defects"] > 0
    if "unfamiliar" in ds and "risk" in ds:
        kinds["Unlike any that the model was fitted on"] = ds.variables["unfamiliar"] > 0
    sizes = {dim: ds.sizes[dim] for dim in FRAME_DIMS}
    counts = [is_kind.set_dims(sizes).values.sum(axis=1) for is_kind in kinds.values()]
    columns = ([f"{n:,}" for n in column] for column in counts)
    by = tracks[0].by
    known = (track.values[np.isfinite(track.values)] for track in tracks)
    medians = [explained(by, np.median(values)) if values.size else "-" for values in known]
    medians += [""] * (ds.sizes["sensor"] - len(medians))
    rows = zip(ds.sensor.values, *columns, medians, strict=True)
    yield table(("Sensor", *kinds, f"Median {by}"), rows)
    if ds.sizes["sensor"] > MAX_SENSORS:
        yield tag("p", f"Only the first {MAX_SENSORS} sensors are shown below.", class_="warning")
    if fixed := [f"{name} = {c.item()}" for name, c in at.coords.items() if not c.dims]:
        yield note("Shown at ", ", ".join(fixed), ".")


def _distributions(ds: xr.Dataset, by: str) -> Iterator[Markup]:
    """The sensors side by side, for the main metrics, given their `_quartiles`."""
    names = [*dict.fromkeys(n for n in (by, *COMPARED, *ds) if n in ds)]
    names, sensors = names[:MAX_COMPARED], [plain(shortened(s, 24)) for s in ds.sensor.values]
    drawing = Figure(figsize=(11, 0.9 + 0.35 * len(sensors)), layout="constrained")
    grid = drawing.subplots(1, len(names), sharey=True, squeeze=False)[0]
    for name, ax in zip(names, grid, strict=True):
        for row, (low, first, median, third, high) in enumerate(ds[name].values):
            ax.plot([low, high], [row, row], color="#8c959f", linewidth=1)
            ax.plot([first, third], [row, row], color="#1f6fb2", linewidth=9, solid_capstyle="butt")
            ax.plot(median, row, "|", color="black", markersize=15, markeredgewidth=2)
        way = ds[name].attrs["higher_is"]
        ax.set_xlabel(plain(shortened(name, 24)) + f" ({way} →)" * (way != "neither"))
        ax.grid(axis="x", alpha=0.25)
    grid[0].set_yticks(range(len(sensors)), sensors)
    grid[0].set_ylim(len(sensors) - 0.4, -0.6)
    yield picture(drawing, "The range, the quartiles and the median of the main metrics")
    yield note("The line spans all frames, the bar the middle half, and the tick is the median.")


def _quantiles(values: np.ndarray) -> np.ndarray:
    known = np.sort(values[np.isfinite(values)])  # quicker than five selections
    places = np.linspace(0, known.size - 1, 5)
    return np.interp(places, np.arange(known.size), known) if known.size else np.full(5, np.nan)


def _quartiles(ds: xr.Dataset) -> xr.Dataset:
    """The five quartiles in place of the frames. One metric is read at a time."""
    figures = {}
    for name, metric in ds.items():
        own = metric.variable.compute().transpose("sensor", ..., "frame")
        found = np.apply_along_axis(_quantiles, -1, own.values)
        figures[name] = (*own.dims[:-1], "quartile"), found, own.attrs
    return xr.Dataset(figures, {d: ds.variables[d] for d in ("sensor", "scale") if d in ds.coords})


def _rows(figures: xr.Dataset) -> Iterator[list[object]]:
    for name, own in figures.items():
        scales = own["scale"].values.tolist() if "scale" in own.dims else [""]
        about = own.attrs["higher_is"], own.attrs.get("long_name", "")
        for scale, values in zip(scales, np.atleast_2d(own.values), strict=True):
            yield [name, scale, *(f"{value:.5g}" for value in values), *about]


def _skipped(ds: xr.Dataset) -> Iterator[Markup]:
    if "status" in ds and (unreadable := (ds.status == 1).values).any():
        names = list(dict.fromkeys(ds.source.broadcast_like(ds.status).values[unreadable]))
        yield tag("h2", "Skipped files")
        yield tag(
            "p", f"Unreadable frames: {unreadable.sum():,}. Files that hold them: {len(names):,}."
        )
        yield tag("ul", *(tag("li", shortened(name, 200)) for name in names[:MAX_SKIPPED]))
        if len(names) > MAX_SKIPPED:
            yield tag("p", "The others have status 1 in the store.", class_="note")
