"""`open_stack`: assembling sensors into one labelled Dataset."""

import logging
import operator
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, DTypeLike

from ..core.dims import FRAME_DIMS
from ..core.scales import DEFAULT_SCALES, check_scales
from ..core.types import Frames, Source, StorageOptions
from .anchors import anchored
from .edited import bare_image, is_stack, restored
from .identities import ROOTS, root_of
from .ignore import ignore_mask
from .index import Index
from .lazy import lazy_frames
from .model import MAX_PIXELS, Array, Options, invert
from .notes import with_note
from .pattern import parse_names
from .previews import noted
from .selective import selective
from .sensors import Sensor, gather, per_sensor

Ignored: TypeAlias = Frames | Sequence[float] | Sequence[Sequence[float]]
"""Masks, or one or several boxes."""
Labels: TypeAlias = Frames | pd.DataFrame

REPORTED = 10  # skipped files whose cause is logged on opening
FRAME_COORDS: dict[str, tuple[Any, Any]] = {  # their types, and values where there is no frame
    "source": (object, ""),
    "source_frame": ("i8", 0),
    "source_size": ("i8", 0),
    "source_modified": ("i8", 0),
    "time": ("f8", np.nan),
    "height": ("i4", 0),
    "width": ("i4", 0),
}
DESCRIPTIONS = {
    "image": ("stored counts, brighter is higher", "1"),
    "status": ("0 for a frame that was read, 1 for an unreadable one", "1"),
    "frame": ("frame number", "1"),
    "y": ("row", "pixel"),
    "x": ("column", "pixel"),
    "scale": ("disk diameter", "pixel"),
    "sensor": ("sensor", "1"),
    "source": ("file that the frame came from", "1"),
    "source_frame": ("place of the frame in its file", "1"),
    "source_size": ("size of the frame's file", "byte"),
    "source_modified": ("time of change of the frame's file, in nanoseconds from 1970", "1"),
    "time": ("time of the frame within its source", "s"),
    "height": ("true height of the frame", "pixel"),
    "width": ("true width of the frame", "pixel"),
    "gray_range": ("full range of gray levels, G_max", "1"),
    "native_dtype": ("type in which the sensor's frames are scored", "1"),
}


