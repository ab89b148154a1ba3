"""The exact and the whole-pixel edges of boxes that have been placed on their frames."""

import logging

import numpy as np
import pandas as pd

from . import columns
from .formats.table import EXACT

EDGES = ["top", "left", "bottom", "right"]
FLAGS = ["ignored", "crowd", "occluded"]
SIDES = ("top", "bottom", "height", "h"), ("left", "right", "width", "w")


def in_pixels(placed: pd.DataFrame, frames: pd.DataFrame) -> pd.DataFrame:
    """Return the boxes with whole and exact edges, and all that they carry.

    One that is `outside` its frame has no pixel, and its whole edges lie on the frame's border.
    """
    has_pixels = frames["height"].to_numpy() > 0
    if not (kept := placed["top"].notna().to_numpy() & has_pixels.take(placed["at"])).all():
        placed = placed[kept]
    at, boxes = placed["at"].to_numpy(), {}

    def column(name: str, missing: object = np.nan, dtype: type = float) -> np.ndarray:
        if name not in placed:
            return np.broadcast_to(np.array(missing, dtype), at.size)
        given = placed[name]
        return given.to_numpy() if given.dtype == dtype else given.to_numpy(dtype, na_value=missing)

    for low, high, side, size in SIDES:
        limit = frames[side].to_numpy(float).take(at)
        start, end, length = column(low), column(high), column(size)
        if "relative" in placed:
            scale = np.where(column("relative", False, bool), limit, 1)
            start, end = start * scale, end * scale
        if np.isnan(length).any():
            length = np.where(np.isnan(length), end - start, length)
        whole, exact = _rounded(start, end, limit), (start, length)
        if f"exact_{low}" in placed:  # from `read_boxes`; they hold unless the edges were changed
            before = column(f"exact_{low}"), column(f"exact_{side}")
            origin, length = np.where(np.isnan(before), exact, before)
            edges = _rounded(origin, origin + length, limit)
            holds = np.equal(edges, whole).all(axis=0) | np.equal(edges, [start, end]).all(axis=0)
            exact = tuple(np.where(holds, [origin, length], exact))
            whole = tuple(np.where(holds, edges, whole))
        boxes[low], boxes[high] = whole
        boxes[f"exact_{low}"], boxes[f"exact_{side}"] = exact
    boxes |= {flag: column(flag, False, bool) for flag in FLAGS}
    boxes |= {"ignored": boxes["ignored"] | boxes["crowd"], "score": column("score")}
    boxes["exact_area"] = column("area")
    boxes["class"] = placed["class"].array if "class" in placed else columns.constant("", at.size)
    boxes["track"] = _tracks(placed["track"]) if "track" in placed else column("track", -1, int)
    outside = (boxes["top"] == boxes["bottom"]) | (boxes["left"] == boxes["right"])
    if outside.any():
        message = "Only rule='iou' counts the %d boxes outside their frames, the first in %s."
        first = placed["file"].iloc[outside.argmax()]
        logging.getLogger("atrxr").warning(message, outside.sum(), first)
    return pd.DataFrame({"at": at, **boxes, "outside": outside}, copy=False)


def are_whole(boxes: pd.DataFrame) -> bool:
    """Say whether the exact edges add nothing to the whole pixels."""
    top, left, bottom, right = boxes[EDGES].to_numpy().T
    return np.allclose(boxes[EXACT].T, [top, left, bottom - top, right - left], 0, 1e-9)


def _rounded(
    start: np.ndarray, end: np.ndarray, limit: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Round edges to the nearest pixel, keep each box one pixel wide, and clip it to its frame."""
    first, last = start + 0.5, end + 0.5
    np.floor(first, out=first)
    np.floor(last, out=last)
    thin = np.flatnonzero(last <= first)
    first[thin] = np.floor((start[thin] + end[thin]) / 2)
    last[thin] = np.maximum(last[thin], first[thin] + 1)
    for edge in first, last:
        np.maximum(np.minimum(edge, limit, out=edge), 0, out=edge)
    return first.astype("i4"), last.astype("i4")


def _tracks(given: pd.Series) -> np.ndarray:
    """Return ids as whole numbers, with −1 for none. Ids that are text are numbered in order."""
    codes, ids = pd.factorize(given.mask(given == ""))
    numbers = pd.to_numeric(ids.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    are_whole = (numbers % 1 == 0).all()
    return np.append(numbers, -1).astype(int)[codes] if are_whole else codes
