"""What scores make of defective pixels."""

import numpy as np
import pytest
from scipy import stats

import atrxr
from atrxr.metrics import METRICS

from ..kernels.test_defects import raw
from .helpers import assert_same, scores, stack, value

SHAPE = 96, 120
BOX = [(40, 50, 9, 11)]
SIZES = [name for name, metric in METRICS.items() if metric.family == "size"]


def scene():
    image = raw(shape=SHAPE)
    image[40:49, 50:61] += 60
    return image


def spoil(image, count, seed=0, hot=16383):
    rng, spoilt = np.random.default_rng(seed), image.copy()
    spoilt.flat[rng.choice(image.size, count, replace=False)] = rng.choice([0, hot], count)
    return spoilt


def test_every_metric_takes_defects_for_no_data():
    spoilt = spoil(clean := scene(), 12)
    spoilt[44, 55] = spoilt[:, 57] = 0
    ds = stack(spoilt, BOX)
    found, ignored = scores(ds), scores(stack(clean, BOX, ignore=spoilt != clean))
    assert found.pop("n_defects") == np.count_nonzero(spoilt != clean)
    assert ignored.pop("n_defects") == 0
    interpolated = {name: ignored.pop(name) for name in ("difficulty", "presence", "clutter")}
    assert_same(found, interpolated, rtol=0.01)  # these give a defect its neighbour's value
    assert_same(found, ignored | scores(stack(clean, BOX), SIZES), rtol=0)
    np.testing.assert_array_equal(ds.image[0, 0], spoilt)


def test_many_defects_leave_cells_and_probes_to_measure():
    names = ["schmieder_weathersby", "probability_of_edge", "target_structure_similarity"]
    names += ["gtp_contrast", "gtp_edge_strength"]
    clean, box = scene(), [(34, 44, 21, 23)]
    found, expected = (scores(stack(image, box), names) for image in (spoil(clean, 100), clean))
    assert_same(found, expected, rtol=0.1)


def test_defects_can_be_kept():
    spoilt = spoil(scene(), 3)
    kept = scores(stack(spoilt, keep_defects=True), ["gray_std", "n_defects"])
    assert kept["gray_std"] == pytest.approx(spoilt.std())
    assert np.isnan(kept["n_defects"])


def test_each_window_counts_its_own_defects():
    image = scene()
    image[[5, 47, 48], [5, 59, 61]] = 0
    found = atrxr.score(stack(image, [(48, 50, 6, 12)]), ["n_defects", "size"], window=(48, 61))
    assert found.n_defects.squeeze().values.tolist() == [[2, 0], [0, 1]]
    assert found.pixels_on_target.squeeze()[1, 0] == 66


@pytest.mark.parametrize("box", [(20, 30, 1, 1), (18, 28, 5, 5)])
def test_a_labelled_point_is_a_target(box):
    image = scene()
    image[20, 30] += 500
    found = scores(stack(image, [box]), ["target_contrast", "m2", "n_defects"])
    assert found["target_contrast"] == pytest.approx(500 / box[2] ** 2, rel=0.2)
    assert (found["m2"], found["n_defects"]) == (value("m2", image), 1)


def test_a_defect_on_a_small_plain_target_is_none_of_it():
    image = scene()
    image[20:24, 30:33] += 100
    image[21, 31] = 16383
    assert value("target_contrast", image, [(20, 30, 4, 3)]) == pytest.approx(100, abs=5)


def test_a_labelled_line_is_no_dead_row():
    image = scene()
    image[20] = 8000
    assert value("line_gradient", image, lines=image == 8000) > 0.9


@pytest.mark.parametrize("narrow_band", [False, True])
def test_real_frames_keep_their_ranks(data, narrow_band):
    clean = atrxr.open_stack(data / "hit-uav/JPEGImages").image[0, ::10, :256, :320].values
    if narrow_band:
        clean = np.random.default_rng(0).normal(6700 + 1.3 * clean, 2).round().astype("u2")
    spoilt = [spoil(image, 8, i, 16383 if narrow_band else 255) for i, image in enumerate(clean)]
    before, after = (scores(stack(frames), None) for frames in (clean, spoilt))
    assert before["n_defects"].sum() <= 2
    for name in "difficulty", "m1", "m2", "m3", "v_max":
        assert stats.spearmanr(before[name], after[name], nan_policy="omit").statistic >= 0.95
