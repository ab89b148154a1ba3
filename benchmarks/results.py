"""Selection and export.

A store of a million frames, with random numbers for the default scores at three scales. Export
takes its first 100,000 frames, in CPU time, against `to_dataframe` and then pandas.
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


def stored(folder: Path) -> Path:
    atrxr.write(made_up(real_scores()).chunk(frame=10_000), folder / "scores.zarr")
    return folder / "scores.zarr"


def seconds_of(function: Callable[..., object], *arguments: object) -> float:
    return race({"alone": partial(function, *arguments)}, 1)["alone"]


def report(what: str, scores: xr.Dataset | Path, folder: Path) -> Row:
    page = folder / "report.html"
    seconds = seconds_of(partial(atrxr.report, overwrite=True), scores, page)
    size, measured = page.stat().st_size / 1e6, f"in {seconds:.1f} s"
    return Row(f"Size of the report of {what}", size, "MB", measured, at_most=10)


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
        store = stored(Path(name))
        yield Row("`hardest`, 100 frames", seconds_of(atrxr.hardest, store, 100), "s")
        yield export(store, "csv")
        yield export(store, "parquet")


def checks() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        store = stored(folder := Path(name))
        yield Row("`balanced`, 100 frames", seconds_of(atrxr.balanced, store, 100), "s")
        yield report("a million frames", store, folder)
        yield report("HIT-UAV", real_scores(), folder)
