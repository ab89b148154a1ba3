"""The page's controls, worked without a browser."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bokeh.document import Document
from imagecodecs import imread

import atrxr
from atrxr.viewer.page import Page
from atrxr.viewer.timeline import COLUMNS, envelope

from .conftest import CLIP, NAME, STILLS

FIXTURES = Path(__file__).parents[1] / "fixtures"


@contextmanager
def opened(results, **options):
    with atrxr.view(results, **options) as viewer:
        page = Page(Document(), viewer._sights, "title", viewer.save)
        page._begin()
        page._find_classes()
        yield page


def pixels(page):
    return page.picture.pixels.data["value"][0]


def drawn(page, kind, column="left"):
    return [value for value in page.picture.layers[kind].data[column] if value == value]


@pytest.mark.parametrize("size", [1, 999, 1001, 54_321])
def test_the_envelope_keeps_each_runs_extremes(size):
    values = np.random.default_rng(size).normal(size=size)
    values[3::7] = np.nan
    runs = pd.Series(values).groupby(np.arange(size) // -(-size // COLUMNS))
    found = envelope(np.arange(size), values)
    assert found["x"].size <= COLUMNS
    assert found["low"].tolist() == runs.min().dropna().tolist()
    assert found["high"].tolist() == runs.max().dropna().tolist()


def test_a_still_has_its_counts_a_narrow_stretch_and_its_labels(archive):
    with opened(archive / "s.zarr") as page:
        assert page.timeline.track.frames.size == STILLS
        page.filter.value = "class car"
        assert page.position == 3 and drawn(page, "label") == [5, 40]
        assert np.array_equal(pixels(page), imread(archive / f"stills/{NAME}3.png"))
        red = page.picture.pixels.data["image"][0].view("u1")[:, ::4]
        assert np.allclose(red, (pixels(page) - 30_000) / 39 * 255, atol=0.51)
        assert drawn(page, "top regions", "x")
        page.regions.active = False
        assert not drawn(page, "top regions", "x")


def test_steps_and_jumps_through_clips_show_the_frames_of_a_plain_decode(archive):
    whole = atrxr.open_stack(archive / "clips").image[0].values
    with opened(archive / "s.zarr") as page:
        page.dims["sensor"].value = 1
        assert page.timeline.names.data["text"] == ["a.mp4", "b.mp4"]
        assert page.timeline.borders.data["x"].tolist() == [CLIP - 0.5]
        for frame in 37, 38, 39, 40, 41, 70, 69, 68, 5:
            page.number.value = frame
            assert np.array_equal(pixels(page), whole[frame])
        assert "a.mp4\nframe 5 of that file\ntime 0.500 s" in page.facts.text


def test_the_selection_is_the_csv_of_hardest_and_replaces_nothing(archive, tmp_path):
    store, output = archive / "s.zarr", tmp_path / "picks.csv"
    output.write_text("mine")
    atrxr.export(atrxr.hardest(store, 1, sensor="still", scale=5, p=99), tmp_path / "hardest.csv")
    with opened(store, output=output) as page:
        page.actions["save"]()
        assert page.status.text == "Not saved: no frame is selected"
        page.dims["scale"].value = page.dims["p"].value = 1
        for action in "hardest", "select", "save":
            page.actions[action]()
            assert page.listing.is_unsaved == (action == "select")
    assert output.read_text() == "mine"
    assert (tmp_path / "picks-2.csv").read_bytes() == (tmp_path / "hardest.csv").read_bytes()


def test_an_evaluation_shows_each_detectors_misses_and_false_alarms(archive, tmp_path):
    stack = atrxr.open_stack(archive / "stills", targets=archive / "boxes.csv")
    good = pd.read_csv(archive / "boxes.csv").assign(score=0.9)
    bad = good.assign(x=[10.5, 5, 22], score=[0.9, 0.9, 0.8])
    result = atrxr.evaluate(stack, {"good": good, "bad": bad}, threshold=0.5, resamples=0)
    atrxr.write(result, tmp_path / "e.zarr")
    with opened(tmp_path / "e.zarr", output=tmp_path / "picks.csv") as page:
        page.filter.value = "misses"
        assert not page.timeline.track.passing.any()
        page.dims["detector"].value = 1
        page.actions["hardest"]()
        kinds = "label", "missed label", "detection", "false alarm"
        assert [drawn(page, kind) for kind in kinds] == [[5], [40], [5], [22]]
        page.actions["select"](), page.actions["save"]()
    assert pd.read_csv(tmp_path / "picks.csv")[["frame", "misses"]].values.tolist() == [[3, 1]]


def test_a_stack_in_memory_with_masks_and_a_detectors_boxes():
    scene = atrxr.demo.scene(frames=2)
    stack = atrxr.open_stack(scene.images["lwir"], targets=scene.masks)
    found = pd.DataFrame({"frame": 1, "x": [3, 9], "y": 4, "w": 5, "h": 5, "score": [0.2, 0.7]})
    with opened(atrxr.score(stack, "m2"), stack=stack, detector=found, threshold=0.5) as page:
        page.go(1)
        assert drawn(page, "detection") == [9]
        columns = np.flatnonzero(np.any(scene.masks[1], axis=0))
        assert min(drawn(page, "labelled pixels", "x")) == columns[0]


def test_a_moved_source_leaves_the_scores_and_the_reason(archive, tmp_path):
    stills = shutil.copytree(archive / "stills", tmp_path / "stills")
    atrxr.write(atrxr.score(atrxr.open_stack(stills), "m2"), tmp_path / "s.zarr")
    (stills / f"{NAME}2.png").unlink()
    with opened(tmp_path / "s.zarr") as page:
        page.go(1), page.go(2)
        assert "moved or deleted" in page.facts.text and "m2" in page.facts.text
        assert np.isnan(pixels(page)).all()


def test_stores_of_format_1_and_unfinished_ones_open(tmp_path):
    with opened(FIXTURES / "format-1.zarr") as page:
        assert page.listing.choices == {"scale": [3, 5, 9], "p": [90, 95]}
        assert np.isfinite(page.timeline.track.values).all()
    shutil.unpack_archive(FIXTURES / "format-1-stopped.zip", tmp_path)
    with opened(tmp_path / "store", output=tmp_path / "picks.csv") as page:
        assert "unfinished" in page.doc.get_model_by_name("heading").text
        page.actions["select"](), page.actions["save"]()
        assert "unfinished" in page.status.text and not (tmp_path / "picks.csv").exists()


def test_cocos_results_find_their_frames_and_classes_by_the_stores_labels(archive, tmp_path):
    images = [{"id": 70 - n, "file_name": f"{NAME}{n}.png"} for n in range(STILLS)]
    box = {"image_id": 68, "category_id": 9, "bbox": [4.5, 6, 8, 8]}
    truth = {"images": images, "annotations": [box], "categories": [{"id": 9, "name": "boat"}]}
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "found.json").write_text(json.dumps([box | {"score": 0.75}]))
    stack = atrxr.open_stack(archive / "stills", targets=tmp_path / "truth.json")
    with opened(atrxr.score(stack, "m2"), detector=tmp_path / "found.json") as page:
        page.go(2)
        assert drawn(page, "detection") == [4.5]
        assert drawn(page, "detection", "text") == ["boat 0.75"]


def test_one_sensor_of_a_store_and_each_cell_of_a_swept_stack(archive):
    with opened(atrxr.store.open_finished(archive / "s.zarr").sel(sensor="still")) as page:
        page.go(3)
        assert drawn(page, "label") == [5, 40]
    swept = atrxr.imaging.degrade(atrxr.open_stack(archive / "stills"), sigma=[1, 50])
    with opened(atrxr.score(swept, "m2"), stack=swept) as page:
        page.dims["sigma"].value = 1
        assert np.array_equal(pixels(page), swept.image.sel(sigma=50)[0, page.position])
