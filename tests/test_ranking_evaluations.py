"""An evaluation's frames are chosen, exported and reported as those of any scores."""

import numpy as np
import pandas as pd
import pytest

import atrxr

from .learning.spots import spots


@pytest.fixture(scope="module")
def made():
    return spots(20)


@pytest.fixture(scope="module")
def result(made):
    stack = atrxr.open_stack(made.stack.image.values[0], targets=made.labels[1:])
    return atrxr.evaluate(stack, {"a": made.found, "b": made.found[::2]}, resamples=0)


def test_frames_are_ranked_by_error_or_misses(result, tmp_path):
    atrxr.write(result, tmp_path / "result.zarr")
    one = result.sel(detector="b").squeeze("sensor")
    picks = atrxr.hardest(tmp_path / "result.zarr", 3, gap=1, detector="b")
    np.testing.assert_equal(picks.error.values, np.sort(one.error)[:-4:-1])
    assert picks.sizes == {"pick": 3, "target": 4}
    assert atrxr.easiest(result, 1, by="misses", detector="b").misses == one.misses.min()
    with pytest.raises(ValueError, match="give a label"):
        atrxr.balanced(result, 3)


def test_a_table_has_a_row_for_each_frame_or_target(result, tmp_path):
    one = result.sel(detector="a")
    assert atrxr.export(result, tmp_path / "all.csv") == 40
    assert atrxr.export(one, tmp_path / "targets.csv", ["found"]) == 79
    assert atrxr.export(atrxr.hardest(one, 3), tmp_path / "worst.csv") == 3
    assert pd.read_csv(tmp_path / "worst.csv").error[0] == pytest.approx(one.error.max().item())


def test_report(made, result, tmp_path):
    atrxr.report(result.sel(detector="a"), tmp_path / "page.html", stack=made.stack)
    page = (tmp_path / "page.html").read_text()
    assert "Hardest frames by error" in page and "No picture" not in page
