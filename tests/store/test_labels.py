"""Appending when the labels are those of the new files alone, or of all, or have changed."""

import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import atrxr
from atrxr.store import open_finished, score_archive

from .helpers import contents
from .test_archive import IMAGES, small_blocks  # noqa: F401
from .test_format import released  # noqa: F401

METRICS = ["m2", "tir"]
# For each day, its first picture and the corners of each frame's boxes.
DAYS = {
    "mon": (0, [[(4, 5), (20, 18), (30, 6)], [(9, 9)], []]),
    "tue": (10, [[(12, 7)], [], [(6, 20), (25, 10)], [(15, 15)]]),
    "wed": (20, [[(3, 3), (12, 12), (21, 21), (30, 3)]]),
}


def table(*days):
    frames = [boxes for day in days for boxes in DAYS[day][1]]
    rows = [(i, x, y, 5, 5) for i, boxes in enumerate(frames) for x, y in boxes]
    return pd.DataFrame(rows, columns=["frame", "x", "y", "w", "h"])


def shoot(day, kind):
    """Write a day's frames, named like those of every other day, and return its labels' path."""
    first, frames = DAYS[day]
    labels = Path(f"labels{first}")
    Path(day).mkdir(), labels.mkdir()
    for number, boxes in enumerate(frames):
        Path(f"{day}/{number}.png").write_bytes(imagecodecs.png_encode(IMAGES[first + number]))
        mask = np.zeros_like(IMAGES[0])
        for x, y in boxes:
            mask[y : y + 5, x : x + 5] = 255
        if kind == "masks":
            (labels / f"{number}.png").write_bytes(imagecodecs.png_encode(mask))
        elif kind == "yolo":
            lines = [f"0 {(x + 2.5) / 40} {(y + 2.5) / 32} {5 / 40} {5 / 32}\n" for x, y in boxes]
            (labels / f"{number}.txt").write_text("".join(lines))
    if kind == "csv":
        table(day).to_csv(labels / "boxes.csv", index=False)
    return str(labels)


def alone(day, labels):
    return atrxr.score(atrxr.open_stack(day, targets=labels, scales=3), METRICS).compute()


def begin(source, labels, metrics=METRICS):
    score_archive(source, "s", metrics=metrics, reading={"targets": labels, "scales": 3})


def append(source, labels, **more):
    return score_archive(source, "s", append=True, reading={"targets": labels}, **more)


def assert_joined(parts, sensor=0):
    stored, start = open_finished("s").isel(sensor=sensor), 0
    for part in (part.isel(sensor=0) for part in parts):
        frames = stored.isel(frame=slice(start, start := start + part.sizes["frame"]))
        assert frames.tir.count() == part.tir.count() > 0
        frames = frames.isel(target=slice(part.sizes["target"]))
        for name in *METRICS, "target_digest", "target_class":
            np.testing.assert_array_equal(frames[name].values.tolist(), part[name].values.tolist())


@pytest.mark.parametrize("kind", ["csv", "yolo", "masks"])
@pytest.mark.parametrize("cleared", [False, True])
def test_each_day_comes_with_its_own_labels(kind, cleared):
    expected = []
    for day in DAYS:
        expected.append(alone(day, labels := shoot(day, kind)))
        begin(day, labels) if day == "mon" else append(day, labels)
        assert_joined(expected)
        assert append(day, labels) == 0
        if cleared:
            shutil.rmtree(day), shutil.rmtree(labels)


def test_one_sensor_grows_with_its_own_labels():
    labels = {day: shoot(day, "csv") for day in DAYS}
    expected = {day: alone(day, labels[day]) for day in DAYS}
    begin({"a": "wed", "b": "mon"}, {"a": labels["wed"], "b": labels["mon"]})
    shutil.rmtree("mon"), shutil.rmtree(labels["mon"])
    assert append({"b": "tue"}, {"b": labels["tue"]}) == 4
    assert_joined([expected["wed"]], sensor=0)
    assert_joined([expected["mon"], expected["tue"]], sensor=1)


@pytest.mark.parametrize("first_row", [0, 4])
def test_labels_may_number_the_frames_of_the_whole_store(first_row):
    expected = [alone(day, shoot(day, "csv")) for day in ("mon", "tue")]
    begin("mon", table("mon"))
    append("tue", table("mon", "tue")[first_row:])
    assert_joined(expected)


