"""Pixels are the source's own, are decoded once, and reach a new folder whole or not at all."""

import os
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import tifffile

import atrxr
from atrxr.io.formats import video
from atrxr.results.datasets import writing

from ..io.making import decode, write_pngs, write_video
from .looking import boxes, manifest, noise, pictures, scored


def assert_same(found, wanted):
    for one, other in zip(found, wanted, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def test_each_sensor_keeps_its_type_size_and_polarity(tmp_path):
    deep, small, large = noise(2, "u2"), noise(1, shape=(16, 20)), noise(1, seed=1)
    write_pngs(tmp_path / "a", deep), write_pngs(tmp_path / "b", [*small, *large])
    stack = atrxr.open_stack({"a": tmp_path / "a", "b": tmp_path / "b"}, black_hot=True, scales=3)
    arrays = atrxr.open_stack({"a": deep, "b": [small, large]})
    for name, given in {
        "stack": stack,
        "scores": atrxr.score(stack, "m2"),
        "arrays": arrays,
    }.items():
        atrxr.export(given, tmp_path / name, format="coco")
        assert_same(pictures(tmp_path / name), [*deep, *small, *large])
    with pytest.raises(ValueError, match="without black_hot"):
        atrxr.export(atrxr.open_stack(deep, black_hot=True), tmp_path / "x", format="coco")


def test_channels_and_changed_stacks(tmp_path):
    images = noise(6, "u2").reshape(3, 2, 24, 32)
    about = {"axes": "TCYX", "Channel": {"Name": ["ir", "long_ir"]}}
    tifffile.imwrite(tmp_path / "two.tif", images, ome=True, metadata=about)
    stack = atrxr.open_stack(tmp_path / "two.tif").isel(sensor=[1], frame=[2, 0])
    atrxr.export(stack, tmp_path / "plain", format="coco")
    assert_same(pictures(tmp_path / "plain"), images[[2, 0], 1])
    atrxr.export((stack // 2).isel(x=slice(8, None)), tmp_path / "changed", format="coco")
    assert_same(pictures(tmp_path / "changed"), images[[2, 0], 1, :, 8:] // 2)


def test_a_residual_gives_the_frames_themselves(tmp_path):
    write_video(tmp_path / "clip.mp4", noise(10, shape=(48, 64)))
    residual = atrxr.video.residual(atrxr.open_stack(tmp_path / "clip.mp4", scales=3))
    for name, given in {"stack": residual, "scores": atrxr.score(residual, "m2")}.items():
        atrxr.export(given, tmp_path / name, format="coco")
        assert_same(pictures(tmp_path / name), decode(tmp_path / "clip.mp4"))


def test_eight_bits_by_the_stated_stretch(tmp_path, caplog):
    images = noise(2, "u2") / 100 + 270
    images[0, 0, 0], images[1] = np.nan, 5
    atrxr.export(atrxr.open_stack(images), tmp_path / "full", format="yolo")
    assert "--bits 8" in caplog.text
    atrxr.export(atrxr.open_stack(images), out := tmp_path / "eight", format="yolo", bits=8)
    black, white = manifest(out).loc[0, ["black", "white"]]
    wanted = np.nan_to_num((images[0] - black) / (white - black) * 255).round().astype("u1")
    assert_same(pictures(out), [wanted, np.zeros_like(wanted)])
    assert wanted.max() == 255


def test_names_cannot_collide_and_stay_text(tmp_path):
    names = ["one/a.png", "two/a.png", "two/A.png", "two/=ä <.b>.png"]
    for name, image in zip(names, images := noise(4), strict=True):
        write_pngs((tmp_path / name).parent, [image], "new.png")
        (tmp_path / name).with_name("new.png").rename(tmp_path / name)
    files = [tmp_path / name for name in names]
    scores = scored({"=ir": files, "=IR": files, "007": files})
    atrxr.export(scores, tmp_path / "saved.csv")
    atrxr.export(tmp_path / "saved.csv", out := tmp_path / "out", format="yolo", stack=scores)
    assert len({path.stem.lower() for path in (out / "images").iterdir()}) == 12
    assert_same(pictures(out), [*images] * 3)
    assert manifest(out)["sensor"].unique().tolist() == ["'=ir", "'=IR", "007"]
    assert manifest(out)["source"].tolist() == [*map(str, files)] * 3
    np.testing.assert_allclose(manifest(out)["m2"], scores.m2.values.ravel())


@pytest.mark.parametrize(
    ("frames", "keyframe", "decoded"),
    [([45, 3, 5, 141], 20, [*range(6), *range(40, 46), 140, 141])]
    + [(range(150), interval, range(150)) for interval in (20, 1000)],
)
def test_video_is_decoded_once_from_the_needed_keyframes(
    tmp_path, monkeypatch, frames, keyframe, decoded
):
    coding = {"x264-params": f"keyint={keyframe}:scenecut=0:bframes=0"}
    path = write_video(tmp_path / "clip.mp4", noise(150), options=coding)
    stack, seen, plain = atrxr.open_stack(path), Counter(), video._decode

    def counting(*arguments):
        for frame in plain(*arguments):
            seen[frame.pts] += 1
            yield frame

    monkeypatch.setattr(video, "_decode", counting)
    monkeypatch.setattr("atrxr.io.tasks.RUN_BYTES", 2**12)
    atrxr.export(stack.sel(frame=[*frames]), tmp_path / "out", format="yolo")
    assert seen == Counter(decoded)
    assert_same(pictures(tmp_path / "out"), np.asarray(decode(path))[[*frames]])


@pytest.mark.parametrize(("dtype", "track"), [("u1", 9), ("u2", -1), ("f4", 9)])
def test_stretches_become_clips_with_their_tracks(tmp_path, dtype, track):
    table = pd.DataFrame(
        {"frame": [2, 3, 5], "x": [1.5, 2, 3], "y": 2, "w": 4, "h": 4, "track": track}
    )
    stack = atrxr.open_stack(images := noise(8, dtype), targets=table)
    stretches = pd.DataFrame({"first_frame": [2, 4], "last_frame": [6, 4]})
    assert atrxr.export(stretches, tmp_path, format="yolo", stack=stack) == 5
    clip = tmp_path / manifest(tmp_path)["clip"][0]
    back = atrxr.open_stack(clip, targets=clip.with_suffix(".xml"))
    assert clip.suffix == (".tif" if dtype == "f4" else ".mkv")
    assert_same(back.image[0].values, images[2:7])
    assert back.target_track.values.ravel().tolist() == [track, track, -1, track, -1]
    assert boxes(back, 0)[0].tolist() == [[2, 1.5, 4, 4]]
    assert manifest(tmp_path)["clip_frame"].tolist() == [0, 1, 2, 3, 4, 0]


@pytest.mark.parametrize("change", [os.unlink, lambda path: os.truncate(path, 100)])
def test_a_source_that_is_not_as_it_was_is_named(tmp_path, change):
    write_pngs(tmp_path / "in", noise(3))
    ways = scored(tmp_path / "in"), atrxr.open_stack(tmp_path / "in")
    change(tmp_path / "in/frame_2.png")
    for given in ways:
        with pytest.raises((OSError, ValueError), match=r"frame_2\.png"):
            atrxr.export(given, tmp_path / "out", format="yolo")
        assert not (tmp_path / "out").exists()


def test_skipped_frames_are_left_out(tmp_path, caplog):
    write_pngs(tmp_path / "in", images := noise(4))
    os.truncate(tmp_path / "in/frame_1.png", 10), os.truncate(tmp_path / "in/frame_2.png", 300)
    stack = atrxr.open_stack(tmp_path / "in", on_error="skip", scales=3)
    for name, given in {"stack": stack, "scores": atrxr.score(stack, "m2")}.items():
        assert atrxr.export(given, tmp_path / name, format="yolo") == 2
        assert_same(pictures(tmp_path / name), images[[0, 3]])
    assert "unreadable" in caplog.text


def test_nothing_is_overwritten_and_nothing_is_left_half_done(tmp_path, monkeypatch):
    stack, out = atrxr.open_stack(noise(2)), tmp_path / "out"
    (tmp_path / "mine.txt").write_text("mine")
    for taken in tmp_path, tmp_path / "mine.txt":
        with pytest.raises(FileExistsError, match="new or empty"):
            atrxr.export(stack, taken, format="yolo", overwrite=True)

    def interrupted(*_):
        assert os.listdir(out) == [".partial"]
        with pytest.raises(FileExistsError, match="cut short"):
            atrxr.export(stack, out, format="yolo")
        raise KeyboardInterrupt

    monkeypatch.setattr(writing, "_save_manifest", interrupted)
    with pytest.raises(KeyboardInterrupt):
        atrxr.export(stack, out, format="yolo")
    assert os.listdir(tmp_path) == ["mine.txt"]


def test_the_command_with_each_way_of_choosing(run, tmp_path):
    path = write_video(tmp_path / "clip.mp4", noise(12), stamps=range(0, 24, 2))
    (tmp_path / "boxes.csv").write_text(
        "frame,x,y,w,h\n" + "".join(f"{i},{i},2,4,4\n" for i in range(12))
    )
    run("score", "clip.mp4", "-o", "s.zarr", "--targets", "boxes.csv", "--metric", "m2")
    run("export", "s.zarr", "-o", "saved.csv", "--hardest", 3, "--at", "scale=5")
    ways = {"all": (12,), "saved": (3, "--frames", "saved.csv"), "hard": (2, "--hardest", 2)}
    ways |= {"even": (4, "--balanced", 4), "runs": (3, "--stretches", 1, "--length", 3)}
    m2 = atrxr.store.open_finished("s.zarr").m2[0]
    for name, (count, *options) in ways.items():
        said = run("export", "s.zarr", "-o", name, "--format", "yolo", *options)
        assert f"Wrote {count} frames" in said
        rows = manifest(tmp_path / name)
        assert_same(pictures(tmp_path / name), np.asarray(decode(path))[rows["source_frame"]])
        back = atrxr.open_stack([f"{name}/{n}" for n in rows["image"]], targets=f"{name}/labels")
        assert back.target_left.values.ravel().tolist() == rows["frame"].tolist()
        wanted = m2.sel(scale=5 if name == "saved" else 3, frame=rows["frame"].values)
        np.testing.assert_allclose(rows["m2"].replace("", np.nan).astype(float), wanted, 1e-6)
    np.testing.assert_allclose(atrxr.open_stack("runs/clips").time[0], [0, 0.08, 0.16])

    (tmp_path / "other.csv").write_text("frame,source\n1,/data/other.mp4\n")
    (tmp_path / "beyond.csv").write_text("frame;note\n99;a,b\n;\n")
    for table, message in ("other.csv", "other.mp4"), ("beyond.csv", "no frame 99"):
        options = "-o", "x", "--format", "coco", "--frames", table
        assert message in run("export", "s.zarr", *options, fails=True)


def test_memory_holds_only_a_few_frames(tmp_path):
    path = write_video(tmp_path / "clip.mkv", np.zeros((60, 512, 512), "u1"), "ffv1", "gray", {})
    (tmp_path / "boxes.csv").write_text("frame,x,y,w,h\n0,1,2,4,4\n")
    scores = atrxr.score(atrxr.open_stack(path, targets=tmp_path / "boxes.csv", scales=3), "m2")
    scores = scores.copy(data={"m2": np.zeros(scores.m2.shape)})
    atrxr.export(scores, tmp_path / "first", format="coco")  # what is loaded once does not count
    tracemalloc.start()
    atrxr.export(scores, tmp_path / "out", format="coco")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * 512 * 512
