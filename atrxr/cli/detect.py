from typing import TYPE_CHECKING, Any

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
from ._options import bundle, footage_options, optional_output_options, repeated
from ._values import items, numbers

if TYPE_CHECKING:
    import xarray as xr

BUDGETS = (0.1, 1, 10, 100)  # false alarms per frame


@click.command("detect")
@optional_output_options
@bundle(
    "grouping",
    repeated(
        "--by",
        parse=items,
        metavar="NAME[,NAME]",
        help="Also group by a coordinate such as target_class, a metric at the first scale, or "
        "measured_difficulty.",
    ),
    repeated("--bins", parse=numbers, metavar="N[,N]", help="How many, or edges.  [default: 4]"),
)
@bundle(
    "options",
    detector_option("top_hat"),
    detector_format_option,
    k_option,
    click.option(
        "--rule",
        type=click.Choice(["centroid", "peak", "iou"]),
        help="How detections are matched with targets.  [default: centroid]",
    ),
    click.option("--distance", type=float, help="Limit between centroids.  [default: 3]"),
    click.option("--iou", type=float, help="Least overlap of boxes.  [default: 0.5]"),
    any_class_option,
    clip_option,
    repeated(
        "--threshold",
        "thresholds",
        parse=lambda texts: items(texts, float),
        metavar="N[,N]",
        help="A value that a response must exceed.  [default: 100 that span the responses]",
    ),
)
@footage_options
def command(
    stack: dict[str, Any], options: dict[str, Any], grouping: dict[str, Any], output: dict[str, Any]
) -> None:
    """Measure a detector's ROC on labelled frames.

    SOURCE is as for `atrxr score`, and needs --targets. The table gives the highest detection
    probability within each number of false alarms (FA) per frame; the store holds the whole curves.
    A group with too few frames to allow one false alarm shows "-".
    """
    from ..detect import count_detections, empirical_roc, p_d_at

    ds = open_labelled(stack, options)
    options.pop("clip", None)
    counts = count_detections(ds, **options)
    names = dict.fromkeys(["sensor", *grouping.pop("by", [])])
    curves = empirical_roc(counts, [_key(ds, name, options) for name in names], **grouping)
    best = p_d_at(curves, BUDGETS)
    columns = {f"P_D@{limit:g}FA": best.sel(limit=limit, drop=True) for limit in BUDGETS}
    table = curves[["frames", "targets"]].assign(columns)
    show(table.to_dataframe(list(names)).reset_index(), curves, output)


def _key(ds: "xr.Dataset", name: str, options: dict[str, Any]) -> "str | xr.DataArray":
    from .. import detect, metrics, score

    if name == "measured_difficulty":
        return detect.measured_difficulty(
            ds, **{key: options[key] for key in options.keys() & {"k"}}
        )
    if name in metrics.METRICS and name not in ds.variables:
        return score(ds.isel(scale=0), name)[name].isel(scale=0, missing_dims="ignore", drop=True)
    return ds[name] if name in ("target_track", "target_occluded") else name