def test_numbers_that_fit_either_way_are_refused():
    begin("mon", shoot("mon", "csv"))
    shoot("tue", "csv")
    with pytest.raises(ValueError, match="may count from the store's first frame"):
        append("tue", table("tue").query("frame == 3"))


def test_the_old_labels_are_not_given_to_new_files_of_the_same_names():
    begin("mon", labels := shoot("mon", "yolo"))
    shoot("tue", "yolo")
    for given in None, labels:
        with pytest.raises(ValueError, match="fits both"):
            append("tue", given)


@pytest.mark.parametrize("change", [{"x": 11}, {"ignored": True}])
def test_changed_labels_are_refused_even_if_their_files_are_not_named(change):
    shoot("mon", "csv"), shoot("tue", "csv")
    begin("mon", table("mon"))
    boxes = table("mon", "tue").assign(ignored=False)
    boxes.loc[boxes.frame == 1, [*change]] = [*change.values()]
    before = contents(Path("s"))
    with pytest.raises(FileExistsError, match=r"targets of \S+mon/1.png"):
        append("tue", boxes)
    assert contents(Path("s")) == before


def test_a_days_labels_are_not_remembered_as_those_of_the_archive():
    begin("mon", shoot("mon", "csv"))
    append("tue", shoot("tue", "csv"))
    assert append("tue", None) == 0
    assert append(["mon", "tue"], None, metrics="m1") == 7
    shoot("wed", "csv")
    with pytest.raises(ValueError, match="tir needs targets"):
        append("wed", None)


def test_labels_stay_remembered_through_a_run_without_them():
    begin("mon", shoot("mon", "csv"))
    score_archive("mon", "s", metrics="m1", reading={"scales": 3})
    assert score_archive("mon", "s", metrics="rss_contrast", append=True) == 3


def test_labels_may_come_after_their_frames():
    expected = [alone(day, shoot(day, "csv")) for day in ("mon", "tue")]
    begin("mon", "labels0")
    assert append("tue", None) == 4
    assert append("tue", "labels10", metrics="m2") == 3
    assert_joined(expected)


def test_a_day_cannot_choose_other_classes():
    shoot("mon", "csv"), shoot("tue", "csv")
    begin("mon", table("mon").assign(label="car"))
    reading = {"targets": table("tue").assign(label="bus"), "classes": "bus"}
    with pytest.raises(FileExistsError, match="classes is None there and bus here"):
        score_archive("tue", "s", append=True, reading=reading)


def test_a_metric_of_targets_waits_for_the_labels_of_old_frames():
    begin("mon", shoot("mon", "csv"))
    labels = shoot("tue", "csv")
    with pytest.raises(FileNotFoundError, match="missing from the labels, so rss_contrast"):
        append("tue", labels, metrics="rss_contrast")
    append("tue", labels, metrics="m1")
    reading = {"targets": labels, "on_error": "skip"}
    score_archive("tue", "s", metrics="rss_contrast", append=True, reading=reading)
    assert open_finished("s").rss_contrast.count() == 4
    assert append("tue", table("mon", "tue")) == 2
    assert open_finished("s").rss_contrast.count() == 8


def test_labels_that_no_metric_has_used_may_go_and_come_later():
    begin("mon", labels := shoot("mon", "csv"), "m2")
    shutil.rmtree(labels), shoot("tue", "csv")
    assert score_archive("tue", "s", append=True) == 4
    boxes = table("mon", "tue")
    append(["mon", "tue"], boxes, metrics="tir")
    assert_joined([alone(["mon", "tue"], boxes)])


def test_a_released_store_grows_after_its_files_and_labels_are_gone(released):  # noqa: F811
    shutil.move("targets", "s")
    before = xr.open_zarr("s").load()
    released.rm("/released/a", recursive=True)
    assert append("tue", shoot("tue", "csv")) == 4
    after = open_finished("s")
    old = after.isel(frame=slice(4), target=slice(before.sizes["target"]))
    for name in *METRICS, "target_digest":
        xr.testing.assert_equal(old[name].variable, before[name].variable)
    assert after.tir[:, 4:].count() == 4
