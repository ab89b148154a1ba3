import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi
from scipy.special import expit
from scipy.stats import spearmanr

import atrxr
from atrxr.detect import measured_difficulty
from atrxr.kernels.planes import scratch
from atrxr.metrics import Frame, Regions
from atrxr.metrics.families.difficulty import ALARMS, CROWDED, difficulty
from atrxr.metrics.spots import cell_size, evidence


def of(image, scale=3, valid=None):
    valid = np.isfinite(image) if valid is None else valid
    return difficulty(Regions(Frame(image, valid, 255, None, None), scale))


def scene(shape=(90, 110), seed=0, spots=3):
    """Cloud, noise and some spots."""
    rng = np.random.default_rng(seed)
    image = 80 + 200 * ndi.gaussian_filter(rng.normal(size=shape), 4) + rng.normal(0, 2, shape)
    for _ in range(spots):
        y, x = (rng.integers(n) for n in shape)
        image[y : y + 4, x : x + 4] += rng.uniform(20, 80)
    return image.clip(0, 255).astype(np.uint8)


def crowd(count, clutter, seed=0):
    """Warm bars on textured ground, and where they are."""
    rng, mask = np.random.default_rng(seed), np.zeros((400, 480), bool)
    for y, x in rng.integers(10, (375, 460), (count, 2)):
        mask[y : y + 12, x : x + 5] = True
    ground = ndi.gaussian_filter(rng.normal(size=mask.shape), 2)
    image = 60 + clutter * ground / ground.std() + ndi.gaussian_filter(120.0 * mask, 1)
    return rng.normal(image, 1.5), mask


def plain(image, scale):
    """The metric as docs/difficulty.md gives it, before evidence, in SciPy and float64.

    With it comes the share of the crowd's estimate.
    """
    size, box = round(2 * scale / 3), ndi.uniform_filter
    h, w = image.shape[0] // size, image.shape[1] // size
    gray = image[: h * size, : w * size].reshape(h, size, w, size).mean((1, 3))
    gray = (gray - gray.min()) / np.ptp(gray)
    smooth, core = ndi.correlate(gray, np.outer([1, 2, 1], [1, 2, 1]) / 16), box(gray, 3)
    ring, squares = ((169 * box(g, 13) - 49 * box(g, 7)) / 120 for g in (gray, gray**2))
    spot, cfar = smooth - box(core, 5), (smooth - ring) / (np.sqrt(squares - ring**2) + 0.01)
    responses = spot, smooth - ndi.grey_opening(smooth, 5), core - ring, cfar
    tops = [(r == ndi.maximum_filter(r, 5, mode="constant")) & (r > 1e-6) for r in responses]

    def window(plane, y, x, reach):
        return plane[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]

    def contrasts(y, x, *distances):
        steps, angles = np.r_[distances, np.negative(distances)], np.arange(4) * np.pi / 4
        dy, dx = (np.rint(np.outer(f(angles), steps)).astype(int) for f in (np.sin, np.cos))
        around = smooth[(y + dy).clip(0, h - 1), (x + dx).clip(0, w - 1)].mean(1)
        return 0.01 + (smooth[y, x] - around).clip(0)

    odds, alarms, marks = [], [], []
    for y, x in sorted(np.argwhere(tops[0]), key=lambda at: -spot[*at])[:200]:
        near, far = contrasts(y, x, 4), contrasts(y, x, 6, 8, 10, 12)
        top, busy = window(gray, y, x, 1).max(), 0.01 + abs(window(spot, y, x, 12)).mean()
        odds.append(
            (near.min() * far.min() / busy) ** 5
            * far.max() ** -8
            * (0.01 + top - core[y, x]) ** 2
            * (1.1 - top) ** -3
            * (whole := window(gray, y, x, 2).size / 25) ** 12
        )
        marks.append((spot[y, x], whole, spot[y, x] / busy))
        counts = [
            [(r[t] >= part * window(r, y, x, 1).max()).sum() for part in (0.4, 0.5, 0.6)]
            for r, t in zip(responses, tops, strict=True)
        ]
        alarms.append(np.average(np.log(np.maximum(counts, 1)).mean(1), weights=[2, 2, 2, 1]))
    lone, marks = np.average(alarms, weights=odds), np.array(marks)
    _, whole, alone = np.exp(np.average(np.log(marks), 0, marks[:, 0] ** 8))
    best = [np.sort(r[t])[-5:].sum() / 5 for r, t in zip(responses, tops, strict=True)]

    def density(k, level):
        return max((responses[k][tops[k]] >= level).sum(), 1) / gray.size

    def area(k, level):
        return 0.01 + 9 * (responses[k][::3, ::3] > level).sum() / gray.size

    cues = [density(3, 0.5), area(2, best[2] / 2), area(0, best[0] / 8), density(1, best[1] / 8)]
    cues += [whole, alone, density(2, best[2] / 4), density(2, best[2] / 16)]
    cues += [1 + expit((np.log(odds) - 5) * 2 / 3).sum(), gray.size, np.e]
    crowded, many = np.prod(np.power(cues, [CROWDED, ALARMS]), 1)
    share = max(crowded - 0.1, 0) / (1 + crowded)
    return 1 - np.exp(-(lone ** (1 - share)) * many**share / 4), share


@pytest.mark.parametrize(
    ("shape", "scale"),
    [((90, 110), 3), ((201, 233), 3), ((40, 31), 3), ((150, 97), 5), ((150, 170), 9)],
)
def test_matches_plain_scipy(shape, scale):
    image = scene(shape) + np.random.default_rng(1).random(shape)  # without ties
    sure = evidence(Frame(image, np.isfinite(image), 255, None, None), cell_size(scale))
    assert sure > 0.5
    assert of(image, scale) == pytest.approx(sure * plain(image, scale)[0], abs=1e-5)


