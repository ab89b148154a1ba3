from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

from atrxr import imaging, roc
from atrxr.imaging.camera import optical_terms
from atrxr.imaging.transfer import Optics
from atrxr.roc.optics import bar_profile

CAMERA = imaging.Camera(
    shape=(512, 640),
    pitch=12e-6,
    focal_length=0.025,
    f_number=1.0,
    wavelength=10e-6,
    netd=0.04,
    frame_rate=30,
)
DRONE = {"size": (0.3, 0.3), "delta_t": 5, "extinction": 2e-4, "alarms_per_hour": 1}


def rendered(q, blur, defocus, smear, height, width, pixels=64, fine=20):
    """The image, `fine` times as finely as the pixels sample it, with the target at [0, 0]."""
    fy = np.fft.fftfreq(pixels * fine, 1 / fine)[:, None]
    fx = np.fft.rfftfreq(pixels * fine, 1 / fine)
    f = np.hypot(fy, fx)
    x, z = np.minimum(q * f, 1), np.pi * defocus * f
    otf = 2 / np.pi * (np.arccos(x) - x * np.sqrt(1 - x**2)) * np.exp(-2 * (np.pi * blur * f) ** 2)
    if defocus:
        otf *= np.divide(2 * special.j1(z), z, out=np.ones_like(z), where=z > 0)
    bars = height * np.sinc(height * fy) * np.sinc(fy), width * np.sinc(width * fx) * np.sinc(fx)
    return np.fft.irfft2(otf * np.sinc(smear * fx) * bars[0] * bars[1]) * fine**2


@pytest.mark.parametrize(
    ("size", "delta_t", "expected"),
    [((0.3, 0.3), 5, [902, 1514, 2014, 2686]), ((1.7, 0.5), 3, [1892, 2996, 3824, 4858])],
)
def test_reference_ranges(size, delta_t, expected):
    camera = replace(CAMERA, focal_length=[0.014, 0.025, 0.035, 0.05])
    grid = imaging.performance(camera, **DRONE | {"size": size, "delta_t": delta_t})
    np.testing.assert_allclose(grid.max_range, expected, 1e-3)


def test_reference_rates():
    grid = imaging.performance(CAMERA, **DRONE, r=range(1400, 1801, 100))
    np.testing.assert_allclose(grid.p_d, [0.9925, 0.9208, 0.7067, 0.4128, 0.1833], 3e-3)


@pytest.mark.parametrize(
    "case",
    [
        (0.83, 0, 0, 0, 0.4, 0.4),
        (0.83, 0.4, 1.5, 2, 3.3, 0.7),
        (0.12, 0, 0, 0, 0.05, 0.05),
        (0.3, 0, 0, 0, 1.0, 2.0),
        (0.3, 0, 0, 0, 0.2, 19),
        (0.83, 0, 0, 0, 12.5, 13),
        (0.83, 0, 0, 0, 11.5, 11),
        (2.5, 0, 0, 0, 1, 1),
        (0.5, 3, 0, 0, 16, 2),
        (0.5, 0, 6, 0, 0.5, 0.5),
        (0.5, 0, 0, 9, 0.5, 0.5),
    ],
)
def test_against_rendering(case):
    q, blur, defocus, smear, height, width = case
    image = rendered(*case)
    norms = np.sqrt((image.reshape(64, 20, 64, 20) ** 2).sum(axis=(0, 2)))
    camera = replace(CAMERA, wavelength=q * 12e-6, blur=blur, defocus=defocus, smear=smear)
    ratios = np.array([4, 6, 8]) / norms.mean()
    r = 0.025 / 12e-6
    grid = imaging.performance(camera, size=(height, width), delta_t=0.04 * ratios, r=r, p_f=1e-9)
    p_d = stats.norm.sf(stats.norm.isf(1e-9) - np.outer(ratios, norms)).mean(axis=1)
    np.testing.assert_allclose(grid.l, [4, 6, 8], 2e-3)
    np.testing.assert_allclose(grid.p_d, p_d, atol=4e-3)
    pixels = np.roll(image, (5 + 200, -8 + 200), (0, 1))[:420:20, :420:20]
    optics = Optics(*map(float, optical_terms(camera.parameters())))
    ours = optics.image((height, width), (0.25, -0.4), (10, 10))
    np.testing.assert_allclose(ours, pixels, atol=2e-3 * pixels.max())


