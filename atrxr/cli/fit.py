import os
from contextlib import nullcontext
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import click

from ._judging import (
    any_class_option,
    clip_option,
    detector_format_option,
    frames_option,
    in_option_names,
    matching_options,
    open_labelled,
    parse_detectors,
)
from ._options import bundle, cluster_options, footage_options, repeated

if TYPE_CHECKING:
    from ..learning.model import Model


@click.command("fit")
@cluster_options
@click.option("-o", "--output", required=True, metavar="FILE", help="The model, as a .json file.")
@click.option("--plot", metavar="FILE", help="Draw the envelope in a .png, .pdf or .svg file.")
@click.option("--overwrite", is_flag=True, help="Replace those files.")
@bundle(
    "options",
    repeated(
        "--detector",
        parse=parse_detectors,
        metavar="[SENSOR=]PATH",
        help="A file or folder of boxes or masks, or a reference detector such as top_hat.",
    ),
    detector_format_option,
    any_class_option,
    frames_option,
    *matching_options,
    clip_option,
    click.option("--seed", type=int, help="Seed of the trees and the draws.  [default: 0]"),
)
@footage_options
def command(
    stack: dict[str, Any], options: dict[str, Any], output: str, plot: str | None, overwrite: bool
) -> None:
    """Learn from labelled frames where a detector fails.

    SOURCE is as for `atrxr score`, and needs --targets and --detector. It prints the model's skill
    on clips left out of the fit, and the detector's envelope. For example:

    \b
    atrxr fit labelled/ --targets truth.json --detector found.json -o model.json
    atrxr score archive/ --model model.json -o scores.zarr
    """
    from ..io.files import redact
    from ..results.saving import new_file

    _check(stack, options, output, plot)
    storage = stack.get("storage_options")
    with new_file(plot, overwrite, storage) if plot else nullcontext() as picture:
        with new_file(output, overwrite, storage) as file, in_option_names(command):
            model = _fitted(stack, options)
            click.echo(model)
            model.save(file)
        click.echo(f"Wrote {redact(output)}", err=True)
        if plot and picture:
            _draw(model, picture, _suffix(plot))
    if plot:
        click.echo(f"Wrote {redact(plot)}", err=True)


def _check(stack: dict[str, Any], options: dict[str, Any], output: str, plot: str | None) -> None:
    """Refuse what cannot work, before anything is read."""
    from ._saving import FIGURES, check_folder

    if "targets" not in stack or "detector" not in options:
        raise ValueError("give the labels as --targets, and what was found as --detector")
    if _suffix(output) != ".json":
        raise ValueError("a model is saved as JSON; end -o in .json")
    if plot and _suffix(plot) not in FIGURES:
        raise ValueError(f"end --plot in one of {', '.join(FIGURES)}")
    labels = stack["targets"].values() if isinstance(stack["targets"], dict) else [stack["targets"]]
    if os.path.realpath(output) in map(os.path.realpath, (*labels, *options["detector"].values())):
        raise ValueError(f"{output} is an input; give -o another name")
    for path in filter(None, (output, plot)):
        check_folder(path)


def _suffix(path: str) -> str:
    from ..io.files import redact

    return PurePath(redact(path)).suffix.lower()


def _fitted(stack: dict[str, Any], options: dict[str, Any]) -> "Model":
    from .. import fit

    ds, detectors = open_labelled(stack, options), options.pop("detector")
    if len(detectors) == 1:
        return fit(ds, *detectors.values(), **options)
    if set(detectors) != set(ds.sensor.values):
        raise ValueError("a model is of one detector; give one --detector, or one for each sensor")
    return fit(ds, detectors, **options)


def _draw(model: "Model", file: Path, suffix: str) -> None:
    from matplotlib.figure import Figure

    from ..plot import envelope

    figure = Figure(layout="constrained")
    envelope(model, ax=figure.subplots())
    figure.savefig(file, format=suffix[1:], dpi=150)
