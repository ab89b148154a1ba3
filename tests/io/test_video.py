import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from numpy.testing import assert_allclose, assert_array_equal

import atrxr
from atrxr.io.formats import video
from atrxr.io.formats.decoded import gray

from .making import OPEN_GOP, X264, decode, frames, pixels, truncate, write_video

X265 = {"x265-params": "keyint=8:min-keyint=8:bframes=2:b-adapt=0:log-level=none:pools=none"}
MPEG = {"g": "9", "bf": "2"}
REFRESH = {"x264-params": "keyint=8:intra-refresh=1:bframes=0"}
INTERLACED = {"x264-params": X264["x264-params"] + ":interlaced=1"}
KINDS = {
    "h264.mp4": {},
    "h264.mkv": {},
    "h264.avi": {},
    "h264.flv": {},
    "h264.ts": {"stamps": range(90_000, 90_030)},
    "h264.m2ts": {},
    "raw.h264": {},
    "open.mp4": {"options": OPEN_GOP},
    "open.mkv": {"options": OPEN_GOP},
    "open.ts": {"options": OPEN_GOP},
    "open.avi": {"options": OPEN_GOP},
    "open.h264": {"options": OPEN_GOP},
    "baseline.h264": {"options": {"g": "8", "bf": "0"}},
    "refresh.mp4": {"options": REFRESH},
    "interlaced.ts": {"options": INTERLACED},
    "edit_list.mp4": {"stamps": range(-11, 19)},
    "variable_rate.mp4": {"stamps": [*range(10), *range(50, 110, 3)]},
    "dropped.avi": {"codec": "mpeg4", "options": {"g": "9"}, "stamps": range(0, 60, 2)},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "live.mkv": {"muxer": {"live": "1"}},
    "hevc.mp4": {"codec": "libx265", "options": X265},
    "raw.hevc": {"codec": "libx265", "options": X265},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": MPEG},
    "mpeg2.ts": {"codec": "mpeg2video", "options": MPEG},
    "mpeg4.avi": {"codec": "mpeg4", "options": MPEG},
    "mpeg4.mp4": {"codec": "mpeg4", "options": MPEG},
    "wmv.wmv": {"codec": "wmv2", "options": {"g": "9"}},
    "vp8.webm": {"codec": "libvpx", "options": {"g": "9", "auto-alt-ref": "1"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "9"}},
    "mjpeg.avi": {"codec": "mjpeg", "layout": "yuvj420p", "options": {}},
    "ffv1.avi": {"codec": "ffv1", "layout": "gray", "options": {"g": "9"}},
    "raw.y4m": {"codec": "rawvideo", "options": {}},
    "raw.mjpeg": {"codec": "mjpeg", "layout": "yuvj420p", "options": {}},
    "vp8.ivf": {"codec": "libvpx", "options": {"g": "9"}},
    "gif.gif": {"codec": "gif", "layout": "gray", "options": {}},
}


def assert_reads_as_decoded(path):
    expected = decode(path)
    image = atrxr.open_stack(path).image[0]
    assert_array_equal(image, expected)
    for frame in range(len(expected)):
        assert_array_equal(image[frame].data.compute(scheduler="sync"), expected[frame])
    picks = [len(expected) - 1, 0, 12, 3, 12]
    assert_array_equal(image[picks], expected[picks])


@pytest.mark.parametrize("name", KINDS)
def test_any_frame_equals_a_sequential_decode(tmp_path, small_chunks, name):
    assert_reads_as_decoded(write_video(tmp_path / name, frames(30), **KINDS[name]))


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path):
    path = write_video(tmp_path / "a.mp4", frames(30), **KINDS["edit_list.mp4"])
    assert atrxr.open_stack(path).sizes["frame"] == 19


