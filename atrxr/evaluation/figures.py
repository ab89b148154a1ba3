"""The figures of one detector on one group of frames and targets, in each weighting of clips."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ..kernels.detection.matching import BACKGROUND
from ..kernels.detection.precision import MOST_DETECTIONS, RECALL_LEVELS, average_precisions
from ..kernels.forms import Float64s, Indices, Mask
from .outcomes import AREAS, KINDS
from .records import SWEPT, Records
from .resampling import Estimate, Resampling
from .sampling import spread
from .video import Tracks, median_wait

ERRORS = "missed", *KINDS[BACKGROUND:]
NAMED_LEVELS = {"ap_50": 0.5, "ap_75": 0.75}
ROC_POINTS = 200
AP_BIAS, AP_BIAS_ERROR = 3, 1
"""AP flatters few targets, by 2 to 4 times as much as resamples flatter the sample. With many rare
classes that is several times the standard error. In a difference it mostly cancels."""


class Drawn(NamedTuple):
    """A figure that gets an interval."""

    values: Float64s
    """In each weighting."""
    sizes: Float64s
    """What each clip adds to the things that it is taken over."""
    form: Literal["share", "ap", "rate", "time"] = "share"

    def estimate(self, draws: Resampling) -> Estimate:
        estimate = draws.estimate(self.values, self.sizes)
        if self.form != "ap":
            return estimate
        error = np.hypot(estimate.error, estimate.bias * AP_BIAS_ERROR)
        return estimate._replace(bias=estimate.bias * AP_BIAS, error=error)


Figures = dict[str, Drawn | Float64s | Indices | float]


@dataclass(frozen=True)
class Group:
    """Positions in the three tables of `records`, and how their clips are drawn."""

    records: Records
    draws: Resampling
    frames: Indices
    targets: Indices
    detections: Indices
    tracks: Tracks
    split_by: set[str]
    """Which of "frame", "class" and "target" have the properties that make the groups."""

    @property
    def owns_alarms(self) -> bool:
        """False where targets are split by what false alarms lack, so that groups share those."""
        return "target" not in self.split_by

    @property
    def owns_frames(self) -> bool:
        return self.split_by <= {"frame"}

    @property
    def classes(self) -> int:
        return 1 if "class" in self.split_by else self.records.classes

    @cached_property
    def target_frames(self) -> Indices:
        return self.records.targets["frame"][self.targets]

    @cached_property
    def target_classes(self) -> Indices:
        return self.records.targets["class_number"][self.targets] * (self.classes > 1)

    @cached_property
    def found(self) -> Mask:
        return self.records.targets["found"][self.targets]

    @cached_property
    def false(self) -> Indices:
        """The detections that are false at some threshold."""
        return self.detections.compress(
            self.records.detections["kind"].take(self.detections) >= BACKGROUND
        )

    @cached_property
    def alarms(self) -> Indices:
        scores = self.records.detections["score"].take(self.false)
        return self.false.compress(scores > self.records.threshold)

    @cached_property
    def alarm_frames(self) -> Indices:
        return self.records.detections["frame"][self.alarms]

    def ratio(self, count: Float64s, among: Float64s, form: Literal["share", "rate"]) -> Drawn:
        return Drawn(_over(self.draws.total(count), self.draws.total(among)), among, form)

    def summed(self, name: str) -> Float64s:
        """Each clip's sum of something that frames have."""
        return self.draws.sizes(self.frames, self.records.frames[name][self.frames])


