"""Fit the constants that `difficulty` has for crowds, and judge them on clips left out of the fit.

`_accuracy` runs this. The fit raises each set's correlation with the ranks of measured difficulty.
It also holds the estimate near the measured value, and near the lone target's where that is right.
"""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import optimize, stats

from atrxr.detect import measured_difficulty
from atrxr.metrics import Frame
from atrxr.metrics.families.difficulty import ALARMS, CROWDED, DOUBT
from atrxr.metrics.spots import cell_size, evidence, spots

from .harness import Row, sized

FOLDS, SIZE = 5, cell_size(3)
IN_USE = np.stack([CROWDED, ALARMS])
FREE = IN_USE != 0
FREE[1, -2] = False  # the power of the number of cells
Array = NDArray[np.float64]


class Sample(NamedTuple):
    name: str
    weight: float
    is_lone: bool
    rows: NDArray[np.void]
    """For each frame: `measured`, `fold`, `lone`, `sure` and `cues`."""


def sample(
    name: str, ds: xr.Dataset, clips: np.ndarray, weight: float, lone: bool = False, k: float = 1.5
) -> Sample:
    rows, measured = [], measured_difficulty(ds, k=k).values[0]
    for image, value, clip in zip(ds.image.values[0], measured, clips, strict=True):
        frame = Frame(image, np.ones(image.shape, bool), 255, *map(np.arange, image.shape))
        if np.isfinite(value) and (found := spots(frame, SIZE)):
            fold = zlib.crc32(str(clip).rpartition("/")[2].encode()) % FOLDS
            rows.append((value, fold, found.alarms, evidence(frame, SIZE), found.crowd))
    fields = [(field, float) for field in ("measured", "fold", "lone", "sure")]
    return Sample(name, weight, lone, np.array(rows, [*fields, ("cues", float, len(CROWDED))]))


def estimate(rows: NDArray[np.void], powers: Array) -> Array:
    odds, crowd = np.exp(powers @ rows["cues"].T)
    share = np.maximum(odds - DOUBT, 0) / (1 + odds)
    return rows["lone"] ** (1 - share) * crowd**share


def fit(samples: list[Sample]) -> Array:
    """The powers, searched for from none, on cues that are centred and scaled."""
    cues = np.concatenate([each.rows["cues"] for each in samples])
    middle, spread = cues.mean(0), np.r_[cues.std(0)[:-1], 1]
    ranks = [stats.zscore(stats.rankdata(each.rows["measured"])) for each in samples]

    def powers(free: Array) -> Array:
        full = np.zeros(IN_USE.shape)
        full[FREE] = free
        full = np.where(FREE, full / spread / [[1], [4]], IN_USE)
        full[:, -1] += [0, 1] - full[:, :-1] @ middle[:-1]
        return full

    def loss(free: Array) -> float:
        total, trial = 0.002 * free @ free, powers(free)
        for (_, weight, is_lone, rows), rank in zip(samples, ranks, strict=True):
            value = estimate(rows, trial)
            errors = (value - rows["measured"]) ** 2 + 6 * is_lone * (value - rows["lone"]) ** 2
            total += weight * (0.03 * errors.mean() - value @ rank / value.std() / value.size)
        return total

    limit = sized({}, {"maxiter": 1})
    return powers(optimize.minimize(loss, np.zeros(FREE.sum()), method="L-BFGS-B", options=limit).x)


def left_out(samples: list[Sample]) -> Iterator[Row]:
    """Each set's correlation, with each fifth of the clips left out of the fit in turn."""
    print("Fitted on all:", fit(samples).round(2).tolist(), "\nIn use:", IN_USE.tolist())
    fits = [
        fit([each._replace(rows=each.rows[each.rows["fold"] != fold]) for each in samples])
        for fold in range(FOLDS)
    ]
    for name, _, _, rows in samples:
        unseen = np.choose(rows["fold"].astype(int), [estimate(rows, powers) for powers in fits])
        rho, in_use, lone = (
            stats.spearmanr(rows["sure"] * -np.expm1(-alarms / 4), rows["measured"]).statistic
            for alarms in (unseen, estimate(rows, IN_USE), rows["lone"])
        )
        note = f"{len(rows)} frames; {in_use:.2f} as in use, {lone:.2f} for a lone target alone"
        yield Row(f"`difficulty` on {name}, clips left out", rho, "ρ", note)
