"""The figures of `summarize`, against pycocotools and against counts by hand."""

import contextlib
import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import atrxr
from atrxr.evaluation import summarize
from atrxr.evaluation.resampling import Resampling

TWELVE = ["mean_ap", "ap_50", "ap_75", "ap_small", "ap_medium", "ap_large"]
TWELVE += ["ar_1", "ar_10", "ar_100", "ar_small", "ar_medium", "ar_large"]
CLASSES, FRAMES, BOX = ["bus", "car", "van"], 24, ["x", "y", "w", "h"]


def boxes(seed, crowd=0):
    """Labels of two classes, and detections of three whose scores often tie."""
    rng = np.random.default_rng(seed)

    def drawn(count, classes):
        sides = rng.choice([8, 32, 50, 96, 120], (count, 1)) * np.ones(2)
        table = pd.DataFrame(np.hstack([rng.integers(10, 250, (count, 2)), sides]), columns=BOX)
        frames = rng.integers(0, FRAMES - 2, count)
        return table.assign(frame=frames, **{"class": rng.choice(classes, count)})

    labels = drawn(200, CLASSES[:2]).assign(**{"class": CLASSES[:2] * 100})
    near = labels.sample(260, replace=True, random_state=rng)
    near = near.assign(x=near.x + rng.integers(0, 7, 260))
    heap = drawn(crowd, ["car"]).assign(frame=3)
    found = pd.concat([near, drawn(90, CLASSES), heap], ignore_index=True)
    return labels, found.assign(score=rng.integers(1, 30, len(found)) / 30)


