"""The frames that a report shows, from the user's stack or from their sources."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from ...core.types import Results, StorageOptions
from ...io.stack import as_stack
from ...io.urls import file_name
from ...results.origins import Origins
from ...results.relabelling import MISSING
from ..views import View, views_of
from .markup import Markup, note, shortened, tag

FAULTS = OSError, ValueError, LookupError, ImportError  # that cost a picture, and not the page
MOST_PIXELS = 2**25  # that are read at once


class Shown(NamedTuple):
    view: View
    classes: np.ndarray
    """Of the targets, by their slots."""
    is_masked: bool
    labels_missing: str
    """The reason, if they are."""


class Frames:
    """`results` are those that the report is of, as they were given."""

    def __init__(
        self,
        results: Results,
        stack: xr.Dataset | None,
        storage_options: StorageOptions | None,
        by_time: bool,
    ) -> None:
        self.stack, self._arguments = stack, (results, storage_options, by_time)

    @cached_property
    def _origins(self) -> Origins:
        return Origins(*self._arguments)

    def shown(
        self,
        rows: Sequence[xr.Dataset],
        labels: bool = True,
        how: tuple[int | None, bool, float] = (None, False, 1.0),
    ) -> dict[int, Shown | Exception]:
        """Read the frames of rows that differ only in `frame`, or give the reason why not.

        All are read at once, which saves most of the time, unless any is at fault.
        """
        by_frame = {int(row["frame"].item()): row for row in rows}
        frames, is_alone = sorted(by_frame), len(by_frame) == 1
        try:
            ds = self._stack(rows[0], frames, labels) if frames else None
            if ds and (is_alone or (ds.image.size <= MOST_PIXELS and MISSING not in ds.attrs)):
                return dict(zip(frames, _shown(ds, views_of(ds, *how)), strict=True))
        except FAULTS as reason:
            if is_alone:
                return {frames[0]: reason}
        return {frame: self.shown([row], labels, how)[frame] for frame, row in by_frame.items()}

    def _stack(self, row: xr.Dataset, frames: list[int], labels: bool) -> xr.Dataset:
        if self.stack is None:
            return as_stack(self._origins.stack(row.sensor.item(), frames, labels))
        dims = (self.stack.image.dims & row.coords.keys()) - {"y", "x"}
        at = {dim: frames if dim == "frame" else row[dim].item() for dim in dims}
        return as_stack(self.stack.sel(at))


def _shown(ds: xr.Dataset, views: list[View]) -> Iterator[Shown]:
    classes = ds.variables.get("target_class", xr.Variable("frame", [""] * len(views)))
    is_masked = bool(np.any(ds.variables.get("target_masked", False)))
    for view, own in zip(views, classes.transpose("frame", ...).values, strict=True):
        yield Shown(view, np.ravel(own), is_masked, ds.attrs.get(MISSING, ""))


def setting(row: xr.Dataset, name: str, default: float) -> float:
    """A parameter's value for one row, whether it was swept or not."""
    parameters: Mapping[str, float] = json.loads(row.attrs.get("parameters", "{}"))
    given = row[name].values if name in row.coords else parameters.get(name, default)
    return float(np.ravel(given)[0])


def origin(row: xr.Dataset) -> Markup:
    """The file of one row, and the frame's place in it unless it is the first or only one."""
    if "source" not in row.coords or not (source := row.source.item()):
        return tag("span", f"frame {row.frame.item()}", class_="note")
    place, time = row.source_frame.item(), np.asarray(row.coords.get("time", np.nan))
    is_timed = time.dtype.kind == "f" and np.isfinite(time)
    at = f", frame {place}" * bool(place or is_timed) + (f" ({time:.1f} s)" if is_timed else "")
    return tag("span", shortened(file_name(source), 80), at, title=source, class_="note")


def no_picture(reason: Exception | str) -> Markup:
    return note(f"No picture: {reason}")
