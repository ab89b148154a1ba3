"""The inner loop of reading video of limited range."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .jit import kernel


@kernel
def expand(rows: NDArray[Any], bits: int, out: NDArray[Any]) -> None:
    """Fill `out` from rows that may be longer, stretching limited range to full."""
    top = np.int32(2**bits - 1)
    black, gain = np.float32(16 << bits - 8), np.float32(top / (219 << bits - 8))
    for y in range(len(rows)):
        levels, stretched = rows[y], out[y]
        for x in range(len(stretched)):  # 32-bit throughout, for the widest vectors
            level = np.int32((np.float32(levels[x]) - black) * gain + np.float32(0.5))
            stretched[x] = min(max(level, np.int32(0)), top)
