"""A result's outcomes as flat arrays, for one detector on one sensor at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from ..core.dims import FRAME_DIMS
from ..core.targets import BOUNDS
from ..kernels.detection.matching import BACKGROUND
from ..kernels.forms import Float64s, Indices, Mask
from .sampling import default_clips
from .slots import SLOTS, Array, filled
from .video import Tracks, hours_of, tracks_of

SWEPT = "swept_hits", "swept_false_alarms"
OF_FRAMES = "hits", "clip", "error", "false_pixels", "pixels", "intersection", "union", *SWEPT
OF_TARGETS = "class_number", "target_area", "target_track"
OF_SENSORS = "sensor_number", "clips_are_runs", "threshold", "scored", "swept_threshold"
OF_RUNS = "found", "found_score"
OF_DETECTIONS = "class", "score", "kind", "rank", "match"
Columns = dict[str, Array]


@dataclass(frozen=True)
class Records:
    """Three tables. Targets and detections name their `frame` by its position."""

    frames: Columns
    targets: Columns
    detections: Columns
    classes: int
    threshold: float
    is_scored: bool
    swept: Float64s
    """The thresholds, if any, at which the frames have the counts in `SWEPT`."""

    @cached_property
    def was_run(self) -> Mask:
        return ~np.isnan(self.frames["hits"])

    @cached_property
    def hours(self) -> Float64s:
        """The time that each frame stands for, or NaN."""
        hours, own = np.full(self.was_run.size, np.nan), self.was_run
        if "video" in self.frames:
            hours[own] = hours_of(self.frames["time"][own], self.frames["video"][own])
        return hours

    def series(self) -> Iterator[Float64s]:
        """Sums for each frame that was run, which change with the scene."""
        false = (self.detections["kind"] >= BACKGROUND) & (self.detections["frame"] >= 0)
        for frames, values in (
            (self.targets["frame"], None),
            (self.targets["frame"], np.nan_to_num(self.targets["found_score"], posinf=0, neginf=0)),
            (self.detections["frame"].compress(false), None),
        ):
            yield np.bincount(frames, values, self.was_run.size)[self.was_run].astype(float)
        yield self.frames["error"][self.was_run]

    def tracks(self, examined: Mask) -> Tracks:
        """The tracks that these frames show."""
        if "video" not in self.frames:
            return Tracks(np.empty(0, int), np.empty(0), np.empty(0, bool))
        frames = self.targets["frame"]
        times = np.where(examined, self.frames["time"], np.nan)[frames]
        ids = self.targets.get("target_track", np.full(frames.size, -1))
        return tracks_of(times, self.frames["video"][frames], ids, self.targets["found"])


def with_frame_dims(result: xr.Dataset) -> xr.Dataset:
    """With `sensor` and `frame` as dimensions again, if one of either was selected."""
    of_frames = *OF_FRAMES, *OF_TARGETS, *OF_RUNS, "present", "source", "source_frame"
    for dim, names in {"frame": of_frames, "sensor": (*of_frames, *OF_SENSORS)}.items():
        if dim not in result.dims:
            own = {name: result.variables[name] for name in names if name in result.variables}
            wider = {name: each.set_dims((dim, *each.dims)) for name, each in own.items()}
            label = result[dim].item() if dim in result.coords else 0
            result = result.drop_vars(dim, errors="ignore").assign(wider | {dim: [label]})
    return result


def run_sizes(result: xr.Dataset) -> dict[str, int]:
    """The dimensions over which detectors, or their settings, differ."""
    return {str(dim): size for dim, size in result["run_number"].sizes.items()}


def target_sizes(result: xr.Dataset) -> xr.Variable:
    """The root of each target's area."""
    if "target_area" in result.variables:
        return result.variables["target_area"] ** 0.5
    top, left, bottom, right = (result.variables[name] for name in BOUNDS)
    return ((bottom - top) * 1.0 * (right - left)) ** 0.5


def at_targets(result: xr.Dataset, variables: Mapping[str, xr.Variable]) -> Columns:
    """Each variable's value for each target, with its `sensor` and `frame` as positions."""
    taken = filled(result.variables["present"].transpose(*SLOTS), variables)
    sensor, frame = np.divmod(taken.place, result.sizes["frame"])
    return {**taken.values, "sensor": sensor, "frame": frame}


def records(result: xr.Dataset) -> Iterator[list[Records]]:
    """For each sensor, the records of each run."""
    variables, sizes = result.variables, run_sizes(result)
    runs = [dict(zip(sizes, at, strict=True)) for at in np.ndindex(*sizes.values())]
    wanted = {name: variables[name] for name in OF_TARGETS if name in variables}
    for number, run in enumerate(runs):
        wanted |= {f"{name}.{number}": variables[name].isel(run) for name in OF_RUNS}
    targets = at_targets(result, wanted)
    owners = variables["detection_run"].values, variables["detection_sensor"].values

    for sensor, sensor_number in enumerate(variables["sensor_number"].values):
        span = slice(*np.searchsorted(targets["sensor"], [sensor, sensor + 1]))
        shared = {name: targets[name][span] for name in ("frame", *OF_TARGETS) if name in targets}
        clock, each = _clock(result, sensor), []
        for number, run in enumerate(runs):
            own = {
                name: variables[name].isel(run | {"sensor": sensor}, missing_dims="ignore").values
                for name in (*OF_FRAMES, *OF_SENSORS, "run_number")
                if name in variables
            }
            rows = np.flatnonzero((owners[0] == own["run_number"]) & (owners[1] == sensor_number))
            each.append(
                Records(
                    {name: own[name] for name in OF_FRAMES if name in own} | clock,
                    shared | {name: targets[f"{name}.{number}"][span] for name in OF_RUNS},
                    _detections(result, rows),
                    result.sizes["class"],
                    float(own["threshold"]),
                    bool(own.get("scored", True)),
                    own.get("swept_threshold", np.empty(0)),
                )
            )
        yield each


def _detections(result: xr.Dataset, rows: Indices) -> Columns:
    """Those of frames that are no longer in the result have the frame −1."""
    is_span = rows.size and rows[-1] - rows[0] + 1 == rows.size
    at = slice(rows[0], rows[-1] + 1) if is_span else rows
    columns = {
        name: np.ascontiguousarray(result.variables[f"detection_{name}"][at].values)
        for name in ("frame", *OF_DETECTIONS)
        if f"detection_{name}" in result.variables
    }
    if "rank" in columns:
        columns["rank"] = columns["rank"].astype(np.int32, copy=False)
    return columns | {"frame": result.get_index("frame").get_indexer(columns["frame"])}


def _clock(result: xr.Dataset, sensor: int) -> Columns:
    """The time of each frame and a number for its video, if any frame has a time."""
    if "time" not in result.variables:
        return {}
    sizes = {dim: result.sizes[dim] for dim in FRAME_DIMS}
    times = result.variables["time"].set_dims(sizes).values[sensor]
    if times.dtype.kind in "mM":
        times = (times - pd.Series(times).min().to_numpy()) / np.timedelta64(1, "s")
    if np.isnan(times).all():
        return {}
    videos = default_clips(result[["source", "source_frame"]].isel(sensor=sensor))
    return {"time": times.astype(float), "video": pd.factorize(videos)[0]}
