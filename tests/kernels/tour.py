"""Public calls that between them reach every kernel, on frames of awkward shapes.

`python -m tests.kernels.tour [SEEDS]` runs them against guard pages, and prints the signatures that
kernels were called with: the text of atrxr/kernels/signatures.txt. Other seeds draw other frames.
"""

import faulthandler
import sys

import dask
import numpy as np
import pandas as pd
import xarray as xr

import atrxr
from atrxr.kernels import ahead, planes
from atrxr.roc.normal import COMPILED_FROM

from ..frames import clutter
from . import guard_pages

DTYPES = ["u1", "u2", "f4", "f8"]
TARGET = {"r": [1, 3], "k": 20, "contrast": 9, "p_f": 0.01, "sigma": [0, 2], "blur": 0.6}


def ground(shape, rng):
    """Clutter with a warm patch. This and the next four give values from 0 to 255, or NaN."""
    height, width = shape
    image = clutter(rng.integers(999), shape, "f8") + 20
    image[height // 2 :, width // 2 :] += 25 * np.hanning(width - width // 2)
    return image


def flawed(shape, rng):
    """Plateaus, hot corners, a stuck row and holes."""
    height, width = shape
    image = ground(shape, rng)
    image[:, : width * 3 // 4] = image[:, : width * 3 // 4].round(-1) + 0.25
    image[[0, -1, height // 2], [0, -1, width // 4]] = 255
    image[height // 3] = 0
    image[height - height // 4 :, : width // 3] = np.nan
    return np.where(rng.random(shape) < 0.01, np.nan, image)


def noise(shape, rng):
    """As many runs, regions and peaks as a frame can have."""
    return np.indices(shape).sum(axis=0) % 2 * 100 + rng.uniform(0, 155, shape)


def ramp(shape, rng):
    """No peaks, and in some frames no slope either."""
    return np.indices(shape)[1] * rng.choice([0, 0.7, 0.7]) + 3.3


def sparse(shape, rng):
    """Few pixels with data, or none."""
    return np.where(rng.random(shape) < rng.choice([0, 0.01, 0.4]), ground(shape, rng), np.nan)


SCENES = [ground, flawed, noise, ramp, sparse]
CASES = [
    (ground, (1, 1), "u1"),
    (flawed, (2, 67), "u2"),
    (noise, (70, 1), "f4"),
    (ground, (5, 6), "f8"),
    (flawed, (16, 32), "u1"),
    (flawed, (31, 38), "u2"),
    (flawed, (43, 97), "f4"),
    (flawed, (64, 64), "f8"),
    (ground, (65, 45), "u2"),
    (noise, (48, 63), "u1"),
    (ramp, (44, 70), "f4"),
    (sparse, (50, 47), "f8"),
]


def drawn_cases(rng):
    shapes = rng.integers(1, rng.choice([12, 40, 130, 130], (12, 2))).tolist()
    return [(rng.choice(SCENES), tuple(shape), rng.choice(DTYPES)) for shape in shapes]


def stack(scene, shape, dtype, rng):
    """One frame, with targets in its corners and middle, and one that is mostly outside it."""
    values, (height, width) = scene(shape, rng), shape
    image = (np.nan_to_num(values) * (200 if dtype == "u2" else 1)).astype(dtype)
    w, h = np.minimum(rng.integers(1, 9, (2, 3)), [[width], [height]])
    x, y = (width - w) * [0, 1, 1] // [1, 2, 1], (height - h) * [0, 1, 1] // [1, 2, 1]
    boxes = pd.DataFrame({"frame": 0, "x": x, "y": y, "width": w, "height": h})
    boxes.loc[3] = 0, width - 1, height - 1, 90, 90
    further = [rng.choice([7, 11, 15])] if max(shape) > 45 else []
    ds = atrxr.open_stack(image, targets=boxes, scales=[3, 5, 9, *further])
    return ds.assign(ignore=(("y", "x"), np.isnan(values))) if np.isnan(values).any() else ds


def own_detector(frame):
    response = frame.astype(float)
    assert guard_pages.is_guarded(response)
    return response


def read_only_detector(frame):
    return np.broadcast_to(frame.astype("f4"), frame.shape)


def calls(ds, rng):
    detect, k = atrxr.detect, rng.choice([0.5, 1, 1.5])
    template = rng.random(np.minimum(rng.integers(1, 7, 2), ds.image.shape[-2:]))
    yield atrxr.score(ds, "all", edge_sigma=rng.choice([0.5, 1, 2]))
    yield atrxr.segment(ds, nested=True)
    yield atrxr.regions(ds, nested=True)
    labels = xr.DataArray(rng.integers(0, 4, ds.image.shape[-2:]), dims=("y", "x"))
    yield atrxr.score(ds, ["m2", "regional_line_contrast"], labels=labels, lines=labels)
    yield detect.respond(ds, list(detect.DETECTORS), k=k)
    yield detect.count_detections(ds, own_detector, thresholds=[-1, 20, 40, 150])
    yield detect.count_detections(ds, "top_hat", thresholds=[-1, 0, 5], k=k, rule="peak")
    yield atrxr.evaluate(ds, own_detector, threshold=40, resamples=0)
    yield atrxr.imaging.degrade(ds, r=[1, 2.3], blur=0.6, sigma=2).image
    yield detect.matched_search(ds, template, p_f=0.2, sigma=1, closing=3)
    if min(ds.image.shape[-2:]) >= 43:  # the least that they take
        yield detect.predict(ds, **TARGET)
        yield detect.implant(ds, trials=20, **TARGET)


def video_calls(rng):
    """OpenCV's work, on a panning clip with a hole, whose rows fill no whole number of vectors."""
    height, width = 8 * rng.integers(5, 9, 2) + rng.integers(1, 8, 2)
    texture = rng.uniform(0, 255, (19, 19)).repeat(4, 0).repeat(4, 1)
    for dtype in "u1", "u2":
        ds = atrxr.open_stack(np.array([texture[:height, n : n + width] for n in range(3)], dtype))
        ds = ds.assign(ignore=(ds.y < 4) & (ds.x < 6))
        yield atrxr.video.residual(ds, lag=1)
        yield atrxr.video.events(ds)


def other_calls(rng):
    scene = atrxr.demo.scene(frames=12, shape=(40, 50))
    ds = atrxr.open_stack(scene.images["mwir"], targets=scene.masks, scales=3)
    yield atrxr.validate(ds, "gray_std", "top_hat", k=1, resamples=7)
    boxed = atrxr.open_stack(scene.images, targets=scene.boxes)
    found = scene.boxes.assign(x=scene.boxes.x + 1, score=rng.random(len(scene.boxes)))
    yield atrxr.evaluate(boxed, found, resamples=7)
    scene = atrxr.demo.scene(frames=20, shape=(41, 50))
    ds = atrxr.open_stack(scene.images["mwir"], targets=scene.masks)
    model = atrxr.fit(ds, "top_hat", threshold=35)
    for rows, columns in (41, 50), (1, 1), (2, 37), (33, 1), rng.integers(1, 40, 2):
        yield model.predict(ds.isel(frame=[0, -1], y=slice(rows), x=slice(columns)), "top_hat")
    texture = rng.uniform(0, 255, (16, 23)).repeat(4, 0).repeat(4, 1)
    clip = np.array([texture[:, n : n + 88] for n in range(3)], "u1")
    yield atrxr.video.residual(clip, lag=1)
    yield atrxr.video.duplicates([clip, clip]).group
    yield atrxr.detect.clutter_covariance(clip, n=9)
    for dtype in "u1", "u2":  # windows so large that their sums outgrow 32 bits
        wide = stack(noise, (9, 12), dtype, rng)
        yield atrxr.detect.respond(wide, ["cfar", "contrast_box"], k=20)
    yield atrxr.detect.count_detections(wide, read_only_detector, thresholds=[-1, 9000])
    l = xr.DataArray(rng.uniform(0, 9, COMPILED_FROM + 3))
    yield atrxr.roc.p_d(l, 0.01)
    yield atrxr.roc.log_p_miss(l, 0.01)


def tour(seed):
    """Yield each result: of the `CASES` for seed 0, and otherwise of drawn ones."""
    rng = np.random.default_rng(seed)
    for scene, shape, dtype in drawn_cases(rng) if seed else CASES:
        print("seed", seed, scene.__name__, shape, dtype, file=sys.stderr)
        yield from calls(stack(scene, shape, dtype, rng), rng)
    yield from other_calls(rng)
    yield from video_calls(rng)


def results(side, seed):
    guard_pages.guard(side)
    for name, module in list(sys.modules.items()):
        if name.startswith("atrxr.kernels"):  # tables that were laid out for the other side
            for function in vars(module).values():
                getattr(function, "cache_clear", int)()
    return [result.compute() for result in tour(seed)]


if __name__ == "__main__":
    faulthandler.enable()
    planes.scratch = np.empty  # blocks of just the size asked for, in place of larger, kept ones
    assert "atrxr.kernels.complexity" not in sys.modules, "it has taken the real `scratch`"
    guard_pages.install()
    guard_pages.guard("after")
    made_in_a_kernel = planes.rescaled(np.ones((3, 5), np.uint8), 1, 0, 1)
    assert (made_in_a_kernel.ctypes.data + made_in_a_kernel.nbytes) % guard_pages.PAGE == 0
    with dask.config.set(scheduler="synchronous"):
        for seed in map(int, sys.argv[1:] or [0]):
            for after, before in zip(results("after", seed), results("before", seed), strict=True):
                xr.testing.assert_allclose(after, before)  # or rubbish has reached a result
    print(*ahead.reached(), sep="\n")
