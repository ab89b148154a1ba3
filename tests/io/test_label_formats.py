"""Each format of labels, as its own tools write it."""

import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as peer

import atrxr
from atrxr.io import read_boxes
from atrxr.io.labels.formats import coco as coco_format

from .labelling import HEIGHT, WIDTH, coco, corners, pictures, write
from .making import frames, write_video

EDGES = ["left", "top", "right", "bottom"]


@pytest.fixture
def one(tmp_path):
    return pictures(tmp_path / "images", "bay.png")


@pytest.fixture
def three(tmp_path):
    return pictures(tmp_path / "clip", *(f"{n:07}.png" for n in (1, 2, 3)))


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "dusk.mp4", frames(4, shape=(HEIGHT, WIDTH)))


@given(st.integers(0, 999), st.sampled_from([0, 0.002, 0.02, 1]))
def test_box_of_runs_as_pycocotools(seed, density):
    mask = np.random.default_rng(seed).random((37, 53)) < density
    runs = peer.encode(np.asfortranarray(mask, "u1"))
    changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False, append=not mask[-1, -1]))
    for counts in runs["counts"].decode(), np.diff(changes, prepend=0).tolist():
        note = {"segmentation": {"counts": counts, "size": [37, 53]}}
        assert list(coco_format._derived_box(note)) == peer.toBbox(runs).tolist()


def test_coco_keeps_exact_boxes_areas_and_tracks(tmp_path, one):
    notes = [
        {"bbox": [-1.5, 2.25, 8, 4], "area": 17, "track_id": 6},
        {"segmentation": [[30, 5, 34, 5, 34, 9], [50, 20, 52, 20, 52, 22]], "bbox": []},
        {"keypoints": [60, 3, 2, 0, 0, 0, 64, 9, 1]},
        {"bbox": [0, 30, 40, 10], "iscrowd": 1, "category_id": 2},
    ]
    truth = coco({"x7": "bay.png"}, [note | {"image_id": "x7"} for note in notes])
    stack = atrxr.open_stack(one, targets=write(tmp_path / "a.json", truth))
    assert corners(stack) == [(0, 0, 2, 7, 6), (0, 30, 5, 52, 22), (0, 60, 3, 64, 9)]
    first = stack.isel(sensor=0, frame=0, target=0, ignored=0)
    names = "exact_left exact_top exact_width exact_area track image_id ignored_class ignored_crowd"
    values = [first[f"target_{name}"].item() for name in names.split()]
    assert values == [-1.5, 2.25, 8, 17, 6, "x7", "buoy", True]


def test_splits_with_the_same_names_go_to_their_folders(tmp_path):
    pictures(tmp_path / "images", "day/1.png", "night/1.png")
    for split, x in ("day", 5), ("night", 50):
        content = coco({1: "1.png"}, [{"image_id": 1, "bbox": [x, 0, 4, 4]}])
        write(tmp_path / f"coco/instances_{split}.json", content)
        write(tmp_path / f"tables/{split}.csv", f"file,x,y,w,h\n1.png,{x},0,4,4\n")
    for labels in tmp_path / "coco", tmp_path / "tables":
        both = atrxr.open_stack(tmp_path / "images", targets=labels)
        assert corners(both) == [(0, 5, 0, 9, 4), (1, 50, 0, 54, 4)]
        night = atrxr.open_stack(tmp_path / "images/night", targets=labels)
        assert corners(night) == [(0, 50, 0, 54, 4)]
    with pytest.raises(ValueError, match=r"both .*day\.json and .*night\.json label"):
        atrxr.open_stack(pictures(tmp_path / "other", "1.png"), targets=tmp_path / "coco")
    both = atrxr.open_stack(tmp_path / "images", targets=tmp_path / "coco")
    with pytest.raises(ValueError, match="two frames have the image id 1"):
        read_boxes(write(tmp_path / "r.json", [{"image_id": 1, "bbox": [1, 1, 1, 1]}]), both)


