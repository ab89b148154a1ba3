"""Every metric against its plain version, its invariances and its degenerate cases."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import metrics as skimage_metrics
from skimage import morphology

import atrxr
from atrxr.kernels.survey.contours import thin
from atrxr.metrics.pixels import values

from ..frames import clutter, discs, frames
from .helpers import PLAIN, F, L, T, assert_same, plain_scores, scores, stack, value
from .plain import Plain
from .plain_targets import PlainTargets

BOXES = [(5, 8, 6, 9), (9, 12, 7, 4), (0, 30, 3, 3), (24, 0, 6, 5), (20, 20, 1, 1)]


def box_masks(shape, boxes):
    masks = np.zeros((len(boxes), *shape), bool)
    for mask, (y, x, h, w) in zip(masks, boxes, strict=True):
        mask[y : y + h, x : x + w] = True
    return masks


def agree(image, ds, masks, names=PLAIN):
    labels = atrxr.segment(ds).values[0, 0, 0]
    assert_same(scores(ds, names), plain_scores(image, masks, labels, names), rtol=1e-6)


@settings(max_examples=20)
@given(frames(), st.data())
def test_any_frame_with_boxes(image, data):
    image = image[:24, :40]
    corner = st.tuples(*(st.integers(0, side - 1) for side in image.shape))
    size = st.tuples(st.integers(3, 12), st.integers(3, 12))
    boxes = [
        (*a, *b) for a, b in data.draw(st.lists(st.tuples(corner, size), min_size=1, max_size=2))
    ]
    if np.isfinite(image).any():
        agree(image, stack(image, boxes), box_masks(image.shape, boxes))


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_ragged_masks(dtype):
    image, blobs = clutter(3, (30, 41), dtype, 1), clutter(4, (30, 41), blur=1.5) > 190
    ds = stack(image, blobs)
    slots = ds.target_mask.values[0, 0]
    masks = [slots == slot + 1 for slot in ds.target.values]
    assert len(masks) > 2
    agree(image, ds, masks)

    plain = PlainTargets(image, masks)
    options = {"cell": (2, 3), "waldman_clutter_fold": True, "chi2_connectivity_i": 1}
    options |= {"distribution_overlap_features": [values, "edge"], "distribution_overlap_bins": 5}
    options |= {"cooccurrence_spread_step": 3, "cooccurrence_spread_angle": [45, 90, 135]}
    expected = {
        "perimeter_squared_over_area": [
            plain.perimeter_squared_over_area(m, (2, 3)) for m in masks
        ],
        "waldman_clutter": [plain.waldman_clutter(m, True) for m in masks],
        "chi2_connectivity": [plain.chi2_connectivity(m, 1) for m in masks],
        "distribution_overlap": [
            plain.distribution_overlap(m, [plain.f, plain.e], 5) for m in masks
        ],
        "cooccurrence_spread": [plain.cooccurrence_spread(3, angle) for angle in (45, 90, 135)],
    }
    assert_same(scores(ds, expected, **options), expected)


def test_targets_of_one_size_with_and_without_holes():
    image, boxes = (
        clutter(shape=(30, 41), dtype="f4"),
        [(y, x, 4, 5) for y in (1, 20) for x in (2, 9, 30)],
    )
    image[2, 4] = image[21, 11] = image[22, 33] = image[12, 20] = np.nan
    names = ["target_structure_similarity", "gtp_contrast", "gtp_edge_strength", "gtp_acl"]
    agree(image, stack(image, boxes), box_masks(image.shape, boxes), names)


def test_a_real_frame(data):
    image = atrxr.open_stack(data / "hit-uav/JPEGImages").image[0, 0].values
    names = [name for name in PLAIN if hasattr(Plain, name)]
    agree(image, stack(image), [], names)


def test_a_narrow_band_frame_is_not_crushed_by_its_type(data):
    image = atrxr.open_stack(data / "radiometric/example_radiometric.tiff").image[0, 0].values
    found = scores(stack(image, [(200, 300, 12, 16)]))
    assert 5 < found["gray_entropy"] <= 8
    assert found["cooccurrence_spread"] > 0.5
    assert found["target_structure_similarity"] < 0.99
    assert [name for name, each in found.items() if np.isnan(each).any()] in ([], ["snr_out"])


@given(st.integers(0, 99), st.sampled_from([0, 1, 3]), st.integers(30, 220))
def test_thinning_is_that_of_scikit_image(seed, blur, level):
    mask = clutter(seed, (20, 37), blur=blur) > level
    np.testing.assert_array_equal(thin(mask), morphology.thin(mask))


def test_structure_similarity_is_that_of_scikit_image():
    image = clutter(shape=(7, 15), blur=0)
    ssim = skimage_metrics.structural_similarity(
        image[:, :7], image[:, 8:], use_sample_covariance=False
    )
    assert value("target_structure_similarity", image, [(0, 0, 7, 7)]) == pytest.approx(abs(ssim))


def test_maps():
    image = clutter(shape=(30, 41), dtype="f8") + 20
    image[4, 7] = np.nan
    ds, plain = stack(image), Plain(image)
    snr = atrxr.metric_map(ds, "snr_in", snr_in_window=(9, 5), snr_in_hole=3)
    assert snr.dims == ("sensor", "frame", "y", "x")
    np.testing.assert_allclose(snr[0, 0], plain.snr_map((9, 5), (3, 3)), rtol=1e-6)
    for name in "edge_density", "edge_strength_ratio", "conspicuousness_c2_local":
        assert atrxr.metric_map(ds, name).mean().values == pytest.approx(getattr(plain, name)())
    assert atrxr.metric_map(ds, "gray_uniformity").sum().values == pytest.approx(
        plain.gray_uniformity()
    )


@pytest.mark.parametrize(("gain", "offset"), [(4, 7), (2.0**-30, 0), (1, 1e9)])
def test_gain_and_offset(gain, offset):
    names = ["tir", "tbir", "tir_new", "scr", "snr_in", "edge_strength_ratio", "edge_density"]
    names += ["region_uniformity", "structural_entropy", "ks_statistic", "gtp_contrast", "gtp_acl"]
    found = scores(stack(F * float(gain) + offset, T), names, labels=L)
    assert_same(found, scores(stack(F, T), names, labels=L), rtol=1e-6)


@pytest.mark.parametrize("level", [np.uint8(7), np.uint16(7000), np.float32(0.1), 0.7])
def test_a_flat_frame(level):
    found = scores(stack(np.full((30, 41), level), BOXES[:1]))
    zero = """gray_std gray_entropy gray_uniformity conspicuousness_c1 conspicuousness_c2_local
        busyness edge_density edge_information target_contrast waldman_clutter gtp_contrast
        gtp_brightest_pixel gtp_edge_strength gtp_acl target_std ks_statistic edge_label_entropy
        schmieder_weathersby probability_of_edge rss_contrast cooccurrence_diagonal_spread"""
    undefined = """snr_in edge_strength_ratio region_uniformity structural_entropy tir tbir tir_new
        scr clutter_area entropy_ratio target_acl acl_ratio chi2_connectivity"""
    assert [name for name in zero.split() if found[name] != 0] == []
    assert [name for name in undefined.split() if not np.isnan(found[name])] == []
    assert found["distribution_overlap"] == 1


def test_flat_ground_has_no_variance_in_floats_either():
    image = discs([(20, 21), (80, 90)])
    for name in "snr_in", "edge_strength_ratio":
        exact, rounded = (atrxr.metric_map(stack(f), name) for f in (image, image * 0.0137 + 0.3))
        assert exact.isnull().any()
        np.testing.assert_allclose(rounded, exact, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (12, 12)])
@pytest.mark.parametrize("level", [0, 1])
def test_degenerate_frames_give_no_warning_and_no_infinity(shape, level):
    image, everywhere = level * F[: shape[0], : shape[1]], np.ones(shape, bool)
    for targets in everywhere, ~everywhere:
        maps = dict.fromkeys(["labels", "lines", "predicted", "filtered"], targets)
        for found in scores(stack(image, targets)), scores(stack(image, targets), **maps):
            assert not any(np.isinf(each).any() for each in found.values())


def test_masked_pixels_are_never_read():
    image, ignore = clutter(5, (30, 41)), clutter(6, (30, 41), blur=1) > 200
    spoilt = np.where(ignore, 255 - image, image)
    expected = scores(stack(image, BOXES, ignore=ignore))
    assert_same(scores(stack(spoilt, BOXES, ignore=ignore)), expected, rtol=0)
    with_nan = stack(np.where(ignore, np.nan, image), BOXES)
    assert_same(scores(with_nan), scores(stack(spoilt * 1.0, BOXES, ignore=ignore)), rtol=0)


def test_padding_and_other_frames_change_nothing():
    small, masks = clutter(1, (30, 41)), box_masks((30, 41), BOXES[::2]).any(axis=0)
    images = {"a": small[None], "b": np.stack([clutter(2, (50, 60), "f4")] * 2)}
    both = atrxr.score(
        atrxr.open_stack(images, targets={"a": masks[None]}, scales=3), "all"
    ).compute()
    alone = scores(stack(small, masks))
    assert_same({name: both[name][0, 0].values.ravel() for name in alone}, alone, rtol=0)
    assert all(both[name][0, 1].isnull().all() for name in alone)
    assert both.tir[1].isnull().all() and both.gray_std[1].notnull().all()


def test_windows_score_like_crops():
    image = clutter(7, (30, 41))
    ds, options = (
        stack(image, BOXES),
        {"candidates": [(6, 9, 3), (21, 25, 2), (3, 3, 1), (14, 3, 0)]},
    )
    options["filtered"] = ds.image**0.5
    windows = atrxr.score(ds, "all", window=(16, 22), **options).compute()
    for y, x in (0, 0), (16, 22):
        crop = scores(ds.isel(y=slice(y, y + 16), x=slice(x, x + 22)), **options)
        found = {name: windows[name].sel(window_y=y, window_x=x).values.ravel() for name in crop}
        assert_same(found, crop, rtol=0)
