"""What became of each frame, target and detection, from flat arrays to a labelled dataset.

A frame's `place` is its sensor's position, times the number of frames, plus its own position.
A run is one detector, with one value of anything that is swept.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray

from ..core.dims import FRAME_DIMS
from ..core.targets import BOUNDS, SIDES
from ..kernels.detection.matching import BACKGROUND, HIT, WRONG_CLASS
from .slots import SLOTS, Array, in_slots
from .thresholds import Choice

KINDS = ("hit", "ignored", "background", "wrong_class", "badly_placed", "duplicate")
AREAS = {
    "all": (-np.inf, np.inf),
    "small": (0, 32**2),
    "medium": (32**2, 96**2),
    "large": (96**2, 1e10),
}
NO_CLASS, ANY_CLASS = "background", "any"
ABOUT = {
    "threshold": "score that a detection must exceed",
    "scored": "whether the detector gave scores",
    "hits": "targets found at the threshold",
    "misses": "targets missed at the threshold",
    "false_alarms": "false alarms at the threshold",
    "error": "(targets - scores of hits + scores of false alarms) / (targets + the latter)",
    "confusion": "targets and detections at the threshold, by true and found class",
    "present": "whether the slot holds a target that counts",
    "class_number": "the target's position along class",
    "target_area": "area by which the target is small, medium or large",
    "found": "whether the target is found at the threshold",
    "found_score": "score of the detection that is matched with the target",
    "run_number": "number by which detections refer to the detector",
    "sensor_number": "number by which detections refer to the sensor",
    "detection_run": "the detection's run_number",
    "detection_sensor": "the detection's sensor_number",
    "detection_frame": "the detection's frame",
    "detection_class": "the detection's position along class",
    "detection_score": "the detection's score",
    "detection_target": "slot of the target that the detection hits, or -1",
    "detection_kind": "what the detection is",
    "detection_rank": "the detection's place by score, within its frame and class",
    "detection_match": "1 for a hit, 0 for a false alarm, -1 for ignored",
} | {f"detection_{side}": f"{side} of the detection's box" for side in SIDES}


@dataclass(frozen=True)
class Targets:
    """The targets that count, in the order of place and slot."""

    place: Array
    slot: Array
    class_number: Array
    area: Array | None = None


@dataclass(frozen=True)
class Detections:
    """One run's detections, in all sensors."""

    place: Array
    class_number: Array
    score: Array
    boxes: Array
    """The top, left, height and width of each."""
    kind: Array
    """A position in `KINDS`."""
    target: Array
    """The row in `Targets` of the one that it hits or gives the wrong class, or −1."""
    order: Array
    """The rows by sensor, class and falling score."""
    more: Mapping[str, tuple[tuple[str, ...], Array]] = field(default_factory=dict)
    """Further variables along `detection`, in that order already, with their other dimensions."""


