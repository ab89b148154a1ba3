"""Random histories of an archive and its store, held against a plain model."""

import errno
import io
import os
import random
from dataclasses import dataclass, field
from pathlib import Path

import dask
import imagecodecs
import numpy as np
import pytest
import xarray as xr

from atrxr.metrics.registry import METRICS, Metric
from atrxr.store import describe, grid, open_finished, score_archive

from .helpers import FullDisk, contents

MEASURES = {"total": np.sum, "top": np.max, "corner": lambda image: image[0, 0]}
OPTIONS = {"reading": {"on_error": "skip", "keep_defects": True}}
STEPS = {"add": 2, "run": 2, "kill": 2, "repair": 2}  # and how often each is taken
STEPS |= {"add_metric": 1, "remove": 1, "change": 1, "move": 1}
SEEDS = int(os.environ.get("ATRXR_HISTORIES", "5"))


def of_frame(measure):
    return lambda frame: measure(frame.image)


@dataclass
class Clip:
    path: Path
    frames: np.ndarray
    broken: bool
    gone: bool = False
    scored: Path | None = None  # where a finished run last found it
    changed: bool = False
    metrics: set = field(default_factory=set)  # those that a finished run has given it

    def save(self):
        if self.path.suffix == ".png":  # cut short, its header is still readable
            content = imagecodecs.png_encode(self.frames[0])
            self.path.write_bytes(content[:60] if self.broken else content)
        else:
            np.save(content := io.BytesIO(), self.frames)
            self.path.write_bytes(b"" if self.broken else content.getvalue())


class History:
    def __init__(self, seed):
        self.random, self.pixels = random.Random(seed), np.random.default_rng(seed)
        self.sensors = {sensor: [] for sensor in "ab"[: 1 + seed % 2]}
        self.metrics, self.names, self.finished = ["total"], 0, None
        for clips in self.sensors.values():
            clips.append(self.clip(broken=False))
        self.anchors = {id(clips[0]) for clips in self.sensors.values()}  # so that none is empty
        self.run()

    def clip(self, broken):
        length = self.random.choice([1, 1, 2, 5])
        frames = self.pixels.integers(0, 256, (length, 12, 14), dtype="u1")
        clip = Clip(self.path(".png" if length == 1 else ".npy"), frames, broken)
        clip.save()
        return clip

    def path(self, suffix):
        self.names += 1
        return Path(f"{self.names}{suffix}").absolute()

    def pick(self, wanted):
        clips = [c for c in self.clips() if not c.gone and id(c) not in self.anchors and wanted(c)]
        return self.random.sample(clips, min(len(clips), 1))

    def clips(self):
        return [clip for clips in self.sensors.values() for clip in clips]

    def add(self):
        for _ in range(self.random.randint(1, 3)):
            clips = self.random.choice(list(self.sensors.values()))
            clips.append(self.clip(broken=self.random.random() < 0.35))

    def remove(self):
        for clip in self.pick(lambda clip: True):
            clip.path.unlink()
            clip.gone = True

    def change(self):
        for clip in self.pick(lambda clip: clip.scored == clip.path):
            Clip(clip.path, ~clip.frames, False).save()
            clip.changed = clip.gone = True
            self.refused()

    def move(self):
        for clip in self.pick(lambda clip: not clip.broken):
            clip.path = clip.path.rename(self.path(clip.path.suffix))

    def repair(self):
        for clip in self.pick(lambda clip: clip.broken):
            clip.broken = False
            clip.save()

    def add_metric(self):
        self.metrics = list(MEASURES)[: len(self.metrics) + 1]
        self.random.choice([self.run, self.kill])()

    def score(self, store, changed=False):
        named = {
            sensor: [c.path for c in clips if not c.gone or (changed and c.changed)]
            for sensor, clips in self.sensors.items()
        }
        score_archive(named, store, metrics=self.metrics, append=True, **OPTIONS)

    def refused(self):
        before = contents(Path("s"))
        with pytest.raises(FileExistsError, match="has changed since"):
            self.score("s", changed=True)
        assert contents(Path("s")) == before

    def kill(self):
        FullDisk.room = self.random.randrange(70)
        try:
            self.score(FullDisk("s"))
        except OSError as error:
            assert error.errno == errno.ENOSPC
        self.check_nothing_is_lost()

    def run(self):
        self.score("s")
        assert describe("s").finished
        for clip in self.clips():
            if not (clip.gone or clip.broken):
                clip.scored, clip.metrics = clip.path, set(self.metrics)
        self.check_nothing_is_lost()
        self.finished = xr.open_zarr("s", chunks=None).load()
        for sensor, clips in self.sensors.items():
            self.check_against(clips, self.finished.sel(sensor=sensor))

    def check_nothing_is_lost(self):
        if (old := self.finished) is not None:
            now = open_finished("s").isel(frame=slice(old.sizes["frame"]))
            has = old.total.notnull().values
            for name in {*old.data_vars, "source_frame", "height", "status"}:
                kept = has & old[name].notnull().values
                np.testing.assert_array_equal(now[name].values[kept], old[name].values[kept])

    def check_against(self, clips, stored):
        """Each frame is there once, with its own values, and nothing else has any."""
        unexplained = stored.total.notnull().values
        for clip in clips:
            totals = clip.frames.sum(axis=(1, 2))
            at = np.flatnonzero(stored.source.values == str(clip.path))
            if clip.gone:  # perhaps after a move that the store never saw
                at = np.flatnonzero(np.isin(stored.total, totals) & unexplained)
                at = at[stored.source.values[at] != ""]
                at = [i for i in at if not Path(stored.source.values[i]).exists() or clip.changed]
            elif clip.broken:
                assert stored.status.values[at].tolist() == [1]
                continue
            else:
                assert not stored.status.values[at].any()
            unexplained[at] = False
            for name in clip.metrics:
                expected = [MEASURES[name](frame) for frame in clip.frames]
                assert stored[name].values[at].tolist() == expected
            for name in set(self.metrics) - clip.metrics if clip.scored else ():
                expected = [MEASURES[name](frame) for frame in clip.frames]
                assert ((stored[name][at] == expected) | stored[name][at].isnull()).all()
        assert not unexplained.any()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_history_loses_doubles_or_mixes_a_value(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(grid, "MIN_FRAMES", 4)
    for name, measure in MEASURES.items():
        monkeypatch.setitem(METRICS, name, Metric(name, of_frame(measure), name, family="custom"))
    with dask.config.set(scheduler="sync"):
        history = History(seed)
        for step in history.random.choices(list(STEPS), list(STEPS.values()), k=24):
            getattr(history, step)()
        history.run()
