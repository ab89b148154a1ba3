"""`atrxr fit`, and stores that hold a model's outputs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

import atrxr
from atrxr.cli import main
from atrxr.core import unpacking
from atrxr.store import filling

from ..learning.spots import PER_CLIP, spots

FIT = "clips", "--targets", "labels.csv", "--detector", "found.csv", "--threshold", 0.5
WITH_MODEL = "--model", "model.json", "--metric", "m2", "--scale", 3
WITH_FOUND = *WITH_MODEL, "--detector", "found.csv"


def by_clip(table):
    names = [f"{number:02}.npy" for number in table.frame // PER_CLIP]
    return table.assign(video=names, frame=table.frame % PER_CLIP).drop(
        columns="chance", errors="ignore"
    )


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A folder of 30 clips, their labels, detections and a model; and what fitting printed."""
    folder, made = tmp_path_factory.mktemp("fitted"), spots()
    (folder / "clips").mkdir()
    for number, clip in enumerate(np.split(made.stack.image.values[0], 30)):
        np.save(folder / f"clips/{number:02}.npy", clip)
    by_clip(made.labels).to_csv(folder / "labels.csv", index=False)
    by_clip(made.found).to_csv(folder / "found.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        arguments = "fit", *map(str, FIT), "-o", "model.json", "--plot", "envelope.svg"
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return folder, result.output


@pytest.fixture
def run(run, fitted):
    shutil.copytree(fitted[0], ".", dirs_exist_ok=True)
    return run


@pytest.fixture
def unpacked(monkeypatch):
    """Counts the frames that are worked on."""
    frames, unpack = [], unpacking._frame
    monkeypatch.setattr(unpacking, "_frame", lambda *a, **k: frames.append(1) or unpack(*a, **k))
    return frames


def assert_predicted(store="s.zarr", detector="found.csv"):
    expected = atrxr.load_model("model.json").predict(atrxr.open_stack("clips"), detector)
    scores = xr.open_zarr(store)
    assert scores.attrs["atrxr_state"] == "finished"
    for name, values in expected.compute().items():
        np.testing.assert_allclose(scores[name], values, rtol=1e-6, err_msg=name)


def move(names, source, target):
    Path(target).mkdir(exist_ok=True)
    for name in names:
        Path(source, name).rename(Path(target, name))


def test_fit_prints_and_saves(fitted):
    folder, printed = fitted
    model = atrxr.load_model(folder / "model.json")
    assert str(model) in printed and "at least 9 in 10" in printed
    assert "signal-to-clutter ratio" in (folder / "envelope.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "model.json"], "model.json exists"),
        (["-o", "new.pkl"], "end -o in .json"),
        (["-o", "labels.csv/new.json"], "no folder"),
        (["-o", "new.json", "--plot", "envelope.svg"], "envelope.svg exists"),
        (["-o", "new.json", "--plot", "new.txt"], "end --plot in"),
        (["-o", "new.json", "--detector", "new.json", "--overwrite"], "is an input"),
    ],
)
def test_fit_refuses_an_output_before_it_reads(run, arguments, message):
    shutil.rmtree("clips")
    assert message in run("fit", *FIT, *arguments, fails=True)
    assert not [*Path().glob("*new*")]


def test_fit_takes_one_detector(run):
    assert "--detector" in run("fit", *FIT[:3], "-o", "new.json", fails=True)
    assert "one detector" in run("fit", *FIT, "--detector", "log", "-o", "new.json", fails=True)


def test_one_pass_gives_metrics_outputs_and_estimates(run, unpacked):
    printed = run("score", "clips", *WITH_FOUND, "-o", "s.zarr")
    assert len(unpacked) == 150
    assert_predicted()
    scores = xr.open_zarr("s.zarr")
    np.testing.assert_equal(scores.m2.values[..., 0], atrxr.score("clips", "m2").m2.values[..., 0])
    told = atrxr.load_model("model.json").estimate(scores).squeeze()
    assert f"recall {told.recall:.2f} ({told.recall_low:.2f} to {told.recall_high:.2f})" in printed
    assert "nothing to do" in run("score", "clips", *WITH_FOUND, "-o", "s.zarr")


def test_the_library_gives_the_same(run):
    model, stack = atrxr.load_model("model.json"), atrxr.open_stack("clips")
    scores = atrxr.score(stack, model=model, detector="found.csv")
    assert scores.risk.chunks and {"m1", "difficulty", "expected_misses"} < {*scores}
    atrxr.write(scores[[*model.predict(stack, "found.csv")]], "s.zarr")
    assert_predicted()
    assert {*atrxr.score(stack, [], model=model)} == {*model.predict(stack)}
    for arguments, message in [
        ({"detector": "found.csv"}, "only by a model"),
        ({"model": "model.json"}, "atrxr.load_model"),
        ({"model": model, "window": 32}, "whole frames"),
    ]:
        with pytest.raises(ValueError, match=message):
            atrxr.score(stack, **arguments)


