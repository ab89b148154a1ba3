"""Reading.

Wall time, with files in the page cache. The video is 3,000 real frames of 320×256 in H.264, which
PyAV decodes in one pass; both sides use one thread. The boxes are random, ten to a frame; atrxr
also checks them and joins them to the frames, where pycocotools loads and indexes them.
"""

import io
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path

import av
import numpy as np
import xarray as xr
from PIL import Image
from pycocotools.coco import COCO

import atrxr

from ._video import KEYFRAME_INTERVAL, encode
from .harness import Row, aerial_frames, data_folder, linked, pictures, race, sized

FILES = sized(100_000, 100)
VIDEO_FRAMES = sized(3000, 500)


def figures() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield whole_video(long_video(folder))
        yield indexing(pictures(folder / "png", (32, 32), FILES), "PNG")
        yield coco(folder)


def checks() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield seeking(long_video(folder))
        Image.fromarray(aerial_frames(100)[0, :32, :32]).save(folder / "small.tif")
        contents = [(folder / "small.tif").read_bytes()] * 40
        yield indexing(linked(folder / "tif", contents, FILES, "tif"), "TIFF")


def long_video(folder: Path) -> Path:
    clips = atrxr.open_stack(sorted(data_folder().glob("drone-ir/videos/*.mp4"))[:12])
    return encode(clips.image[0, :VIDEO_FRAMES].values, folder / "long.mp4")


def sequential(path: Path, count: int) -> Callable[[], None]:
    def decode() -> None:
        with av.open(path) as container:
            container.streams.video[0].thread_count = 1
            for frame in islice(container.decode(video=0), count):
                frame.to_ndarray(format="gray", threads=1)

    return decode


def chunked(image: xr.DataArray) -> None:
    corners = image.data.map_blocks(lambda chunk: chunk[..., :1, :1].copy())
    corners.compute(scheduler="synchronous")


def whole_video(path: Path) -> Row:
    ours, peer = lambda: chunked(atrxr.open_stack(path).image), sequential(path, VIDEO_FRAMES)
    return against("Time to open a video and read it in chunks, against PyAV", ours, peer, 1.3)


def seeking(path: Path) -> Row:
    image, key = atrxr.open_stack(path).image, sized(8, 1) * KEYFRAME_INTERVAL
    what = "Time for 50 frames that start 150 after a late keyframe, against decoding 200"
    return against(what, lambda: chunked(image[:, key + 150 : key + 200]), sequential(path, 200), 1)


def indexing(folder: Path, kind: str) -> Row:
    start = time.perf_counter()
    atrxr.open_stack(folder)
    return Row(f"Opening {FILES:,} {kind} files", time.perf_counter() - start, "s", at_most=10)


def coco(folder: Path) -> Row:
    frames, each = FILES // 10, 10
    stack = atrxr.open_stack(pictures(folder / "labelled", (64, 64), frames))
    boxes = np.random.default_rng(0).uniform(2, 30, (frames * each, 4)).round(2).tolist()
    labels = {
        "images": [
            {"id": n, "file_name": f"{n}.png", "width": 64, "height": 64} for n in range(frames)
        ],
        "annotations": [
            {"id": n, "image_id": n // each, "category_id": 1, "bbox": box, "area": box[2] * box[3]}
            for n, box in enumerate(boxes)
        ],
        "categories": [{"id": 1, "name": "person"}],
    }
    (path := folder / "labels.json").write_text(json.dumps(labels))
    what = f"Time of `read_boxes` for {len(boxes):,} boxes in COCO, against pycocotools"
    with redirect_stdout(io.StringIO()):
        return against(what, lambda: atrxr.io.read_boxes(path, stack), lambda: COCO(path), None)


def against(
    what: str, ours: Callable[[], object], peer: Callable[[], object], at_most: float | None
) -> Row:
    best = race({"ours": ours, "peer": peer})
    measured = f"{best['ours'] * 1e3:,.0f} ms against {best['peer'] * 1e3:,.0f} ms"
    return Row(what, best["ours"] / best["peer"], "×", measured, at_most=at_most)
