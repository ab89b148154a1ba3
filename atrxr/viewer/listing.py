"""What the viewer knows of all frames without reading one: scores, clips and the selection."""

import itertools
import os
from functools import cache
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import FRAME_DIMS, frames_that_exist
from ..core.types import PathLike
from ..io.urls import file_name
from ..results.exporting import export
from ..results.loading import as_results
from ..results.origins import ORIGIN
from ..results.selection import AVERAGED, at_labels, main_metric

ERRORS = "misses", "false_alarms"
At = dict[str, int]
"""A position along `sensor`, and along each of a listing's `choices`."""


class Listing:
    """Results, read one sensor and variable at a time. Frames are known by their positions."""

    def __init__(self, results: xr.Dataset, is_whole: bool = True) -> None:
        self.metrics = [
            str(name)
            for name, v in results.items()
            if set(FRAME_DIMS) <= set(v.dims)
            and not {"y", "x"} & set(v.dims)
            and v.dtype.kind in ("biuf" if is_whole else "f")  # unwritten integers read as 0
            and ("higher_is" in v.attrs or "rule" not in results.attrs)
        ]
        if not self.metrics or not all(results.sizes[dim] for dim in FRAME_DIMS):
            raise ValueError("these results hold no value per frame; view what score writes")
        if not results.get_index("frame").is_monotonic_increasing:
            results = results.sortby("frame")
        self.results, self.is_whole = results, is_whole
        self.main = main_metric(results[self.metrics]) or self.metrics[0]
        self.sensors: list[str] = results["sensor"].values.tolist()
        self.frames = results["frame"].values
        dims = dict.fromkeys(dim for name in self.metrics for dim in results[name].dims)
        self.choices = {
            str(dim): results[dim].values.tolist()
            for dim in dims
            if dim not in (*FRAME_DIMS, *AVERAGED)
        }
        self.at: At = dict.fromkeys(("sensor", *self.choices), 0)
        """The choices that were made last."""
        self.picked = np.zeros((len(self.sensors), self.frames.size), bool)
        self._saved = self.picked.copy()
        self.length, self.starts = cache(self._length), cache(self._starts)

    def values(self, name: str, at: At) -> NDArray[np.float64]:
        """A variable for each frame that the sensor has."""
        frames = {"frame": slice(self.length(at["sensor"]))}
        return _mean(self.results.variables[name].isel(at | frames, missing_dims="ignore"))

    def scores(self, at: At, position: int) -> dict[str, float]:
        """All metrics of one frame."""
        place = at | {"frame": position}
        own = {
            n: self.results.variables[n].isel(place, missing_dims="ignore") for n in self.metrics
        }
        return {name: _mean(variable).item() for name, variable in own.items()}

    def origin(self, sensor: int, position: int) -> dict[str, object]:
        """Whichever of `source`, `source_frame` and `time` the results have for a frame."""
        place = {"sensor": sensor, "frame": position}
        return {
            name: self.results.variables[name].isel(place, missing_dims="ignore").values[()]
            for name in ("source", "source_frame", "time")
            if name in self.results.variables
        }

    def clip_name(self, sensor: int, position: int) -> str:
        starts, are_folders = self.starts(sensor)
        name = str(self.origin(sensor, position).get("source", ""))
        is_folder = are_folders[np.searchsorted(starts, position, "right") - 1]
        return file_name(_folder(name) if is_folder else name)

    def labels(self, at: At) -> dict[str, str | float]:
        return {dim: labels[at[dim]] for dim, labels in self.choices.items()}

    def picks(self) -> xr.Dataset:
        """The selected frames, as `hardest` gives its own."""
        sensor, frame = (xr.Variable("pick", each) for each in np.nonzero(self.picked))
        labels = {dim: v for dim, v in self.labels(self.at).items() if dim in self.results.indexes}
        return at_labels(as_results(self.results), dict(labels)).isel(sensor=sensor, frame=frame)

    def save(self, path: PathLike) -> Path:
        """Export the selection to `path`, or to the first of name-2, name-3, ... that is free."""
        if not self.picked.any():
            raise ValueError("no frame is selected")
        first = Path(path)
        others = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
        free = next(p for p in itertools.chain([first], others) if not os.path.lexists(p))
        export(self.picks(), free)
        self._saved = self.picked.copy()
        return free

    @property
    def is_unsaved(self) -> bool:
        return bool(self.picked.any() and (self.picked != self._saved).any())

    def _length(self, sensor: int) -> int:
        """The number of positions up to the sensor's last frame."""
        own = self.results.isel(sensor=sensor)
        if "height" in own.coords and own["height"].dims and own["height"][-1] > 0:
            return self.frames.size
        exists = np.broadcast_to(frames_that_exist(own).values, self.frames.shape)
        return int(np.flatnonzero(exists).max(initial=0)) + 1

    def _starts(self, sensor: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """The first position of each clip, and whether it is a folder of stills or a file."""
        if not {*ORIGIN} <= self.results.variables.keys():
            return np.zeros(1, np.intp), np.zeros(1, bool)
        # These numbers tell files apart, and are read much sooner than names.
        places, sizes, times = (self._column(name, sensor) for name in ORIGIN[1:])
        is_other = np.diff(places) <= 0
        is_other |= (sizes[1:] != sizes[:-1]) | (times[1:] != times[:-1])
        firsts = np.flatnonzero(np.r_[True, is_other])
        if (are_stills := np.maximum.reduceat(places, firsts) == 0).any():
            folders = np.array(
                [*map(_folder, self._column("source", sensor)[firsts].tolist())], object
            )
            goes_on = are_stills[1:] & are_stills[:-1] & (folders[1:] == folders[:-1])
            firsts, are_stills = (each[np.r_[True, ~goes_on]] for each in (firsts, are_stills))
        return firsts, are_stills

    def _column(self, name: str, sensor: int) -> NDArray[np.generic]:
        own = self.results.variables[name].isel(sensor=sensor, missing_dims="ignore")
        return own.set_dims({"frame": self.frames.size}).values[: self.length(sensor)]


def _folder(name: str) -> str:
    return name.replace(os.sep, "/").rpartition("/")[0]


def _mean(variable: xr.Variable) -> NDArray[np.float64]:
    """Over targets and windows. What is not finite is NaN."""
    values = variable.values.astype(float)
    is_known = np.isfinite(values)
    if not (axes := tuple(i for i, dim in enumerate(variable.dims) if dim in AVERAGED)):
        return np.where(is_known, values, np.nan)
    with np.errstate(invalid="ignore"):
        return np.where(is_known, values, 0).sum(axes) / is_known.sum(axes)
