"""Counting hits and false alarms, and adding them up into curves."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.callbacks import Callback
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage as ndi

import atrxr
from atrxr import demo
from atrxr.detect import count_detections, empirical_roc, p_d_at, respond
from atrxr.evaluation import batches
from atrxr.kernels.detection.blobs import first_of_each, match_blobs

from . import plain

SCENE = demo.scene(8, (48, 64))
LEVELS = np.linspace(0, 80, 9)


@pytest.fixture(scope="module")
def ds():
    return atrxr.open_stack(SCENE.images, targets=SCENE.boxes)


@pytest.fixture(scope="module")
def counts(ds):
    return count_detections(ds, thresholds=LEVELS).compute()


def blotches(seed, shape=(30, 41)):
    """A response from 0 to 1 with plateaus, and a mask of targets near its peaks."""
    random = np.random.default_rng(seed)
    field = ndi.gaussian_filter(random.normal(size=shape), 1.2)
    mask = field + random.normal(0, 0.08, shape) > 0.35
    return np.round((field - field.min()) / np.ptp(field), 1), mask


def assert_same_counts(a, b):
    xr.testing.assert_equal(a.reset_coords(drop=True), b.reset_coords(drop=True))


@given(st.integers(0, 999), st.sampled_from([(1, 30), (30, 1), (30, 41)]), st.floats(0.5, 9))
def test_blobs_as_labelling_each_threshold(seed, shape, distance):
    response, mask = blotches(seed, shape)
    response[np.random.default_rng(seed).random(shape) < 0.05] = np.nan
    thresholds, centres = np.array([-1, 0, 0.3, 0.5, 0.55, 0.7, 1]), np.argwhere(mask)[::5] * 1.0
    found = match_blobs(response, thresholds, centres, distance)
    expected = [plain.match(response > t, centres, distance) for t in thresholds]
    for ours, theirs in zip(found, zip(*expected, strict=True), strict=True):
        np.testing.assert_array_equal(ours.T, theirs)


@given(st.integers(0, 999), st.integers(1, 12), st.floats(0, 1))
def test_a_plateau_counts_once(seed, width, density):
    on = np.random.default_rng(seed).random((9, width)) < density
    labels = ndi.label(on, plain.EIGHT)[0].ravel()
    firsts = first_of_each(np.flatnonzero(on), width)
    np.testing.assert_array_equal(labels[firsts], np.arange(labels.max()) + 1)


def test_centroid_rule_as_pyirstdmetrics():
    peer = pytest.importorskip(
        "py_irstd_metrics", reason="needs `pip install --no-deps pyirstdmetrics`, which pins numpy"
    )
    responses, masks = map(np.array, zip(*map(blotches, range(12)), strict=True))
    theirs = peer.ProbabilityDetectionAndFalseAlarmRate(num_bins=10, distance_threshold=3)
    for response, mask in zip(responses, masks, strict=True):
        theirs.update(response, mask)
    ds = atrxr.open_stack(responses, targets=masks)
    ours = empirical_roc(count_detections(ds, responses, thresholds=theirs.thresholds), None)
    assert 0.3 < ours.p_d.max() < 1
    np.testing.assert_array_equal(ours.detected, theirs.tp_objs)
    np.testing.assert_array_equal(ours.false_alarms, theirs.fp_objs)
    np.testing.assert_allclose(ours.p_d, theirs.get()["probability_detection"])
    np.testing.assert_allclose(ours.false_pixel_rate, theirs.get()["false_alarm"])


@given(st.integers(0, 999))
def test_peak_rule_as_plain_scipy(seed):
    response, mask = blotches(seed)
    mask[15:], mask[0, 0], levels = False, True, np.array([0, 0.5, 0.8])
    ds = atrxr.open_stack(response, targets=mask)
    found = count_detections(ds, response, thresholds=levels, rule="peak", k=0.7).compute()
    labels, count = ndi.label(mask, plain.EIGHT)
    scores = ndi.maximum(response, labels, np.arange(count) + 1)
    far = response[~ndi.binary_dilation(mask, iterations=2)]
    peaks = plain.false_peaks(response, mask, 0.7)
    np.testing.assert_array_equal(found.detected[0, 0], scores[:, None] > levels)
    np.testing.assert_array_equal(found.false_alarms[0, 0], (peaks[:, None] > levels).sum(0))
    np.testing.assert_array_equal(found.false_pixels[0, 0], (far[:, None] > levels).sum(0))


def test_counting_is_lazy_and_calls_the_detector_once_a_frame(ds):
    calls = []
    with Callback(start=calls.append):
        lazy = count_detections(ds, lambda frame: calls.append(1) or frame, thresholds=LEVELS)
    assert calls == []
    empirical_roc(lazy, ["sensor", "target_class"])
    assert calls == [1] * 16


def test_chosen_thresholds_span_the_curve(ds):
    curve = empirical_roc(count_detections(ds.sel(sensor="lwir"), rule="peak"), None)
    assert 90 < curve.threshold.size <= 100
    assert curve.p_d[0] == 1 and curve.p_d[-1] == 0 == curve.false_alarms[-1]
    assert (curve.p_d.diff("threshold") <= 0).all()


def test_responses_in_any_form_count_alike(ds, counts, tmp_path):
    response = respond(ds)
    shuffled = response.isel(sensor=[1, 0], frame=slice(None, None, -1)).transpose("x", ...)
    atrxr.write(response, tmp_path / "response.zarr")
    stored = xr.open_zarr(tmp_path / "response.zarr").response
    by_name = {name: response.sel(sensor=name).values for name in ("lwir", "mwir")}
    for form in response, shuffled, stored, by_name:
        assert_same_counts(count_detections(ds, form, thresholds=LEVELS), counts)
    part = {"frame": [5, 2], "sensor": [1]}
    assert_same_counts(
        count_detections(ds.isel(part), response, thresholds=LEVELS), counts.isel(part)
    )


def test_folder_of_predicted_masks(tmp_path):
    folders = demo.write_archive(tmp_path, 8, (48, 64))
    ds = atrxr.open_stack(folders["lwir"], targets=SCENE.masks)
    found = count_detections(ds, folders["mwir"], thresholds=[140])
    assert_same_counts(
        found,
        count_detections(ds, SCENE.images["mwir"] > 140, thresholds=[0.5]).assign_coords(
            threshold=[140.0]
        ),
    )
    next(folders["mwir"].iterdir()).unlink()
    with pytest.raises(ValueError, match="one frame of the same size for each"):
        count_detections(ds, folders["mwir"])


def test_missing_frames_and_no_data_are_not_counted():
    frames = SCENE.images["mwir"].astype("f4")
    frames[0, :24] = np.nan  # over the first target
    ds = atrxr.open_stack({"a": frames[:2], "b": frames[1, :40]}, targets=SCENE.boxes)
    curve = empirical_roc(count_detections(ds, thresholds=LEVELS))
    assert curve.frames.values.tolist() == [2, 1]
    assert curve.pixels.values.tolist() == [72 * 64, 40 * 64]
    assert curve.targets.values.tolist() == [3, 2]


TRUTH = pd.DataFrame({"frame": 0, "x": [10, 30], "y": 10, "w": 6, "h": 6})
# A hit 1 pixel off, the same target again, a box 3 pixels off the other, and one far away.
FOUND = pd.DataFrame(
    {"frame": [0, 0, 0, 1], "x": [11, 10, 33, 40], "y": 10, "w": 6, "h": 6, "score": [9, 7, 5, 3]}
)


@pytest.fixture
def blank():
    return atrxr.open_stack(np.zeros((2, 40, 50), "u1"), targets=TRUTH)


@pytest.mark.parametrize(
    ("options", "detected", "false_alarms"),
    [
        ({}, [1, 1, 1, 1, 0], [3, 2, 1, 0, 0]),
        ({"distance": 3.1}, [2, 2, 1, 1, 0], [2, 1, 1, 0, 0]),
        ({"rule": "iou"}, [1, 1, 1, 1, 0], [3, 2, 1, 0, 0]),
        ({"rule": "iou", "iou": 0.8}, [1, 1, 1, 0, 0], [3, 2, 1, 1, 0]),
        ({"rule": "iou", "iou": 1 / 3}, [2, 2, 1, 1, 0], [2, 1, 1, 0, 0]),
        ({"rule": "peak"}, [1, 1, 1, 1, 0], [1, 0, 0, 0, 0]),
    ],
)
def test_rules_for_boxes(blank, options, detected, false_alarms):
    curve = empirical_roc(count_detections(blank, FOUND[::-1], **options), None)
    assert curve.threshold.values.tolist() == [-np.inf, 3, 5, 7, 9]
    assert curve.detected.values.tolist() == detected
    assert curve.false_alarms.values.tolist() == false_alarms
    np.testing.assert_allclose(curve.false_pixel_rate, np.multiply(false_alarms, 36 / 4000))
    np.testing.assert_allclose(curve.false_alarms_per_pixel, np.divide(false_alarms, 4000))
    np.testing.assert_allclose(curve.false_alarms_per_frame, np.divide(false_alarms, 2))


def test_boxes_follow_a_crop_and_ignored_pixels(blank):
    cropped = count_detections(blank.isel(x=slice(8, 39)), FOUND, thresholds=[0])
    ignoring = atrxr.open_stack(blank.image.values[0], targets=TRUTH, ignore=[(0, 39, 40, 50)])
    for counts in cropped, count_detections(ignoring, FOUND, thresholds=[0]):
        assert (counts.detected.sum(), counts.false_alarms.sum()) == (1, 2)


def test_detections_from_csv_and_coco(tmp_path):
    folder = demo.write_archive(tmp_path, 8, (48, 64))["mwir"]
    ds = atrxr.open_stack(folder, targets=tmp_path / "boxes.csv")
    boxes = SCENE.boxes.assign(score=np.arange(16) / 16)
    boxes.loc[::4, "x"] += 5
    boxes.to_csv(tmp_path / "found.csv", index=False)
    images = [{"id": i, "file_name": f"frame_{i:03}.png"} for i in range(8)]
    notes = [
        {"image_id": b.frame, "bbox": [b.x, b.y, b.w, b.h], "score": b.score}
        for b in boxes.itertuples()
    ]
    (tmp_path / "found.json").write_text(json.dumps({"images": images, "annotations": notes}))
    read = atrxr.io.read_boxes(boxes, ds)
    for form in tmp_path / "found.csv", tmp_path / "found.json", read, {"sensor0": boxes}:
        curve = empirical_roc(count_detections(ds, form, thresholds=[-1, 0.49]), None)
        assert curve.p_d.values.tolist() == [12 / 16, 6 / 16]
        assert curve.false_alarms.values.tolist() == [4, 2]


def test_boxes_without_scores_or_none_at_all(blank):
    assert empirical_roc(count_detections(blank, TRUTH), None).p_d.values.tolist() == [1, 0]
    assert empirical_roc(count_detections(blank, FOUND[:0]), None).p_d.values.tolist() == [0]


def test_groups_of_targets_share_their_frames_false_alarms(counts):
    curve = empirical_roc(counts, ["sensor", "target_class"])
    assert list(curve.sensor.values) == ["mwir", "lwir"]
    assert list(curve.target_class.values) == ["drone", "vehicle"]
    assert curve.p_d.dims == ("sensor", "target_class", "threshold")
    np.testing.assert_allclose(curve.p_d, counts.detected.mean("frame"))
    np.testing.assert_allclose(curve.false_alarms_per_frame, counts.false_alarms.mean("frame"))


def test_empty_slots_make_no_class(blank):
    ds = atrxr.open_stack(blank.image.values[0], targets=TRUTH.assign(label="car"))
    curve = empirical_roc(count_detections(ds, FOUND), "target_class")
    assert curve.targets.to_series().to_dict() == {"car": 2}


@pytest.mark.parametrize(
    ("bins", "groups"),
    [
        (2, {"0 to 3": [0, 1, 2], "3 to inf": [3, 4, 5, 6]}),
        ([1, 2, 4], {"1 to 2": [1], "2 to 4": [2, 3, 4]}),
    ],
)
def test_floats_are_binned(counts, bins, groups):
    value = xr.DataArray([0, 1, 2, 3, 4, 5, np.inf, np.nan], {"frame": range(8)}, name="hard")
    curve = empirical_roc(counts, value[::-1], bins=bins)
    assert list(curve.hard.values) == list(groups)
    for label, frames in groups.items():
        alone = empirical_roc(counts.isel(frame=frames), None)
        xr.testing.assert_equal(curve.sel(hard=label, drop=True), alone)


def test_batches_and_stores_give_the_same_curves(ds, counts, tmp_path, monkeypatch):
    expected = empirical_roc(counts, ["frame", "target_class"])
    monkeypatch.setattr(batches, "FEWEST", 3)
    lazy = count_detections(ds.chunk(frame=2), thresholds=LEVELS)
    atrxr.write(lazy, tmp_path / "counts.zarr")
    for form in counts, lazy, xr.open_zarr(tmp_path / "counts.zarr"):
        xr.testing.assert_equal(empirical_roc(form, ["frame", "target_class"]), expected)


def test_any_selection_of_counts(counts):
    one = empirical_roc(counts.sel(sensor="lwir", threshold=40, target=1))
    assert one.p_d.item() == counts.detected.sel(sensor="lwir", threshold=40, target=1).mean()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "near"}, "rule must be one of"),
        ({"rule": "iou"}, "needs a table of boxes"),
        ({"distance": 0}, "distance must be above 0"),
        ({"thresholds": []}, "from 1 to 10,000"),
        ({"thresholds": 10**9}, "from 1 to 10,000"),
        ({"thresholds": [1, np.nan]}, "list of numbers"),
        ({"detector": ["log", "cfar"]}, "one detector"),
        ({"detector": FOUND.assign(score=[1, 2, 3, None])}, "have no score"),
    ],
)
def test_bad_arguments(ds, options, message):
    with pytest.raises(ValueError, match=message):
        count_detections(ds, **options)


def test_bad_stacks_and_groups(ds, counts):
    with pytest.raises(ValueError, match="has no targets"):
        count_detections(SCENE.images)
    with pytest.raises(ValueError, match="flipped or thinned"):
        count_detections(ds.isel(x=slice(None, None, 2)), FOUND)
    with pytest.raises(ValueError, match="result of count_detections"):
        empirical_roc(ds)
    with pytest.raises(ValueError, match=r"one of .*target_class"):
        empirical_roc(counts, "weather")
    with pytest.raises(ValueError, match=r"further dimensions.*scale"):
        empirical_roc(counts, atrxr.score(ds).m2)
    with pytest.raises(ValueError, match="time makes no group"):
        empirical_roc(counts, "time")
    with pytest.raises(ValueError, match="sensor twice"):
        empirical_roc(counts, ["sensor", "sensor"])
    with pytest.raises(ValueError, match="bins must be"):
        empirical_roc(counts, bins=2.5)
    with pytest.raises(ValueError, match="a value for each of"):
        empirical_roc(counts, counts.height[:, :3])


def test_p_d_within_a_limit(blank):
    curve = empirical_roc(count_detections(blank, FOUND, distance=4, thresholds=[4, 6]), None)
    np.testing.assert_array_equal(p_d_at(curve, [0.5, 0.4]), [1, np.nan])
    assert p_d_at(curve, 0.01, "false_pixel_rate") == 1
