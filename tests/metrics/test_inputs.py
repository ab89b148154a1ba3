"""Choosing metrics, and giving them labels, candidates and parameters."""

import dask
import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray as xr

import atrxr
from atrxr.metrics import METRICS

from .. import reference
from ..frames import clutter, discs
from .helpers import F, L, T, assert_same, scores, stack, value


def test_all_means_what_the_inputs_allow_and_is_lazy_and_labelled():
    with dask.config.set(scheduler=lambda *a, **k: pytest.fail("computed")):
        bare = atrxr.score(atrxr.open_stack(F), "all")
    ds = atrxr.open_stack(F, targets=T)
    full = atrxr.score(ds, "all")
    assert "gray_std" in bare and "tir" not in bare and len(full) > 60
    extra = {"line_gradient", "pixel_distance_error", "scr_gain", "background_suppression"}
    assert set(METRICS) - set(full) == extra
    assert set(atrxr.score(ds, "all", lines=T, predicted=T, filtered=F)) == set(METRICS)
    for name, variable in full.items():
        assert all(variable.attrs[key] for key in ("long_name", "units", "higher_is", "reference"))
        assert variable.dims == ("sensor", "frame", *METRICS[name].dims)
    assert list(atrxr.score(atrxr.open_stack(F), ["contrast", "m2"])) == [
        "cooccurrence_spread",
        "m2",
    ]


def test_a_metric_without_a_scale_never_segments(monkeypatch):
    monkeypatch.setattr("atrxr.core.frame.split", lambda *_: pytest.fail("segmented"))
    assert scores(stack(F, T), ["gray", "edge", "contrast", "standard", "size"])["tir"] > 0


def test_labels_give_the_tail_metrics_of_a_users_segmentation():
    image = clutter()
    ds = stack(image, scales=(3, 5))
    names = ["m1", "m2", "m3", "region", "line"]
    assert_same(scores(ds, names, labels=atrxr.segment(ds)), scores(ds, names), rtol=0)
    coarse = scores(ds, names, labels=reference.segment(image, 5) * 3.0)
    assert_same(coarse, scores(stack(image, scales=5), names), rtol=1e-9)
    top = atrxr.regions(stack(F), 4, labels=L * 10).squeeze()
    np.testing.assert_array_equal(np.sort(top.label), [10, 20, 30, np.nan])
    assert top.area[top.label.values == 30] == 12
    assert np.isnan(atrxr.similarity_cdf(stack(F), labels=0 * L)).all()


def test_maps_are_matched_by_name_and_read_from_files(tmp_path):
    ds = atrxr.open_stack({"a": np.stack([F, F.T]), "b": np.stack([F, F])}, scales=3)
    given = xr.DataArray([L, L.T], coords={"frame": [1, 0]}, dims=("frame", "x", "y"))
    found = atrxr.score(ds, "region_uniformity", labels=given).region_uniformity
    np.testing.assert_allclose(found.sel(sensor="a"), 0.941949, rtol=1e-6)
    tifffile.imwrite(tmp_path / "labels.tif", L.astype("u2"))
    one = ds.sel(sensor=["b"]).isel(frame=[0])
    found = scores(one, "region_uniformity", labels=tmp_path / "labels.tif")
    assert found["region_uniformity"] == pytest.approx(0.941949)


def test_the_default_candidates_are_the_top_regions():
    ds = stack(discs([(20, 21), (80, 90), (50, 120)]), [(17, 18, 7, 7), (100, 10, 5, 5)], (3, 5))
    found = scores(ds, "classification", top=3)
    assert found["candidate_detection_probability"][0] == 0.5
    assert found["false_target_count"][0] == 2
    top = atrxr.regions(ds, top=3)
    for candidates in top, top.to_dataframe():
        assert_same(scores(ds, "classification", candidates=candidates), found, rtol=0)
    swept = atrxr.score(ds, "false_target_count", top=[3, 10]).false_target_count
    assert swept.sel(scale=3, top=3) == 2 < swept.sel(scale=3, top=10)


