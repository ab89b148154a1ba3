"""Every metric on frames that hold nothing: constant ones, gradients and pure noise."""

import numpy as np
import pytest

from atrxr.metrics import METRICS

from ..frames import clutter, discs
from .helpers import scores, stack, value

SHAPE = 96, 120
BOX = [(40, 50, 9, 11)]
Y, X = np.indices(SHAPE)
NOISE = np.random.default_rng(0).standard_normal(SHAPE)
EMPTY = {
    "float gradient": 0.3 + 0.0137 * Y + 0.001 * X,
    "quantised sky": (100 + Y / 20 + X / 50).astype("u1"),
    "faint noise": (100 + 0.4 * NOISE).round().astype("u1"),
    "8-bit noise": (100 + 2 * NOISE).round().astype("u1"),
    "raw noise": (7000 + 30 * NOISE).round().astype("u2"),
    "float noise": (0.01 * NOISE).astype("f4"),
    "noisy gradient": (7000 + Y / 4 + 3 * NOISE).round().astype("u2"),
}
NOT_OF_CONTRAST = {
    "n_regions", "log_arrangements", "conspicuousness_c2", "distribution_overlap",
    "target_structure_similarity", *(name for name, m in METRICS.items() if m.family == "size"),
}  # fmt: skip


@pytest.mark.parametrize("level", [np.uint8(0), np.uint8(255), np.uint16(7000), np.float32(-0.1)])
def test_a_constant_frame_has_nothing_to_measure(level):
    found = scores(stack(np.full(SHAPE, level), BOX))
    measured = {name for name, each in found.items() if np.nan_to_num(each).any()}
    assert measured <= NOT_OF_CONTRAST


@pytest.mark.parametrize("kind", EMPTY)
def test_an_empty_frame_has_no_edges_and_no_defects(kind):
    found = scores(stack(EMPTY[kind], BOX))
    assert [name for name, each in found.items() if np.isinf(each).any()] == []
    assert found["n_defects"] == 0
    scene = scores(stack(clutter(shape=SHAPE, blur=3), BOX), ["edge", "probability_of_edge"])
    for name in "edge_density", "edge_information", "probability_of_edge":
        assert found[name] < scene[name] / 4


def test_edges_above_the_noise_are_kept():
    image = discs([(20, 21), (80, 90)], SHAPE)
    exact = value("edge_density", image)
    assert value("edge_density", image + 2 * NOISE) == pytest.approx(exact, rel=0.1)
    assert value("edge_density", (image > 100).astype("u1")) == exact > 0


def test_the_contrast_of_a_masked_target_is_not_that_of_its_box():
    ring = abs(np.hypot(Y - 40, X - 60) - 8) < 1
    image = np.where(ring, 130 + 4 * (-1) ** X, 100).astype("u1")
    delta, sigma = image[ring].mean() - 100, image[ring].std()
    found = scores(stack(image, ring), ["rss_contrast", "doyle_contrast"], doyle_contrast_k=0)
    assert found["rss_contrast"] == pytest.approx(np.hypot(delta, sigma))
    assert found["doyle_contrast"] == pytest.approx(delta)
