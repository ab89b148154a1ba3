"""From scores or an evaluation back to the frames, opened as they were and with their labels."""

import json
import os
import posixpath
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core.dims import FRAME_DIMS
from ..core.types import Results, StorageOptions
from ..io import Index, open_stack
from ..io.checksums import LOADED, are_among
from ..io.files import redact
from ..io.notes import EDITED, NOTE, lasting
from ..io.urls import is_url
from ..store.location import Location
from ..store.record import Record
from ..video.deriving import Derivation
from .loading import as_dataset, as_results, with_frames
from .outcomes import Outcomes
from .relabelling import PLACING, LabelFiles

FOR_PIXELS = "temperature", "black_hot", "ignore", "keep_defects", "variable", "dims", "max_pixels"
FOR_RAW = "raw_shape", "raw_dtype", "raw_offset"
ORIGIN = "source", "source_frame", "source_size", "source_modified"
SECOND = 10**9
CHANGED = "the frames were cropped or changed after opening; pass their stack"


class Origins:
    """The frames behind scores or an evaluation. Only the files that are asked for are opened.

    `results` is a store's path or a Dataset. A caller that checks the pixels itself may let
    files pass whose time of change alone differs, with ``by_time=False``. The frames are
    opened `without` the settings of those names, such as "residual".
    """

    def __init__(
        self,
        results: Results,
        storage_options: StorageOptions | None = None,
        by_time: bool = True,
        without: Collection[str] = (),
    ) -> None:
        recorded: dict[str, Any] = {}
        given = results
        if not isinstance(results, xr.Dataset | xr.DataArray):
            recorded = (Record.load(Location(results, storage_options)) or Record()).reading
            results = as_results(results, None, storage_options)
        self.results = _over_frames(with_frames(as_dataset(results)))
        self.storage_options, self.by_time = storage_options, by_time
        attrs = self.results.attrs
        shown = lasting(json.loads(attrs.get("reading", "{}")))  # all that older stores may have
        self.reading = shown | recorded | json.loads(attrs.get(NOTE, "{}"))
        if attrs.get("atrxr_version") == "0.1.0":  # which scored defects as data
            self.reading["keep_defects"] = True
        self._as_scored = None
        if LOADED in self.reading and self.reading.keys() & without:
            self._as_scored = Origins(given, storage_options, by_time)
        self.reading = {name: v for name, v in self.reading.items() if name not in without}
        self.labels = LabelFiles(self.results, self.reading, storage_options)
        self.outcomes = Outcomes(self.results)
        self._index = Index()
        self._opened = lru_cache(8)(self._open)

    def frame(self, sensor: str, frame: int) -> xr.Dataset:
        """One frame, as `stack` gives it but without the dimensions `sensor` and `frame`."""
        return self.stack(sensor, [frame]).isel(sensor=0, frame=0)

    def stack(self, sensor: str, frames: ArrayLike, labels: bool = True) -> xr.Dataset:
        """A lazy stack of one sensor's frames, in the given order and numbered as in the results.

        Raises ValueError or OSError, with the reason, if any cannot be had as it was. If only
        the labels cannot, it has none, and the reason in its attribute `labels_missing`.
        """
        if self.reading.get(EDITED):
            raise ValueError(CHANGED)
        if "source" not in self.results.variables:
            raise ValueError("the results name no source; pass their stack")
        at = self._places(sensor, frames)
        wanted = pd.DataFrame({name: self._column(name, at) for name in ORIGIN})
        if (wanted["source"] == "").any():
            raise ValueError("the frame came from an array; pass its stack")
        derivation, files = self._derivation(wanted)
        whole = self._opened(sensor, files)
        places = self._found(wanted, whole)
        stack = plain = whole.isel(frame=places)
        if derivation.residual:
            distinct, places = np.unique(places, return_inverse=True)
            stack = derivation.of(whole, distinct).isel(frame=places)
        if self._as_scored:  # which refuses what was edited in memory
            self._as_scored.stack(sensor, frames, labels=False)
        elif (note := self.reading.get(LOADED)) and not any(
            are_among(each, note) for each in (plain, stack)
        ):
            raise ValueError(CHANGED)
        numbers = self.results["frame"].values[at["frame"]]
        stack = stack.assign_coords(sensor=np.array([sensor], object))
        stack = stack.assign_coords(frame=("frame", numbers, stack["frame"].attrs))
        if not labels:
            return stack
        return self.labels.attached(
            stack, at, lambda names, **how: self._open(sensor, names, **how)
        )

    def classes(self, sensor: str) -> pd.DataFrame:
        """The `frame` and `class` of each of a sensor's labelled boxes, where they can be had."""
        return self.labels.classes(sensor)

    def _places(self, sensor: str, frames: ArrayLike) -> dict[str, Any]:
        places = self.results.get_index("frame").get_indexer(np.atleast_1d(frames))
        sensors = self.results["sensor"].values.tolist()
        if sensor not in sensors or not places.size or places.min() < 0:
            raise ValueError(f"the results have no such frame of the sensor {sensor!r}")
        return {"sensor": sensors.index(sensor), "frame": places}

    def _column(self, name: str, at: dict[str, Any]) -> np.ndarray:
        return self.results.variables[name].isel(at).values

    def _derivation(self, wanted: pd.DataFrame) -> tuple[Derivation, tuple[str, ...]]:
        """What is made of the frames, and the files that it takes. Stills need their neighbours."""
        files = tuple(map(str, wanted["source"].unique()))
        if not self.reading.get("residual"):
            return Derivation(), files
        derivation, _ = Derivation.split(self.reading)
        if derivation.clip and not wanted["source_frame"].any():
            folders = {posixpath.dirname(name.replace(os.sep, "/")): None for name in files}
            if self._opened("", files[:1]).sizes["frame"] == 1:
                return derivation, tuple(folders)
        return replace(derivation, clip=None), files

    def _open(self, sensor: str, files: tuple[str, ...], **labels: Any) -> xr.Dataset:
        """Open files with the options that were recorded for their sensor."""
        options = {n: self.reading[n] for n in (*FOR_PIXELS, *FOR_RAW) if n in self.reading}
        options = {n: v.get(sensor) if isinstance(v, dict) else v for n, v in options.items()}
        if not isinstance(black_hot := options.get("black_hot") or False, bool):
            black_hot = sensor in np.atleast_1d(black_hot)
        options["black_hot"] = black_hot
        if self.reading.get("residual"):
            options["pattern"] = self.reading.get("pattern")
        if scales := json.loads(self.results.attrs.get("parameters", "{}")).get("scales"):
            options["scales"] = scales
        if sensor and "gray_range" in self.results.variables:
            ranges = self.results["gray_range"].reset_coords(drop=True).compute()
            options["gray_range"] = (ranges.sel(sensor=sensor) if ranges.dims else ranges).item()
        if gone := [name for name in files if not (is_url(name) or os.path.exists(name))]:
            raise FileNotFoundError(f"{gone[0]} has been moved or deleted")
        self._index.order.clear()
        options |= {"storage_options": self.storage_options, "index": self._index}
        ds = open_stack([*files], **options, **labels)
        names = ds["sensor"].values
        channels = [i for i, name in enumerate(names) if f"_{sensor}".endswith(f"_{name}")]
        return ds.isel(sensor=channels[:1] or [0]) if names.size > 1 else ds

    def _found(self, wanted: pd.DataFrame, stack: xr.Dataset) -> np.ndarray:
        """The place of each wanted frame in a stack of their files, which must be unchanged."""
        now = pd.DataFrame({name: stack.variables[name].values[0] for name in ORIGIN})
        both = wanted.astype({"source": object}).merge(
            now.reset_index(), "left", [*ORIGIN[:2]], suffixes=("", "_now")
        )
        changed = both["source_size"] != both["source_size_now"]
        if self.by_time:
            changed |= both["source_modified"] // SECOND != both["source_modified_now"] // SECOND
        if changed.any():
            name = redact(both["source"][changed].iloc[0])
            raise ValueError(f"{name} has changed since it was read")
        return both["index"].to_numpy(int)


def _over_frames(ds: xr.Dataset) -> xr.Dataset:
    """Undo the selection of one sensor or frame for what says where frames are from."""
    sizes = {dim: ds.sizes[dim] for dim in FRAME_DIMS if dim in ds.dims}
    own = {name: ds.variables[name] for name in {*ORIGIN, *PLACING} & ds.coords.keys()}
    return ds.assign_coords({n: v.set_dims(sizes) for n, v in own.items() if {*v.dims} < {*sizes}})
