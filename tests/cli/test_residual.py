import os

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import atrxr
from atrxr import video
from atrxr.results.origins import Origins
from atrxr.video import subtracting

from ..video.filming import pan, whole, with_target

METRICS = "--metric", "v_max", "--scale", 3


def assert_found_again(store, frame):
    origins = Origins(store)
    again = atrxr.score(origins.stack("sensor0", [frame]), "v_max").v_max
    np.testing.assert_array_equal(again, origins.results.v_max.sel(frame=[frame]))


@pytest.fixture
def clips(run):
    frames = [whole(with_target(pan(12, seed=seed))) for seed in range(2)]
    for name, clip in zip("ab", frames, strict=True):
        np.save(f"{name}.npy", clip)
        os.makedirs(f"stills/{name}")
        for number, frame in enumerate(clip):
            Image.fromarray(frame).save(f"stills/{name}/{number}.png")
    return frames


def expected(clips):
    return atrxr.score(video.residual(atrxr.open_stack(clips, scales=3)), "v_max").v_max.values


def test_a_store_keeps_to_its_setting(run, clips):
    run("score", "a.npy", "--residual", *METRICS, "-o", "rest.zarr")
    run("score", "a.npy", *METRICS, "-o", "plain.zarr")
    for store, *options in (
        ["rest.zarr"],
        ["rest.zarr", "--residual", "--lag", 4],
        ["rest.zarr", "--residual", "--every", 2],
        ["plain.zarr", "--residual"],
        ["plain.zarr", "--residual", "--append"],
    ):
        said = run("score", "a.npy", *METRICS, "-o", store, *options, fails=True)
        assert "another computation" in said
    os.remove("a.npy")
    run("score", "b.npy", "--append", "-o", "rest.zarr")
    scores = xr.open_zarr("rest.zarr")
    np.testing.assert_array_equal(scores.v_max, expected(clips))
    assert_found_again("rest.zarr", 15)


def test_every_nth_still_has_its_true_neighbours(run, clips):
    command = "score", "stills", "--residual", "--every", 5, *METRICS, "-o", "s.zarr"
    assert "--clip folder" in run(*command, fails=True)
    assert "Scored 6 frames" in run(*command, "--clip", "folder")
    assert "Scored" not in run(*command, "--clip", "folder")
    scores = xr.open_zarr("s.zarr")
    assert scores.frame.values.tolist() == [0, 5, 10, 12, 17, 22]
    np.testing.assert_array_equal(scores.v_max, expected(clips)[:, scores.frame])
    assert_found_again("s.zarr", 17)
    assert video.clips("s.zarr").last_frame.tolist() == [10, 22]  # it remembers the clips
    assert "of their own" in run(*command, "--append", fails=True)
    assert "--every" in run("score", "a.npy", "--append", "-o", "s.zarr", fails=True)
    assert "--residual" in run("score", "stills", "--lag", 3, "-o", "t.zarr", fails=True)


def test_a_stopped_run_ends_as_an_unbroken_one(run, monkeypatch):
    clip = whole(pan(140, 0.1, 0.3)[:, :48, :48])
    np.save("a.npy", clip)
    monkeypatch.setattr("atrxr.io.lazy.CHUNK_PIXELS", 32 * 48 * 48)
    monkeypatch.setattr(subtracting, "BLOCK_PIXELS", 32 * 48 * 48)
    monkeypatch.setattr("atrxr.store.graph.WINDOW_PIECES", 1)
    command = "score", "a.npy", "--residual", *METRICS, "-o", "s.zarr"
    subtract = subtracting.less_background

    def failing(frame, lag):
        if np.array_equal(frame.image, clip[-1]):
            raise OSError("stopped")
        return subtract(frame, lag)

    with monkeypatch.context() as patch:
        patch.setattr(subtracting, "less_background", failing)
        run(*command, fails=True)
    assert atrxr.store.describe("s.zarr").blocks_done
    run(*command)
    np.testing.assert_array_equal(xr.open_zarr("s.zarr").v_max, expected(clip))


def test_detectors_are_judged_on_the_residual(run, clips):
    boxes = pd.DataFrame({"frame": range(12), "w": 5, "h": 5}).eval("x = frame + 48\ny = x - 10")
    boxes.to_csv("boxes.csv", index=False)
    boxes.assign(score=1).to_csv("found.csv", index=False)
    rest = "stills/a", "--targets", "boxes.csv", "--residual", "--clip", "folder"
    assert run("detect", *rest, "--every", 1).split()[-6:] == ["12", "12", *["1.00"] * 4]
    assert run("detect", *rest[:3]).split()[-4] != "1.00"
    run("evaluate", *rest, "--every", 4, "--detector", "found.csv", "-o", "e.zarr")
    assert xr.open_zarr("e.zarr").frame.values.tolist() == [0, 4, 8]
    assert "clutter" in run("validate", *rest, "--metric", "clutter", "--detector", "log")


def test_folders_are_clips_to_every_call(clips):
    boxes = pd.DataFrame({"frame": range(24), "x": 50, "y": 40, "w": 5, "h": 5})
    ds = atrxr.open_stack("stills", targets=boxes)
    assert atrxr.evaluate(ds, "log", clip="folder").coords["clip"].values.max() == 1
    named, default = (atrxr.detect.validate(ds, "clutter", clip=clip) for clip in ("folder", None))
    xr.testing.assert_equal(named, default)
