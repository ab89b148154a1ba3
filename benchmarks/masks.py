"""Evaluating masks.

CPU time for P_D, Fa, IoU and nIoU of made-up masks with two small targets, on one thread, without
intervals. Both sides read the true and the predicted masks from arrays, or from folders of PNG
files. The stack is already open, which takes one more reading of the true masks.
"""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import dask
import imagecodecs
import numpy as np
import py_irstd_metrics as peer
from scipy import ndimage

import atrxr

from .harness import Row, linked, race, sized

NAMES = "p_d", "false_pixel_rate", "pixel_iou", "niou"


def made(side: int, count: int) -> tuple[np.ndarray, ...]:
    """Images, true masks, and 8-bit probabilities that are a little off and have false alarms."""
    scene, random = atrxr.demo.scene(20, (side, side)), np.random.default_rng(0)
    truth = scene.masks > 0
    seeds = np.roll(truth, 1, axis=2) + 9.0 * (random.random(truth.shape) < 1 / side**2)
    soft = 255 * ndimage.gaussian_filter(seeds, (0, 1, 1)).clip(0, 1)
    images = random.integers(90, 110, truth.shape)
    return tuple(a.astype("uint8")[np.arange(count) % 20] for a in (images, 255 * truth, soft))


def ours(ds, predicted) -> list[float]:
    result = atrxr.evaluate(ds, predicted, threshold=0.5, resamples=0)
    return [result[name].item() for name in NAMES]


def theirs(truth, predicted) -> list[float]:
    if isinstance(truth, Path):
        truth, predicted = (
            map(imagecodecs.imread, sorted(f.iterdir())) for f in (truth, predicted)
        )
    handlers = {name: peer.IoUHandler(sample_based=name == "niou") for name in NAMES[2:]}
    pixels = peer.CMMetrics(metric_handlers=handlers)
    blobs = peer.ProbabilityDetectionAndFalseAlarmRate()
    for true, found in zip(truth, predicted, strict=True):
        planes = found / np.float32(255), true > 0
        pixels.update(*planes)
        blobs.update(*planes)
    numbers = *blobs.get().values(), *(each["binary"] for each in pixels.get().values())
    return [each.item() for each in numbers]


def compare(what: str, count: int, images, truth, predicted) -> Row:
    runners = {"ours": partial(ours, atrxr.open_stack(images, targets=truth), predicted)}
    runners["theirs"] = partial(theirs, truth, predicted)
    np.testing.assert_allclose(runners["ours"](), runners["theirs"]())
    our, their = (1e3 * s / count for s in race(runners, 2, time.process_time).values())
    measured = f"{our:.2f} ms a frame against {their:.2f} ms"
    return Row(f"Speed against PyIRSTDMetrics: {what}", their / our, measured=measured, at_least=2)


def figures() -> Iterator[Row]:
    count = sized(1000, 20)
    for side in 256, 512:
        images, truth, soft = made(side, count)
        masks, size = (soft > 127) * np.uint8(255), f"{side}×{side}"
        with dask.config.set(scheduler="synchronous"), tempfile.TemporaryDirectory() as folder:
            yield compare(f"masks of {size}", count, images, truth, masks)
            yield compare(f"probabilities of {size}", count, images, truth, soft)
            folders = [
                linked(Path(folder, name), [*map(imagecodecs.png_encode, a[:20])], count, "png")
                for name, a in {"images": images, "truth": truth, "found": masks}.items()
            ]
            yield compare(f"folders of masks of {size}", count, *folders)
