"""The real data of CONTRIBUTING.md as labelled stacks. A trial gets a few of its files."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import atrxr

from .harness import data_folder, sized

SIZES = "large", "small"  # of the two networks whose detections we have


def _files(name: str, step_in_trial: int) -> Path | list[Path]:
    folder = data_folder() / name
    return sized(folder, sorted(folder.iterdir())[::step_in_trial])


def aerial(**options) -> xr.Dataset:
    labels = data_folder() / "hit-uav/Annotations"
    return atrxr.open_stack(_files("hit-uav/JPEGImages", 16), targets=labels, **options)


def crowded(**options) -> xr.Dataset:
    """Further frames of HIT-UAV, with a median of 7 targets."""
    labels = data_folder() / "detections/hit-uav/truth.json"
    return atrxr.open_stack(_files("detections/hit-uav/images", 25), targets=labels, **options)


def flights(ds: xr.Dataset) -> np.ndarray:
    return np.array([Path(file).stem.rpartition("_")[0] for file in ds.source.values[0]])


def holds_few_people(ds: xr.Dataset) -> np.ndarray:
    """Whether each frame of HIT-UAV holds one to three people and nothing else."""
    classes = ds.target_class[0]
    people, everything = (classes == "Person").sum("target"), (classes != "").sum("target")
    return ((people == everything) & people.isin([1, 2, 3])).values


def people() -> xr.Dataset:
    ds = aerial(scales=3)
    return ds.isel(frame=holds_few_people(ds)).load()


def drone_files() -> list[Path]:
    return sorted((data_folder() / "drone-ir/videos").iterdir())[:: sized(1, 16)]


def drone_ir(**options) -> xr.Dataset:
    labels = data_folder() / "drone-ir/boxes.csv"
    return atrxr.open_stack(drone_files(), targets=labels, box_origin=1, **options)


def drones() -> xr.Dataset:
    """The middle labelled frame of each clip."""
    ds = drone_ir(scales=3)
    labelled = np.flatnonzero((ds.target_bottom > ds.target_top)[0].any("target"))
    clips = pd.Series(labelled).groupby(ds.source.values[0, labelled])
    return ds.isel(frame=np.sort(clips.quantile(sized(0.5, 0), "lower").values)).load()


def with_detections(name: str, **options) -> tuple[xr.Dataset, dict[str, pd.DataFrame]]:
    """The frames of "hit-uav" or "drone-ir" that the networks saw, and what each found there.

    The frames are in memory, and `group` is their flight or clip.
    """
    if name == "hit-uav":
        ds, suffix, reading = crowded(**options), "json", {}
        groups = flights(ds)
    else:
        ds, suffix, reading = drone_ir(**options), "csv", {"box_origin": 1}
        ds = ds.isel(frame=ds.source_frame.values[0] % sized(10, 50) == 0)
        groups = ds.source.values[0]
    folder = data_folder() / "detections" / name
    found = {
        size: atrxr.io.read_boxes(folder / f"{size}.{suffix}", ds, **reading)
        for size in SIZES[: sized(2, 1)]
    }
    return ds.assign_coords(group=("frame", groups)).compute(), found
