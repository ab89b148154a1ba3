"""A dask cluster of threads in the test's own process."""

from distributed import Client


def in_process(**options):
    """Without TCP and a host, dask would serve its status pages on every interface."""
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    return Client(processes=False, **loopback, **options)
