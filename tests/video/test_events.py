import av
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.ndimage import gaussian_filter

import atrxr
from atrxr import video
from atrxr.cli import main
from atrxr.video.timeline import EVENTS, STUCK

from ..clusters import in_process

SHAPE = 96, 128
NONE = {event: [] for event in EVENTS}
FORMS = {
    "8 bits": lambda frames: frames.round().clip(0, 255).astype("u1"),
    "8 bits as 16": lambda frames: frames.round().clip(0, 255).astype("u2") * 257,
    "16 bits": lambda frames: (7000 + frames).round().astype("u2"),
    "kelvin": lambda frames: 290 + frames / 50,
    "unit": lambda frames: (frames / 255).astype("f4"),
}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def pan(count, speed, seed=0, noise=1.5):
    rng = np.random.default_rng(seed)
    white = rng.normal(size=(SHAPE[0], SHAPE[1] + count * speed))
    ground = 110 + 120 * gaussian_filter(white, 1.5) + 300 * gaussian_filter(white, 6)
    frames = np.array([ground[:, n * speed :][:, : SHAPE[1]] for n in range(count)])
    return rng.normal(frames, noise)


def eventful():
    frames = np.concatenate([pan(60, 1), pan(15, 1, seed=1)])
    frames[12:24] = frames[11]
    frames[36:] *= 0.8
    frames[48:50] = 0
    return frames, {"frozen": [*range(12, 24)], "cut": [60], "gain_step": [36], "blank": [48, 49]}


def encoded(frames, path):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, width=frames.shape[2], height=frames.shape[1])
        for image in FORMS["8 bits"](frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
        container.mux(stream.encode())
    return path


def found(source, **options):
    events = video.events(source, **options).compute()
    return {event: np.flatnonzero(events[event]).tolist() for event in EVENTS}


def test_two_views_under_one_sky_are_cut_apart():
    frames = np.concatenate([pan(4, 0), pan(4, 0, seed=1)])
    frames[:, :56] = np.random.default_rng(0).normal(60, 1.5, frames[:, :56].shape)
    assert found(frames) == NONE | {"cut": [4]}


def test_a_jump_to_brighter_ground_is_no_gain_step():
    ground = pan(2, 40)[0] + np.arange(128)
    frames = np.random.default_rng(0).normal([ground[:, :104]] * 5 + [ground[:, 24:]] * 5, 1.5)
    assert found(frames) == NONE
    frames[5:] *= 1.2
    assert found(frames) == NONE | {"gain_step": [5]}


@each_form
def test_each_event_is_found_at_its_frames(form):
    frames, truth = eventful()
    assert found(form(frames)) == truth


def test_they_are_found_after_compression_and_listed_by_the_command(tmp_path):
    frames, truth = eventful()
    path = encoded(frames, tmp_path / "clip.mp4")
    assert found(path) == truth
    lines = CliRunner().invoke(main, ["events", str(path)]).output.splitlines()
    assert [line.split()[0] for line in lines[1:]] == ["frozen", "gain_step", "blank", "cut"]
    assert lines[1].split()[1:5] == ["clip.mp4", "12", "23", "00:00:00.400"]


@pytest.mark.parametrize("noise", [0.5, 2])
def test_a_still_camera_on_a_quiet_sky_has_no_events(noise, tmp_path):
    sky = np.random.default_rng(0).normal(np.linspace(60, 90, 96)[:, None], noise, (100, *SHAPE))
    assert found(sky) == found(encoded(sky, tmp_path / "sky.mp4")) == NONE


def test_one_repeat_is_frozen_but_a_changed_frame_rate_is_not():
    frames = pan(30, 1)
    assert found(frames[[*range(10), 9, *range(11, 30)]])["frozen"] == [10]
    assert found(frames[np.arange(45) * 2 // 3]) == NONE


def test_fast_pans_pauses_and_drifts_are_no_events():
    assert found(pan(20, 20)) == NONE
    assert found(pan(40, 0) * np.linspace(1, 1.6, 40)[:, None, None]) == NONE
    pausing = pan(24, 3, noise=0)[[*range(12), *[12] * 15, *range(13, 24)]]
    assert found(FORMS["8 bits"](np.random.default_rng(0).normal(pausing, 1))) == NONE


@each_form
@pytest.mark.parametrize("noise", [0, 1.5])
def test_a_faint_target_on_a_flat_sky_is_not_blank(form, noise):
    frames = np.random.default_rng(0).normal(100, noise, (4, *SHAPE))
    frames[2:, 47:50, 60:63] += 5
    assert found(form(frames))["blank"] == [0, 1]


def test_stuck_and_missing_pixels_hide_nothing():
    frames, truth = eventful()
    frames[48:50] = np.random.default_rng(0).normal(100, 1.5, (2, *SHAPE))
    frames = FORMS["16 bits"](frames).astype("f4")
    frames[:, 30, 40], frames[:, :9, :20] = 65535, np.nan
    assert found(frames) == truth


def test_chunks_do_not_matter_even_to_a_camera_that_is_stuck():
    frames = np.random.default_rng(0).normal(np.arange(16) * 4.0, 0.3, (3 * STUCK, 16, 16))
    frames = FORMS["8 bits"](frames)
    frames[200:700] = frames[199]
    stack = atrxr.open_stack(frames)
    for size in 37, 320, -1:
        assert found(stack.chunk(frame=size)) == NONE | {"frozen": [*range(200, 700)]}


def test_a_cluster_writes_the_same(tmp_path):
    frames, truth = eventful()
    frames = FORMS["8 bits"](frames)
    stack = atrxr.open_stack({"a": frames, "b": frames[:30]}).chunk(frame=7)
    with in_process(n_workers=1):
        atrxr.write(video.events(stack), tmp_path / "events.zarr")
    table = video.clips(tmp_path / "events.zarr")
    assert table[list(truth)].values.tolist() == [[12, 1, 1, 2], [12, 0, 0, 0]]


def test_nothing_looks_across_the_end_of_a_clip():
    one = pan(10, 1)
    assert found([one, one[::-1], 1.5 * one, pan(10, 1, seed=1)]) == NONE


def test_stills_must_be_named_as_a_clip(tmp_path):
    folder = atrxr.demo.write_archive(tmp_path / "archive", frames=3)["mwir"]
    with pytest.raises(ValueError, match="clip='folder'"):
        video.events(folder)
    assert found(folder, clip="folder")["frozen"] == []
