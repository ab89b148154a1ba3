"""The dask graphs that compute and write blocks, a window of them at a time.

Dask chunks need not line up with blocks. The chunks of all variables that cover the same place
make a *piece*, which is one task where the computation is blockwise. A block's task pastes
together the pieces that it overlaps.

Left to itself, dask starts many blocks at once. So tasks are ranked, block by block and within one
frame by frame, and little is held in memory or lost in a kill.
"""

import itertools
import math
import uuid
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from dask.task_spec import GraphNode, Task, TaskRef
from dask.typing import Key

from ..private.dask import convert_legacy_graph
from .grid import Region, sizes_of

# The size of a window, per thread: long enough that the wait for its last task is slight, short
# enough that its graph, and at worst all its results, fit in memory.
WINDOW_PIECES = 64
WINDOW_BYTES = 2**29
MAX_WINDOW_PIECES = 8192

Graph = dict[Key, GraphNode]
Slices = tuple[slice, ...]
# For a variable's name, region and type: each chunk, with the overlap within it and the region.
Pastes = dict[tuple[str, tuple[range, ...], np.dtype], list[tuple[Key, Slices, Slices]]]
Parts = list[tuple[str, Slices, np.ndarray]]  # a variable's name, a region of it, and its values
Save = Callable[[Parts], object]


@dataclass
class Window:
    """Some blocks, with all the tasks that they need."""

    graph: Graph = field(default_factory=dict)
    blocks: dict[Key, int] = field(default_factory=dict)  # the block that each task writes
    pieces: dict[Key, list[Key]] = field(default_factory=dict)  # in order, with their chunks
    start: int = 0  # the number of pieces in earlier windows
    nbytes: int = 0
    shared: list[Key] = field(default_factory=list)  # results that the next window needs too

    def tasks(self, carried: Mapping[Key, Any]) -> Graph:
        """Return the graph to run, given the results that the last window shared."""
        wanted = [*self.blocks, *self.shared]
        graph, _ = cull({**self.graph, **dict.fromkeys(carried, _CARRIED)}, wanted)
        _fuse(graph, self.pieces, keep={*wanted, *carried})
        return {key: carried.get(key, task) for key, task in graph.items()}

    def ranks(self) -> dict[Key, int]:
        """Number each task by the first piece that needs it. Writing goes before all else."""
        ranks = dict.fromkeys(self.blocks, 0)
        for rank, piece in enumerate(self.pieces, self.start + 1):
            stack = [piece]
            while stack:
                if (key := stack.pop()) in self.graph and key not in ranks:
                    ranks[key] = rank
                    stack += self.graph[key].dependencies
        return ranks

    def priority(self) -> Callable[[Key], int]:
        """Return the `ranks` as a cluster takes them, for `dask.annotate`."""
        return defaultdict(int, {key: -rank for key, rank in self.ranks().items()}).__getitem__


_CARRIED = Task("carried", print)  # stands for a result while a graph is cut and fused


def windows(
    variables: Mapping[str, xr.Variable],
    regions: Iterable[tuple[int, Region, Save]],
    threads: Callable[[], int],
) -> Iterator[Window]:
    """Yield windows that pass each variable's part of each numbered region to its `Save`.

    What that returns is the result of the block. `threads` tells how many are at work.
    """
    layers = HighLevelGraph.merge(*(variable.data.dask for variable in variables.values()))
    planned = (_attach(w, layers) for w in _plan(variables, regions, threads))
    for window, following in itertools.pairwise(itertools.chain(planned, [Window()])):
        fresh = (task for key, task in following.graph.items() if key not in window.graph)
        needed = {key for task in fresh for key in task.dependencies}
        window.shared = list(needed & window.graph.keys())
        yield window


