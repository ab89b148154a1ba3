"""The steps that degrade one frame. Each is shared by all settings of those after it."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ..core.frame import Frame
from ..kernels.sensing import add_noise
from .shrinking import Array, shrink


@dataclass(frozen=True)
class Scene:
    """A frame on its way. Its image has a number in each pixel, also where it has no data."""

    image: Array
    has_data: Array | None
    """None if all pixels do."""
    corner: tuple[int, int]
    """The place of its first pixel, which is not 0 in a crop."""
    gray_range: float
    dtype: np.dtype
    """The type that its sensor stores."""
    sensor: str
    name: str
    """Which frame it is."""


def scene_of(frame: Frame) -> dict[str, Scene]:
    """Defects are replaced as a camera would, or blur would turn them into targets."""
    has_data, inputs = frame.mask, frame.inputs
    if has_data is not None and frame.defects is not None:
        has_data = has_data.copy()
        has_data.flat[frame.defects] = True
        has_data = None if has_data.all() else has_data
    name = str(inputs["identity"])
    corner, sensor = (int(frame.y[0]), int(frame.x[0])), str(inputs["sensor"])
    dtype = np.dtype(inputs.get("stored", frame.image.dtype))
    return {"scene": Scene(frame.filled, has_data, corner, frame.gray_range, dtype, sensor, name)}


def farther(scene: Scene | int | None, r: float, blur: float) -> Scene | None:
    """`scene` is 0 where there is no frame."""
    if not isinstance(scene, Scene):
        return None
    if r == 1 and not blur:
        return scene
    has_data = None if scene.has_data is None else shrink(scene.has_data.view("u1"), r) > 0
    corner = round(scene.corner[0] / r), round(scene.corner[1] / r)
    return replace(scene, image=shrink(scene.image, r, blur), has_data=has_data, corner=corner)


def sensed(
    scene: Scene | int | None,
    r: float = 1,
    blur: float = 0,
    *,
    transmission: float,
    sigma: float,
    fixed_pattern: float,
    column_noise: float,
    bad_pixels: float,
    gamma: float,
    seed: int,
    quantize: bool,
    generation: int,
) -> Array | None:
    """`generation` counts the times that the frame was degraded before, with noise of their own."""
    if (scene := farther(scene, r, blur)) is None:
        return None
    is_shared = r == 1 and not blur
    image = shrink(scene.image, 1) if is_shared else scene.image
    has_data, top = scene.has_data, scene.gray_range

    def with_noise(plane: Array, deviation: float, what: str, corner: tuple[int, int]) -> Array:
        text = ascii((int(seed), generation, scene.sensor, what)).encode()
        key = np.frombuffer(hashlib.blake2b(text, digest_size=8).digest(), "<u8")[0]
        add_noise(plane, float(deviation), key, *corner)
        return plane

    if transmission != 1:
        mean = (image if has_data is None else image[has_data]).mean(dtype=float)
        image *= float(transmission)
        image += float(mean * (1 - transmission))
    if sigma:
        with_noise(image, sigma, f"frame {scene.name}", scene.corner)
    if fixed_pattern:
        with_noise(image, fixed_pattern, "pixels", scene.corner)
    if column_noise:
        image += with_noise(np.zeros_like(image[:1]), column_noise, "columns", (0, scene.corner[1]))
    if bad_pixels:
        lots = with_noise(np.zeros_like(image), 1, "bad pixels", scene.corner)
        limit = -special.ndtri(bad_pixels / 2)
        dead, hot = min(image.min(), 0), max(image.max(), top)
        image[lots < -limit], image[lots >= limit] = dead, hot
    if gamma != 1:
        image = np.copysign(top * np.abs(image / top) ** float(gamma), image)
    if quantize and scene.dtype.kind in "iu":
        limits = np.iinfo(scene.dtype)
        np.clip(np.rint(image, out=image), limits.min, limits.max, out=image)
    if has_data is not None:
        image[~has_data] = np.nan
    return image
