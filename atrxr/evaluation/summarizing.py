"""From the outcomes of `evaluate` to labelled figures, with intervals and paired comparisons."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from .. import store
from ..kernels.detection.precision import RECALL_LEVELS
from ..kernels.forms import Mask
from ..metrics.registry import METRICS
from . import figures
from .cells import in_each_cell
from .curves import MAX_POINTS, Key
from .figures import ERRORS, Drawn, Figures, Group
from .glossary import DIMS, LOWER_IS_BETTER, about
from .groups import check_bins
from .keys import listed_keys
from .outcomes import AREAS
from .records import Records, records, run_sizes, with_frame_dims
from .resampling import ALPHA, Resampling, check_draws, count_scenes, holm
from .slots import SLOTS
from .splitting import Split, groups, split_by

Row: TypeAlias = dict[str, ArrayLike]
KEPT = "threshold", "scored"
OF_RUNS = {"confusion", "gives", "detection_run", "detection_score"}  # of no group
EACH = "each_"
OUTCOMES = "hits", "present", "found", "threshold", "detection_score", "run_number", "clip"


@in_each_cell
def summarize(
    result: xr.Dataset,
    by: Key | Sequence[Key] | None = None,
    *,
    bins: ArrayLike | None = None,
    resamples: int = 1000,
    seed: int = 0,
) -> xr.Dataset:
    """Work out the figures of an evaluation again, for a selection or in groups.

    Parameters
    ----------
    result
        What `evaluate` returns, also from a store, or with frames, sensors or detectors selected.
        Its threshold is kept.
    by, bins
        As for `empirical_roc`, and "size" for the root of a target's area. Sensors are always
        apart. A property of frames splits every figure, and "target_class" splits detections by
        their own class. Other properties of targets split only the targets: the groups share the
        rates of false alarms, and their precision, F1, AP and AR are NaN. A metric that is named,
        and has several scales, is taken at the smallest. Its groups lie along a dimension such as
        `scr_group`.
    resamples, seed
        How often clips are drawn for the 95% intervals, or 0 for none, and the seed of the draws.

    Returns
    -------
    xarray.Dataset
        Over any `detector`, `sensor` and a dimension for each of `by`. A figure such as `recall`
        comes with `recall_low` and `recall_high`. With several detectors, `recall_difference` is
        each one's less the first one's on the frames that both were run on, with its own `_low`
        and `_high`; `recall_p_value` allows for the number of detectors, and `recall_verdict` is
        "better", "worse" or "unclear".

    Examples
    --------
    >>> import atrxr
    >>> scene = atrxr.demo.scene(frames=8, shape=(64, 96))
    >>> ds = atrxr.open_stack(scene.images["mwir"], targets=scene.boxes)
    >>> found = scene.boxes[scene.boxes.frame < 6].assign(score=0.9)
    >>> result = atrxr.evaluate(ds, found, resamples=0)
    >>> halves = atrxr.evaluation.summarize(result, (ds.frame >= 4).rename("late"))
    >>> halves.recall.squeeze().values.tolist()
    [1.0, 0.5]
    """
    check_bins(bins)
    check_draws(resamples, seed)
    return summarized(_checked(result), listed_keys(by), bins, resamples, seed)


def overall(result: xr.Dataset) -> xr.Dataset:
    """The figures over all the frames that a result has now, by its own draws."""
    whole = summarize(result, resamples=result.attrs["resamples"], seed=result.attrs["seed"])
    return whole.assign(result[result.keys() & OF_RUNS].data_vars)


def summarized(
    result: xr.Dataset, keys: Sequence[Key], bins: ArrayLike | None, resamples: int, seed: int
) -> xr.Dataset:
    """`summarize`, for arguments that have been checked."""
    keys = [key for key in keys if not (isinstance(key, str) and key == "sensor")]
    splits = [split_by(result, key, bins) for key in keys]
    sizes = {**run_sizes(result), "sensor": result.sizes["sensor"]}
    names = _group_names(result, splits, math.prod(sizes.values()))

    sensors = [
        _rows(result, runs, sensor, splits, resamples, seed)
        for sensor, runs in enumerate(records(result))
    ]
    rows = [row for run in zip(*sensors, strict=True) for sensor in run for row in sensor]
    labels = {name: split.labels for name, split in zip(names, splits, strict=True)}
    sizes |= {name: len(each) for name, each in labels.items()}
    by_class = any(split.of == "class" for split in splits)
    variables = {}
    for name in rows[0]:
        values = np.array([row[name] for row in rows])
        own = [dim for dim in DIMS.get(name, ()) if not (by_class and dim == "class")]
        values = values.reshape((*sizes.values(), *values.shape[1:]))
        variables[name] = xr.Variable((*sizes, *own), values, about(name))
    if "detector" in sizes and resamples:
        variables |= _verdicts(variables)

    variables |= {name: result.variables[name].compute() for name in KEPT if name in result}

    coords = {"kind": np.array(ERRORS, object), "recall_level": RECALL_LEVELS, **labels}
    used = {dim for variable in variables.values() for dim in variable.dims}
    coords = {name: values for name, values in coords.items() if name in used}
    kept = {
        name: result.variables[name]
        for name in result.coords
        if {*result.variables[name].dims} <= used - {*names} and name not in variables
    }
    attrs = {"by": json.dumps(names), "resamples": int(resamples), "seed": int(seed)}
    return xr.Dataset(variables, kept | coords, result.attrs | attrs)


def joined(outcomes: xr.Dataset, figures: xr.Dataset) -> xr.Dataset:
    """Both in one dataset. A variable whose groups take its name, such as `source`, is renamed."""
    names = [name for name in json.loads(figures.attrs["by"]) if name in outcomes.variables]
    if names:
        outcomes = outcomes.rename_vars({name: EACH + name for name in names})
    return figures.merge(outcomes, compat="override", join="override")


def ungrouped(result: xr.Dataset) -> xr.Dataset:
    """The outcomes in what `joined` gave, under their own names, without any figures by group."""
    if not (names := json.loads(result.attrs.get("by", "[]"))):
        return result
    grouped = [name for name in result.data_vars if about(str(name))]
    result = result.drop_vars([*names, *grouped], errors="ignore").assign_attrs(by="[]")
    return result.rename_vars({EACH + name: name for name in names if EACH + name in result})


def _checked(result: xr.Dataset) -> xr.Dataset:
    result = ungrouped(result) if isinstance(result, xr.Dataset) else result
    if not (isinstance(result, xr.Dataset) and set(OUTCOMES) <= set(result.variables)):
        raise ValueError("result must be what evaluate(stack, detector) returns, with its outcomes")
    store.check_whole(result[[*OUTCOMES]])
    whole = {"class": result.sizes.get("true_class", 0) - 1}
    if "detection_match" in result.variables:
        whole |= {"area": len(AREAS), "iou": result.sizes.get("iou", -1)}
    for dim, size in whole.items():
        if dim not in result.dims or result.sizes[dim] != size > 0:
            raise ValueError(f"result has a selection of {dim}; summarize first, and select after")
    if result.variables["detection_score"].ndim != 1:
        raise ValueError("result was changed by where(); select frames with isel or sel")
    result = with_frame_dims(result)
    if not result.get_index("frame").is_unique:
        raise ValueError("result holds a frame twice; select each frame once")
    if not result["hits"].size:
        raise ValueError("result holds no frame; check the selection")
    return result


def _group_names(result: xr.Dataset, splits: Sequence[Split], runs: int) -> list[str]:
    taken = {dim for dims in DIMS.values() for dim in dims} | {*SLOTS, "area", "detection"}
    taken |= {*METRICS}  # so that results merge with scores
    names = [s.name + "_group" * (s.name in taken or bool(about(s.name))) for s in splits]
    if len(set(names)) < len(names):
        raise ValueError(f"by holds a name twice in {names}; give each DataArray its own name")
    classes = 1 if any(split.of == "class" for split in splits) else result.sizes["class"]
    each = 3 * figures.ROC_POINTS + classes * result.sizes.get("iou", 0) * len(RECALL_LEVELS)
    if splits and (size := runs * each * math.prod(len(s.labels) for s in splits)) > MAX_POINTS:
        raise ValueError(f"by makes {size:,} points, over {MAX_POINTS:,}; choose fewer groups")
    return names


def _rows(
    result: xr.Dataset,
    runs: Sequence[Records],
    sensor: int,
    splits: Sequence[Split],
    resamples: int,
    seed: int,
) -> list[list[Row]]:
    """One sensor's figures, by run and group. All runs share their draws of clips."""
    clips, is_used = runs[0].frames["clip"], np.any([run.was_run for run in runs], axis=0)
    are_runs = "clips_are_runs" in result.variables and result["clips_are_runs"].values[sensor]
    clips = np.where(is_used, clips, clips[is_used.argmax()])
    draws = Resampling.of(clips, resamples, seed, are_runs=bool(are_runs))
    scenes = [count_scenes(run.series()) if are_runs and resamples else np.inf for run in runs]

    def worked_out(run: Records, examined: Mask) -> Iterator[Figures]:
        return (_figures(result, group) for group in groups(run, sensor, splits, examined, draws))

    measured = [list(worked_out(run, run.was_run)) for run in runs]
    rows = [
        [_with_intervals(group, replace(draws, scenes=count)) for group in run]
        for run, count in zip(measured, scenes, strict=True)
    ]
    sizes = run_sizes(result)
    if "detector" in sizes:
        numbers = np.arange(len(runs)).reshape(*sizes.values())
        firsts = np.broadcast_to(numbers.take([0], list(sizes).index("detector")), numbers.shape)
        for pair in zip(map(int, numbers.flat), map(int, firsts.flat), strict=True):
            shared = runs[pair[0]].was_run & runs[pair[1]].was_run
            both = [
                measured[i] if (runs[i].was_run == shared).all() else worked_out(runs[i], shared)
                for i in pair
            ]
            paired = replace(draws, scenes=max(scenes[i] for i in pair))
            for row, own, first in zip(rows[pair[0]], *both, strict=True):
                row |= _differences(own, first, paired)
    return rows


