"""The compiled kernels against the plain reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from imagecodecs import imread
from scipy import ndimage
from skimage.measure import label

from atrxr.kernels.complexity import splitting
from atrxr.kernels.complexity.edges import edge_strength
from atrxr.kernels.planes import narrow
from atrxr.kernels.runs import as_plane, as_runs, centres, merged
from atrxr.metrics import Frame, Regions
from atrxr.metrics.similarity import marr_hildreth, measures, similarity

from .. import reference
from ..frames import clutter, frames

SCALES = st.sampled_from([3, 3, 5, 7, 9, 15])


def as_frame(image):
    return Frame(image, np.isfinite(image), 255, *map(np.arange, image.shape))


def spiral(side):
    y, x = np.indices((side, side)) - side / 2
    return np.uint8(200) * (np.sin(np.hypot(y, x) / 2 + np.arctan2(y, x)) > 0)


@given(frames(), SCALES)
def test_labels_equal_the_reference(image, scale):
    regions = Regions(as_frame(image), scale)
    expected = reference.segment(image, scale)
    np.testing.assert_array_equal(regions.labels, expected)
    assert regions.count == expected.max()


@pytest.mark.parametrize(
    ("image", "scale"),
    [
        (clutter(1, (130, 210), blur=6), 33),
        (spiral(90), 3),
        (spiral(150), 7),
        (clutter(4, (12, 700), blur=40), 71),
        (np.indices((150, 200)).sum(axis=0).astype("u2"), 3),
        (np.indices((40, 70)).sum(axis=0).astype("u1"), 5),
        (np.indices((40, 70)).sum(axis=0) % 2 == 0, 3),
        (np.where(np.indices((40, 70)).sum(axis=0) % 2, clutter(2, (40, 70)), np.nan), 3),
        (np.full((20, 31), 0.1), 3),
        (clutter(3, dtype="i1"), 3),
        (clutter(3, dtype="f2"), 3),
        (clutter(3, dtype="u2").astype(">u2")[::-1, ::2], 3),
        (clutter(3, (1, 3000)), 3),
        (clutter(3, (3000, 1)), 3),
    ],
)
def test_labels_of_awkward_frames(image, scale):
    labels = Regions(as_frame(image), scale).labels
    np.testing.assert_array_equal(labels, reference.segment(image, scale))


def test_a_frame_of_a_billion_pixels_is_refused_at_once():
    huge = np.broadcast_to(np.uint8(1), (2**15, 2**15))
    with pytest.raises(ValueError, match="too large to segment"):
        splitting.split(huge, None, (3,))


def test_a_split_that_runs_out_of_room_starts_again_with_more(monkeypatch):
    monkeypatch.setattr(splitting, "FIRST_ROOM", 1)
    image = clutter(blur=0.5)
    np.testing.assert_array_equal(Regions(as_frame(image), 3).labels, reference.segment(image, 3))


@given(frames(), SCALES)
def test_regions_are_a_partition_into_small_connected_pieces(image, scale):
    labels = Regions(as_frame(image), scale).labels
    np.testing.assert_array_equal(labels > 0, np.isfinite(image))
    np.testing.assert_array_equal(label(labels, connectivity=1), labels)  # raster order, too
    assert max(max(labels[box].shape) for box in ndimage.find_objects(labels)) <= 3 * scale


@given(frames())
def test_nested_labels_equal_the_reference(image):
    frame, expected = as_frame(image), None
    for scale in 9, 5, 3:
        regions = Regions(frame, scale, (9, 5, 3))
        expected = reference.segment(image, scale, expected)
        np.testing.assert_array_equal(regions.labels, expected)
        assert regions.count == expected.max()


@given(frames(), st.sampled_from([0.6, 1.0, 1.0, 2.5]))
def test_edges_equal_the_reference(image, sigma):
    frame = as_frame(image)
    span = float(np.nanmax(image)) - float(np.nanmin(image))
    error = abs(marr_hildreth(frame, sigma) - reference.edge_strength(image, sigma))
    # Single precision may settle a tie between the two sides of a crossing the other way.
    assert (error[frame.valid] > 1e-4 * span).mean() < 0.02


def test_a_step_has_its_own_height_as_strength_at_any_offset():
    for offset in 0, 60000:
        image = np.repeat([[offset] * 20 + [offset + 100] * 20], 9, axis=0).astype("u2")
        strength = edge_strength(image, image >= 0, 1.0)
        np.testing.assert_allclose(strength[:, 17:23], 100, rtol=1e-6)
        assert not strength[:, :10].any()


def test_dead_pixels_make_no_edges():
    image = np.full((30, 30), 7.0)
    image[:, 15:], image[10:13, 3], image[20, :5] = 9.0, np.nan, np.inf
    frame = as_frame(image)
    assert not marr_hildreth(frame, 1.0)[:, :9].any()


@given(
    arrays(np.int32, array_shapes(min_dims=2, max_dims=2, max_side=70), elements=st.integers(0, 2))
)
def test_runs_give_back_the_labels(labels):
    runs = as_runs(labels, 2)
    np.testing.assert_array_equal(as_plane(runs), labels)
    group = np.array([0, 1, 1], np.int32)
    np.testing.assert_array_equal(as_plane(merged(runs, group)), labels > 0)


@given(frames(), SCALES, st.sampled_from([(), (15, 9, 7, 5, 3)]))
def test_measures_equal_the_reference(image, scale, nested):
    frame = as_frame(image)
    regions = Regions(frame, scale, nested)
    strength, found = marr_hildreth(frame, 1.0), measures(regions, 1.0)
    contrast, edge = reference.contrast_and_edge(image, regions.labels, strength.astype(float))
    span = float(np.nanmax(image)) - float(np.nanmin(image))
    np.testing.assert_allclose(found.contrast, contrast, atol=3e-7 * span)  # single precision
    np.testing.assert_allclose(found.edge, edge, rtol=1e-6)
    index = np.arange(1, regions.count + 1)
    middles = ndimage.center_of_mass(np.ones(image.shape), regions.labels, index)
    np.testing.assert_allclose(centres(regions.runs).T, middles)
    np.testing.assert_array_equal(found.area, np.bincount(regions.labels.ravel())[1:])


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u4", "u8"])
def test_narrowing_keeps_differences_at_the_ends_of_the_type(dtype):
    for start in np.iinfo(dtype).min, np.iinfo(dtype).max - 200:
        image = np.array([[start + 200, start, start + 7]], dtype)
        assert narrow(image).tolist() == [[200, 0, 7]]


@pytest.mark.parametrize("dtype", ["f4", ">f4", "f8"])
@pytest.mark.parametrize(
    ("given", "expected", "kind"),
    [
        ([-5, 250, 2], [0, 255, 7], "B"),
        ([-5, 65530, 2], [0, 65535, 7], "H"),
        ([-5, 65531, 2], [-5, 65531, 2], "fd"),
        ([-5, 250, 2**-40], [-5, 250, 2**-40], "fd"),
    ],
)
def test_floats_become_counts_only_where_nothing_is_lost(dtype, given, expected, kind):
    found = narrow(np.array([given], dtype))
    assert found.tolist() == [expected] and found.dtype.char in kind


@pytest.mark.parametrize("scale", [3, 9])
def test_real_frames_equal_the_reference(data, scale):
    aerial = imread(sorted((data / "hit-uav/JPEGImages").glob("*.jpg"))[scale])
    for image in aerial, imread(data / "radiometric/example_radiometric.tiff"):
        image = (image if image.ndim == 2 else image[..., 0])[100:300, 200:500]
        found = similarity(Regions(as_frame(image), scale), 1.0)
        expected = reference.similarity(image, scale, 255)
        assert np.isclose(found, expected, rtol=1e-4).mean() > 0.99
        assert found.max() == pytest.approx(expected.max(), rel=1e-4)
