"""Stores whose files are removed, moved, repaired or changed, and additions that fail."""

import hashlib
import os
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner
from dask.tokenize import tokenize

import atrxr
from atrxr.cli import main
from atrxr.metrics.registry import METRICS, Metric
from atrxr.store import (
    check_whole,
    checksums,
    describe,
    open_finished,
    score_archive,
    segment_archive,
)
from atrxr.store.growing import identity, ignoring

from .helpers import assert_holds, contents
from .test_archive import IMAGES, add, fresh, scored, small_blocks  # noqa: F401
from .test_s3 import bucket, options, s3  # noqa: F401

SKIP = {"on_error": "skip"}


def stored(name):
    return xr.open_zarr("s")[name].values


def define(monkeypatch, function):
    monkeypatch.setitem(METRICS, "mine", Metric("mine", function, "mine", family="custom"))


@pytest.mark.parametrize("fate", ["gone", "changed"])
def test_a_metric_is_not_added_from_files_that_are_no_longer_the_same(fate):
    names = add("a", range(3)) + add("b", [3])
    expected = fresh(names, metrics=["m1", "m2"])
    score_archive("a", "s", metrics="m2")
    os.rename(names[1], "aside")
    if fate == "changed":
        shutil.copy(names[0], names[1])
    before = contents(Path("s"))
    with pytest.raises(FileNotFoundError, match=r"1\.png is gone or changed, so m1 cannot"):
        score_archive("b", "s", metrics="m1", append=True)
    assert contents(Path("s")) == before

    score_archive("b", "s", metrics="m1", append=True, reading=SKIP)
    np.testing.assert_array_equal(stored("m2"), expected.m2)
    np.testing.assert_array_equal(stored("m1"), expected.m1.where(expected.frame != 1))
    assert not stored("status").any()
    os.replace("aside", names[1])
    assert score_archive("b", "s", append=True) == 1
    np.testing.assert_array_equal(stored("m1"), expected.m1)


def test_a_metric_that_fails_leaves_the_rest_usable_and_can_be_mended(monkeypatch):
    add("a", range(20))
    score_archive("a", "s", metrics="m2")
    last = int(IMAGES[19].sum())
    define(monkeypatch, lambda frame: 1 / (int(frame.image.sum()) - last))
    with pytest.raises(ZeroDivisionError):
        score_archive("a", "s", metrics="mine")
    ds = xr.open_zarr("s")
    check_whole(ds[["m2"]])
    for part in ds, ds.mine.compute(), (ds.m2 + ds.mine).drop_attrs():
        with pytest.raises(ValueError, match="unfinished"):
            check_whole(part)
    xr.testing.assert_equal(open_finished("s"), fresh("a", metrics="m2"))

    monkeypatch.delitem(METRICS, "mine")
    add("a", [20])
    assert score_archive("a", "s", append=True) == 1
    xr.testing.assert_equal(open_finished("s"), fresh("a", metrics="m2"))
    define(monkeypatch, lambda frame: frame.image.max())
    score_archive("a", "s", metrics="mine")
    assert_holds("s", fresh("a", metrics=["m2", "mine"]))
    check_whole(xr.open_zarr("s"))


def test_frames_that_fail_leave_the_store_as_it_was():
    files = {"long": add("long", range(12)), "short": add("short", range(2))}
    score_archive(files, "s", metrics="m2")
    os.truncate(add("short", range(2, 20))[-1], 200)
    with pytest.raises((OSError, ValueError), match=r"19\.png"):
        score_archive({"short": "short"}, "s", append=True)
    with pytest.raises(ValueError, match="unfinished"):
        check_whole(xr.open_zarr("s").m2)
    atrxr.write(open_finished("s"), "copy")
    assert_holds("copy", fresh(files, metrics="m2"))
    assert atrxr.hardest("s", 1, by="m2").sizes


@pytest.mark.parametrize("size", [0, 200])
@pytest.mark.parametrize("named", [True, False])
def test_a_repaired_file_alone_is_scored(scored, size, named):  # noqa: F811
    names = add("a", range(6))
    for name in names[1], names[4]:
        os.truncate(name, size)
    score_archive("a", "s", reading=SKIP)
    assert score_archive("a", "s", append=True) == 0
    add("a", [1, 4])
    scored.clear()
    assert score_archive("a" if named else names[0], "s", append=True) == len(scored) == 2
    assert_holds("s", atrxr.score(atrxr.open_stack("a", **SKIP)))


def test_a_repaired_clip_goes_to_the_end_so_that_no_frame_is_renumbered():
    Path("1.npy").touch()
    np.save("2.npy", IMAGES[:2])
    score_archive("*.npy", "s", metrics="m2", reading=SKIP)
    np.save("1.npy", IMAGES[2:5])
    assert score_archive("*.npy", "s", append=True) == 3
    assert [Path(name).stem for name in stored("source")[0]] == ["", *"22111"]
    np.testing.assert_array_equal(stored("m2")[:, 1:], fresh(IMAGES[:5], metrics="m2").m2)
    assert not stored("status").any()
    assert score_archive("*.npy", "s", metrics="m1", reading=SKIP) == 5


