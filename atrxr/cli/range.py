import functools
import math
import re
import warnings
from pathlib import Path
from typing import Any

import click

from ._options import bundle, output_storage_option, repeated
from ._values import MAX_ROWS, number, parsed, spreads

DEFAULTS = {
    ("size",): (1.8, 0.5),
    ("delta_t",): 2,
    ("extinction", "transmission"): 2e-4,
    ("alarms_per_hour", "p_f"): 1,
}
"""For the first of some arguments that exclude each other."""


def _size(text: str) -> object:
    sides = [number(side) for side in re.split("[xX×,]", text)]
    if len(sides) > 2:
        raise ValueError("give HEIGHTxWIDTH in metres, such as 1.8x0.5, or one number for a square")
    return sides[0] if len(sides) == 1 else sides


def _rule(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)(?:[/,]|[ -]?of[ -]?)(\d+)", text)):
        raise ValueError("give M/N, such as 3/5")
    return int(found[1]), int(found[2])


def _transmission(text: str) -> object:
    try:
        return spreads([text])
    except ValueError:
        return text


option = functools.partial(repeated, parse=spreads, metavar="VALUES")


@click.command("range")
@click.argument("sheet", metavar="CAMERA.toml")
@bundle(
    "options",
    click.option(
        "--size",
        callback=parsed(_size),
        metavar="HxW",
        help="The target in metres, or one number for a square.  [default: 1.8x0.5, a person]",
    ),
    option("--delta-t", help="Its difference from the background, in kelvin.  [default: 2]"),
    option("--r", help="Ranges in metres, at which to give the probability of detection."),
    option("--extinction", help="Beer's coefficient, per metre.  [default: 2e-4]"),
    click.option(
        "--transmission",
        callback=parsed(_transmission),
        metavar="FILE",
        help="Instead, a CSV table of range and transmission.",
    ),
    option("--alarms-per-hour", help="Confirmed false alarms in the whole frame.  [default: 1]"),
    option("--p-f", help="Instead, their probability at one pixel in one frame."),
    option("--goal", help="The probability of detection at max_range.  [default: 0.9]"),
    click.option(
        "--confirm",
        callback=parsed(_rule),
        metavar="M/N",
        help="An alarm needs M hits in N frames.  [default: 1/1]",
    ),
)
@repeated(
    "-o",
    "--output",
    "paths",
    parse=lambda texts: list(dict.fromkeys(texts)),
    metavar="PATH",
    help="Save the table (.md, .csv, .txt), plots (.png, .pdf, .svg) or the whole result (.zarr). "
    "May be repeated.",
)
@click.option("--overwrite", is_flag=True, help="Replace those files.")
@output_storage_option
def command(
    sheet: str,
    options: dict[str, Any],
    paths: list[str] | None,
    overwrite: bool,
    output_option: dict[str, object] | None,
) -> None:
    """Predict how far a camera detects a target, from its data sheet.

    The file holds shape, pitch, focal_length, f_number, wavelength, netd and frame_rate, in SI
    units and kelvin. It may hold the options too, as in delta_t = 5, and those given here take
    their place. VALUES are a number, a list such as 1,2,4, or FIRST:LAST:COUNT.
    """
    from .. import imaging
    from ..imaging.sheets import read_sheet
    from ._ranges import as_text

    camera, (_, scenario) = imaging.Camera.from_toml(sheet), read_sheet(sheet)
    assumed = []
    for names, default in DEFAULTS.items():
        if options.keys() & names:
            scenario = {name: value for name, value in scenario.items() if name not in names}
        elif not scenario.keys() & names:
            scenario[names[0]] = default
            assumed.append(names[0])
    given = scenario | options
    try:
        with warnings.catch_warnings(record=True, action="always") as notes:
            grid = imaging.performance(camera, **given)
    except ValueError as error:
        name = str(error).partition(" ")[0].replace("target_height", "size")
        from_options = name.replace("target_width", "size") in options
        raise error if from_options else ValueError(f"{sheet}: {error}") from None
    lines = [f"Assumed by default: {', '.join(assumed)}."] if assumed else []
    lines += [f"{note.message}." for note in notes]
    if isinstance(table := given.get("transmission"), str | Path):
        lines.insert(0, f"Transmission from {table}.")
    if paths:
        from ._review import save

        save(grid, camera, given, lines, paths, overwrite, output_option)
    if math.prod(grid.sizes.values()) <= MAX_ROWS:
        click.echo(as_text(grid, lines))
    elif not paths:
        raise ValueError(f"more than {MAX_ROWS:,} rows are too many to print; use -o ranges.csv")
