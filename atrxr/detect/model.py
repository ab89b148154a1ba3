"""What every kind of detector is turned into, and what it gives for one frame."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.frame import Frame


@dataclass(frozen=True)
class Boxes:
    """One frame's detections, best first."""

    score: NDArray[np.float64]
    bounds: NDArray[np.float64]
    """Top, left, bottom and right of each, in whole pixels that index the frame's own arrays."""
    exact: NDArray[np.float64]
    """Top, left, height and width of each as they were given, before any crop."""
    classes: NDArray[np.object_]
    """The labels' name for the class of each, or "" to match any class."""

    def __getitem__(self, index: NDArray[np.bool_]) -> "Boxes":
        return Boxes(self.score[index], self.bounds[index], self.exact[index], self.classes[index])

    @property
    def centres(self) -> NDArray[np.float64]:
        """The row and column of each, where a pixel's middle is a whole number."""
        return (self.bounds[:, :2] + self.bounds[:, 2:] - 1) / 2

    @property
    def pixels(self) -> tuple[NDArray[np.intp], ...]:
        """An index for the pixel that holds each centre."""
        return tuple(np.floor(self.centres + 0.5).astype(np.intp).T)


Run = Callable[[Frame, float], NDArray[Any] | Boxes]


@dataclass(frozen=True)
class Detector:
    """A function of a frame and k that gives a response or `Boxes`, and the arrays it reads."""

    name: str
    run: Run
    inputs: Mapping[str, xr.DataArray] = field(default_factory=dict)
    is_reference: bool = False

    @property
    def gives_boxes(self) -> bool:
        return "detections" in self.inputs

    @property
    def has_classes(self) -> bool:
        return "target_class" in self.inputs

    def isel(self, **indexers: NDArray[np.integer] | slice) -> "Detector":
        """The detector for the same selection of its stack."""
        inputs = {name: a.isel(indexers, missing_dims="ignore") for name, a in self.inputs.items()}
        return replace(self, inputs=inputs)


def without_no_data(frame: Frame, response: NDArray[Any]) -> NDArray[Any]:
    """A response as float32 or float64, with NaN where the frame has no data."""
    exact = np.float32 if np.can_cast(response.dtype, np.float32) else np.float64
    if frame.mask is None:
        return response.astype(exact, copy=False)
    response = response.astype(exact, order="C")
    response.ravel()[frame.holes] = np.nan
    return response
