"""Awkward frames.

Each function that takes frames, at scale 3, in CPU time on one thread, in memory. Its usual time
per pixel is that on HIT-UAV frames with their labels, and the figure is its worst input's against
that. Times leave out the fixed cost of a call, which is the time for one 64×64 frame.

The inputs are real frames of 4096×4096 and 40 mixed sizes; and at 1024×1024, a flat frame,
noise of 8 and 64 bits, two ramps, rings, a spiral, counts in float32 of which 5% are NaN ("dead
pixels"), 10,000 targets of one size and 2,500 of 25 sizes. The others have one target. `validate`
takes the default metrics, and `implant` 200 trials.

float64 has eight times the bytes to hash and to filter. `target_structure_similarity`, which is
among "all", compares every target with every window of the background.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask
import numpy as np
import xarray as xr

import atrxr
from atrxr import detect
from atrxr.core.targets import BOUNDS

from .harness import Row, data_folder, sized

SIDE = sized(1024, 128)
RUNS = sized(5, 1)
TARGET = {"r": 1, "k": 9, "contrast": 20, "sigma": 1, "p_f": 0.01}
FUNCTIONS: dict[str, Callable[[xr.Dataset], Any]] = {
    "score": atrxr.score,
    'score("all"), no targets': lambda ds: atrxr.score(ds.drop_dims("target"), "all"),
    'score("all")': partial(atrxr.score, metrics="all"),
    "score(window=64)": partial(atrxr.score, window=64),
    "segment": atrxr.segment,
    "regions": atrxr.regions,
    "similarity_cdf": atrxr.similarity_cdf,
    "metric_map": partial(atrxr.metric_map, name="snr_in"),
    "metric_table": partial(atrxr.metric_table, name="region_contrast"),
    **{f'respond("{name}")': partial(detect.respond, detector=name) for name in detect.DETECTORS},
    "count_detections": partial(detect.count_detections, thresholds=np.linspace(0, 255, 100)),
    "measured_difficulty": detect.measured_difficulty,
    "matched_search": partial(detect.matched_search, template=np.ones((5, 5)), p_f=1e-3),
    "clutter_covariance": partial(detect.clutter_covariance, n=9),
    "predict": partial(detect.predict, **TARGET),
    "implant": partial(detect.implant, **TARGET, trials=200),
    "validate": partial(detect.validate, metrics=None),
}


def stack(frames: Any, boxes: Any = ((20, 20, 32, 40),)) -> xr.Dataset:
    """Frames that all have the targets `boxes`, each a top, left, bottom and right."""
    ds = atrxr.open_stack(frames, scales=3).load()
    bounds = np.broadcast_to(np.int32(boxes), (*ds.height.shape, len(boxes), 4))
    dims = (*ds.height.dims, "target")
    return ds.assign({name: (dims, bounds[..., i]) for i, name in enumerate(BOUNDS)})


def crowd(ground: np.ndarray, step: int, sizes: np.ndarray) -> xr.Dataset:
    """Bright targets `step` pixels apart, which take the `sizes` in turn."""
    corners = step * np.indices(((SIDE - 24) // step,) * 2).reshape(2, -1).T
    boxes = np.hstack([corners, corners + np.resize(sizes, corners.shape)])
    frame = ground // 2
    for top, left, bottom, right in boxes:
        frame[top:bottom, left:right] += 120
    return stack(frame, boxes)


def inputs() -> dict[str, xr.Dataset]:
    folder = data_folder() / "hit-uav"
    usual = atrxr.open_stack(folder / "JPEGImages", targets=folder / "Annotations", scales=3)
    usual = usual.isel(frame=slice(0, None, 17)).load()
    real, rng = usual.image.values[0], np.random.default_rng(0)
    y, x = np.indices((SIDE, SIDE))
    radius, angle = np.hypot(y - SIDE / 2, x - SIDE / 2), np.arctan2(y - SIDE / 2, x - SIDE / 2)
    mosaic = np.tile(np.block([list(real[:4]), list(real[4:8])]), (4, 2))[: 4 * SIDE, : 4 * SIDE]
    ground = mosaic[:SIDE, :SIDE]
    sizes = rng.integers(64, SIDE // 2 + 1, (sized(40, 2), 2))
    frames = {
        "one frame": ground[:64, :64],
        "4096×4096": mosaic,
        "mixed sizes": [real[i % len(real), :h, :w] for i, (h, w) in enumerate(sizes)],
        "flat": np.full((SIDE, SIDE), 7, np.uint8),
        "8-bit noise": rng.integers(0, 256, (SIDE, SIDE), np.uint8),
        "float64 noise": rng.normal(size=(SIDE, SIDE)),
        "ramp": x.astype(np.uint16),
        "diagonal ramp": (x + y).astype(np.uint16),
        "rings": (127 + 120 * np.sin(radius / 2)).astype(np.uint8),
        "spiral": (127 + 120 * np.sin(radius / 2 + angle)).astype(np.uint8),
        "dead pixels": np.where(rng.random(y.shape) < 0.05, np.nan, ground).astype("f4"),
    }
    return {name: stack(each) for name, each in frames.items()} | {
        "usual": usual.isel(frame=slice(sized(12, 1))),
        "10,000 targets": crowd(ground, 10, np.array([4, 4])),
        "2,500 targets": crowd(ground, 20, 3 + np.indices((5, 5)).reshape(2, -1).T),
    }


def seconds(function: Callable[[xr.Dataset], Any], ds: xr.Dataset, runs: int = RUNS) -> float:
    """The best of some runs: two, and as many more as start within a third of a second."""
    times: list[float] = []
    while len(times) < runs and (len(times) < 2 or sum(times) < 1 / 3):
        start = time.process_time()
        with dask.config.set(scheduler="sync"):
            dask.compute(function(ds))
        times.append(time.process_time() - start)
    return min(times)


def repeated(ds: xr.Dataset, least: int) -> xr.Dataset:
    """The frames over and over, until there are at `least` so many."""
    frames = np.arange(max(least, ds.frame.size))
    return ds.isel(frame=frames % ds.frame.size).assign_coords(frame=frames)


def sweep(name: str, stacks: dict[str, xr.Dataset]) -> tuple[float, dict[str, float]]:
    """A function's fixed seconds, and its nanoseconds per pixel on each input."""
    function = FUNCTIONS[name]
    if name == "validate":  # it needs five frames
        stacks = {k: repeated(ds, 5) for k, ds in stacks.items()}
    noise = np.random.default_rng(0).integers(0, 2**16, (5, 64, 64))
    holed = np.where(noise > 99, noise / 7, np.nan)
    for frames in sized([noise.astype("u1"), noise.astype("u2"), holed.astype("f4"), holed], []):
        seconds(function, stack(frames), 1)  # load the kernels for each type
    times = {case: seconds(function, ds) for case, ds in stacks.items()}
    fixed, pixels = times.pop("one frame"), {k: ds.height * ds.width for k, ds in stacks.items()}
    return fixed, {k: 1e9 * (t - fixed) / int(pixels[k].sum()) for k, t in times.items()}


def checks() -> Iterator[Row]:
    stacks = inputs()
    cases = sized([*stacks], ["one frame", "usual", "dead pixels"])
    stacks = {case: stacks[case] for case in cases}
    for name in FUNCTIONS:
        fixed, ns = sweep(name, stacks)
        usual, worst = ns["usual"], max(ns, key=ns.__getitem__)
        measured = f"{worst}; usually {usual:.3g} ns a pixel, and {1e3 * fixed:.0f} ms a call"
        yield Row(f"`{name}`", ns[worst] / usual, measured=measured, at_most=5)
