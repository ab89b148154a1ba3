import json
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import atrxr
from atrxr.core.engine import sweep
from atrxr.evaluation.resampling import Resampling
from atrxr.learning import envelope_grid, envelope_recall
from atrxr.learning.envelope import Envelope
from atrxr.learning.envelope_fitting import doubts_of, skill_of
from atrxr.learning.envelope_measures import MEASURES, target_call

from .spots import spots


def measured(stack):
    call, inputs = target_call(stack)
    return sweep(stack, [call], inputs).target_measures.compute()


def evaluated(made):
    return atrxr.evaluate(made.stack, made.found, threshold=0.5, clip="shot", iou=0.5, resamples=0)


def tried(**options):
    made = spots(**{"frames": 100} | options)
    return made.stack, evaluated(made)


@pytest.fixture(scope="module")
def made():
    return spots()


@pytest.fixture(scope="module")
def envelope(made):
    return Envelope.fit(measured(made.stack), evaluated(made))


def test_chances_follow_the_true_ones_on_new_frames(envelope):
    new = spots(50, seed=1)
    lazy = envelope.predict(new.stack)
    assert lazy.chance.chunks and lazy.chance.dims == ("sensor", "frame", "target")
    each, metrics = lazy.compute(), atrxr.score(new.stack, ["scr", "pixels_on_target"]).compute()
    assert abs(each.chance.values.ravel() - new.labels.chance).mean() < 0.07
    assert each.unfamiliar.mean() < 0.05
    np.testing.assert_allclose(each.target_scr, metrics.scr, rtol=1e-5)
    np.testing.assert_allclose(each.target_size**2, metrics.pixels_on_target, rtol=1e-5)


def test_one_frame_or_slot_can_be_selected(made, envelope):
    few = made.stack.isel(frame=slice(2))
    whole = envelope.predict(few).chance.compute()
    assert envelope.recall(few.isel(frame=1)).recall == pytest.approx(whole[:, 1].mean().item())
    assert envelope.predict(few.isel(target=2)).chance.shape == (1, 2, 1)


def test_skill_is_near_that_of_the_true_chances(made, envelope):
    best = roc_auc_score(evaluated(made).found.values.ravel(), made.labels.chance)
    skill = envelope.skill
    assert skill.found_auc_low < skill.found_auc < skill.found_auc_high
    assert best - 0.04 < skill.found_auc < best + 0.01
    assert skill.found_calibration_error < 0.06
    assert "guessing" not in str(envelope)


