"""What the benchmarks share.

An area is a module here with one or both of two functions that yield `Row`s: `figures()`, for
docs/benchmarks.md, and `checks()`, for developers alone. The page takes the title of its docstring
and the first paragraph, which gives the method of the figures.
"""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import imagecodecs
import numpy as np
import psutil

import atrxr
from atrxr.cli import main

Key = TypeVar("Key")
Size = TypeVar("Size")
TRIAL = "ATRXR_BENCHMARK_TRIAL"


class MissingDataError(Exception):
    """Ends an area early, with the reason."""


@dataclass(frozen=True)
class Row:
    """One figure, the raw measurements behind it, and its target if it has one."""

    what: str
    figure: float
    unit: str = "×"
    measured: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def amount(self) -> str:
        figure = f"{self.figure:,.0f}" if abs(self.figure) >= 100 else f"{self.figure:.3g}"
        return f"{figure} {self.unit}".rstrip()

    def __str__(self) -> str:
        target, verdict = "", ("MISSED", "met")
        if self.at_least is not None:
            target = f"≥ {self.at_least:g}: {verdict[bool(self.figure >= self.at_least)]}"
        if self.at_most is not None:
            target = f"≤ {self.at_most:g}: {verdict[bool(self.figure <= self.at_most)]}"
        return f"| {self.what} | {self.amount} | {target} | {self.measured} |"


def is_trial() -> bool:
    return bool(os.environ.get(TRIAL))


def sized(full: Size, trial: Size) -> Size:
    """Choose the size of an input: a tiny one under `--trial`."""
    return trial if is_trial() else full


def race(
    runners: Mapping[Key, Callable[[], Any]],
    rounds: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[Key, float]:
    """Each runner's best seconds, taken in turns so that noise hits all alike, after a warm-up."""
    best = dict.fromkeys(runners, math.inf)
    for turn in sized(range(rounds + 1), [1]):
        for name, runner in runners.items():
            start = clock()
            runner()
            if turn:
                best[name] = min(best[name], clock() - start)
    return best


def data_folder() -> Path:
    folder = os.environ.get("ATRXR_DATA")
    if not folder or not Path(folder).is_dir():
        raise MissingDataError("needs real thermal data: set ATRXR_DATA (see CONTRIBUTING.md)")
    return Path(folder).resolve()


def aerial_files(step: int = 1) -> list[Path]:
    """Every `step`-th of HIT-UAV's JPEG files, of 640×512."""
    return sorted((data_folder() / "hit-uav/JPEGImages").iterdir())[:: sized(step, 70)]


def aerial_frames(step: int = 1) -> np.ndarray:
    return atrxr.open_stack(aerial_files(step)).image[0].values


def peak_of(*arguments: object, **environment: str) -> tuple[float, float]:
    """Run Python with these arguments, and return its processor seconds and peak megabytes.

    A trial runs ``-c CODE`` and ``-m atrxr`` in its own process, which spares their start.
    """
    if is_trial() and (arguments[0] == "-c" or arguments[:2] == ("-m", "atrxr")):
        return _in_this_process(*map(str, arguments))
    # A process inherits its parent's peak, so a small one stands between.
    watch = (
        "import resource, subprocess, sys\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "use = resource.getrusage(resource.RUSAGE_CHILDREN)\n"
        "print(use.ru_utime + use.ru_stime, use.ru_maxrss * 1024 / 1e6)"
    )
    command = [sys.executable, "-c", watch, sys.executable, *map(str, arguments)]
    output = subprocess.check_output(command, env=os.environ | environment)
    seconds, megabytes = map(float, output.split())
    return seconds, megabytes


def _in_this_process(option: str, what: str, *arguments: str) -> tuple[float, float]:
    start = time.process_time()
    with redirect_stdout(StringIO()), mock.patch("sys.argv", [option, *arguments]):
        if option == "-c":
            exec(what, {"__name__": "__main__"})
        else:
            main(arguments, standalone_mode=False)
    return time.process_time() - start, psutil.Process().memory_info().rss / 1e6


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
    """Make a folder of `count` PNG files, flat with two discs."""
    images = atrxr.demo.scene(40, shape).masks * np.uint8(100)
    return linked(folder, [imagecodecs.png_encode(image) for image in images], count, "png")
