"""Selection, reports and export.

A store of a million frames, with random numbers for the default scores at three scales. Its
files do not exist, so its report has no pictures; that of HIT-UAV's scores has eight. Export takes
its first 100,000 frames, against `to_dataframe` and then pandas. All times are CPU time.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

import atrxr

from .harness import Row, aerial_files, race, sized

FRAMES = sized(10**6, 2000)


def made_up(real: xr.Dataset) -> xr.Dataset:
    """Scores like `real`, for many more frames."""
    frames, rng = np.arange(FRAMES), np.random.default_rng(0)
    many = real.isel(frame=np.zeros(FRAMES, int)).assign_coords(frame=frames)
    clips = np.array([f"/archive/clip_{i}.mp4" for i in range(3000)], object)
    many["source"].values[0], many["source_frame"].values[0] = clips[frames // 334], frames % 334
    return many.map(lambda values: values.copy(data=rng.random(values.shape)), keep_attrs=True)


def real_scores() -> xr.Dataset:
    return atrxr.score(atrxr.open_stack(aerial_files())).compute()


def stored(folder: Path, real: xr.Dataset) -> Path:
    atrxr.write(made_up(real).chunk(frame=10_000), folder / "scores.zarr")
    return folder / "scores.zarr"


def seconds_of(function: Callable[..., object], *arguments: object) -> float:
    return race({"alone": partial(function, *arguments)}, 2, time.process_time)["alone"]


def report(what: str, scores: xr.Dataset | Path, folder: Path) -> Row:
    page = folder / "report.html"
    seconds = seconds_of(partial(atrxr.report, overwrite=True), scores, page)
    return Row(f"The report of {what}", seconds, "s", f"{page.stat().st_size / 1e6:.1f} MB")


def export(store: Path, kind: str) -> Row:
    part = xr.open_zarr(store, chunks=None).isel(frame=slice(FRAMES // 10)).compute()
    path = store.with_name(f"table.{kind}")
    runners = {
        "ours": partial(atrxr.export, part, path, overwrite=True),
        "peer": lambda: getattr(part.to_dataframe(), f"to_{kind}")(path),
    }
    seconds = race(runners, 2, time.process_time)
    what = f"Speed of `export` to .{kind} against pandas"
    measured = f"{seconds['ours']:.2f} s against {seconds['peer']:.2f} s"
    return Row(what, seconds["peer"] / seconds["ours"], "×", measured, at_least=2)


def figures() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        store = stored(folder := Path(name), real := real_scores())
        for choose in atrxr.hardest, atrxr.balanced:
            yield Row(f"`{choose.__name__}`, 100 frames", seconds_of(choose, store, 100), "s")
        yield report("a million frames", store, folder)
        yield report("HIT-UAV", real, folder)
        yield export(store, "csv")
        yield export(store, "parquet")
