"""Complexity scores.

The whole default `score`, graph building included, on every third HIT-UAV frame (640×512, 8 bits)
in memory, one thread. The peers only cut out regions and score nothing: OpenCV's MSER with areas of
9 to 81 pixels and, on ten of the frames, scikit-image's `watershed(sobel(f))`, `felzenszwalb`, and
`slic` with as many segments as atrxr finds. The 16-bit frames are the same ones times 200, with
noise in the low bits, and the floats are a seventh of those.
"""

from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
from skimage import filters, segmentation

import atrxr

from .harness import Row, aerial_frames, race


def scoring(
    frames: np.ndarray, scales: Any = 3, threads: int = 1, **options: Any
) -> Callable[[], Any]:
    stack = atrxr.open_stack(frames, scales=scales)
    how = {"scheduler": "threads", "num_workers": threads} if threads > 1 else {"scheduler": "sync"}
    return lambda: atrxr.score(stack, **options).compute(**how)


def run() -> Iterator[Row]:
    cv2.setNumThreads(1)
    archive = aerial_frames()
    frames = archive[::3].copy()
    deep = frames * np.uint16(200) + np.random.default_rng(0).integers(0, 200, frames.shape, "u2")
    mser = cv2.MSER_create(min_area=9, max_area=81)
    segments = int(scoring(frames)().n_regions.mean())
    peers = {
        "watershed": lambda f: segmentation.watershed(filters.sobel(f)),
        "slic": lambda f: segmentation.slic(f, segments, compactness=0.1, channel_axis=None),
        "felzenszwalb": lambda f: segmentation.felzenszwalb(f, channel_axis=None),
    }
    few = frames[::7]
    slow = race({name: lambda p=peer: [p(f) for f in few] for name, peer in peers.items()}, 1)
    variants = {
        "scale 5": (scoring(frames, 5), None),
        "scale 9": (scoring(frames, 9), None),
        "scale 33": (scoring(frames, 33), 3),
        "scales 3, 5 and 9": (scoring(frames, (3, 5, 9)), 2.5),
        "the same, nested": (scoring(frames, (3, 5, 9), nested=True), 1.5),
        "16-bit frames": (scoring(deep), 1.5),
        "float32 frames": (scoring(deep / np.float32(7)), None),
    }
    runners = {"ours": scoring(frames), "MSER": lambda: all(mser.detectRegions(f) for f in frames)}
    seconds = race(runners | {name: runner for name, (runner, _) in variants.items()})
    ms = {name: 1e3 * s / len(frames) for name, s in seconds.items()}
    ms |= {name: 1e3 * s / len(few) for name, s in slow.items()}

    yield Row("Time per frame at scale 3", ms["ours"], "ms", f"{segments:,} regions per frame")
    for name, target in {"MSER": 1, "watershed": 4, "slic": None, "felzenszwalb": None}.items():
        yield Row(
            f"Speed against {name}",
            ms[name] / ms["ours"],
            measured=f"{ms[name]:.1f} ms",
            at_least=target,
        )
    for name, (_, target) in variants.items():
        yield Row(
            f"Time against scale 3: {name}",
            ms[name] / ms["ours"],
            measured=f"{ms[name]:.1f} ms",
            at_most=target,
        )

    cores = race({n: scoring(archive, threads=n) for n in (1, 2)})
    measured = f"{cores[1]:.2f} s and {cores[2]:.2f} s for {len(archive)} frames"
    yield Row("Gain from a second thread", cores[1] / cores[2], measured=measured, at_least=1.7)
