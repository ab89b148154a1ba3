"""The tasks that read a stack's chunks. Each carries only its own frames' part of the index.

Chunks are regular, whatever the keyframes: video is decoded by separate tasks, in runs that start
on a keyframe, and the chunks take their frames from those.
"""

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import dask.array as da
import numpy as np
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from dask.typing import Key

from ..core.workers import RUN, Checked, checked
from .formats.readers import Read
from .model import Array, Options
from .sensors import Sensor

RUN_BYTES = 2**28  # the most that one task decodes, however far apart the keyframes

Finish = Callable[[Array], Array]
Piece = Iterable[Array | None] | Task  # frames that follow each other; None for a skipped one
Tasks = dict[Key, Task]


@dataclass(frozen=True)
class Plan:
    """All that is needed to make the task of any chunk, whose result is (pixels, status)."""

    token: str
    sensors: Sequence[Sensor]
    shape: tuple[int, ...]  # frame, y, x
    dtype: np.dtype
    step: int  # frames per chunk
    options: Options
    finish: Sequence[Finish | None]  # what each sensor's frames pass through
    wanted: Array | None = None  # the only frames that will be looked at
    run: Checked = RUN

    @property
    def name(self) -> str:
        return f"read-{self.token}"

    def tasks(self, keys: Iterable[Key]) -> Tasks:
        """Return the tasks for those of `keys` that are this plan's chunks."""
        chunks = defaultdict(list)
        for key in keys:
            if isinstance(key, tuple) and key[0] == self.name:
                _, sensor, chunk = cast(tuple[str, int, int], key)
                chunks[sensor].append(chunk)
        tasks: Tasks = {}
        for sensor, numbers in chunks.items():
            frames = self._frames(sensor, numbers)
            pieces, decoding = self._pieces(sensor, frames)
            tasks |= decoding
            for chunk in numbers:
                task = self._pasting(sensor, chunk, frames, pieces[chunk])
                tasks[task.key] = task
        return {key: checked(task, self.run) for key, task in tasks.items()}

    def _pasting(self, sensor: int, chunk: int, frames: Array, pieces: list[Piece]) -> Task:
        """Return the task that makes a chunk of its pieces."""
        start = chunk * self.step
        stop = min(start + self.step, self.shape[0])
        places = frames[frames.searchsorted(start) : frames.searchsorted(stop)] - start
        shape = 1, stop - start, *self.shape[1:]
        paste = partial(_paste, shape, self.dtype, self.finish[sensor], places)
        return Task((self.name, sensor, chunk), paste, *pieces)

    def _frames(self, sensor: int, chunks: list[int]) -> Array:
        """Return the frames to be read for some of a sensor's chunks."""
        frames = (np.sort(chunks)[:, None] * self.step + np.arange(self.step)).ravel()
        frames = frames[frames < self.sensors[sensor].length]
        return frames if self.wanted is None else frames[np.isin(frames, self.wanted)]

    def _pieces(self, number: int, frames: Array) -> tuple[dict[int, list[Piece]], Tasks]:
        """Return the pieces of each chunk, and the tasks that decode runs for several chunks."""
        sensor = self.sensors[number]
        clips, places = sensor.locate(frames)
        chunks = frames // self.step
        pieces: dict[int, list[Piece]] = defaultdict(list)
        decoding: Tasks = {}
        for run in self._runs(sensor, clips, places, chunks):
            piece, met = self._piece(sensor, clips[run], places[run]), chunks[run]
            if met[0] == met[-1]:
                pieces[met[0]].append(piece)
                continue
            key = f"decode-{tokenize(self.token, number, frames[run])}"
            decoding[key] = Task(key, list, piece)
            for part in _groups(met):
                pieces[met[part.start]].append(Task(None, operator.getitem, TaskRef(key), part))
        return pieces, decoding

    def _runs(self, sensor: Sensor, clips: Array, places: Array, chunks: Array) -> Iterator[slice]:
        """Yield the frames that are read together: those of one source, for one chunk.

        In video, the frames from one keyframe to the next all go with the chunk of the first.
        """
        sources, owners = _sources(sensor, clips), chunks.copy()
        frame_bytes = self.shape[1] * self.shape[2] * self.dtype.itemsize
        most = max(RUN_BYTES // frame_bytes, 1)
        for span in _groups(sources):
            header = sensor.headers[sensor.kinds[clips[span.start]]]
            if header.sequential:
                keyframes = header.entry_of(places[span])
                firsts = keyframes.searchsorted(keyframes)
                behind = np.arange(len(firsts)) - firsts
                owners[span] = chunks[span][firsts + behind // most * most]
        return _groups(sources, owners)

    def _piece(self, sensor: Sensor, clips: Array, places: Array) -> Piece:
        """Return the frames of one clip, or of files of one kind and one frame."""
        source, header = sensor.models[sensor.kinds[clips[0]]]
        if header.error:
            return [None] * len(places)
        if sensor.files["name"][clips[0]]:
            if clips[0] == clips[-1]:
                clips = clips[:1]
            else:
                places = places[:1]
            return Read(sensor.files[clips], header.part(places), places, self.options)
        if source is None:
            return [np.empty((0, 0), header.dtype)] * len(places)
        sized = header.sized(places)
        if isinstance(source, da.Array):
            # It is cut on the edges of the stack's chunks, so its first block may be short.
            shifted = places + sensor.starts[clips[0]] % self.step
            block = int(shifted[0] // self.step)
            pixels = TaskRef((source.name, block, 0, 0))
            within = shifted % self.step if block else places
        else:
            pixels, within = source[places[0] : places[-1] + 1], places - places[0]
        return Task(None, _crop, pixels, within, sized.height, sized.width)


def _sources(sensor: Sensor, clips: Array) -> Array:
    """Label each frame by its clip. Files of one frame share the label of all that are alike."""
    kinds = sensor.kinds[clips]
    is_still = np.array([h.length == 1 and not (h.sequential or h.error) for h in sensor.headers])
    is_file = sensor.files["name"][clips] != ""
    return np.where(is_still[kinds] & is_file, -1 - kinds, clips)


def _groups(*labels: Array) -> Iterator[slice]:
    """Yield the stretches along which none of the labels changes."""
    changes = np.flatnonzero(np.any(np.diff(labels), axis=0)) + 1
    edges = [0, *changes.tolist(), len(labels[0])] if len(labels[0]) else []
    return itertools.starmap(slice, itertools.pairwise(edges))


def _crop(pixels: Array, frames: Array, heights: int | Array, widths: int | Array) -> list[Array]:
    return [pixels[frame, :h, :w] for frame, h, w in np.broadcast(frames, heights, widths)]


def _paste(
    shape: tuple[int, ...],
    dtype: np.dtype,
    finish: Finish | None,
    places: Array,
    *pieces: Iterable[Array | None],
) -> tuple[Array, Array]:
    is_full = len(places) == shape[1]  # if not, the system supplies zeros only where they are read
    chunk = (np.empty if is_full else np.zeros)(shape, dtype)
    status = np.zeros(shape[:2], np.int8)
    for place, image in zip(places, itertools.chain(*pieces), strict=True):
        if is_full and (image is None or image.shape != shape[2:]):
            chunk[0, place] = 0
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
