"""The frames that a report shows, from the user's stack or from their sources."""

import json
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import xarray as xr

from ...core.types import Results, StorageOptions
from ...io.urls import file_name
from ...results.origins import Origins
from .markup import Markup, note, shortened, tag

FAULTS = OSError, ValueError, LookupError, ImportError  # that cost a picture, and not the page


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

    def of(self, row: xr.Dataset, labels: bool = True) -> xr.Dataset:
        """The frame of one row of the results."""
        if self.stack is None:
            return self._origins.stack(row.sensor.item(), [row.frame.item()], labels)
        dims = (self.stack.image.dims & row.coords.keys()) - {"y", "x"}
        return self.stack.sel({dim: row[dim].item() for dim in dims})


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


def no_picture(reason: Exception) -> Markup:
    return note(f"No picture: {reason}")
