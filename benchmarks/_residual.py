"""What `residual` leaves, and how well `difficulty` ranks it: python -m benchmarks._residual"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

import atrxr
from atrxr import video

from ._data import drone_files
from ._footage import false_alarms, flight, plain_residual
from .harness import aerial_frames, data_folder, sized

LENGTH, FRAMES = 48, (0, 8, 16, 24, 32, 40)
Clip = tuple[np.ndarray, pd.DataFrame]


def flights(step: int = 5) -> Iterator[Clip]:
    """Frames, and the `x`, `y`, `w` and `h` of their targets."""
    for seed, picture in enumerate(aerial_frames(step)):
        frames, places = flight(picture, seed, LENGTH)
        y, x = places.T.round() - 2
        yield frames, pd.DataFrame({"frame": range(LENGTH), "x": x, "y": y, "w": 5, "h": 5})


def drones(step: int = 3) -> Iterator[Clip]:
    boxes = pd.read_csv(data_folder() / "drone-ir/boxes.csv")
    boxes = boxes.eval("frame = frame - 100\nx = x - 1\ny = y - 1")
    for path in drone_files()[::step]:
        own = boxes[(boxes.video == path.name) & boxes.frame.between(0, LENGTH - 1)]
        if len(own) and not own.frame.duplicated().any():
            frames = atrxr.open_stack(path).image[0, 100 : 100 + LENGTH].values
            yield frames, own[["frame", "x", "y", "w", "h"]]


def alarms(frames: np.ndarray, boxes: pd.DataFrame) -> list[list[int]]:
    """For some frames: those in the frame itself, in the plain residual, and in ours."""
    ours, counts = video.residual(frames, every=8).image[0].to_numpy(), []
    for _, (number, x, y, w, h) in boxes[boxes.frame.isin(FRAMES)].iterrows():
        number = int(number)
        images = frames[number], plain_residual(frames, number), ours[number // 8]
        box, sigma = (y, x, y + h, x + w), max(1.2, min(w, h) / 5)
        counts.append([false_alarms(image, box, sigma) for image in images])
    return counts


def main() -> None:
    for name, made in ("flights", flights), ("drone-ir", drones):
        clips = list(islice(made(), sized(None, 1)))
        counts = np.array([row for clip in clips for row in alarms(*clip)])
        means = np.expm1(np.log1p(counts).mean(axis=0)).round(2)
        print(f"{name}, {len(clips)} clips: false alarms in the frame, plain, ours: {means}")
        labels = pd.concat(b.assign(frame=b.frame + n * LENGTH) for n, (_, b) in enumerate(clips))
        ds = atrxr.open_stack([frames for frames, _ in clips], targets=labels)
        rest = video.residual(ds, every=12).compute()
        measured = atrxr.detect.measured_difficulty(rest).to_series()
        for kind, stack in ("frames", ds.sel(frame=rest.frame)), ("residual", rest):
            rho = atrxr.score(stack, "difficulty").difficulty.to_series().corr(measured, "spearman")
            print(f"  difficulty of the {kind} against that measured on the residual: {rho:.2f}")
        print(f"  over {measured.notna().sum()} frames")


if __name__ == "__main__":
    main()
