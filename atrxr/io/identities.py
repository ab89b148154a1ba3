"""Which frame a frame is, wherever its archive lies and whatever else is selected.

A file goes by its name and size. Where a sensor has namesakes, the name starts below the folder
that holds all its files. That is noted on opening, since a selection no longer shows it.
"""

from itertools import takewhile

import numpy as np
import pandas as pd
import xarray as xr
from pandas.util import hash_array

from ..core.dims import FRAME_DIMS
from .model import Array

ROOTS = "roots"  # in the encoding of `source`, which selections keep and no file records


def root_of(sources: Array) -> str:
    """The folder that holds all these files, if some share a name; otherwise ""."""
    files = pd.unique(sources[sources != ""])
    names = np.fromiter((hash(_name(file, "")) for file in files), np.int64)  # to spare memory
    if np.diff(np.sort(names)).all():
        return ""
    first, last = (end(map(_as_path, files)).split("/") for end in (min, max))
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(first[:-1], last, strict=False))
    return "/".join(folder for folder, _ in shared) + "/"


def identities(ds: xr.Dataset) -> xr.DataArray:
    """A number of 64 bits for each frame of each sensor. Frames of arrays go by their labels."""
    sizes = {dim: ds.sizes[dim] for dim in FRAME_DIMS}
    labels, sources, sizes_of_files, places = (
        ds.variables.get(name, xr.Variable((), lacking)).set_dims(sizes).values
        for name, lacking in {"frame": 0, "source": "", "source_size": 0, "source_frame": 0}.items()
    )
    noted = ds.variables["source"].encoding.get(ROOTS, {}) if "source" in ds.variables else {}
    numbers = np.empty(labels.shape, np.uint64)
    for row, sensor in enumerate(ds.sensor.values):
        which, files = pd.factorize(sources[row])
        root = _root(files, noted.get(sensor, ""))
        names = np.array([ascii((str(sensor), _name(file, root))) for file in files], object)
        within = hash_array(hash_array(sizes_of_files[row].astype("i8")) + places[row].astype("u8"))
        within = np.where(sources[row] == "", hash_array(labels[row]), within)
        numbers[row] = hash_array(names)[which] ^ within
    return xr.DataArray(numbers, dims=FRAME_DIMS)


def _name(source: str, root: str) -> str:
    path = _as_path(source)
    return path.removeprefix(root) if root else path.rpartition("/")[2]


def _root(sources: Array, noted: str) -> str:
    """In stacks that were joined, the noted folder may not hold all files."""
    holds = noted and all(_as_path(source).startswith(noted) for source in sources if source)
    return noted if holds else root_of(sources)


def _as_path(source: str) -> str:
    """With forward slashes, and with a member of a ZIP file below that file."""
    path = "/".join(source.split("::")[::-1]) if "::" in source else source
    return path.replace("\\", "/")
