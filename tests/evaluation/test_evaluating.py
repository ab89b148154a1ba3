"""The outcomes of boxes, and the arguments of `evaluate`."""

import json

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import atrxr
from atrxr import detect
from atrxr.evaluation.outcomes import KINDS, ordered

FRAMES, SHAPE = 30, (48, 64)
BLANK = np.zeros((FRAMES, *SHAPE), "u1")


def evaluate(*arguments, **options):
    return atrxr.evaluate(*arguments, **{"resamples": 0} | options)


def table(*rows):
    return pd.DataFrame(
        rows, columns=["frame", "x", "y", "w", "h", "class", "score"][: len(rows[0])]
    )


@pytest.fixture(scope="module")
def labels():
    rng, count = np.random.default_rng(0), 4 * FRAMES
    boxes = rng.uniform([-8, -8, 3, 3], [64, 48, 14, 14], (count, 4)).round(1)
    return pd.DataFrame(boxes, columns=list("xywh")).assign(
        frame=np.arange(count) // 4,
        ignore=rng.random(count) < 0.1,
        iscrowd=rng.random(count) < 0.05,
        **{"class": rng.choice(["car", "person"], count)},
    )


@pytest.fixture(scope="module")
def found(labels):
    rng = np.random.default_rng(1)
    rows = labels.drop(columns=["ignore", "iscrowd"]).sample(300, replace=True, random_state=rng)
    rows[["x", "y"]] += rng.normal(0, 1.5, (300, 2))
    rows.loc[rng.random(300) < 0.1, "class"] = "car"
    return rows.assign(score=rng.random(300).round(2)).reset_index(drop=True)


@pytest.fixture(scope="module")
def ds(labels):
    return atrxr.open_stack(BLANK, targets=labels)


def masks_of(labels, folder=None):
    masks = np.zeros((FRAMES, *SHAPE), "u1")
    for number, row in enumerate(labels.itertuples()):
        top, left = max(int(row.y), 0), max(int(row.x), 0)
        value = 255 if folder and (row.ignore or row.iscrowd) else number % 4 + 1
        masks[row.frame, top : top + int(row.h), left : left + int(row.w)] = value
    if folder is None:
        return BLANK, masks
    for kind in "frames", "masks":
        (folder / kind).mkdir()
    colours = [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 0, 0, 128] + [0] * 750 + [224, 224, 192]
    for number, mask in enumerate(masks):
        Image.fromarray(BLANK[0]).save(folder / f"frames/{number}.png")
        picture = Image.fromarray(mask)
        picture.putpalette(colours)
        picture.save(folder / f"masks/{number}.png")
    return folder / "frames", folder / "masks"


@pytest.mark.parametrize("rule", ["iou", "centroid"])
@pytest.mark.parametrize(
    "case", ["plain", "crop", "ignore", "ignore crop", "moving", "masks", "masks crop", "void"]
)
def test_counts_equal_those_of_count_detections(labels, found, tmp_path, case, rule):
    images, targets, ignore = BLANK, labels, [(0, 0, 20, 30)] if "ignore" in case else None
    if "masks" in case or case == "void":
        images, targets = masks_of(labels, tmp_path if case == "void" else None)
    if case == "moving":
        ignore = np.arange(SHAPE[1]) < 3 * np.arange(FRAMES)[:, None, None] + BLANK
    stack = atrxr.open_stack(images, targets=targets, ignore=ignore)
    assert ("target_void" in stack.variables) == (case == "void")
    stack = stack.isel(y=slice(5, 40), x=slice(9, None)) if "crop" in case else stack
    level = {"iou": 0.3} if rule == "iou" else {}
    result = evaluate(stack, found, rule=rule, threshold=0.25, **level)
    counts = detect.count_detections(stack, found, rule=rule, thresholds=[0.25], **level).compute()
    counts = counts.squeeze("threshold")
    np.testing.assert_array_equal(result.present, counts.present)
    np.testing.assert_array_equal(result.found, counts.detected)
    np.testing.assert_array_equal(result.false_alarms, counts.false_alarms.where(counts.pixels))
    assert result.hits.sum() > 10


