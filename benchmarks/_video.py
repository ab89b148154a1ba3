"""Making videos, and decoding them plainly."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

KEYFRAME_INTERVAL = 250


def encode(frames: np.ndarray, path: Path, preset: str = "veryfast", crf: int = 23) -> Path:
    """Save 8-bit gray frames as H.264."""
    options = {"x264-params": f"keyint={KEYFRAME_INTERVAL}:scenecut=0:crf={crf}", "preset": preset}
    _, height, width = frames.shape
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, options, width=width, height=height)
        for image in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        container.mux(stream.encode())
    return path


def decoded(*paths: Path) -> Iterator[np.ndarray]:
    """The gray frames of files, by PyAV on one thread."""
    for path in paths:
        with av.open(path) as container:
            container.streams.video[0].thread_count = 1
            for frame in container.decode(video=0):
                yield frame.to_ndarray(format="gray", threads=1)
