import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings

import atrxr
from atrxr.core import frame as frame_module

from . import reference
from .frames import clutter, discs, frames

TAIL = ["m1", "m2", "m3", "v_max", "n_regions"]


def stack(*images, scales=3, **options):
    return atrxr.open_stack([image[None] for image in images], scales=scales, **options)


def values(ds, **options):
    return atrxr.score(ds, TAIL, **options).to_dataarray().squeeze().values


def test_scores_follow_the_formulas():
    image = clutter()
    v = np.sort(reference.similarity(image, 3, 255))[::-1]
    v_p = np.percentile(v, 95)
    alpha = 1 / np.arange(1, (v > v_p).sum() + 1)
    m3 = alpha @ (v[v > v_p] - v_p) / alpha.sum()
    expected = [1 / (v > v[0] / 2).sum(), 1 - v_p / v[0], m3, v[0], v.size]
    np.testing.assert_allclose(values(stack(image)), expected, rtol=1e-4)
    other = values(stack(image), m1_threshold=(v[6] + v[7]) / 2, m3_weights=[2, 1])
    np.testing.assert_allclose(other[[0, 2]], [1 / 7, 2 * v[0] + v[1] - 3 * v_p], rtol=1e-4)
    assert np.isnan(values(stack(image), m1_threshold=2)[0])
    cdf = atrxr.similarity_cdf(stack(image)).squeeze()
    np.testing.assert_allclose(cdf, (v[:, None] <= cdf.v.values).mean(axis=0), atol=2 / v.size)


def test_results_are_lazy_and_labelled():
    ds = atrxr.open_stack({"a": clutter()[None], "b": clutter(1)[None]})
    with dask.config.set(scheduler=lambda *a, **k: pytest.fail("computed")):
        scores, labels, top = atrxr.score(ds), atrxr.segment(ds), atrxr.regions(ds, top=4)
    assert set(TAIL) <= set(scores)
    for variable in scores.values():
        by_scale = variable.name != "n_defects"
        assert variable.dims == ("sensor", "frame", *["scale"] * by_scale)
        assert all(variable.attrs[key] for key in ("long_name", "units", "higher_is", "reference"))
    assert (labels.dims, labels.dtype) == (("sensor", "frame", "scale", "y", "x"), np.int32)
    assert top.similarity.dims == ("sensor", "frame", "scale", "rank")
    assert {"source", "source_frame", "time"} <= set(scores.coords)


def test_parameters_become_dimensions_at_no_second_segmentation(monkeypatch):
    calls, split = [], frame_module.split
    monkeypatch.setattr(frame_module, "split", lambda *a: calls.append(1) or split(*a))
    ds = stack(clutter(), scales=(3, 5))
    scores = atrxr.score(ds, p=[90, 99], z=[0.3, 0.5, 0.9], edge_sigma=[1, 2]).compute()
    assert len(calls) == 2
    assert scores.m1.dims[3:] == ("z", "edge_sigma")
    assert scores.m2.dims[3:] == ("p", "edge_sigma")
    assert scores.n_regions.dims[3:] == ()
    alone = atrxr.score(ds, p=99, z=0.3, edge_sigma=2)
    xr.testing.assert_equal(scores.sel(p=99, z=0.3, edge_sigma=2, drop=True), alone)


def test_a_dataarray_parameter_broadcasts_by_its_own_dimensions():
    ds = atrxr.open_stack({"a": clutter()[None], "b": clutter(1)[None]}, scales=(3, 5))
    p = xr.DataArray([[80, 90], [95, 99]], coords={"case": ["x", "y"], "sensor": ["b", "a"]})
    m2, swept = atrxr.score(ds, "m2", p=p).m2, atrxr.score(ds, "m2", p=[80, 90, 95, 99]).m2
    assert m2.dims == ("sensor", "frame", "scale", "case")
    assert m2.case.values.tolist() == ["x", "y"]
    np.testing.assert_array_equal(m2.sel(sensor="a", case="y"), swept.sel(sensor="a", p=99))
    by_scale = xr.DataArray([80, 99], coords={"scale": [5, 3]})
    m2 = atrxr.score(ds, "m2", p=by_scale).m2
    np.testing.assert_array_equal(m2.sel(scale=5), swept.sel(scale=5, p=80))


@settings(max_examples=15)
@given(frames(["u1"]))
def test_gain_and_offset_change_neither_labels_nor_m1_and_m2(image):
    plain, scaled = stack(image), stack(image.astype("u2") * 4 + 1000)
    np.testing.assert_array_equal(atrxr.segment(plain), atrxr.segment(scaled))
    np.testing.assert_allclose(values(plain)[:2], values(scaled)[:2], rtol=1e-9)


@pytest.mark.parametrize("scheduler", ["synchronous", "threads", "processes"])
def test_chunks_and_scheduler_do_not_matter(scheduler):
    ds = atrxr.open_stack(np.stack([clutter(seed) for seed in range(7)]))
    expected = atrxr.score(ds.compute()).compute()
    found = atrxr.score(ds.chunk(frame=(1, 4, 2), y=20, x=33)).compute(scheduler=scheduler)
    xr.testing.assert_equal(found, expected)


@pytest.mark.parametrize("k", [1, 3, 6])
def test_discs_on_a_flat_field_are_the_top_regions(k):
    centres = [(20, 21), (22, 75), (30, 125), (80, 30), (95, 77), (85, 130)][:k]
    ds = stack(discs(centres))
    top = atrxr.regions(ds, top=k).squeeze(["sensor", "frame", "scale"])
    assert sorted(zip(top.row.values, top.col.values, strict=True)) == sorted(centres)
    assert (top.area == 37).all()
    assert values(ds, z=0.9)[0] == 1 / k


