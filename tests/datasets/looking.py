"""Making scores without scoring, and reading an export without atrxr."""

import numpy as np
import pandas as pd
from PIL import Image

import atrxr

LABELS = {"yolo": "labels", "coco": "annotations", "cvat": "annotations.xml"}
EDGES = [f"target_exact_{side}" for side in ("top", "left", "height", "width")]


def noise(count, dtype="u1", shape=(24, 32), seed=0):
    top = 256 if dtype == "u1" else 2**16
    return np.random.default_rng(seed).integers(0, top, (count, *shape)).astype(dtype)


def scored(source, **options):
    return atrxr.score(atrxr.open_stack(source, scales=3, **options), "m2").compute()


def manifest(folder):
    return pd.read_csv(folder / "manifest.csv", keep_default_na=False)


def pictures(folder):
    return [np.asarray(Image.open(folder / name)) for name in manifest(folder)["image"]]


def read_back(folder, format):
    return atrxr.open_stack(folder / "images", targets=folder / LABELS[format])


def boxes(stack, frame):
    one = stack.isel(sensor=0, frame=frame)
    held = one[EDGES[0]].notnull().values
    edges = np.column_stack([one[name].values[held] for name in EDGES])
    return edges, one.target_class.values[held].tolist()
