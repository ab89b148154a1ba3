import av
import numpy as np
import pandas as pd
import pytest
from imagecodecs import imwrite

import atrxr

from ..frames import clutter

pytest.importorskip("bokeh")

NAME = "=1+1 <img src=x onerror=alert(1)> $$x^2$$"
STILLS, CLIP = 4, 40


@pytest.fixture(scope="package")
def archive(tmp_path_factory):
    """Two sensors: stills in a narrow band of 16 bits, and two clips that brighten as they run."""
    folder = tmp_path_factory.mktemp("viewer")
    (stills := folder / "stills").mkdir(), (clips := folder / "clips").mkdir()
    for seed in range(STILLS):
        image = np.random.default_rng(seed).integers(30_000, 30_040, (48, 64), "uint16")
        imwrite(stills / f"{NAME}{seed}.png", image)
    scene = (clutter(0)[:48, :64] / clutter(0).max() * 100).astype("uint8")
    for name in "a.mp4", "b.mp4":
        with av.open(clips / name, "w") as container:
            stream = container.add_stream("libx264", 10, {"g": "16"})
            stream.codec_context.height, stream.codec_context.width = scene.shape
            for number in range(CLIP):
                frame = av.VideoFrame.from_ndarray(np.roll(scene, number, 1) + 3 * number, "gray")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
    boxes = {"frame": [1, 3, 3], "label": [NAME, "car", "car"], "x": [10.5, 5, 40], "y": 20}
    pd.DataFrame(boxes).assign(w=8, h=6).to_csv(folder / "boxes.csv", index=False)
    reading = {"targets": {"still": folder / "boxes.csv"}, "scales": (3, 5)}
    sources = {"still": stills, "video": clips}
    atrxr.store.score_archive(sources, folder / "s.zarr", metrics="m2", reading=reading, p=[90, 99])
    return folder
