"""dask's conversion of old tasks, its merging of chunks, and the queue of its local schedulers."""

from collections.abc import Callable, Mapping

from dask._task_spec import convert_legacy_graph
from dask.array.overlap import ensure_minimum_chunksize
from dask.callbacks import Callback
from dask.typing import Key

__all__ = ["callbacks", "convert_legacy_graph", "ensure_minimum_chunksize"]


def callbacks(ranks: Mapping[Key, int], on_result: Callable[[Key, object], None]) -> list[tuple]:
    """Return the `callbacks` of a local scheduler, the user's own among them.

    Of the tasks that are ready at the start, it then takes those of the lowest rank first.
    """

    def start_state(graph: object, state: dict[str, list[Key]]) -> None:
        state["ready"].sort(key=lambda key: -ranks.get(key, 0))

    def posttask(key: Key, result: object, *_: object) -> None:
        on_result(key, result)

    return [Callback(start_state=start_state, posttask=posttask)._callback, *Callback.active]
