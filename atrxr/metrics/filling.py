"""Frames for filters, in which a pixel without data has the value of the nearest one with data."""

from typing import Any

from numpy.typing import NDArray

from ..kernels.holes import nearest_valid
from .frame import Frame, feature

Plane = NDArray[Any]


def filled(frame: Frame, image: Plane) -> Plane:
    """`image`, with the nearest valid value wherever the frame has no data."""
    if frame.mask is None:
        return image
    (holes, sources), image = _nearest_valid(frame), image.copy()
    image.ravel()[holes] = image.take(sources)
    return image


@feature
def _nearest_valid(frame: Frame) -> tuple[Plane, Plane]:
    return nearest_valid(frame.valid)


@feature
def filled_gray(frame: Frame) -> Plane:
    return filled(frame, frame.gray)
