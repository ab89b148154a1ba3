"""Which of a stack's files a label file is for, going by its name and folder."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..files import File
from . import names
from .placing import sources_of

GENERIC_NAMES = "gt", "det", "groundtruth", "groundtruth_rect", "annotations"
VIDEO_FRAME = re.compile(r"(.*)_(\d+)")


def sequence_name(file: File) -> str:
    """Return a file's name, or for `name/gt/gt.txt` and its like, that of the folder above."""
    folder, stem = names.split(file.name)
    return next(part for part in (stem, *folder.split("/")[::-1]) if part not in GENERIC_NAMES)


@dataclass
class SourceLookup:
    frames: pd.DataFrame
    first_frame: int

    def of(self, files: list[File]) -> dict[str, set[str]]:
        """Return the sources that each file is named after."""
        homes = defaultdict(set)
        for label, _, source in names.match([f.name for f in files], self.sources, files=True):
            homes[label].add(source)
        return homes

    def of_sequence(self, file: File) -> set[str]:
        """Return the sources of the sequence that a file such as `name/gt/gt.txt` is for."""
        return self.by_name.get(sequence_name(file), set())

    def of_video_frame(self, file: File) -> tuple[set[str], int] | None:
        """Return the clip and frame of a file that Ultralytics names `clip_N.txt`, N from 1."""
        if not (match := VIDEO_FRAME.fullmatch(names.split(file.name)[1])):
            return None
        clips = self._clips_by_stem.get(match[1], {}).values()
        if any(len(alike) > 1 for alike in clips):
            raise ValueError(f"{file.name} fits several clips of one name; open one at a time")
        frame = int(match[2]) - self.first_frame
        if clips and frame < 0:
            raise ValueError(f"{file.name}: frames count from 1, unless you give frame_origin=0")
        return (set().union(*clips), frame) if clips else None

    @cached_property
    def sources(self) -> dict[str, list[str]]:
        return sources_of(self.frames)

    @cached_property
    def frames_of(self) -> dict[str, np.ndarray]:
        return self.frames.groupby("source", sort=False).indices

    @cached_property
    def clips(self) -> set[str]:
        return set(self.frames.loc[self.frames["is_clip"], "source"].unique())

    @cached_property
    def _clips_by_stem(self) -> dict[str, dict[str, set[str]]]:
        found: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for sensor, sources in self.sources.items():
            for clip in self.clips.intersection(sources):
                found[names.split(clip)[1]][sensor].add(clip)
        return found

    @cached_property
    def by_name(self) -> dict[str, set[str]]:
        """The sources that have each name, or lie below a folder of that name."""
        found = defaultdict(set)
        for source in self.frames["source"].unique():
            folder, stem = names.split(source)
            for part in filter(None, (*folder.split("/"), stem)):
                found[part].add(source)
        return found
