import os
import re
import shutil

import numpy as np
import pytest
import xarray as xr
from imagecodecs import imwrite

import atrxr

from ..frames import clutter

HOSTILE = "<img src=x onerror=alert(1)> &amp; \"$x_$'"


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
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
    assert len(widths) == 1 + 2 + 2
    assert min(widths) > 500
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
    assert (text.count("<img "), text.count("has changed")) == (3, 2)
    (tmp_path / "frames").rename(tmp_path / "moved")
    text = page(store, tmp_path / "report.html")  # and a report replaces a report
    assert (text.count("<img "), text.count("No picture"), text.count("<figcaption")) == (1, 4, 4)


def test_frames_read_another_way_are_drawn_only_from_their_stack(tmp_path):
    imwrite(tmp_path / "a.png", clutter())
    ds = atrxr.open_stack(tmp_path / "a.png").isel(x=slice(20, None))
    assert "no longer gives these scores" in page(atrxr.score(ds), tmp_path / "a.html")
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
    assert re.findall("<td>(.*)</td>", overview)[1:] == ["5", "2", "1"]
