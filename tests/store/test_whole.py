import dask
import pytest
import xarray as xr

import atrxr
from atrxr.store import check_whole, open_finished

from .helpers import results
from .test_resume import interrupt

VIEWS = [
    lambda ds: ds,
    lambda ds: ds.isel(frame=slice(5, 60)),
    lambda ds: ds.value,
    lambda ds: ds.compute(),
    lambda ds: (ds.value * 2).drop_attrs(),
]


@pytest.mark.parametrize("chunks", [{}, None])
def test_nothing_made_of_an_unfinished_store_is_taken(tmp_path, chunks):
    with dask.config.set(scheduler="sync"):
        interrupt(path := tmp_path / "part.zarr")
    for view in VIEWS if chunks == {} else VIEWS[:-1]:
        with pytest.raises(ValueError, match=r"part\.zarr is unfinished"):
            atrxr.write(view(xr.open_zarr(path, chunks=chunks)), tmp_path / "copy")
    assert not (tmp_path / "copy").exists()
    with pytest.raises(ValueError, match="unfinished"):
        open_finished(path)
    atrxr.write(results(), path)
    for view in VIEWS:
        check_whole(view(xr.open_zarr(path, chunks=chunks)))
    xr.testing.assert_equal(open_finished(path), results())


def test_the_frames_of_an_unfinished_store_are_not_scored_into_another(tmp_path):
    with dask.config.set(scheduler="sync"):
        interrupt(path := tmp_path / "part", lambda ds: ds.value.drop_vars("source").rename("v"))
    stack = atrxr.open_stack(path, dims=["frame", "y", "x"])
    with pytest.raises(ValueError, match="part is unfinished"):
        atrxr.write(stack.image.mean("x"), tmp_path / "copy")
