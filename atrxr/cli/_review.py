"""The files that `atrxr range` saves."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import xarray as xr

from .. import imaging, write
from ..core.types import StorageOptions
from ..imaging.atmosphere import as_table
from ..io.files import redact
from ..results.exporting import FORMULA
from ._ranges import as_text, rows
from ._saving import FIGURES, reserved, suffix_of


def save(
    grid: xr.Dataset,
    camera: imaging.Camera,
    scenario: Mapping[str, Any],
    notes: Sequence[str],
    paths: Sequence[str],
    overwrite: bool,
    storage_options: StorageOptions | None,
) -> None:
    with reserved(paths, overwrite, storage_options) as files:
        for path, file in files.items():
            if (suffix := suffix_of(path)) in FIGURES:
                _save_plots(grid, camera, scenario, file, suffix)
            elif suffix == ".csv":
                table = rows(grid, list(grid.data_vars))
                table.replace(f"^({FORMULA.pattern})", r"'\1", regex=True).to_csv(file, index=False)
            else:
                file.write_text(as_text(grid, notes, suffix == ".md") + "\n", "utf-8")
        for store in (path for path in paths if path not in files):
            write(grid, store, overwrite=overwrite, storage_options=storage_options)
    for path in paths:
        click.echo(f"Wrote {redact(path)}", err=True)


def _save_plots(
    grid: xr.Dataset, camera: imaging.Camera, scenario: Mapping[str, Any], file: Path, suffix: str
) -> None:
    """P_D out to beyond the longest range; the ranges, if an input is swept; and the MTF."""
    from matplotlib.figure import Figure

    from .. import plot

    longest = grid.max_range.where(np.isfinite(grid.max_range), grid.detection_range).max().item()
    table = as_table(scenario.get("transmission"))
    end = min(1.6 * longest, table.ranges[-1] if table else np.inf)
    with warnings.catch_warnings(action="ignore"):  # they are among the notes
        curves = imaging.performance(camera, **{**scenario, "r": np.linspace(0, end, 201)[1:]})
    panels = [partial(plot.roc_curves, curves, "r"), partial(plot.mtf, camera)]
    if swept := [str(dim) for dim in grid.max_range.dims]:
        x = "focal_length" if "focal_length" in swept else swept[0]
        panels.insert(1, partial(plot.ranges, grid, x))
    figure = Figure((1.5 + 5 * len(panels), 4.2), layout="constrained")
    for draw, ax in zip(panels, figure.subplots(1, len(panels)), strict=True):
        draw(ax=ax)
    figure.savefig(file, format=suffix[1:], dpi=150)
