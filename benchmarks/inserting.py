"""Inserted targets and pooled thresholds.

CPU time of the whole call on frames in memory, on one thread. The peers are the same steps by hand
in NumPy and SciPy: ten blurred squares drawn at 8 times the resolution, without labels or a look
at their places; and one fixed filter of the same size, with its responses kept for a quantile.
"""

import time
import tracemalloc
from collections.abc import Iterator

import dask
import dask.array as da
import numpy as np
from scipy import ndimage

import atrxr
from atrxr import imaging

from .harness import Row, race, sized

TARGET = {"r": 2, "k": 36, "contrast": 20, "blur": 0.7}
FINE, SIDE, COUNT = 8, 15, 10


def by_hand(frames: np.ndarray) -> np.ndarray:
    result, random = frames.astype("float32"), np.random.default_rng(0)
    for frame in result:
        for y, x in random.integers(0, FINE * (np.array(frame.shape) - SIDE), (COUNT, 2)):
            fine = np.zeros((SIDE * FINE,) * 2)
            fine[6 * FINE + y % FINE :, 6 * FINE + x % FINE :][: 3 * FINE, : 3 * FINE] = 20
            fine = ndimage.gaussian_filter(fine, 0.7 * FINE).reshape(SIDE, FINE, SIDE, FINE)
            frame[y // FINE :, x // FINE :][:SIDE, :SIDE] += fine.mean((1, 3))
    return result


def pooled_by_hand(frames: np.ndarray) -> float:
    weights = np.random.default_rng(0).normal(size=(17, 17))
    whitened = (ndimage.correlate(frame.astype(float), weights) for frame in frames)
    responses = [ndimage.gaussian_filter(each, 1.2) for each in whitened]
    return np.quantile([(each - each.mean()) / each.std() for each in responses], 1 - 1e-3)


def speeds(count: int, shape: tuple[int, int]) -> Iterator[Row]:
    frames = np.random.default_rng(0).normal(100, 3, (count, *shape)).astype("uint8")
    ds = atrxr.open_stack(frames)
    runners = {
        "`insert`": lambda: imaging.insert(ds, count=COUNT, **TARGET).compute(),
        "`insert` by hand": lambda: by_hand(frames),
        "`measured_performance`": lambda: imaging.measured_performance(ds, p_f=1e-3, **TARGET),
        "`measured_performance` by hand": lambda: pooled_by_hand(frames),
    }
    seconds = race(runners, rounds=2, clock=time.process_time)
    for name in "`insert`", "`measured_performance`":
        ours, theirs = seconds[name] / count, seconds[f"{name} by hand"] / count
        what = f"Speed of {name} on {count} frames of {shape[1]}×{shape[0]} against SciPy"
        measured = f"{1e3 * ours:.1f} ms a frame against {1e3 * theirs:.1f} ms"
        yield Row(what, theirs / ours, measured=measured)


def peak(frames: int) -> float:
    noise = da.random.default_rng(0).normal(size=(frames, 64, 80), chunks=(100, -1, -1))
    tracemalloc.start()
    imaging.measured_performance(noise, p_f=1e-3, **TARGET)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most / 1e6


def figures() -> Iterator[Row]:
    with dask.config.set(scheduler="sync"):
        yield from speeds(10, (128, 160))
        yield from speeds(sized(300, 6), (128, 160))
        yield from speeds(sized(200, 6), (512, 640))


def checks() -> Iterator[Row]:
    with dask.config.set(scheduler="sync"):
        short, long = peak(sized(1000, 20)), peak(sized(10_000, 200))
    what = "Peak memory of `measured_performance` for ten times the frames"
    yield Row(what, long / short, measured=f"{long:.0f} MB against {short:.0f} MB", at_most=2)
