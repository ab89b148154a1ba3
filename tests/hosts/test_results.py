"""With the archive on S3 and the work on other hosts, results equal those of a local run."""

import os
from pathlib import Path

import pytest
import xarray as xr
from distributed import Client

import atrxr

from . import studies
from .site import SCHEDULER, WORKERS


def test_the_hosts_share_nothing(site, archive):
    def look():
        own = [Path(folder, "of-the-client") for folder in ("/tmp", Path.home(), Path.cwd())]
        for file in own:
            file.touch()

        def visible():
            return [os.path.exists(path) for path in (*own, archive)]

        def is_writable():
            return os.access(atrxr.__file__, os.W_OK)

        with Client(SCHEDULER) as client:
            others = [*client.run(visible).values(), client.run_on_scheduler(visible)]
            writable = [*client.run(is_writable).values()]
        return visible(), others, writable, Path("/proc/net/route").read_text()

    site.ready(*WORKERS)
    own, others, writable, routes = site.client(look)
    assert own == [True, True, True, False]
    assert others == [[False] * 4] * 3
    assert writable == [False, False]
    assert len(routes.splitlines()) == 2  # the heading, and the hosts' own network


@pytest.mark.parametrize("study", studies.ALL, ids=lambda study: study.__name__)
def test_results_equal_those_of_a_local_run(site, expected, study):
    def tasks_so_far():
        with Client(SCHEDULER) as client:
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    site.ready(*WORKERS)
    before = site.client(tasks_so_far)
    found = site.client(studies.run, study, studies.ON_S3, SCHEDULER)
    assert site.client(tasks_so_far) > before + 2
    for name, local in expected[study.__name__].items():
        if isinstance(local, str):
            assert found[name] == local, name
        else:
            xr.testing.assert_equal(found[name], local)
