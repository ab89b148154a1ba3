"""Telling from a video's own framing that it was cut short, which FFmpeg passes over."""

import struct
from collections.abc import Callable
from typing import IO

from ..files import File


def is_truncated(file: File, container: str) -> bool:
    """Say whether a file ends inside a box, element, chunk or packet of its container format."""
    with file.open() as stream:
        if container == "mpegts":
            return not any(_has_last_packet(stream, file.size, size) for size in (188, 204))
        if ending := ENDINGS.get(container):
            stream.seek(max(file.size - 1024, 0))
            return not stream.read().rstrip(b"\0\r\n").endswith(ending)
        skip = SKIPS.get(container.split(",")[0])
        position = 0
        while skip and position < file.size:
            stream.seek(position)
            position += skip(stream.read(16).ljust(16, b"\0")) or file.size - position
        return position > file.size


def has_tail(file: File, container: str, end: int) -> bool:
    """Say whether part of a frame follows the last whole packet, which runs to byte `end`."""
    return container in PACKET_HEADS and end + PACKET_HEADS[container] < file.size


def _has_last_packet(stream: IO[bytes], end: int, size: int) -> bool:
    stream.seek(max(end - size, 0))
    return stream.read(1) == b"G"


# Each function takes the first bytes of a top-level part and returns the distance to the next part,
# or 0 where the rest of the file cannot be judged.


def _skip_box(head: bytes) -> int:
    size, kind, large = struct.unpack(">I4sQ", head)
    known = any(box.startswith(kind.rstrip(b"\0")) for box in BOXES)  # the name may be cut too
    return (large if size == 1 else size) if known else 0


def _skip_riff(head: bytes) -> int:
    kind, size = struct.unpack_from("<4sI", head)
    return 8 + size if kind == b"RIFF" and 0 < size < 0xFFFFFFFF else 0


def _skip_tag(head: bytes) -> int:
    if head.startswith(b"FLV"):
        return int.from_bytes(head[5:9]) + 4
    return 15 + int.from_bytes(head[1:4]) if head[0] in (8, 9, 18) else 0


def _skip_ebml(head: bytes) -> int:
    name = 9 - head[0].bit_length()
    digits = 9 - head[name].bit_length()
    if name > 4 or digits > 8:
        return 0
    unknown = (1 << 7 * digits) - 1
    size = int.from_bytes(head[name : name + digits]) & unknown
    if size == unknown:  # a live recording: step inside
        return name + digits
    return name + digits + size


BOXES = b"ftyp moov mdat moof mfra free skip wide uuid sidx styp".split()
SKIPS: dict[str, Callable[[bytes], int]] = {
    "mov": _skip_box,
    "avi": _skip_riff,
    "flv": _skip_tag,
    "matroska": _skip_ebml,
}
ENDINGS = {"gif": b";", "mjpeg": b"\xff\xd9", "jpeg_pipe": b"\xff\xd9", "apng": b"IEND\xaeB`\x82"}
PACKET_HEADS = {"yuv4mpegpipe": 0, "ivf": 12}  # bytes between a packet's position and its data
