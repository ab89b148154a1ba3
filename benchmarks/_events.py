"""Measure `video.events` and `video.duplicates` on real footage, for docs/reviewing.md.

Run it as `python -m benchmarks._events`, with ATRXR_DATA set. The events' thresholds were chosen
on the odd clips and pictures; this script takes even ones unless it is given `odd`.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from atrxr import video
from atrxr.video.timeline import EVENTS, runs

from ._data import drone_files
from ._video import decoded
from .harness import aerial_files, sized

LENGTH = 120
FROZEN, STEP, BLANK, CUT = slice(20, 35), 55, slice(75, 80), 100
Footage = Iterator[np.ndarray]


def saved(frames: np.ndarray, path: Path, crf: int = 23) -> Path:
    options = {"crf": str(crf), "preset": "veryfast", "threads": "1"}
    with av.open(path, "w") as container:
        height, width = frames.shape[1:]
        stream = container.add_stream("libx264", 30, options, width=width, height=height)
        for image in frames.round().clip(0, 255).astype("u1"):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        container.mux(stream.encode())
    return path


def drone_clips(first: int) -> Footage:
    """Of airplanes, birds, drones and helicopters by turns, so that neighbours differ in scene."""
    files = drone_files()[first::8][:20]
    for number in range(sized(20, 1)):
        yield np.array([*islice(decoded(files[number * 7 % 20]), LENGTH)])


def pans(first: int) -> Footage:
    """A window of 320×256 that swings over an aerial picture, at up to 2 to 40 pixels a frame."""
    rng = np.random.default_rng(first)
    for path, speed in zip(aerial_files()[first::20], np.geomspace(2, 40, 10), strict=False):
        ground, angles = cv2.imread(str(path), 0), np.arange(LENGTH) * speed / 120
        centres = zip(320 + 120 * np.cos(angles), 256 + 120 * np.sin(angles), strict=True)
        frames = np.array([cv2.getRectSubPix(ground, (320, 256), at) for at in centres])
        yield frames + rng.standard_normal(frames.shape, "f4")


def planted(clip: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, dict[str, slice]]:
    frames = np.concatenate([clip[:CUT], other[CUT:]]).astype("f4")
    frames[FROZEN] = frames[FROZEN.start - 1]
    frames[STEP:] *= 0.85
    frames[BLANK] = np.random.default_rng(0).normal(90, 1, frames[BLANK].shape)
    return frames, {
        "frozen": FROZEN,
        "cut": np.s_[CUT : CUT + 1],
        "blank": BLANK,
        "gain_step": np.s_[STEP : STEP + 1],
    }


FORMS: dict[str, Callable[[np.ndarray, Path], object]] = {
    "8 bits": lambda frames, _: frames.round().clip(0, 255).astype("u1"),
    "16 bits": lambda frames, _: (7000 + frames).round().astype("u2"),
    "float": lambda frames, _: 290 + frames / 50,
    "H.264": lambda frames, folder: saved(frames, folder / "clip.mp4"),
}


def find_planted(name: str, clips: list[np.ndarray], folder: Path) -> None:
    """An event is hit if half of its frames are marked. A run of marks away from it is false."""
    for form, convert in FORMS.items():
        hits, false = Counter[str](), {event: list[int]() for event in EVENTS}
        for clip, other in zip(clips, clips[1:] + clips[:1], strict=True):
            frames, truth = planted(clip, other)
            found = video.events(convert(frames, folder)).isel(sensor=0).compute()
            for event, at in truth.items():
                marks = found[event].values
                hits[event] += marks[at].mean() >= 0.5
                false[event] += [
                    r.start for r in runs(marks) if r.stop <= at.start or r.start >= at.stop
                ]
        cells = (f"{event} {hits[event]} (false at {false[event]})" for event in EVENTS)
        print(f"{len(clips)} {name}, {form}:", *cells, sep="  ", flush=True)


def find_untouched() -> None:
    found = video.events(drone_files()[: sized(None, 1)]).isel(sensor=0).compute()
    print(found.sizes["frame"], "untouched frames")
    for event in EVENTS:
        for run in runs(found[event].values):
            part = found.isel(frame=run)
            print(event, Path(part.source.values[0]).name, *part.source_frame.values[[0, -1]])


COPIES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "re-encoded": lambda frames: frames,
    "half the size": lambda frames: np.array([cv2.resize(f, None, fx=0.5, fy=0.5) for f in frames]),
    "gain and offset": lambda frames: 0.6 * frames + 40,
    "shifted by 1%": lambda frames: np.roll(frames, (3, 3), (1, 2)),
    "shifted by 2%": lambda frames: np.roll(frames, (5, 6), (1, 2)),
}


def find_copies(name: str, clips: list[np.ndarray], folder: Path) -> None:
    """Each copy is frames 40 to 69 of a clip, changed and saved as H.264 at CRF 28."""
    originals = [clip.round().clip(0, 255).astype("u1") for clip in clips]
    for kind, change in COPIES.items():
        files = [saved(change(c[40:70]), folder / f"{n}.mp4", 28) for n, c in enumerate(originals)]
        group = video.duplicates({"old": originals, "new": files}).group.values
        old, new = group[0].reshape(-1, LENGTH)[:, 40:70], group[1, : 30 * len(files)]
        same = old == new.reshape(old.shape)
        print(f"{name}, {kind}: {same.any(1).sum()} clips, {same.mean():.1%} of frames", flush=True)


def main(first: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, footage in ("drone-ir", drone_clips), ("pans", pans):
            clips = [clip[sized(..., np.s_[:, :64, :80])] for clip in footage(first)]
            find_planted(name, clips, Path(folder))
            find_copies(name, clips, Path(folder))
    find_untouched()
    for files in drone_files()[: sized(None, 1)], aerial_files():
        found = video.duplicates(files)
        sizes = found.group.source.to_series().groupby(found.group.values[0]).nunique()
        print(f"{len(files)} files, {len(found.clips)} pairs; files in each shared group:")
        print(*sizes[sizes > 1])


if __name__ == "__main__":
    main(int("odd" in sys.argv))
