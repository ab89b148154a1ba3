"""Writing docs/benchmarks.md, a section for each area."""

import importlib
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from .harness import Row

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
AREAS = [
    "core",
    "metrics",
    "detectors",
    "evaluation",
    "fitting",
    "masks",
    "roc",
    "degrading",
    "inserting",
    "cameras",
    "video",
    "commands",
    "reading",
    "scale",
    "results",
    "exporting",
    "viewing",
    "reviewing",
    "splitting",
    "growth",
]
HEADING = """# Benchmarks

`python -m benchmarks --write` measures all of this page, with the packages and public data named in
[Contributing](../CONTRIBUTING.md#benchmarks). Ratios compare with a peer in the same run. Accuracy
is under [Difficulty](difficulty.md), [Validation](validation.md) and [Prediction](prediction.md).
"""


def renew(area: str, rows: list[Row]) -> None:
    """Put an area's rows into the page, and keep the other areas' sections."""
    old = re.split(r"^(?=## )", PAGE.read_text("utf-8"), flags=re.M)[1:]
    sections = {re.findall(r"`python -m benchmarks (\w+)`", text)[0]: text for text in old}
    sections[area] = _section(area, rows)
    ordered = [sections[name].rstrip() for name in AREAS if name in sections]
    PAGE.write_text("\n\n".join([HEADING + _machine(), *ordered]) + "\n", "utf-8")


def _section(area: str, rows: list[Row]) -> str:
    title, method, *_ = importlib.import_module(f"benchmarks.{area}").__doc__.strip().split("\n\n")
    lines = [f"## {title.rstrip('.')}", "", f"{method} (`python -m benchmarks {area}`)", ""]
    lines += ["| What | Figure | Measured |", "|---|---|---|"]
    lines += [f"| {row.what} | {row.amount} | {row.measured} |" for row in rows]
    return "\n".join(lines)


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    models = re.findall(r"model name\s*: (.*)", text)
    vectors = " with AVX-512" if "avx512f" in text else " with AVX2" if "avx2" in text else ""
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "dask", "zarr"))
    return (
        f"\nMachine: {os.cpu_count()} cores of {models[0] if models else platform.machine()}"
        f"{vectors}, {platform.system()}, Python {platform.python_version()}, {libraries}."
    )