def counted(group: Group) -> Figures:
    """What follows from the hits and false alarms at the threshold."""
    sizes = group.draws.sizes
    frames, targets = sizes(group.frames), sizes(group.target_frames)
    hits, alarms = sizes(group.target_frames[group.found]), sizes(group.alarm_frames)
    own, whole = (1 if is_own else np.nan for is_own in (group.owns_alarms, group.owns_frames))
    kinds = np.bincount(group.records.detections["kind"][group.alarms], minlength=len(KINDS))
    return {
        "precision": group.ratio(hits * own, hits + alarms, "share"),
        "recall": group.ratio(hits, targets, "share"),
        "f1": group.ratio(hits * own, (hits + alarms + targets) / 2, "share"),
        "false_alarms_per_frame": group.ratio(alarms, frames, "rate"),
        "mean_error": group.ratio(group.summed("error") * whole, frames, "share"),
        "targets": group.targets.size,
        "frames": group.frames.size,
        "clips": np.unique(group.records.frames["clip"][group.frames]).size,
        "errors": np.array([(~group.found).sum(), *kinds[BACKGROUND:] * own], float),
    }


def of_pixels(group: Group) -> Figures:
    """Fa, IoU and nIoU. A frame with neither target nor detection adds 0 to nIoU, as is usual."""
    columns, frames = group.records.frames, group.frames
    whole = 1 if group.owns_frames else np.nan
    each = np.nan_to_num(_over(columns["intersection"][frames], columns["union"][frames]))
    pixels, union = group.summed("pixels"), group.summed("union")
    rate = group.ratio(group.summed("false_pixels"), pixels, "rate")
    # Where no pixel is false, the interval allows for a few false alarms of a target's size.
    blob = max(union.sum() / max(group.targets.size, 1), 1)
    return {
        "false_pixel_rate": rate._replace(sizes=pixels / blob),
        "pixel_iou": group.ratio(group.summed("intersection") * whole, union, "share"),
        "niou": group.ratio(
            group.draws.sizes(frames, each) * whole, group.draws.sizes(frames), "share"
        ),
    }


def of_video(group: Group) -> Figures:
    hours, draws = group.records.hours, group.draws
    frames, alarms = (at[hours[at] >= 0] for at in (group.frames, group.alarm_frames))
    first, wait, is_found = group.tracks
    starts = group.records.targets["frame"][first]
    tracks = draws.sizes(starts)
    return {
        "false_alarms_per_hour": group.ratio(
            draws.sizes(alarms), draws.sizes(frames, hours[frames]), "rate"
        ),
        "time_to_detection": Drawn(median_wait(wait, is_found, starts, draws), tracks, "time"),
        "never_found": group.ratio(draws.sizes(starts[~is_found]), tracks, "share"),
        "tracks": first.size,
    }


