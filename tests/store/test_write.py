import threading
import warnings
from collections import Counter

import dask
import dask.array as da
import fsspec
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from zarr.codecs import BloscCodec
from zarr.storage import LocalStore, MemoryStore, WrapperStore

import atrxr
from atrxr.store import describe, graph, grid

from .helpers import assert_holds, contents, results


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(graph, "WINDOW_PIECES", 2)
    monkeypatch.setattr(grid, "MIN_FRAMES", 8)


def test_a_store_opens_plainly_and_keeps_types(tmp_path):
    ds = results().assign(
        flag=lambda ds: ds.count_ > 3,
        wave=lambda ds: ds.value * 1j,
        when=lambda ds: np.datetime64("2020-01-01", "ns") + ds.count_.astype("m8[s]"),
        zeros=lambda ds: xr.zeros_like(ds.count_),
        note=("scale", ["a", "bé", ""]),
    )
    atrxr.write(ds, tmp_path / "s.zarr")
    with warnings.catch_warnings(action="error"):
        back = xr.open_zarr(tmp_path / "s.zarr").load()
        xr.open_zarr(tmp_path / "s.zarr", consolidated=False)
    xr.testing.assert_equal(back, ds)
    for name in ("count_", "flag", "wave", "zeros", "value"):
        assert back[name].dtype == ds[name].dtype
    assert back.value.attrs == {"units": "1"}
    assert back.attrs == {
        "parameters": "{}",
        "atrxr_format": 2,
        "atrxr_version": atrxr.__version__,
        "atrxr_state": "finished",
    }


@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "u8", "f2", "f4", "c16", "m8[s]", "S2", "O"])
def test_metadata_is_what_xarray_would_write(tmp_path, dtype):
    values = np.array(["a", "é"], dtype) if dtype == "O" else np.arange(2).astype(dtype)
    ds = xr.Dataset({"v": ("a", values, {"limits": np.arange(2)})}, {"c": ("a", [5, 6])})
    atrxr.write(ds, tmp_path / "ours")
    codec = BloscCodec(cname="zstd", clevel=1, shuffle="shuffle", blocksize=2**20)
    encoding = {"compressors": codec} | ({"fill_value": np.nan} if dtype == "c16" else {})
    ds.to_zarr(tmp_path / "theirs", encoding={"v": encoding}, consolidated=False)
    ours, theirs = (zarr.open_group(tmp_path / name)["v"] for name in ("ours", "theirs"))
    assert ours.metadata.to_dict() == theirs.metadata.to_dict()
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda ds: ds.compute(),
        lambda ds: ds.isel(frame=slice(3, None, 2)),
        lambda ds: ds.isel(frame=[90, 2, 2, 41]),
        lambda ds: ds.isel(frame=slice(0)),
        lambda ds: ds.isel(sensor=0, frame=4, scale=1),
        lambda ds: ds.transpose("scale", "frame", "sensor"),
        lambda ds: ds.max("frame"),
        lambda ds: ds.assign(odd=ds.value - ds.value.max("frame"), top=ds.value.max()),
        lambda ds: ds.assign(other=ds.count_.chunk(frame=9, sensor=2), again=ds.value),
        lambda ds: ds.assign_coords(lazy=ds.count_ * 2),
    ],
)
def test_any_result_round_trips(change, small_windows):
    ds, store = change(results()), MemoryStore()
    atrxr.write(ds, store)
    assert_holds(store, ds)


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(1, 9), min_size=1, max_size=4), min_size=1, max_size=3))
def test_any_chunking_round_trips(chunks):
    shape = [sum(sizes) for sizes in chunks]
    values = da.from_array(np.arange(np.prod(shape)).reshape(shape), tuple(map(tuple, chunks)))
    ds, store = xr.Dataset({"v": (("a", "b", "c")[: len(shape)], values)}), MemoryStore()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grid, "MAX_BYTES", 1024)
        patch.setattr(graph, "WINDOW_PIECES", 2)
        atrxr.write(ds, store)
    assert_holds(store, ds)


def test_each_chunk_is_computed_once(small_windows):
    calls, lock = Counter(), threading.Lock()

    def count(block):
        with lock:
            calls[block.flat[0]] += 1

    atrxr.write(results(hook=count), MemoryStore())
    assert len(calls) == results().value.data.npartitions
    assert set(calls.values()) == {1}


def test_a_reduction_is_not_repeated_in_each_window(small_windows):
    calls = []
    value = results(hook=lambda block: calls.append(block.flat[0])).value
    atrxr.write(value - value.max(), MemoryStore())
    assert max(Counter(calls).values()) == 2


@pytest.mark.parametrize("scheduler", ["sync", "threads", lambda *a, **k: dask.get(*a)])
def test_the_configured_scheduler_runs_it(scheduler, tmp_path):
    threads = set()
    with dask.config.set(scheduler=scheduler):
        atrxr.write(results(hook=lambda _: threads.add(threading.get_ident())), tmp_path)
    assert (threading.get_ident() in threads) == (scheduler != "threads")
    assert_holds(tmp_path, results())


@pytest.mark.parametrize("kind", ["dict", "mapper", "wrapper"])
def test_any_kind_of_store_will_do(kind, tmp_path):
    store = {
        "dict": {},
        "mapper": fsspec.get_mapper(f"memory://{tmp_path.name}"),
        "wrapper": WrapperStore(LocalStore(tmp_path)),
    }[kind]
    atrxr.write(results(), store)
    assert_holds(store, results())