def _plan(
    variables: Mapping[str, xr.Variable],
    regions: Iterable[tuple[int, Region, Save]],
    threads: Callable[[], int],
) -> Iterator[Window]:
    """Yield windows that hold the tasks which write blocks, and name the pieces for them."""
    run = uuid.uuid4().hex  # a cluster must not take an earlier run's write for this one's
    edges = {
        name: {
            str(dim): list(itertools.accumulate(sizes, initial=0))
            for dim, sizes in variable.chunksizes.items()
        }
        for name, variable in variables.items()
    }
    dims = list(sizes_of(variables))
    window, scale = Window(), threads()
    for block, region, save in regions:
        pastes: Pastes = defaultdict(list)
        needed: dict[Key, list[int]] = {}  # where each piece starts
        pieces: dict[Key, set[Key]] = defaultdict(set)
        for name, variable in variables.items():
            spans = [region.get(dim, range(at[-1])) for dim, at in edges[name].items()]
            # Of the blocks along a dimension, the first writes the variables that lack it.
            writes = not any(span.start for dim, span in region.items() if dim not in edges[name])
            if writes:
                window.nbytes += variable.dtype.itemsize * math.prod(map(len, spans))
            for index, source, target in _overlaps(edges[name].values(), spans):
                place = _place(edges[name], index)
                piece: Key = (f"piece-{run}", *sorted(place.items()))
                chunk = (variable.data.name, *index)
                pieces[piece].add(chunk)
                if writes:
                    needed[piece] = [place.get(dim, (0,))[0] for dim in dims]
                    pastes[name, tuple(spans), variable.dtype].append((chunk, source, target))
        key = (f"write-{run}", block)
        window.blocks[key] = block
        for piece in sorted(needed, key=needed.__getitem__):
            window.pieces[piece] = sorted(pieces[piece], key=str)
        window.graph[key] = Task(key, _Block(dict(pastes), save), *map(TaskRef, needed))
        most = min(WINDOW_PIECES * scale, MAX_WINDOW_PIECES)
        if len(window.pieces) >= most or window.nbytes >= WINDOW_BYTES * scale:
            yield window
            window, scale = Window(start=window.start + len(window.pieces)), threads()
    if window.blocks:
        yield window


def _place(edges: dict[str, list[int]], index: tuple[int, ...]) -> dict[str, tuple[int, int]]:
    """Return a chunk's extent along the dimensions that it does not span."""
    along = zip(edges.items(), index, strict=True)
    return {dim: (at[i], at[i + 1]) for (dim, at), i in along if len(at) > 2}


def _overlaps(
    edges: Iterable[list[int]], spans: list[range]
) -> Iterator[tuple[tuple[int, ...], Slices, Slices]]:
    """Yield each chunk that a region meets: its index, and the overlap within it and the region."""
    axes = []
    for at, span in zip(edges, spans, strict=True):
        axis = []
        for i in range(bisect_right(at, span.start) - 1, bisect_left(at, span.stop)):
            low, high = max(at[i], span.start), min(at[i + 1], span.stop)
            in_chunk = slice(low - at[i], high - at[i])
            in_region = slice(low - span.start, high - span.start)
            axis.append((i, in_chunk, in_region))
        axes.append(axis)
    for parts in itertools.product(*axes):
        yield tuple(zip(*parts, strict=True)) or ((), (), ())


def _attach(window: Window, layers: HighLevelGraph) -> Window:
    """Add a window's pieces to its graph, with the tasks that compute them."""
    wanted = {chunk for chunks in window.pieces.values() for chunk in chunks}
    tasks = convert_legacy_graph(layers.cull(wanted).to_dict())
    window.graph |= cull(tasks, list(wanted))[0]  # a layer may come back whole
    for key, chunks in window.pieces.items():
        window.graph[key] = Task(key, _Piece(chunks), *map(TaskRef, chunks))
    return window


def _fuse(graph: Graph, pieces: Iterable[Key], keep: set[Key]) -> None:
    """Merge each piece with the tasks that serve it alone, so that its pixels never wait."""
    dependents = defaultdict(set)
    for key, task in graph.items():
        for dependency in task.dependencies:
            dependents[dependency].add(key)
    for piece in pieces:
        group, stack = {piece}, list(graph[piece].dependencies)
        while stack:
            key = stack.pop()
            if key in graph and key not in group and key not in keep and dependents[key] <= group:
                group.add(key)
                stack += graph[key].dependencies
        layers = {key[0] if isinstance(key, tuple) else key for key in group}
        if 1 < len(layers) == len(group):  # several tasks of a layer should run in parallel
            graph[piece] = Task.fuse(*(graph.pop(key).substitute({}, key) for key in group))


@dataclass
class _Piece:
    chunks: list[Key]

    def __call__(self, *values: object) -> dict[Key, object]:
        return dict(zip(self.chunks, values, strict=True))


@dataclass
class _Block:
    pastes: Pastes
    save: Save

    def __call__(self, *pieces: dict[Key, object]) -> object:
        chunks = {key: value for piece in pieces for key, value in piece.items()}
        parts: Parts = []
        for (name, spans, dtype), pastes in self.pastes.items():
            cuts = [(target, np.asarray(chunks[key])[source]) for key, source, target in pastes]
            if len(cuts) == 1:
                values = cuts[0][1]
            else:
                values = np.empty([len(span) for span in spans], dtype)
                for target, cut in cuts:
                    values[target] = cut
            parts.append((name, tuple(slice(span.start, span.stop) for span in spans), values))
        return self.save(parts)
