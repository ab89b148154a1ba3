import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import atrxr
from atrxr.io.model import luma

from .making import frames, pixels, truncate, write_pngs


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("extension", ["png", "bmp", "webp", "tif"])
def test_gray_comes_back_exactly_however_it_is_saved(tmp_path, mode, extension):
    (given,) = frames(1)
    image = Image.fromarray(given).convert("L" if (mode, extension) == ("LA", "bmp") else mode)
    if mode == "P":
        image = Image.fromarray(255 - given)
        image.putpalette(np.arange(255, -1, -1, dtype="u1").repeat(3).tobytes())
    image.save(path := tmp_path / f"a.{extension}", lossless=True)
    assert_array_equal(pixels(path), [given], strict=True)


@pytest.mark.parametrize("colours", [(), (2,), (3,), (4,)])
def test_16_bit_png_keeps_its_low_byte(tmp_path, colours):
    given = frames(2, "u2", 900) + 7000
    saved = np.stack([given] * colours[0], axis=-1) if colours else given
    assert_array_equal(pixels(write_pngs(tmp_path, saved)), given, strict=True)


def test_colour_becomes_luma(tmp_path):
    rgb = np.array([[[[255, 0, 0], [0, 255, 0], [0, 0, 255], [9, 9, 9]]]], "u1")
    assert pixels(write_pngs(tmp_path, rgb)).tolist() == [[[76, 150, 29, 9]]]


def png(width, height, bits, rows):
    parts = [
        b"IHDR" + struct.pack(">IIB4x", width, height, bits),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(p) - 4) + p + struct.pack(">I", zlib.crc32(p)) for p in parts)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize("kind", ["none", "sub", "up", "avg", "paeth", "all"])
@pytest.mark.parametrize(("dtype", "colours"), [("u1", 1), ("u2", 1), ("u1", 3), ("u2", 4)])
def test_png_is_exact_under_every_filter(tmp_path, kind, dtype, colours):
    given = np.random.default_rng(1).integers(0, 2**16, (250, 263, colours)).astype(dtype)
    given[100:] //= 64
    data = imagecodecs.png_encode(given, filter=imagecodecs.PNG.FILTER[kind.upper()], level=1)
    (path := tmp_path / "a.png").write_bytes(data)
    assert_array_equal(pixels(path), [luma(given)], strict=True)


@pytest.mark.parametrize("share", [0.5, 0.99])
def test_large_png_that_is_damaged_or_cut_is_refused(tmp_path, share):
    path = write_pngs(tmp_path, frames(1, shape=(256, 256))) / "frame_0.png"
    data = bytearray(path.read_bytes())
    with pytest.raises(ValueError, match="truncated"):
        pixels(truncate(path, share))
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    with pytest.raises(ValueError, match="frame_0"):
        pixels(path)


def test_shallow_png_is_not_stretched(tmp_path):
    (path := tmp_path / "a.png").write_bytes(png(4, 1, 4, b"\0\x01\x7f"))
    stack = atrxr.open_stack(path)
    assert stack.image.values.ravel().tolist() == [0, 1, 7, 15]
    assert stack.gray_range.item() == 15


def test_an_absurd_size_is_refused_on_opening(tmp_path):
    (path := tmp_path / "a.png").write_bytes(png(900_000, 900_000, 8, b""))
    with pytest.raises(ValueError, match=r"a\.png.*900000×900000.*max_pixels"):
        atrxr.open_stack(path)


@pytest.mark.parametrize(("top", "gray_range"), [(100, 127), (255, 255), (1000, 1023)])
@pytest.mark.parametrize("plain", [False, True])
def test_pgm_counts_are_not_rescaled(tmp_path, top, gray_range, plain):
    (given,) = frames(1, ">u2" if top > 255 else "u1", top)
    given[0, 0] = ord("\n")
    body = " ".join(map(str, given.ravel())).encode() if plain else given.tobytes()
    head = b"P%d\n# from a camera\n32 24\n%d\n" % (2 if plain else 5, top)
    (path := tmp_path / "a.pgm").write_bytes(head + body)
    assert_array_equal(pixels(path), [given])
    assert atrxr.open_stack(path).gray_range.item() == gray_range


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("extension", ["jpg", "png", "webp"])
def test_exif_orientation_is_applied(tmp_path, orientation, extension):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(frames(1)[0]).save(
        path := tmp_path / f"a.{extension}", exif=exif, lossless=True
    )
    with Image.open(path) as image:
        assert_array_equal(pixels(path)[0], ImageOps.exif_transpose(image).convert("L"))


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_colour_jpeg_is_the_luma_of_what_a_viewer_shows(tmp_path, mode, progressive):
    rgb = np.moveaxis(frames(3), 0, -1)
    Image.fromarray(rgb).convert(mode).save(path := tmp_path / "a.jpg", progressive=progressive)
    with Image.open(path) as image:
        expected = np.asarray(image.convert("RGB")) @ [0.299, 0.587, 0.114]
    assert np.abs(pixels(path) - expected).max() <= 1


def test_a_picture_is_known_by_its_content(tmp_path):
    assert_array_equal(pixels(write_pngs(tmp_path, frames(), "{}.jpg")), frames())


@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.6, 0.9])
@pytest.mark.parametrize("extension", ["png", "jpg", "bmp", "pgm", "webp", "tif"])
def test_a_truncated_picture_is_refused_by_name(tmp_path, extension, share):
    Image.fromarray(frames(1)[0]).save(path := tmp_path / f"cut.{extension}")
    with pytest.raises((ValueError, OSError), match=f"cut.{extension}"):
        pixels(truncate(path, share))


def test_animations_keep_all_their_frames(tmp_path):
    first, *rest = map(Image.fromarray, frames())
    for name in ("a.gif", "a.apng", "a.png"):
        first.save(tmp_path / name, save_all=True, append_images=rest, duration=40)
    assert_array_equal(pixels(tmp_path / "a.gif"), frames())
    assert_array_equal(pixels(tmp_path / "a.apng"), frames())
    with pytest.raises(ValueError, match="animated"):
        pixels(tmp_path / "a.png")


def test_real_frames(data):
    stack = atrxr.open_stack(data / "hit-uav/JPEGImages").isel(sensor=0, frame=[0, 150])
    for image, path in zip(stack.image.values, stack.source.values, strict=True):
        with Image.open(path) as expected:
            assert_array_equal(image, expected)
