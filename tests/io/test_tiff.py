import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import atrxr

from .making import frames, pixels, truncate

LAYOUTS = {
    "plain": {},
    "big": {"bigtiff": True},
    "big_endian": {"byteorder": ">"},
    "tiled": {"tile": (16, 16), "compression": "zlib"},
    "lzw": {"compression": "lzw", "predictor": True},
    "bare": {"metadata": None},
    "imagej": {"imagej": True, "metadata": {"axes": "TYX"}},
    "one_page": {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}},
    "one_page_shaped": {"truncate": True, "byteorder": ">"},
    "ome": {"ome": True, "metadata": {"axes": "TYX"}},
}


def write(path, data, photometric="minisblack", **options):
    tifffile.imwrite(path, data, photometric=photometric, **options)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("count", "dtype"), [(1, "u1"), (3, "u2"), (12, "f4")])
def test_stacks(tmp_path, small_chunks, layout, count, dtype):
    given = frames(count, dtype)
    path = write(tmp_path / "a.tif", given, **LAYOUTS[layout])
    assert_array_equal(pixels(path), given, strict=True)
    assert_array_equal(atrxr.open_stack(path).image[0, ::-2], given[::-2])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("share", [0.001, 0.3, 0.7, 0.9])
def test_a_truncated_stack_is_refused_by_name(tmp_path, layout, share):
    path = write(tmp_path / "cut.tif", frames(10, "u2", 9000), **LAYOUTS[layout])
    with pytest.raises(ValueError, match=r"cut\.tif"):
        pixels(truncate(path, share))


def test_appended_pages_of_several_sizes_without_thumbnails(tmp_path):
    path, given = tmp_path / "a.tif", frames(3, "i2", -900)
    for page, kind in (given[0], 0), (given[0, :4, :4], 1), (given[1, :9], 0), (given[2], 0):
        write(path, page, append=True, subfiletype=kind)
    given[1, 9:] = 0
    assert_array_equal(pixels(path), given, strict=True)
    assert atrxr.open_stack(path).height.values.tolist() == [[24, 9, 24]]


def test_pages_of_mixed_depth_are_refused(tmp_path):
    for dtype in ("u1", "u2"):
        path = write(tmp_path / "a.tif", frames(1, dtype), append=True)
    with pytest.raises(ValueError, match=r"a\.tif.*depth"):
        pixels(path)


@pytest.mark.parametrize(("dtype", "top"), [("u1", 255), ("u2", 65535), ("f4", 0)])
def test_min_is_white_is_turned_to_brighter_is_higher(tmp_path, dtype, top):
    given = frames(2, dtype)
    assert_array_equal(pixels(write(tmp_path / "a.tif", given, "miniswhite")), top - given)


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_gray_as_16_bit_rgb(tmp_path, planar):
    given = frames(2, "u2", 9000)
    rgb = np.stack([given] * 3, axis=-1 if planar == "contig" else 1)
    assert_array_equal(pixels(write(tmp_path / "a.tif", rgb, "rgb", planarconfig=planar)), given)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_orientation_is_applied(tmp_path, orientation, turns):
    path = write(tmp_path / "a.tif", frames(2), extratags=[(274, "H", 1, orientation, False)])
    assert_array_equal(pixels(path), np.rot90(frames(2), turns, axes=(1, 2)))


def test_a_declared_depth_sets_the_gray_range(tmp_path):
    given = frames(1, "u2", 4095)[0]
    pairs = given.reshape(-1, 2).astype(">u4")
    packed = (pairs[:, 0] << 12 | pairs[:, 1]).astype(">u4").view("u1").reshape(-1, 4)[:, 1:]
    path = write(tmp_path / "a.tif", packed.reshape(24, -1), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(32)
        tiff.pages[0].tags["BitsPerSample"].overwrite(12)
    assert_array_equal(pixels(path), [given], strict=True)
    assert atrxr.open_stack(path).gray_range.item() == 4095


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("TCYX", {"imagej": True}),
        ("ZCYX", {"imagej": True}),
        ("TCYX", {"imagej": True, "truncate": True}),
        ("TCYX", {"ome": True}),
        ("CTYX", {"ome": True}),
        ("CTYX", {}),
        ("TYXS", {"planarconfig": "contig"}),
        ("TSYX", {"planarconfig": "separate"}),
    ],
)
def test_channels_become_sensors(tmp_path, axes, options):
    given = frames(10, "u2", 9000).reshape(2, 5, 24, 32)
    order = ["CTYX".index(axis) for axis in axes.replace("S", "C").replace("Z", "T")]
    path = write(tmp_path / "a.tif", given.transpose(order), metadata={"axes": axes}, **options)
    stack = atrxr.open_stack(path)
    assert stack.sensor.values.tolist() == ["channel0", "channel1"]
    assert_array_equal(stack.image, given)