def outcomes(
    ds: xr.Dataset,
    was_run: NDArray[np.bool_],
    targets: Targets,
    runs: Sequence[Detections],
    run_coords: Mapping[str, Array],
    classes: Sequence[str],
    thresholds: Choice | Array,
    further_coords: Mapping[str, Array] | None = None,
    scored: Array | None = None,
) -> xr.Dataset:
    """Label the outcomes. `runs` is flat over the dimensions in `run_coords`.

    `was_run` is over (sensor, frame), and `scored` and any known `thresholds` over (run, sensor).
    """
    dims, shape = tuple(run_coords), tuple(map(len, run_coords.values()))
    counts = np.bincount(targets.place, minlength=was_run.size).reshape(was_run.shape)
    if isinstance(thresholds, Choice):
        thresholds = np.array([_chosen(thresholds, run, counts, was_run) for run in runs])
    each = [
        _at_threshold(run, own, targets, counts, len(classes))
        for run, own in zip(runs, thresholds, strict=True)
    ]

    def stacked(name: str) -> Array:
        return np.stack([run[name] for run in each]).reshape(*shape, *each[0][name].shape)

    def spread(values: Array, fill: object) -> tuple[tuple[str, ...], Any]:
        slots = in_slots(ds.variables["target_top"], targets.place, targets.slot, values, fill)
        return (*dims[: values.ndim - 1], *SLOTS), slots

    variables = {"threshold": ((*dims, "sensor"), thresholds.reshape(*shape, -1))}
    for name in "hits", "misses", "false_alarms", "error":
        variables[name] = (*dims, *FRAME_DIMS), np.where(was_run, stacked(name), np.nan)
    variables |= {
        "confusion": ((*dims, "sensor", "true_class", "found_class"), stacked("confusion")),
        "present": spread(np.ones(targets.place.size, bool), False),
        "class_number": spread(targets.class_number.astype(np.int32), -1),
        "found": spread(stacked("found"), False),
        "found_score": spread(stacked("found_score"), np.nan),
    }
    if scored is not None:
        variables["scored"] = (*dims, "sensor"), scored.reshape(*shape, -1)
    if targets.area is not None:
        variables["target_area"] = spread(targets.area, np.nan)
    rows = [_rows(number, run, targets, ds["frame"].values) for number, run in enumerate(runs)]
    for name, (own_dims, _) in list(rows[0].items()):
        parts = [run.pop(name)[1] for run in rows]
        variables[name] = own_dims, np.concatenate(parts) if len(parts) > 1 else parts[0]

    sides = np.array([*classes, NO_CLASS + " (no class)" * (NO_CLASS in classes)], object)
    coords = _stack_coords(ds) | _described(
        run_number=(dims, np.arange(len(runs)).reshape(shape)),
        sensor_number=(("sensor",), np.arange(len(was_run))),
    )
    coords |= {"class": sides[:-1], "true_class": sides, "found_class": sides, **run_coords}
    coords |= further_coords or {}
    described = _described(**variables)
    flags = {"flag_values": list(range(len(KINDS))), "flag_meanings": " ".join(KINDS)}
    described["detection_kind"].attrs |= flags
    for name in "misses", "false_alarms", "error":
        described[name].attrs["higher_is"] = "harder"
    described["hits"].attrs["higher_is"] = "neither"
    return xr.Dataset(described, coords)


def ordered(*keys: Array) -> NDArray[np.int64]:
    """The stable order by whole numbers from 0, of which the first key counts most."""
    size = len(keys[0])
    bits = [int(key.max(initial=0)).bit_length() for key in keys]
    if sum(bits) + size.bit_length() > 63:
        return np.lexsort(keys[::-1])
    packed, shift = np.arange(size), size.bit_length()  # sorting these is several times faster
    for key, width in zip(keys[::-1], bits[::-1], strict=True):
        packed |= np.left_shift(key, shift, dtype=np.int64)
        shift += width
    packed.sort()
    packed &= (1 << size.bit_length()) - 1
    return packed


def standing(scores: Array) -> NDArray[np.int32]:
    """How many different scores are higher than each."""
    order = np.argsort(scores)[::-1]
    falling, places = scores.take(order), np.zeros(scores.size, np.int32)
    places[order[1:]] = np.cumsum(falling[1:] != falling[:-1], dtype=np.int32)
    return places


def _chosen(choice: Choice, run: Detections, counts: Array, was_run: Array) -> list[float]:
    sensors, chosen = run.place // counts.shape[1], []
    for sensor, (targets, frames) in enumerate(zip(counts.sum(1), was_run.sum(1), strict=True)):
        own = sensors == sensor
        hits = run.score.compress(own & (run.kind == HIT))
        false = run.score.compress(own & (run.kind >= BACKGROUND))
        chosen.append(choice.among(hits, false, targets, frames))
    return chosen


