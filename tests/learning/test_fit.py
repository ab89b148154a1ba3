"""Fitting, predicting and saving, on frames that are the harder the noisier they are."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.base import tokenize
from scipy.stats import spearmanr

import atrxr
from atrxr.learning.training import Training

from ..clusters import in_process

SHAPE, SIDE = (48, 64), 6


def footage(count, seed, is_random=False):
    """Images, labels, and a detector whose scores follow contrast over noise."""
    rng = np.random.default_rng(seed)
    images, labels, found = [], [], []
    for frame in range(count):
        noise = rng.uniform(1, 12)
        images.append(rng.normal(90, noise, SHAPE))
        noise = rng.uniform(1, 12) if is_random else noise
        for x in rng.integers(2, 22) + np.array([0, 32]):
            y, contrast = rng.integers(2, 40), rng.uniform(25, 70)
            images[-1][y : y + SIDE, x : x + SIDE] += contrast
            labels.append((frame, x, y))
            contrast = rng.uniform(25, 70) if is_random else contrast
            found.append(
                (
                    frame,
                    x,
                    y,
                    np.clip(contrast / (contrast + 5 * noise) + rng.normal(0, 0.04), 0, 1),
                )
            )
        for _ in range(rng.poisson(noise / 3)):
            found.append((frame, rng.integers(58), rng.integers(42), rng.uniform(0.1, 0.6)))
    size = {"w": SIDE, "h": SIDE}
    return (
        np.array(images).clip(0, 255).astype("uint8"),
        pd.DataFrame(labels, columns=["frame", "x", "y"]).assign(**size),
        pd.DataFrame(found, columns=["frame", "x", "y", "score"]).assign(**size),
    )


IMAGES, LABELS, FOUND = footage(100, 0)
OTHERS, OTHER_LABELS, OTHER_FOUND = footage(80, 1)
LABELLED = atrxr.open_stack(IMAGES, targets=LABELS)


@pytest.fixture(scope="module")
def model():
    return atrxr.fit(LABELLED, FOUND, threshold=0.5)


@pytest.fixture(scope="module")
def out(model):
    return model.predict(OTHERS, OTHER_FOUND).compute()


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("model") / "model.json")
    return path


def test_it_predicts_frames_that_it_has_not_seen(model, out):
    truth = atrxr.evaluate(
        atrxr.open_stack(OTHERS, targets=OTHER_LABELS), OTHER_FOUND, threshold=0.5
    )
    errors = out.expected_misses + out.expected_false_alarms
    assert spearmanr(out.risk[0], truth.error[0]).statistic > 0.75
    assert abs(out.risk - truth.error).mean() < 0.1
    assert spearmanr(errors[0], (truth.misses + truth.false_alarms)[0]).statistic > 0.75
    np.testing.assert_allclose(
        out.expected_hits + out.expected_false_alarms, truth.hits + truth.false_alarms
    )
    estimate = model.estimate(out)
    for name in "precision", "recall":
        assert abs(estimate[name] - truth[name]) < 0.05
        assert estimate[f"{name}_low"] < truth[name] < estimate[f"{name}_high"]


def test_few_frames_have_a_wider_interval(model, out):
    whole, part = (model.estimate(each) for each in (out, out.isel(frame=slice(10))))
    assert part.recall_high - part.recall_low > whole.recall_high - whole.recall_low
    assert model.estimate(out.isel(sensor=0)).recall == whole.recall


def test_skill_says_when_the_pixels_tell_nothing(model):
    images, labels, found = footage(60, 2, is_random=True)
    blind = atrxr.fit(atrxr.open_stack(images, targets=labels), found, threshold=0.5)
    assert blind.skill.verdict["sensor0", "error", "model"] == "no better than chance"
    assert "model is no better" in str(blind)
    assert model.skill.low["sensor0", "error", "model"] > 0.6


def test_clips_that_differ_unseen_give_no_skill():
    """The pixels tell nothing, and each clip is harder than the last."""
    images, labels, _ = footage(60, 3, is_random=True)
    scores = 0.75 - labels.frame // 20 * 0.15 + np.random.default_rng(0).normal(0, 0.05, 120)
    ds = atrxr.open_stack(images, targets=labels)
    model = atrxr.fit(ds, labels.assign(score=scores), threshold=0.5, clip=ds.frame // 20)
    assert model.skill.rho["sensor0", "error", "model"] < 0.2
    assert "So few clips" in str(model)


def test_folds_that_know_only_the_others_mean_are_level():
    folds, outcome = np.array([0, 0, 0, 1, 2, 2]), np.array([1.0, 2, 3, 9, 4, 6])
    opinions = np.array([[outcome[folds != fold].mean()] * 3 for fold in folds])
    levelled = Training([], None, folds, folds, 0)._levelled(opinions, outcome)
    np.testing.assert_allclose(levelled[:, :2], outcome.mean())
    np.testing.assert_array_equal(levelled[:, 2], opinions[:, 2])  # a baseline


def test_the_clips_of_the_fit_are_those_of_an_estimate(model, out):
    named = replace(model, about={**model.about, "clip": "shot"})
    out = out.assign_coords(shot=out.frame // 4)
    xr.testing.assert_equal(named.estimate(out), model.estimate(out, clip="shot"))
    assert named.estimate(out).recall_low > model.estimate(out).recall_low


def test_neither_labels_nor_chunks_nor_order_matter(model, out):
    ds = atrxr.open_stack(OTHERS, targets=OTHER_LABELS, scales=7).chunk(frame=7)
    again = model.predict(ds, OTHER_FOUND[::-1])
    assert again.risk.chunks
    np.testing.assert_allclose(again.to_dataarray(), out.to_dataarray(), atol=1e-9)


def test_frames_without_data_or_detector_are_nan(model):
    ds = atrxr.open_stack(OTHERS[:4])
    ds = ds.assign(ignore=(ds.frame == 1).broadcast_like(ds.image))
    out = model.predict(ds, OTHER_FOUND[OTHER_FOUND.frame < 3], frames=[0, 1, 2])
    assert out.risk.isnull().values.tolist() == [[False, True, False, False]]
    assert out.expected_misses.isnull().values.tolist() == [[False, True, False, True]]


def test_unfamiliar_frames_are_marked(model, out):
    stripes = np.indices(SHAPE)[1] // 8 % 2 * 200
    strange = model.predict(np.array([stripes, 0 * stripes], "uint8")[None]).compute()
    assert strange.unfamiliar.all()
    assert strange.risk.notnull().all()
    assert out.unfamiliar.mean() < 0.1


def test_a_saved_model_gives_the_same_on_a_cluster(model, out, saved):
    loaded = atrxr.load_model(saved)
    assert str(loaded) == str(model)
    lazy = loaded.predict(atrxr.open_stack(OTHERS).chunk(frame=20), OTHER_FOUND)
    assert tokenize(loaded.predict(OTHERS).risk) == tokenize(model.predict(OTHERS).risk)
    with in_process(n_workers=1):
        xr.testing.assert_equal(lazy.compute(), out)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:5000], "cut short"),
        (lambda text: "[" * 10**5, "no model"),
        (lambda text: text.replace('"features":', '"features":9'), "another version"),
        (lambda text: text.replace('"feature":[', '"feature":[999,', 1), "damaged"),
        (lambda text: text.replace('"threshold":0.5', '"threshold":0.6'), "has changed"),
        (lambda text: json.dumps(json.loads(text) | {"sensors": [1]}), "damaged"),
        (lambda text: text.replace('"stages"', '"s"'), "lacks 'stages'"),
    ],
)
def test_a_damaged_file_is_refused(saved, tmp_path, change, message):
    (path := tmp_path / "bad.json").write_text(change(saved.read_text()))
    with pytest.raises(ValueError, match=message):
        atrxr.load_model(path)


def test_saving_spares_other_files(model, tmp_path):
    (path := tmp_path / "found.json").write_text("[]")
    with pytest.raises(FileExistsError):
        model.save(path)


@pytest.mark.parametrize(
    ("images", "found", "message"),
    [
        (OTHERS.astype("uint16"), None, "uint8 pixels"),
        ({"a": OTHERS, "b": OTHERS}, None, "sensors"),
        (OTHERS, "top_hat", "fitted on boxes"),
        (OTHERS, OTHER_FOUND.drop(columns="score"), "without scores"),
        (OTHERS, OTHER_FOUND.assign(score=OTHER_FOUND.score * 100), "scores run"),
        (OTHERS, OTHER_FOUND[OTHER_FOUND.score > 0.45], "scores stop"),
        (OTHERS, OTHER_FOUND.assign(w=40, h=40), "pixels across"),
    ],
)
def test_what_it_cannot_serve_is_refused(model, images, found, message):
    with pytest.raises(ValueError, match=message):
        model.predict(images, found)


@pytest.mark.parametrize(
    ("found", "options", "message"),
    [
        (FOUND, {"frames": range(10)}, "20 labelled frames"),
        (FOUND, {"clip": LABELLED.frame // 50}, "3 clips"),
        (LABELS.assign(score=0.9), {}, "errs in 0"),
        (FOUND[:0], {}, "finds 0"),
        ({"a": FOUND, "b": FOUND}, {}, "one detector"),
    ],
)
def test_it_says_what_fitting_needs(found, options, message):
    with pytest.raises(ValueError, match=message):
        atrxr.fit(LABELLED, found, **options)


def test_masks_on_two_sensors_and_some_frames(tmp_path):
    images = {"a": IMAGES[:60], "b": IMAGES[:60] * np.uint16(16)}
    ds = atrxr.open_stack(images, targets=LABELS[LABELS.frame < 60])
    masks = np.zeros((60, *SHAPE), "uint8")
    for box in FOUND[(FOUND.frame < 60) & (FOUND.score > 0.5)].itertuples():
        masks[box.frame, box.y : box.y + SIDE, box.x : box.x + SIDE] = 255
    both = atrxr.open_stack({"a": masks, "b": masks})
    atrxr.fit(ds, both, frames=2).save(tmp_path / "model.json")
    model = atrxr.load_model(tmp_path / "model.json")
    out, truth = model.predict(ds, both).compute(), atrxr.evaluate(ds, both, resamples=0)
    np.testing.assert_allclose(
        out.expected_hits + out.expected_false_alarms, truth.hits + truth.false_alarms
    )
    assert np.isnan(model.skill.rho["a", "count", "uncertainty"])  # masks have no scores
    assert "uncertainty  undefined" in str(model)
    assert spearmanr(out.expected_misses[1, 1::2], truth.misses[1, 1::2]).statistic > 0.6
    np.testing.assert_allclose(model.predict(ds.sel(sensor=["b"])).risk[0], out.risk[1])
    with pytest.raises(ValueError, match="graded"):
        model.predict(ds, ds.image).compute()


def test_classes_that_the_labels_leave_out_stay_out():
    labels = pd.concat([LABELS.assign(label="person"), LABELS[:1].assign(label="car")])
    found = pd.concat([FOUND.assign(label="person"), FOUND.assign(label="car", score=0.9)])
    ds = atrxr.open_stack(IMAGES, targets=labels, classes="person")
    out = atrxr.fit(ds, found, threshold=0.5, frames=3).predict(IMAGES, found)
    counted = (out.expected_hits + out.expected_false_alarms).sum().compute()
    assert counted == pytest.approx((FOUND.score > 0.5).sum())
