"""Results as CSV, Parquet or NetCDF files, or their frames as a data set."""

import math
import os
import re
from collections.abc import Hashable, Iterable, Iterator
from functools import reduce
from importlib.util import find_spec
from itertools import chain
from operator import or_
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import frames_that_exist
from ..core.types import PathLike, Results, StorageOptions
from ..io import anchors
from ..io.files import redact
from ..io.urls import file_name
from .loading import as_results, number_runs
from .saving import FORMULA, new_file

MAX_ROWS = 10**9
SLAB_ROWS = 200_000
FIRST_COLUMNS = ("sensor", "frame", "file", "source_frame")
BOOKKEEPING = (
    "source_size", "source_modified", "native_dtype", "target_masked", "detections_digest",
)  # fmt: skip
OF_FRAMES = (
    "hits", "misses", "false_alarms", "error", "false_pixels", "pixels", "intersection", "union",
)  # fmt: skip
"""What a table shows of an evaluation, whose other variables have no dimensions in common."""
ANCHORS = (*anchors.OPENED.values(), *anchors.GUARDS.values(), anchors.RECORD)
QUOTED = re.compile(r'[,"\r\n]')


class Column(NamedTuple):
    """Values, and which of them each row holds. One that repeats is then converted only once."""

    values: pd.Series
    rows: NDArray[np.intp]


def export(
    scores: Results | pd.DataFrame,
    path: PathLike,
    variables: Iterable[str] | None = None,
    *,
    format: str | None = None,
    stack: Results | None = None,
    bits: int | None = None,
    overwrite: bool = False,
    storage_options: StorageOptions | None = None,
) -> int:
    """Save results as .csv, .parquet or .nc, or with `format` their frames and labels as a folder.

    A table has a row for each combination of the dimensions, less the frames that a sensor does not
    have and empty target slots.
    Each row carries its `file`, its `source_frame` in that file, and the full `source`. In a
    CSV, text that a spreadsheet would take for a formula gets an apostrophe in front.

    Parameters
    ----------
    scores
        A Dataset, a DataArray, the path of a finished store, or a table as from `video.clips`.
        With `format`, also a stack, or a saved table of frames or stretches.
    path
        The file to write, as a path or an fsspec URL. It appears only once it is whole.
        With `format`, a new or empty folder.
    variables
        Those to keep. By default all, but in a table of an evaluation those of each frame.
    format : {"yolo", "coco", "cvat"}, optional
        Write each frame as a picture, with its labels in this format and a `manifest.csv`.
        Stretches become lossless clips too, and a column `split` makes a folder for each.
    stack
        Where to find the frames: a stack, or the store or scores that a table was made from.
        By default they are read from the files that `scores` name.
    bits
        8 stretches each deeper frame to 8 bits. By default pixels are exact.
    overwrite
        Replace a file at `path`. A folder is never replaced.
    storage_options
        Passed to fsspec for the store and the file.

    Returns
    -------
    int
        The number of rows or pictures; 0 for NetCDF.

    Examples
    --------
    >>> from pathlib import Path
    >>> import atrxr
    >>> atrxr.export(atrxr.roc.l_from_n([1, 4], contrast=3, sigma=2), "l.csv")
    2
    >>> print(Path("l.csv").read_text(), end="")
    n,l
    1,1.5
    4,3.0
    """
    if format is not None:
        from .datasets.writing import write_dataset

        return write_dataset(scores, path, variables, format, stack, bits, storage_options)
    if stack is not None or bits is not None:
        raise ValueError("stack and bits are for frames; give format too, such as 'yolo'")
    suffix = format_of(path)
    scores = scores.to_xarray() if isinstance(scores, pd.DataFrame) else scores
    ds = as_results(scores, variables, storage_options)
    if not variables and ds.attrs.get("atrxr_state") == "unfinished":
        raise ValueError("the store is unfinished; finish it, or name the variables that are whole")
    if not variables and suffix != ".nc" and "rule" in ds.attrs and "misses" in ds:
        ds = ds[[name for name in OF_FRAMES if name in ds]]
    with new_file(path, overwrite, storage_options) as file:
        return FORMATS[suffix][0](ds[list(ds.data_vars)], file)


def format_of(path: PathLike) -> str:
    """The suffix of a file that can be written."""
    name = redact(os.fspath(path))
    suffix = Path(name).suffix.lower()
    if suffix not in FORMATS:
        fault = f"{name}: the name must end in {', '.join(FORMATS)}, to say which format"
        raise ValueError(fault + "; a folder of frames needs format= (--format)" * (not suffix))
    _, library, extra = FORMATS[suffix]
    if not find_spec(library):
        raise ImportError(f"{suffix} files need {library}; install atrxr[{extra}]")
    return suffix


def _csv(ds: xr.Dataset, file: Path) -> int:
    rows = 0
    with file.open("w", encoding="utf-8", errors="backslashreplace", newline="") as out:
        for number, table in enumerate(_tables(ds)):
            lines = [] if number else [",".join(_as_text(str(name)) for name in table)]
            cells = [np.array(_cells(values), object)[at].tolist() for values, at in table.values()]
            lines += map(",".join, zip(*cells, strict=True))
            out.write("\r\n".join([*lines, ""]))
            rows += len(cells[0])
    return rows


