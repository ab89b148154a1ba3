"""The frames of all sensors in one row, clip after clip, and columns that say where they are."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import FRAME_DIMS, frames_that_exist
from ..io.urls import file_name
from .footage import Clip, clip_numbers

Whole = NDArray[np.intp]
Columns = dict[str, NDArray[np.generic] | list[str]]


class Pace(NamedTuple):
    """How the footage goes on, also between frames that were left out. Unknown times are NaN."""

    frames: NDArray[np.float64]
    """Since the frame before, or 0 on a clip's first."""
    seconds: NDArray[np.float64]
    periods: NDArray[np.float64]
    """For each clip, the usual seconds from one of its file's frames to the next."""


class Reel:
    """The frames that exist in a stack or in its results. A frame is known by its place here."""

    def __init__(self, ds: xr.Dataset, clip: Clip) -> None:
        if lacking := [dim for dim in FRAME_DIMS if not ds.sizes.get(dim)]:
            raise ValueError(f"clips lie along sensor and frame; the results have no {lacking[0]}")
        self.sizes = {dim: ds.sizes[dim] for dim in FRAME_DIMS}
        self.kept = frames_that_exist(ds).variable.set_dims(self.sizes).values
        ds = ds.assign_coords({dim: ds[dim].values for dim in FRAME_DIMS if dim not in ds.coords})
        defaults = {"source": "", "source_frame": ds.frame, "time": np.nan, "height": 1, "width": 1}
        ds = ds.assign_coords({name: v for name, v in defaults.items() if name not in ds.coords})
        whole = {name: ds.variables[name].set_dims(self.sizes).compute() for name in defaults}
        self.ds = ds.assign_coords(whole)
        self._sensors, self._frames = np.nonzero(self.kept)
        sensors, numbers = self._sensors, self.along(clip_numbers(self.ds, clip))
        begins = (np.diff(numbers, prepend=-1) != 0) | (np.diff(sensors, prepend=-1) != 0)
        self.clips: Whole = begins.cumsum() - 1
        self.firsts: Whole = np.flatnonzero(begins)
        self.lasts: Whole = np.r_[self.firsts, begins.size][1:] - 1

    def along(self, values: xr.DataArray) -> NDArray[np.generic]:
        return values.variable.set_dims(self.sizes).values[self.kept]

    def at(self, name: str, places: Whole) -> NDArray[np.generic]:
        """A coordinate's values at these places."""
        values = self.ds[name].variable.set_dims(self.sizes).values
        values = values[self._sensors[places], self._frames[places]]
        return values.astype(object) if values.dtype.kind in "TU" else values

    def pace(self) -> Pace:
        own, labels, times = (
            np.diff(self.along(self.ds[name]).astype(float), prepend=np.nan)
            for name in ("source_frame", "frame", "time")
        )
        frames = np.where(own > 0, own, np.fmax(labels, 1))
        frames[self.firsts] = times[self.firsts] = 0
        known = np.where(times > 0, times, np.nan)
        periods = pd.Series(known / frames).groupby(self.clips).median().to_numpy()
        return Pace(frames, np.where(times > 0, times, frames * periods[self.clips]), periods)

    def spans(self, firsts: Whole, lasts: Whole) -> Columns:
        """The columns that say where runs of frames are."""
        sources = self.at("source", firsts)
        start, end = self.at("time", firsts), self.at("time", lasts)
        return {
            "sensor": self.at("sensor", firsts),
            "file": [file_name(source) for source in sources],
            "last_file": [file_name(source) for source in self.at("source", lasts)],
            "first_frame": self.at("frame", firsts),
            "last_frame": self.at("frame", lasts),
            "first_source_frame": self.at("source_frame", firsts),
            "last_source_frame": self.at("source_frame", lasts),
            "start": start,
            "end": end,
            "start_code": time_codes(start),
            "end_code": time_codes(end),
            "source": sources,
        }


def time_codes(times: NDArray[np.generic]) -> list[str]:
    """Seconds as HH:MM:SS.mmm, which players and ffmpeg take, or as "" where they are unknown."""
    return [_time_code(round(1000 * time)) if time >= 0 else "" for time in times.tolist()]


def _time_code(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest / 1000:06.3f}"
