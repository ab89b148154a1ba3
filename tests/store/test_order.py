"""Blocks are finished in turn, so little work is unsaved and few pixels are held at any time."""

import time
import weakref

import dask
import numpy as np
import pytest
import xarray as xr
from distributed import SchedulerPlugin

import atrxr
from atrxr.imaging import degrade
from atrxr.metrics import Metric
from atrxr.scoring.running import run_metrics
from atrxr.store import filling, graph, grid

from ..clusters import in_process

CHUNK, BLOCK = 2, 8  # frames
NOTES = {}  # at the top of a module, where the workers of a cluster in this process find it too


def decode(block):
    time.sleep(0.002)
    block = block.copy()
    NOTES["chunks"].append(weakref.ref(block))
    NOTES["held"].append(sum(chunk() is not None for chunk in NOTES["chunks"]))
    return block


def count(frame):
    NOTES["scored"].append(1)
    NOTES["unsaved"].append(len(NOTES["scored"]) - sum(NOTES["saved"]))
    return 1.0


def stack(frames, sensors=1):
    pixels = np.random.default_rng(0).integers(0, 99, (sensors, frames, 8, 8), "u1")
    ds = atrxr.open_stack(xr.DataArray(pixels, dims=("sensor", "frame", "y", "x")))
    chunks = ds.image.data.rechunk((1, CHUNK, 8, 8))
    return ds.assign(image=ds.image.copy(data=chunks.map_blocks(decode, meta=pixels[:0])))


def counted(ds):
    return run_metrics(ds, [Metric("counted", count, "one for each frame")], {})


def beside_the_original(ds):
    return counted(degrade(ds, sigma=[1, 2, 3])).assign(mean=ds.image.mean(["y", "x"]))


STUDIES = {
    "swept": lambda: counted(degrade(stack(40), r=[1, 2], sigma=[1, 2, 3])),
    "transposed": lambda: counted(degrade(stack(40), r=[1, 2], sigma=[1, 2])).transpose("r", ...),
    "sensors": lambda: counted(degrade(stack(8, sensors=6), sigma=[1, 2])),
    "variables": lambda: beside_the_original(stack(40)),
}


@pytest.fixture
def notes(monkeypatch):
    save = filling._Save.__call__

    def noting(self, parts):
        NOTES["saved"].append(sum(values.size for name, _, values in parts if name == "counted"))
        return save(self, parts)

    monkeypatch.setattr(filling._Save, "__call__", noting)
    monkeypatch.setattr(grid, "MIN_FRAMES", BLOCK)
    monkeypatch.setattr(graph, "WINDOW_PIECES", 32)
    NOTES.update({name: [] for name in ("chunks", "held", "scored", "saved", "unsaved")})
    return NOTES


@pytest.mark.parametrize("name", STUDIES)
def test_one_thread_has_one_block_under_way(notes, name):
    study = STUDIES[name]()
    with dask.config.set(scheduler="sync"):
        atrxr.write(study, {})
    assert len(notes["scored"]) == study.counted.size
    assert max(notes["unsaved"]) == max(notes["saved"]) < 2 * BLOCK
    assert max(notes["held"]) <= 2


def test_long_blocks_hold_no_more_pixels(notes, monkeypatch):
    monkeypatch.setattr(grid, "MAX_OBJECTS", 4)
    with dask.config.set(scheduler="sync"):
        atrxr.write(STUDIES["variables"](), {})
    assert len(notes["saved"]) == 2
    assert max(notes["held"]) <= 2


def test_two_threads_have_a_few_blocks_under_way(notes):
    study = counted(degrade(stack(64), r=[1, 2], sigma=[1, 2])).transpose("r", ...)
    with dask.config.set(scheduler="threads", num_workers=2):
        atrxr.write(study, {})
    assert sum(notes["saved"]) == len(notes["scored"]) == 32 * BLOCK
    assert max(notes["unsaved"]) <= 8 * BLOCK
    assert max(notes["held"]) <= 8  # of 32


def test_a_cluster_takes_the_frames_in_order(notes, tmp_path):
    class Watch(SchedulerPlugin):
        def update_graph(self, scheduler, *, priority, **_):
            NOTES["pieces"] += [(at, key) for key, at in priority.items() if "piece" in key[0]]

    notes["pieces"] = []
    with in_process(n_workers=2, threads_per_worker=1) as c:
        c.cluster.scheduler.add_plugin(Watch())
        atrxr.write(STUDIES["transposed"](), tmp_path)
    frames = [dict(key[1:])["frame"] for _, key in sorted(notes["pieces"])]
    assert len(frames) == 80 and frames == sorted(frames)
    assert max(notes["unsaved"]) <= 8 * BLOCK
