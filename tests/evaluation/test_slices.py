import numpy as np
import pandas as pd
import pytest
import xarray as xr

import atrxr
from atrxr.evaluation import worst_slices
from atrxr.evaluation.conditions import quantity

from .footage import footage


def small_people(ds):
    return 4 * ((ds.target_area < 12**2) & (ds.target_class == "Person")), 0


def made(seed=0, clips=80, **settings):
    settings = {"miss_rate": 0.1, "spread": 0.5} | settings
    return footage(np.random.default_rng(seed), clips, **settings)


@pytest.mark.parametrize(
    "settings",
    [{"miss_rate": 0.03}, {"miss_rate": 0.95, "spread": 3}, {"shuffle": "target", "spread": 0}],
)
def test_errors_without_a_cause_are_seldom_given_one(settings):
    rng = np.random.default_rng(0)
    runs = (footage(rng, clips, length=15, **settings) for clips in [8, 25, 50] * 10)
    by = ["altitude", "night", "size"]
    assert sum(len(worst_slices(each, by, resamples=199)) > 0 for each in runs) <= 3


def test_a_planted_pair_is_named_once_with_its_figures():
    result = made(planted=small_people)
    (row,) = worst_slices(result).itertuples(index=False)
    kind, _, limit, _ = row.slice.split()
    assert row.slice == f"Person under {limit} px" and 11 <= float(limit) <= 13
    inside = (result.target_class == kind) & (result.target_area < float(limit) ** 2)
    missed = ~result.found
    assert (row.sensor, row.errors, row.size) == ("ir", "misses", (inside & result.present).sum())
    assert row.rate == pytest.approx(missed.where(inside & result.present).mean())
    assert row.elsewhere == pytest.approx(missed.where(~inside & result.present).mean())
    assert row.p_value < 0.01


def test_causes_of_each_kind_of_error_are_told_apart():
    def planted(ds):
        misses = 3 * ((ds.scr < 1.2) | (ds.target_class == "Bicycle"))
        return misses, 3 * (ds.night & (ds.altitude >= 100))

    table = worst_slices(made(clips=150, planted=planted)).set_index("errors")["slice"]
    assert table["false alarms"] == "altitude 100 to 130 and night"
    assert sorted(each[:9] for each in table["misses"]) == ["Bicycle", "scr below"]


def test_one_bad_clip_is_no_slice():
    result = made(planted=lambda ds: (9 * (ds["clip"] == 3), 5 * (ds["clip"] == 3)))
    assert worst_slices(result, [result["clip"].rename("flight").astype(str), "clutter"]).empty


def test_scores_come_as_a_dataset_with_scales_and_gaps():
    result = made(planted=lambda ds: (3 * (ds.clutter > 2), 0))
    noise = result.clutter.copy(data=np.random.default_rng(1).random(result.clutter.shape))
    m2 = xr.concat([noise, result.clutter.where(noise > 0.1)], pd.Index([3, 9], name="scale"))
    scores = xr.Dataset({"m2": m2.reset_coords(drop=True), "empty": noise * np.nan}).chunk()
    assert worst_slices(result, scores)["slice"][0].startswith("m2 (scale 9) ")


def test_each_detector_has_its_own_rows_and_selections_work():
    good, bad = made(), made(planted=small_people)
    names = pd.Index(["good", "bad"], name="detector")
    both = xr.concat([good, bad], names, data_vars=["found", "false_alarms"]).chunk(frame=1000)
    assert worst_slices(both, ["class", "size"]).detector.tolist() == ["bad"]
    assert len(worst_slices(both.sel(detector="bad", sensor="ir"), ["class", "size"])) == 1


def test_a_result_of_evaluate_is_searched_without_blaming_outcomes():
    labels = pd.DataFrame({"frame": range(200), "x": 9, "y": 9, "w": 8, "h": 8})
    ds = atrxr.open_stack(np.zeros((200, 32, 32), "uint8"), targets=labels)
    ds = ds.assign_coords(rain=("frame", np.arange(200) % 3 == 0))
    found = labels[~ds.rain.values].assign(score=0.9)
    result = atrxr.evaluate(ds, found, frames=1, resamples=0)
    assert worst_slices(result)["slice"].tolist() == ["rain"]


@pytest.mark.parametrize("seed", range(20))
def test_the_words_of_a_condition_select_its_members(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, 2, 300) * 10.0 ** rng.integers(-5, 6) + rng.choice([0, -1, 7000])
    values = [values, values.round(), rng.integers(0, 5, 300)][seed % 3]
    each = quantity("v", values)
    for holds, words in zip(each.holds, each.words, strict=True):
        match words.split()[1:]:
            case ["below", high]:
                expected = values < float(high)
            case [low, "or", "more"]:
                expected = values >= float(low)
            case [low, *rest]:
                high = float(rest[-1] if rest else low)
                is_listed = not any("below" in other for other in each.words)
                expected = (values >= float(low)) & (values <= high if is_listed else values < high)
        assert np.array_equal(holds[each.bins], expected), words


def test_what_cannot_be_searched_is_refused():
    with pytest.raises(ValueError, match="3 clips are too few"):
        worst_slices(made(clips=3))
    with pytest.raises(ValueError, match=r"some of .*altitude.*got 'height'"):
        worst_slices(made(), "height")
    with pytest.raises(ValueError, match=r"what atrxr\.evaluate returned"):
        worst_slices(xr.Dataset())


@pytest.mark.parametrize("restarts", [False, True])
def test_serial_numbers_are_searched_only_on_request(restarts):
    result = made(planted=lambda ds: (4 * (ds.frame % 500 > 250), 0))
    numbers = np.arange(result.sizes["frame"]) % 500
    numbers = numbers if restarts else numbers * 1000 + np.arange(numbers.size) // 500
    result = result.assign_coords(n=("frame", numbers))
    assert worst_slices(result, "n", resamples=199)["slice"].str.startswith("n ").any()
    assert not worst_slices(result, resamples=199)["slice"].str.contains(r"\bn \d").any()
