"""Labels come back from each format as they were."""

import json
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import atrxr

from ..io.making import write_pngs
from .looking import LABELS, boxes, manifest, noise, read_back, scored

ODD = ["no", "1.0", "=a<b>&\"c'", "- x: [y] #z", "Größe"]
BOX = st.tuples(
    st.integers(0, 2),
    *[st.floats(0, 10)] * 2,
    st.floats(2, 12),
    st.floats(0.1, 12),
    st.sampled_from(ODD),
)


@pytest.mark.parametrize("format", LABELS)
@settings(max_examples=6, deadline=None, derandomize=True, phases=[Phase.generate])
@given(st.lists(BOX, min_size=1, max_size=6), st.sampled_from(["u1", "u2", "i2", "i4", "f4", "f8"]))
def test_pixels_and_boxes_come_back(format, rows, dtype):
    table = pd.DataFrame(rows, columns=["frame", "x", "y", "w", "h", "class"])
    stack = atrxr.open_stack(images := noise(3, dtype), targets=table)
    with tempfile.TemporaryDirectory() as name:
        assert atrxr.export(stack, name, format=format) == 3
        back = read_back(Path(name), format)
        np.testing.assert_array_equal(back.image[0].values, images, strict=True)
    for frame in range(3):
        (edges, kinds), (wanted, wanted_kinds) = boxes(back, frame), boxes(stack, frame)
        np.testing.assert_allclose(edges, wanted, rtol=0, atol=1e-9 * (format != "coco"))
        assert kinds == wanted_kinds


def test_half_pixels_round_as_before(tmp_path):
    table = pd.DataFrame({"frame": 0, "x": np.arange(60) + 0.5, "y": 2.5, "w": 7, "h": 4.3})
    stack = atrxr.open_stack(noise(1, shape=(23, 70)), targets=table.assign(label="a"))
    atrxr.export(stack, tmp_path, format="yolo")
    assert read_back(tmp_path, "yolo").target_digest.item() == stack.target_digest.item()


@pytest.fixture
def truth(tmp_path):
    """COCO's labels of three pictures, with gaps between the classes' numbers."""
    write_pngs(tmp_path / "in", noise(3), "{}.png")
    notes = [
        {"image_id": 0, "category_id": 2, "bbox": [1, 1, 4, 4]},
        {"image_id": 1, "category_id": 5, "bbox": [9, 9, 9, 9], "iscrowd": 1},
        {"image_id": 1, "category_id": 5, "bbox": [2.25, 3.5, 4, 5], "area": 11, "track_id": 7},
    ]
    content = {
        "images": [{"id": i, "file_name": f"{i}.png"} for i in range(3)],
        "categories": [{"id": 2, "name": "zebra"}, {"id": 5, "name": "ant"}],
        "annotations": notes,
    }
    (tmp_path / "truth.json").write_text(json.dumps(content))
    return scored(tmp_path / "in", targets=tmp_path / "truth.json").isel(frame=[1, 2])


def test_pycocotools_reads_numbers_areas_and_crowds(truth, tmp_path):
    atrxr.export(truth, tmp_path / "out", format="coco")
    coco = COCO(tmp_path / "out/annotations/instances_default.json")
    assert {i: each["name"] for i, each in coco.cats.items()} == {2: "zebra", 5: "ant"}
    assert all((tmp_path / "out/images" / i["file_name"]).exists() for i in coco.imgs.values())
    crowd, target = coco.anns.values()
    assert (crowd["iscrowd"], target["iscrowd"], target["area"]) == (1, 0, 11)
    found = [{**target, "score": 0.5}, {**crowd, "bbox": [10, 10, 3, 3], "score": 0.9}]
    judged = COCOeval(coco, coco.loadRes(found), "bbox")
    judged.evaluate(), judged.accumulate(), judged.summarize()
    assert judged.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("format", ["coco", "cvat"])
def test_tracks_and_crowds_come_back(truth, tmp_path, format):
    atrxr.export(truth, tmp_path / "out", format=format)
    back = read_back(tmp_path / "out", format).isel(sensor=0, frame=0)
    assert back.target_track.values.tolist() == [7]
    assert back.target_ignored_crowd.values.tolist() == [True]
    assert back.target_ignored_after.values.tolist() == [0]


def test_yolo_counts_the_classes_in_order_and_makes_no_target_of_a_crowd(truth, tmp_path, caplog):
    atrxr.export(truth, out := tmp_path / "out", format="yolo")
    names = yaml.safe_load((out / "data.yaml").read_text())["names"]
    assert names == {0: "zebra", 1: "ant"}
    first, second = (path.read_text().split() for path in sorted((out / "labels").iterdir()))
    assert list(map(float, first)) == pytest.approx([1, 4.25 / 32, 6 / 24, 4 / 32, 5 / 24])
    assert second == []
    assert manifest(out)[["targets", "ignored"]].values.tolist() == [[1, 1], [0, 0]]
    assert "1 are left out" in caplog.text


