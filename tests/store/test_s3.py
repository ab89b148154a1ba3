"""Sources and stores on a real S3 server, which listens on loopback."""

import logging
import os
import uuid
import zlib

import fsspec
import pytest
import xarray as xr
from click.testing import CliRunner
from distributed import Client
from moto.server import ThreadedMotoServer

import atrxr
from atrxr import demo
from atrxr.cli import main
from atrxr.store import describe, grid, lock, score_archive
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
    files = sorted(folder.iterdir())
    flags = [
        f"--{kind}-option={k}={v}" for k, v in options.items() for kind in ("storage", "output")
    ]
    caplog.set_level(logging.DEBUG, "atrxr")
    printed = ""
    for part in files[2:], files[:2]:
        for file in part:
            s3.put(str(file), f"{bucket}/frames/{file.name}")
        line = ["score", f"{bucket}/frames", "-o", f"{bucket}/s.zarr", "--append", *flags]
        printed += (output := CliRunner().invoke(main, line, catch_exceptions=False).output)
        assert f"Scored {len(part)} frames" in output
    printed += CliRunner().invoke(main, ["info", f"{bucket}/s.zarr"]).output
    assert "s.zarr: finished" in printed

    found = xr.open_zarr(f"{bucket}/s.zarr", storage_options=options).load()
    expected = atrxr.score(atrxr.open_stack(files[2:] + files[:2]))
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