def open_stack(
    source: Source,
    *,
    scales: ArrayLike = DEFAULT_SCALES,
    gray_range: float | Mapping[str, float] | Sequence[float] | None = None,
    temperature: bool = False,
    black_hot: bool | str | Sequence[str] | Mapping[str, bool] = False,
    ignore: Ignored | Mapping[str, Ignored] | None = None,
    keep_defects: bool = False,
    targets: Labels | Mapping[str, Labels] | None = None,
    classes: str | Sequence[str] | None = None,
    format: str | None = None,
    box_origin: int | None = None,
    frame_origin: int | None = None,
    pattern: str | None = None,
    variable: str | None = None,
    dims: Sequence[str] | None = None,
    raw_shape: Sequence[int] | None = None,
    raw_dtype: DTypeLike | None = None,
    raw_offset: int = 0,
    on_error: Literal["raise", "skip"] = "raise",
    max_pixels: int = MAX_PIXELS,
    storage_options: StorageOptions | None = None,
    index: Index | None = None,
) -> xr.Dataset:
    """Open frames as a lazy, labelled stack.

    Parameters
    ----------
    source : path, URL, array, list or mapping
        A file, folder or glob; a NumPy, dask or xarray array; a list of these, whose frames follow
        each other; or a mapping from sensor names to any of them.
    scales : int or sequence of int
        Disk diameters in pixels, odd and at least 3.
    gray_range : float, or one per sensor
        G_max, by which contrasts are divided. The default is ``2**bits - 1`` for integers, with the
        bits that the file declares, 1 for floats, and 655.35 for kelvin.
    temperature : bool
        Read FLIR's radiometric files as float32 kelvin, by each frame's own calibration,
        emissivity, atmosphere and window. Any other source is then an error.
    black_hot : bool, or names of sensors
        Invert frames in which hotter is darker.
    ignore : array, path or list of boxes, or a mapping from sensors to these
        Pixels that count as no data: those above 0 in a mask, or inside boxes given as
        ``(top, left, bottom, right)``, from 0 and half-open.
    keep_defects : bool
        Score stuck, hot and dead pixels as they are. By default they count as no data.
    targets : path, array or DataFrame, or a mapping from sensors to these
        Masks, or boxes as Pascal VOC, YOLO, COCO, CVAT, MOT, VisDrone, VOT or CSV.
    classes : str or sequence of str
        The classes to keep, among labels and detections alike.
    format : {"voc", "cvat", "coco", "csv", "yolo", "yolo-segment", "mot", "visdrone", "vot"}
        That of `targets`. It is needed only where the files could be of two formats.
    box_origin, frame_origin : {0, 1}
        The number of the first pixel, and of the first frame, in `targets`. By default each format
        has its own, and a CSV has 0.
    pattern : str
        Makes coordinates of the parts of file names, as in ``"{site}_{altitude}m_{id}"``.
    variable : str
        The array to read from npz, HDF5, NetCDF or Zarr, where there are several.
    dims : sequence of str
        The meaning of an array's axes, from "sensor", "frame", "y", "x" and "colour".
    raw_shape, raw_dtype, raw_offset
        For headerless files: a frame's (height, width), its type such as ``">u2"``, and the bytes
        before the first frame.
    on_error : {"raise", "skip"}
        With "skip", unreadable frames are marked 1 in a ``status`` variable, and score NaN.
    max_pixels : int
        A file that claims larger frames is refused.
    storage_options : mapping
        Passed to fsspec for URLs.
    index : atrxr.io.Index
        Spares probing the files that it knows, and takes in the others.

    Returns
    -------
    xarray.Dataset
        ``image`` (sensor, frame, y, x) holds the stored counts or kelvin, padded with zeros to the
        largest frame. The coordinates ``height`` and ``width`` give each frame's true size, and
        ``source``, ``source_frame`` and ``time`` its origin.

    Examples
    --------
    >>> import atrxr
    >>> sensors = atrxr.demo.write_archive("archive", frames=4)  # {"mwir": folder, "lwir": folder}
    >>> stack = atrxr.open_stack(sensors, targets="archive/boxes.csv")
    >>> dict(stack.image.sizes)
    {'sensor': 2, 'frame': 4, 'y': 128, 'x': 160}
    >>> stack.target_class.sel(sensor="lwir", frame=0).values.tolist()
    ['drone', 'vehicle']
    """
    scales = check_scales(scales)
    if on_error not in ("raise", "skip"):
        raise ValueError(f"on_error must be 'raise' or 'skip'; got {on_error!r}")
    how = {"format": format, "box_origin": box_origin, "frame_origin": frame_origin}
    if targets is None and any(given is not None for given in (classes, *how.values())):
        raise ValueError(
            "format, classes, box_origin and frame_origin describe targets; give targets too"
        )
    raw = _raw_layout(raw_shape, raw_dtype, raw_offset)
    skip = on_error == "skip"
    if not isinstance(temperature, bool | np.bool_ | None):
        raise ValueError(f"temperature must be True, for kelvin, or False; got {temperature!r}")
    options = Options(
        variable, tuple(dims or ()), *raw, max_pixels, skip, storage_options, bool(temperature)
    )
    sensors = gather(_bare(source), options, index or Index())
    ranges = per_sensor(gray_range, list(sensors), "gray_range")
    dtypes = []
    for name, sensor in sensors.items():
        sensors[name], dtype, declared = sensor.of_one_depth(name in ranges, skip)
        dtypes.append(dtype)
        value = ranges.setdefault(name, declared)
        if not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise ValueError(f"gray_range must be a positive number, such as 16383; got {value!r}")
    _report_skipped(sensors.values())

    coords = _frame_coords(list(sensors.values()))
    shape = coords["height"].shape[1], int(coords["height"].max()), int(coords["width"].max())
    inverted = _black_hot(black_hot, list(sensors))
    finish = [partial(invert, gray_range=ranges[n]) if inverted.get(n) else None for n in sensors]
    masked = any(header.masked for sensor in sensors.values() for header in sensor.headers)
    common = np.result_type(*dtypes, *["float32"] * masked)  # no data is NaN
    read = partial(lazy_frames, list(sensors.values()), shape, common, options, finish)
    image, status = read()
    stack = xr.Dataset(
        {"image": ((*FRAME_DIMS, "y", "x"), image)}
        | ({"status": (FRAME_DIMS, status)} if skip else {}),
        {
            "sensor": np.array(list(sensors), object),
            **{dim: np.arange(size) for dim, size in zip(("frame", "y", "x"), shape, strict=True)},
            "scale": scales,
            # Off the fast path, xarray has pandas copy every name.
            **{name: xr.Variable(FRAME_DIMS, v, fastpath=True) for name, v in coords.items()},
            "gray_range": ("sensor", np.array([ranges[name] for name in sensors], float)),
            "native_dtype": ("sensor", np.array(dtypes, object)),
        },
    )
    for key, values in stack.variables.items():
        values.attrs.update(zip(("long_name", "units"), DESCRIPTIONS[str(key)], strict=True))
    if temperature:
        stack.image.attrs.update(long_name="temperature", units="K")
        stack.gray_range.attrs.update(units="K")
    stack = noted(stack, sensors)
    roots = {name: root_of(sensor.files["name"]) for name, sensor in sensors.items()}
    if any(roots.values()):
        stack.variables["source"].encoding[ROOTS] = roots

    if keep_defects:
        about = {"long_name": "defective pixels are scored as they are", "units": "1"}
        stack.coords["keep_defects"] = (), True, about
    if ignore is not None:
        stack["ignore"] = ignore_mask(ignore, stack, sensors, options)
    if targets is not None:
        from .labels import with_targets

        stack = with_targets(stack, sensors, targets, classes, options, read, **how)
    if pattern is not None:
        taken = {*map(str, stack.variables), *DESCRIPTIONS} - {"time"}
        for name, column in parse_names(pattern, coords["source"], taken).items():
            about = {"long_name": f"{name}, from the file's name", "units": "1"}
            stack.coords[name] = FRAME_DIMS, column, about
    how_read: dict[str, object] = {
        "temperature": temperature,
        "black_hot": black_hot,
        "ignore": ignore,
    }
    how_read |= {"keep_defects": keep_defects, "variable": variable, "dims": dims}
    how_read |= {"raw_shape": raw_shape, "raw_dtype": raw_dtype, "raw_offset": raw_offset or None}
    how_read |= {"max_pixels": None if max_pixels == MAX_PIXELS else max_pixels, "pattern": pattern}
    stack = with_note(stack, {**how_read, "targets": targets, "classes": classes, **how})
    return anchored(selective(stack))


