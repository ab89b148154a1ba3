"""Headless Chromium, and the viewer's page as a user works it."""

import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait

MODELS = """
const model = (name) => Bokeh.documents[0].get_model_by_name(name);
const view = (name) => Bokeh.index.find_one(model(name));
const data = (name, column) => [...model(name).data[column]];
"""
HAS_CHROMIUM = bool(shutil.which("chromium") and shutil.which("chromedriver"))


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync window-size=1300,1200"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class Tab:
    """Scripts may use `model`, `view` and `data`, which take the name of a Bokeh model."""

    def __init__(self, browser, url):
        self.browser = browser
        browser.get(url)
        self.until("window.Bokeh?.documents[0]?.is_idle")

    def get(self, expression, *arguments):
        return self.browser.execute_script(f"{MODELS} return {expression}", *arguments)

    def until(self, expression, *arguments):
        wait = WebDriverWait(self.browser, 30, poll_frequency=0.03)
        return wait.until(lambda _: self.get(expression, *arguments), expression)

    def says(self, name, words):
        self.until("model(arguments[0]).text.includes(arguments[1])", name, words)

    def shows(self, frame):
        self.until("model('facts').text.startsWith(arguments[0])", f"frame {frame} of")

    def press(self, name):
        self.get("view(arguments[0]).shadow_el.querySelector('button')", name).click()

    def key(self, key):
        webdriver.ActionChains(self.browser, 0).send_keys(key).perform()

    def choose(self, menu, text):
        option = "[...view(arguments[0]).input_el.options].find((o) => o.text == arguments[1])"
        self.until(option, f"menu {menu}", text).click()

    def place(self, x, y):
        """Where a point of the timeline is in the window."""
        scales = "[v.frame.x_scale.compute(arguments[0]), v.frame.y_scale.compute(arguments[1])]"
        found = f"((v) => [v.el.getBoundingClientRect(), ...{scales}])(view('timeline'))"
        corner, left, top = self.get(found, x, y)
        return round(corner["x"] + left), round(corner["y"] + top)

    def click(self, *points):
        mouse = ActionBuilder(self.browser, duration=0)
        for point in points:
            mouse.pointer_action.move_to_location(*self.place(*point)).click()
        mouse.perform()

    def wheel(self, x, y, turns):
        actions = webdriver.ActionChains(self.browser, 0)
        for _ in range(turns):
            actions.scroll_from_origin(ScrollOrigin.from_viewport(*self.place(x, y)), 0, -400)
        actions.perform()

    def box(self, start, end):
        tool = "model('timeline').toolbar.tools.find((t) => t.type == 'BoxSelectTool')"
        self.get(f"{tool}.active = true")
        mouse = ActionBuilder(self.browser, duration=30)
        pointer = mouse.pointer_action.move_to_location(*self.place(*start)).pointer_down()
        pointer.move_by(6, 6).move_to_location(*self.place(*end)).pointer_up()
        mouse.perform()
