"""What `evaluate` groups by, which may be a metric that it scores for the purpose."""

from collections.abc import Sequence

import xarray as xr

from ..metrics.registry import METRICS
from ..scoring.scores import score
from .curves import Key
from .slots import filled, in_slots


def listed_keys(by: Key | Sequence[Key] | None) -> list[Key]:
    if by is None:
        return []
    return list(by) if isinstance(by, Sequence) and not isinstance(by, str) else [by]


def as_keys(by: Key | Sequence[Key] | None, ds: xr.Dataset) -> list[Key]:
    """List the keys. A variable of the stack that results do not keep is taken as it is."""
    keys, known = listed_keys(by), {*ds.variables, *METRICS, "size", "class", "clip"}
    for key in keys:
        if not (isinstance(key, xr.DataArray) or (isinstance(key, str) and key in known)):
            coords = ", ".join(str(n) for n, c in ds.coords.items() if "frame" in c.dims)
            raise ValueError(
                f"by must be a DataArray, a metric's name, size, or one of {coords}; got {key!r}"
            )
    return [ds[key] if isinstance(key, str) and key in ds.data_vars else key for key in keys]


def with_metrics(
    result: xr.Dataset, ds: xr.Dataset, keys: Sequence[Key]
) -> tuple[xr.Dataset, list[Key]]:
    """Keep the metrics that `keys` name in the result. They group by their smallest scale."""
    names = [k for k in keys if isinstance(k, str) and k in METRICS and k not in result.variables]
    if not names:
        return result, list(keys)
    scores, present = score(ds, names), result.variables["present"]
    crowded = [name for name in names if present.chunks and scores[name].dims == present.dims]
    kept = dict(
        scores[[name for name in names if name not in crowded]].compute().data_vars.variables
    )
    if crowded:
        place, slot, values = filled(present, {name: scores.variables[name] for name in crowded})
        for name in crowded:
            lazy = in_slots(present, place, slot, values[name].astype(float), float("nan"))
            kept[name] = scores.variables[name].copy(data=lazy)
    result = result.assign(kept)
    if "scale" not in result.dims:
        return result, list(keys)
    result = result.assign_coords(scale=scores.variables["scale"])
    finest = result[names].sel(scale=result["scale"].values.min(), drop=True)
    return result, [finest[k] if isinstance(k, str) and k in names else k for k in keys]
