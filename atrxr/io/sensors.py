"""From what a user passes as a source to named sensors, each a row of clips."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, DTypeLike

from . import arrays
from .arrays import ArrayIn
from .files import File, find, suffix
from .formats import readers
from .index import Index
from .ledger import NO_FILE, files_in, tabulate
from .model import UNCALIBRATED, Array, Clip, Options, unreadable

DEFAULT_SENSOR = "sensor0"
LOSSY = {"jpg", "jpeg", "mp4", "mov", "webm"}


class Sensor:
    """The clips of one sensor, end to end.

    Each clip has a row in the table `files`, without a name if it is no file, and its kind in
    `kinds`. That is a place in `models`, which holds the rest: one `Clip` for all that are alike.
    """

    def __init__(self, files: Array, kinds: Array, models: Sequence[Clip]) -> None:
        self.files, self.kinds, self.models = files, kinds, models
        self.headers = [model.header for model in models]
        self.starts = np.cumsum(np.append(0, self.per_clip(h.length for h in self.headers)))
        self.length = int(self.starts[-1])
        self.dask_arrays = [model.source for model in models if isinstance(model.source, da.Array)]

    @classmethod
    def of(cls, clips: Iterable[Clip]) -> "Sensor":
        files, kinds = [], []
        models: list[Clip] = []
        seen: dict[tuple[int, int], int] = {}
        for source, header in clips:
            file, array = (source, None) if isinstance(source, File) else (NO_FILE, source)
            files.append(file)
            kinds.append(seen.setdefault((id(array), id(header)), len(models)))
            if kinds[-1] == len(models):
                models.append(Clip(array, header))
        return cls(tabulate(files), np.array(kinds), models)

    def clips(self, which: slice = slice(None)) -> Iterator[Clip]:
        for file, kind in zip(files_in(self.files[which]), self.kinds[which], strict=True):
            yield Clip(file, self.headers[kind]) if file.name else self.models[kind]

    def clip(self, number: int) -> Clip:
        return next(self.clips(slice(number, number + 1)))

    def per_clip(self, values: Iterable[object]) -> Array:
        """Spread over the clips a value for each kind."""
        return np.array(list(values))[self.kinds]

    def per_frame(self, values: Iterable[ArrayLike], dtype: DTypeLike) -> Array:
        """Spread over the frames a value for each kind, which may be an array over its frames."""
        lengths = [header.length for header in self.headers]
        rows = [np.full(*pair, dtype) for pair in zip(lengths, values, strict=True)]
        shifts = (np.cumsum(lengths) - lengths)[self.kinds] - self.starts[:-1]
        return np.concatenate(rows)[np.arange(self.length) + shifts.repeat(np.diff(self.starts))]

    def locate(self, frames: Array) -> tuple[Array, Array]:
        """Return the number of each frame's clip, and the frame's place in it."""
        clips = np.searchsorted(self.starts, frames, side="right") - 1
        return clips, frames - self.starts[clips]

    def sizes(self) -> Array:
        """Return the frames' heights and widths, as two rows."""
        heights = self.per_frame((header.height for header in self.headers), "i4")
        widths = self.per_frame((header.width for header in self.headers), "i4")
        return np.array([heights, widths])

    def is_lossy(self) -> bool:
        return any(suffix(name) in LOSSY for name in self.files["name"])

    def of_one_depth(self, any_range: bool, skip: bool) -> tuple["Sensor", str, float]:
        """Return the sensor with its type and G_max. Clips of another depth are refused or lost."""
        depths: list[tuple[str, float] | None] = [
            None if h.error else (h.dtype, any_range or h.gray_range) for h in self.headers
        ]
        counts: Counter[tuple[str, float] | None] = Counter()
        for depth, count in zip(depths, np.bincount(self.kinds), strict=True):
            counts[depth] += count if depth else 0
        ((common, _),) = counts.most_common(1)
        usual = self.first(depths.index(common))

        def fault(clip: Clip) -> str:
            mixed = f"mixed bit depth in one sensor: {_depth(clip)}, but {_depth(usual)}"
            return f"{mixed}; open them as separate sensors"

        sensor = self.without([depth not in (common, None) for depth in depths], fault, skip)
        return sensor, usual.header.dtype, usual.header.gray_range

    def first(self, kind: int) -> Clip:
        return self.clip(int(np.argmax(self.kinds == kind)))

    def without(self, wrong: list[bool], fault: Callable[[Clip], str], skip: bool) -> "Sensor":
        """Refuse the clips of the `wrong` kinds, or with `skip` mark them as unreadable."""

        def lost(clip: Clip) -> Clip:
            if not skip:
                raise ValueError(fault(clip))
            return Clip(clip.source, unreadable(fault(clip), clip.header.length))

        if not any(wrong):
            return self
        pairs = zip(self.clips(), self.kinds, strict=True)
        return Sensor.of(lost(clip) if wrong[kind] else clip for clip, kind in pairs)


