import os
import pkgutil
import signal
import sys

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from zarr.storage import LocalStore, MemoryStore

import atrxr
from atrxr import demo
from atrxr.core.cluster import Running
from atrxr.core.workers import Checked
from atrxr.store import filling, graph, grid, score_archive

from .helpers import assert_holds, results


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster, monkeypatch):
    monkeypatch.setattr(graph, "WINDOW_PIECES", 2)
    monkeypatch.setattr(grid, "MIN_FRAMES", 8)
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def noting(log):
    """Return a hook that notes each chunk, and the process that computes it."""

    def hook(block):
        with open(log, "a") as file:
            print(os.getpid(), block.flat[0], file=file)

    return hook


def test_workers_compute_each_chunk_once_and_write_it(client, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(client, "gather", None)  # no result may come to the client
        patch.setattr(filling._Save, "__call__", None)
        atrxr.write(results(noting(tmp_path / "log")), tmp_path / "s")
    processes, chunks = np.loadtxt(tmp_path / "log", unpack=True)
    assert os.getpid() not in processes
    assert len(chunks) == len(set(chunks)) == results().value.data.npartitions
    assert_holds(tmp_path / "s", results())


def test_scores_and_labels_equal_those_of_a_local_run(client, tmp_path):
    stack = atrxr.open_stack(demo.write_archive(tmp_path, frames=20, shape=(40, 48)))
    for name, result in {"s": atrxr.score(stack), "l": atrxr.segment(stack).to_dataset()}.items():
        atrxr.write(result, tmp_path / name)
        assert_holds(tmp_path / name, result.compute(scheduler="sync"))


def test_persisted_results_and_stores_in_memory(client, tmp_path):
    atrxr.write(results().persist() * 2, tmp_path)
    assert_holds(tmp_path, results() * 2)
    atrxr.write(results(), store := MemoryStore())
    assert xr.open_zarr(store, chunks=None).value.equals(results().value)


def test_a_failed_run_resumes_here(client, tmp_path):
    def fail(block):
        if block.flat[0] == 450:
            raise OSError("bad.png is unreadable")

    with pytest.raises(OSError, match=r"bad\.png"):
        atrxr.write(results(fail), tmp_path)
    with dask.config.set(scheduler="threads"):
        atrxr.write(results(), tmp_path)
    assert_holds(tmp_path, results())


def test_a_worker_killed_in_mid_run_costs_nothing(client, tmp_path):
    def die_once(block):
        if block.flat[0] == 150 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    atrxr.write(results(die_once), tmp_path / "s")
    assert (tmp_path / "died").exists()
    assert_holds(tmp_path / "s", results())


def test_a_worker_without_atrxr_is_reported_first(client, tmp_path):
    worker = next(iter(client.nthreads()))

    def swap(module):
        sys.modules["atrxr"], sys.modules["hidden"] = sys.modules.get(module), sys.modules["atrxr"]

    client.run(pkgutil.resolve_name, "atrxr:__version__")
    client.run(swap, "none", workers=[worker])
    try:
        with pytest.raises(ImportError, match=f"worker {worker} cannot import atrxr"):
            atrxr.write(results(), tmp_path)
    finally:
        client.run(swap, "hidden", workers=[worker])
    assert not (tmp_path / "zarr.json").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that differs by process")
def test_paths_that_workers_cannot_see_are_reported_first(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo.write_archive(".", frames=2)
    scores = atrxr.score(atrxr.open_stack("/proc/self/cwd/lwir"))
    with pytest.raises(OSError, match="cannot see /proc/self/cwd/lwir/frame_00"):
        atrxr.write(scores, "s")
    assert not os.path.exists("s/zarr.json")
    with pytest.raises(OSError, match=r"cannot see .*/t;"):
        atrxr.write(xr.DataArray(da.ones(3)), LocalStore("/proc/self/cwd/t"))


@pytest.mark.parametrize(
    ("change", "fault"),
    [(lambda file: os.utime(file, (0, 0)), "sees another"), (os.unlink, "cannot see")],
)
def test_a_worker_that_lacks_the_clients_file_does_not_skip_it(client, tmp_path, change, fault):
    folder = demo.write_archive(tmp_path, frames=3, shape=(32, 32))["mwir"]
    scores = atrxr.score(atrxr.open_stack(folder, on_error="skip"), "m2")
    change(folder / "frame_001.png")
    with pytest.raises(OSError, match=rf"worker tcp:\S+ {fault} \S+001\.png"):
        scores.compute()


def test_damaged_and_lost_files_are_skipped_as_in_a_local_run(client, tmp_path):
    folder = demo.write_archive(tmp_path, frames=4, shape=(32, 32))["mwir"]
    (damaged := folder / "frame_001.png").write_bytes(damaged.read_bytes()[:200])
    reading = {"on_error": "skip"}
    score_archive(folder, tmp_path / "s", metrics="m2", reading=reading)
    (folder / "frame_003.png").unlink()
    score_archive(folder, tmp_path / "s", metrics="m1", reading=reading, append=True)
    found = xr.open_zarr(tmp_path / "s", chunks=None).isel(sensor=0, scale=0)
    assert found.m2.isnull().values.tolist() == [False, True, False, False]
    assert found.m1.isnull().values.tolist() == [False, True, False, True]


def test_a_worker_of_another_version_refuses_a_lazy_result(client):
    scores = atrxr.score(atrxr.open_stack(demo.scene(frames=2, shape=(32, 32)).images), "m2")

    def pose_as(version):
        atrxr.__version__ = version

    client.run(pose_as, "0.0.1")
    try:
        with pytest.raises(ImportError, match=r"worker tcp:\S+ has atrxr 0\.0\.1; install"):
            scores.compute()
    finally:
        client.run(pose_as, atrxr.__version__)


def test_the_jobqueue_recipe_on_its_local_cluster(tmp_path):
    local = pytest.importorskip("dask_jobqueue.local")
    folder = demo.write_archive(tmp_path, frames=3, shape=(32, 32))["mwir"]
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    with local.LocalCluster(
        cores=1, memory="2GB", nanny=False, scheduler_options=options, worker_extra_args=loopback
    ) as cluster:
        cluster.scale(jobs=1)
        with Client(cluster):  # which has no worker yet
            assert score_archive(folder, tmp_path / "s", metrics="m2") == 3
    expected = atrxr.score(atrxr.open_stack(folder), "m2").m2
    assert (xr.open_zarr(tmp_path / "s").m2.values == expected.values).all()


def test_a_worker_gives_up_on_a_server_that_stays_out_of_reach(client):
    def read():
        from atrxr.core import workers

        workers.OUTAGE_SECONDS = 0
        raise workers.Outage("cannot read s3://bucket/a.png: no route")

    with pytest.raises(OSError, match=r"worker tcp:\S+ cannot read s3://bucket/a\.png: no route"):
        client.submit(Checked(read)).result()


def test_waiting_for_a_worker_is_told_and_can_end(monkeypatch, caplog):
    monkeypatch.setattr("atrxr.core.cluster.LOOK_SECONDS", 0.05)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=0, **loopback) as client, pytest.raises(OSError, match="without workers"):
        Running(client, [client.submit(int)]).next(patience=0.5)
    assert caplog.text.count("The cluster has no worker") == 1