def test_kinds_confusion_and_error():
    truth = table(*[(0, x, 10, 8, 8, "car") for x in (0, 12, 24, 36)], (1, 0, 0, 8, 8, "person"))
    boxes = table(
        (0, 0, 10, 8, 8, "car", 0.9),
        (0, 1, 10, 8, 8, "car", 0.8),
        (0, 12, 10, 8, 8, "person", 0.7),
        (0, 24, 14, 8, 8, "car", 0.6),
        (0, 50, 30, 8, 8, "car", 0.5),
        (0, 36, 10, 8, 8, "car", 0.2),
    )
    result = evaluate(atrxr.open_stack(BLANK[:3], targets=truth), boxes, threshold=0.2)
    rows = result[["detection_kind", "detection_score", "detection_target"]].to_pandas()
    rows = rows.sort_values("detection_score", ascending=False)
    kinds = ["hit", "duplicate", "wrong_class", "badly_placed", "background", "hit"]
    assert [KINDS[kind] for kind in rows.detection_kind] == kinds
    assert rows.detection_target.tolist() == [0, -1, -1, -1, -1, 3]
    assert result.confusion.values.tolist() == [[[1, 1, 2], [0, 0, 1], [3, 0, 0]]]
    np.testing.assert_allclose(result.error[0], [(4 - 1.1 + 2.6) / (4 + 2.6), 1, 0])
    np.testing.assert_array_equal(result.found_score[0, 0], [0.9, np.nan, np.nan, 0.2])
    assert result.found[0, 0].values.tolist() == [True, False, False, False]


def test_thresholds(ds, found):
    levels = np.append(-1, np.unique(found.score))
    curves = detect.empirical_roc(detect.count_detections(ds, found, rule="iou", thresholds=levels))
    f1 = 2 * curves.detected / (curves.detected + curves.false_alarms + curves.targets)
    assert evaluate(ds, found).f1.item() == pytest.approx(f1.max().item())
    limited = evaluate(ds, found, false_alarms=0.5)
    assert limited.false_alarms.sum() <= FRAMES / 2
    assert limited.recall.item() == pytest.approx(detect.p_d_at(curves, 0.5).item())
    with pytest.raises(ValueError, match="takes 100 frames"):
        evaluate(ds, found, false_alarms=0.01)


def test_a_model_that_mislabels_comes_out_behind(ds, labels):
    rng = np.random.default_rng(2)
    exact = labels.drop(columns=["ignore", "iscrowd"]).assign(score=rng.random(len(labels)))
    swapped = exact["class"].map({"car": "person", "person": "car"})
    confused = exact.assign(
        **{"class": swapped.where(rng.random(len(exact)) < 0.45, exact["class"])}
    )
    both = {"good": exact.sample(frac=0.85, random_state=0), "confused": confused}
    result = evaluate(ds, both).squeeze("sensor")
    assert result.mean_ap[0] > result.mean_ap[1] + 0.3 and result.f1[0] > result.f1[1]
    blind = evaluate(ds, both, by_class=False).squeeze("sensor")
    assert blind.mean_ap[0] < blind.mean_ap[1]
    assert json.loads(result.parameters)["by_class"]
    assert not json.loads(blind.parameters)["by_class"]


def test_detectors_without_classes_scores_or_boxes(ds, found):
    classless = evaluate(ds, {"a": found, "b": found.drop(columns="class")})
    assert classless["class"].values.tolist() == ["any"]
    assert not json.loads(classless.parameters)["by_class"]
    assert (classless.mean_ap == evaluate(ds, found, by_class=False).mean_ap).all()
    scoreless = evaluate(ds, found.drop(columns="score"))
    assert scoreless.hits.sum() > 50 and scoreless.mean_ap.isnull().all()
    nothing = evaluate(ds, found[:0], resamples=20)
    assert nothing.mean_ap.item() == nothing.recall.item() == nothing.false_alarms.sum() == 0
    assert nothing["class"].values.tolist() == ["car", "person"]


