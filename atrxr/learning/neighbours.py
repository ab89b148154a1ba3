"""What a table of detections holds for the frames around each one, in the same video.

Neighbours lie one to three steps away, where a step is the usual gap between the frames of the fit.
So they mean the same however densely the detector is run later.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import FRAME_DIMS
from .plain import Floats

LAGS = -1, 1, -2, 2, -3, 3
ABSENT = b"absent"
SUPPORT, CHANGE = 4, 2
MOST_RIVALS = 100  # of a neighbour's detections, the best
FILE = 2**32  # more frames than any file has


def usual_step(ds: xr.Dataset, was_run: NDArray[np.bool_]) -> int:
    """For one sensor's stack. It is 0 where no file has two frames that the detector was run on."""
    gaps = np.diff(np.unique(_positions(ds)[was_run & _is_from_file(ds)]))
    gaps = gaps[gaps < FILE // 2]
    return int(pd.Series(gaps).mode()[0]) if gaps.size else 0


def around(
    ds: xr.Dataset, rows: NDArray[np.object_], was_run: NDArray[np.bool_], steps: Sequence[int]
) -> xr.DataArray:
    """For each frame the `rows` of those at `LAGS`, or `ABSENT`. `steps` are by sensor."""
    near = np.full((*rows.shape, len(LAGS)), ABSENT, object)
    for sensor in np.flatnonzero(steps).tolist():
        own = ds.isel(sensor=sensor)
        positions, known = _positions(own), np.flatnonzero(was_run[sensor] & _is_from_file(own))
        distinct, first = np.unique(positions[known], return_index=True)
        wanted = positions[:, None] + steps[sensor] * np.array(LAGS)
        found = pd.Index(distinct).get_indexer(wanted.ravel()).reshape(wanted.shape)
        near[sensor][found >= 0] = rows[sensor, known[first][found[found >= 0]]]
    return xr.DataArray(near, dims=(*FRAME_DIMS, "lag"))


def support(boxes: Floats, others: Sequence[Floats]) -> Floats:
    """How well the neighbours bear out each box: in its place, and anywhere near it.

    A box is a centre, a height and a width. `others` are each neighbour's rows, which begin with a
    score and a box, nearest first. Both figures are given for the two nearest, and for all.
    """
    padded = np.zeros((len(others), min(max(1, *map(len, others)), MOST_RIVALS), 5), np.float32)
    for own, rows in zip(padded, others, strict=True):
        own[: len(rows)] = rows[:MOST_RIVALS, :5]
    scores, their_y, their_x, *their_sides = np.moveaxis(padded, -1, 0)
    y, x, height, width = boxes.T[..., None, None].astype(np.float32)
    area, their_area = height * width + 1, their_sides[0] * their_sides[1] + 1
    alike = scores * np.sqrt(np.minimum(area, their_area) / np.maximum(area, their_area))
    apart = ((y - their_y) ** 2 + (x - their_x) ** 2) / area
    best = np.stack([alike / (1 + apart) ** 4, alike / (1 + apart / 4)], axis=1).max(axis=-1)
    return np.hstack([best[..., :2].mean(axis=-1), best.mean(axis=-1)], dtype=float)


def change(scores: Floats, others: Sequence[Floats], threshold: float) -> Floats:
    """By how much the neighbours' confidence, and their count of detections, exceed the frame's."""
    theirs = np.concatenate([rows[:, 0] for rows in others])
    now, then = (np.array([own @ own, np.sum(own > threshold)]) for own in (scores, theirs))
    return then / len(others) - now


def _positions(ds: xr.Dataset) -> NDArray[np.int64]:
    """A number for each frame, which runs on within a file and leaps between files."""
    return pd.factorize(ds.source.values)[0].astype(np.int64) * FILE + ds.source_frame.values


def _is_from_file(ds: xr.Dataset) -> NDArray[np.bool_]:
    """An array may as well hold unrelated frames."""
    return ds.source_size.values > 0
