"""dask's conversion of old tasks, its merging of chunks, and the queue of its local schedulers."""

from bisect import insort
from collections.abc import Callable, Mapping
from typing import Any

from dask._task_spec import convert_legacy_graph
from dask.array.overlap import ensure_minimum_chunksize
from dask.callbacks import Callback
from dask.typing import Key

__all__ = ["callbacks", "convert_legacy_graph", "ensure_minimum_chunksize"]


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
