"""What a store knows of itself. It is kept apart from the attributes, which copies inherit."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import __version__
from .grid import Grid
from .location import Location

FORMAT = 1
FOLDER = "_atrxr"  # a Zarr group, so that readers of the root pass over it without a warning
KEY = f"{FOLDER}/record"  # an npz file, without the suffix that would make it look like frames


@dataclass
class Record:
    """The computation that a store holds, and how much of it is written.

    Attributes
    ----------
    arrays, sizes, parameters
        The dimensions of each array, their sizes, and the parameters of all variables.
    graphs
        The dask name of each lazy variable, which stands for its whole computation.
    recipe, methods
        How an archive's frames were read, and how each variable was computed from them. With the
        parameters and the coordinates that name the sources, they stand for the computation of
        each frame by itself.
    lengths
        How many frames each of an archive's sensors has.
    grid, done
        The blocks and, for each lazy variable and block, how many leading frames are written. A
        block with no frame dimension counts as one frame.
    planned
        While arrays are being made or resized, all that may exist. The other fields then still
        describe the store as it was before.
    """

    arrays: dict[str, list[str]] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    graphs: dict[str, str] = field(default_factory=dict)
    recipe: dict[str, Any] | None = None
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)
    lengths: list[int] = field(default_factory=list)
    grid: Grid = field(default_factory=lambda: Grid({}, {}))
    done: np.ndarray = field(default_factory=lambda: np.zeros((0, 1), np.int32))
    planned: list[str] | None = None
    finished: bool = False
    version: str = __version__

    @classmethod
    def load(cls, location: Location) -> "Record | None":
        """Return the record at a location, or None if there is no atrxr store."""
        content = location.get(KEY)
        if content is None:
            return None
        try:
            with np.load(io.BytesIO(content)) as file:
                fields, done = json.loads(file["fields"].tobytes()), file.get("done")
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise ValueError(f"{location}/{KEY} is damaged; write to another path") from None
        if fields.pop("format") != FORMAT:
            raise ValueError(f"{location} was written by a newer atrxr; upgrade atrxr")
        return cls(**fields | {"grid": Grid(**fields["grid"]), "done": done})

    def save(self, location: Location) -> None:
        fields = vars(self) | {"format": FORMAT, "grid": vars(self.grid)}
        del fields["done"]
        content = io.BytesIO()
        text = np.frombuffer(json.dumps(fields).encode(), np.uint8)
        np.savez_compressed(content, fields=text, done=self.done)
        location.put(KEY, content.getvalue())

    def pending(self) -> np.ndarray:
        """Tell, for each lazy variable and block, whether anything is left to write."""
        return self.done < self.grid.frames()[1]

    def unfinished(self) -> set[str]:
        """Return the names of the variables that lack values."""
        return {n for n, left in zip(self.graphs, self.pending(), strict=True) if left.any()}

    def written(self, reduce: np.ufunc) -> np.ndarray:
        """Tell which of an archive's (sensor, frame) have all, or any, of their values written.

        `reduce` is `np.minimum` for all and `np.maximum` for any.
        """
        done = self.done.reshape(-1, *self.grid.shape)
        counts = reduce.reduce(done, axis=(0, *range(3, done.ndim)))
        block, place = np.divmod(np.arange(self.sizes["frame"]), self.grid.steps["frame"])
        return place < counts[:, block]
