"""Made-up inputs, which a case asks for by the names of its parameters."""

import shutil
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import atrxr
from atrxr import imaging

from .._video import encode
from ..harness import sized

LENGTH, SHAPE = sized(25, 10), (sized(256, 64), sized(320, 96))
OPTICS = {"shape": SHAPE, "pitch": 12e-6, "f_number": 1.0, "wavelength": 10e-6, "netd": 0.04}


class Inputs:
    """Inputs of `times` the usual size. The model is always that of the usual footage."""

    def __init__(self, folder: Path, times: int = 1, usual: "Inputs | None" = None) -> None:
        self.folder, self.times, self.usual = folder / str(times), times, usual or self
        self.folder.mkdir()
        self.random, self.turn = np.random.default_rng(0), count()

    @property
    def out(self) -> str:
        """A path that is not taken."""
        return f"{self.folder}/out{next(self.turn)}"

    @cached_property
    def videos(self) -> Path:
        (folder := self.folder / "videos").mkdir()
        tables = []
        for clip in range(4 * self.times):
            scene = atrxr.demo.scene(LENGTH, SHAPE, seed=clip)
            path = encode(scene.images["mwir"], folder / f"{clip:03}.mp4")
            tables.append(scene.boxes.assign(video=path.name))
        pd.concat(tables).to_csv(self.folder / "labels.csv", index=False)
        return folder

    @cached_property
    def labels(self) -> Path:
        return self.videos.with_name("labels.csv")

    @cached_property
    def detections(self) -> Path:
        self._detected(pd.read_csv(self.labels)).to_csv(path := f"{self.out}.csv", index=False)
        return Path(path)

    @cached_property
    def footage(self) -> xr.Dataset:
        return atrxr.open_stack(self.videos, targets=self.labels)

    @cached_property
    def store(self) -> str:
        atrxr.store.score_archive(self.videos, path := self.out, reading={"targets": self.labels})
        return path

    @cached_property
    def further(self) -> Path:
        """A clip that the store lacks."""
        return encode(atrxr.demo.scene(LENGTH, SHAPE, 999).images["mwir"], Path(f"{self.out}.mp4"))

    @property
    def copy(self) -> str:
        return shutil.copytree(self.store, self.out)

    @cached_property
    def model(self) -> "atrxr.learning.model.Model":
        return atrxr.fit(self.footage, self.detections) if self.times == 1 else self.usual.model

    @cached_property
    def saved(self) -> str:
        self.model.save(path := f"{self.out}.json")
        return path

    @cached_property
    def outputs(self) -> xr.Dataset:
        return self.model.predict(self.footage, self.detections).compute()

    @cached_property
    def judged(self) -> xr.Dataset:
        return atrxr.evaluate(self.footage, self.detections, threshold=0.5, resamples=0)

    @cached_property
    def truth(self) -> pd.DataFrame:
        """Five boxes of five classes in each frame."""
        frames = np.arange(sized(2000, 40) * self.times).repeat(5)
        x, y, w, h = self.random.integers((0, 0, 4, 4), (200, 200, 50, 50), (len(frames), 4)).T
        label = self.random.choice([*"abcde"], len(frames))
        return pd.DataFrame({"frame": frames, "label": label, "x": x, "y": y, "w": w, "h": h})

    @cached_property
    def found(self) -> pd.DataFrame:
        return self._detected(self.truth)

    @cached_property
    def labelled(self) -> xr.Dataset:
        frames = np.arange(len(self.truth) // 5)
        blank = np.broadcast_to(np.uint8(0), (len(frames), 256, 256))
        ds = atrxr.open_stack(blank, targets=self.truth)
        flights = frames // sized(20, 2)
        return ds.assign_coords(flight=("frame", flights), site=("frame", flights % 7))

    @cached_property
    def result(self) -> xr.Dataset:
        return atrxr.evaluate(self.labelled, self.found, clip="flight", by="site")

    @cached_property
    def scores(self) -> xr.Dataset:
        """Random scores, in clips of 300 frames."""
        frames = np.arange(sized(100_000, 900) * self.times)
        one = atrxr.score(atrxr.demo.scene(1).images["mwir"], "difficulty").compute()
        many = one.isel(frame=0 * frames).assign_coords(frame=frames)
        names = np.array([f"/archive/{clip}.mp4" for clip in range(frames[-1] // 300 + 1)], object)
        many["source"].values[0], many["source_frame"].values[0] = (
            names[frames // 300],
            frames % 300,
        )
        return many.copy(data={"difficulty": self.random.random(many.difficulty.shape)})

    @cached_property
    def lenses(self) -> np.ndarray:
        return np.linspace(0.01, 0.1, sized(1000, 3) * self.times)

    @cached_property
    def designs(self) -> imaging.Camera:
        return imaging.Camera(**OPTICS, focal_length=self.lenses, frame_rate=30)

    @cached_property
    def camera(self) -> imaging.Camera:
        return imaging.Camera(**OPTICS, focal_length=0.025, frame_rate=30)

    @cached_property
    def sheet(self) -> Path:
        given = OPTICS | {"shape": [*SHAPE], "focal_length": self.lenses.tolist(), "frame_rate": 30}
        path = Path(f"{self.out}.toml")
        path.write_text("".join(f"{name} = {value}\n" for name, value in given.items()))
        return path

    @cached_property
    def grid(self) -> xr.Dataset:
        return imaging.performance(self.designs, size=0.3, delta_t=5, p_f=1e-9)

    def _detected(self, truth: pd.DataFrame) -> pd.DataFrame:
        """A box on each target, and three that stray from it and mostly score less."""
        found = truth.loc[truth.index.repeat(4)].reset_index(drop=True)
        strays = found.index % 4 > 0
        found[["x", "y"]] += self.random.integers(0, 6, (len(found), 2)) * strays[:, None]
        return found.assign(score=self.random.beta(3 - 2 * strays, 2 + 3 * strays))
