"""The labels of an append: those of the whole archive, or only of the files that it names."""

import logging
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..compare import refusal
from ..job import Job
from ..location import Location
from ..record import DIGEST, Record, is_label, read_array

logger = logging.getLogger("atrxr")
PARTIAL = "targets_partial"  # marks a stack whose labels were read for some of its files alone
BLANKS = {"f": np.nan, "O": "", "b": False}  # by the kind of type; whole numbers have 0 or -1
COUNTED_FROM_ZERO = "target_track", "target_frame_number"


class Trial(NamedTuple):
    """A stack, or why it could not be opened, and what was logged meanwhile."""

    outcome: xr.Dataset | ValueError
    messages: list[logging.LogRecord]

    @classmethod
    def of(cls, open_it: Callable[[], xr.Dataset]) -> "Trial":
        messages: list[logging.LogRecord] = []

        def hold_back(message: logging.LogRecord) -> bool:
            messages.append(message)
            return False

        logger.addFilter(hold_back)
        try:
            return cls(open_it(), messages)
        except ValueError as error:
            return cls(error, messages)
        finally:
            logger.removeFilter(hold_back)

    def accept(self) -> xr.Dataset:
        for message in self.messages:
            logger.handle(message)
        if isinstance(self.outcome, ValueError):
            raise self.outcome
        return self.outcome


def stored_digests(record: Record, location: Location) -> np.ndarray:
    """Return the checksum of each (sensor, frame)'s targets, which is 0 if it has none."""
    shape = record.sizes["sensor"], record.sizes["frame"]
    return read_array(location, DIGEST, shape) if DIGEST in record.arrays else np.zeros(shape, int)


def choose(
    whole: Trial,
    named: Callable[[], Trial],
    stored: np.ndarray,
    is_unnamed: np.ndarray,
    is_same_path: bool,
) -> xr.Dataset:
    """Return the stack whose labels were read as they were meant.

    Frame numbers and repeated file names mean one thing in the `whole` archive, and another among
    the `named` files alone. The `stored` checksums of the other files' frames tell which is meant.
    """
    stored = _padded(stored, is_unnamed.shape) * is_unnamed
    if isinstance(whole.outcome, ValueError):
        own = named()
        are_old = (
            is_same_path
            and not isinstance(own.outcome, ValueError)
            and np.isin(_digests(own.outcome), [0, *stored.flat]).all()
        )
        return (whole if are_old else own).accept()
    digests = _digests(whole.outcome)
    agree = ((digests == stored) & (stored != 0)).any()
    if agree and (is_same_path or digests[~is_unnamed].any()):
        return whole.accept()
    own = named()
    if isinstance(own.outcome, ValueError) or _count(own.outcome) < _count(whole.outcome):
        return whole.accept()
    if np.array_equal(_digests(own.outcome), digests):
        return whole.accept()
    if stored.any() and digests[is_unnamed].any() and not agree:
        return own.accept()
    raise ValueError(
        "the labels' frame numbers may count from the store's first frame or from that of the "
        "files named here; give the labels a column that names each frame's file"
    )


def grafted(stack: xr.Dataset, named: xr.Dataset) -> xr.Dataset:
    """Return a stack with the labels of another, which has some of its frames."""
    labels = _labels_of(named)
    blanks = _blanks(labels)
    parts = []
    for sensor in named.sensor.values:
        places = {origin: i for i, origin in enumerate(_origins(stack.sel(sensor=sensor)))}
        own = {places[o]: i for i, o in enumerate(_origins(named.sel(sensor=sensor))) if o[0]}
        part = labels.sel(sensor=[sensor]).isel(frame=[*own.values()]).assign_coords(frame=[*own])
        parts.append(part.reindex(frame=stack.frame.values, fill_value=blanks))
    labels = xr.concat(parts, "sensor", data_vars="all", coords="minimal", join="exact")
    axes = {dim: stack[dim].values for dim in ("sensor", "y", "x") if dim in labels.dims}
    stack = _with_labels(stack, labels.reindex(axes, fill_value=blanks))
    return stack.assign_attrs({PARTIAL: True})


def with_slots(stack: xr.Dataset, count: int) -> xr.Dataset:
    """Return a stack that has room for as many targets in a frame as a store has."""
    if stack.sizes.get("target", count) >= count:
        return stack
    slots = xr.DataArray(np.arange(count), dims="target", attrs=stack.target.attrs)
    labels = _labels_of(stack)
    return _with_labels(stack, labels.reindex(target=slots, fill_value=_blanks(labels)))


def has_late_labels(stack: xr.Dataset, record: Record, location: Location) -> bool:
    """Tell whether a stack has labels for frames that the store has without any."""
    if DIGEST not in stack.variables:
        return False
    stored = stored_digests(record, location)
    return bool(_padded(_digests(stack), stored.shape)[stored == 0].any())


def keep_stored(job: Job, stack: xr.Dataset, record: Record, location: Location) -> None:
    """Let the frames whose labels are no longer supplied keep those that the store has."""
    if DIGEST not in job.ds.variables:
        return
    stored = stored_digests(record, location)
    has_ignored = stack.target_ignored_top.notnull().any("ignored").values
    unlabelled = (_digests(stack) == 0) & ~has_ignored & (stack.source.values != "")
    if not (kept := unlabelled & (_padded(stored, unlabelled.shape) != 0)).any():
        return
    if (before := record.reading.get("classes")) != (now := job.reading.get("classes")):
        raise refusal(location.name, f"classes is {before} there and {now} here")
    logger.info("Of the store's frames, %d have no labels here and keep their own.", kept.sum())
    for name, dims in record.arrays.items():
        if is_label(name) and "frame" in dims and name in job.ds.variables:
            new = job.ds.variables[name]
            values = read_array(location, name, tuple(record.sizes[dim] for dim in dims))
            old = xr.Variable(dims, _padded(values.astype(new.dtype), new.shape))
            job.ds.coords[name] = new.where(xr.Variable(("sensor", "frame"), ~kept), old)
    job.unlabelled = kept


def _labels_of(stack: xr.Dataset) -> xr.Dataset:
    return stack.reset_coords()[[name for name in stack.coords if is_label(name)]]


def _with_labels(stack: xr.Dataset, labels: xr.Dataset) -> xr.Dataset:
    stack = stack.drop_vars([name for name in stack.coords if is_label(name)])
    return stack.assign_coords({n: v for n, v in labels.variables.items() if is_label(n)})


def _digests(stack: xr.Dataset) -> np.ndarray:
    return stack[DIGEST].values


def _count(stack: xr.Dataset) -> int:
    return int((stack.target_bottom > 0).sum() + stack.target_ignored_top.count())


def _origins(sensor: xr.Dataset) -> list[tuple[str, int]]:
    return list(zip(sensor.source.values, sensor.source_frame.values.tolist(), strict=True))


def _blanks(ds: xr.Dataset) -> dict[Hashable, object]:
    """Return what each array of labels holds where there is none."""
    return {
        name: BLANKS.get(variable.dtype.kind, -1 if name in COUNTED_FROM_ZERO else 0)
        for name, variable in ds.variables.items()
        if is_label(name)
    }


def _padded(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    padded = np.full(shape, BLANKS.get(values.dtype.kind, 0), values.dtype)
    common = tuple(map(slice, np.minimum(shape, values.shape)))
    padded[common] = values[common]
    return padded
