"""Where chosen frames are fetched: from a stack, or from the files behind scores."""

import json
import logging
import os
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from ...core.dims import FRAME_DIMS, frames_that_exist
from ...core.types import Results, StorageOptions
from ...io.anchors import OPENED, SIZES
from ...io.checksums import LOADED
from ...io.edited import is_stack
from ...io.labels.classes import Classes
from ...io.model import Array
from ...io.notes import EDITED, NOTE, for_results
from ...io.stack import as_stack
from ...io.streaming import Run, runs_from_files
from ...io.urls import file_name, is_url
from ..origins import SECOND, Origins
from ..relabelling import MISSING

ALTERATIONS = "residual", "black_hot"
BLOCK_BYTES = 2**25


class Shelf:
    """A stack, or scores or their store. `ds` has the coordinates of all the frames."""

    def __init__(self, given: Results, storage_options: StorageOptions | None) -> None:
        self.origins = None
        if isinstance(given, xr.Dataset | xr.DataArray) and is_stack(given):
            stack = given if isinstance(given, xr.Dataset) else given.to_dataset(name="image")
            self.reading = json.loads(for_results(stack).get(NOTE, "{}"))
            if LOADED in self.reading and stack["image"].chunks:
                self.reading[EDITED] = True  # a part may come from memory, and the rest from files
            self.ds = as_stack(given)
        else:
            altering = *ALTERATIONS, "ignore"  # the files are wanted as they are
            self.origins = Origins(given, storage_options, without=altering)
            self.reading, self.ds = self.origins.reading, self.origins.results
        self.sensors: list[str] = self.ds["sensor"].values.tolist()

    def classes(self) -> Classes:
        return self.origins.labels.known() if self.origins else Classes.of(self.ds)

    def located(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with the source of each frame, less those frames that could not be read."""
        places = [self.ds.get_index(dim).get_indexer(table[dim]) for dim in FRAME_DIMS]
        frames, places[1] = np.unique(places[1], return_inverse=True)
        at = {dim: xr.Variable("row", own) for dim, own in zip(FRAME_DIMS, places, strict=True)}
        names = ["source", "source_frame", "time", "height", "width", "gray_range"]
        names += ["status"] if self.origins else []  # a stack's is known only once it is read
        own = {n: self.ds.variables[n] for n in names if n in self.ds.variables}
        chosen = xr.Dataset(coords=own).isel(frame=frames, missing_dims="ignore").compute()

        def column(values: xr.Variable) -> Array:
            return values.isel(at, missing_dims="ignore").set_dims({"row": len(table)}).values

        exists = column(frames_that_exist(chosen).variable) & (places[0] >= 0)
        exists &= frames[places[1]] >= 0
        for sensor, frame in table.loc[~exists, [*FRAME_DIMS]].to_numpy():
            raise ValueError(f"the sensor {sensor!r} has no frame {frame}")
        found = {name: column(chosen.variables[name]) for name in own}
        is_read = (found.pop("status", 0) == 0) & (found.get("height", np.ones(len(table))) > 0)
        _check_same(table, located := table.assign(**found))
        if not is_read.any():
            raise ValueError("none of the chosen frames could be read")
        if not is_read.all():
            logging.getLogger("atrxr").warning("Left out %d unreadable frames.", (~is_read).sum())
        return located[is_read].reset_index(drop=True)

    def stack(self, sensor: str, frames: Array) -> xr.Dataset:
        """One sensor's frames with their labels. Raises if any is no longer as it was."""
        if not self.origins:
            stack = self.ds.sel(sensor=[sensor], frame=frames)
            if "target_top" in stack and any(_is_cropped(stack, dim) for dim in SIZES):
                raise ValueError("the stack is cropped or flipped, and its boxes are not")
            if stack["image"].chunks and "source_size" in stack.variables:
                _check_unchanged(stack)
            return stack
        stack = self.origins.stack(sensor, frames)
        if MISSING in stack.attrs:
            raise ValueError(f"{stack.attrs[MISSING]}; put them back, or pass a stack with labels")
        return stack

    def runs(self, stack: xr.Dataset) -> Iterator[Run]:
        """The pixels of what `stack` gave: the files' own, unless the user has changed them."""
        if not self.reading.get(EDITED):
            if "source" in stack.variables and (runs := runs_from_files(stack)):
                return runs
            for name in filter(self.reading.get, ALTERATIONS):
                raise ValueError(f"these pixels are not the source's own; pass them without {name}")
        return _computed(stack)


def _check_same(table: pd.DataFrame, located: pd.DataFrame) -> None:
    """A folder may have moved, but each frame must have the name and place that it had."""
    for name in table.columns.intersection(["source", "source_frame"]):
        before, now = (each.loc[table[name].notna(), name] for each in (table, located))
        if name == "source":
            before, now = (each.map(_as_saved) for each in (before, now))
        for row in before.index[(before != now) & (before != "")]:
            raise ValueError(
                f"frame {table['frame'][row]} was chosen with the {name} {before[row]}, but has "
                f"{now[row]}; give the store or stack that it was chosen from"
            )


def _as_saved(source: str) -> str:
    return file_name(source).encode(errors="backslashreplace").decode()


def _check_unchanged(stack: xr.Dataset) -> None:
    columns = (stack[name].values.ravel() for name in ("source", "source_size", "source_modified"))
    for name, size, modified in dict.fromkeys(zip(*columns, strict=True)):
        if name and not is_url(name) and not os.path.isdir(name):
            if not os.path.exists(name):
                raise FileNotFoundError(f"{name} has been moved or deleted")
            now = os.stat(name)
            if (now.st_size, now.st_mtime_ns // SECOND) != (size, modified // SECOND):
                raise ValueError(f"{name} has changed since it was opened")


def _is_cropped(stack: xr.Dataset, dim: str) -> bool:
    longest = int(stack[SIZES[dim]].max())
    return not np.array_equal(stack[OPENED[dim]].values[:longest], range(longest))


def _computed(stack: xr.Dataset) -> Iterator[Run]:
    """The pixels of arrays, and of frames that were changed, a block at a time."""
    step = max(BLOCK_BYTES * stack.sizes["frame"] // stack["image"].nbytes, 1)
    names = [name for name in ("image", "status", "guard") if name in stack]
    for start in range(0, stack.sizes["frame"], step):
        block = stack[names].isel(sensor=0, frame=slice(start, start + step)).compute()
        sizes = (block[size].values for size in SIZES.values())
        rows, columns = (block[OPENED[dim]].values for dim in SIZES)
        skipped = block["status"].values if "status" in block else np.zeros(step)
        own = str(block["native_dtype"].item()) if "native_dtype" in block.coords else None
        for i, (image, height, width) in enumerate(zip(block["image"].values, *sizes, strict=True)):
            pixels = _narrowed(image[rows < height][:, columns < width], own)
            yield np.array([start + i]), [None if skipped[i] else pixels]


def _narrowed(pixels: Array, dtype: str | None) -> Array:
    """In the sensor's own type if that holds them, as a stack has one type for all sensors."""
    with np.errstate(invalid="ignore", over="ignore"):
        own = pixels.astype(dtype or pixels.dtype, copy=False)
    return own if np.array_equal(own, pixels, equal_nan=True) else pixels