def _at_threshold(
    run: Detections, thresholds: Array, targets: Targets, counts: Array, classes: int
) -> dict[str, Array]:
    def by_frame(place: Array, weights: Array | None = None) -> Array:
        return np.bincount(place, weights, counts.size).reshape(counts.shape)

    limits = np.repeat(thresholds, counts.shape[1])
    hits, is_false = np.flatnonzero(run.kind == HIT), run.kind >= BACKGROUND
    scores = np.full(targets.place.size, np.nan)
    scores[run.target[hits]] = run.score[hits]
    found = scores > limits[targets.place]
    alarms = np.flatnonzero(is_false & (run.score > limits.take(run.place)))
    false = by_frame(run.place, run.score * is_false)
    lost, whole = counts - by_frame(run.place[hits], run.score[hits]) + false, counts + false
    return {
        "hits": by_frame(targets.place[found]),
        "misses": by_frame(targets.place[~found]),
        "false_alarms": by_frame(run.place[alarms]),
        "error": np.divide(lost, whole, out=np.zeros(counts.shape), where=whole > 0),
        "found": found,
        "found_score": scores,
        "confusion": _confusion(run, alarms, targets, found, counts.shape, classes),
    }


def _confusion(
    run: Detections, alarms: Array, targets: Targets, found: Array, shape: tuple[int, ...], n: int
) -> Array:
    """Each target is counted once. A missed one goes with its best box of another class, if any."""
    wrong = alarms[run.kind[alarms] == WRONG_CLASS]
    wrong = wrong[~found[run.target[wrong]]]
    wrong = wrong[np.argsort(-run.score[wrong], kind="stable")]
    wrong = wrong[np.unique(run.target[wrong], return_index=True)[1]]
    taken_for = np.where(found, targets.class_number, n)
    taken_for[run.target[wrong]] = run.class_number[wrong]
    rest = np.setdiff1d(alarms, wrong, assume_unique=True)
    sensors = np.concatenate([targets.place, run.place[rest]]) // shape[1]
    true = np.concatenate([targets.class_number, np.full(rest.size, n)])
    given = np.concatenate([taken_for, run.class_number[rest]])
    matrix = np.zeros((shape[0], n + 1, n + 1), int)
    np.add.at(matrix, (sensors, true, given), 1)
    return matrix


def _rows(
    number: int, run: Detections, targets: Targets, frames: Array
) -> dict[str, tuple[tuple[str, ...], Array]]:
    def in_order(values: Array, dtype: DTypeLike) -> Array:
        return values.astype(dtype, copy=False).take(run.order, 0)

    place, slots = in_order(run.place, np.int32), np.append(targets.slot, -1).astype(np.int32)
    sensor = place // frames.size
    columns = {
        "run": np.full(sensor.size, number, np.int16),
        "sensor": sensor.astype(np.int16),
        "frame": frames.take(place - sensor * frames.size),
        "class": in_order(run.class_number, np.int32),
        "score": in_order(run.score, float),
        **dict(zip(SIDES, in_order(run.boxes, np.float32).T, strict=True)),
        "target": in_order(slots.take(np.where(run.kind == HIT, run.target, -1)), np.int32),
        "kind": in_order(run.kind, np.int8),
    }
    rows = {f"detection_{name}": (("detection",), values) for name, values in columns.items()}
    return rows | {
        name: (("detection", *dims), values) for name, (dims, values) in run.more.items()
    }


def _described(**variables: tuple[tuple[str, ...], Any]) -> dict[str, Any]:
    return {
        name: xr.Variable(dims, values, {"long_name": ABOUT[name], "units": "1"}, fastpath=True)
        for name, (dims, values) in variables.items()
    }


def _stack_coords(ds: xr.Dataset) -> dict[str, Any]:
    """What a user may group by."""
    names = [*map(str, ds.coords), *BOUNDS, "target_class", "target_track", "target_occluded"]
    variables = {name: ds.variables[name] for name in names if name in ds.variables}
    return {name: each for name, each in variables.items() if set(each.dims) <= set(SLOTS)}
