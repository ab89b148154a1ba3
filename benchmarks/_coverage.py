"""How often the 95% intervals of `evaluate` and `validate` hold the truth.

Run it as `python -m benchmarks._coverage`.

Clips are simulated with log-normal lengths. Each has its own clutter and one to three tracks, and
each track its own difficulty, so that a clip's frames are near copies. Two detectors see the same
difficulty, and have quirks of their own. A trial takes some of 6,000 clips, chooses its own
threshold of best F1 and summarizes them. The truth is the figure of all clips at that threshold.
Stills are independent, and their classes are uneven in size and difficulty.
"""

import numpy as np
import pandas as pd
import xarray as xr

import atrxr
from atrxr.evaluation.agreement import agreement
from atrxr.evaluation.resampling import Resampling
from atrxr.evaluation.sampling import in_runs
from atrxr.evaluation.thresholds import Choice

from .harness import sized

SKILLS = {"a": 0.0, "b": 0.3}
AT_THRESHOLD = ["recall", "precision", "f1", "false_alarms_per_frame"]
FIGURES = {"iou": ["mean_ap", "ap_50", *AT_THRESHOLD], "centroid": ["p_d"]}
TRIALS, RESAMPLES = sized(200, 1), 200


def simulated(
    clips: int, classes: int, rng: np.random.Generator
) -> tuple[xr.Dataset, dict[str, pd.DataFrame]]:
    """A stack with the coordinate `take` for its clips, and the boxes of each detector."""
    names = [f"class {number}" for number in range(classes)]
    lengths = np.ceil(rng.lognormal(2.3, 0.7, clips)).astype(int) + 3
    take = np.repeat(np.arange(clips), lengths)
    frame, lane = np.nonzero(np.arange(3) < rng.integers(1, 4, clips)[take, None])
    track, size = take[frame] * 3 + lane, len(frame)
    kinds, sides = rng.choice(names, 3 * clips), rng.uniform(8, 16, 3 * clips)
    labels = pd.DataFrame({"frame": frame, "x": 4.0 + 20 * lane, "y": 4.0})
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
        false = pd.DataFrame({"frame": at, "x": 20.0, "y": 30.0, "w": 10.0, "h": 10.0})
        false = false.assign(score=scores, **{"class": rng.choice(names, at.size)})
        boxes = pd.concat([hits[own > -0.7], false], ignore_index=True)
        found[name] = boxes.assign(score=1 / (1 + np.exp(-boxes.score)))
    images = np.broadcast_to(np.uint8(0), (take.size, 48, 64))
    return atrxr.open_stack(images, targets=labels).assign_coords(take=("frame", take)), found


def stills(
    count: int, classes: int, rng: np.random.Generator
) -> tuple[xr.Dataset, dict[str, pd.DataFrame]]:
    """As `simulated`, for independent pictures whose classes are as uneven as Zipf's law."""
    shares = 1 / np.arange(1, classes + 1)
    frame, lane = np.nonzero(rng.random((count, 6)) < rng.random((count, 1)))
    kinds = rng.choice(classes, frame.size, p=shares / shares.sum())
    labels = pd.DataFrame({"frame": frame, "x": 10.0 * lane, "y": 4.0, "w": 8.0, "h": 8.0})
    labels["class"] = [f"class {kind}" for kind in kinds]
    ease, found = rng.uniform(1, 6, classes)[kinds], {}
    for name, skill in SKILLS.items():
        scores = rng.beta(ease + skill, 2)
        hits = labels.assign(y=labels.y + rng.laplace(0, 1.2 - scores), score=scores)
        false = labels.sample(frac=2, replace=True, random_state=rng).assign(y=30.0)
        false["score"] = rng.beta(1, 4, len(false))
        found[name] = pd.concat([hits[rng.random(len(hits)) < 0.9], false], ignore_index=True)
    images = np.broadcast_to(np.uint8(0), (count, 48, 64))
    ds = atrxr.open_stack(images, targets=labels)
    return ds.assign_coords(take=("frame", np.arange(count))), found


