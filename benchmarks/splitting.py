"""Splits.

Every 30th frame of drone-ir is split 70/15/15 with five seeds, and the figures are the medians. The
peer is scikit-learn's StratifiedGroupKFold on the same groups, stratified by class and quartile of
difficulty, with five of seven folds for training. It is handed the groups, which `split` and
`check_split` spend most of their time finding. Times are CPU time on one thread. Dealing is timed
on random scores, and growth on random frames of 32 × 32 that are each a clip.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import dask
import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse import csr_array
from sklearn.model_selection import StratifiedGroupKFold

import atrxr
from atrxr.splitting.dealing import deal
from atrxr.splitting.summary import Split, summarized

from ._data import drone_ir
from .harness import Row, race, sized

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


def scored() -> tuple[xr.Dataset, xr.Dataset]:
    stack = atrxr.video.every(drone_ir(scales=3), sized(30, 100)).compute()
    return stack, atrxr.score(stack, "difficulty").compute()


def kinds_of(frames: pd.DataFrame) -> pd.Series:
    return frames["clip"].str.split("_").str[1].rename("class")


def balance(split: Callable[..., Split]) -> Iterator[Row]:
    rows = []
    for seed in range(sized(5, 1)):
        kinds = kinds_of(frames := split(seed=seed).frames)
        for who, own in ("ours", frames), ("peer", by_folds(frames, kinds, seed)):
            found = summarized(own, NAMES, frames["difficulty"], kinds.to_frame())
            missed = (found.sets["share"] - [0.7, 0.15, 0.15]).abs().max()
            rows.append({"who": who, "the shares": missed, **found.unlike})
    for name, (ours, peer) in pd.DataFrame(rows).groupby("who").median().items():
        measured = f"{ours:.3f} against {peer:.3f}"
        yield Row(f"Widest gap in {name}, over the peer's", ours / peer, "×", measured)


def speed(split: Callable[..., Split], check: Callable[..., Split]) -> Iterator[Row]:
    frames = split().frames
    runners = {
        "split": split,
        "check_split": partial(check, frames),
        "peer": partial(by_folds, frames, kinds_of(frames), 0),
    }
    seconds = race(runners, 2, time.process_time)
    beside = f"{seconds.pop('peer'):.3f} s for the peer, given the groups"
    for name, taken in seconds.items():
        yield Row(f"`{name}`, {len(frames):,} frames in memory", taken, "s", beside)


def dealing() -> Iterator[Row]:
    rng, count, clips = np.random.default_rng(0), sized(10**6, 2000), sized(3000, 200)
    groups = np.sort(rng.integers(clips, size=count))
    frames = pd.DataFrame({"group": groups, "difficulty": rng.random(count)})
    kinds = pd.Series(rng.integers(4, size=clips)[groups])

    def ours() -> None:
        held = csr_array((np.ones(count), (np.arange(count), kinds)))
        deal(groups, frames["difficulty"].to_numpy(), held, np.array([0.7, 0.15, 0.15]), 0.05, 0)

    seconds = race(
        {"ours": ours, "peer": partial(by_folds, frames, kinds, 0)}, 2, time.process_time
    )
    measured = f"{seconds['ours']:.2f} s against {seconds['peer']:.2f} s"
    what = f"Speed of dealing {count:,} frames in {clips:,} given groups, against the peer"
    yield Row(what, seconds["peer"] / seconds["ours"], "×", measured)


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
        stack, scores = scored()
        split = partial(atrxr.split, scores, tolerance=0.05 * sized(1, 20), stack=stack)
        yield from balance(split)
        yield from speed(split, partial(atrxr.check_split, data=scores, stack=stack))
        yield from dealing()
        yield from growth()
