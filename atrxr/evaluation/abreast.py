"""Running jobs side by side, so that what their lazy results share is computed once.

Each job has a thread, but only one runs at a time. It pauses where it needs a result, and once all
have paused, the caller's thread computes those results in one graph.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, TypeVar

import dask
import xarray as xr

from ..core.cluster import lasting

T = TypeVar("T")
Arrays = Sequence[Any]


@dataclass
class Lane:
    """One job's place among `width` jobs, and its talk with the caller. None ends the talk."""

    number: int = 0
    width: int = 1
    requests: SimpleQueue[Arrays | None] = field(default_factory=SimpleQueue)
    answers: SimpleQueue[Arrays | None] = field(default_factory=SimpleQueue)


LANE = ContextVar("lane", default=Lane())  # noqa: B039


def abreast(jobs: Sequence[Callable[[], T]]) -> list[T]:
    """The result of each job. Their calls of `computed` are served together."""
    if len(jobs) == 1:
        return [jobs[0]()]
    lanes = [Lane(number, len(jobs)) for number in range(len(jobs))]
    futures: list[Future[T]] = []
    waiting: dict[int, Arrays] = {}

    def hear(number: int) -> None:
        if (request := lanes[number].requests.get()) is None:
            futures[number].result()  # which raises the job's error
        else:
            waiting[number] = request

    with ThreadPoolExecutor(len(jobs)) as threads:
        try:
            for lane, job in zip(lanes, jobs, strict=True):
                futures.append(threads.submit(copy_context().run, _run, lane, job))
                hear(lane.number)
            while waiting:
                arrays = (each for own in waiting.values() for each in own)
                values = iter(dask.compute(*arrays, scheduler=lasting()))
                for number in list(waiting):
                    lanes[number].answers.put([next(values) for _ in waiting.pop(number)])
                    hear(number)
        finally:
            for lane in lanes:
                lane.answers.put(None)
    return [future.result() for future in futures]


def computed(ds: xr.Dataset) -> xr.Dataset:
    """`ds.compute()`, together with the other jobs if there are any."""
    if (lane := LANE.get()).width == 1:
        return ds.compute(scheduler=lasting())
    ds = ds.copy()
    lazy = [variable for variable in ds.variables.values() if variable.chunks is not None]
    lane.requests.put([variable.data for variable in lazy])
    if (values := lane.answers.get()) is None:
        raise CancelledError
    for variable, data in zip(lazy, values, strict=True):
        variable.data = data
    return ds


def _run(lane: Lane, job: Callable[[], T]) -> T:
    LANE.set(lane)
    try:
        return job()
    finally:
        lane.requests.put(None)