@pytest.mark.parametrize(("count", "clutter"), [(8, 2), (30, 2), (15, 5)])
def test_matches_plain_scipy_in_a_crowd(count, clutter):
    image, _ = crowd(count, clutter)
    expected, share = plain(image, 3)
    assert share > 0.1
    assert of(image) == pytest.approx(expected, abs=1e-5)
    assert of(image * 0.37 - 1234.5) == pytest.approx(of(image), abs=1e-6)


def test_fellow_targets_on_quiet_ground_are_mostly_no_false_alarms():
    image, mask = crowd(30, 2)
    assert measured_difficulty(atrxr.open_stack(image, targets=mask)).values.item() == 0
    assert (1 - of(image)) ** -4 - 1 < 30 / 4


def test_clutter_makes_a_crowd_harder():
    assert (np.diff([of(crowd(10, clutter)[0]) for clutter in (2, 4, 8, 14, 20)]) > 0.05).all()


@given(st.integers(0, 999), st.sampled_from([3, 5, 9]))
def test_gain_and_offset_change_nothing(seed, scale):
    image = scene(seed=seed)
    valid = np.random.default_rng(seed).random(image.shape) > seed % 2 / 10
    for other in (
        image.astype("u2") * 7 + 1000,
        image.astype("i4") * 70_000 - 5,
        image.astype("f4") / 256,
        image * 0.37 - 1234.5,
    ):
        assert of(other, scale, valid) == pytest.approx(of(image, scale, valid), abs=1e-6)


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([3, 5, 9, 33]), st.floats(0, 0.9))
def test_any_size_and_any_holes(height, width, scale, lost):
    image = scene((height, width), height * width)
    valid = np.random.default_rng(width).random(image.shape) >= lost
    valid[0, 0] = True
    value = of(image, scale, valid)
    if min(height, width) >= 4 * scale and lost < 0.5:
        assert 0 <= value < 1
    else:
        assert np.isnan(value) or 0 <= value < 1


def test_a_lone_target_is_easy_and_each_look_alike_adds():
    image, values = np.zeros((200, 200), np.uint8), []
    for y, x in np.ndindex(4, 4):
        image[30 + 40 * y : 36 + 40 * y, 30 + 40 * x : 36 + 40 * x] = 100
        values.append(of(image))
    np.testing.assert_allclose(values, 1 - np.arange(1, 17) ** -0.25, atol=1e-6)


def test_a_horizon_does_not_stand_in_for_the_target():
    def frame(contrast):
        image = np.random.default_rng(0).normal(50, 1, (160, 200))
        image[110:] += 150 + np.random.default_rng(1).normal(0, 10, (50, 200))
        image[40:44, 90:94] += contrast
        return image

    assert of(frame(60)) > of(frame(190)) + 0.1


def test_a_larger_scale_is_the_same_formula_on_larger_cells():
    image = scene()
    image[40:44, 50:54] = 255  # so that there is no doubt at either scale of more than noise
    assert of(image.repeat(3, 0).repeat(3, 1), 9) == of(image, 3)


def test_no_data_is_outside_the_frame():
    image = scene().astype("f4")
    assert of(np.pad(image, ((3, 8), (5, 0)), constant_values=np.nan)) == of(image)
    valid = np.ones(image.shape, bool)
    valid[20:45, 30:61] = valid[::7, ::5] = False
    assert of(np.where(valid, image, 1e6), 3, valid) == of(image, 3, valid)


def test_a_hole_raises_no_alarm():
    image = np.full((120, 120), 100.0)
    image[20:26, 20:26], image[0, 0] = 130, 99
    image[60:91, 50:83] = image[::9, 5::9] = np.nan
    assert of(image) == pytest.approx(0, abs=1e-3)


def test_it_is_in_the_default_score_and_nan_where_undefined():
    frames = np.stack([scene(), np.full((90, 110), 0.1), np.full((90, 110), np.nan)])
    frames[1, ::3, ::5] = np.nan
    found = atrxr.score(atrxr.open_stack(frames, scales=(3, 5))).difficulty
    assert found.dims == ("sensor", "frame", "scale")
    assert found.higher_is == "harder"
    np.testing.assert_array_equal(found[0], [[of(scene()), of(scene(), 5)], *[[np.nan] * 2] * 2])


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("hit-uav/JPEGImages", "hit-uav/Annotations"),
        ("detections/hit-uav/images", "detections/hit-uav/truth.json"),
    ],
)
def test_it_follows_measured_difficulty_on_real_frames(data, images, labels):
    ds = atrxr.open_stack(data / images, targets=data / labels, scales=3)
    ds = ds.isel(frame=slice(None, None, 3))
    estimate = atrxr.score(ds, "difficulty").difficulty.values.ravel()
    assert spearmanr(estimate, measured_difficulty(ds).values.ravel(), nan_policy="omit")[0] > 0.65


def test_the_order_of_pixels_in_memory_does_not_matter():
    assert of(np.asfortranarray(scene())) == of(scene())


@pytest.mark.parametrize("shape", [(4, 6), (40, 31), (90, 110)])
def test_what_scratch_memory_held_does_not_matter(shape):
    expected = of(scene(shape))
    for left in np.nan, 1e30:
        scratch(10**6, np.float32).fill(left)
        assert of(scene(shape)) == expected
