import json
import os
import shutil

import dask
import imagecodecs
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import atrxr
from atrxr import demo
from atrxr.core import blocks
from atrxr.io import Index
from atrxr.io.formats import readers
from atrxr.metrics.registry import METRICS, Metric
from atrxr.store import describe, grid, score_archive, segment_archive

from .helpers import assert_holds, contents, cut_short

IMAGES = demo.scene(frames=60, shape=(32, 40)).images["mwir"]


@pytest.fixture(autouse=True)
def small_blocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(grid, "MIN_FRAMES", 8)
    monkeypatch.setattr("atrxr.io.lazy.CHUNK_PIXELS", 4 * IMAGES[0].size)
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def scored(monkeypatch):
    """The outputs that are computed for each frame."""
    calls, map_block = [], blocks.map_block

    def spy(function, *arguments):
        def counted(frame):
            calls.append(sorted(values := function(frame)))
            return values

        return map_block(counted, *arguments)

    monkeypatch.setattr(blocks, "map_block", spy)
    return calls


def add(folder, numbers, images=IMAGES):
    os.makedirs(folder, exist_ok=True)
    names = [os.path.abspath(f"{folder}/{number}.png") for number in numbers]
    for number, name in zip(numbers, names, strict=True):
        with open(name, "wb") as file:
            file.write(imagecodecs.png_encode(images[number]))
    return names


def fresh(source, **scoring):
    return atrxr.score(atrxr.open_stack(source), **scoring).compute()


@pytest.mark.parametrize("first", [1, 8, 13])
def test_append_scores_only_new_files_and_never_renumbers(scored, first):
    old = add("a", range(30, 30 + first))
    assert score_archive("a", "s") == first
    new = add("a", range(11))
    with pytest.raises(FileExistsError, match="--append"):
        score_archive("a", "s")
    scored.clear()
    assert score_archive("a", "s", append=True) == len(scored) == 11
    assert score_archive("a", "s", append=True) == score_archive("a", "s") == 0
    assert_holds("s", fresh(old + new))


def test_old_files_need_not_be_named_or_exist():
    names = add("a", range(5)) + add("b", range(5, 12))
    expected = fresh(names)
    score_archive("a", "s", append=True)
    shutil.rmtree("a")
    assert score_archive("b", "s", append=True) == 7
    assert_holds("s", expected)


def test_each_sensor_grows_at_its_own_end(scored):
    files = {"long": add("long", range(20)), "short": add("short", range(3))}
    score_archive(files, "s")
    for sensor, numbers in [("short", range(3, 10)), ("long", range(20, 30)), ("third", range(40))]:
        new = add(sensor, numbers)
        files[sensor] = files.get(sensor, []) + new
        scored.clear()
        assert score_archive({sensor: new}, "s", append=True) == len(scored) == len(new)
        assert_holds("s", fresh(files))
    with pytest.raises(ValueError, match="long, short, third"):
        score_archive("long", "s", append=True)


@pytest.mark.parametrize("block_bytes", [grid.MAX_BYTES, 4096])
def test_labels_and_maps_grow_to_hold_larger_frames(monkeypatch, block_bytes):
    monkeypatch.setattr(grid, "MAX_BYTES", block_bytes)
    add("a", range(2))
    segment_archive("a", "labels")
    score_archive("a", "map", window=32)
    add("a", [2], demo.scene(3, (70, 50)).images["mwir"])
    assert segment_archive("a", "labels", append=True) == 1
    assert score_archive("a", "map", window=32, append=True) == 1
    assert_holds("labels", atrxr.segment(atrxr.open_stack("a")).to_dataset())
    assert_holds("map", fresh("a", window=32))


