"""The survey's metrics.

CPU time of `score` at scale 3 on 41 HIT-UAV frames, on one thread. The peer is the tests' plain
version in NumPy, SciPy and scikit-image, on four of the frames; it is handed the segmentation, and
shares features as atrxr does. The command also prints each metric's own time.

A metric's own row is its function alone on a fresh frame, with all the features that it needs
except the segmentation. Targets are boxes of 20×12 pixels on a grid.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import atrxr
from atrxr.core.targets import BOUNDS
from atrxr.kernels.runs import as_runs
from atrxr.metrics import METRICS, Frame, Regions
from tests.metrics.plain import Plain

from .harness import Row, aerial_frames, race

DEFAULT = [name for name, entry in METRICS.items() if entry.default]
FREE = [name for name, entry in METRICS.items() if not entry.required and not entry.default]
TARGETED = [
    name
    for name, entry in METRICS.items()
    if entry.required and not entry.lacks(["targets"]) and entry.family != "classification"
]
PROBED = ["gtp_contrast", "gtp_edge_strength", "gtp_acl", "target_structure_similarity"]
SIZE = 20, 12


def corners(count: int) -> np.ndarray:
    return np.array([(20 + 48 * (i // 10), 20 + 60 * (i % 10)) for i in range(count)])


def scoring(frames: np.ndarray, metrics: Any, targets: int = 0) -> Callable[[], Any]:
    rows = [(i, *corner, *SIZE) for i in range(len(frames)) for corner in corners(targets)]
    boxes = pd.DataFrame(rows, columns=["frame", "y", "x", "h", "w"]) if targets else None
    stack = atrxr.open_stack(frames, scales=3, targets=boxes)
    return lambda: atrxr.score(stack, metrics).compute(scheduler="sync")


def alone(
    name: str, frames: np.ndarray, labels: np.ndarray, targets: int = 0
) -> Callable[[], None]:
    entry, inputs = METRICS[name], {}
    if targets:
        inputs = dict(zip(BOUNDS, [*corners(targets).T, *(corners(targets) + SIZE).T], strict=True))
    valid, axes = np.ones(frames.shape[1:], bool), [np.arange(n) for n in frames.shape[1:]]
    split = Regions.runs.fget.__wrapped__  # type: ignore[attr-defined]
    known = [{(split,): as_runs(each, int(each.max()))} for each in labels]

    def run() -> None:
        for image, features in zip(frames, known, strict=True):
            frame = Frame(image, valid, 255, *axes, inputs)
            regions = Regions(frame, 3)
            regions.features.update(features)
            entry.function(regions if "scale" in entry.dims else frame)

    return run


def plainly(names: list[str], frames: np.ndarray, labels: np.ndarray) -> Callable[[], None]:
    def run() -> None:
        for plain in map(Plain, frames, labels):
            for name in names:
                getattr(plain, name)()

    return run


def ms(runners: dict[Any, Callable[[], Any]], frames: np.ndarray, rounds: int) -> dict[Any, float]:
    seconds = race(runners, rounds, time.process_time)
    return {name: 1e3 * each / len(frames) for name, each in seconds.items()}


def segmented(frames: np.ndarray) -> np.ndarray:
    return atrxr.segment(atrxr.open_stack(frames, scales=3)).values[0, :, 0]


def default_and_added(frames: np.ndarray) -> tuple[float, float]:
    """The milliseconds of the default scores, and those that the target-free metrics add."""
    runners = {"default": scoring(frames, DEFAULT), "both": scoring(frames, DEFAULT + FREE)}
    took = ms(runners, frames, 3)
    return took["default"], took["both"] - took["default"]


def figures() -> Iterator[Row]:
    frames = aerial_frames(5)
    few = frames[::11]
    _, added = default_and_added(frames)
    peer = ms({"plain": plainly(FREE, few, segmented(few))}, few, 1)["plain"]
    what = f"Time that the {len(FREE)} further metrics that need no targets add to a frame"
    yield Row(what, added, "ms")
    yield Row("Their speed against the peer", peer / added, "×", f"{peer:.0f} ms for the peer", 5)


def checks() -> Iterator[Row]:
    frames = aerial_frames(5)
    few = frames[::11]
    labels = segmented(few)
    deep = frames * np.uint16(16) + np.random.default_rng(0).integers(0, 16, frames.shape, "u2")
    for kind, images, limit in ("8-bit", frames, 2), ("12-bit", deep, None):
        default, added = default_and_added(images)
        what = f"Metrics that need no targets against the default, {kind}"
        measured = f"{added:.1f} ms added to {default:.1f} ms"
        yield Row(what, added / default, "×", measured, at_most=limit)

    groups = {
        "target metrics without probes": [
            n for n in TARGETED if n not in (*PROBED, "clutter_area")
        ],
        "tir, tbir, scr and target_contrast": ["tir", "tbir", "scr", "target_contrast"],
        "ks_statistic and distribution_overlap": ["ks_statistic", "distribution_overlap"],
    }
    for what, names in groups.items():
        took = ms({n: scoring(frames, names, n) for n in (1, 100)}, frames, 2)
        measured = f"{took[100]:.1f} ms and {took[1]:.1f} ms"
        yield Row(f"100 targets against one: {what}", took[100] / took[1], "×", measured, at_most=5)

    for name in FREE:
        took = ms({"ours": alone(name, few, labels), "plain": plainly([name], few, labels)}, few, 1)
        yield Row(f"`{name}`", took["ours"], "ms", f"plain: {took['plain']:.1f} ms")
    for name in TARGETED:
        took = ms({n: alone(name, few, labels, n) for n in (1, 100)}, few, 1)
        yield Row(f"`{name}`, one target", took[1], "ms", f"100 targets: {took[100]:.1f} ms")
