"""The last fraction of a pixel: a transform that is nearly right, fitted to all of two views."""

from functools import cache, partial

import cv2
import numpy as np
from numpy.typing import NDArray

from ..kernels.video.cells import CELL, cell_means
from .transforms import Points, Transform, change_of, moved, terms_at, warped
from .views import Picture, View, deviation, middle, white_band

Cells = NDArray[np.float64]
"""A value for each cell."""
EDGE = 3  # pixels of the band that the frame's edge has bent
SAMPLES = 4  # that are independent in a cell
USUAL_BEND = 0.25  # what a term beyond the similarity moves the view's edge by, in its pixels
MOST = 1.0  # pixels, beyond which a gradient tells nothing


def polished(a: View, b: View, transform: Transform, bends: bool, rounds: int) -> Transform:
    """Gauss-Newton steps towards the best similarity, or homography if it `bends`.

    Cells hardly count if they hold only noise, stay put like text, or misfit like a target.
    """
    count, weigh = (8, _by_fit) if bends else (4, _evenly)
    centres, terms = _cells(*a.band.shape)
    along_x, along_y = terms[:, :count]
    prior = np.diag([1 / MOST**2] * 4 + [1 / USUAL_BEND**2] * (count - 4))
    first, second, slopes = _inner(a.band), _inner(b.band), _slopes(a.band)
    for _ in range(rounds):
        means = partial(cell_means, first, warped(second, transform), b.band, slopes)
        energy, other_energy, *_ = means(np.float32(1))
        used = (energy > 0) & (other_energy > 0)
        if used.sum() < count:
            break
        gain = np.float32(np.sqrt(middle(energy[used] / other_energy[used])))
        _, _, xx, xy, yy, ex, ey, misfit, at_rest, known = means(gain)

        pattern = _fixed_variance(a.grain, gain * b.grain) * known
        ex, ey = (ex, ey) + pattern * _hold_of_pattern(
            a.shrink, moved(transform, centres) - centres
        )
        usual = float(middle(misfit[used])) + 1e-12
        signal = np.maximum(1 - (misfit + usual) / 4 / (energy + 1e-12), 0)
        moves = misfit < 2 * at_rest + usual
        weights = SAMPLES * signal**2 * moves * weigh(misfit, usual, energy)

        mixed = (along_x * (weights * xy)) @ along_y.T
        normal = (along_x * (weights * xx)) @ along_x.T + (along_y * (weights * yy)) @ along_y.T
        pull = along_x @ (weights * ex) + along_y @ (weights * ey)
        solved = np.linalg.solve(normal + mixed + mixed.T + prior, pull)
        transform = transform @ change_of(solved, first.shape)
    return transform / transform[2, 2]


def _by_fit(misfit: Cells, usual: float, energy: Cells) -> Cells:
    """Weights for laying frames over each other: the better a cell fits, the more it counts."""
    return 1 / (misfit + usual) / (1 + (misfit / (4 * usual + energy / 20)) ** 2)


def _evenly(misfit: Cells, usual: float, energy: Cells) -> Cells:
    """Weights for the true motion: a cell that fits better than usual counts no more.

    A codec has probably copied it from the frame before, by a motion of its own.
    """
    return 1 / (2 * usual) / (1 + (misfit / (6 * usual + energy / 60)) ** 4)


def _fixed_variance(grain: Picture, other: Picture) -> float:
    """Of the part that two frames' grains have in common."""
    return max(deviation(grain + other) ** 2 - deviation(grain - other) ** 2, 0) / 4


def _slopes(band: Picture) -> Picture:
    return np.array([cv2.Scharr(band, -1, *order, scale=1 / 32) for order in ((1, 0), (0, 1))])


def _hold_of_pattern(shrink: int, shifts: Points) -> NDArray[np.float32]:
    """How hard a fixed pattern of deviation 1 pulls these shifts back, along x and along y."""
    table = _slope_by_shift(shrink)
    places = (shifts + len(table) // 2).astype("f4")
    return cv2.remap(table, places[None], None, cv2.INTER_LINEAR)[0].T


@cache
def _slope_by_shift(shrink: int) -> Picture:
    """The covariance of white noise's slopes with the same noise, at the shifts around none."""
    band = white_band(shrink) / white_band(shrink).std()
    inner = [slope[CELL:-CELL, CELL:-CELL] for slope in _slopes(band)]
    table = np.dstack([cv2.matchTemplate(band, one, cv2.TM_CCORR) / one.size for one in inner])
    return (table - table[::-1, ::-1]) / 2


def _inner(band: Picture) -> Picture:
    inner = np.full_like(band, np.nan)
    inner[EDGE:-EDGE, EDGE:-EDGE] = band[EDGE:-EDGE, EDGE:-EDGE]
    return inner


@cache
def _cells(height: int, width: int) -> tuple[Points, NDArray[np.float64]]:
    """Their centres, and the terms there."""
    y, x = np.indices((height // CELL, width // CELL)).reshape(2, -1) * CELL + (CELL - 1) / 2
    centres = np.column_stack([x, y])
    return centres, terms_at(centres, (height, width))