def test_a_file_is_repaired_in_a_folder_that_has_moved():
    os.truncate(add("a", range(3))[1], 200)
    score_archive("a", "s", metrics="m2", reading=SKIP)
    add("a", [1])
    with pytest.raises(FileExistsError, match=r"1\.png has changed .* --append"):
        score_archive("a", "s", metrics="m2", reading=SKIP)
    os.rename("a", "b")
    assert score_archive("b", "s", append=True) == 1
    assert_holds("s", atrxr.score(atrxr.open_stack("b", **SKIP), "m2"))


@pytest.mark.parametrize("bad", [3, 4])
def test_an_append_goes_on_once_the_file_that_stopped_it_is_removed(bad):
    names = add("a", range(2))
    score_archive("a", "s", metrics="m2")
    names += add("a", range(2, 5))
    os.truncate(names[bad], 200)
    with pytest.raises((OSError, ValueError), match=rf"{bad}\.png"):
        score_archive("a", "s", append=True)
    os.remove(names.pop(bad))
    assert score_archive("a", "s", append=True) == 2
    names += add("a", [5])
    assert score_archive("a", "s", append=True) == 1
    assert describe("s").finished
    assert np.delete(stored("source"), bad).tolist() == names
    np.testing.assert_array_equal(np.delete(stored("m2"), bad, 1), fresh(names, metrics="m2").m2)


def copy_and_remove(old, new):
    shutil.copytree(old, new, copy_function=shutil.copy)
    shutil.rmtree(old)


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("move", [os.rename, os.symlink, copy_and_remove])
def test_a_moved_folder_is_followed(scored, move, append):  # noqa: F811
    Path(add("a", range(4))[2]).write_bytes(b"")
    score_archive("a", "s", metrics="m2", reading=SKIP)
    move("a", "b")
    scored.clear()
    score_archive("b", "s", metrics=["m1", "m2"], reading=SKIP, append=append)
    assert scored == [["m1"]] * 3
    assert_holds("s", atrxr.score(atrxr.open_stack("b", **SKIP), ["m1", "m2"]))


def test_files_that_take_each_others_names_are_followed():
    names = add("a", range(2))
    score_archive("a", "s")
    os.rename(names[1], "a/2.png")
    os.rename(names[0], "a/1.png")
    os.rename(add("a", [9])[0], "a/0.png")
    assert score_archive("a", "s", append=True) == 1
    assert_holds("s", fresh(["a/1.png", "a/2.png", "a/0.png"]))


@pytest.mark.parametrize("repeats", [1, 12])
def test_another_file_of_the_same_name_size_and_time_is_new(repeats):
    for number, folder in enumerate("ab"):
        os.mkdir(folder)
        np.save(f"{folder}/x.npy", np.tile(IMAGES[number], (repeats, repeats)))
        os.utime(f"{folder}/x.npy", ns=(123, 123))
        assert score_archive(folder, "s", metrics="n_defects", append=True) == 1
        shutil.rmtree(folder)


def test_a_move_that_cannot_be_proved_is_refused():
    os.mkdir("a")
    np.save("a/x.npy", np.tile(IMAGES[0], (12, 12)))
    score_archive("a", "s", metrics="n_defects")
    copy_and_remove("a", "b")
    with pytest.raises(FileExistsError, match=r"b/x\.npy may be .*a/x\.npy"):
        score_archive("b", "s", append=True)


def test_an_append_takes_the_options_of_the_store(tmp_path, monkeypatch):
    add("a", range(2))
    boxes = pd.DataFrame({"frame": [0, 2], "x": 9, "y": 9, "w": 5, "h": 5})
    boxes[:1].to_csv("boxes.csv", index=False)
    flags = "--scale 3,7 --black-hot --ignore 0,0,3,9 --targets boxes.csv --box-origin 1 --nested"
    flags += " --metric m2,tir,false_target_count --p 80,90 --set top=4 --gray-range 300"

    def run(line):
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.output

    run(f"score a -o s {flags}")
    add("a", [2])
    boxes.to_csv("boxes.csv", index=False)
    run(f"score a -o whole {flags}")
    monkeypatch.chdir("a")
    run("score . -o ../s --append")
    assert_holds(tmp_path / "s", xr.open_zarr(tmp_path / "whole"))


def test_labels_and_maps_take_their_options_too():
    add("a", [0])
    segment_archive("a", "labels", nested=True, reading={"scales": np.array([3, 5])})
    score_archive("a", "map", metrics="m2", window=32)
    add("a", [1])
    assert (
        segment_archive("a", "labels", append=True) == score_archive("a", "map", append=True) == 1
    )
    labels = atrxr.segment(atrxr.open_stack("a", scales=[3, 5]), nested=True)
    assert_holds("labels", labels.to_dataset())
    assert_holds("map", fresh("a", metrics="m2", window=32))


@pytest.mark.parametrize("append", [False, True])
def test_a_mask_that_has_changed_is_refused(append):
    add("a", range(2))
    np.save("mask.npy", IMAGES[0] > 200)
    score_archive("a", "s", metrics="m2", reading={"ignore": "mask.npy"})
    np.save("mask.npy", IMAGES[0] > np.median(IMAGES[0]))
    with pytest.raises(FileExistsError, match="ignore is"):
        score_archive("a", "s", metrics="m2", reading={"ignore": "mask.npy"}, append=append)


