"""Detectors and the empirical ROC.

On HIT-UAV frames (640×512, 8 bits) in memory, at k = 1.5, in CPU time on one thread. atrxr's times
are of the whole call, in which dask also hashes and copies the frames and builds a graph.
SciPy runs the plain versions that the tests use, in float64.
OpenCV runs the same filters in its quickest form, and has no oriented median. Each side fills a new
float32 stack of responses, but for the rows marked "filter alone", which drop each response.
The ROC is of top-hat responses at 100 thresholds, by the centroid rule.
"""

import time
import tracemalloc
from collections.abc import Iterator
from functools import partial

import cv2
import dask
import dask.array as da
import numpy as np
import xarray as xr

import atrxr
from atrxr import detect
from atrxr.metrics import Frame
from tests.detect import plain

from .harness import Row, data_folder, race

BORDER = {"borderType": cv2.BORDER_REFLECT}


def mean(f: np.ndarray, size: int) -> np.ndarray:
    return cv2.boxFilter(f, cv2.CV_32F, (size, size), **BORDER)


def ring(f: np.ndarray, box=cv2.boxFilter) -> np.ndarray:
    outer, inner = (box(f, cv2.CV_32F, (size, size), **BORDER) for size in (25, 13))
    return cv2.addWeighted(outer, 625 / 456, inner, -169 / 456, 0)


def opencv_cfar(f: np.ndarray) -> np.ndarray:
    around = ring(f)
    return (mean(f, 5) - around) / (np.sqrt(abs(ring(f, cv2.sqrBoxFilter) - around**2)) + 2)


def opencv_log(f: np.ndarray) -> np.ndarray:
    smooth = cv2.getGaussianKernel(25, 3, cv2.CV_32F).ravel()
    curve = (9 - np.arange(-12, 13, dtype="f4") ** 2) * smooth / 81
    across = cv2.sepFilter2D(f, cv2.CV_32F, curve, smooth, **BORDER)
    return across + cv2.sepFilter2D(f, cv2.CV_32F, smooth, curve, **BORDER)


OPENCV = {
    "top_hat": lambda f: mean(cv2.morphologyEx(f, cv2.MORPH_TOPHAT, np.ones((17, 17), "u1")), 3),
    "log": opencv_log,
    "contrast_box": lambda f: mean(f, 7) - ring(f),
    "cfar": opencv_cfar,
}


def each(function, *stacks) -> None:
    for arguments in zip(*stacks, strict=True):
        function(*arguments)


def stacked(function, frames: np.ndarray) -> np.ndarray:
    responses = np.empty(frames.shape, np.float32)
    for response, frame in zip(responses, frames, strict=True):
        response[...] = function(frame)
    return responses


def alone(name: str, valid: np.ndarray, image: np.ndarray) -> np.ndarray:
    return detect.DETECTORS[name](Frame(image, valid, 255, *map(np.arange, image.shape)), 1.5)


def compare(what: str, ours: float, peer: str, theirs: float) -> Row:
    measured = f"{1e3 * ours:.2f} ms a frame against {1e3 * theirs:,.2f} ms"
    return Row(f"{what} against {peer}", theirs / ours, measured=measured, at_least=2)


def filters(ds: xr.Dataset) -> Iterator[Row]:
    frames = ds.image.values[0]
    few, valid = frames[::20].astype(float), np.ones(frames.shape[1:], bool)
    for name in detect.DETECTORS:
        runners = {
            "ours": lambda name=name: detect.respond(ds, name).persist(),
            "SciPy": partial(stacked, partial(getattr(plain, name), k=1.5), few),
        }
        if name in OPENCV:
            runners["OpenCV"] = partial(stacked, OPENCV[name], frames)
            runners["our filter"] = partial(each, partial(alone, name, valid), frames)
            runners["its filter"] = partial(each, OPENCV[name], frames)
        seconds = race(runners, clock=time.process_time)
        ours = seconds["ours"] / len(frames)
        yield compare(f"`{name}`", ours, "SciPy", seconds["SciPy"] / len(few))
        if name in OPENCV:
            yield compare(f"`{name}`", ours, "OpenCV", seconds["OpenCV"] / len(frames))
            ours, theirs = (seconds[f"{whose} filter"] / len(frames) for whose in ("our", "its"))
            yield compare(f"`{name}`, filter alone,", ours, "OpenCV", theirs)


def judging(ds: xr.Dataset) -> Iterator[Row]:
    from py_irstd_metrics import ProbabilityDetectionAndFalseAlarmRate

    frames, few = ds.sizes["frame"], ds.isel(frame=slice(0, None, 34))
    y, x = few.y, few.x
    inside = (few.target_top <= y) & (y < few.target_bottom)
    masks = (inside & (few.target_left <= x) & (x < few.target_right)).any("target")
    masks = masks.transpose(*few.image.dims).values[0]
    response = (detect.respond(ds) / 255).load()
    peer = ProbabilityDetectionAndFalseAlarmRate(num_bins=100)

    def roc(rule: str) -> None:
        counts = detect.count_detections(ds, response, thresholds=peer.thresholds, rule=rule)
        detect.empirical_roc(counts)

    images = few.image.values[0].astype(float)
    seconds = race(
        {
            "difficulty": lambda: detect.measured_difficulty(ds).compute(),
            "SciPy": partial(each, partial(plain.difficulty, k=1.5), images, masks),
            "centroid": partial(roc, "centroid"),
            "peak": partial(roc, "peak"),
            "peer": partial(each, peer.update, response.sel(frame=few.frame).values[0], masks),
        },
        rounds=2,
        clock=time.process_time,
    )
    ours = {name: total / frames for name, total in seconds.items()}
    theirs = {name: total / len(masks) for name, total in seconds.items()}
    yield compare("Measured difficulty", ours["difficulty"], "SciPy", theirs["SciPy"])
    yield compare("ROC", ours["centroid"], "PyIRSTDMetrics", theirs["peer"])
    yield Row("ROC by the peak rule, per frame", 1e3 * ours["peak"], "ms")


def memory(frames: int = 1_000_000) -> Row:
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


def run() -> Iterator[Row]:
    cv2.setNumThreads(1)
    folder = data_folder() / "hit-uav"
    ds = atrxr.open_stack(folder / "JPEGImages", targets=folder / "Annotations")
    ds = ds.isel(frame=slice(0, None, 3)).load()
    with dask.config.set(scheduler="sync"):
        yield from filters(ds)
        yield from judging(ds)
        yield memory()
