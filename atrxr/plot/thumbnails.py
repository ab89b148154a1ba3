"""Finding a scored frame again, and drawing it only if it is still the frame that was scored."""

import json
import os
import posixpath
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ..core.types import StorageOptions
from ..io import open_stack
from ..video.deriving import Derivation
from .frames import draw_frame, draw_tail
from .views import view_of

READING = (
    "temperature",
    "black_hot",
    "ignore",
    "keep_defects",
    "variable",
    "dims",
    "raw_shape",
    "raw_dtype",
    "raw_offset",
    "max_pixels",
)


def thumbnail(
    pick: xr.Dataset, stack: xr.Dataset | None, storage_options: StorageOptions | None
) -> Figure:
    """The frame of one row of scores with its top regions, beside its similarity tail.

    Raises ValueError or OSError, with the reason, if the frame cannot be shown as it was scored.
    """
    parameters = json.loads(pick.attrs.get("parameters", "{}"))
    if stack is None:
        ds = _reopen(pick, parameters.get("scales", 3), storage_options)
    else:
        ds = stack.sel(sensor=pick.sensor.item(), frame=pick.frame.item())
    scale = pick.scale.item() if "scale" in pick.coords else None
    edge_sigma = _setting(pick, parameters, "edge_sigma", 1.0)
    view = view_of(ds, scale, parameters.get("nested", False), edge_sigma)
    v = view.ranked_similarities
    again = {"v_max": v[0] if v.size else np.nan, "n_regions": v.size}
    if not parameters.get("window") and not all(
        np.isclose(value, pick[name], rtol=1e-4) for name, value in again.items() if name in pick
    ):
        raise ValueError(
            "the source no longer gives these scores; it has changed, or was read another way"
        )
    figure = Figure(figsize=(7, 3.7))  # placed by hand, since a layout engine draws it all twice
    draw_frame(view, 5, figure.add_axes((0.005, 0.01, 0.645, 0.98))).set_axis_off()
    draw_tail(view, _setting(pick, parameters, "p", 95), figure.add_axes((0.77, 0.13, 0.21, 0.84)))
    return figure


def _setting(
    pick: xr.Dataset, parameters: Mapping[str, float | list[float]], name: str, default: float
) -> float:
    return (
        pick[name].item()
        if name in pick.coords
        else float(np.ravel(parameters.get(name, default))[0])
    )


def _reopen(
    pick: xr.Dataset, scales: int | list[int], storage_options: StorageOptions | None
) -> xr.Dataset:
    """Open the frame's file with the options that the store recorded for its sensor."""
    sensor, source = pick.sensor.item(), pick.source.item() if "source" in pick.coords else ""
    if not source:
        raise ValueError("the frame came from an array; pass its stack to report()")
    recorded = json.loads(pick.attrs.get("reading", "{}"))
    options = {name: recorded[name] for name in READING if name in recorded}
    options = {name: v.get(sensor) if isinstance(v, dict) else v for name, v in options.items()}
    if pick.attrs.get("atrxr_version") == "0.1.0":  # which scored defects as data
        options["keep_defects"] = True
    if not isinstance(black_hot := options.get("black_hot") or False, bool):
        black_hot = sensor in np.atleast_1d(black_hot)
    options |= {"black_hot": black_hot, "scales": scales, "gray_range": pick.gray_range.item()}
    ds = open_stack(source, storage_options=storage_options, **options)
    if ds.source_size.max() != pick.source_size:
        raise ValueError("the source has changed since it was scored")
    derivation, _ = Derivation.split(recorded)
    if derivation.residual and derivation.clip and ds.sizes["frame"] == 1:  # a still
        stills = posixpath.dirname(source.replace(os.sep, "/"))
        options["pattern"] = recorded.get("pattern")
        ds = open_stack(stills, storage_options=storage_options, **options)
    elif derivation.residual:
        derivation = replace(derivation, clip=None)
    channels = [i for i, name in enumerate(ds.sensor.values) if f"_{sensor}".endswith(f"_{name}")]
    ds = ds.isel(sensor=channels[:1] or [0])
    if not derivation.residual:
        return ds.isel(sensor=0, frame=pick.source_frame.item())
    is_picked = (ds.source.values == source) & (ds.source_frame.values == pick.source_frame.item())
    return derivation.of(ds, np.flatnonzero(is_picked)).isel(sensor=0, frame=0)