def _cells(values: pd.Series) -> list[str]:
    """As `to_csv` writes them, but for the guard against formulas."""
    if values.dtype == "string":
        return [_as_text(text) for text in values.fillna("").tolist()]
    plain = values.dtype == float or values.dtype.kind in "iu"
    cells = list(map(repr, values.tolist())) if plain else values.astype(str).tolist()
    for missing in np.flatnonzero(values.isna()).tolist():
        cells[missing] = ""
    return cells


def _as_text(text: str) -> str:
    text = "'" + text if FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if QUOTED.search(text) else text


def _parquet(ds: xr.Dataset, file: Path) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = _tables(ds)
    first = next(tables)
    empty = pd.DataFrame({name: values[:0] for name, (values, _) in first.items()})
    schema = pa.Schema.from_pandas(empty, preserve_index=False)
    repeating = [str(n) for n, (v, rows) in first.items() if v.dtype != float or v.size < rows.size]
    with pq.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        for table in chain([first], tables):
            columns = [pa.array(values).take(rows) for values, rows in table.values()]
            writer.write_table(pa.table(columns, schema=schema))
    return pq.read_metadata(file).num_rows


def _netcdf(ds: xr.Dataset, file: Path) -> int:
    ds = ds.drop_encoding()
    lazy = {
        name: v.variable if v.chunks else v.variable.chunk("auto")
        for name, v in ds.items()
        if v.dtype.kind in "biuf"
    }
    ds.assign(lazy).to_netcdf(file, engine="h5netcdf")
    return 0


def _tables(ds: xr.Dataset) -> Iterator[dict[Hashable, Column]]:
    """The results as rows, a bounded number at a time."""
    if (rows := math.prod(ds.sizes.values())) > MAX_ROWS:
        raise ValueError(
            f"the dimensions {dict(ds.sizes)} make {rows:,} rows, over the limit of {MAX_ROWS:,}; "
            "export fewer variables, or to NetCDF"
        )
    if any(v.chunks for v in ds.values()) and ds.nbytes < 2**30:
        ds = ds.compute()  # or else a block that two slabs share is computed for both
    ds = ds.drop_vars(BOOKKEEPING + ANCHORS, errors="ignore")
    ds = ds if ds.dims else ds.expand_dims("row")
    dims = sorted(map(str, ds.dims), key=lambda dim: (dim != "sensor", dim != "frame"))
    for slab in _slabs(ds, dims):
        table = _columns(slab.compute(), dims)
        if "source" in table:
            sources, at = table["source"]
            names = [file_name(source) for source in sources.fillna("").tolist()]
            table["file"] = Column(pd.Series(names, dtype="string"), at)
        order = [*FIRST_COLUMNS, *dims, *ds.data_vars, *table]
        yield {name: table[name] for name in order if name in table}


def _columns(slab: xr.Dataset, dims: list[str]) -> dict[Hashable, Column]:
    sizes = {dim: slab.sizes[dim] for dim in dims}
    kept = _rows_that_exist(slab).variable.set_dims(sizes).values
    places = {  # of each row's value, in a variable of those dimensions
        own: xr.Variable(own, np.arange(v.size).reshape(v.shape)).set_dims(sizes).values[kept]
        for own, v in {v.dims: v for v in slab.variables.values()}.items()
    }
    return {name: _column(v.values.ravel(), places[v.dims]) for name, v in slab.variables.items()}


def _column(values: NDArray[np.generic], rows: NDArray[np.intp]) -> Column:
    if values.dtype.kind not in "OSTU":
        return Column(pd.Series(values, copy=False), rows)
    codes, texts = number_runs(values)
    return Column(pd.Series(texts.astype(object), dtype="string"), codes[rows])


def _rows_that_exist(slab: xr.Dataset) -> xr.DataArray:
    """False for missing frames, and for empty target slots but a frame's first."""
    exists = frames_that_exist(slab)
    is_filled = slab.coords.get("target_bottom", 1) > 0
    if per_target := [
        v.notnull() if v.dtype.kind == "f" else v.notnull() & is_filled
        for v in slab.values()
        if "target" in v.dims
    ]:
        exists = exists & reduce(or_, per_target, slab.target == 0)
    return exists


def _slabs(ds: xr.Dataset, dims: list[str]) -> Iterator[xr.Dataset]:
    """Cut along the leading dimensions, in order."""
    ds = ds.assign_coords({dim: np.arange(ds.sizes[dim]) for dim in dims if dim not in ds.coords})
    if math.prod(ds.sizes.values()) <= SLAB_ROWS:
        yield ds
        return
    dim, *rest = dims
    step = max(SLAB_ROWS // math.prod(ds.sizes[each] for each in rest), 1)
    for start in range(0, ds.sizes[dim], step):
        yield from _slabs(ds.isel({dim: slice(start, start + step)}), rest)


FORMATS = {
    ".csv": (_csv, "pandas", ""),
    ".parquet": (_parquet, "pyarrow", "parquet"),
    ".nc": (_netcdf, "h5netcdf", "hdf5"),
}
