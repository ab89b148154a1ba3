"""Frames from an array in a file: choosing the array, and reading slices of it."""

import posixpath
from collections.abc import Generator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import seconds
from ..axes import roles
from ..files import File
from ..model import Array, Header, Options, full_scale, luma, native_type
from .containers import Stored, contents

BATCH_PIXELS = 2**25
MAX_FRAMES = 10**8  # in one file; an array that was never written can claim any number


def probe(file: File, options: Options) -> tuple[Header, ...]:
    with contents(file, options) as found:
        name = _choose(found, options.variable)
        stored = found[name]
        axes = _axes(stored, options)
        sizes = {role: stored.array.shape[axis] for role, axis in axes.items()}
        length, count = sizes.get("frame", 1), sizes.get("sensor", 1)
        if length * count > MAX_FRAMES:
            raise ValueError(
                f"it claims {length * count:,} frames, over the limit of {MAX_FRAMES:,}"
            )

        def beside(key: str, *shapes: tuple[int, ...]) -> Stored | None:
            other = found.get(posixpath.join(posixpath.dirname(name), key))
            return other if other and other.array.shape in shapes else None

        def coordinate(role: str) -> Stored | None:
            named = role in axes and stored.dims
            return beside(stored.dims[axes[role]], (sizes[role],)) if named else None

        native = _counts(np.zeros(0, stored.array.dtype), stored.attrs).dtype
        header = Header(
            length, sizes["y"], sizes["x"], native_type(native), full_scale(stored.array.dtype)
        )
        clock = beside("time", (length,))
        header = header._replace(times=_times(clock) if clock else None)
        if "frame" in axes and stored.chunks and (step := stored.chunks[axes["frame"]]) > 1:
            header = header._replace(entries=np.arange(0, length, step)[:, None], sequential=True)
        if "sensor" not in axes:
            headers = [header]
        else:
            labels = coordinate("sensor")
            names = [_text(name) for name in _values(labels).astype(object)] if labels else []
            if len(set(names)) < count:
                names = [f"channel{number}" for number in range(count)]
            headers = [header._replace(channel=n, plane=i) for i, n in enumerate(names)]

        # A stack that was saved with xarray says which of its pixels are padding.
        heights, widths = beside("height", (count, length)), beside("width", (count, length))
        ranges = beside("gray_range", (count,))
        if heights and widths and ranges:
            columns = zip(headers, _values(heights), _values(widths), _values(ranges), strict=True)
            headers = [h._replace(height=y, width=x, gray_range=float(g)) for h, y, x, g in columns]
    return tuple(headers)


def read(file: File, header: Header, frames: Array, options: Options) -> Generator[Array]:
    with contents(file, options) as found:
        stored = found[_choose(found, options.variable)]
        axes = _axes(stored, options)
        shape = stored.array.shape
        order = [axes[role] for role in ("frame", "y", "x", "colour") if role in axes]
        most = max(BATCH_PIXELS // (shape[axes["y"]] * shape[axes["x"]]), 1)
        # Frames of one compressed chunk, or that follow each other, are read at once.
        apart = np.diff(frames) > (most if header.sequential else 1)
        apart |= np.diff((frames - frames[0]) // most) > 0
        sizes = np.broadcast(frames, header.height, header.width)
        for batch in np.split(frames, np.flatnonzero(apart) + 1):
            key = [slice(None)] * len(shape)
            spans = {"frame": (int(batch[0]), int(batch[-1])), "sensor": (header.plane,) * 2}
            for role in spans.keys() & axes.keys():
                key[axes[role]] = slice(spans[role][0], spans[role][1] + 1)
            block = np.moveaxis(stored.array[tuple(key)], order, range(len(order)))
            block = block.reshape(block.shape[: len(order)])
            for frame, height, width in islice(sizes, len(batch)):
                pixels = block[frame - batch[0]] if "frame" in axes else block
                pixels = _counts(pixels, stored.attrs)
                yield (luma(pixels) if "colour" in axes else pixels)[:height, :width]


def _choose(found: Mapping[str, Stored], variable: str | None) -> str:
    """Return the path of the array with the frames."""
    shapes = {
        name: stored.array.shape
        for name, stored in found.items()
        if len(stored.array.shape) >= 2 and stored.array.dtype.kind in "buifc"
    }
    if variable and "" not in shapes:
        fitting = [name for name in shapes if name == variable.strip("/")]
        fitting = fitting or [name for name in shapes if posixpath.basename(name) == variable]
    elif {"image", "source_frame"} <= set(shapes):
        fitting = ["image"]
    else:
        fitting = [name for name, shape in shapes.items() if len(shape) > 2] or list(shapes)
    if len(fitting) == 1:
        return fitting[0]
    if not shapes:
        raise ValueError("it holds no array of numbers with two or more axes")
    arrays = ", ".join(f"{name} {shape}" for name, shape in islice(shapes.items(), 20))
    fault = f"it has no single array {variable!r}" if variable else "it holds several arrays"
    raise ValueError(f"{fault}; choose one with variable, from {arrays}")


def _axes(stored: Stored, options: Options) -> dict[str, int]:
    found = roles(stored.array.shape, options.dims or stored.dims)
    return {role: axis for axis, role in enumerate(found) if role}


def _counts(pixels: Array, attrs: Mapping[str, Any]) -> Array:
    """Return stored counts, without any scale or offset, and with NaN for the declared fill."""
    fills = [np.ravel(attrs[key]) for key in ("_FillValue", "missing_value") if key in attrs]
    fills = [fill for fill in fills if fill.dtype.kind in "uif" and not np.isnan(fill).all()]
    missing = np.isin(pixels, np.concatenate(fills).astype(pixels.dtype)) if fills else None
    if attrs.get("_Unsigned") in ("true", b"true"):
        pixels = pixels.view(pixels.dtype.str.replace("i", "u"))
    if missing is None:
        return pixels
    return np.where(missing, np.nan, pixels.astype(np.result_type(pixels.dtype, "f4")))


def _values(stored: Stored) -> Array:
    return np.array(stored.array[(slice(None),) * len(stored.array.shape)])


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _times(clock: Stored) -> Array | None:
    """Return seconds; as in the CF conventions, the units may name a step and an epoch."""
    step, _, epoch = _text(clock.attrs.get("units", "s")).partition(" since ")
    times = seconds(_values(clock)) if clock.array.dtype.kind != "O" else None
    if times is None:
        return None
    try:
        unit = pd.Timedelta(f"1 {step}") / pd.Timedelta(seconds=1)
    except ValueError:  # such as a count of frames
        return None
    return (times - times[0] * bool(epoch)) * unit
