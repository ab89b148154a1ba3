"""Writing on dask.distributed. Workers read, compute and write; the client hears only of that."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import dask
from dask.typing import Key
from distributed import Client, Future

from .. import __version__
from ..core.cluster import Cluster, Running
from ..core.workers import Function, version_check
from ..io.files import File
from ..io.sight import REMEDY, fault_of
from .graph import Window
from .lock import Owner
from .run import Finished

Place = TypeVar("Place", bound=tuple)  # a block's number, and what planning it takes


def check_workers(client: Client, owner: Owner, files: Iterable[File]) -> None:
    """Make sure that the workers have atrxr, and see the store and those `files` that we see.

    Each task checks that too, but by then an old store may have been replaced.
    """
    seen = [file for file in files if not fault_of(file)]

    def check() -> None:
        if fault := _first_fault(client, version_check(), __version__):
            raise ImportError(fault)
        if fault := _first_fault(client, _unseen, owner, seen):
            raise OSError(fault)

    Cluster(client).persevere(check)


def _first_fault(client: Client, ask: Function, *arguments: object) -> str | None:
    """Ask all workers. One that is out of reach is the scheduler's to give up."""
    for worker, answer in client.run(ask, *arguments, on_error="return").items():
        if isinstance(answer, str):
            return f"worker {worker} {answer}"
        if answer and not isinstance(answer, OSError):
            return f"worker {worker} cannot take the work: {answer}"
    return None


def _unseen(owner: Owner, files: list[File]) -> str | None:
    try:
        if not owner.holds():
            return f"cannot see {owner.location}; {REMEDY}"
        return next(filter(None, map(fault_of, files)), None)
    except OSError as error:
        return f"{error}; {REMEDY}"


def run_on_cluster(
    client: Client,
    places: Iterable[Place],
    plan: Callable[[list[Place]], Iterable[Window]],
    finished: Finished,
) -> None:
    """Write blocks, and report each. If the scheduler restarts, plan the rest again."""
    cluster, left = Cluster(client), {place[0]: place for place in places}

    def report(block: int, result: object) -> None:
        finished(block, result)
        del left[block]

    cluster.persevere(lambda: _run(cluster, plan([*left.values()]), report))


def _run(cluster: Cluster, windows: Iterable[Window], finished: Finished) -> None:
    """Submit each window while the last is half done."""
    blocks: dict[Future, int] = {}
    running = Running(cluster.client)
    carried: dict[Key, Future] = {}

    def wait(until: int) -> None:
        while len(blocks) > until:
            future = running.next()
            result = future.result()
            finished(blocks.pop(future), result)

    try:
        for window in windows:
            keys = [window.shared, list(window.blocks)]
            with dask.annotate(priority=window.priority()):
                shared, writes = cluster.submit(window.tasks(carried), keys)
            carried = dict(zip(window.shared, shared, strict=True))
            blocks.update(zip(writes, window.blocks.values(), strict=True))
            running.add(writes)
            del writes  # the scheduler forgets a block's tasks once its future is dropped
            wait(until=(len(window.blocks) + 1) // 2)
        wait(until=0)
    finally:
        for future in *blocks, *carried.values():
            future.release()
