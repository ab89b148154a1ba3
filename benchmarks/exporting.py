"""Export of frames.

200 frames of 10 of drone-ir's videos, chosen at random, become PNG files with YOLO's labels. The
time is CPU time, from the store to the folder, against seeking and saving each frame with OpenCV.
"""

import tempfile
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import atrxr

from .harness import Row, data_folder, peak_of, race, sized


def plainly(picks: pd.DataFrame, boxes_file: Path, folder: Path) -> None:
    folder.mkdir()
    boxes = pd.read_csv(boxes_file)
    for source, frames in picks.sort_values("frame").groupby("source")["source_frame"]:
        video, name = cv2.VideoCapture(source), Path(source).stem
        own = boxes[boxes["video"] == Path(source).name].to_dict("records")
        for frame in frames:
            video.set(cv2.CAP_PROP_POS_FRAMES, frame)
            gray = cv2.cvtColor(video.read()[1], cv2.COLOR_BGR2GRAY)
            cv2.imwrite(f"{folder}/{name}_{frame}.png", gray)
            height, width = gray.shape
            lines = [
                f"0 {(b['x'] + b['w'] / 2) / width} {(b['y'] + b['h'] / 2) / height} "
                f"{b['w'] / width} {b['h'] / height}\n"
                for b in own
                if b["frame"] == frame
            ]
            (folder / f"{name}_{frame}.txt").write_text("".join(lines))


def stored(folder: Path, clips: int) -> Path:
    """A store with the videos' origins and labels. Its scores play no part."""
    data = data_folder() / "drone-ir"
    videos = sorted((data / "videos").iterdir())[::17][:clips]
    stack = atrxr.open_stack(videos, targets=data / "boxes.csv", box_origin=1, scales=3)
    scores = atrxr.score(stack, "m2")
    atrxr.write(scores.copy(data={"m2": np.zeros(scores.m2.shape)}).chunk(), folder / "scores.zarr")
    return folder / "scores.zarr"


def figures() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        store, turn = stored(folder := Path(name), sized(10, 1)), count()
        frames = atrxr.store.open_finished(store).source_frame.to_dataframe("place").reset_index()
        picks = frames.sample(sized(200, 3), random_state=0)
        boxes = data_folder() / "drone-ir/boxes.csv"
        runners = {
            "ours": lambda: atrxr.export(picks, f"{name}/{next(turn)}", format="yolo", stack=store),
            "peer": lambda: plainly(picks, boxes, folder / str(next(turn))),
        }
        seconds = race(runners, 2, time.process_time)
    measured = f"{seconds['ours']:.2f} s against {seconds['peer']:.2f} s"
    what = "Speed of `export` of frames against OpenCV"
    yield Row(what, seconds["peer"] / seconds["ours"], "×", measured, at_least=2)


def checks() -> Iterator[Row]:
    peaks = []
    for clips in 1, sized(10, 1):
        with tempfile.TemporaryDirectory() as name:
            options = "-o", f"{name}/out", "--format", "coco"
            peaks.append(peak_of("-m", "atrxr", "export", stored(Path(name), clips), *options)[1])
    measured = f"{peaks[1]:.0f} MB against {peaks[0]:.0f} MB"
    what = "Memory to export all frames of ten videos, against one"
    yield Row(what, peaks[1] / peaks[0], "×", measured, at_most=1.2)
