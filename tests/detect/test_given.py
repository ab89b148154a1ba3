"""Other detectors' outputs: joining them to frames and classes, and what is no false alarm."""

import logging

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import atrxr
from atrxr import detect
from atrxr.io.labels import slots
from atrxr.store import score_archive

from ..io.labelling import HEIGHT, WIDTH, coco, corners, pictures, tally, write

BLANK = np.zeros((1, HEIGHT, WIDTH), "u1")
RULES = ["iou", "centroid", "peak"]


def table(*rows, columns="label x y w h"):
    return pd.DataFrame(rows, columns=columns.split())


def is_outside(note):
    x, y, w, h = note["bbox"]
    return min(x + w, y + h) < 0.5


def by_pycocotools(truth, results, iou, categories=None):
    """The scores at which targets are found, by their id, and those of the false alarms."""
    truth = COCO(truth)
    peer = COCOeval(truth, truth.loadRes(str(results)), "bbox")
    peer.params.iouThrs, peer.params.maxDets = np.array([iou]), [10**6]
    peer.params.areaRng = peer.params.areaRng[:1]
    peer.params.catIds = categories or peer.params.catIds
    peer.evaluate()
    found, false = {}, []
    for image in filter(None, peer.evalImgs):
        for target, ignored, score in zip(
            image["dtMatches"][0], image["dtIgnore"][0], image["dtScores"], strict=True
        ):
            if not target:
                false.append(score)
            elif not ignored:
                found[target] = score
    return found, np.array(false)


@settings(max_examples=25, derandomize=True)
@given(st.integers(0, 9999), st.sampled_from([0.1, 0.5, 0.75, 1]), st.sampled_from([1, 10, 1000]))
def test_overlap_rule_as_pycocotools(tmp_path_factory, seed, iou, grid):
    folder, random = tmp_path_factory.mktemp("coco"), np.random.default_rng(seed)

    def boxes(count):
        sides = random.integers(
            [-4 * grid, -3 * grid, 2 * grid, 2 * grid],
            [4 * grid, 3 * grid, 6 * grid, 6 * grid],
            (count, 4),
        )
        return [
            {"image_id": int(random.choice([9, 4])), "category_id": int(random.choice([1, 2]))}
            | {"bbox": (box / grid).tolist()}
            for box in sides
        ]

    notes = [n | {"iscrowd": int(random.random() < 0.15), "area": 9} for n in boxes(14)]
    results = [{key: n[key] for key in ("image_id", "category_id", "bbox")} for n in notes[:4]]
    results = [r | {"score": random.integers(1, 5) / 5} for r in results + boxes(30)]
    content = coco({9: "a.png", 2: "b.png", 4: "c.png"}, notes) | {"info": {}}
    truth, results = write(folder / "truth.json", content), write(folder / "found.json", results)
    ds = atrxr.open_stack(pictures(folder, "a.png", "b.png", "c.png"), targets=truth)
    levels = np.arange(4) / 5
    ours = detect.count_detections(ds, results, rule="iou", iou=iou, thresholds=levels).compute()

    found, false = by_pycocotools(truth, results, iou)
    ids = [
        n["id"]
        for i in (9, 4)
        for n in sorted(content["annotations"], key=is_outside)
        if n["image_id"] == i and not n["iscrowd"]
    ]
    scores = np.array([found.get(number, 0) for number in ids])
    np.testing.assert_array_equal(ours.detected.values[ours.present], scores[:, None] > levels)
    np.testing.assert_array_equal(
        ours.false_alarms.sum("frame")[0], (false[:, None] > levels).sum(0)
    )


def test_real_detections_as_pycocotools(data):
    truth, results = (data / f"detections/hit-uav/{name}.json" for name in ("truth", "large"))
    ds = atrxr.open_stack(truth.parent / "images", targets=truth, classes="Person")
    found, false = by_pycocotools(truth, results, 0.5, COCO(truth).getCatIds(["Person"]))
    assert tally(ds, results)[1:] == (len(found), len(false))


@pytest.mark.parametrize("rule", RULES)
def test_a_box_finds_only_its_own_class(rule):
    ds = atrxr.open_stack(BLANK, targets=table(("boat", 5, 5, 6, 6), ("buoy", 40, 5, 6, 6)))
    found = table(("Boat", 5, 5, 6, 6), ("boat", 40, 5, 6, 6))
    assert tally(ds, found, rule) == (2, 1, 1)
    assert tally(ds.isel(target=0), found, rule) == (1, 1, 1)
    assert tally(ds, found, rule, by_class=False) == (2, 2, 0)