VOC = """<annotation><object><name>boat</name>
<part><name>mast</name><bndbox><xmin>6</xmin><ymin>3</ymin><xmax>7</xmax><ymax>4</ymax></bndbox></part>
<bndbox><xmin>5</xmin><ymin>3</ymin><xmax>9</xmax><ymax>8</ymax></bndbox></object>
<object><name>boat</name><difficult>1</difficult>
<bndbox><xmin>20</xmin><ymin>3</ymin><xmax>29</xmax><ymax>8</ymax></bndbox></object></annotation>"""


@pytest.mark.parametrize(("origin", "first"), [(None, (4, 2)), (1, (4, 2)), (0, (5, 3))])
def test_voc_parts_difficult_objects_and_origins(tmp_path, one, origin, first):
    stack = atrxr.open_stack(one, targets=write(tmp_path / "bay.xml", VOC), box_origin=origin)
    assert corners(stack) == [(0, *first, 9, 8)]
    assert stack.target_ignored_left.item() == first[0] + 15


def test_an_origin_that_a_format_cannot_have_is_refused(tmp_path, one):
    truth = write(tmp_path / "a.json", coco({1: "bay.png"}, [{"image_id": 1, "bbox": [2] * 4}]))
    with pytest.raises(ValueError, match=r"a\.json.*leave out box_origin"):
        atrxr.open_stack(one, targets=truth, box_origin=1)
    table = pd.DataFrame({"x": [3], "y": 3, "w": 2, "h": 2})
    mixed = atrxr.open_stack({"a": one, "b": one}, targets={"a": truth, "b": table}, box_origin=1)
    assert mixed.target_left.values.ravel().tolist() == [2, 2]


def test_palette_masks_go_by_index_and_have_a_void(tmp_path, one):
    indices = np.zeros((HEIGHT, WIDTH), "u1")
    indices[2:12, 2:22], indices[4:10, 4:10], indices[4:10, 10:20] = 255, 1, 16
    palette = np.zeros((256, 3), "u1")
    palette[[1, 16, 255]] = (128, 0, 0), (0, 64, 0), (224, 224, 192)  # two of the same luma
    mask = Image.fromarray(indices)
    mask.putpalette(palette.tobytes())
    mask.save(tmp_path / "bay.png")
    stack = atrxr.open_stack(one, targets=tmp_path / "bay.png")
    assert corners(stack) == [(0, 4, 4, 10, 10), (0, 10, 4, 20, 10)]


