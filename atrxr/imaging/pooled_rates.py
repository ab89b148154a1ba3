"""The rate of false alarms that was asked for, and whether the footage can support it."""

import logging
import math

import numpy as np
import xarray as xr

from ..core.dims import frame_sizes
from ..core.parameters import lined_up
from ..core.types import Quantity
from ..roc.arguments import swept
from ..roc.quantities import Domain
from .camera import Camera
from .pooled import FEWEST_ALARMS, FEWEST_CLIPS
from .quantities import physical

RATES = Domain("a probability above 0, and at most 0.5", 1e-300, 0.5)


def rate_asked(
    ds: xr.Dataset,
    camera: Camera | None,
    frame_rate: Quantity | None,
    rates: dict[str, Quantity | None],
) -> tuple[xr.DataArray, xr.DataArray]:
    """The one of `rates` that was given; and the same, with alarms per hour turned into P_F."""
    given = [(name, value) for name, value in rates.items() if value is not None]
    if len(given) != 1:
        raise ValueError("give one of p_f, alarms_per_hour and threshold")
    ((name, value),) = given
    if name != "alarms_per_hour":
        values = swept(name, value, RATES if name == "p_f" else None)
        values = lined_up(name, values.reset_coords(drop=True), ds).rename(name)
        if name in values.dims and name == "threshold":  # the result has a variable of that name
            values = values.rename(threshold="given_threshold")
        return values, values
    if frame_rate is None and (camera is None or (frame_rate := camera.frame_rate) is None):
        raise ValueError("alarms_per_hour needs a frame_rate, in hertz")
    hourly = physical(alarms_per_hour=value, frame_rate=frame_rate)
    values, hertz = (lined_up(name, each, ds) for name, each in hourly.items())
    pixels = math.prod(camera.shape) if camera else _pixels(ds).where(lambda n: n > 0).mean("frame")
    p_f = values / (pixels * hertz * 3600)
    if (p_f > RATES.high).any():
        raise ValueError("alarms_per_hour is more than half of all the pixels of an hour")
    return values.rename(name), p_f


def _pixels(ds: xr.Dataset) -> xr.DataArray:
    rows, columns = frame_sizes(ds)
    return xr.DataArray(rows * columns, {dim: ds[dim].values for dim in ds.height.dims})


def check_enough_positions(ds: xr.Dataset, p_f: xr.DataArray) -> None:
    """Before any frame is read."""
    if (alarms := float((p_f * _pixels(ds).sum("frame")).max())) < FEWEST_ALARMS:
        share = alarms / FEWEST_ALARMS
        why = f"they would hold {alarms:.2g} false alarms, and a threshold takes {FEWEST_ALARMS}"
        raise ValueError(_too_little(ds, float(p_f.max()), share, why))


def check_supported(
    ds: xr.Dataset, pools: xr.DataArray, lowest: xr.DataArray, p_f: xr.DataArray | None
) -> None:
    if not any(pool.frames.size for pool in pools.values.flat):
        raise ValueError(
            "no frame gives a filter: they are flat, or too small for the target and its window, "
            "which is about 20 pixels wider; give a longer r, or larger frames"
        )
    if p_f is None or (p_f >= lowest).all():
        return
    if lowest.isnull().all():
        raise ValueError(
            f"a pooled threshold takes {FEWEST_CLIPS} clips; add footage, or cut it into parts "
            "that differ, as in clip=ds.frame // 300"
        )
    rates, least, each = (a.values.ravel() for a in xr.broadcast(p_f, lowest, pools))
    if not (short := np.flatnonzero(rates < least)).size:
        return
    nearest = short[(rates / least)[short].argmax()]
    pool, rate = each[nearest], rates[nearest]
    alarms, clips = rate * pool.passing[:, 0].sum(), pool.clips_at(rate)
    why = (
        f"its {alarms:,.1f} false alarms come from {clips} of the clips, and a threshold takes "
        f"{FEWEST_ALARMS} from {pool.clips_needed}, as at a p_f of {least[nearest]:.3g}"
    )
    share = min(alarms / FEWEST_ALARMS, max(clips, 1) / pool.clips_needed)
    message = _too_little(ds, rate, share, why)
    if not (rates >= least).any():
        raise ValueError(message)
    logging.getLogger("atrxr").warning("Some results are NaN: %s.", message)


def _too_little(ds: xr.Dataset, p_f: float, share: float, why: str) -> str:
    frames = ds.sizes["frame"]
    needed = frames / max(share, 1e-300)
    steps = np.diff(ds.time.values, axis=1) if "time" in ds.coords else np.empty(0)
    hours = needed * np.median(steps[steps > 0]) / 3600 if (steps > 0).any() else None
    return (
        f"{frames:,} frames cannot support a p_f of {p_f:.2g}: {why}; it would take at least "
        f"{needed:,.0f} such frames{f' ({hours:.2g} hours)' if hours else ''}, or ask for more "
        "alarms"
    )
