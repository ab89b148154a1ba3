"""YOLO's text files, as Ultralytics reads and writes them.

A line is a class; then a box, a box with keypoints, or a polygon, in fractions of the frame; and
for a prediction perhaps a confidence, a track id or both. No line says which of these it holds, so
the lines of a folder are judged together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .. import columns
from .lines import Lines

CLASS_LISTS = "classes.txt", "obj.names", "classes.names", "data.yaml", "dataset.yaml", "labels.txt"
HUMAN_POSE = 17 * 3
JUDGED_LINES = 200
PARTS = "class", "reach", "left", "top", "right", "bottom"


class Listed(NamedTuple):
    """What a list of classes, or a `data.yaml`, says."""

    classes: dict[int, str] = {}  # noqa: RUF012
    keypoint_values: int = 0


class Layout(NamedTuple):
    keypoint_values: int
    is_tracked: bool
    """Whether a whole number that ends a line is a track id."""


def listed(name: str, text: str) -> Listed:
    """Read a `classes.txt`, `obj.names` or `data.yaml`."""
    if not name.endswith(("yaml", "yml")):
        return Listed(dict(enumerate(line.strip() for line in text.strip().splitlines())))
    import yaml

    content = yaml.load(text, yaml.BaseLoader) or {}  # all is text, so a class may be called "no"
    names = content.get("names") or []
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    points, values = map(int, content.get("kpt_shape") or (0, 0))
    return Listed({int(number): name.strip() for number, name in pairs}, points * values)


def layout(lines: Lines, keypoint_values: int, are_polygons: bool) -> Layout:
    """Work out what follows the class in a folder's lines."""
    if not are_polygons and (lines.length <= 6).all():
        lasts = lines.column(5)
        return Layout(keypoint_values, bool(((lasts >= 2) & (lasts == np.floor(lasts))).any()))
    rows: list[Sequence[float]] = [values[1:] for values in lines]
    if not (keypoint_values or are_polygons):
        keypoint_values = _keypoint_values(rows)
    ends = [row for row in rows if len(row) not in (4, 4 + keypoint_values)]
    if any(row[-1] >= 2 and row[-1] % 1 == 0 for row in ends):
        return Layout(keypoint_values, True)
    # A lone track has the id 1, which is also where a polygon touches the frame's bottom.
    pairs = [row for row in ends if (len(row) - keypoint_values) % 2 == 0]
    if are_polygons or not pairs or any(row[-1] != 1 for row in pairs):
        return Layout(keypoint_values, False)
    return Layout(keypoint_values, bool(keypoint_values) or _is_one_track(pairs))


def read(lines: Lines, layout: Layout, classes: dict[int, str]) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a row for each line, and which of the lines are not YOLO's."""
    found = {key: np.full(len(lines), np.nan) for key in (*PARTS, "score", "track")}
    for length, rows in pd.Series(lines.length).groupby(lines.length).indices.items():
        values = lines.table(length, rows)
        if 0 <= length - 5 - layout.keypoint_values <= 2:
            values = np.delete(values, np.s_[5 : 5 + layout.keypoint_values], axis=1)
        may_end_in_id = layout.is_tracked and values.shape[1] > 5
        has_id = may_end_in_id & (values[:, -1] >= 1) & (values[:, -1] == np.floor(values[:, -1]))
        found["track"][rows[has_id]] = values[has_id, -1]
        for own, part in (rows[has_id], values[has_id, :-1]), (rows[~has_id], values[~has_id]):
            for key, column in _parts(part).items() if len(own) else ():
                found[key][own] = column
    kinds, reach = found.pop("class"), found.pop("reach")
    faults = (kinds != np.floor(kinds)) | (kinds < 0) | (reach > 2)
    faults |= (found["right"] < found["left"]) | (found["bottom"] < found["top"])
    codes, numbers = pd.factorize(kinds)
    names = (classes.get(int(number), str(int(number))) for number in numbers)
    given = {key: column for key, column in found.items() if not np.isnan(column).all()}
    return pd.DataFrame(given | {"class": columns.coded(codes, names), "relative": True}), faults


def _parts(values: np.ndarray) -> dict[str, np.ndarray]:
    """Take apart lines of one length: a class, a box or a polygon, and perhaps a score."""
    points = values[:, 1 : (values.shape[1] - 1) // 2 * 2 + 1]
    if points.shape[1] == 4:
        start, size = points[:, :2] - points[:, 2:] / 2, points[:, 2:]
    else:
        corners = points.reshape(len(points), -1, 2)
        start, size = corners.min(axis=1), np.ptp(corners, axis=1)
    parts = values[:, 0], np.abs(points).max(axis=1), *start.T, *(start + size).T
    scores = {} if values.shape[1] % 2 else {"score": values[:, -1]}
    return dict(zip(PARTS, parts, strict=True)) | scores


def _is_one_track(rows: list[Sequence[float]]) -> bool:
    """Say whether rows that all end in 1 hold a confidence and an id, or a polygon's last point."""
    lengths = set(map(len, rows))
    if lengths == {8} or all(1 in row[1:-2:2] for row in rows):
        return False
    if lengths == {6} or len(rows) > 2 or all(map(_is_oriented_box, rows)):
        return True
    raise ValueError(
        "its lines end in 1, which may be a track id or a polygon's corner; "
        "for polygons, give format='yolo-segment'"
    )


def _is_oriented_box(row: Sequence[float]) -> bool:
    corners = np.reshape(row[:8], (4, 2))
    return len(row) == 10 and np.allclose(corners[::2].sum(0), corners[1::2].sum(0), atol=1e-4)


def _keypoint_values(rows: list[Sequence[float]]) -> int:
    """Return how many values of a row are keypoints, where no `kpt_shape` says; 0 for polygons."""
    lengths = set(map(len, rows))
    if not rows or min(lengths) < 7 or max(lengths) - min(lengths) > 1:
        return 0
    values = np.array([row[: min(lengths)] for row in rows[:JUDGED_LINES]])
    triples = (min(lengths) - 4) // 3 * 3
    points = values[:, 4 : 4 + triples].reshape(len(values), -1, 3)
    has_flags = np.isin(points[..., 2], (0, 1, 2)).all() and (triples > 3 or 2 in points[..., 2])
    if has_flags:
        return triples
    if min(lengths) < 12:
        return 0
    if triples == HUMAN_POSE and _lie_in_boxes(values[:, :4], points[..., :2]):
        return triples
    pairs = values[:, 4 : (min(lengths) - 1) // 2 * 2].reshape(len(values), -1, 2)
    if _lie_in_boxes(values[:, :4], points[..., :2]) or _lie_in_boxes(values[:, :4], pairs):
        raise ValueError(
            "its lines may hold keypoints or polygons; for keypoints, put a data.yaml with "
            "kpt_shape beside it, and for polygons give format='yolo-segment'"
        )
    return 0


def _lie_in_boxes(boxes: np.ndarray, points: np.ndarray) -> bool:
    """Say whether points keep to their box, whose size is not just one more point near them."""
    centre, size = boxes[:, None, :2], boxes[:, None, 2:]
    points = np.where(points.any(axis=2, keepdims=True), points, centre)  # 0, 0 is an unseen one
    inside = (np.abs(points - centre) <= 0.75 * size).all(axis=2).mean() >= 0.9
    low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    apart = np.maximum(low - size, size - high) > (high - low) / 4
    return bool(inside and (apart.any(axis=2).mean() >= 0.5 or points.shape[1] == HUMAN_POSE // 3))