@pytest.mark.parametrize("options", [X264, OPEN_GOP])
def test_a_recording_that_starts_between_keyframes(tmp_path, small_chunks, options):
    path = write_video(tmp_path / "a.ts", frames(40), options=options)
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux()][3]
    data = path.read_bytes()
    path.write_bytes(data[: 3 * 188] + data[start:])
    assert_reads_as_decoded(path)


def test_joined_recordings_whose_timestamps_start_again(tmp_path, small_chunks):
    halves = [write_video(tmp_path / "a.ts", half).read_bytes() for half in np.split(frames(40), 2)]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(halves))
    assert_reads_as_decoded(path)


@pytest.mark.parametrize(
    ("codec", "layout", "bits"),
    [("libx264", "yuv420p10le", 10), ("ffv1", "gray12le", 12), ("ffv1", "yuv444p16le", 16)],
)
def test_deep_video_spans_its_own_depth(tmp_path, codec, layout, bits):
    given = frames(6, "u2", 65535)
    options = {"qp": "0"} if codec == "libx264" else {}
    stack = atrxr.open_stack(write_video(tmp_path / "a.mkv", given, codec, layout, options))
    assert stack.gray_range.item() == 2**bits - 1
    assert_allclose(stack.image[0], given / 65535 * (2**bits - 1), atol=2, rtol=0.004)


@pytest.mark.parametrize("matrix", [1, 2, 3, 6, 8, 9])  # BT.709, none, reserved, 601, YCgCo, 2020
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_every_limited_level_is_expanded_to_the_nearest_whatever_the_colour(bits, matrix):
    frame = av.VideoFrame(256, 256, "yuv420p" if bits == 8 else f"yuv420p{bits}le")
    frame.colorspace = matrix
    for plane in reversed(frame.planes):
        levels = np.frombuffer(plane, "u1" if bits == 8 else "<u2")
        levels[:] = np.arange(levels.size) % 2**bits
    exact = np.clip((levels / 2 ** (bits - 8) - 16) / 219, 0, 1) * (2**bits - 1)
    assert_allclose(gray(frame, VideoReformatter()).ravel(), exact, atol=0.505)


@pytest.mark.parametrize("matrix", [1, 2, 3, 6, 8, 9])
@pytest.mark.parametrize(("layout", "first"), [("yuyv422", 0), ("uyvy422", 1)])
def test_packed_luma_takes_no_colour_either(layout, first, matrix):
    frame = av.VideoFrame(256, 16, layout)
    frame.colorspace = matrix
    pairs = np.frombuffer(frame.planes[0], "u1").reshape(-1, 2)
    pairs[:] = np.random.default_rng(0).integers(16, 236, pairs.shape)
    exact = (pairs[:, first] - 16) / 219 * 255
    assert_allclose(gray(frame, VideoReformatter()).ravel(), exact, atol=0.505)


def test_lossless_counts_come_back_exactly(tmp_path):
    given = frames(6, "u2", 900) + 7000
    assert_array_equal(
        pixels(write_video(tmp_path / "a.mkv", given, "ffv1", "gray16le", {})), given
    )


