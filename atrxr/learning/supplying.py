"""A detector's output, lined up with a stack's frames, and refused if it is another detector's."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..core.dims import FRAME_DIMS
from ..core.types import StorageOptions
from ..detect.detectors import DetectorLike
from ..detect.given import is_table, places_of
from ..detect.model import Run
from ..evaluation.frames import check_no_stride
from ..evaluation.listed import name_of
from ..evaluation.masks import on_frames, opened
from ..io.labels import detections
from ..io.labels.settings import Reading
from .habits import KINDS, Habits, class_code
from .neighbours import around
from .plain import Flags

ENOUGH = 50  # detections, to tell that they are another detector's
QUANTILES = 101
SIZE_FACTOR = 5


class Supply(NamedTuple):
    """What the engine needs to give each frame its detections."""

    inputs: dict[str, xr.DataArray]
    run: Run | None
    """None for a table."""


def read_once(
    given: Any, ds: xr.Dataset, reading: Reading, storage_options: StorageOptions | None
) -> Any:
    """A table, or one for each sensor, as `detections.Read`."""
    if isinstance(given, detections.Read):
        return given
    if not isinstance(given, Mapping):
        return detections.as_read(given, ds, reading, storage_options)
    if set(given) != set(ds.sensor.values):
        raise ValueError(f"detector needs a table for each sensor: {list(ds.sensor.values)}")
    how = reading, storage_options
    return {name: read_once(each, ds.sel(sensor=[name]), *how) for name, each in given.items()}


def as_table(given: Any, ds: xr.Dataset, by_class: bool = False) -> pd.DataFrame:
    """Each box with its `place`, the detector's own `class`, and whether the labels keep that."""
    tables = []
    for sensor, read in given.items() if isinstance(given, Mapping) else [(None, given)]:
        stack = ds if sensor is None else ds.sel(sensor=[sensor])
        boxes, kept = read.labels.boxes, detections.read(read, stack, read.name, by_class)
        top, left, height, width = (boxes[name].to_numpy(float) for name in detections.EXACT)
        box = {"y": top + height / 2, "x": left + width / 2, "height": height, "width": width}
        tables.append(pd.DataFrame({
            "place": places_of(boxes, ds), "score": boxes["score"].to_numpy(float), **box,
            "class": boxes["class"].array, "is_kept": boxes.index.isin(kept.index),
        }))  # fmt: skip
    return pd.concat(tables, ignore_index=True)


def habits_of(table: pd.DataFrame, threshold: float, k: float, step: int) -> Habits:
    """From one sensor's rows, of which some are kept."""
    kept = table[table["is_kept"]]
    counts = kept["class"].astype(str).value_counts()
    classes = sorted(counts.index, key=lambda name: (-counts[name], name))
    skipped = sorted({*map(str, table["class"].unique())} - {*classes})
    scores = np.quantile(kept["score"].fillna(1), np.linspace(0, 1, QUANTILES)).tolist()
    return Habits(_kind(kept), threshold, k, classes, skipped, scores, _size(kept), step)


def from_table(
    table: pd.DataFrame, ds: xr.Dataset, habits: Sequence[Habits | None], was_run: Flags, name: str
) -> Supply:
    """Each frame's rows as bytes, and in videos its neighbours'. `habits` are by sensor."""
    check_order(ds)
    by_frame, sensors = np.full(ds.height.size, b"", object), table["place"] // ds.sizes["frame"]
    for sensor, own in enumerate(habits):
        if own is None:
            continue
        rows = table[(sensors == sensor) & ~table["class"].isin(own.skipped)]
        _check_alike(rows, own, name)
        rows = rows.fillna({"score": 1})
        rows = rows[rows["score"] >= min(own.scores[0], own.threshold) * 0.999]
        codes, names = pd.factorize(rows["class"])
        values = rows[["score", "y", "x", "height", "width", "place"]].to_numpy(float, copy=True)
        values[:, -1] = np.take([*map(class_code, names), 0], codes)
        place = rows["place"].to_numpy()
        for column, sizes in (1, ds.height), (2, ds.width):  # a box may overhang the frame
            values[:, column] = values[:, column].clip(0, sizes.values.ravel()[place] - 0.01)
        order = np.lexsort((*values.T[:0:-1], -values[:, 0], place))
        used, starts = np.unique(place[order], return_index=True)
        for at, part in zip(used, np.split(values[order], starts[1:]), strict=False):
            by_frame[at] = part.tobytes()
    by_frame = by_frame.reshape(ds.height.shape)
    inputs = {"detections": xr.DataArray(by_frame, dims=FRAME_DIMS)}
    if any(steps := [own.step if own else 0 for own in habits]):
        inputs["around"] = around(ds, by_frame, was_run, steps)
    return Supply(inputs, None)


