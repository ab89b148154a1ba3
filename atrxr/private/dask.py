"""dask's conversion of old tasks, its merging of chunks, its hash, and its order of tasks."""

from bisect import insort
from collections.abc import Callable, Mapping, Sequence
from operator import getitem
from typing import Any

from dask._task_spec import convert_legacy_graph
from dask.array.overlap import ensure_minimum_chunksize
from dask.callbacks import Callback
from dask.hashing import hash_buffer_hex
from dask.task_spec import List, Task, TaskRef
from dask.typing import Key

__all__ = [
    "callbacks",
    "convert_legacy_graph",
    "ensure_minimum_chunksize",
    "hash_buffer_hex",
    "in_turn",
]


def callbacks(ranks: Mapping[Key, int], on_result: Callable[[Key, object], None]) -> list[tuple]:
    """Return the `callbacks` of a local scheduler, the user's own among them.

    Of the tasks that are ready, it then always takes one of the lowest rank.
    """

    def urgency(key: Key) -> int:
        return -ranks[key]

    def start_state(graph: object, state: dict[str, Any]) -> None:
        state["ready"].sort(key=urgency)  # dask takes the last

    def posttask(key: Key, result: object, graph: object, state: dict[str, Any], _: object) -> None:
        ready = state["ready"]
        first = len(ready) - sum(task not in state["waiting"] for task in state["dependents"][key])
        freed, ready[first:] = ready[first:], []
        for task in freed:
            insort(ready, task, key=urgency)
        on_result(key, result)

    return [Callback(start_state=start_state, posttask=posttask)._callback, *Callback.active]


def in_turn(tasks: Sequence[Task], name: str) -> dict[Key, Task]:
    """Return a graph of the tasks that dask works through in this order, yet in parallel.

    dask begins with the task that has most beneath it, and counts what is shared each time. So each
    is given a weight, made up of a few idle tasks that count for 1, 2, 4 and so on.
    """
    heaviest = 8 * len(tasks)  # the steps outweigh the few dependencies that a task has of its own
    weights = [TaskRef((name, bit)) for bit in range(heaviest.bit_length())]
    graph = {w.key: Task(w.key, len, List(*weights[:bit])) for bit, w in enumerate(weights)}
    for task, weight in zip(tasks, range(heaviest, 0, -8), strict=True):
        parts = (part for bit, part in enumerate(weights) if weight >> bit & 1)
        work = task.substitute({}, (f"work-{name}", str(task.key)))
        graph[work.key] = work  # apart, or it would start as soon as the weights are done
        graph[task.key] = Task(task.key, getitem, List(work.ref(), *parts), 0)
    return graph
