"""Tables that a command prints, or saves if it is given a file."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from ..core.terminal import printable
from ._printing import count

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

WHERE = ["file", "last_file", "first_source_frame", "last_source_frame", "start_code", "end_code"]

file_option = click.option(
    "-o", "--output", metavar="FILE", help="Save to a .csv, .parquet or .nc file or URL."
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the file.")


def print_table(table: "pd.DataFrame", columns: Sequence[str], nothing: str) -> None:
    """Print those of the columns that say anything, with the sensors if there are several."""
    if table.empty:
        click.echo(nothing)
        return
    sensors = [name for name in table if name.endswith("sensor")]
    several = len({*table[sensors].to_numpy().flat}) > 1
    for side in "", "other_":
        if f"{side}file" in table and table[f"{side}file"].equals(table[f"{side}last_file"]):
            table = table.drop(columns=f"{side}last_file")
    shown = table[[name for name in table if name in columns or (several and name in sensors)]]
    cells = shown.astype(object).where(shown.notna(), "").map(_cell)
    cells = cells.loc[:, (cells != "-").any()]
    headings = cells.columns.str.replace("source_", "").str.replace("_code", "_time")
    click.echo(cells.to_string(index=False, header=list(headings)))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    return printable(str(value)) or "-"


def save_table(
    table: "pd.DataFrame | xr.Dataset | xr.DataArray",
    output: str,
    overwrite: bool,
    storage_options: dict[str, object] | None,
    variables: list[str] | None = None,
) -> None:
    from .. import export
    from ..io.files import redact

    rows = export(table, output, variables, overwrite=overwrite, storage_options=storage_options)
    output = redact(output)
    click.echo(f"Wrote {count(rows, 'row')} to {output}" if rows else f"Wrote {output}")


def check_output(
    output: str | None, overwrite: bool, storage_options: dict[str, object] | None
) -> None:
    """Refuse a file that cannot be saved, before a long job."""
    from ..results.exporting import format_of
    from ..results.saving import new_file
    from ._saving import check_folder

    if output:
        format_of(output)
        check_folder(output)
        with suppress(InterruptedError), new_file(output, overwrite, storage_options):
            raise InterruptedError  # leaves whatever is there as it is
