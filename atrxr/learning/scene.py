"""What a model sees of a frame: the whole, its tiles, and the spots that might be targets.

Gray values are parts of the frame's own range, and that range enters by its logarithm. So a change
of gain or offset only shifts features. Sizes are in pixels, as a detector meets them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.frame import Frame, feature
from ..kernels.learning import pyramid
from ..kernels.learning.surroundings import CONTRASTS, PLAIN, SPREADS, integrals, surroundings
from .plain import Floats

Features = NDArray[np.float32]
REVISION = 2
"""Of everything that a saved model takes as input. Raise it when a feature changes."""
LEVELS, TILED_LEVELS = 5, 4
TILE, MOST_TILES = 32, 400
MOST_SPOTS = 40  # warm ones at each level
FLOOR, KNEE = 0.004, 0.02  # contrast that counts as none, and that above which it counts by its log
BOX_FEATURES = CONTRASTS + SPREADS + PLAIN + 14
SPOT_FEATURES = BOX_FEATURES + 4
TILE_FEATURES = BOX_FEATURES + 7 * TILED_LEVELS + 5
WHOLE_FEATURES = 9 + 17 * LEVELS


class Scene(NamedTuple):
    """Features, a row for each spot or tile. A box is a centre, a height and a width."""

    whole: Features
    spots: Features
    spot_boxes: Floats
    tiles: Features
    tile_boxes: Floats
    """That of the strongest blob in each tile."""


class Picture(NamedTuple):
    """A frame from 0 to 1, and what it takes to describe any box in it."""

    plane: Features
    sums: Floats
    low: float
    log_span: float


@feature
def picture(frame: Frame) -> Picture:
    image = frame.filled
    low = float(image.min())
    span = float(image.max()) - low or 1.0
    real = np.result_type(image.dtype, np.float32)
    plane = (np.subtract(image, low, dtype=real) / span).astype(np.float32, "C", copy=False)
    return Picture(plane, integrals(plane), low, math.log(span))


@feature
def scene(frame: Frame) -> Scene:
    seen = picture(frame)
    tiles, spots = _levels(seen.plane)
    sample = np.sort(
        seen.plane[:: 1 + len(seen.plane) // 48, :: 1 + seen.plane.shape[1] // 48], None
    )
    mean, spread = sample.mean(), sample.std() + FLOOR
    levels = sample[(sample.size * np.array([0.02, 0.25, 0.5, 0.75, 0.98])).astype(int)]
    grays = [seen.log_span, math.asinh(seen.low / math.exp(seen.log_span)), mean, math.log(spread)]

    level = tiles[:TILED_LEVELS, :, pyramid.WARMEST].argmax(axis=0)
    tile_boxes = _boxes(tiles[level, np.arange(level.size), pyramid.ROW : pyramid.MEAN], level)
    level = np.repeat(np.arange(LEVELS), [len(each) for each in spots])
    found = np.concatenate(spots)
    spot_boxes = _boxes(found[:, :2], level)
    described = describe(seen, np.concatenate([spot_boxes, tile_boxes]))

    strongest = np.array([each[:, 4].max(initial=FLOOR) for each in spots])[level]
    own = np.arcsinh(found[:, 2] / KNEE), _log(found[:, 3]), found[:, 4] / strongest
    sizes = np.log(np.maximum(tiles[..., : pyramid.ROW], 0) + FLOOR / 4)
    sizes = np.dstack([sizes, sizes[..., pyramid.WARMEST] - sizes[..., pyramid.BUSY]])
    gray = tiles[2, :, pyramid.MEAN : pyramid.SQUARES]
    context = gray, (gray[:, 0] - mean) / spread, np.full(len(gray), math.log(spread))
    return Scene(
        np.concatenate([grays, levels, _textures(tiles, sizes, spots)], dtype=np.float32),
        columns(described[: level.size], *own, np.log1p(found[:, 5])),
        spot_boxes,
        columns(described[level.size :], *sizes[:TILED_LEVELS], *context),
        tile_boxes,
    )


def describe(seen: Picture, boxes: Floats) -> Features:
    """`BOX_FEATURES` for each box: its size and place, its contrasts, and the clutter around it."""
    raw = surroundings(seen.sums, boxes).astype(np.float32)
    contrasts, spreads = raw[:, :CONTRASTS], _log(raw[:, CONTRASTS:-PLAIN])
    height = np.abs(contrasts[:, :1]) + FLOOR
    log_height, shape = np.log(height), seen.plane.shape
    border = np.minimum(boxes[:, :2], shape - boxes[:, :2]).min(axis=1)
    return columns(
        np.log(boxes[:, 2] * boxes[:, 3]) / 2,
        boxes[:, :2] / shape,
        np.log1p(np.maximum(border, 0)),
        np.arcsinh(contrasts / KNEE),
        np.arcsinh(contrasts[:, 1:3] / height),
        np.arcsinh(contrasts[:, 0] / (raw[:, CONTRASTS] + FLOOR)),
        log_height + seen.log_span,
        spreads,
        spreads[:, 3:6] - log_height,
        spreads[:, 5:6] - spreads[:, 6:],
        raw[:, -PLAIN:],
    )


def columns(*parts: NDArray[np.number]) -> Features:
    """Columns and blocks of them, side by side."""
    blocks = [part if part.ndim > 1 else part[:, None] for part in parts]
    return np.concatenate(blocks, axis=1, dtype=np.float32)


def _levels(plane: Features) -> tuple[Floats, list[Floats]]:
    """The kernels' rows for the tiles, as (level, tile, column), and for each level's spots."""
    side = max(TILE, math.sqrt(plane.size / MOST_TILES))
    counts = [max(round(length / side), 1) for length in plane.shape]
    rows, across = (
        np.arange(n + 1) * size // n for n, size in zip(counts, plane.shape, strict=True)
    )
    warm = min(max(int(math.sqrt(plane.size) / 24), 4), MOST_SPOTS)
    tiles, spots = [], []
    for level in range(LEVELS):
        plane = pyramid.halved(plane) if level else plane
        detail, blob = pyramid.filtered(plane)
        tiles.append(pyramid.in_tiles(plane, detail, blob, rows >> level, across >> level))
        least = max(float(tiles[-1][:, pyramid.BUSY].mean()), 1e-4)
        spots.append(pyramid.peaks(detail, blob, least, warm, warm // 3))
    return np.array(tiles), spots


def _boxes(centres: Floats, level: NDArray[np.intp]) -> Floats:
    """Squares of three of their level's pixels."""
    return np.column_stack([centres, np.full((level.size, 2), 3)]) * 2.0 ** level[:, None]


def _textures(tiles: Floats, sizes: Floats, spots: list[Floats]) -> Floats:
    """For each level: how strong its detail is, how that is spread, and its highest peaks."""
    busy, squares, cubes = (tiles[..., k].mean(axis=1) for k in (pyramid.BUSY, -2, -1))
    deviation, count = np.sqrt(squares) + 1e-6, tiles.shape[1]
    ordered = np.sort(sizes[..., [pyramid.BUSY, pyramid.WARMEST]], axis=1)
    shares = ordered[:, [count // 10, count // 2, count * 9 // 10]].reshape(LEVELS, -1)
    tops = np.zeros((LEVELS, 4))
    for top, each in zip(tops, spots, strict=True):
        heights = np.sort(np.append(each[:, 2], np.zeros(8)))
        top[:] = heights[-1], heights[-3], heights[-8], -heights[0]
    shape = np.log(deviation / (busy + 1e-6)), np.arcsinh(cubes / deviation**3)
    means = sizes[..., [pyramid.HIGHEST, pyramid.COLDEST, pyramid.BLOBS, -1]].mean(axis=1)
    return np.column_stack([np.log(busy + FLOOR / 10), *shape, shares, _log(tops), means]).ravel()


def _log(values: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.log(values + FLOOR)