def test_without_diffraction_the_image_is_that_of_the_roc():
    bars = np.outer(bar_profile(1.3, 0.5, 0.1, 6), bar_profile(4, 0.5, -0.3, 6))
    np.testing.assert_allclose(Optics(0, 0.5).image((1.3, 4), (0.1, -0.3), (6, 6)), bars, atol=1e-4)


def test_a_large_sharp_target_follows_the_sweep():
    r, k = [50, 60, 80], roc.k_from_optics(10, 12e-6, 0.025)
    camera = replace(CAMERA, wavelength=1e-7)
    grid = imaging.performance(camera, size=10, delta_t=6e-4, r=r, extinction=1e-3, p_f=1e-6)
    plain = roc.sweep(r=r, sigma=0.04, contrast=6e-4, k=k, extinction=1e-3, p_f=1e-6)
    np.testing.assert_allclose(grid.l, plain.l, 2e-3)
    np.testing.assert_allclose(grid.p_d, plain.p_d, atol=4e-3)


def test_p_d_is_the_goal_at_max_range_for_any_design():
    rng = np.random.default_rng(0)

    def between(low, high):
        return xr.DataArray(np.exp(rng.uniform(np.log(low), np.log(high), 400)), dims="design")

    camera = replace(
        CAMERA, focal_length=between(0.004, 1), f_number=between(1, 8), blur=between(0.01, 3)
    )
    given = {
        "size": (between(0.01, 100), between(0.01, 100)),
        "delta_t": between(0.01, 1000),
        "extinction": between(1e-6, 0.03),
        "p_f": between(1e-14, 1e-2),
        "goal": 1 - between(1e-5, 0.9),
        "confirm": ([1, 3], 4),
    }
    r = imaging.performance(camera, **given).max_range
    assert np.isfinite(r).all()
    near, far = (imaging.performance(camera, **given, r=r * by) for by in (0.995, 1.005))
    assert (near.p_d > near.goal).all() and (far.p_d < far.goal).all()
    np.testing.assert_array_equal(near.max_range, r)


def test_undefined_and_unbounded_ranges():
    delta_t = xr.DataArray([0, 1e-5, np.nan, -5, 5], dims="case")
    grid = imaging.performance(CAMERA, size=0.3, delta_t=delta_t, p_f=[1e-9, 0.95], r=900)
    r = grid.max_range.sel(p_f=1e-9)
    assert r[:3].isnull().all() and r[3] == r[4] > 0
    assert np.isinf(grid.max_range.sel(p_f=0.95)[[0, 1, 3, 4]]).all()
    np.testing.assert_allclose(grid.p_d[0], [1e-9, 0.95])
    assert grid.p_d[2].isnull().all()


def test_confirmation_against_simulated_frames():
    rng = np.random.default_rng(1)
    camera = replace(CAMERA, wavelength=4e-6)
    grid = imaging.performance(camera, size=0.3, delta_t=2, r=2000, p_f=0.002, confirm=(3, 5))
    rates = np.linspace(0, 0.2, 20001)
    threshold = stats.norm.isf(np.interp(0.002, stats.binom.sf(2, 5, rates), rates))
    image = rendered(1 / 3, 0, 0, 0, 0.3125, 0.3125)
    l = 2 / 0.04 * np.sqrt((image.reshape(64, 20, 64, 20) ** 2).sum(axis=(0, 2))).ravel()
    responses = np.repeat(l, 500)[:, None] + rng.normal(size=(200_000, 5))
    assert grid.p_d == pytest.approx(((responses > threshold).sum(axis=1) >= 3).mean(), abs=0.003)
    empty = imaging.performance(camera, size=0.3, delta_t=0, r=2000, p_f=0.002, confirm=(3, 5))
    assert empty.p_d == pytest.approx(0.002)


