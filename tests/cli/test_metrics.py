from pathlib import Path

import numpy as np
import xarray as xr

from atrxr.metrics import METRICS

from ..metrics.helpers import F, L


def test_every_metric_is_listed(run):
    assert set(METRICS) <= set(run("metrics").split())
    family = run("metrics", "size")
    assert "aspect_ratio" in family and "gray_std" not in family


def test_a_metric_is_described(run):
    text = run("metrics", "tir_new", "snr_in")
    assert "erratum" in text and "snr_in_hole=(7, 11)" in text and "Lahart" in text


def test_the_manual_holds_the_current_tables(run):
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text("utf-8")
    assert page.endswith(run("metrics", "--markdown")), "see the top of the tables"


def test_appended_frames_are_scored_like_the_stored_ones(run):
    Path("in").mkdir()
    np.save("in/0.npy", F)
    np.save("labels.npy", L)
    Path("boxes.csv").write_text("file,x,y,w,h\n0.npy,5,4,3,4\n1.npy,5,4,3,4\n")
    score = "score", "in", "--targets", "boxes.csv", "--scale", 3, "--metric"
    run(*score, "cells_on_target", "--set", "cell=2,2", "-o", "cells.zarr")
    run(*score, "false_target_count", "--set", "top=1,2", "-o", "swept.zarr")
    run(*score, "m2", "--set", "labels=labels.npy", "-o", "own.zarr")
    np.save("in/1.npy", F)
    run(*score, "gray_std", "--append", "-o", "cells.zarr")
    assert xr.open_zarr("cells.zarr").cells_on_target.values.ravel().tolist() == [3, 3]
    run(*score, "false_target_count", "--append", "-o", "swept.zarr")
    swept = xr.open_zarr("swept.zarr").false_target_count
    assert swept.top.values.tolist() == [1, 2]
    np.testing.assert_array_equal(swept[:, 1], swept[:, 0])
    run(*score, "false_target_count", "--set", "top=3", "--append", "-o", "swept.zarr", fails=True)
    assert "labels" in run(*score, "m2", "--append", "-o", "own.zarr", fails=True)
