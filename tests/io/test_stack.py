import os
import pickle
import subprocess
import sys

import dask
import numpy as np
import pytest
import tifffile
import xarray as xr
from numpy.testing import assert_array_equal

import atrxr
from atrxr.io import files, model, sensors
from atrxr.io import lazy as graph

from .making import decode, frames, pixels, write_pngs, write_video


def test_sensors_of_different_kind_size_length_and_type(tmp_path, small_chunks):
    folder = write_pngs(tmp_path / "a", [*frames(6), frames(1)[0, :10, :20]])
    deep = frames(3, "i2", -500, (30, 16))
    tifffile.imwrite(tiff := tmp_path / "b.tif", deep, photometric="minisblack")
    stack = atrxr.open_stack({"a": folder, "b": tiff}, scales=5, gray_range={"b": 1000})
    assert dict(stack.sizes) == {"sensor": 2, "frame": 7, "y": 30, "x": 32, "scale": 1}
    assert stack.image.dtype == "int16"
    assert stack.image.chunks == ((1, 1), (4, 3), (30,), (32,))
    assert stack.native_dtype.values.tolist() == ["uint8", "int16"]
    assert stack.gray_range.values.tolist() == [255, 1000]
    assert stack.height.values.tolist() == [[24] * 6 + [10], [30] * 3 + [0] * 4]
    assert stack.source.values[1].tolist() == [str(tiff)] * 3 + [""] * 4
    assert stack.source_frame.values[:, :3].tolist() == [[0, 0, 0], [0, 1, 2]]
    assert stack.source_size[1, 0] == tiff.stat().st_size
    assert stack.source_modified[1, 0] == tiff.stat().st_mtime_ns
    assert_array_equal(stack.image[0, :6, :24], frames(6))
    assert_array_equal(stack.image[1, :3, :, :16], deep)
    assert not stack.image.where((stack.y >= stack.height) | (stack.x >= stack.width), 0).any()


def test_folders_are_read_in_natural_order_past_clutter(tmp_path):
    folder = tmp_path / "run [2]"
    write_pngs(folder / "day9", frames(14)[:12])
    write_pngs(folder / "Day10", frames(14)[12:], "{}.PNG")
    write_pngs(folder / ".thumbnails", frames())
    for name in ("._frame_0.png", "Thumbs.db", "notes.txt"):
        (folder / name).write_text("no frame")
    (folder / "day9/loop").symlink_to(folder)
    assert_array_equal(pixels(folder), frames(14))


def test_globs_and_lists(tmp_path, monkeypatch):
    write_pngs(tmp_path / "a/b", frames(12))
    monkeypatch.chdir(tmp_path)
    assert_array_equal(pixels("**/frame_1*.png"), frames(12)[[1, 10, 11]])
    assert_array_equal(pixels(["a/b/frame_7.png", "a/b/frame_[23].png"]), frames(12)[[7, 2, 3]])
    assert atrxr.open_stack("a").source[0, 0] == str(tmp_path / "a/b/frame_0.png")


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ("missing", {}, FileNotFoundError, "missing: no such file"),
        ("", {}, FileNotFoundError, "no such file"),
        ("*.png", {}, FileNotFoundError, "no file matches"),
        ("empty", {}, FileNotFoundError, "empty: holds no"),
        ("empty/notes.txt", {}, ValueError, "notes.txt"),
        ("mixed", {}, ValueError, "mixed bit depth.*frame_1.png is uint16"),
        ([], {}, ValueError, "empty list"),
        ({}, {}, ValueError, "empty mapping"),
        (7, {}, ValueError, "type int"),
        (frames(), {"scales": 4}, ValueError, "scale 4"),
        (frames(), {"gray_range": 0}, ValueError, "gray_range"),
        (frames(), {"gray_range": [1, 2]}, ValueError, "gray_range"),
        (frames(), {"gray_range": {"lwir": 9}}, ValueError, "lwir"),
    ],
)
def test_bad_input_gets_one_clear_line(tmp_path, monkeypatch, source, options, error, message):
    monkeypatch.chdir(tmp_path)
    write_pngs(tmp_path / "mixed", [frames()[0], frames(1, "u2")[0]])
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/notes.txt").write_text("no frame\n" * 500)
    with pytest.raises(error, match=message) as caught:
        atrxr.open_stack(source, **options)
    assert "\n" not in str(caught.value)


def test_the_dask_name_follows_the_files_and_nothing_else(tmp_path):
    name = atrxr.open_stack(write_pngs(tmp_path, frames())).image.data.name
    code = f"import atrxr; print(atrxr.open_stack({str(tmp_path)!r}).image.data.name)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == name
    os.utime(tmp_path / "frame_3.png", (1, 1))
    assert atrxr.open_stack(tmp_path).image.data.name != name
    assert atrxr.open_stack(frames()).image.data.name == atrxr.open_stack(frames()).image.data.name
    assert atrxr.open_stack(frames()).image.data.name != atrxr.open_stack(~frames()).image.data.name


def test_a_window_reads_only_its_own_files(tmp_path):
    image = atrxr.open_stack(write_pngs(tmp_path, frames())).image
    (tmp_path / "frame_2.png").unlink()
    assert_array_equal(image[0, [4, 0]], frames()[[4, 0]])
    with pytest.raises(FileNotFoundError, match=r"frame_2\.png"):
        image.compute()


def test_the_image_mixes_with_ordinary_dask_arrays():
    stack = atrxr.open_stack(frames(), scales=3, on_error="skip")
    stack["other"] = stack.image * 0 + 1
    assert_array_equal(stack.compute().other, 1)
    total = xr.apply_ufunc(np.maximum, stack.image, stack.other, dask="parallelized")
    assert_array_equal(total[0], np.maximum(frames(), 1))
    assert_array_equal(stack.persist().image[0, 2], frames()[2])
    assert atrxr.score(stack).compute().m2.notnull().all()


def test_a_window_of_a_large_archive_is_a_small_graph():
    header = model.Header(1, 512, 640, "uint8", 255)
    clips = [model.Clip(files.File(f"/{i}.png", 1, 1), header) for i in range(100_000)]
    shape = len(clips), 512, 640
    sensor = sensors.Sensor.of(clips)
    image, _ = graph.lazy_frames([sensor], shape, np.dtype("u1"), model.Options(), [None])
    (window,) = dask.optimize((image + 1)[:, 5000:5050])
    assert len(pickle.dumps(dict(window.dask))) < 20_000


def test_workers_read_the_files_themselves(tmp_path, small_chunks):
    from distributed import Client

    clip = write_video(tmp_path / "a.mp4", frames(20))
    stack = atrxr.open_stack({"a": clip, "b": write_pngs(tmp_path / "b", frames(20))})
    with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None):
        assert_array_equal(stack.image, [decode(clip), frames(20)])
    assert_array_equal(pickle.loads(pickle.dumps(stack)).image[1, 3], frames(20)[3])
