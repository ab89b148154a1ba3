from functools import partial

import cv2
import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client

import atrxr
from atrxr import video
from atrxr.io.formats import video as decoding
from atrxr.kernels.video.layers import subtract_median
from atrxr.video.subtracting import residual_at
from benchmarks._video import encode

from .filming import pan, sky, whole, with_target


def rest_of(frames, **options):
    return video.residual(frames, **options).image.values[0]


def assert_only_the_target(rest, numbers, peak=40):
    for n in numbers:
        frame = rest[n].copy()
        assert frame[40 + n, 50 + n] == pytest.approx(peak, rel=0.2), n
        frame[34 + n : 47 + n, 44 + n : 57 + n] = 0
        assert np.isfinite(frame).mean() > 0.85 and np.nanstd(frame) < 2, n
        assert np.nanmax(frame) < peak / 3, n


@pytest.fixture(scope="module")
def clip():
    return whole(with_target(pan(36)))


def test_only_the_target_is_left_of_a_pan_or_a_sky(clip):
    assert_only_the_target(rest_of(clip), range(36))
    assert_only_the_target(rest := rest_of(whole(with_target(sky(20)))), range(20))
    assert np.isfinite(rest).all()


def test_a_fast_pan_takes_nearer_neighbours():
    assert_only_the_target(rest_of(with_target(pan(10, 0, -21.5))), range(1, 9))


def test_gain_steps_and_frozen_and_blank_frames_do_no_harm(clip):
    frames = clip.astype("f4")
    frames[:4] = frames[:4] * 0.6 + 50
    frames[11:20] = frames[10]
    frames[24], frames[25] = 90, sky(1)[0]
    rest = rest_of(frames)
    assert_only_the_target(rest, [*range(4, 11), *range(20, 24), *range(26, 36)])
    assert_only_the_target(rest, range(4), peak=24)
    assert np.isnan(rest[24:26]).all()


def test_nothing_looks_across_a_cut_or_a_clips_end(clip):
    parts = clip[:12], whole(pan(5, seed=1)), whole(pan(10, seed=2))
    rest = rest_of([np.concatenate(parts), clip[12:24]])
    np.testing.assert_array_equal(rest[:12], rest_of(parts[0]))
    assert np.isnan(rest[12:17]).all()
    np.testing.assert_array_equal(rest[17:27], rest_of(parts[2]))
    np.testing.assert_array_equal(rest[27:], rest_of(clip[12:24]))


def test_bad_arguments_and_short_clips_are_refused(clip):
    with pytest.raises(ValueError, match="9 frames, but the longest has 8"):
        video.residual(clip[:8])
    for options in {"lag": 0}, {"lag": 2.5}, {"every": 0}:
        with pytest.raises(ValueError, match="whole number"):
            video.residual(clip, **options)


def test_a_hot_pixel_goes_and_a_point_target_stays():
    frames = sky(12)
    frames[:, 20, 30] = 255
    frames[range(12), 60, range(40, 52)] += 150
    rest = video.residual(whole(frames)).compute()
    assert rest.image[0, :, 20, 30].isnull().all()
    assert (rest.image.values[0, range(12), 60, range(40, 52)] > 140).all()
    assert atrxr.score(rest, "n_defects").n_defects.isnull().all()  # none is looked for again


def test_pixels_that_no_neighbour_covers_are_no_data(clip):
    rest = rest_of(atrxr.open_stack(clip[:12], ignore=[(0, 60, 9, 90)]))
    assert np.isnan(rest[0, :, :3]).all() and np.isnan(rest[:, :9, 60:90]).all()
    assert np.isfinite(rest[:, 20:-20, 20:-20]).all()


def test_the_median_is_numpys():
    rng = np.random.default_rng(0)
    layers, levels = rng.standard_normal((4, 901), "f4"), rng.random((4, 2), "f4")
    layers[layers > 0.3] = np.nan
    subtract_median(rest := np.ones(901, "f4"), layers, levels)
    medians = np.ma.median(np.ma.masked_invalid(layers * levels[:, :1] + levels[:, 1:]), 0)
    np.testing.assert_allclose(rest, 1 - medians.filled(np.nan), atol=1e-6)
    assert np.isnan(rest).any()


