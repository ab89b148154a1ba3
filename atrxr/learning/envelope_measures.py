"""What an envelope knows of each target: its size, its contrast and the clutter around it.

Gray values are in 255ths of the sensor's range. Nothing here tells one clip from another, as the
frame's own level and noise would.
"""

from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..core.engine import Call
from ..core.frame import Frame
from ..core.targets import Inputs, outlines, target_inputs
from ..core.unpacking import Output
from ..kernels.survey.zones import OWN, RING
from ..metrics.registry import INPUTS
from ..metrics.shapes import target_moments
from .plain import Floats

Columns = dict[str, NDArray[np.floating]]
REVISION = 1
MEASURES = (
    "size", "scr", "height", "width", "aspect", "border", "room", "gap", "crowd",
    "contrast", "clutter", "texture", "texture_ratio", "peak", "peak_scr", "rival",
    "energy", "energy_in_frame", "peak_in_frame", "ground_in_frame",
    "core", "core_scr", "core_in_frame", "lead", "lead_ratio", "edge", "edge_ratio", "patchiness",
    "hollow", "slope", "slope_around", "slope_ratio", "sharpness", "fill", "offset", "warm_size",
)  # fmt: skip
SIZE, SCR = 0, 1
SAMPLES = 8  # along each side of a box, and of each of the eight like it that surround it
FLOOR = 0.01  # the least deviation to divide by, as a part of the frame's
REACH = 3  # in sizes, within which other targets make a crowd
ALONE = 100  # pixels


def target_call(ds: xr.Dataset) -> tuple[Call, Inputs]:
    """The call that gives `target_measures`, and the inputs that it reads."""
    inputs = labels_of(ds)
    slots = inputs["target_top"].sizes["target"]
    output = Output({"target": slots, "measure": len(MEASURES)}, "float32")
    return Call(partial(_in_slots, slots), {"target_measures": output}), inputs


def labels_of(ds: xr.Dataset) -> Inputs:
    if not (inputs := target_inputs(ds)):
        raise ValueError(f"an envelope needs labelled targets: {INPUTS['targets']}")
    return inputs


def _in_slots(slots: int, frame: Frame) -> dict[str, NDArray[np.float32]]:
    measures = np.full((slots, len(MEASURES)), np.nan, np.float32)
    if (used := outlines(frame).slots).size:
        measures[used] = measure(frame)
    return {"target_measures": measures}


def measure(frame: Frame) -> Floats:
    """A row of finite `MEASURES` for each of the frame's targets."""
    unit = frame.gray_range / 255
    sparse = frame.filled[::4, ::4] / unit
    level, spread = float(sparse.mean()), max(float(sparse.std()), FLOOR)
    own, ring = (target_moments(frame, zone) for zone in (OWN, RING))
    has_ring = ring.n > 0
    ground = np.where(has_ring, ring.mean / unit, level)
    clutter = np.maximum(np.where(has_ring, ring.std / unit, spread), FLOOR * spread)
    texture = np.maximum(own.std / unit, FLOOR * spread)
    contrast, peak = own.mean / unit - ground, own.peak / unit - ground
    rival = np.where(has_ring, ring.peak / unit - ground, 0)
    energy, size = np.hypot(contrast, texture), np.sqrt(own.n)

    patches = _patches(frame).astype(float) / unit - ground[:, None, None]
    columns = _placing(frame, size) | _surround(patches) | _shape(patches, FLOOR * spread)
    columns |= {
        "size": size,
        "scr": contrast / clutter,
        "contrast": contrast,
        "clutter": clutter,
        "texture": texture,
        "texture_ratio": texture / clutter,
        "peak": peak,
        "peak_scr": peak / clutter,
        "rival": (peak - rival) / (texture + clutter),
        "energy": energy,
        "energy_in_frame": energy / spread,
        "peak_in_frame": (peak + ground - level) / spread,
        "ground_in_frame": (ground - level) / spread,
        "core_scr": columns["core"] / clutter,
        "core_in_frame": columns["core"] / spread,
        "lead_ratio": columns["lead"] / texture,
        "edge_ratio": columns["edge"] / texture,
        "sharpness": columns["slope"] / texture,
        "warm_size": size * np.sqrt(columns["fill"]),
    }
    return np.array([columns[name] for name in MEASURES], np.float32).T.astype(float)


def _placing(frame: Frame, size: Floats) -> Columns:
    """The box, and how far it is from the frame's border and from other targets."""
    boxes = outlines(frame).boxes
    centres, (height, width) = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:].T
    gap, crowd = np.full(1, ALONE), np.ones(1)
    if len(boxes) > 1:
        tree = KDTree(centres)
        gap = np.minimum(tree.query(centres, [2])[0][:, 0], ALONE)
        crowd = tree.query_ball_point(centres, REACH * size, return_length=True)
    return {
        "height": height,
        "width": width,
        "aspect": np.log(height / width),
        "border": np.minimum(centres, frame.image.shape - centres).min(axis=1) / size,
        "gap": gap,
        "room": gap / size,
        "crowd": crowd,
    }


def _patches(frame: Frame) -> NDArray[np.number]:
    """Each box with its eight neighbours, sampled on a square grid."""
    boxes, steps = outlines(frame).boxes, (np.arange(3 * SAMPLES) + 0.5) / SAMPLES - 1
    y, x = (
        np.clip(boxes[:, axis, None] + steps * boxes[:, axis + 2, None], 0, length - 1).astype(int)
        for axis, length in enumerate(frame.image.shape)
    )
    return frame.filled[y[:, :, None], x[:, None, :]]


def _surround(patches: Floats) -> Columns:
    """How far a box leads the warmest of its neighbours, and its core the warmest of its sides."""
    count = len(patches)
    cells = patches.reshape(count, 12, 2, 12, 2).sum(axis=2).sum(axis=3) / 4
    boxes = cells.reshape(count, 3, 4, 3, 4).mean(axis=(2, 4)).reshape(count, 9)
    around, core = np.delete(boxes, 4, axis=1), cells[:, 5:7, 5:7].mean(axis=(1, 2))
    sides = np.array([cells[:, 3, 4:8], cells[:, 8, 4:8], cells[:, 4:8, 3], cells[:, 4:8, 8]])
    return {
        "core": core,
        "lead": boxes[:, 4] - around.max(axis=1),
        "edge": core - sides.mean(axis=2).max(axis=0),
        "patchiness": around.std(axis=1),
    }


def _shape(patches: Floats, floor: float) -> Columns:
    """The gradients in and around a box, and how its warm part fills it."""
    box, edges = slice(SAMPLES, 2 * SAMPLES), slice(SAMPLES - 1, 2 * SAMPLES)
    down, across = (np.abs(np.diff(patches, axis=axis)) for axis in (1, 2))
    slope = (down[:, edges, box] + across[:, box, edges].swapaxes(1, 2)).mean(axis=(1, 2))
    around = down.mean(axis=(1, 2)) + across.mean(axis=(1, 2))
    inside = patches[:, box, box]
    warmth = np.maximum(inside, FLOOR * floor)
    total, places = warmth.sum(axis=(1, 2)), np.arange(SAMPLES) - (SAMPLES - 1) / 2
    return {
        "slope": slope,
        "slope_around": around,
        "slope_ratio": slope / np.maximum(around, floor),
        "hollow": -inside.min(axis=(1, 2)),
        "fill": total / (SAMPLES**2 * warmth.max(axis=(1, 2))),
        "offset": np.hypot(warmth.sum(axis=1) @ places, warmth.sum(axis=2) @ places) / total,
    }
