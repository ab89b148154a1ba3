"""A model's class numbers lead back to the labels that it was trained on, or are refused."""

from itertools import combinations

import pandas as pd
import pytest
import yaml

import atrxr
from atrxr.io.labels import detections
from atrxr.io.labels.classes import COCO_IDS, Classes, join

from ..io.labelling import coco, pictures, write

NAMES = "van", "boat", "kite"
BOX = [30, 15, 20, 10]


def labelled(folder, ids):
    notes = [{"image_id": 9, "bbox": BOX, "category_id": number} for number in ids]
    truth = write(folder / "truth.json", coco({9: "bay.png"}, notes, zip(ids, NAMES, strict=True)))
    return atrxr.open_stack(pictures(folder / "images", "bay.png"), targets=truth)


def saved(folder, form, numbers):
    """As Ultralytics saves predictions of these classes of a model."""
    if form == "text":
        lines = "".join(f"{number} 0.5 0.5 0.25 0.25 0.9\n" for number in numbers)
        return write(folder / "labels/bay.txt", lines).parent
    entry = {"image_id": "bay", "file_name": "bay.png", "bbox": BOX, "score": 0.9}
    return write(folder / "predictions.json", [entry | {"category_id": n + 1} for n in numbers])


def classes(path, stack):
    return detections.read(path, stack, "found", by_class=True)["class"].tolist()


def joined(table, numbers, first):
    found = Classes(tuple(str(number + first) for number in numbers), first=first)
    return [*join(found, Classes(table=table), "found").values()]


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("ids", [(0, 1, 2), (1, 2, 3), (1, 3, 7), (0, 2, 5), (11, 20, 300)])
def test_a_model_that_was_trained_on_an_export(tmp_path, ids, form):
    stack = labelled(tmp_path, ids)
    atrxr.export(stack, out := tmp_path / "set/of/frames", format="yolo")
    numbers = [int(line.split()[0]) for line in next(out.glob("labels/*")).read_text().splitlines()]
    names = yaml.safe_load((out / "data.yaml").read_text())["names"]
    assert [names[number] for number in numbers] == [*NAMES]
    run = tmp_path / "runs/detect/val"
    assert classes(saved(run, form, numbers), stack) == [*NAMES]
    if ids in ((1, 3, 7), (0, 2, 5)):  # 2 is the third class, or the second if gaps are kept
        with pytest.raises(ValueError, match=r"may be '(boat|kite)' or '(boat|kite)'.*data\.yaml"):
            classes(saved(run, form, [0, 2]), stack)
        write(run / "data.yaml", (out / "data.yaml").read_text())
    for number, name in zip(numbers, NAMES, strict=True):
        assert classes(saved(run, form, [number]), stack) == [name]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("ids", [(1, 2, 3), (2, 3, 4), (1, 3, 7), (1, 17, 18), (5, 40, 300)])
def test_whichever_classes_are_never_predicted_none_is_mistaken(ids, first):
    table = dict(zip(ids, NAMES, strict=True))
    ways = [range(3), [number - 1 for number in ids]]
    ways += [[COCO_IDS.index(number) for number in ids]] if max(ids) <= 90 else []
    for way in ways:
        assert joined(table, way, first) == [*NAMES]
        for some in (*combinations(range(3), 1), *combinations(range(3), 2)):
            try:
                got = joined(table, [way[i] for i in some], first)
            except ValueError as error:
                got = str(error)
            assert got == [NAMES[i] for i in some] or ("may be" in got and ids != (1, 2, 3))


def test_a_pretrained_model_counts_cocos_own_classes():
    table = {number: f"id {number}" for number in COCO_IDS}
    assert joined(table, [0, 15], first=0) == ["id 1", "id 17"]
    assert joined(table, [0, 89], first=1) == ["id 1", "id 90"]


def test_a_list_of_80_classes_does_not_rename_cocos_own_ids(tmp_path):
    table, name = [(number, f"id {number}") for number in COCO_IDS], "000000000009.png"
    note = {"image_id": 9, "bbox": BOX, "category_id": 1}
    truth = write(tmp_path / "truth.json", coco({9: name}, [note], table))
    stack = atrxr.open_stack(pictures(tmp_path / "images", name), targets=truth)
    write(tmp_path / "run/classes.txt", "\n".join(kind for _, kind in table))

    def found(*ids):
        entries = [note | {"file_name": name, "score": 0.9, "category_id": n} for n in ids]
        return classes(write(tmp_path / "run/predictions.json", entries), stack)

    assert found(1, 3) == ["id 1", "id 3"]
    assert found(12, 17) == ["id 13", "id 18"]  # COCO has no 12
    assert found(17, 90) == ["id 17", "id 90"]
    with pytest.raises(ValueError, match="may be 'id 18' or 'id 17'"):
        found(1, 17)


def test_a_table_that_counts_from_0_against_ids_from_1_is_refused(tmp_path):
    stack, table = labelled(tmp_path, (1, 2, 3)), pd.DataFrame([BOX] * 2, columns=[*"xywh"])
    with pytest.raises(ValueError, match="class 0 of found may be 'van' or"):
        classes(table.assign(label=[0, 1]), stack)
    assert classes(table.assign(label=[0, 3]), stack) == ["0", "kite"]


def test_ultralytics_json_against_a_table_of_numbers_from_0():
    found, labels = Classes(("1", "2"), first=1), Classes(("0", "1"))
    assert join(found, labels, "found") == {"1": "0", "2": "1"}


@pytest.mark.parametrize("title", ["harbour", "boat"])
def test_roboflows_title_is_no_class_even_if_it_names_one(tmp_path, title):
    notes = [{"image_id": 9, "bbox": BOX, "category_id": number} for number in (1, 2, 3)]
    labels = coco({9: "bay.png"}, notes, enumerate((title, *NAMES)))
    for category in labels["categories"]:
        category["supercategory"] = title if category["id"] else "none"
    truth = write(tmp_path / "truth.json", labels)
    stack = atrxr.open_stack(pictures(tmp_path / "images", "bay.png"), targets=truth)
    joined = join(Classes(("0", "1"), first=0), Classes.of(stack), "the model")
    assert joined == {"0": "van", "1": "boat"}
