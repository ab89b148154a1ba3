"""The outcomes of detectors that give boxes, matched in all frames at once."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from ..core.targets import IGNORED
from ..io.labels.classes import Classes
from ..kernels.detection import matching
from ..kernels.detection.matching import CROWD, HIT, REGION, TARGET, Found, Labels, Matches
from .listed import Listed
from .outcomes import ANY_CLASS, AREAS, Detections, Targets, ordered, outcomes, standing
from .searched import searched
from .slots import AFTER, Array, Filled, filled, starts_of
from .thresholds import Choice

COCO_LEVELS = np.linspace(0.5, 0.95, 10)
MAX_LEVELS = 100


class Rule(NamedTuple):
    """How a box finds a target: by "iou" at these levels, or by "centroid" within a distance."""

    name: str
    levels: NDArray[np.float64]
    distance: float

    def match(self, found: Found, labels: Labels) -> Matches:
        if self.name == "centroid":
            return matching.match_by_distance(found, labels, self.distance)
        return matching.match_by_overlap(found, labels, self.levels, np.array([*AREAS.values()]))


def iou_levels(given: ArrayLike | None) -> NDArray[np.float64]:
    """The levels in ascending order. COCO's own keep its last digits, which decide some ties."""
    if given is None:
        return COCO_LEVELS
    levels = np.asarray(given)
    is_list = levels.dtype.kind in "iuf" and levels.ndim < 2 and 0 < levels.size <= MAX_LEVELS
    if not (is_list and ((levels > 0) & (levels <= 1)).all()):
        raise ValueError(
            f"iou must be a level above 0 and up to 1, or up to {MAX_LEVELS} of them; got {given!r}"
        )
    levels = levels.astype(float).ravel()
    coco = dict(zip(COCO_LEVELS.round(6), COCO_LEVELS, strict=True))
    distinct = dict(zip(levels.round(6), levels, strict=True))
    return np.array([coco.get(label, distinct[label]) for label in sorted(distinct)])


def box_outcomes(
    ds: xr.Dataset,
    was_run: NDArray[np.bool_],
    runs: Sequence[Listed],
    run_coords: Mapping[str, Array],
    rule: Rule,
    choice: Choice,
    by_class: bool,
) -> xr.Dataset:
    """Match each run's boxes with the stack's labels. Without classes, `class` is "any"."""
    classes = _classes(ds, runs) if by_class else []
    was_run, slots, runs, on_void = searched(ds, was_run, runs, rule.name)
    exact, given_area = slots.values["exact"], slots.values.get("target_exact_area", np.nan)
    area = np.where(np.isnan(given_area), exact[:, 2] * exact[:, 3], given_area)
    kinds = _numbers(slots.values.get("target_class", np.full(area.size, "")), classes)
    labels, rows = _labels(ds, slots, kinds, area, classes, rule)

    images, found = _image_order(ds), []
    for run, void in zip(runs, on_void, strict=True):
        found.append(_detections(run, void, labels, rows, classes, images, ds.sizes["frame"], rule))
    has_none = any((each < 0).any() for each in (kinds, *(run.class_number for run in found)))
    names = [*classes, ANY_CLASS] if has_none or not classes else classes
    for numbers in kinds, *(run.class_number for run in found):
        numbers[numbers < 0] = len(classes)

    targets = Targets(slots.place, slots.slot, kinds, area if rule.name == "iou" else None)
    levels = {"iou": rule.levels.round(6), "area": np.array([*AREAS], object)}
    further = levels if rule.name == "iou" else {}
    scored = np.array([run.scored for run in runs])
    result = outcomes(ds, was_run, targets, found, run_coords, names, choice, further, scored)
    result.attrs["by_class"] = bool(classes)
    return result


def _classes(ds: xr.Dataset, runs: Sequence[Listed]) -> list[str]:
    """Those of labels and detections, or none if any detector's cannot be compared."""
    has_classes = [any(run.names) for run in runs if run.names]
    if not all(has_classes):
        if any(has_classes):
            message = "All detectors are matched without classes, so that they can be compared."
            logging.getLogger("atrxr").warning(message)
        return []
    labelled = Classes.of(ds)
    known = labelled.known if labelled.chosen is None else labelled.chosen
    return sorted({*known, *(name for run in runs for name in run.names)} - {""})


