"""Made-up outcomes of a detector on clips that differ strongly, for the search for slices."""

import numpy as np
import xarray as xr
from scipy import signal, special

from atrxr.core.targets import BOUNDS

FRAMES, SLOTS = ("sensor", "frame"), ("sensor", "frame", "target")


def footage(rng, clips, *, miss_rate=0.3, spread=1.5, length=40, shuffle="clip", planted=None):
    """Errors and their would-be causes both vary by clip, by track and slowly with time.

    They are drawn apart, as if whole clips had been shuffled, and `shuffle` may go further.
    `planted` gives what a Dataset's causes add to the log odds of a miss, and to the log of the
    rate of false alarms.
    """
    clip = np.repeat(
        np.arange(clips), np.ceil(length * rng.lognormal(-0.3, 0.8, clips)).astype(int)
    )
    shape = 1, clip.size, 4

    def by_clip(slots=1):
        return rng.normal(size=(1, clips, slots))[:, clip]

    def drifting(slots=1):
        return signal.lfilter([0.31], [1, -0.95], rng.normal(size=(1, clip.size, slots)), axis=1)

    area = np.exp(2 * (2.8 + 0.25 * by_clip() + 0.4 * by_clip(4) + 0.1 * drifting(4)))
    kinds = np.array(["Person", "Car", "Bicycle"], object)[np.digitize(by_clip(4), [0, 1])]
    causes = {
        "altitude": (FRAMES, rng.choice(np.arange(60, 140, 10), clips)[None, clip]),
        "night": (FRAMES, by_clip()[..., 0] > 0),
        "clutter": (FRAMES, np.exp(by_clip() + drifting())[..., 0]),
        "scr": (SLOTS, np.exp(0.7 + 0.4 * (by_clip() + by_clip(4) + drifting(4)))),
        "target_class": (SLOTS, kinds),
        "target_area": (SLOTS, area),
        "clip": (FRAMES, clip[None]),
        **dict.fromkeys(BOUNDS, (SLOTS, np.zeros(shape, int))),
    }
    result = xr.Dataset({"present": (SLOTS, by_clip(4) > -0.5)}, causes | {"sensor": ["ir"]})
    more_misses, more_alarms = planted(result) if planted else (0, 0)
    odds = special.logit(miss_rate) + spread * (by_clip() + (by_clip(4) + drifting(4)) / 2)
    odds = (xr.DataArray(odds, dims=SLOTS) + more_misses).values
    found = rng.random(shape) > special.expit(odds)
    rate = xr.DataArray(spread * (by_clip() + drifting() / 2)[..., 0] - 1, dims=FRAMES)
    alarms = rng.poisson(np.exp((rate + more_alarms).values)).astype(float)
    if shuffle != "clip":
        order = rng.permutation(clip.size)
        found, alarms = found[:, order], alarms[:, order]
    if shuffle == "target":
        found = rng.permutation(found.ravel()).reshape(shape)
    return result.assign(found=(SLOTS, found), false_alarms=(FRAMES, alarms))
