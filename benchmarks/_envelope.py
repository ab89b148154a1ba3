"""Measure envelopes on real detections: ``python -m benchmarks._envelope``.

The areas under the ROC are from five folds by clip. For the rest, an envelope is fitted on every
other clip and tried on the remaining ones, and then the other way round.
"""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

import atrxr
from atrxr.core.engine import sweep
from atrxr.learning.envelope import Envelope
from atrxr.learning.envelope_measures import target_call

from ._data import with_detections
from .harness import sized

LOST = 0.1  # the share of its hits that the worse detector loses


def splits(ds: xr.Dataset) -> dict[str, xr.DataArray]:
    """Values of targets or frames, at whose median a set is cut in two."""
    scores = atrxr.score(ds, ["pixels_on_target", "scr", "difficulty"]).squeeze("scale").compute()
    of_clips = scores.scr.mean("target").groupby("group").mean()
    return {
        "size": scores.pixels_on_target,
        "SCR": scores.scr,
        "difficulty": scores.difficulty,
        "clips, by mean SCR": of_clips.sel(group=ds.group),
    } | ({"altitude": ds.altitude} if "altitude" in ds.coords else {})


def compared(
    envelope: Envelope, ds: xr.Dataset, result: xr.Dataset, values: xr.DataArray
) -> dict[str, float]:
    """The gaps from the hard to the easy part, also if the detector is made worse on the latter."""
    values = values.reset_coords(drop=True).sel(frame=ds.frame)
    result = result[["found", "present", "misses"]].sel(frame=ds.frame).compute()
    is_high = values > values.median()
    parts = [result.assign(present=result.present & side) for side in (is_high, ~is_high)]
    hard, easy = sorted(parts, key=lambda part: part.found.where(part.present).mean())
    kept = np.random.default_rng(0).random(easy.found.shape) > LOST
    worse = easy.assign(found=easy.found & kept)
    table = envelope.adjust({"hard": (ds, hard), "easy": (ds, easy), "worse": (ds, worse)})
    raw, gaps = (table.recall - table.recall[0]).values, table.adjusted_recall_difference.values
    figures = {"raw": raw[1], "adjusted": gaps[1], "worse, raw": raw[2], "worse, adjusted": gaps[2]}
    return figures | {"overlap": table.overlap.values[1]}


def foreseen(
    envelope: Envelope, ds: xr.Dataset, result: xr.Dataset
) -> Iterator[tuple[float, bool]]:
    """For sets of about ten clips: the error of the expected recall, and whether it is covered."""
    clips = pd.factorize(ds.group.values)[0]
    for part in range(count := sized(clips.max() // 10, 1)):
        some = ds.isel(frame=clips % count == part)
        counts = result[["hits", "misses"]].sel(frame=some.frame).sum()
        true, told = (
            counts.hits / (counts.hits + counts.misses),
            envelope.recall(some, clip="group"),
        )
        yield abs(told.recall - true).item(), bool(told.recall_low <= true <= told.recall_high)


def main() -> None:
    logging.getLogger("atrxr").setLevel(logging.ERROR)
    for title in sized(["hit-uav", "drone-ir"], ["hit-uav"]):
        ds, detectors = with_detections(title, scales=3)
        if title == "hit-uav":
            altitudes = [int(flight.split("_")[1]) for flight in ds.group.values]
            ds = ds.assign_coords(altitude=("frame", altitudes))
        call, inputs = target_call(ds)
        measures, cuts = sweep(ds, [call], inputs).target_measures.compute(), splits(ds)
        is_odd = pd.factorize(ds.group.values)[0] % 2 == 1
        for name, boxes in detectors.items():
            result = atrxr.evaluate(ds, boxes, iou=0.3, by_class=False, clip="group", resamples=0)
            print(f"\n{title}, {name}: {Envelope.fit(measures, result)}")
            rows, recalls = [], []
            for side in is_odd, ~is_odd:
                envelope = Envelope.fit(measures.isel(frame=side), result.isel(frame=side))
                assert envelope
                rest = envelope.predict(ds.isel(frame=~side)).compute()
                rows += [
                    {"split": k} | compared(envelope, rest, result, v) for k, v in cuts.items()
                ]
                recalls += foreseen(envelope, rest, result)
            groups = pd.DataFrame(rows).groupby("split", sort=False)
            each = groups.adjusted.agg(lambda gaps: gaps.round(3).tolist())
            print(groups.mean().round(3).assign(each_way=each).to_string())
            errors, covered = np.transpose(recalls)
            print(f"Recall: off by {errors.mean():.3f}; covered {covered.sum():.0f}/{covered.size}")


if __name__ == "__main__":
    main()
