"""Whatever is computed from a swept stack equals what each of its cells gives alone."""

import subprocess
import sys
import threading
from collections import Counter
from functools import cache

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client

import atrxr
from atrxr import detect, evaluation
from atrxr.imaging import degrade, degraded_frames

SCENE = atrxr.demo.scene(frames=8, shape=(96, 128))
CELL = {"r": 1.5, "sigma": 4}


@pytest.fixture(autouse=True)
def one_thread(request):
    with dask.config.set({} if "cluster" in request.node.name else {"scheduler": "sync"}):
        yield


@cache
def stacks(labels="boxes"):
    ds = atrxr.open_stack(SCENE.images, targets=getattr(SCENE, labels), scales=3).chunk(frame=5)
    return degrade(ds, r=[1, 1.5], blur=0.5, sigma=[0, 4]), degrade(ds, blur=0.5, **CELL)


def brightest(frame):
    y, x = np.unravel_index(frame.argmax(), frame.shape)
    return [(x - 2, y - 2, x + 3, y + 3, 0.9), (0, 0, 3, 3, 0.2)]


def assert_cell_equals(swept, alone):
    cell = swept.sel(CELL)
    for name in (name for name in alone.data_vars if "detection" not in alone[name].dims):
        own = cell[name].sel({dim: alone[dim] for dim in "yx" if dim in cell[name].dims})
        xr.testing.assert_equal(own.variable, alone[name].variable)


STUDIES = {
    "score": lambda ds: atrxr.score(ds, ["m2", "scr"], p=[90, 99]),
    "segment": lambda ds: atrxr.segment(ds).to_dataset(),
    "own labels": lambda ds: atrxr.score(ds, "m2", labels=atrxr.segment(ds)),
    "roc": lambda ds: detect.empirical_roc(detect.count_detections(ds, thresholds=[5, 20])),
    "roc of boxes": lambda ds: detect.empirical_roc(
        detect.count_detections(ds, detect.find_boxes(ds, brightest), thresholds=[0.1, 0.5])
    ),
    "predict": lambda ds: detect.predict(ds.isel(frame=[0]), k=9, contrast=20, p_f=0.01),
    "evaluate": lambda ds: atrxr.evaluate(ds.sel(sensor=["mwir"]), "top_hat", threshold=9),
    "evaluate boxes": lambda ds: atrxr.evaluate(
        ds, {"a": (found := detect.find_boxes(ds, brightest)), "b": found[found.frame < 4]},
        rule="centroid", resamples=20,
    ),
    "validate": lambda ds: atrxr.validate(ds.sel(sensor=["mwir"]), "tir", "top_hat", resamples=9),
}  # fmt: skip


@pytest.mark.parametrize("name", STUDIES)
def test_a_cell_of_a_study_equals_the_study_of_a_cell(name):
    swept, alone = stacks("masks") if name in ("score", "evaluate") else stacks()
    if name in ("evaluate", "validate"):  # "evaluate boxes" joins cells along two dimensions
        swept = swept.sel(sigma=[4])
    assert_cell_equals(STUDIES[name](swept).compute(), STUDIES[name](alone).compute())


def test_a_selected_cell_is_an_ordinary_stack():
    swept, alone = stacks()
    found, expected = (atrxr.score(each, "scr").scr.variable for each in (swept.sel(CELL), alone))
    xr.testing.assert_equal(found, expected)
    table = detect.find_boxes(swept, brightest)
    assert (atrxr.evaluate(swept.sel(CELL), table, resamples=0).detection_score == 0.9).sum() == 16
    ranged = detect.predict(swept.sel(CELL).isel(frame=[0]), r=[1, 2], k=9, contrast=20, p_f=0.01)
    assert ranged.r.values.tolist() == [1, 2]


def test_boxes_are_found_in_the_frames_and_places_of_a_selection():
    image, boxes = (
        np.zeros((4, 40, 40), "u1"),
        {"frame": range(4), "x": 20, "y": 16, "w": 8, "h": 8},
    )
    image[:, 16:24, 20:28] = 200

    def bright(frame):
        y, x = np.nonzero(frame > 100)
        return [(x.min(), y.min(), x.max() + 1, y.max() + 1, 0.9, "drone")]

    ds = atrxr.open_stack(image, targets=pd.DataFrame(boxes).assign(label="drone"))
    part = degrade(ds, r=[1, 2, 4]).isel(frame=[3, 1], x=slice(3, None))
    result = atrxr.evaluate(part, detect.find_boxes(part, bright), resamples=0)
    assert result.mean_ap.values.ravel().tolist() == [1, 1, 1]


def test_a_swept_evaluation_is_stored_grouped_and_tabulated(tmp_path):
    swept, alone = stacks()
    results = [
        atrxr.evaluate(ds, detect.find_boxes(ds, brightest), iou=0.1, resamples=0)
        for ds in (swept, alone)
    ]
    atrxr.write(results[0], tmp_path / "result.zarr")
    stored = xr.open_zarr(tmp_path / "result.zarr")
    grouped = (evaluation.summarize(r, "target_class", resamples=0) for r in (stored, results[1]))
    assert_cell_equals(*grouped)
    assert len(evaluation.table(stored).groupby(["r", "sigma", "sensor"])) == 8
    assert "sigma" in evaluation.as_text(stored)


