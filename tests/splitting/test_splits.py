import shutil

import av
import cv2
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import atrxr
from atrxr.cli import main


def view(seed):
    coarse = np.random.default_rng(seed).random((12, 16), np.float32)
    return cv2.resize(30 + 190 * coarse, (128, 96), interpolation=cv2.INTER_LINEAR).astype("u1")


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1])


def film(path, images):
    with av.open(path, "w") as file:
        height, width = images[0].shape
        stream = file.add_stream("libx264", 10, {"crf": "28"}, width=width, height=height)
        for image in images:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        file.mux(stream.encode())


def halved(image):
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def run(*arguments):
    return CliRunner().invoke(main, ["split", *map(str, arguments)], catch_exceptions=False)


def pairs(found):
    return {*found.leaks[["kind", "clip", "other_clip"]].itertuples(index=False, name=None)}


@pytest.fixture
def yolo(tmp_path):
    """Eleven pictures, of which val/stray.jpg is a small copy of train/2.png."""
    images = {f"train/{n}.png": view(n) for n in range(6)} | {"val/stray.jpg": halved(view(2))}
    images |= {
        f"{name}/{n % 2}.png": view(n) for n, name in enumerate(["val"] * 2 + ["test"] * 2, 6)
    }
    for name, image in images.items():
        save(tmp_path / "images" / name, image)
        label = (tmp_path / "labels" / name).with_suffix(".txt")
        label.parent.mkdir(parents=True, exist_ok=True)
        label.write_text(f"{int(name == 'train/3.png')} 0.5 0.5 0.1 0.1\n")
    for name in "train", "val", "test":
        lines = [f"./images/{each}\r\n" for each in images if each.startswith(name)]
        (tmp_path / f"{name}.txt").write_text("".join(lines), "utf-8-sig")
    (tmp_path / "data.yaml").write_text(
        "path: /moved\ntrain: images/train\nval: [val.txt]\ntest: ../images/test\nnames: [car, bus]"
    )
    rows = [f"images/{name},{name.split('/')[0]}\n" for name in images]
    (tmp_path / "sets.csv").write_text("".join(["File, Set\n", *rows]), "utf-8-sig")
    return tmp_path


def test_a_planted_copy_is_found_however_the_split_is_given(yolo):
    names = "train", "val", "test"
    ways = [(yolo / name, None) for name in ("", "images", "data.yaml", "sets.csv")]
    ways += [({n: yolo / form.format(n) for n in names}, None) for form in ("{}.txt", "images/{}")]
    ways += [("part", atrxr.open_stack(yolo / "images", pattern="{part}/{name}"))]
    for sets, data in ways:
        found = atrxr.check_split(sets, data, by=False)
        assert pairs(found) == {("near-duplicate", "val/stray.jpg", "train/2.png")}
        assert found.sets.frames.to_dict() == {"train": 6, "val": 3, "test": 2}


def test_the_command_fails_on_a_leak_and_passes_without(yolo):
    result = run("--check", yolo / "data.yaml", "-o", yolo / "leaks.csv")
    assert result.exit_code == 3 and "val has no bus" in result.output
    assert "difficulty 25%" in result.output and "val/stray.jpg" in result.output
    assert pd.read_csv(yolo / "leaks.csv").other_file.tolist() == ["train/2.png"]
    (yolo / "images/val/stray.jpg").unlink()
    result = run("--check", yolo, "--by", "none", "-o", yolo / "none.csv")
    assert result.exit_code == 0 and "No clip or near-duplicate" in result.output


def test_a_file_in_two_sets_leaks_and_unknown_names_are_refused(yolo):
    table = pd.DataFrame({"file": ["2", "3.png", "train/3"], "split": ["train", "train", "val"]})
    assert pairs(atrxr.check_split(table, yolo / "images", by=False)) == {
        ("clip", "train/3.png", "train/3.png")
    }
    for name, message in ("9.png", "are no frames"), ("0.png", "give its folder"):
        with pytest.raises(ValueError, match=message):
            atrxr.check_split(table.replace("2", name), yolo / "images", by=False)
    with pytest.raises(ValueError, match="two or more sets"):
        atrxr.check_split(table[:2], yolo / "images")


def test_a_store_of_videos_is_split_with_its_copies_and_checked(tmp_path):
    (videos := tmp_path / "videos").mkdir()
    for n in range(8):
        film(videos / f"={n}.mp4", [view(10 * n + k) for k in range(3)])
    for n in range(2):
        film(videos / f"copy{n}.mkv", [halved(view(10 * n + k)) for k in range(3)])
    boxes = [f"={n}.mp4,0,{'owl' if n > 4 else 'bat'},5,5,9,9\n" for n in range(8)]
    (labels := tmp_path / "boxes.csv").write_text("".join(["video,frame,label,x,y,w,h\n", *boxes]))
    store, table = tmp_path / "scores", tmp_path / "sets.csv"
    atrxr.write(atrxr.score(atrxr.open_stack(videos, targets=labels, scales=3), "m2"), store)

    assert "m2 25%" in run(store, "--shares", "60,20,20", "-o", table).output
    sets = pd.read_csv(table).groupby("clip")["split"].agg("unique").map(" ".join)
    assert [sets["copy0.mkv"], sets["copy1.mkv"]] == [sets["'=0.mp4"], sets["'=1.mp4"]]
    assert sets.value_counts().to_dict() == {"train": 6, "val": 2, "test": 2}
    assert {sets[f"'={n}.mp4"] for n in (5, 6, 7)} == {"train", "val", "test"}
    assert run("--check", table, store).exit_code == run("--check", table).exit_code == 0

    before = table.read_bytes()
    assert "exists" in run(store, "-o", table).output and table.read_bytes() == before
    at_random = pd.read_csv(table).assign(split=["a", "b"] * 15)[["frame", "split"]]
    assert (atrxr.check_split(at_random, store).leaks["kind"] == "clip").sum() == 10
    shutil.rmtree(videos)
    with pytest.raises(ValueError, match=r"cannot be looked for.*moved"):
        atrxr.split(store)


