"""Which frames belong together by their names: as one clip, or as one scene in several sensors."""

import logging
import os
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..core.dims import FRAME_DIMS
from ..core.parameters import look_up
from ..core.terminal import printable
from ..io.files import redact
from ..video.footage import FOLDER, Clip
from ..video.linking import Whole
from .archive import Archive


def with_clips(archive: Archive, clip: Clip) -> pd.DataFrame:
    """The frames with the name of their `file` or array, and of their `clip`.

    Frames of one name are one clip, even if other frames lie between them.
    """
    frames, clip = archive.frames, archive.recorded_clip if clip is None else clip
    sources, names = pd.factorize(frames["source"])
    files = pd.Series(np.array(_shortened(list(names)), object)[sources], frames.index)
    if (is_array := frames["source"] == "").any():
        runs = pd.Series(archive.reel.clips)[frames.index][is_array]
        files[is_array] = "array " + runs.astype(str)
    if clip is None:
        clips = files
    elif isinstance(clip, str) and clip == FOLDER and FOLDER not in archive.ds.variables:
        is_still = frames["source_frame"].groupby(sources).transform("max").eq(0) & ~is_array
        clips = files.mask(is_still, files.map(lambda name: name.rpartition("/")[0] or "."))
    else:
        values = archive.along(look_up(archive.ds, clip, FRAME_DIMS, "clip"))
        clips = values.astype(str).where(values.notna() & (values != ""), files)
    return frames.assign(file=files, clip=clips)


def _shortened(names: list[str]) -> list[str]:
    """Without the folder that all are in."""
    names = [redact(name).replace(os.sep, "/") for name in names]
    shared = os.path.commonprefix([name for name in names if name])  # noqa: RUF071 (also URLs)
    start = shared.rfind("/") + 1
    return [name[start:] for name in names]


def in_stretches(frames: pd.DataFrame, length: int, gap: int) -> pd.DataFrame:
    """Cut each clip into clips of `length` frames, and drop `gap` frames between them."""
    number, place = np.divmod(frames.groupby(["sensor", "clip"]).cumcount(), length + gap)
    cut = frames.assign(clip=frames["clip"] + " #" + (number + 1).astype(str), stretch=number)
    return cut[place < length]


def same_scenes(frames: pd.DataFrame) -> Iterator[tuple[Whole, Whole]]:
    """For each two sensors, the places in `frames` at which they saw the same.

    Files go together by their names, or else by their order if the sensors have equally many, and
    frames by their order if they have equally many of those.
    """
    if frames["sensor"].nunique() == 1:
        return
    frames = frames.assign(row=np.arange(len(frames)), stretch=frames.get("stretch", 0))
    sensors = {}
    for sensor, own in frames.groupby("sensor", sort=False):
        order, files = pd.factorize(own["file"])
        stems = [os.path.splitext(name)[0].lower() for name in _shortened(list(files))]
        names = np.array([stem.replace(str(sensor).lower(), "") for stem in stems], object)
        sensors[sensor] = own.assign(name=names[order], order=order)
    for (first, one), (second, other) in combinations(sensors.items(), 2):
        counts = one["order"].max() + 1, other["order"].max() + 1
        if 2 * len({*one["name"]} & {*other["name"]}) > min(counts):
            key = ["name", "stretch"]
        elif counts[0] == counts[1]:
            key = ["order", "stretch"]
        elif len(one) == len(other):
            key = ["frame"]
        else:
            message = "The sensors %s and %s are taken for separate footage: their files differ."
            logging.getLogger("atrxr").warning(message, *map(printable, map(str, (first, second))))
            continue
        one, other = (x.assign(nth=x.groupby(key).cumcount()) for x in (one, other))
        pairs = one[[*key, "nth", "row"]].merge(other[[*key, "nth", "row"]], on=[*key, "nth"])
        yield pairs["row_x"].to_numpy(), pairs["row_y"].to_numpy()


def joined(clips: Whole, pairs: list[tuple[Whole, Whole]]) -> Whole:
    """A group for each frame: its clip, and all that a chain of these pairs of frames leads to."""
    one, other = (clips[np.concatenate(side)] for side in zip(*pairs, strict=True))
    edges = coo_array((np.ones(one.size, bool), (one, other)), (clips.max() + 1,) * 2)
    return connected_components(edges, directed=False)[1][clips].astype(np.intp)
