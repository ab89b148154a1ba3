"""Made-up thermal imagery to try things on: two sensors watch small targets as clutter rises."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import imagecodecs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

__all__ = ["scene", "sweep_figure", "write_archive"]

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TARGET_SIZE = 7
# Each sensor's type, the counts of its background and of a target above that, and its noise.
SENSORS = {"mwir": ("uint8", 80, 90, 1.5), "lwir": ("uint16", 6900, 160, 4.0)}


class Scene(NamedTuple):
    """Frames with their targets.

    Attributes
    ----------
    images : dict
        The (frame, y, x) counts of ``mwir``, which has 8 bits, and of ``lwir``, which uses a
        narrow band of its 16.
    masks : numpy.ndarray
        True on the targets, as (frame, y, x). Both sensors see them in the same place.
    boxes : pandas.DataFrame
        A row for each target in each frame: ``frame``, ``label``, the left column ``x``, the top
        row ``y``, ``w`` and ``h``. All count from 0.
    """

    images: dict[str, NDArray[np.integer]]
    masks: NDArray[np.bool_]
    boxes: pd.DataFrame


def scene(frames: int = 40, shape: tuple[int, int] = (128, 160), seed: int = 0) -> Scene:
    """Make a scene in memory. ``open_stack(scene().images)`` opens it.

    Parameters
    ----------
    frames : int
        The first has almost no clutter, and in the last it is as strong as the targets.
    shape : (int, int)
        Height and width, each at least 32.
    seed : int
        The same seed gives the same scene.

    Examples
    --------
    >>> from atrxr import demo
    >>> made = demo.scene(frames=3)
    >>> made.images["lwir"].shape, len(made.boxes)
    ((3, 128, 160), 6)
    """
    if frames < 1 or min(shape) < 32:
        raise ValueError(f"a scene needs a frame or more of 32×32 or more; got {frames} of {shape}")
    random = np.random.default_rng(seed)
    time = np.linspace(0, 1, frames)
    boxes = _tracks(time, shape, random)
    masks = np.zeros((frames, *shape), bool)
    dy, dx = np.indices((TARGET_SIZE, TARGET_SIZE)) - TARGET_SIZE // 2
    for frame, y, x in boxes[["frame", "y", "x"]].to_numpy():
        masks[frame, y : y + TARGET_SIZE, x : x + TARGET_SIZE] = np.hypot(dy, dx) <= TARGET_SIZE / 2
    terrain = 0.04 * _texture(shape, 16, random)
    clutter = _texture(shape, 2.5, random)
    images = {}
    for name, (dtype, background, contrast, noise) in SENSORS.items():
        images[name] = np.empty(masks.shape, dtype)
        for frame, strength in enumerate(0.01 + 0.3 * time):
            heat = np.where(masks[frame], 1, terrain + strength * np.roll(clutter, frame, axis=1))
            counts = random.normal(background + contrast * heat, noise)
            images[name][frame] = counts.round().clip(0, np.iinfo(dtype).max)
    return Scene(images, masks, boxes)


def write_archive(
    folder: str | os.PathLike[str],
    frames: int = 40,
    shape: tuple[int, int] = (128, 160),
    seed: int = 0,
) -> dict[str, Path]:
    """Write a `scene` as PNG files in ``mwir/`` and ``lwir/``, and its boxes as ``boxes.csv``.

    Returns
    -------
    dict
        Each sensor's folder, as `open_stack` takes them.

    Examples
    --------
    >>> from atrxr import demo
    >>> sensors = demo.write_archive("archive", frames=2)
    >>> sorted(file.name for file in sensors["lwir"].iterdir())
    ['frame_000.png', 'frame_001.png']
    """
    made = scene(frames, shape, seed)
    sensors = {name: Path(folder, name) for name in made.images}
    table = Path(folder, "boxes.csv")
    for path in (*sensors.values(), table):
        if path.exists():
            raise FileExistsError(f"{path} exists; write the demo archive to a new folder")
    for name, path in sensors.items():
        path.mkdir(parents=True)
        for frame, image in enumerate(made.images[name]):
            (path / f"frame_{frame:03}.png").write_bytes(imagecodecs.png_encode(image, level=1))
    made.boxes.to_csv(table, index=False)
    return sensors


def _tracks(
    time: NDArray[np.floating], shape: tuple[int, int], random: np.random.Generator
) -> pd.DataFrame:
    """Return the boxes of two targets that cross the frame, each in its own half."""
    tracks = []
    for half, label in enumerate(("drone", "vehicle")):
        rows = random.uniform(0.1, 0.35, 2) + half / 2
        columns = np.array((0.1, 0.9) if half else (0.9, 0.1))
        y, x = (
            (np.interp(time, (0, 1), ends) * (size - TARGET_SIZE)).astype(int)
            for ends, size in zip((rows, columns), shape, strict=True)
        )
        tracks.append(pd.DataFrame({"frame": range(len(time)), "label": label, "x": x, "y": y}))
    boxes = pd.concat(tracks).sort_values("frame", kind="stable", ignore_index=True)
    return boxes.assign(w=TARGET_SIZE, h=TARGET_SIZE)


def _texture(
    shape: tuple[int, int], sigma: float, random: np.random.Generator
) -> NDArray[np.float64]:
    """Return noise of unit variance, blurred by a Gaussian, that wraps at the edges."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    spectrum = np.fft.rfft2(random.normal(size=shape))
    spectrum[0, 0] = 0
    field = np.fft.irfft2(spectrum * np.exp(-2 * (np.pi * sigma * frequency) ** 2), shape)
    return field / field.std()


def sweep_figure() -> "Figure":
    """The ROCs of a made-up sensor at four ranges, and its trade-off between range and noise.

    Examples
    --------
    >>> from atrxr import demo
    >>> [ax.get_xlabel() for ax in demo.sweep_figure().axes[:2]]
    ['probability of false alarm', 'range r']
    """
    from matplotlib.figure import Figure

    from . import plot, roc

    figure = Figure(figsize=(11, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    curves = roc.sweep(r=[2, 3, 4, 6], sigma=1.5, contrast=3, k=64, p_f=np.logspace(-9, -0.01, 200))
    plot.roc_curves(curves, ax=left)
    ranges, noises = np.linspace(1, 8, 100), np.linspace(0.5, 4, 100)
    plot.tradeoff_map(roc.sweep(r=ranges, sigma=noises, contrast=3, k=64, p_f=1e-6), ax=right)
    return figure
