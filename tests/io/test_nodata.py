"""GDAL's no-data tag, and OME's XML."""

import numpy as np
import pytest
import tifffile
import xarray as xr

import atrxr

LOWEST, LOWEST64 = np.finfo("f4").min, np.finfo("f8").min


def save(path, pixels, text, once=False, **options):
    options = {"photometric": "minisblack"} | options
    tifffile.imwrite(path, pixels, extratags=[(42113, "s", 0, text, once)], **options)
    return path


@pytest.mark.parametrize(
    ("dtype", "text", "value"),
    [
        *(("f4", text, LOWEST) for text in ("-3.4e+38", "-3.40282e+038", "-3.402824e38")),
        ("f4", "-3,4028234663852886e+38", LOWEST),
        ("f4", "-3.4e+38", -3.4e38),
        ("f4", "3.402823e+38", -LOWEST),
        ("f8", "-3.40282e+38", LOWEST),
        ("f8", "-1.797693134862316e+308", LOWEST64),
        ("f4", "-9999.9", -9999.9),
        ("f4", "nan", np.nan),
        ("f4", "-inf", -np.inf),
        ("u1", "255", 255),
        ("u2", " 65535 ", 65535),
        ("i2", "-9999.0", -9999),
        ("i4", "-2147483648", -(2**31)),
    ],
)
@pytest.mark.parametrize("once", [True, False])
def test_only_the_stated_value_is_no_data(tmp_path, dtype, text, value, once):
    pixels = np.full((2, 6, 7), 5, dtype)
    pixels[:, 0, :2] = value, 0
    stack = atrxr.open_stack(save(tmp_path / "a.tif", pixels, text, once))
    np.testing.assert_array_equal(stack.image[0, :, 0, :3], [[np.nan, 0, 5]] * 2)
    plain = atrxr.open_stack(pixels)
    assert (stack.native_dtype, stack.gray_range) == (plain.native_dtype, plain.gray_range)


@pytest.mark.parametrize(
    ("dtype", "text"),
    [("u1", "-9999"), ("u1", "256"), ("i2", "nan"), ("u2", "0.5"), ("f4", "1e-60")],
)
def test_a_value_that_the_type_cannot_hold_hides_nothing(tmp_path, dtype, text):
    pixels = np.arange(256).reshape(16, 16).astype(dtype)
    image = atrxr.open_stack(save(tmp_path / "a.tif", pixels, text)).image[0, 0]
    np.testing.assert_array_equal(image.values, pixels, strict=True)


@pytest.mark.parametrize("black_hot", [False, True])
def test_counts_score_as_if_those_pixels_were_ignored(tmp_path, black_hot):
    pixels = np.random.default_rng(0).integers(4000, 5000, (40, 50), "u2")
    holed = pixels.copy()
    holed[:9] = 65535
    tifffile.imwrite(tmp_path / "0.tif", pixels)  # it differs from the next in the tag alone
    save(tmp_path / "1.tif", holed, "65535")
    options = {"black_hot": black_hot, "gray_range": 16383, "scales": 3}
    got = atrxr.score(atrxr.open_stack(tmp_path, **options))
    for frame, ignore in enumerate([None, holed == 65535]):
        expected = atrxr.score(atrxr.open_stack(pixels, ignore=ignore, **options))
        xr.testing.assert_allclose(got.m2[:, frame].variable, expected.m2[:, 0].variable)


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_a_colour_is_no_data_only_in_all_its_bands(tmp_path, planar):
    pixels = np.zeros((3, 5, 6), "u1")
    pixels[1, 0, 1] = 100
    pixels = pixels if planar == "separate" else np.moveaxis(pixels, 0, -1)
    path = save(tmp_path / "a.tif", pixels, "0", photometric="rgb", planarconfig=planar)
    np.testing.assert_array_equal(atrxr.open_stack(path).image[0, 0, 0, :2], [np.nan, 59])


def test_a_tag_that_is_no_number_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"a\.tif.*GDAL_NODATA"):
        atrxr.open_stack(save(tmp_path / "a.tif", np.ones((5, 6), "u1"), "none"))


OME = """<?xml version='1.0' encoding='UTF-8'?>
<o:OME xmlns:o='http://www.openmicroscopy.org/Schemas/OME/2016-06'>
<!-- <Channel Name="old"/> TimeIncrement="9" -->
<o:Image ID='Image:0'><o:Pixels ID='Pixels:0' DimensionOrder='XYCZT' Type='uint16'
  SizeX='9' SizeY='8' SizeZ='1' SizeC = '2' SizeT='3' SignificantBits='14'
  TimeIncrement='2' TimeIncrementUnit='{}'>
<o:Channel ID='Channel:0' Name='8 > "&#181;m"' SamplesPerPixel='1'/>
<o:Channel ID='Channel:1' Name="a &amp; b's" SamplesPerPixel='1'/>
<o:TiffData/></o:Pixels></o:Image></o:OME>"""


@pytest.mark.parametrize(
    ("unit", "seconds"), [("&#181;s", 2e-6), ("ns", 2e-9), ("ks", 2e3), ("h", 7200), ("d", 172800)]
)
def test_ome_is_read_as_xml(tmp_path, unit, seconds):
    path, pixels = tmp_path / "a.ome.tif", np.zeros((6, 8, 9), "u2")
    tifffile.imwrite(path, pixels, description=OME.format(unit), metadata=None)
    stack = atrxr.open_stack(path)
    assert stack.sensor.values.tolist() == ['8 > "µm"', "a & b's"]
    assert (stack.time[0, 1], stack.gray_range[0]) == (seconds, 16383)
