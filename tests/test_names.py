"""Names are literal, for sources, stores and exports, on disk and behind a URL."""

import csv
import io
import json
import shutil
import uuid

import fsspec
import imagecodecs
import numpy as np
import pytest
import xarray as xr

import atrxr
from atrxr.store import describe

from .store.test_s3 import bucket, options, s3  # noqa: F401

NAMES = ["run[1]", "run*", "run?", "run{1,2}", "run::1", "zip::1"]


@pytest.fixture(params=["disk", "memory", "s3"])
def root(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("bucket")
    return str(tmp_path) if request.param == "disk" else f"memory://{uuid.uuid4().hex}"


def put(root, key, content):
    fs, path = fsspec.url_to_fs(root)
    fs.makedirs(f"{path}/{key}".rpartition("/")[0], exist_ok=True)
    fs.pipe_file(f"{path}/{key}", content)


def contents(root, key=""):
    fs, path = fsspec.url_to_fs(root)
    fs.invalidate_cache()
    return {name[len(path) + 1 :]: fs.cat_file(name) for name in fs.find(f"{path}/{key}")}


def png(level):
    return imagecodecs.png_encode(np.full((8, 9), level, "u1"))


def levels(source):
    return atrxr.open_stack(source).image[0, :, 0, 0].values.tolist()


def result(value, name="a"):
    return xr.Dataset({name: ("frame", np.full(4, value))}).chunk(frame=2)


@pytest.mark.parametrize("name", NAMES[:5])
def test_a_store_leaves_its_neighbour_alone(root, name):
    atrxr.write(result(1.0), f"{root}/run1.zarr")
    before = contents(root, "run1.zarr")
    path = f"{root}/{name}.zarr"
    atrxr.write(result(np.nan), path)  # Zarr deletes a chunk of fill values
    atrxr.write(result(3.0, "b[a]"), path, overwrite=True)
    assert describe(path).dataset["b[a]"].values.tolist() == [3] * 4
    assert not contents(root, f"{name}.zarr/a")
    assert contents(root, "run1.zarr") == before


@pytest.mark.parametrize("name", NAMES)
def test_a_source_that_exists_is_no_glob(root, name):
    put(root, "run1/run1.png", png(1))
    put(root, f"{name}/{name}.png", png(2))
    for source in name, f"{name}/*.png", f"{name}/{name}.png":
        assert levels(f"{root}/{source}") == [2]
    assert sorted(levels(f"{root}/*/*.png")) == [1, 2]


@pytest.mark.parametrize("name", NAMES)
def test_relative_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    put(".", f"{name}/7m_{name}.png", png(2))
    stack = atrxr.open_stack(name, pattern="{height_m}m_*")
    assert stack.height_m.item() == 7
    atrxr.write(stack, f"{name}.zarr")
    assert levels(f"{name}.zarr") == [2]
    for suffix in ".csv", ".nc", ".parquet":
        atrxr.export(stack.image.mean(["y", "x"]), f"{name}/{name}{suffix}")
    (row,) = csv.DictReader((tmp_path / name / f"{name}.csv").read_text().splitlines())
    assert row["file"] == f"7m_{name}.png"
    assert len(contents(".", name)) == 4


@pytest.mark.parametrize("name", ["run", "run[1]", "run::1"])
@pytest.mark.parametrize(("protocol", "kind"), [("zip", "zip"), ("tar", "gztar")])
def test_frames_in_an_archive_are_exported_by_their_own_names(tmp_path, name, protocol, kind):
    names = ["a.png", f"{name}.png"]
    for level, file in enumerate(names):
        put(str(tmp_path), f"in/frames/{file}", png(level))
    archive = shutil.make_archive(str(tmp_path / name), kind, tmp_path / "in", "frames")
    stack = atrxr.open_stack(f"{protocol}://frames::{archive}")
    atrxr.export(stack.image.mean(["y", "x"]), tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["file"] for row in rows] == names
    assert [levels(row["source"]) for row in rows] == [[0], [1]]


def test_a_zipped_store_is_exported(tmp_path):
    atrxr.write(result(1.0), tmp_path / "in/s.zarr")
    archive = shutil.make_archive(str(tmp_path / "run"), "zip", tmp_path / "in")
    assert atrxr.export(f"zip://s.zarr::{archive}", tmp_path / "out.csv") == 4
    with pytest.raises(ValueError, match="archive"):
        atrxr.export(result(1.0), f"zip://out.csv::{tmp_path}/new.csv")


@pytest.mark.parametrize("name", ["run[1]", "run*", "run::1"])
def test_export_to_a_url(root, name):
    put(root, "run1.csv", b"mine")
    atrxr.export(result(1.0), f"{root}/{name}.csv")
    with pytest.raises(FileExistsError):
        atrxr.export(result(2.0), f"{root}/{name}.csv")
    atrxr.export(result(3.0), f"{root}/{name}.csv", overwrite=True)
    found = contents(root)
    assert found.keys() == {"run1.csv", f"{name}.csv"} and found["run1.csv"] == b"mine"
    assert [row["a"] for row in csv.DictReader(io.StringIO(found[f"{name}.csv"].decode()))] == [
        "3.0"
    ] * 4


def test_a_report_at_a_url_replaces_only_a_report(root):
    coords = {"sensor": ["a"], "frame": range(3)}
    scores = xr.DataArray(np.ones((1, 3)), coords, name="n", attrs={"higher_is": "neither"})
    put(root, "mine.html", b"mine")
    with pytest.raises(FileExistsError):
        atrxr.report(scores, f"{root}/mine.html")
    for _ in range(2):
        atrxr.report(scores, f"{root}/r[1].html")
    assert contents(root)["r[1].html"].startswith(b"<!doctype html>")


@pytest.mark.parametrize(
    "key",
    [
        *("notes.txt", "a/notes.txt", "a/c/notes.txt", "a/c/7", "a/c/00", "a/c/9/0", "a/0"),
        *("a/old/zarr.json", "_atrxr/notes.txt", "b/c/0"),
    ],
)
def test_overwrite_spares_a_file_at_any_depth(root, key):
    atrxr.write(result(1.0), f"{root}/s.zarr")
    put(root, f"s.zarr/{key}", b"mine")
    before = contents(root)
    with pytest.raises(FileExistsError, match="did not write"):
        atrxr.write(result(2.0), f"{root}/s.zarr", overwrite=True)
    assert contents(root) == before


@pytest.mark.parametrize("key", ["a/mine", "a/c/5", "a/c/0", "a"])
def test_overwrite_spares_links_and_folders(tmp_path, key):
    atrxr.write(result(1.0), tmp_path / "s.zarr")
    if (path := tmp_path / "s.zarr" / key).exists():
        path.symlink_to(path.rename(tmp_path / "elsewhere"))
    else:
        path.mkdir()
    with pytest.raises(FileExistsError, match=f"holds {key},"):
        atrxr.write(result(2.0), tmp_path / "s.zarr", overwrite=True)
    assert path.exists()


def test_overwrite_passes_over_what_desktops_and_killed_runs_leave(tmp_path):
    atrxr.write(result(1.0), tmp_path / "s.zarr")
    for key in "a/.DS_Store", f"a/c/0.{uuid.uuid4().hex}.partial":
        put(str(tmp_path), f"s.zarr/{key}", b"")
    atrxr.write(result(2.0), tmp_path / "s.zarr", overwrite=True)
    assert xr.open_zarr(tmp_path / "s.zarr").a.values.tolist() == [2] * 4


def test_all_metadata_is_strict_json(tmp_path):
    attrs = {"top": np.inf, "range": np.array([-np.inf, 1]), "deep": {"list": [np.nan]}}
    ds = result(1.0).assign_attrs(attrs).assign_coords(k=("frame", range(4), attrs))
    ds.a.attrs = attrs | {"missing_value": np.nan}
    atrxr.write(ds, tmp_path / "s.zarr")
    files = list(tmp_path.rglob("zarr.json"))
    assert len(files) == 4
    for file in files:
        json.loads(file.read_text(), parse_constant=pytest.fail)
    stored = xr.open_zarr(tmp_path / "s.zarr")
    assert stored.a.values.tolist() == [1] * 4
    assert (stored.a.range, stored.deep) == (["-Infinity", 1], {"list": ["NaN"]})