def roc(group: Group) -> Figures:
    """The curve at every score or, if those are many, at some that crowd where alarms are few."""
    hits = group.records.targets["found_score"][group.targets]
    hits = np.sort(hits[~np.isnan(hits)])
    false = np.sort(group.records.detections["score"].take(group.false))
    scores = [hits, false]
    if hits.size + false.size >= ROC_POINTS:
        ranks = np.geomspace(1, max(false.size, 1), min(false.size, ROC_POINTS // 2)).round()
        scores = [spread(hits, ROC_POINTS // 2 - 2), false[-ranks.astype(int)]]
    own = np.nan_to_num(group.records.threshold, nan=-np.inf, posinf=np.inf, neginf=-np.inf)
    levels = np.unique(np.concatenate([*scores, [-np.inf]]))
    levels = (np.union1d(levels, [own]) if levels.size < ROC_POINTS else levels)[::-1]
    lower = _swept_below(group, own)
    if "pixels" in group.records.frames:  # blobs are listed only at the threshold and above
        levels = spread(np.append(levels[levels > own], own), ROC_POINTS - lower.shape[1])
    counts = (each.size - np.searchsorted(each, levels, "right") for each in (hits, false))
    levels, found, alarms = np.hstack([np.array([levels, *counts]), lower])
    curve = {
        "roc_threshold": levels,
        "roc_p_d": _over(found, group.targets.size),
        "roc_false_alarms_per_frame": _over(alarms, group.frames.size),
    }
    rest = np.full(ROC_POINTS - levels.size, np.nan)
    return {name: np.append(values, rest) for name, values in curve.items()}


def _swept_below(group: Group, threshold: float) -> Float64s:
    """Lower thresholds of a response, falling, with the hits and false alarms at each."""
    levels, at = np.unique(group.records.swept, return_index=True)
    if not (levels.size and group.owns_frames):
        return np.empty((3, 0))
    counts = [group.records.frames[name][group.frames].sum(axis=0)[at] for name in SWEPT]
    return np.array([levels, *counts])[:, levels < threshold][:, ::-1]


def by_class(group: Group) -> Figures:
    classes = group.classes
    kinds, false = group.target_classes, group.records.detections["class"][group.alarms]
    targets, hits, alarms = (
        np.bincount(numbers, minlength=classes) for numbers in (kinds, kinds[group.found], false)
    )
    return {
        "class_targets": targets,
        "class_recall": _over(hits, targets),
        "class_precision": _over(hits, (hits + alarms) * group.owns_alarms),
    }


def coco(group: Group, levels: Float64s) -> Figures:
    """COCO's twelve figures, and the curves that they come from."""
    areas, figures = group.records.targets["target_area"][group.targets], Figures()
    classes = group.classes
    curves = np.zeros((classes, len(levels), len(RECALL_LEVELS)))
    for number, (name, (least, most)) in enumerate(AREAS.items()):
        own = (least <= areas) & (areas <= most) & group.owns_alarms
        frames, kinds = group.target_frames[own], group.target_classes[own]
        ap, ar = _averages(group, number, frames, kinds, curves[: None if name == "all" else 0])
        sizes = group.draws.sizes(frames)
        if not group.records.is_scored:  # the order of the file would decide
            ap[:], ar[:, :-1] = np.nan, np.nan
        if name != "all":
            figures[f"ap_{name}"] = Drawn(_mean_of_classes(ap.mean(axis=1)), sizes, "ap")
            figures[f"ar_{name}"] = Drawn(_mean_of_classes(ar[:, -1]), sizes)
            continue
        figures["mean_ap"] = Drawn(_mean_of_classes(ap.mean(axis=1)), sizes, "ap")
        for level_name, level in NAMED_LEVELS.items():
            at = np.flatnonzero(np.isclose(levels, level))
            values = ap[:, at[0]] if at.size else ap[:0, 0]
            figures[level_name] = Drawn(_mean_of_classes(values), sizes, "ap")
        for limit, values in zip(MOST_DETECTIONS, ar.swapaxes(0, 1), strict=True):
            figures[f"ar_{limit}"] = Drawn(_mean_of_classes(values), sizes)
        curves[np.isnan(ap[..., 0])] = np.nan
        if "class" in group.split_by:
            figures |= {"ap": ap[0, :, 0], "precision_curve": curves[0]}
            continue
        figures |= {"ap": ap[..., 0], "precision_curve": curves}
        each = group.draws.sizes_by_kind(frames, kinds, classes).toarray()
        figures["class_ap"] = Drawn(ap.mean(axis=1), each, "ap")
    return figures


def _averages(
    group: Group, area: int, frames: Indices, kinds: Indices, curves: Float64s
) -> tuple[Float64s, Float64s]:
    """What `average_precisions` gives, for targets of these frames and classes."""
    table, draws, classes = group.records.detections, group.draws, group.classes
    rows = group.detections[: None if frames.size else 0]
    firsts = np.searchsorted(table["class"], np.arange(1, classes, dtype=table["class"].dtype))
    ends = np.append(np.searchsorted(rows, firsts), rows.size)
    targets = draws.totals(frames, kinds, classes)
    listed = table["match"], area, table["rank"], rows, ends, table["frame"], draws.units
    return average_precisions(*listed, draws.weights, targets, curves)


def _mean_of_classes(values: Float64s) -> Float64s:
    """Over the first axis, without the classes that have no target."""
    return _over(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))


def _over(count: Float64s | Indices, among: Float64s | Indices | int) -> Float64s:
    return count / np.where(among, among, np.nan)
