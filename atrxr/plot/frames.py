"""Figures of one frame: what the segmentation saw in it."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap
from matplotlib.image import AxesImage
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from ..core.dims import frame_sizes
from ..core.frame import Regions
from ..core.targets import targets
from ..core.types import Source
from ..io.stack import as_stack
from ..metrics import Metric
from ..metrics.similarity import ascending, ranked, similarity
from ..scoring.running import run_metrics
from ..scoring.supplied import supplied
from .axes import new_axes

BEST, OTHERS, TARGETS = "#ff3b30", "#ffcc00", "#00e5ff"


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
    values = _no_data(view)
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
    gray, regions = _no_data(view), view.regions
    slots = np.zeros(gray.shape, np.int32)
    if regions:
        np.copyto(gray, regions.frame.image, where=regions.frame.valid)
        for target in targets(regions.frame):
            slots[target.box][target.mask] = target.slot + 1
    image = _show(ax, view, gray, colormaps["gray"].with_extremes(bad="#335"))
    image.set_clim(_limits(gray[np.isfinite(gray)]))
    _outline(ax, view, slots, TARGETS)
    if top and regions:
        table, labels = ranked(regions, min(top, regions.count), view.edge_sigma), regions.labels
        for chosen, colour in (table["label"][1:], OTHERS), (table["label"][:1], BEST):
            _outline(ax, view, labels * np.isin(labels, chosen.astype(int)), colour)
        halo = [patheffects.withStroke(linewidth=1.6, foreground="black")]
        text: Any = {"textcoords": "offset points", "weight": "bold", "path_effects": halo}
        for rank, centre in enumerate(zip(table["col"], table["row"], strict=True), 1):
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


def view_of(source: Source, scale: int | None, nested: bool, edge_sigma: float) -> View:
    """Read a stack's one frame, without its padding."""
    ds = as_stack(source)
    if ds.image.shape[:2] != (1, 1):
        raise ValueError(
            f"the stack has {ds.sizes['sensor']} sensor(s) of {ds.sizes['frame']} frame(s); "
            "select one, as in ds.isel(sensor=0, frame=0)"
        )
    if not all(size.item() for size in frame_sizes(ds)):
        raise ValueError("this frame has no pixels: its sensor is shorter, or it could not be read")
    rows, columns = ds.opened_y.values < ds.height.item(), ds.opened_x.values < ds.width.item()
    ds = ds.compute().isel(y=rows, x=columns)
    scale = scale or ds.scale.min().item()
    ds = ds.assign_coords(scale=np.union1d(ds.scale, scale) if nested else [scale])
    itself = Metric("it", _itself, "", dims=("scale",), dtype="object", accepts=("targets",))
    found = run_metrics(ds, [itself], {"edge_sigma": edge_sigma}, nested, inputs=supplied(ds, {}))
    regions = found.it.compute(scheduler="sync").sel(scale=scale).item()
    y, x = _borders(ds.opened_y.values), _borders(ds.opened_x.values)
    return View(y, x, regions or None, edge_sigma)


def _itself(regions: Regions, edge_sigma: float) -> Regions:
    return regions


def _no_data(view: View) -> NDArray[np.float64]:
    return np.full((view.y.size - 1, view.x.size - 1), np.nan)


def _limits(values: NDArray[np.float64]) -> tuple[float, float]:
    """Black and white: room for small hot targets, but not for a few stuck pixels."""
    if not values.size:
        return 0, 1
    low, high = np.percentile(values, [0.5, 99.5])
    return low, min(values.max(), high + (high - low) / 2) if high > low else values.max()


def _borders(positions: NDArray[np.integer]) -> NDArray[np.float64]:
    """The edges of pixels at evenly spaced positions."""
    step = float(positions[1] - positions[0]) if positions.size > 1 else 1
    return positions[0] + step * (np.arange(positions.size + 1) - 0.5)


def _show(ax: Axes, view: View, values: NDArray[np.float64], colours: Colormap | str) -> AxesImage:
    y, x = view.y, view.x
    return ax.imshow(values, extent=(x[0], x[-1], y[-1], y[0]), cmap=colours)


def _outline(ax: Axes, view: View, labels: NDArray[np.integer], colour: str) -> None:
    """Draw the pixel edges at which `labels` change."""
    y, x, padded = view.y, view.x, np.pad(labels, 1)
    i, j = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    level = np.stack([x[j], y[i], x[j + 1], y[i]], axis=1)
    i, j = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    upright = np.stack([x[j], y[i], x[j], y[i + 1]], axis=1)
    lines: Any = np.concatenate([level, upright]).reshape(-1, 2, 2)
    ax.add_collection(LineCollection(lines, colors=colour, linewidths=0.9), autolim=False)