def test_steady_footage_is_registered_in_leaps_to_the_same_effect(monkeypatch):
    frames, steps = with_target(pan(33, 0.2, -0.7)), []
    with monkeypatch.context() as patch:
        patch.setattr("atrxr.video.steps.register", lambda *pair: steps.append(pair))
        in_leaps = residual_at(atrxr.open_stack(frames), np.array([16])).image.values
    assert not steps
    monkeypatch.setattr("atrxr.video.neighbours.UNBROKEN", 2)
    in_steps = residual_at(atrxr.open_stack(frames), np.array([16])).image.values
    assert np.nanstd(in_leaps) == pytest.approx(np.nanstd(in_steps), rel=0.01)
    most = 0.2 if cv2.getVersionMajor() < 5 else 0.01  # OpenCV 4 warps in steps of 1/32 pixel
    assert 0 < np.nanstd(in_leaps - in_steps) < most  # the noise is 1


def test_no_leap_passes_over_a_short_cutaway(clip):
    frames = clip.copy()
    frames[18:21] = whole(pan(3, seed=1))
    np.testing.assert_array_equal(rest_of(frames, every=16)[1], rest_of(frames[:18], every=16)[1])


def test_chunks_selections_and_a_cluster_change_no_bit(clip, monkeypatch):
    monkeypatch.setattr("atrxr.video.subtracting.BLOCK_PIXELS", 4 * clip[0].size)
    ds, residual = atrxr.open_stack(clip[:20]), partial(video.residual, lag=3)
    rest, moved = residual(ds).image.compute(), video.motion(ds).compute()
    xr.testing.assert_equal(residual(ds, every=7).image, rest.isel(frame=slice(0, None, 7)))
    xr.testing.assert_equal(residual(ds.chunk(frame=1)).image, rest)
    options = {"threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=1, **options):
        xr.testing.assert_equal(residual(ds.chunk(frame=11)).image, rest)
        xr.testing.assert_equal(video.motion(ds.chunk(frame=5)), moved)


def test_it_is_a_stack_with_its_labels(clip):
    boxes = pd.DataFrame({"frame": range(12), "w": 5, "h": 5}).eval("x = frame + 48\ny = x - 10")
    sensors = {"large": clip[:12], "small": clip[:12, :100, :120].astype("u2")}
    ds = atrxr.open_stack(sensors, targets=dict.fromkeys(sensors, boxes))
    rest = video.residual(ds).compute()
    assert rest.image.dtype == "f4" and rest.gray_range.values.tolist() == [255, 65535]
    before, after = (atrxr.score(stack, ["scr", "difficulty"]).compute() for stack in (ds, rest))
    assert (after.scr > 3 * before.scr).all() and (after.difficulty < before.difficulty).all()
    assert atrxr.score(rest.isel(sensor=1, frame=3, x=slice(30, None)) * 2, "scr").scr > 5


def test_it_composes_with_degrading(clip):
    swept = atrxr.imaging.degrade(clip[:10], blur=[0.5, 1.5])
    rest = video.residual(swept).image.isel(blur=1)
    np.testing.assert_array_equal(rest, video.residual(swept.isel(blur=1)).image)
    assert video.motion(swept).shift_x.sizes["blur"] == 2
    far = video.motion(atrxr.imaging.degrade(clip[:3], r=[1, 2])).shift_x.isel(sensor=0, frame=2)
    assert far.values == pytest.approx([-1.3, -0.65], abs=0.1)


def test_degrading_before_or_after_it_leaves_the_target(clip):
    before = video.residual(atrxr.imaging.degrade(clip[:10], transmission=0.5))
    after = atrxr.imaging.degrade(video.residual(clip[:10]), transmission=0.5)
    for stack in before, after:
        assert_only_the_target(stack.image.values[0], range(10), peak=20)
    far = atrxr.imaging.degrade(video.residual(clip[:10]), r=2, sigma=0.5).image[0, 4]
    assert far.argmax(...) == {"y": 22, "x": 27} and far.min() < -1  # it is not clipped at 0


def test_writing_decodes_each_frame_once(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks._video.KEYFRAME_INTERVAL", 30)
    path = encode(whole(sky(400)[:, :32, :32]), tmp_path / "clip.mp4")
    monkeypatch.setattr("atrxr.io.lazy.CHUNK_PIXELS", 20 * 32 * 32)
    monkeypatch.setattr("atrxr.store.graph.WINDOW_PIECES", 4)
    ds, decode, decoded = atrxr.open_stack(path), decoding._decode, []

    def counting(*arguments):
        for frame in decode(*arguments):
            decoded.append(None)
            yield frame

    monkeypatch.setattr(decoding, "_decode", counting)
    with dask.config.set(scheduler="sync"):
        atrxr.write(atrxr.score(video.residual(ds), "clutter"), tmp_path / "scores.zarr")
    assert 400 <= len(decoded) < 1.2 * 400
