"""Sources and stores on a real S3 server, which listens on loopback."""

import asyncio
import logging
import os
import uuid
import zlib

import fsspec
import numpy as np
import pytest
import xarray as xr
from botocore.exceptions import EndpointConnectionError
from click.testing import CliRunner
from distributed import Client
from moto.server import ThreadedMotoServer

import atrxr
from atrxr import demo
from atrxr.cli import main
from atrxr.io import files
from atrxr.store import describe, grid, lock, score_archive
from atrxr.store.fence import write_as
from atrxr.store.location import Location
from atrxr.store.record import Record

from .helpers import assert_holds, results

KEY, SECRET = "dummy-key-5821", "dummy-secret-7793"


@pytest.fixture(scope="module")
def options():
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        yield {"key": KEY, "secret": SECRET, "endpoint_url": endpoint}
    server.stop()
    fsspec.get_filesystem_class("s3").clear_instance_cache()  # they remember this endpoint


@pytest.fixture
def s3(options):
    return fsspec.filesystem("s3", use_listings_cache=False, **options)


@pytest.fixture
def bucket(s3):
    s3.mkdir(name := uuid.uuid4().hex)
    return f"s3://{name}"


def test_the_command_line_reads_and_writes_s3_and_leaks_nothing(
    s3, bucket, options, tmp_path, caplog
):
    folder = demo.write_archive(tmp_path, frames=5, shape=(32, 32))["lwir"]
    stills = sorted(folder.iterdir())
    flags = [
        f"--{kind}-option={k}={v}" for k, v in options.items() for kind in ("storage", "output")
    ]
    caplog.set_level(logging.DEBUG, "atrxr")
    printed = ""
    for part in stills[2:], stills[:2]:
        for file in part:
            s3.put(str(file), f"{bucket}/frames/{file.name}")
        line = ["score", f"{bucket}/frames", "-o", f"{bucket}/s.zarr", "--append", *flags]
        printed += (output := CliRunner().invoke(main, line, catch_exceptions=False).output)
        assert f"Scored {len(part)} frames" in output
    printed += CliRunner().invoke(main, ["info", f"{bucket}/s.zarr"]).output
    assert "s.zarr: finished" in printed

    found = xr.open_zarr(f"{bucket}/s.zarr", storage_options=options).load()
    expected = atrxr.score(atrxr.open_stack(stills[2:] + stills[:2]))
    assert (found.m2.values == expected.m2.values).all()
    assert found.source[0, 0] == f"{bucket}/frames/frame_002.png"
    objects = s3.cat(s3.find(f"{bucket}/s.zarr"))
    index = zlib.decompress(s3.cat(f"{bucket}/s.zarr/_atrxr/index"))
    record = Record.load(Location(f"{bucket}/s.zarr", options))
    everything = f"{printed} {caplog.text} {objects} {index} {record} {found.source.values}"
    assert KEY not in everything
    assert SECRET not in everything


def test_resume_refuse_and_overwrite(s3, bucket, options, monkeypatch):
    monkeypatch.setattr(grid, "MIN_FRAMES", 8)
    url = f"{bucket}/s.zarr"

    def fail(block):
        if block.flat[0] > 500:
            raise OSError("stop")

    with pytest.raises(OSError, match="stop"):
        atrxr.write(results(fail), url, storage_options=options)
    assert 0 < describe(url, options).blocks_done < 8
    atrxr.write(results(), url, storage_options=options)
    assert_holds(url, results())
    with pytest.raises(ValueError, match="read by the computation"):
        atrxr.write(xr.open_zarr(url).value + 1, url + "/", overwrite=True)
    with pytest.raises(FileExistsError, match="not an atrxr store"):
        atrxr.write(results(), bucket, overwrite=True)
    atrxr.write(small := results().isel(frame=slice(3)), url, overwrite=True)
    assert_holds(url, small)
    assert len(s3.find(f"{url}/value/c")) == 2


def test_of_two_runs_that_start_at_once_one_gets_the_store(bucket, options, monkeypatch):
    location = Location(f"{bucket}/s.zarr", options)
    create = Location.create

    def overtaken(self, key, value):
        create(self, key, b'{"host": "elsewhere", "process": 1}')
        create(self, key, value)

    monkeypatch.setattr(Location, "create", overtaken)
    with pytest.raises(OSError, match="process 1 on elsewhere"), lock.locked(location):
        pass


