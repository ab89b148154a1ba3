"""Splitting one detector's frames, targets and detections into the groups of `by`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .. import store
from ..core.dims import FRAME_DIMS
from ..core.parameters import look_up
from ..kernels.forms import Indices, Mask
from .figures import Group
from .groups import Labels, groups_of
from .outcomes import ANY_CLASS
from .records import Records, at_targets, target_sizes
from .resampling import Resampling
from .slots import SLOTS
from .video import Tracks


class Split(NamedTuple):
    """One key of `by`."""

    name: str
    labels: Labels
    of: Literal["frame", "class", "target"]
    codes: Sequence[Indices]
    """For each sensor, the group of each frame, class or target, or −1."""


def split_by(result: xr.Dataset, key: str | xr.DataArray, bins: ArrayLike | None) -> Split:
    classes, sensors = result["class"].values, result.sizes["sensor"]
    name = key if isinstance(key, str) else str(getattr(key, "name", None) or "group")
    if isinstance(key, str) and key in ("class", "target_class") and list(classes) != [ANY_CLASS]:
        return Split(name, classes, "class", [np.arange(classes.size)] * sensors)
    if isinstance(key, str) and key == "size" and key not in result.variables:
        key = xr.DataArray(target_sizes(result))
    if isinstance(key, str) and key in result.variables and "scale" in result[key].dims:
        key = result[key].sortby("scale").isel(scale=0)
    values = look_up(result, key, SLOTS, "by")
    store.check_whole(values)
    if "target" in values.dims:
        taken = at_targets(result, {"values": values.variable})
        flat = xr.DataArray(taken["values"], dims="filled", attrs=values.attrs)
        codes, labels = groups_of(flat, bins)
        each = np.split(codes.values, np.searchsorted(taken["sensor"], range(1, sensors)))
    else:
        codes, labels = groups_of(values, bins)
        each = list(codes.set_dims({dim: result.sizes[dim] for dim in FRAME_DIMS}).values)
    if (codes < 0).all():
        raise ValueError(f"{name} makes no group: each value is NaN or outside the bins")
    return Split(name, labels, "target" if "target" in values.dims else "frame", each)


def groups(
    records: Records, sensor: int, splits: Sequence[Split], examined: Mask, draws: Resampling
) -> Iterator[Group]:
    """Each group within the `examined` frames, in the order of `np.ndindex`."""
    targets, detections, tracks = records.targets, records.detections, records.tracks(examined)
    where = {
        "frames": {"frame": np.arange(examined.size)},
        "detections": {"frame": detections["frame"], "class": detections["class"]},
        "targets": {
            "frame": targets["frame"],
            "class": targets["class_number"],
            "target": np.arange(targets["frame"].size),
        },
    }
    where["tracks"] = {of: places[tracks.first] for of, places in where["targets"].items()}
    members = [_Members.of(places, sensor, splits, examined) for places in where.values()]
    kinds: set[str] = {split.of for split in splits}
    for at in np.ndindex(*(len(split.labels) for split in splits)):
        frames, rows, own, begun = (each[at] for each in members)
        begins = Tracks(tracks.first[begun], tracks.wait[begun], tracks.is_found[begun])
        yield Group(records, draws, frames, own, rows, begins, kinds)


@dataclass(frozen=True)
class _Members:
    """The rows of one table by group. Keys that the table lacks do not split it."""

    order: Indices
    starts: Indices
    strides: Indices

    @classmethod
    def of(
        cls, places: dict[str, Indices], sensor: int, splits: Sequence[Split], examined: Mask
    ) -> "_Members":
        rows = np.flatnonzero(np.append(examined, False).take(places["frame"]))
        sizes = [len(split.labels) if split.of in places else 1 for split in splits]
        strides = [math.prod(sizes[i + 1 :]) * (s.of in places) for i, s in enumerate(splits)]
        if not any(strides):
            return cls(rows, np.array([0, rows.size]), np.array(strides, int))
        group = np.zeros(rows.size, int)
        for split, stride in zip(splits, strides, strict=True):
            if stride:
                codes = np.append(split.codes[sensor], -1)[places[split.of][rows]]
                rows, group = rows[codes >= 0], (group + codes * stride)[codes >= 0]
        count = math.prod(sizes)
        order = np.argsort(group.astype(np.min_scalar_type(count)), kind="stable")
        starts = np.append(0, np.bincount(group, minlength=count).cumsum())
        return cls(rows[order], starts, np.array(strides))

    def __getitem__(self, at: tuple[int, ...]) -> Indices:
        group = int(self.strides @ at)
        return self.order[self.starts[group] : self.starts[group + 1]]
