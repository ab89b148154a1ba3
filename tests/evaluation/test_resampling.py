"""Intervals from clips hold the truth as often as they claim."""

import numpy as np
import pytest

import atrxr
from atrxr.evaluation.resampling import MOST_UNITS, Resampling, holm
from benchmarks._coverage import Truth, coverage, stills


def share_held(trial, trials=300):
    rng = np.random.default_rng(0)
    return np.mean([trial(rng, seed) for seed in range(trials)])


def estimate(counts, clips, seed, resamples=100, **options):
    """Of the mean count in a frame."""
    draws, frames = Resampling.of(clips, resamples, seed, **options), np.arange(len(clips))
    sizes = draws.sizes(frames)
    return draws.estimate(draws.total(draws.sizes(frames, counts)) / draws.total(sizes), sizes)


@pytest.mark.parametrize("count", [10, 40, 200])
def test_shares_and_rates_of_unequal_clips(count):
    def clips(rng):
        return np.repeat(np.arange(count), rng.lognormal(3, 0.7, count).astype(int) + 1)

    def share(rng, seed):
        own = clips(rng)
        found = rng.random(own.size) < rng.beta(2, 0.5, count)[own]
        low, high = estimate(found, own, seed).share_interval()
        return low <= 0.8 <= high

    def rate(rng, seed):
        own = clips(rng)
        low, high = estimate(rng.poisson(rng.gamma(1, 2, count)[own]), own, seed).rate_interval()
        return low <= 2 <= high

    assert 0.9 <= share_held(share) <= 0.98
    assert 0.9 <= share_held(rate) <= 0.98


def test_runs_of_one_video_that_drifts_get_wider_intervals():
    def trial(rng, seed, are_runs):
        scenes = np.repeat(rng.normal(size=4), 50) + rng.normal(0, 0.3, 200)
        low, high = estimate(scenes, np.arange(200) // 10, seed, are_runs=are_runs).interval()
        return low <= 0 <= high

    assert share_held(lambda *given: trial(*given, False)) < 0.7
    assert share_held(lambda *given: trial(*given, True)) > 0.9


def test_bundles_keep_the_error_of_many_clips():
    values = np.random.default_rng(0).normal(size=20_000).repeat(3)
    clips = np.arange(values.size) // 3
    assert len(Resampling.of(clips, 5, 0).weights) == MOST_UNITS
    assert estimate(values, clips, 0, 1000).error == pytest.approx(20_000**-0.5, rel=0.1)


def test_two_clips_that_agree_prove_nothing():
    assert estimate(np.ones(2), np.arange(2), 0).p_value() == 0.5


def test_holm():
    adjusted = holm(np.array([0.04, np.nan, 0.01, 0.03]))
    np.testing.assert_allclose(adjusted, [0.06, np.nan, 0.03, 0.06])


def test_evaluate_covers_the_truth():
    assert 0.9 <= coverage(Truth("iou", 600), 12, 30, resamples=60).mean() <= 0.99


def test_one_video_of_few_scenes_is_not_taken_for_twenty():
    shares = coverage(Truth("iou", 600), 3, 30, are_named=False, resamples=60)
    assert shares.mean() > 0.9


def test_each_figure_lies_in_its_interval_among_rare_classes():
    ds, found = stills(40, 30, np.random.default_rng(0))
    result = atrxr.evaluate(ds, found, clip="take", resamples=50)
    for name in (name.removesuffix("_low") for name in result if name.endswith("_low")):
        low, figure, high = (result[name + end] for end in ("_low", "", "_high"))
        assert not ((figure < low) | (high < figure)).any(), name
    assert (result.mean_ap_low < result.mean_ap).all()
