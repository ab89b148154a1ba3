"""Ten times the size.

The newer functions and commands run on made-up inputs of a usual size and of ten times that: 100
frames of 320×256 in four H.264 files, 40,000 detections in 2,000 frames, 100,000 scores, or 1,000
cameras. Time is CPU time on one thread. Memory is the peak that `tracemalloc` sees, or a command's
resident size. The command prints each case, beside a plain baseline on the larger input.

A model, and the plot of one camera, have but one size. Peaks count as 1 MB at least.
A command's baseline is its call of the library, plus a start of Python that imports xarray, dask,
Zarr and numba. `python -m benchmarks.growth WORD...` runs the cases that have a word in their name.
"""

import inspect
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import dask

from ..harness import Row, is_trial, peak_of, sized
from .cases import COMMANDS, FUNCTIONS
from .inputs import Inputs

TIME = 12  # the most that it may grow


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Finding(NamedTuple):
    name: str
    usual: Cost
    large: Cost
    baseline: str
    baseline_seconds: float
    most_memory: float

    @property
    def time(self) -> float:
        return self.large.seconds / self.usual.seconds

    @property
    def memory(self) -> float:
        return max(self.large.megabytes, 1) / max(self.usual.megabytes, 1)

    def rows(self) -> Iterator[Row]:
        name, (usual, large) = self.name, (self.usual, self.large)
        measured = f"{usual.seconds:.3f} s to {large.seconds:.3f} s"
        yield Row(f"{name}: growth in time", self.time, "×", measured, at_most=TIME)
        measured = f"{usual.megabytes:.1f} MB to {large.megabytes:.1f} MB"
        yield Row(f"{name}: growth in memory", self.memory, "×", measured, at_most=self.most_memory)
        ratio, measured = large.seconds / self.baseline_seconds, f"{self.baseline_seconds:.3f} s"
        yield Row(f"{name}: time over {self.baseline}", ratio, "×", measured)


def bound(job: Callable[..., object], inputs: Inputs) -> Callable[[], object]:
    return partial(job, *(getattr(inputs, name) for name in inspect.signature(job).parameters))


@cache
def seconds(job: Callable[..., object], inputs: Inputs) -> float:
    """The best of as many runs as start within half a second. The usual size warms up first."""
    times: list[float] = []
    while len(times) < sized(10, 1) and (len(times) < 2 - (inputs.times > 1) or sum(times) < 0.5):
        run, start = bound(job, inputs), time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times)


@cache
def cost(job: Callable[..., object], inputs: Inputs) -> Cost:
    taken, run = seconds(job, inputs), bound(job, inputs)
    tracemalloc.start()
    if not is_trial():
        run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Cost(taken, peak / 1e6)


def function(name: str, sizes: list[Inputs]) -> Finding:
    job, baseline, memory = FUNCTIONS[name]
    usual, large = (cost(job, inputs) for inputs in sizes)
    _, plain = (seconds(baseline, inputs) for inputs in sizes)
    return Finding(name, usual, large, baseline.__doc__, plain, memory)


@cache
def start_of_python() -> float:
    return peak_of("-c", "import xarray, dask.array, zarr, numba")[0]


@cache
def whole_command(line: str, inputs: Inputs) -> Cost:
    words = [word.replace("{", "{0.").format(inputs) for word in line.split()]
    return Cost(*peak_of("-m", "atrxr", *words, DASK_SCHEDULER="synchronous"))


def command(line: str, sizes: list[Inputs]) -> Finding:
    usual, large = (whole_command(line, inputs) for inputs in sizes)
    _, call = (seconds(FUNCTIONS[COMMANDS[line]].job, inputs) for inputs in sizes)
    name = f"atrxr {line.split()[0]}"
    return Finding(name, usual, large, "Python's start and the call", start_of_python() + call, 2)


def findings(*words: str) -> Iterator[Finding]:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name, dask.config.set(scheduler="synchronous"):
        usual = Inputs(Path(name))
        sizes = [usual, usual if is_trial() else Inputs(Path(name), 10, usual)]
        for cases, measure, prefix in (FUNCTIONS, function, ""), (COMMANDS, command, "atrxr "):
            for case in cases:
                if any(word in prefix + case for word in words or [""]):
                    yield measure(case, sizes)


@cache
def every_finding() -> list[Finding]:
    return list(findings())


def figures() -> Iterator[Row]:
    found = every_finding()
    for what in "time", "memory":
        growths = {each.name: getattr(each, what) for each in found}
        worst, median = max(growths, key=growths.__getitem__), statistics.median(growths.values())
        measured = f"{worst}; the median is {median:.1f} ×"
        yield Row(f"Most growth in {what} of {len(found)} cases", growths[worst], "×", measured)
    commands = [each for each in found if each.name.startswith("atrxr ")]
    ratio, worst = max((each.large.seconds / each.baseline_seconds, each.name) for each in commands)
    what = "Most time of a command over that of Python's start and its call of the library"
    yield Row(what, ratio, "×", worst, at_most=2)


def checks() -> Iterator[Row]:
    for each in every_finding():
        yield from each.rows()