def test_a_store_with_a_mask_grows_when_dask_hashes_arrays_otherwise(monkeypatch):
    add("a", range(2))
    score_archive("a", "s", metrics="m2", reading={"ignore": [(0, 0, 4, 4)]})
    monkeypatch.setattr("dask.hashing.hashers", [lambda data: hashlib.md5(data).digest()])
    add("a", [2])
    assert score_archive("a", "s", append=True) == 1


@pytest.mark.parametrize("version", ["installed", "2026.11"])
def test_a_store_that_knows_its_mask_by_a_token_of_dask_grows(monkeypatch, version):
    add("a", range(2))
    monkeypatch.setattr("dask.hashing.hashers", [lambda data: hashlib.md5(data).digest()])
    token = {
        "installed": tokenize(np.nonzero(np.ones((4, 4)))),
        "2026.11": "b4ddff80db9c6830a7fa6238e82bd6ae",
    }[version]
    with monkeypatch.context() as earlier:
        earlier.setattr(ignoring, "checksum", lambda *_: token)
        score_archive("a", "s", metrics="m2", reading={"ignore": [(0, 0, 4, 4)]})
    add("a", [2])
    with pytest.raises(FileExistsError, match="ignore is"):
        score_archive("a", "s", append=True, reading={"ignore": [(0, 0, 4, 5)]})
    assert score_archive("a", "s", append=True) == 1


def test_a_coordinate_from_names_is_not_cut_to_fit_its_old_type():
    (first,) = add("a", [1])
    score_archive("a", "s", metrics="m2", reading={"pattern": "{height_m}.png"})
    shutil.copy(first, "a/2.5.png")
    with pytest.raises(FileExistsError, match="height_m is of type int64 there"):
        score_archive("a", "s", append=True)


def test_on_s3_a_file_is_known_by_its_etag(s3, bucket):  # noqa: F811
    def upload(name, number):
        np.save("x.npy", IMAGES[number])
        s3.put_file("x.npy", f"{bucket}/{name}.npy")

    upload("a/0", 0)
    score_archive(f"{bucket}/a", "s", metrics="m2")
    upload("a/0", 1)
    with pytest.raises(FileExistsError, match=r"0\.npy has changed"):
        score_archive(f"{bucket}/a", "s", append=True)
    s3.rm(f"{bucket}/a/0.npy")
    upload("b/moved", 0)
    assert score_archive(f"{bucket}/b", "s", append=True) == 0
    upload("c/1", 1)
    assert score_archive(f"{bucket}/c", "s", metrics="m1", append=True) == 2
    assert describe("s").finished
    np.testing.assert_array_equal(stored("m1"), fresh(IMAGES[:2], metrics="m1").m1)


def test_a_file_that_keeps_its_size_and_time_is_known_by_its_content():
    def save(name, first):
        np.save(name, IMAGES[first : first + 2])
        os.utime(name, (1, 1))

    save("a.npy", 0)
    score_archive("a.npy", "s", metrics="m2")
    save("a.npy", 0)
    assert score_archive("a.npy", "s", metrics="m2") == 0
    save("a.npy", 2), save("b.npy", 4)
    for call in {"metrics": "m2"}, {"metrics": "m1"}, {"append": True}:
        with pytest.raises(FileExistsError, match=r"a\.npy has changed"):
            score_archive("a.npy", "s", **call)
    with pytest.raises(FileNotFoundError, match=r"a\.npy is gone or changed"):
        score_archive("b.npy", "s", metrics="m1", append=True)


def test_no_checksum_is_taken_before_a_file_is_scored(monkeypatch, scored):  # noqa: F811
    taken, checksum = [], checksums.checksum
    for module in checksums, identity:
        monkeypatch.setattr(module, "checksum", lambda p: taken.append(len(scored)) or checksum(p))
    add("a", range(20))
    score_archive("a", "s", metrics="m2")
    assert len(taken) == 20
    assert all(done > number for number, done in enumerate(taken))


@pytest.mark.parametrize("move", [os.rename, partial(shutil.copytree, copy_function=shutil.copy)])
@pytest.mark.parametrize("scored_before", [0, 8])
def test_a_stopped_run_goes_on_where_its_files_are_now(monkeypatch, move, scored_before):
    for name in add("a", range(20)):
        os.utime(name, (5, 5))
    expected, calls, take = (
        fresh("a", metrics="m2"),
        iter(range(scored_before // 8)),
        checksums.checksums,
    )

    def until_stopped(sources):
        if next(calls, None) is None:
            raise OSError("stopped")
        return take(sources)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="stopped"):
        patch.setattr("atrxr.store.filling.checksums", until_stopped)
        score_archive("a", "s", metrics="m2")
    move("a", "b")
    shutil.rmtree("a", ignore_errors=True)
    assert score_archive("b", "s", metrics="m2") == 20 - scored_before
    np.testing.assert_array_equal(stored("m2"), expected.m2)
