"""`write` keeps a store's values only while its inputs are the same."""

import os

import dask
import dask.array as da
import h5py
import numpy as np
import pytest
import xarray as xr
import zarr

import atrxr
from atrxr.store import describe, filling

from .helpers import FullDisk, assert_holds, contents, results

MEMORY = {}
GAIN = 1


def save(seed):
    """Write the same frames in each format, in place where the file exists."""
    frames = np.random.default_rng(seed).integers(0, 200, (4, 16, 20), dtype="u1")
    ds = xr.Dataset({"v": (("time", "y", "x"), frames)})
    for store in "in.zarr", MEMORY:
        ds.to_zarr(store, mode="r+" if seed else "w", consolidated=False)
    ds.to_netcdf("new.nc")
    os.replace("new.nc", "in.nc")
    np.save("in.npy", frames)


def load_own_file():
    return np.load("in.npy")


def delayed(function, *arguments):
    return da.from_delayed(dask.delayed(function, pure=True)(*arguments), (4, 16, 20), "u1")


PROVABLE = {
    "zarr by xarray": lambda: xr.open_zarr("in.zarr", consolidated=False).v,
    "zarr by dask": lambda: da.from_zarr("in.zarr/v"),
    "zarr array": lambda: zarr.open_array("in.zarr/v", mode="r"),
    "zarr by path": lambda: "in.zarr",
    "netcdf by xarray": lambda: xr.open_dataset("in.nc", chunks={}).v,
    "memmap": lambda: np.load("in.npy", mmap_mode="r"),
    "memmap by dask": lambda: da.from_array(np.load("in.npy", mmap_mode="r")),
    "backend": lambda: xr.open_dataset("in.npy", engine="atrxr", chunks={}).image,
    "hdf5": lambda: da.from_array(h5py.File("in.nc")["v"], name="frames"),
}
OPAQUE = {
    "memory": lambda: da.from_zarr(zarr.open_array(MEMORY, path="v", mode="r"), name="frames"),
    "delayed path": lambda: delayed(np.load, "in.npy"),
    "delayed function": lambda: delayed(load_own_file),
}


@pytest.mark.parametrize("kind", [*PROVABLE, *OPAQUE])
def test_a_rewritten_input_is_refused_and_the_same_one_is_not(tmp_path, monkeypatch, kind):
    def result():
        return atrxr.score((PROVABLE | OPAQUE)[kind](), "m2")

    monkeypatch.chdir(tmp_path)
    save(0)
    atrxr.write(result(), "s")
    with monkeypatch.context() as patch:
        if kind in PROVABLE:
            patch.delattr(filling.Filling, "_compute")
        atrxr.write(result(), "s")
    assert_holds("s", result())
    before = contents(tmp_path / "s/m2")
    save(1)
    with pytest.raises(FileExistsError, match="another computation"):
        atrxr.write(result(), "s")
    assert contents(tmp_path / "s/m2") == before


def amplify(block):
    return block * GAIN


def test_a_step_whose_settings_have_changed_is_refused(tmp_path, monkeypatch):
    def result():
        return xr.DataArray(da.arange(9, chunks=3).map_blocks(amplify, dtype=int), name="data")

    atrxr.write(result(), tmp_path)
    monkeypatch.setitem(globals(), "GAIN", 2)
    with pytest.raises(FileExistsError, match="data now has other values"):
        atrxr.write(result(), tmp_path)


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_stopped_run_on_an_opaque_input_resumes_only_if_that_is_the_same(tmp_path, rewritten):
    def scaled(ds):
        gain = da.from_delayed(dask.delayed(np.load, pure=True)(tmp_path / "g.npy"), (), float)
        return ds.assign(value=ds.value * xr.DataArray(gain))

    np.save(tmp_path / "g.npy", 2.0)
    for room in range(10, 100, 2):
        FullDisk.room = room
        with pytest.raises(OSError, match="No space"), dask.config.set(scheduler="sync"):
            atrxr.write(scaled(results()), FullDisk(tmp_path / "s"), overwrite=True)
        if describe(tmp_path / "s").blocks_done:
            break
    np.save(tmp_path / "g.npy", 2.0 + rewritten)
    if rewritten:
        with pytest.raises(FileExistsError, match="value now has other values"):
            atrxr.write(scaled(results()), tmp_path / "s")
    else:
        atrxr.write(scaled(results()), tmp_path / "s")
        assert_holds(tmp_path / "s", scaled(results()))
