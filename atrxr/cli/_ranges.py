"""The result of `imaging.performance` as tables with units."""

import re
import textwrap
from collections.abc import Hashable, Iterable, Sequence

import pandas as pd
import xarray as xr

from ..core.terminal import printable
from ..imaging.ranges import JOHNSON

RANGES = ("field_of_view", "max_range", *JOHNSON)
KEY = (
    "max_range is where a matched filter's P_D falls to the goal, in sensor noise without clutter. "
    "The other ranges are Johnson's, at 0.75, 3 and 6 cycles, and limited by sampling alone."
)


def rows(grid: xr.Dataset, names: Iterable[Hashable]) -> pd.DataFrame:
    """A row for each cell of some variables, after the inputs that are swept."""
    part = grid[list(names)]
    dims = [dim for dim in grid.dims if dim in part.dims]
    frame = (
        part.to_dataframe(dims) if dims else part.expand_dims("row").to_dataframe()
    ).reset_index()
    varying = [name for name, values in part.coords.items() if values.ndim]
    columns = list(dict.fromkeys([*dims, *varying, *names]))
    return frame[columns].rename(columns=lambda name: f"{name}{_units(grid[name], ' ({})')}")


def as_text(grid: xr.Dataset, notes: Sequence[str], markdown: bool = False) -> str:
    """The fixed inputs, the ranges, and P_D if there are ranges to give it at."""
    fixed = [f"{k} {v.item():.4g}{_units(v, ' {}')}" for k, v in grid.coords.items() if not v.ndim]
    tables = [rows(grid, RANGES)] + ([rows(grid, ["l", "p_d"])] if "p_d" in grid else [])
    inputs = textwrap.fill(", ".join(each.replace(" ", "~") for each in fixed) + ".", 100)
    heading = "\n".join([inputs.replace("~", " "), *(_cell(note, markdown) for note in notes)])
    parts = [heading, *(_table(table, markdown) for table in tables), textwrap.fill(KEY, 100)]
    return "\n\n".join(parts)


def _units(array: xr.DataArray, form: str) -> str:
    units = array.attrs.get("units", "1")
    return "" if units == "1" else form.format(units)


def _table(table: pd.DataFrame, markdown: bool) -> str:
    cells = table.map(lambda value: _cell(value, markdown))
    if not markdown:
        return cells.to_string(index=False)
    lines = [cells.columns, ["--:"] * cells.shape[1], *cells.to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object, markdown: bool) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= value < 1e9 else f"{value:.4g}"
    text = printable(str(value))
    return re.sub(r"([\\|<\[*`&])", r"\\\1", text) if markdown else text