def test_a_field_full_of_discs_is_far_harder_than_one():
    crowd = [(y, x) for y in range(10, 115, 20) for x in range(10, 145, 20)]
    assert values(stack(discs(crowd)))[1] < 0.1 < 0.9 < values(stack(discs(crowd[9:10])))[1]


@pytest.mark.parametrize(
    "image",
    [
        np.full((30, 40), 7, "u1"),
        np.full((30, 40), 0.1),
        np.full((30, 40), np.nan),
        clutter(shape=(9, 9)),
    ],
)
def test_frames_with_nothing_to_compare_score_nan(image):
    assert np.isnan(values(stack(image))[:3]).all()


def test_a_frame_scores_the_same_alone_as_among_other_sizes_types_and_sensors():
    small, large, warm = clutter(1, (30, 41)), clutter(2, (50, 60)), clutter(3, (44, 70), "f4")
    ds = atrxr.open_stack({"a": [small[None], large[None]], "b": warm[None]}, scales=3)
    scores = values(ds)
    for index, image in {(0, 0): small, (0, 1): large, (1, 0): warm}.items():
        np.testing.assert_array_equal(scores[:, *index], values(stack(image)))
    assert np.isnan(scores[:, 1, 1]).all()
    labels = atrxr.segment(ds).values[0, 0, 0]
    np.testing.assert_array_equal(labels, np.pad(reference.segment(small, 3), ((0, 20), (0, 29))))


@pytest.mark.parametrize("rows", [slice(5, 45), slice(None, None, -1), slice(None, None, 2)])
def test_selection_and_cropping_keep_padding_out(rows):
    small = clutter(1, (30, 41))
    ds = stack(small, clutter(2, (51, 60)), scales=(3, 5))
    cut = ds.isel(sensor=0, frame=0, y=rows, x=slice(3, None)).sel(scale=3)
    np.testing.assert_array_equal(values(cut), values(stack(small[rows, 3:])))
    assert atrxr.score(cut).source.dims == ("sensor", "frame")


def test_maps_of_a_padded_frame_follow_a_flip_of_the_stack():
    small = clutter(1, (30, 41))
    ds = stack(small, clutter(2, (51, 60)), scales=(3, 5)).isel(y=slice(None, None, -1))
    alone = atrxr.segment(stack(small[::-1], scales=(3, 5)))
    among = atrxr.segment(ds).values[0, 0, :, -30:, :41]
    np.testing.assert_array_equal(among, alone.values[0, 0])


def test_regions_are_placed_in_the_stacks_coordinates_and_missing_ranks_are_nan():
    ds = stack(discs([(50, 60)])).isel(y=slice(40, 62), x=slice(50, 72))
    top = atrxr.regions(ds, top=200).squeeze().compute()
    assert (top.row[0], top.col[0]) == (50, 60)
    assert atrxr.segment(ds).sel(y=50, x=60).values == top.label[0].values
    assert top.similarity.count() == values(ds)[-1]
    np.testing.assert_allclose(top.similarity, np.hypot(top.contrast, top.edge))


@pytest.mark.parametrize("top", [1, 2, 3, 7])
def test_a_short_list_of_regions_is_the_head_of_the_whole_one_despite_ties(top):
    ds = stack(discs([(22, 22), (22, 94), (94, 22), (94, 94)]))
    whole = atrxr.regions(ds, top=2000).squeeze().compute()
    assert whole.similarity[0] == whole.similarity[3] and whole.similarity[-1].isnull()
    assert (np.diff(whole.label[:4]) > 0).all()
    np.testing.assert_array_equal(
        atrxr.regions(ds, top=top).label.values.ravel(), whole.label[:top]
    )


def test_arithmetic_on_the_stack_is_not_cast_away():
    ds = stack(clutter())
    changed = ds.assign(image=(ds.image * 0.37 + 300).where(ds.x > 9))
    expected = values(stack(clutter()[:, 10:] * 0.37 + 300, gray_range=255))
    np.testing.assert_allclose(values(changed)[-1], expected[-1], rtol=0.1)
    assert not atrxr.segment(changed).values[..., :10].any()


def test_nested_regions_lie_inside_coarser_ones_in_any_order_of_scales():
    labels = atrxr.segment(stack(clutter(), scales=(3, 9, 5)), nested=True).squeeze().compute()
    for fine, coarse in (3, 5), (5, 9):
        pairs = np.unique(labels.sel(scale=[fine, coarse]).values.reshape(2, -1), axis=1)
        assert pairs.shape[1] == labels.sel(scale=fine).max()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 101}, "p must lie between 0 and 100"),
        ({"z": [0.5, np.nan]}, "z must lie between 0 and 1"),
        ({"p": []}, "p must be a number"),
        ({"metrics": "v_mx"}, "did you mean 'v_max'"),
        ({"m1_treshold": 1}, "did you mean m1_threshold"),
        ({"m3_weights": [1, 2]}, "m3_weights must be a list of numbers that never rise"),
        ({"p": xr.DataArray([90], coords={"sensor": ["other"]})}, "p needs a value for each"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        atrxr.score(stack(clutter()), **options)


def test_a_scale_too_large_for_every_frame_is_refused():
    with pytest.raises(ValueError, match="scale 25 is too large for every frame"):
        atrxr.score(stack(clutter(), scales=(3, 25)))