def test_ome_names_times_and_significant_bits(tmp_path):
    about = {"axes": "TCYX", "Channel": {"Name": ["lw", "mw"]}, "TimeIncrement": 0.5}
    given = frames(6, "u2", 4095).reshape(3, 2, 24, 32)
    path = write(tmp_path / "a.tif", given, ome=True, metadata=about | {"SignificantBits": 12})
    stack = atrxr.open_stack({"rig": path})
    assert stack.sensor.values.tolist() == ["rig_lw", "rig_mw"]
    assert stack.time[1].values.tolist() == [0, 0.5, 1]
    assert stack.gray_range.values.tolist() == [4095, 4095]


@pytest.mark.parametrize("options", [{}, {"imagej": True, "metadata": {"axes": "TZYX"}}])
def test_two_axes_of_frames_need_a_choice(tmp_path, options):
    given = frames(10).reshape(5, 2, 24, 32)
    path = write(tmp_path / "a.tif", given, **options)
    with pytest.raises(ValueError, match=r"a\.tif.*ambiguous.*dims"):
        atrxr.open_stack(path)
    stack = atrxr.open_stack(path, dims=("frame", "sensor", "y", "x"))
    assert_array_equal(stack.image, given.swapaxes(0, 1))


def test_pages_appended_to_a_described_stack_are_kept(tmp_path):
    path = write(tmp_path / "a.tif", frames(7)[:5], **LAYOUTS["imagej"])
    write(path, frames(7)[5:], append="force", metadata=None)
    assert_array_equal(pixels(path), frames(7))


def test_like_files_share_a_header_but_not_their_faults(tmp_path):
    given = frames(4, "u2")
    for number, frame in enumerate(given):
        write(
            tmp_path / f"{number}.tif",
            frame[: 20 + number // 3],
            description=f"shot {number}",
            metadata=None,
        )
    assert atrxr.open_stack(tmp_path).height.values.tolist() == [[20, 20, 20, 21]]
    truncate(tmp_path / "1.tif")
    with pytest.raises(ValueError, match=r"1\.tif.*truncated"):
        pixels(tmp_path)


def test_jpeg_compression_and_no_data(tmp_path):
    rgb = np.stack([frames(2)] * 3, axis=-1)
    path = write(tmp_path / "a.tif", rgb, "rgb", compression="jpeg")
    assert_array_equal(pixels(path), tifffile.imread(path)[..., 0])
    given = np.where(frames(1) < 50, -9999, frames(1, "f4"))
    path = write(tmp_path / "b.tif", given, extratags=[(42113, "s", 0, "-9999", False)])
    assert_array_equal(np.isnan(pixels(path)), given < 0)


def test_real_radiometric_frame(data):
    image = pixels(data / "radiometric/example_radiometric.tiff")
    assert (image.shape, image.min(), image.max()) == ((1, 512, 640), 6743, 7077)


def test_pages_that_differ_only_in_their_encoding_are_each_read_their_own_way(tmp_path):
    given = frames(12, "u2", 60_000)
    ways = [{}, {"rowsperstrip": 7}, {"tile": (16, 16)}, {"compression": "lzw"}]
    ways += [{"compression": "lzw", "predictor": True}, {"compression": "zlib"}]
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        for image, way in zip(given, 2 * ways, strict=True):
            writer.write(image, **way)
    assert_array_equal(pixels(path), given)


def test_strips_out_of_order_are_not_read_like_those_of_the_page_before(tmp_path):
    given = np.arange(4 * 8 * 6, dtype="u1").reshape(4, 8, 6)
    tifffile.imwrite(path := tmp_path / "a.tif", given, rowsperstrip=4, photometric="minisblack")
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tag = tiff.pages[2].aspage().tags["StripOffsets"]
        tag.overwrite(tag.value[::-1])
    given[2] = np.roll(given[2], 4, 0)
    assert_array_equal(pixels(path), given)
