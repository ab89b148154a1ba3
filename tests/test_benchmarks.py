"""The benchmarks leave out no public name, their trials can fail, and their page is renewed."""

import inspect
import re
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import atrxr
from atrxr.cli import main
from atrxr.learning.envelope import Envelope
from atrxr.learning.model import Model
from benchmarks import _page, _running
from benchmarks.growth.cases import COMMANDS, FUNCTIONS
from benchmarks.harness import MissingDataError, Row, peak_of

from .test_public import NAMES


def test_an_area_replaces_only_its_own_section(tmp_path, monkeypatch):
    monkeypatch.setattr(_page, "PAGE", page := tmp_path / "benchmarks.md")
    page.write_text(_page.HEADING, "utf-8")
    _page.renew("results", [Row("Export", 2.5, "×", "1 s against 2.5 s", at_least=77)])
    _page.renew("roc", [Row("Old", 1)])
    _page.renew("roc", [Row("New", 1234.5, "MB")])
    rows = [line for line in page.read_text("utf-8").splitlines() if line.startswith("| ")]
    assert [row for row in rows if "What" not in row] == [
        "| New | 1,234 MB |  |",
        "| Export | 2.5 × | 1 s against 2.5 s |",
    ]


# The public names that `growth` leaves to another area, and those that nothing times, with why.
ELSEWHERE = {
    "results": "hardest balanced",
    "scale": "open_stack write",
    "reading": "read_boxes",
    "roc": "sweep",
    "shapes": "segment regions similarity_cdf metric_map metric_table validate respond predict "
    "count_detections measured_difficulty matched_search clutter_covariance implant",
}
COMMANDS_ELSEWHERE = {"viewing": "view"}
UNTIMED = {
    "it shares the code of one that is timed": "easiest segment_archive gtp",
    "it only registers a function": "metric feature",
    "it works on a summary, whose size is not the archive's": "describe empirical_roc p_d_at "
    "ranking Camera.parameters",
    "it makes the demo's inputs": "scene write_archive sweep_figure",
    "it draws one frame, or the values that it is given": "against_scale detectability_chart "
    "distribution frame over_time roc_curves roc_family search_sketch similarity_map "
    "similarity_tail tradeoff_map",
    "it is a formula, or works on one window": " ".join(atrxr.roc.__all__),
    "it is a step of `predict`, `save` or `load_model`, or of `fit`": "Model.calls Envelope.fit "
    "Envelope.to_dict Envelope.from_dict",
}
UNTIMED_COMMANDS = {
    "it is one call of a function that is timed": "detect report segment sweep validate",
    "it takes no archive, or reads no values": "compile demo info metrics",
}


def words(table):
    return {word for text in table.values() for word in text.split()}


def test_each_public_name_has_a_benchmark_or_a_reason():
    names = {function.__name__ for function in NAMES}
    for kind in Model, Envelope, atrxr.imaging.Camera:
        methods = (name for name, _ in inspect.getmembers(kind, callable) if name[0] != "_")
        names |= {f"{kind.__name__}.{name}" for name in methods}
    timed = {re.sub(r"^[a-z]+\.", "", re.split("[ ,]", name)[0]) for name in FUNCTIONS}
    assert names - timed - words(ELSEWHERE) - words(UNTIMED) == set()

    commands = set(main.list_commands(None)) - {line.split()[0] for line in COMMANDS}
    assert commands - words(COMMANDS_ELSEWHERE) - words(UNTIMED_COMMANDS) == set()

    for area, text in [*ELSEWHERE.items(), *COMMANDS_ELSEWHERE.items()]:
        code = (_running.FOLDER / f"{area}.py").read_text("utf-8")
        assert set(text.split()) - set(re.findall(r"\w+", code)) == set(), area


@pytest.mark.parametrize(
    ("error", "runs", "said"),
    [
        (MissingDataError("needs a camera"), True, "skipped: needs a camera"),
        (ModuleNotFoundError(name="hotcoco"), True, "skipped: needs hotcoco"),
        (ModuleNotFoundError(name="atrxr.gone"), False, "ModuleNotFoundError"),
        (SystemExit(2), False, "SystemExit"),
    ],
)
def test_a_trial_skips_only_for_want_of_data_or_a_peer(error, runs, said, monkeypatch):
    area = SimpleNamespace(figures=Mock(side_effect=error), checks=Mock(return_value=[]))
    monkeypatch.setitem(sys.modules, "benchmarks.core", area)
    ran, text = _running.attempt("core")
    assert (ran, area.checks.called) == (runs, runs) and said in text


def test_the_scripts_that_the_manual_names_are_tried():
    pages = [*_page.PAGE.parent.glob("*.md"), _page.PAGE.parents[1] / "CONTRIBUTING.md"]
    text = "".join(page.read_text("utf-8") for page in pages)
    assert set(re.findall(r"benchmarks\.(_[a-z]+)", text)) == set(_running.SCRIPTS)


def test_the_peak_is_the_childs_own():
    small, large = (peak_of("-c", f"b'x' * {size}")[1] for size in (1, 100_000_000))
    assert large - small == pytest.approx(100, abs=10)
