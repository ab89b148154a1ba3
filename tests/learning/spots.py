"""Made-up clips of warm squares, and a detector whose chance of finding each is known."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

import atrxr

NOISE, SIDE, PER_CLIP = 6, 64, 5


class Spots(NamedTuple):
    stack: xr.Dataset
    labels: pd.DataFrame
    """With each target's true `chance`."""
    found: pd.DataFrame


def spots(frames=150, scr=(0.3, 6), sizes=(4, 10), skill=0.0, seed=0):
    """Four targets in each frame. The log odds are 2 × (SCR − 2) + `skill`."""
    random = np.random.default_rng(seed)
    images = random.normal(80, NOISE, (frames, SIDE, SIDE))
    corners = [(frame, y, x) for frame in range(frames) for y in (8, 40) for x in (8, 40)]
    labels = pd.DataFrame(corners, columns=["frame", "y", "x"])
    labels["w"] = labels["h"] = random.integers(*sizes, len(labels))
    ratios = random.uniform(*scr, len(labels))
    for box, ratio in zip(labels.itertuples(), ratios, strict=True):
        images[box.frame, box.y : box.y + box.h, box.x : box.x + box.w] += ratio * NOISE
    stack = atrxr.open_stack(images.clip(0, 255).astype("uint8"), targets=labels, scales=3)
    chance = expit(2 * (ratios - 2) + skill)
    hits = labels[random.random(len(labels)) < chance]
    false = pd.DataFrame({"frame": random.integers(0, frames, frames), "y": 26, "x": 26})
    found = pd.concat([
        hits.assign(score=random.uniform(0.55, 1, len(hits))),
        false.assign(w=5, h=5, score=random.uniform(0.1, 0.7, frames)),
    ])  # fmt: skip
    stack = stack.assign_coords(shot=stack.frame // PER_CLIP)
    return Spots(stack, labels.assign(chance=chance), found)
