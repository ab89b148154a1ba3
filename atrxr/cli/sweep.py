import functools
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ._options import bundle, optional_output_options, repeated
from ._printing import count
from ._values import MAX_ROWS, per_sensor, spreads

if TYPE_CHECKING:
    import xarray as xr

FIGURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".eps")
INPUTS = {
    "l": "Detectability: sqrt(n) * contrast / sigma, with n for sqrt(n) below one pixel.",
    "n": "Pixels on the feature: k / r^2.",
    "r": "Range.",
    "sigma": "Noise of a pixel.",
    "contrast": "The feature's difference from the background, in the unit of sigma.",
    "k": "Pixels on the feature at unit range.",
    "extinction": "Fade the contrast from its value at zero range, by exp(-extinction * r).",
    "p-f": "Probability of a false alarm at one position.  [required]",
    "p-d": "Ask instead what it takes to reach this probability of detection.",
}


def _input(texts: list[str]) -> object:
    value = per_sensor(texts, spreads)
    if isinstance(value, dict) and any(isinstance(v, list) for v in value.values()):
        raise ValueError("give each sensor one value, as NAME=VALUE")
    return value


option = functools.partial(repeated, parse=_input, metavar="VALUES")


@click.command("sweep")
@bundle("inputs", *(option(f"--{name}", help=about) for name, about in INPUTS.items()))
@click.option("--x", metavar="NAME", help="A figure's horizontal axis.  [default: the longest]")
@click.option("--y", metavar="NAME", help="Draw a map with this vertical axis, and not curves.")
@optional_output_options
def command(inputs: dict[str, Any], x: str | None, y: str | None, output: dict[str, Any]) -> None:
    """Predict the detection rate over range, noise and contrast.

    Give --p-f, and either --l or what determines it: --sigma and --contrast, with --n or with --r
    and --k. The grid is printed as a table, or written to -o: a figure if that ends in .png, .pdf
    or .svg, and otherwise a Zarr store.

    \b
    VALUES, of an option that may be repeated:
      3                  one number
      1,2,4              a list
      1:10:19            FIRST:LAST:COUNT, evenly spaced
      1e-9:1e-1:9:log    the same, in equal ratios
      lwir=2             a value for one sensor
    """
    from .. import roc

    start, path = time.perf_counter(), output.get("path", "")
    is_figure = path.lower().endswith(FIGURES)
    if (x or y) and not is_figure:
        raise click.UsageError("--x and --y are for a figure, such as -o roc.png")
    if "p_f" not in inputs:
        raise click.UsageError("give --p-f, the probability of a false alarm, such as 1e-6")
    if {"l", "p_d"} <= inputs.keys():
        raise click.UsageError("--l and --p-d clash, since each determines the other")
    grid = (roc.requirements if "p_d" in inputs else roc.sweep)(**inputs)
    cells = math.prod(grid.sizes.values())
    if is_figure:
        _draw(grid, x, y, path, output.get("overwrite", False))
        click.echo(f"Drew {path}")
    elif "path" in output:
        from .. import write

        write(grid, **output)
        click.echo(f"Swept {count(cells, 'cell')} in {time.perf_counter() - start:.1f} s: {path}")
    elif cells > MAX_ROWS:
        raise ValueError(f"{cells:,} cells are too many to print; write them with -o grid.zarr")
    else:
        click.echo(_table(grid))


def _table(grid: "xr.Dataset") -> str:
    """Return a row for each cell: the swept inputs, then the other quantities, then the results."""
    frame = (grid if grid.dims else grid.expand_dims("row")).to_dataframe().reset_index()
    names = [*grid.dims, *grid.coords, *grid.data_vars]
    return frame[list(dict.fromkeys(names))].to_string(index=False, float_format="{:.6g}".format)


def _draw(grid: "xr.Dataset", x: str | None, y: str | None, path: str, overwrite: bool) -> None:
    from matplotlib.figure import Figure

    from ..plot.axes import MAX_CURVES
    from ..plot.roc import roc_curves, tradeoff_map
    from ..results.saving import new_file

    answers = ("p_d", "sigma", "contrast", "r", "n", "l")
    values = next(grid[name] for name in answers if name in grid.data_vars)
    swept = sorted((str(d) for d in values.dims if d != "sensor"), key=lambda d: -values.sizes[d])
    if not swept:
        raise ValueError("a figure needs an input with several values, such as --r 1:10:50")
    x, y = (name and name.replace("-", "_") for name in (x, y))
    figure = Figure(layout="constrained")
    if y or (len(swept) == 2 and values.sizes[swept[1]] > MAX_CURVES):
        tradeoff_map(values, x, y, ax=figure.subplots())
    else:
        roc_curves(values, x or swept[0], ax=figure.subplots())
    with new_file(path, overwrite) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)
