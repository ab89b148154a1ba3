"""The report: one self-contained HTML page, whose size does not grow with the archive."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from .. import __version__
from ..core.types import PathLike, Results, StorageOptions
from ..io.urls import file_name
from ..results.loading import as_dataset, frames_that_exist, with_frames
from ..results.saving import new_file
from ..results.selection import EMPTY, easiest, hardest, main_metric
from ..store import check_whole, describe, marks
from .markup import Markup, picture, table, tag
from .scores import distribution, over_time
from .thumbnails import thumbnail

PLOTTED = ("risk", "difficulty", "m1", "m2", "m3")
MAX_SENSORS, MAX_SCALES, MAX_PICTURES, MAX_SKIPPED, MAX_TEXT = 16, 10, 32, 1000, 2000
UNFINISHED = (
    "This store is unfinished. The charts and numbers are of the frames scored so far, not of the "
    "archive, and no frames are ranked."
)
# By the first part a report is known as ours. The policy forbids scripts and any loading.
OPENING = '<!doctype html>\n<html lang="en">\n<meta name="generator" content="atrxr">\n'
HEAD = """<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
"""


def report(
    scores: Results,
    path: PathLike,
    *,
    by: str | None = None,
    scale: int | None = None,
    stack: xr.Dataset | None = None,
    overwrite: bool = False,
    storage_options: StorageOptions | None = None,
) -> None:
    """Write a page that shows scores over time, and the hardest and easiest frames.

    Parameters
    ----------
    scores
        The path of a store, or what `score` returns.
    path
        The HTML file, as a path or an fsspec URL. It needs no network and no other file.
    by, scale
        The metric and scale by which frames are ranked, as for `hardest`.
    stack
        The stack that was scored, to draw its frames and targets. By default frames are read again
        from their sources, and left out if those have moved or changed.
    overwrite
        Replace a file at `path` that is not a report. A report is always replaced.
    storage_options
        Passed to fsspec for the store, the sources and the page.

    Examples
    --------
    >>> from pathlib import Path
    >>> import atrxr
    >>> stack = atrxr.open_stack(atrxr.demo.scene(frames=1).images["lwir"])
    >>> atrxr.report(atrxr.score(stack, "m2"), "report.html", stack=stack)
    >>> "Hardest frames by m2" in Path("report.html").read_text("utf-8")
    True
    """
    title, is_whole = "atrxr report", True
    if not isinstance(scores, xr.Dataset | xr.DataArray):
        summary = describe(scores, storage_options)
        title, scores = f"{title}: {file_name(summary.name)}", summary.dataset
        is_whole = summary.finished
    is_whole = is_whole and _is_whole(scores)
    with new_file(path, overwrite, storage_options, OPENING.encode()) as file:
        ds = _frame_scores(with_frames(as_dataset(scores)))
        if not is_whole:
            title, ds = f"{title} (unfinished)", _unmarked(ds)
        by = by or main_metric(ds)
        style = Markup(files(__package__).joinpath("report.css").read_text())
        body = [tag("title", title), tag("style", style), tag("h1", title)]
        body += [] if is_whole else [tag("p", UNFINISHED, class_="warning")]
        body += _overview(ds)
        shown = ds.sensor.values[:MAX_SENSORS]
        count = min(4, MAX_PICTURES // (2 * shown.size))
        draw = partial(thumbnail, stack=stack, storage_options=storage_options)
        for number, sensor in enumerate(shown):
            one = ds.isel(sensor=slice(number, number + 1))
            if not (exists := frames_that_exist(one)).all():
                one = one.isel(frame=np.flatnonzero(exists.broadcast_like(one.frame)))
            body += [tag("h2", f"Sensor {sensor}"), *_charts(one, by)]
            if by and is_whole:
                body += _galleries(one, count, by, scale, draw)
        body += [*_skipped(ds), *_parameters(ds)]
        file.write_text(OPENING + HEAD + "".join(body), "utf-8", "backslashreplace", "\n")


def _is_whole(scores: xr.Dataset | xr.DataArray) -> bool:
    try:
        check_whole(scores)
    except ValueError:
        return False
    return True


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
    averaged = [dim for dim in ("target", "window_y", "window_x") if dim in ds.dims]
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


def _overview(ds: xr.Dataset) -> Iterator[Markup]:
    kinds = {"Frames": frames_that_exist(ds)}
    if "presence" in ds:
        presence = ds.presence.max("scale") if "scale" in ds.presence.dims else ds.presence
        kinds["Unlikely to hold a target"] = presence < EMPTY
    if "n_defects" in ds:
        kinds["With defective pixels"] = ds.n_defects > 0
    if "unfamiliar" in ds and "risk" in ds:
        kinds["Unlike any that the model was fitted on"] = ds.unfamiliar > 0
    counts = [
        is_kind.broadcast_like(ds.sensor).broadcast_like(ds.frame).sum("frame").values
        for is_kind in kinds.values()
    ]
    columns = ([f"{n:,}" for n in column] for column in counts)
    yield table(("Sensor", *kinds), zip(ds.sensor.values, *columns, strict=True))
    if ds.sizes["sensor"] > MAX_SENSORS:
        yield tag("p", f"Only the first {MAX_SENSORS} sensors are shown below.", class_="warning")
    if fixed := [f"{name} = {c.item()}" for name, c in ds.coords.items() if not c.dims]:
        yield tag("p", "Shown at ", ", ".join(fixed), ".", class_="note")


def _charts(ds: xr.Dataset, by: str | None) -> Iterator[Markup]:
    """Plots of the main metrics, and the quartiles of all."""
    ds = ds.drop_vars("status", errors="ignore").isel(
        scale=slice(MAX_SCALES), missing_dims="ignore"
    )
    names = [name for name in dict.fromkeys((by, *PLOTTED)) if name in ds] or list(ds)[:4]
    figure = Figure(figsize=(11, 2.3 * len(names)), layout="constrained")
    grid = figure.subplots(len(names), 2, width_ratios=(2.6, 1), squeeze=False)
    for name, (left, right) in zip(names, grid, strict=True):
        values = ds[name].compute()
        over_time(values, ax=left)
        if legend := distribution(values, ax=right).get_legend():
            legend.remove()
    yield picture(figure, f"{', '.join(map(str, names))} over time, and their distributions")
    header = "Metric", "Scale", "Lowest", "25%", "Median", "75%", "Highest", "Higher is", "Meaning"
    yield tag("details", tag("summary", "Every metric in numbers"), table(header, _quartiles(ds)))


def _quartiles(ds: xr.Dataset) -> Iterator[list[object]]:
    for name, variable in ds.items():
        values = variable.compute()
        for part in values.transpose("scale", ...) if "scale" in values.dims else [values]:
            known = np.sort(part.values[np.isfinite(part.values)])  # quicker than five selections
            figures = np.percentile(known, [0, 25, 50, 75, 100]) if known.size else [np.nan] * 5
            scale = part.scale.item() if "scale" in values.dims else ""
            about = variable.attrs["higher_is"], variable.attrs.get("long_name", "")
            yield [name, scale, *(f"{figure:.5g}" for figure in figures), *about]


def _galleries(
    ds: xr.Dataset, count: int, by: str, scale: int | None, draw: Callable[[xr.Dataset], Figure]
) -> Iterator[Markup]:
    for choose in hardest, easiest:
        picks = choose(ds, count, by=by) if scale is None else choose(ds, count, by=by, scale=scale)
        yield from _gallery(choose.__name__, picks, by, draw)


def _gallery(
    kind: str, picks: xr.Dataset, by: str, draw: Callable[[xr.Dataset], Figure]
) -> Iterator[Markup]:
    at = f" at scale {picks.scale.item()}" if "scale" in picks.coords else ""
    yield tag("h3", f"{kind.capitalize()} frames by {by}{at}")
    cards = []
    for pick in (picks.isel(pick=i) for i in range(picks.sizes["pick"])):
        caption = f"Frame {pick.frame.item()}, {by} {float(pick[by]):.3g}"
        try:
            image = picture(draw(pick), f"{caption}, with its five most target-like regions")
        except (OSError, ValueError, LookupError, ImportError) as reason:
            image = tag("p", f"No picture: {reason}", class_="note")
        origin = ""
        if "source" in pick.coords and (source := pick.source.item()):
            origin = tag(
                "span", f" {file_name(source)}, frame {pick.source_frame.item()}", title=source
            )
        cards.append(tag("figure", image, tag("figcaption", tag("b", caption), origin)))
    yield (
        tag("div", *cards, class_="frames")
        if cards
        else tag("p", "No frame has a score.", class_="note")
    )


def _skipped(ds: xr.Dataset) -> Iterator[Markup]:
    if "status" in ds and (unreadable := (ds.status == 1).values).any():
        names = list(dict.fromkeys(ds.source.broadcast_like(ds.status).values[unreadable]))
        yield tag("h2", "Skipped files")
        yield tag(
            "p", f"Unreadable frames: {unreadable.sum():,}. Files that hold them: {len(names):,}."
        )
        yield tag("ul", *(tag("li", name) for name in names[:MAX_SKIPPED]))
        if len(names) > MAX_SKIPPED:
            yield tag("p", "The others have status 1 in the store.", class_="note")


def _parameters(ds: xr.Dataset) -> Iterator[Markup]:
    given = json.loads(ds.attrs.get("parameters", "{}")) | json.loads(ds.attrs.get("reading", "{}"))
    rows = [
        (name, json.dumps(v, ensure_ascii=False)[:MAX_TEXT])
        for name, v in given.items()
        if v is not None
    ]
    yield tag("h2", "Parameters")
    yield table(("Name", "Value"), [*rows, ("atrxr", ds.attrs.get("atrxr_version", __version__))])
