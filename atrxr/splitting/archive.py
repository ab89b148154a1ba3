"""What a split must know of each frame: where it is from, its score, classes and signature."""

import json
import logging
import os
from contextlib import suppress
from typing import Any, Literal

import fsspec
import numpy as np
import pandas as pd
import xarray as xr

from ..core.dims import FRAME_DIMS
from ..core.types import Results, Source, StorageOptions
from ..io.edited import is_stack
from ..io.pattern import parse_names
from ..io.stack import as_stack, open_stack
from ..io.urls import file_system, is_url
from ..results.loading import as_results
from ..results.origins import Origins
from ..results.selection import Label, at_labels, hardness_of, main_metric
from ..scoring.scores import score
from ..store.record import DIGEST
from ..video.copies import signed
from ..video.linking import Signatures
from ..video.reel import Reel
from ..video.signatures import LENGTH

By = str | Literal[False] | None
WHERE = "sensor", "frame", "source_frame", "source"
logger = logging.getLogger("atrxr")


class Archive:
    """A stack or its results. `frames` has a row for each readable frame, labelled by its place."""

    def __init__(self, data: Source | Results, stack: Source | None, opening: dict[str, Any]):
        self.origins, self.stack = None, None if stack is None else as_stack(stack)
        storage_options = opening.get("storage_options")
        is_open = isinstance(data, xr.Dataset | xr.DataArray)
        if are_results := _are_results(data, storage_options):
            self.origins = Origins(data, storage_options, without=["residual"])  # type: ignore[arg-type]
            ds = as_results(self.origins.results)
        else:
            ds = self.stack = as_stack(data) if is_stack(data) else open_stack(data, **opening)
        if are_results or (is_open and is_stack(data)):
            if unused := opening.keys() - {"storage_options", "pattern"}:
                raise ValueError(f"{min(unused)} is for opening a source, not for a store or stack")
            if pattern := opening.get("pattern"):
                fields = parse_names(pattern, ds.source.values.astype(object), WHERE)
                ds = ds.assign_coords({name: (ds.source.dims, v) for name, v in fields.items()})
        evaluated = json.loads(ds.attrs.get("parameters", "{}")).get("clip")
        self.recorded_clip = evaluated if evaluated in [*ds.coords] else None
        if self.origins:
            self.recorded_clip = self.origins.reading.get("clip", self.recorded_clip)
        self.reel = Reel(ds, None)
        self.ds, places = self.reel.ds, np.arange(self.reel.clips.size)
        if not self.ds.get_index("frame").is_unique:
            raise ValueError("some frames are there twice; drop them with drop_duplicates('frame')")
        frames = pd.DataFrame({name: self.reel.at(name, places) for name in WHERE})
        is_read = self.reel.along(self.ds["height"]).astype(bool)
        if "status" in ds and set(ds["status"].dims) == set(FRAME_DIMS):
            is_read &= self.reel.along(ds["status"]) == 0
        if not is_read.all():
            logger.warning("%d unreadable frames are in no set.", (~is_read).sum())
        self.frames = frames[is_read]

    def along(self, values: xr.DataArray) -> pd.Series:
        return pd.Series(self.reel.along(values))[self.frames.index]

    def scores(self, by: By, labels: dict[str, Label]) -> pd.Series | None:
        """Each frame's value of the metric. A stack is scored now, at one scale."""
        if by is False:
            return None
        results = self.ds
        if self.origins is None:
            assert self.stack is not None
            scale = labels.get("scale", self.stack["scale"].min().item())
            results = score(self.stack.assign_coords(scale=[scale]), by or "difficulty")
        if (name := by or main_metric(results)) is None:
            return None
        results = at_labels(results[[name]] if name in results else results, labels)
        if name in results:  # the sets are alike whichever way is hard
            results = results.assign({name: results[name].assign_attrs(higher_is="harder")})
        values = hardness_of(results, name).reindex(sensor=self.ds["sensor"].values)
        return self.along(values).rename(name)

    def classes(self) -> pd.DataFrame:
        """The `class` of each labelled target, under the place of its frame."""
        if self.stack is not None and "target_class" in self.stack.variables:
            slots = self.stack["target_class"].transpose(*FRAME_DIMS, "target")
            at = np.nonzero((self.stack["target_bottom"] > 0).transpose(*slots.dims).values)
            boxes = pd.DataFrame({d: slots[d].values[at[i]] for i, d in enumerate(FRAME_DIMS)})
            boxes["class"] = slots.values[at].astype(object)
        elif self.origins is not None:
            sensors = self.ds["sensor"].values
            boxes = pd.concat([self.origins.classes(s).assign(sensor=s) for s in sensors])
            if boxes.empty and DIGEST in self.ds.variables:
                logger.warning("No classes are to be had from the labels, so none are counted.")
        else:
            return pd.DataFrame({"class": []})
        places = self.frames[[*FRAME_DIMS]].reset_index(names="place")
        boxes = boxes.merge(places, on=[*FRAME_DIMS]).set_index("place")
        return boxes[["class"]].fillna("").astype(str).replace("", "target")

    def signatures(self, frames: pd.DataFrame) -> Signatures:
        """Those of some rows of `frames`, as the camera saw them."""
        signatures = np.zeros((len(frames), LENGTH), np.int8)
        for sensor, rows in frames.groupby("sensor").indices.items():
            numbers, back = np.unique(frames["frame"].to_numpy()[rows], return_inverse=True)
            signatures[rows] = signed(self._pixels(sensor, numbers)).signature.values[0][back]
        return signatures

    def _pixels(self, sensor: str, frames: np.ndarray) -> xr.Dataset:
        if self.stack is not None:
            if not np.isin(frames, self.stack["frame"]).all() or sensor not in self.stack["sensor"]:
                raise ValueError("the stack lacks some of the scored frames; pass the scores' own")
            return self.stack.sel(sensor=[sensor], frame=frames)
        assert self.origins is not None
        try:
            return self.origins.stack(sensor, frames, labels=False)
        except (ValueError, OSError) as error:
            raise ValueError(f"near-duplicates cannot be looked for: {error}") from None


def _are_results(data: object, storage_options: StorageOptions | None) -> bool:
    if isinstance(data, xr.Dataset | xr.DataArray):
        return not is_stack(data) and not {"y", "x"} <= set(data.dims) and "source" in data.coords
    if isinstance(data, str | os.PathLike):
        path = os.fspath(data)
        fs, path = (
            file_system(path, storage_options or {})
            if is_url(path)
            else (fsspec.filesystem("file"), path)
        )
        with suppress(OSError):
            return b'"atrxr_format"' in fs.cat_file(f"{path}/zarr.json")
    return False
