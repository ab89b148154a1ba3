"""From files to a store.

Wall time, with the default scores. Commands are whole processes, and a first run has no compiled
kernels on disk. The gain is that of `score_archive` on HIT-UAV's JPEG files. On a Zen 3 EPYC, first
runs took 22 s for `score`, 33 s with all metrics, 39 s for `validate` and 47 s for the demo.

For the overhead, `score_archive` takes video from its files to a store, and the peer is the part of
that run which is spent in the bare function of one frame; both are in processor time, on one
thread, and the figure is the median of three runs. The 320×256 clips are of drones, and the 640×512
video is four of them side by side, in H.264.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from unittest import mock

import dask
import numpy as np

import atrxr
from atrxr.core import blocks
from atrxr.store import score_archive

from ._video import encode
from .harness import Row, aerial_files, data_folder, is_trial, peak_of, race, sized


def command(*arguments: object, **environment: str) -> None:
    if is_trial():
        peak_of("-m", "atrxr", *arguments)  # in this process, with the kernels that it has
        return
    line = [sys.executable, "-m", "atrxr", *map(str, arguments)]
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment  # as when installed
    subprocess.run(line, check=True, capture_output=True, env=variables)


def first_run(*arguments: object) -> float:
    """The seconds that a command takes with no compiled kernels."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        start = time.perf_counter()
        command(*arguments, NUMBA_CACHE_DIR=folder)
        return time.perf_counter() - start


def start_up(folder: Path) -> Iterator[Row]:
    score = "score", aerial_files()[0], "-o", folder / "one.zarr", "--overwrite"
    seconds = race({"help": partial(command, "--help"), "one": partial(command, *score)})
    yield Row("`atrxr --help`", seconds["help"], "s", at_most=0.3)
    yield Row("`atrxr score` on one 640×512 JPEG", seconds["one"], "s", at_most=2)
    yield Row("The same in a first run, compiling", first_run(*score), "s", at_most=30)
    if not is_trial():
        yield Row("`atrxr demo` in a first run", first_run("demo"), "s", at_most=60)
        yield Row("`atrxr compile`", first_run("compile"), "s")


def first_runs(folder: Path) -> Iterator[Row]:
    """Each other command that compiles much, on 40 of the demo's frames of 16 bits."""
    frames = atrxr.demo.write_archive(folder, sized(40, 4))["lwir"]
    lines = [
        "score --metric all -o all.zarr",
        "evaluate --detector top_hat --by difficulty",
        "detect",
        "validate",
        "fit --detector top_hat --threshold 150 -o model.json",
    ]
    for line in sized(lines, lines[:1]):
        seconds = first_run(*line.split(), frames, "--targets", folder / "boxes.csv")
        yield Row(f"`atrxr {line}` in a first run", seconds, "s", at_most=30)


def whole_and_kernels(source: object, store: Path) -> tuple[float, float]:
    """Return the processor time of a run, and that inside the function which scores each frame."""
    spent, map_block = [], blocks.map_block

    def timed_block(function: blocks.FrameFunction, *arguments: object) -> object:
        def timed(frame: object) -> object:
            start = time.thread_time()
            values = function(frame)
            spent.append(time.thread_time() - start)
            return values

        return map_block(timed, *arguments)

    with mock.patch.object(blocks, "map_block", timed_block), dask.config.set(scheduler="sync"):
        start = time.process_time()
        score_archive(source, store, overwrite=True)
        return time.process_time() - start, sum(spent)


def overhead(folder: Path) -> Iterator[Row]:
    clips = sorted((data_folder() / "drone-ir/videos").iterdir())
    quarters = [atrxr.open_stack(clip).image[0, : sized(200, 4)].values for clip in clips[:4]]
    large = encode(np.block([quarters[:2], quarters[2:]]), folder / "large.mp4")
    whole_and_kernels(large, folder / "clips.zarr")  # loads the kernels
    whole_clips = sized({"one clip": clips[0], "five clips": clips[::34]}, {})
    sources = whole_clips | {"640×512 video": large}
    for name, source in sources.items():
        runs = [whole_and_kernels(source, folder / "clips.zarr") for _ in range(sized(3, 1))]
        whole, kernels = sorted(runs, key=lambda run: run[0] / run[1])[len(runs) // 2]
        added, measured = 100 * (whole / kernels - 1), f"{whole:.2f} s against {kernels:.2f} s"
        what = f"Added to the kernels by reading, dask and Zarr: {name}"
        yield Row(what, added, "%", measured, at_most=20)


def cores(folder: Path) -> Iterator[Row]:
    files = aerial_files() * 2

    def score(threads: int) -> None:
        with dask.config.set(num_workers=threads):
            score_archive(files, folder / "images.zarr", overwrite=True)

    seconds = race({n: partial(score, n) for n in (1, 2)}, rounds=1)
    measured = f"{seconds[1]:.1f} s and {seconds[2]:.1f} s for {len(files)} frames"
    yield Row("Gain from a second core", seconds[1] / seconds[2], "×", measured, at_least=1.7)


def figures() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield from start_up(Path(name))
        yield from cores(Path(name))


def checks() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        yield from first_runs(Path(name))
        yield from overhead(Path(name))
