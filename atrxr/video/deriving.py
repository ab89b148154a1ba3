"""The residual and every Nth frame, as settings that go with those for opening a source."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .footage import every, is_nth


@dataclass(frozen=True)
class Derivation:
    """What a command or a store makes of the stack that it has opened."""

    residual: bool = False
    every: int | None = None
    clip: str | None = None
    lag: int | None = None

    def __post_init__(self) -> None:
        if self.lag is not None and not self.residual:
            raise ValueError("--lag is a setting of --residual; give that too")
        if self.clip is not None and not (self.residual or self.every):
            raise ValueError("--clip is a setting of --residual and --every; give one of them too")

    @classmethod
    def split(cls, reading: Mapping[str, Any]) -> tuple[Self, dict[str, Any]]:
        """The derivation among some settings, and the others, which are for `open_stack`."""
        others = dict(reading)
        own = {field.name: others.pop(field.name) for field in fields(cls) if field.name in reading}
        return cls(**own), others

    def of(self, stack: xr.Dataset, frames: NDArray[np.intp] | None = None) -> xr.Dataset:
        """The derived stack, or, of a residual, only these of the stack's frames."""
        step = 1 if self.every is None else self.every
        if not self.residual:
            return stack if step == 1 else every(stack, step, clip=self.clip)
        from .subtracting import LAG, residual_at  # only now, for OpenCV is slow to import

        if frames is None:
            frames = np.flatnonzero(is_nth(stack, step, self.clip))
        return residual_at(stack, frames, self.clip, LAG if self.lag is None else self.lag)
