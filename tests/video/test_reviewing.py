import csv

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import atrxr
from atrxr import video
from atrxr.cli import main

FRAME = "sensor", "frame"


def scores_of(lengths, values, rate=10.0, names=None, higher_is="harder"):
    own = np.concatenate([np.arange(n) for n in lengths])
    names = np.array(names or [f"/archive/{n}.mp4" for n in range(len(lengths))], object)
    coords = {"source": names.repeat(lengths), "source_frame": own, "time": own / rate}
    coords = {name: (FRAME, [each]) for name, each in coords.items()}
    coords["source"] = FRAME, names.repeat(lengths)[None]
    risk = FRAME, [np.array(values, float)], {"higher_is": higher_is}
    return xr.Dataset({"risk": risk}, coords | {"sensor": ["lwir"], "frame": range(own.size)})


def spans(table):
    return table[["first_frame", "last_frame"]].values.tolist()


def plain_stretches(lengths, values, length):
    windows, start = [], 0
    for size in lengths:
        for first in range(start, start + max(size - length, 0) + 1):
            last = min(first + length, start + size) - 1
            windows.append((-values[first : last + 1].mean(), first, last))
        start += size
    chosen = []
    for _, first, last in sorted(windows):
        if all(last < a or first > b for a, b in chosen):
            chosen.append([first, last])
    return chosen


@pytest.mark.parametrize("seed", range(10))
def test_stretches_are_those_of_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    lengths, length = rng.integers(2, 40, 6), int(rng.integers(1, 15))
    values = rng.normal(size=lengths.sum())
    expected = plain_stretches(lengths, values, length)
    assert spans(video.stretches(scores_of(lengths, values), 500, frames=length)) == expected
    easier = scores_of(lengths, -values, higher_is="easier")
    table = video.stretches(easier, 3, seconds=length / 10)
    assert spans(table) == expected[:3]
    assert table.score.tolist() == pytest.approx(
        [-values[a : b + 1].mean() for a, b in expected[:3]]
    )


def test_a_stretch_says_where_it_is():
    values = np.zeros(40_100)
    values[100 + 36_615 :][:20] = 1
    row = video.stretches(scores_of([100, 40_000], values), 1).iloc[0]
    assert (row.file, row.first_source_frame, row.last_frame) == ("1.mp4", 36_615, 36_734)
    assert (row.start, row.start_code, row.end_code) == (3661.5, "01:01:01.500", "01:01:03.400")


@pytest.mark.parametrize("left_out", ["dropped", "NaN"])
def test_every_fifth_frame_gives_stretches_of_the_same_length(left_out):
    values = np.zeros(200)
    values[120:140], values[30] = 1, 2
    scores = scores_of([100, 100], values)
    scores = scores.where(scores.frame % 5 == 0, drop=left_out == "dropped")
    for length in {}, {"frames": 20}:
        row = video.stretches(scores, 1, **length).iloc[0]
        assert (row.score, row.scored) == (1, 4)
        assert 115 < row.first_frame <= 120


def test_a_lone_score_amid_missing_ones_is_no_stretch():
    values = np.r_[np.full(30, np.nan), 9, np.full(30, np.nan), np.ones(20), np.full(20, np.nan)]
    table = video.stretches(scores_of([81, 20], values), 5)
    assert table.score.tolist() == [1]
    assert video.stretches(scores_of([20], np.full(20, np.nan))).empty


def test_no_stretch_crosses_a_cut():
    scores = scores_of([20], np.r_[np.zeros(8), np.ones(4), np.zeros(8)])
    table = video.stretches(scores.assign(cut=(scores.risk * 0 + scores.frame) == 10), 2, frames=4)
    assert spans(table) == [[6, 9], [10, 13]]


def test_clips_are_summed_up():
    scores = scores_of([4, 2, 3], [1, 5, np.nan, 2, np.nan, np.nan, 3, 3, 4])
    table = video.clips(scores.assign(frozen=scores.risk == 3))
    assert table.frames.tolist() == [4, 2, 3]
    assert table.scored.tolist() == [3, 0, 3]
    assert table.frozen.tolist() == [0, 0, 2]
    np.testing.assert_allclose(table.duration, [0.4, 0.2, 0.3])
    np.testing.assert_equal(table[["median", "worst"]].values, [[2, 5], [np.nan] * 2, [3, 4]])
    assert table.worst_source_frame.fillna(-1).tolist() == [1, -1, 2]
    assert table.worst_code.tolist() == ["00:00:00.100", "", "00:00:00.200"]


def test_lazy_scores_and_their_store_agree_for_unequal_sensors_and_a_sweep(tmp_path):
    images = atrxr.demo.scene(frames=8, shape=(48, 64)).images
    stack = atrxr.open_stack({"a": images["mwir"], "b": [images["lwir"][:3], images["lwir"][3:5]]})
    lazy = atrxr.score(stack, "m2", p=[90, 95])
    atrxr.write(lazy, tmp_path / "s.zarr")
    table = video.clips(lazy, p=90)
    assert table[["sensor", "frames"]].values.tolist() == [["a", 8], ["b", 3], ["b", 2]]
    assert table.equals(video.clips(tmp_path / "s.zarr", p=90))
    one = video.stretches(tmp_path / "s.zarr", 1, frames=1, p=95, scale=5, sensor="b")
    pick = atrxr.hardest(lazy, 1, p=95, scale=5, sensor="b")
    assert (one.first_frame.item(), one.score.item()) == (pick.frame.item(), pick.m2.item())
    with pytest.raises(ValueError, match="give a label"):
        video.stretches(lazy)


def test_stills_are_a_clip_only_if_named_as_one():
    scores = scores_of([1] * 6, range(6), np.nan, [f"/{'ab'[n // 4]}/{n}.png" for n in range(6)])
    with pytest.raises(ValueError, match="clip='folder'"):
        video.stretches(scores)
    assert spans(video.stretches(scores, frames=3, clip="folder")) == [[4, 5], [1, 3]]
    with pytest.raises(ValueError, match="has no times"):
        video.stretches(scores, seconds=1, clip="folder")


@pytest.mark.parametrize(
    "given", [{"k": 0}, {"frames": 1.5}, {"seconds": 0}, {"seconds": 1, "frames": 2}]
)
def test_bad_arguments_are_named(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        video.stretches(scores_of([5], range(5)), **given)


def test_the_command_prints_and_saves_names_as_text(tmp_path):
    scores = scores_of([30, 30], range(60), names=["/a/\x1b[2J\n.mp4", "/a/=1+1.mp4"])
    atrxr.write(scores.chunk(), store := str(tmp_path / "s.zarr"))
    printed = (
        CliRunner().invoke(main, ["export", store, "--stretches", "9", "--length", "3s"]).output
    )
    assert len(printed.splitlines()) == 4
    assert "\x1b" not in printed and "00:00:02.900" in printed
    CliRunner().invoke(main, ["export", store, "--clips", "-o", str(tmp_path / "clips.csv")])
    with (tmp_path / "clips.csv").open(newline="") as file:
        last = list(csv.DictReader(file))[-1]
    assert (last["file"], last["worst"], last["worst_frame"]) == ("'=1+1.mp4", "59.0", "59")
