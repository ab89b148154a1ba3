"""Running graphs on dask.distributed, through a restart of its scheduler."""

import logging
import math
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

import dask
from dask.task_spec import Task
from dask.typing import Key

from .. import __version__
from ..private.dask import convert_legacy_graph
from .workers import checked, version_check

if TYPE_CHECKING:
    from distributed import Client, Future

RESTARTS = 5  # more than these in one computation, and it may be what brings the scheduler down
REJOIN_SECONDS = 120  # workers end with their scheduler, and nobody may start them again
LOOK_SECONDS = 10
AGAIN = "run again to carry on"

Scheduler = Callable[..., Any]  # one of dask's `get` functions
T = TypeVar("T")
logger = logging.getLogger("atrxr")


def client_of(get: Scheduler | None) -> "Client | None":
    """Return the distributed client that a scheduler belongs to, if any."""
    owner: Any = getattr(get, "__self__", None)
    if isinstance(owner, Cluster):
        return owner.client
    return owner if hasattr(owner, "run_on_scheduler") else None


def lasting() -> Scheduler | None:
    """Return the `scheduler` for a long computation: `Cluster.get` if a client is active."""
    client = "distributed" in sys.modules and client_of(dask.base.get_scheduler())
    return Cluster(client).get if client else None


class Cluster:
    """A client's cluster, on which every task is `checked`."""

    def __init__(self, client: "Client") -> None:
        self.client = client

    def get(self, graph: Any, keys: list[Any], **options: Any) -> object:
        """Do what `Client.get` does, and over again if the scheduler restarts."""

        def compute() -> object:
            if isinstance(graph, Mapping) or graph.__dask_annotations__():  # which would be lost
                return self.client.get(graph, keys, **options)
            futures = self.submit(convert_legacy_graph(graph.__dask_graph__()), keys, **options)
            every = self.client.futures_of(futures)
            try:
                running = Running(self.client, every)
                for _ in every:
                    running.next()
                return self.client.gather(futures)
            finally:
                for future in every:
                    future.release()

        return self.persevere(compute)

    def submit(self, graph: Mapping[Key, object], keys: list[Any], **options: Any) -> Any:
        """Return the futures of `keys`, nested as they are."""
        tasks = {key: checked(t) if isinstance(t, Task) else t for key, t in graph.items()}
        return self.client.get(tasks, keys, sync=False, **options)

    def persevere(self, work: Callable[[], T]) -> T:
        """Call `work` once there is a worker, and again each time that the scheduler comes back."""
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError
        from distributed.comm import CommClosedError

        for restarts in range(RESTARTS + 1):
            self._await_scheduler()
            # This has an adaptive cluster start a worker, and is cancelled with the connection.
            witness = self.client.submit(int, pure=False)
            try:
                if not self.client.nthreads():
                    Running(self.client, [witness]).next(REJOIN_SECONDS if restarts else math.inf)
                if fault := self.client.run_on_scheduler(version_check(), __version__):
                    raise ImportError(f"the scheduler {fault}")
                return work()
            except KilledWorker as error:
                raise OSError(
                    f"one task brought down {error.allowed_failures + 1} workers, perhaps for lack "
                    f"of memory; give each more, and {AGAIN}"
                ) from None
            except Exception as error:  # each call of the client's fails in its own way
                if witness.cancelled() or isinstance(error, CommClosedError):
                    logger.warning("Lost the scheduler; waiting for it to come back...")
                    time.sleep(1)  # until the client knows it too
                elif isinstance(error, FutureCancelledError):
                    raise OSError(f"the cluster dropped the work; {AGAIN}") from None
                else:
                    raise
            finally:
                witness.release()
        raise OSError(f"the scheduler was lost {RESTARTS + 1} times; see its log, and {AGAIN}")

    def _await_scheduler(self) -> None:
        """The client tries to connect again for as long as its `timeout`, and then closes."""
        while self.client.status == "connecting":
            time.sleep(0.1)
        if self.client.status != "running":
            raise OSError(f"the scheduler is gone; start it and its workers, and {AGAIN}")


class Running:
    """Futures, to be taken as they end."""

    def __init__(self, client: "Client", futures: Iterable["Future"] = ()) -> None:
        self.client = client
        self.ended: SimpleQueue[Future] = SimpleQueue()
        self.add(futures)

    def add(self, futures: Iterable["Future"]) -> None:
        for future in futures:
            future.add_done_callback(self.ended.put)

    def next(self, patience: float = math.inf) -> "Future":
        """Return the next to end, or raise its error. Wait `patience` seconds for a worker."""
        deadline, has_told = time.monotonic() + patience, False
        while (future := self._take()) is None:
            if not self.client.nthreads():
                if time.monotonic() > deadline:
                    raise OSError(f"the scheduler is back without workers; start some, and {AGAIN}")
                if not has_told:
                    logger.warning("The cluster has no worker; waiting for one...")
                has_told = True
        if future.status in ("error", "cancelled"):
            future.result()
        return future

    def _take(self) -> "Future | None":
        with suppress(Empty):
            return self.ended.get(timeout=LOOK_SECONDS)
        return None
