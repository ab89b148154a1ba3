"""The frames that a detector was run on, and the clips that they belong to."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from ..core.dims import FRAME_DIMS
from ..core.parameters import look_up
from ..io.labels import names
from .sampling import default_clips, given_clips, in_runs

Frames: TypeAlias = int | slice | xr.DataArray | ArrayLike | Sequence[str | os.PathLike[str]] | None
BY_CHANCE = 1e-6  # below which detections on every Nth frame alone are no accident


def frames_run(ds: xr.Dataset, frames: Frames) -> NDArray[np.bool_]:
    """Whether each (sensor, frame) exists and is among `frames`."""
    was_run = (ds.variables["height"].values > 0) & _among(ds, frames)
    if not was_run.any():
        raise ValueError("there is no frame to evaluate; check frames= and any selection")
    return was_run


def _among(ds: xr.Dataset, frames: Frames) -> NDArray[np.bool_]:
    labels = ds.get_index("frame")
    if frames is None:
        return np.array(True)
    if isinstance(frames, slice):
        return labels.isin(labels[labels.slice_indexer(frames.start, frames.stop, frames.step)])
    if isinstance(frames, int | np.integer) and not isinstance(frames, bool):
        if frames < 1:
            raise ValueError(f"frames={frames} is no step; give N for every Nth frame, or a list")
        return _places_in_clips(ds)[1] % frames == 0
    if isinstance(frames, xr.DataArray) and frames.dtype == bool:
        return look_up(ds, frames, FRAME_DIMS, "frames").variable.set_dims(ds.height.sizes).values
    is_one = isinstance(frames, os.PathLike | xr.DataArray | np.ndarray) or np.isscalar(frames)
    given = np.atleast_1d(frames if is_one else list(frames))  # type: ignore[arg-type]
    if given.dtype == bool:
        if given.shape not in (labels.shape, ds.height.shape):
            raise ValueError(f"frames holds {given.size} truth values, for {labels.size} frames")
        return given
    if given.dtype.kind in "OU":
        return _named(ds, set(map(str, given.flat)))
    if (unknown := given[~np.isin(given, labels)]).size:
        raise ValueError(f"frames holds {unknown[0]}, which is not among the stack's frames")
    return labels.isin(given.ravel())


def _named(ds: xr.Dataset, given: set[str]) -> NDArray[np.bool_]:
    """The frames of these files, which are matched as the names in labels are."""
    sources = dict(zip(map(str, ds.sensor.values), ds.source.values, strict=True))
    distinct = {sensor: list(pd.unique(files)) for sensor, files in sources.items()}
    exact = given & set(ds.source.values.flat)
    links = list(names.match(given - exact, distinct, files=False))
    if unknown := given - exact - {name for name, _, _ in links}:
        raise ValueError(f"frames names {min(unknown)!r}, which is no file of the stack")
    wanted = exact | {source for _, _, source in links}
    return np.array([pd.Index(files).isin(wanted) for files in sources.values()])


def _places_in_clips(ds: xr.Dataset) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A number for each frame's clip, and the frame's own in its file or its folder."""
    clips = pd.factorize(default_clips(ds))[0].reshape(ds.height.shape)
    clips += np.arange(len(clips))[:, None] * (clips.max() + 1)
    labels = np.broadcast_to(np.arange(clips.shape[1]), clips.shape)
    rows = pd.DataFrame({"label": labels.ravel(), "own": ds.source_frame.values.ravel()})
    groups = rows.groupby(clips.ravel())
    in_folder = rows["label"] - groups["label"].transform("min")
    places = rows["own"].where(groups["own"].transform("max") > 0, in_folder)
    return clips, places.to_numpy().reshape(clips.shape)


def check_no_stride(ds: xr.Dataset, places: Mapping[str, NDArray[np.intp]]) -> None:
    """Refuse to count all frames when a detector's boxes lie only on every Nth of each clip."""
    height = ds.variables["height"]
    for name, own in places.items():
        boxes = np.bincount(own, minlength=height.size).reshape(height.shape)
        if stride := _stride(ds, boxes):
            step, is_from_first = stride
            way = step if is_from_first else "(a truth value for each frame)"
            raise ValueError(
                f"{name} has detections only on one frame in {step}, so it seems not to have been "
                "run on the others, whose targets would all count as missed. Say which frames it "
                f"was run on: frames={way}, or frames=1 for all (--frames on the command line)"
            )


def _stride(ds: xr.Dataset, boxes: NDArray[np.intp]) -> tuple[int, bool] | None:
    """The step between frames with boxes, and whether it starts with each clip's first frame.

    None if chance, the stack's own gaps, or where the targets are would explain it.
    """
    detected = boxes > 0
    if 2 * np.count_nonzero(detected[:, 1:] & detected[:, :-1]) >= np.count_nonzero(detected):
        return None
    clips, places = _places_in_clips(ds)
    is_next = np.diff(clips[detected]) == 0
    if (step := int(np.gcd.reduce(np.diff(places[detected])[is_next]))) < 2:
        return None
    phases = np.full(clips.max() + 1, -1)
    phases[clips[detected]] = places[detected] % step
    could_be = (phases[clips] >= 0) & (ds.variables["height"].values > 0)
    is_between = could_be & (places % step != phases[clips])
    witnesses = is_next
    if "target_top" in ds.variables:
        targets = (ds.variables["target_bottom"] > ds.variables["target_top"]).sum("target").values
        if not targets[is_between].any():  # so only false alarms would have lain between
            witnesses = is_next & (boxes > targets)[detected][1:]
    chance = (1 - is_between.sum() / could_be.sum()) ** witnesses.sum()
    return (step, phases.max() == 0) if chance < BY_CHANCE else None


def clip_coords(
    ds: xr.Dataset, was_run: NDArray[np.bool_], clip: str | xr.DataArray | None
) -> dict[str, xr.Variable]:
    """Number the clips of each sensor, with −1 where the detector was not run."""
    if (clip := given_clips(ds, clip)) is None:
        given = default_clips(ds).reshape(was_run.shape)
    else:
        given = clip.variable.set_dims(ds.height.sizes).values
    numbers, are_runs = np.full(was_run.shape, -1), np.zeros(len(was_run), bool)
    for sensor, frames in enumerate(was_run):
        own = pd.factorize(given[sensor, frames], use_na_sentinel=False)[0]
        if clip is None and own.size and not own.any():
            own, are_runs[sensor] = pd.factorize(in_runs(own))[0], True
        numbers[sensor, frames] = own
    group = {"long_name": "group of frames that are resampled together", "units": "1"}
    runs = {"long_name": "whether a lone clip was cut into runs of frames", "units": "1"}
    return {
        "clip": xr.Variable(FRAME_DIMS, numbers, group),
        "clips_are_runs": xr.Variable(("sensor",), are_runs, runs),
    }
