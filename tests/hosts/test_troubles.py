"""Links that are cut, schedulers that restart, and workers that join late and are unfit."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
import xarray as xr
from distributed import Client

import atrxr
from atrxr import detect
from atrxr.store import describe, score_archive

from . import gate
from .network import until
from .site import ADDRESSES, SCHEDULER, WORKERS
from .studies import ON_S3, command, stored

FRAMES, BOXES = f"{ON_S3}/frames", f"{ON_S3}/boxes.csv"
LAST_FRAME = "get_object f3_7.png"


@pytest.fixture
def store(request):
    return f"s3://bucket/{request.node.name}.zarr"


def score(store, options=f"--scheduler {SCHEDULER}"):
    command(f"score {FRAMES} -o {store} {options}")


def assert_same_scores(found, expected):
    xr.testing.assert_equal(found.reset_coords(drop=True), expected.reset_coords(drop=True))


def test_a_moment_without_a_link_is_sat_out_and_no_frame_is_skipped(site, expected):
    def compute():
        impatient = {"retries": {"max_attempts": 0}, "connector_args": {"keepalive_timeout": 0.01}}
        options = {"config_kwargs": impatient}
        stack = atrxr.open_stack(FRAMES, on_error="skip", storage_options=options)
        with Client(SCHEDULER):
            return atrxr.score(stack).compute()

    site.ready(*WORKERS)
    site.hold(LAST_FRAME)
    site.client.begin(compute)
    (worker := site.held()).link("down")
    site.release()
    until(worker.path(gate.ANSWERED).exists)
    worker.link("up")
    found = site.client.result()
    assert not found.status.any()
    assert_same_scores(found.drop_vars("status"), expected["scoring"]["stills"])


def test_a_worker_that_is_cut_off_is_replaced_and_its_late_write_does_no_harm(
    site, expected, store
):
    site.ready(*WORKERS)
    site.hold("put_object /m2/c/")
    site.client.begin(score, store)
    (worker := site.held()).link("down")
    worker.signal(signal.SIGSTOP)  # or it would give up before the next run has ended
    site.release()
    site.client.result()
    first = site.client(stored, store)
    assert_same_scores(first, expected["scoring"]["stills"])

    site.client(score, store, f"--scheduler {SCHEDULER} --overwrite --p 50")
    second = site.client(stored, store)
    assert (second.m2 != first.m2).any(["sensor", "scale"]).all()
    worker.link("up")
    worker.signal(signal.SIGCONT)
    until(worker.path(gate.ANSWERED).exists)
    xr.testing.assert_identical(site.client(stored, store), second)
    site.stop(worker.name)


UNFIT = {
    "version": ("__version__ = '0.0.1'", {}, r"has atrxr 0\.0\.1; install atrxr"),
    "absent": ("raise ModuleNotFoundError('no atrxr')", {}, r"cannot import atrxr \(no atrxr\)"),
    "blind": (None, {"AWS_SECRET_ACCESS_KEY": "dummy-other"}, "cannot (see|use) s3://bucket/"),
}


@pytest.mark.parametrize("kind", UNFIT)
def test_an_unfit_worker_that_joins_late_is_named_by_every_call(site, expected, store, kind):
    package, environment, fault = UNFIT[kind]
    if package:
        host = site.hosts["two"]
        host.path("/tmp/other").mkdir(exist_ok=True)
        host.path("/tmp/other/atrxr.py").write_text(package)
        environment = {"PYTHONPATH": f"/tmp/other:{host.environment['PYTHONPATH']}"}

    def on_cluster(call):
        with Client(SCHEDULER):
            call(atrxr.open_stack(FRAMES, targets=BOXES, on_error="skip"))

    calls = (
        lambda stack: score_archive(FRAMES, store, reading={"on_error": "skip"}),
        lambda stack: atrxr.evaluate(stack, "top_hat"),
        lambda stack: detect.predict(stack, k=16, contrast=30, p_f=0.01).compute(),
    )
    site.stop("two")
    site.ready("one")
    site.hold(LAST_FRAME)
    try:
        for call in calls:
            site.client.begin(on_cluster, call)
            if call is calls[0]:
                site.held()
                site.restart_worker("two", **environment)
                site.stop("one")
            with pytest.raises((OSError, ImportError), match=f"{ADDRESSES['two']}:\\d+ {fault}"):
                site.client.result()
        assert site.hosts["two"].is_busy()
    finally:
        site.stop("two")
    site.restart_worker("one")  # for the next test
    site.client(score, store, "--on-error skip")
    found = site.client(stored, store)
    assert_same_scores(found.drop_vars("status"), expected["scoring"]["stills"])


def test_nothing_is_left_on_the_cluster(site, store):
    def contents():
        def look(dask_scheduler):
            own = dask_scheduler
            return len(own.tasks), [*own.plugins, *own.worker_plugins, *own.nanny_plugins]

        with Client(SCHEDULER) as client:
            until(lambda: client.run_on_scheduler(look)[0] == 0)
            before = client.run_on_scheduler(look)
            score_archive(FRAMES, store)
            atrxr.evaluate(atrxr.open_stack(FRAMES, targets=BOXES), "top_hat", resamples=0)
            return until(lambda: client.run_on_scheduler(look) == before)

    site.ready("one")
    assert site.client(contents)


def test_a_command_carries_on_when_the_scheduler_comes_back(site, expected, store):
    through_a_restart(site, score, store)
    assert_same_scores(site.client(stored, store), expected["scoring"]["stills"])


def test_an_evaluation_carries_on_when_the_scheduler_comes_back(site, expected):
    def evaluate():
        with Client(SCHEDULER):
            stack = atrxr.open_stack(FRAMES, targets=BOXES)
            return atrxr.evaluate(stack, "top_hat", resamples=20).compute()

    assert_same_scores(through_a_restart(site, evaluate), expected["evaluating"]["built-in"])


def through_a_restart(site, function, *arguments):
    site.ready("one")
    site.hold(LAST_FRAME)
    site.client.begin(function, *arguments)
    site.held()
    site.restart_scheduler()
    site.release()
    site.restart_worker("one")
    return site.client.result()


def test_a_scheduler_that_stays_away_stops_the_run_and_the_next_resumes(site, expected, store):
    def has_a_block():
        with suppress(OSError, ValueError):  # there is no store yet
            return describe(store).blocks_done

    def run():
        with ThreadPoolExecutor() as threads, Client(SCHEDULER, timeout=2):
            scoring = threads.submit(score_archive, FRAMES, store)
            until(has_a_block)
            Path("/tmp/begun").touch()
            scoring.result()

    site.ready(*WORKERS)  # one to be held, and one to finish a block
    site.hold(LAST_FRAME)
    site.client.begin(run)
    until(site.hosts["client"].path("/tmp/begun").exists)
    site.stop("scheduler", *WORKERS)
    with pytest.raises(OSError, match=r"the scheduler is gone; .* run again to carry on"):
        site.client.result()
    assert 0 < site.client(score_archive, FRAMES, store) < 32
    assert_same_scores(site.client(stored, store), expected["scoring"]["stills"])
