"""Reviewing footage.

CPU time on one thread. Footage is 5 clips of drone-ir. The plain loop decodes with PyAV, takes each
frame's mean difference from the one before, and compares their histograms in OpenCV. The search for
copies gets random signatures, a hundredth of them copies; its peer compares all pairs of 64-bit
hashes. Scores are a million random numbers in 3,000 clips.
"""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import dask
import numpy as np

import atrxr
from atrxr import video
from atrxr.video.linking import linked
from atrxr.video.signatures import LENGTH

from ._video import decoded
from .harness import Row, data_folder, race, sized
from .results import made_up


def plain_loop(files: list[Path]) -> list[tuple[float, float]]:
    changes, last = [], None
    for image in decoded(*files):
        levels = cv2.calcHist([image], [0], None, [256], [0, 256])
        if last:
            change = cv2.mean(cv2.absdiff(image, last[0]))[0]
            changes.append((change, cv2.compareHist(levels, last[1], cv2.HISTCMP_CORREL)))
        last = image, levels
    return changes


def all_pairs(hashes: np.ndarray) -> int:
    return sum(np.count_nonzero(np.bitwise_count(hashes[:n] ^ h) < 8) for n, h in enumerate(hashes))


def footage() -> Iterator[Row]:
    files = sorted((data_folder() / "drone-ir/videos").iterdir())[:: sized(34, 200)]
    stack = atrxr.open_stack(files)
    runners = {
        "decoding": lambda: sum(1 for _ in decoded(*files)),
        "the plain loop": partial(plain_loop, files),
        "events": lambda: video.events(stack).compute(),
        "duplicates": partial(video.duplicates, stack),
    }
    seconds = race(runners, 2, time.process_time)
    each = {name: f"{1e3 * value / stack.sizes['frame']:.2f} ms" for name, value in seconds.items()}
    for ours, peer in (
        ("events", "decoding"),
        ("events", "the plain loop"),
        ("duplicates", "decoding"),
    ):
        measured = f"{each[ours]} a frame against {each[peer]}"
        yield Row(
            f"Time of `{ours}` over that of {peer}", seconds[ours] / seconds[peer], "×", measured
        )


def search() -> Iterator[Row]:
    rng, seconds = np.random.default_rng(0), []
    for count in sized(10_000, 100), sized(100_000, 1000):
        signatures = rng.integers(-127, 128, (count, LENGTH), "i1")
        signatures[-count // 100 :] = signatures[: count // 100]
        runners = {
            "ours": partial(linked, signatures, np.arange(count), 0.8),
            "still": partial(
                linked, signatures[:1].repeat(count, 0), np.arange(count) // 5000, 0.8
            ),
            "peer": partial(all_pairs, rng.integers(0, 2**64, count, "u8")),
        }
        seconds.append(took := race(runners, 1, time.process_time))
        for name, kind in ("ours", "frames"), ("still", "equal frames in clips of 5,000"):
            what = f"Speed of the search for copies among {count:,} {kind}, against all pairs"
            measured = f"{took[name]:.2f} s against {took['peer']:.2f} s"
            yield Row(what, took["peer"] / took[name], "×", measured, at_least=1.5)
    growth = {name: seconds[1][name] / seconds[0][name] for name in ("ours", "peer")}
    measured = f"all pairs {growth['peer']:.0f} ×"
    yield Row(
        "The search's growth at ten times the frames", growth["ours"], "×", measured, at_most=25
    )


def tables() -> Iterator[Row]:
    scores = made_up(atrxr.score(atrxr.demo.scene(2).images["mwir"], "m2").compute())
    runners = {
        f.__name__: partial(f, scores) for f in (video.stretches, video.clips, atrxr.hardest)
    }
    seconds = race(runners, 1, time.process_time)
    for name in "stretches", "clips":
        yield Row(f"`{name}`", seconds[name], "s", f"`hardest` {seconds['hardest']:.2f} s")


def figures() -> Iterator[Row]:
    cv2.setNumThreads(1)
    with dask.config.set(scheduler="synchronous"):
        yield from tables()
        yield from search()
        yield from footage()
