"""Reading the labels of a result's frames again. Each frame's checksum proves them the same."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from ..core.targets import BOUNDS
from ..core.types import StorageOptions
from ..evaluation.records import at_targets
from ..io import open_stack
from ..io.anchors import anchored
from ..io.files import redact
from ..io.labels.boxes import Listing, as_table, listed, read_labels
from ..io.labels.classes import Classes
from ..io.labels.settings import LABEL_SUFFIXES, Reading
from ..io.notes import EARLIER
from ..store.record import DIGEST, is_label

MISSING = "labels_missing"
HOW = "format", "box_origin", "frame_origin"
PLACING = "source", "source_frame", "height", "width", "time"
MANY_FILES = 100  # of more, only those of the wanted frames are read at first
Places = Mapping[str, Any]
"""The position of one `sensor` in the results, and those of some `frame`s."""


class LabelFiles:
    """The labels that results were made with. A file of boxes is read once."""

    def __init__(
        self,
        results: xr.Dataset,
        reading: Mapping[str, Any],
        storage_options: StorageOptions | None,
    ) -> None:
        self.results, self.reading, self.storage_options = results, reading, storage_options
        self._listings: dict[str, Listing] = {}
        self._tables: dict[str, pd.DataFrame] = {}
        self._earlier = [LabelFiles(results, r, storage_options) for r in reading.get(EARLIER, ())]

    def attached(
        self, stack: xr.Dataset, at: Places, reopen: Callable[..., xr.Dataset]
    ) -> xr.Dataset:
        """A stack of the frames `at` with their labels. `reopen` opens files with options."""
        if DIGEST not in self.results.variables:
            return stack
        digests = self.results.variables[DIGEST].isel(at, missing_dims="ignore").values
        reason = "the labels were not read from files, or are no longer where they were"
        for read in (way for own in (self, *self._earlier) for way in own._ways(stack, at, reopen)):
            try:
                with _quietly():
                    labelled = read()
            except (OSError, ValueError) as error:
                reason = redact(f"the labels cannot be read: {error}")
                continue
            if DIGEST in labelled.variables and (labelled[DIGEST].values == digests).all():
                return _with_labels(stack, labelled)
            reason = "the labels have changed since"
        if BOUNDS[0] in self.results.variables:  # an evaluation has its boxes, in whole pixels
            with _quietly():
                return _with_labels(stack, self._kept(stack, at))
        return stack.assign_attrs({MISSING: reason}) if digests.any() else stack

    def classes(self, sensor: str) -> pd.DataFrame:
        """The `frame` and `class` of each of a sensor's boxes, from the results or their files."""
        table = pd.DataFrame({"frame": np.empty(0, int), "class": np.empty(0, object)})
        if "present" in self.results.variables:
            result = self.results.sel(sensor=[sensor])
            held = at_targets(result, {"class": result.variables["target_class"]})
            frames = result["frame"].values[held["frame"]]
            return pd.DataFrame({"frame": frames, "class": held["class"].astype(object)})
        for own in self, *self._earlier:
            if given := own._given(sensor):
                with suppress(OSError, ValueError), _quietly():
                    boxes = own._table(given)
                    counts = (boxes["sensor"] == sensor) & np.equal(boxes.get("ignored", 0), 0)
                    is_new = ~boxes["frame"].isin(table["frame"])
                    table = pd.concat([table, boxes.loc[counts & is_new, [*table]]])
        return table

    def known(self) -> Classes:
        """The classes of all the labels, also of frames and sensors that are not asked for."""
        parts = [Classes.of(self.results)]
        for place, sensor in enumerate(self.results["sensor"].values.tolist()):
            for own in () if self._has_masks({"sensor": place}) else (*self._earlier[::-1], self):
                if given := own._given(sensor):
                    with suppress(OSError, ValueError), _quietly():  # `attached` tells of these
                        said = own._table(given).attrs
                        parts.append(Classes(tuple(said["classes"]), said["categories"]))
        return Classes.union(parts)

    def _has_masks(self, at: Places) -> bool:
        masked = self.results.variables.get("target_masked", xr.Variable((), False))
        return bool(masked.isel(at, missing_dims="ignore").values.any())

    def _given(self, sensor: str) -> str | list[str] | None:
        given = self.reading.get("targets")
        return given.get(sensor) if isinstance(given, Mapping) else given

    def _ways(
        self, stack: xr.Dataset, at: Places, reopen: Callable[..., xr.Dataset]
    ) -> Iterator[Callable[[], xr.Dataset]]:
        """Ways to a stack of the same frames with labels, the cheapest first."""
        if not (given := self._given(stack["sensor"].item())):
            return
        if self._has_masks(at):
            every = self.results.variables["source"].isel(sensor=at["sensor"])
            for files in stack.variables["source"], every:
                yield partial(_with_masks, stack, files, partial(reopen, targets=given))
        else:
            yield partial(self._with_boxes, stack, given, at)
            yield partial(self._with_boxes, stack, given, None)

    def _with_boxes(
        self, stack: xr.Dataset, given: str | list[str], at: Places | None
    ) -> xr.Dataset:
        listing = self._listing(given)
        if at and len(listing.files) > MANY_FILES and repr(given) not in self._tables:
            table = self._read(listing, stack.drop_vars("image"))
        else:
            table = self._table(given)
        own = table[table["frame"].isin(stack["frame"].values)]
        return _boxed(stack, own[own["sensor"] == stack["sensor"].item()])

    def _listing(self, given: str | list[str]) -> Listing:
        if (key := repr(given)) not in self._listings:
            self._listings[key] = listed(given, LABEL_SUFFIXES, self.storage_options)
        return self._listings[key]

    def _table(self, given: str | list[str]) -> pd.DataFrame:
        if (key := repr(given)) not in self._tables:
            self._tables[key] = self._read(self._listing(given), self._sharing(given))
        return self._tables[key]

    def _read(self, listing: Listing, frames: xr.Dataset) -> pd.DataFrame:
        reading = Reading(*(self.reading.get(name) for name in HOW))
        frames = frames.assign_attrs(frames_opened=np.inf)  # they may be a selection
        table = as_table(read_labels(listing, frames, reading))
        if (classes := self.reading.get("classes")) is None:
            return table
        chosen = [str(name).casefold() for name in np.atleast_1d(classes)]
        is_region = table.get("ignored", False) & (table["class"] == "")
        return table[table["class"].str.casefold().isin(chosen) | is_region]

    def _sharing(self, given: str | list[str]) -> xr.Dataset:
        """The frames, without pixels, of the sensors that these labels are for."""
        if not isinstance(targets := self.reading["targets"], Mapping):
            return self.frames
        own = [name for name in self.frames["sensor"].values if targets.get(name) == given]
        return self.frames.sel(sensor=own)

    @cached_property
    def frames(self) -> xr.Dataset:
        """All the frames without pixels, to join boxes to."""
        names = [name for name in PLACING if name in self.results.variables]
        return self.results.reset_coords()[names].set_coords(names).compute()

    def _kept(self, stack: xr.Dataset, at: Places) -> xr.Dataset:
        names = {name: name.removeprefix("target_") for name in (*BOUNDS, "target_class")}
        kept = self.results.reset_coords()[[*names]].isel(at, missing_dims="ignore")
        table = kept.to_dataframe()[[*names]].rename(columns=names).reset_index()
        return _boxed(stack, table.loc[table["bottom"] > 0, ["frame", *names.values()]])