def test_added_metrics_alone_are_computed(scored):
    add("a", range(10))
    score_archive("a", "s", metrics=["m1"], z=[0.5, 0.9])
    scored.clear()
    score_archive("a", "s", metrics=["m1", "m2"], z=[0.5, 0.9], p=[90, 99])
    score_archive("a", "s", metrics="v_max")
    assert scored == [["m2"]] * 10 + [["v_max"]] * 10
    assert json.loads(xr.open_zarr("s").attrs["parameters"])["z"] == [0.5, 0.9]

    add("a", range(10, 13))
    scored.clear()
    score_archive("a", "s", metrics="n_regions", append=True)
    everything = ["m1", "m2", "n_regions", "v_max"]
    assert scored == [["n_regions"]] * 10 + [everything] * 3
    assert_holds("s", fresh("a", metrics=everything, z=[0.5, 0.9], p=[90, 99]))


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize(
    ("options", "difference"),
    [
        ({"p": 90}, "p is 95 there and 90 here"),
        ({"metrics": "m3", "p": 90}, "p is 95 there and 90 here"),
        ({"nested": True}, "nested is False there and True here"),
        ({"window": 32}, "window is None there"),
        ({"metrics": "m1", "window": 32}, "window"),
        ({"reading": {"scales": (3, 5, 9, 11)}}, "scales is"),
        ({"reading": {"black_hot": True}}, "black_hot is None there and True here"),
        ({"reading": {"gray_range": 100}}, "gray_range is 255.0 there and 100.0 here"),
        ({"reading": {"ignore": [(0, 0, 4, 4)]}}, "ignore is None there"),
    ],
)
def test_other_settings_are_refused(tmp_path, options, difference, append):
    add("a", range(2))
    score_archive("a", "s", metrics="m2")
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=difference):
        score_archive("a", "s", append=append, **{"metrics": "m2", **options})
    assert contents(tmp_path) == before


def test_other_sources_are_refused():
    names = add("a", range(3))
    score_archive("a", "s")
    with pytest.raises(FileExistsError, match="command is score there and segment here"):
        segment_archive("a", "s")
    for part in (names[:2], names[1:]):
        with pytest.raises(FileExistsError, match=r"frame has length 3|0\.png, which is not among"):
            score_archive(part, "s")
    os.utime(names[1], (0, 0))
    for append in (False, True):
        with pytest.raises(FileExistsError, match=r"1\.png has changed"):
            score_archive("a", "s", append=append)
    with pytest.raises(ValueError, match="takes files"):
        score_archive(IMAGES, "t")
    with pytest.raises(ValueError, match="choose one"):
        score_archive("a", "s", append=True, overwrite=True)


def test_labels_of_old_frames_must_stay_the_same():
    add("a", range(3))
    boxes = pd.DataFrame(
        {"frame": [0, 3, 3], "x": [1, 2, 20], "y": 5, "w": 4, "h": 4, "label": "c"}
    )
    score_archive("a", "s", reading={"targets": boxes[:1]})
    add("a", [3])
    with pytest.raises(FileExistsError, match=r"target_digest .*0\.png"):
        score_archive("a", "s", reading={"targets": boxes.assign(w=5)}, append=True)
    assert score_archive("a", "s", reading={"targets": boxes}, append=True) == 1


def test_target_metrics_grow_with_their_own_parameters():
    add("a", range(2))
    boxes = pd.DataFrame({"frame": [0, 2, 2], "x": [9, 2, 20], "y": 9, "w": 5, "h": 5})
    metrics, reading = ["m2", "tir", "false_target_count"], {"scales": 3, "targets": boxes[:1]}
    score_archive("a", "s", metrics="m2", reading={"scales": 3})
    score_archive("a", "s", metrics=metrics, top=4, reading=reading)
    with pytest.raises(FileExistsError, match="for false_target_count, top is 4 there"):
        score_archive("a", "s", metrics=metrics, reading=reading)
    add("a", [2])
    reading["targets"] = boxes
    assert score_archive("a", "s", metrics="m2", reading=reading, append=True) == 1
    assert_holds("s", atrxr.score(atrxr.open_stack("a", **reading), metrics, top=4))


def test_a_metric_must_keep_its_code_and_its_view_of_targets(monkeypatch):
    def define(function):
        monkeypatch.setitem(METRICS, "mine", Metric("mine", function, "mine", family="custom"))

    add("a", range(2))
    define(lambda frame: frame.image.mean())
    score_archive("a", "s", metrics="mine")
    targets = pd.DataFrame({"frame": [0], "x": 9, "y": 9, "w": 5, "h": 5})
    with pytest.raises(FileExistsError, match="use of targets is False there"):
        score_archive("a", "s", metrics="mine", reading={"targets": targets})
    define(lambda frame: frame.image.max())
    with pytest.raises(FileExistsError, match="for mine, the code is"):
        score_archive("a", "s", metrics="mine")


