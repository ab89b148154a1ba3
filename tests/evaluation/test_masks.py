import imagecodecs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import ndimage, special

import atrxr
from atrxr.evaluation import crests
from atrxr.evaluation.masks import mask_outcomes
from atrxr.evaluation.outcomes import KINDS
from atrxr.evaluation.thresholds import Choice

from ..clusters import in_process


def scene(seed=0, frames=6, shape=(40, 50)):
    """True masks, and probabilities that are near them. Some frames of each are empty."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.normal(size=(2, frames, *shape)), (0, 0, 1.2, 1.2)) / 0.235
    truth, logits = fields[0] > 2.2, 3 * (0.9 * fields[0] + 0.45 * fields[1] - 2.1)
    truth[[1, 2]], logits[[2, 3]] = False, -9
    return truth, special.expit(logits)


def stack(truth):
    images = np.random.default_rng(0).integers(90, 110, truth.shape, "uint8")
    return atrxr.open_stack(images, targets=truth)


def evaluate(ds, detector, **options):
    return atrxr.evaluate(ds, detector, resamples=0, **options)


def four_numbers(result):
    return [result[name].item() for name in ("p_d", "false_pixel_rate", "pixel_iou", "niou")]


def peers(truth, probabilities, threshold=0.5, distance=3):
    peer = pytest.importorskip(
        "py_irstd_metrics", reason="needs `pip install --no-deps pyirstdmetrics`, which pins numpy"
    )
    handlers = {n: peer.IoUHandler(sample_based=n == "niou") for n in ("iou", "niou")}
    pixels = peer.CMMetrics(threshold=np.float64(threshold), metric_handlers=handlers)
    blobs = peer.ProbabilityDetectionAndFalseAlarmRate(distance_threshold=distance)
    blobs.thresholds = np.array([threshold])
    for mask, plane in zip(truth, probabilities, strict=True):
        pixels.update(plane, mask)
        blobs.update(plane, mask)
    numbers = *blobs.get().values(), *(each["binary"] for each in pixels.get().values())
    return pytest.approx([each.item() for each in numbers], abs=1e-12)


def saved(folder, planes, numbers):
    folder.mkdir()
    for number in numbers:
        imagecodecs.imwrite(folder / f"f{number}.png", planes[number])
    return folder


@pytest.mark.parametrize("seed", range(12))
def test_the_four_numbers_equal_those_of_pyirstdmetrics(seed):
    truth, soft = scene(seed)
    eight = (soft * 255).round().astype("uint8")
    given, meant = [(soft, soft), (eight, eight / 255), (soft.astype("f4"),) * 2][seed % 3]
    threshold, distance = [0.5, 0.2, None, 0.9][seed % 4], [3, 1.5, 6][seed // 4]
    result = evaluate(stack(truth), given, threshold=threshold, distance=distance)
    assert threshold in (None, result.threshold.item())
    assert four_numbers(result) == peers(truth, meant, result.threshold.item(), distance)


@pytest.mark.parametrize("threshold", [None, 0.5])
def test_masks_mean_the_same_however_they_are_stored(threshold):
    truth, soft = scene()
    ds, masks = stack(truth), soft > 0.5
    mixed = masks * np.uint8([1, 255] * 3)[:, None, None]
    first = evaluate(ds, masks, threshold=threshold)
    assert four_numbers(first) == peers(truth, masks * 1.0)
    for given in masks * np.uint8(255), masks * np.float32(1), masks * np.uint8(38), mixed:
        xr.testing.assert_equal(evaluate(ds, given, threshold=threshold), first)
    assert four_numbers(evaluate(ds, masks * np.uint8(255), threshold=127)) == four_numbers(first)


def test_a_false_alarm_on_a_hot_pixel_counts():
    truth, soft = scene()
    images = np.random.default_rng(0).integers(98, 102, truth.shape, "uint8")
    images[:, 20, 20], soft[:, 20, 20] = 255, 1
    ds = atrxr.open_stack(images, targets=truth)
    assert atrxr.score(ds, "n_defects").n_defects.any()
    assert four_numbers(evaluate(ds, soft, threshold=0.5)) == peers(truth, soft)


def test_frames_that_the_probe_skips_decide_what_values_mean():
    truth, soft = scene(frames=40)
    eight = (soft * 255).astype("uint8") * (np.arange(40) == 4)[:, None, None]
    for threshold in 0.5, None:
        result = evaluate(stack(truth), eight, threshold=threshold)
        assert result.gives.item() == "probability" and result.hits.sum() > 0
        assert four_numbers(result) == peers(truth, eight / 255, result.threshold.item())


def test_the_chosen_threshold_is_the_best_of_all():
    truth, soft = scene(frames=20)
    ds, eight = stack(truth), (soft * 255).astype("uint8")
    counts = atrxr.detect.count_detections(ds, eight, thresholds=np.arange(256)).compute()
    hits, false = counts.detected.sum(["frame", "target"]), counts.false_alarms.sum("frame")
    best = (2 * hits / (hits + false + counts.present.sum())).max()
    assert evaluate(ds, eight).f1.item() == pytest.approx(best)
    limited = evaluate(ds, eight, false_alarms=0.25)
    assert limited.false_alarms.sum() <= 5 and limited.hits.sum() == hits.where(false <= 5).max()


@pytest.mark.parametrize("rule", ["centroid", "peak"])
def test_reference_detectors_count_as_in_count_detections(rule):
    made = atrxr.demo.scene(frames=5, shape=(64, 80))
    ds = atrxr.open_stack(made.images, targets=made.boxes)
    result = evaluate(ds, ["top_hat", "log"], rule=rule, k=1, false_alarms=2)
    for name in result.detector.values:
        for sensor in ds.sensor.values:
            own = result.sel(detector=name, sensor=sensor)
            options = {"thresholds": [own.threshold.item()], "rule": rule, "k": 1}
            counts = atrxr.detect.count_detections(ds.sel(sensor=[sensor]), name, **options)
            counts = counts.isel(sensor=0, threshold=0).compute()
            assert np.array_equal(own.found, counts.detected) and own.found.any()
            for each in "false_alarms", "false_pixels", "pixels":
                assert np.array_equal(own[each], counts[each])
    wrong = result.misses + result.false_alarms
    np.testing.assert_allclose(result.error, wrong / (wrong + result.hits).clip(1))


@pytest.mark.parametrize("options", [{}, {"threshold": 0.5}, {"false_alarms": 0.5}])
def test_a_function_runs_once_on_each_frame(options, monkeypatch):
    truth, soft = scene(frames=30)
    ds, calls = atrxr.open_stack(soft, targets=truth, keep_defects=True), []

    def network(frame):
        calls.append(1)
        return frame

    result = evaluate(ds, network, **options)
    assert len(calls) == 30
    assert four_numbers(result) == peers(truth, soft, result.threshold.item())
    monkeypatch.setattr(crests, "MOST_IN_A_FRAME", 3)
    xr.testing.assert_equal(evaluate(ds, network, **options), result)


def test_logits_are_searched_but_not_cut_like_probabilities():
    truth, soft = scene()
    ds, logits = stack(truth), special.logit(soft)
    with pytest.raises(ValueError, match="like logits"):
        evaluate(ds, logits, threshold=0.5)
    assert four_numbers(evaluate(ds, logits, threshold=0)) == peers(truth, soft)
    result = evaluate(ds, logits)
    assert result.f1.item() == pytest.approx(evaluate(ds, soft).f1.item(), abs=0.03)
    assert ((result.error >= 0) & (result.error <= 1)).all()


def test_class_numbers_and_missing_values_are_refused():
    truth, soft = scene()
    with pytest.raises(ValueError, match="threshold=0"):
        evaluate(stack(truth), np.digitize(soft, [0.5, 0.9]).astype("uint8"), threshold=0.5)
    soft[4] = np.nan
    with pytest.raises(ValueError, match="NaN throughout a frame"):
        evaluate(stack(truth), soft)


def test_each_blob_is_a_detection_of_its_kind():
    labels = pd.DataFrame({"x": [10, 30, 10], "y": [10, 10, 30], "w": [3, 12, 4], "h": [3, 12, 4]})
    ds = atrxr.open_stack(np.zeros((48, 64), "uint8"), targets=labels.assign(iscrowd=[0, 0, 1]))
    soft = np.zeros((48, 64))
    soft[10, 10:12], soft[12, 11], soft[10, 30], soft[31, 11], soft[40:42, 50:53] = (
        0.9, 0.8, 0.7, 0.65, 0.6,
    )  # fmt: skip
    result = evaluate(ds.isel(x=slice(5, None)), soft[:, 5:], threshold=0.5)
    kinds = [KINDS[kind] for kind in result.detection_kind.values]
    assert kinds == ["hit", "duplicate", "badly_placed", "ignored", "background"]
    box = [result[f"detection_{side}"][-1] for side in ("top", "left", "height", "width")]
    assert box == [40, 50, 2, 3]
    names = "false_alarms", "false_pixels", "intersection", "union"
    assert [result[name].item() for name in names] == [3, 8, 4, 9 + 144 + 6]
    assert result.error.item() == pytest.approx((2 - 0.9 + 2.1) / (2 + 2.1))


def test_a_folder_need_cover_only_the_frames_that_were_run(tmp_path):
    truth, soft = scene()
    masks, some = (soft > 0.5) * np.uint8(255), [0, 3, 5]
    images = saved(tmp_path / "images", stack(truth).image.values[0], range(6))
    labels = saved(tmp_path / "labels", truth * np.uint8(255), range(6))
    ds, few = atrxr.open_stack(images, targets=labels), saved(tmp_path / "few", masks, some)
    with pytest.raises(ValueError, match="none named like"):
        evaluate(ds, few)
    for given in few, masks, masks[some]:
        result = evaluate(ds, given, frames=some)
        assert four_numbers(result) == peers(truth[some], soft[some])
        assert np.flatnonzero(result.pixels.notnull()).tolist() == some
    atrxr.write(result, tmp_path / "result.zarr")
    assert xr.open_zarr(tmp_path / "result.zarr").union.equals(result.union)


def test_no_data_counts_for_nothing():
    truth, soft = scene()
    images = np.ones(truth.shape, "float32")
    images[:, :, 30:], images[5], truth[:, :, 29:] = np.nan, np.nan, False
    result = evaluate(atrxr.open_stack(images, targets=truth), soft, threshold=0.5)
    assert four_numbers(result) == peers(truth[:5, :, :30], soft[:5, :, :30])
    assert result.hits[0, 5].isnull()


def test_swept_dimensions_are_runs():
    truth, soft = scene()
    ds = atrxr.open_stack(soft, targets=truth, keep_defects=True)
    gain = xr.DataArray([1, 0.6], {"gain": [1, 0.6]})
    swept = ds.assign(image=(ds.image * gain).transpose("sensor", "frame", "gain", ...))
    was_run, settings = np.ones((1, 6), bool), (Choice(0.5), "centroid", 3, 1)
    for detector in (lambda frame: frame), swept.image:
        result = mask_outcomes(swept, was_run, {"own": detector}, {}, *settings)
        for each in gain.values:
            alone = evaluate(ds, soft * each, threshold=0.5)
            for name in "found", "false_alarms", "union":
                assert np.array_equal(result[name].sel(gain=each), alone[name])


def test_a_cluster_gives_the_same():
    truth, soft = scene(frames=20)
    ds = atrxr.open_stack(soft, targets=truth).chunk(frame=7)
    expected = evaluate(ds, np.sqrt)
    with in_process(n_workers=1, threads_per_worker=1):
        xr.testing.assert_equal(evaluate(ds, np.sqrt), expected)


def test_the_roc_goes_below_the_chosen_threshold():
    truth, soft = scene(frames=8)
    result = evaluate(stack(truth), soft)
    for frames in slice(None), slice(4, None):
        curve = atrxr.evaluation.summarize(result.isel(frame=frames), resamples=0).squeeze()
        lower = curve.isel(roc_point=(curve.roc_threshold < result.threshold.item()).values)
        assert lower.sizes["roc_point"] > 2
        for at in 0, -1:
            point = lower.isel(roc_point=at)
            own = evaluate(stack(truth[frames]), soft[frames], threshold=point.roc_threshold.item())
            assert point.roc_p_d == own.p_d.item()
            assert point.roc_false_alarms_per_frame == own.false_alarms_per_frame.item()


def test_without_a_false_pixel_fa_is_bounded_by_a_few_blobs():
    truth = np.zeros((40, 40, 50), bool)
    truth[:, 9:12, 9:12] = True
    result = atrxr.evaluate(stack(truth), truth, clip="frame", resamples=50)
    assert result.false_pixel_rate == 0
    assert 3 * 9 < result.false_pixel_rate_high * truth.size < 5 * 9
