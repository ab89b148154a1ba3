"""Remembering the highest pixels of a response, so that the detector need not run again."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.frame import Frame
from ..detect.model import Detector, Run
from .abreast import LANE

Crests = NDArray[np.object_]
"""For each frame its pixels as bytes, or None. The last is a floor, which no other is above."""
PIXEL = np.dtype([("at", "i4"), ("value", "f8")])
MOST_PIXELS, MOST_IN_A_FRAME = 2**23, 2**13
ENOUGH = 256  # pixels, which mostly hold all of a frame that passes the best threshold


def most_searches(frames: int) -> int:
    """How many searches for a threshold can run abreast, and still remember enough."""
    return max(MOST_PIXELS // (ENOUGH * max(frames, 1)), 1)


def allowance(frames: int) -> int:
    """How many pixels each frame may keep."""
    return min(MOST_PIXELS // (frames * LANE.get().width), MOST_IN_A_FRAME)


def crest(response: NDArray[Any], floor: float, most: int) -> bytes:
    """The pixels above `floor`, which is raised if they are more than `most`."""
    at = np.flatnonzero(response > np.float64(floor))
    values = response.take(at)
    if at.size > most:
        floor = np.partition(values, -most - 1)[-most - 1]
        at, values = at[values > floor], values[values > floor]
    pixels = np.zeros(at.size + 1, PIXEL)
    pixels["at"][:-1], pixels["value"] = at, np.append(values, floor)
    return pixels.tobytes()


def remembering(detector: Detector, crests: Crests, least: float) -> Detector:
    """The detector, for thresholds from `least` up. It runs only where no crest reaches so low."""
    kept = np.array([_above(each, least) for each in crests], object)
    inputs = {"crest": xr.DataArray(kept, dims="frame"), **({} if all(kept) else detector.inputs)}
    return replace(detector, run=partial(_recalled, detector.run), inputs=inputs)


def _above(given: bytes | None, least: float) -> bytes:
    if not given or (pixels := np.frombuffer(given, PIXEL))["value"][-1] > least:
        return b""
    return np.append(pixels[pixels["value"] > least], pixels[-1]).tobytes()


def _recalled(run: Run, frame: Frame, k: float) -> Any:
    if not frame.inputs["crest"]:
        return run(frame, k)
    pixels = np.frombuffer(frame.inputs["crest"], PIXEL)[:-1]
    response = np.full(frame.valid.shape, -np.inf)
    response.ravel()[pixels["at"]] = pixels["value"]
    return response
