import operator

import dask
from dask.callbacks import Callback
from dask.task_spec import Task, TaskRef

from atrxr.private.dask import callbacks, convert_legacy_graph, ensure_minimum_chunksize, in_turn


def test_tuples_become_tasks_that_know_their_dependencies():
    graph = convert_legacy_graph({"a": 2, "b": (operator.mul, "a", 3)})
    assert graph["b"].dependencies == {"a"}
    assert graph["b"]({"a": graph["a"]()}) == 6


def test_short_chunks_are_merged_with_their_neighbours():
    chunks = ensure_minimum_chunksize(4, (1, 5, 2, 6, 1))
    assert min(chunks) >= 4 and sum(chunks) == 15


def test_ready_tasks_run_by_rank_and_report_to_us_and_to_the_user():
    graph = {key: Task(key, str.upper, key) for key in "abcd"}
    ours, theirs = [], []
    with Callback(pretask=lambda key, *_: theirs.append(key)):
        watching = callbacks({"c": 0, "a": 1, "d": 2, "b": 3}, lambda _, done: ours.append(done))
        dask.get(graph, list(graph), callbacks=watching)
    assert (ours, theirs) == (list("CADB"), list("cadb"))


def test_tasks_that_become_ready_wait_for_those_of_lower_rank():
    needs = {"a": "", "b": "a", "c": "", "d": "ac", "e": "a", "f": "c"}
    graph = {key: Task(key, max, key, "", *map(TaskRef, of)) for key, of in needs.items()}
    ranks, order = {key: rank for rank, key in enumerate(needs)}, []
    dask.get(graph, list(graph), callbacks=callbacks(ranks, lambda key, _: order.append(key)))
    assert order == list(needs)


def test_tasks_run_in_turn_whatever_they_depend_on():
    done, roots = [], {f"root-{n}": Task(f"root-{n}", int) for n in range(60)}

    def note(number, *_):
        done.append(number)
        return number

    needs = [[TaskRef(f"root-{2 * n + more}") for more in range(n % 3)] for n in range(30)]
    tasks = [Task(("task", n), note, n, *needs[n]) for n in range(30)]
    end = Task("end", operator.call, lambda *all: all, *(task.ref() for task in tasks))
    results = dask.get({**roots, **in_turn(tasks, "turn"), "end": end}, "end")
    assert done == list(results) == list(range(30))
