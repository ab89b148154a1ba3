"""The quick ways of reading labels give what the general ways give."""

import json
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import atrxr
from atrxr.io import read_boxes
from atrxr.io.labels.formats import coco, json_lists


def results(count):
    rng = np.random.default_rng(0)
    return [
        {
            "score": rng.random(),
            "image_id": int(rng.integers(-2, 70_000)),
            "bbox": [*rng.uniform(0, 99, 3), 7],
            "category_id": int(rng.integers(300)),
        }
        for _ in range(count)
    ]


def rows(entries):
    return coco.read(BytesIO(json.dumps(entries).encode()), True).rows


@pytest.mark.parametrize("count", [1, 15, 16, 200])
def test_plain_results_equal_those_with_a_further_key(count, monkeypatch):
    monkeypatch.setattr(json_lists, "PIECE", 4000)
    plain = results(count)
    further = rows([*plain[:-1], plain[-1] | {"note": 1}])
    pd.testing.assert_frame_equal(rows(plain), further, check_like=True, check_exact=True)
    assert further["score"].tolist() == [entry["score"] for entry in plain]


@pytest.mark.parametrize("image", [2**53 + 1, "1.10", "007", "1e3"])
def test_an_id_is_not_rounded_or_respelled(image):
    assert rows([results(1)[0] | {"image_id": image}])["image_id"][0] == str(image)


@pytest.mark.parametrize("start", ["", "\n# a comment\n"])
def test_a_fault_in_a_yolo_folder_is_found_by_file_and_line(tmp_path, start):
    for name, text in {"0": "", "1": "0 .5 .5 .1 .1\n\n", "2": "0 .5 .5 .1 .1\n0 9 9 9 9"}.items():
        (tmp_path / f"{name}.pgm").write_bytes(b"P5 4 4 255 " + bytes(16))
        (tmp_path / f"{name}.txt").write_text(start + text)
    with pytest.raises(ValueError, match=rf"2\.txt: line {4 if start else 2} is not YOLO"):
        read_boxes(tmp_path / "*.txt", atrxr.open_stack(tmp_path / "*.pgm"))
