"""What marks a frame as holding many or large targets, and what makes it hard if it does."""

import numpy as np

from ..forms import Float32s, Float64s
from ..jit import helper, kernel
from .alarms import count_from
from .responses import MARGIN, ROUNDING, Responses

SPOT, TOP_HAT, BOX, CFAR = range(4)
BUSY, WHOLE, RESPONSE = 3, 6, 7  # columns of the candidates' cues
STRONGEST = 5  # peaks, whose mean height stands for the targets' response
PLAUSIBLE = 5  # the log odds at which a candidate counts as half a look-alike
STEP = 3  # cells between the samples of an area


def crowd_cues(found: Responses, log_cues: Float64s, log_odds: Float64s, cells: int) -> Float64s:
    """The logarithms of the frame's cues, from those of the candidates' cues and odds."""
    return _crowd_cues(found.shape, found.planes, found.heights, log_cues, log_odds, cells)


@kernel
def _crowd_cues(
    shape: tuple[int, ...],
    planes: Float32s,
    heights: Float32s,
    log_cues: Float64s,
    log_odds: Float64s,
    cells: int,
) -> Float64s:
    strength = whole = alone = alike = 0.0
    for n, cues in enumerate(log_cues):
        weight = np.exp(8 * cues[RESPONSE])
        strength += weight
        whole += weight * cues[WHOLE]
        alone += weight * (cues[RESPONSE] - cues[BUSY])
        alike += 1 / (1 + np.exp((PLAUSIBLE - log_odds[n]) * 2 / 3))
    spot, top_hat, box = _best(heights[SPOT]), _best(heights[TOP_HAT]), _best(heights[BOX])
    return np.array(
        (
            _density(heights[CFAR], 0.5, cells),  # high with texture everywhere, as on the ground
            _area(planes[BOX], shape, box / 2, cells),  # low for islands, and high for lines
            _area(planes[SPOT], shape, spot / 8, cells),
            _density(heights[TOP_HAT], top_hat / 8, cells),  # beside the last, high for grain
            whole / strength,  # low if the strongest peaks are a border's marks
            alone / strength,  # high if they stand alone on quiet ground
            _density(heights[BOX], box / 4, cells),
            _density(heights[BOX], box / 16, cells),
            np.log1p(alike),
            np.log(cells),
            1.0,
        )
    )


@helper
def _best(ascending: Float32s) -> float:
    total = 0.0
    for height in ascending[-STRONGEST:]:
        total += max(height, ROUNDING)
    return total / STRONGEST


@helper
def _density(ascending: Float32s, level: float, cells: int) -> float:
    """The log of the peaks per cell that reach `level`."""
    return np.log(max(count_from(ascending, level), 1) / cells)


@helper
def _area(plane: Float32s, shape: tuple[int, ...], level: float, cells: int) -> float:
    """The log of 0.01 more than the share of the cells that exceed `level`."""
    count = 0
    for y in range(MARGIN, MARGIN + shape[0], STEP):
        for x in range(MARGIN, MARGIN + shape[1], STEP):
            count += plane[y, x] > level
    return np.log(0.01 + count * STEP**2 / cells)
