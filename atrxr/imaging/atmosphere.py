"""Transmission against range, from a table in any of the forms that people keep it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from ..core.types import Quantity
from ..roc.arguments import checked
from ..roc.quantities import FINITE, Domain, Floats, Numbers
from .quantities import PHYSICAL
from .sheets import naming

Transmission: TypeAlias = (
    Quantity | Mapping[float, float] | pd.Series | ArrayLike | str | os.PathLike[str]
)
RANGES = Domain("in metres, finite and not negative", 0)
REMARKS = re.compile("(remark|note|comment)s?", re.IGNORECASE)
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
UNITS = {
    r"km|kilomet(re|er)s?": 1000,
    r"m|met(re|er)s?": 1,
    r"ft|feet": 0.3048,
    r"mi|miles?": 1609.344,
    r"nmi|nautical miles?": 1852,
}


class Table(NamedTuple):
    """Ranges that rise from 0, in metres, and the logarithm of the transmission at each."""

    ranges: Floats
    logs: Floats

    def at(self, r: Numbers) -> Floats:
        """The transmission, which follows Beer's law from each row to the next."""
        if np.any(r > self.ranges[-1]):
            raise ValueError(
                f"r reaches {np.nanmax(r):g} m, but the table of transmission ends at "
                f"{self.ranges[-1]:g} m; extend the table, or shorten r"
            )
        return np.exp(np.interp(r, self.ranges, self.logs))


def as_table(given: Transmission | None) -> Table | None:
    """The table that was given, or None for a transmission that is the same at every range."""
    if isinstance(given, str | os.PathLike):
        with naming(given):
            return _read(Path(given).expanduser())
    if isinstance(given, xr.DataArray):
        if not (along := [dim for dim in given.dims if _names_range(str(dim))]):
            return None
        if given.ndim > 1:
            raise ValueError(f"transmission must lie along range alone; it has {given.dims}")
        ranges = given[along[0]]
        return _table(ranges.values, given.values, f"{along[0]} {ranges.attrs.get('units', '')}")
    if isinstance(given, pd.Series):
        return _table(given.index.to_numpy(), given.to_numpy(), str(given.index.name))
    if isinstance(given, Mapping):
        if not all(NUMBER.fullmatch(str(key)) for key in given):
            return None
        return _table([float(key) for key in given], list(given.values()))
    values = np.asarray(given, object)
    if not any(map(np.iterable, values.flat)) and values.ndim < 2:
        return None
    if values.ndim != 2 or 2 not in values.shape:
        raise ValueError("transmission must pair each range with one value")
    values = checked("transmission", values.tolist(), FINITE)
    is_pair = len(values) == 2 and (values.shape[1] != 2 or values[1].max() <= 1)
    return _table(*(values if is_pair else values.T))


def _names_range(name: str) -> bool:
    return re.match(r"\W*(r(?![a-z])|.*(range|dist|path.?len))", name, re.IGNORECASE) is not None


def _table(ranges: ArrayLike, values: ArrayLike, heading: str = "") -> Table:
    r = checked("the ranges of transmission", np.asarray(ranges).tolist(), RANGES)
    tau = checked("transmission", np.asarray(values).tolist(), PHYSICAL["transmission"].domain)
    unit = unit_of(heading)
    r, tau = np.unique([r * (unit or 1), tau], axis=1)
    if not r.any():
        raise ValueError("transmission needs a row for some range above 0")
    if (np.diff(r) == 0).any() or (np.diff(tau) > 0).any():
        raise ValueError("transmission must have one value for each range, and not rise with range")
    if r[-1] <= 200 and not unit:
        raise ValueError(
            f"the ranges of transmission must be in metres, and these end at {r[-1]:g}; multiply "
            "kilometres by 1000, or state the unit, in a heading such as range_km or range_m"
        )
    logs = np.log(np.maximum(tau, 1e-300))
    return Table(r, logs) if r[0] == 0 else Table(np.r_[0, r], np.r_[0, logs])


def unit_of(heading: str) -> float | None:
    """The metres in the unit that a heading such as "Range (km)" states."""
    rest = re.sub(r"^\W*r(?![a-z])|.*(range|dist(ance)?|path.?length)|[\W_]", " ", heading.lower())
    words = " ".join(dict.fromkeys(rest.split())).removeprefix("in ")
    return next((size for unit, size in UNITS.items() if re.fullmatch(unit, words)), None)


def _read(path: Path) -> Table:
    """Rows of numbers under any lines of text, of which the last may head the columns."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    rows = [(n, cells) for n, line in enumerate(lines, 1) if (cells := _cells(line))]
    remarks = (i for _, cells in rows for i, cell in enumerate(cells) if REMARKS.fullmatch(cell))
    end = next((column for column in remarks if column > 1), None)
    rows = [(n, cells[:end]) for n, cells in rows]
    first = next((i for i, (_, cells) in enumerate(rows) if _are_numbers(cells)), None)
    if first is None:
        raise ValueError("found no rows of range and transmission; save them as CSV in UTF-8")
    count = len(rows[first][1])
    while first and _is_damaged(rows[first - 1][1], count):
        first -= 1
    body = [(n, cells) for n, cells in rows[first:] if not lines[n - 1].startswith("#")]
    if wrong := [n for n, cells in body if len(cells) != count or not _are_numbers(cells)]:
        raise ValueError(f"line {wrong[0]} is not a row of {count} numbers")
    columns = np.array([cells for _, cells in body], float).T
    headings = [cells for _, cells in rows[:first] if len(cells) == count]
    names = headings[-1] if headings else [""] * count
    if len(headings) > 1 and not any(map(_names_range, names)):  # a row of units
        names = [" ".join(words) for words in zip(*headings[-2:], strict=True)]
    along, across = _columns(names)
    scale = 100 if re.search("%|percent", names[across], re.IGNORECASE) else 1
    return _table(columns[along], columns[across] / scale, names[along])


def _cells(line: str) -> list[str]:
    if ";" in line or "\t" in line.strip():
        cells = re.split("[;\t]", line if "." in line else line.replace(",", "."))
    else:
        cells = line.split(",") if "," in line else re.split(r"\s+(?![\s(\[])", line.lstrip("# "))
        cells = ["#"] if line.startswith("#") and _are_numbers(cells) else cells
    cells = [cell.strip('" ') for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _are_numbers(cells: list[str]) -> bool:
    return len(cells) > 1 and all(map(NUMBER.fullmatch, cells))


def _is_damaged(cells: list[str], count: int) -> bool:
    """Whether a line above the rows is one of them, and no heading."""
    starts_so = len(cells) <= count and NUMBER.match(cells[0]) is not None
    return starts_so and any(map(NUMBER.fullmatch, cells))


def _columns(names: list[str]) -> tuple[int, int]:
    """Which columns hold range and transmission."""
    if re.search(r"freq|wave|cm-1|micro?n", names[0], re.IGNORECASE):
        raise ValueError("this is a spectrum; give the band's mean transmission at each range")
    ranges = [i for i, name in enumerate(names) if _names_range(name)]
    values = [i for i, name in enumerate(names) if re.search("trans|tau|τ", name, re.IGNORECASE)]
    if len(names) == 2:
        return (1, 0) if ranges == [1] else (0, 1)
    if len(ranges) != 1 or len(values) != 1:
        raise ValueError("keep two columns, or head one with range and one with transmission")
    return ranges[0], values[0]
