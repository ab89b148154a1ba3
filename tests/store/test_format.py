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
from atrxr.io import Index, readers
from atrxr.store import describe, score_archive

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
