"""Long runs and clusters.

Each run is `atrxr score` in a process of its own, on all cores, and its memory is that process's
peak resident size. Archives are folders of hard links, one PNG file per frame, which makes the
largest index. Their frames are flat with two discs, which score fast, so that overheads show. Time
per frame is processor time, less that of a run on one frame. The runs of 10,000 and 100,000 frames
use scale 3 and 64×64 frames. `ATRXR_LONG=1` repeats them at 640×512 and adds the start on a million
files, which takes many minutes. The 8192×8192 frame is a mosaic of HIT-UAV frames, scored with the
defaults.

A start is the time from a complete index to the first submission of work. The count of objects is
that of the million frames' finished store, with ones standing in for the default scores. Workers
have one thread each and score HIT-UAV frames. The scheduler's cost is its thread's processor time
over a run of 2,000 such stand-in chunks. It can feed as many one-thread workers as that cost, or
the client's if that is higher, goes into the time of a real chunk.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest import mock

import dask.array as da
import imagecodecs
import numpy as np
import tifffile
from distributed import Client, LocalCluster

import atrxr
from atrxr import demo
from atrxr.io import Index
from atrxr.store import describe, score_archive

from .harness import Row, aerial_frames, data_folder, race

LOOPBACK: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
FULL = (512, 640)


def linked(folder: Path, contents: list[bytes], count: int, suffix: str) -> Path:
    """Make a folder of `count` files, of which all but a few are links."""
    folder.mkdir()
    for number in range(count):
        path = f"{folder}/{number}.{suffix}"
        if number < len(contents):
            Path(path).write_bytes(contents[number])
        else:
            os.link(f"{folder}/{number % len(contents)}.{suffix}", path)
    return folder


def pictures(folder: Path, shape: tuple[int, int], count: int) -> Path:
    images = demo.scene(40, shape).masks * np.uint8(100)
    return linked(folder, [imagecodecs.png_encode(image) for image in images], count, "png")


def measure(source: Path, *options: str) -> tuple[float, float]:
    """Return the processor seconds and peak megabytes of scoring a source."""
    # A process inherits its parent's peak, so a small one stands between.
    watch = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3)\n"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN)\n"
        "print(use.ru_utime + use.ru_stime, use.ru_maxrss * 1024 / 1e6)"
    )
    command = [
        sys.executable,
        "-m",
        "atrxr",
        "score",
        source,
        "-o",
        f"{source}.zarr",
        "--overwrite",
    ]
    output = subprocess.check_output([sys.executable, "-c", watch, *command, *options])
    seconds, megabytes = map(float, output.split())
    return seconds, megabytes


def growth(folder: Path, shape: tuple[int, int]) -> Iterator[Row]:
    size = f"{shape[1]}×{shape[0]}"
    measure(pictures(folder / f"{shape[0]}-warm", shape, 1))  # compile first, if need be
    one, small, large = (
        measure(pictures(folder / f"{shape[0]}-{count}", shape, count), "--scale", "3")
        for count in (1, 10_000, 100_000)
    )
    peaks = f"{large[1]:.0f} MB and {small[1]:.0f} MB"
    yield Row(
        f"Memory, 100,000 frames against 10,000, {size}",
        large[1] / small[1],
        "×",
        peaks,
        at_most=1.2,
    )
    yield Row(f"Memory, 100,000 frames, {size}", large[1], "MB", at_most=1500)
    ms = (large[0] - one[0]) / 100, (small[0] - one[0]) / 10
    times = f"{ms[0]:.2f} ms and {ms[1]:.2f} ms"
    yield Row(
        f"Time per frame, 100,000 against 10,000, {size}", ms[0] / ms[1], "×", times, at_most=1.2
    )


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
    copies = -(-(10**6) // atrxr.open_stack(clip).sizes["frame"])
    sources = {
        f"{copies:,} video clips": linked(folder / "clips", [clip.read_bytes()], copies, "mp4")
    }
    if os.environ.get("ATRXR_LONG"):
        sources["a file each"] = pictures(folder / "million", FULL, 10**6)
    for name, source in sources.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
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
    with mock.patch("atrxr.core.blocks._map_block", _ones):
        return atrxr.score(stack.assign(image=stack.image.copy(data=image)))


def _ones(function: Any, outputs: Any, layout: Any, y: Any, x: Any, image: Any, *_: Any) -> Any:
    shape = np.shape(image[0][0])[:2]
    return {name: np.ones((*shape, *output.sizes.values())) for name, output in outputs.items()}


def large_frame(folder: Path) -> Iterator[Row]:
    tiles = aerial_frames()
    mosaic = np.block([[tiles[(13 * i + j) % len(tiles)] for j in range(13)] for i in range(16)])
    for dtype in "uint8", "uint16":
        tifffile.imwrite(path := folder / f"{dtype}.tif", mosaic[:, :8192].astype(dtype))
        seconds, megabytes = measure(path)
        yield Row(
            f"Memory, one 8192×8192 frame, {dtype}",
            megabytes,
            "MB",
            f"{seconds:.0f} s",
            at_most=4000,
        )


def workers(folder: Path) -> Iterator[Row]:
    scores = atrxr.score(atrxr.open_stack([data_folder() / "hit-uav/JPEGImages"] * 4))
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
    result = stand_in(atrxr.open_stack(np.zeros((2000 * step, 16, 16), "u1")), step)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        clock = time.thread_time  # of the thread that runs the scheduler's loop
        before = client.run_on_scheduler(clock), time.thread_time()
        atrxr.write(result, folder / "cost.zarr")
        cost, own = client.run_on_scheduler(clock) - before[0], time.thread_time() - before[1]
    blocks = describe(folder / "cost.zarr").blocks
    measured = f"{1e3 * cost / blocks:.1f} ms per block; the client's is {own / 2:.2f} ms per chunk"
    yield Row(f"Scheduler's cost per chunk of {step} frames", cost / 2, "ms", measured)
    measured = f"a chunk takes a worker {chunk:.2f} s"
    yield Row(
        "Workers that one scheduler can feed", 2000 * chunk / max(cost, own), "workers", measured
    )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from growth(folder, (64, 64))
        if os.environ.get("ATRXR_LONG"):
            yield from growth(folder, FULL)
        yield from million(folder)
        yield from large_frame(folder)
        yield from workers(folder)
