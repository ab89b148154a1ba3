"""Tasks that check the dask worker which runs them.

The check travels with the task, so it holds for a worker that joins at any time, whoever calls
`compute`, and nothing is installed on the cluster.
"""

import operator
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NoReturn

import cloudpickle
from dask.task_spec import Task, TaskRef
from dask.tokenize import normalize_token
from dask.typing import Key

from .. import __version__

OUTAGE_SECONDS = 60  # longer than the scheduler takes to give up a worker that is cut off
Function = Callable[..., object]


class Outage(OSError):
    """A server is out of reach, or busy. That says nothing of the file that was asked for."""


def this_worker() -> str | None:
    """Return the address of the dask worker that runs this thread, if one does."""
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].get_worker().address
    return None


@dataclass(frozen=True, repr=False)
class Checked:
    """A function that only workers with this version of atrxr run. They sit out an `Outage`.

    The scheduler passes it on sealed. A worker would shut down if it could not unpickle a task.
    """

    function: Function
    has_left_client: bool = False

    def __call__(self, *arguments: object) -> object:
        deadline = None
        while True:
            try:
                return self.function(*arguments)
            except Outage as error:
                if not (worker := this_worker()):
                    raise
                deadline = deadline or time.monotonic() + OUTAGE_SECONDS
                if time.monotonic() > deadline:
                    raise OSError(f"worker {worker} {error}; run again to carry on") from None
            time.sleep(1)

    def __dask_tokenize__(self) -> object:
        return normalize_token(self.function)

    def __reduce__(self) -> tuple[Function, tuple[object, ...]]:
        if not self.has_left_client:
            return _received, (__version__, self.function)
        from distributed.protocol import pickle as for_workers

        return operator.call, (_Opener(), __version__, for_workers.dumps(self.function))


def _run(task: Task, keys: list[Key], *values: object) -> object:
    return task(dict(zip(keys, values, strict=True)))


RUN: Checked = Checked(_run)


def checked(task: Task, run: Checked = RUN) -> Task:
    """Return a task that does the same, and all of which is `Checked`.

    A layer that makes its tasks on the scheduler must bring `run` with it from the client.
    """
    keys = list(task.dependencies)
    whole = replace(run, function=partial(run.function, task, keys))
    return Task(task.key, whole, *map(TaskRef, keys))


def _received(version: str, function: Function) -> Checked:
    if fault := version_check()(version):
        raise ImportError(f"the scheduler {fault}")
    return Checked(function, has_left_client=True)


def version_check() -> Callable[[str], str | None]:
    """Return a function that says why a process lacks a version of atrxr, or None if it has it.

    Inner functions are pickled whole, so they can be sent where atrxr is missing.
    """

    def fault(version: str) -> str | None:
        remedy = f"install atrxr {version} on the whole cluster"
        try:
            from atrxr import __version__ as own
        except ImportError as error:
            return f"cannot import atrxr ({error}); {remedy}"
        return None if own == version else f"has atrxr {own}; {remedy}"

    return fault


class _Opener:
    """Unpickles as the function that opens a sealed `Checked`, or gives one that refuses."""

    def __reduce__(self) -> tuple[Function, tuple[bytes]]:
        return pickle.loads, (_pickled_opener(),)


@cache
def _pickled_opener() -> bytes:
    fault_of = version_check()

    def unseal(version: str, sealed: bytes) -> Function:
        if not (fault := fault_of(version)):
            try:
                from atrxr.core.workers import Checked

                return Checked(pickle.loads(sealed), has_left_client=True)
            except ImportError as error:
                fault = f"lacks a package ({error}); install it on the whole cluster"

        def refuse(*_: object) -> NoReturn:
            from distributed import get_worker

            raise ImportError(f"worker {get_worker().address} {fault}")

        return refuse

    return cloudpickle.dumps(unseal)
