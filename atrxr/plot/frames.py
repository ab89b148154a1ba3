"""Figures of one frame: what the segmentation saw in it."""

from typing import Any

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap
from matplotlib.image import AxesImage
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from ..core.types import Source
from ..metrics.similarity import similarity
from .axes import new_axes
from .views import NO_DATA, View, edges, limits, top_regions, view_of

BEST, OTHERS, TARGETS = "#ff3b30", "#ffcc00", "#00e5ff"


def frame(
    ds: Source,
    scale: int | None = None,
    top: int = 10,
    *,
    nested: bool = False,
    edge_sigma: float = 1.0,
    ax: Axes | None = None,
) -> Axes:
    """Show a frame, its `top` regions numbered by rank, and its targets in blue.

    `ds` is a stack of one frame, such as ``stack.sel(sensor="lwir", frame=7)``. The gray levels are
    stretched over the frame's own counts, so a narrow band of 16 bits shows well. `scale` defaults
    to the stack's smallest.

    Examples
    --------
    >>> from atrxr import demo, plot
    >>> image = demo.scene(frames=1).images["lwir"][0]
    >>> ax = plot.frame(image, scale=3, top=2)
    >>> [rank.get_text() for rank in ax.texts]
    ['1', '2']
    """
    if not (isinstance(top, int | np.integer) and top >= 0):
        raise ValueError(f"top must be a whole number from 0; got {top!r}")
    return draw_frame(view_of(ds, scale, nested, edge_sigma), top, ax or new_axes())


def similarity_map(
    ds: Source,
    scale: int | None = None,
    *,
    nested: bool = False,
    edge_sigma: float = 1.0,
    ax: Axes | None = None,
) -> Axes:
    """Colour each region of one frame by its target similarity. See `frame` for the arguments.

    Examples
    --------
    >>> from atrxr import demo, plot
    >>> image = demo.scene(frames=1).images["lwir"][0]
    >>> ax = plot.similarity_map(image, scale=3)
    >>> ax.images[0].get_size()
    (128, 160)
    """
    view, ax = view_of(ds, scale, nested, edge_sigma), ax or new_axes()
    values = view.gray
    if view.regions:
        values = np.append(np.nan, similarity(view.regions, edge_sigma))[view.regions.labels]
    ax.figure.colorbar(_show(ax, view, values, "inferno"), ax=ax, label="similarity v")
    return ax


def similarity_tail(
    ds: Source,
    scale: int | None = None,
    p: float = 95,
    *,
    nested: bool = False,
    edge_sigma: float = 1.0,
    ax: Axes | None = None,
) -> Axes:
    """Plot one frame's similarities by rank, and their `p`-th percentile.

    Examples
    --------
    >>> from atrxr import demo, plot
    >>> image = demo.scene(frames=1).images["lwir"][0]
    >>> ax = plot.similarity_tail(image, scale=3, p=90)
    >>> ax.get_legend_handles_labels()[1]
    ['percentile 90']
    """
    return draw_tail(view_of(ds, scale, nested, edge_sigma), p, ax or new_axes())


def draw_frame(view: View, top: int, ax: Axes) -> Axes:
    gray = view.gray
    image = _show(ax, view, gray, colormaps["gray"].with_extremes(bad=f"#{bytes(NO_DATA).hex()}"))
    image.set_clim(limits(gray))
    _outline(ax, view, view.slots, TARGETS)
    if top and view.regions:
        ranks, centres = top_regions(view, top)
        _outline(ax, view, ranks * (ranks > 1), OTHERS)
        _outline(ax, view, ranks * (ranks == 1), BEST)
        halo = [patheffects.withStroke(linewidth=1.6, foreground="black")]
        text: Any = {"textcoords": "offset points", "weight": "bold", "path_effects": halo}
        for rank, centre in enumerate(centres[:, ::-1].tolist(), 1):
            colour = BEST if rank == 1 else OTHERS
            ax.plot(*centre, "o", ms=16, mfc="none", color=colour, scalex=False, scaley=False)
            ax.annotate(str(rank), centre, (8, 5), color=colour, **text)
    return ax


def draw_tail(view: View, p: float, ax: Axes) -> Axes:
    v = view.ranked_similarities
    ax.plot(np.arange(1, v.size + 1), v, color="#333", marker=".", markevery=slice(10))
    if v.size:
        ax.axhline(np.percentile(v, p), color="#888", linestyle="--", label=f"percentile {p:g}")
        ax.legend(frameon=False, fontsize="small", loc="upper right")
        ax.set_xscale("log", subs=[])
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.set(xlabel="rank", ylabel="similarity v", ylim=(0, None))
    return ax


def _show(ax: Axes, view: View, values: NDArray[np.float64], colours: Colormap | str) -> AxesImage:
    y, x = view.y, view.x
    return ax.imshow(values, extent=(x[0], x[-1], y[-1], y[0]), cmap=colours)


def _outline(ax: Axes, view: View, labels: NDArray[np.integer], colour: str) -> None:
    lines: Any = edges(view, labels)
    ax.add_collection(LineCollection(lines, colors=colour, linewidths=0.9), autolim=False)