@pytest.mark.parametrize(("codec", "layout"), [("ffv1", "bgr0"), ("png", "rgb24")])
def test_colour_video_becomes_luma(tmp_path, codec, layout):
    rgb = np.stack([frames(), frames() // 3, 255 - frames()], axis=-1)
    path = write_video(tmp_path / "a.avi", rgb, codec, layout, {})
    assert_array_equal(pixels(path), np.rint(rgb @ [0.299, 0.587, 0.114]))


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("hflip", [False, True])
def test_rotation_and_mirroring_are_applied(tmp_path, degrees, hflip):
    path = write_video(tmp_path / "a.mp4", frames(), rotation={"degrees": degrees, "hflip": hflip})
    expected = np.rot90(decode(path), degrees // 90, axes=(1, 2))
    assert_array_equal(pixels(path), expected[..., ::-1] if hflip else expected)


def test_gray_through_a_palette_comes_back_exactly(tmp_path, small_chunks):
    path = write_video(tmp_path / "a.mov", frames(20), "qtrle", "gray", {"g": "9"})
    assert_array_equal(pixels(path), frames(20))


def test_48_bit_colour_keeps_every_count(tmp_path):
    given = frames(3, "u2", 900) + 7000
    rgb = np.stack([given] * 3, axis=-1)
    assert_array_equal(pixels(write_video(tmp_path / "a.mov", rgb, "png", "rgb48be", {})), given)


def test_video_streams_become_sensors(tmp_path):
    given = frames(10).reshape(2, 5, 24, 32)
    with av.open(tmp_path / "a.mkv", "w") as container:
        streams = [
            container.add_stream("ffv1", 25, width=32, height=24, pix_fmt="gray") for _ in given
        ]
        for pair in given.swapaxes(0, 1):
            for stream, image in zip(streams, pair, strict=True):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="gray")))
    assert_array_equal(atrxr.open_stack(tmp_path).image, given)


def test_times_count_from_the_first_frame(tmp_path):
    stamps = [90_000, 90_001, 90_002, 90_010, 90_013, 90_014]
    stack = atrxr.open_stack(write_video(tmp_path / "a.ts", frames(6), stamps=stamps))
    assert_allclose(stack.time[0], [0, 0.04, 0.08, 0.4, 0.52, 0.56])
    assert atrxr.open_stack(write_video(tmp_path / "a.h264", frames())).time.isnull().all()


@pytest.mark.parametrize("share", [0.02, 0.5, 0.71, 0.97])
@pytest.mark.parametrize(
    "name",
    [
        "h264.mp4",
        "fragmented.mp4",
        "h264.mkv",
        "live.mkv",
        "h264.ts",
        "mjpeg.avi",
        "raw.y4m",
        "raw.mjpeg",
        "vp8.ivf",
        "gif.gif",
        "h264.flv",
    ],
)
def test_a_truncated_video_is_refused_by_name(tmp_path, name, share):
    path = truncate(write_video(tmp_path / name, frames(30), **KINDS[name]), share)
    with pytest.raises((ValueError, OSError), match=name):
        pixels(path)


def test_a_change_of_size_within_a_video_is_refused(tmp_path):
    parts = [write_video(tmp_path / "a.ts", frames(shape=(24, w))).read_bytes() for w in (32, 48)]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(parts))
    with pytest.raises(ValueError, match=r"joined\.ts.*48×24"):
        pixels(path)


@pytest.fixture
def decoded(monkeypatch):
    """The packet number of every frame that is decoded."""
    numbers, plain = [], video._decode

    def counting(stream, packets):
        for frame in plain(stream, packets):
            numbers.append(frame.pts)
            yield frame

    monkeypatch.setattr(video, "_decode", counting)
    return numbers


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts", "h264.avi", "raw.h264"])
def test_no_frame_is_decoded_needlessly(tmp_path, small_chunks, decoded, name):
    options = {"x264-params": "keyint=32:scenecut=0:bframes=2:b-adapt=0"}
    image = atrxr.open_stack(write_video(tmp_path / name, frames(90), options=options)).image
    decoded.clear()
    image.compute()
    assert sorted(decoded) == list(range(90))
    decoded.clear()
    image.isel(frame=slice(38, 42)).compute()
    assert len(decoded) == 42 - 32
    decoded.clear()
    (image + 1).isel(frame=slice(35, 45)).compute()
    assert len(decoded) == 45 - 32


def test_real_clips(data):
    for path in sorted((data / "drone-ir/videos").glob("*.mp4"))[::60]:
        assert_array_equal(pixels(path), decode(path))


def test_a_title_in_another_encoding_does_not_matter(tmp_path):
    path = write_video(tmp_path / "a.mp4", frames())
    expected = pixels(path)
    assert b"VideoHandler" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert_array_equal(pixels(path), expected)
