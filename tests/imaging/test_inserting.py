import numpy as np
import pandas as pd
import pytest
import xarray as xr

import atrxr
from atrxr import demo, detect, imaging
from atrxr.core.frame import Frame
from atrxr.detect.prediction.filters import Square, matched_filter

from .test_loop import CAMERA

TARGET = {"r": 2, "k": 36, "contrast": 50, "blur": 0.6}
EXACT = ["target_exact_top", "target_exact_left", "target_exact_height", "target_exact_width"]


@pytest.fixture(scope="module")
def scene():
    return demo.scene(frames=4)


def test_flux_is_neither_rounded_nor_clipped():
    frames = np.full((2, 60, 60), 254, "uint8")
    ds = imaging.insert(frames, r=[1, 20], k=16, contrast=[-300, 7], blur=0.8, extinction=0.1)
    expected = ds.contrast * 16 / ds.r**2 * np.exp(-0.1 * ds.r)
    flux = (ds.image - 254).sum(["y", "x"])
    np.testing.assert_allclose(flux / expected, 1, rtol=5e-3)


def test_a_camera_keeps_the_flux_through_a_table():
    air = {1000: 0.62, 2000: 0.45}
    ds = imaging.insert(
        np.zeros((101, 101)), CAMERA, size=(1.7, 0.5), delta_t=3, r=2000, transmission=air,
        counts_per_kelvin=10, at=(50, 50.4),
    )  # fmt: skip
    area = 1.7 * 0.5 * (0.025 / 12e-6 / 2000) ** 2
    assert float(ds.image.sum()) == pytest.approx(30 * 0.45 * area, rel=6e-3)


def test_the_exact_box_is_centred_on_the_light():
    ds = imaging.insert(np.zeros((40, 50)), **TARGET).squeeze().compute()
    for dim, edge in ("y", ds.target_exact_top), ("x", ds.target_exact_left):
        centroid = float((ds.image * ds[dim]).sum() / ds.image.sum())
        assert centroid == pytest.approx(float(edge) + 1.5 - 0.5, abs=1e-3)


def test_places_depend_on_the_frame_alone(scene):
    ds = atrxr.open_stack(scene.images, targets=scene.boxes)
    whole = imaging.insert(ds, count=3, **TARGET | {"r": [1, 2]}).sel(
        r=2, frame=[3, 1], sensor=["lwir"]
    )
    part = imaging.insert(ds.sel(frame=[3, 1], sensor=["lwir"]).chunk(frame=1), count=3, **TARGET)
    other = imaging.insert(ds.sel(frame=[3, 1], sensor=["lwir"]), count=3, seed=1, **TARGET)
    for name in "image", *EXACT:
        np.testing.assert_array_equal(whole[name], part[name])
    assert np.unique(part.target_exact_top[..., 2:]).size == 6
    assert (other.target_digest != part.target_digest).all()
    assert (other.target_exact_top != part.target_exact_top)[..., 2:].all()


def test_places_avoid_borders_no_data_labels_and_each_other():
    frame = np.zeros((80, 120))
    frame[:, :40] = np.nan
    ds = atrxr.open_stack(frame, targets=pd.DataFrame({"x": [40], "y": 0, "w": 30, "h": 80}))
    new = imaging.insert(ds, count=200, **TARGET).squeeze().isel(target=slice(1, None)).compute()
    placed = new.target_exact_top.dropna("target").size
    assert 5 < placed < 200
    assert new.image[:, :40].isnull().all()
    assert abs(new.image[:, 40:70]).max() < 1e-6
    assert float(new.image.max()) <= 50
    assert float(new.image.sum()) == pytest.approx(placed * 9 * 50)


@pytest.mark.parametrize("labels", ["boxes", "masks", None])
def test_old_labels_stay_and_new_ones_are_found(scene, labels):
    ds = atrxr.open_stack(scene.images["mwir"], targets=labels and getattr(scene, labels))
    new = imaging.insert(ds, count=3, label="probe", **TARGET | {"contrast": 2000, "r": [1.5, 2]})
    if labels:
        old = new.target_exact_top.sel(r=2)[..., :2]
        np.testing.assert_array_equal(old, ds.target_exact_top)
    counts = detect.count_detections(new, "top_hat", thresholds=[500], k=1).compute()
    is_new = counts.target_class == "probe"
    assert int((counts.present & is_new).sum()) == int(counts.detected.sum()) == 4 * 2 * 3
    assert int((counts.present & ~is_new).sum()) == (16 if labels else 0)
    assert not counts.false_alarms.any()


