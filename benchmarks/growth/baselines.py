"""The plainest work on the same inputs. Each docstring is the baseline's name in a row."""

import json
import tomllib
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

import atrxr

from .._video import decoded
from .inputs import LENGTH, SHAPE


def decoding(videos):
    """decoding with PyAV"""
    return sum(1 for _ in decoded(*videos.iterdir()))


def correlating(videos):
    """OpenCV's `phaseCorrelate`"""
    last = None
    for frame in map(np.float32, decoded(*videos.iterdir())):
        cv2.phaseCorrelate(frame if last is None else last, frame)
        last = frame


def brightest(frame):
    y, x = np.unravel_index(frame.argmax(), frame.shape)
    return [(x - 2, y - 2, x + 3, y + 3, 0.9)]


def looping(videos):
    """a loop over PyAV's frames"""
    return [brightest(frame) for frame in decoded(*videos.iterdir())]


def saving(videos, out):
    """PyAV and OpenCV's `imwrite`"""
    for number, frame in enumerate(decoded(*videos.iterdir())):
        cv2.imwrite(f"{out}-{number}.png", frame)


def noise(times):
    """NumPy's `standard_normal`"""
    for _ in range(4 * LENGTH * times):
        np.random.default_rng().standard_normal(SHAPE, "f4")


def scoring(footage):
    """the default `score`"""
    return atrxr.score(footage).compute()


def scoring_a_clip(further, out):
    """a new store of that clip"""
    atrxr.store.score_archive(further, out)


def opening(store):
    """xarray's `open_zarr` and `load`"""
    return xr.open_zarr(store, chunks=None).load()


def sorting(found):
    """sorting the detections in pandas"""
    return found.sort_values("score")


def evaluating(labelled, found):
    """`evaluate` without intervals"""
    return atrxr.evaluate(labelled, found, resamples=0)


def _table(scores):
    return scores.difficulty.isel(sensor=0, scale=0).to_dataframe()


def grouping(scores):
    """pandas' `groupby`"""
    return _table(scores).groupby("source")["difficulty"].agg(["size", "mean", "median", "max"])


def rolling(scores):
    """pandas' `rolling` and `nlargest`"""
    return _table(scores).groupby("source")["difficulty"].rolling(50).mean().nlargest(10)


def summing(outputs):
    """xarray's `sum`"""
    return outputs.sum("frame")


def parsing_json(saved):
    """`json.loads`"""
    return json.loads(Path(saved).read_text())


def parsing_toml(sheet):
    """`tomllib.loads`"""
    return tomllib.loads(sheet.read_text())


def sweeping(lenses):
    """`roc.sweep` over as many ranges"""
    return atrxr.roc.sweep(r=lenses, sigma=1, contrast=3, k=64, p_f=1e-6).compute()


def drawn(plot, *arguments):
    figure = Figure()
    plot(*arguments, ax=figure.subplots())
    figure.savefig(BytesIO())


def a_line():
    """a figure of one line"""
    drawn(lambda ax: ax.plot(range(100)))
