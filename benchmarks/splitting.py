"""Splits.

Every 30th frame of drone-ir is split 70/15/15 with five seeds, and the figures are the medians. The
peer is scikit-learn's StratifiedGroupKFold on the same groups, stratified by class and quartile of
difficulty, with five of seven folds for training. Growth is in CPU time on one thread, for random
frames of 32 × 32 that are each a clip.
"""

import time
import warnings
from collections.abc import Iterator
from functools import partial

import dask
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

import atrxr
from atrxr.splitting.summary import summarized

from .harness import Row, data_folder, race, sized

NAMES = ["train", "val", "test"]


def by_folds(frames: pd.DataFrame, kinds: pd.Series, seed: int) -> pd.DataFrame:
    strata = 4 * pd.factorize(kinds)[0] + pd.qcut(frames["difficulty"].fillna(0), 4, labels=False)
    folds, sets = (
        StratifiedGroupKFold(7, shuffle=True, random_state=seed),
        np.zeros(len(frames), int),
    )
    with warnings.catch_warnings(action="ignore"):  # of strata that are smaller than the folds
        for number, (_, rows) in enumerate(folds.split(frames, strata, frames["group"])):
            sets[rows] = max(number - 4, 0)
    return frames.assign(split=np.take(NAMES, sets))


def balance() -> Iterator[Row]:
    folder = data_folder() / "drone-ir"
    files = sorted((folder / "videos").iterdir())[:: sized(1, 8)]
    stack = atrxr.open_stack(files, targets=folder / "boxes.csv", box_origin=1, scales=3)
    stack = atrxr.video.every(stack, sized(30, 100)).compute()
    scores = atrxr.score(stack, "difficulty").compute()
    rows = []
    for seed in range(sized(5, 1)):
        frames = atrxr.split(scores, seed=seed, tolerance=0.05 * sized(1, 20), stack=stack).frames
        kinds = frames["clip"].str.split("_").str[1].rename("class")
        for who, own in ("ours", frames), ("peer", by_folds(frames, kinds, seed)):
            found = summarized(own, NAMES, frames["difficulty"], kinds.to_frame())
            missed = (found.sets["share"] - [0.7, 0.15, 0.15]).abs().max()
            rows.append({"who": who, "the shares": missed, **found.unlike})
    for name, (ours, peer) in pd.DataFrame(rows).groupby("who").median().items():
        measured = f"{ours:.3f} against {peer:.3f}"
        yield Row(f"Widest gap in {name}, over the peer's", ours / peer, "×", measured)


def growth() -> Iterator[Row]:
    rng, runners = np.random.default_rng(0), {}
    for count in sized(10_000, 20), sized(100_000, 200):
        images = rng.integers(0, 256, (count, 8, 8), "u1").repeat(4, 1).repeat(4, 2)
        runners[count] = partial(atrxr.split, images, by=False, clip="frame")
    few, many = race(runners, 1, time.process_time).values()
    measured = f"{many:.1f} s against {few:.1f} s"
    yield Row("Time for 100,000 frames over that for 10,000", many / few, "×", measured, at_most=25)


def figures() -> Iterator[Row]:
    with dask.config.set(scheduler="synchronous"):
        yield from balance()
        yield from growth()