def _figures(result: xr.Dataset, group: Group) -> Figures:
    found = figures.counted(group)
    if "detection_match" in result.variables:
        found = figures.coco(group, result.variables["iou"].values) | found
    else:
        found["p_d"] = found["recall"]
    if "union" in group.records.frames:
        found |= figures.of_pixels(group)
    found |= figures.of_video(group) | figures.roc(group)
    return found if "class" in group.split_by else found | figures.by_class(group)


def _with_intervals(found: Figures, draws: Resampling) -> Row:
    row = Row()
    for name, figure in found.items():
        if not isinstance(figure, Drawn):
            row[name] = figure
            continue
        row[name] = figure.values[..., 0]
        if draws.weights.shape[1] > 1:
            pairs = zip(np.atleast_2d(figure.values), np.atleast_2d(figure.sizes), strict=True)
            ends = [_interval(Drawn(values, sizes, figure.form), draws) for values, sizes in pairs]
            low, high = np.transpose(ends).reshape(2, *figure.values.shape[:-1])
            row |= {f"{name}_low": low, f"{name}_high": high}
    return row


def _interval(figure: Drawn, draws: Resampling) -> tuple[float, float]:
    if figure.form == "time":
        return draws.percentile_interval(figure.values, figure.sizes)
    estimate = figure.estimate(draws)
    return estimate.rate_interval() if figure.form == "rate" else estimate.share_interval()