@contextmanager
def _quietly() -> Iterator[None]:
    """The readers have made their remarks once, and would mislead about a few frames."""

    def drop(_: logging.LogRecord) -> bool:
        return False

    logging.getLogger("atrxr").addFilter(drop)
    try:
        yield
    finally:
        logging.getLogger("atrxr").removeFilter(drop)


def _boxed(stack: xr.Dataset, table: pd.DataFrame) -> xr.Dataset:
    """Blank frames of a stack's sizes, with the boxes of a table that has the stack's numbers."""
    places = pd.DataFrame({"frame": stack["frame"].values}).reset_index(names="place")
    boxes = table.merge(places, on="frame").drop(columns=["sensor", "frame"], errors="ignore")
    boxes = boxes.rename(columns={"place": "frame"})
    boxes.attrs = table.attrs
    blank = da.zeros(stack["image"].shape[1:], dtype="u1", chunks=("auto", -1, -1))
    return open_stack(xr.DataArray(blank, dims=("frame", "y", "x")), targets=boxes)


def _with_masks(
    stack: xr.Dataset, files: xr.Variable, reopen: Callable[..., xr.Dataset]
) -> xr.Dataset:
    whole = reopen(tuple(str(name) for name in pd.unique(files.values.ravel()) if name))
    found, wanted = (
        pd.MultiIndex.from_arrays([each.variables[name].values[0] for name in PLACING[:2]])
        for each in (whole, stack)
    )
    sizes = {dim: slice(stack.sizes[dim]) for dim in ("y", "x")}
    return whole.isel({"frame": found.get_indexer(wanted), **sizes})


def _with_labels(stack: xr.Dataset, labelled: xr.Dataset) -> xr.Dataset:
    labels = {name: each for name, each in labelled.variables.items() if is_label(name)}
    return anchored(stack.assign_coords(labels))
