"""Running windows of tasks on the scheduler that dask is set to use."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import dask
import dask.multiprocessing
import dask.threaded
from dask.system import CPU_COUNT
from dask.task_spec import DataNode
from dask.typing import Key

from ..core.cluster import Scheduler, client_of
from ..private.dask import callbacks
from .graph import Window

Finished = Callable[[int, Any], None]  # takes a block and its result


def scheduler(shared: bool) -> Scheduler:
    """Return dask's scheduler, or threads if it needs a store `shared` between processes."""
    get = None
    if "distributed" in sys.modules or dask.config.get("scheduler", None):
        get = dask.base.get_scheduler()  # which imports distributed
    if not get or (not shared and (client_of(get) or get is dask.multiprocessing.get)):
        return dask.threaded.get
    return get


def local_threads() -> int:
    """Return the number of threads that a local run uses."""
    return dask.config.get("num_workers", None) or CPU_COUNT


def run_locally(get: Scheduler, windows: Iterable[Window], finished: Finished) -> None:
    """Run windows one after another, and report each block as it is written."""
    carried: dict[Key, DataNode] = {}
    # With a pool of our own, no task is still writing when an error leaves this function.
    with ThreadPoolExecutor(local_threads()) as pool:
        options = {"pool": pool} if get is dask.threaded.get else {}
        for window in windows:
            carried = _run_window(partial(get, **options), window, carried, finished)


def _run_window(
    get: Scheduler, window: Window, carried: dict[Key, DataNode], finished: Finished
) -> dict[Key, DataNode]:
    """Return the results that the next window needs."""
    unreported = dict(window.blocks)

    def report(key: Key, result: object) -> None:
        if key in unreported:
            finished(unreported.pop(key), result)

    # Pieces are taken in order, so that each block is written and freed as early as can be.
    watching = callbacks(window.ranks(), report)
    keys = [window.shared, list(window.blocks)]
    shared, results = get(window.tasks(carried), keys, callbacks=watching)
    for key, result in zip(window.blocks, results, strict=True):
        report(key, result)  # not every scheduler calls back
    return {key: DataNode(key, value) for key, value in zip(window.shared, shared, strict=True)}