def test_classes_that_cannot_be_compared(caplog):
    truth = table(("boat", 5, 5, 6, 6), ("buoy", 40, 5, 6, 6))
    ds, boats = (atrxr.open_stack(BLANK, targets=truth, classes=c) for c in (None, "boat"))
    with caplog.at_level(logging.WARNING):
        counts = detect.count_detections(ds, truth.drop(columns="label"))
        assert "matched without them" in caplog.text
        assert '"by_class": false' in counts.attrs["parameters"]
        assert tally(ds, truth.assign(label=[4, 4])) == (2, 2, 0)
        assert "no table joins them" in caplog.text
    assert tally(boats, truth[1:]) == (1, 0, 0)
    for stack, label in (ds, "ship"), (boats, 4):
        with pytest.raises(ValueError, match="share none"):
            tally(stack, truth.assign(label=label))


def test_a_name_that_is_a_number_is_not_looked_up_again(tmp_path):
    write(tmp_path / "classes.txt", "1\n2\n")
    labels = write(tmp_path / "bay.txt", "0 0.5 0.5 0.25 0.25")
    assert tally(atrxr.open_stack(pictures(tmp_path, "bay.png"), targets=labels), labels) == (
        1,
        1,
        0,
    )


def test_class_numbers_go_through_the_labels_table(tmp_path):
    folder, box = pictures(tmp_path / "images", "bay.png"), [30, 15, 20, 10]
    note = {"image_id": 3, "bbox": box, "category_id": 2}
    from_coco = write(tmp_path / "a.json", coco({3: "bay.png"}, [note]))
    write(tmp_path / "set/data.yaml", "names: [boat, buoy]")
    from_yolo = write(tmp_path / "set/bay.txt", "1 0.5 0.5 0.25 0.25")
    run = write(
        tmp_path / "runs/one/labels/bay.txt", "1 0.5 0.5 0.25 0.25 0.7\n0 0.1 0.1 0.1 0.1 0.9"
    )
    pictures(run.parents[1], "bay.jpg")
    saved = write(tmp_path / "b.json", [note | {"image_id": "bay", "file_name": "bay.png"}])
    for labels, number in (from_coco, 2), (from_yolo, 1):
        ds = atrxr.open_stack(folder, targets=labels, classes=[number])
        forms = run.parent, run.parents[1], atrxr.io.read_boxes(run, ds), saved
        for form in *forms, table((number, *box)), table(("buoy", *box)):
            assert tally(ds, form) == (1, 1, 0)


@pytest.mark.parametrize("rule", RULES)
def test_boxes_on_ignored_labels_are_no_false_alarms(rule):
    rows = [("boat", 2, 2, 6, 6, 0, 0), ("boat", 20, 2, 6, 6, 1, 0), ("boat", 50, 0, 30, 20, 0, 1)]
    ds = atrxr.open_stack(BLANK, targets=table(*rows, columns="label x y w h difficult iscrowd"))
    found = [(2, 2), (20, 2), (21, 2), (55, 5), (70, 10)]
    found = table(
        *[("boat", x, y, 6, 6) for x, y in found], ("boat", 30, 30, 6, 6), ("buoy", 60, 5, 6, 6)
    )
    assert tally(ds, found, rule) == (1, 1, 2)
    assert tally(ds.isel(frame=0, x=slice(15, None)), found, rule) == (0, 0, 2)


@pytest.mark.parametrize("rule", RULES[1:])
def test_responses_on_ignored_labels_are_no_false_alarms(rule):
    truth = table((2, 2, 4, 4, 0), (40, 0, 40, 20, 1), columns="x y w h ignored")
    response = BLANK.copy()
    for y, x in (3, 3), (5, 45), (12, 70), (30, 10):
        response[0, y : y + 2, x : x + 2] = 9
    ds = atrxr.open_stack(BLANK, targets=truth)
    assert tally(ds, response, rule) == (1, 1, 1)
    counts = detect.count_detections(ds, response, rule=rule, thresholds=[0])
    assert counts.false_pixels.sum() == 4
    assert detect.measured_difficulty(ds, response) == np.log1p(1)
    assert atrxr.score(ds, "tir").sizes["target"] == 1
    stack = atrxr.open_stack(response, targets=truth)
    assert detect.matched_search(stack, np.ones((2, 2)), threshold=30).false_alarms == 1


def test_image_ids_outlast_a_selection(tmp_path):
    names = {5: "1.png", 1: "2.png", 2: "5.png"}
    notes = [{"image_id": n, "bbox": [9 * n, 3, 5, 5], "category_id": 1} for n in names]
    truth = write(tmp_path / "truth.json", coco(names, notes))
    ds = atrxr.open_stack(pictures(tmp_path, *names.values()), targets=truth)
    found = write(tmp_path / "found.json", notes[1:])
    assert tally(ds / 2, found) == (3, 2, 0)
    assert tally(ds.isel(frame=[2, 0]), found) == (2, 1, 0)
    assert tally(ds.isel(frame=0), found) == (1, 0, 0)
    with pytest.raises(ValueError, match="no label matches"):
        tally(ds, write(found, [notes[0] | {"image_id": 77}]))


