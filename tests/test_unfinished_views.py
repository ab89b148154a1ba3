"""Nothing that ranks, sums or copies takes part of a run for all of it."""

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import atrxr
from atrxr import plot


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    def fail_late(block):
        if block.max() >= 128:
            raise OSError("the disk has gone")
        return block

    values = xr.DataArray(np.arange(192.0).reshape(1, -1, 1), dims=("sensor", "frame", "scale"))
    values = values.assign_coords(sensor=["a"], frame=range(192), scale=[3]).chunk(frame=64)
    values = values.copy(data=values.data.map_blocks(fail_late, meta=values.data._meta))
    path = tmp_path_factory.mktemp("stopped") / "s.zarr"
    with pytest.raises(OSError, match="gone"):
        atrxr.write(xr.Dataset({"m2": values.assign_attrs(higher_is="easier")}), path)
    return path


VARIABLES = {
    "variable": lambda path: xr.open_zarr(path).m2,
    "slice": lambda path: xr.open_zarr(path, chunks=None).m2.isel(frame=slice(100, None)),
    "loaded": lambda path: xr.open_zarr(path).m2.compute(),
    "arithmetic": lambda path: (xr.open_zarr(path).m2 * 2).drop_attrs(),
}
VIEWS = {"path": str, "dataset": xr.open_zarr, **VARIABLES}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_choosing_and_exporting_are_refused(store, view, tmp_path):
    for choose in atrxr.hardest, atrxr.easiest, atrxr.balanced:
        with pytest.raises(ValueError, match="unfinished"):
            choose(view(store), 3)
    with pytest.raises(ValueError, match="unfinished"):
        atrxr.export(view(store), tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("view", VARIABLES.values(), ids=VARIABLES)
@pytest.mark.parametrize("draw", [plot.over_time, plot.distribution, plot.against_scale])
def test_plots_are_refused(store, view, draw):
    with pytest.raises(ValueError, match="unfinished"):
        draw(view(store), ax=Figure().subplots())


@pytest.mark.parametrize("view", ["path", "dataset", "slice"])
def test_the_report_says_so_and_ranks_nothing(store, view, tmp_path):
    scores = VIEWS[view](store)
    atrxr.report(scores, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "(unfinished)</h1>" in page and "Hardest" not in page
    with pytest.raises(ValueError, match="unfinished"):
        atrxr.hardest(scores)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u8"])
@pytest.mark.parametrize("higher_is", ["easier", "harder"])
def test_counts_rank_as_their_floats_do(dtype, higher_is):
    values = np.random.default_rng(0).permutation(100)[None] - 128 * (dtype == "i1")
    coords = {"sensor": ["a"], "frame": range(100)}
    floats = xr.DataArray(values * 1.0, coords, name="n", attrs={"higher_is": higher_is})
    for choose in atrxr.hardest, atrxr.easiest, atrxr.balanced:
        got, expected = (choose(each, 10, gap=1) for each in (floats.astype(dtype), floats))
        assert got.frame.values.tolist() == expected.frame.values.tolist()
    ax = plot.distribution(floats.astype(dtype), bins=4, ax=Figure().subplots())
    assert ax.patches[0].get_data().values.tolist() == [25] * 4
