"""The empirical ROC: counts of many frames added up, in groups."""

import math

import xarray as xr
from numpy.typing import ArrayLike

from .. import store
from ..core.dims import FRAME_DIMS
from ..core.parameters import as_dimension, look_up
from ..core.types import Swept
from ..roc.arguments import checked
from ..roc.quantities import NOT_NEGATIVE
from .batches import batches
from .counting import COUNTS
from .groups import check_bins, groups_of, sum_in_groups
from .slots import SLOTS

Key = str | xr.DataArray
MAX_POINTS = 10**8
TOTALS = (*COUNTS, "targets", "frames")
RATES = {
    "p_d": ("detected", "targets", "probability of detection"),
    "false_alarms_per_frame": ("false_alarms", "frames", "false alarms per frame"),
    "false_alarms_per_pixel": ("false_alarms", "pixels", "false alarms per valid pixel"),
    "false_pixel_rate": ("false_pixels", "pixels", "share of valid pixels in false alarms, Fa"),
}


def empirical_roc(
    counts: xr.Dataset,
    by: Key | list[Key] | tuple[Key, ...] | None = "sensor",
    *,
    bins: ArrayLike | None = None,
) -> xr.Dataset:
    """Add up the counts of `count_detections` into curves, in bounded memory.

    Parameters
    ----------
    counts
        What `count_detections` returns, or any selection of it, lazy or read from a store.
    by
        What makes a group: the name of a coordinate, such as "sensor", "target_class" or "source";
        a named DataArray over sensor, frame or target, such as a score; a list of these; or None
        for one curve. False alarms belong to frames, so they are not split by a target's property.
    bins
        How the numbers of `by` form groups: a number of groups of about equal size, or a list of
        edges. Frames and targets whose value is NaN or outside the edges are left out. By default,
        floats and metrics form 4 groups, and each value of an integer coordinate its own.

    Returns
    -------
    xarray.Dataset
        Computed, with a dimension for each of `by`, and `threshold`: `p_d`,
        `false_alarms_per_frame`, `false_alarms_per_pixel` and `false_pixel_rate`, and the totals
        `detected`, `targets`, `false_alarms`, `false_pixels`, `frames` and `pixels`.

    Examples
    --------
    >>> from atrxr import demo, open_stack
    >>> from atrxr.detect import count_detections, empirical_roc
    >>> scene = demo.scene(frames=8, shape=(64, 96))  # its clutter grows
    >>> ds = open_stack(scene.images["mwir"], targets=scene.masks, scales=3)
    >>> curves = empirical_roc(count_detections(ds, "contrast_box"))
    >>> curves.p_d.dims, curves.frames.item(), float(curves.p_d.max())
    (('sensor', 'threshold'), 8, 1.0)
    """
    if not (isinstance(counts, xr.Dataset) and set(COUNTS) <= set(counts)):
        raise ValueError("counts must be a result of count_detections(stack, detector)")
    counts = counts.expand_dims([dim for dim in FRAME_DIMS if dim not in counts.dims])
    if not counts.pixels.size:
        raise ValueError("counts holds no frame; check the selection")
    check_bins(bins)
    keys = [] if by is None else by if isinstance(by, list | tuple) else [by]
    for given in counts, *keys:
        if isinstance(given, xr.Dataset | xr.DataArray):
            store.check_whole(given)
    codes, labels = {}, {}
    for key in keys:
        values = look_up(counts, key, SLOTS, "by")
        name = str(values.name or "group") + "_group" * (values.name in (*TOTALS, *RATES))
        if name in codes:
            raise ValueError(f"by holds {name} twice; give each DataArray its own name")
        codes[name], labels[name] = groups_of(values, bins)
        if (codes[name] < 0).all():
            raise ValueError(f"{name} makes no group: each value is NaN or outside the bins")
    if (size := math.prod(map(len, labels.values())) * counts.threshold.size) > MAX_POINTS:
        raise ValueError(f"by makes {size:,} points, over {MAX_POINTS:,}; choose fewer groups")

    totals = xr.Dataset()
    for frames, part in batches(counts[list(COUNTS)].reset_coords(drop=True), "Counting"):
        part = part.rename(present="targets").assign(frames=part.pixels > 0)
        here = {
            name: code.isel(frame=frames, missing_dims="ignore").compute()
            for name, code in codes.items()
        }
        sums = xr.Dataset({n: sum_in_groups(v.variable, here, labels) for n, v in part.items()})
        totals = totals + sums if totals else sums

    for total in totals.values():
        total.attrs.update(long_name=f"total of {total.name}".replace("_", " "), units="1")
    for name, (count, among, long_name) in RATES.items():
        rate = totals[count] / totals[among].where(totals[among] > 0)
        totals[name] = rate.transpose(*labels, ..., missing_dims="ignore").assign_attrs(
            long_name=long_name, units="1"
        )
    kept = {n: c.variable for n, c in counts.coords.items() if not set(c.dims) & set(SLOTS)}
    totals = totals.assign_coords(kept | labels)
    for name in labels:  # such as the class of empty slots
        members = totals.frames if name in totals.frames.dims else totals.targets
        totals = totals.isel({name: members.any(set(members.dims) - {name}).values})
    return totals.assign_attrs(counts.attrs)


def p_d_at(
    curves: xr.Dataset, limit: Swept = 1, of: str = "false_alarms_per_frame"
) -> xr.DataArray:
    """The highest detection probability at any threshold whose false alarms are within a limit.

    `curves` comes from `empirical_roc`, and `of` names one of its rates. A list of limits adds the
    dimension `limit`. The result is NaN where no threshold is high enough, and where a group has
    so little footage that the limit allows it less than one false alarm.

    Raises
    ------
    ValueError
        If no group has enough footage for any of the limits.

    Examples
    --------
    >>> from atrxr import demo, open_stack
    >>> from atrxr.detect import count_detections, empirical_roc, p_d_at
    >>> scene = demo.scene(frames=8, shape=(64, 96))  # its clutter grows
    >>> ds = open_stack(scene.images["mwir"], targets=scene.masks, scales=3)
    >>> curves = empirical_roc(count_detections(ds, "contrast_box"), by=None)
    >>> p_d_at(curves, limit=0.5).item()  # at a false alarm in every other frame
    1.0
    """
    if of not in (rates := [name for name in RATES if name != "p_d"]):
        raise ValueError(f"of must be one of {', '.join(rates)}; got {of!r}")
    limits = checked("limit", as_dimension("limit", limit), NOT_NEGATIVE)
    footage = curves[RATES[of][1]]
    measurable = limits * footage >= 1 - 1e-9
    if not measurable.any():
        rate, most, unit = float(limits.max()), int(footage.max()), footage.name
        needed = f"{math.ceil(1 / rate - 1e-9):,} {unit}" if rate > 1e-300 else "endless footage"
        raise ValueError(
            f"a limit of {rate:.3g} on {of} cannot be measured: it takes {needed} to expect one "
            f"false alarm, and the largest group has {most:,}; add footage, make fewer groups, or "
            f"give a limit of {1 / max(most, 1):.3g} or more"
        )
    best = curves.p_d.where((curves[of] <= limits) & measurable).max("threshold")
    return best.assign_attrs(curves.p_d.attrs)
