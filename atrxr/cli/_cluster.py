"""The cluster that a command runs on."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import click

LOOPBACK = "127.0.0.1"
WORKER_CONFIG = {
    # A task's error is printed here in one line, so workers need not log it.
    "logging.distributed": "critical",
    "logging.tifffile": "critical",
    # dask would have glibc give freed memory back at once, to fault it in again for each frame.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def cluster(workers: int | None, scheduler: str | None) -> Iterator[None]:
    """Make a client active, of a new local cluster or of a running one, if either is asked for."""
    if workers and scheduler:
        raise ValueError("--workers starts a cluster and --scheduler joins one; choose one")
    if not (workers or scheduler):
        yield
        return

    import dask
    from distributed import Client

    from ..core.cluster import Cluster

    with ExitStack() as stack:
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        if workers:
            scheduler = stack.enter_context(_local_cluster(workers))
        try:
            client = stack.enter_context(Client(scheduler))
        except OSError:
            raise OSError(f"no dask scheduler answers at {scheduler}; check the address") from None
        click.echo(f"Dashboard: {client.dashboard_link}", err=True)
        with dask.config.set(scheduler=Cluster(client).get):
            yield


@contextmanager
def _local_cluster(workers: int) -> Iterator[str]:
    """Yield the address of a new cluster."""
    import dask
    from distributed import LocalCluster

    with (
        _environment_kept(),
        dask.config.set(WORKER_CONFIG),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            silence_logs=logging.CRITICAL,
        ) as local,
    ):
        yield local.scheduler_address


@contextmanager
def _environment_kept() -> Iterator[None]:
    """dask gives its workers their environment by changing this process's."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
