"""Reading.

Wall time, with files in the page cache. The video is 3,000 real frames of 320×256 in H.264, which
PyAV decodes in one pass; both sides use one thread. The boxes are random, ten to a frame; atrxr
also checks them and joins them to the frames, where pycocotools loads and indexes them.

Radiometric files are opened and read whole. The JPEGs are six real ones in turn, the SEQ repeats a
real frame of 640×512, and the PTW holds frames of 320×256. The last two are held against bare
NumPy loops, which parse nothing and keep no frame.
"""

import io
import json
import struct
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from itertools import islice
from pathlib import Path

import flyr
import numpy as np
import tifffile
import xarray as xr
from PIL import Image
from pycocotools.coco import COCO

import atrxr

from ._video import KEYFRAME_INTERVAL, decoded, encode
from .harness import Row, aerial_frames, data_folder, linked, pictures, race, sized

FILES = sized(100_000, 100)
VIDEO_FRAMES = sized(3000, 500)


def figures() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield whole_video(long_video(folder))
        yield indexing(pictures(folder / "png", (32, 32), FILES), "PNG")
        yield coco(folder)
        yield from (radiometric_jpegs(folder), sequence(folder), film(folder))


def checks() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield seeking(long_video(folder))
        Image.fromarray(aerial_frames(100)[0, :32, :32]).save(folder / "small.tif")
        contents = [(folder / "small.tif").read_bytes()] * 40
        yield indexing(linked(folder / "tif", contents, FILES, "tif"), "TIFF")
        yield long_sequence(folder)
        yield long_tiff(folder)


def long_video(folder: Path) -> Path:
    clips = atrxr.open_stack(sorted(data_folder().glob("drone-ir/videos/*.mp4"))[:12])
    return encode(clips.image[0, :VIDEO_FRAMES].values, folder / "long.mp4")


def sequential(path: Path, count: int) -> Callable[[], None]:
    return lambda: deque(islice(decoded(path), count), 0)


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


def radiometric_jpegs(folder: Path) -> Row:
    real = sorted(data_folder().glob("radiometric/flir-jpeg/*.jpg"))
    files = linked(folder / "flir", [path.read_bytes() for path in real], sized(300, 6), "jpg")
    return against(
        "Time from radiometric JPEGs to kelvin, against flyr",
        lambda: chunked(atrxr.open_stack(files, temperature=True).image),
        lambda: [flyr.unpack(str(path)).kelvin.size for path in files.iterdir()],
        0.5,
    )


def sequence(folder: Path) -> Row:
    frame, count = (data_folder() / "radiometric/frame_000000.fff").read_bytes(), sized(300, 3)
    (path := folder / "a.seq").write_bytes(frame * count)

    def plain() -> None:
        for number in range(count):
            counts = np.fromfile(path, "<u2", 640 * 512, offset=number * len(frame) + 544)
            1428 / np.log(364058 / (1.1 * counts - 500) + 1)

    return against(
        "Time from a SEQ to kelvin, against Planck's law in NumPy with the constants at hand",
        lambda: chunked(atrxr.open_stack(path, temperature=True).image),
        plain,
        None,
    )


def film(folder: Path) -> Row:
    real = (data_folder() / "radiometric/ptw/PyradiSampleLWIR.ptw").read_bytes()
    head, count, size = bytearray(real[:3476]), sized(2000, 3), 320 * 256
    struct.pack_into("<3I", head, 19, size + 508, size, count)
    struct.pack_into("<2H", head, 377, 320, 256)
    (path := folder / "a.ptw").write_bytes(head + real[3476:][: 1016 + 2 * size] * count)

    def plain() -> None:
        for number in range(count):
            np.fromfile(path, "<u2", size, offset=4492 + number * (1016 + 2 * size))

    what = "Time to read a PTW, against a loop that knows its layout"
    return against(what, lambda: chunked(atrxr.open_stack(path).image), plain, None)


def long_sequence(folder: Path) -> Row:
    """A real frame whose pixels are cut to 8×8."""
    frame = bytearray((data_folder() / "radiometric/frame_000000_le.fff").read_bytes()[:2908])
    struct.pack_into("<I", frame, 112, 160)
    struct.pack_into("<2H", frame, 2750, 8, 8)
    (path := folder / "long.seq").write_bytes(frame * FILES)
    start = time.perf_counter()
    atrxr.open_stack(path)
    return Row(f"Opening a SEQ of {FILES:,} frames", time.perf_counter() - start, "s", at_most=3)


def long_tiff(folder: Path) -> Row:
    tifffile.imwrite(path := folder / "long.tif", np.zeros((FILES, 8, 8), "u2"))
    start = time.perf_counter()
    atrxr.open_stack(path)
    return Row(f"Opening a TIFF of {FILES:,} pages", time.perf_counter() - start, "s", at_most=3)


def against(
    what: str, ours: Callable[[], object], peer: Callable[[], object], at_most: float | None
) -> Row:
    best = race({"ours": ours, "peer": peer})
    measured = f"{best['ours'] * 1e3:,.0f} ms against {best['peer'] * 1e3:,.0f} ms"
    return Row(what, best["ours"] / best["peer"], "×", measured, at_most=at_most)
