"""Video, through FFmpeg.

Frames are counted and found by packet, never by time. An entry is a keyframe: its frame number,
then its packet's number, timestamp, position and size, by which the landing of a seek is checked.
"""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from itertools import chain, islice
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from ..files import File
from ..model import TRUNCATED, Array, Header, Options, upright, upright_size
from . import decoded as planes
from .framing import has_tail, is_truncated

NONE = -(2**63)  # no timestamp or position
PACKET = np.dtype(
    [(name, "i8") for name in ("pts", "position", "size")] + [("key", "?"), ("shown", "?")]
)
START = (0, 0, NONE, NONE, NONE)  # the entry that means decoding from the top of the file
NO_VIDEO = "tty", "bin", "fits", "tiff_pipe", "pgm_pipe"  # FFmpeg would draw, rescale or cut these
REORDER_LIMIT = 32  # no frame is shown further than this from its packet
THREADS = ContextVar("threads", default=1)
"""Those of one decoder; 0 is one for each core. Several help only if one frame is awaited."""

# Cameras write titles in any encoding, which PyAV refuses by default before version 19.
ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__ < "19" else {}

# In these codecs, and those without prediction, a packet of a progressive stream is one frame.
ONE_FRAME_PER_PACKET = {"h264", "hevc", "vp8", "vp9", "av1", "ffv1", "mpeg4", "mpeg1video"}
ONE_FRAME_PER_PACKET |= {"mpeg2video", "msmpeg4v2", "msmpeg4v3", "wmv1", "flv1", "png", "gif"}


def probe(file: File, options: Options) -> tuple[Header, ...]:
    header, count = _probe(file, 0, options)
    if count == 1:
        return (header,)
    headers = [header, *(_probe(file, track, options)[0] for track in range(1, count))]
    return tuple(h._replace(channel=f"channel{n}", plane=n) for n, h in enumerate(headers))


def _probe(file: File, track: int, options: Options) -> tuple[Header, int]:
    """Return the header of one of a file's video streams, and how many it has."""
    with _open(file, track) as stream:
        count = len(_tracks(_input(stream)))
        options.check_size(stream.codec_context.height, stream.codec_context.width)
        if is_truncated(file, stream.container.format.name):
            raise ValueError(TRUNCATED)
        table: list[tuple[int, ...]] = []
        packets = _recorded(stream, table)
        # Only a decoded frame tells the rotation, and where a stream that was cut into starts.
        first = next(_decode(stream, enumerate(packets)), None)
        if first is None:
            raise ValueError("it holds no frames that can be decoded")
        for _ in packets:
            pass
        found = np.array(table, PACKET)
        if has_tail(file, stream.container.format.name, sum(table[-1][1:3])):
            raise ValueError(TRUNCATED)
        order = _display_order(stream, found, first.pts)
        tick = float(stream.time_base)
        timed = not stream.container.format.flags & av.format.Flags.no_timestamps.value
    if order is None:
        with _open(file, track) as stream:
            order = np.array([frame.pts for frame in _decode(stream, enumerate(_packets(stream)))])
    shown = found[order]
    keys = np.flatnonzero(shown["key"] & (shown["position"] != NONE))
    keys = keys[keys > 0]
    columns = keys, order[keys], *(shown[name][keys] for name in ("pts", "position", "size"))
    entries = np.vstack([START, np.column_stack(columns)])
    times = _times(shown["pts"], tick) if timed else None
    size = upright_size(first.height, first.width, planes.orientation(first))
    bits = planes.depth(first.format.name)
    dtype = "uint8" if bits == 8 else "uint16"
    return Header(len(order), *size, dtype, 2.0**bits - 1, times, entries, sequential=True), count


def read(file: File, header: Header, frames: Array, options: Options) -> Iterator[Array]:
    assert header.entries is not None
    reformatter = VideoReformatter()
    # Decoding runs on through keyframes, and seeks only where that passes over frames.
    entries = header.entries[header.entry_of(frames)]
    seeks = np.flatnonzero(entries[1:, 0] > frames[:-1] + 1) + 1
    for entry, wanted in zip(entries[[0, *seeks]], np.split(frames, seeks), strict=True):
        with closing(_frames_from(file, header.plane, entry.tolist())) as decoded:
            orientation = 0
            for gap in np.diff(wanted, prepend=entry[0] - 1).tolist():
                if (frame := next(islice(decoded, gap - 1, None), None)) is None:
                    return
                orientation = orientation or planes.orientation(frame)
                yield upright(planes.gray(frame, reformatter), orientation)


@contextmanager
def _open(file: File, track: int) -> Iterator[VideoStream]:
    """Yield one of a file's video streams."""
    local = {"protocol_whitelist": "file"}  # a playlist must not lead to the network
    with (
        file.open() if file.fs else nullcontext(file.name) as source,
        av.open(source, "r", container_options=local, **ANY_METADATA) as container,
    ):
        if not (tracks := _tracks(container)) or container.format.name in NO_VIDEO:
            raise ValueError("it is no video, nor named as another kind of file with frames")
        if (context := tracks[track].codec_context) is None:
            raise ValueError("FFmpeg has no decoder for its video")
        context.thread_count = THREADS.get()
        if context.thread_count != 1:
            context.thread_type = "AUTO"
        if container.format.name == "hevc":  # nothing else shows that a raw stream was cut short
            context.options = {"err_detect": "explode"}
        yield tracks[track]