@pytest.mark.parametrize("seed", range(5))
def test_no_view_or_clip_is_in_two_sets(seed):
    rng = np.random.default_rng(seed)
    views, clips = rng.integers(0, 400, 90), rng.integers(0, 45, 90)
    images = np.array([view(n) * rng.uniform(0.5, 1) for n in views])
    stack = atrxr.open_stack(images).assign_coords(flight=("frame", clips))
    made = atrxr.split(stack, (2, 1, 1), seed=seed, by=False, clip="flight")
    for key in views, clips:
        assert made.frames.groupby(key)["split"].nunique().max() == 1
    assert np.allclose(made.sets["share"], [0.5, 0.25, 0.25], atol=0.05)
    assert atrxr.check_split(made.frames, stack, by=False, clip="flight").leaks.empty


@pytest.mark.parametrize("name", ["mwir_{}", "other{}"])
def test_sensors_that_saw_the_same_stay_together(tmp_path, name):
    for n in range(12):
        save(tmp_path / f"a/lwir_{n}.png", view(n))
        if n != 3 or "other" in name:
            save(tmp_path / "b" / f"{name.format(n)}.png", view(100 + n))
    source = {"lwir": tmp_path / "a", "mwir": tmp_path / "b"}
    for paired in True, False:
        frames = atrxr.split(source, (1, 1, 1), by=False, paired=paired).frames
        scenes = frames["clip"].str.extract(r"(\d+)\.png")[0]
        assert (frames.groupby(scenes)["split"].nunique().max() == 1) == paired
        assert {*atrxr.check_split(frames, by=False).leaks["kind"]} == (
            set() if paired else {"same scene"}
        )


def test_one_long_clip_is_split_only_in_stretches():
    shots = np.array([view((n + 1) // 3) for n in range(80)])  # some reach across a gap's start
    with pytest.raises(ValueError, match="stretch"):
        atrxr.split(shots, by=False)
    frames = atrxr.split(shots, (6, 2, 2), by=False, stretch=6, gap=2).frames
    assert (frames["split"] == "").tolist() == ([False] * 6 + [True] * 2) * 10
    assert atrxr.check_split(frames, shots, by=False, clip=_stretches(80, 8)).leaks.empty
    with pytest.raises(ValueError, match=r"cannot meet.*100\.0% of the frames"):
        atrxr.split(np.array([view(0)] * 40), by=False, stretch=4)


def _stretches(frames, length):
    return xr.DataArray(np.arange(frames) // length, dims="frame")


def test_a_lopsided_split_must_be_asked_for():
    clips = [np.array([view(n)] * length) for n, length in enumerate([36, 2, 2])]
    with pytest.raises(ValueError, match=r"shares 70/15/15.* is 90/5/5"):
        atrxr.split(clips, by=False)
    assert atrxr.split(clips, by=False, tolerance=0.3).sets.frames.tolist() == [36, 2, 2]


@pytest.mark.parametrize(
    "bad",
    [{"shares": x} for x in (0.7, [1], [1, 0], [1, -1, 1], [1, np.nan], ["a", "b"])]
    + [{"seed": -1}, {"tolerance": 5}, {"gap": 2}, {"stretch": 0}, {"clip": "none"}],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        atrxr.split(view(0), **bad)


@pytest.mark.parametrize(
    ("values", "counts"), [(range(10), None), ([0] * 9 + [9], "5, 1"), ([0, 9], "1, 1")]
)
def test_balanced_tells_of_levels_that_it_cannot_fill(caplog, values, counts):
    coords = {"sensor": ["a"], "frame": range(len(values))}
    scores = xr.DataArray([[*values]], coords, attrs={"higher_is": "harder"})
    atrxr.balanced(scores, 6, levels=2)
    assert f"have {counts} of the 6" in caplog.text if counts else not caplog.text


def test_an_evaluation_is_split_by_the_clips_that_it_was_given(tmp_path):
    for n in range(8):
        save(tmp_path / f"f{n // 2}_{n}.png", view(n))
    boxes = pd.DataFrame({"frame": range(8), "top": 5, "left": 5, "bottom": 20, "right": 20})
    stack = atrxr.open_stack(tmp_path, pattern="{flight}_{id}", targets=boxes)
    judged = atrxr.evaluate(stack, boxes.assign(score=1.0), clip="flight", resamples=10)
    made = atrxr.split(judged, (1, 1))
    assert made.sets["clips"].tolist() == [2, 2] and made.classes.to_numpy().tolist() == [[4, 4]]


def test_the_table_feeds_an_export_whose_folders_pass_the_check(yolo, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    stack = atrxr.open_stack(yolo / "images", targets=yolo / "labels")
    made = atrxr.split(stack, by=False)
    atrxr.export(made.frames, out / "sets.csv")
    atrxr.export(out / "sets.csv", out / "set", format="yolo", stack=stack)
    found = atrxr.check_split(out / "set/data.yaml", by=False)
    assert found.leaks.empty
    assert found.sets.frames.to_dict() == made.sets.frames.to_dict()
    assert found.classes.sum().to_dict() == made.classes.sum().to_dict()
