import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from imagecodecs import imwrite

import atrxr
from atrxr.plot.reporting.fetching import Frames
from atrxr.plot.reporting.words import in_words

from ..frames import clutter

HOSTILE = "<img src=x onerror=alert(1)> &amp; \"$x_$'"


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("selenium")
    from ..viewer.driving import HAS_CHROMIUM, chromium

    if not HAS_CHROMIUM:
        pytest.skip("needs chromium and chromedriver on the PATH")
    with chromium() as driver:
        yield driver


@pytest.fixture
def store(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for seed in range(2):
        imwrite(folder / f"{HOSTILE}{seed}.png", clutter(seed))
    (folder / f"{HOSTILE}broken.png").write_bytes(b"no image")
    reading = {"on_error": "skip", "black_hot": True, "ignore": [(0, 0, 9, 30)], "scales": (3, 5)}
    path = tmp_path / "s.zarr"
    atrxr.store.score_archive({HOSTILE: folder}, path, reading=reading, nested=True, p=[90, 99])
    return path


def page(scores, path, **options):
    atrxr.report(scores, path, **options)
    return path.read_text("utf-8")


def test_in_a_browser_pictures_load_from_the_page_and_names_stay_text(browser, store, tmp_path):
    atrxr.report(store, tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
    assert len(widths) >= 2 + 4 * 2  # the charts, and each frame with a close-up
    assert min(widths) >= 40
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    text = browser.execute_script("return document.body.innerText")
    for part in (
        f"Sensor {HOSTILE}",
        f"{HOSTILE}1.png",
        f"{HOSTILE}broken.png",
        "black_hot",
        "p = 99",
    ):
        assert part in text


def test_changed_and_moved_sources_get_no_picture(store, tmp_path):
    first = tmp_path / "frames" / f"{HOSTILE}0.png"
    imwrite(first, clutter(7))
    text = page(store, tmp_path / "report.html")
    assert (text.count('"card"'), text.count("has changed")) == (2, 2)
    (tmp_path / "frames").rename(tmp_path / "moved")
    text = page(store, tmp_path / "report.html")  # and a report replaces a report
    assert (text.count('"card"'), text.count("been moved"), text.count("<figcaption")) == (0, 4, 4)


def test_frames_of_several_sizes_are_read_together_as_each_is_alone(tmp_path):
    images = [clutter(0)[:40, :60], clutter(1)[:50, :30], clutter(2)[:20, :20]]
    for number, image in enumerate(images):
        imwrite(tmp_path / f"{number}.png", image)
    boxes = pd.DataFrame({"frame": [0, 1], "x": 3, "y": 4, "w": 5, "h": 6, "class": ["a", "b"]})
    ds = atrxr.open_stack(tmp_path, targets=boxes, scales=3)
    scores = atrxr.score(ds, "m2")
    rows = [scores.isel(sensor=0, frame=frame) for frame in (2, 0, 1, 0)]
    shown = Frames(scores, ds, None, True).shown(rows)
    assert [shown[frame].classes.tolist() for frame in range(3)] == [["a"], ["b"], [""]]
    for frame, image in enumerate(images):
        np.testing.assert_array_equal(shown[frame].view.gray, image)


def test_frames_read_another_way_are_drawn_only_from_their_stack(tmp_path):
    imwrite(tmp_path / "a.png", clutter())
    ds = atrxr.open_stack(tmp_path / "a.png").isel(x=slice(20, None))
    assert "cropped or changed" in page(atrxr.score(ds), tmp_path / "a.html")
    unnoted = atrxr.score(ds)
    del unnoted.attrs["opening"]  # as in a store of an earlier version
    assert "no longer gives these scores" in page(unnoted, tmp_path / "a.html")
    assert "No picture" not in page(atrxr.score(ds), tmp_path / "a.html", stack=ds)


def test_maps_constant_frames_and_unequal_sensors(tmp_path):
    ds = atrxr.open_stack(
        {"a": np.stack([clutter(), clutter(1)]), "flat": np.zeros((40, 40), "u1")}, scales=3
    )
    text = page(atrxr.score(ds, window=32), tmp_path / "a.html")
    assert "mean over window_y, window_x" in text
    assert "No frame has a score" in text
    with pytest.raises(ValueError, match="needs what score writes"):
        atrxr.report(atrxr.segment(ds), tmp_path / "b.html")


def test_a_million_frames_make_a_small_page(tmp_path):
    values = np.random.default_rng(0).random((1, 10**6, 3))
    about = ("sensor", "frame", "scale"), values, {"higher_is": "easier"}
    coords = {"sensor": ["a"], "frame": np.arange(10**6), "scale": [3, 5, 9]}
    text = page(xr.Dataset({"m2": about}, coords), tmp_path / "a.html")
    assert f"Frame {values[0, :, 0].argmin()}, m2" in text
    assert len(text) < 10**6


def test_empty_and_defective_frames_are_counted(tmp_path):
    scene = atrxr.demo.scene(frames=3).images["lwir"]
    scene[0, 5, 5] = 60_000
    noise = np.random.default_rng(0).normal(6900, 4, (2, *scene.shape[1:])).astype(scene.dtype)
    scores = atrxr.score(np.concatenate([scene, noise]), ["presence", "n_defects"])
    overview = page(scores, tmp_path / "report.html").split("</table>")[0]
    assert re.findall("<td>(.*)</td>", overview)[1:4] == ["5", "2", "1"]


def spot_clips(folder, clips=3, frames=4):
    """Clips of one warm spot, at a place that is not the frame's centre, and their labels."""
    y, x = np.mgrid[:64, :96]
    spot = 120 * np.exp(-((y - 20) ** 2 + (x - 70) ** 2) / 8)
    names = [f"{HOSTILE}{n}.npy" for n in range(clips)]
    for seed, name in enumerate(names):
        noise = np.random.default_rng(seed).normal(60, 2 + 4 * seed, (frames, 64, 96))
        np.save(folder / name, (noise + spot).clip(0, 255).astype("u1"))
    rows = [(name, n, 66, 16, 9, 9, HOSTILE[:20]) for name in names for n in range(frames)]
    return pd.DataFrame(rows, columns=["file", "frame", "x", "y", "w", "h", "class"])


def test_labels_and_the_likely_target_are_drawn_on_the_spot(browser, tmp_path):
    spot_clips(tmp_path).to_csv(tmp_path / "boxes.csv", index=False)
    ds = atrxr.open_stack(tmp_path / "*.npy", targets=tmp_path / "boxes.csv", scales=3)
    atrxr.write(atrxr.score(ds, "clutter"), tmp_path / "s.zarr")
    atrxr.report(tmp_path / "s.zarr", tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    centres = browser.execute_script("""
        const shot = document.querySelector('.card > .shot');
        const all = shot.querySelector('img').getBoundingClientRect();
        return ['rect.label', 'rect.likely'].map(kind => {
            const box = shot.querySelector(kind).getBoundingClientRect();
            return [(box.x + box.width / 2 - all.x) / all.width * 96,
                    (box.y + box.height / 2 - all.y) / all.height * 64];
        })""")
    np.testing.assert_allclose(centres, [[70.5, 20.5]] * 2, atol=1)
    text = browser.execute_script("return document.body.innerText")
    assert f"The likely target is the labelled {HOSTILE[:20]}." in text
    clips = text.partition("Clips, hardest first")[2]
    assert clips.index(f"{HOSTILE}2.npy") < clips.index(f"{HOSTILE}0.npy")


def test_an_evaluation_shows_each_detectors_errors_from_different_clips(browser, tmp_path):
    boxes = spot_clips(tmp_path, frames=6)
    ds = atrxr.open_stack(tmp_path / "*.npy", targets=boxes)
    found = {HOSTILE: boxes.assign(x=10, score=0.75), "sharp": boxes.assign(score=0.9)}
    atrxr.write(atrxr.evaluate(ds, found, threshold=0.5, resamples=20), tmp_path / "r.zarr")
    atrxr.report(tmp_path / "r.zarr", tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())
    text = browser.execute_script("return document.body.innerText")
    assert f"{HOSTILE} finds 0% of 18 targets, with 1 false alarms a frame" in text
    assert "sharp finds 100% of 18" in text and "No picture" not in text
    misses, alarms = browser.execute_script(
        "return [...document.querySelectorAll('.crops')].map(e => e.innerText)"
    )
    assert misses.count("9×9 px, not detected") == alarms.count("score 0.75, nothing is") == 12
    for gallery in misses, alarms:
        assert sorted(re.findall(r"(\d)\.npy", gallery)[:3]) == ["0", "1", "2"]


def test_masks_are_outlined_in_the_report_of_a_response(tmp_path):
    spot_clips(tmp_path, 1, 2)
    masks = np.zeros((2, 64, 96), bool)
    masks[:, 40:44, 10:15] = True
    ds = atrxr.open_stack(tmp_path / "*.npy", targets=masks)
    result = atrxr.evaluate(ds, lambda frame: frame > 120, resamples=0)
    text = page(result, tmp_path / "a.html", stack=ds)
    assert "Misses: 2" in text and "False alarms: 2" in text and '<path d="M9.5 39.5l' in text


def test_ten_thousand_clips_of_large_noise_make_a_small_page(tmp_path):
    names = np.repeat([f"/flights/{'$x' * 200}{n}.mp4" for n in range(10_000)], 3).astype(object)
    values = np.random.default_rng(0).random((1, names.size))
    coords = {"source": names, "source_frame": np.arange(names.size) % 3}
    coords = {name: (("sensor", "frame"), each[None]) for name, each in coords.items()}
    scores = xr.Dataset(
        {"risk": (("sensor", "frame"), values, {"higher_is": "harder"})},
        coords | {"sensor": ["sensor0"], "frame": np.arange(names.size)},
    )
    noise = np.random.default_rng(0).integers(0, 256, (640, 640), "u1")
    stack = atrxr.open_stack(noise).isel(frame=0, drop=True)
    text = page(scores, tmp_path / "a.html", stack=stack)
    assert "Of 10,000 clips, only the hardest are named" in text
    assert text.count('"card"') == 8 and len(text) < 10**7 / 4  # a page has up to 32


def test_scores_in_words():
    assert in_words("difficulty", 0.5) == "about 15 false alarms"
    assert in_words("difficulty", 0.16) == "about 1 false alarm"
    assert in_words("m1", 0.25) == "4 target-like regions"
    assert in_words("difficulty", np.nan) == in_words("clutter", 3) == ""


def test_a_selection_of_an_evaluation_has_its_own_figures(tmp_path):
    boxes = spot_clips(tmp_path, 1)
    ds = atrxr.open_stack(tmp_path / "*.npy", targets=boxes)
    result = atrxr.evaluate(ds, boxes[:3].assign(score=0.9), resamples=0)
    assert "finds 50% of 2 targets" in page(
        result.isel(sensor=0, frame=[2, 3]), tmp_path / "a.html"
    )
