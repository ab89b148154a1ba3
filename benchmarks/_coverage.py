"""How often the 95% intervals of `evaluate` hold the truth: `python -m benchmarks._coverage`.

Clips are simulated with log-normal lengths. Each has its own clutter and one to three tracks, and
each track its own difficulty, so that a clip's frames are near copies. Two detectors see the same
difficulty, and have quirks of their own. A trial evaluates fresh clips with default settings. The
truth is the figure of a far larger set, at the threshold of best F1 that the trial chose.
"""

import sys

import numpy as np
import pandas as pd
import xarray as xr

import atrxr

CLASSES = np.array(["person", "car", "bird"])
SKILLS = {"a": 0.0, "b": 0.3}
AT_THRESHOLD = ["recall", "precision", "f1", "false_alarms_per_frame"]
FIGURES = {"iou": ["mean_ap", "ap_50", *AT_THRESHOLD], "centroid": ["p_d"]}
CASES = [
    *((clips, "iou", True) for clips in (5, 10, 20, 50, 200)),
    *((clips, "centroid", True) for clips in (10, 50)),
    (3, "iou", False),
]


def simulated(clips: int, rng: np.random.Generator) -> tuple[xr.Dataset, dict[str, pd.DataFrame]]:
    """A stack with the coordinate `take` for its clips, and the boxes of each detector."""
    lengths = np.ceil(rng.lognormal(2.3, 0.7, clips)).astype(int) + 3
    take = np.repeat(np.arange(clips), lengths)
    frame, lane = np.nonzero(np.arange(3) < rng.integers(1, 4, clips)[take, None])
    track, size = take[frame] * 3 + lane, len(frame)
    kinds, sides = rng.choice(CLASSES, 3 * clips), rng.uniform(12, 40, 3 * clips)
    labels = pd.DataFrame({"frame": frame, "x": 20.0 + 100 * lane, "y": 20.0})
    labels = labels.assign(w=sides[track], h=sides[track], **{"class": kinds[track]})
    ease = (np.repeat(rng.normal(0, 0.8, clips), 3) + rng.normal(0, 0.6, 3 * clips))[track]
    clutter = rng.lognormal(0, 0.7, clips)

    found = {}
    for name, skill in SKILLS.items():
        own = 1 + skill + ease + rng.normal(0, 0.4, 3 * clips)[track] + rng.normal(0, 0.3, size)
        shift = rng.normal(0, 0.06, 3 * clips)[track] + rng.normal(0, 0.03, size)
        hits = labels.assign(x=labels.x + labels.w * shift * np.exp(0.6 - own / 3), score=own)
        counts = rng.poisson((clutter * rng.lognormal(0, 0.3, clips))[take])
        at = np.repeat(np.arange(take.size), counts)
        scores = rng.normal(-0.3, 0.5, clips)[take[at]] + rng.normal(0, 0.7, at.size)
        false = pd.DataFrame({"frame": at, "x": 50.0, "y": 100.0, "w": 20.0, "h": 20.0})
        false = false.assign(score=scores, **{"class": rng.choice(CLASSES, at.size)})
        boxes = pd.concat([hits[own > -0.7], false], ignore_index=True)
        found[name] = boxes.assign(score=1 / (1 + np.exp(-boxes.score)))
    images = np.broadcast_to(np.uint8(0), (take.size, 160, 320))
    return atrxr.open_stack(images, targets=labels).assign_coords(take=("frame", take)), found


class Truth:
    """The figures of many clips, at any threshold."""

    def __init__(self, rule: str, clips: int) -> None:
        ds, found = simulated(clips, np.random.default_rng(0))
        self.result = atrxr.evaluate(ds, found, rule=rule, frames=1, resamples=0).compute()
        run, kind = self.result.detection_run.values, self.result.detection_kind.values
        self.scores = [
            [
                np.sort(self.result.detection_score.values[(run == i) & at])
                for at in (kind == 0, kind > 1)
            ]
            for i in range(len(found))
        ]

    def at(self, thresholds: np.ndarray) -> dict[str, np.ndarray]:
        hits, false = np.transpose(
            [
                [each.size - np.searchsorted(each, threshold, "right") for each in scores]
                for scores, threshold in zip(self.scores, thresholds, strict=True)
            ]
        )
        targets, frames = (self.result[name].values.ravel() for name in ("targets", "frames"))
        return {
            n: self.result[n].values.ravel() for n in ("mean_ap", "ap_50") if n in self.result
        } | {
            "recall": hits / targets,
            "p_d": hits / targets,
            "precision": hits / (hits + false),
            "f1": 2 * hits / (hits + false + targets),
            "false_alarms_per_frame": false / frames,
        }


def coverage(
    truth: Truth, clips: int, trials: int, *, are_named: bool = True, resamples: int = 1000
) -> pd.Series:
    """The share of intervals that hold the truth. Clips that are not named are cut into runs."""
    rule, rng, rows = truth.result.attrs["rule"], np.random.default_rng(clips), []
    for seed in range(trials):
        ds, found = simulated(clips, rng)
        options = {"clip": "take" if are_named else None, "resamples": resamples, "seed": seed}
        result = atrxr.evaluate(ds, found, rule=rule, frames=1, **options)
        true, row = truth.at(result.threshold.values.ravel()), {}
        for name in FIGURES[rule]:
            for key, value in {
                name: true[name],
                f"{name}_difference": true[name] - true[name][0],
            }.items():
                low, high = (
                    result.variables[key + end].values.ravel() for end in ("_low", "_high")
                )
                row[key] = np.mean(((low <= value) & (value <= high))[key != name :])
        rows.append(row)
    return pd.DataFrame(rows).mean()


if __name__ == "__main__":
    truths = {rule: Truth(rule, 20_000) for rule in FIGURES}
    for clips, rule, are_named in CASES:
        shares = coverage(truths[rule], clips, int([*sys.argv, 400][1]), are_named=are_named)
        print(f"{clips} clips{'' if are_named else ' in one video'}, {rule}")
        print((100 * shares).round(1).to_string(), end="\n\n", flush=True)
