"""The dask arrays of a stack, whose tasks are made only once dask has said which it needs."""

import hashlib
import operator
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.task_spec import Task
from dask.tokenize import tokenize
from dask.typing import Key
from numpy.typing import DTypeLike

from ..private.dask import in_turn
from .ledger import batches
from .model import Array, Clip, Options
from .sensors import Sensor
from .tasks import Finish, Plan

CHUNK_PIXELS = 2**23
LARGE_CHUNK_BYTES = 2**25  # chunks grow to this size to keep their number under MANY_CHUNKS
MANY_CHUNKS = 10_000
MOST_FILES = 256  # in a chunk, so that small pictures are read in parallel too
FEW_RUNS = 8  # of video that chunks share, which fit in memory in whatever order they are read


def lazy_frames(
    sensors: Sequence[Sensor],
    shape: tuple[int, ...],
    dtype: np.dtype,
    options: Options,
    finish: Sequence[Finish | None],
    step: int | None = None,
) -> tuple[da.Array, da.Array]:
    """Return pixels as (sensor, frame, y, x), padded to `shape`, and which frames were skipped."""
    step = step or _step(sensors, shape, dtype)
    options = replace(options, storage_options=None)  # each file has its own file system
    token = tokenize(list(map(_fingerprint, sensors)), shape, dtype, step, options.identity, finish)
    sensors = [_aligned(sensor, step) for sensor in sensors]
    return _arrays(Plan(token, sensors, shape, dtype, step, options, finish))


def plan_of(array: object) -> Plan | None:
    """Return the plan of an array that is still as `lazy_frames` made it."""
    if not isinstance(array, da.Array):
        return None
    plans = (layer.plan for layer in array.dask.layers.values() if isinstance(layer, ReadLayer))
    return next((plan for plan in plans if array.name in _names(plan)), None)


def narrowed(array: da.Array, wanted: Array) -> da.Array:
    """Return an array of `lazy_frames` in which only the `wanted` frames are read."""
    plan = plan_of(array)
    if plan is None or wanted.size == plan.shape[0]:
        return array
    narrow = replace(plan, token=tokenize(plan.token, wanted), wanted=wanted)
    return _arrays(narrow)[_names(plan).index(array.name)]


class ReadLayer(Layer):
    """The tasks of a `Plan`."""

    has_legacy_tasks = False

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.plan = plan

    def is_materialized(self) -> bool:
        return False

    def get_output_keys(self) -> set[Key]:
        plan = self.plan
        chunks = range(-(-plan.shape[0] // plan.step))
        return {(plan.name, s, c) for s in range(len(plan.sensors)) for c in chunks}

    def cull(
        self, keys: set[Key], all_hlg_keys: Collection[Key]
    ) -> tuple[Layer, dict[Key, set[Key]]]:
        tasks = self.plan.tasks(keys)
        chunks = [tasks[key] for key in sorted(tasks.keys() & keys)]
        if len(tasks) - len(chunks) > FEW_RUNS:
            # dask would take them by how many runs they need, and hold the pixels beside each gap.
            tasks |= in_turn(chunks, f"turn-{self.plan.token}")
        needs = {key: set(task.dependencies) for key, task in tasks.items()}
        return MaterializedLayer(tasks, annotations=self.annotations), needs

    @cached_property
    def _all(self) -> dict[Key, Task]:
        return self.plan.tasks(self.get_output_keys())

    def __getitem__(self, key: Key) -> Task:
        return self._all[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)


def _step(sensors: Sequence[Sensor], shape: tuple[int, ...], dtype: np.dtype) -> int:
    """Return the frames per chunk, which depend on the archive alone."""
    length, pixels = shape[0], shape[1] * shape[2]
    step = CHUNK_PIXELS // pixels
    if any(sensor.files["name"][0] for sensor in sensors):
        frames_per_file = length // max(len(sensor.files) for sensor in sensors)
        step = min(step, MOST_FILES * max(frames_per_file, 1))
    for_few_chunks = length * len(sensors) // MANY_CHUNKS
    largest = LARGE_CHUNK_BYTES // (pixels * dtype.itemsize)
    step = max(step, min(for_few_chunks, largest), 1)
    return min(step, length)


def _fingerprint(sensor: Sensor) -> str:
    """Resuming depends on the names that come of this, so its text must stay as it is."""
    tokens = cache(lambda kind: ascii(tokenize(*sensor.models[kind])))
    ends = [f", {header.channel!a}, {bool(header.error)})" for header in sensor.headers]
    digest = hashlib.sha256()
    for files, kinds in zip(batches(sensor.files), batches(sensor.kinds), strict=True):
        columns = (c.tolist() for c in (files["name"], files["size"], files["modified"], kinds))
        texts = [
            f"(({name!a}, {size}, {time}){ends[kind]}" if name else f"({tokens(kind)}{ends[kind]}"
            for name, size, time, kind in zip(*columns, strict=True)
        ]
        digest.update("".join(texts).encode())
    return digest.hexdigest()


def _aligned(sensor: Sensor, step: int) -> Sensor:
    """Cut each dask array into whole frames, on the edges of the stack's chunks."""
    if not sensor.dask_arrays:
        return sensor
    clips = []
    for (source, header), start in zip(sensor.clips(), sensor.starts.tolist(), strict=False):
        if isinstance(source, da.Array):
            edges = [0, *range(step - start % step, header.length, step), header.length]
            source = source.rechunk((tuple(np.diff(edges).tolist()), -1, -1))
        clips.append(Clip(source, header))
    return Sensor.of(clips)


def _names(plan: Plan) -> tuple[str, str]:
    return f"frames-{plan.token}", f"status-{plan.token}"


def _arrays(plan: Plan) -> tuple[da.Array, da.Array]:
    lazy: list[Any] = [array for sensor in plan.sensors for array in sensor.dask_arrays]
    graph = HighLevelGraph.from_collections(plan.name, ReadLayer(plan), lazy)
    # dask makes every task of a layer without dependencies before it culls, to fuse it onward.
    needs = {"archive": set(), plan.name: {"archive", *graph.dependencies[plan.name]}}
    layers = {**graph.layers, "archive": MaterializedLayer({})}
    graph = HighLevelGraph(layers, {**graph.dependencies, **needs})
    shape = len(plan.sensors), plan.shape[0]
    pairs = da.Array(graph, plan.name, (1, plan.step), object, shape=shape)

    def member(place: int, axes: dict[str, int], dtype: DTypeLike) -> da.Array:
        dims, meta = ("sensor", "frame", *axes), np.empty((0,) * (2 + len(axes)), dtype)
        call = operator.getitem, dims, pairs, dims[:2], place, None
        return da.blockwise(*call, new_axes=axes, meta=meta, name=_names(plan)[place])

    return member(0, {"y": plan.shape[1], "x": plan.shape[2]}, plan.dtype), member(1, {}, "i1")
