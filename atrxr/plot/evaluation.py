"""Figures of an evaluation. Each draws on `ax`, or on a new figure, and returns the axes."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from ..evaluation.tables import check_result, groups_in
from .axes import add_legend, curves_along, new_axes, plain

MOST_CLASSES = 10  # with a curve each
MOST_NUMBERED = 15  # classes of a matrix whose cells show their counts
WHOLE_RANGE = (-0.02, 1.02)
TITLES = {"size": "size in pixels, the root of the area", "scr": "signal-to-clutter ratio"}


def precision_recall(
    result: xr.Dataset, iou: float | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw precision against recall, a curve for each detector, sensor and group.

    For boxes it is COCO's curve at `iou`, by default the lowest level, as the mean of the classes.
    A lone curve is joined by those of its classes, if there are at most ten.

    Examples
    --------
    >>> import atrxr
    >>> scene = atrxr.demo.scene(frames=6)
    >>> ds = atrxr.open_stack(scene.images["mwir"], targets=scene.boxes)
    >>> result = atrxr.evaluate(ds, scene.boxes.assign(score=0.9), resamples=0)
    >>> atrxr.plot.precision_recall(result).get_legend_handles_labels()[1]
    ['all classes (AP 1.000)', 'drone (AP 1.000)', 'vehicle (AP 1.000)']
    """
    check_result(result)
    ax = ax or new_axes()
    if "precision_curve" in result:
        _draw_interpolated(result.precision_curve, iou, ax)
    else:
        hits = result.roc_p_d * result.targets
        found = hits + result.roc_false_alarms_per_frame * result.frames
        both = xr.Dataset({"recall": result.roc_p_d, "precision": hits / found.where(found > 0)})
        for label, curve in curves_along(both, "roc_point"):
            ax.plot(curve.recall, curve.precision, ".-", markersize=4, label=label)
    ax.set(xlabel="recall", ylabel="precision", xlim=WHOLE_RANGE, ylim=WHOLE_RANGE)
    return add_legend(ax)


def _draw_interpolated(precision: xr.DataArray, iou: float | None, ax: Axes) -> None:
    levels = np.atleast_1d(precision.iou).tolist()
    level = levels[0] if iou is None else iou
    if level not in levels:
        raise ValueError(f"iou must be one of the result's levels, {levels}; got {iou!r}")
    precision = precision.sel(iou=level) if "iou" in precision.dims else precision
    mean = precision.mean("class") if "class" in precision.dims else precision
    curves = means = curves_along(mean.to_dataset(), "recall_level")
    if len(curves) == 1 and 1 < precision.sizes.get("class", 0) <= MOST_CLASSES:
        each = curves_along(precision.to_dataset(), "recall_level")
        curves = [("all classes", curves[0][1]), *each]
    for label, curve in curves:
        if (values := curve.precision_curve).notnull().any():
            label = f"{label} (AP {float(values.mean()):.3f})".strip()
            ax.plot(curve.recall_level, values, label=label)
    is_mean = len(curves) == len(means) and precision.sizes.get("class", 0) > 1
    ax.set_title(f"IoU {level:g}" + ", mean of the classes" * is_mean)


def recall_against(result: xr.Dataset, by: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw recall and its interval in each group, a curve for each detector and sensor.

    `result` is grouped, as by ``evaluate(..., by="size")``. `by` chooses among several groupings.

    Examples
    --------
    >>> import atrxr
    >>> scene = atrxr.demo.scene(frames=6)
    >>> ds = atrxr.open_stack(scene.images["mwir"], targets=scene.boxes)
    >>> result = atrxr.evaluate(ds, scene.boxes.assign(score=0.9), by="scr", bins=2)
    >>> ax = atrxr.plot.recall_against(result)
    >>> ax.get_xlabel(), len(ax.get_xticks())
    ('signal-to-clutter ratio', 2)
    """
    check_result(result)
    if not (groups := groups_in(result)):
        raise ValueError("the result has no groups; evaluate with by=, such as 'size' or 'scr'")
    by = f"{by}_group" if f"{by}_group" in groups else by or groups[0]
    if by not in groups:
        raise ValueError(f"by must be one of the result's groupings, {groups}; got {by!r}")
    names = [name for name in ("recall", "recall_low", "recall_high") if name in result]
    curves, ax = curves_along(result[names], by), ax or new_axes()
    labels = [plain(label) for label in result[by].values]
    are_bins = all(" to " in label for label in labels)
    for number, (label, curve) in enumerate(curves):
        x = np.arange(len(labels)) + 0.3 * ((number + 0.5) / len(curves) - 0.5)
        (line,) = ax.plot(x, curve.recall, "o-" if are_bins else "o", label=label)
        if "recall_low" in curve:
            ax.vlines(x, curve.recall_low, curve.recall_high, color=line.get_color())
    if are_bins and len(labels) <= 8:
        ax.set_xticks(range(len(labels)), [label.replace(" to ", " to\n") for label in labels])
    else:
        ax.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    name = by.removesuffix("_group")
    ax.set(xlabel=plain(TITLES.get(name, name)), ylabel="recall")
    ax.set(xlim=(-0.5, len(labels) - 0.5), ylim=WHOLE_RANGE)
    return add_legend(ax)


def confusion_matrix(result: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Show what each class was taken for at the threshold, for one detector and sensor.

    Cells hold counts, and are shaded by their share of the row.

    Examples
    --------
    >>> import atrxr
    >>> scene = atrxr.demo.scene(frames=6)
    >>> ds = atrxr.open_stack(scene.images["mwir"], targets=scene.boxes)
    >>> result = atrxr.evaluate(ds, scene.boxes.assign(score=0.9), resamples=0)
    >>> [label.get_text() for label in atrxr.plot.confusion_matrix(result).get_yticklabels()]
    ['drone', 'vehicle', 'background']
    """
    check_result(result)
    if "confusion" not in result:
        raise ValueError("the result has no confusion matrix, which takes a detector of boxes")
    matrix = result["confusion"].transpose(..., "true_class", "found_class")
    if several := [dim for dim in matrix.dims[:-2] if matrix.sizes[dim] > 1]:
        choice = ", ".join(f"{dim}=0" for dim in several)
        raise ValueError(f"a matrix shows one detector and sensor; choose, as in .isel({choice})")
    counts, ax = matrix.values.reshape(matrix.shape[-2:]), ax or new_axes()
    chosen = set(matrix.coords) - set(matrix.dims)
    names = [matrix[name].item() for name in ("detector", "sensor") if name in chosen]
    title = ", ".join([*map(plain, names), f"scores above {result['threshold'].item():.3g}"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="share of the row", shrink=0.8)
    for row, column in np.argwhere(counts) if len(counts) <= MOST_NUMBERED else ():
        colour = "white" if shares[row, column] > 0.6 else "black"
        ax.text(column, row, f"{counts[row, column]:,.0f}", ha="center", va="center", color=colour)
    found, true = ([plain(n) for n in matrix[dim].values] for dim in ("found_class", "true_class"))
    ax.set_xticks(range(len(found)), found, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(true)), true)
    ax.set(xlabel="detected as", ylabel="labelled as", title=title)
    return ax
