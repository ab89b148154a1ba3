"""Finding the areas and the scripts of accuracy, and running them in other processes."""

import importlib
import os
import pkgutil
import runpy
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

from . import _page
from .harness import TRIAL, MissingDataError, Row

FOLDER = Path(__file__).parent
MODULES = [each.name for each in pkgutil.iter_modules([str(FOLDER)]) if each.name != "harness"]
AREAS = [*dict.fromkeys(_page.AREAS + [name for name in MODULES if name[0] != "_"])]
SCRIPTS = sorted(
    path.stem for path in FOLDER.glob("_[a-z]*.py") if "\nif __name__" in path.read_text("utf-8")
)
PEERS = {"bokeh", "flyr", "hotcoco", "py_irstd_metrics", "pycocotools", "selenium"}


@contextmanager
def unless_missing() -> Iterator[None]:
    """Skip the rest for want of data or of a peer, and say which."""
    try:
        yield
    except MissingDataError as reason:
        print(f"skipped: {reason}")
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        print(f"skipped: needs {error.name} (see CONTRIBUTING.md)")


def measure(area: str, parts: Sequence[str] = ("figures", "checks")) -> list[Row]:
    """Print the rows of an area's parts as they come, and return those of the whole parts."""
    whole: list[Row] = []
    for part in parts:
        with unless_missing():
            rows = []
            for row in getattr(importlib.import_module(f"benchmarks.{area}"), part, list)():
                print(row, flush=True)
                rows.append(row)
            whole += rows
    return whole


def _processor_seconds() -> float:
    """With those of the children that have ended."""
    return sum(os.times()[:4])


def attempt(name: str) -> tuple[bool, str]:
    """Whether an area or a script runs, and what there is to say of it."""
    start, output = _processor_seconds(), StringIO()
    try:
        with redirect_stdout(output), redirect_stderr(output):
            if name in AREAS:
                measure(name)
            else:
                with unless_missing(), mock.patch("sys.argv", [name]):
                    runpy.run_module(f"benchmarks.{name}", run_name="__main__")
    except (Exception, SystemExit):
        return False, f"{name}: FAILED\n{output.getvalue()}{traceback.format_exc()}"
    skips = {line for line in output.getvalue().splitlines() if line.startswith("skipped")}
    return True, "; ".join([f"{name}: {_processor_seconds() - start:.1f} s", *sorted(skips)])


def failures_of_trials(names: Sequence[str]) -> Iterator[str]:
    """Two processes take the areas in turn, so that each imports the libraries only once."""
    os.environ[TRIAL] = "1"
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for name, (ran, text) in zip(names, pool.map(attempt, names), strict=True):
            print(text, flush=True)
            if not ran:
                yield name


def failures_of_runs(areas: Sequence[str], write: bool) -> Iterator[str]:
    for area in areas:
        print(f"\n{area}", flush=True)
        try:
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                parts = ["figures"] if write else ["figures", "checks"]
                rows = fresh.submit(measure, area, parts).result()
            if write and rows:
                _page.renew(area, rows)
        except Exception:
            traceback.print_exc()
            yield area