def test_scores_are_written_ranked_and_exported(tmp_path):
    swept, alone = stacks()
    atrxr.write(atrxr.score(swept, "m2"), path := tmp_path / "scores.zarr")
    picks = atrxr.hardest(path, 3, **CELL), atrxr.hardest(atrxr.score(alone, "m2"), 3)
    np.testing.assert_array_equal(picks[0].m2, picks[1].m2)
    assert atrxr.export(path, tmp_path / "scores.csv") == 2 * 8 * 4
    with pytest.raises(FileExistsError):
        other = degrade(SCENE.images, r=[1, 1.5], blur=0.5, sigma=[0, 4], seed=1)
        atrxr.write(atrxr.score(other.assign_coords(scale=[3]), "m2"), path)


@pytest.mark.parametrize(
    "call",
    [
        atrxr.open_stack,
        lambda ds: atrxr.fit(ds, "top_hat"),
        lambda ds: atrxr.evaluate(ds, SCENE.boxes),
        lambda ds: detect.count_detections(ds, SCENE.boxes),
        lambda ds: atrxr.score(ds, "m2", labels=np.ones((96, 128), int)),
    ],
)
def test_what_fits_one_version_of_the_frames_is_refused(call):
    with pytest.raises(ValueError, match=r"stack\.sel"):
        call(stacks()[0])


def test_noise_is_not_added_twice_under_one_name():
    with pytest.raises(ValueError, match="have already"):
        detect.predict(stacks()[0], k=9, contrast=20, p_f=0.01, sigma=[0, 4])
    with pytest.raises(ValueError, match="swept over sigma already"):
        degrade(stacks()[0], sigma=[0, 4])


def test_decoding_and_shrinking_are_shared_and_other_cells_are_not_computed(monkeypatch, tmp_path):
    calls, shrink = [], degraded_frames.shrink

    def decoded(block):
        calls.extend(["decoded"] * len(block))
        return block

    def counted(image, r, blur=0):
        calls.append(r)
        return shrink(image, r, blur)

    monkeypatch.setattr(degraded_frames, "shrink", counted)
    frames = da.from_array(SCENE.images["mwir"], (2, -1, -1))
    frames = frames.map_blocks(decoded, meta=frames._meta)
    scores = atrxr.score(degrade(frames, r=[2, 3], sigma=[0, 1, 2]), "gray_std")
    assert not calls
    scores.sel(r=2, sigma=1).compute()
    assert Counter(calls) == {"decoded": 8, 2: 8, 1: 8}  # each cell's copy is a shrinking by 1
    calls.clear()
    scores.compute()
    assert Counter(calls) == {"decoded": 8, 2: 8, 3: 8, 1: 48}


@pytest.mark.parametrize(
    "judge",
    [
        lambda ds: atrxr.evaluate(ds, lambda frame: frame - frame.mean(), resamples=0),
        lambda ds: detect.validate(ds, "gray_std", "top_hat", resamples=1),
    ],
    ids=["evaluate", "validate"],
)
def test_judging_all_cells_decodes_no_more_than_judging_one(judge):
    calls = []

    def decoded(block):
        calls.append(len(block))
        return block

    frames = da.from_array(SCENE.images["mwir"], -1)
    ds = atrxr.open_stack(frames.map_blocks(decoded, meta=frames._meta), targets=SCENE.boxes)
    swept = degrade(ds, r=[1, 2], sigma=1)
    judge(swept.sel(r=2))
    alone = sum(calls)
    judge(swept)
    assert sum(calls) == 2 * alone > 0


def test_an_error_in_one_cell_ends_all():
    def fragile(frame):
        if frame.shape != SCENE.images["mwir"].shape[1:]:
            raise ZeroDivisionError("too small")
        return frame

    ds, threads = atrxr.open_stack(SCENE.images["mwir"], targets=SCENE.boxes), threading.enumerate()
    with pytest.raises(Exception, match="too small"):
        atrxr.evaluate(degrade(ds, r=[1, 2]), fragile)
    assert {*threading.enumerate()} <= {*threads}


def test_a_cluster_gives_the_same_store(tmp_path):
    scores = atrxr.score(stacks()[0], "gray_std")
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None):
        atrxr.write(scores, tmp_path / "scores.zarr")
    np.testing.assert_array_equal(xr.open_zarr(tmp_path / "scores.zarr").gray_std, scores.gray_std)


STUDY = """
import os, dask, numpy as np, atrxr, atrxr.store.filling

atrxr.store.filling.SAVING_SHARE = np.inf  # each block is recorded, however quick

@atrxr.metric("mean level")
def level(frame):
    os.write(1, b".")
    os.read(0, 1)
    return frame.image.mean()

ds = atrxr.open_stack(np.zeros((320, 8, 8), "u1")).chunk(frame=64)
scores = atrxr.score(atrxr.imaging.degrade(ds, r=[1, 2], sigma=[1, 2]), "level")
with dask.config.set(scheduler="synchronous"):
    atrxr.write(scores, "scores.zarr")
"""


def test_a_killed_study_resumes(tmp_path):
    (tmp_path / "study.py").write_text(STUDY)
    command, pipe = [sys.executable, "study.py"], subprocess.PIPE
    with subprocess.Popen(command, 0, cwd=tmp_path, stdin=pipe, stdout=pipe) as first:
        first.stdin.write(b"." * 900)  # it waits for more after so many of its 1280 frames
        assert all(first.stdout.read(1) for _ in range(901))
        first.kill()
    second = subprocess.run(command, cwd=tmp_path, input=b"", stdout=pipe, check=True)
    assert len(second.stdout) == 1280 - 14 * 64  # only the block that was under way is lost
    farther = degrade(np.zeros((320, 8, 8), "u1"), r=2, sigma=2)
    stored = xr.open_zarr(tmp_path / "scores.zarr").level.sel(r=2, sigma=2)
    np.testing.assert_allclose(stored, farther.image.mean(["y", "x"]), atol=1e-6)
