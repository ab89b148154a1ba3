"""`events`: the frames at which footage stops being continuous."""

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from ..core.blocks import map_frames
from ..core.types import Source
from ..core.unpacking import Output
from ..io.stack import as_stack
from .changes import MEASURES, measures
from .footage import Clip, long_clips
from .grain import for_thumbnails
from .reel import Reel
from .steps import CLIP
from .timeline import EVENTS, REACH, judged, runs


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
    stack = for_thumbnails(as_stack(ds))
    outputs = {"measures": Output({"measure": len(MEASURES)})}
    result = map_frames(stack, measures, outputs, {CLIP: long_clips(stack, clip, 2)}, reach=1)
    series = result.measures.variable.transpose(..., "frame", "measure")
    flags = _in_context(series.data)
    for number, (name, meaning) in enumerate(EVENTS.items()):
        flag = xr.Variable(
            series.dims[:-1], flags[..., number], {"long_name": meaning, "units": "1"}
        )
        result[name] = flag.transpose(*result.measures.dims[:-1])
    return result.drop_vars(["measures", "keep_defects"], errors="ignore")


def listed(found: xr.Dataset, clip: Clip = None) -> pd.DataFrame:
    """A row for each run of frames that has one of the `events`, in the order of the stack."""
    reel, rows = Reel(found, clip), []
    for event in EVENTS:
        marks = reel.along(found[event]).astype(bool)
        for first, last in zip(reel.firsts.tolist(), reel.lasts.tolist(), strict=True):
            own = runs(marks[first : last + 1]) if marks[first : last + 1].any() else ()
            rows += [(first + run.start, first + run.stop - 1, event) for run in own]
    table = pd.DataFrame(sorted(rows), columns=["first", "last", "event"])
    spans = reel.spans(*(table.pop(end).to_numpy(np.intp) for end in ("first", "last")))
    return table.assign(**spans).rename_axis("run")


def _in_context(series: da.Array) -> da.Array:
    """`judged`, in blocks that each see `REACH` frames of their neighbours."""
    axis = series.ndim - 2
    depth = {axis: min(REACH, series.shape[axis])}
    wide = da.overlap.overlap(series, depth, "none")
    chunks = (*wide.chunks[:-1], (len(EVENTS),))
    flags = wide.map_blocks(judged, chunks=chunks, meta=np.empty((0,) * series.ndim, bool))
    return da.overlap.trim_overlap(flags, depth, "none")
