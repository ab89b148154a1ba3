"""A client, a scheduler, two workers and an S3 server, each on a host of its own."""

import json
import os
import shutil
import signal
import socket
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import fsspec
from distributed import Client
from numba.core.dispatcher import Dispatcher

from . import gate
from .network import PATIENCE, network, until

WORKERS = "one", "two"
NAMES = "client", "scheduler", *WORKERS, "s3"
ADDRESSES = {name: f"10.77.0.{number}" for number, name in enumerate(NAMES, 1)}
SCHEDULER = f"tcp://{ADDRESSES['scheduler']}:8786"
KEY, SECRET = "dummy-key-4410", "dummy-secret-9026"
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_ENDPOINT_URL": f"http://{ADDRESSES['s3']}:8333",
}
ENVIRONMENT = {
    **CREDENTIALS,
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s",  # the least that dask allows
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "OPENBLAS_NUM_THREADS": "1",
}


def why_not():
    """Return the reason why this machine cannot make the hosts, if there is one."""
    if sys.platform != "linux" or os.geteuid():
        return "needs root on Linux, to make namespaces"
    if missing := [name for name in ("ip", "unshare", "nsenter", "weed") if not shutil.which(name)]:
        return f"needs {', '.join(missing)} on the PATH (see CONTRIBUTING.md)"
    if os.system("unshare --net --mount --pid --fork true"):
        return "needs the right to make namespaces"
    return None


class Site:
    """`client` calls a function on the client's host."""

    def __init__(self, hosts):
        self.hosts = hosts
        self.client = hosts["client"].python()
        keys = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write"]}
        hosts["s3"].path("/tmp/s3.json").write_text(json.dumps({"identities": [identity]}))
        hosts["s3"].start(
            *f"weed server -dir=. -ip={ADDRESSES['s3']} -master.telemetry=false".split(),
            *["-master.volumeSizeLimitMB=256", "-master.peers=none", "-volume.max=32"],
            *["-volume.minFreeSpace=0"],
            *["-s3", "-s3.config=/tmp/s3.json"],
        )
        self.restart_scheduler()
        for name in WORKERS:
            self.restart_worker(name)

    def share_kernels(self):
        """Spare the hosts from compiling the kernels that this process has used."""
        for name in "client", *WORKERS:
            self.hosts[name].copy(sorted(filter(os.path.isdir, _kernel_caches())))

    def stop(self, *names):
        for name in names:
            self.hosts[name].signal(signal.SIGKILL)
            for process in self.hosts[name].processes:
                process.wait()

    def restart_scheduler(self):
        self.stop("scheduler", *WORKERS)  # which would end by themselves
        options = "--host", SCHEDULER, "--no-dashboard"
        self.hosts["scheduler"].start(sys.executable, "-m", "dask", "scheduler", *options)

    def restart_worker(self, name, **environment):
        self.stop(name)
        self.hosts[name].start(
            *[sys.executable, "-m", "distributed.cli.dask_worker", SCHEDULER],
            *["--host", ADDRESSES[name], "--nthreads=1", "--no-nanny", "--no-dashboard"],
            "--preload=tests.hosts.gate",
            environment=environment,
        )

    def upload(self, folder, url):
        files = (file for file in folder.rglob("*") if file.is_file())
        content = {f"{url}/{file.relative_to(folder)}": file.read_bytes() for file in files}
        self.client(_upload, content)

    def ready(self, *workers):
        """Start the scheduler and these workers unless they run, and wait for them."""
        if not self.hosts["scheduler"].is_busy():
            self.restart_scheduler()
        for name in workers:
            if not self.hosts[name].is_busy():
                self.restart_worker(name)
        self.client(_wait_for, {ADDRESSES[name] for name in workers})

    def hold(self, request):
        """Have each worker wait before a request that has these words."""
        for name in WORKERS:
            for flag in gate.HELD, gate.ANSWERED:
                self.hosts[name].path(flag).unlink(missing_ok=True)
            (draft := self.hosts[name].path("/tmp/draft")).write_text(request)
            draft.replace(self.hosts[name].path(gate.HOLD))

    def held(self):
        """Wait until a worker is held, and return its host."""
        hosts = [self.hosts[name] for name in WORKERS]
        return until(lambda: next((host for host in hosts if host.path(gate.HELD).exists()), None))

    def release(self, *names):
        for name in names or WORKERS:
            self.hosts[name].path(gate.HOLD).unlink(missing_ok=True)


def _wait_for(addresses):
    with Client(SCHEDULER, timeout=PATIENCE) as client:
        until(lambda: addresses <= {urlsplit(worker).hostname for worker in client.nthreads()})


def _upload(content):
    def listens():
        with suppress(OSError), socket.create_connection((ADDRESSES["s3"], 8333)):
            return True

    until(listens)
    fsspec.filesystem("s3").makedirs("bucket", exist_ok=True)
    fsspec.filesystem("s3").pipe(content)


def _kernel_caches():
    modules = [module for name, module in sys.modules.items() if name.startswith("atrxr.kernels")]
    found = (value for module in modules for value in vars(module).values())
    return {each.stats.cache_path for each in found if isinstance(each, Dispatcher)} - {None}


@contextmanager
def site(folder):
    # These may choose other instructions, and with them other last digits.
    same = {n: v for n, v in os.environ.items() if n.startswith(("NUMBA_", "OPENBLAS_", "NPY_"))}
    weed = Path(shutil.which("weed"))
    shown = {weed.parent, weed.resolve().parent}
    with network(folder, ADDRESSES, shown, ENVIRONMENT | same) as hosts:
        yield Site(hosts)