def _input(stream: VideoStream) -> InputContainer:
    assert isinstance(stream.container, InputContainer)
    return stream.container


def _tracks(container: InputContainer) -> list[VideoStream]:
    previews = Disposition.attached_pic | Disposition.timed_thumbnails
    return [stream for stream in container.streams.video if not stream.disposition & previews]


def _packets(stream: VideoStream) -> Iterator[av.Packet]:
    return (packet for packet in _input(stream).demux(stream) if packet.size)


def _recorded(stream: VideoStream, table: list[tuple[int, ...]]) -> Iterator[av.Packet]:
    """Yield a stream's packets, and add a row to `table` for each."""
    vp8 = stream.codec_context.codec.canonical_name == "vp8"
    for packet in _packets(stream):
        hidden = packet.is_discard or (vp8 and not memoryview(packet)[0] & 0x10)
        stamp = packet.dts if packet.pts is None else packet.pts
        stamp, position = (NONE if value is None else value for value in (stamp, packet.pos))
        table.append((stamp, position, packet.size, packet.is_keyframe, not hidden))
        yield packet
    if table and packet.is_corrupt:
        raise ValueError(TRUNCATED)


def _decode(
    stream: VideoStream, packets: Iterable[tuple[int, av.Packet]]
) -> Iterator[av.VideoFrame]:
    """Yield the frames of numbered packets, each with the number of its packet as its `pts`."""
    started = False
    for number, packet in packets:
        packet.pts, packet.dts = number, None
        started = started or packet.is_keyframe
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:
            if started:  # a recording may begin with packets whose keyframe it lacks
                raise
    yield from stream.decode(None)


def _display_order(stream: VideoStream, packets: Array, first: int | None) -> Array | None:
    """Return the packet number of each frame shown, or None if only decoding can tell."""
    context = stream.codec_context
    codec = context.codec.canonical_name
    stamps = packets["pts"]
    reordered = (stamps != NONE).all() and (np.diff(stamps) < 0).any()
    if (
        not (context.codec.intra_only or codec in ONE_FRAME_PER_PACKET)
        or (context.field_order > 1 and not context.codec.intra_only)  # a packet may be one field
        or (context.has_b_frames and not reordered)  # the timestamps hide the order
        or (codec == "mpeg4" and packets["size"].min() <= 8)  # a packet may say "not coded"
    ):
        return None
    order = np.arange(len(packets))
    if context.has_b_frames:  # sorted between keyframes only, as timestamps may start again
        order = np.lexsort((stamps, np.cumsum(packets["key"])))
    order = order[np.flatnonzero(order == first)[0] :]
    return order[packets["shown"][order]]


def _times(stamps: Array, tick: float) -> Array | None:
    """Return seconds from the first frame."""
    if stamps[0] == NONE:
        return None
    return np.where(stamps == NONE, np.nan, (stamps.astype(float) - stamps[0]) * tick)


def _frames_from(file: File, track: int, entry: list[int]) -> Generator[av.VideoFrame]:
    """Yield the frames that a sequential decode gives from an entry's frame on."""
    start, number = entry[:2]
    if start:
        with _open(file, track) as stream:
            frames = _decode(stream, enumerate(_seek(stream, *entry[2:]), number))
            key = next((f for f in islice(frames, REORDER_LIMIT) if f.pts == number), None)
            if key is not None and _stands_alone(key):
                yield from _intact(chain([key], frames))
                return
    with _open(file, track) as stream:
        yield from _intact(islice(_decode(stream, enumerate(_packets(stream))), start, None))


def _stands_alone(frame: av.VideoFrame) -> bool:
    """Containers also mark as keyframes the starts of a gradual refresh, which are predicted."""
    predicted = frame.pict_type in (PictureType.P, PictureType.B)
    return bool(frame.key_frame and not predicted and not frame.is_corrupt)


def _seek(stream: VideoStream, stamp: int, position: int, size: int) -> Iterator[av.Packet]:
    """Return the packets from the given one on, or none if no seek lands at or before it."""
    early = stamp - int(1 / stream.time_base)
    for target, by_byte in (position, True), (stamp, False), (early, False), (0, True):
        with suppress(av.FFmpegError, OverflowError):  # each container takes only some seeks
            _input(stream).seek(target, stream=stream, unsupported_byte_offset=by_byte)
            for packet in (packets := _packets(stream)):
                if (packet.pos, packet.size) == (position, size):
                    return chain([packet], packets)
                if (packet.pos or 0) > position:
                    break
    return iter(())


def _intact(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    for frame in frames:
        if frame.is_corrupt:
            raise ValueError(
                f"packet {frame.pts} does not decode; the file is truncated or damaged"
            )
        yield frame
