"""Selection, export and the report.

A store of a million frames in 3,000 clips, with random numbers for the six default scores at three
scales. Export takes its first 100,000 frames, against `to_dataframe` and then pandas, which
hold the whole table in memory and guard no formulas; both are in CPU time. The report of real
frames is of HIT-UAV.
"""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

import atrxr

from .harness import Row, data_folder, race

FRAMES = 10**6


def made_up(real: xr.Dataset) -> xr.Dataset:
    """Scores like `real`, for many more frames."""
    frames, rng = np.arange(FRAMES), np.random.default_rng(0)
    many = real.isel(frame=np.zeros(FRAMES, int)).assign_coords(frame=frames)
    clips = np.array([f"/archive/clip_{i}.mp4" for i in range(3000)], object)
    many["source"].values[0], many["source_frame"].values[0] = clips[frames // 334], frames % 334
    return many.map(lambda values: values.copy(data=rng.random(values.shape)), keep_attrs=True)


def run() -> Iterator[Row]:
    real = atrxr.score(atrxr.open_stack(data_folder() / "hit-uav/JPEGImages")).compute()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        atrxr.write(made_up(real).chunk(frame=10_000), store := folder / "scores.zarr")
        for choose in atrxr.hardest, atrxr.balanced:
            seconds = race({0: partial(choose, store, 100)}, 1)[0]
            yield Row(f"`{choose.__name__}`, 100 of a million frames", seconds, "s")
        for what, scores in {"202 real frames": real, "a million frames": store}.items():
            seconds = race({0: partial(atrxr.report, scores, folder / "report.html")}, 1)[0]
            megabytes = (folder / "report.html").stat().st_size / 1e6
            yield Row(f"Report of {what}", megabytes, "MB", f"{seconds:.1f} s", at_most=10)
        part = xr.open_zarr(store, chunks=None).isel(frame=slice(100_000)).compute()
        for kind in "csv", "parquet":
            path = folder / f"table.{kind}"
            runners = {
                "ours": partial(atrxr.export, part, path, overwrite=True),
                "peer": lambda k=kind, p=path: getattr(part.to_dataframe(), f"to_{k}")(p),
            }
            seconds = race(runners, clock=time.process_time)
            measured = f"{seconds['ours']:.2f} s against {seconds['peer']:.2f} s"
            yield Row(
                f"Speed of export to {kind}", seconds["peer"] / seconds["ours"], "×", measured, 2
            )
