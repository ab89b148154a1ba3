"""What only footage with times has: the hours that it lasts, and the wait for a first detection."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array

from ..kernels.forms import Float64s, Indices, Mask
from .resampling import Resampling

GAP = 3  # times the usual step between frames
LANES = 64


class Tracks(NamedTuple):
    first: Indices
    """The target with which each track begins."""
    wait: Float64s
    """Seconds until it is found or, if it never is, until it is last seen."""
    is_found: Mask


def hours_of(times: Float64s, videos: Indices) -> Float64s:
    """How long each examined frame stands for: until the next one of its video.

    The last frame, and one before a gap, take the video's usual step. A lone frame takes NaN.
    """
    table = pd.DataFrame({"time": times, "video": videos}).sort_values("time")
    steps = -table.groupby("video")["time"].diff(-1)
    usual = steps.where(steps > 0).groupby(table["video"]).transform("median")
    seconds = steps.where(steps <= GAP * usual, usual).where(table["time"].notna())
    return seconds.sort_index().to_numpy() / 3600


def tracks_of(times: Float64s, videos: Indices, ids: Indices, found: Mask) -> Tracks:
    """From the time, video and track id of each target, and whether it was found.

    Targets without an id are one track if their video never shows two at once, and else none.
    """
    table = pd.DataFrame({"time": times, "video": videos, "id": ids})
    table = table.assign(hit=np.where(found, times, np.nan)).dropna(subset="time")
    nameless = table[table["id"] < 0]
    crowded = nameless["video"][nameless.duplicated(["video", "time"])]
    tracks = table[(table["id"] >= 0) | ~table["video"].isin(crowded)].groupby(["video", "id"])
    first, hit = tracks["time"].idxmin().to_numpy(np.intp), tracks["hit"].min()
    wait = hit.fillna(tracks["time"].max()).to_numpy() - times[first]
    return Tracks(first, wait.round(6), hit.notna().to_numpy())


def median_wait(wait: Float64s, is_found: Mask, frames: Indices, draws: Resampling) -> Float64s:
    """Kaplan and Meier's median in each weighting, of tracks that begin in these `frames`.

    A track that is never found counts as unfound for as long as it lasts. The median is infinite
    where half are never found, and NaN without tracks.
    """
    medians = np.full(draws.weights.shape[1], np.nan)
    times, at = np.unique(wait, return_inverse=True)
    ending, finding = (
        coo_array((count, (at, draws.units[frames])), (len(times), len(draws.weights))).tocsr()
        for count in (np.ones(len(at)), is_found.astype(float))
    )
    for start in range(0, len(medians) if len(times) else 0, LANES):
        weights = draws.weights[:, start : start + LANES]
        waiting = np.cumsum((ending @ weights)[::-1], axis=0)[::-1]
        is_past = np.cumprod(1 - finding @ weights / np.maximum(waiting, 1), axis=0) < 0.5 + 1e-9
        median = np.where(is_past[-1], times[is_past.argmax(axis=0)], np.inf)
        medians[start : start + LANES] = np.where(waiting[0] > 0, median, np.nan)
    return medians
