"""Running on dask.distributed. Workers read, compute and write; the client hears only of that."""

import os
import pkgutil
from collections.abc import Iterable

from dask.typing import Key
from distributed import Client, Future, KilledWorker, as_completed
from distributed.client import FutureCancelledError

from .. import __version__
from ..io.files import File
from .graph import Window
from .lock import Owner
from .run import Finished


def check_workers(client: Client, owner: Owner, files: Iterable[File]) -> None:
    """Make sure that the cluster has atrxr, and sees the store and those `files` that we see."""
    # This waits for a worker, and has an adaptive cluster start one.
    client.submit(int, pure=False).result()
    version = pkgutil.resolve_name, "atrxr:__version__"  # can be sent where atrxr is missing
    found = {f"worker {name}": v for name, v in client.run(*version, on_error="return").items()}
    try:
        found["the scheduler"] = client.run_on_scheduler(*version)
    except ImportError as error:
        found["the scheduler"] = error
    for who, theirs in found.items():
        remedy = f"install atrxr {__version__} on the whole cluster"
        if isinstance(theirs, Exception):
            raise ImportError(f"{who} cannot import atrxr ({theirs}); {remedy}")
        if theirs != __version__:
            raise ImportError(f"{who} has atrxr {theirs}; {remedy}")
    files = [file for file in files if _can_open(file)]
    for worker, unseen in client.run(_first_unseen, owner, files).items():
        if unseen:
            raise OSError(
                f"worker {worker} cannot see {unseen}; every worker needs the sources and the "
                "store at the same path, or at a URL for which it has credentials"
            )


def _can_open(file: File) -> bool:
    try:
        with file.open() as stream:
            stream.seek(0, os.SEEK_END)
    except Exception:  # each file system has errors of its own
        return False
    return True


def _first_unseen(owner: Owner, files: list[File]) -> str | None:
    try:
        owner.check()
    except OSError:
        return str(owner.location)
    return next((file.name for file in files if not _can_open(file)), None)


def run_on_cluster(client: Client, windows: Iterable[Window], finished: Finished) -> None:
    """Submit each window while the last is half done, and report each block as it is written."""
    blocks: dict[Future, int] = {}
    running = as_completed(loop=client.loop)
    carried: dict[Key, Future] = {}

    def wait(until: int) -> None:
        while len(blocks) > until:
            future = next(running)
            result = future.result()
            finished(blocks.pop(future), result)

    try:
        for window in windows:
            keys = [window.shared, list(window.blocks)]
            shared, writes = client.get(window.tasks(carried), keys, sync=False)
            carried = dict(zip(window.shared, shared, strict=True))
            blocks.update(zip(writes, window.blocks.values(), strict=True))
            running.update(writes)
            del writes  # the scheduler forgets a block's tasks once its future is dropped
            wait(until=(len(window.blocks) + 1) // 2)
        wait(until=0)
    except KilledWorker as error:
        raise OSError(
            f"one task brought down {error.allowed_failures + 1} workers, perhaps for lack of "
            "memory; give each more, and run again to carry on"
        ) from None
    except FutureCancelledError:
        raise OSError("the cluster dropped the work; run again to carry on") from None
    finally:
        for future in blocks:
            future.release()
