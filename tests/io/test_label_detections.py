"""Reading a detector's boxes: long files, and those that are wrong."""

import io
import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import atrxr
from atrxr.io import read_boxes
from atrxr.io.labels import columns, detections
from atrxr.io.labels.formats import coco as coco_format
from atrxr.io.labels.formats import json_lists

from .labelling import coco, pictures, tally, write

BOX = [10, 10, 8, 6]
NAMES = {5: "a.png", 6: "b.png", 7: "c.png"}


@pytest.fixture
def stack(tmp_path):
    notes = [{"image_id": number, "bbox": BOX} for number in NAMES]
    truth = write(tmp_path / "truth.json", coco(NAMES, notes))
    return atrxr.open_stack(pictures(tmp_path / "images", *NAMES.values()), targets=truth)


def result(image=5, **more):
    return {"image_id": image, "category_id": 1, "bbox": BOX, "score": 0.5} | more


def judged(path, stack):
    return detections.read(path, stack, "found", by_class=True, strict=True)


EXTRAS = st.fixed_dictionaries(
    {},
    optional={
        "note": st.sampled_from(['}, {"', "é}]", math.nan, [{"a": 1}, {"b": -math.inf}]]),
        "area": st.floats(1, 9),
        "iscrowd": st.sampled_from([0, 1, True, "1"]),
        "track_id": st.integers(0, 3),
        "score": st.sampled_from([1, 0.25, "0.75"]),
        "image_id": st.sampled_from([7, 7.0, "7", 2**70]),
    },
)


@given(
    st.lists(EXTRAS, max_size=12), st.integers(4, 300), st.sampled_from([None, 1]), st.booleans()
)
def test_a_list_is_the_same_wherever_it_is_cut(extras, piece, indent, is_wrapped):
    notes = [result(n, bbox=[n, 1, 2, 3]) | extra for n, extra in enumerate(extras)]
    text = json.dumps({"annotations": notes} if is_wrapped else notes, indent=indent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_lists, "PIECE", piece)
        rows = coco_format.read(io.BytesIO(text.encode("utf-8-sig")), True).rows
    assert list(rows["left"]) == list(range(len(notes)))
    assert list(rows["image_id"]) == [str(int(note["image_id"])) for note in notes]
    for column, key, kind, blank in [
        ("score", "score", float, np.nan),
        ("area", "area", float, np.nan),
        ("crowd", "iscrowd", int, 0),
        ("track", "track_id", str, ""),
    ]:
        expected = [kind(note.get(key, blank)) for note in notes]
        np.testing.assert_equal(list(rows.get(column, [blank] * len(notes))), expected)


@given(st.lists(st.integers(0, 4)), st.lists(st.integers(0, 5), max_size=7))
def test_rows_are_put_on_frames_as_by_a_join(codes, linked):
    rows = pd.DataFrame({"row": range(len(codes))})
    found = columns.on_frames(
        rows, np.array(codes, int), np.array(linked, int), np.arange(len(linked))
    )
    homes = [[at for at, each in enumerate(linked) if each == code] or [-1] for code in codes]
    assert found.values.tolist() == [[row, at] for row, own in enumerate(homes) for at in own]


@pytest.mark.parametrize("score", ["high", math.nan, None, math.inf, "inf", "nan", True, [1]])
def test_a_score_is_a_finite_number(tmp_path, stack, score):
    path = write(tmp_path / "found.json", [result()] * 3000 + [result(score=score)])
    with pytest.raises(ValueError, match=r"found\.json: the score of entry 3001 is not a finite"):
        judged(path, stack)
    table = pd.DataFrame([["a.png", *BOX, score]], columns=["file", *"xywh", "score"])
    table.to_csv(tmp_path / "found.csv", index=False)
    with pytest.raises(ValueError, match=r"found\.csv: .*score.* a number"):
        judged(tmp_path / "found.csv", stack)
    with pytest.raises(ValueError, match=r"score.* a number"):
        judged(table, stack)


@pytest.mark.parametrize("end", [0, 1, 30, -1, -2])
def test_a_file_that_is_cut_short(tmp_path, stack, end):
    path = write(tmp_path / "found.json", json.dumps([result()] * 3000)[:end])
    with pytest.raises(ValueError, match=r"found\.json: it is cut short"):
        judged(path, stack)


