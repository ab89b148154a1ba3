"""What a response's values mean, and the thresholds that are worth trying on it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernels.forms import Float64s
from .sampling import spread

FULL_SCALES = (1, 255, 65535)
LOGITS_BELOW = -1  # a mean; that of a filter's response is near 0 or above


class Extent(NamedTuple):
    """The values of one frame's response, or of many."""

    lowest: float
    highest: float
    is_mask: bool
    """Whether there is only 0 and one whole number, or in each frame one of `FULL_SCALES`."""
    is_whole: bool

    @classmethod
    def of(cls, response: NDArray[Any]) -> "Extent":
        lowest, highest = np.fmin.reduce(response, None), np.fmax.reduce(response, None)
        is_mask = lowest in (0, highest) and highest >= 0 and highest.is_integer()
        if is_mask and highest:
            is_mask = np.count_nonzero(response > 0) == np.count_nonzero(response == highest)
        is_whole = is_mask or response.dtype.kind != "f"
        if not is_whole and highest.is_integer():
            is_whole = not (np.floor(response) < response).any()
        return cls(lowest, highest, is_mask, is_whole)

    @classmethod
    def of_all(cls, rows: Float64s) -> "Extent":
        lowest, highest, is_mask, is_whole = rows.T if rows.size else np.array([[0], [0], [1], [1]])
        if np.isnan(highest).any():
            raise ValueError(
                "the response is NaN throughout a frame; if the detector was not run on it, name "
                "the frames that it was run on with frames="
            )
        marks = {*highest[highest > 0]}
        are_alike = len(marks) == 1 or marks <= {*FULL_SCALES}
        return cls(lowest.min(), highest.max(), are_alike and is_mask.all(), is_whole.all())


class Meaning(NamedTuple):
    """How a response's values turn into scores."""

    kind: str
    """Either "mask", "probability" or "response"."""
    scale: int = 1
    """The value that stands for a probability of 1."""

    @classmethod
    def of(cls, extent: Extent, threshold: float | None, is_stored: bool) -> "Meaning":
        """Whole numbers are probabilities if the threshold is one, or they are stored in 8 bits."""
        if extent.is_mask and 0 <= (threshold or 0) <= 1:
            return cls("mask")
        if extent.lowest < 0 or not 0 <= (threshold or 0) < 1:
            return cls("response")
        if extent.highest <= 1:
            return cls("probability")
        scale = next((scale for scale in FULL_SCALES if extent.highest <= scale), None)
        if extent.is_whole and scale and (threshold or (is_stored and scale == 255)):
            return cls("probability", scale)
        return cls("response")

    def scores(self, values: Float64s) -> Float64s:
        return np.sign(values) if self.kind == "mask" else values / self.scale

    def cut(self, threshold: float) -> float:
        """The value that a pixel must exceed for its score to exceed the threshold."""
        if self.kind == "mask":
            return 0.5 if threshold < 1 else np.inf
        if self.scale == 1:
            return threshold
        return np.count_nonzero(np.arange(self.scale + 1) / self.scale <= threshold) - 0.5

    def thresholds(self, samples: Float64s) -> Float64s:
        """Those to try, ascending, given some of the response's top tenth. Nothing is above all."""
        if self.kind == "mask":
            return np.array([0.5, 1])
        if self.scale > 1:
            return np.append(np.arange(0.5, 255) / 255, 1)
        samples = np.unique(samples[np.isfinite(samples)])
        low, high = samples[[0, -1]] if samples.size else (0, 1)
        if self.kind == "probability":
            tail = np.geomspace(1e-7, 0.01, 21)
            grid, samples = [*np.arange(1, 101) / 100, *(1 - tail)], samples[samples > high / 100]
        else:
            beyond = high + (high - low or 1) * np.geomspace(0.01, 1000, 64)
            grid = [*np.linspace(low, high, 100), *beyond, np.inf]
        return np.unique([*grid, *spread(samples, 100)])

    def check(
        self, name: str, threshold: float | None, extent: Extent, mean: float, is_all: bool
    ) -> None:
        """Refuse a threshold for probabilities on values that are evidently something else."""
        if threshold is None or not 0 < threshold < 1:
            return
        if mean < LOGITS_BELOW:
            raise ValueError(
                f"{name} runs from {extent.lowest:.3g} to {extent.highest:.3g} and is mostly "
                f"negative, like logits, but threshold={threshold:g} looks like a probability. "
                "Apply a sigmoid, leave the threshold out, or scale both so that it is 1 or more"
            )
        if is_all and self.scale > 1 and extent.highest <= min(self.cut(threshold), self.scale / 8):
            raise ValueError(
                f"{name} holds whole numbers up to {extent.highest:g}, so as probabilities out of "
                f"{self.scale} none is above {threshold:g}. If they number classes or objects, "
                "pass threshold=0"
            )