BODY = np.random.default_rng(0).uniform((0.25, 0.25, 0.1), (0.5, 0.75, 0.9), (17, 3)).round(3)
SHAPES = {  # each has the box from (20, 10) to (40, 30)
    "box": [0.375, 0.5, 0.25, 0.5],
    "oriented": [0.375, 0.25, 0.5, 0.5, 0.375, 0.75, 0.25, 0.5],
    "segment": [0.25, 0.25, 0.3, 0.26, 0.4, 0.3, 0.5, 0.4, 0.5, 0.75, 0.4, 0.7, 0.3, 0.6],
    "pose": [0.375, 0.5, 0.25, 0.5, *BODY.ravel()],
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("score", [[], [0.625]])
@pytest.mark.parametrize("tracks", [[], [1, 1, 1], [1, 2, 7]])
def test_each_line_that_ultralytics_saves(tmp_path, video, shape, score, tracks):
    for number in range(3):
        line = [3, *SHAPES[shape], *score, *tracks[number : number + 1]]
        write(tmp_path / f"labels/dusk_{number + 2}.txt", " ".join(f"{v:g}" for v in line))
    found = read_boxes(tmp_path / "labels", atrxr.open_stack(video))
    assert found[["frame", *EDGES]].values.tolist() == [[n, 20, 10, 40, 30] for n in (1, 2, 3)]
    assert list(found.get("score", [1] * 3)) == (score or [1]) * 3
    if score or 2 in tracks:  # a lone 1 says as much as a confidence of 1
        assert list(found.get("track", [])) == tracks


def test_keypoints_without_visibility_need_their_shape(tmp_path, one):
    line = "0 0.75 0.75 0.1 0.2  0.72 0.7 0.78 0.7 0.78 0.8 0.72 0.8 0.75 0.75 0.5"
    labels = write(tmp_path / "labels/bay.txt", line)
    with pytest.raises(ValueError, match="keypoints or polygons"):
        atrxr.open_stack(one, targets=labels)
    assert corners(atrxr.open_stack(one, targets=labels, format="yolo-segment"))[0][1] == 8
    write(tmp_path / "data.yaml", "kpt_shape: [5, 2]\nnames: {'0': no}")
    found = read_boxes(labels, atrxr.open_stack(one))
    assert found[[*EDGES, "class", "score"]].values.tolist() == [[56, 26, 64, 34, "no", 0.5]]


@pytest.mark.parametrize("points", ["0.5 0.5 0.25 1 0.75 1", "0.5 0.5 0.75 0.7 0.25 0.7 0.5 1"])
def test_a_polygon_may_end_on_the_frames_edge(tmp_path, one, points):
    stack = atrxr.open_stack(one, targets=write(tmp_path / "bay.txt", f"0 {points}"))
    assert corners(stack) == [(0, 20, 20, 60, 40)]


def test_mot_flags_distractors_and_tracks(tmp_path, three):
    lines = ["1,4,3,3,5,5,1,1,1", "1,5,13,3,5,5,0,1,0.2", "2,6,23,3,5,5,1,8,1", "3,4,4,3,5,5,1,1,1"]
    stack = atrxr.open_stack(three, targets=write(tmp_path / "gt.txt", "\n".join(lines)), classes=1)
    assert corners(stack) == [(0, 2, 2, 7, 7), (2, 3, 2, 8, 7)]
    assert stack.target_track.values.ravel().tolist() == [4, -1, 4]
    np.testing.assert_array_equal(stack.target_ignored_left.values.ravel(), [12, 22, np.nan])


@pytest.mark.parametrize("position", ["-1,-1,-1", "4.48,5.5,0"])
def test_mot15_has_a_position_for_a_class(tmp_path, three, position):
    text = f"2,1,3,3,5,5,1,{position}\n2,2,13,3,5,5,0,{position}"
    stack = atrxr.open_stack(three, targets=write(tmp_path / "gt.txt", text))
    assert corners(stack) == [(1, 2, 2, 7, 7)]
    assert set(stack.target_class.values.flat) == {""}


def test_visdrone_pictures(tmp_path, one):
    stack = atrxr.open_stack(
        one, targets=write(tmp_path / "bay.txt", "1,2,9,8,1,5,0,1,\n30,0,20,20,0,0,0,0")
    )
    assert corners(stack) == [(0, 1, 2, 10, 10)]
    assert (stack.target_class.item(), stack.target_ignored_crowd.item()) == ("van", True)
    with pytest.raises(ValueError, match="no label matches"):
        atrxr.open_stack(one, targets=write(tmp_path / "other.txt", "1,2,9,8,1,5,0,1"))


def test_visdrone_sequences_need_their_name_or_the_format(tmp_path, three):
    line = "2,0,3,3,5,5,1,4,0,1"
    with pytest.raises(ValueError, match=r"clip\.txt.*MOT's or VisDrone's"):
        atrxr.open_stack(three, targets=write(tmp_path / "clip.txt", line))
    told = atrxr.open_stack(three, targets=tmp_path / "clip.txt", format="visdrone")
    named = atrxr.open_stack(three, targets=write(tmp_path / "uav0000001_00000_v.txt", line))
    assert corners(told) == corners(named) == [(1, 3, 3, 8, 8)]


@pytest.mark.parametrize("name", ["groundtruth.txt", "clip.txt"])
@pytest.mark.parametrize("line", ["3,2,6,8", "3,2,9,2,9,10,3,10"])
def test_vot_is_read_only_when_named(tmp_path, three, name, line):
    labels = write(tmp_path / name, f"{line}\n{line}\n")
    with pytest.raises(ValueError, match="format='vot'"):
        atrxr.open_stack(three, targets=labels)
    stack = atrxr.open_stack(
        three, targets=write(labels, f"{line}\nNaN,NaN,NaN,NaN\n{line}"), format="vot"
    )
    assert corners(stack) == [(0, 3, 2, 9, 10), (2, 3, 2, 9, 10)]


def test_cvat_images(tmp_path, one):
    text = """<annotations><image id="5" name="port/bay.jpg" width="80" height="40">
    <box label="boat" occluded="1" xtl="1.25" ytl="2" xbr="9" ybr="8"/>
    <box label="boat" xtl="20" ytl="14" xbr="32" ybr="18" rotation="90"/>
    <polygon label="buoy" points="40,5;44,9;41,12"/>
    <ellipse label="buoy" cx="60" cy="20" rx="5" ry="2"/>
    <mask label="buoy" rle="0, 6" left="70" top="30" width="3" height="2"/>
    <box label="boat" xtl="0" ytl="30" xbr="9" ybr="38">
    <attribute name="ignore">true</attribute></box>
    <tag label="fog"/></image></annotations>"""
    stack = atrxr.open_stack(one, targets=write(tmp_path / "annotations.xml", text))
    expected = [(1, 2, 9, 8), (24, 10, 28, 22), (40, 5, 44, 12), (55, 18, 65, 22), (70, 30, 73, 32)]
    assert [box[1:] for box in corners(stack)] == expected
    assert stack.target_occluded.values.ravel().tolist() == [True] + [False] * 4
    assert (stack.target_exact_left[0, 0, 0], stack.target_ignored_top) == (1.25, 30)


def test_cvat_tracks(tmp_path, video, three):
    shapes = "".join(
        f'<box frame="{n}" outside="{int(n == 2)}" xtl="{n}" ytl="0" xbr="9" ybr="8"/>'
        for n in range(3)
    )
    text = f"""<annotations><meta><task><source>dusk.mp4</source></task></meta>
    <track id="3" label="boat">{shapes}</track></annotations>"""
    labels = write(tmp_path / "export/annotations.xml", text)
    expected = [(0, 0, 0, 9, 8), (1, 1, 0, 9, 8)]
    for source in video, three:
        stack = atrxr.open_stack(source, targets=labels)
        assert corners(stack) == expected
        assert stack.target_track.values.ravel()[:3].tolist() == [3, 3, -1]
    later = atrxr.open_stack([three, video], targets=labels.parent)
    assert corners(later) == [(frame + 3, *box) for frame, *box in expected]
    gap = pictures(tmp_path / "export/images", "frame_000001.png", "frame_000002.png")
    assert corners(atrxr.open_stack(gap, targets=labels)) == [(0, 1, 0, 9, 8)]


def test_cvat_images_of_a_video(tmp_path, video):
    text = """<annotations><image id="2" name="frame_000002" width="80" height="40">
    <box label="boat" xtl="1" ytl="2" xbr="9" ybr="8"/></image></annotations>"""
    stack = atrxr.open_stack(video, targets=write(tmp_path / "a.xml", text))
    assert corners(stack) == [(2, 1, 2, 9, 8)]


def test_a_table_of_boxes_reads_back_as_it_is_unless_changed(tmp_path, one):
    text = "x,y,w,h,track_id,iscrowd\n1.25,2,3.5,4,8,0\n20,2,30,30,,1\n"
    stack = atrxr.open_stack(one)
    table = read_boxes(write(tmp_path / "a.csv", text), stack)
    assert table[["exact_left", "track", "ignored"]].values.tolist() == [[1.25, 8, 0], [20, -1, 1]]
    pd.testing.assert_frame_equal(read_boxes(table, stack), table)
    assert "exact_left" not in read_boxes(table.assign(left=0), stack)


def test_labels_of_few_frames_are_reported(tmp_path, three, caplog):
    with caplog.at_level(logging.WARNING):
        atrxr.open_stack(three, targets=write(tmp_path / "a/0000002.txt", "0 0.5 0.5 0.1 0.1"))
        assert "cover only 1 of 3 frames" in caplog.text
        caplog.clear()
        atrxr.open_stack(three, targets=write(tmp_path / "a/0000003.txt", "").parent)
        assert not caplog.text