def _numbers(names: Array | list[str], classes: list[str]) -> NDArray[np.int32]:
    """Positions in `classes`, and −1 for no class."""
    if not classes:
        return np.full(len(names), -1, np.int32)
    codes, own = pd.factorize(np.asarray(names, object), use_na_sentinel=False)
    positions = {name: number for number, name in enumerate(classes)}
    return np.array([positions.get(name, -1) for name in own], np.int32).take(codes)


def _labels(
    ds: xr.Dataset, slots: Filled, kinds: Array, area: Array, classes: list[str], rule: Rule
) -> tuple[Labels, Array]:
    """Targets and ignored labels by frame, and the row in `slots` of each, with a last −1."""
    boxes = slots.values["exact"]
    if rule.name == "centroid":
        boxes = np.hstack([slots.values["centre"], boxes[:, 2:]])
    columns: list[Array] = [slots.place, boxes, kinds, area, np.full(area.size, TARGET, np.int8)]
    turn = 2 * slots.slot + 1  # with room for the ignored labels between them
    if all(name in ds.variables for name in IGNORED):
        variables = {name: ds.variables[name] for name in IGNORED}
        variables[AFTER] = ds.variables.get(AFTER, xr.Variable((), ds.sizes["target"]))
        place, _, values = filled(variables[IGNORED[0]].notnull(), variables)
        *sides, names, crowd, after = values.values()
        roles = np.where(crowd.astype(bool), CROWD, REGION).astype(np.int8)
        others = [place, np.column_stack(sides), _numbers(names, classes), 0 * sides[0], roles]
        columns = [np.concatenate(pair) for pair in zip(columns, others, strict=True)]
        turn = np.append(turn, 2 * after.astype(int))
    order = ordered(columns[0], turn)
    starts = starts_of(columns[0], ds.variables["height"].size)
    labels = Labels(starts, *(column.take(order, 0) for column in columns[1:]))
    return labels, np.append(order, -1).astype(np.int32)


def _image_order(ds: xr.Dataset) -> NDArray[np.intp]:
    """Each frame's turn among detections of equal score: by COCO's image id, or else in order."""
    if "target_image_id" not in ds.variables:
        return np.arange(ds.variables["height"].size)
    ids = ds.variables["target_image_id"].set_dims(ds.variables["height"].sizes).values.ravel()
    keys, known = np.zeros(ids.size, int), pd.notna(ids) & (ids != "")
    try:
        keys[known] = ids[known].astype(int)
    except (ValueError, OverflowError):
        keys[known] = np.unique(ids[known].astype(str), return_inverse=True)[1]
    return np.argsort(np.argsort(keys, kind="stable"))


def _detections(
    run: Listed,
    on_void: Array,
    labels: Labels,
    rows: Array,
    classes: list[str],
    images: Array,
    frames: int,
    rule: Rule,
) -> Detections:
    boxes, kinds = run.exact, _numbers(run.names, classes).take(run.code)
    if rule.name == "centroid":
        boxes = np.hstack([(run.bounds[:, :2] + run.bounds[:, 2:] - 1) / 2, boxes[:, 2:]])
    turn = standing(run.score)
    starts, by_frame = starts_of(run.place, images.size), ordered(run.place, turn)
    found = Found(starts, by_frame, boxes, kinds, on_void, by_frame)
    is_open, loose = (labels.classes < 0) & (labels.roles == TARGET), None
    if classes and ((kinds < 0).any() or is_open.any()):
        # Where one side has no class, a hit counts under its target's, and for no other class.
        loose = rule.match(found, labels)
        kinds[loose.kind == HIT] = labels.classes[loose.label[loose.kind == HIT]]
        kinds[kinds < 0] = len(classes)
        labels = labels._replace(classes=np.where(is_open, np.int32(len(classes)), labels.classes))
    order = ordered(run.place // frames, kinds.clip(0), turn, images.take(run.place))
    inverse = np.empty_like(order)
    inverse[order] = np.arange(order.size)
    matches = rule.match(found._replace(rows=inverse), labels)
    if loose is not None:
        matches = matches._replace(kind=loose.kind, label=loose.label)
        matches.match[:, 0, 0] = np.choose(loose.kind[order].clip(max=2), [1, -1, 0])
    more: dict[str, tuple[tuple[str, ...], Array]] = {
        "detection_rank": ((), matches.rank),
        "detection_match": (("area", "iou"), matches.match),
    }
    target = rows.take(matches.label)
    return Detections(
        run.place, kinds, run.score, run.exact, matches.kind, target, order,
        more if rule.name == "iou" else {},
    )  # fmt: skip
