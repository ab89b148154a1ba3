"""The plots of an evaluation show the result's own numbers."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import atrxr
from atrxr import demo, detect, plot

SCENE = demo.scene(frames=12, shape=(48, 64))
SCORES = np.linspace(0.1, 0.9, len(SCENE.boxes))
FOUND = {
    "_first": SCENE.boxes.assign(score=SCORES)[3:],
    "$x^$": SCENE.boxes.assign(x=SCENE.boxes.x + 9 * (SCENE.boxes.frame % 3 == 0), score=SCORES),
}


@pytest.fixture(scope="module")
def stack():
    return atrxr.open_stack(SCENE.images["mwir"], targets=SCENE.boxes)


@pytest.fixture(scope="module")
def result(stack):
    return atrxr.evaluate(stack, FOUND, resamples=100)


@pytest.fixture
def ax():
    ax = Figure().subplots()
    yield ax
    ax.figure.draw_without_rendering()  # which fails on a name that is taken for mathematics


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def test_the_area_under_each_curve_is_its_ap(result, ax):
    plot.precision_recall(result, 0.75, ax=ax)
    areas = [np.mean(line.get_ydata()) for line in ax.lines]
    assert areas == pytest.approx(result.ap_75.values.ravel())
    assert legend(ax)[0] == f"_first (AP {areas[0]:.3f})"


def test_the_roc_of_an_evaluation_ends_at_its_recall(result, ax):
    plot.roc_curves(result, ax=ax)
    assert [np.nanmax(line.get_ydata()) for line in ax.lines] == pytest.approx([21 / 24, 16 / 24])
    assert np.nanmax(ax.lines[1].get_xdata()) == pytest.approx(8 / 12)


def test_an_empirical_roc_is_drawn_in_the_order_of_its_thresholds(stack, ax):
    curves = detect.empirical_roc(detect.count_detections(stack, FOUND["$x^$"]), "target_class")
    plot.roc_curves(curves, ax=ax)
    assert legend(ax) == ["drone", "vehicle"] and ax.get_xlabel() == "false alarms per frame"
    np.testing.assert_array_equal(ax.lines[1].get_xdata(), curves.false_alarms_per_frame)
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), curves.p_d[1])


def test_recall_has_its_intervals(result, ax):
    grouped = atrxr.evaluation.summarize(result, "target_class", resamples=100)
    plot.recall_against(grouped, ax=ax)
    second = grouped.isel(detector=1, sensor=0)
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), second.recall)
    ends = np.array(ax.collections[1].get_segments())[..., 1].T
    np.testing.assert_array_equal(ends, [second.recall_low, second.recall_high])


def test_the_confusion_matrix_has_true_classes_in_rows(result, ax):
    plot.confusion_matrix(result.isel(detector=0), ax=ax)
    counts = {text.get_position(): text.get_text() for text in ax.texts}
    assert sum(int(counts.get((2, row), 0)) for row in (0, 1)) == 3  # missed, in the last column


def test_what_cannot_be_drawn_is_refused_with_the_way_out(result, stack, ax):
    with pytest.raises(ValueError, match=r"isel\(detector=0\)"):
        plot.confusion_matrix(result, ax=ax)
    with pytest.raises(ValueError, match="by="):
        plot.recall_against(result, ax=ax)
    with pytest.raises(ValueError, match="levels"):
        plot.precision_recall(result, 0.3, ax=ax)
    with pytest.raises(ValueError, match="evaluate"):
        plot.precision_recall(stack, ax=ax)
