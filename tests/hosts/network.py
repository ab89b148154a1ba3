"""Hosts that share nothing, made of Linux namespaces.

Each has its own network, processes, name and root folder. It sees the system and the install
read-only, and reaches the other hosts through a bridge, from which no route leads anywhere else.
"""

import os
import pickle
import shlex
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import cloudpickle
import psutil

import atrxr

PROJECT = Path(__file__).parents[2]
SYSTEM = "/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/sys"
INSTALL = sys.prefix, sys.base_prefix, Path(atrxr.__file__).parent, PROJECT / "tests"
PATIENCE = 180  # seconds; only a test that fails waits so long


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def ip(*arguments):
    subprocess.run(["ip", *arguments], check=True)


class Host:
    """`root` is its `/` as seen from outside. All its processes end when `init` does."""

    def __init__(self, name, root, namespace, shown, environment):
        self.name, self.root = name, root
        self.environment = {"HOME": "/home/user", "PATH": os.environ["PATH"], **environment}
        self.processes = []
        for folder in "tmp", "home/user/work", "proc", "dev", "log":
            (root / folder).mkdir(parents=True)
        steps = [["hostname", name], ["mount", "-t", "proc", "proc", root / "proc"]]
        steps += [["mount", "--rbind", "/dev", root / "dev"]]
        steps += [["mount", "-t", "tmpfs", "tmpfs", root / "dev/shm"]]
        for folder in sorted(str(each) for each in shown if os.path.isdir(each)):
            self.path(folder).mkdir(parents=True, exist_ok=True)
            steps += [["mount", "--bind", "-o", "ro", folder, self.path(folder)]]
        steps += [["echo"], ["exec", "chroot", root, "cat"]]  # which ends with this process
        script = " && ".join(shlex.join(map(str, step)) for step in steps)
        apart = "unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.keeper = subprocess.Popen(
            ["ip", "netns", "exec", namespace, *apart, "sh", "-c", script], **pipes
        )
        assert self.keeper.stdout.readline(), f"could not set up {name}"
        (self.init,) = psutil.Process(self.keeper.pid).children()
        until(lambda: self.init.name() == "cat")

    def path(self, inside):
        return self.root / str(inside).lstrip("/")

    def copy(self, folders):
        """Give the host its own copies of folders, at the same paths."""
        steps = ["true"]
        for number, folder in enumerate(folders):
            shutil.copytree(folder, self.path(copy := f"/copies/{number}"))
            steps += map(shlex.join, (["mkdir", "-p", folder], ["mount", "--bind", copy, folder]))
        assert self.start("sh", "-c", " && ".join(steps)).wait() == 0

    def start(self, *command, environment=None, **pipes):
        """Start a program there. What it prints goes to the host's /log/all."""
        enter = "nsenter", f"-t{self.init.pid}", "-m", "-u", "-i", "-n", "-p", "-r"
        with open(self.root / "log/all", "a") as log:
            process = subprocess.Popen(
                [*enter, "env", "-C", "/home/user/work", *map(str, command)],
                env=self.environment | (environment or {}),
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | pipes,
            )
        self.processes.append(process)
        return process

    def signal(self, number):
        """Send a signal to each program that was started there."""
        for process in self.processes:
            if process.poll() is None:
                for program in psutil.Process(process.pid).children():
                    program.send_signal(number)
                    process.send_signal(signal.SIGCONT)  # nsenter stops with its child

    def is_busy(self):
        return any(process.poll() is None for process in self.processes)

    def link(self, state):
        assert self.start("ip", "link", "set", "eth0", state).wait() == 0

    def python(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return Interpreter(self.start(sys.executable, "-m", "tests.hosts.interpreter", **pipes))

    def close(self):
        self.keeper.communicate()
        for process in self.processes:
            with suppress(BrokenPipeError), process:
                process.kill()


class Interpreter:
    """A Python on a host, which calls the functions that it is sent."""

    def __init__(self, process):
        self.process = process

    def begin(self, function, *arguments, **options):
        cloudpickle.dump((function, arguments, options), self.process.stdin)
        self.process.stdin.flush()

    def result(self):
        value, error = pickle.load(self.process.stdout)
        if error:
            raise error
        return value

    def __call__(self, function, *arguments, **options):
        self.begin(function, *arguments, **options)
        return self.result()


@contextmanager
def network(folder, addresses, shown=(), environment=None):
    """Yield a host for each name in `addresses`."""
    paths = [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    shown = {*SYSTEM, *INSTALL, *shown, *(p for p in paths if Path(p).resolve() != PROJECT)}
    paths = [str(Path(atrxr.__file__).parents[1]), *paths, str(PROJECT)]
    environment = {"PYTHONPATH": os.pathsep.join(paths), **(environment or {})}
    prefix = f"atrxr-{uuid.uuid4().hex[:8]}"
    with ExitStack() as closing:
        # A namespace lives on without its name while a process is in it, and no longer.
        with ExitStack() as names:
            for name in "switch", *addresses:
                ip("netns", "add", f"{prefix}-{name}")
                names.callback(ip, "netns", "delete", f"{prefix}-{name}")
            switch = "-n", f"{prefix}-switch", "link"
            ip(*switch, "add", "bridge", "up", "type", "bridge")
            for name, address in addresses.items():
                own = f"{prefix}-{name}"
                ip(*switch, "add", f"to-{name}", "type", "veth", "peer", "eth0", "netns", own)
                ip(*switch, "set", f"to-{name}", "master", "bridge", "up")
                ip("-n", own, "address", "add", f"{address}/24", "dev", "eth0")
                for device in "lo", "eth0":
                    ip("-n", own, "link", "set", device, "up")
            hosts = {}
            for name in "switch", *addresses:
                hosts[name] = Host(name, folder / name, f"{prefix}-{name}", shown, environment)
                closing.callback(hosts[name].close)
        yield hosts
