"""Choosing the threshold at which a detector's hits and false alarms are counted."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from ..kernels.forms import Float64s


@dataclass(frozen=True)
class Choice:
    """A given threshold, or a limit on the false alarms in a frame, or else the best F1."""

    threshold: float | None = None
    false_alarms: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, Real) and not math.isnan(value)):
                raise ValueError(f"{name} must be one number; got {value!r}")
        if self.false_alarms is None:
            return
        if self.threshold is not None:
            raise ValueError("give threshold or false_alarms, since each one fixes the other")
        if not 0 < self.false_alarms < math.inf:
            raise ValueError(f"false_alarms must be a rate above 0; got {self.false_alarms}")

    @property
    def how(self) -> str:
        if self.threshold is not None:
            return "given"
        return "best F1" if self.false_alarms is None else "false_alarms"

    def allowed(self, frames: int) -> int:
        """The false alarms that the limit allows in so many frames, which must be one or more."""
        assert self.false_alarms is not None
        if (count := math.floor(self.false_alarms * frames + 1e-9)) < 1:
            raise ValueError(
                f"a rate of {self.false_alarms:.3g} false alarms a frame cannot be measured: it "
                f"takes {np.ceil(1 / self.false_alarms - 1e-9):,.0f} frames to expect one, and "
                f"there are {frames:,}; add footage, or give a rate of {1 / frames:.3g} or more"
            )
        return count

    def among(self, hits: Float64s, false: Float64s, targets: int, frames: int) -> float:
        """The threshold for one sensor, from the scores of its hits and of its false alarms."""
        if self.threshold is not None:
            return float(self.threshold)
        if not frames:
            return math.nan
        hits, false = np.sort(hits), np.sort(false)
        if self.false_alarms is not None:
            allowed = self.allowed(frames)
            return float(false[-allowed - 1]) if allowed < false.size else _below_all(hits, false)
        if not hits.size:
            return _below_all(hits, false)
        found, alarms = (each.size - np.searchsorted(each, hits) for each in (hits, false))
        last = hits[np.argmax(found / (found + alarms + targets))]
        dropped = np.concatenate(
            [each[: np.searchsorted(each, last)][-1:] for each in (hits, false)]
        )
        if not dropped.size:
            return _below_all(hits, false)
        return float(min((dropped.max() + last) / 2, np.nextafter(last, -np.inf)))


def _below_all(*scores: Float64s) -> float:
    return 0.0 if all((each > 0).all() for each in scores) else -math.inf
