import gzip
import os
import pickle
import resource
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import fsspec
import numpy as np
import pytest
import tifffile
import xarray as xr
from numpy.testing import assert_array_equal

import atrxr
from atrxr.io import Index
from atrxr.io.backend import StackBackend
from atrxr.io.files import File
from atrxr.io.formats import readers

from .making import decode, frames, pixels, truncate, write_pngs, write_video


def test_black_hot_inverts_frames_but_not_padding():
    sources = {"a": frames(2)[:, :9], "b": frames(2, "u2"), "c": frames(2)}
    stack = atrxr.open_stack(sources, black_hot=["a", "b"], gray_range={"b": 4095})
    assert_array_equal(stack.image[0], np.pad(255 - sources["a"], [(0, 0), (0, 15), (0, 0)]))
    assert_array_equal(stack.image[1:], [4095 - sources["b"], sources["c"]])
    assert_array_equal(pixels(frames(2, "f4"), black_hot=True), -frames(2, "f4"))
    with pytest.raises(ValueError, match="gray_range"):
        pixels(frames(), black_hot=True, gray_range=100)


def test_ignore_as_boxes_arrays_or_a_picture(tmp_path):
    mask = np.zeros((24, 32), bool)
    mask[:3, 20:] = True
    picture = write_pngs(tmp_path, [mask * np.uint8(255)]) / "frame_0.png"
    turned = xr.DataArray(mask.T, dims=("x", "y"))
    for given in (0, 20, 3, 99), [(0, 20, 3, 25), (0, 25, 3, 32)], mask, mask * 1, turned, picture:
        ignore = atrxr.open_stack(frames(), ignore=given).ignore
        assert ignore.dims == ("y", "x")
        assert_array_equal(ignore, mask, strict=True)


def test_ignore_by_sensor_and_frame(small_chunks):
    sources = {"a": frames(7)[:, :9], "b": frames(8), "c": frames(8)}
    stack = atrxr.open_stack(sources, ignore={"a": sources["a"] > 99, "b": [(0, 0, 2, 2)]})
    assert stack.ignore.chunks == stack.image.chunks
    assert_array_equal(stack.ignore[0], stack.image[0] > 99)
    assert stack.ignore[1:].sum(["frame", "y", "x"]).values.tolist() == [32, 0]


