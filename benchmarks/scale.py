"""Memory and clusters.

Memory is the peak resident size of `atrxr score` on all cores. Archives have a PNG file for each
frame, flat with two discs, and the long run takes scale 3; the large frame is a mosaic of HIT-UAV.
Workers have one thread each and score HIT-UAV. The scheduler's and client's costs are CPU time over
2,000 chunks that cost nothing to score, and the estimate divides a real chunk's time by the larger.

Time per frame is processor time, less that of a run on one frame. A start is the time from a
complete index to the first submission of work. The count of objects is that of the million frames'
finished store, with ones standing in for the default scores.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest import mock

import dask.array as da
import numpy as np
import pandas as pd
import tifffile
from distributed import Client, LocalCluster

import atrxr
from atrxr.io import Index
from atrxr.store import score_archive

from .harness import (
    Row,
    aerial_files,
    aerial_frames,
    data_folder,
    is_trial,
    linked,
    peak_of,
    pictures,
    race,
    sized,
)

LOOPBACK: dict[str, Any] = sized(
    {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None},
)
FULL = (512, 640)
CHUNKS = sized(2000, 20)


def measure(source: Path, *options: object) -> tuple[float, float]:
    """Return the processor seconds and peak megabytes of scoring a source."""
    return peak_of("-m", "atrxr", "score", source, "-o", f"{source}.zarr", "--overwrite", *options)


def scored(folder: Path, shape: tuple[int, int], counts: list[int]) -> list[tuple[float, float]]:
    """Measure a run on each count of frames, after one that compiles the kernels if need be."""
    sources = [pictures(folder / str(i), shape, count) for i, count in enumerate([1, *counts])]
    return [measure(source, "--scale", 3) for source in sources][1:]


def long_run(folder: Path) -> Row:
    frames = sized(50_000, 20)
    (_, short), (_, long) = scored(folder, FULL, [frames // 10, frames])
    what, measured = f"{frames:,} frames of 640×512", f"{short:.0f} MB for {frames // 10:,}"
    return Row(f"Memory for {what}", long, "MB", measured, at_most=round(1.2 * short))


def growth(folder: Path) -> Iterator[Row]:
    frames = sized(100_000, 100)
    one, short, long = scored(folder, (64, 64), [1, frames // 10, frames])
    what = f"{frames:,} frames of 64×64 against a tenth"
    peaks = f"{long[1]:.0f} MB and {short[1]:.0f} MB"
    yield Row(f"Memory, {what}", long[1] / short[1], "×", peaks, at_most=1.2)
    ms = 1e3 * (long[0] - one[0]) / frames, 1e4 * (short[0] - one[0]) / frames
    times = f"{ms[0]:.2f} ms and {ms[1]:.2f} ms"
    yield Row(f"Time per frame, {what}", ms[0] / ms[1], "×", times, at_most=1.2)


def crowded(folder: Path) -> Row:
    frames = sized(100_000, 100)
    source = pictures(folder / "crowded", (64, 64), frames)
    lone = [(frame, 9, 9, 4, 4) for frame in range(1, frames)]
    crowd = [(0, 2 * x, 2 * y, 2, 2) for x in range(30) for y in range(30)]
    boxes = pd.DataFrame(crowd + lone, columns=["frame", "x", "y", "w", "h"])
    boxes.to_csv(folder / "boxes.csv", index=False)
    _, megabytes = measure(source, "--targets", folder / "boxes.csv", "--metric", "scr")
    what = f"Memory for `scr` on {frames:,} frames of 64×64 with a box each, but 900 in one"
    return Row(what, megabytes, "MB", at_most=500)


def start(source: Path) -> np.ndarray:
    """Return the wall and processor seconds from having an index to the first tasks."""
    marks, scan = [], Index.scan

    def mark() -> None:
        marks.append(np.array([time.perf_counter(), time.process_time()]))

    def scanned(*arguments: Any) -> Any:
        headers = scan(*arguments)
        mark()
        return headers

    with mock.patch.object(Index, "scan", scanned), mock.patch("dask.threaded.get") as get:
        get.side_effect = lambda *_, **__: sys.exit(mark())
        with suppress(SystemExit):
            score_archive(source, f"{source}.zarr")
    return marks[-1] - marks[-2]


def million(folder: Path) -> Iterator[Row]:
    clip = data_folder() / "drone-ir/videos/IR_AIRPLANE_004.mp4"
    copies = -(-sized(10**6, 600) // atrxr.open_stack(clip).sizes["frame"])
    sources = {
        f"{copies:,} video clips": linked(folder / "clips", [clip.read_bytes()], copies, "mp4")
    }
    sources["a file each"] = pictures(folder / "million", FULL, sized(10**6, 50))
    for name, source in sources.items():
        spawned = partial(ProcessPoolExecutor, mp_context=get_context("spawn"))
        with (ThreadPoolExecutor if is_trial() else spawned)(1) as fresh:
            wall, busy = fresh.submit(start, source).result()
        yield Row(
            f"Start of a million frames, in {name}",
            wall,
            "s",
            f"{busy:.1f} s of processor time",
            at_most=10,
        )
    stack = atrxr.open_stack(folder / "clips")
    atrxr.write(stand_in(stack, stack.image.data.chunksize[1]), folder / "objects.zarr")
    objects = sum(path.is_file() for path in (folder / "objects.zarr").rglob("*"))
    yield Row("Objects in a million frames' store", objects, "objects", at_most=10_000)


def stand_in(stack: Any, step: int) -> Any:
    """Return a result with the tasks of the default scores, all but free to compute."""
    image = da.zeros(stack.image.shape, dtype="u1", chunks=(1, step, -1, -1))
    with mock.patch("atrxr.core.blocks.map_block", _ones):
        return atrxr.score(stack.assign(image=stack.image.copy(data=image)))


def _ones(function: Any, outputs: Any, layout: Any, margins: Any, *blocks: Any) -> Any:
    shape = blocks[[*layout.dims].index("height")].shape
    return {name: np.ones((*shape, *output.sizes.values())) for name, output in outputs.items()}


def large_frame(folder: Path, dtype: str) -> Row:
    tiles, side = aerial_frames(), sized(8192, 512)
    mosaic = np.block([[tiles[(13 * i + j) % len(tiles)] for j in range(13)] for i in range(16)])
    tifffile.imwrite(path := folder / f"{dtype}.tif", mosaic[:side, :side].astype(dtype))
    seconds, megabytes = measure(path)
    what = f"Memory for one {side}×{side} frame of {dtype}"
    return Row(what, megabytes, "MB", f"{seconds:.0f} s of CPU", at_most=4000)


def workers(folder: Path) -> Iterator[Row]:
    scores = atrxr.score(atrxr.open_stack(aerial_files() * 2))
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as one,
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as two,
    ):

        def write(cluster: LocalCluster) -> None:
            with Client(cluster):
                atrxr.write(scores, folder / "workers.zarr", overwrite=True)

        seconds = race({1: lambda: write(one), 2: lambda: write(two)}, rounds=1)
    measured = f"{seconds[1]:.1f} s and {seconds[2]:.1f} s for {scores.sizes['frame']} frames"
    yield Row("Gain from a second worker", seconds[1] / seconds[2], "×", measured, at_least=1.7)

    step = max(scores.chunksizes["frame"])
    chunk = seconds[1] * step / scores.sizes["frame"]
    result = stand_in(atrxr.open_stack(np.zeros((CHUNKS * step, 16, 16), "u1")), step)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        clock = time.thread_time  # of the thread that runs the scheduler's loop
        before = client.run_on_scheduler(clock), time.thread_time()
        atrxr.write(result, folder / "cost.zarr")
        cost, own = client.run_on_scheduler(clock) - before[0], time.thread_time() - before[1]
    scheduler, sender = 1e3 * cost / CHUNKS, 1e3 * own / CHUNKS
    measured = (
        f"a chunk of {step} frames costs a worker {1e3 * chunk:.0f} ms, "
        f"the scheduler {scheduler:.1f} ms and the client {sender:.1f} ms"
    )
    fed = 1e3 * chunk / max(scheduler, sender)
    yield Row("Workers that one scheduler can feed, estimated", fed, "", measured)


def figures() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield long_run(folder)
        yield crowded(folder)
        yield large_frame(folder, "uint8")
        yield from workers(folder)


def checks() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from growth(folder)
        yield from million(folder)
        yield large_frame(folder, "uint16")
