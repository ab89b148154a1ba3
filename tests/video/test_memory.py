"""Chunks that meet different numbers of keyframes are still read in turn, so few are held."""

import weakref

import dask
import numpy as np
import pytest

import atrxr
from atrxr.core.blocks import map_frames
from atrxr.core.unpacking import Output
from atrxr.io import lazy, tasks
from benchmarks._video import encode
from benchmarks.harness import linked

SIDE, CHUNK = 16, 5


@pytest.fixture(scope="module", params=[(3, 13, 7), (2, 1, 3)], ids=str)
def clips(request, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("clips"), np.random.default_rng(0)
    frames = (rng.integers(0, 255, (length, SIDE, SIDE), "u1") for length in request.param)
    videos = [encode(each, folder / "clip.mp4").read_bytes() for each in frames]
    return linked(folder / "archive", videos, 150, "mp4")


def total(frame):
    return {"total": sum(each.image.sum() for each in (frame, *frame.neighbours.values()))}


@pytest.mark.parametrize("reach", [0, 1, 4])
def test_few_of_the_decoded_frames_are_held(clips, monkeypatch, reach):
    paste, alive, held = tasks._paste, weakref.WeakValueDictionary(), []

    def noting(shape, dtype, finish, places, *pieces):
        pieces = [list(piece) for piece in pieces]
        chunk, status = paste(shape, dtype, finish, places, *pieces)
        alive.update({id(a): a for piece in (*pieces, [chunk]) for a in piece})
        held.append(sum(pixels.size for pixels in alive.values()) // SIDE**2)
        return chunk, status

    monkeypatch.setattr(lazy, "CHUNK_PIXELS", CHUNK * SIDE**2)
    ds = atrxr.open_stack(clips).assign_coords(keep_defects=True)
    sums = ds.image.sum(["y", "x"]).values[0]
    monkeypatch.setattr(tasks, "_paste", noting)
    with dask.config.set(scheduler="sync"):
        totals = map_frames(ds, total, {"total": Output()}, reach=reach).total.values[0]
    np.testing.assert_array_equal(totals, np.convolve(sums, np.ones(2 * reach + 1), "same"))
    assert len(held) == ds.image.data.numblocks[1] and max(held) <= 12 * CHUNK
