from typing import Any

import click

from ._judging import (
    any_class_option,
    clip_option,
    detector_format_option,
    detector_option,
    k_option,
    open_labelled,
    show,
)
from ._options import bundle, footage_options, optional_output_options, repeated, settings_option
from ._values import items


@click.command("validate")
@optional_output_options
@bundle(
    "options",
    repeated(
        "--metric",
        "metrics",
        parse=items,
        metavar="NAME[,NAME]",
        help="Or a family.  [default: all]",
    ),
    settings_option,
    detector_option("the first four"),
    detector_format_option,
    any_class_option,
    k_option,
    clip_option,
    click.option("--max-frames", type=int, help="Frames to use of each sensor.  [default: 1000]"),
    click.option("--resamples", type=int, help="Draws of the bootstrap.  [default: 1000]"),
    click.option("--confidence", type=float, help="Level of the intervals.  [default: 0.95]"),
    click.option("--seed", type=int, help="Seed of the draws and the noise.  [default: 0]"),
    tidy=lambda options: options.pop("settings", {}) | options,
)
@footage_options
def command(stack: dict[str, Any], options: dict[str, Any], output: dict[str, Any]) -> None:
    """Rank the metrics by how well they predict detectors on your frames.

    SOURCE is as for `atrxr score`, and needs --targets. rho is the rank correlation with the false
    alarms that the detectors raise, positive in the metric's claimed direction. shift and noise are
    the metric's correlation with itself on disturbed frames.
    """
    from ..detect import ranking, validate

    table = validate(open_labelled(stack, options), **options)
    rows = ranking(table).drop(columns="family").sort_values("sensor", kind="stable")
    show(rows.rename(columns=lambda name: name.removesuffix("_stability")), table, output)
