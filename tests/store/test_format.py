import io
import json
import shutil
import warnings
from datetime import UTC, datetime
from pathlib import Path

import fsspec
import numpy as np
import pytest
import xarray as xr

import atrxr
from atrxr.io import Index
from atrxr.io.formats import readers
from atrxr.store import describe, open_finished, score_archive
from atrxr.store.location import Location
from atrxr.store.record import Record

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1.zarr"


def test_a_store_of_format_1_is_still_read():
    with warnings.catch_warnings(action="error"):
        stored = xr.open_zarr(FIXTURE).load()
    stack = atrxr.open_stack(atrxr.demo.scene(frames=3, shape=(32, 40)).images)
    np.testing.assert_allclose(stored.m2, atrxr.score(stack, p=[90, 95]).m2, atol=0.02)
    assert (stored.attrs["atrxr_format"], stored.attrs["atrxr_state"]) == (1, "finished")
    summary = describe(FIXTURE)
    assert (summary.finished, summary.blocks_done, summary.blocks) == (True, 2, 2)
    assert list(Index.from_bytes((FIXTURE / "_atrxr/index").read_bytes()).order) == ["mwir", "lwir"]


@pytest.fixture
def stopped(tmp_path):
    """The store of a run that an earlier atrxr began, and its sources."""
    shutil.unpack_archive(FIXTURE.with_name("format-1-stopped.zip"), tmp_path)
    memory = fsspec.filesystem("memory")
    memory.put(str(tmp_path / "sources"), "/stopped", recursive=True)
    for path in memory.find("/stopped"):
        memory.store[path].created = datetime.fromtimestamp(0, UTC)
    yield tmp_path / "store", {name: f"memory://stopped/{name}" for name in ("stills", "video")}
    memory.rm("/stopped", recursive=True)


def test_an_earlier_store_resumes_and_grows_by_its_index(stopped, monkeypatch):
    store, sources = stopped
    probed, probe = [], readers.probe
    monkeypatch.setattr(readers, "probe", lambda f, **k: probed.append(f.name) or probe(f, **k))
    options = {"metrics": "m2", "reading": {"scales": 3}}
    with pytest.raises(FileExistsError, match="--keep-defects"):
        score_archive(sources, store, **options)
    assert score_archive(sources, store, append=True) == 4
    stills = [f"memory://stopped/stills/{number}.png" for number in (1, 2, 3, 0)]
    fsspec.filesystem("memory").copy(stills[0], stills[-1])
    assert score_archive({"stills": stills[-1]}, store, append=True, **options) == 1
    assert score_archive(sources, store, append=True, **options) == 0
    probed.clear()  # the headers that another version found are not relied on
    assert score_archive(sources, store, append=True) == len(probed) == 0
    expected = atrxr.score(
        atrxr.open_stack(sources | {"stills": stills}, scales=3, keep_defects=True), "m2"
    )
    np.testing.assert_allclose(xr.open_zarr(store).m2, expected.m2, atol=0.02)


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Finished stores of atrxr 0.1.0, with their sources at memory://released."""
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(FIXTURE.with_name("format-1-finished.zip"))
    memory = fsspec.filesystem("memory")
    memory.put("sources", "/released", recursive=True)
    for path in memory.find("/released"):
        memory.store[path].created = datetime.fromtimestamp(0, UTC)
    yield memory
    memory.rm("/released", recursive=True)


def test_a_metric_whose_definition_changed_is_never_extended(released):
    before = xr.open_zarr("defaults").load()
    atrxr.export("defaults", "defaults.csv")
    reading = {"on_error": "skip", "keep_defects": True}
    score_archive("memory://released/a", "defaults", metrics="gray_entropy", reading=reading)
    released.copy("/released/a/0.png", "/released/a/9.png")
    for metrics in None, "m2":
        with pytest.raises(FileExistsError, match="definition of difficulty has changed"):
            score_archive("memory://released/a", "defaults", metrics=metrics, append=True)
    xr.testing.assert_equal(open_finished("defaults").drop_vars("gray_entropy"), before)


def test_an_earlier_store_grows_with_its_own_targets_and_options(released):
    before = xr.open_zarr("targets").load()
    released.rm("/released/a/0.png")
    released.pipe("/released/a/2.png", released.cat("/released/a/1.png"))
    released.pipe("/released/a/4.png", released.cat("/released/a/3.png"))
    assert score_archive("memory://released/a", "targets", append=True) == 2
    after = open_finished("targets")
    xr.testing.assert_equal(
        after[["m2", "tir"]].isel(frame=[0, 1, 3]), before[["m2", "tir"]].isel(frame=[0, 1, 3])
    )
    np.testing.assert_allclose(after.m2[:, [2, 4]], before.m2[:, [1, 3]])
    assert not after.status.any()


def test_a_store_of_format_2_is_still_read(tmp_path):
    shutil.unpack_archive(FIXTURE.with_name("format-2-stopped.zip"), tmp_path)
    summary, part = describe(tmp_path), open_finished(tmp_path)
    assert (summary.finished, summary.dataset.attrs["atrxr_format"]) == (False, 2)
    assert (summary.dataset.sizes["frame"], part.sizes["frame"]) == (4, 3)
    assert part.m2.isnull().all("scale").values.tolist() == [[False, False, True]]
    assert Record.load(Location(tmp_path)).missed.tolist() == [[[False, False, True, False]]]
    assert len(Index.from_bytes((tmp_path / "_atrxr/index").read_bytes()).files) == 4


def test_a_store_of_format_2_goes_on_and_grows(released):
    shutil.unpack_archive(FIXTURE.with_name("format-2-stopped.zip"), "s")
    before = open_finished("s").load()
    released.copy("/released/a/0.png", "/released/a/9.png")
    assert score_archive("memory://released/a", "s", append=True) == 2
    after = open_finished("s").m2
    xr.testing.assert_equal(after[:, :3], before.m2)
    np.testing.assert_allclose(after[:, 4], after[:, 0], atol=0.02)


def test_files_keep_the_dask_name_by_which_write_resumes(stopped):
    assert atrxr.open_stack(stopped[1]).image.data.name == "frames-62280c4713358b6a33026116a6f09563"


@pytest.mark.parametrize("fault", ["damaged", "newer"])
def test_a_record_that_cannot_be_read_is_left_alone(tmp_path, fault):
    record = shutil.copytree(FIXTURE, tmp_path / "s") / "_atrxr/record"
    content = io.BytesIO()
    np.savez(content, fields=np.frombuffer(json.dumps({"format": 3}).encode(), "u1"))
    record.write_bytes(content.getvalue() if fault == "newer" else record.read_bytes()[:99])
    with pytest.raises(ValueError, match=fault):
        atrxr.write(xr.DataArray(1), tmp_path / "s", overwrite=True)
    assert (tmp_path / "s/m2/c").exists()
