"""A selection's frames one by one and as their files hold them, without chunks or padding."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import xarray as xr

from .formats.readers import Read
from .lazy import ReadLayer
from .model import Array, Options
from .sensors import Sensor

RUN = 64  # frames, after which a file's next keyframe starts another run

Run = tuple[Array, Iterable[Array | None]]
"""Positions along `frame`, and the pixels at each; None for a frame that is skipped."""


def runs_from_files(stack: xr.Dataset) -> Iterator[Run] | None:
    """Return runs that can be read side by side, no two of which decode the same frame.

    The stack has one sensor. Returns None if its pixels do not lead back to files.
    """
    graph = stack.variables["image"].__dask_graph__()
    layers = getattr(graph, "layers", {}).values()
    plans = [layer.plan for layer in layers if isinstance(layer, ReadLayer)]
    sources, places = (stack[name].values.ravel() for name in ("source", "source_frame"))
    if not all(sources):
        return None
    found, name = {}, f"_{stack['sensor'].item()}"
    sensors = [(sensor, plan.options) for plan in plans for sensor in plan.sensors]
    sensors.sort(key=lambda pair: max(len(h.channel) for h in pair[0].headers))
    for sensor, options in sensors:  # of the channels that end the name, the longest comes last
        if all(not h.channel or name.endswith(f"_{h.channel}") for h in sensor.headers):
            for clip in np.flatnonzero(pd.Index(sensor.files["name"].tolist()).isin(sources)):
                found[sensor.files["name"][clip]] = sensor, int(clip), options
    members = pd.Series(places).groupby(sources.astype(object), sort=False).indices
    if members.keys() - found.keys():
        return None
    return (run for file, at in members.items() for run in _runs(*found[file], at, places[at]))


def _runs(sensor: Sensor, clip: int, options: Options, at: Array, places: Array) -> Iterator[Run]:
    order = np.argsort(places)
    at, places, header = at[order], places[order], sensor.headers[sensor.kinds[clip]]
    keyframes = header.entry_of(places) if header.sequential else places
    batches = keyframes.searchsorted(keyframes) // RUN
    for run in np.split(np.arange(at.size), np.flatnonzero(np.diff(batches)) + 1):
        frames, repeats = np.unique(places[run], return_counts=True)  # a file may be listed twice
        read = Read(sensor.files[clip : clip + 1], header.part(frames), frames, options)
        yield at[run], _repeated(read, repeats)


def _repeated(read: Read, repeats: Array) -> Iterator[Array | None]:
    for pixels, count in zip(read, repeats, strict=True):
        yield from [pixels] * count
