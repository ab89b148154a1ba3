"""Scores as people review footage: by the stretch, and by the clip."""

import json
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.types import Results
from ..io.notes import NOTE
from ..video.footage import FOLDER, STILLS, Clip
from ..video.reel import Columns, Reel, Whole, time_codes
from ..video.timeline import EVENTS
from .loading import as_results
from .selection import Label, ascending, at_labels, check_count, hardness_of, main_metric

SECONDS, FRAMES = 2, 50
Floats = NDArray[np.float64]


def stretches(
    scores: Results,
    k: int = 10,
    *,
    seconds: float | None = None,
    frames: int | None = None,
    by: str | None = None,
    clip: Clip = None,
    **labels: Label,
) -> pd.DataFrame:
    """The `k` runs of frames with the hardest mean score, hardest first.

    They do not overlap, and cross neither a clip's end nor, if the scores hold `events`, a cut.

    Parameters
    ----------
    scores, k, by, **labels
        As for `hardest`.
    seconds, frames
        The length of a stretch, as either; frames that were not scored count. By default it is 2
        seconds, or 50 frames in a clip without times. A shorter clip is one stretch.
    clip : str or DataArray, optional
        As for `motion`. By default it is that with which the residual was made, if any.

    Returns
    -------
    pandas.DataFrame
        By `rank` from 1: `sensor`, `file` (to `last_file`, for stills), the stack's `first_frame`
        and `last_frame`, the file's `first_source_frame` and `last_source_frame`, their times in
        seconds (`start`, `end`) and as text (`start_code`, `end_code`), the full `source`, how many
        frames were `scored`, and their mean `score`. ``attrs["by"]`` names the metric.

    Examples
    --------
    >>> import xarray as xr
    >>> from atrxr import video
    >>> values = [[0, 9, 0, 0, 6, 8, 1]]
    >>> scores = xr.DataArray(values, dims=["sensor", "frame"], attrs={"higher_is": "harder"})
    >>> table = video.stretches(scores, 2, frames=2)
    >>> table[["first_frame", "last_frame", "score"]].to_dict("list")
    {'first_frame': [4, 0], 'last_frame': [5, 1], 'score': [7.0, 4.5]}
    """
    check_count("k", k)
    _check_length(seconds, frames)
    ds = _in_order(scores, labels)
    name, reel = by or main_metric(ds), _reel(ds, clip)
    hardness, sign = _hardness(reel, name)
    if reel.firsts.size == hardness.size > 1:
        raise ValueError(f"no clip has more than one frame; {STILLS}")
    ends, means = _windows(reel, hardness, _advances(reel, seconds, frames))
    firsts = np.fromiter(islice(_apart(ends, means), k), np.intp)
    parts = [hardness[first : ends[first]] for first in firsts]
    table = reel.spans(firsts, ends[firsts] - 1) | {
        "scored": np.array([np.isfinite(part).sum() for part in parts], int),
        "score": sign * np.array([np.nanmean(part) for part in parts]),
    }
    return _framed(table, pd.RangeIndex(1, firsts.size + 1, name="rank"), name)


def clips(
    scores: Results, *, by: str | None = None, clip: Clip = None, **labels: Label
) -> pd.DataFrame:
    """One row for each clip, in the order of the stack.

    Parameters
    ----------
    scores, by, **labels
        As for `hardest`. The result of `events` will do too, alone or merged with scores.
    clip : str or DataArray, optional
        As for `motion`. By default it is that with which the residual was made, if any.

    Returns
    -------
    pandas.DataFrame
        The columns of `stretches` up to `source`; the `frames` and the `duration` in seconds from
        the first frame to the end of the last; how many were `scored`, their `median` and `worst`
        score, and where that is (`worst_frame`, `worst_source_frame`, `worst_time`, `worst_code`);
        and for each of the `events` that the scores hold, the number of frames that have it.

    Examples
    --------
    >>> import atrxr
    >>> frames = atrxr.demo.scene(frames=6).images["lwir"]
    >>> scores = atrxr.score([frames[:4], frames[4:]], "m2")
    >>> atrxr.video.clips(scores)[["first_frame", "frames"]].values.tolist()
    [[0, 4], [4, 2]]
    """
    ds = _in_order(scores, labels)
    name, reel = by or main_metric(ds), _reel(ds, clip)
    pace, events = reel.pace(), [event for event in EVENTS if event in ds]
    table = reel.spans(reel.firsts, reel.lasts) | {
        "frames": np.add.reduceat(pace.frames, reel.firsts).astype(int) + 1,
        "duration": np.add.reduceat(pace.seconds, reel.firsts) + pace.periods,
    }
    if name or not events:
        table |= _summary(reel, *_hardness(reel, name))
    for event in events:
        table[event] = np.add.reduceat(_flags(reel, event), reel.firsts, dtype=int)
    return _framed(table, pd.RangeIndex(reel.firsts.size, name="clip"), name)