def as_stack(source: Source) -> xr.Dataset:
    """Open a source, or put right a stack that xarray's operations have changed."""
    return restored(source if is_stack(source) else open_stack(source))


def check_strict(stack: xr.Dataset, name: str) -> None:
    """Refuse a second stack that skips unreadable frames, which would pass for blank ones."""
    if "status" in stack:
        raise ValueError(f"{name} was opened with on_error='skip'; open it without")


def _bare(source: Any) -> Any:
    """The source, with each stack in it as an array that needs no mask."""
    if is_stack(source):
        image = bare_image(source)
        return image if "sensor" in source.dims else image.isel(sensor=0, drop=True)
    if isinstance(source, Mapping) and not isinstance(source, xr.Dataset):
        return {name: _bare(part) for name, part in source.items()}
    if isinstance(source, list | tuple):
        return [part if isinstance(part, str) else _bare(part) for part in source]
    return source


def _raw_layout(shape: Any, dtype: Any, offset: int) -> tuple[tuple[int, ...], str, int]:
    if shape is None and dtype is None and not offset:
        return (), "", 0
    with suppress(TypeError, ValueError):
        height, width = map(operator.index, shape)
        if dtype is not None and min(height, width) > 0 and operator.index(offset) >= 0:
            return (height, width), np.dtype(dtype).str, int(offset)
    raise ValueError(
        "raw files need raw_shape as (height, width) and raw_dtype such as '<u2'; "
        f"got {shape!r} and {dtype!r}, at raw_offset {offset!r}"
    )


def _black_hot(given: Any, names: list[str]) -> dict[str, Any]:
    if not isinstance(given, Mapping) and np.asarray(given).dtype.kind != "b":
        given = dict.fromkeys(np.atleast_1d(given or []).tolist(), True)
    return per_sensor(given, names, "black_hot")


def _report_skipped(sensors: Iterable[Sensor]) -> None:
    errors = list(dict.fromkeys(h.error for sensor in sensors for h in sensor.headers if h.error))
    for error in errors[:REPORTED]:
        logging.getLogger("atrxr").warning(error)
    if len(errors) > REPORTED:
        logging.getLogger("atrxr").warning("%d more files cannot be read", len(errors) - REPORTED)


def _frame_coords(sensors: list[Sensor]) -> dict[str, Array]:
    """Return the coordinates over (sensor, frame)."""
    shape = len(sensors), max(sensor.length for sensor in sensors)

    coords = {name: np.full(shape, fill, dtype) for name, (dtype, fill) in FRAME_COORDS.items()}
    for row, sensor in enumerate(sensors):
        clips, places = sensor.locate(np.arange(sensor.length))
        times = (np.nan if header.times is None else header.times for header in sensor.headers)
        own = {name: values[row, : sensor.length] for name, values in coords.items()}
        own["source"][:], own["source_frame"][:] = sensor.files["name"][clips], places
        own["source_size"][:] = sensor.files["size"][clips]
        own["source_modified"][:] = sensor.files["modified"][clips]
        own["time"][:] = sensor.per_frame(times, float)
        own["height"][:], own["width"][:] = sensor.sizes()
    return coords
