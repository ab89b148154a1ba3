"""The envelope of a detector, over the size and SCR of targets."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ..learning.envelope import Envelope
from ..learning.envelope_grid import FEWEST_IN_CELL, regions
from .axes import new_axes

if TYPE_CHECKING:
    from ..learning.model import Model

OUTLINES = "solid", "dashed"


def envelope(model: "Model | Envelope", *, ax: Axes | None = None) -> Axes:
    """Plot the chance that a fitted model's detector finds a target, by its size and SCR.

    Outlines mark the best of the regions that `model.envelope` puts in words. Cells with too few
    targets are blank.

    Examples
    --------
    >>> import atrxr
    >>> scene = atrxr.demo.scene(frames=24, shape=(64, 96))
    >>> ds = atrxr.open_stack(scene.images["mwir"], targets=scene.masks)
    >>> model = atrxr.fit(ds, "cfar", threshold=5)
    >>> atrxr.plot.envelope(model).get_ylabel()
    'signal-to-clutter ratio'
    """
    if not isinstance(fitted := getattr(model, "envelope", model), Envelope):
        raise ValueError(
            "this is no model with an envelope; fit one on enough found and missed targets"
        )
    ax, grid = ax or new_axes(), fitted.grid
    if (known := grid.chance.notnull()).any():
        grid = grid.isel(size=_span(known.any("scr").values), scr=_span(known.any("size").values))
    chance = grid.chance.transpose("scr", "size").values
    mesh = ax.pcolormesh(chance, vmin=0, vmax=1, cmap="viridis", edgecolor="white", linewidth=0.5)
    for row, column in zip(*np.nonzero(~np.isnan(chance)), strict=True):
        value = chance[row, column]
        style = {"color": "black" if value > 0.6 else "white", "fontsize": "small"}
        ax.text(column + 0.5, row + 0.5, f"{value:.2f}", style, ha="center", va="center")

    sizes, scrs = (np.append(grid[dim], grid[f"{dim}_to"][-1]) for dim in ("size", "scr"))
    for (words, part), line in zip(regions(grid).items(), OUTLINES, strict=False):
        corner = [*sizes].index(part["size"].values[0]), [*scrs].index(part.scr.values[0])
        box = Rectangle(corner, part.sizes["size"], part.sizes["scr"], fill=False, clip_on=False)
        box.set(edgecolor="crimson", linewidth=2, linestyle=line, label=f"at least {words}")
        ax.add_patch(box)
    if ax.patches:
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, borderpad=0)
    for axis, edges in (ax.xaxis, sizes), (ax.yaxis, scrs):
        axis.set_ticks(range(edges.size), [f"{edge:g}".replace("inf", "∞") for edge in edges])
    ax.set(xlabel="size (root of the area, pixels)", ylabel="signal-to-clutter ratio")
    label = f"chance of being found (blank: under {FEWEST_IN_CELL} targets)"
    ax.figure.colorbar(mesh, ax=ax, label=label)
    return ax


def _span(flags: np.ndarray) -> slice:
    first, last = np.flatnonzero(flags)[[0, -1]]
    return slice(first, last + 1)
