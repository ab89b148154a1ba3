"""Detectors and the empirical ROC.

CPU time of the whole call on 68 HIT-UAV frames in memory, at k = 1.5, on one thread. SciPy runs the
tests' plain versions in float64, and the peers take two to four of the frames. The ROC is of
top-hat responses at 100 thresholds, by the centroid rule.
"""

import time
import tracemalloc
from collections.abc import Iterator
from functools import partial

import dask
import dask.array as da
import numpy as np
import xarray as xr
from py_irstd_metrics import ProbabilityDetectionAndFalseAlarmRate

import atrxr
from atrxr import detect
from tests.detect import plain

from .harness import Row, data_folder, race, sized


def each(function, *stacks) -> None:
    for arguments in zip(*stacks, strict=True):
        function(*arguments)


def stacked(function, frames: np.ndarray) -> np.ndarray:
    responses = np.empty(frames.shape, np.float32)
    for response, frame in zip(responses, frames, strict=True):
        response[...] = function(frame)
    return responses


def compare(what: str, ours: float, peer: str, theirs: float) -> Row:
    measured = f"{1e3 * ours:.2f} ms a frame against {1e3 * theirs:,.1f} ms"
    return Row(f"Speed of {what} against {peer}", theirs / ours, measured=measured, at_least=2)


def filters(ds: xr.Dataset) -> Iterator[Row]:
    few = ds.image.values[0, ::20].astype(float)
    for name in detect.DETECTORS:
        runners = {
            "ours": lambda name=name: detect.respond(ds, name).persist(),
            "SciPy": partial(stacked, partial(getattr(plain, name), k=1.5), few),
        }
        seconds = race(runners, clock=time.process_time)
        ours = seconds["ours"] / ds.sizes["frame"]
        yield compare(f"`{name}`", ours, "SciPy", seconds["SciPy"] / len(few))


def judging(ds: xr.Dataset) -> Iterator[Row]:
    frames, few = ds.sizes["frame"], ds.isel(frame=slice(0, None, 34))
    y, x = few.y, few.x
    inside = (few.target_top <= y) & (y < few.target_bottom)
    masks = (inside & (few.target_left <= x) & (x < few.target_right)).any("target")
    masks = masks.transpose(*few.image.dims).values[0]
    response = (detect.respond(ds) / 255).load()
    peer = ProbabilityDetectionAndFalseAlarmRate(num_bins=100)

    def roc() -> None:
        counts = detect.count_detections(ds, response, thresholds=peer.thresholds, rule="centroid")
        detect.empirical_roc(counts)

    images = few.image.values[0].astype(float)
    seconds = race(
        {
            "difficulty": lambda: detect.measured_difficulty(ds).compute(),
            "SciPy": partial(each, partial(plain.difficulty, k=1.5), images, masks),
            "roc": roc,
            "peer": partial(each, peer.update, response.sel(frame=few.frame).values[0], masks),
        },
        rounds=2,
        clock=time.process_time,
    )
    ours = {name: total / frames for name, total in seconds.items()}
    theirs = {name: total / len(masks) for name, total in seconds.items()}
    yield compare("`measured_difficulty`", ours["difficulty"], "SciPy", theirs["SciPy"])
    yield compare("the ROC", ours["roc"], "PyIRSTDMetrics", theirs["peer"])


def prediction(ds: xr.Dataset) -> Row:
    few, target = ds.isel(frame=slice(10)), {"k": 49, "contrast": 20, "p_f": 1e-3, "sigma": 2}
    runners = {
        "p_d": lambda: detect.predict(few, r=2, goal=None, **target).compute(),
        "range": lambda: detect.predict(few, r=2, **target).compute(),
    }
    seconds = race(runners, clock=time.process_time)
    ms = {name: 1e3 * total / few.sizes["frame"] for name, total in seconds.items()}
    measured = f"{ms['p_d']:.1f} ms without the longest range"
    return Row("`predict` per frame, for a target of 49 pixels", ms["range"], "ms", measured)


def memory(frames: int) -> Row:
    """Group lazy counts of many frames, with 3 targets and 100 thresholds each."""

    def ones(dtype: str, **sizes: int) -> tuple:
        shape = 1, frames, *sizes.values()
        return ("sensor", "frame", *sizes), da.ones(
            shape, dtype=dtype, chunks=(1, 1024, *shape[2:])
        )

    counts = xr.Dataset(
        {
            "detected": ones("bool", target=3, threshold=100),
            "false_alarms": ones("i4", threshold=100),
            "false_pixels": ones("i4", threshold=100),
            "present": ones("bool", target=3),
            "pixels": ones("i4"),
        },
        {"threshold": range(100), "value": ("frame", np.random.default_rng(0).random(frames))},
    )
    tracemalloc.start()
    detect.empirical_roc(counts, "value")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    what = f"Peak memory to add up the counts of {frames:,} frames in groups"
    return Row(what, peak / 1e6, "MB", f"the counts are {counts.nbytes / 1e6:,.0f} MB", at_most=200)


def figures() -> Iterator[Row]:
    folder = data_folder() / "hit-uav"
    ds = atrxr.open_stack(folder / "JPEGImages", targets=folder / "Annotations")
    ds = ds.isel(frame=slice(0, None, sized(3, 70))).load()
    with dask.config.set(scheduler="sync"):
        yield from filters(ds)
        yield from judging(ds)
        yield prediction(ds)


def checks() -> Iterator[Row]:
    with dask.config.set(scheduler="sync"):
        yield memory(sized(1_000_000, 3000))