def test_a_stopped_run_goes_on_only_with_the_same(run, monkeypatch, unpacked):
    monkeypatch.setattr("atrxr.io.lazy.CHUNK_PIXELS", 32 * 64**2)
    save, saved = filling._Save.__call__, []

    def full_disk(self, parts):
        if saved:
            raise OSError("no space left")
        saved.append(len(self.sources))
        return save(self, parts)

    with monkeypatch.context() as patch, dask.config.set(scheduler="sync"):
        patch.setattr(filling._Save, "__call__", full_disk)
        run("score", "clips", *WITH_FOUND, "-o", "s.zarr", fails=True)
    assert not atrxr.store.describe("s.zarr").finished

    found = pd.read_csv("found.csv")
    found.assign(score=found.score / 2).to_csv("other.csv", index=False)
    run("fit", *FIT, "--seed", 1, "-o", "other.json")
    for arguments, message in [
        (WITH_MODEL[2:], "give that model (--model) again"),
        (WITH_MODEL, "give the detections (--detector) again"),
        ((*WITH_MODEL, "--detector", "other.csv"), "are not those that it was given"),
        (("--model", "other.json", *WITH_FOUND[2:]), "from another model"),
    ]:
        for more in [], ["--append"]:
            assert message in run("score", "clips", *arguments, *more, "-o", "s.zarr", fails=True)
    unpacked.clear()
    run("score", "clips", *WITH_FOUND, "-o", "s.zarr")
    assert len(unpacked) == 150 - saved[0]
    assert_predicted()


@pytest.mark.parametrize("source", ["clips", "clips/2[89].npy"])
def test_append_scores_only_new_files(run, unpacked, source):
    found, late = pd.read_csv("found.csv"), ["28.npy", "29.npy"]
    found[~found.video.isin(late)].to_csv("early.csv", index=False)
    found[found.video.isin(late) | (source == "clips")].to_csv("late.csv", index=False)
    move(late, "clips", "later")
    run("score", "clips", *WITH_MODEL, "--detector", "early.csv", "-o", "s.zarr")
    move(late, "later", "clips")
    assert "--model" in run("score", source, "--append", "-o", "s.zarr", fails=True)
    unpacked.clear()
    run("score", source, "--append", *WITH_MODEL[:2], "--detector", "late.csv", "-o", "s.zarr")
    assert len(unpacked) == 10
    assert_predicted()
    assert xr.open_zarr("s.zarr").m2.notnull().all()


def test_append_with_the_old_detections_is_questioned(run):
    pd.read_csv("found.csv").query("video != '29.npy'").to_csv("found.csv", index=False)
    move(["29.npy"], "clips", "later")
    run("score", "clips", *WITH_FOUND, "-o", "s.zarr")
    printed = run("score", "later", "--append", *WITH_FOUND, "-o", "s.zarr")
    assert "no box in any of the 5 new frames" in printed


def test_a_store_gains_a_model_then_detections_then_a_metric(run):
    run("score", "clips", *WITH_MODEL[2:], "-o", "s.zarr")
    run("score", "clips", *WITH_MODEL, "-o", "s.zarr")
    assert_predicted(detector=None)
    run("score", "clips", *WITH_FOUND, "-o", "s.zarr")
    run("score", "clips", "--metric", "m1", "--scale", 3, "-o", "s.zarr")
    assert_predicted()
    assert {"m1", "m2"} < {*xr.open_zarr("s.zarr")}


def test_detections_of_every_other_frame_that_count_from_1(run):
    found = pd.read_csv("found.csv").query("frame % 2 == 0")
    found.assign(x=found.x + 1, y=found.y + 1).to_csv("sparse.csv", index=False)
    options = "--detector", "sparse.csv", "--frames", 2
    run("score", "clips", *WITH_MODEL, *options, "--box-origin", 1, "-o", "s.zarr")
    scores = xr.open_zarr("s.zarr").compute()
    from_zero = atrxr.load_model("model.json").predict("clips", found, frames=2)
    np.testing.assert_allclose(scores.expected_misses, from_zero.expected_misses)
    assert (scores.expected_misses.notnull() == (scores.source_frame % 2 == 0)).all()
    assert scores.risk.notnull().all()
    assert "box_origin" in run("score", "clips", *WITH_MODEL, *options, "-o", "s.zarr", fails=True)
    assert "--model" in run("score", "clips", *options, "-o", "t.zarr", fails=True)


def test_a_cluster_scores_and_a_process_without_the_model_ranks(run):
    run("score", "clips", *WITH_FOUND, "--workers", 1, "-o", "s.zarr")
    assert_predicted()
    script = """if True:
        import sys, atrxr
        atrxr.export(atrxr.hardest("s.zarr", 3, gap=1), "risk.csv")
        atrxr.export(atrxr.easiest("s.zarr", 3, gap=1, by="expected_misses"), "misses.csv")
        assert atrxr.balanced("s.zarr", 4).risk.size == 4
        assert not [name for name in sys.modules if name.startswith(("atrxr.learning", "sklearn"))]
    """
    subprocess.run([sys.executable, "-c", script], check=True)
    scores = xr.open_zarr("s.zarr").squeeze()
    np.testing.assert_allclose(pd.read_csv("risk.csv").risk, np.sort(scores.risk)[:-4:-1], 1e-6)
    lowest = np.sort(scores.expected_misses)[:3]
    np.testing.assert_allclose(pd.read_csv("misses.csv").expected_misses, lowest, 1e-6)
    run("report", "s.zarr")
    assert "Hardest frames by risk" in Path("report.html").read_text()
    assert "model" in json.loads(scores.risk.attrs["parameters"])
