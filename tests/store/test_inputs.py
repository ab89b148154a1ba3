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


def named(data, function=np.multiply, argument=2):
    source = da.from_array(np.array(data), 2, name="mine")
    return xr.DataArray(source.map_blocks(function, argument, name="step", dtype=int), name="data")


@pytest.mark.parametrize(
    "change", [{"data": [1, 2, 4]}, {"function": np.add}, {"argument": 3}], ids=str
)
def test_a_name_that_the_user_chose_proves_nothing(tmp_path, monkeypatch, change):
    atrxr.write(named([1, 2, 3]), tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(filling.Filling, "_compute")
        atrxr.write(named([1, 2, 3]), tmp_path)
    with pytest.raises(FileExistsError, match="data now has other values"):
        atrxr.write(named(**{"data": [1, 2, 3]} | change), tmp_path)


@pytest.mark.parametrize("mapped", [False, True])
def test_an_array_that_is_edited_under_a_lazy_result_is_noticed(tmp_path, monkeypatch, mapped):
    monkeypatch.chdir(tmp_path)
    save(0)
    frames = np.load("in.npy", mmap_mode="r+" if mapped else None)
    result = atrxr.score(frames, "m2")
    atrxr.write(result, "s")
    frames[2] = frames[0]
    with pytest.raises(FileExistsError, match="m2 now has other values"):
        atrxr.write(result, "s")


@pytest.mark.parametrize("path", ["in.npy", "in.zarr"])
def test_a_file_that_keeps_its_size_and_time_is_noticed(tmp_path, monkeypatch, path):
    def rewrite(seed):
        frames = np.random.default_rng(seed).integers(0, 200, (4, 16, 20), dtype="u1")
        np.save("in.npy", frames)
        zarr.create_array("in.zarr", data=frames, compressors=None, overwrite=True)
        for file in tmp_path / "in.npy", *(tmp_path / "in.zarr").rglob("*"):
            os.utime(file, (1, 1))

    monkeypatch.chdir(tmp_path)
    rewrite(0)
    atrxr.write(atrxr.score(path, "m2"), "s")
    rewrite(0)
    atrxr.write(atrxr.score(path, "m2"), "s")
    rewrite(1)
    with pytest.raises(FileExistsError, match="m2 now has other values"):
        atrxr.write(atrxr.score(path, "m2"), "s")
