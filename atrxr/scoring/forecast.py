"""A fitted model's outputs, as calls that share each frame with the metrics."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import xarray as xr
from dask.tokenize import tokenize

from ..core.dims import FRAME_DIMS
from ..core.engine import Call
from ..core.fingerprint import fingerprint
from ..core.parameters import as_json
from ..core.targets import Inputs

DETECTIONS = "detections_digest"  # the coordinate that has a checksum of each frame's, or 0


@runtime_checkable
class Fitted(Protocol):
    """What scoring needs of an `atrxr.fit`'s model."""

    @property
    def digest(self) -> str: ...

    def calls(self, ds: xr.Dataset, detector: Any = None) -> tuple[Sequence[Call], Inputs]: ...


@dataclass(frozen=True)
class Forecast:
    """A model and its detections, lined up with a stack. It serves any frames of that stack."""

    digest: str
    calls: Sequence[Call]
    inputs: Inputs
    methods: Mapping[str, Mapping[str, object]]
    """What each output depends on, besides a frame's pixels and its rows in a table."""

    @classmethod
    def of(
        cls, ds: xr.Dataset, model: "Fitted | Forecast | None", detector: object, **options: object
    ) -> "Forecast | None":
        """`options` say how the detections are read. None if there is no model."""
        if model is None and detector is not None:
            raise ValueError("a detector is used only by a model; give model= (--model) too")
        if model is None or isinstance(model, Forecast):
            return model
        if not isinstance(model, Fitted):
            raise ValueError(f"model must be from atrxr.fit or atrxr.load_model; got {model!r}")
        calls, inputs = model.calls(ds)
        alone = {name: {"model": model.digest} for call in calls for name in call.outputs}
        if detector is not None:
            calls, inputs = model.calls(ds, detector, **options)
        detected = {
            "model": model.digest,
            "detector": as_json(_identity(detector, inputs, options)),
        }
        methods = {name: alone.get(name, detected) for call in calls for name in call.outputs}
        labelled = {
            name: array.assign_coords(frame=ds.frame.values) if "frame" in array.dims else array
            for name, array in inputs.items()
        }
        return cls(model.digest, [_described(call, methods) for call in calls], labelled, methods)

    def only(self, names: Sequence[str], frames: xr.DataArray) -> Self:
        """For some frames of the stack, and without the calls that give none of `names`."""
        calls = [call for call in self.calls if call.outputs.keys() & names]
        inputs = {
            name: array.sel(frame=frames.values) if "frame" in array.dims else array
            for name, array in self.inputs.items()
        }
        return replace(self, calls=calls, inputs=inputs)

    @property
    def coords(self) -> dict[str, xr.Variable]:
        """What tells a table of detections from another, frame by frame."""
        if "detections" not in self.inputs:
            return {}
        table = self.inputs["detections"].transpose(*FRAME_DIMS).values
        sums = np.reshape([zlib.crc32(rows or b"") for rows in table.flat], table.shape)
        about = {"long_name": "checksum of the frame's detections", "units": "1"}
        return {DETECTIONS: xr.Variable(FRAME_DIMS, sums.astype(np.int64), about)}


def _identity(detector: object, inputs: Inputs, options: Mapping[str, object]) -> dict[str, object]:
    """What tells a detector from another, but for the rows of a table, which go by frame."""
    how: dict[str, object] = {n: v for n, v in options.items() if isinstance(v, int | str)}
    if "detections" in inputs:
        return how
    if responses := [array.data for array in inputs.values() if "y" in array.dims]:
        return how | {"responses": tokenize(responses)}
    return how | {"name": tokenize(fingerprint(detector)) if callable(detector) else str(detector)}


def _described(call: Call, methods: Mapping[str, Mapping[str, object]]) -> Call:
    outputs = {
        name: replace(output, attrs={**output.attrs, "parameters": as_json(methods[name])})
        for name, output in call.outputs.items()
    }
    return replace(call, outputs=outputs)
