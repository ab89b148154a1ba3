import json
import os
from typing import TYPE_CHECKING, Any

import click

from ..core.terminal import printable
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
from ._options import bundle, cluster_options, footage_options, output_storage_option, repeated
from ._values import items, numbers

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

PLOTS = ("precision-recall", "roc", "recall", "confusion")


@click.command("evaluate")
@cluster_options
@bundle(
    "output",
    repeated(
        "-o",
        "--output",
        "paths",
        parse=lambda texts: list(dict.fromkeys(texts)),
        metavar="PATH",
        help="Save the table (.md, .csv, .txt), plots (.png, .pdf, .svg), a report with pictures "
        "(.html) or the whole result (.zarr). May be repeated.",
    ),
    click.option(
        "--plot",
        "plots",
        type=click.Choice(PLOTS),
        multiple=True,
        help="Draw only this.  [default: all]",
    ),
    click.option("--overwrite", is_flag=True, help="Replace those files, or an atrxr store."),
    output_storage_option,
)
@click.option("--worst", is_flag=True, help="Search for the slices on which a detector is worst.")
@bundle(
    "options",
    repeated(
        "--detector",
        parse=parse_detectors,
        metavar="[NAME=]PATH",
        help="A file or folder of boxes or masks, or a reference detector such as top_hat. Further "
        "ones are compared with the first.",
    ),
    detector_format_option,
    any_class_option,
    frames_option,
    *matching_options,
    repeated(
        "--by",
        parse=items,
        metavar="NAME[,NAME]",
        help="Also group by size, a coordinate, or a metric such as scr or difficulty.",
    ),
    repeated("--bins", parse=numbers, metavar="N[,N]", help="How many, or edges.  [default: 4]"),
    clip_option,
    click.option("--resamples", type=int, help="Draws of clips; 0 for none.  [default: 1000]"),
    click.option("--seed", type=int, help="Seed of the draws.  [default: 0]"),
)
@footage_options
def command(
    stack: dict[str, Any], options: dict[str, Any], worst: bool, output: dict[str, Any]
) -> None:
    """Evaluate and compare detectors: AP, or P_D and Fa, with intervals.

    SOURCE is as for `atrxr score`, and needs --targets and --detector. For example:

    \b
    atrxr evaluate images/ --targets truth.json --detector found.json -o table.md
    atrxr evaluate images/ --targets labels/ --detector old=a.csv --detector new=b.csv --by size
    """
    import atrxr

    from .. import evaluation
    from ..evaluation.summarizing import overall
    from ..evaluation.tables import groups_in
    from ..io.files import redact
    from . import _saving

    paths, plots = output.pop("paths", []), output.pop("plots", ())
    suffixes = {path: _saving.suffix_of(path) for path in paths}
    _check(stack, options, paths, plots, bool({*suffixes.values()} & {*_saving.FIGURES}))
    overwrite, storage = output.get("overwrite", False), output.get("output_option")
    with _saving.reserved(paths, overwrite, storage) as files, in_option_names(command):
        ds = open_labelled(stack, options)
        result = _evaluated(ds, options.pop("detector"), options)
        results = [overall(result), result] if groups_in(result) else [result]
        slices = _worst_slices(result) if worst else None
        click.echo(evaluation.as_text(*results, worst=slices))
        for store in (path for path in paths if path not in files):
            atrxr.write(result, store, overwrite=overwrite, storage_options=storage)
        for page in [path for path in files if suffixes[path] in _saving.PAGES]:
            atrxr.report(result, files.pop(page), stack=ds)
        _saving.save(results, slices, plots, files)
    for path in paths:
        click.echo(f"Wrote {redact(path)}", err=True)


def _evaluated(
    ds: "xr.Dataset", detectors: dict[str, Any], options: dict[str, Any]
) -> "xr.Dataset":
    """A lone detector keeps its name, but gets no dimension."""
    from .. import evaluate
    from ..evaluation.tables import settings

    if len(detectors) > 1:
        return evaluate(ds, detectors, **options)
    ((name, detector),) = detectors.items()
    result = evaluate(ds, detector, **options)
    return result.assign_attrs(parameters=json.dumps(settings(result) | {"detector": name}))


def _worst_slices(result: "xr.Dataset") -> "pd.DataFrame | None":
    """Too few clips for the search do not cost the table."""
    from ..evaluation import worst_slices

    try:
        with in_option_names(command):
            return worst_slices(result, seed=result.attrs["seed"])
    except ValueError as error:
        click.echo(printable(f"No worst slices: {error}."), err=True)
        return None


def _check(
    stack: dict[str, Any],
    options: dict[str, Any],
    paths: list[str],
    plots: tuple[str, ...],
    has_figure: bool,
) -> None:
    """Refuse what cannot work, before anything is read."""
    if "targets" not in stack or "detector" not in options:
        raise ValueError("give the labels as --targets, and what was found as --detector")
    if {"threshold", "false_alarms"} <= options.keys():
        raise ValueError("give --threshold or --false-alarms, since each one fixes the other")
    if plots and not has_figure:
        raise ValueError("--plot needs a file to draw in, such as -o plots.png")
    if "by" not in options and ("recall" in plots or "bins" in options):
        raise ValueError("--bins and --plot recall need groups, such as --by size")
    labels = stack["targets"].values() if isinstance(stack["targets"], dict) else [stack["targets"]]
    inputs = {os.path.realpath(path) for path in (*labels, *options["detector"].values())}
    if read := [path for path in paths if os.path.realpath(path) in inputs]:
        raise ValueError(f"{read[0]} is an input; give -o another name")
