"""What a store knows of itself. It is kept apart from the attributes, which copies inherit."""

import io
import json
import zipfile
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import zarr

from .. import __version__
from .grid import Grid
from .location import Location

FORMAT = 2
FOLDER = "_atrxr"  # a Zarr group, so that readers of the root pass over it without a warning
KEY = f"{FOLDER}/record"  # an npz file, without the suffix that would make it look like frames
DIGEST = "target_digest"  # the array that has a checksum of each frame's targets, or 0 for none
ARRAYS = "done", "missed", "checksums"


@dataclass
class Record:
    """The computation that a store holds, and how much of it is written.

    Attributes
    ----------
    arrays, sizes, parameters
        The dimensions of each array, their sizes, and the parameters of all variables.
    graphs
        The dask name of each lazy variable, which stands for its whole computation.
    inputs
        What the dask names leave out: a stamp of each file, array and function that they use.
    recipe, methods
        How an archive's frames were read, and how each variable was computed from them. With the
        parameters and the coordinates that name the sources, they stand for the computation of
        each frame by itself.
    reading
        The arguments of `open_stack` that an append takes over.
    lengths
        How many frames each of an archive's sensors has.
    grid, done
        The blocks, and whether each lazy variable is written in each of their cells.
    missed
        For each of an archive's variables, the (sensor, frame) that are done but have no value,
        because their file could not be read.
    checksums, checked
        For each of an archive's (sensor, frame), the checksum that its file had when it was read,
        or 0; and the time in nanoseconds up to which no file is known to have changed unseen.
    whole
        The `arrays`, `sizes` and `lengths` that an archive's store had when it was last finished.
    planned
        While arrays are being made or resized, all that may exist. The other fields then still
        describe the store as it was before.
    """

    arrays: dict[str, list[str]] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    graphs: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    recipe: dict[str, Any] | None = None
    methods: dict[str, dict[str, Any]] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    lengths: list[int] = field(default_factory=list)
    grid: Grid = field(default_factory=lambda: Grid({}, {}))
    done: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))
    missed: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0), bool))
    checksums: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), int))
    checked: int = 0
    whole: dict[str, Any] | None = None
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
                arrays = dict(file)
            fields = json.loads(arrays.pop("fields").tobytes())
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise ValueError(f"{location}/{KEY} is damaged; write to another path") from None
        if (number := fields.pop("format")) not in (1, FORMAT):
            raise ValueError(f"{location} was written by a newer atrxr; upgrade atrxr")
        record = cls(**fields | arrays | {"grid": Grid(**fields["grid"])})
        if number == 1:
            record = _from_format_1(record, location)
        if not record.checksums.size:
            record.checksums = np.zeros(record.missed.shape[1:], int)
        return record

    def save(self, location: Location) -> None:
        fields = vars(self) | {"format": FORMAT, "grid": vars(self.grid)}
        fields = {name: value for name, value in fields.items() if name not in ARRAYS}
        arrays = {name: getattr(self, name) for name in ARRAYS}
        content = io.BytesIO()
        text = np.frombuffer(json.dumps(fields).encode(), np.uint8)
        np.savez_compressed(content, fields=text, **arrays)
        location.put(KEY, content.getvalue())

    def copy(self) -> "Record":
        """Return a record whose progress can be changed apart from this one's."""
        return replace(self, **{name: getattr(self, name).copy() for name in ARRAYS})

    def pending(self) -> np.ndarray:
        """Tell, for each lazy variable and block, whether anything is left to write."""
        return self.grid.any_in_block(~self.done)

    def unfinished(self) -> set[str]:
        """Return the names of the variables that have anything left to write."""
        return {name for name, done in zip(self.graphs, self.done, strict=True) if not done.all()}

    def written(self) -> np.ndarray:
        """Tell, for each of an archive's variables, which (sensor, frame) are done."""
        return np.asarray(self.done.all(axis=tuple(range(3, self.done.ndim))))

    def valued(self) -> np.ndarray:
        """Tell, for each of an archive's variables, which (sensor, frame) have their value."""
        return self.written() & ~self.missed

    def scored(self) -> np.ndarray:
        """Tell which of an archive's (sensor, frame) have any value."""
        return np.asarray(self.valued().any(axis=0))

    def per_target(self) -> np.ndarray:
        """Tell which variables have a value for each target, and so none in a frame without."""
        return np.array(["target" in self.arrays[name] for name in self.graphs], bool)

    def uses_targets(self) -> np.ndarray:
        """Tell which of an archive's variables depend on the labels."""
        methods = (self.methods.get(name, {}) for name in self.graphs)
        return np.array([method.get("use of targets", False) for method in methods], bool)

    def forecasts(self) -> list[str]:
        """Return the names of an archive's variables that come from a fitted model."""
        return [name for name, method in self.methods.items() if "fitted" in method]

    def exists(self) -> np.ndarray:
        """Tell which of an archive's (sensor, frame) are not past the end of their sensor."""
        return np.arange(self.sizes["frame"]) < np.array(self.lengths)[:, None]

    def unproven(self) -> set[str]:
        """Return the variables that were added to a finished store, and are not finished yet."""
        return self.graphs.keys() - self.whole["arrays"] if self.whole else set()

    def note_whole(self) -> None:
        """Take what is finished now as the part that stays usable during later additions."""
        arrays = sorted(self.arrays.keys() - self.unfinished())
        if self.recipe and self.graphs.keys() & arrays:
            self.whole = {"arrays": arrays, "sizes": self.sizes, "lengths": self.lengths}


def read_array(location: Location, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Return a store's array up to `shape`. A run that was cut short may have made it larger."""
    array = zarr.open_array(location.store, path=name, mode="r", zarr_format=3)
    return np.asarray(array[tuple(map(slice, shape))])


def is_label(name: Hashable) -> bool:
    """Tell whether an array of a stack or store comes from the targets."""
    return str(name).startswith("target_") or name in ("target", "ignored")


def _from_format_1(record: Record, location: Location) -> Record:
    """Format 1 counts each block's leading frames, and knows neither defects nor revisions."""
    grid = record.grid
    counts = record.done.reshape(len(record.graphs), *grid.shape)
    record.done = counts > 0
    if "frame" in grid.sizes:
        axis = 1 + list(grid.sizes).index("frame")
        block, place = np.divmod(np.arange(grid.sizes["frame"]), grid.steps["frame"])
        record.done = np.moveaxis(place < np.moveaxis(counts, axis, -1)[..., block], -1, axis)
    if record.recipe:
        record.recipe["keep_defects"] = True
        record.methods = {name: {"revision": 1} | way for name, way in record.methods.items()}
        root = json.loads(location.get("zarr.json") or "{}")
        record.reading = json.loads(root.get("attributes", {}).get("reading", "{}"))
        record.reading["keep_defects"] = True
        record.missed = np.zeros(record.done.shape[:3], bool)
        if "status" in record.arrays:
            status = read_array(location, "status", record.missed.shape[1:])
            record.missed = record.written() & (status == 1)
        record.note_whole()
    return record
