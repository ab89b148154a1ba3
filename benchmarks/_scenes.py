"""Stand-ins for kinds of scene of which we have no labelled frames."""

from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import ndimage

import atrxr

Array = NDArray[np.float64]
Scene = tuple[Array, NDArray[np.bool_]]  # a frame, and where its targets are


def stacked(scenes: Iterable[Scene]) -> xr.Dataset:
    images, masks = zip(
        *((image.round().clip(0, 255).astype(np.uint8), mask) for image, mask in scenes),
        strict=True,
    )
    return atrxr.open_stack(np.array(images), targets=np.array(masks), scales=3)


def boxes(frame: xr.Dataset) -> NDArray[np.int64]:
    """A row of top, left, bottom and right for each target."""
    edges = [frame[f"target_{edge}"].values for edge in ("top", "left", "bottom", "right")]
    return np.column_stack(edges).astype(int)


def erased(frame: xr.Dataset) -> Array:
    """The frame with each box, and 3 pixels around it, filled in from its surroundings."""
    hole = np.zeros(frame.image.shape, bool)
    for top, left, bottom, right in boxes(frame):
        if bottom > top:
            hole[max(top - 3, 0) : bottom + 3, max(left - 3, 0) : right + 3] = True
    nearest = ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True)
    image = frame.image.values[*nearest].astype(float)
    for sigma in 4, 2, 1:
        image = np.where(hole, ndimage.gaussian_filter(image, sigma), image)
    return image


def grounds(ds: xr.Dataset, shape: tuple[int, int], random: np.random.Generator) -> Iterator[Array]:
    """A piece of each frame, without its targets."""
    for index in range(ds.sizes["frame"]):
        ground = erased(ds.isel(sensor=0, frame=index))
        top, left = random.integers(np.subtract(ground.shape, shape) + 1)
        yield ground[top : top + shape[0], left : left + shape[1]]


def clouds(count: int, side: int, random: np.random.Generator) -> Iterator[Array]:
    """Textures with a power-law spectrum, of which a part is cut off as clear sky."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) + 1 / side
    for _ in range(count):
        spectrum = np.fft.rfft2(random.normal(size=(side, side)))
        field = np.fft.irfft2(spectrum / frequency ** random.uniform(1.3, 2.2))
        cover = np.maximum(field, np.quantile(field, random.uniform(0, 0.7)))
        yield ndimage.gaussian_filter(50 * np.tanh((cover - field.mean()) / field.std()), 0.8)


def with_spots(backgrounds: Iterable[Array], random: np.random.Generator) -> Iterator[Scene]:
    """Lower the contrast, and add noise and one to three spots, from faint to bright.

    In two frames of three they are Gaussian and 2 to 9 pixels wide, and else flat and 4 to 14.
    """
    for ground in backgrounds:
        y, x = np.ogrid[: len(ground), : ground.shape[1]]
        image = 90 + (ground - ground.mean()) * random.uniform(0.15, 0.9)
        mask, power = np.zeros(image.shape, bool), random.choice([1, 1, 2])
        noise = 2 ** random.uniform(-1, 2)
        contrast = random.lognormal(np.log(10 * noise + 3 * image.std()), 0.7)
        for _ in range(random.choice([1, 1, 1, 2, 3])):
            row, column = random.uniform(10, np.subtract(image.shape, 10))
            radius = power * random.uniform(0.8, 3)
            spot = 0.5 ** ((((y - row) ** 2 + (x - column) ** 2) / radius**2) ** power)
            image += spot * contrast * random.lognormal(0, 0.3)
            mask |= spot > 0.2
        yield random.normal(image, noise), mask


def cutouts(ds: xr.Dataset) -> list[Array]:
    """The upright people, as their warmth over the ground, from 0 to 1."""
    found = []
    for index in range(ds.sizes["frame"]):
        frame = ds.isel(sensor=0, frame=index)
        for top, left, bottom, right in boxes(frame)[frame.target_class.values == "Person"]:
            patch = frame.image.values[top:bottom, left:right].astype(float)
            warmth = (patch - np.median(patch[:, [0, -1]])).clip(0)
            if len(patch) >= max(16, 1.3 * patch.shape[1]) and warmth.max() > 40:
                found.append(warmth / warmth.max())
    return found


def passing(
    backgrounds: Iterable[Array], people: list[Array], random: np.random.Generator
) -> Iterator[Scene]:
    """Put 1 to 10 people of about 20×30 pixels on each background.

    Each has its own contrasts, blur and noise, and half have a ferroelectric sensor's dark halos.
    """
    for ground in backgrounds:
        image = (ground - ground.mean()) * random.uniform(0.25, 0.9)
        mask, contrast = np.zeros(image.shape, bool), random.lognormal(np.log(85), 0.45)
        for _ in range(1 + random.binomial(9, random.uniform(0.05, 0.6))):
            person = people[random.integers(len(people))]
            person = ndimage.zoom(person, random.uniform(26, 36) / len(person), order=1)
            top, left = random.integers(np.subtract(image.shape, person.shape))
            box = np.s_[top : top + len(person), left : left + person.shape[1]]
            warmth = np.median(image[box]) + contrast * random.lognormal(0, 0.2) * person
            image[box] += (warmth - image[box]) * np.minimum(3 * person, 1)
            mask[box] = True
        halo = random.choice([0, 0.7]) * ndimage.gaussian_filter(image, 8)
        image = ndimage.gaussian_filter(image, random.uniform(0.6, 1.2)) - halo
        yield random.normal(90 + image, random.uniform(1, 4)), mask


def closer(ds: xr.Dataset, random: np.random.Generator) -> Iterator[Scene]:
    """A piece of each frame, around one of its people, enlarged twice to 360×240."""
    for index in range(ds.sizes["frame"]):
        frame = ds.isel(sensor=0, frame=index)
        mask = np.zeros(frame.image.shape, bool)
        for top, left, bottom, right in boxes(frame)[frame.target_class.values == "Person"]:
            mask[top:bottom, left:right] = True
        if mask.any():
            corner = random.choice(np.argwhere(mask)) - random.integers(15, (105, 165))
            top, left = corner.clip(0, np.subtract(mask.shape, (120, 180)))
            piece = np.s_[top : top + 120, left : left + 180]
            image = ndimage.zoom(frame.image.values[piece].astype(float), 2, order=1)
            yield random.normal(image, 2), mask[piece].repeat(2, 0).repeat(2, 1)
