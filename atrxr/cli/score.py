import time
from typing import TYPE_CHECKING, Any

import click

from ._judging import clip_option, detector_format_option, frames_option
from ._options import (
    append_option,
    bundle,
    footage_options,
    output_options,
    repeated,
    score_options,
    single,
)
from ._printing import count, print_closing
from ._values import per_sensor

if TYPE_CHECKING:
    import xarray as xr

    from ..learning.model import Model

ENDS = "", "_low", "_high"


@click.command("score")
@output_options
@append_option
@score_options
@click.option("--model", metavar="FILE", help="Add the outputs of a model from `atrxr fit`.")
@bundle(
    "detecting",
    repeated(
        "--detector",
        parse=lambda texts: per_sensor(texts, join=single),
        metavar="[SENSOR=]PATH",
        help="What the model's detector found in these frames, to estimate its errors.",
    ),
    detector_format_option,
    frames_option,
)
@clip_option
@footage_options
def command(
    stack: dict[str, Any],
    scoring: dict[str, Any],
    model: str | None,
    detecting: dict[str, Any],
    append: bool,
    clip: str | None,
    output: dict[str, Any],
) -> None:
    """Score frames and write the results to a Zarr store.

    SOURCE is a file, folder, glob or URL. Several make one sensor; NAME=SOURCE names sensors.

    The same command carries on after a run that was stopped. With other metrics, it adds those.

    With --model it adds `risk`. With --detector too, it adds the misses and false alarms to expect,
    and prints the estimated precision and recall.
    """
    from ..store import describe, score_archive

    if detecting and not (model and "detector" in detecting):
        raise ValueError("to use detections, give both --model and --detector")
    scoring |= _modelling(model, detecting, stack) if model else {}
    stack |= {"clip": clip} if clip else {}
    start = time.perf_counter()
    frames = score_archive(stack.pop("source"), reading=stack, append=append, **output, **scoring)
    print_closing("Scored", frames, time.perf_counter() - start, output)
    scores = describe(output["path"], output["storage_options"]).dataset
    _print_defects(scores)
    if model:
        _print_forecast(scoring["model"], scores, "detector" in scoring)


def _modelling(path: str, detecting: dict[str, Any], stack: dict[str, Any]) -> dict[str, Any]:
    """The arguments for a model. Origins are those of the detections, and of any labels too."""
    from .. import load_model

    storage = stack.get("storage_options")
    arguments: dict[str, Any] = {"model": load_model(path, storage_options=storage)}
    if not detecting:
        return arguments
    take = stack.get if "targets" in stack else stack.pop
    how = {name: take(name, None) for name in ("box_origin", "frame_origin")}
    how |= {"format": detecting.get("detector_format"), "frames": detecting.get("frames")}
    how |= {"storage_options": storage}
    return arguments | {"detector": detecting["detector"], "detecting": how}


def _print_forecast(model: "Model", scores: "xr.Dataset", has_detections: bool) -> None:
    if unfamiliar := int((scores.unfamiliar > 0).sum()):
        frames = count(unfamiliar, "frame")
        click.echo(f"Marked {frames} as `unfamiliar`: unlike any that the model was fitted on.")
    if not has_detections:
        return
    estimates = model.estimate(scores)
    for sensor in estimates.sensor.values:
        one = estimates.sel(sensor=sensor)
        figures = [
            "{} {:.2f} ({:.2f} to {:.2f})".format(name, *(float(one[name + end]) for end in ENDS))
            for name in ("precision", "recall")
        ]
        place = f" of {sensor}" if estimates.sensor.size > 1 else ""
        click.echo(f"Estimate{place}, with 95% intervals: {', '.join(figures)}")


def _print_defects(ds: "xr.Dataset") -> None:
    if "n_defects" not in ds:
        return
    found = ds.n_defects.sum([dim for dim in ds.n_defects.dims if dim not in ("sensor", "frame")])
    if most := int(found.fillna(0).max()):
        click.echo(
            f"Left out up to {count(most, 'defective pixel')} in each of "
            f"{count(int((found > 0).sum()), 'frame')}; --keep-defects scores them."
        )
