"""How well `atrxr.fit` predicts a detector's errors on clips left out, beside a plain prototype.

    python -m benchmarks._skill [SET ...] [--splits N]

Each set is fitted on every other clip and tried on the rest, both ways round, and then likewise on
random halves. The prototype is extra trees on all metrics that need no targets, at scales 3 and 9,
and for the count of errors on eight sums of the detections too. `specks` and `walkers` are made-up
targets on real ground, with a contrast filter for a detector.
"""

import argparse
import logging

import numpy as np
import pandas as pd
from scipy import ndimage, special, stats
from sklearn.ensemble import ExtraTreesRegressor

import atrxr

from ._data import with_detections
from .harness import aerial_frames, sized


def real(name):
    ds, detectors = with_detections(name)
    return ds, ds.group.values, detectors, {}


def made_up(shape, size, clips, length, most, is_fixed):
    """Warm blobs of about `size` on crops of aerial frames, and the peaks of a matched filter."""
    random, grounds = np.random.default_rng(0), aerial_frames()
    (y, x), size, images, labels, found = np.indices(shape), np.array(size), [], [], []
    for clip in range(clips):
        ground = grounds[random.integers(4 if is_fixed else len(grounds)) * (50 if is_fixed else 1)]
        gain, crowd, warmth = random.uniform([0.3, 0, 25], [0.9, most, 90])
        for frame in range(clip * length, (clip + 1) * length):
            top, left = (0, 0) if is_fixed else random.integers(np.subtract(ground.shape, shape))
            image = gain * ground[top : top + shape[0], left : left + shape[1]]
            for _ in range(1 + random.poisson(crowd)):
                (cy, cx), (h, w) = (
                    random.uniform(size, shape - size),
                    size * random.uniform(0.6, 1.4),
                )
                blob = np.exp(-(((y + 0.5 - cy) / h) ** 2 + ((x + 0.5 - cx) / w) ** 2) * 6)
                image = image + warmth * random.lognormal(0, 0.4) * blob
                labels.append((frame, cx - w / 2, cy - h / 2, w, h))
            images.append(random.normal(image, 2).clip(0, 255).astype("uint8"))
            found += [(frame, *row) for row in filtered(images[-1].astype(float), size)]
    names = ["frame", "x", "y", "w", "h"]
    ds = atrxr.open_stack(np.array(images), targets=pd.DataFrame(labels, columns=names))
    detectors = {"filter": pd.DataFrame(found, columns=[*names, "score"])}
    return ds, np.arange(len(images)) // length, detectors


def filtered(image, size):
    detail = ndimage.gaussian_filter(image, size / 4) - ndimage.gaussian_filter(image, size / 2)
    clutter = ndimage.uniform_filter(np.abs(detail), 4 * size) + 1
    score = special.expit(4 * np.log(np.maximum(detail / clutter, 1e-9) / 4))
    for y, x in np.argwhere((score == ndimage.maximum_filter(score, size)) & (score > 0.1)):
        yield x + 0.5 - size[1] / 2, y + 0.5 - size[0] / 2, size[1], size[0], score[y, x]


SETS = {
    "hit-uav": lambda: real("hit-uav"),
    "drone-ir": lambda: real("drone-ir"),
    "specks": lambda: (*made_up((160, 160), (4, 4), sized(600, 50), 1, 1, False), {"iou": 0.1}),
    "walkers": lambda: (*made_up((192, 256), (22, 9), 30, 20, 6, True), {}),
}


def metrics_of(ds):
    bare = ds.drop_vars([name for name in ds.coords if name.startswith("target")])
    scores = atrxr.score(bare.assign_coords(scale=[3, 9]), "all").isel(sensor=0).compute()
    table = np.column_stack([each.values for each in scores.values() if each.dtype.kind == "f"])
    return np.nan_to_num(table, posinf=0, neginf=0)


def sums_of(result):
    threshold, score = result.threshold.item(), result.detection_score.values
    side = np.sqrt(result.detection_height.values * result.detection_width.values)
    rows = pd.Series(score).groupby(result.detection_frame.values).indices
    sums = []
    for own in (rows.get(frame, []) for frame in result.frame.values):
        s = np.sort(score[own])[::-1]
        above, near = s[s > threshold], np.abs(s - threshold) < 0.1
        mean_side = side[own].mean() if s.size else 0
        sums.append(
            [near.sum(), *[*s, 0, 0][:2], s.size, above.size, s.sum(), above.sum(), mean_side]
        )
    return np.array(sums)


def trials(ds, clips, detector, options, metrics, splits):
    how = {"iou": 0.3, "by_class": False, **options}
    result = atrxr.evaluate(ds, detector, resamples=0, **how)
    error, sums = result.error.values[0], sums_of(result)
    hits, misses, alarms = (result[name].values[0] for name in ("hits", "misses", "false_alarms"))
    count, random = misses + alarms, np.random.default_rng(0)
    orders = [
        np.arange(clips.max() + 1),
        *(random.permutation(clips.max() + 1) for _ in range(splits)),
    ]
    for a in (order[clips] % 2 == half for order in orders for half in sized((0, 1), [0])):

        def prototype(features, outcome, a=a):
            trees = ExtraTreesRegressor(
                sized(300, 3), min_samples_leaf=5, random_state=0, n_jobs=-1
            )
            return trees.fit(features[a], outcome[a]).predict(features[~a])

        model = atrxr.fit(
            ds.isel(frame=a), detector, clip="group", threshold=result.threshold.item(), **how
        )
        out = model.predict(ds.isel(frame=~a), detector).compute()
        predictions = {
            "error: prototype": (prototype(metrics, error), error),
            "error: fit": (out.risk[0], error),
            "count: uncertainty": (sums[~a, 0], count),
            "count: prototype": (prototype(np.c_[metrics, sums], count), count),
            "count: fit": ((out.expected_misses + out.expected_false_alarms)[0], count),
        }
        predictions["count: best without ties"] = count[~a] + random.random((~a).sum()) / 2, count
        row = {name: stats.spearmanr(x, y[~a]).statistic for name, (x, y) in predictions.items()}
        estimate = model.estimate(out, clip="group").squeeze()
        for name, others in ("precision", alarms), ("recall", misses):
            measured = hits[~a].sum() / (hits + others)[~a].sum()
            row[f"{name}: bias"] = estimate[name].item() - measured
            row[f"{name}: off by"] = abs(row[f"{name}: bias"])
            low, high = (estimate[f"{name}_{end}"].item() for end in ("low", "high"))
            row[f"{name}: covered"] = low <= measured <= high
        for outcome in "error", "count":
            row[f"{outcome}: skill"] = model.skill.rho.xs((outcome, "model"), level=[1, 2]).item()
        yield row | {"unfamiliar": estimate.unfamiliar.item()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=sized(list(SETS), ["specks"]))
    parser.add_argument("--splits", type=int, default=0, help="random halvings to add")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.sets:
        ds, clips, detectors, options = SETS[name]()
        clips = np.unique(clips, return_inverse=True)[1]
        ds = ds.assign_coords(group=("frame", clips)).compute()
        metrics = metrics_of(ds)
        for size, detector in detectors.items():
            table = pd.DataFrame(trials(ds, clips, detector, options, metrics, arguments.splits))
            print(f"{name}, {size}:", table.mean().round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
