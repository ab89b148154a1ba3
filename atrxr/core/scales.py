"""What counts as a scale."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

DEFAULT_SCALES = (3, 5, 9)
MAX_SCALE = 1001


def check_scales(scales: ArrayLike) -> NDArray[Any]:
    """Return one or several disk diameters as a 1-D integer array, or say what is wrong."""
    values = np.atleast_1d(scales)
    if values.ndim > 1 or values.size == 0 or values.dtype.kind not in "iuf":
        raise ValueError(f"scales must be one or more numbers, such as (3, 5, 9); got {scales!r}")
    for scale in values:
        if not 3 <= scale <= MAX_SCALE or scale % 2 != 1:
            raise ValueError(
                f"scale {scale} is not usable: a scale is a disk's diameter in pixels, "
                f"an odd number from 3 to {MAX_SCALE}, such as 3, 5 or 9"
            )
    if np.unique(values).size < values.size:
        raise ValueError(f"scales {values.tolist()} hold a repeat; give each scale once")
    return values.astype(np.int64)


def check_fit(
    scales: ArrayLike, heights: ArrayLike, widths: ArrayLike, what: str = "frame"
) -> None:
    """Refuse a scale at which every frame is a single region, and so would score NaN."""
    side = int(np.max(np.maximum(heights, widths), initial=0))
    for scale in np.atleast_1d(scales):
        if 0 < side <= 3 * scale:
            raise ValueError(
                f"scale {scale} is too large for every {what}: its regions span up to {3 * scale} "
                f"pixels and the longest side is {side}; use a scale below {side / 3:.3g}"
            )
