"""Judging detectors on a labelled stack: from the user's arguments to outcomes and figures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core.parameters import as_json
from ..core.types import Source, StorageOptions, Swept
from ..detect.detectors import DEFAULT_K, DetectorLike, labelled
from ..detect.given import is_table
from ..io.labels.settings import Reading
from ..io.notes import for_results
from .boxes import Rule, box_outcomes, iou_levels
from .cells import in_each_cell
from .curves import Key
from .frames import Frames, check_no_stride, clip_coords, frames_run
from .groups import check_bins
from .keys import as_keys, with_metrics
from .listed import listed, name_of
from .masks import mask_outcomes, opened
from .resampling import check_draws
from .slots import with_slot_dims
from .summarizing import joined, summarized
from .thresholds import Choice

RULES = ("iou", "centroid", "peak")


@in_each_cell
def evaluate(
    ds: Source,
    detector: DetectorLike | Sequence[DetectorLike] | Mapping[str, DetectorLike],
    *,
    iou: ArrayLike | None = None,
    threshold: float | None = None,
    false_alarms: float | None = None,
    rule: str | None = None,
    distance: float = 3,
    by_class: bool = True,
    k: Swept = DEFAULT_K,
    frames: Frames = None,
    clip: Key | None = None,
    by: Key | Sequence[Key] | None = None,
    bins: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
    format: str | None = None,
    box_origin: int | None = None,
    frame_origin: int | None = None,
    storage_options: StorageOptions | None = None,
) -> xr.Dataset:
    """Judge a detector, or compare several, on a stack with targets.

    Parameters
    ----------
    ds
        A stack with targets. Its frames are not decoded if the detector gives boxes.
    detector
        Boxes, masks, responses, a function or a reference detector's name, as for
        `atrxr.detect.count_detections`. A list, or a mapping from names, adds the dimension
        `detector`. A mapping from the stack's sensors is one detector, with a table for each.
    iou
        The overlap that a hit needs, or a list; by default COCO's ten, from 0.5 to 0.95. Whatever
        is counted at the threshold is counted at the lowest.
    threshold, false_alarms
        The score that a detection must exceed, or the most false alarms that it may give in a
        frame. By default each detector and sensor has its threshold of best F1.
    rule, distance
        "iou", the default for boxes; or "centroid", the rule for all else, by which a detection's
        centre must be nearer than `distance` pixels to the target's. Masks and responses may also
        go by "peak", as for `atrxr.detect.count_detections`.
    by_class
        Whether a box finds only targets of its own class, where both sides have classes.
    k
        The factor on the sizes of the reference filters.
    frames
        Those that the detector was run on, if not all: labels or a slice of them, file names,
        a truth value for each, or N for every Nth frame of each clip. The others count for nothing.
    clip
        A coordinate's name, or a DataArray, that is equal on frames that are not independent. By
        default a clip is a file of many frames or a folder of stills, and a lone one is cut into
        20 runs of consecutive frames.
    by, bins
        What makes groups, as for `atrxr.evaluation.summarize`, or a metric's name. The metric is
        scored, kept in the result, and taken at its smallest scale.
    resamples, seed
        How often clips are drawn for the 95% intervals, and the seed. 0 gives no intervals.
    format, box_origin, frame_origin, storage_options
        How files of boxes are read, as for `atrxr.io.read_boxes`.

    Returns
    -------
    xarray.Dataset
        The figures of `atrxr.evaluation.summarize`, and the outcomes that they come from: `hits`,
        `misses`, `false_alarms` and `error` of each frame, `found` and `found_score` of each
        target, and variables along `detection`. `threshold` and `confusion` are by sensor.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import atrxr
    >>> labels = pd.DataFrame({"x": [10, 40], "y": 20, "w": 8, "h": 8})
    >>> ds = atrxr.open_stack(np.zeros((48, 64), "uint8"), targets=labels)
    >>> found = pd.DataFrame({"x": [11, 25], "y": 20, "w": 8, "h": 8, "score": [0.9, 0.3]})
    >>> result = atrxr.evaluate(ds, found)
    >>> result.threshold.item(), result.hits.item(), result.misses.item()
    (0.6, 1.0, 1.0)
    """
    check_draws(resamples, seed)
    check_bins(bins)
    ds = with_slot_dims(labelled(ds)[0])
    choice, reading = Choice(threshold, false_alarms), Reading(format, box_origin, frame_origin)
    detectors, is_several = _named(detector, ds)
    are_boxes = [is_table(each, storage_options) for each in detectors.values()]
    chosen = _rule(rule, iou, distance, are_boxes)
    was_run, keys = frames_run(ds, frames), as_keys(by, ds)
    used: dict[str, object] = {"detector": [*detectors] if is_several else next(iter(detectors))}
    run_coords = {"detector": np.array([*detectors], object)} if is_several else {}

    if all(are_boxes):
        if threshold is not None and threshold > 1:
            raise ValueError(f"threshold is a score from 0 to 1; got {threshold}")
        runs = [
            listed(each, ds, name, by_class, reading, storage_options)
            for name, each in detectors.items()
        ]
        if frames is None:
            check_no_stride(ds, {run.name: run.place for run in runs})
        result = box_outcomes(ds, was_run, runs, run_coords, chosen, choice, by_class)
        used["by_class"] = result.attrs.pop("by_class")
        del runs  # to make room for the figures
    else:
        detectors = {name: opened(each, storage_options) for name, each in detectors.items()}
        result = mask_outcomes(ds, was_run, detectors, run_coords, choice, chosen.name, distance, k)
        used["k"] = k

    was_run = result.variables["hits"].notnull().values.reshape(-1, *was_run.shape).any(axis=0)
    result = result.assign_coords(clip_coords(ds, was_run, clip))
    used |= {"iou": chosen.levels.round(6)} if chosen.name == "iou" else {"distance": distance}
    used |= {"threshold": choice.how, "false_alarms": false_alarms}
    used |= {"clip": _clip_in_words(result, clip), "resamples": resamples, "seed": seed}
    result.attrs |= {"rule": chosen.name, "parameters": as_json(used), **for_results(ds)}
    result, keys = with_metrics(result, ds, keys)
    return joined(result, summarized(result, keys, bins, resamples, seed))


def _named(given: Any, ds: xr.Dataset) -> tuple[dict[str, Any], bool]:
    """The detectors by name, and whether they get a dimension."""
    if isinstance(given, list | tuple):
        if any(isinstance(each, Mapping) and "bbox" in each for each in given[:1]):
            raise ValueError("detector is a list of COCO results; give their JSON file's path")
        named = {name_of(each): each for each in given}
        if len(named) < len(given):
            raise ValueError("two detectors would share a name; give a mapping from names to them")
    elif isinstance(given, Mapping) and not isinstance(given, xr.Dataset):
        if set(given) == set(ds.sensor.values):
            return {name_of(given): given}, False
        named = {str(name): each for name, each in given.items()}
        if set(named) & set(ds.sensor.values):
            raise ValueError(
                f"detector's keys must be all of the sensors, {list(ds.sensor.values)}, or else "
                f"names of detectors; got {list(named)}"
            )
    else:
        return {name_of(given): given}, False
    if not named:
        raise ValueError("detector is empty; give one or more")
    return named, True


def _rule(name: str | None, iou: ArrayLike | None, distance: float, are_boxes: list[bool]) -> Rule:
    if any(are_boxes) and not all(are_boxes):
        raise ValueError(
            "some of the detectors give boxes and some do not; evaluate each kind alone"
        )
    name = name or ("iou" if all(are_boxes) else "centroid")
    if name not in RULES:
        raise ValueError(f"rule must be one of {', '.join(RULES)}; got {name!r}")
    if name == "iou" and not all(are_boxes):
        raise ValueError("rule 'iou' needs a table of boxes; use 'centroid'")
    if name == "peak" and all(are_boxes):
        raise ValueError("rule 'peak' needs masks or responses; use 'iou' or 'centroid'")
    if name != "iou" and iou is not None:
        raise ValueError(f"iou has no part in the rule {name!r}; leave it out")
    if not 0 < distance < np.inf:
        raise ValueError(f"distance must be above 0; got {distance}")
    return Rule(name, iou_levels(iou), distance)


def _clip_in_words(result: xr.Dataset, clip: Key | None) -> str:
    if clip is not None:
        return clip if isinstance(clip, str) else str(clip.name or "given")
    if result.variables["clips_are_runs"].values.any():
        return "runs of consecutive frames"
    return "file" if (result.variables["source_frame"].values > 0).any() else "folder"
