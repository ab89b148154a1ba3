"""One run at a time in a store.

A folder has a lock of the operating system's, which ends with the process. Any other store has a
lease, which lapses once its heartbeat stops. In both the run then names itself as owner, and checks
that before each write: tasks of a killed run may still be at work on a cluster.
"""

import json
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import locket
import psutil

from ..core.workers import this_worker
from ..io.sight import REMEDY
from .location import Location
from .record import FOLDER

OWNER = f"{FOLDER}/owner.json"
HEARTBEAT = f"{FOLDER}/heartbeat"
BEAT_SECONDS = 3.0
LAPSE_BEATS = 8

logger = logging.getLogger("atrxr")


@dataclass(frozen=True)
class Owner:
    """A run's claim on a store."""

    location: Location
    claim: bytes

    def holds(self) -> bool:
        return self.location.get(OWNER) == self.claim

    def check(self) -> None:
        claim = self.location.get(OWNER)
        if claim is None and (worker := this_worker()):
            raise OSError(f"worker {worker} cannot see {self.location}; {REMEDY}")
        if claim != self.claim:
            raise OSError(f"another run has taken over {self.location}, so this one stops")


@contextmanager
def locked(location: Location) -> Iterator[Owner]:
    """Own a store, or refuse if another run does."""
    claim = {"run": uuid.uuid4().hex, "host": socket.gethostname(), "process": os.getpid()}
    claim["started"] = psutil.Process().create_time()
    owner = Owner(location, json.dumps(claim).encode())
    with _file_lock(owner, location.folder) if location.folder else _lease(owner):
        try:
            yield owner
        finally:
            with suppress(OSError):  # a claim that stays behind lapses
                if owner.holds():
                    location.delete(HEARTBEAT)
                    location.delete(OWNER)


def _busy(location: Location) -> OSError:
    claim = json.loads(location.get(OWNER) or "null")
    who = f" (process {claim['process']} on {claim['host']})" if claim else ""
    return OSError(f"another run{who} is writing {location}; wait for it to end, or stop it")


@contextmanager
def _file_lock(owner: Owner, folder: Path) -> Iterator[None]:
    (folder / FOLDER).mkdir(parents=True, exist_ok=True)
    lock = locket.lock_file(folder / FOLDER / "lock", timeout=0)
    try:
        lock.acquire()
    except locket.LockError:
        raise _busy(owner.location) from None
    try:
        owner.location.put(OWNER, owner.claim)
        yield
    finally:
        lock.release()


@contextmanager
def _lease(owner: Owner) -> Iterator[None]:
    location = owner.location
    if held := location.get(OWNER):
        if _is_alive(location, held) or location.get(OWNER) not in (held, None):
            raise _busy(location)
        location.delete(OWNER)
    location.create(OWNER, owner.claim)
    if not owner.holds():
        raise _busy(location)
    stop = threading.Event()

    def beat() -> None:
        while not stop.wait(BEAT_SECONDS):
            with suppress(OSError):
                location.put(HEARTBEAT, uuid.uuid4().bytes)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _is_alive(location: Location, held: bytes) -> bool:
    """Tell whether the run that made a claim goes on. No clocks are compared."""
    claim = json.loads(held)
    if claim["host"] == socket.gethostname():
        try:
            process = psutil.Process(claim["process"])
            is_same = abs(process.create_time() - claim["started"]) < 2
            return is_same and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False
    logger.info("Waiting to see whether the run on %s is still writing...", claim["host"])
    last = location.get(HEARTBEAT)
    for _ in range(LAPSE_BEATS):
        time.sleep(BEAT_SECONDS)
        if (now := location.get(HEARTBEAT)) != last:
            return now is not None
    return False