def test_a_sweep_equals_its_designs_and_has_units():
    camera = replace(CAMERA, netd={"a": 0.04, "b": 0.02}, blur=[0, 0.7])
    grid = imaging.performance(camera, **DRONE | {"size": ([0.3, 2], 0.5)}, r=[800, 1900])
    assert grid.p_d.dims == ("sensor", "blur", "target_height", "r")
    one = imaging.performance(
        replace(CAMERA, netd=0.02, blur=0.7), **DRONE | {"size": (0.3, 0.5)}, r=1900
    )
    cell = grid.sel(sensor="b", blur=0.7, target_height=0.3, r=1900)
    xr.testing.assert_allclose(cell.drop_vars("sensor"), one, rtol=1e-9)
    assert all("units" in grid[name].attrs for name in grid.variables if name != "sensor")
    assert (grid.r.units, grid.max_range.units, grid.netd.units) == ("m", "m", "K")


def test_johnson_counts_pixels_across_the_critical_dimension():
    ranges = imaging.johnson(CAMERA, (2, 0.5)).to_dataarray()
    np.testing.assert_allclose(0.025 / 12e-6 / ranges, [1.5, 6, 12])
    classic = imaging.johnson(CAMERA, 0.5, cycles=(1, 4, 6.4)).to_dataarray()
    np.testing.assert_allclose(0.5 * 0.025 / 12e-6 / classic, [2, 8, 12.8])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"pitch": 12}, "pitch must be in metres"),
        ({"pitch": 0.012}, "pitch must be in metres"),
        ({"focal_length": 25}, "focal_length must be in metres"),
        ({"focal_length": 9, "f_number": 4}, "focal_length must be in metres"),
        ({"focal_length": 1.4, "f_number": 1.1}, "focal_length must be in metres"),
        ({"focal_length": [0.025, 100], "f_number": 4}, "focal_length must be in metres"),
        ({"wavelength": 10}, "wavelength must be in metres"),
        ({"wavelength": 1e-3, "pitch": 1e-6}, "wavelength and pitch must be in metres"),
        ({"netd": 40}, "netd must be in kelvin"),
        ({"netd": None}, "netd must be a real number"),
        ({"shape": (512.0, 640.0)}, "shape must be .* whole pixels"),
        ({"shape": 512}, "shape must be"),
        ({"blur": -1}, "blur must be in pixels"),
    ],
)
def test_impossible_cameras(wrong, message):
    with pytest.raises(ValueError, match=message):
        replace(CAMERA, **wrong)


@pytest.mark.parametrize(
    "real",
    [
        {"focal_length": 131.4, "f_number": 20.2, "wavelength": 4e-6, "pitch": 18e-6},
        {"focal_length": 57.6, "f_number": 24, "wavelength": 5e-7, "pitch": 15e-6},
        {"focal_length": 0.002, "f_number": 1.8, "wavelength": 5e-7, "pitch": 0.6e-6},
        {"focal_length": 0.05, "f_number": 1.4, "wavelength": 1.55e-6, "pitch": 30e-6},
        {"focal_length": 1.2, "f_number": 4, "wavelength": 4e-6, "netd": 0.008},
    ],
)
def test_real_extremes(real):
    assert imaging.performance(replace(CAMERA, **real), **DRONE).max_range > 100


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"extinction": 0.2}, "extinction must be per metre"),
        ({"extinction": None, "transmission": 62}, "transmission must be a fraction"),
        ({"transmission": 0.5}, "extinction or transmission"),
        ({"p_f": 1e-6}, "either p_f or alarms_per_hour"),
        ({"alarms_per_hour": 1e12}, "fewer than the pixels"),
        ({"size": [1, 2, 3]}, r"size must be \(height, width\)"),
        ({"r": [0, 100]}, "r must be in metres"),
        ({"goal": 90}, "goal must be a probability"),
        ({"confirm": (4, 3)}, "confirm must be"),
        ({"confirm": (1.5, 3)}, "confirm must be"),
        ({"confirm": 3}, "confirm must be"),
        ({"r": range(1, 9000), "delta_t": range(9000)}, "the limit is"),
    ],
)
def test_impossible_scenarios(wrong, message):
    with pytest.raises(ValueError, match=message):
        imaging.performance(CAMERA, **DRONE | wrong)