def test_ignored_pixels_do_not_change_the_scores():
    texts = np.stack([frames(1)[0]] * 2)
    texts[1, :4, :16:2] = 255
    scores = atrxr.score(atrxr.open_stack(texts, scales=3, ignore=[(0, 0, 4, 16)]))
    assert scores.m2.notnull().all()
    assert_array_equal(*scores.m2.values[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": np.zeros((9, 9), bool)}, "ignore.*shape"),
        ({"ignore": frames(2) > 0}, "ignore.*5 frames"),
        ({"ignore": [(5, 5, 2, 2)]}, "top, left, bottom, right"),
        ({"black_hot": "lwir"}, "black_hot.*lwir"),
        ({"on_error": "ignore"}, "on_error"),
        ({"classes": "car"}, "give targets"),
        ({"pattern": "{id}"}, "file names"),
        ({"dims": ("y", "x")}, "dims"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        atrxr.open_stack(frames(), **options)


def test_a_pattern_makes_coordinates(tmp_path):
    for name in ("day/a_60m_0.5_007", "day/b_100m_1_008", "night/a_60m_2.25_009"):
        write_pngs(tmp_path / name.split("/")[0], frames(1), name.split("/")[1] + ".png")
    stack = atrxr.open_stack(tmp_path, scales=3, pattern="{light}/*_{altitude}m_{gain}_{id:s}")
    assert stack.light.values.tolist() == [["day", "day", "night"]]
    assert stack.gain.values.tolist() == [[0.5, 1, 2.25]]
    assert stack.id.values.tolist() == [["007", "008", "009"]]
    assert atrxr.score(stack).groupby("altitude").mean().altitude.values.tolist() == [60, 100]
    both = atrxr.open_stack({"a": tmp_path, "b": tmp_path / "night"}, pattern="{}_{altitude}m_*")
    assert_array_equal(both.altitude, [[60, 100, 60], [60, np.nan, np.nan]])
    for pattern, message in (
        ("a_{n}", "b_100m.*not fit"),
        ("{height}", "already"),
        ("a", "no field"),
    ):
        with pytest.raises(ValueError, match=message):
            atrxr.open_stack(tmp_path, pattern=pattern)


def test_skipping_marks_frames_that_fail_early_or_late(tmp_path, small_chunks, caplog):
    write_pngs(tmp_path, [*frames(7), frames(1, "u2")[0]])
    (tmp_path / "frame_0.png").write_text("no picture")
    truncate(tmp_path / "frame_4.png")
    stack = atrxr.open_stack(tmp_path, scales=3, on_error="skip")
    status = [1, 0, 0, 0, 1, 0, 0, 1]
    assert stack.status.values.tolist() == [status]
    assert stack.isel(frame=[4, 5]).status.values.tolist() == [[1, 0]]
    assert_array_equal(stack.image[0, 5:7], frames(7)[5:])
    assert atrxr.score(stack).m2.isnull().values.ravel().tolist() == status
    assert all(f"frame_{number}.png" in caplog.text for number in (0, 4, 7))
    with pytest.raises(ValueError, match=r"frame_0\.png"):
        atrxr.open_stack(tmp_path / "frame_0.png", on_error="skip")


def test_damaged_video_is_skipped_up_to_the_next_keyframe(tmp_path, small_chunks):
    path = write_video(
        tmp_path / "a.mp4", frames(30), options={"g": "8", "bf": "0", "sc_threshold": "0"}
    )
    expected, data = decode(path), bytearray(path.read_bytes())
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux()][11]
    data[start : start + 8] = b"\xff" * 8
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r"a\.mp4"):
        pixels(path)
    stack = atrxr.open_stack(path, on_error="skip").isel(sensor=0)
    lost = stack.status.values > 0
    assert np.flatnonzero(lost).tolist() == [11, 12, 13, 14, 15]
    assert [stack.status[frame].values > 0 for frame in range(30)] == lost.tolist()
    assert_array_equal(stack.image.values[~lost], expected[~lost])


def test_max_pixels_can_be_set(tmp_path):
    write_pngs(tmp_path, frames())
    with pytest.raises(ValueError, match="max_pixels"):
        atrxr.open_stack(tmp_path, max_pixels=24 * 32 - 1)
    assert_array_equal(pixels(tmp_path, max_pixels=24 * 32), frames())
    with pytest.raises(ValueError, match=r"a\.mp4.*max_pixels"):
        atrxr.open_stack(write_video(tmp_path / "a.mp4", frames()), max_pixels=99)


@pytest.fixture
def archive(tmp_path):
    """A folder of each kind of file, and its frames."""
    write_pngs(folder := tmp_path / "archive", frames(3))
    write_video(folder / "m.mp4", frames(20))
    tifffile.imwrite(folder / "t.tif", frames())
    return folder, np.concatenate([frames(3), decode(folder / "m.mp4"), frames()])


def test_a_saved_index_spares_all_but_changed_files(archive, monkeypatch):
    folder, expected = archive
    first = atrxr.open_stack(folder, index=(index := Index()))
    probed, probe = [], readers.probe
    monkeypatch.setattr(
        readers, "probe", lambda file, options: probed.append(file.name) or probe(file, options)
    )
    index = Index.from_bytes(index.to_bytes())
    again = atrxr.open_stack(folder, index=index)
    xr.testing.assert_identical(again, first)
    assert again.image.data.name == first.image.data.name
    assert not probed

    os.utime(folder / "frame_1.png", (1, 1))
    write_pngs(folder, frames(1), "a.png")
    assert_array_equal(pixels(folder, index=index), [*expected, frames(1)[0]])
    assert probed == [str(folder / "frame_1.png"), str(folder / "a.png")]
    with pytest.raises(ValueError, match="damaged"):
        Index.from_bytes(index.to_bytes()[:-9])


def test_a_growing_index_keeps_files_that_are_gone(archive):
    folder, expected = archive
    atrxr.open_stack(folder, index=(index := Index()))
    (folder / "m.mp4").unlink()
    index.growing = True
    assert_array_equal(atrxr.open_stack(folder, index=index).image[0, 23:], expected[23:])


def test_urls(archive, tmp_path, small_chunks):
    folder, expected = archive
    fsspec.filesystem("memory").put(str(folder), str(folder), recursive=True)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        for path in folder.iterdir():
            packed.write(path, f"run/{path.name}")
        packed.writestr("__MACOSX/run/._t.tif", "no frames")
    zipped = f"::{tmp_path}/a.zip"
    for url in (
        f"file://{folder}",
        f"memory:/{folder}/",
        f"memory:/{folder}/*",
        f"zip://run{zipped}",
        f"zip://**{zipped}",
    ):
        stack = atrxr.open_stack(url)
        assert_array_equal(stack.image[0], expected)
        assert_array_equal(pixels(stack.source.values[0, 1]), expected[1:2])
    with pytest.raises(FileNotFoundError, match="memory://nothing"):
        atrxr.open_stack("memory://nothing")


def test_a_member_of_a_zip_is_unpacked_once_for_all_its_chunks(tmp_path, small_chunks, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        packed.write(clip := write_video(tmp_path / "a.mp4", frames(40)), "a.mp4")
    opened, unpack = [], zipfile.ZipFile.open
    monkeypatch.setattr(
        zipfile.ZipFile, "open", lambda *a, **k: opened.append(a) or unpack(*a, **k)
    )
    assert_array_equal(pixels(f"zip://a.mp4::{tmp_path}/a.zip"), decode(clip))
    assert len(opened) == 1


@pytest.mark.parametrize("compression", ["", "gz", "xz"])
def test_a_tar_in_any_order_is_not_searched_or_rewound_for_each_member(
    tmp_path, small_chunks, monkeypatch, compression
):
    folder = write_pngs(tmp_path / "run", expected := frames(30))
    path = tmp_path / f"a.tar.{compression}".rstrip(".")
    with tarfile.open(path, f"w:{compression}") as packed:
        for file in sorted(folder.iterdir(), reverse=True):
            packed.add(file, f"run/{file.name}")
    stack = atrxr.open_stack(f"tar://run::{path}")
    for kind, method in (tarfile.TarFile, "getmember"), (gzip.GzipFile, "seek"):
        monkeypatch.setattr(kind, method, lambda *_, m=method: pytest.fail(f"called {m}"))
    assert_array_equal(stack.image[0], expected)


def test_two_readers_of_a_file_in_memory_keep_their_own_places():
    (memory := fsspec.filesystem("memory")).pipe_file("/two-readers", b"abcd")
    file = File("memory:///two-readers", 4, 0, memory, "/two-readers")
    with file.open() as first, file.open() as second:
        assert (first.read(2), second.read(3), first.read()) == (b"ab", b"abc", b"cd")


def test_labels_at_a_url(tmp_path):
    files = fsspec.filesystem("memory")
    files.put(str(write_pngs(tmp_path, frames())), f"{tmp_path}/images", recursive=True)
    files.pipe(
        {f"{tmp_path}/labels/frame_1.txt": b"0 .5 .5 1 1", f"{tmp_path}/classes.txt": b"car"}
    )
    stack = atrxr.open_stack(f"memory:/{tmp_path}/images", targets=f"memory:/{tmp_path}/labels")
    assert stack.target_class.values.ravel().tolist() == ["", "car", "", "", ""]


def test_secrets_in_a_url_go_nowhere(tmp_path):
    write_pngs(tmp_path, frames(2))
    truncate(tmp_path / "frame_1.png")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        url = f"http://me:hunter2@{host}/frame_{{}}.png?signature=hunter2"
        options = {"storage_options": {"headers": {"X-Key": "hunter2"}}, "index": Index()}
        try:
            stack = atrxr.open_stack(url.format(0), **options)
            assert_array_equal(pickle.loads(pickle.dumps(stack)).image[0], frames(2)[:1])
            assert stack.source.item() == f"http://{host}/frame_0.png"
            seen = [stack, dict(stack.image.data.dask), vars(options["index"])]
            for number in (1, 2):
                with pytest.raises((ValueError, OSError), match=f"frame_{number}") as caught:
                    pixels(url.format(number), **options)
                seen.append(caught.value)
        finally:
            server.shutdown()
    assert "hunter2" not in repr(seen)


def test_many_clips_stay_under_a_low_limit_of_open_files(tmp_path):
    first = write_video(tmp_path / "0.mp4", frames(3))
    for number in range(1, 150):
        shutil.copy(first, tmp_path / f"{number}.mp4")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 60, limits[1]))
    try:
        assert len(pixels(tmp_path)) == 450
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_the_xarray_engine(archive, small_chunks):
    folder, expected = archive
    stack = xr.open_dataset(folder, engine=StackBackend, chunks={}, scales=5, on_error="skip")
    xr.testing.assert_identical(stack, own := atrxr.open_stack(folder, scales=5, on_error="skip"))
    assert stack.chunks == own.chunks
    assert_array_equal(atrxr.score(stack).m2, atrxr.score(own).m2)
    lazy = xr.open_dataset(folder, engine=StackBackend)
    (folder / "m.mp4").unlink()
    assert_array_equal(lazy.image[0, [0, 27], [1, 5]], expected[[0, 27]][:, [1, 5]])
    assert not StackBackend().guess_can_open(folder / "t.tif")


def test_the_engine_is_light_to_import():
    code = "import sys, atrxr.io.backend; print({'av', 'numba', 'tifffile'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
