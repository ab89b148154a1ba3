"""The exact and the whole-pixel edges of boxes that have been placed on their frames."""

import logging

import numpy as np
import pandas as pd

from .formats.table import EXACT

EDGES = ["top", "left", "bottom", "right"]
FLAGS = ["ignored", "crowd", "occluded"]
SIDES = ("top", "bottom", "height", "h"), ("left", "right", "width", "w")


def in_pixels(placed: pd.DataFrame, frames: pd.DataFrame) -> pd.DataFrame:
    """Return the boxes with whole and exact edges, and all that they carry.

    One that is `outside` its frame has no pixel, and its whole edges lie on the frame's border.
    """
    placed = placed[placed["top"].notna() & (frames["height"].to_numpy()[placed["at"]] > 0)]
    at, boxes = placed["at"].to_numpy(), {}

    def column(name: str, missing: object = np.nan, dtype: type = float) -> np.ndarray:
        if name not in placed:
            return np.full(at.size, missing)
        return placed[name].to_numpy(dtype, na_value=missing)

    for low, high, side, size in SIDES:
        limit = frames[side].to_numpy()[at]
        scale = np.where(column("relative", False, bool), limit, 1)
        start, end = column(low) * scale, column(high) * scale
        boxes[low], boxes[high] = whole = _rounded(start, end, limit)
        exact = np.array([start, np.where(np.isnan(column(size)), end - start, column(size))])
        if f"exact_{low}" in placed:  # from `read_boxes`; they hold unless the edges were changed
            before = column(f"exact_{low}"), column(f"exact_{side}")
            origin, length = np.where(np.isnan(before), exact, before)
            edges = _rounded(origin, origin + length, limit)
            holds = np.equal(edges, whole).all(axis=0) | np.equal(edges, [start, end]).all(axis=0)
            exact = np.where(holds, [origin, length], exact)
            boxes[low], boxes[high] = np.where(holds, edges, whole)
        boxes[f"exact_{low}"], boxes[f"exact_{side}"] = exact
    boxes |= {flag: column(flag, False, bool) for flag in FLAGS}
    boxes |= {"ignored": boxes["ignored"] | boxes["crowd"], "score": column("score")}
    table = pd.DataFrame({"at": at, **boxes, "exact_area": column("area")}, copy=False)
    table["class"] = placed["class"].fillna("").astype(str).array if "class" in placed else ""
    table["track"] = _tracks(placed["track"]) if "track" in placed else -1
    outside = (boxes["top"] == boxes["bottom"]) | (boxes["left"] == boxes["right"])
    if outside.any():
        message = "Only rule='iou' counts the %d boxes outside their frames, the first in %s."
        first = placed["file"][outside].iloc[0]
        logging.getLogger("atrxr").warning(message, outside.sum(), first)
    return table.assign(outside=outside)


def are_whole(boxes: pd.DataFrame) -> bool:
    """Say whether the exact edges add nothing to the whole pixels."""
    top, left, bottom, right = boxes[EDGES].to_numpy().T
    return np.allclose(boxes[EXACT].T, [top, left, bottom - top, right - left], 0, 1e-9)


def _rounded(
    start: np.ndarray, end: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Round edges to the nearest pixel, keep each box one pixel wide, and clip it to its frame."""
    first, last = np.floor(start + 0.5), np.floor(end + 0.5)
    first = np.where(last > first, first, np.floor((start + end) / 2))
    last = np.maximum(last, first + 1)
    return first.clip(0, limit).astype(int), last.clip(0, limit).astype(int)


def _tracks(given: pd.Series) -> np.ndarray:
    """Return ids as whole numbers, with −1 for none. Ids that are text are numbered in order."""
    codes, ids = pd.factorize(given.mask(given == ""))
    numbers = pd.to_numeric(ids, errors="coerce").to_numpy(float, na_value=np.nan)
    are_whole = (numbers % 1 == 0).all()
    return np.append(numbers, -1).astype(int)[codes] if are_whole else codes
