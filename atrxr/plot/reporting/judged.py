"""The sections of the report of an evaluation."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, product

import xarray as xr
from matplotlib.figure import Figure

from ...evaluation import summarize, worst_slices
from ...evaluation.summarizing import overall
from ...evaluation.table_layout import Block
from ...evaluation.table_text import blocks_of, worst_in_words
from ...evaluation.tables import groups_in, settings
from ...io.sensors import DEFAULT_SENSOR
from ..evaluation import precision_recall, recall_against
from ..roc import roc_curves
from .clips import Track, timeline
from .failures import Failures
from .fetching import Frames
from .markup import Markup, note, picture, shortened, table, tag
from .words import counted, figure, meaning

MAX_TRACKS, MAX_CROPS, MAX_FRAMES, MAX_BLOCKS = 8, 96, 8, 40
MAX_SLOTS = 2**24  # more are not loaded all at once
GLOSS = (
    "Recall is the share of the targets that are found, and precision the share of the detections "
    "that are right. Brackets hold intervals."
)
AP = " AP is the mean precision along the curve of all thresholds; 1 is perfect."


def sections(
    result: xr.Dataset, by: str | None, clip: str | None, frames: Frames
) -> Iterator[Markup]:
    small = [n for n, v in result.variables.items() if "target" not in v.dims or v.size < MAX_SLOTS]
    result = result.copy()
    for name in small:
        result.variables[name].load()
    by, whole = by or "error", result
    is_selection = "sensor" not in result["recall"].dims or (
        result["hits"].count("frame").max() < result["frames"].max()
    )
    if is_selection or groups_in(result):  # a selection still has the figures of all frames
        whole = overall(result)
    grouped = [result] if groups_in(result) and not is_selection else []
    if by not in ("error", "misses", "false_alarms"):
        raise ValueError(f"by must be 'error', 'misses' or 'false_alarms' here; got {by!r}")
    if not clip and (named := settings(result)["clip"]) in result.coords and named != "frame":
        clip = named
    failures = Failures(result, frames)
    runs, sensors = failures.outcomes.runs, result["sensor"].values
    tracks = {}
    for sensor, run in islice(product(sensors, runs), MAX_TRACKS):
        name, at = runs[run]
        title = name if sensor == DEFAULT_SENSOR else f"{name} on {sensor}"
        tracks[sensor, run] = Track(title, result[[by]].isel(at).sel(sensor=[sensor]), by, clip)
        yield _headline(title, whole.isel(at).sel(sensor=sensor))
    if len(sensors) * len(runs) > MAX_TRACKS:
        message = f"Only the first {MAX_TRACKS} detectors and sensors have timelines and pictures."
        yield tag("p", message, class_="warning")

    method, *blocks = blocks_of(whole, *grouped)
    yield tag("h2", "Figures")
    yield note(*(f"{line} " for line in str(method).split("\n")))
    yield note(GLOSS + AP * bool("mean_ap" in whole and whole["mean_ap"].notnull().any()))
    yield tag("div", *_set(blocks[:MAX_BLOCKS]), class_="tables")
    if len(blocks) > MAX_BLOCKS:
        yield note("There are more; atrxr.evaluation.table has them all.")
    yield from _curves(whole, result, *grouped)
    yield from (tag("h2", "Where it fails"), *_worst(result))
    yield from (note(meaning(result[by])), *timeline([*tracks.values()]))
    crops, count = min(12, MAX_CROPS // (2 * len(tracks))), min(2, MAX_FRAMES // len(tracks))
    for (_, run), track in tracks.items():
        yield tag("h2", f"Errors of {track.title}")
        yield from failures.galleries(track, run, crops, count)
        yield from track.tables(1 / len(tracks))


def _headline(title: str, own: xr.Dataset) -> Markup:
    targets, recall = counted(float(own["targets"]), "target"), float(own["recall"])
    finds = f"finds {recall:.0%} of {targets}" if own["targets"] > 0 else "has no target to find"
    alarms = f"{figure(float(own['false_alarms_per_frame']))} false alarms a frame"
    limit = f"at scores above {figure(float(own['threshold']))}"
    return tag(
        "p", tag("b", shortened(title, 120)), f" {finds}, with {alarms}, {limit}.", class_="lead"
    )


def _set(blocks: Iterable[Block]) -> Iterator[Markup]:
    for block in blocks:
        if isinstance(block, str):
            yield tag("p", *(f"{line} " for line in block.split("\n")[:MAX_BLOCKS]))
        else:
            yield table(block[0], block[1:])


def _curves(
    whole: xr.Dataset, result: xr.Dataset, grouped: xr.Dataset | None = None
) -> Iterator[Markup]:
    panels = [partial(precision_recall, whole), partial(roc_curves, whole)]
    with suppress(ValueError):  # there are no targets to group
        grouped = grouped or summarize(result, "size", resamples=0)
        panels += [partial(recall_against, grouped)] * (grouped.sizes[groups_in(grouped)[0]] <= 40)
    drawing = Figure(figsize=(11, 3.7), layout="constrained")
    yield tag("h2", "Curves")
    try:
        for draw, ax in zip(panels, drawing.subplots(1, len(panels)), strict=True):
            draw(ax=ax)
    except ValueError as reason:
        yield note(f"No curves: {reason}.")
        return
    for text in (t for ax in drawing.axes if (key := ax.get_legend()) for t in key.get_texts()):
        text.set_text(shortened(text.get_text().replace(r"\$", "$"), 44).replace("$", r"\$"))
    yield picture(drawing, "Precision against recall, the ROC, and recall by group")
    yield note(
        "Along the first two curves the threshold falls, so that more targets are found (recall, "
        "or probability of detection) at the price of more false alarms. Higher is better."
    )


def _worst(result: xr.Dataset) -> Iterator[Markup]:
    try:
        lines = worst_in_words(worst_slices(result, seed=result.attrs["seed"]))
    except ValueError as reason:
        yield note(f"No worst slices: {reason}.")
    else:
        yield tag("ul", *(tag("li", line) for line in islice(lines, MAX_BLOCKS)))
