"""Files as the rows of an array. A million `File` objects would be large, and slow to go over."""

from collections.abc import Iterable, Iterator

import numpy as np

from .files import File
from .model import Array

ROW = np.dtype(list(zip(File._fields, ("O", "i8", "i8", "O", "O"), strict=True)))
NO_FILE = File("", 0, 0)
BATCH = 2000


def tabulate(files: Iterable[File]) -> Array:
    """Return a table whose columns are the fields of `File`."""
    return np.fromiter(files, ROW)


def files_in(table: Array) -> Iterator[File]:
    for batch in batches(table):
        yield from map(File._make, batch.tolist())


def batches(rows: Array) -> Iterator[Array]:
    """Yield a few rows at a time, so that no more than those need to be objects."""
    return (rows[start : start + BATCH] for start in range(0, len(rows), BATCH))
