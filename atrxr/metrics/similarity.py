"""How much each region looks like a target: Peters & Strickland's equations 32 and 33."""

import numpy as np
from numpy.typing import NDArray

from ..core.frame import Frame, Regions, feature
from ..kernels.complexity.edges import edge_strength
from ..kernels.complexity.regions import Measures, add_groups, add_up, measure
from ..kernels.runs import Runs, centres


@feature
def marr_hildreth(frame: Frame, edge_sigma: float) -> NDArray[np.floating]:
    """At each pixel, the strength of the nearest edge in gray levels."""
    return edge_strength(frame.gray, frame.mask, edge_sigma)


@feature
def measures(regions: Regions, edge_sigma: float) -> Measures:
    """Area, contrast, edge strength and similarity of each region, in pixels and gray levels."""
    frame = regions.frame
    return measure(regions.runs, _sums(frame, regions.runs), marr_hildreth(frame, edge_sigma))


@feature
def _sums(frame: Frame, runs: Runs) -> NDArray[np.float64]:
    if runs.parts is None:
        return add_up(frame.gray, runs)
    finer, group = runs.parts
    return add_groups(_sums(frame, finer), group, runs.regions)


@feature
def similarity(regions: Regions, edge_sigma: float) -> NDArray[np.float64]:
    """The target similarity v of each region."""
    return measures(regions, edge_sigma).similarity / regions.frame.gray_range


@feature
def ascending(regions: Regions, edge_sigma: float) -> NDArray[np.float64]:
    """The similarities in order: their distribution."""
    return np.sort(similarity(regions, edge_sigma))


@feature
def ranking(regions: Regions, top: int, edge_sigma: float) -> NDArray[np.intp]:
    """Indices of the `top` most similar regions, from the first down; ties stay in raster order."""
    keys = -similarity(regions, edge_sigma)
    cut = np.partition(keys, top)[top] if top < keys.size else np.inf
    near = np.flatnonzero(~(keys > cut))
    return near[np.argsort(keys[near], kind="stable")[:top]]


@feature
def ranked(regions: Regions, top: int, edge_sigma: float) -> dict[str, NDArray[np.float64]]:
    """The `top` most similar regions as columns, with NaN where the frame has fewer."""
    frame, found = regions.frame, measures(regions, edge_sigma)
    order = ranking(regions, top, edge_sigma)
    rows, columns = centres(regions.runs)[:, order]
    table = {
        "contrast": found.contrast[order] / frame.gray_range,
        "edge": found.edge[order] / frame.gray_range,
        "similarity": similarity(regions, edge_sigma)[order],
        "area": found.area[order],
        "row": np.interp(rows, np.arange(frame.y.size), frame.y),
        "col": np.interp(columns, np.arange(frame.x.size), frame.x),
        "label": order + 1,
    }
    missing = np.full(top - order.size, np.nan)
    return {name: np.concatenate([column, missing]) for name, column in table.items()}
