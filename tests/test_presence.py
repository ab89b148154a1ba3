"""Empty frames, `presence` and `clutter`."""

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi

import atrxr
from atrxr.kernels.complexity.responses import MARGIN, respond
from atrxr.kernels.complexity.structure import grain, structure
from atrxr.metrics import Frame, Regions
from atrxr.metrics.families.difficulty import clutter, difficulty, presence

SHAPE = 240, 300
Y, X = np.mgrid[-1:1:240j, -1:1:300j]


def of(metric, image, scale=3):
    return metric(Regions(Frame(image, np.isfinite(image), 255, None, None), scale))


def noise(seed=0, blur=0, shape=SHAPE):
    field = ndi.gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)
    return field / field.std()


def counts(image, dtype="u1"):
    return image.round().astype(dtype)


def spot(contrast, size=6, at=(100, 140)):
    image = np.zeros(SHAPE)
    image[at[0] : at[0] + size, at[1] : at[1] + size] = contrast
    return image


def jpeg(image, level):
    return imagecodecs.jpeg_decode(imagecodecs.jpeg_encode(counts(image), level=level))


EMPTY = {
    "8 bits": lambda: counts(90 + 3 * noise()),
    "raw": lambda: counts(8000 + 25 * noise(), "u2"),
    "tiny floats": lambda: (1e-9 * noise()).astype("f4"),
    "uniform": lambda: np.random.default_rng(0).integers(0, 256, SHAPE, "u1"),
    "photons": lambda: np.random.default_rng(0).poisson(6, SHAPE),
    "under a count": lambda: counts(90 + 0.16 * noise()),
    "under a count, scaled": lambda: counts(90.2 + 0.1 * noise()) / 255,
    "warm pixels": lambda: counts(8000 + 4 * noise() + 70 * (noise(1) > 3.4), "u2"),
    "blurred": lambda: noise(blur=1.3),
    "stripes": lambda: noise() + 5 * noise(1, shape=300) + 2 * noise(2, shape=(240, 1)),
    "slope": lambda: counts(8000 + 900 * Y + 400 * X + 3 * noise(), "u2"),
    "slope without noise": lambda: counts(100 + 20 * Y + 7 * X),
    "vignetting": lambda: counts(200 - 70 * (X**2 + Y**2) + noise()),
    "raw vignetting": lambda: 3000 / (1 + (X**2 + Y**2) / 2) ** 2 + 2 * noise(),
    "jpeg": lambda: jpeg(100 + 15 * Y + 2 * noise(), 60),
    "ignored caption": lambda: counts(100 + 20 * Y + 2 * noise()) + spot(np.nan, 50),
}


@pytest.mark.parametrize("scale", [3, 5, 9])
@pytest.mark.parametrize("kind", EMPTY)
def test_an_empty_frame_is_not_hard_and_holds_no_target(kind, scale):
    image = EMPTY[kind]()
    assert 0 <= of(difficulty, image, scale) < 0.1
    assert 0 <= of(presence, image, scale) < 0.1


def test_compressed_sky_is_empty_and_the_scene_around_it_is_not(data):
    frames = atrxr.open_stack(data / "drone-ir/videos/IR_DRONE_001.mp4").image[0, :60:10].values
    whole, sky = (atrxr.score(each).isel(scale=0) for each in (frames, frames[:, :64, 170:]))
    assert sky.difficulty.max() < 0.1 < whole.difficulty.min()
    assert sky.presence.max() < 0.1 < whole.presence.min()
    assert sky.clutter.max() < whole.clutter.min() / 3


@pytest.mark.parametrize(("sigma", "size"), [(1.5, 3), (2, 4), (30, 3)])
def test_a_faint_target_in_noise_stays_hard(sigma, size):
    faint, bright = (counts(900 + sigma * (noise() + spot(c, size)), "u2") for c in (9 / size, 30))
    assert of(difficulty, faint) > 0.3 > 0.01 > of(difficulty, bright)
    assert of(presence, bright) > 0.9 > of(presence, faint) > 0.3


def test_clutter_that_hides_its_target_stays_hard():
    image = counts(120 + 20 * noise(blur=2.5) + 2 * noise(1) + spot(15))
    assert min(of(difficulty, image, scale) for scale in (3, 5, 9)) > 0.4


@pytest.mark.parametrize("size", [3, 6, 9])
@pytest.mark.parametrize("sigma", [0, 0.01, 1])
def test_a_plain_target_is_present_however_clean_the_frame(sigma, size):
    assert of(presence, 50 + sigma * noise() + spot(40, size)) > 0.8


