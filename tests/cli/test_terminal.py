"""No name acts on the terminal."""

import io
import logging
import re
import sys

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import atrxr
from atrxr.cli import main
from atrxr.core.progress import progress

NAME = "a\x1b]0;title\x07\x1b[2J\x9b\r\u202e"
ACTIVE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def test_commands_spell_out_control_codes(tmp_path):
    store = str(tmp_path / f"{NAME}.zarr")
    coords = {"sensor": [NAME], "frame": [0], "source": (("sensor", "frame"), [[NAME + "\nb"]])}
    status = ("sensor", "frame"), np.ones((1, 1), "i1")
    atrxr.write(xr.Dataset({NAME: status, "status": status}, coords), store)
    for line in (
        ["info", store],
        ["info", store + "x"],
        ["info", store, NAME],
        ["export", store, "-o", str(tmp_path / f"{NAME}.csv")],
        ["score", str(tmp_path / NAME), "-o", str(tmp_path / "s.zarr")],
    ):
        output = CliRunner().invoke(main, line, color=True).output
        assert r"a\x1b]0;title\x07" in output and not ACTIVE.search(output), output
        assert "\nb" not in output


def test_logs_and_errors_of_the_library(tmp_path, caplog):
    (tmp_path / f"{NAME}.png").touch()
    with pytest.raises(ValueError, match="title") as error:
        atrxr.open_stack(tmp_path)
    logging.getLogger("atrxr").warning("cannot use %s", NAME)
    assert "title" in caplog.messages[-1]
    assert not ACTIVE.search(str(error.value) + caplog.messages[-1])


def test_a_progress_title_is_no_markup(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with progress("[/b]\x07", 2, "frames") as advance:
        advance(1)
    assert r"[/b]\x07" in terminal.getvalue()


def test_an_option_of_one_value_is_not_taken_twice():
    result = CliRunner().invoke(main, ["export", "s.zarr", "-o", "a.csv", "-o", "b.csv"])
    assert result.exit_code == 2 and "--output takes one value" in result.output