def test_a_label_or_a_box_without_a_class_agrees_with_any():
    truth = table((0, 0, 0, 8, 8, "car"), (0, 20, 0, 8, 8, ""), (0, 40, 0, 8, 8, "person"))
    boxes = truth.assign(**{"class": ["", "car", "person"]}, score=0.9)
    result = evaluate(atrxr.open_stack(BLANK[:1], targets=truth), boxes)
    assert result.mean_ap.item() == pytest.approx(1) and result.hits.item() == 3


def test_no_frame_is_decoded(labels, found):
    def refuse(block):
        raise AssertionError("a frame was decoded")

    for targets in labels, masks_of(labels)[1]:
        stack = atrxr.open_stack(BLANK, targets=targets, ignore=[(0, 0, 5, 5)])
        pixels = da.map_blocks(refuse, stack.image.data, meta=stack.image.data[:0].compute())
        stack = stack.assign(image=stack.image.copy(data=pixels))
        for rule in "iou", "centroid":
            assert evaluate(stack, found, rule=rule, by="size").compute().hits.sum() > 10


def test_frames(labels, found, tmp_path):
    stack = atrxr.open_stack(masks_of(labels, tmp_path)[0], targets=labels)
    every_third, expected = (
        np.arange(0, FRAMES, 3),
        evaluate(stack.isel(frame=slice(0, None, 3)), found),
    )
    for frames in (
        3,
        slice(None, None, 3),
        range(0, FRAMES, 3),
        stack.frame % 3 == 0,
        stack.frame[::3],
        np.arange(FRAMES) % 3 == 0,
        [f"{number}.png" for number in every_third],
        {tmp_path / f"frames/{number}.png" for number in every_third},
    ):
        result = evaluate(stack, found, frames=frames)
        xr.testing.assert_equal(result.error.dropna("frame"), expected.error)
        assert result.mean_ap.item() == expected.mean_ap.item()