@pytest.mark.parametrize("box", [[1, 2, 3], [1, 2, 3, 4, 5], [1, None, 3, 4], [1, 2, -3, 4]])
@pytest.mark.parametrize("before", [0, 20, 3000])
def test_a_box_is_four_numbers(tmp_path, stack, box, before):
    path = write(tmp_path / "found.json", [result()] * before + [result(bbox=box)])
    with pytest.raises(ValueError, match=f"the bbox .*of entry {before + 1} is not|more than four"):
        judged(path, stack)


def test_damage_is_told_by_its_place(tmp_path, stack):
    text = json.dumps([result()] * 9000)
    at = text.index("{", len(text) // 2)
    with pytest.raises(ValueError, match=f"byte {at}\\b"):
        judged(write(tmp_path / "found.json", f"{text[:at]}?{text[at:]}"), stack)


def test_the_truth_is_no_detector(tmp_path, stack):
    with pytest.raises(ValueError, match=r"is a ground truth.*targets="):
        judged(tmp_path / "truth.json", stack)
    assert len(judged(write(tmp_path / "scored.json", coco(NAMES, [result()])), stack)) == 1


@pytest.mark.parametrize(
    ("files", "stray"),
    [
        ({"r.json": [result(5), result(99)]}, "the image id 99"),
        ({"r.csv": "file,x,y,w,h,conf\na.png,1,2,3,4,.5\nz.png,1,2,3,4,.5"}, r"z\.png"),
        ({"r.csv": "frame,x,y,w,h,conf\n0,1,2,3,4,.5\n3,1,2,3,4,.5"}, "frame 3"),
        ({"a.txt": "0 .5 .5 .1 .1 .9", "z.txt": "0 .5 .5 .1 .1 .9", "notes.txt": "hi"}, r"z\.txt"),
    ],
)
def test_detections_of_unknown_frames_are_refused_but_on_a_selection(tmp_path, stack, files, stray):
    for name, content in files.items():
        write(tmp_path / "run" / name, content)
    with pytest.raises(
        ValueError, match=f"for 1 frames that are not in the stack, such as {stray}"
    ):
        judged(tmp_path / "run", stack)
    assert len(judged(tmp_path / "run", stack.isel(frame=[0, 1]))) == 1
    assert len(judged(read_boxes(tmp_path / "run", stack), stack)) == 1


def test_detections_of_labelled_pictures_that_were_not_opened_are_left_out(tmp_path, stack):
    part = atrxr.open_stack(tmp_path / "images/[ab].png", targets=tmp_path / "truth.json")
    assert len(judged(write(tmp_path / "found.json", list(map(result, NAMES))), part)) == 2


def test_a_detector_may_find_nothing(tmp_path, stack):
    (pictures(tmp_path / "run", *NAMES.values()) / "labels").mkdir()
    nothing = write(tmp_path / "none.json", []), write(tmp_path / "none.csv", "file,x,y,w,h,score")
    for path in *nothing, tmp_path / "run", tmp_path / "run/labels":
        assert tally(stack, path) == (3, 0, 0)
    (tmp_path / "other").mkdir()
    with pytest.raises(FileNotFoundError):
        judged(tmp_path / "other", stack)


def test_spellings_of_a_class_are_one_class(tmp_path, stack):
    lines = [f"a.png,1,2,3,4,{name}" for name in ("Boat", "boat ", "BOAT", "boat", "buoy")]
    table = write(tmp_path / "a.csv", "\n".join(["file,x,y,w,h,class", *lines]))
    boats = atrxr.open_stack(tmp_path / "images", targets=table, classes="boat")
    assert boats.target_class[0, 0].values.tolist() == ["boat"] * 4
    notes = [{"image_id": 5, "bbox": BOX, "category_id": kind} for kind in (1, 1, 2)]
    truth = write(tmp_path / "a.json", coco(NAMES, notes, [(1, "Boat"), (2, " boat")]))
    assert read_boxes(truth, stack).attrs["categories"] == {1: "Boat", 2: "Boat"}


def test_lines_of_a_table_keep_their_numbers(tmp_path, stack):
    head = "file,x,y,w,h"
    lines = ["Trial", head, "a.png,1,2,3,4,,", "", "# a, b", head, *["b.png,1,2,3,4"] * 200, ",,,,"]
    assert len(read_boxes(write(tmp_path / "a.csv", "\r\n".join(lines)), stack)) == 201
    faults = {"1,2,3,x": ": h is 'x'", "1,2,3,4,5": " has more", "1,2,3,4,5,6,7,8,9": " has more"}
    for last, fault in faults.items():
        with pytest.raises(ValueError, match=f"line 208{fault}"):
            read_boxes(write(tmp_path / "a.csv", "\n".join([*lines, f"c.png,{last}"])), stack)
