"""The figures of docs/targets.md: ``python -m benchmarks._loop [rendered] [white] [drones]``."""

import sys
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy.optimize import brentq

from atrxr import imaging
from atrxr.evaluation.resampling import Resampling
from atrxr.imaging.described import target_of
from atrxr.imaging.pooled import Pool, longest_ranges
from atrxr.imaging.pooling import pools_of
from tests.imaging import closing
from tests.imaging.test_loop import CAMERA

from ._data import drone_ir
from .harness import sized

P_F = 1 / (512 * 640 * 30 * 3600)
DRONE = {"size": 0.3, "extinction": 2e-4}
SPOT = {"k": 64, "contrast": 100, "blur": 0.7}
RATES, RANGES = sized([1e-3, 1e-4, 1e-5, 1e-6], [1e-2, 1e-3]), [1, 2, 4, 8, 16]
GOAL, SPLITS = 0.5, sized(100, 2)


def rendered() -> None:
    """At each range and noise, the contrasts that `performance` gives three rates of detection."""
    print("r, pixels, netd, delta_t, predicted, known phase, searching, its loss in range")
    worst, seed = 0.0, 0
    for r in sized([100, 300, 750, 1500, 3000], [750]):
        for netd, goal in sized([(0.02, 0.2), (0.04, 0.9), (0.08, 0.5)], [(0.04, 0.9)]):
            camera, seed = replace(CAMERA, netd=netd), seed + 1

            def miss(delta_t, camera=camera, r=r, goal=goal):
                grid = imaging.performance(camera, delta_t=delta_t, r=r, p_f=P_F, **DRONE)
                return float(grid.p_d) - goal

            delta_t = brentq(miss, 1e-3, 200, rtol=1e-4)
            target = {"r": r, "delta_t": delta_t, **DRONE}
            known, search = closing.measure(camera, P_F, sized(8, 1), seed, **target)
            ideal = imaging.performance(camera, delta_t=delta_t, p_f=P_F, goal=search, **DRONE)
            loss, worst = 1 - r / float(ideal.max_range), max(worst, abs(known - goal))
            print(
                f"{r} {625 / r:.2f} {netd} {delta_t:.3f} {goal} {known:.3f} {search:.3f} {loss:.1%}"
            )
    print(f"worst error {worst:.3f}")


def white() -> None:
    empty, r = imaging.render(CAMERA, sized(320, 12)).persist(), [1000, 1400, 1700, 2000, 2400]
    given = {"delta_t": 5, "r": r, "p_f": sized(1e-5, 1e-3), **DRONE}
    ideal = imaging.performance(CAMERA, **given)
    print(f"performance: {float(ideal.max_range):.0f} m, P_D {ideal.p_d.values.round(3)}")
    for flag in True, False:
        found = imaging.measured_performance(empty, CAMERA, known_phase=flag, **given).squeeze()
        ranges = found[["max_range", "max_range_low", "max_range_high"]].to_dataarray().values
        print(f"known_phase={flag}: {ranges.round()} m, P_D {found.p_d.values.round(3)}")


def drones() -> None:
    ds = drone_ir()
    chosen = (ds.source_frame < sized(120, 1)) & (ds.source_frame % 20 == 0)
    ds = ds.isel(frame=np.flatnonzero(chosen)).load()
    report(ds)


def report(ds: xr.Dataset) -> None:
    found = imaging.measured_performance(ds, r=RANGES, p_f=RATES, goal=GOAL, **SPOT).squeeze()
    print(dict(ds.sizes), "lowest P_F", found.lowest_p_f.values)
    print(found[["max_range", "max_range_low", "max_range_high"]].to_dataframe().filter(like="max"))
    print(found.threshold.to_pandas().round(1))
    target = target_of(ds, None, RANGES, 0, SPOT, {})
    pools = pools_of(ds, target, False, None, 2000, 0, 0)[0].values
    for p_f in RATES:
        held_out(pools[RANGES.index(4)], p_f)
        coverage(pools, p_f)


def part_of(pool: Pool, clips: np.ndarray, resamples: int) -> Pool:
    units = pool.draws.units[pool.frames]
    trials = [np.flatnonzero(units == clip) for clip in clips]
    own, trials = np.repeat(np.arange(clips.size), list(map(len, trials))), np.concatenate(trials)
    draws = replace(Resampling.of(np.arange(clips.size), resamples, 0), units=own)
    tried = np.arange(trials.size), pool.response[trials], pool.gain[trials]
    return Pool(draws, pool.passing[clips], *tried)


def held_out(pool: Pool, p_f: float) -> None:
    """Set a threshold on half of the clips, and count the alarms of the others."""
    random, ratios = np.random.default_rng(0), []
    for _ in range(SPLITS):
        halves = np.array_split(random.permutation(len(pool.passing)), 2)
        first, other = (part_of(pool, half, 0) for half in halves)
        if p_f >= first.lowest_rate():
            ratios.append(other.p_f(first.thresholds(p_f)[0])[0] / p_f)
    spread = np.percentile(ratios, [5, 50, 95]).round(2) if ratios else None
    print(f"{p_f:g}: {len(ratios)} of {SPLITS} halves support it; measured over asked {spread}")


def coverage(pools: np.ndarray, p_f: float) -> None:
    """How often the interval from half as many clips, drawn anew, holds the range from all."""

    def longest(pools):
        least = [pool.least_contrasts(pool.thresholds(p_f), GOAL) for pool in pools]
        ranges = longest_ranges(np.array(RANGES), np.array(least) / SPOT["contrast"])
        return pools[0].percentiles(ranges)

    random, count, held = np.random.default_rng(1), len(pools[0].passing), []
    for _ in range(SPLITS):
        clips = random.integers(count, size=count // 2)
        drawn = [part_of(pool, clips, 100) for pool in pools]
        if all(p_f >= pool.lowest_rate() for pool in drawn):
            _, low, high = longest(drawn)
            held.append(low <= longest(pools)[0] <= high)
    print(f"{p_f:g}: {sum(held)} of {len(held)} intervals hold the range from all clips")


if __name__ == "__main__":
    for part in rendered, white, drones:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
