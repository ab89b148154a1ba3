"""Video.

Processor time on one thread, from an H.264 file of a pan over a real frame, 320×256. The plain
residual registers the frames 8 and 16 away to each frame with OpenCV (corners, Lucas-Kanade and
RANSAC) and subtracts their median; it is timed without decoding, and atrxr with it.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import dask
import numpy as np

import atrxr
from atrxr import video

from ._footage import camera, film, plain_residual
from ._video import encode
from .harness import Row, aerial_frames, peak_of, race, sized

FRAMES, SAMPLE = sized(400, 40), sized(40, 4)
SHAPE, LARGE = sized((256, 320), (96, 128)), sized((512, 640), (128, 160))


def figures() -> Iterator[Row]:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name, dask.config.set(scheduler="sync"):
        frames = pan(SHAPE)
        yield against_plain(frames, Path(name))
        yield from first_look(encode(np.tile(frames, (sized(10, 1), 1, 1)), Path(name, "long.mp4")))


def checks() -> Iterator[Row]:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name, dask.config.set(scheduler="sync"):
        yield against_plain(pan(LARGE)[: FRAMES // 2], Path(name))
        yield memory(pan(SHAPE), Path(name))


def pan(shape: tuple[int, int]) -> np.ndarray:
    """To and fro, with noise."""
    picture, turns = aerial_frames(100)[0], 2 * np.pi * np.arange(40) / 40
    path = camera(lambda n: (8 * np.sin(turns[n]), 20 * np.cos(turns[n]), 0, 1), 40, picture, shape)
    frames = np.tile(film(picture, path, shape), (FRAMES // 40, 1, 1))
    frames += 2 * np.random.default_rng(0).standard_normal(frames.shape, "f4")
    return frames.round().clip(0, 255).astype("u1")


def against_plain(frames: np.ndarray, folder: Path) -> Row:
    ds = atrxr.open_stack(encode(frames, folder / "pan.mp4"))
    decoded = ds.image[0].values
    seconds = race(
        {
            "plain": lambda: [plain_residual(decoded, 16 + n) for n in range(SAMPLE)],
            "ours": lambda: video.residual(ds).image.data.map_blocks(_first).compute(),
        },
        sized(2, 1),
        time.process_time,
    )
    plain, ours = 1000 * seconds["plain"] / SAMPLE, 1000 * seconds["ours"] / len(frames)
    what = "Speed of `residual` over the plain one's, {2}×{1}".format(*frames.shape)
    return Row(what, plain / ours, measured=f"{ours:.1f} and {plain:.1f} ms a frame", at_least=2)


def _first(block: np.ndarray) -> np.ndarray:
    return block[..., :1, :1].copy()


def first_look(path: Path) -> Iterator[Row]:
    ds = atrxr.open_stack(path)
    seconds = race(
        {
            "decoding": lambda: ds.image.data.map_blocks(_first).compute(),
            "Scoring every 100th frame": lambda: atrxr.score(video.every(ds, 100)).compute(),
            "That of the residual": lambda: atrxr.score(video.residual(ds, every=100)).compute(),
        },
        sized(2, 1),
        time.process_time,
    )
    decoding = seconds.pop("decoding")
    for what, own in seconds.items():
        measured = f"{own:.2f} and {decoding:.2f} s"
        yield Row(f"{what}, over the time to decode all", own / decoding, measured=measured)


def memory(frames: np.ndarray, folder: Path) -> Row:
    peaks = []
    for copies in 2, 20:
        path = encode(np.tile(frames, (sized(copies, 1), 1, 1)), folder / f"{copies}.mp4")
        options = "--residual", "--metric", "clutter", "-o", folder / f"{copies}.zarr"
        peaks.append(peak_of("-m", "atrxr", "score", path, *options)[1])
    measured = f"{peaks[1]:.0f} and {peaks[0]:.0f} MB"
    what = "Memory of `score --residual` at ten times the length"
    return Row(what, peaks[1] / peaks[0], measured=measured, at_most=1.25)
