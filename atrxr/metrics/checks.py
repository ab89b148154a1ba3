"""Checks on a parameter's value, for `Metric.checks`. Each message follows the parameter's name."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

MAX_COUNT = 1_000_000


def number(value: object) -> None:
    if not (isinstance(value, Real) and np.isfinite(float(value))):
        raise ValueError("must be a finite number")


def positive(value: float) -> None:
    number(value)
    if value <= 0:
        raise ValueError("must be above 0")


def not_negative(value: float) -> None:
    number(value)
    if value < 0:
        raise ValueError("must be 0 or more")


def count(value: object) -> None:
    if not (isinstance(value, Integral) and 1 <= int(value) <= MAX_COUNT):
        raise ValueError(f"must be a whole number from 1 to {MAX_COUNT:,}")


def one_of(allowed: tuple[object, ...], value: object) -> None:
    if value not in allowed:
        raise ValueError(f"must be one of {', '.join(map(str, allowed))}")


def size(value: ArrayLike) -> None:
    sides = np.asarray(value)
    usable = sides.shape in {(), (2,)} and sides.dtype.kind in "iuf"
    if not (usable and ((sides >= 1) & (sides <= MAX_COUNT)).all()):
        raise ValueError(f"must be a side or (height, width), from 1 to {MAX_COUNT:,} pixels")


def odd_size(value: ArrayLike) -> None:
    size(value)
    if (np.asarray(value) % 2 != 1).any():
        raise ValueError("must be odd, so that it has a centre")


def as_size(value: ArrayLike) -> tuple[int, int]:
    """A checked size as a height and a width, rounded up."""
    height, width = np.ceil(np.broadcast_to(value, 2))
    return int(height), int(width)
