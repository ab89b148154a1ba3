import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import atrxr
from atrxr import demo, video
from atrxr.io.notes import lasting
from atrxr.results.origins import Origins
from atrxr.store import score_archive


@pytest.fixture
def sensors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo.write_archive("archive", frames=4)
    return {name: f"archive/{name}" for name in ("mwir", "lwir")}


def assert_same(found, stack, names=("image", "target_top", "target_right", "target_class")):
    expected = stack.sel(sensor=found.sensor.values, frame=found.frame.values)
    for name in names:
        np.testing.assert_array_equal(found[name], expected[name])


@pytest.mark.parametrize("maker", ["write", "archive", "evaluate"])
def test_a_store_gives_its_frames_and_labels_from_any_folder(sensors, maker):
    reading = {"targets": "archive/boxes.csv", "black_hot": "lwir", "scales": 3}
    stack, path = atrxr.open_stack(sensors, **reading), Path("s.zarr").absolute()
    if maker == "archive":
        score_archive(sensors, path, reading=reading, metrics="clutter")
    elif maker == "write":
        atrxr.write(atrxr.score(stack, "clutter").isel(frame=[1, 3]), path)
    else:
        atrxr.write(atrxr.evaluate(stack, "top_hat", resamples=0), path)
    os.chdir("archive/lwir")
    assert_same(Origins(path).stack("lwir", [3, 1]), stack)
    assert Origins(path).classes("mwir").query("frame == 3")["class"].tolist() == [
        "drone",
        "vehicle",
    ]
    assert Origins(path).frame("mwir", 1).image.dims == ("y", "x")


def test_masks_and_numbered_boxes_come_back(tmp_path):
    frames = np.random.default_rng(0).integers(0, 255, (3, 24, 32), "uint8")
    for folder in "images", "masks":
        (tmp_path / folder).mkdir()
    for i, frame in enumerate(frames):
        mask = np.zeros_like(frame)
        mask[4 + i : 9, 5:9] = 255
        Image.fromarray(frame).save(tmp_path / f"images/{i}.png")
        Image.fromarray(mask).save(tmp_path / f"masks/{i}.png")
    boxes = {"frame": [0, 2, 2], "x": [1.5, 5, 9], "y": 3, "w": 4, "h": 4, "class": [*"aab"]}
    pd.DataFrame(boxes).to_csv(tmp_path / "boxes.csv", index=False)
    for labels, options, name in (
        ("masks", {}, "target_mask"),
        ("boxes.csv", {"classes": "a"}, "target_exact_left"),
    ):
        stack = atrxr.open_stack(tmp_path / "images", targets=tmp_path / labels, **options)
        found = Origins(atrxr.score(stack, "clutter")).stack("sensor0", [2, 0])
        assert_same(found, stack, [name])


def test_a_residual_is_made_again(tmp_path):
    np.save(tmp_path / "clip.npy", np.random.default_rng(0).integers(0, 255, (6, 48, 64), "uint8"))
    rest = video.residual(atrxr.open_stack(tmp_path / "clip.npy"), lag=1)
    assert_same(Origins(atrxr.score(rest, "clutter")).stack("sensor0", [4, 2]), rest, ["image"])


def test_what_has_moved_or_changed_is_named(sensors):
    stack = atrxr.open_stack(sensors, targets="archive/boxes.csv")
    scores = atrxr.score(stack, "clutter")
    os.remove("archive/lwir/frame_000.png")
    shutil.copy("archive/lwir/frame_003.png", "archive/lwir/frame_001.png")
    with pytest.raises(OSError, match=r"frame_000\.png has been moved"):
        Origins(scores).frame("lwir", 0)
    with pytest.raises(ValueError, match=r"frame_001\.png has changed"):
        Origins(scores).frame("lwir", 1)
    boxes = pd.read_csv("archive/boxes.csv")
    boxes.assign(x=boxes.x + 1).to_csv("archive/boxes.csv", index=False)
    assert "changed" in Origins(scores).frame("mwir", 2).attrs["labels_missing"]
    for edited in stack.isel(x=slice(5, None)), stack.assign(image=stack.image // 2):
        with pytest.raises(ValueError, match="cropped or changed"):
            Origins(atrxr.score(edited, "clutter")).frame("mwir", 2)


def test_an_evaluation_has_its_boxes_and_detections(sensors):
    boxes = atrxr.io.read_boxes("archive/boxes.csv", atrxr.open_stack(sensors))
    stack = atrxr.open_stack(sensors, targets=boxes)
    found = {"a": boxes.assign(score=0.9), "b": boxes[boxes["class"] == "drone"].assign(score=0.2)}
    origins = Origins(atrxr.evaluate(stack, found, threshold=0.5, resamples=0))
    assert_same(origins.stack("lwir", [2]), stack)
    for run, counts in enumerate(([True, True], [False])):
        rows = origins.outcomes.detections("lwir", 2, run)[["kind", "counts"]].to_numpy().tolist()
        assert rows == [["hit", each] for each in counts]
        assert origins.outcomes.targets("lwir", 2, run)["found"].tolist() == [run == 0] * 2


def test_no_credentials_are_noted():
    given = {"targets": "s3://me:secret@bucket/a.csv", "storage_options": {"key": "secret"}}
    assert "secret" not in json.dumps(lasting(given))


def test_a_store_remembers_the_labels_of_each_append(tmp_path):
    path = tmp_path / "s.zarr"
    for x, day in enumerate(("monday", "tuesday", "wednesday"), 3):
        np.save(clip := tmp_path / f"{day}.npy", np.random.default_rng(x).random((2, 24, 32)))
        boxes = {"file": clip.name, "frame": [0, 1], "x": x, "y": 3, "w": 4, "h": 4, "class": day}
        pd.DataFrame(boxes).to_csv(labels := tmp_path / f"{day}.csv", index=False)
        reading = {"targets": labels, "scales": 3}
        score_archive(clip, path, reading=reading, metrics="clutter", append=x > 3)
    origins = Origins(path)
    assert [origins.frame("sensor0", n).target_left.item() for n in (1, 2, 5)] == [3, 4, 5]
    assert origins.classes("sensor0")["class"].nunique() == 3
