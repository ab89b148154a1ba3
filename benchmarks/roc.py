"""The analytic ROC.

`sweep` over range, noise, contrast and P_F. Speed is on one thread, and the peer is SciPy's
`norm.sf(norm.isf(p_f) - l)` over xarray. Memory is the resident size of a fresh process, sampled
ten times a second; its store takes 6 GB of the temporary folder.

The peer of `log_p_miss` is `norm.logcdf`. The search runs a 5×5 template over 640×512 frames of
noise; its peer is SciPy's `correlate`, `label` and `maximum_position`.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import Any

import dask
import numpy as np
import psutil
import xarray as xr
from scipy import ndimage
from scipy.stats import norm

import atrxr
from atrxr import roc
from atrxr.detect import matched_search

from .harness import Row, race, sized


def axes(side: int, rates: int = 10) -> dict[str, np.ndarray]:
    values = np.linspace(1, 8, side)
    return {
        "r": values,
        "sigma": values,
        "contrast": values,
        "p_f": np.geomspace(1e-12, 0.1, rates),
    }


def peer(inputs: dict[str, np.ndarray], *tails: Any) -> list[xr.DataArray]:
    r, sigma, contrast, p_f = (xr.DataArray(v, {name: v}) for name, v in inputs.items())
    z = xr.apply_ufunc(norm.isf, p_f) - 8 * contrast / (r * sigma)
    return [xr.apply_ufunc(tail, z) for tail in (norm.sf, *tails)]


def billion() -> xr.DataArray:
    return roc.sweep(**axes(sized(100, 10), 1000), k=64).p_d


def stream(workers: int) -> tuple[float, float]:
    """The seconds and the peak gigabytes of a process that writes the billion cells."""
    with tempfile.TemporaryDirectory() as folder:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, "-m", __name__, str(workers), f"{folder}/grid.zarr"]
        )
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.1)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        return time.perf_counter() - start, peak / 1e9


def plain_search(frame: np.ndarray, template: np.ndarray, threshold: float) -> Any:
    response = ndimage.correlate(frame, template, float)
    labels, count = ndimage.label(response >= threshold, np.ones((3, 3)))
    return ndimage.maximum_position(response, labels, range(1, count + 1))


def speed(what: str, ours: Any, theirs: Any) -> Row:
    with dask.config.set(scheduler="sync"):
        seconds = race({"ours": ours, "peer": theirs})
    measured = f"{1e3 * seconds['ours']:,.0f} ms against {1e3 * seconds['peer']:,.0f} ms"
    return Row(what, seconds["peer"] / seconds["ours"], measured=measured, at_least=2)


def written(where: str, workers: int) -> Row:
    seconds, peak = stream(workers)
    what = f"Memory to write a billion cells to Zarr {where}"
    return Row(what, peak, "GB", f"in {seconds:.0f} s", at_most=2)


def figures() -> Iterator[Row]:
    grid = axes(sized(100, 10))
    np.testing.assert_allclose(roc.sweep(**grid, k=64).p_d, peer(grid)[0].transpose(*grid), 1e-11)
    yield speed(
        "Speed of `p_d` on 10 million cells against the peer",
        lambda: roc.sweep(**grid, k=64).p_d.values,
        lambda: peer(grid),
    )
    yield written("on all cores", 0)


def checks() -> Iterator[Row]:
    grid = axes(sized(100, 10))
    yield speed(
        "Speed of `p_d` and `log_p_miss`",
        lambda: roc.sweep(**grid, k=64).compute(),
        lambda: peer(grid, norm.logcdf),
    )
    frames = np.random.default_rng(0).normal(99, 2, (sized(20, 1), 512, 640)).astype("u1")
    box = np.ones((5, 5))
    yield speed(
        "Speed of the search on 20 frames",
        lambda: matched_search(frames, box, threshold=2494).compute(),
        lambda: [plain_search(frame, box, 2494) for frame in frames],
    )
    seconds = race({"slice": lambda: billion().isel(p_f=500).values})["slice"]
    yield Row("A slice of a million cells from a billion", 1e3 * seconds, "ms")
    yield written("on a cluster of two workers", 2)


if __name__ == "__main__":
    with ExitStack() as stack:
        if count := int(sys.argv[1]):
            from distributed import Client

            options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            stack.enter_context(Client(n_workers=count, **options))
        atrxr.write(billion(), sys.argv[2])
