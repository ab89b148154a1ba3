"""The figures of an evaluation as rows and columns."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .figures import ERRORS

COCO = {
    "mean_ap": "AP",
    "ap_50": "AP50",
    "ap_75": "AP75",
    **{f"ap_{area}": f"AP {area}" for area in ("small", "medium", "large")},
    **{f"ar_{most}": f"AR@{most}" for most in (1, 10, 100)},
    **{f"ar_{area}": f"AR {area}" for area in ("small", "medium", "large")},
}
AT_THRESHOLD = {
    "p_d": "P_D",
    "false_pixel_rate": "Fa (1e-6)",
    "pixel_iou": "IoU",
    "niou": "nIoU",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "false_alarms_per_frame": "false alarms a frame",
    "false_alarms_per_hour": "false alarms an hour",
    "time_to_detection": "median s to detection",
    "never_found": "tracks never found",
}
TITLES = COCO | AT_THRESHOLD
ENDINGS = "", "_low", "_high", "_difference", "_difference_low", "_difference_high", "_verdict"
OF_CLASS = {
    "class_targets": "targets",
    "class_precision": "precision",
    "class_recall": "recall",
    **{f"class_ap{ending}": f"mean_ap{ending}" for ending in ENDINGS[:3]},
}
ALL = "all"


def table(result: xr.Dataset) -> pd.DataFrame:
    """Tabulate an evaluation, with a row for each detector, sensor, group and class.

    Parameters
    ----------
    result
        What `evaluate` or `summarize` returns, also from a store.

    Returns
    -------
    pandas.DataFrame
        The rows of class "all" hold each figure, its interval and any paired difference, under
        their names in `result`, and the errors by kind. Those of single classes follow. Every row
        names its `rule`, `iou` or `distance`, and `threshold`. Columns with no value are left out.

    Examples
    --------
    >>> import atrxr
    >>> scene = atrxr.demo.scene(frames=6)
    >>> ds = atrxr.open_stack(scene.images["mwir"], targets=scene.boxes)
    >>> result = atrxr.evaluate(ds, scene.boxes[:-1].assign(score=0.9))
    >>> atrxr.evaluation.table(result)[["class", "rule", "targets", "recall"]].round(2)
         class rule  targets  recall
    0      all  iou       12    0.92
    1    drone  iou        6    1.00
    2  vehicle  iou        6    0.83
    """
    whole, classes = whole_rows(result), class_rows(result)
    used, dims = settings(result), [*map(str, result["recall"].dims)]
    rows = pd.concat([whole.assign(**{"class": ALL}), *[classes] * (len(classes) > 0)])
    how = {
        "rule": result.attrs["rule"],
        "iou": levels_in_words(used["iou"]) if "iou" in used else None,
        "distance": used.get("distance"),
        "threshold_by": used["threshold"],
        "by_class": used.get("by_class"),
    }
    named = {} if "detector" in rows else {"detector": used["detector"]}
    first = dict.fromkeys(
        ["detector", *dims, "class", "rule", "iou", "distance", "threshold", *how]
    )
    rows = rows.assign(**how, **named)[[*first, *(name for name in rows if name not in first)]]
    counts = rows.columns.intersection(["frames", "clips", "targets", *ERRORS])
    rows = rows.astype(dict.fromkeys(counts, "Int64"))
    verdicts = rows.columns.intersection([f"{name}_verdict" for name in TITLES])
    rows[verdicts] = rows[verdicts].where(rows[verdicts] != "")
    return rows.dropna(axis=1, how="all").reset_index(drop=True)


def whole_rows(result: xr.Dataset) -> pd.DataFrame:
    """The figures over all classes."""
    check_result(result)
    names = ["threshold", "frames", "clips", "targets"]
    names += [name + ending for name in TITLES for ending in ENDINGS]
    columns = {name: result[name] for name in names if name in result}
    errors = result["errors"]
    return _rows(
        result, columns | {str(kind): errors.sel(kind=kind) for kind in errors.kind.values}
    )


def class_rows(result: xr.Dataset) -> pd.DataFrame:
    """The figures of each class that has targets, if there are several classes."""
    if "class_targets" not in result or result["class_targets"].sizes.get("class", 0) < 2:
        return pd.DataFrame()
    columns = {own: result[name] for name, own in OF_CLASS.items() if name in result}
    levels = np.atleast_1d(result["iou"]).tolist() if "ap" in result else []
    for name, level in {"ap_50": 0.5, "ap_75": 0.75}.items():
        if level in levels:
            columns[name] = result["ap"].sel(iou=level) if result["iou"].ndim else result["ap"]
    rows = _rows(result, columns | {"threshold": result["threshold"]}, "class")
    return rows[rows["targets"] > 0]


def _rows(result: xr.Dataset, columns: dict[str, xr.DataArray], *more: str) -> pd.DataFrame:
    dims = [*map(str, result["recall"].dims), *more]
    sizes = {dim: result.sizes[dim] for dim in dims}
    keys = "detector", "sensor", *json.loads(result.attrs["by"])
    selected = [name for name in keys if name in result.coords]
    labels = {name: result[name] for name in dict.fromkeys([*selected, *dims])}
    flat = {
        n: each.variable.set_dims(sizes).values.ravel() for n, each in (labels | columns).items()
    }
    return pd.DataFrame(
        {n: v.astype(object) if v.dtype.kind == "T" else v for n, v in flat.items()}
    )


def check_result(result: object) -> None:
    if not (isinstance(result, xr.Dataset) and "recall" in result and "rule" in result.attrs):
        raise ValueError("result must be what evaluate(stack, detector) or summarize returns")


def groups_in(result: xr.Dataset) -> list[str]:
    """The dimensions that `by` has made, and that have not been selected away."""
    return [name for name in json.loads(result.attrs["by"]) if name in result["recall"].dims]


def settings(result: xr.Dataset) -> dict[str, Any]:
    return json.loads(result.attrs["parameters"])


def levels_in_words(levels: Sequence[float]) -> str:
    steps = np.diff(levels).round(6)
    if len(levels) > 3 and (steps == steps[0]).all():
        return f"{levels[0]:g} to {levels[-1]:g} in steps of {steps[0]:g}"
    return ", ".join(f"{level:g}" for level in levels)