def test_detections_on_every_nth_frame_alone_need_frames(ds, labels):
    thinned = labels[labels.frame % 5 == 0].assign(score=0.9)
    longer = pd.concat([thinned, thinned.assign(frame=thinned.frame + FRAMES)])
    stack = atrxr.open_stack(
        np.concatenate([BLANK, BLANK]), targets=pd.concat([labels, longer[-24:]])
    )
    with pytest.raises(ValueError, match=r"one frame in 5.*frames=5"):
        evaluate(stack, longer)
    assert evaluate(stack, longer, frames=5).recall == 1
    assert evaluate(stack.isel(frame=slice(None, None, 5)), longer).recall == 1
    assert evaluate(stack, longer, frames=1).recall < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"iou": 50}, "iou must be"),
        ({"iou": 0.5, "rule": "centroid"}, "iou has no part"),
        ({"rule": "best"}, "rule must be"),
        ({"threshold": [0.1, 0.2]}, "one number"),
        ({"threshold": 0.5, "false_alarms": 1}, "threshold or false_alarms"),
        ({"threshold": 25}, "from 0 to 1"),
        ({"frames": [99]}, "99"),
        ({"frames": []}, "no frame"),
        ({"frames": ["other.png"]}, "other.png"),
        ({"seed": None}, "seed must be"),
        ({"by": "altitude"}, "by must be"),
        ({"clip": "flight"}, "clip must be"),
    ],
)
def test_bad_arguments(ds, found, options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(ds, found, **options)


def test_sparse_detections_that_the_frames_explain_are_no_stride():
    blank = np.zeros((400, *SHAPE), "u1")
    boxes = pd.DataFrame({"frame": range(0, 400, 4), "x": 5, "y": 5, "w": 9, "h": 9})
    beacon = atrxr.open_stack(blank, targets=boxes)
    assert evaluate(beacon, boxes.assign(score=0.9), resamples=0).recall == 1
    with pytest.raises(ValueError, match="one frame in 4"):  # false alarms keep no such time
        evaluate(beacon, pd.concat([boxes, boxes.assign(x=30)]).assign(score=0.9))

    everywhere = pd.concat([boxes.assign(frame=boxes.frame + n) for n in range(4)])
    keyframes = atrxr.open_stack(blank, targets=everywhere).isel(frame=[0, 1, *range(4, 400, 4)])
    assert evaluate(keyframes, boxes[boxes.index % 5 > 2].assign(score=0.9)).hits.sum() == 40


def test_results_that_cannot_be_summarized_are_refused(ds, found):
    result = evaluate(ds, found, resamples=0)
    with pytest.raises(ValueError, match="isel or sel"):
        atrxr.evaluation.summarize(result.where(result.frame > 2, drop=True))
    with pytest.raises(ValueError, match="twice"):
        atrxr.evaluation.summarize(result.isel(frame=[1, 1]))
    with pytest.raises(ValueError, match="JSON file"):
        evaluate(ds, [{"image_id": 1, "bbox": [1, 1, 4, 4], "score": 0.5}] * 2)


def test_logits_are_refused(ds, found):
    with pytest.raises(ValueError, match="sigmoid"):
        evaluate(ds, found.assign(score=found.score * 8 - 4))


def test_reading_options(ds, found, tmp_path):
    found.assign(x=found.x + 1, y=found.y + 1, frame=found.frame + 1).to_csv(tmp_path / "a.csv")
    result = evaluate(ds, tmp_path / "a.csv", box_origin=1, frame_origin=1)
    xr.testing.assert_allclose(result.error, evaluate(ds, found).error)


@pytest.mark.parametrize("by", [None, ["scr", "n_regions"]])
def test_a_result_is_stored_and_joins_scores(tmp_path, by):
    scene = atrxr.demo.scene(frames=8, shape=(64, 96))
    stack = atrxr.open_stack(scene.images, targets=scene.boxes).isel(frame=[1, 2, 5, 6])
    boxes = scene.boxes.assign(x=scene.boxes.x + 1, score=0.9)
    each = {"lwir": boxes[::2], "mwir": boxes}
    result = evaluate(stack, {"a": boxes, "b": each}, by=by, bins=2, resamples=20)
    assert (result.hits.sel(detector="a") >= result.hits.sel(detector="b")).all()
    atrxr.write(result, tmp_path / "result.zarr")
    stored, scores = (
        xr.open_zarr(tmp_path / "result.zarr"),
        atrxr.score(stack, ["scr", "n_regions"]),
    )
    xr.testing.assert_equal(stored, result)
    if by:
        assert result.recall.dims == ("detector", "sensor", "scr_group", "n_regions_group")
        np.testing.assert_array_equal(stored.scr, scores.scr)
    both = xr.merge([stored, scores], compat="no_conflicts", join="exact")
    assert both.scr.where(both.found).count() == result.hits.sum()


def test_one_crowded_frame_keeps_the_slots_lazy(tmp_path):
    crowd = pd.DataFrame({"frame": 7, "x": np.arange(1500) % 50, "y": np.arange(1500) // 50})
    truth = pd.concat([crowd, pd.DataFrame({"frame": range(8, 1500), "x": 5, "y": 5})])
    truth = truth.assign(w=1, h=1)
    stack = atrxr.open_stack(da.zeros((1500, *SHAPE), dtype="u1"), targets=truth, gray_range=255)
    result = evaluate(stack, truth[:-100].assign(score=0.5))
    assert result.found.chunks and result.found_score.chunks
    assert result.found.sum() == result.hits.sum() == len(truth) - 100
    assert result.found.sel(frame=7).all() and result.misses.sum() == 100


def test_validation_can_leave_classes_aside(ds, labels):
    swapped = labels.assign(score=0.9).replace({"car": "person", "person": "car"})
    assert np.isinf(detect.measured_difficulty(ds, swapped)).any()
    blind = detect.measured_difficulty(ds, swapped, by_class=False)
    xr.testing.assert_equal(blind, detect.measured_difficulty(ds, swapped.drop(columns="class")))
    table = atrxr.validate(ds, "gray_std", swapped, by_class=False, resamples=5)
    assert json.loads(table.parameters)["by_class"] is False


@pytest.mark.parametrize("most", [5, 2**40])
def test_ordered(most):
    keys = np.random.default_rng(0).choice([0, 1, most], (3, 500))
    np.testing.assert_array_equal(ordered(*keys), np.lexsort(keys[::-1]))
