"""Fitting and predicting.

CPU time on one thread, for made-up frames in memory with about ten detections each. The time to
fit is all that `fit` takes beyond predicting the same frames, with its cross-validation.
"""

import time
from collections.abc import Iterator

import dask
import numpy as np
import pandas as pd

import atrxr

from .harness import Row, race, sized


def made(count: int, shape: tuple[int, int]):
    scene, random = atrxr.demo.scene(20, shape), np.random.default_rng(0)
    frames = np.arange(count) % 20
    ds = atrxr.open_stack(scene.images["mwir"][frames], targets=scene.masks[frames])
    top, left, bottom, right = (
        ds[f"target_{side}"].values[0, :, :1] for side in ("top", "left", "bottom", "right")
    )
    y, x = (
        np.c_[own, random.uniform(0, n - 9, (count, 9))]
        for own, n in zip((top, left), shape, strict=True)
    )
    score = np.c_[random.beta(3, 2, count), random.beta(1, 5, (count, 9))]
    columns = {
        "frame": np.arange(count)[:, None],
        "x": x,
        "y": y,
        "w": right - left,
        "h": bottom - top,
    }
    found = {name: np.broadcast_to(each, x.shape).ravel() for name, each in columns.items()}
    return ds, pd.DataFrame(found).assign(score=score.ravel())


def costs(count: int, shape: tuple[int, int]) -> Iterator[Row]:
    ds, found = made(count, shape)
    start = time.process_time()
    model = atrxr.fit(ds, found)
    fitting, few = time.process_time() - start, ds.isel(frame=slice(100))
    runners = {
        "score": lambda: atrxr.score(few).compute(),
        "risk": lambda: model.predict(few).compute(),
        "all": lambda: model.predict(few, found[found["frame"] < 100]).compute(),
    }
    each = {k: v / few.sizes["frame"] for k, v in race(runners, clock=time.process_time).items()}
    size = f"{shape[1]}×{shape[0]}"
    for name, what in ("risk", "`risk`"), ("all", "`risk` and the expected errors"):
        measured = f"{each[name] * 1e3:.1f} ms and {each['score'] * 1e3:.1f} ms a frame"
        ratio = each[name] / each["score"]
        yield Row(f"{what} over the default `score`, {size}", ratio, "×", measured, at_most=1.5)
    beyond = fitting - count * each["all"]
    yield Row(
        f"Fitting on {count:,} frames of {size}", beyond, "s", f"{fitting:.0f} s in all", at_most=30
    )


def figures() -> Iterator[Row]:
    with dask.config.set(scheduler="synchronous"):
        for shape in [(256, 320), (512, 640)][: sized(2, 1)]:
            yield from costs(sized(2000, 40), shape)