def gather(source: object, options: Options, index: Index) -> dict[str, Sensor]:
    """Find and index the sensors of a source."""
    groups: Mapping[object, object] = {"": source}
    if isinstance(source, Mapping) and not isinstance(source, xr.Dataset):
        groups = source
    if not groups:
        raise ValueError("source is an empty mapping; give each sensor's name and its frames")
    sensors = {}
    for group, given in groups.items():
        channels = _channels(*_survey(str(group), given, options, index), options.skip)
        for channel, sensor in channels.items():
            names = [str(group), channel if len(channels) > 1 or group == "" else ""]
            name = "_".join(filter(None, names)) or DEFAULT_SENSOR
            if name in sensors:
                raise ValueError(f"two sensors are called {name!r}; give each its own name")
            sensors[name] = sensor
    return sensors


def per_sensor(value: Any, names: list[str], argument: str) -> dict[str, Any]:
    """Return an argument's value for each sensor that it has one for."""
    if value is None:
        return {}
    if isinstance(value, xr.DataArray) and "sensor" in value.dims:
        value = value.to_series().to_dict() if "sensor" in value.coords else list(value.values)
    if not isinstance(value, Mapping):
        if np.ndim(value) and np.shape(value) != (len(names),):
            raise ValueError(f"{argument} needs one value, or one for each of the sensors {names}")
        value = dict(zip(names, np.broadcast_to(value, len(names)).tolist(), strict=True))
    if unknown := [str(name) for name in value if str(name) not in names]:
        raise ValueError(f"{argument} names the sensors {unknown}, but the stack has {names}")
    return {str(name): item for name, item in value.items() if item is not None}


def describe(source: File | ArrayIn | None) -> str:
    if source is None:
        return "a blank frame"
    return source.name if isinstance(source, File) else f"an array of shape {source.shape}"


def _parts(source: object, options: Options) -> Iterator[File | ArrayIn]:
    """Yield the files and arrays of one sensor."""
    if isinstance(source, str | os.PathLike):
        yield from find(
            source, readers.suffixes(options), "images, video or arrays", options.storage_options
        )
    elif isinstance(source, xr.Dataset):
        names = [name for name in source.data_vars if source[name].ndim >= 2]
        if "image" not in names and len(names) != 1:
            raise ValueError(f"the Dataset holds the arrays {names}; pass the one with the frames")
        yield source["image" if "image" in names else names[0]]
    elif arrays.is_array(source):
        yield source
    elif isinstance(source, Iterable) and not isinstance(source, Mapping | Set | bytes):
        for part in source:
            yield from _parts(part, options)
    else:
        raise ValueError(
            f"cannot open a source of type {type(source).__name__}; give a path, an array, "
            "a list of these, or a mapping from sensor names to them"
        )


def _survey(
    group: str, source: object, options: Options, index: Index
) -> tuple[Array, Array, list[dict[str, Clip]]]:
    """Return the files and kinds of a source's clips, and each kind's model for each channel."""
    found: list[dict[str, Clip]] = []
    places: list[int] = []  # for each array, the number of files before it

    def files() -> Iterator[File]:
        for number, part in enumerate(_parts(source, options)):
            if isinstance(part, File):
                yield part
            elif options.temperature:
                raise ValueError(f"cannot read {describe(part)}: {UNCALIBRATED}")
            else:
                places.append(number - len(found))
                found.append(arrays.clips(part, options.dims))

    table = tabulate(files())
    rows = index.enter(table) if found else index.take(group, table, options)
    kinds, headers = index.scan(rows, options)
    table = index.table(rows)
    if found:
        table = np.insert(table, places, tabulate([NO_FILE]))
        kinds = np.insert(kinds, places, len(headers) + np.arange(len(found)))
    return table, kinds, [{h.channel: Clip(None, h) for h in each} for each in headers] + found


def _channels(
    files: Array, kinds: Array, found: list[dict[str, Clip]], skip: bool
) -> dict[str, Sensor]:
    """Return a sensor for each channel, which all clips must have."""
    if not found:
        raise ValueError("source is an empty list; give at least one path or array")
    whole = Sensor(files, kinds, [next(iter(channels.values())) for channels in found])
    readable = np.array([not header.error for header in whole.headers])
    if not readable.any():
        others = "; no other file is readable" * (len(kinds) > 1)
        raise ValueError(whole.clip(0).header.error + others)
    usual = kinds[readable[kinds].argmax()]
    names, first = found[usual].keys(), describe(whole.first(usual).source)

    def fault(clip: Clip) -> str:
        return f"{describe(clip.source)} has other channels than {first}; open them separately"

    wrong = list(readable & [channels.keys() != names for channels in found])
    sensors = {}
    for name in names:
        models = [each.get(name, model) for each, model in zip(found, whole.models, strict=True)]
        sensors[name] = Sensor(files, kinds, models).without(wrong, fault, skip)
    return sensors


def _depth(clip: Clip) -> str:
    return f"{describe(clip.source)} is {clip.header.dtype} up to {clip.header.gray_range:g}"
