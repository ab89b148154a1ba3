"""The covariance of each frame's clutter, in the form that `roc` takes."""

import math

import numpy as np
import xarray as xr

from ...core.dims import frame_sizes
from ...core.frame import Frame
from ...core.types import Quantity, Source
from ...io.stack import as_stack
from ...roc.pixels import MATRIX
from ..swept import arguments, known
from .clutter import FEWEST_CELLS, WINDOW, Array, covariance
from .filters import SPAN
from .formulas import Formula, over_grid


def clutter_covariance(ds: Source, n: Quantity) -> xr.DataArray:
    """Measure each frame's clutter in the window of a target of `n` pixels.

    The window is 9×9 cells, each the mean of a square of ⌈√n / 5⌉ pixels. `n` can be swept.

    Returns
    -------
    xarray.DataArray
        The lazy covariance between the cells, in raster order along `pixel` and `pixel2`, as
        `atrxr.roc` takes it. It is NaN where a frame is too small for the window.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr.detect import clutter_covariance
    >>> frame = np.random.default_rng(0).normal(100, 2, (200, 200))
    >>> covariance = clutter_covariance(frame, n=9).squeeze()
    >>> covariance.shape, round(float(covariance[0, 0]))
    ((81, 81), 4)
    """
    sizes = dict.fromkeys(MATRIX, WINDOW**2)
    formula = Formula(_covariance, "covariance of the clutter", "counts^2", sizes)
    ds = as_stack(ds)
    given = arguments(ds, n=n)
    cell = _cell(known(given["n"]).min())
    rows, columns = (np.maximum(size + 1.0 - float(WINDOW * cell), 0) for size in frame_sizes(ds))
    if rows.size and (rows * columns).max() / cell < FEWEST_CELLS * cell:
        side = math.ceil((math.sqrt(FEWEST_CELLS) + WINDOW) * cell)
        raise ValueError(
            f"n is too large for every frame: its covariance takes {side}×{side} pixels; "
            "give a smaller n or larger frames"
        )
    return over_grid(ds, {"covariance": formula}, given).covariance


def _cell(n: float) -> int:
    return max(math.ceil(math.sqrt(n) / SPAN - 1e-9), 1)


def _covariance(frame: Frame, n: float) -> Array | None:
    return covariance(frame, _cell(n))