def from_responses(
    given: DetectorLike, ds: xr.Dataset, was_run: Flags, storage_options: StorageOptions | None
) -> Supply:
    """Frames that were not run borrow another's response, which goes unused."""
    frames = np.flatnonzero(was_run.any(axis=0))
    detector = on_frames(opened(given, storage_options), ds, was_run, frames)
    if frames.size < ds.sizes["frame"]:
        nearest = np.searchsorted(frames, np.arange(ds.sizes["frame"]))
        detector = detector.isel(frame=np.minimum(nearest, frames.size - 1))
    return Supply(dict(detector.inputs), detector.run)


def supply(
    given: DetectorLike,
    ds: xr.Dataset,
    habits: Sequence[Habits],
    was_run: Flags,
    is_stated: bool,
    reading: Reading,
    storage_options: StorageOptions | None,
) -> Supply:
    """For a fitted model. `is_stated` says that the user named the frames that were run."""
    name = name_of(given)
    if is_table(given, storage_options) != habits[0].is_table:
        raise _other(name, f"the model was fitted on {KINDS[habits[0].kind]}, and these are none")
    if habits[0].is_table:
        table = as_table(read_once(given, ds, reading, storage_options), ds)
        if not is_stated:
            check_no_stride(ds, {name: table["place"].to_numpy()})
        found = from_table(table, ds, habits, was_run, name)
    else:
        found = from_responses(given, ds, was_run, storage_options)
    found.inputs["was_run"] = xr.DataArray(was_run, dims=FRAME_DIMS)
    return found


def check_order(ds: xr.Dataset) -> None:
    if any((np.diff(ds[name].values) != 1).any() for name in ("opened_y", "opened_x")):
        raise ValueError("boxes fit a stack or a crop, not a flipped or thinned one")


def _check_alike(rows: pd.DataFrame, habits: Habits, name: str) -> None:
    if not len(rows):
        return
    if (kind := _kind(rows)) != habits.kind:
        raise _other(name, f"it holds {KINDS[kind]}, and the model had {KINDS[habits.kind]}")
    lowest, highest = rows["score"].min(), rows["score"].max()
    if lowest < 0 or highest > 1:
        raise _other(name, f"its scores run from {lowest:g} to {highest:g}, not within 0 to 1")
    if len(rows) < ENOUGH:
        return
    if not rows["class"].isin(habits.classes).any():
        own = str(rows["class"].iloc[0])
        raise _other(
            name, f"its classes are such as {own!r}, and the model had {habits.classes[:9]}"
        )
    unseen = np.mean(np.array(habits.scores[1:] or [1]) < lowest - 0.02)
    if unseen > 0.15 and (1 - unseen) ** len(rows) < 1e-20:
        raise _other(
            name,
            f"its scores stop at {lowest:.2f}, and the model draws on those down to "
            f"{habits.scores[0]:.2f}",
        )
    kept = rows[rows["score"].fillna(1) >= habits.scores[0]]
    if len(kept) and not 1 / SIZE_FACTOR < (size := _size(kept)) / habits.size < SIZE_FACTOR:
        raise _other(
            name, f"its boxes are {size:.2g} pixels across, and the model's {habits.size:.2g}"
        )


def _kind(rows: pd.DataFrame) -> str:
    return "unscored" if rows["score"].isna().all() else "boxes"


def _size(rows: pd.DataFrame) -> float:
    return max(float(np.sqrt(rows["height"] * rows["width"]).median()), 1e-3)


def _other(name: str, why: str) -> ValueError:
    return ValueError(
        f"{name} is not from the detector that the model was fitted on: {why}. "
        "Run that detector with the same settings, or fit a model on this one"
    )
