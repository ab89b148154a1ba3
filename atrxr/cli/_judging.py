"""What the commands that judge detectors share."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ._options import Decorator, repeated
from ._values import NAMED, items, numbers, parsed

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

k_option = click.option(
    "--k", type=float, help="Factor on the filters' sizes; 1 under 10 pixels.  [default: 1.5]"
)
detector_format_option = click.option(
    "--detector-format", metavar="NAME", help="As --format, for a file of detections."
)
any_class_option = click.option(
    "--any-class", is_flag=True, help="Match boxes whatever their classes."
)


def _frames(text: str) -> int | slice | list[str]:
    if os.path.isfile(text):
        lines = Path(text).read_text("utf-8-sig").splitlines()
        return [line.strip() for line in lines if line.strip()]
    if text.isdigit():
        return int(text)
    if span := re.fullmatch(r"(\d+)-(\d+)", text):
        return slice(int(span[1]), int(span[2]))
    raise ValueError(f"{text!r} is no file, no step such as 10, and no range such as 0-499")


frames_option = click.option(
    "--frames",
    callback=parsed(_frames),
    metavar="N|FIRST-LAST|FILE",
    help="Those that the detector was run on: every Nth of each clip, a range, or the files "
    "that FILE lists.  [default: all]",
)
matching_options = (
    click.option(
        "--rule",
        type=click.Choice(["iou", "centroid", "peak"]),
        help="How detections are matched with targets.  [default: iou for boxes, else centroid]",
    ),
    repeated(
        "--iou", parse=numbers, metavar="N[,N]", help="Levels of overlap.  [default: 0.5 to 0.95]"
    ),
    click.option("--distance", type=float, help="Limit between centroids.  [default: 3]"),
    k_option,
    click.option("--threshold", type=float, help="Score to exceed.  [default: that of best F1]"),
    click.option("--false-alarms", type=float, help="Set the threshold by this rate per frame."),
)
clip_option = click.option(
    "--clip", metavar="NAME", help="The coordinate that tells clips apart, or folder for stills."
)


def parse_detectors(texts: list[str]) -> dict[str, str]:
    """By name. One without a name takes its file's, or its whole path if files are named alike."""
    from ..io.files import redact

    given = [each for text in texts for each in ([text] if os.path.exists(text) else items([text]))]
    named = [None if os.path.exists(text) else NAMED.fullmatch(text) for text in given]
    stems = [Path(redact(text)).stem for text in given]
    detectors = {}
    for text, match, stem in zip(given, named, stems, strict=True):
        is_telling = stems.count(stem) == 1 and stem not in ("", "labels", "predictions")
        name, path = match.groups() if match else (stem if is_telling else redact(text), text)
        if name in detectors:
            raise ValueError(f"two detectors are called {name!r}; give each as NAME=PATH")
        detectors[name] = path
    return detectors


def detector_option(default: str) -> Decorator:
    return repeated(
        "--detector",
        parse=lambda texts: [
            each for text in texts for each in ([text] if os.path.exists(text) else items([text]))
        ],
        metavar="NAME|PATH",
        help="top_hat, log, contrast_box, cfar, max_median, lcm or mpcm; a file or folder of "
        f"detections; or a stack of responses.  [default: {default}]",
    )


def open_labelled(stack: dict[str, Any], options: dict[str, Any]) -> "xr.Dataset":
    """Open the stack, and read the tables among the detectors in `options` with the same origins.

    `box_origin` is for the labels or the detections, whichever can count from 1. Detectors that
    are named for the sensors are each read for their own.
    """
    from .. import io
    from ..detect.given import is_table
    from ..io.labels import detections
    from ..io.labels.settings import FixedOrigin, Reading
    from ..video.deriving import Derivation

    derivation, stack = Derivation.split(stack)
    if derivation != Derivation():
        derivation = replace(derivation, clip=options.get("clip"))
    storage, detectors = stack.get("storage_options"), options.get("detector", [])
    places = detectors if isinstance(detectors, dict) else range(len(detectors))
    tables = [i for i in places if is_table(detectors[i], storage)]
    format = options.pop("detector_format", None)
    by_class = not options.pop("any_class", False)
    reading = Reading(format, stack.get("box_origin"), stack.get("frame_origin"))
    try:
        ds, is_used = io.open_stack(**stack), True
    except FixedOrigin:
        if not tables:
            raise
        del stack["box_origin"]
        ds, is_used = io.open_stack(**stack), False
    ds = derivation.of(ds)
    for i in tables:
        own = ds.sel(sensor=[i]) if set(places) == set(ds.sensor.values) else ds
        try:
            found = detections.as_read(detectors[i], own, reading, storage)
        except FixedOrigin:
            if not is_used:
                raise
            found = detections.as_read(
                detectors[i], own, replace(reading, box_origin=None), storage
            )
        detectors[i] = replace(found, by_class=by_class)
    return ds


def show(rows: "pd.DataFrame", result: "xr.Dataset", output: dict[str, Any]) -> None:
    """Print the rows, and write the whole result if a store was named."""
    from .. import write

    shown = rows.map(lambda value: f"{value:.2f}" if isinstance(value, float) else value, "ignore")
    click.echo(shown.astype(object).where(shown.notna(), "-").to_string(index=False))
    if "path" in output:
        write(result, **output)


@contextmanager
def in_option_names(command: click.Command) -> Iterator[None]:
    """Let the library's errors name a command's options in place of its arguments."""
    flags = {p.name: p.opts[-1] for p in command.params if isinstance(p, click.Option)}
    names = "|".join(map(str, flags))
    assigned = rf"(?<![\w/.'\"-])({names})=(?:'([\w.-]+)')?"
    subject = rf"^({names})(?= (?:must|holds|names|is|has|'\w+') )"

    def flag(found: re.Match[str]) -> str:
        return flags[found[3]] if found[3] else f"{flags[found[1]]} {found[2] or ''}"

    try:
        yield
    except ValueError as error:
        text = re.sub(r" \((or )?--[\w-]+( on the command line)?\)", "", str(error))
        text = re.sub(r"a DataArray(, | or )", "", text)
        text = re.sub(f"{assigned}|{subject}", flag, text.replace("by_class=False", "--any-class"))
        raise ValueError(re.sub(r"(--[\w-]+) (?=[ ,;.]|$)", r"\1", text)) from None