def test_classes_without_numbers_are_counted_over_all_labels(tmp_path):
    write_pngs(tmp_path / "in", noise(3), "{}.png")
    corners = "<bndbox><xmin>2</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    for number, name in enumerate(["ant", "bee", "cat"]):
        text = f"<annotation><object><name>{name}</name>{corners}</object></annotation>"
        (tmp_path / f"in/{number}.xml").write_text(text)
    picks = atrxr.hardest(scored(tmp_path / "in", targets=tmp_path / "in"), 1)
    atrxr.export(picks, out := tmp_path / "out", format="yolo")
    assert yaml.safe_load((out / "data.yaml").read_text())["names"] == {
        0: "ant",
        1: "bee",
        2: "cat",
    }
    assert int(next((out / "labels").iterdir()).read_text()[0]) == picks.frame.item()


def test_a_region_is_ignored_for_every_class(tmp_path):
    table = pd.DataFrame({"frame": 0, "x": [1, 9, 20], "y": 2, "w": 4, "h": 4, "ignore": [0, 0, 1]})
    stack = atrxr.open_stack(noise(1), targets=table.assign(label=["a\x01", "b", ""]))
    atrxr.export(stack, tmp_path, format="cvat")
    shapes = ElementTree.parse(tmp_path / "annotations.xml").findall("image/box")
    seen = [(each.get("label"), each.findtext("attribute[@name='ignore']")) for each in shapes]
    assert seen == [(r"a\x01", None), ("b", None), (r"a\x01", "true"), ("b", "true")]


def test_a_box_that_sticks_out_ends_at_the_edge_for_yolo_only(tmp_path):
    table = pd.DataFrame({"frame": 0, "x": [-4, 40], "y": 2, "w": 12, "h": 4})
    stack = atrxr.open_stack(noise(1), targets=table)
    for format, wanted in ("yolo", [[2, 0, 4, 8]]), ("coco", [[2, -4, 4, 12], [2, 40, 4, 12]]):
        atrxr.export(stack, tmp_path / format, format=format)
        np.testing.assert_allclose(boxes(read_back(tmp_path / format, format), 0)[0], wanted)


def test_masks_become_boxes(tmp_path):
    masks = np.zeros((2, 24, 32), "u1")
    masks[1, 3:8, 10:14] = 255
    write_pngs(tmp_path / "in", noise(2)), write_pngs(tmp_path / "masks", masks)
    scores = scored(tmp_path / "in", targets=tmp_path / "masks")
    atrxr.export(scores, tmp_path / "out", format="coco")
    edges, kinds = boxes(read_back(tmp_path / "out", "coco"), 1)
    assert (edges.tolist(), kinds) == ([[3, 10, 5, 4]], ["target"])


@pytest.mark.parametrize("format", LABELS)
def test_frames_without_labels(tmp_path, format):
    atrxr.export(atrxr.open_stack(noise(2)), tmp_path, format=format)
    assert not read_back(tmp_path, format).target_bottom.any()


def test_lost_labels_are_an_error(truth, tmp_path):
    (tmp_path / "truth.json").unlink()
    with pytest.raises(ValueError, match=r"truth\.json"):
        atrxr.export(truth, tmp_path / "out", format="yolo")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("format", LABELS)
def test_splits_get_folders(tmp_path, format):
    table = pd.DataFrame({"frame": range(4), "x": [1, 2, 3, 4], "y": 2, "w": 4, "h": 4})
    stack = atrxr.open_stack(noise(4), targets=table)
    splits = pd.DataFrame({"frame": range(4), "split": ["val", "train", "", "train"]})
    assert atrxr.export(splits, tmp_path, format=format, stack=stack) == 3
    labels = {"yolo": "labels/train", "coco": "annotations/*_train.json", "cvat": "train.xml"}
    back = atrxr.open_stack(tmp_path / "images/train", targets=tmp_path / labels[format])
    assert back.target_left.values.ravel().tolist() == [2, 4]
    if format == "yolo":
        said = yaml.safe_load((tmp_path / "data.yaml").read_text())
        assert (said["train"], said["val"]) == ("images/train", "images/val")
    for wrong, message in (["../up"] * 4, "cannot name"), (["a", "b", "a", "b"], "two splits"):
        with pytest.raises(ValueError, match=message):
            atrxr.export(splits.assign(frame=0, split=wrong), "x", format=format, stack=stack)


def test_one_frame_of_scores_and_an_evaluation(tmp_path):
    write_pngs(tmp_path / "in", noise(3), "{}.png")
    (labels := tmp_path / "boxes.csv").write_text("file,x,y,w,h\n0.png,1,2,4,4\n2.png,5.25,2,4,4\n")
    stack = atrxr.open_stack(tmp_path / "in", targets=labels, scales=3)
    judged = atrxr.evaluate(stack, atrxr.io.read_boxes(labels, stack)[:1].assign(score=1))
    one = atrxr.score(stack, "m2").isel(sensor=0, frame=2)
    for name, chosen in {"one": one, "missed": atrxr.hardest(judged, 1)}.items():
        atrxr.export(chosen, tmp_path / name, format="coco")
        assert boxes(read_back(tmp_path / name, "coco"), 0)[0].tolist() == [[2, 5.25, 4, 4]]
    assert manifest(tmp_path / "missed")["misses"].tolist() == [1]
    assert "mean_ap" not in manifest(tmp_path / "missed")