@pytest.mark.parametrize(("name", "first"), [("{:06}", 1), ("img{:04}", 1), ("f_{}", 0)])
def test_a_missing_picture_or_a_selection_shifts_nothing(tmp_path, name, first):
    names = [f"{s}/img1/{name.format(n + first)}.png" for s in "ab" for n in (0, 2, 3, 4)]
    for sequence, y in ("a", 1), ("b", 21):
        for kind, rest in ("gt", "1,1,1"), ("det", "0.5,-1,-1,-1"):
            lines = [f"{n},1,{10 * n + 1},{y},5,5,{rest}\n" for n in range(1, 6)]
            write(tmp_path / f"{sequence}/{kind}/{kind}.txt", "".join(lines))
    ds = atrxr.open_stack(pictures(tmp_path, *names), targets=tmp_path)
    assert [box[1] for box in corners(ds)] == [10, 30, 40, 50] * 2
    assert tally(ds, tmp_path) == (8, 8, 0)
    assert tally(ds, tmp_path, above=0.6) == (8, 0, 0)
    assert tally(ds.isel(frame=[7, 2, 5]), tmp_path) == (3, 3, 0)


def test_predicted_masks_go_by_name_on_any_selection(tmp_path):
    for number, name in enumerate("cab"):
        mask = BLANK[0].copy()
        mask[5:9, 20 * number : 20 * number + 4] = 255
        for folder, file in ("truth", f"{name}.png"), ("found", f"{name}_pred.png"):
            (tmp_path / folder).mkdir(exist_ok=True)
            Image.fromarray(mask).save(tmp_path / folder / file)
    folder = pictures(tmp_path / "frames", "1/c.png", "2/a.png", "3/b.png")
    ds = atrxr.open_stack({"p": folder, "q": folder / "2"}, targets=tmp_path / "truth")
    assert tally(ds, tmp_path / "found", "centroid") == (4, 4, 0)
    assert tally(ds.isel(sensor=0, frame=[2, 0]), tmp_path / "found", "centroid") == (2, 2, 0)
    (tmp_path / "found/b_pred.png").rename(tmp_path / "found/d_pred.png")
    with pytest.raises(ValueError, match=r"none named like .*b\.png"):
        tally(ds, tmp_path / "found", "centroid")


def test_stacks_with_different_kinds_of_labels_concatenate():
    plain = table(("boat", 5, 5, 6, 6))
    rich = table(
        ("buoy", 5.4, 5, 2, 2, 0, 3),
        ("buoy", 30, 5, 6, 6, 1, 4),
        columns="label x y w h ignore track",
    )
    parts = [atrxr.open_stack(BLANK, targets=each) for each in (plain, rich)]
    ds = xr.concat(parts, "frame", "all", "different", "equals", join="outer").assign_coords(
        frame=[0, 1]
    )
    assert tally(ds, rich.assign(frame=1)) == (2, 1, 0)


def test_one_crowded_frame_fills_no_slots_of_the_others(monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    frames = random.integers(0, 99, (40, HEIGHT, WIDTH), "u1")
    truth = pd.DataFrame({"frame": [3, 39] + [17] * 30, "x": random.uniform(0, 70, 32), "y": 9})
    truth = truth.assign(w=4, h=4, label=["boat", "buoy"] * 16, ignore=np.arange(32) % 5 == 4)
    eager = atrxr.open_stack(frames, targets=truth)
    monkeypatch.setattr(slots, "EAGER_SLOTS", 0)
    monkeypatch.setattr(slots, "CHUNK_SLOTS", 200)
    lazy = atrxr.open_stack(frames, targets=truth)
    assert lazy.target_top.chunks[1] == lazy.target_class.chunks[1] == lazy.chunks["frame"]
    assert len(lazy.chunks["frame"]) > 1
    xr.testing.assert_equal(lazy, eager)
    curves = [
        detect.empirical_roc(detect.count_detections(ds, truth[::3], rule="iou"), "target_class")
        for ds in (lazy, eager)
    ]
    xr.testing.assert_equal(*curves)
    atrxr.write(atrxr.score(lazy, "tir"), tmp_path / "a.zarr")
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "a.zarr").tir, atrxr.score(eager, "tir").tir)
    np.save(tmp_path / "frames.npy", frames)
    reading = {"targets": truth, "scales": 3}
    for count in 40, 0:
        done = score_archive(
            tmp_path / "frames.npy", tmp_path / "b.zarr", metrics="tir", reading=reading
        )
        assert done == count
    stored = xr.open_zarr(tmp_path / "b.zarr").target_class.values.astype(object)
    np.testing.assert_array_equal(stored, eager.target_class)
