"""Runs that are killed.

`atrxr score` on a two-sensor archive of 64×64 frames is sent SIGKILL at seeded random moments
between the making of its store and the end of an unbroken run. After each kill, every value in the
store must be NaN or right, and right in every block that counts as written. The same command is
then run again; once it gets through, the store must equal that of the unbroken run, and the next
round begins with a new store.
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
import xarray as xr

from atrxr import demo
from atrxr.store import describe
from atrxr.store.lock import OWNER
from atrxr.store.record import KEY

from .harness import Row, sized

KILLS = sized(50, 1)


class Outcome(NamedTuple):
    stopped: int
    stores: int
    wrong: int


def start(sources: list[str], store: Path) -> subprocess.Popen[bytes]:
    """Start a run, and return once it has taken hold of its store."""
    process = subprocess.Popen(
        [sys.executable, "-m", "atrxr", "score", *sources, "-o", str(store)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    )
    while process.poll() is None:
        with suppress(FileNotFoundError):
            if json.loads((store / OWNER).read_bytes())["process"] == process.pid:
                break
        time.sleep(0.002)
    return process


def wrong_values(store: Path, right: xr.Dataset) -> int:
    """Count values that differ, other than NaN in as many frames as are not yet written."""
    if not (store / KEY).exists() or not (summary := describe(store)).blocks:
        return 0
    found = summary.dataset.load()
    differs = ((found != right) & right.notnull()).to_dataarray()
    if summary.finished or found.attrs["atrxr_state"] == "finished":
        return int(differs.sum()) + int(not found.equals(right))
    step = summary.dataset.m1.encoding["chunks"][1]
    lacking = differs.any(["variable", "scale"]).groupby(right.frame // step).any()
    overstated = int(lacking.sum()) - (summary.blocks - summary.blocks_done)
    return int((differs & found.notnull().to_dataarray()).sum()) + max(overstated, 0)


def survives_kills(folder: Path, signals: Sequence[int], frames: int, seed: int = 0) -> Outcome:
    """Send each signal to a run that is at work, then let the last store be finished."""
    sources = []
    for (name, images), share in zip(
        demo.scene(frames, (64, 64)).images.items(), (1, 2), strict=True
    ):
        tifffile.imwrite(folder / f"{name}.tif", images[::share], photometric="minisblack")
        sources.append(f"{name}={folder / name}.tif")
    with start(sources, folder / "unbroken.zarr") as process:
        began = time.perf_counter()
        assert process.wait() == 0, process.communicate()
        seconds = time.perf_counter() - began
    right = xr.open_zarr(folder / "unbroken.zarr").load()

    random = np.random.default_rng(seed)
    stopped = stores = wrong = 0
    while True:
        store = folder / f"{stores}.zarr"
        with start(sources, store) as process:
            try:
                wait = seconds * random.random() ** 2 if stopped < len(signals) else None
                assert process.wait(wait) == 0, process.communicate()
            except subprocess.TimeoutExpired:
                process.send_signal(signals[stopped])
                process.wait()
                is_finished = (store / KEY).exists() and describe(store).finished
                stopped += not is_finished
            else:
                wrong += not describe(store).finished
                is_finished = True
                seconds *= 0.9  # aim earlier, in case the machine has become less busy
        wrong += wrong_values(store, right)
        stores += is_finished
        if is_finished and stopped == len(signals):
            return Outcome(stopped, stores, wrong)


def checks() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        outcome = survives_kills(Path(folder), [signal.SIGKILL] * KILLS, frames=sized(2000, 600))
    measured = f"{outcome.stopped} kills, {outcome.stores} stores finished"
    yield Row("Wrong or missing values", outcome.wrong, "values", measured, at_most=0)
