"""Telling a fault of a file from one of the network, or of the dask worker that reads it."""

import errno
import os
from collections.abc import Iterable

from ..core.terminal import printable
from ..core.workers import Outage, this_worker
from .files import File, changed, redact

REMEDY = "every worker needs the sources and the store at the same path, or credentials for them"
# Python's, botocore's and aiohttp's, by name, since the last two are optional.
LINK_ERRORS = {"ConnectionError", "TimeoutError", "HTTPClientError", "IncompleteReadError"}
LINK_ERRORS |= {"ClientConnectionError", "ClientPayloadError"}
LINK_CODES = errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH
SAME_TIME = 2 * 10**9  # nanoseconds; file systems round the times of copies


def check_outage(error: BaseException, failure: str) -> None:
    """Raise an `Outage` if the network or a failing server is behind an error."""
    cause: BaseException | None = error
    while cause:
        is_link = any(kind.__name__ in LINK_ERRORS for kind in type(cause).__mro__)
        if is_link or getattr(cause, "errno", None) in LINK_CODES or status_of(cause) >= 500:
            raise Outage(f"{failure}: {_told(cause)}") from None
        cause = cause.__cause__ or cause.__context__


def status_of(error: BaseException | None) -> int:
    """Return the HTTP status in an error of botocore's or aiohttp's, or 0."""
    if isinstance(response := getattr(error, "response", None), dict):
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return status if isinstance(status := getattr(error, "status", 0), int) else 0


def check_sight(files: Iterable[File]) -> None:
    """On a worker, refuse files that it cannot read, or of which it has other versions.

    The first file at a URL stands for the rest, each of which would cost a request.
    """
    if worker := this_worker():
        for file in files:
            if fault := fault_of(file):
                raise OSError(printable(f"worker {worker} {fault}"))
            if file.fs:
                return


def fault_of(file: File) -> str | None:
    """Say what keeps this process from reading a file as it was listed, if anything does."""
    try:
        is_same = _is_same_remote(file) if file.fs else _is_same_local(file)
    except Exception as error:  # each file system has errors of its own
        check_outage(error, f"cannot read {file.name}")
        cause = "not found" if isinstance(error, FileNotFoundError) else _told(error)
        return f"cannot see {file.name} ({cause}); {REMEDY}"
    if is_same:
        return None
    return (
        f"sees another {file.name} than the client did; if the file has changed, run again, and if "
        "it is a copy, make it equal in size and time of change"
    )


def _told(error: BaseException) -> str:
    return redact(" ".join(str(error).split())) or type(error).__name__


def _is_same_local(file: File) -> bool:
    if os.path.isdir(file.name):  # a Zarr store, whose files are too many to look at in each task
        return True
    with open(file.name, "rb", buffering=0) as stream:
        status = os.fstat(stream.fileno())
    return status.st_size == file.size and abs(status.st_mtime_ns - file.modified) <= SAME_TIME


def _is_same_remote(file: File) -> bool:
    file.fs.invalidate_cache(file.path)
    info = file.fs.info(file.path)
    if info["type"] != "file" or "s3" not in file.fs.protocol:  # whose listing and file may differ
        return True
    return info["size"] == file.size and changed(info) % 10**9 == file.modified % 10**9
