"""Which metrics predict measured difficulty on a user's frames, and how steady each one is."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.parameters import as_json
from ..core.types import Source, Swept
from ..detect.detectors import DEFAULT_K, Detectors, as_detectors, labelled
from ..detect.model import Detector
from ..metrics import Metric
from ..metrics.registry import FROM_TARGETS, choose
from ..scoring.scores import score
from .agreement import COLUMNS, FEWEST_FRAMES, agreement
from .batches import batches
from .cells import in_each_cell
from .disturbing import noisy, shifted
from .frames import clip_coords
from .measured import NAME, PANEL, measured_difficulty
from .resampling import MAX_RESAMPLES, Resampling
from .sampling import spread


@in_each_cell
def validate(
    ds: Source,
    metrics: str | Iterable[str] = "all",
    detector: Detectors = PANEL,
    *,
    by_class: bool = True,
    k: Swept = DEFAULT_K,
    clip: str | xr.DataArray | None = None,
    max_frames: int | None = 1000,
    resamples: int = 1000,
    confidence: float = 0.95,
    seed: int = 0,
    **parameters: object,
) -> xr.Dataset:
    """Find out which metrics predict how hard detectors find your frames.

    Parameters
    ----------
    ds
        A stack with targets. Each sensor is judged alone, on its frames that have a target.
    metrics, **parameters
        As for `score`. A metric with a value for each target is judged by their mean.
    detector, by_class, k
        As for `measured_difficulty`.
    clip
        A coordinate's name, or a DataArray, that is equal on frames that are not independent. By
        default a clip is a file of many frames or a folder of stills, and a lone one is cut into
        20 runs of consecutive frames.
    max_frames
        Use no more frames of a sensor than this, evenly spaced. None uses all.
    resamples, confidence, seed
        How often clips are drawn with replacement, how often the interval is to hold the truth, and
        the seed of the draws and the noise.

    Returns
    -------
    xarray.Dataset
        Computed, over (sensor, metric, scale): `rho`, its interval `low` to `high`,
        `shift_stability`, `noise_stability`, `frames` and `clips`. `rho` is negated for metrics
        where higher is easier, so that positive is always the claimed direction.

    Examples
    --------
    >>> from atrxr import demo, open_stack
    >>> from atrxr.detect import validate
    >>> scene = demo.scene(frames=8, shape=(64, 96))  # its clutter grows
    >>> ds = open_stack(scene.images["mwir"], targets=scene.masks, scales=3)
    >>> table = validate(ds, ["m2", "tir"], "contrast_box")
    >>> bool(table.rho.sel(metric="tir") > 0.5)
    True
    """
    ds, inputs = labelled(ds)
    chosen = choose(metrics, {"targets", *parameters})
    detectors = as_detectors(detector, ds, by_class)
    if not (1 <= resamples <= MAX_RESAMPLES and 0 < confidence < 1):
        raise ValueError(
            f"resamples must be from 1 to {MAX_RESAMPLES:,} and confidence between 0 and 1; "
            f"got {resamples} and {confidence}"
        )
    if max_frames is not None and max_frames < FEWEST_FRAMES:
        raise ValueError(f"max_frames must be at least {FEWEST_FRAMES}; got {max_frames}")
    has_target = (inputs["target_bottom"] > inputs["target_top"]).any("target").compute()
    if (most := int(has_target.sum("frame").max())) < FEWEST_FRAMES:
        raise ValueError(
            f"validation needs {FEWEST_FRAMES} frames with targets or more; got {most}"
        )
    is_used = np.zeros(ds.height.shape, bool)
    for own, labelled_frames in zip(is_used, has_target.values, strict=True):
        own[spread(np.flatnonzero(labelled_frames), max_frames)] = True
    numbers, are_runs = (each.values for each in clip_coords(ds, is_used, clip).values())

    tables = []
    for sensor in np.flatnonzero(is_used.any(axis=1)):
        at = {"sensor": np.array([sensor]), "frame": np.flatnonzero(is_used[sensor])}
        clips = numbers[sensor, is_used[sensor]]
        draws = Resampling.of(clips, resamples, seed, are_runs=are_runs[sensor])
        panel = [each.isel(**at) for each in detectors]
        values = _measure(ds.isel(at), chosen, panel, k, seed, parameters)
        tables.append(_table(values, chosen, clips, draws, confidence))

    table = xr.concat(tables, "sensor").reindex(sensor=ds.sensor.values)
    for name, long_name in COLUMNS.items():
        column = table[name].fillna(0).astype(int) if name in ("frames", "clips") else table[name]
        table[name] = column.assign_attrs(long_name=long_name, units="1")
    used = parameters | {"detector": [each.name for each in detectors], "k": k}
    if any(each.gives_boxes for each in detectors):
        used["by_class"] = any(each.has_classes for each in detectors)
    used |= {
        "max_frames": max_frames,
        "resamples": resamples,
        "confidence": confidence,
        "seed": seed,
    }
    return table.assign_attrs(parameters=as_json(used))


def ranking(table: xr.Dataset) -> pd.DataFrame:
    """The result of `validate` as rows, best first.

    A metric that does not depend on the scale has one row, whose scale is missing.

    Examples
    --------
    >>> from atrxr import demo, open_stack
    >>> from atrxr.detect import ranking, validate
    >>> scene = demo.scene(frames=8, shape=(64, 96))  # its clutter grows
    >>> ds = open_stack(scene.images["mwir"], targets=scene.masks, scales=3)
    >>> ranking(validate(ds, ["gray_std", "tir"], "contrast_box")).metric.tolist()
    ['tir', 'gray_std']
    """
    rows = table.to_dataframe(list(table.rho.dims)).reset_index()
    rows["scale"] = rows["scale"].astype("Int64").where(rows.pop("uses_scale"))
    return rows.drop_duplicates().sort_values("rho", ascending=False, ignore_index=True)


def _measure(
    ds: xr.Dataset,
    metrics: list[Metric],
    detectors: list[Detector],
    k: Swept,
    seed: int,
    parameters: dict[str, Any],
) -> xr.Dataset:
    """The difficulty, and each metric along `version`: as it is, shifted and noisy."""
    lazy = {NAME: measured_difficulty(ds, detectors, k=k).reset_coords(drop=True)}
    for i, version in enumerate((ds, shifted(ds), noisy(ds, seed))):
        scores = score(version, [metric.name for metric in metrics], **parameters)
        lazy |= {f"{m.name}.{i}": scores[m.name].reset_coords(drop=True) for m in metrics}
    parts = []
    for _, part in batches(xr.Dataset(lazy), f"Validating {ds.sensor.item()}"):
        means = {}
        for metric in metrics:
            versions = xr.concat([part[f"{metric.name}.{i}"] for i in range(3)], "version")
            means[metric.name] = versions.mean([dim for dim in metric.dims if dim != "scale"])
        parts.append(xr.Dataset({NAME: part[NAME], **means}, {"scale": ds.scale.variable}))
    return xr.concat(parts, "frame")


def _table(
    values: xr.Dataset,
    metrics: list[Metric],
    clips: NDArray[np.intp],
    draws: Resampling,
    confidence: float,
) -> xr.Dataset:
    """One sensor's statistics, over metric and whatever dimensions the metrics have."""
    rows = []
    for metric in metrics:
        sign = -1 if metric.higher_is == "easier" else 1
        row = xr.apply_ufunc(
            partial(agreement, clips=clips, draws=draws, confidence=confidence),
            sign * values[metric.name],
            values[NAME],
            input_core_dims=[["version", "frame"], ["frame"]],
            output_core_dims=[["column"]],
            vectorize=True,
        )
        rows.append(row)
    *rows, _ = xr.broadcast(*rows, values.scale)
    table = xr.concat(rows, "metric").transpose("sensor", "metric", "scale", ...)
    about = {
        name: ("metric", np.array([getattr(metric, field) for metric in metrics], object))
        for name, field in {"metric": "name", "higher_is": "higher_is", "family": "family"}.items()
    }
    about["uses_scale"] = "metric", np.array(["scale" in metric.dims for metric in metrics])
    about["uses_targets"] = "metric", np.array([_uses_targets(metric) for metric in metrics])
    return table.assign_coords(column=list(COLUMNS), **about).to_dataset("column")


def _uses_targets(metric: Metric) -> bool:
    needs_them = any(name in ("targets", *FROM_TARGETS) for name in metric.required)
    return needs_them or "targets" in metric.accepts