def test_area_equals_that_of_scikit_learn():
    random = np.random.default_rng(0)
    odds = random.normal(size=800).round(1)
    found = random.random(800) < expit(odds)
    skill = skill_of(odds, odds, found, Resampling.of(np.arange(800) // 10, 20, 0))
    assert skill["found_auc"] == pytest.approx(roc_auc_score(found, odds))


def test_a_clip_that_is_only_remembered_earns_no_skill(made):
    """Each clip is one frame over and over, and its targets' fates are drawn blindly."""
    copies = np.arange(150) // 5 * 5
    result = evaluated(made)
    fates = np.random.default_rng(0).random(result.found.shape)[:, copies] < 0.6
    result["found"] = result.found.copy(data=fates)
    blind = Envelope.fit(measured(made.stack).isel(frame=copies), result)
    assert blind.skill.found_auc < 0.65
    assert "not shown to be better than guessing" in str(blind)


def test_grid_and_words(envelope):
    grid = envelope.grid
    assert grid.targets.sum() == 600
    assert (grid.chance.isnull() == (grid.targets < 10)).all()
    assert grid.chance.sel(size=7, scr=5, method="ffill") > 0.95
    assert grid.chance.sel(size=7, scr=0.7, method="ffill") < 0.25
    assert re.search("at least 9 in 10 at 4 to 12 pixels and an SCR of [34] or more", str(envelope))


def test_words_leave_out_sizes_that_are_too_large_for_the_detector():
    sizes, scrs = np.meshgrid([5, 10, 40], [1.2, 5])
    rows = np.c_[sizes.ravel(), scrs.ravel()].repeat(20, axis=0)
    chance = np.where((rows[:, 0] < 20) & (rows[:, 1] > 2), 0.95, 0.2)
    grid = envelope_grid.as_grid(envelope_grid.tally(rows, chance, chance))
    assert envelope_grid.in_words(grid) == [
        "at least 9 in 10 at 4 to 12 pixels and an SCR of 4 or more (33% of the targets)"
    ]
    poor = envelope_grid.as_grid(envelope_grid.tally(rows, chance / 3, chance))
    assert envelope_grid.regions(poor) == {}


def test_plot_shows_the_grid(envelope):
    ax = atrxr.plot.envelope(envelope, ax=Figure().subplots())
    known = envelope.grid.chance.values
    assert sorted(t.get_text() for t in ax.texts) == sorted(f"{v:.2f}" for v in known[known >= 0])
    assert "at least 9 in 10" in ax.get_legend_handles_labels()[1]
    with pytest.raises(ValueError, match="no model with an envelope"):
        atrxr.plot.envelope(None)


@pytest.mark.parametrize("scr", [(0.3, 3), (2, 6)])
def test_recall_on_another_set(envelope, scr):
    other = spots(60, scr, seed=2)
    told = envelope.recall(other.stack, clip="shot").squeeze()
    assert told.recall == pytest.approx(other.labels.chance.mean(), abs=0.07)
    assert told.recall_low < other.labels.chance.mean() < told.recall_high
    assert told.recall_high - told.recall_low < 0.2


def test_unfamiliar_targets_widen_the_interval(envelope, caplog):
    told = envelope.recall(spots(10, sizes=(20, 23)).stack).squeeze()
    assert (told.unfamiliar, told.recall_low, told.recall_high) == (1, 0, 1)
    assert "unlike any" in caplog.text


def test_interval_allows_for_clips_that_stray_together():
    random = np.random.default_rng(0)

    def draw(count):
        clips, odds = np.arange(count * 20) // 20, random.normal(1, 1, count * 20)
        found = random.random(odds.size) < expit(odds + random.normal(0, 0.7, count)[clips])
        return odds * 0.91, found, clips  # these log odds hold on average over clips

    doubts, covered = doubts_of(*draw(100)), []
    for odds, found, clips in (draw(8) for _ in range(300)):
        _, low, high = envelope_recall.expected(odds, clips, doubts, np.zeros(odds.size, bool))
        covered.append(low <= found.mean() <= high)
    assert 0.9 < np.mean(covered) < 0.995


def test_adjusting_closes_the_gap_but_keeps_a_worse_detector_worse(envelope):
    sets = {
        "hard": tried(scr=(0.3, 3), seed=3),
        "easy": tried(scr=(1.5, 6), seed=4),
        "worse": tried(scr=(1.5, 6), skill=-2, seed=5),
    }
    table = envelope.adjust(sets)
    hard, easy, worse = (table.sel(set=name) for name in sets)
    assert easy.recall - hard.recall > 0.4
    assert abs(easy.adjusted_recall_difference) < 0.08
    assert worse.recall > hard.recall
    assert worse.adjusted_recall_difference_high < 0
    assert easy.adjusted_recall_low < easy.adjusted_recall < easy.adjusted_recall_high


def test_sets_that_hardly_overlap_are_named(envelope, caplog):
    dim, bright = tried(frames=20, scr=(0.3, 1.2)), tried(frames=20, scr=(5, 6), skill=9)
    assert envelope.adjust({"a": dim, "b": dim}).overlap.values == pytest.approx([1, 1])
    assert "overlap" not in caplog.text
    table = envelope.adjust({"dim": dim, "bright": bright})
    assert "'dim' and 'bright' hardly overlap" in caplog.text
    assert table.recall[1] == 1
    assert table.adjusted_recall_high[1] - table.adjusted_recall_low[1] > 0.2  # it tells little


def test_adjust_takes_a_part_of_a_stored_result(made, envelope, tmp_path):
    result = evaluated(made)
    atrxr.write(result, tmp_path / "result.zarr")
    part = made.stack.isel(frame=slice(30, 60))
    table = envelope.adjust({"part": (part, xr.open_zarr(tmp_path / "result.zarr"))})
    assert table.recall.item() == result.found.isel(frame=slice(30, 60)).mean()
    xr.testing.assert_identical(envelope.adjust({"part": (envelope.predict(part), result)}), table)


def test_adjust_refuses_results_that_do_not_belong(made, envelope):
    result = evaluated(made)
    both = atrxr.evaluate(made.stack, {"a": made.found, "b": made.found}, resamples=0)
    shifted = atrxr.open_stack(made.stack.image.values[0], targets=made.labels.eval("x = x + 1"))
    for pair, message in [
        ((made.stack, "found.csv"), "results from evaluate"),
        ((made.stack, made.stack), "what evaluate returns"),
        ((made.stack, both), "more than one detector"),
        ((made.stack, result.isel(frame=slice(9))), "frames that its result lacks"),
        ((shifted, result), "of another stack"),
    ]:
        with pytest.raises(ValueError, match=message):
            envelope.adjust({"a": pair})
    with pytest.raises(ValueError, match="needs labelled targets"):
        envelope.predict(np.zeros((32, 32), "uint8"))


def test_too_few_misses_give_no_envelope(caplog):
    stack, result = tried(frames=20, skill=20)
    assert Envelope.fit(measured(stack), result) is None
    assert "10 found and 10 missed targets in 3 clips; there are 80 and 0 in 4" in caplog.text


def test_plain_data_gives_the_same_envelope(made, envelope):
    data = json.loads(json.dumps(envelope.to_dict(), allow_nan=False))
    again, few = Envelope.from_dict(data), made.stack.isel(frame=slice(5))
    assert again.to_dict() == data and str(again) == str(envelope)
    xr.testing.assert_identical(again.recall(few), envelope.recall(few))
    for change in {"revision": 0}, {"doubts": [-1, 0]}, {"standard": []}, {"found_auc": "high"}:
        with pytest.raises(ValueError):
            Envelope.from_dict(data | change)


@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (20, 20)])
def test_measures_are_finite_for_awkward_targets(shape):
    boxes = pd.DataFrame({"x": 0, "y": 0, "w": [1, 1, shape[1]], "h": [1, 1, shape[0]]})
    holed = np.random.default_rng(0).normal(size=shape)
    holed[1::2, 1::2] = np.nan
    for image in np.zeros(shape, "uint8"), holed:
        values = measured(atrxr.open_stack(image, targets=boxes, gray_range=255))
        assert values.shape[-2:] == (3, len(MEASURES)) and np.isfinite(values).all()


def test_measures_ignore_depth_level_and_padding(made):
    frame, labels = made.stack.image.values[0, 0], made.labels.query("frame == 0")
    plain = measured(atrxr.open_stack(frame, targets=labels))
    deep = atrxr.open_stack(frame.astype("uint16") * 257 + 900, targets=labels, gray_range=65535)
    padded = atrxr.open_stack([frame, np.zeros((90, 70), "uint8")], targets=labels)
    np.testing.assert_allclose(measured(deep), plain, rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal(measured(padded)[:, :1], plain)
