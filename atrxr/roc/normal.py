"""Tails of the standard normal distribution. None is ever formed as one minus the other."""

import numpy as np
from scipy import special

from .quantities import Floats, Numbers, Values

COMPILED_FROM = 2**18  # values; below this, loading the kernels costs more than it saves


def q_inverse(p: Values) -> Values:
    return -special.ndtri(p)


def detection(eta: Numbers, l: Numbers, compiled: bool = False) -> Numbers:
    """Q(η − l)."""
    z = _difference(eta, l)
    if compiled or np.size(z) >= COMPILED_FROM:
        return _in_place("upper_tail", z)
    return special.ndtr(-z)


def log_miss(eta: Numbers, l: Numbers, compiled: bool = False) -> Numbers:
    """ln(1 − Q(η − l))."""
    z = _difference(eta, l)
    if compiled or np.size(z) >= COMPILED_FROM:
        return _in_place("log_lower_tail", z)
    return special.log_ndtr(z)


def _difference(a: Numbers, b: Numbers) -> Floats:
    """a − b. NumPy broadcasts slowly along a short last axis, so that is taken a step at a time."""
    a, b = np.broadcast_arrays(a, b)
    if a.ndim < 2 or a.shape[-1] > 8:
        return a - b
    result = np.empty(a.shape)
    for i in range(a.shape[-1]):
        np.subtract(a[..., i], b[..., i], out=result[..., i])
    return result


def _in_place(name: str, z: Floats) -> Floats:
    from ..kernels import normal

    flat = np.ravel(z)
    getattr(normal, name)(flat)
    return flat.reshape(np.shape(z))
