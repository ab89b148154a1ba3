"""Small radiometric files, written field by field."""

import io
import math
import struct

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

SETTINGS = {  # with their places in a camera record
    "emissivity": (0x20, 0.9), "distance": (0x24, 80), "reflected": (0x28, 270),
    "air": (0x2C, 288), "window": (0x30, 300), "glass": (0x34, 0.8), "stated": (0x38, 0),
    "humidity": (0x3C, 0.6), "r1": (0x58, 15000), "b": (0x5C, 1400), "f": (0x60, 1),
    "a1": (0x70, 0.006569), "a2": (0x74, 0.01262), "b1": (0x78, -0.002276),
    "b2": (0x7C, -0.00667), "x": (0x80, 1.9), "r2": (0x30C, 0.0125),
}  # fmt: skip
OFFSET = -6000
PACKINGS = {
    "little": (2, lambda counts: counts.astype("<u2").tobytes()),
    "big": (1, lambda counts: counts.astype(">u2").tobytes()),
    "png": (3, imagecodecs.png_encode),
    "swapped png": (3, lambda counts: imagecodecs.png_encode(counts.byteswap())),
    "tiff": (2, lambda counts: _tiff(counts, "<")),
    "big tiff": (1, lambda counts: _tiff(counts, ">")),
    "jpeg-ls": (4, imagecodecs.jpegls_encode),
}


def scenes(count=1, shape=(24, 32)):
    """Return counts of a noisy slope with a warm square."""
    counts = np.random.default_rng(0).normal(15000, 8, (count, *shape)) + 9 * np.arange(shape[1])
    counts[:, 8:13, 10:15] += 900
    return counts.astype("u2")


def counts_of(kelvin, **changes):
    """Return what a camera would count of an object at some temperature, as a float."""
    s = {name: value for name, (_, value) in SETTINGS.items()} | changes

    def black(t):
        return s["r1"] / s["r2"] / (np.exp(s["b"] / t) - s["f"])

    t = s["air"] - 273.15
    water = s["humidity"] * math.exp(1.5587 + 0.06939 * t - 2.7816e-4 * t**2 + 6.8455e-7 * t**3)
    a, b = (
        math.exp(-((s["distance"] / 2) ** 0.5) * (s[f"a{n}"] + s[f"b{n}"] * water**0.5))
        for n in (1, 2)
    )
    tau, e, glass = s["stated"] ** 0.5 or s["x"] * a + (1 - s["x"]) * b, s["emissivity"], s["glass"]
    return (
        tau**2 * glass * (e * black(kelvin) + (1 - e) * black(s["reflected"]))
        + (1 - tau) * (1 + tau * glass) * black(s["air"])
        + tau * (1 - glass) * black(s["window"])
        - OFFSET
    )


def fff(counts, packing="little", orders="><<", ms=0, shown=(0, 0), **changes):
    """`orders` are the byte orders of the header, the pixels' record and the camera's."""
    header, pixels, camera = orders
    subtype, pack = PACKINGS.get(packing, packing)
    record = bytearray(1200)
    struct.pack_into(f"{camera}3H", record, 0, 2, *counts.shape[::-1])
    for name, (place, value) in SETTINGS.items():
        struct.pack_into(f"{camera}f", record, place, changes.get(name, value))
    struct.pack_into(f"{camera}i", record, 0x308, OFFSET)
    struct.pack_into(f"{camera}2i", record, 0x338, *shown)
    struct.pack_into(f"{camera}2I", record, 0x384, 1_700_000_000 + ms // 1000, ms % 1000)
    body = struct.pack(f"{pixels}3H26x", 2, *counts.shape[::-1]) + pack(counts)
    entries = (32, 1, 160, len(record)), (0, 0, 0, 0), (1, subtype, 160 + len(record), len(body))
    directory = b"".join(struct.pack(f"{header}2H8x2I12x", *entry) for entry in entries)
    return struct.pack(f"{header}4s16x3I32x", b"FFF", 100, 64, 3) + directory + record + body


def segments(frame, size=60_000):
    parts = [frame[start : start + size] for start in range(0, len(frame), size)]
    return [b"FLIR\0\1" + bytes([n % 256, (len(parts) - 1) % 256]) + p for n, p in enumerate(parts)]


def jpeg(payloads, shape=(24, 32), orientation=1, marker=b"\xff\xe1"):
    exif, stream = Image.Exif(), io.BytesIO()
    exif[274] = orientation
    Image.new("RGB", shape[::-1], "orange").save(stream, "JPEG", exif=exif)
    inserted = b"".join(marker + struct.pack(">H", len(each) + 2) + each for each in payloads)
    return stream.getvalue()[:2] + inserted + stream.getvalue()[2:]


def ptw(frames, main=3476, lead=1016, start_ms=0, step_ms=30):
    count, height, width = frames.shape
    head = bytearray(b"CED\0\0005.60".ljust(main, b"\0"))
    words = height * width
    struct.pack_into("<5I", head, 11, main, lead, words + lead // 2, words, count)
    struct.pack_into("<3H", head, 377, width, height, 14)
    for number, frame in enumerate(frames):
        s, ms = divmod(start_ms + number * step_ms, 1000)
        clock = bytearray(1016)
        clock[80:84], clock[160] = (s // 60 % 60, s // 3600 % 24, ms // 10, s % 60), ms % 10
        head += clock[:lead] + frame.astype("<u2").tobytes()
    return bytes(head)


def _tiff(counts, order):
    tifffile.imwrite(stream := io.BytesIO(), counts, byteorder=order)
    return stream.getvalue()