def stack(labels):
    ds = atrxr.open_stack(np.broadcast_to(np.uint8(0), (FRAMES, 400, 400)), targets=labels)
    return ds.assign_coords(take=("frame", np.arange(FRAMES) // 2))


def by_pycocotools(labels, found, frames=range(FRAMES)):
    """`frames` may repeat, as a resample does."""

    def rows(table):
        return [
            {"image_id": image, "category_id": CLASSES.index(row["class"]), "iscrowd": 0}
            | {"bbox": [row[side] for side in BOX], "area": row["w"] * row["h"]}
            | {"score": row.get("score")}
            for image, frame in enumerate(frames)
            for row in table[table.frame == frame].to_dict("records")
        ]

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "images": [{"id": image} for image in range(len(frames))],
            "categories": [{"id": number} for number in range(len(CLASSES))],
            "annotations": [row | {"id": 1 + i} for i, row in enumerate(rows(labels))],
        }
        truth.createIndex()
        peer = COCOeval(truth, truth.loadRes(rows(found)), "bbox")
        peer.evaluate(), peer.accumulate(), peer.summarize()
    return peer


def twelve(figures):
    return [np.nan_to_num(figures[name].item(), nan=-1) for name in TWELVE]


@pytest.fixture(scope="module")
def scene():
    labels, found = boxes(0)
    return labels, found, atrxr.evaluate(stack(labels), found, clip="take", resamples=0)


@pytest.mark.parametrize("seed", range(4))
def test_coco_figures_and_curves_equal_pycocotools(seed):
    labels, found = boxes(seed, crowd=130 * (seed % 2))
    figures = summarize(atrxr.evaluate(stack(labels), found, resamples=0), resamples=20)
    peer = by_pycocotools(labels, found)
    np.testing.assert_allclose(twelve(figures), peer.stats, atol=1e-12)
    curves = figures.precision_curve.squeeze("sensor").transpose("iou", "recall_level", "class")
    np.testing.assert_allclose(curves.fillna(-1), peer.eval["precision"][..., 0, -1], atol=1e-12)
    xr.testing.assert_allclose(figures.ap, figures.precision_curve.mean("recall_level"))


def test_a_resample_equals_its_clips_repeated(scene, monkeypatch):
    labels, found, _ = scene
    found = found.assign(score=np.random.default_rng(0).random(len(found)))
    result, seen = atrxr.evaluate(stack(labels), found, clip="take", resamples=0), []
    estimate = Resampling.estimate
    monkeypatch.setattr(
        Resampling, "estimate", lambda *given: seen.append(given) or estimate(*given)
    )
    summarize(result, resamples=300)
    draws, mean_ap, _ = seen[0]
    for column in 1, 299:
        frames = np.repeat(np.arange(FRAMES), draws.weights[draws.units, column].astype(int))
        assert mean_ap[column] == pytest.approx(by_pycocotools(labels, found, frames).stats[0])


def test_a_group_of_frames_equals_their_selection(scene):
    labels, found, result = scene
    groups = summarize(result, (result.frame % 2).rename("odd"), resamples=0)
    alone = summarize(result.isel(frame=slice(1, None, 2)), resamples=0)
    xr.testing.assert_allclose(groups.sel(odd=1, drop=True), alone)
    peer = by_pycocotools(labels, found, range(1, FRAMES, 2))
    np.testing.assert_allclose(twelve(alone), peer.stats, atol=1e-12)


def test_counts_agree_with_the_frames(scene):
    result = scene[2]
    figures = summarize(result, resamples=0).squeeze("sensor")
    hits, alarms = result.hits.sum().item(), result.false_alarms.sum().item()
    assert figures.recall == hits / 200 and figures.precision == hits / (hits + alarms)
    assert figures.f1 == pytest.approx(2 * hits / (hits + alarms + 200))
    assert figures.false_alarms_per_frame == alarms / FRAMES
    assert figures.mean_error == pytest.approx(result.error.mean().item())
    assert figures.errors.sel(kind="missed") == 200 - hits and figures.errors[1:].sum() == alarms
    assert (figures.targets, figures.frames, figures.clips) == (200, FRAMES, 12)
    assert np.isnan(figures.false_alarms_per_hour) and np.isnan(figures.time_to_detection)
    assert "recall_low" not in figures


def test_the_roc_holds_the_counts_at_each_threshold(scene):
    labels, found, result = scene
    curve = summarize(result, resamples=0).squeeze("sensor")
    for point in 0, 9, 20:
        at = curve.isel(roc_point=point)
        again = atrxr.evaluate(stack(labels), found, threshold=at.roc_threshold.item(), resamples=0)
        assert at.roc_p_d == again.hits.sum() / 200
        assert at.roc_false_alarms_per_frame == again.false_alarms.mean()


def test_classes_split_detections_too(scene):
    labels, found, result = scene
    groups = summarize(result, "target_class").squeeze("sensor")
    cars = (table[table["class"] == "car"] for table in (labels, found))
    np.testing.assert_allclose(twelve(groups.sel(target_class="car")), by_pycocotools(*cars).stats)
    whole = summarize(result).squeeze("sensor")
    for name, own in {
        "precision": "class_precision",
        "mean_ap_low": "class_ap_low",
        "ap": "ap",
    }.items():
        np.testing.assert_allclose(groups[name], whole[own])
    vans = groups.sel(target_class="van")
    assert vans.precision == 0 and np.isnan(vans.recall) and np.isnan(vans.mean_ap)


def test_sizes_split_only_targets(scene):
    labels, _, result = scene
    groups = summarize(result, "size", bins=[0, 20, 200]).squeeze("sensor")
    assert groups.targets.values.tolist() == [(labels.w < 20).sum(), (labels.w > 20).sum()]
    assert groups.recall[0] == pytest.approx(result.found.where(result.target_area == 64).mean())
    assert (groups.false_alarms_per_frame == result.false_alarms.mean()).all()
    assert groups[["precision", "f1", "mean_ap", "precision_low"]].to_array().isnull().all()


def test_stored_and_selected_results(scene, tmp_path):
    labels, found, _ = scene
    both = atrxr.evaluate(stack(labels), {"a": found, "b": found[::2]}, resamples=0)
    atrxr.write(both, tmp_path / "both.zarr")
    stored = xr.open_zarr(tmp_path / "both.zarr")
    whole = summarize(both, resamples=50)
    xr.testing.assert_equal(summarize(stored, resamples=50), whole)
    second = summarize(stored.sel(detector="b").isel(sensor=0), resamples=50)
    for name in "mean_ap", "precision_low", "errors":
        np.testing.assert_array_equal(second[name], whole[name].sel(detector="b"))
    assert summarize(both.isel(frame=3)).targets[0] == (labels.frame == 3).sum()


def test_a_result_in_groups_can_be_grouped_anew(scene):
    labels, found, whole = scene
    result = atrxr.evaluate(stack(labels), found, by=["take", "target_class"], clip="take")
    assert result.recall.dims == ("sensor", "take", "target_class")
    assert result.each_take.dims == ("frame",)
    again = summarize(result, "take", resamples=0)
    xr.testing.assert_equal(again.mean_ap, summarize(whole, "take", resamples=0).mean_ap)


def test_verdicts(scene):
    labels, found, _ = scene
    detectors = {"first": found, "same": found, "third": found[::3]}
    result = atrxr.evaluate(stack(labels), detectors, clip="take", threshold=0, resamples=0)
    figures = summarize(result).squeeze("sensor")
    same = figures.sel(detector="same")
    assert same.mean_ap_difference_low == 0 == same.mean_ap_difference_high
    assert same.mean_ap_p_value == 1
    assert figures.mean_ap_verdict.values.tolist() == ["", "unclear", "worse"]
    assert figures.false_alarms_per_frame_verdict.values.tolist() == ["", "unclear", "better"]
    xr.testing.assert_allclose(figures.recall_difference, figures.recall - figures.recall.values[0])
    pair = summarize(result.sel(detector=["first", "third"])).squeeze("sensor")
    assert figures.recall_p_value[2] == 2 * pair.recall_p_value[1]


def test_detectors_are_compared_on_the_frames_they_share(scene):
    labels, found, _ = scene
    result = atrxr.evaluate(stack(labels), {"a": found, "b": found}, resamples=0)
    result["hits"] = result.hits.where((result.detector == "a") | (result.frame < 12))
    figures = summarize(result).squeeze("sensor")
    assert figures.frames.values.tolist() == [FRAMES, 12]
    assert figures.mean_ap[0] != figures.mean_ap[1] and figures.mean_ap_difference[1] == 0


def test_a_perfect_score_on_few_clips_is_not_certain(scene):
    labels = scene[0]
    result = atrxr.evaluate(stack(labels), labels.assign(score=0.9), clip="take", resamples=0)
    figures = summarize(result)
    assert figures.recall == 1 == figures.recall_high and 0.6 < figures.recall_low < 0.8
    assert figures.false_alarms_per_frame == 0 < figures.false_alarms_per_frame_high
    assert np.isnan(summarize(result.isel(frame=[0, 1])).recall_low)  # of one clip


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda result: summarize(result.hits), "what evaluate"),
        (lambda result: summarize(result, "altitude"), "by must be"),
        (lambda result: summarize(result, ["take", "take"]), "twice"),
        (lambda result: summarize(result, resamples=-1), "resamples must"),
        (lambda result: summarize(result.isel(frame=[])), "no frame"),
        (lambda result: summarize(result.sel({"class": ["car"]})), "selection of class"),
        (lambda result: summarize(result.sel(area="small")), "selection of area"),
    ],
)
def test_refusals(scene, call, words):
    with pytest.raises(ValueError, match=words):
        call(scene[2])


def test_the_interval_allows_for_the_flattery_of_rare_classes():
    rng, frames = np.random.default_rng(0), np.arange(6000)
    kinds = [f"kind {number % 40}" for number in frames]
    labels = pd.DataFrame({"frame": frames, "x": 0, "y": 0, "w": 4, "h": 4, "class": kinds})
    scores = np.append(rng.beta(3, 2, 6000), rng.beta(2, 3, 6000))
    found = pd.concat([labels, labels.assign(x=4)]).assign(score=scores)
    ds = atrxr.open_stack(np.zeros((6000, 4, 8), "u1"), targets=labels)
    result = atrxr.evaluate(ds, found, clip="frame", iou=0.5, resamples=0)
    few = summarize(result.isel(frame=slice(400)))
    assert few.ap_50_low < result.ap_50 < few.ap_50 - 0.02


def test_a_named_metric_is_taken_at_its_smallest_scale(scene):
    clutter = xr.DataArray([np.zeros(FRAMES), np.arange(FRAMES) % 2], dims=("scale", "frame"))
    result = scene[2].assign(clutter=clutter.assign_coords(scale=[9, 3]))
    assert summarize(result, "clutter", resamples=0).frames.values.tolist() == [[12, 12]]
