"""One frame, ready to be drawn by any means: its grays, its labels and what the metrics saw."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import frame_sizes
from ..core.frame import Regions
from ..core.targets import targets
from ..core.types import Source
from ..io.stack import as_stack
from ..metrics import Metric
from ..metrics.similarity import ascending, ranked
from ..metrics.spots import cell_size, contenders
from ..scoring.running import run_metrics
from ..scoring.supplied import supplied

NO_DATA = 51, 51, 85


class View(NamedTuple):
    """One frame at one scale. All that is drawn from it shares one segmentation."""

    y: NDArray[np.float64]
    """The edges of its rows; `x` is the same for columns."""
    x: NDArray[np.float64]
    regions: Regions | None
    """None if no pixel has data."""
    edge_sigma: float

    @property
    def ranked_similarities(self) -> NDArray[np.float64]:
        return ascending(self.regions, self.edge_sigma)[::-1] if self.regions else np.empty(0)

    @property
    def gray(self) -> NDArray[np.float64]:
        """The counts, with NaN for no data."""
        gray = np.full((self.y.size - 1, self.x.size - 1), np.nan)
        if self.regions:
            np.copyto(gray, self.regions.frame.image, where=self.regions.frame.valid)
        return gray

    @property
    def slots(self) -> NDArray[np.int32]:
        """For each pixel its target's slot plus 1, or 0."""
        slots = np.zeros((self.y.size - 1, self.x.size - 1), np.int32)
        for target in targets(self.regions.frame) if self.regions else ():
            slots[target.box][target.mask] = target.slot + 1
        return slots

    def label_free(self) -> "View":
        """The frame as the metrics see it that know of no labels."""
        own = self.regions
        return self._replace(regions=own and replace(own, frame=own.frame.label_free))


def contest(view: View) -> NDArray[np.float64]:
    """The (y, x) of the target that `difficulty` finds likeliest, then of its rivals."""
    if not (regions := view.label_free().regions):
        return np.empty((0, 2))
    frame = regions.frame
    rows, columns = contenders(frame, cell_size(regions.scale)).T
    places = (rows, frame.y), (columns, frame.x)
    return np.column_stack([np.interp(at, np.arange(own.size), own) for at, own in places])


def top_regions(view: View, count: int) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """Each pixel's rank among the most target-like regions, from 1, or 0; and their (y, x)."""
    if not (regions := view.regions):
        return view.slots, np.empty((0, 2))
    top = ranked(regions, min(count, regions.count), view.edge_sigma)
    ranks = np.zeros(regions.count + 1, np.int32)
    ranks[top["label"].astype(int)] = 1 + np.arange(len(top["label"]))
    return ranks.take(regions.labels), np.column_stack([top["row"], top["col"]])


def view_of(source: Source, scale: int | None, nested: bool, edge_sigma: float) -> View:
    """Read a stack's one frame, without its padding."""
    ds = as_stack(source)
    if ds.image.shape[:2] != (1, 1):
        raise ValueError(
            f"the stack has {ds.sizes['sensor']} sensor(s) of {ds.sizes['frame']} frame(s); "
            "select one, as in ds.isel(sensor=0, frame=0)"
        )
    return views_of(ds, scale, nested, edge_sigma)[0]


def views_of(ds: xr.Dataset, scale: int | None, nested: bool, edge_sigma: float) -> list[View]:
    """Read the frames of one sensor, as `as_stack` gives them."""
    if not all(size.all() for size in frame_sizes(ds)):
        raise ValueError("this frame has no pixels: its sensor is shorter, or it could not be read")
    y, x = ds.opened_y.values, ds.opened_x.values
    heights, widths = ds.height.values.ravel(), ds.width.values.ravel()
    ds = ds.compute().isel(y=y < heights.max(), x=x < widths.max())
    scale = scale or int(ds.scale.values.min())
    ds = ds.assign_coords(scale=np.union1d(ds.scale, scale) if nested else [scale])
    itself = Metric("it", _itself, "", dims=("scale",), dtype="object", accepts=("targets",))
    found = run_metrics(ds, [itself], {"edge_sigma": edge_sigma}, nested, inputs=supplied(ds, {}))
    regions = found.it.variable.compute(scheduler="sync").values[0, :, ds.scale.values == scale]
    return [
        View(_borders(y[y < height]), _borders(x[x < width]), own or None, edge_sigma)
        for own, height, width in zip(regions.flat, heights, widths, strict=True)
    ]


def _itself(regions: Regions, edge_sigma: float) -> Regions:
    return regions


def limits(values: NDArray[np.float64]) -> tuple[float, float]:
    """Black and white: room for small hot targets, but not for a few stuck pixels."""
    if not (values := values[np.isfinite(values)]).size:
        return 0, 1
    low, high = np.percentile(values, [0.5, 99.5])
    return low, min(values.max(), high + (high - low) / 2) if high > low else values.max()


def coloured(gray: NDArray[np.float64], black: float, white: float) -> NDArray[np.uint8]:
    """The grays stretched to 8 bits, as RGBA, with `NO_DATA` for NaN."""
    levels = np.rint(((gray - black) / ((white - black) or 1)).clip(0, 1) * 255)
    levels[np.isnan(levels)] = 256
    palette = np.array([*((g, g, g, 255) for g in range(256)), (*NO_DATA, 255)], np.uint8)
    return palette.take(levels.astype(np.intp), axis=0)


def _borders(positions: NDArray[np.integer]) -> NDArray[np.float64]:
    """The edges of pixels at evenly spaced positions."""
    step = float(positions[1] - positions[0]) if positions.size > 1 else 1
    return positions[0] + step * (np.arange(positions.size + 1) - 0.5)


def edges(view: View, labels: NDArray[np.integer]) -> NDArray[np.float64]:
    """The pixel edges at which `labels` change, each as two points (x, y)."""
    y, x, padded = view.y, view.x, np.pad(labels, 1)
    i, j = np.divmod(np.flatnonzero(padded[1:, 1:-1] != padded[:-1, 1:-1]), x.size - 1)
    level = np.stack([x[j], y[i], x[j + 1], y[i]], axis=1)
    i, j = np.divmod(np.flatnonzero(padded[1:-1, 1:] != padded[1:-1, :-1]), x.size)
    upright = np.stack([x[j], y[i], x[j], y[i + 1]], axis=1)
    return np.concatenate([level, upright]).reshape(-1, 2, 2)
