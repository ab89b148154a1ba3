"""Reading

Files are in the page cache. Folders hold the 202 HIT-UAV frames, as they come and saved again; both
readers open the folder and compute all of it on all cores. The video is real 320×256 footage, 3,000
frames of H.264 with a keyframe every 250, and both sides turn each frame into a gray array on one
thread. The archive for indexing is hard links to 1,000 copies of a small picture.
"""

import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from dask_image.imread import imread
from PIL import Image

import atrxr

from ._video import KEYFRAME_INTERVAL, encode
from .harness import Row, aerial_frames, data_folder, race

FILES = 100_000
DISTINCT_FILES = 1000
VIDEO_FRAMES = 3000


def run() -> Iterator[Row]:
    frames = aerial_frames()
    with tempfile.TemporaryDirectory() as scratch:
        yield from folders(frames, Path(scratch))
        yield from video(Path(scratch, "long.mp4"))
    for extension in ("png", "tif"):
        with tempfile.TemporaryDirectory() as scratch:
            yield indexing(frames[0, :32, :32], Path(scratch), extension)


def folders(frames: np.ndarray, scratch: Path) -> Iterator[Row]:
    noise = np.random.default_rng(0).integers(0, 8, frames.shape, np.uint16)
    deep = 7000 + 8 * frames.astype(np.uint16) + noise
    yield folder("8-bit JPEG", data_folder() / "hit-uav/JPEGImages/*.jpg")
    for kind, images, extension in (
        ("8-bit PNG", frames, "png"),
        ("16-bit PNG", deep, "png"),
        ("16-bit TIFF", deep, "tif"),
    ):
        (scratch / kind).mkdir()
        for number, image in enumerate(images):
            Image.fromarray(image).save(scratch / kind / f"{number}.{extension}")
        yield folder(kind, scratch / kind / f"*.{extension}")


def folder(kind: str, files: Path) -> Row:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        best = race(
            {
                "ours": lambda: atrxr.open_stack(files).image.values,
                "peer": lambda: imread(str(files)).compute(),
            },
            rounds=5,
        )
    what = f"Speed on a folder of {kind}, against dask-image's `imread`"
    return Row(what, best["peer"] / best["ours"], measured=both(best), at_least=2)


def video(path: Path) -> Iterator[Row]:
    clips = atrxr.open_stack(sorted(data_folder().glob("drone-ir/videos/*.mp4"))[:12])
    encode(clips.image[0, :VIDEO_FRAMES].values, path)

    def sequential(count: int) -> Callable[[], None]:
        def decode() -> None:
            with av.open(path) as container:
                container.streams.video[0].thread_count = 1
                for frame in islice(container.decode(video=0), count):
                    frame.to_ndarray(format="gray", threads=1)

        return decode

    def chunked(image: Any) -> None:
        corners = image.data.map_blocks(lambda chunk: chunk[..., :1, :1].copy())
        corners.compute(scheduler="synchronous")

    best = race(
        {"ours": lambda: chunked(atrxr.open_stack(path).image), "peer": sequential(VIDEO_FRAMES)},
        rounds=5,
    )
    what = "Time to open a long video and read it in chunks, against one sequential PyAV decode"
    yield Row(what, best["ours"] / best["peer"], measured=both(best), at_most=1.3)

    image, key = atrxr.open_stack(path).image, 8 * KEYFRAME_INTERVAL
    window = slice(key + 150, key + 200)
    best = race({"ours": lambda: chunked(image[:, window]), "peer": sequential(200)}, rounds=5)
    what = "Time for 50 frames that start 150 after a late keyframe, against decoding 200"
    yield Row(what, best["ours"] / best["peer"], measured=both(best), at_most=1)


def indexing(image: np.ndarray, scratch: Path, extension: str) -> Row:
    names = [scratch / f"frame_{number}.{extension}" for number in range(FILES)]
    for number, name in enumerate(names):
        if number < DISTINCT_FILES:
            Image.fromarray(image).save(name)
        else:
            name.hardlink_to(names[number % DISTINCT_FILES])
    start = time.perf_counter()
    atrxr.open_stack(scratch)
    seconds = time.perf_counter() - start
    return Row(f"Opening {FILES:,} {extension.upper()} files", seconds, "s", at_most=10)


def both(best: dict[str, float]) -> str:
    return f"{best['ours'] * 1e3:.0f} ms against {best['peer'] * 1e3:.0f} ms"