def test_empty_frames_are_not_among_the_hardest():
    scene = atrxr.demo.scene(frames=6, shape=SHAPE).images["mwir"]
    empty = [EMPTY[kind]() for kind in ("8 bits", "uniform", "vignetting", "jpeg")]
    picks = atrxr.hardest(atrxr.score(np.concatenate([empty, scene])), 5, gap=1)
    assert picks.frame.min() >= len(empty)


@given(st.integers(0, 99), st.sampled_from([3, 5, 9]), st.sampled_from([0, 3]))
def test_gain_scales_clutter_and_offset_changes_nothing(seed, scale, blur):
    image = counts(100 + 8 * noise(seed, blur) + spot(seed % 3 * 20))
    other = image * 0.37 - 1234.5
    assert of(clutter, other, scale) == pytest.approx(0.37 * of(clutter, image, scale), rel=1e-4)
    assert of(presence, other, scale) == pytest.approx(of(presence, image, scale), abs=1e-4)


@pytest.mark.parametrize("blur", [0, 3])
def test_clutter_is_the_contrast_that_tops_all_but_a_few_peaks(blur):
    image = noise(blur=blur)

    def response(image):
        cells = image.reshape(120, 2, 150, 2).mean((1, 3))
        smooth = ndi.correlate(cells, np.outer([1, 2, 1], [1, 2, 1]) / 16)
        wide = ndi.uniform_filter(ndi.uniform_filter(cells, 3), 5)
        return smooth - wide

    ground = response(image)
    peaks = np.where(ground == ndi.maximum_filter(ground, 5), ground, 0)[3:-3, 3:-3]
    target = response(spot(of(clutter, image))).max()
    assert target == pytest.approx(np.sort(peaks, None)[-4 - ground.size // 500], rel=1e-4)


@pytest.mark.parametrize("scale", [3, 5])
def test_a_target_or_a_slope_hardly_changes_clutter(scale):
    image = 2 * noise()
    for other in image + spot(200), image + spot(200, 14), image + 300 * Y:
        assert of(clutter, other, scale) == pytest.approx(of(clutter, image, scale), rel=0.05)


def test_constant_frames_hold_nothing_and_tiny_ones_are_undefined():
    flat, tiny = np.full(SHAPE, 7.0), noise(shape=(12, 12))
    assert of(presence, flat) == of(clutter, flat) == of(clutter, flat + spot(9)) == 0
    assert np.isnan([of(presence, tiny), of(clutter, tiny)]).all()


def test_both_are_in_the_default_score():
    scores = atrxr.score(counts(90 + 3 * noise()))
    assert scores.presence.dims == scores.clutter.dims == scores.difficulty.dims
    assert scores.clutter.units == "counts"


@pytest.mark.parametrize("shape", [(15, 14), (40, 67)])
def test_structure_matches_plain_numpy(shape):
    cells = noise(shape=shape) + noise(1, shape=shape[1])
    known = np.random.default_rng(2).random(shape) > 0.05
    found = respond(cells, known, cells.min(), cells.max())
    inside = np.s_[MARGIN : MARGIN + shape[0], MARGIN : MARGIN + shape[1]]
    response = np.where(known, found.planes[0][inside], np.nan)
    rest = response - np.nanmean(response, 1, keepdims=True)
    rest -= np.nanmean(rest, 0)
    twist = np.diff(np.diff(found.gray, axis=0), axis=1)[inside][known]
    y, x = np.array(np.divmod(found.places, found.gray.shape[1])) - MARGIN
    around = np.pad(known, 3)
    clear = around[y, x + 3] & around[y + 6, x + 3] & around[y + 3, x] & around[y + 3, x + 6]

    seen = structure(found)
    np.testing.assert_allclose(seen.tops, rest[y, x] * np.where(clear, 1, 0.5), atol=1e-6)
    assert seen.spread == pytest.approx(np.nanmean(abs(rest)) * 1.2533, rel=1e-4)
    assert seen.white == pytest.approx(abs(twist).mean() * 1.2533 * 0.146, rel=1e-4)
    inner = np.nan_to_num(response)[3:-3, 3:-3]
    twists = inner[6:, 6:] - inner[6:, :-6] - inner[:-6, 6:] + inner[:-6, :-6]
    whole = known[12:, 12:] & known[12:, :-12] & known[:-12, 12:] & known[:-12, :-12]
    assert grain(found) == pytest.approx(abs(twists[whole]).mean() * 1.2533 / 2, rel=1e-4)
    np.testing.assert_array_equal(seen.heights, response[y, x][clear])


def test_white_noise_has_the_spread_that_its_finest_detail_implies():
    cells = noise()
    found = respond(cells, True, cells.min(), cells.max())
    seen = structure(found)
    assert [seen.spread, grain(found)] == pytest.approx([seen.white] * 2, rel=0.03)
