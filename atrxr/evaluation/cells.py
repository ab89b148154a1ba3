"""Judging each version of a swept stack's frames by itself, and joining the results."""

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, reduce, wraps
from inspect import signature
from typing import Any, TypeVar, cast

import pandas as pd
import xarray as xr

from ..core.dims import SWEPT
from ..detect.reference import DETECTORS
from ..io.swept import cells, check_tells_cells, labels_of_cell, rows_of_cell
from .abreast import abreast
from .crests import most_searches

MOST_ABREAST = 32  # cells that share the decoding of a frame
Function = TypeVar("Function", bound=Callable[..., xr.Dataset])
Dims = Sequence[Hashable]


def swept_in(given: object) -> Dims:
    """The dimensions of a stack, or of a result, that the stack was swept over."""
    if not isinstance(given, xr.Dataset | xr.DataArray):
        return []
    order = given["image"].dims if "image" in getattr(given, "data_vars", ()) else given.dims
    return [dim for dim in order if dim in given.indexes and given[dim].attrs.get(SWEPT)]


def in_each_cell(function: Function) -> Function:
    """Let a function's first argument be swept. Its other arguments are selected alike."""
    parameters = signature(function).parameters
    first = next(iter(parameters))

    @wraps(function)
    def joined(*args: Any, **kwargs: Any) -> xr.Dataset:
        given = signature(function).bind(*args, **kwargs).arguments
        source = given.pop(first)
        if not isinstance(source, xr.Dataset) or not (swept_in(source) or labels_of_cell(source)):
            return function(*args, **kwargs)
        dims, jobs, results = swept_in(source), [], []
        given |= given.pop("parameters", {})
        for cell in cells(source, dims):
            own = {n: _of_cell(v, cell, dims, n == "detector") for n, v in given.items()}
            jobs.append(partial(function, cell, **own))
        width = MOST_ABREAST
        if "threshold" in parameters and given.get("threshold") is None:
            width = min(width, most_searches(source.sizes.get("frame", 1)))
        with _logging_once():
            for start in range(0, len(jobs), width):
                results += abreast(jobs[start : start + width])
        return _joined(results, source, dims) if dims else results[0]

    return cast(Function, joined)


@contextmanager
def _logging_once() -> Iterator[None]:
    logger, said = logging.getLogger("atrxr"), Counter[str]()

    def is_new(record: logging.LogRecord) -> bool:
        said[record.getMessage()] += 1
        return said[record.getMessage()] == 1

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


def _of_cell(given: object, cell: xr.Dataset, dims: Dims, is_detector: bool) -> object:
    if isinstance(given, xr.DataArray | xr.Dataset):
        labels = {dim: at for dim, at in labels_of_cell(cell).items() if dim in given.dims}
        if is_detector and not {*dims} <= {*labels}:
            raise ValueError(f"the response must be over the stack's dimensions {list(dims)} too")
        return given.sel(labels)
    if isinstance(given, list | tuple):
        return [_of_cell(each, cell, dims, is_detector) for each in given]
    if is_detector and isinstance(given, Mapping):
        return {name: _of_cell(each, cell, dims, True) for name, each in given.items()}
    if is_detector and not (callable(given) or (isinstance(given, str) and given in DETECTORS)):
        check_tells_cells(given, dims)
    return rows_of_cell(given, cell) if isinstance(given, pd.DataFrame) else given


def _joined(results: list[xr.Dataset], source: xr.Dataset, dims: Dims) -> xr.Dataset:
    """Each cell's runs get numbers of their own, by which all detections are listed together."""
    listed, start = [], 0
    for number, result in enumerate(results):
        if "detection_run" in result.variables:
            runs, owners = result.variables["run_number"], result.variables["detection_run"]
            result = result.assign(detection_run=owners.copy(data=owners.values + start))
            result = result.assign_coords(run_number=runs.copy(data=runs.values + start))
            listed.append(result[[name for name, v in result.items() if "detection" in v.dims]])
            results[number], start = result.drop_dims("detection"), start + runs.size
    labels = {
        dim: reduce(lambda a, b: a.union(b, sort=False), (each.indexes[dim] for each in results))
        for dim in results[0].indexes
    }
    results = [each.reindex(labels, copy=False) for each in results]
    results = [
        each.assign_coords(labels_of_cell(c))
        for each, c in zip(results, cells(source, dims), strict=True)
    ]
    differing = [
        name
        for name, v in results[0].coords.variables.items()
        if name not in dims and (name == "run_number" or _differs(name, v, results, source, dims))
    ]
    for dim in reversed(dims):
        size = source.sizes[dim]
        results = [
            xr.concat(results[at : at + size], dim, "all", differing, "override", join="override")
            for at in range(0, len(results), size)
        ]
    whole = results[0].assign_coords({dim: source.variables[dim] for dim in dims})
    for name in listed[0] if listed else ():
        whole[name] = xr.Variable.concat([each.variables[name] for each in listed], "detection")
    return whole


def _differs(
    name: Hashable, first: xr.Variable, results: list[xr.Dataset], source: xr.Dataset, dims: Dims
) -> bool:
    if name in source.variables:
        return not {*dims}.isdisjoint(source.variables[name].dims)
    return not all(first.equals(each.variables[name]) for each in results[1:])
