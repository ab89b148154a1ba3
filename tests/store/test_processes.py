"""What a store knows a computation by is the same in every process, wherever its code lives."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from types import FunctionType

import atrxr
from atrxr.metrics.registry import METRICS
from atrxr.store import score_archive

from .test_archive import add, small_blocks  # noqa: F401

SCRIPT = """
import json
import atrxr
from atrxr import detect
from atrxr.store.writing import plain_job

scene = atrxr.demo.scene(frames=3, shape=(64, 80))
ds = atrxr.open_stack(scene.images, targets=scene.boxes, ignore=[(0, 0, 2, 9)], scales=3)
results = {
    "score": atrxr.score(ds, "all", p=[90, 95]),
    "windows": atrxr.score(ds, "m2", window=16),
    "segment": atrxr.segment(ds, nested=True),
    "regions": atrxr.regions(ds, 3),
    "count": detect.count_detections(ds, thresholds=[1, 2]),
    "predict": detect.predict(ds, r=[100, 200], k=1e4, contrast=30, p_f=0.05, blur=[0, 0.3]),
    "search": detect.matched_search(ds, [[1, 2, 1]] * 3, p_f=[0.01, 0.1]),
}
jobs = {name: plain_job(result) for name, result in results.items()}
print(json.dumps({name: [job.graphs, job.inputs] for name, job in jobs.items()}))
"""


def test_each_kind_of_result_is_known_again_in_another_process():
    def identities(seed):
        env = os.environ | {"PYTHONHASHSEED": seed}
        return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], env=env))

    first = identities("1")
    assert first == identities("2")
    assert "unknown" not in json.dumps(first)


def test_a_store_grows_after_a_metric_has_moved_to_another_module(monkeypatch):
    add("a", range(2))
    score_archive("a", "s", metrics="gray_entropy")
    old = METRICS["gray_entropy"].function
    moved = FunctionType(old.__code__, old.__globals__ | {"__name__": "atrxr.elsewhere"})
    moved.__defaults__, moved.__kwdefaults__ = old.__defaults__, old.__kwdefaults__
    monkeypatch.setitem(METRICS, "gray_entropy", replace(METRICS["gray_entropy"], function=moved))
    add("a", [2])
    assert score_archive("a", "s", append=True) == 1
    assert atrxr.store.open_finished("s").gray_entropy.count() == 3
