"""Whether a frame is like any that a model was fitted on."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from .plain import Data, Floats, numbers
from .scene import WHOLE_FEATURES, Features

EXAMPLES = 128
LEAST_SPREAD = 0.1  # of a feature, most of which are logarithms
USUAL, MARGIN = 0.95, 1.25


@dataclass(frozen=True, eq=False)
class Familiar:
    """Some frames of the fit, and how far from them a frame of another clip of theirs may lie."""

    scale: Floats
    examples: Floats
    limit: float

    @classmethod
    def of(cls, wholes: Features, folds: NDArray[np.intp]) -> Self:
        scale = (wholes.std(axis=0, dtype=float) + LEAST_SPREAD).round(3)
        points = (wholes / scale).round(2)
        chosen: list[np.intp] = []
        distances = np.full(len(points), np.inf)
        while len(chosen) < EXAMPLES and distances.any():  # each the furthest from those before
            chosen.append(distances.argmax())
            distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        apart = cdist(points, points[chosen])
        apart = np.where(folds[:, None] == folds[chosen], apart.max(), apart).min(axis=1)
        return cls(scale, points[chosen], max(MARGIN * float(np.quantile(apart, USUAL)), 1))

    def lacks(self, whole: Features) -> bool:
        gaps = self.examples - whole / self.scale
        return bool(np.einsum("ij,ij->i", gaps, gaps).min() > self.limit**2)

    def to_data(self) -> Data:
        return {
            "scale": self.scale.tolist(),
            "examples": self.examples.tolist(),
            "limit": self.limit,
        }

    @classmethod
    def from_data(cls, data: Data) -> Self:
        scale = np.maximum(numbers(data, "scale", WHOLE_FEATURES), LEAST_SPREAD)
        examples = numbers(data, "examples", None, WHOLE_FEATURES)
        return cls(scale, examples, float(numbers(data, "limit")))
