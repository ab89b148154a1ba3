"""One pass over the footage, from frames to a `Pool` for each sensor and target."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from ..core.dims import FRAME_DIMS, swept_dims
from ..core.engine import Call, sweep
from ..core.targets import target_inputs
from ..core.unpacking import Output
from ..evaluation.batches import batches
from ..evaluation.frames import clip_coords
from ..evaluation.resampling import Resampling, count_scenes
from ..evaluation.sampling import in_runs
from .described import Target
from .pooled import FEWEST_CLIPS, Pool
from .pooled_frames import LEVELS, tally


def pools_of(
    ds: xr.Dataset,
    target: Target,
    known_phase: bool,
    clip: str | xr.DataArray | None,
    trials: int,
    resamples: int,
    seed: int,
) -> xr.DataArray:
    """It keeps only each clip's alarms and about `trials` trials."""
    total = ds.sizes["frame"]
    each, step = math.ceil(trials / total), max(total // trials, 1)
    draws = _draws(ds.isel(dict.fromkeys(swept_dims(ds), 0)), clip, resamples, seed)

    signs = xr.where(target.contrast < 0, -1.0, 1.0)
    signs = signs.isel({d: 0 for d in signs.dims if (signs == signs.isel({d: 0})).all()}, drop=True)
    outputs = dict.fromkeys(("response", "gain"), Output({"trial": each}))
    outputs["passing"] = Output({"level": LEVELS.size}, "int32")
    call = Call(partial(tally, each, known_phase), outputs, target.shape | {"sign": signs})
    turns = xr.DataArray(np.arange(total) // step + seed % 2**20, dims="frame")
    lazy = sweep(ds, [call], target_inputs(ds) | {"turn": turns})[[*outputs]]
    lazy = lazy.reset_coords(drop=True).transpose(*FRAME_DIMS, ..., "trial", "level")

    cells = lazy.passing.shape[2:-1]
    passing = [np.zeros((len(own.weights), *cells, LEVELS.size)) for own in draws]
    kept = []
    for frames, part in batches(lazy, "Pooling"):
        for sensor, own in enumerate(draws):
            np.add.at(passing[sensor], own.units[frames], part.passing.values[sensor].astype(float))
        chosen = slice(-frames.start % step, None, step)
        kept.append(np.array([part[name].values[:, chosen] for name in ("response", "gain")]))
    tried, frames_tried = np.concatenate(kept, axis=2), np.arange(0, total, step).repeat(each)

    pools = np.empty((len(draws), *cells), object)
    for sensor, *cell in np.ndindex(pools.shape):
        response, gain = tried[:, sensor, :, *cell].reshape(2, -1)
        used = ~np.isnan(gain)
        own = draws[sensor]
        if own.are_runs:
            own = replace(own, scenes=count_scenes([gain[used].reshape(-1, each).mean(axis=1)]))
        counted = own, passing[sensor][:, *cell], frames_tried[used]
        pools[sensor, *cell] = Pool(*counted, response[used], gain[used])
    dims = ("sensor", *lazy.passing.dims[2:-1])
    return xr.DataArray(
        pools, {dim: lazy[dim].variable for dim in dims if dim in lazy.coords}, dims
    )


def _draws(
    ds: xr.Dataset, clip: str | xr.DataArray | None, resamples: int, seed: int
) -> list[Resampling]:
    """For each sensor. Too few files are cut into runs, as a lone one is."""
    found, draws = clip_coords(ds, np.ones(ds.height.shape, bool), clip), []
    for clips, are_runs in zip(found["clip"].values, found["clips_are_runs"].values, strict=True):
        if clip is None and not are_runs and clips.max() + 1 < FEWEST_CLIPS:
            clips, are_runs = in_runs(clips), True
        draws.append(Resampling.of(clips, resamples, seed, are_runs=bool(are_runs)))
    return draws