def test_candidates_follow_their_frames_through_a_selection():
    ds = atrxr.open_stack(np.stack([F] * 3), targets=np.stack([T] * 3), scales=3)
    table = pd.DataFrame({"frame": [2, 0, 2], "row": [5, 1, 11], "col": [6, 1, 3], "score": 1})
    assert scores(ds, "false_target_count", candidates=table)["false_target_count"].tolist() == [
        1,
        0,
        1,
    ]
    part = ds.isel(frame=[2, 1], y=slice(9, None, -1), x=slice(2, None))
    found = scores(part, "candidate_precision", candidates=table)
    np.testing.assert_array_equal(found["candidate_precision"], [1, np.nan])
    with pytest.raises(ValueError, match="must say which frame"):
        atrxr.score(ds, "false_target_count", candidates=[(1, 2, 3)])


def test_targets_keep_their_slots_through_a_selection():
    mask = T.copy()
    mask[0, :2] = True
    ds = stack(F, mask)
    for part, areas in (
        (ds, [2, 12]),
        (ds.isel(target=1), [12]),
        (ds.isel(y=slice(6, None)), [np.nan, 6]),
    ):
        np.testing.assert_array_equal(scores(part, "pixels_on_target")["pixels_on_target"], areas)


def test_a_sequence_becomes_a_dimension():
    found = atrxr.score(stack(F, T), "doyle_contrast", doyle_contrast_k=[0, 1]).doyle_contrast
    assert set(found.dims) == {"sensor", "frame", "target", "doyle_contrast_k"}
    assert found.sel(doyle_contrast_k=1) == value("doyle_contrast", F, T)


@pytest.mark.parametrize(
    ("metrics", "options", "message"),
    [
        ("tir", {}, "tir needs targets: open the stack with targets="),
        ("size", {}, "size needs targets"),
        ("line_gradient", {}, "needs lines: pass lines="),
        ("gray_entorpy", {}, "did you mean 'gray_entropy'"),
        (["all", "TBIR"], {}, "did you mean 'tbir'"),
        ([], {}, "metrics is empty"),
        ("snr_in", {"snr_in_hole": (4, 4)}, "snr_in_hole must be odd"),
        ("snr_in", {"snr_in_hole": 33}, "must lie inside snr_in_window"),
        ("snr_in", {"snr_in_window": None}, "snr_in_window must be a side"),
        ("conspicuousness", {"conspicuousness_q": [1, 0]}, "conspicuousness_q must be above 0"),
        ("cooccurrence_spread", {"cooccurrence_spread_angle": 30}, "one of 0, 45, 90, 135"),
        ("m2", {"labels": L[1:]}, r"labels has shape \(11, 12\)"),
        ("m2", {"labels": L / 2}, "must be whole numbers"),
        ("m2", {"labels": L.astype(str)}, "labels must be numbers"),
        ("m2", {"candidates": [1, 2]}, "rows of"),
        ("m2", {"candidates": {"row": [1], "col": [1]}}, "has no score"),
        (
            "m2",
            {"candidates": {"row": [1], "col": [1], "score": [1], "sensor": ["x"]}},
            "no candidate",
        ),
        ("edge_label_entropy", {"probability": F}, "between 0 and 1"),
    ],
)
def test_bad_requests_are_named(metrics, options, message):
    with pytest.raises(ValueError, match=message):
        scores(stack(F), metrics, **options)


def test_a_cell_below_one_pixel_is_refused():
    with pytest.raises(ValueError, match=r"cell must be a side or \(height, width\), from 1"):
        atrxr.score(stack(F, T), "size", cell=(0.5, 2))


def test_a_metric_without_a_table_names_those_with_one():
    with pytest.raises(ValueError, match=r"no metric with a table; those are .*region_contrast"):
        atrxr.metric_table(stack(F), "gray_std")
