"""One frame as the viewer shows it: its pixels, and the boxes and marks over them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.targets import BOUNDS, EXACT, IGNORED, SIDES
from ..plot.views import View, contest, edges, top_regions, views_of
from ..results.origins import Origins
from ..results.relabelling import MISSING
from .listing import At, Listing
from .reel import Reel

TOP_REGIONS, RIVALS = 10, 8
Layer = dict[str, NDArray[np.generic] | list[str]]
Layers = Iterator[tuple[str, Layer]]
"""Each has its name in the legend."""


@dataclass(frozen=True)
class Sight:
    """Positions are in pixels, from the top left corner of the frame as it was opened."""

    pixels: NDArray[np.float64]
    extent: tuple[float, float, float, float]
    """Left, top, right and bottom."""
    layers: dict[str, Layer]
    remark: str


class Sights:
    """Reads a listing's frames from a `stack`, or else from their files.

    `detections` is a table as from `read_detections`, to show in place of an evaluation's own.
    """

    def __init__(
        self,
        listing: Listing,
        origins: Origins,
        stack: xr.Dataset | None,
        detections: pd.DataFrame | None,
    ) -> None:
        self.listing, self.origins, self.stack = listing, origins, stack
        self.detections, self.reel = detections, Reel(listing, origins, stack)
        self.classes = cache(self._classes)

    def of(self, at: At, position: int, with_regions: bool) -> Sight:
        """Raises ValueError, LookupError or OSError, with the reason, if the frame is not there."""
        sensor, frame = self.listing.sensors[at["sensor"]], int(self.listing.frames[position])
        chosen = self._settings(at)
        ds = self.reel.frame(at["sensor"], position, chosen)
        view = views_of(ds, chosen.get("scale"), chosen["nested"], chosen["edge_sigma"])[0]
        missed, detections = self._judged(at, sensor, frame)
        layers = dict(_labels(ds, missed)) | detections
        if "target_mask" in ds.variables:
            layers["labelled pixels"] = _outline(view, view.slots)
        if with_regions:
            layers |= _regions(view.label_free())
        extent = view.x[0] + 0.5, view.y[0] + 0.5, view.x[-1] + 0.5, view.y[-1] + 0.5
        remark = f"No labels: {ds.attrs[MISSING]}" if MISSING in ds.attrs else ""
        return Sight(view.gray, extent, layers, remark)

    def _classes(self, sensor: int) -> dict[str, NDArray[np.integer]]:
        """The frames that hold a label of each class."""
        name = self.listing.sensors[sensor]
        if self.stack is not None and "target_class" in self.stack.variables:
            slots = self.stack["target_class"].sel(sensor=name).transpose("frame", ...)
            frames = slots["frame"].values.repeat(slots.size // len(slots))
            table = pd.DataFrame({"frame": frames, "class": slots.values.ravel().astype(object)})
        else:
            table = self.origins.classes(name)
        return {str(kind): own.to_numpy() for kind, own in table.groupby("class")["frame"] if kind}

    def _settings(self, at: At) -> dict[str, Any]:
        """The run's parameters, under the labels that the results or the page have chosen."""
        results = self.listing.results
        given = json.loads(results.attrs.get("parameters", "{}"))
        sigma = np.ravel(given.get("edge_sigma", 1.0))[0]
        fixed = {str(name): c.item() for name, c in results.coords.items() if not c.dims}
        own = {"edge_sigma": sigma, "nested": given.get("nested", False)}
        return own | fixed | self.listing.labels(at)

    def _judged(self, at: At, sensor: str, frame: int) -> tuple[list[int], dict[str, Layer]]:
        """The slots of the targets that an evaluation's detector missed, and the detections."""
        if self.detections is not None:
            own = self.detections[self.detections["frame"] == frame]
            return [], {"detection": _scored(own[own["sensor"] == sensor])}
        if not (outcomes := self.origins.outcomes).exist:
            return [], {}
        run = next(n for n, (_, own) in outcomes.runs.items() if own.items() <= at.items())
        targets, own = outcomes.targets(sensor, frame, run), outcomes.detections(sensor, frame, run)
        own = own[own["counts"]]
        is_false = ~own["kind"].isin(["hit", "ignored"])
        missed = targets["target"][~targets["found"].astype(bool)].tolist()
        return missed, {"detection": _scored(own[~is_false]), "false alarm": _scored(own[is_false])}


def _labels(ds: xr.Dataset, missed: list[int]) -> Layers:
    def columns(*names: str) -> NDArray[np.float64]:
        return np.column_stack([ds.variables[name].values.ravel() for name in names]).astype(float)

    if BOUNDS[0] in ds.variables:
        sides = columns(*BOUNDS)
        sides[:, 2:] -= sides[:, :2]
        if EXACT[0] in ds.variables:
            sides = np.where(np.isnan(exact := columns(*EXACT)), sides, exact)
        classes, is_missed = ds["target_class"].values.ravel(), np.isin(ds["target"], missed)
        yield "label", _boxes(sides[~is_missed], classes[~is_missed])
        yield "missed label", _boxes(sides[is_missed], classes[is_missed])
    if IGNORED[0] in ds.variables and ds[IGNORED[0]].size:
        yield "ignored label", _boxes(columns(*IGNORED[:4]), ds[IGNORED[4]].values.ravel())


def _scored(boxes: pd.DataFrame) -> Layer:
    scores = boxes["score"] if "score" in boxes else [np.nan] * len(boxes)
    pairs = zip(boxes["class"], scores, strict=True)
    texts = [name if np.isnan(score) else f"{name} {score:.2f}".strip() for name, score in pairs]
    return _boxes(boxes[[*SIDES]].to_numpy(float), np.array(texts, object))


def _boxes(sides: NDArray[np.float64], texts: NDArray[np.object_]) -> Layer:
    is_there = sides[:, 2] > 0
    top, left, height, width = sides[is_there].T
    corners = {"left": left, "top": top, "right": left + width, "bottom": top + height}
    return {**corners, "text": [str(text) for text in texts[is_there]]}


def _regions(view: View) -> Layers:
    if view.regions:
        yield "top regions", _outline(view, top_regions(view, TOP_REGIONS)[0])
        y, x = contest(view)[: 1 + RIVALS].T + 0.5
        yield "likely target", {"x": x[:1], "y": y[:1]}
        yield "rivals", {"x": x[1:], "y": y[1:]}


def _outline(view: View, labels: NDArray[np.integer]) -> Layer:
    """One line, which NaN breaks after each edge."""
    apart = np.pad(edges(view, labels) + 0.5, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    return {"x": apart[..., 0].ravel(), "y": apart[..., 1].ravel()}
