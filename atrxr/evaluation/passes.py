"""Running a detector that gives responses over one sensor's frames, in as few passes as can be.

A probe of a few frames tells what the values mean. Unless they are masks or the threshold is given,
a search then counts all frames at many thresholds. Last, the blobs are listed at the chosen one.
Each pass hands the next the crests that it saw.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..core.frame import Frame
from ..core.targets import outlines, target_inputs
from ..core.types import Swept
from ..core.unpacking import Output
from ..detect.detectors import map_with_k
from ..detect.model import Detector, Run
from ..kernels.forms import Float64s
from .batches import batches
from .blobs import Pixels, blobs_above
from .crests import PIXEL, Crests, allowance, crest, remembering
from .matching import by_centroid, by_peak
from .responses import Extent, Meaning
from .sampling import spread
from .slots import Array
from .thresholds import Choice

Values = dict[str, Any]
PROBED_FRAMES, PROBED_RANKS, PROBED_PIXELS = 16, 64, 2**19
GLANCED_FRAMES = 4  # which are enough to guess what values mean, and mostly lie in one chunk
SWEPT_LEVELS = 32  # that are kept for the ROC
BYTES = Output(dtype="object")


class Sweep(NamedTuple):
    """Some of the thresholds that the search tried, and the counts as (frame, threshold)."""

    threshold: Float64s
    hits: Array
    false_alarms: Array


class Listing(NamedTuple):
    """What the last pass gives. The arrays are over frames."""

    meaning: Meaning
    threshold: float
    blobs: Array
    """As bytes, like `slots`; 0 where a frame has no valid pixel."""
    slots: Array
    pixels: Array
    sweep: Sweep | None = None


@dataclass
class Passes:
    """`ds` holds one sensor, and only frames that the detector was run on."""

    ds: xr.Dataset
    detector: Detector
    choice: Choice
    rule: str
    distance: float
    k: Swept
    extents: list[Float64s] = field(default_factory=list)
    sweep: Sweep | None = None

    def listing(self) -> Listing:
        crests, samples, mean = self._probe()
        while True:
            meaning, self.sweep = self._meaning(mean), None
            threshold, crests = self._threshold(meaning, crests, samples)
            listing = self._list(meaning, threshold, crests)
            if self._meaning(mean) == meaning:  # else the probe missed something
                return listing
            samples = np.append(samples, np.concatenate(self.extents)[:, 1])

    @property
    def _is_in_bytes(self) -> bool:
        stored = self.detector.inputs.get("response")
        return stored is not None and stored.dtype in (bool, np.uint8)

    def _meaning(self, mean: float) -> Meaning:
        """By all that has been seen so far."""
        extent = Extent.of_all(np.concatenate(self.extents))
        if self.detector.is_reference:
            return Meaning("response")
        meaning = Meaning.of(extent, self.choice.threshold, "response" in self.detector.inputs)
        is_all = len(self.extents) > 1  # more than the probe
        meaning.check(self.detector.name, self.choice.threshold, extent, mean, is_all)
        return meaning

    def _probe(self) -> tuple[Crests, Float64s, float]:
        crests = np.full(self.ds.sizes["frame"], None)
        frames = np.arange(crests.size)
        needs_samples = self.choice.threshold is None and not self._is_in_bytes
        frames = spread(frames, PROBED_FRAMES) if needs_samples else frames[:GLANCED_FRAMES]
        outputs = {"crest": BYTES, "samples": Output({"rank": PROBED_RANKS}), "mean": Output()}
        few = self.ds.isel(frame=frames), self.detector.isel(frame=frames)
        (found,) = self._run(*few, _probed, outputs)
        crests[frames], means = found["crest"], found["mean"][~np.isnan(found["mean"])]
        return crests, found["samples"].ravel(), float(np.median(means)) if means.size else 0

    def _threshold(
        self, meaning: Meaning, crests: Crests, samples: Float64s
    ) -> tuple[float, Crests]:
        if self.choice.threshold is not None:
            return float(self.choice.threshold), crests
        if meaning.kind == "mask" and self.choice.false_alarms is None:
            return 0.5, crests
        levels = meaning.thresholds(samples)
        cuts = np.array([meaning.cut(level) for level in levels])
        count = partial(_counted, self.rule, self.distance, cuts, allowance(crests.size))
        along = Output({"level": levels.size}, "int32")
        outputs = {"crest": BYTES, "hits": along, "false": along}
        outputs |= {"targets": Output(dtype="int32"), "frames": Output(dtype="int32")}
        totals, kept = dict.fromkeys(list(outputs)[1:], 0), []
        some, hits, false = np.linspace(0, levels.size - 1, SWEPT_LEVELS).astype(int), [], []
        detector = remembering(self.detector, crests, cuts[0])
        for found in self._run(self.ds, detector, count, outputs):
            totals = {name: total + found[name].sum(axis=0) for name, total in totals.items()}
            kept.append(found["crest"])
            hits.append(found["hits"][:, some])
            false.append(found["false"][:, some])
        self.sweep = Sweep(levels[some], np.concatenate(hits), np.concatenate(false))
        best = levels[_best(self.choice, **totals)]
        highest = np.concatenate(self.extents)[:, 1].max()
        crests = np.where(crests.astype(bool), crests, np.concatenate(kept))
        return float(best if best < np.inf else highest), crests

    def _list(self, meaning: Meaning, threshold: float, crests: Crests) -> Listing:
        cut = meaning.cut(threshold)
        pixels = Output({"count": len(Pixels._fields)}, "int64")
        outputs = {"blobs": BYTES, "slots": BYTES, "pixels": pixels}
        function = partial(_listed, self.rule, self.distance, cut)
        detector = self.detector
        if self._is_in_bytes:
            detector = replace(detector, run=partial(_unconverted, detector.run))
        found = list(self._run(self.ds, remembering(detector, crests, cut), function, outputs))
        blobs, slots, counts = (np.concatenate([each[name] for each in found]) for name in outputs)
        return Listing(meaning, threshold, blobs, slots, counts, self.sweep)

    def _run(
        self,
        ds: xr.Dataset,
        detector: Detector,
        function: Callable[[Frame, Array, float], Values],
        outputs: Mapping[str, Output],
    ) -> Iterator[Values]:
        """The outputs of `function`, a batch of frames at a time. The extents are noted."""
        outputs = {**outputs, "extent": Output({"part": 4}), "is_new": Output(dtype="bool")}
        inputs = {**(target_inputs(ds) if function is not _probed else {}), **detector.inputs}
        lazy = map_with_k(ds, partial(_seen, detector.run, function), outputs, inputs, self.k)
        if "k" in lazy.dims:
            raise ValueError("k must be one number, or one for each sensor")
        lazy = xr.Dataset({name: lazy.variables[name] for name in outputs})
        for _, batch in batches(lazy, "Evaluating"):
            values = {name: batch.variables[name].values[0] for name in outputs}
            self.extents.append(values["extent"][values["is_new"]])
            yield values


def _best(choice: Choice, hits: Any, false: Any, targets: int, frames: int) -> int:
    """The level of best F1, or of most hits within the limit. Of equals, the middle one."""
    if choice.false_alarms is None:
        merit = hits / np.maximum(hits + false + targets, 1)
    else:
        merit = np.where(false <= choice.allowed(frames), hits, -1)
    best = np.flatnonzero(merit == merit.max())
    best = best[false[best] == false[best].min()]
    return int(best[(best.size - 1) // 2])


def _unconverted(run: Run, frame: Frame, k: float) -> Any:
    """Stored bytes are quicker to scan than floats, which only no-data needs."""
    return frame.inputs["response"].view(np.uint8) if frame.mask is None else run(frame, k)


def _seen(run: Run, function: Callable[..., Values], frame: Frame, k: float) -> Values:
    response = np.asarray(run(frame, k))
    seen = {} if frame.inputs.get("crest") else {"extent": Extent.of(response), "is_new": True}
    return function(frame, response, k) | seen


def _probed(frame: Frame, response: Array, k: float) -> Values:
    """The crest, and order statistics of the top tenth that crowd towards the top."""
    kept = crest(response, np.fmin.reduce(response, None), PROBED_PIXELS)
    values = np.sort(np.frombuffer(kept, PIXEL)["value"])[::-1][: response.size // 10 + 1]
    samples = values[np.geomspace(1, values.size, PROBED_RANKS).astype(int) - 1]
    some = response.ravel()[::7]
    some = some[np.isfinite(some)]
    return {"crest": kept, "samples": samples, "mean": some.mean() if some.size else np.nan}


def _counted(
    rule: str, distance: float, cuts: Float64s, most: int, frame: Frame, response: Array, k: float
) -> Values:
    count, reach = (by_peak, k) if rule == "peak" else (by_centroid, distance)
    detected, false, _ = count(frame, response, cuts, reach)
    counts = {"hits": detected.sum(axis=0), "false": false, "targets": len(detected), "frames": 1}
    return counts | {"crest": crest(response, cuts[0], most)}


def _listed(
    rule: str, distance: float, cut: float, frame: Frame, response: Array, k: float
) -> Values:
    blobs, pixels = blobs_above(frame, response, cut, rule, k if rule == "peak" else distance)
    return {"blobs": blobs.tobytes(), "slots": outlines(frame).slots.tobytes(), "pixels": pixels}
