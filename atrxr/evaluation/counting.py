"""Hits and false alarms in each frame, at every threshold."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from ..core.frame import Frame
from ..core.parameters import as_json
from ..core.targets import counted_slots, outside_inputs
from ..core.types import Source, Swept
from ..core.unpacking import Output
from ..detect.detectors import DEFAULT_K, DetectorLike, as_detectors, labelled, map_with_k
from ..detect.given import all_scores
from ..detect.model import Detector, Run
from .matching import Counts, by_centroid, by_overlap, by_peak
from .sampling import spread

RULES = ("centroid", "peak", "iou")
MAX_THRESHOLDS = 10_000
BLOCK_BYTES = 2**25  # of `detected`, which has the slots of the most crowded frame
PROBED_FRAMES, PROBED_RANKS = 16, 64
COUNTS: dict[str, tuple[tuple[str, ...], str, str]] = {
    "detected": (("target", "threshold"), "bool", "whether the target is detected"),
    "false_alarms": (("threshold",), "int32", "number of false alarms"),
    "false_pixels": (("threshold",), "int32", "pixels in false alarms"),
    "present": (("target",), "bool", "whether the slot holds a target with a valid pixel"),
    "pixels": ((), "int32", "valid pixels; 0 where the frame was not searched"),
}


def count_detections(
    ds: Source,
    detector: DetectorLike = "top_hat",
    *,
    thresholds: int | ArrayLike = 100,
    rule: str = "centroid",
    distance: float = 3,
    iou: float = 0.5,
    by_class: bool = True,
    k: Swept = DEFAULT_K,
) -> xr.Dataset:
    """Count a detector's hits and false alarms in each frame, at every threshold in one pass.

    `empirical_roc` turns the counts into curves.

    Parameters
    ----------
    ds
        A stack with targets.
    detector
        The name of a reference detector or a function, as for `respond`; a stack of responses, as
        an array or anything that `open_stack` takes; or detections, in a file, folder or DataFrame
        that `atrxr.io.read_boxes` takes.
    thresholds
        A list of the values that a response must exceed, or about how many to choose. Choosing
        them runs the detector on 16 frames at once.
    rule
        "centroid": blobs or boxes are matched one to one with targets whose centroid is nearer than
        `distance` pixels. "peak": a target is detected if the response exceeds the threshold
        anywhere on it, and false alarms are local maxima away from all targets. "iou", for
        detections: boxes are matched one to one with targets that they overlap by `iou` or more.
    by_class
        Whether a box finds only targets of its own class, where both sides have classes.
    k
        The factor on the sizes of the reference filters and of the "peak" rule.

    Returns
    -------
    xarray.Dataset
        Lazy, over (sensor, frame): `detected` (target, threshold), `false_alarms` and
        `false_pixels` (threshold), `present` (target) and `pixels`.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import atrxr
    >>> labels = pd.DataFrame({"x": [10, 40], "y": 20, "w": 8, "h": 8})
    >>> ds = atrxr.open_stack(np.zeros((48, 64), "uint8"), targets=labels)
    >>> found = pd.DataFrame({"x": [11, 25], "y": 20, "w": 8, "h": 8, "score": [0.9, 0.3]})
    >>> counts = atrxr.detect.count_detections(ds, found, rule="iou", thresholds=[0.1, 0.5])
    >>> counts.detected.sum("target").values
    array([[[1, 1]]])
    >>> counts.false_alarms.values.ravel().tolist()
    [1, 0]
    """
    ds, inputs = labelled(ds, swept=True)
    if "target" not in ds.dims:  # one slot was selected
        ds = ds.assign_coords(target=[ds.target.item() if "target" in ds.coords else 0])
    chosen, *others = as_detectors(detector, ds, by_class)
    if others:
        raise ValueError("count one detector at a time, since each has its own thresholds")
    if rule not in RULES:
        raise ValueError(f"rule must be one of {', '.join(RULES)}; got {rule!r}")
    if rule == "iou" and not chosen.gives_boxes:
        raise ValueError("rule 'iou' needs a table of boxes; use 'centroid' or 'peak'")
    if not (0 < distance < np.inf and 0 < iou <= 1):
        raise ValueError(f"distance must be above 0, and iou from 0 to 1; got {distance} and {iou}")
    levels = _thresholds(thresholds, ds, chosen, k)
    sizes = {"target": inputs["target_top"].sizes["target"], "threshold": levels.size}
    outputs = {
        name: Output({dim: sizes[dim] for dim in dims}, dtype, {"long_name": about, "units": "1"})
        for name, (dims, dtype, about) in COUNTS.items()
    }
    function = partial(_count, chosen.run, rule, {"centroid": distance, "iou": iou}, levels)
    most = max(BLOCK_BYTES // (sizes["target"] * levels.size), 1)
    if most < _longest_chunk(ds):
        ds = ds.chunk(frame=most)
    if rule == "iou":
        inputs |= outside_inputs(ds)
    counts = map_with_k(ds, function, outputs, {**inputs, **chosen.inputs}, k)
    about = {"long_name": "value that a response must exceed", "units": "1"}
    used = {"detector": chosen.name, "rule": rule, "distance": distance, "iou": iou, "k": k}
    used |= {"by_class": chosen.has_classes} if chosen.gives_boxes else {}
    return counts.assign_coords(threshold=("threshold", levels, about)).assign_attrs(
        parameters=as_json(used)
    )


def _longest_chunk(ds: xr.Dataset) -> int:
    return max(ds.image.variable.chunksizes.get("frame", [ds.sizes["frame"]]))


def _count(
    run: Run, rule: str, limits: dict[str, float], thresholds: NDArray[Any], frame: Frame, k: float
) -> dict[str, Any]:
    rules: dict[str, Callable[..., Counts]] = {
        "centroid": by_centroid,
        "peak": by_peak,
        "iou": by_overlap,
    }
    counts = rules[rule](frame, run(frame, k), thresholds, limits.get(rule, k))
    present = np.zeros(len(frame.inputs["target_top"]), bool)
    present[counted_slots(frame)] = True
    detected = np.zeros((present.size, thresholds.size), bool)
    detected[present] = counts.detected
    pixels = np.count_nonzero(frame.valid)
    return counts._asdict() | {"detected": detected, "present": present, "pixels": pixels}


def _thresholds(
    given: int | ArrayLike, ds: xr.Dataset, detector: Detector, k: Swept
) -> NDArray[Any]:
    """The thresholds in ascending order."""
    values = np.asarray(given)
    choose = values.ndim == 0 and values.dtype.kind in "iu"
    if values.dtype.kind not in "iuf" or values.ndim > 1 or np.isnan(values).any():
        raise ValueError(f"thresholds must be a list of numbers, or how many; got {given!r}")
    if not 1 <= (values.item() if choose else values.size) <= MAX_THRESHOLDS:
        raise ValueError(f"there must be from 1 to {MAX_THRESHOLDS:,} thresholds")
    if not choose:
        return np.unique(values.astype(float))
    count = values.item()
    if detector.gives_boxes:
        return np.unique([-np.inf, *spread(np.unique(all_scores(detector)), count - 1)])
    probed = _probe(ds, detector, k)
    evenly = np.linspace(probed.min(), probed.max(), count - count // 2)
    return np.unique([*evenly, *spread(np.unique(probed), count // 2)])


def _probe(ds: xr.Dataset, detector: Detector, k: Swept) -> NDArray[Any]:
    """Responses of the top tenth, in some frames spread over the stack."""
    exists = (ds.height > 0).any({*ds.height.dims} - {"frame"})
    frames = spread(np.flatnonzero(exists), PROBED_FRAMES)
    function, inputs = partial(_top_tenth, detector.run), detector.isel(frame=frames).inputs
    output = {"values": Output({"rank": PROBED_RANKS})}
    values = map_with_k(ds.isel(frame=frames), function, output, inputs, k)["values"].values
    if not np.isfinite(values).any():
        raise ValueError("the detector gave no value to choose thresholds from; pass thresholds=")
    return values[np.isfinite(values)]


def _top_tenth(run: Run, frame: Frame, k: float) -> dict[str, Any]:
    """Order statistics that crowd towards the top, where an ROC is read."""
    values = np.sort(-np.asarray(run(frame, k)), axis=None)  # NaN goes last
    last = np.count_nonzero(values == values) // 10
    return {"values": -values[np.geomspace(1, last + 1, PROBED_RANKS).astype(int) - 1]}
