"""File names that no two frames share, on any file system."""

import os
import re
from collections.abc import Sequence

import pandas as pd

from ...io.urls import file_name

LONGEST = 60


def stems(table: pd.DataFrame, sensors: Sequence[str]) -> list[str]:
    """The sensor and frame, which tell all apart; then the file and, in a clip, the place there."""
    short = [_plain(sensor) or "sensor" for sensor in sensors]
    if len({name.lower() for name in short}) < len(short):
        short = [f"{name}-{number}" for number, name in enumerate(short)]
    of_sensor, found = dict(zip(sensors, short, strict=True)), []
    columns = table.reindex(columns=["sensor", "frame", "source", "source_frame"]).fillna("")
    for sensor, frame, source, place in columns.itertuples(index=False):
        if not isinstance(frame, int | float) or frame < 0 or frame % 1:
            raise ValueError(f"frames must be numbered by whole numbers from 0; got {frame!r}")
        file = _plain(os.path.splitext(file_name(source))[0])
        parts = of_sensor[sensor], f"{int(frame):06}", file, str(place) if place and source else ""
        found.append("_".join(filter(None, parts)))
    return found


def check_splits(names: Sequence[str]) -> None:
    """Splits name folders and files, and keys of YOLO's data.yaml."""
    for name in filter(None, names):
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", name) or name in (
            "names",
            "nc",
            "path",
            "download",
        ):
            raise ValueError(f"{name!r} cannot name a split; use such as train, val and test")


def _plain(text: object) -> str:
    return re.sub("[^A-Za-z0-9]+", "-", str(text))[:LONGEST].strip("-")
