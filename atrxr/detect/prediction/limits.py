"""Refusing a call whose every result would be NaN for the size of the frames."""

import math

import numpy as np
import xarray as xr

from ...core.dims import frame_sizes
from ...roc.optics import side_at
from ..swept import known
from .filters import FEWEST_ALARMS, Square


def check_target(ds: xr.Dataset, given: dict[str, xr.DataArray], jitter: bool) -> None:
    """Refuse the smallest target and the highest `p_f` of a call, if no frame is large enough."""
    if not isinstance(jitter, bool | np.bool_):
        raise ValueError(f"jitter must be True or False; got {jitter!r}")
    side = known(side_at(given["k"], given["r"]).rename("r")).min() if "r" in given else 1
    target = Square(float(side), float(known(given["blur"]).min()), jitter)
    _check_room(ds, target, float(known(given["p_f"]).max()))


def _check_room(ds: xr.Dataset, target: Square, p_f: float) -> None:
    rows, columns = (size.ravel() for size in frame_sizes(ds))
    if not rows.size:
        return
    window = min(target.window, rows.max() + 1)
    room = np.maximum(rows - window + 1, 0) * np.maximum(columns - window + 1, 0)
    largest = np.lexsort((rows * columns, room))[-1]
    frames = f"frames of {columns[largest]}×{rows[largest]} pixels"
    if room[largest] < target.fewest_positions:
        side = math.ceil(math.sqrt(target.fewest_positions)) + target.window - 1
        raise ValueError(
            f"a target of {target.side:.3g} pixels a side (√k/r) is too large for {frames}: "
            f"measuring the clutter at its size takes {side}×{side}; give a longer r or larger "
            "frames, and check that k and r are in the same unit"
        )
    if p_f * room[largest] < FEWEST_ALARMS:
        raise ValueError(
            f"p_f of {p_f:.3g} cannot be measured in {frames}: its threshold takes "
            f"{FEWEST_ALARMS / p_f:.3g} positions, and a frame has at most {room[largest]:,}; give "
            f"a p_f above {FEWEST_ALARMS / room[largest]:.3g}, or pool a detector's alarms over "
            "many frames with empirical_roc, or use imaging.measured_performance"
        )
