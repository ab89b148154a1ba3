"""The checksum by which a store knows its mask of ignored pixels."""

import hashlib
from collections.abc import Callable

import numpy as np
import xarray as xr
from dask.tokenize import tokenize

from ...private.dask import hash_buffer_hex


def checksum(mask: xr.DataArray, stored: object) -> object:
    """Return that of a mask, as the store spells it if the `stored` one is of the same mask.

    A fixed mask is known by its positions, which padding does not change. Stores up to 0.3 hold
    dask's token of them, which varies with dask's version and the hash libraries that it finds.
    """
    if mask.chunks:
        return tokenize(mask.data)
    positions = np.nonzero(mask.data)
    if stored in (tokenize(positions), _token(positions, hash_buffer_hex)):
        return stored
    return _token(positions, lambda data: hashlib.sha1(data).hexdigest())


def _token(positions: tuple[np.ndarray, ...], hashed: Callable[[bytes], str]) -> str:
    """The text is that of dask 2026, and must stay as it is."""
    hashes = (hashed(axis.astype("<i8").tobytes()) for axis in positions)
    axes = ", ".join(f"('{each}', dtype('int64'), {positions[0].shape})" for each in hashes)
    return hashlib.md5(f"(('tuple', ({axes})),)".encode(), usedforsecurity=False).hexdigest()
