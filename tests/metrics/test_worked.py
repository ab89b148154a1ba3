"""Values worked out from each metric's definition, mostly on one 12×12 frame."""

import numpy as np
import pytest

import atrxr

from .helpers import COLUMN, ROW, F, L, T, scores, stack, value

WORKED = {
    "gray_std": 2.29203, "gray_entropy": 2.96026, "gray_uniformity": -472.025, "snr_in": 4.53065,
    "log_arrangements": 2000.27, "conspicuousness": 0.282959, "conspicuousness_c1": 0.282959,
    "conspicuousness_c2": 4.73316, "conspicuousness_c2_local": 2.82653,
    "cooccurrence_diagonal_spread": 1.69043, "busyness": 0.238636,
    "edge_density": 19 / 144, "edge_information": 77.6814, "edge_strength_ratio": 0.531497,
    "region_uniformity": 0.941949, "global_region_contrast": 0.229824,
    "regional_line_contrast": 0.308984,
    "target_contrast": 4.75, "tir": 2.35551, "tbir": 2.60629, "tir_squared": 5.54844,
    "tbir_squared": 6.79277, "tir_new": 1.82429, "cooccurrence_spread": 2.38793,
    "waldman_clutter": 1.10136,
    "gtp_contrast": 1, "gtp_brightest_pixel": 1, "target_entropy": 2.35539, "target_std": 1.60511,
    "clutter_area": 0, "distribution_overlap": 0.204545, "ks_statistic": 0.795455,
    "entropy_ratio": 0.880066,
    "target_edge_mean": 2.76533, "pooled_target_edge_mean": 2.76533, "target_edge_std": 0.975669,
    "gtp_edge_strength": 1, "target_acl": 2.5, "gtp_acl": 17 / 19, "acl_ratio": 1.5625,
    "chi2_connectivity": np.nan, "edge_label_entropy": 11.848,
    "pixels_on_target": 12, "mean_pixels_on_target": 12, "max_pixels_on_target": 12,
    "cells_on_target": 12, "aspect_ratio": 4 / 3, "perimeter_squared_over_area": 8.33333,
    "scr": 2.35551,
}  # fmt: skip


def near(expected):
    return pytest.approx(expected, rel=5e-6, abs=1e-12, nan_ok=True)


@pytest.fixture(scope="module")
def together():
    return scores(atrxr.open_stack(F, targets=T), labels=L)


@pytest.mark.parametrize("name", WORKED)
def test_the_worked_frame_alone_and_among_all(name, together):
    assert value(name, F, T, labels=L) == near(WORKED[name])
    assert together[name] == near(WORKED[name])


def test_region_tables_keep_the_users_labels():
    regions = atrxr.metric_table(stack(F), "region_contrast", labels=L * 10**6)
    assert regions.label.tolist() == [10**6, 2 * 10**6, 3 * 10**6]
    assert regions.region_nonuniformity.tolist() == near([0.0283382, 0.0261636, 0.00354875])
    assert regions.region_contrast.tolist() == near([0.200859, 0.219312, 0.450027])
    pairs = atrxr.metric_table(stack(F), "region_pair_contrast", labels=L)
    assert pairs.set_index(["label", "other"]).region_pair_contrast[1, 3] == near(0.478261)
    lines = atrxr.metric_table(stack(F), "line_contrast", labels=L)
    assert np.average(lines.hybrid_line_contrast, weights=lines.length) == near(0.308984)
    assert np.isnan(value("region_contrast", labels=T))


def test_region_weights_can_be_a_function():
    found = value("global_region_contrast", labels=L, global_region_contrast_weight=np.ones_like)
    assert found == near((0.200859 + 0.219312 + 0.450027) / 3)


def test_structural_entropy():
    found = scores(stack(np.array([[0, 1, 2, 8, 8, 5]], "u1")), "region", labels=[range(1, 7)])
    names = ["structural_variance", "intraset_entropy", "interset_entropy", "structural_entropy"]
    assert [found[name][0] for name in names] == near([0.222222, 0.314815, 0.711111, 1.24815])


@pytest.mark.parametrize("line", [ROW == 5, COLUMN == 5, ROW == COLUMN])
def test_a_thin_line_on_a_field(line):
    found = scores(stack(2 + 8 * line), "line", lines=line)
    assert [each[0] for each in found.values()] == [0, 1, 1, 1]