def test_supplied_inputs_must_stay_the_same():
    add("a", range(2))
    labels = np.indices(IMAGES[0].shape)[0] // 4 + 1
    assert score_archive("a", "s", metrics="m2", labels=labels) == 2
    assert score_archive("a", "s", metrics="m2", labels=labels) == 0
    for other in (labels // 2, None):
        with pytest.raises(FileExistsError, match="m2 comes from other data"):
            score_archive("a", "s", metrics="m2", labels=other)
    with pytest.raises(ValueError, match="labels"):
        score_archive("a", "s", metrics="m2", labels=labels, append=True)


def test_write_and_score_archive_carry_on_for_each_other():
    add("a", range(3))
    score_archive("a", "s")
    atrxr.write(atrxr.score(atrxr.open_stack("a")), "s")
    atrxr.write(atrxr.score(atrxr.open_stack("a")), "t")
    assert score_archive("a", "t") == 0
    add("a", [3])
    with pytest.raises(FileExistsError, match=r"atrxr\.write"):
        score_archive("a", "t", append=True)


@pytest.mark.parametrize("remedy", ["skip", "repair"])
def test_a_run_is_not_lost_to_a_bad_file(scored, remedy):
    bad = add("a", range(30))[27]
    os.truncate(bad, 200)
    with pytest.raises((OSError, ValueError), match=r"27\.png"):
        score_archive("a", "s")
    assert describe("s").blocks_done == 3
    if remedy == "skip":
        assert score_archive("a", "s", reading={"on_error": "skip"}) == 6
        score_archive("a", "unbroken", reading={"on_error": "skip"})
        assert_holds("s", xr.open_zarr("unbroken"))
        assert np.flatnonzero(xr.open_zarr("s").status).tolist() == [27]
    else:
        add("a", [27])
        assert score_archive("a", "s", append=True) == 6
        assert_holds("s", fresh("a"))


def test_a_name_that_is_not_utf8_is_refused_before_anything_is_lost():
    (first,) = add("a", [0])
    score_archive("a", "s")
    shutil.copy(first, b"a/caf\xe9.png")
    with pytest.raises(ValueError, match=r"caf.*not UTF-8"):
        score_archive("a", "s", overwrite=True)
    assert_holds("s", fresh(first))


def test_the_saved_index_is_used(monkeypatch):
    add("a", range(3))
    score_archive("a", "s")
    probed, probe = [], readers.probe
    monkeypatch.setattr(readers, "probe", lambda f, **k: probed.append(f.name) or probe(f, **k))
    new = add("a", [3])
    score_archive("a", "s", append=True)
    assert probed == new
    with open("s/_atrxr/index", "rb") as file:
        assert len(Index.from_bytes(file.read()).files) == 4


def test_an_append_that_is_cut_short_at_any_write_carries_on(tmp_path):
    old = {"x": add("x", range(9)), "y": add("y", range(2))}
    options = {"reading": {"scales": 3}, "append": True}
    score_archive(old, "first", metrics="m1", **options)
    files = {"x": old["x"] + add("x", [9]), "y": old["y"] + add("y", range(2, 18))}
    expected = atrxr.score(atrxr.open_stack(files, scales=3), ["m1", "m2"]).compute()
    for path in cut_short(
        tmp_path,
        lambda path: shutil.copytree("first", path),
        lambda store: score_archive(files, store, metrics="m2", **options),
        step=7,
    ):
        score_archive(files, path, metrics="m2", **options)
        assert_holds(path, expected)


def test_frames_too_small_for_the_largest_default_scale_can_be_appended(tmp_path):
    for name in "ab":
        np.save(tmp_path / f"{name}.npy", np.eye(16, dtype="u1"))
    assert score_archive(tmp_path / "a.npy", tmp_path / "s.zarr", metrics="m2") == 1
    assert score_archive(tmp_path / "b.npy", tmp_path / "s.zarr", append=True) == 1
    with pytest.raises(ValueError, match="scale 9 is too large"):
        score_archive(tmp_path / "a.npy", tmp_path / "t.zarr", reading={"scales": [3, 9]})
