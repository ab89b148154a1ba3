"""What the commands that judge detectors share."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from ._options import Decorator, repeated
from ._values import items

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
