"""Which frame a frame is, wherever its archive lies and whatever else is selected.

A file goes by its name and size. Where a sensor has namesakes, the name starts below the folder
that holds all its files. That is noted on opening, since a selection no longer shows it.
"""

from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import xarray as xr

ROOTS = "roots"  # in the encoding of `source`, which selections keep and no file records
PARTS = "sensor", "frame", "source", "source_frame", "source_size"


def root_of(sources: Iterable[str]) -> str:
    """The folder that holds all these files, if some share a name; otherwise ""."""
    paths = [_as_path(source) for source in set(sources) if source]
    if len({path.rpartition("/")[2] for path in paths}) == len(paths):
        return ""
    first, last = min(paths).split("/"), max(paths).split("/")
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(first[:-1], last, strict=False))
    return "/".join(folder for folder, _ in shared) + "/"


def identity_inputs(ds: xr.Dataset) -> dict[str, xr.DataArray]:
    """What `identity` needs among a frame's inputs."""
    parts = {name: ds[name].variable.to_base_variable() for name in PARTS if name in ds.variables}
    if "source" in parts:
        noted = ds.variables["source"].encoding.get(ROOTS, {})
        sources = parts["source"].set_dims({dim: ds.sizes[dim] for dim in PARTS[:2]}).values
        roots = [
            _root(set(row) - {""}, noted.get(sensor, ""))
            for sensor, row in zip(ds.sensor.values, sources, strict=True)
        ]
        parts["source_root"] = xr.Variable(("sensor",), np.array(roots, object))
    return {name: xr.DataArray(part) for name, part in parts.items()}


def identity(inputs: Mapping[str, Any]) -> str:
    """A text that tells a frame from its sensor's others. Those of arrays go by their labels."""
    if not inputs.get("source"):
        return str(inputs["frame"])
    path, root = _as_path(inputs["source"]), inputs["source_root"]
    name = path.removeprefix(root) if root else path.rpartition("/")[2]
    return f"{name} {int(inputs.get('source_size', 0))} {int(inputs.get('source_frame', 0))}"


def _root(sources: set[str], noted: str) -> str:
    """In stacks that were joined, the noted folder may not hold all files."""
    holds = noted and all(_as_path(source).startswith(noted) for source in sources)
    return noted if holds else root_of(sources)


def _as_path(source: str) -> str:
    """With forward slashes, and with a member of a ZIP file below that file."""
    return "/".join(source.split("::")[::-1]).replace("\\", "/")