def test_a_line_between_two_levels_keeps_its_contrast():
    image, lines = np.select([ROW < 5, ROW == 5], [2, 9], 6), 7 * (ROW == 5) + 9 * (ROW == 9)
    table = atrxr.metric_table(stack(image), "hybrid_line_contrast", lines=lines)
    columns = ["label", "length", "line_contrast", "line_gradient", "hybrid_line_contrast"]
    assert table[columns].values.tolist() == [[7, 12, 0.5, near(10 / 14), 0.5], [9, 12, 0, 0, 0]]


def test_conspicuousness():
    lit = np.zeros((5, 5))
    lit[2, 2] = 1
    assert value("conspicuousness_c1", 7 * lit) == near(np.log(25))
    assert value("conspicuousness_c1", F * 2.5) == near(0.282959)
    assert value("conspicuousness", conspicuousness_q=[467, 144]) == near([0.282959, 4.73316])
    for image, expected in (
        (F + 3, 2.82653),
        (20 - F, 2.82653),
        (lit, -0.117631),
        (3 * lit, 0.151822),
    ):
        assert value("conspicuousness_c2_local", image) == near(expected)
    negative = scores(stack(F - 1.0), "gray")
    undefined = [name for name, found in negative.items() if np.isnan(found)]
    assert undefined == [name for name in negative if name.startswith(("log_", "conspic"))]


def test_busyness_of_a_chessboard():
    assert value("busyness", (ROW + COLUMN) % 2, busyness_threshold=[0.5, 2]) == near([0.5, 0])


def test_candidates():
    boxes = [(0, 0, 2, 2), (0, 5, 2, 2), (5, 0, 2, 2), (5, 5, 2, 2)]
    hits = [(0, 0, 9), (1.2, 0.6, 4), (6, 6, 5)]
    clutter = [(10, x, x) for x in range(1, 8)]
    found = scores(stack(F, boxes), "classification", candidates=hits + clutter)
    assert found["candidate_detection_probability"] == 0.5
    assert (found["candidate_precision"], found["false_target_count"]) == (0.2, 7)
    snr = value("snr_out", F, boxes, candidates=hits + clutter[:3])
    assert snr == near([8.57321, np.nan, np.nan, 3 / np.sqrt(2 / 3)])
    assert value("snr_out", F, boxes, candidates=hits + clutter, snr_out_clutter=2)[0] == 5
    none = scores(stack(F, boxes), "classification", candidates=[])
    assert [each[0] for each in none.values()] == near([0, np.nan, 0, np.nan])


def test_pixel_distance_error():
    moved = np.roll(T, 2, axis=1)
    assert value("pixel_distance_error", F, T, predicted=moved * 255) == near(0.0404927)
    assert value("pixel_distance_error", predicted=moved, truth=T) == near(0.0404927)
    assert value("pixel_distance_error", predicted=L, truth=L) == 0
    assert np.isnan(value("pixel_distance_error", predicted=L + 1, truth=L))


def test_overlap_of_two_normal_distributions():
    half = np.arange(400) < 200
    image = np.random.default_rng(0).normal(2 * half, 1, (400, 400))
    found = value("distribution_overlap", image, [(0, 0, 400, 200)], distribution_overlap_bins=128)
    assert found == pytest.approx(0.3173, abs=0.005)


def test_chi2_of_ten_edge_pixels(monkeypatch):
    """Near the target, lines of 5 have 6 two-connected pixels; elsewhere the share is 1 in 5."""
    thin = np.zeros((12, 12), bool)
    thin[[1, 3], 1:6] = thin[8, 1:4] = thin[10, 1:3] = True
    monkeypatch.setattr("atrxr.kernels.survey.contours.thin", lambda _: thin)
    assert value("chi2_connectivity", F, [(1, 1, 3, 5)]) == near(10)


def test_edge_labels_from_a_probability_map():
    assert value("edge_label_entropy", probability=np.full(F.shape, 0.5)) == near(19)
    assert value("edge_label_entropy", probability=T) == 0


def test_resolution_cells():
    found = scores(stack(F, T), "size", cell=(2, 2))
    assert [each[0] for each in found.values()] == near([12, 12, 12, 3, 3, 3, 4 / 3, 4])
    assert value("aspect_ratio", F, T, cell=2, aspect_ratio_cell=(1.3, 1)) == near(2 / 3)


def test_filter_gains():
    found = scores(stack(F, T), "standard", filtered=F / 2 + 4.75 * T)
    assert found["background_suppression"] == near(2)
    delta = 2.35551 * F[2:10, 3:10][~T[2:10, 3:10]].std()
    assert found["scr_gain"] == near((delta + 9.5) / delta)
