"""Labels and detections in the forms that the tools' own writers give them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from PIL import Image

import atrxr

from .labelling import HEIGHT, WIDTH, coco, corners, pictures, tally, write

BLANK = np.zeros((5, HEIGHT, WIDTH), "u1")


def cvat(body, meta=""):
    return f"<annotations><meta><task>{meta}</task></meta>{body}</annotations>"


def keyframe(frame, left, outside=0):
    edges = f'xtl="{left}" ytl="2" xbr="{left + 6}" ybr="8"'
    return f'<box frame="{frame}" keyframe="1" outside="{outside}" {edges}/>'


def track(*shapes):
    return f'<track id="0" label="boat">{"".join(shapes)}</track>'


@pytest.mark.parametrize(
    ("meta", "lefts"),
    [("", {0: 10, 1: 13, 2: 16, 3: 19}), ("<frame_filter>step=2</frame_filter>", {0: 10, 2: 16})],
)
def test_cvat_moves_a_box_between_keyframes(tmp_path, meta, lefts):
    labels = write(tmp_path / "a.xml", cvat(track(keyframe(0, 10), keyframe(4, 22, 1)), meta))
    assert {box[0]: box[1] for box in corners(atrxr.open_stack(BLANK, targets=labels))} == lefts


def test_cvat_leaves_a_gap_after_a_box_has_left(tmp_path):
    shapes = keyframe(0, 10), keyframe(1, 10, outside=1), keyframe(4, 30)
    stack = atrxr.open_stack(BLANK, targets=write(tmp_path / "a.xml", cvat(track(*shapes))))
    assert corners(stack) == [(0, 10, 2, 16, 8), (4, 30, 2, 36, 8)]


def test_cvat_counts_the_pictures_of_a_task_in_order(tmp_path):
    folder = pictures(tmp_path / "images", "1.png", "3.png", "4.png")
    labels = write(tmp_path / "a.xml", cvat(track(keyframe(2, 10)), "<size>3</size>"))
    stack = atrxr.open_stack(folder, targets=labels)
    assert corners(stack) == [(2, 10, 2, 16, 8)]
    assert tally(stack.isel(frame=[2]), labels) == (1, 1, 0)


def test_cvat_skeletons_and_turned_ellipses(tmp_path):
    points = [("4,5", 0), ("9,12", 0), ("70,30", 1)]
    parts = "".join(f'<points label="p" outside="{o}" points="{p}"/>' for p, o in points)
    shapes = f'<skeleton label="crew">{parts}</skeleton>'
    shapes += '<ellipse label="buoy" cx="40" cy="20" rx="8" ry="3" rotation="90.00"/>'
    labels = "<label><name>crew</name></label><label><name>p</name><parent>crew</parent></label>"
    meta = f"<labels>{labels}<label><name>buoy</name></label></labels>"
    path = write(tmp_path / "a.xml", cvat(f'<image name="bay.png">{shapes}</image>', meta))
    folder = pictures(tmp_path / "images", "bay.png")
    assert corners(atrxr.open_stack(folder, targets=path)) == [
        (0, 4, 5, 9, 12),
        (0, 37, 12, 43, 28),
    ]
    assert corners(atrxr.open_stack(folder, targets=path, classes=[1])) == [(0, 37, 12, 43, 28)]


def test_cvat_videos_of_a_project_are_not_merged(tmp_path):
    images = "".join(f'<image name="frame_000000" task_id="{task}"/>' for task in (1, 2))
    with pytest.raises(ValueError, match="each task by itself"):
        atrxr.open_stack(BLANK, targets=write(tmp_path / "a.xml", cvat(images)))


def test_vot_masks_and_codes(tmp_path):
    labels = write(tmp_path / "groundtruth.txt", "m10,20,4,3,5,2,2,1\n0\nm0,0,0,0,0\n3,2,6,8\n")
    with pytest.raises(ValueError, match="format='vot'"):
        atrxr.open_stack(BLANK, targets=labels)
    stack = atrxr.open_stack(BLANK, targets=labels, format="vot")
    assert corners(stack) == [(0, 11, 21, 13, 23), (3, 3, 2, 9, 10)]


def test_mot_labels_without_ids_may_be_ignored(tmp_path):
    labels = write(tmp_path / "gt.txt", "1,-1,3,3,6,6,1,1,1.0\n1,-1,31,3,6,6,0,1,1.0\n")
    assert corners(atrxr.open_stack(BLANK, targets=labels)) == [(0, 2, 2, 8, 8)]


def test_mot_detections_have_no_distractors_and_may_have_a_position(tmp_path):
    stack = atrxr.open_stack(BLANK)
    tracked = atrxr.io.read_boxes(write(tmp_path / "a.txt", "1,4,3,3,6,6,0.8,2,-1\n"), stack)
    assert tracked["class"].tolist() == ["2"] and "ignored" not in tracked
    placed = write(tmp_path / "det.txt", "1,-1,3,3,6,6,93.6,3.7,7.1,0\n")
    assert atrxr.io.read_boxes(placed, stack)["score"].tolist() == [93.6]


def test_voc_keeps_occlusion_and_the_tracks_of_cvat(tmp_path):
    box = "<bndbox><xmin>3</xmin><ymin>3</ymin><xmax>8</xmax><ymax>8</ymax></bndbox>"
    more = "<attributes><attribute><name>track_id</name><value>7</value></attribute></attributes>"
    text = f"<object><name>boat</name><occluded>1</occluded>{box}{more}</object>"
    labels = write(tmp_path / "bay.xml", f"<annotation>{text}</annotation>")
    stack = atrxr.open_stack(pictures(tmp_path, "bay.png"), targets=labels)
    assert (stack.target_track.item(), stack.target_occluded.item()) == (7, True)


def test_a_detectors_names_outrank_its_own_numbers(tmp_path):
    note = {"image_id": 1, "bbox": [5, 5, 6, 6], "category_id": 1}
    truth = write(tmp_path / "a.json", coco({1: "bay.png"}, [note]))
    stack = atrxr.open_stack(pictures(tmp_path, "bay.png"), targets=truth)
    found = "xmin,ymin,xmax,ymax,confidence,class,name\n5,5,11,11,0.9,2,boat\n"
    assert tally(stack, write(tmp_path / "found.csv", found)) == (1, 1, 0)


def test_predictions_beside_their_pictures_are_no_response(tmp_path):
    labels = write(tmp_path / "labels/bay.txt", "0 0.5 0.5 0.25 0.25")
    stack = atrxr.open_stack(pictures(tmp_path / "images", "bay.png"), targets=labels)
    write(pictures(tmp_path / "out", "bay.png") / "bay.txt", "0 0.5 0.5 0.25 0.25 0.8")
    assert tally(stack, tmp_path / "out", "centroid") == (1, 1, 0)


@pytest.mark.parametrize(
    ("name", "content"), [("a.json", "[]"), ("a.csv", "file,x,y,w,h,score\n"), ("det.txt", "")]
)
def test_a_detector_may_find_nothing(tmp_path, name, content):
    truth = write(tmp_path / "t.json", coco({1: "1.png"}, [{"image_id": 1, "bbox": [5, 5, 6, 6]}]))
    stack = atrxr.open_stack(pictures(tmp_path / "images", "1.png"), targets=truth)
    assert tally(stack, write(tmp_path / name, content)) == (1, 0, 0)


def test_boxes_outside_the_frame_count_by_overlap_on_the_whole_frame():
    truth = pd.DataFrame({"x": [-20, 5, WIDTH], "y": 5, "w": 6, "h": 6})
    found = pd.DataFrame({"x": [-20, 5, 30], "y": [5, 5, HEIGHT + 3], "w": 6, "h": 6, "score": 1})
    stack = atrxr.open_stack(BLANK[0], targets=truth)
    assert corners(stack) == [(0, 5, 5, 11, 11)]
    assert tally(stack, found) == tally(stack, atrxr.io.read_boxes(found, stack)) == (3, 2, 1)
    assert tally(stack.isel(x=slice(40)), found) == (1, 1, 0)
    assert tally(stack, found, "centroid") == tally(stack, found, "peak") == (1, 1, 0)


@pytest.fixture
def voided(tmp_path):
    indices = np.zeros((HEIGHT, WIDTH), "u1")
    indices[2:14, 2:14], indices[20:36, 40:60], indices[5:11, 5:11] = 255, 255, 1
    palette = np.zeros((256, 3), "u1")
    palette[[1, 255]] = (128, 0, 0), (224, 224, 192)
    mask = Image.fromarray(indices)
    mask.putpalette(palette.tobytes())
    mask.save(tmp_path / "bay.png")
    folder = pictures(tmp_path / "images", "bay.png", "cove.png")
    return atrxr.open_stack(folder, targets=tmp_path / "bay.png")


@pytest.mark.parametrize("rule", ["iou", "centroid", "peak"])
def test_a_box_on_the_void_is_no_false_alarm(voided, rule):
    found = pd.DataFrame({"frame": 0, "x": [5, 45, 70], "y": [5, 25, 2], "w": 6, "h": 6})
    assert tally(voided, found, rule) == (1, 1, 1)
    assert tally(voided.isel(sensor=0, frame=0, x=slice(30, None)), found, rule) == (0, 0, 1)


def test_the_void_leaves_a_target_its_halo(voided):
    assert atrxr.score(voided, "target_contrast").target_contrast[0, 0] == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "frame;x;y;w;h\n0;1.040;2,5;6;6\n"),
        ("gt.txt", "1;1;1.040;2,5;6;6;1;1;1\n"),
        ("gt.txt", '1,1,"1,040",2.5,6,6,1,1,1\n'),
        ("gt.txt", "1;1;1\u00a0040;2,5;6;6;1;1;1\n"),
    ],
)
def test_marks_for_thousands_are_refused(tmp_path, name, text):
    with pytest.raises(ValueError, match=r"1\D(xa0)?040"):
        atrxr.open_stack(BLANK, targets=write(tmp_path / name, text))


def test_names_match_however_their_accents_are_stored(tmp_path):
    labels = pd.DataFrame([{"file": "caf\u00e9.png", "x": 1, "y": 2, "w": 3, "h": 4}])
    stack = atrxr.open_stack(pictures(tmp_path, "cafe\u0301.png"), targets=labels)
    assert corners(stack) == [(0, 1, 2, 4, 6)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels/1.txt", "0 0.5 0.5 0.25 0.25 0.9\n26 0.1 0.1 0.1 0.1 0.5\n"),
        ("tracks.txt", "1,1,31,16,20,10,0.9,0,-1\n1,2,3,3,5,5,0.5,26,-1\n"),
    ],
)
def test_a_models_first_class_is_mots_first(tmp_path, name, text):
    truth = write(tmp_path / "gt/gt.txt", "1,1,31,16,20,10,1,1,1\n")
    stack = atrxr.open_stack(pictures(tmp_path / "img1", "1.png"), targets=truth)
    assert tally(stack, write(tmp_path / "run" / name, text)) == (1, 1, 1)


def test_an_ignored_label_is_neither_clutter_nor_background():
    frames = np.random.default_rng(0).integers(20, 60, (1, HEIGHT, WIDTH), "u1")
    frames[0, 10:18, 10:18] += 50
    frames[0, 8:20, 19:30] += 150
    truth = pd.DataFrame({"x": [10, 19], "y": [10, 8], "w": [8, 11], "h": [8, 12]})
    both, one = (
        atrxr.open_stack(frames, targets=truth.assign(ignore=[0, flag]), scales=3)
        for flag in (0, 1)
    )
    names = ["tir", "ks_statistic", "gtp_contrast", "chi2_connectivity", "cooccurrence_spread"]
    for name, values in atrxr.score(both, names).isel(target=[0]).items():
        xr.testing.assert_equal(values.variable, atrxr.score(one, name)[name].variable)
    candidates = [(12, 12, 1), (12, 25, 1), (30, 60, 1)]
    scores = atrxr.score(one, ["false_target_count", "candidate_precision"], candidates=candidates)
    assert (scores.false_target_count, scores.candidate_precision) == (1, 0.5)
    assert one.target_digest != atrxr.open_stack(frames, targets=truth[:1]).target_digest


def test_a_selection_may_hold_none_of_the_detections(tmp_path):
    for name in "ab":
        pictures(tmp_path, f"{name}/img1/1.png")
        write(tmp_path / f"{name}/gt/gt.txt", "1,1,31,16,20,10,1,1,1\n")
    tracks = write(tmp_path / "results/a.txt", "1,1,31,16,20,10,0.9,-1,-1,-1\n")
    named = write(tmp_path / "results/found.csv", "file,x,y,w,h\nz.png,1,1,5,5\n")
    folders = {name: tmp_path / name / "img1" for name in "ab"}
    truth = tmp_path / "*/gt/gt.txt"
    joined = atrxr.open_stack(list(folders.values()), targets=truth)
    sensors = atrxr.open_stack(folders, targets=truth)
    for whole, part in (joined, joined.isel(frame=[1])), (sensors, sensors.sel(sensor="b")):
        assert tally(whole, tracks) == (2, 1, 0)
        assert tally(part, tracks) == tally(part, named) == (1, 0, 0)
        with pytest.raises(ValueError, match="no label matches"):
            tally(whole, named)
