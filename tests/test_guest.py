"""In someone else's process, atrxr changes nothing but what it is asked to."""

import json
import os
import platform
import subprocess
import sys

import pytest
from distributed import Client

from atrxr.cli._cluster import cluster

# The libraries come first, as each has its own way with warnings and logging when it is imported.
HOST = """
import atexit, copy, ctypes, gc, json, logging, os, signal, sys, warnings
import av, dask, dask.array, distributed, imagecodecs, matplotlib, matplotlib.pyplot, numba, numpy
import bokeh, cv2, scipy.ndimage, scipy.special, scipy.stats, tifffile, xarray, zarr
from click.testing import CliRunner

def loggers():
    every = [logging.root, *logging.root.manager.loggerDict.values()]
    made = [each for each in every if isinstance(each, logging.Logger)]
    settings = {each.name: (each.level, *each.handlers) for each in made}
    return {name: setting for name, setting in settings.items() if setting != (0,)}

def state():
    return {
        "hidden modules": [name for name, module in sys.modules.items() if module is None],
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "warnings": list(warnings.filters),
        "dask": copy.deepcopy(dask.config.config),
        "xarray": dict(xarray.get_options()),
        "zarr": zarr.config.to_dict(),
        "numpy": (numpy.geterr(), numpy.get_printoptions(), numpy.random.get_state()[1].tolist()),
        "logging": loggers(),
        "matplotlib": dict(matplotlib.rcParams),
        "environment": dict(os.environ),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "streams": (sys.stdout, sys.stderr, sys.excepthook),
    }

def spy(event, arguments):
    if event == "ctypes.dlsym" and arguments[1] == "mallopt":
        changed.append("mallopt")

tifffile.imwrite("a.tif", numpy.random.default_rng(0).integers(0, 255, (5, 32, 32), "u1"))
xarray.decode_cf(xarray.Dataset())  # which adds a filter of warnings
changed, before = [], state()
sys.addaudithook(spy)
atexit.register = lambda function, *_, **__: changed.append("exit") if function is gc.freeze else 0
exec(sys.argv[1])
print(json.dumps(changed + [name for name, now in state().items() if now != before[name]]))
"""
LIBRARY = """
import atrxr, importlib, pkgutil
for module in pkgutil.walk_packages(atrxr.__path__, "atrxr."):
    importlib.import_module(module.name)
atrxr.write(atrxr.score("a.tif"), "s.zarr")
"""
COMMAND = """
from atrxr.cli import main
for arguments in "score a.tif -o s.zarr", "info s.zarr", "report s.zarr -o s.html":
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
"""


def changes(code, folder):
    printed = subprocess.check_output([sys.executable, "-c", HOST, code], cwd=folder)
    return json.loads(printed)


@pytest.mark.parametrize("code", [LIBRARY, COMMAND], ids=["library", "command"])
def test_the_host_is_left_as_it_was(tmp_path, code):
    assert changes(code, tmp_path) == []


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_changes_would_be_seen(tmp_path):
    code = "ctypes.CDLL(None).mallopt(-1, 2**26); gc.freeze(); sys.modules['absent'] = None"
    assert changes(code, tmp_path) == ["mallopt", "hidden modules", "gc"]


@pytest.mark.parametrize("threshold", [None, "4096"])
def test_our_own_workers_keep_freed_memory_and_the_host_its_environment(monkeypatch, threshold):
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    if threshold:
        monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", threshold)
    before = dict(os.environ)
    with cluster(workers=1, scheduler=None):
        (theirs,) = Client.current().run(os.getenv, "MALLOC_TRIM_THRESHOLD_").values()
    assert theirs == threshold
    assert os.environ == before