def test_evaluate_takes_the_stack(scene):
    ds = atrxr.open_stack(scene.images["mwir"], targets=scene.boxes)
    new = imaging.insert(ds, count=2, **TARGET)
    boxes = new[EXACT].reset_coords()[[*EXACT, "target_class"]].to_dataframe().reset_index()
    boxes = boxes.rename(columns=dict(zip(EXACT, "yxhw", strict=True)))
    boxes = boxes[["frame", *"yxhw"]].assign(label=boxes.target_class, score=0.9)
    found = atrxr.evaluate(new, boxes[boxes.label == "inserted"], resamples=0)
    assert found.recall.item() == 0.5
    assert found.precision.item() == 1


def test_a_track_moves_and_leaves_the_frame():
    ds = atrxr.open_stack(np.zeros((6, 30, 40), "uint16"))
    new = imaging.insert(ds, at=(10.25, 5 + 10 * ds.frame), **TARGET | {"r": 3 - ds.frame / 5})
    new = new.squeeze().compute()
    middle = new.target_exact_left + new.target_exact_width / 2 - 0.5
    np.testing.assert_allclose(middle, [5, 15, 25, 35, np.nan, np.nan])
    np.testing.assert_allclose(new.target_exact_width[:4], 6 / (3 - np.arange(4) / 5))
    assert (new.target_track == 0).all()
    assert new.image.argmax(["y", "x"])["x"][:4].values.tolist() == [5, 15, 25, 35]


def test_a_crop_and_padding_keep_their_positions():
    ds = atrxr.open_stack([np.zeros((60, 80)), np.zeros((40, 50))])
    given = TARGET | {"at": ([30, 39], [30, 49.5])}
    crop = {"y": slice(50, 10, -1), "x": slice(20, None)}
    xr.testing.assert_equal(
        imaging.insert(ds.isel(crop), **given).image.variable,
        imaging.insert(ds, **given).isel(crop).image.variable,
    )
    drawn = imaging.insert(ds.isel(crop), count=4, **TARGET).compute()
    added = drawn.image.sum(["y", "x"]) / drawn.target_exact_top.count("target")
    np.testing.assert_allclose(added, 9 * 50)


def test_inserting_follows_degrading_and_itself(scene):
    ds = imaging.degrade(atrxr.open_stack(scene.images["mwir"], targets=scene.boxes), sigma=[0, 2])
    twice = imaging.insert(imaging.insert(ds, **TARGET), label="cold", **TARGET | {"contrast": -20})
    assert twice.target_class.values[0, 0, 2:].tolist() == ["inserted", "cold"]
    added = (twice.image - ds.image).sum(["y", "x"])
    np.testing.assert_allclose(added, 9 * 30, rtol=1e-3)


def test_a_detector_on_the_stack_agrees_with_implant(scene):
    frame = scene.images["mwir"][0] + np.random.default_rng(0).normal(0, 2, (128, 160))
    frame, p_f, target = np.asarray(frame), 0.02, {"r": 3, "k": 9, "contrast": 20, "blur": 0.6}
    expected = detect.implant(frame, p_f=p_f, **target).values.item()
    plain = Frame(frame, np.ones(frame.shape, bool), 1, np.arange(128), np.arange(160))
    weights = matched_filter(plain, Square(1, 0.6, True), 0).weights
    response = detect.matched_search(frame, weights, threshold=0, maps=True).response
    level = float(response.compute().quantile(1 - p_f))
    ds = imaging.insert(np.broadcast_to(frame, (150, 128, 160)), count=15, **target)
    found = detect.matched_search(ds, weights, threshold=level).compute()
    assert 0.2 < expected < 0.9
    assert float(found.hits.sum() / found.true_positions.sum()) == pytest.approx(
        expected, abs=0.035
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"contrast": None}, "contrast is missing"),
        ({"delta_t": 5}, "delta_t does not belong"),
        ({"r": 0.1}, "which no frame has"),
        ({"r": 1e-4}, "over the limit"),
        ({"r": [2, 2]}, "twice"),
        ({"count": 0}, "count must"),
        ({"count": 2, "at": (1, 1)}, "either count or at"),
        ({"at": [(1, 2), (3, 4)]}, "tuple"),
        ({"at": ([1, 2], [1, 2, 3])}, "same number"),
    ],
)
def test_bad_arguments_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        imaging.insert(np.zeros((40, 40)), **TARGET | given)


def test_kelvin_is_not_added_to_counts():
    with pytest.raises(ValueError, match="counts_per_kelvin"):
        imaging.insert(np.zeros((40, 40), "uint16"), CAMERA, size=0.3, delta_t=5, r=500)
