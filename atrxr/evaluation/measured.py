"""Measured difficulty: the false alarms that detectors raise in order to find a frame's target."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import xarray as xr

from ..core.frame import Frame
from ..core.targets import outlines
from ..core.types import Source, Swept
from ..core.unpacking import Output
from ..detect.detectors import DEFAULT_K, Detectors, as_detectors, labelled, map_with_k
from ..detect.model import Run
from .matching import false_peaks, target_scores

PANEL: tuple[str, ...] = ("top_hat", "log", "contrast_box", "cfar")
NAME = "measured_difficulty"


def measured_difficulty(
    ds: Source, detector: Detectors = PANEL, *, by_class: bool = True, k: Swept = DEFAULT_K
) -> xr.DataArray:
    """Measure how hard detectors find each frame that has a target.

    With t a detector's highest response on any target, count its local maxima that reach t/2 and
    lie more than int(3k) city-block steps from every target. The difficulty is the mean of
    log(1 + count) over the detectors.

    Parameters
    ----------
    ds
        A stack with targets.
    detector
        One or a list, each as for `count_detections`. One of your own must give 0 for nothing and
        more for a target; where it gives no target more than 0, the difficulty is infinite.
    by_class
        Whether a box finds only targets of its own class, where both sides have classes.
    k
        The factor on the sizes of the reference filters, of the window of a local maximum (7k) and
        of the margin around targets. 1 suits targets under 10 pixels.

    Returns
    -------
    xarray.DataArray
        Lazy, over (sensor, frame); NaN where a frame has no target.

    Examples
    --------
    >>> from atrxr import demo, open_stack
    >>> from atrxr.detect import measured_difficulty
    >>> scene = demo.scene(frames=8, shape=(64, 96))  # its clutter grows
    >>> ds = open_stack(scene.images["mwir"], targets=scene.masks, scales=3)
    >>> hard = measured_difficulty(ds, "contrast_box").squeeze().values
    >>> bool(hard[0] < hard[-1])
    True
    """
    ds, inputs = labelled(ds, swept=True)
    detectors = as_detectors(detector, ds, by_class)
    for each in detectors:
        if inputs.keys() & each.inputs.keys():
            raise ValueError("detector lists two response stacks or two tables; give one at a time")
        inputs |= each.inputs
    attrs = {
        "long_name": "mean log(1 + false alarms) at half the target's response",
        "units": "1",
        "higher_is": "harder",
        "detectors": ", ".join(each.name for each in detectors),
    }
    function = partial(_difficulty, [(each.run, each.is_reference) for each in detectors])
    return map_with_k(ds, function, {NAME: Output(attrs=attrs)}, inputs, k)[NAME]


def _difficulty(detectors: Sequence[tuple[Run, bool]], frame: Frame, k: float) -> dict[str, float]:
    if not outlines(frame).slots.size:
        return {}
    counts = []
    for run, is_reference in detectors:
        found = run(frame, k)
        best = target_scores(frame, found).max()
        missed = best <= 0 and not is_reference
        counts.append(np.inf if missed else len(false_peaks(frame, found, k, best / 2)))
    return {NAME: np.log1p(counts).mean()}
