import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import atrxr
from atrxr.results import selection


def scores_of(values, clip_length=1):
    """Scores of one sensor or several, with m2 running against difficulty."""
    values = np.atleast_2d(values).astype(float)
    dims, frames = ("sensor", "frame"), np.arange(values.shape[1])
    sources = np.array([[f"clip{i // clip_length}" for i in frames]] * len(values), object)
    return xr.Dataset(
        {
            "m2": (dims, -values, {"higher_is": "easier"}),
            "difficulty": (dims, values, {"higher_is": "harder"}),
            "n_regions": (dims, values, {"higher_is": "neither"}),
        },
        {"sensor": list("ab")[: len(values)], "frame": frames, "source": (dims, sources)},
    )


def test_ranking_follows_each_metrics_direction_and_passes_over_nan():
    scores = scores_of([[1, 9, np.nan, 4], [7, 0, 5, 3]])
    for found in (
        atrxr.hardest(scores, 3),
        atrxr.hardest(scores, 3, by="m2"),
        atrxr.hardest(scores.m2, 3),
    ):
        assert list(zip(found.sensor.values, found.frame.values, strict=True)) == [
            ("a", 1),
            ("b", 0),
            ("b", 2),
        ]
    assert atrxr.easiest(scores, 99, sensor="a").frame.values.tolist() == [0, 3, 1]
    assert atrxr.hardest(scores_of([np.nan] * 3)).sizes["pick"] == 0


def test_one_hard_clip_does_not_fill_the_choice():
    values = np.r_[np.linspace(0.9, 1, 50), np.tile(np.linspace(0, 0.5, 50), 9)]
    scores = scores_of(values, 50)
    assert len(set(atrxr.hardest(scores, 5).source.values)) == 5
    assert atrxr.hardest(scores, 5, gap=1).frame.values.tolist() == [49, 48, 47, 46, 45]
    assert atrxr.hardest(scores_of(values), 2, clip="sensor", gap=40).frame.values.tolist() == [
        49,
        9,
    ]


@given(
    st.permutations(range(40)),
    st.integers(1, 40),
    st.integers(1, 12),
    st.none() | st.integers(1, 15),
)
def test_choice_equals_a_plain_greedy_one(values, length, k, gap):
    expected, apart = [], gap or max(40 // (2 * k), 1)
    for i in np.argsort(values)[::-1]:
        if all(i // length != j // length or abs(i - j) >= apart for j in expected):
            expected.append(i)
    found = atrxr.hardest(scores_of(values, length), k, gap=gap).frame.values.tolist()
    assert found == expected[:k]
    assert gap or len(found) == k


def test_a_balanced_set_takes_equally_from_skewed_scores_and_is_seeded():
    scores = scores_of(np.linspace(0, 1, 2000) ** 4)
    chosen = atrxr.balanced(scores, 50)
    assert np.histogram(chosen.difficulty, 5, (0, 1))[0].tolist() == [10] * 5
    assert chosen.level.values.tolist() == np.repeat(range(5), 10).tolist()
    xr.testing.assert_equal(chosen, atrxr.balanced(scores, 50))
    assert set(chosen.frame.values) != set(atrxr.balanced(scores, 50, seed=1).frame.values)
    assert len(set(atrxr.balanced(scores, 1500).frame.values)) == 1500


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be a whole number"),
        ({"by": "m9"}, "by must be one of"),
        ({"by": "n_regions"}, "n_regions has no direction"),
        ({"p": 50}, r"no p 50; they have \[90, 95\]"),
        ({"p": 90, "clip": "flight"}, "clip must name a coordinate"),
        ({}, "give a label for each other one"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        atrxr.hardest(scores_of([1, 2]).expand_dims(p=[90, 95]), **options)


def test_picks_index_the_stack():
    ds = atrxr.open_stack(atrxr.demo.scene(frames=6, shape=(48, 64)).images, scales=(5, 3))
    scores = ds.atr.score("m2").compute()
    picks = scores.atr.hardest(2)
    assert picks.m2[0] == scores.m2.sel(scale=3).min()
    assert ds.image.sel(sensor=picks.sensor, frame=picks.frame).shape == (2, 48, 64)


@pytest.mark.parametrize("imports", ["import atrxr, xarray", "import xarray, atrxr"])
def test_the_accessor_is_there_in_either_order_of_imports(imports, tmp_path):
    atrxr.write(scores_of([1, 3, 2]), tmp_path / "s.zarr")
    code = f"{imports}; print(xarray.open_zarr(r'{tmp_path}/s.zarr').atr.hardest(1).frame.item())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


def test_ties_keep_their_order_on_both_sides_of_the_first_sort():
    values = np.random.default_rng(0).integers(0, 9, 2 * selection.FIRST)
    picks = atrxr.easiest(scores_of(values), values.size)
    np.testing.assert_array_equal(picks.frame, np.argsort(values, kind="stable"))


@pytest.mark.parametrize("choose", [atrxr.easiest, atrxr.balanced])
def test_empty_frames_are_chosen_last(choose):
    scene = atrxr.demo.scene(frames=4).images["mwir"]
    noise = np.random.default_rng(0).normal(80, 2, scene.shape).round().astype("u1")
    scores = atrxr.score(np.concatenate([noise, scene])).compute()
    assert sorted(choose(scores, 4).frame.values) == [4, 5, 6, 7]
    assert choose(scores, 8).sizes["pick"] == 8


def test_empty_frames_do_not_stretch_the_levels():
    scores = scores_of(np.r_[np.zeros(10), np.linspace(0.5, 0.9, 40)])
    scores["presence"] = (scores.difficulty > 0) * 0.9
    picks = atrxr.balanced(scores, 10, gap=1)
    assert np.bincount(picks.level).tolist() == [2] * 5
    assert picks.difficulty.min() >= 0.5


def test_a_label_may_have_been_selected_already():
    scores = scores_of([1, 9, 4]).expand_dims(scale=[3, 5]).sel(scale=5, sensor="a")
    assert atrxr.hardest(scores, 1, scale=5, sensor="a").frame.item() == 1
    with pytest.raises(ValueError, match=r"no scale 3; they have \[5\]"):
        atrxr.hardest(scores, 1, scale=3)
