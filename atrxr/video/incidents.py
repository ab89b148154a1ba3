"""`events`: the frames at which footage stops being continuous."""

import dask.array as da
import numpy as np
import xarray as xr

from ..core.blocks import map_frames
from ..core.types import Source
from ..core.unpacking import Output
from ..io.stack import as_stack
from .changes import MEASURES, measures
from .footage import Clip, long_clips
from .steps import CLIP
from .timeline import EVENTS, REACH, judged


def events(ds: Source, *, clip: Clip = None) -> xr.Dataset:
    """Frozen frames, cuts, steps of gain and blank frames, lazily.

    Parameters
    ----------
    ds : stack, or any source of `open_stack`
    clip : str or DataArray, optional
        As for `motion`.

    Returns
    -------
    xarray.Dataset
        Booleans over (sensor, frame). `frozen` marks the repeats of a frame, but not that frame;
        `cut` and `gain_step` the first frame after the change; and `blank` each frame that is flat
        but for noise. A frame has at most one of them, and a clip's first can only be blank.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr import video
    >>> clip = np.random.default_rng(0).normal(np.arange(64) + 100, 2, (12, 48, 64))
    >>> clip[3:5], clip[7:], clip[11] = clip[2], 1.2 * clip[7:], 0
    >>> {name: np.flatnonzero(at).tolist() for name, at in video.events(clip).items()}
    {'frozen': [3, 4], 'cut': [], 'gain_step': [7], 'blank': [11]}
    """
    stack = as_stack(ds)
    outputs = {"measures": Output({"measure": len(MEASURES)})}
    result = map_frames(stack, measures, outputs, {CLIP: long_clips(stack, clip, 2)}, reach=1)
    series = result.measures.variable.transpose(..., "frame", "measure")
    flags = _in_context(series.data)
    for number, (name, meaning) in enumerate(EVENTS.items()):
        flag = xr.Variable(series.dims[:-1], flags[..., number], {"long_name": meaning, "units": "1"})
        result[name] = flag.transpose(*result.measures.dims[:-1])
    return result.drop_vars("measures")


def _in_context(series: da.Array) -> da.Array:
    """`judged`, in blocks that each see `REACH` frames of their neighbours."""
    axis = series.ndim - 2
    depth = {axis: min(REACH, series.shape[axis])}
    wide = da.overlap.overlap(series, depth, "none")
    chunks = (*wide.chunks[:-1], (len(EVENTS),))
    flags = wide.map_blocks(judged, chunks=chunks, meta=np.empty((0,) * series.ndim, bool))
    return da.overlap.trim_internal(flags, depth, "none")
