"""Complexity scores.

Wall time of the default `score`, with its search for defects and the building of its graph, on
8-bit frames in memory and one thread; the best of three turns. The peers only cut out regions and
score nothing; MSER takes areas of 9 to 81 pixels. Aerial frames are 68 of HIT-UAV, and the 16-bit
ones the same times 200, with noise added. Streets are 100 crowded ones, shrunk. Sky and terrain is
a frame from each of the clips of drone-ir, also enlarged, which makes it smooth and MSER quick.
"AVX2" builds the kernels for `x86-64-v3` and turns off NumPy's AVX-512. The guard is Linux's
against speculative store bypass, which some containers and virtual machines force on. An older
processor gains less than such a build suggests: one run on an EPYC of the Zen 3 generation, which
has AVX2 but no AVX-512, gave 1.68, 1.52, 1.25 and 1.49 times MSER's speed in the four AVX2 rows.
"""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any
from unittest import mock

import cv2
import numpy as np
from skimage import filters, segmentation

import atrxr

from ._data import crowded, drone_files
from ._video import decoded
from .harness import Row, aerial_frames, race, sized

AVX2_ALONE = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
SET_SPECULATION, STORE_BYPASS, DISABLE = 53, 0, 4  # for prctl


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


def mser(frames: np.ndarray) -> Callable[[], Any]:
    cv2.setNumThreads(1)
    detector = cv2.MSER_create(min_area=9, max_area=81)
    return lambda: all(detector.detectRegions(frame) for frame in frames)


def kinds_of_frame() -> dict[str, np.ndarray]:
    streets = crowded().image[0, ::5].values
    skies = np.array([next(decoded(file)) for file in drone_files()])
    return {
        "aerial, 640×512": aerial_frames(3),
        "streets, 384×288": np.array(
            [cv2.resize(f, (384, 288), interpolation=cv2.INTER_AREA) for f in streets]
        ),
        "sky and terrain, 320×256": skies,
        "sky and terrain, 512×512": np.array(
            [cv2.resize(f[:, 32:288], (512, 512), interpolation=cv2.INTER_CUBIC) for f in skies]
        ),
    }


def against_mser(kinds: dict[str, np.ndarray], guard: bool) -> list[Row]:
    """The guard stays on for the rest of the process. Where it cannot be set there are no rows."""
    if guard and ctypes.CDLL(None).prctl(SET_SPECULATION, STORE_BYPASS, DISABLE, 0, 0):
        return []
    rows = []
    for kind, frames in kinds.items():
        ours, peer = ms({"ours": scoring(frames), "peer": mser(frames)}, frames).values()
        what = f"Against MSER with AVX2{' and the guard' * guard}: {kind}"
        rows.append(Row(what, peer / ours, "×", f"{ours:.2f} against {peer:.2f} ms", at_least=1.5))
    return rows


def on_an_ordinary_processor() -> Iterator[Row]:
    """A trial keeps this processor's kernels, which are compiled already."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return
    kinds = kinds_of_frame()
    with (
        mock.patch.dict(os.environ, sized(AVX2_ALONE, {})),
        ProcessPoolExecutor(1, get_context("spawn")) as fresh,
    ):
        for guard in False, True:
            yield from fresh.submit(against_mser, kinds, guard).result()


def figures() -> Iterator[Row]:
    frames = aerial_frames(3)
    runners = {
        "scale 3": scoring(frames),
        "scale 3, 16 bits": scoring(deepened(frames)),
        "scales 3, 5 and 9, the default": scoring(frames, (3, 5, 9)),
    }
    peers = {
        "OpenCV's MSER": mser(frames),
        "scikit-image's `watershed(sobel(f))`": lambda: all(
            segmentation.watershed(filters.sobel(f)).size for f in frames
        ),
    }
    took = ms(runners | peers, frames)
    for name in runners:
        yield Row(f"Time per aerial frame at {name}", took[name], "ms")
    for name, target in zip(peers, (2, 4), strict=True):
        ratio, measured = took[name] / took["scale 3"], f"{took[name]:.1f} ms for the peer"
        yield Row(f"Speed at scale 3 against {name}", ratio, "×", measured, at_least=target)
    yield from on_an_ordinary_processor()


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
