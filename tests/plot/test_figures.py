import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import atrxr
from atrxr import plot
from atrxr.plot.views import contest, view_of

from ..frames import clutter, discs


@pytest.fixture
def ax():
    ax = Figure().subplots()
    yield ax
    ax.figure.draw_without_rendering()


def corners(collection):
    points = np.concatenate(collection.get_segments())
    return [*points.min(axis=0), *points.max(axis=0)]


def test_a_frame_shows_its_best_region_and_target_where_they_are(ax):
    mask = np.zeros((2, 120, 150), bool)
    mask[0, 20:24, 30:40] = True
    ds = atrxr.open_stack(np.stack([discs([(50, 60)])] * 2), targets=mask)
    assert plot.frame(ds.isel(frame=0, y=slice(10, None)), top=1, ax=ax) is ax
    target, _, best = ax.collections
    assert corners(target) == [29.5, 19.5, 39.5, 23.5]
    assert corners(best) == [56.5, 46.5, 63.5, 53.5]
    assert ax.get_ylim() == (119.5, 9.5)


def test_a_narrow_band_fills_the_gray_scale_despite_stuck_pixels_and_padding(ax):
    image = clutter().astype("u2") + 7000
    image[3, 3], image[4, 4] = 0, 65535
    plot.frame(atrxr.open_stack([image, np.zeros((90, 90), "u2")]).isel(frame=0), top=0, ax=ax)
    low, high = ax.images[0].get_clim()
    assert 7000 <= low < 7060 and 7200 < high < 7400
    assert ax.images[0].get_array().shape == image.shape


def test_map_and_tail_show_the_scored_similarities(ax):
    ds = atrxr.open_stack(clutter(), scales=(3, 5))
    scores = atrxr.score(ds).sel(scale=5).squeeze().compute()
    assert plot.similarity_map(ds, 5, ax=ax).images[0].get_array().max() == scores.v_max
    tail, level = plot.similarity_tail(ds, 5, ax=ax.figure.add_subplot()).lines
    assert len(tail.get_ydata()) == scores.n_regions
    assert 1 - level.get_ydata()[0] / tail.get_ydata()[0] == pytest.approx(scores.m2.item())


@pytest.mark.parametrize("draw", [plot.frame, plot.similarity_map, plot.similarity_tail])
def test_frames_without_data_draw_and_stacks_are_refused(draw, ax):
    assert draw(atrxr.open_stack(np.full((30, 30), np.nan)), ax=ax) is ax
    with pytest.raises(ValueError, match="select one"):
        draw(atrxr.open_stack(np.zeros((2, 30, 30))), ax=ax)


def test_a_long_run_is_thinned_without_losing_its_extremes(ax):
    values = xr.DataArray(
        np.zeros((2, 100_000)), {"sensor": ["$a_$", "b"], "frame": range(100_000)}
    )
    values[0, 777], values[1, 50_000:] = 5, np.nan
    plot.over_time(values, ax=ax)
    assert [len(line.get_xdata()) for line in ax.lines] == [500, 500]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == 5


def test_distribution_and_scale(ax):
    values = xr.DataArray([[1, 10], [2, 20], [3, np.nan]], {"frame": range(3), "scale": [5, 3]})
    assert plot.against_scale(values, ax=ax).lines[0].get_xydata().tolist() == [[3, 15], [5, 2]]
    steps = plot.distribution(values, ax=ax.figure.add_subplot()).patches
    assert [step.get_data().values.sum() for step in steps] == [3, 2]


def test_a_sensors_name_is_not_typeset_in_a_roc(tmp_path):
    grid = atrxr.roc.sweep(l={"$a_$": 3, "b": 4}, p_f=[0.01, 0.1])
    ax = plot.roc_curves(grid, ax=Figure().subplots())
    ax.figure.savefig(tmp_path / "roc.png")
    assert ax.get_legend_handles_labels()[1] == [r"\$a_\$", "b"]


@pytest.mark.parametrize(("scale", "margin"), [(3, 0), (5, 0), (3, 11)])
def test_the_likely_target_and_its_rivals_are_where_the_spots_are(scale, margin):
    y, x = np.mgrid[:90, :131]
    spots = {(60, 101): 100, (30, 40): 70, (62, 35): 20}
    image = sum(top * np.exp(-((y - a) ** 2 + (x - b) ** 2) / 12) for (a, b), top in spots.items())
    image[:margin] = image[:, :margin] = np.nan
    found = contest(view_of(image, scale, False, 1.0))
    np.testing.assert_allclose(found, [*spots][:2], atol=1.6)
