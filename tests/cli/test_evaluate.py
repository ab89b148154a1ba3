"""`atrxr evaluate`, on a detector whose figures can be counted by hand."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

from atrxr import evaluation

FRAMES = 24
LABELLED = "evaluate", "images", "--targets", "truth.csv", "--resamples", 200
GOOD, BOTH = ("--detector", "good.csv"), ("--detector", "good.csv", "--detector", "poor.csv")


@pytest.fixture(autouse=True)
def files(run):
    """Each frame has a small "=cmd" and a large "a|b". The poor detector misses most small ones."""
    Path("images").mkdir()
    names = [f"f{number // 2}_{number % 2}.png" for number in range(FRAMES)]
    for name in names:
        Image.fromarray(np.zeros((48, 64), "uint8")).save(f"images/{name}")
    small = pd.DataFrame({"file": names, "class": "=cmd", "x": 4, "y": 4, "w": 6, "h": 6})
    large = small.assign(**{"class": "a|b"}, x=30, w=20, h=20)
    pd.concat([small, large]).to_csv("truth.csv", index=False)
    pd.concat([small, large]).assign(score=0.9).to_csv("good.csv", index=False)
    false = large[:6].assign(y=27, score=0.95)
    poor = pd.concat([pd.concat([small[::4], large]).assign(score=0.8), false])
    poor.to_csv("poor.csv", index=False)


def cells(text, title):
    line = next(line for line in text.splitlines() if line.startswith(title + "  "))
    return [cell.strip() for cell in line.split("   ") if cell.strip()][1:]


def test_the_table_names_its_method_and_gives_the_counted_figures(run):
    text = run(*LABELLED, *BOTH, "--pattern", "{flight}_{n:d}", "--clip", "flight", "--iou", 0.5)
    for words in "own class by IoU 0.5.", "best F1", "200 resamples", "each flight", "12 clips":
        assert words in text
    assert [cell[:5] for cell in cells(text, "recall")] == ["1.000", f"{30 / 48:.3f}"]
    assert [cell[:5] for cell in cells(text, "precision")] == ["1.000", f"{30 / 36:.3f}"]
    assert cells(text, "missed") == ["0", "18"] and cells(text, "background") == ["0", "6"]
    assert "Verdict by AP: poor is worse than good." in text


def test_a_copy_is_not_told_apart_and_many_detectors_fit_the_terminal(run):
    copies = [word for n in range(5) for word in ("--detector", f"{'long' * 15}{n}=poor.csv")]
    text = run(*LABELLED, *copies, "--by", "size")
    assert " ".join(text.split()).count("cannot be told apart from") == 4
    assert max(map(len, text.splitlines())) <= 100


def test_every_kind_of_output_is_saved_and_keeps_text_as_text(run):
    outputs = [word for name in ("t.md", "t.csv", "p.png", "r.zarr") for word in ("-o", name)]
    run(*LABELLED, *BOTH, "--threshold", 0.5, "--by", "size", *outputs)
    rows = pd.read_csv("t.csv")
    assert set(rows["rule"]) == {"iou"} and set(rows["threshold"]) == {0.5}
    assert set(rows["class"]) == {"all", "'=cmd", "a|b"}
    poor = rows[(rows["detector"] == "poor") & (rows["class"] == "all")]
    assert poor["recall"].tolist() == [30 / 48, 0.25, 1] and poor["size"].iloc[0] == "all"
    page = Path("t.md").read_text()
    assert "| a\\|b | 24 |" in page and "Rule:" in page and "| score above | 0.5 | 0.5 |" in page
    assert xr.open_zarr("r.zarr").misses.sel(detector="poor").sum() == 18
    assert np.ptp(np.asarray(Image.open("p.png"))) > 0


@pytest.mark.parametrize("name", ["t.md", "t.csv", "r.zarr"])
def test_nothing_is_replaced_unasked(run, name):
    run(*LABELLED, *GOOD, "-o", name)
    before = os.stat(name)
    assert "--overwrite" in run(*LABELLED, "--detector", "poor.csv", "-o", name, fails=True)
    assert os.stat(name).st_mtime_ns == before.st_mtime_ns
    assert "poor" in run(*LABELLED, "--detector", "poor.csv", "-o", name, "--overwrite")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "t.xlsx"], ".md, .txt, .csv"),
        (["-o", "truth.csv/t.md"], "no folder"),
        (["-o", "truth.csv/r.zarr"], "no folder"),
        (["-o", "images"], "not an atrxr store"),
        (["-o", "truth.csv", "--overwrite"], "is an input"),
        (["--plot", "roc"], "-o plots.png"),
        (["--bins", 3], "--by"),
        (["--threshold", 0.5, "--false-alarms", 1], "--false-alarms"),
    ],
)
def test_bad_outputs_and_options_are_refused_before_the_detections_are_read(run, arguments, words):
    before = sorted(os.listdir())
    assert words in run(*LABELLED, "--detector", "absent.csv", *arguments, fails=True)
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("option", ["--false-alarms", "--distance", "--resamples", "--iou"])
def test_errors_name_the_option(run, option):
    assert f"Error: {option} must" in run(*LABELLED[:4], *GOOD, option, -1, fails=True)


def test_frames_are_given_as_a_step_a_range_or_a_list_of_files(run):
    Path("val.txt").write_text("./images/f0_0.png\r\n./images/f3_1.png\r\n\r\n")
    for frames, count in (4, 6), ("0-9", 10), ("val.txt", 2):
        assert f"{2 * count} targets in {count} frames" in run(*LABELLED, *GOOD, "--frames", frames)


def test_boxes_without_scores_have_no_ap(run):
    pd.read_csv("poor.csv").drop(columns="score").to_csv("bare.csv", index=False)
    text = run(*LABELLED, "--detector", "bare.csv", "-o", "t.csv")
    assert "save_conf=True" in text and "AP50" not in text
    assert "mean_ap" not in pd.read_csv("t.csv")


def test_detectors_named_for_the_sensors_are_each_held_against_their_own(run):
    sensors = (
        "evaluate",
        "a=images",
        "b=images",
        "--targets",
        "a=truth.csv",
        "--targets",
        "b=truth.csv",
    )
    run(*sensors, "--detector", "a=good.csv", "--detector", "b=poor.csv", "-o", "r.zarr")
    result = xr.open_zarr("r.zarr")
    assert result.recall.values.tolist() == [1, 30 / 48]
    assert result.precision.values.tolist() == [1, 30 / 36]


def test_masks_give_fa_in_millionths(run):
    truth = np.zeros((48, 64), "uint8")
    truth[10:13, 10:13] = 255
    found = truth.copy()
    found[30, 30:33] = 255
    for folder, mask in {"true": truth, "found": found}.items():
        Path(folder).mkdir()
        for name in os.listdir("images"):
            Image.fromarray(mask).save(f"{folder}/{name}")
    text = run("evaluate", "images", "--targets", "true", "--detector", "found", "--resamples", 0)
    assert "centroid" in text and "binary" in text and "Intervals" not in text
    figures = [cells(text, title)[0] for title in ("P_D", "Fa (1e-6)", "IoU", "nIoU")]
    assert figures == ["1.000", f"{3e6 / truth.size:.0f}", "0.750", "0.750"]


def test_the_worst_slice_is_named(run):
    text = run(*LABELLED, "--detector", "poor.csv", "--worst")
    assert "misses 75% of 24 (0% elsewhere" in " ".join(text.split())


def test_a_detector_without_scores_is_compared_by_f1(run):
    pd.read_csv("poor.csv").drop(columns="score").to_csv("bare.csv", index=False)
    text = run(*LABELLED, *BOTH, "--detector", "bare.csv")
    assert "by AP: poor is worse than good" in text and "by F1: bare is worse than good" in text


def test_a_stored_result_and_its_summaries_give_the_same_table(run):
    text = run(*LABELLED, *BOTH, "-o", "r.zarr")
    stored = xr.open_zarr("r.zarr")
    assert evaluation.as_text(stored) in text
    again = evaluation.summarize(stored, resamples=200)
    pd.testing.assert_frame_equal(evaluation.table(again), evaluation.table(stored))


def test_too_few_clips_for_worst_slices_still_give_the_table(run):
    text = run(*LABELLED, *BOTH, "--worst", "--pattern", "{flight}_{n}", "--clip", "n")
    assert "No worst slices: 2 clips" in text and "--clip." in text and "AP50" in text
