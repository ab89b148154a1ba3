"""`fit`: from a labelled stack and a detector to a model, in one pass over the pixels."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from ..core.dims import FRAME_DIMS, place_dims
from ..core.engine import sweep
from ..core.types import Source, StorageOptions
from ..detect.detectors import DEFAULT_K, DetectorLike, labelled
from ..detect.given import is_table
from ..evaluation.batches import batches
from ..evaluation.evaluating import Key, evaluate
from ..evaluation.frames import Frames
from ..evaluation.resampling import Resampling
from ..evaluation.sampling import spread
from ..evaluation.slots import with_slot_dims
from ..io.labels.settings import Reading
from . import skill, supplying
from .envelope import Envelope
from .envelope_measures import target_call
from .examples import Seen, examples, seeing
from .familiar import Familiar
from .habits import Habits
from .learners import folds_of
from .model import Model, as_loaded
from .neighbours import usual_step
from .predictor import Predictor
from .serving import alterations
from .training import Outcomes, Training

FEWEST_FRAMES, FEWEST_CLIPS, FEWEST_EVENTS = 20, 3, 5
MOST_FRAMES = 3000


def fit(
    ds: Source,
    detector: DetectorLike,
    *,
    iou: ArrayLike | None = None,
    threshold: float | None = None,
    false_alarms: float | None = None,
    rule: str | None = None,
    distance: float = 3,
    by_class: bool = True,
    k: float = DEFAULT_K,
    frames: Frames = None,
    clip: Key | None = None,
    seed: int = 0,
    format: str | None = None,
    box_origin: int | None = None,
    frame_origin: int | None = None,
    storage_options: StorageOptions | None = None,
) -> Model:
    """Learn from labelled frames where one detector fails, to predict that on other frames.

    Parameters
    ----------
    ds
        A stack with targets. Each sensor gets a model of its own, from up to 3,000 evenly spaced
        frames. It takes 20 frames in 3 clips, and gains up to a few thousand.
    detector
        Boxes, masks, responses, a function or a reference detector's name, as for `evaluate`.
        Boxes under the threshold tell much about misses, so keep them.
    iou, threshold, false_alarms, rule, distance, by_class, k, frames
        What counts as an error, as for `evaluate`. Of several `iou` levels the lowest counts.
    clip
        What is equal on frames that are not independent, as for `evaluate`. Clips are left out
        whole, so `skill` is honest only if this is right.
    seed
        Of the folds, the trees and the resamples.
    format, box_origin, frame_origin, storage_options
        How the detector's files are read, as for `evaluate`.

    Returns
    -------
    Model
        With `predict`, `estimate`, `skill`, `envelope` and `save`. Print it to see how good it is.

    Examples
    --------
    >>> import atrxr
    >>> scene = atrxr.demo.scene(frames=24, shape=(64, 96))  # its clutter grows
    >>> ds = atrxr.open_stack(scene.images["mwir"], targets=scene.masks)
    >>> model = atrxr.fit(ds, "top_hat", threshold=35)
    >>> model.predict(scene.images["mwir"]).risk.dims
    ('sensor', 'frame')
    """
    ds = with_slot_dims(labelled(ds)[0])
    _check_arguments(ds, detector, rule, k)
    if is_listed := is_table(detector, storage_options):
        reading = Reading(format, box_origin, frame_origin)
        detector = supplying.read_once(detector, ds, reading, storage_options)
    result = evaluate(
        ds, detector, iou=iou, threshold=threshold, false_alarms=false_alarms, rule=rule,
        distance=distance, by_class=by_class, k=k, frames=frames, clip=clip, resamples=0,
        storage_options=storage_options,
    )  # fmt: skip
    was_run = result.hits.notnull().values
    sensors = np.flatnonzero(was_run.any(axis=1)).tolist()
    for sensor in sensors:
        _check_enough(result.isel(sensor=sensor))

    habits: list[Habits | None] = [None] * len(was_run)
    if is_listed:
        table = supplying.as_table(detector, ds, by_class)
        table = table[was_run.ravel()[table["place"]]]
        for sensor in sensors:
            own = table[table["place"] // ds.sizes["frame"] == sensor]
            step = usual_step(ds.isel(sensor=sensor), was_run[sensor])
            habits[sensor] = supplying.habits_of(own, float(result.threshold[sensor]), k, step)
        supply = supplying.from_table(table, ds, habits, was_run, "detector")
    else:
        for sensor in sensors:
            kind, level = (result[name].values[sensor] for name in ("gives", "threshold"))
            habits[sensor] = Habits(str(kind), float(level), float(k))
        supply = supplying.from_responses(detector, ds, was_run, storage_options)

    used = np.unique(np.concatenate([spread(np.flatnonzero(run), MOST_FRAMES) for run in was_run]))
    ds, result = ds.isel(frame=used), result.isel(frame=used)
    call, inputs = target_call(ds)
    inputs = {**inputs, **{n: each.isel(frame=used) for n, each in supply.inputs.items()}}
    lazy = sweep(ds, [seeing(habits, supply.run), call], inputs)
    lazy = xr.Dataset({name: lazy.variables[name] for name in ("seen", "target_measures")})
    measured = xr.concat([part for _, part in batches(lazy, "Measuring")], "frame")

    predictors, rows = {}, []
    for sensor, own in enumerate(habits):
        if own is not None:
            name, at = str(ds.sensor.values[sensor]), {"sensor": [sensor]}
            seen = measured.seen.values[sensor]
            predictors[name], found = _fit_sensor(ds.isel(at), result.isel(at), seen, own, seed)
            rows += [(name, *row) for row in found]
    table = pd.DataFrame(rows, columns=["sensor", *skill.Row._fields]).set_index(skill.INDEX)
    used_options = json.loads(result.attrs["parameters"])
    about = {name: used_options[name] for name in ("detector", "clip")}
    about["rule"] = (
        f"IoU {float(result.iou.min()):g}"
        if "iou" in result.dims
        else f"centroids within {distance:g}"
    )
    envelope = Envelope.fit(measured.target_measures, result, seed)
    return as_loaded(Model(predictors, table, envelope, about))


def _fit_sensor(
    ds: xr.Dataset, result: xr.Dataset, seen: NDArray[np.object_], habits: Habits, seed: int
) -> tuple[Predictor, list[skill.Row]]:
    kept = result.hits.notnull().values[0] & [isinstance(each, Seen) for each in seen]
    result = result.isel(frame=np.flatnonzero(kept))
    _check_enough(result.isel(sensor=0))
    clips = np.unique(result["clip"].values[0], return_inverse=True)[1]
    outcomes = Outcomes(*(result[name].values[0] for name in Outcomes._fields))
    made, folds = examples(list(seen[kept]), result, habits), folds_of(clips, seed)

    training = Training(made, outcomes, clips, folds, seed)
    scale, difficulty = training.difficulty()
    reckoned = training.outlooks(difficulty)
    risk = training.risk(reckoned)
    errors, expected, lean = training.errors(training.reviews(reckoned))

    are_runs = bool(result.clips_are_runs.item())
    resampling = Resampling.of(clips, skill.RESAMPLES, seed, are_runs=are_runs)
    uncertainty = np.array([each.seen.found.tally[0] for each in made])
    baselines = {"difficulty": difficulty, "uncertainty": uncertainty}
    rows = skill.compared("error", outcomes.error, {"model": risk, **baselines}, resampling)
    rows += skill.compared("count", outcomes.count, {"model": errors, **baselines}, resampling)
    predictor = Predictor(
        str(ds.native_dtype.item()),
        alterations(ds, 0),
        float(ds.gray_range.item()),
        scale,
        habits,
        training.final,
        lean,
        Familiar.of(np.array([each.seen.scene.whole for each in made]), folds),
        skill.doubt_of(np.column_stack(outcomes[1:]), expected, resampling),
    )
    return predictor, rows


def _check_arguments(ds: xr.Dataset, detector: Any, rule: str | None, k: float) -> None:
    if swept := [dim for dim in place_dims(ds) if dim not in FRAME_DIMS]:
        raise ValueError(f"the stack sweeps {swept[0]}; select one value of it to fit on")
    if rule == "peak":
        raise ValueError("rule 'peak' gives detections no place to learn from; use 'centroid'")
    if np.ndim(k):
        raise ValueError(f"k must be one number; got {k!r}")
    is_mapping = isinstance(detector, Mapping) and not isinstance(detector, xr.Dataset)
    if isinstance(detector, list | tuple) or (is_mapping and {*detector} != {*ds.sensor.values}):
        raise ValueError("a model is of one detector; fit one for each")
    supplying.check_order(ds)


def _check_enough(result: xr.Dataset) -> None:
    """Refuse one sensor's outcomes if there is nothing to learn from them."""
    sensor, run = repr(str(result.sensor.item())), result.hits.notnull().values
    hits, misses, alarms = (result[name].values[run] for name in Outcomes._fields[1:])
    clips, wrong = np.unique(result["clip"].values[run]).size, np.count_nonzero(misses + alarms)
    if hits.size < FEWEST_FRAMES or clips < FEWEST_CLIPS:
        raise ValueError(
            f"fitting needs at least {FEWEST_FRAMES} labelled frames in {FEWEST_CLIPS} clips, and "
            f"gains from some hundreds in 20 or more; {sensor} has {hits.size} in {clips}. "
            "Label more frames, or tell independent ones apart with clip= (--clip)"
        )
    if hits.sum() < FEWEST_EVENTS:
        raise ValueError(
            f"the detector finds {hits.sum():.0f} of the {(hits + misses).sum():.0f} targets of "
            f"{sensor}, and fitting needs {FEWEST_EVENTS} hits. Check that the detections are of "
            "these frames, and try a lower iou= or threshold=, or by_class=False"
        )
    if wrong < FEWEST_EVENTS:
        raise ValueError(
            f"the detector errs in {wrong} of {hits.size} frames of {sensor}, and fitting needs "
            f"{FEWEST_EVENTS} frames with a miss or a false alarm. Add harder frames, or ask more "
            "of the detector with a higher iou= or threshold="
        )
