"""The kernels behind a model's features, against plain references."""

import numpy as np
import pytest
from scipy import ndimage

from atrxr.core.frame import Frame
from atrxr.kernels.learning import pyramid
from atrxr.kernels.learning.rivals import rivalry
from atrxr.kernels.learning.surroundings import CONTRASTS, integrals, surroundings
from atrxr.learning import scene

PLANE = np.random.default_rng(0).random((37, 45), "f4")


def scene_of(image):
    return scene.scene(Frame(image, np.isfinite(image), 1, *map(np.arange, image.shape)))


def test_filters():
    detail, blob = pyramid.filtered(PLANE)
    blur = ndimage.correlate(PLANE, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest")
    np.testing.assert_allclose(
        detail, blur - ndimage.uniform_filter(PLANE, 7, mode="nearest"), atol=1e-6
    )
    lines = [
        (
            ndimage.shift(blur, step, order=0, mode="nearest")
            + ndimage.shift(blur, -step, order=0, mode="nearest")
        )
        / 2
        for step in np.array([(0, 3), (3, 0), (2, 2), (2, -2)])
    ]
    np.testing.assert_allclose(
        blob, blur - blur.clip(np.min(lines, 0), np.max(lines, 0)), atol=1e-6
    )
    padded = np.pad(PLANE, (0, 1), "edge")
    np.testing.assert_allclose(
        pyramid.halved(PLANE), padded.reshape(19, 2, 23, 2).mean((1, 3)), atol=1e-6
    )


def test_tiles():
    detail, blob = pyramid.filtered(PLANE)
    last = pyramid.in_tiles(PLANE, detail, blob, np.array([0, 20, 37]), np.array([0, 9, 45]))[-1]
    g, d, b = (each[20:, 9:] for each in (PLANE, detail, blob))
    place = np.add(np.unravel_index(b.argmax(), b.shape), [20.5, 9.5])
    sizes = d.max(), -d.min(), abs(d).mean(), b.max(), -b.min(), b.clip(0).mean()
    rest = g.mean(), g.max(), g.min(), (d**2).mean(), (d**3).mean()
    np.testing.assert_allclose(last, [*sizes, *place, *rest], atol=1e-5)


def test_peaks():
    detail, blob = pyramid.filtered(PLANE)
    spots = pyramid.peaks(detail, blob, 0.05, 999, 0)
    expected = (detail == ndimage.maximum_filter(detail, 3, mode="nearest")) & (detail >= 0.05)
    expected[:, [0, -1]] = False
    assert sorted(spots[:, :2].astype(int).tolist()) == np.argwhere(expected).tolist()
    assert (np.diff(spots[:, 4]) <= 0).all()
    np.testing.assert_array_equal(pyramid.peaks(detail, blob, 0.05, 5, 2)[:5], spots[:5])


def test_surroundings():
    (row,) = surroundings(integrals(PLANE), np.array([[18.0, 22.5, 6, 9]]))
    grid = PLANE[9:27, 9:36].reshape(9, 2, 9, 3).mean((1, 3))
    ring = np.abs(np.indices((9, 9)) - 4).max(0)
    own, near, far = grid[ring < 2], grid[ring == 2], grid[ring > 2]
    np.testing.assert_allclose(row[:2], own.mean() - [far.mean(), near.mean()], atol=1e-6)
    np.testing.assert_allclose(row[CONTRASTS:][:3], [far.std(), own.std(), near.std()], atol=1e-6)


def test_rivalry():
    boxes = np.array([[5.0, 5, 4, 4], [5, 7, 4, 4], [50, 5, 4, 4]])
    rows = rivalry(np.array([0.9, 0.6, 0.3]), boxes, np.array([1.0, 1, 2]))
    np.testing.assert_allclose(rows[:, :3], [[0, 0, 0.2], [1 / 3, 0.3, 0], [0, 0, 0]])
    np.testing.assert_allclose(rows[:, 7], np.array([1.17, 1.17, 0.09]) / 1.26)


def test_a_gain_only_shifts_the_features():
    image = (PLANE * 255).astype("uint8")
    for plain, deep in zip(scene_of(image), scene_of(image * np.uint16(64)), strict=True):
        assert np.isclose(deep - plain, [[[0]], [[np.log(64)]]], atol=1e-4).any(axis=0).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 2), (3, 3), (700, 900)])
def test_any_shape_has_finite_features(shape):
    found = scene_of(np.random.default_rng(0).random(shape))
    assert all(np.isfinite(part).all() for part in found)
    assert found.whole.shape == (scene.WHOLE_FEATURES,)
    assert len(found.tiles) < 1.1 * scene.MOST_TILES
