"""Labelled frames as a model learns from them: their features, and what the detector did there."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..core.engine import Call
from ..core.frame import Frame, Regions
from ..core.scales import DEFAULT_SCALES
from ..core.targets import BOUNDS, SIDES
from ..core.unpacking import Output
from ..detect.model import Run
from ..evaluation.slots import filled, starts_of
from ..kernels.detection.matching import HIT, IGNORED
from ..metrics import METRICS
from .habits import BOX, SCORE, Found, Habits, found_in
from .plain import Floats
from .scene import Scene, columns, scene

APART = 1e6  # pixels, between the boxes of one frame and the next


class Seen(NamedTuple):
    """What a frame gives without its labels."""

    scene: Scene
    difficulties: list[float]
    """At `DEFAULT_SCALES`."""
    found: Found
    origin: tuple[int, int]


class Example(NamedTuple):
    seen: Seen
    kinds: NDArray[np.int8]
    """What each detection is."""
    spots: Floats
    """For each spot its share of targets, of the scores of their hits, and of false scores."""
    tiles: Floats
    """For each tile its share of the false scores."""


def difficulty(frame: Frame, scale: int) -> float:
    value = METRICS["difficulty"].function(Regions(frame, scale))
    return 0.0 if np.isnan(value) else value


def seeing(habits: Sequence[Habits | None], run: Run | None) -> Call:
    """The call that gives `seen`. `habits` are by sensor."""
    number = xr.DataArray(np.arange(len(habits)), dims="sensor")
    return Call(partial(_see, habits, run), {"seen": Output(dtype="object")}, {"sensor": number})


def _see(
    habits: Sequence[Habits | None], run: Run | None, frame: Frame, sensor: int
) -> dict[str, Seen]:
    if (own := habits[sensor]) is None:
        return {}
    frame = frame.label_free
    levels = [difficulty(frame, scale) for scale in DEFAULT_SCALES]
    return {"seen": Seen(scene(frame), levels, found_in(frame, own, run), (frame.y[0], frame.x[0]))}


def examples(seen: Sequence[Seen], result: xr.Dataset, habits: Habits) -> list[Example]:
    """Join frames with their outcomes, which are one sensor's, for these frames in this order."""
    names = *BOUNDS, "found_score"
    targets = filled(result.variables["present"], {name: result.variables[name] for name in names})
    top, left, bottom, right = (
        targets.values[f"target_{side}"] for side in ("top", "left", "bottom", "right")
    )
    boxes = np.column_stack([(top + bottom) / 2, (left + right) / 2, bottom - top, right - left])
    scores, starts = targets.values["found_score"], starts_of(targets.place, len(seen))
    made = []
    for i, (each, kinds) in enumerate(zip(seen, _kinds(seen, result), strict=True)):
        own, false = slice(*starts[i : i + 2]), each.found.rows[kinds > IGNORED]
        got, lost = np.nan_to_num(scores[own]), false[:, SCORE]
        if habits.kind == "response":  # as in `error`, each blob weighs 1
            got, lost = np.isfinite(scores[own]), np.ones(len(false))
        on_target = _by_overlap(each.scene.spot_boxes, boxes[own] - [*each.origin, 0, 0])
        on_false = _by_overlap(each.scene.spot_boxes, false[:, BOX])
        spots = np.column_stack([on_target.sum(axis=1), on_target @ got, on_false @ lost])
        tiles = _by_distance(each.scene.tile_boxes, false[:, BOX]) @ lost
        made.append(Example(each, kinds, spots, tiles))
    return made


def _kinds(seen: Sequence[Seen], result: xr.Dataset) -> list[NDArray[np.int8]]:
    """What `evaluate` made of each detection. One that it did not see is ignored."""
    frame = result.get_index("frame").get_indexer(result.detection_frame.values)
    kept = (frame >= 0) & (result.detection_sensor.values == result.sensor_number.item())
    top, left, height, width = (result[f"detection_{side}"].values[kept] for side in SIDES)
    height, width = height.astype(float), width.astype(float)
    score, kind = result.detection_score.values[kept], result.detection_kind.values[kept]
    rank = 100 / max(np.abs(score).max(initial=0), 1)
    theirs = frame[kept] * APART, rank * score, top + height / 2, left + width / 2, height, width
    counts = [len(each.found.rows) for each in seen]
    rows = np.concatenate([each.found.rows for each in seen])
    boxes = rows[:, BOX] + np.repeat([[*each.origin, 0, 0] for each in seen], counts, axis=0)
    places = np.repeat(np.arange(len(seen)) * APART, counts)
    ours = np.column_stack([places, rank * rows[:, SCORE], boxes])
    distances, nearest = KDTree(np.column_stack(theirs)).query(ours, distance_upper_bound=APART / 2)
    kinds = np.append(kind, IGNORED)[nearest]
    kinds[distances > 2 + ours[:, -2:].max(axis=1) / 2] = IGNORED
    return np.split(kinds, np.cumsum(counts)[:-1])


def truth(example: Example) -> tuple[NDArray[np.float32], Floats]:
    """The features of the detections that count, then their support; and 1 for each hit."""
    features = columns(example.seen.found.features, example.seen.found.support)
    kinds = example.kinds[: len(features)]
    return features[kinds != IGNORED], (kinds[kinds != IGNORED] == HIT).astype(float)


def _by_overlap(sites: Floats, boxes: Floats) -> Floats:
    """Each box's shares among the sites. They add up to less than 1 if none fits it well."""
    sides, own = sites[:, None, 2:], np.maximum(boxes[:, 2:], 3)
    spans = (sides + own) / 2 - np.abs(sites[:, None, :2] - boxes[:, :2])
    shared = spans.clip(0, np.minimum(sides, own)).prod(axis=2)
    weights = (shared / (sides.prod(axis=2) + own.prod(axis=1) - shared)) ** 2
    return weights / (weights.sum(axis=0) + 0.01)


def _by_distance(sites: Floats, boxes: Floats) -> Floats:
    """Each box's shares among the sites, which go mostly to the nearest and add up to 1."""
    weights = (np.linalg.norm(sites[:, None, :2] - boxes[:, :2], axis=2) + 4) ** -4
    return weights / weights.sum(axis=0)