class Truth:
    """The figures of many clips, at any threshold."""

    def __init__(self, rule: str, clips: int, classes: int = 3, made=simulated) -> None:
        ds, found = made(clips, classes, np.random.default_rng(0))
        self.result = atrxr.evaluate(ds, found, rule=rule, clip="take", resamples=0).compute()
        self.scores = _scores(self.result)

    def sample(self, count: int, rng: np.random.Generator, are_named: bool) -> xr.Dataset:
        """The outcomes of some clips, as `evaluate` would give them for those alone."""
        clips = self.result["clip"].values[0]
        is_taken = np.zeros(clips.max() + 1, bool)
        is_taken[rng.choice(is_taken.size, count, replace=False)] = True
        frames = is_taken[clips]
        rows = np.flatnonzero(frames.take(self.result.variables["detection_frame"].values))
        part = self.result.isel(frame=np.flatnonzero(frames), detection=rows)
        sizes = part["present"].values.sum(), part.sizes["frame"]
        best = [[Choice().among(*scores, *sizes)] for scores in _scores(part)]
        threshold = part.variables["threshold"].copy(data=best)
        part = part.assign(threshold=threshold, found=part.variables["found_score"] > threshold)
        if are_named:
            return part
        runs = in_runs(np.zeros(part.sizes["frame"], int))
        return part.assign_coords(
            clip=(("sensor", "frame"), [runs]), clips_are_runs=("sensor", [True])
        )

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


def _scores(result: xr.Dataset) -> list[list[np.ndarray]]:
    """Those of each detector's hits, and of its false alarms."""
    run, kind, score = (result.variables[f"detection_{n}"].values for n in ("run", "kind", "score"))
    return [[np.sort(score[(run == i) & at]) for at in (kind == 0, kind > 1)] for i in (0, 1)]


def coverage(
    truth: Truth, clips: int, trials: int, *, are_named: bool = True, resamples: int = RESAMPLES
) -> pd.Series:
    """The share of intervals that hold the truth. Clips that are not named are cut into runs."""
    rule, rng, rows = truth.result.attrs["rule"], np.random.default_rng(clips), []
    for seed in range(trials):
        part = truth.sample(clips, rng, are_named)
        result = atrxr.evaluation.summarize(part, resamples=resamples, seed=seed)
        true, row = truth.at(part["threshold"].values.ravel()), {}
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


def report(what: str, truth: Truth, counts: list[int], are_named: bool = True) -> None:
    for count in counts:
        shares = 100 * coverage(truth, count, TRIALS, are_named=are_named)
        ends = (f"{shares[name]:.0f}% ({name})" for name in (shares.idxmin(), shares.idxmax()))
        print(f"{count:,} {what}: {' to '.join(ends)}", flush=True)


def related(clips: int, between: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's clip, metric and difficulty, with this share of variance `between` clips."""
    take = np.repeat(np.arange(clips), np.ceil(rng.lognormal(3, 0.7, clips)).astype(int) + 3)
    shared = rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], clips)[take]
    own = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], take.size)
    return take, (np.sqrt(between) * shared + np.sqrt(1 - between) * own).T


def coverage_of_rho(clips: int, between: float, trials: int, *, are_named: bool = True) -> float:
    """The share of the intervals of `validate` that hold Spearman's correlation of all clips."""
    truth = 6 / np.pi * np.arcsin((0.7 * between + 0.3 * (1 - between)) / 2)
    rng, held = np.random.default_rng(clips), 0
    for seed in range(trials):
        take, (metric, difficulty) = related(clips, between, rng)
        take = take if are_named else in_runs(0 * take)
        draws = Resampling.of(take, RESAMPLES, seed, are_runs=not are_named)
        low, high = agreement(np.tile(metric, (3, 1)), difficulty, take, draws, 0.95)[1:3]
        held += low <= truth <= high
    return held / trials


if __name__ == "__main__":
    for are_named, counts in (True, [2, 3, 5, 9, 20, 50]), (False, [3, 12]):
        for count in counts:
            shares = [coverage_of_rho(count, b, TRIALS, are_named=are_named) for b in (0, 0.5, 0.9)]
            print(f"rho, {count} {'clips' if are_named else 'scenes in one video'}: {shares}")
    many = sized(6000, 200)
    clips = Truth("iou", many)
    report("clips", clips, [10, 20, 50])
    report("scenes in one video", clips, [3, 12], are_named=False)
    report("clips, by centroid", Truth("centroid", many), [10])
    report("clips in 20 classes", Truth("iou", many, 20), [200])
    for classes, counts in (3, [100, 1000]), (30, [100, 1000]):
        pictures = Truth("iou", 10 * many, classes, stills)
        report(f"stills in one folder, in {classes} classes", pictures, counts, are_named=False)
    report("stills as clips, in 30 classes", pictures, [1000])
