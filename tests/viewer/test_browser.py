import numpy as np
import pandas as pd
import pytest
import xarray as xr

import atrxr

pytest.importorskip("selenium")

from selenium.webdriver import Keys

from .conftest import NAME
from .driving import HAS_CHROMIUM, Tab, chromium


@pytest.fixture(scope="module")
def browser():
    if not HAS_CHROMIUM:
        pytest.skip("needs chromium and chromedriver on the PATH")
    with chromium() as driver:
        yield driver


def test_step_filter_select_and_save(browser, archive, tmp_path, monkeypatch):
    monkeypatch.setenv("BOKEH_RESOURCES", "inline")
    with atrxr.view(archive / "s.zarr", output=tmp_path / "picks.csv") as viewer:
        tab = Tab(browser, viewer.url)
        tab.choose("show", f"class {NAME}")
        tab.shows(1)
        assert tab.get("[data('label', 'left'), data('label', 'text')]") == [[10.5], [NAME]]
        assert NAME in tab.get("view('facts').shadow_el.querySelector('pre').textContent")
        assert not tab.get("view('facts').shadow_el.querySelector('img')")
        tab.key("s")
        tab.says("status", "1 selected")
        tab.choose("show", "all frames")
        tab.says("status", "4 of 4")
        tab.key(Keys.RIGHT)
        tab.shows(2)
        tab.press("next")
        tab.shows(3)
        tab.press("select")
        tab.press("save")
        tab.says("status", "Saved 2")
        loaded = tab.get("performance.getEntriesByType('resource').map((each) => each.name)")
        assert loaded and all(url.startswith(viewer.url) for url in loaded)
    assert pd.read_csv(tmp_path / "picks.csv").file.tolist() == [f"'{NAME}{n}.png" for n in (1, 3)]


def test_one_hard_frame_among_many_can_be_seen_clicked_and_boxed(browser):
    values = np.random.default_rng(0).random((1, 200_000)) / 4
    values[0, [31_234, 123_456, 123_457]] = 1, 0.7, 0.6
    coords = {"sensor": ["lwir"], "frame": np.arange(values.size)}
    with atrxr.view(xr.DataArray(values, coords, attrs={"higher_is": "harder"})) as viewer:
        tab = Tab(browser, viewer.url)
        tab.shows(31_234)
        assert 0.7 in (highs := tab.get("data('passing', 'high')")) and 0.6 not in highs
        tab.click((31_234, 1), (123_456, 0.7))  # in quick succession
        tab.shows(123_456)
        tab.box((100_000, 0.9), (150_000, 0.5))
        tab.says("status", "2 selected")
        assert viewer.picks.frame.values.tolist() == [123_456, 123_457]
        tab.wheel(123_456, 0.4, 2)
        tab.until("data('passing', 'x')[0] > 50000 && data('passing', 'x').length > 500")