def _check_length(seconds: float | None, frames: int | None) -> None:
    if seconds is not None and frames is not None:
        raise ValueError("give the length as either seconds or frames")
    if frames is not None:
        check_count("frames", frames)
    if seconds is not None and not (isinstance(seconds, int | float | np.number) and seconds > 0):
        raise ValueError(f"seconds must be a number above 0; got {seconds!r}")


def _in_order(scores: Results, labels: dict[str, Label]) -> xr.Dataset:
    ds = at_labels(as_results(scores), labels)
    is_shuffled = "frame" in ds.indexes and not ds.indexes["frame"].is_monotonic_increasing
    return ds.sortby("frame") if is_shuffled else ds


def _reel(ds: xr.Dataset, clip: Clip) -> Reel:
    reading, note = (json.loads(ds.attrs.get(name, "{}")) for name in ("reading", NOTE))
    recorded = (reading | note).get("clip")
    if "source" in ds.coords:
        ds = ds.assign_coords(source=ds.variables["source"].compute())  # once
    is_usable = recorded == FOLDER or recorded in ds.variables
    return Reel(ds, recorded if clip is None and is_usable else clip)


def _hardness(reel: Reel, name: str | None) -> tuple[Floats, int]:
    """A metric with higher as harder and NaN for no score, and the sign that gives it back."""
    values = reel.along(hardness_of(reel.ds, name)).astype(float)
    values[np.isinf(values)] = np.nan
    return values, 1 if reel.ds[name].higher_is == "harder" else -1


def _flags(reel: Reel, event: str) -> NDArray[np.bool_]:
    flags = reel.ds[event] == 1
    return reel.along(flags.any([dim for dim in flags.dims if dim not in reel.sizes])).astype(bool)


def _advances(reel: Reel, seconds: float | None, frames: int | None) -> Floats:
    """How far each frame lies after the one before, in lengths of a stretch."""
    pace = reel.pace()
    if frames:
        return pace.frames / frames
    untimed = np.isnan(pace.seconds)
    if seconds and (lacking := np.flatnonzero(untimed & (pace.frames > 0))[:1]).size:
        name = reel.at("source", lacking).item() or "the stack"
        raise ValueError(f"{name} has no times; give the length in frames")
    return np.where(untimed, pace.frames / FRAMES, pace.seconds / (seconds or SECONDS))


def _windows(reel: Reel, hardness: Floats, advances: Floats) -> tuple[Whole, Floats]:
    """For each frame, where the stretch from it ends, and its mean, or NaN if it will not do."""
    begins = _flags(reel, "cut") if "cut" in reel.ds else np.zeros(hardness.size, bool)
    begins[reel.firsts] = True
    places = np.where(begins, 2, advances.clip(max=2)).cumsum()
    ends = places.searchsorted(places + 1 - 1e-6)
    is_scored = ~np.isnan(hardness)
    sums, counts = (np.r_[0, x.cumsum()] for x in (np.where(is_scored, hardness, 0), is_scored))
    sums, counts = sums[ends] - sums[:-1], counts[ends] - counts[:-1]
    # A few frames must not pass for a stretch, at a clip's end or amid frames without a score.
    fullest = np.maximum.reduceat(counts, np.flatnonzero(begins))[begins.cumsum() - 1]
    is_whole = (begins | (ends > np.roll(ends, 1))) & (2 * counts > fullest)
    return ends, np.where(is_whole, sums / counts.clip(1), np.nan)


def _apart(ends: Whole, means: Floats) -> Iterator[int]:
    """The first frames of the hardest stretches that overlap no harder one."""
    firsts, is_free = np.flatnonzero(~np.isnan(means)), np.ones(ends.size, bool)
    for first in map(firsts.item, ascending(-means[firsts])):
        if is_free[first]:
            is_free[ends.searchsorted(first, "right") : ends[first]] = False
            yield first


def _summary(reel: Reel, hardness: Floats, sign: int) -> Columns:
    by_clip = pd.Series(hardness).groupby(reel.clips)
    scored = by_clip.count().to_numpy()
    worst = pd.Series(hardness).fillna(-np.inf).groupby(reel.clips).idxmax().to_numpy()
    times = np.where(scored > 0, reel.at("time", worst), np.nan)
    frames: Columns = {
        f"worst_{name}": pd.Series(reel.at(name, worst)).where(scored > 0).to_numpy()
        for name in ("frame", "source_frame")
    }
    values: Columns = {"scored": scored, "median": sign * by_clip.median().to_numpy()}
    where: Columns = {"worst_time": times, "worst_code": time_codes(times)}
    return values | {"worst": sign * hardness[worst]} | frames | where


def _framed(columns: Columns, index: pd.Index, by: str | None) -> pd.DataFrame:
    table = pd.DataFrame(columns, index)
    table.attrs["by"] = by
    return table