def test_ranges_in_kilometres_are_refused():
    p_d = partial(imaging.performance, CAMERA, size=0.3, p_f=1e-9, delta_t=5)
    assert p_d(r=[1, 2, 500]).p_d[0] == p_d(r=100).p_d == 1
    assert p_d(r=[1, 2, 5], delta_t=0.002).p_d[-1] < 1
    assert p_d(r=xr.DataArray(5, attrs={"units": "m"})).p_d == 1
    with pytest.raises(ValueError, match="not km; multiply it by 1000"):
        p_d(r=xr.DataArray([5, 500], dims="r", attrs={"units": "km"}))
    for others in {}, {"delta_t": [1e-4, 5, 9]}, {"transmission": {400: 0.9}}:
        with pytest.raises(ValueError, match=r"r is in metres.* 5 km is 5000"):
            p_d(r=[1, 2, 5], **others)
    with pytest.raises(ValueError, match="100 km is 100000"):
        p_d(r=[10, 50, 100], size=15, delta_t=50)


@pytest.mark.parametrize("call", [imaging.insert, partial(imaging.measured_performance, p_f=1e-3)])
def test_targets_in_footage_take_no_kilometres_either(call):
    frames = np.random.default_rng(0).normal(size=(6, 512, 640))
    with pytest.raises(ValueError, match="62 pixels a side; 2 km is 2000"):
        call(frames, CAMERA, size=0.06, delta_t=5, counts_per_kelvin=1, r=[1, 2])


@pytest.mark.parametrize("r", [100, [50, 75, 100]])
def test_ranges_from_50_up_are_metres_however_far_the_camera_sees(r):
    ds = imaging.performance(CAMERA, size=15, delta_t=50, p_f=1e-9, r=r)
    assert ds.max_range > 20_000
    assert (ds.p_d == 1).all()


def test_a_person_across_the_street_is_inserted():
    ds = imaging.insert(imaging.render(CAMERA), CAMERA, size=(1.8, 0.6), delta_t=5, r=20)
    assert ds.target_exact_width.values.item() == pytest.approx(62.5)


def test_a_near_target_is_inserted_once_its_unit_is_stated():
    target = {"size": 0.06, "delta_t": 5, "r": xr.DataArray(2, attrs={"units": "m"})}
    ds = imaging.insert(imaging.render(CAMERA), CAMERA, **target)
    assert ds.target_exact_width.values.item() == pytest.approx(62.5)


def test_a_file_is_no_camera():
    with pytest.raises(ValueError, match="from_toml"):
        imaging.performance("camera.toml", size=1, delta_t=1, p_f=1e-6)


def test_a_sheet_may_name_its_camera_and_capitalise_its_headings(tmp_path):
    keys = "pitch = 12e-6\nfocal_length = 0.025\nf_number = 1\nwavelength = 1e-5\nnetd = 0.04\n"
    sheet = tmp_path / "camera.toml"
    sheet.write_text(f'[Camera]\nname = "core"\nshape = [4, 6]\n{keys}[Target]\nsize = 1')
    assert imaging.Camera.from_toml(sheet).shape == (4, 6)
    sheet.write_text(f'shape = "640x512"\n{keys}')
    with pytest.raises(ValueError, match=r"shape must be \[rows, columns\]"):
        imaging.Camera.from_toml(sheet)
