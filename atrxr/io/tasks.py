"""The tasks that read a stack's chunks. Each carries only its own frames' part of the index.

Chunks are regular, whatever the keyframes: video is decoded by separate tasks, in runs that start
on a keyframe, and the chunks take their frames from those.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from .formats.readers import Read
from .model import Array, Options
from .sensors import Sensor

RUN_BYTES = 2**28  # the most that one task decodes, however far apart the keyframes

Finish = Callable[[Array], Array]


@dataclass(frozen=True)
class Plan:
    """All that is needed to make the task of any chunk, whose result is (pixels, status)."""

    token: str
    sensors: Sequence[Sensor]
    shape: tuple[int, ...]  # frame, y, x
    dtype: np.dtype[Any]
    step: int  # frames per chunk
    options: Options
    finish: Sequence[Finish | None]  # what each sensor's frames pass through
    wanted: Array | None = None  # the only frames that will be looked at

    @property
    def name(self) -> str:
        return f"read-{self.token}"

    def tasks(self, keys: Iterable[Any]) -> dict[Any, Task]:
        """Return the tasks for those of `keys` that are this plan's chunks."""
        chunks: dict[int, list[int]] = {}
        for key in keys:
            if isinstance(key, tuple) and key[0] == self.name:
                chunks.setdefault(key[1], []).append(key[2])
        tasks: dict[Any, Task] = {}
        for sensor, numbers in chunks.items():
            frames = self._frames(sensor, numbers)
            pieces: dict[int, list[Any]] = {number: [] for number in numbers}
            for number, piece in self._pieces(sensor, frames, tasks):
                pieces[number].append(piece)
            for number in numbers:
                start = number * self.step
                places = frames[slice(*frames.searchsorted([start, start + self.step]))] - start
                shape = 1, min(self.step, self.shape[0] - start), *self.shape[1:]
                paste = partial(_paste, shape, self.dtype, self.finish[sensor], places)
                key = self.name, sensor, number
                tasks[key] = Task(key, paste, *pieces[number])
        return tasks

    def _frames(self, sensor: int, chunks: list[int]) -> Array:
        """Return the frames to be read for some of a sensor's chunks."""
        frames = (np.sort(chunks)[:, None] * self.step + np.arange(self.step)).ravel()
        frames = frames[frames < self.sensors[sensor].length]
        return frames if self.wanted is None else frames[np.isin(frames, self.wanted)]

    def _pieces(
        self, number: int, frames: Array, runs: dict[Any, Task]
    ) -> Iterator[tuple[int, Any]]:
        """Yield chunk numbers, each with what iterates over its next frames; add to `runs`."""
        sensor = self.sensors[number]
        clips, places = sensor.locate(frames)
        chunks = frames // self.step
        # Files of one frame are read together with those next to them that are alike.
        kinds = sensor.kinds[clips]
        single = np.array([h.length == 1 and not (h.sequential or h.error) for h in sensor.headers])
        sources = np.where(single[kinds] & (sensor.files["name"][clips] != ""), ~kinds, clips)
        for run in _groups(sources, self._runs(sensor, sources, kinds, places, chunks)):
            piece, first = self._piece(sensor, clips[run], places[run]), chunks[run.start]
            if first == chunks[run.stop - 1]:
                yield first, piece
                continue
            key = f"decode-{tokenize(self.token, number, frames[run])}"
            runs[key] = Task(key, list, piece)
            for part in _groups(chunks[run]):
                yield chunks[run][part.start], Task(None, operator.getitem, TaskRef(key), part)

    def _runs(
        self, sensor: Sensor, sources: Array, kinds: Array, places: Array, chunks: Array
    ) -> Array:
        """Label the frames that are read together: the keyframe intervals that start in a chunk."""
        labels = chunks.copy()
        most = max(RUN_BYTES // (self.shape[1] * self.shape[2] * self.dtype.itemsize), 1)
        for span in _groups(sources):
            if (header := sensor.headers[kinds[span.start]]).sequential:
                entries = header.entry_of(places[span])
                key = entries.searchsorted(entries)
                labels[span] = chunks[span][key + (np.arange(len(key)) - key) // most * most]
        return labels

    def _piece(self, sensor: Sensor, clips: Array, places: Array) -> Any:
        """Return what iterates over frames of one clip, or over files of one kind and one frame."""
        source, header = sensor.models[sensor.kinds[clips[0]]]
        if sensor.files["name"][clips[0]] and not header.error:
            clips, places = (clips[:1], places) if clips[0] == clips[-1] else (clips, places[:1])
            return Read(sensor.files[clips], header.part(places), places, self.options)
        if header.error or source is None:
            return [None if header.error else np.empty((0, 0), header.dtype)] * len(places)
        sizes = header.sized(places)[1:3]
        if not isinstance(source, da.Array):
            return Task(None, _crop, source[places[0] : places[-1] + 1], places - places[0], *sizes)
        # A dask array is cut on the edges of the stack's chunks, so its first block may be short.
        shifted = places + sensor.starts[clips[0]] % self.step
        block = int(shifted[0] // self.step)
        within = shifted % self.step if block else places
        return Task(None, _crop, TaskRef((source.name, block, 0, 0)), within, *sizes)


def _groups(*labels: Array) -> Iterator[slice]:
    """Yield the stretches along which none of the labels changes."""
    changes = np.flatnonzero(np.any(np.diff(labels), axis=0)) + 1
    edges = [0, *changes.tolist(), len(labels[0])] if len(labels[0]) else []
    return itertools.starmap(slice, itertools.pairwise(edges))


def _crop(pixels: Array, frames: Array, heights: Any, widths: Any) -> list[Array]:
    return [pixels[frame, :h, :w] for frame, h, w in np.broadcast(frames, heights, widths)]


def _paste(
    shape: tuple[int, ...],
    dtype: Any,
    finish: Finish | None,
    places: Array,
    *pieces: Iterable[Array | None],
) -> tuple[Array, Array]:
    chunk = np.zeros(shape, dtype)  # the system supplies zeros only where they are touched
    status = np.zeros(shape[:2], np.int8)
    for place, image in zip(places, itertools.chain(*pieces), strict=True):
        if image is None:
            status[0, place] = 1
        else:
            pixels = chunk[0, place, : image.shape[0], : image.shape[1]]
            holed = chunk.dtype.kind == "f" and np.ma.is_masked(image)
            counts = np.ma.filled(image, 0) if holed else np.asarray(image)
            pixels[:] = finish(counts) if finish else counts
            if holed:
                pixels[np.ma.getmask(image)] = np.nan
    return chunk, status
