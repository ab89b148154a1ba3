"""What one frame adds to a pool: its alarms at every threshold, and trials of a target in it.

The filter is that of `detect.implant`, and its response is in its own standard deviations.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.frame import Frame
from ..detect.prediction import clutter
from ..detect.prediction.filters import CORE, Filter, Square, evenly, whitened
from ..detect.prediction.implanting import GOLDEN
from ..kernels.forms import Float32s, Float64s
from .described import Rectangle

LEVELS = np.r_[-np.inf, np.sinh(np.arange(-200, 1041) / 100)]
"""Steps of 1%, up to the most that a pixel can stand out among 2²⁸."""
PHASES = 8  # sub-pixel positions along each axis
STRIDE = 27  # through the PHASES² positions, which it visits evenly


class Looks(NamedTuple):
    """A target at each sub-pixel position, and the square that its filter is sized for."""

    square: Square
    images: Float32s


def square_of(target: Rectangle) -> Square:
    return Square(max(target.height, target.width), target.softness, jitter=True)


@lru_cache(256)
def _looks(target: Rectangle) -> Looks:
    square = square_of(target)
    rows, columns = (square._replace(side=side).centres(evenly(PHASES)) for side in target[:2])
    reach = square.window // 2, square.window // 2
    images = list(target.images(np.array([(y, x) for y in rows for x in columns]), reach))
    return Looks(square, np.array(images, np.float32))


@lru_cache(2048)
def _taps(target: Rectangle, phase: int | None) -> tuple[Float64s, Float64s]:
    """The column and row whose product is nearest to its image there, or to its mean image."""
    images = _looks(target).images
    image = images.mean(axis=0) if phase is None else images[phase]
    columns, _, rows = np.linalg.svd(image[CORE, CORE].astype(float))
    return columns[:, 0] * np.sign(columns[:, 0].sum()), rows[0] * np.sign(rows[0].sum())


def tally(
    trials: int, known_phase: bool, frame: Frame, sign: float, **shape: float
) -> dict[str, Float64s]:
    """The positions that pass each of `LEVELS`; and for each trial, the `response` at its place
    and the `gain` that a unit of contrast adds. Nothing, if the frame gives no filter.
    """
    target = Rectangle(**shape)
    square = square_of(target)
    clear = clutter.positions(frame, square.window)
    if np.count_nonzero(clear) < square.fewest_positions:
        return {}
    if (whitener := clutter.whitener(frame, 0, square.ridge)) is None:
        return {}
    turn = int(frame.inputs["turn"])
    phase = turn * STRIDE % PHASES**2 if known_phase else None
    matched = Filter.of(whitener, *_taps(target, phase))
    found, mean, spread = matched.responses(whitened(frame, 0, square.ridge), clear)
    if not spread:
        return {}
    found -= mean
    found = np.multiply(found, sign / spread, out=np.empty(found.size, np.float32))
    found.sort()
    gains = np.einsum("pyx,yx->p", _looks(target).images, matched.weights) / spread

    # Steps of the golden ratio pair each position of the target evenly with every kind of place.
    numbers = turn * trials + np.arange(trials)
    places = (GOLDEN * (numbers + 1) % 1 * found.size).astype(np.intp)
    phases = numbers * STRIDE % PHASES**2 if phase is None else np.full(trials, phase)
    passing = found.size - np.searchsorted(found, LEVELS.astype(np.float32), "right")
    return {"passing": passing, "response": found[places], "gain": gains[phases]}
