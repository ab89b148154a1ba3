"""Making the videos that benchmarks read."""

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