def test_bins_are_stored_as_text():
    atrxr.write(results().value.groupby_bins("frame", [0, 50, 99]).mean(), store := {})
    assert xr.open_zarr(store).frame_bins.values.tolist() == ["(0, 50]", "(50, 99]"]


def test_a_data_array_keeps_its_name_or_gets_one(tmp_path):
    atrxr.write(results().value, tmp_path / "a")
    atrxr.write(xr.DataArray([1, 0]), f"file://{tmp_path}/b")
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "a").value, results().value)
    assert xr.open_zarr(tmp_path / "b").data.values.tolist() == [1, 0]


def test_an_unfinished_store_says_so(tmp_path):
    def fail(block):
        if block.flat[0] > 400:
            raise OSError("disk gone")

    with pytest.raises(OSError, match="disk gone"), dask.config.set(scheduler="sync"):
        atrxr.write(results(hook=fail), tmp_path)
    back, summary = xr.open_zarr(tmp_path), describe(tmp_path)
    assert back.attrs["atrxr_state"] == "unfinished"
    assert back.value[0].notnull().all()
    assert back.value[1].isnull().all()
    assert not summary.finished
    assert 0 < summary.blocks_done < summary.blocks


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("kind", ["file", "folder", "zarr", "copy"])
def test_nothing_else_is_overwritten(tmp_path, kind, overwrite):
    path = tmp_path / "out"
    if kind == "file":
        path.write_text("mine")
    elif kind == "folder":
        path.mkdir()
        (path / ".notes").write_text("mine")
    else:
        store = MemoryStore()
        atrxr.write(results(), store)
        ds = xr.open_zarr(store) if kind == "copy" else xr.Dataset({"a": 1})
        ds.drop_encoding().to_zarr(path, consolidated=False)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match="not an atrxr store"):
        atrxr.write(results(), path, overwrite=overwrite)
    assert contents(tmp_path) == before


def test_overwrite_replaces_a_store_whole(tmp_path):
    atrxr.write(results(), tmp_path)
    other = (results().value + 1).to_dataset(name="other").isel(frame=slice(9))
    with pytest.raises(FileExistsError, match="overwrite"):
        atrxr.write(other, tmp_path)
    atrxr.write(other, tmp_path, overwrite=True)
    assert_holds(tmp_path, other)
    assert not (tmp_path / "value").exists()


def test_overwrite_loses_nothing_when_it_cannot_succeed(tmp_path):
    path = tmp_path / "s.zarr"
    atrxr.write(results(), path)
    (tmp_path / "link").symlink_to(path)
    read = dask.delayed(lambda path: xr.open_zarr(path).value.values)(str(path))
    for reader in (
        xr.open_zarr(path).value * 2,
        xr.open_zarr(tmp_path / "link").value.mean("frame"),
        xr.DataArray(da.from_zarr(str(path / "value"))),
        xr.DataArray(da.from_delayed(read, results().value.shape, float)),
    ):
        with pytest.raises(ValueError, match="read by the computation"):
            atrxr.write(reader, path, overwrite=True)
    with pytest.raises(TypeError, match="attr"):
        atrxr.write(results().assign_attrs(bad=object()), path, overwrite=True)
    (path / "report.html").write_text("mine")
    with pytest.raises(FileExistsError, match=r"report\.html"):
        atrxr.write(results(), path, overwrite=True)
    assert_holds(path, results())


def test_a_store_is_not_overwritten_by_the_scores_of_its_own_frames(tmp_path):
    frames = xr.DataArray(np.ones((2, 9, 9)), dims=("frame", "y", "x"), name="image")
    atrxr.write(frames, path := tmp_path / "s")
    with pytest.raises(ValueError, match="read by the computation"):
        atrxr.write(atrxr.score(atrxr.open_stack(path)), path, overwrite=True)
    xr.testing.assert_equal(xr.open_zarr(path).image, frames)


@pytest.mark.parametrize(
    ("obj", "message"),
    [
        (pd.DataFrame(), "DataFrame"),
        (xr.Dataset({"a/b": 1}), "rename"),
        (results().stack(both=("sensor", "scale")), "reset_index"),
    ],
)
def test_what_zarr_cannot_hold_is_refused(tmp_path, obj, message):
    with pytest.raises(ValueError, match=message):
        atrxr.write(obj, tmp_path / "s")
    assert not (tmp_path / "s").exists()


def test_blocks_are_few_for_scores_and_small_for_labels():
    def plan(dtype, shape, chunks, count=1):
        dims = ("sensor", "frame", "scale", "y", "x")[: len(shape)]
        variable = xr.Variable(dims, da.empty(shape, dtype=dtype, chunks=chunks))
        return grid.Grid.plan({str(i): variable for i in range(count)})

    assert plan("f8", (1, 10**6, 3), (1, 16, 3), count=6).steps == {"sensor": 1, "frame": 2048}
    assert plan("f8", (2, 10, 3), (1, 4, 3)).steps == {"sensor": 1, "frame": 64}
    assert plan("i4", (1, 999, 3, 512, 640), (1, 16, -1, -1, -1)).steps["frame"] == 8