def _differences(found: Figures, first: Figures, draws: Resampling) -> Row:
    row = Row()
    for name, figure in found.items():
        other = first[name]
        if isinstance(figure, Drawn) and isinstance(other, Drawn) and name not in DIMS:
            with np.errstate(invalid="ignore"):  # of two endless waits
                values = np.where(figure.values == other.values, 0, figure.values - other.values)
            row[f"{name}_difference"] = values[0]
            if len(values) > 1:
                estimate = draws.estimate(values, (figure.sizes + other.sizes) / 2)
                low, high = estimate.interval(np.inf if figure.form in ("rate", "time") else 1)
                row[f"{name}_difference_low"], row[f"{name}_difference_high"] = low, high
                row[f"{name}_p_value"] = estimate.p_value()
    return row


def _verdicts(variables: dict[str, xr.Variable]) -> dict[str, xr.Variable]:
    """The p-values, adjusted for the number of detectors that are compared, and in words."""
    judged = {}
    for name in [name.removesuffix("_p_value") for name in variables if name.endswith("_p_value")]:
        raw = variables[f"{name}_p_value"]
        axis, p_values = raw.dims.index("detector"), raw.values.copy()
        p_values.swapaxes(0, axis)[0] = np.nan
        p_values = np.apply_along_axis(holm, axis, p_values)
        gains = (variables[f"{name}_difference"].values > 0) != (name in LOWER_IS_BETTER)
        words = np.where(p_values < ALPHA, np.where(gains, "better", "worse"), "unclear")
        words[np.isnan(variables[f"{name}_difference"].values)] = words.swapaxes(0, axis)[0] = ""
        judged[f"{name}_p_value"] = raw.copy(data=p_values)
        verdict = f"{name}_verdict"
        judged[verdict] = xr.Variable(raw.dims, words.astype(object), about(verdict))
    return judged
