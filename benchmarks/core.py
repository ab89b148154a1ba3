"""Complexity scores.

Wall time of the default `score`, graph building included, on 68 HIT-UAV frames (640×512, 8 bits) in
memory, on one thread; the best of three turns. The peers only cut out regions and score nothing;
MSER takes areas of 9 to 81 pixels. The 16-bit frames are the same times 200, with noise added.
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


def deepened(frames: np.ndarray) -> np.ndarray:
    return frames * np.uint16(200) + np.random.default_rng(0).integers(0, 200, frames.shape, "u2")


def ms(runners: dict[str, Callable[[], Any]], frames: np.ndarray) -> dict[str, float]:
    return {name: 1e3 * seconds / len(frames) for name, seconds in race(runners).items()}


def figures() -> Iterator[Row]:
    cv2.setNumThreads(1)
    frames, mser = aerial_frames(3), cv2.MSER_create(min_area=9, max_area=81)
    runners = {
        "scale 3": scoring(frames),
        "scale 3, 16 bits": scoring(deepened(frames)),
        "scales 3, 5 and 9, the default": scoring(frames, (3, 5, 9)),
    }
    peers = {
        "OpenCV's MSER": lambda: all(mser.detectRegions(f) for f in frames),
        "scikit-image's `watershed(sobel(f))`": lambda: all(
            segmentation.watershed(filters.sobel(f)).size for f in frames
        ),
    }
    took = ms(runners | peers, frames)
    for name in runners:
        yield Row(f"Time per frame at {name}", took[name], "ms")
    for name, target in zip(peers, (1, 4), strict=True):
        ratio, measured = took[name] / took["scale 3"], f"{took[name]:.1f} ms for the peer"
        yield Row(f"Speed at scale 3 against {name}", ratio, "×", measured, at_least=target)


def checks() -> Iterator[Row]:
    frames = aerial_frames(3)
    deep = deepened(frames)
    variants = {
        "scale 3": (scoring(frames), None),
        "scale 5": (scoring(frames, 5), None),
        "scale 9": (scoring(frames, 9), None),
        "scale 33": (scoring(frames, 33), 3),
        "scales 3, 5 and 9": (scoring(frames, (3, 5, 9)), 2.5),
        "the same, nested": (scoring(frames, (3, 5, 9), nested=True), 1.5),
        "16-bit frames": (scoring(deep), 1.5),
        "float32 frames": (scoring(deep / np.float32(7)), None),
    }
    took = ms({name: runner for name, (runner, _) in variants.items()}, frames)
    usual = took.pop("scale 3")
    for name, each in took.items():
        what, target = f"Time against scale 3: {name}", variants[name][1]
        yield Row(what, each / usual, "×", f"{each:.1f} ms", at_most=target)

    archive = aerial_frames()
    cores = race({n: scoring(archive, threads=n) for n in (1, 2)})
    measured = f"{cores[1]:.2f} s and {cores[2]:.2f} s for {len(archive)} frames"
    yield Row("Gain from a second thread", cores[1] / cores[2], measured=measured, at_least=1.7)
