"""The arrays inside npy, npz, HDF5, NetCDF, Zarr and raw files, listed without reading them."""

import math
import struct
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0, read_magic

from ..files import File, suffix
from ..model import TRUNCATED, Array, Options

CF_ATTRIBUTES = "_FillValue", "missing_value", "_Unsigned", "units"
SELF_DESCRIBING = "npy", "npz", "h5", "hdf5", "hdf", "he5", "nc", "nc4"


class Stored(NamedTuple):
    """An array in a file."""

    array: Any  # has a shape and a dtype, and takes a slice for each axis
    dims: tuple[str, ...] = ()
    attrs: Mapping[str, Any] = {}
    chunks: tuple[int, ...] | None = None  # what has to be decompressed together


@dataclass(frozen=True)
class Flat:
    """An array whose values follow each other in a stream."""

    stream: IO[bytes]
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    fortran: bool = False
    mappable: bool = False

    def __getitem__(self, key: tuple[slice, ...]) -> Array:
        turn = -1 if self.fortran else 1
        shape, (first, *rest) = self.shape[::turn], key[::turn]
        if self.mappable:
            values = np.memmap(self.stream, self.dtype, "r", self.offset, shape)[first]
        else:
            start, stop, _ = first.indices(shape[0])
            size = math.prod(shape[1:]) * self.dtype.itemsize
            self.stream.seek(self.offset + start * size)
            values = np.frombuffer(self.stream.read((stop - start) * size), self.dtype)
        part: Array = np.asarray(values).reshape(-1, *shape[1:])[:, *rest]
        return part.T if self.fortran else part


@contextmanager
def contents(file: File, options: Options) -> Iterator[dict[str, Stored]]:
    """Yield a file's arrays by their paths within it."""
    with ExitStack() as closer:
        if file.is_store:
            yield _zarr(file)
            return
        stream = closer.enter_context(file.open())
        magic = stream.read(4)
        stream.seek(0)
        if options.raw_shape and suffix(file.name) not in SELF_DESCRIBING:
            yield {"": _raw(file, stream, options)}
        elif magic == b"\x93NUM":
            yield {"": Stored(_npy(stream, file.size, mappable=not file.fs))}
        elif magic.startswith(b"PK"):
            yield _npz(file, stream, closer)
        elif magic.startswith(b"CDF"):
            yield _netcdf3(file, stream, closer)
        elif suffix(file.name) in ("npy", "npz"):
            raise ValueError("it is not a NumPy file")
        else:
            yield _hdf5(stream if file.fs else file.name, closer)


def _raw(file: File, stream: IO[bytes], options: Options) -> Stored:
    dtype, size = np.dtype(options.raw_dtype), file.size - options.raw_offset
    length, rest = divmod(size, frame := math.prod(options.raw_shape) * dtype.itemsize)
    if rest or length < 1:
        raise ValueError(
            f"its {size} bytes are no whole number of frames of {frame}; "
            "it is truncated, or raw_shape, raw_dtype or raw_offset is wrong"
        )
    shape = length, *options.raw_shape
    return Stored(Flat(stream, options.raw_offset, shape, dtype), ("frame", "y", "x"))


def _npy(stream: IO[bytes], end: int, mappable: bool = False) -> Flat:
    major, _ = read_magic(stream)
    read_header = read_array_header_1_0 if major == 1 else read_array_header_2_0
    shape, fortran, dtype = read_header(stream)
    if not dtype.hasobject and stream.tell() + math.prod(shape) * dtype.itemsize > end:
        raise ValueError(TRUNCATED)
    return Flat(stream, stream.tell(), shape, dtype, fortran, mappable)


def _npz(file: File, stream: IO[bytes], closer: ExitStack) -> dict[str, Stored]:
    try:
        archive = closer.enter_context(zipfile.ZipFile(stream))
    except zipfile.BadZipFile:
        raise ValueError(TRUNCATED) from None
    found = {}
    for member in archive.infolist():
        if (name := member.filename.removesuffix(".npy")) == member.filename:
            continue
        if member.compress_type == zipfile.ZIP_STORED:  # zipfile would read its way to each frame
            stream.seek(member.header_offset + 26)
            start = stream.seek(sum(struct.unpack("<HH", stream.read(4))), 1)
            found[name] = Stored(_npy(stream, start + member.file_size, mappable=not file.fs))
        else:
            array = _npy(closer.enter_context(archive.open(member)), member.file_size)
            found[name] = Stored(array, chunks=array.shape)
    return found


def _hdf5(source: str | IO[bytes], closer: ExitStack) -> dict[str, Stored]:
    """NetCDF-4 is HDF5 whose dimensions are named by their scales."""
    try:
        import h5py
    except ImportError:
        raise ImportError("HDF5 and NetCDF-4 need h5py; install atrxr[hdf5]") from None
    found = {}

    def visit(name: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Dataset) and node.shape:
            dims = [d.label or (d[0].name.rpartition("/")[2] if len(d) else "") for d in node.dims]
            attrs = {key: node.attrs[key] for key in CF_ATTRIBUTES if key in node.attrs}
            if not bytes(node.attrs.get("NAME", b"")).startswith(b"This is a netCDF dimension"):
                found[name] = Stored(node, tuple(dims), attrs, node.chunks)

    closer.enter_context(h5py.File(source, "r", locking=False)).visititems(visit)
    return found


def _netcdf3(file: File, stream: IO[bytes], closer: ExitStack) -> dict[str, Stored]:
    from scipy.io import netcdf_file

    from ...private.scipy import attributes, release_map

    try:
        dataset = netcdf_file(stream, mmap=not file.fs)
    except (ValueError, IndexError):
        raise ValueError(f"{TRUNCATED} or damaged, or is CDF-5; save it as NetCDF-4") from None
    release_map(dataset)
    closer.callback(stream.close)
    return {
        name: Stored(variable.data, variable.dimensions, attributes(variable))
        for name, variable in dataset.variables.items()
    }


def _zarr(file: File) -> dict[str, Stored]:
    import zarr

    root = zarr.open(file.fs.get_mapper(file.path) if file.fs else Path(file.name), mode="r")
    nodes = root.members(max_depth=None) if isinstance(root, zarr.Group) else [("", root)]
    found = {}
    for name, node in nodes:
        if isinstance(node, zarr.Array):
            attrs: dict[str, Any] = dict(node.attrs)
            dims = getattr(node.metadata, "dimension_names", None) or attrs.get("_ARRAY_DIMENSIONS")
            found[name] = Stored(node, tuple(dims or ()), attrs, node.chunks)
    return found
