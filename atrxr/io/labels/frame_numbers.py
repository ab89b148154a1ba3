"""Which frame of the stack is meant by a frame number, in labels of a clip or a run of pictures."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from . import names

NUMBER = re.compile(r"(\d{1,15})\D*$")
CVAT_FRAME = re.compile(r"frame_\d{6}")


def places(
    frames: pd.DataFrame, are_named: bool, last: float, cvat_length: int | None
) -> pd.Series:
    """Return each frame's place in its sequence, from 0, for labels that end at the place `last`.

    Labels that are named after `frames` are for each clip or folder among them. Others run along
    the whole stack. CVAT counts the pictures that it was given, whatever their names, so if there
    are `cvat_length` of them, they go by their order.
    """
    found = []
    for run in _runs(frames, are_named):
        counted = run["frame"] - (run["frame"].min() if are_named else 0)
        if (run["number"] >= 0).all() and run["number"].is_unique:
            found.append(run["number"])
        elif run["is_clip"].any() or (run["source"] == "").any():
            found.append(run["source_frame"] if are_named else run["frame"])
        elif len(run) == cvat_length and not _are_from_cvat(run):
            found.append(counted)
        else:
            numbered = _by_name(run, last, cvat_length is not None)
            found.append(counted if numbered is None else numbered)
    return pd.concat(found)


def _runs(frames: pd.DataFrame, are_named: bool) -> Iterator[pd.DataFrame]:
    keys = [frames["sensor"]]
    if are_named:
        folders = frames["source"].str.replace(r"[^/\\]*(::.*)?$", "", n=1, regex=True)
        keys.append(frames["source"].where(frames["is_clip"], folders))
    return (run for _, run in frames.groupby(keys, sort=False))


def _are_from_cvat(pictures: pd.DataFrame) -> bool:
    return all(CVAT_FRAME.fullmatch(names.split(source)[1]) for source in pictures["source"])


def _by_name(pictures: pd.DataFrame, last: float, is_cvat: bool) -> pd.Series | None:
    """Return the places that the pictures' names give, unless they hold no frame numbers."""
    stems = [names.split(source)[1] for source in pictures["source"]]
    found = [int(match[1]) for match in map(NUMBER.search, stems) if match]
    if len(found) < len(stems):
        return None
    if len(set(found)) < pictures["source"].nunique():
        if all(stem.isdecimal() for stem in stems):
            raise ValueError(
                "it does not say which of the stack's sequences it labels; "
                "name it, or the folder above gt/, like that sequence's folder"
            )
        return None
    numbers, ahead = np.array(found), np.min(found - pictures["frame"])
    as_mot_names = all(len(stem) == 6 and stem.isdecimal() for stem in stems)
    if not (as_mot_names or ahead <= 1 or numbers.min() <= last + 1):
        return None  # such as times, or a camera's running count
    from_zero = numbers.min() == 0 or (is_cvat and _are_from_cvat(pictures))
    from_zero |= bool(((numbers == pictures["frame"]) & pictures["lacks_first"]).all())
    return pd.Series(numbers - (not from_zero), pictures.index)
