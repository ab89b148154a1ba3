"""A model's predictions as calls for the engine, for stacks that it can serve."""

import json
from collections.abc import Mapping
from functools import partial

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core.engine import Call
from ..core.frame import Frame, feature
from ..core.unpacking import Output
from ..detect.model import Run
from ..io.notes import NOTE
from .examples import difficulty
from .habits import found_in
from .plain import Floats
from .predictor import Predictor, outlook
from .scene import scene

FROM_PIXELS = {
    "risk": ("expected error of the detector, from 0 to 1", "harder"),
    "unfamiliar": ("1 if the frame is unlike any that the model was fitted on", "neither"),
}
FROM_DETECTIONS = {
    "expected_hits": ("expected number of targets found", "neither"),
    "expected_misses": ("expected number of targets missed", "harder"),
    "expected_false_alarms": ("expected number of false alarms", "harder"),
}
ALTERATIONS = "temperature", "black_hot", "residual"
RANGE_FACTOR = 2  # by which a gray range may differ, as one that is measured does


def sensors_for(predictors: Mapping[str, Predictor], sensors: ArrayLike) -> list[str]:
    """The fitted sensor for each of a stack's: the one of its name, or the only one."""
    names = [*map(str, np.atleast_1d(sensors))]
    if len(predictors) == 1 == len(names):
        return [*predictors]
    if unknown := [name for name in names if name not in predictors]:
        raise ValueError(
            f"the model was fitted on the sensors {[*predictors]}, and not on {unknown[0]!r}; "
            "select or rename the stack's"
        )
    return names


def alterations(ds: xr.Dataset, sensor: int) -> str:
    """In words, the settings that make a sensor's pixels other than its files' own."""
    note, name = json.loads(ds.attrs.get(NOTE, "{}")), str(ds.sensor.values[sensor])

    def holds(setting: bool | str | list[str] | dict[str, bool]) -> bool:
        if isinstance(setting, dict):
            return setting.get(name, False)
        return name in np.atleast_1d(setting) if isinstance(setting, str | list) else setting

    return " and ".join(key for key in ALTERATIONS if holds(note.get(key, False)))


def check_pixels(predictor: Predictor, ds: xr.Dataset, sensor: int) -> None:
    if (own := alterations(ds, sensor)) != predictor.alterations:
        then, now = (f"with {x}" if x else "as they are" for x in (predictor.alterations, own))
        raise ValueError(
            f"the model was fitted on frames taken {then}, and these are taken {now}. "
            "Take them in the same way, or fit a model on these"
        )
    dtype = str(ds.native_dtype.values[sensor] if "native_dtype" in ds.coords else ds.image.dtype)
    gray_range = float(ds.gray_range.broadcast_like(ds.sensor)[sensor].max())
    is_alike = dtype == predictor.dtype or dtype[:5] == predictor.dtype[:5] == "float"
    if not (is_alike and 1 / RANGE_FACTOR < gray_range / predictor.gray_range < RANGE_FACTOR):
        raise ValueError(
            f"the model was fitted on {predictor.dtype} pixels with a gray range of "
            f"{predictor.gray_range:g}, and this stack has {dtype} with {gray_range:g}. Open "
            "frames of the same camera in the same way, or fit a model on these"
        )


def shipped(predictors: list[Predictor], name: str) -> xr.DataArray:
    """Each sensor's predictor as a block of its own, which a worker fetches once and keeps."""
    blocks = {(name, i): np.array([each], object) for i, each in enumerate(predictors)}
    chunks, meta = ((1,) * len(blocks),), np.empty(0, object)
    return xr.DataArray(da.Array(blocks, name, chunks, meta=meta), dims="sensor")


def from_pixels() -> Call:
    return Call(_from_pixels, _outputs(FROM_PIXELS))


def from_detections(run: Run | None) -> Call:
    return Call(partial(_from_detections, run), _outputs(FROM_DETECTIONS))


def _outputs(about: Mapping[str, tuple[str, str]]) -> dict[str, Output]:
    return {
        name: Output(attrs={"long_name": long_name, "units": "1", "higher_is": higher_is})
        for name, (long_name, higher_is) in about.items()
    }


@feature
def _outlook(frame: Frame) -> Floats:
    predictor: Predictor = frame.inputs["predictor"]
    return outlook(predictor.stages, scene(frame), difficulty(frame, predictor.scale))


def _from_pixels(frame: Frame) -> dict[str, float]:
    frame, predictor = frame.label_free, frame.inputs["predictor"]
    risk = predictor.risk(_outlook(frame))
    return {"risk": risk, "unfamiliar": predictor.familiar.lacks(scene(frame).whole)}


def _from_detections(run: Run | None, frame: Frame) -> dict[str, float]:
    if not frame.inputs["was_run"]:
        return {}
    frame, predictor = frame.label_free, frame.inputs["predictor"]
    expected = predictor.errors(found_in(frame, predictor.habits, run), _outlook(frame))
    return dict(zip(FROM_DETECTIONS, expected, strict=True))
