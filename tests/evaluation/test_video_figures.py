"""False alarms per hour, and the time to a track's first detection."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import atrxr
from atrxr.evaluation import summarize
from atrxr.evaluation.resampling import Resampling
from atrxr.evaluation.video import median_wait


def track(number, frames):
    return pd.DataFrame(
        {"frame": frames, "x": 20 * number, "y": 5, "w": 9, "h": 9, "track": number}
    )


def figures(labels, found, **options):
    """Of 10 seconds at 10 frames a second."""
    ds = atrxr.open_stack(np.zeros((100, 32, 128), "u1"), targets=labels)
    ds = ds.assign_coords(time=ds.time.copy(data=[np.arange(100) / 10]))
    found = found.drop(columns="track").assign(score=0.9)
    options = {"threshold": 0.5, "frames": 1, "resamples": 0} | options
    return summarize(atrxr.evaluate(ds, found, **options)).squeeze("sensor")


@pytest.mark.parametrize(
    ("frames", "rate"), [(1, 36_000), (10, 3600), ([*range(10), *range(80, 90)], 36_000)]
)
def test_false_alarms_per_hour_are_those_of_the_detector_as_it_ran(frames, rate):
    result = figures(track(0, range(100)), track(3, range(100)), frames=frames)
    assert result.false_alarms_per_hour == pytest.approx(rate)


def test_tracks_that_are_never_found_lengthen_the_median():
    labels = pd.concat([track(number, range(10, 90)) for number in range(5)])
    found = pd.concat([track(0, [10]), track(1, [15, 16]), track(2, range(40, 90))])
    result = figures(labels, found)
    assert (result.tracks, result.never_found, result.time_to_detection) == (5, 0.4, 3)
    assert figures(labels, found[:3]).time_to_detection == np.inf


def test_targets_without_ids_are_a_track_only_when_alone():
    alone, found = track(0, range(10, 90)), track(0, [30])
    assert figures(alone.drop(columns="track"), found).time_to_detection == 2
    two = pd.concat([alone, track(1, [50])]).drop(columns="track")
    assert np.isnan(figures(two, found).time_to_detection)


@pytest.mark.parametrize("seed", range(3))
def test_the_median_is_that_of_kaplan_and_meier(seed):
    rng = np.random.default_rng(seed)
    wait, is_found = rng.integers(0, 15, 61).astype(float), rng.random(61) < 0.8
    draws = Resampling.of(np.arange(61), 70, seed)
    medians = median_wait(wait, is_found, np.arange(61), draws)
    for column in 0, 1, 70:
        rows = np.repeat(np.arange(61), draws.weights[:, column].astype(int))
        curve = stats.ecdf(stats.CensoredData.right_censored(wait[rows], ~is_found[rows])).sf
        assert medians[column] == curve.quantiles[curve.probabilities < 0.5 + 1e-9][0]