def test_workers_read_and_write_s3(s3, bucket, options, tmp_path):
    folder = demo.write_archive(tmp_path, frames=3, shape=(32, 32))["mwir"]
    s3.put(str(folder), f"{bucket}/frames", recursive=True)
    reading = {"storage_options": options}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=1, **loopback):
        score_archive(f"{bucket}/frames", f"{bucket}/s", reading=reading, storage_options=options)
    expected = atrxr.score(atrxr.open_stack(folder))
    assert (xr.open_zarr(f"{bucket}/s").m2.values == expected.m2.values).all()


def test_a_missing_bucket_is_one_line(options):
    with pytest.raises(OSError, match=r"cannot use s3://missing/s\.zarr: .*bucket"):
        atrxr.write(results(), "s3://missing/s.zarr", storage_options=options)


@pytest.fixture
def requests(monkeypatch):
    """Those that are made of S3, each as its method and arguments."""
    made, kind = [], fsspec.get_filesystem_class("s3")
    call = kind._call_s3

    async def noted(self, method, *arguments, **options):
        made.append((method, options))
        return await call(self, method, *arguments, **options)

    monkeypatch.setattr(kind, "_call_s3", noted)
    return made


def test_a_still_costs_one_request_to_index_and_one_to_read(s3, bucket, tmp_path, requests):
    folder = demo.write_archive(tmp_path, frames=4, shape=(32, 32))["mwir"]
    s3.put(str(folder), f"{bucket}/frames", recursive=True)
    requests.clear()
    stack = atrxr.open_stack(f"{bucket}/frames")
    fsspec.filesystem("s3").invalidate_cache()  # a worker has not listed the files
    stack.image.compute()
    asked = [method for method, options in requests if options.get("Key", "").endswith(".png")]
    assert asked == ["get_object"] * 8


def test_a_large_file_is_read_in_small_parts(s3, bucket, tmp_path, requests, monkeypatch):
    monkeypatch.setattr(files, "S3_BLOCK", 2**12)
    frames = np.arange(2**18, dtype=np.uint16).reshape(64, 64, 64)
    np.save(tmp_path / "clip.npy", frames)
    s3.put(str(tmp_path / "clip.npy"), f"{bucket}/clip.npy")
    assert (atrxr.open_stack(f"{bucket}/clip.npy").image[0, 40] == frames[40]).all()
    spans = [options["Range"][6:].split("-") for m, options in requests if m == "get_object"]
    assert sum(int(last) - int(first) for first, last in spans) < frames.nbytes / 8


@pytest.mark.parametrize("value", [0, 7], ids=["the fill value", "another"])
@pytest.mark.parametrize("is_new", [True, False], ids=["new block", "old block"])
def test_a_write_that_arrives_after_a_later_run_changes_nothing(bucket, monkeypatch, value, is_new):
    url, kind = f"{bucket}/s.zarr", fsspec.get_filesystem_class("s3")
    atrxr.write(xr.DataArray([1, 2, 3], dims="frame").chunk(), url)
    location, pipe = Location(url), kind._pipe_file
    if is_new:
        location.delete("data/c/0")
    later = xr.DataArray([4, 5, 6], dims="frame").chunk()

    def take_over():
        monkeypatch.setattr(kind, "_pipe_file", pipe)
        location.delete(lock.OWNER)
        atrxr.write(later, url, overwrite=True)

    async def delayed(self, path, data, **options):
        if "/c/" in path and (is_new or options.get("mode") != "create"):
            await asyncio.to_thread(take_over)
        return await pipe(self, path, data, **options)

    with lock.locked(location) as owner:
        monkeypatch.setattr(kind, "_pipe_file", delayed)
        with pytest.raises(OSError, match="another run has taken over"):
            write_as(owner, [(location.array("data").async_array, ..., np.full(3, value))])
    assert xr.open_zarr(url).data.values.tolist() == [4, 5, 6]


def test_a_server_that_fails_is_not_taken_for_a_damaged_file(s3, bucket, tmp_path, monkeypatch):
    folder = demo.write_archive(tmp_path, frames=1, shape=(32, 32))["mwir"]
    s3.put(str(folder), f"{bucket}/frames", recursive=True)
    stack = atrxr.open_stack(f"{bucket}/frames", on_error="skip")

    async def failing(*arguments, **options):
        raise EndpointConnectionError(endpoint_url="the server")

    monkeypatch.setattr(type(s3), "_call_s3", failing)
    with pytest.raises(OSError, match=r"cannot read s3://\S+: Could not connect"):
        stack.image.compute()
