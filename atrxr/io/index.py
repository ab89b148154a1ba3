"""The index: what each file holds, found once, in parallel, and kept for the next run."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import __version__
from ..core.progress import progress
from .files import File
from .formats import readers
from .ledger import NO_FILE, batches, files_in, tabulate
from .model import Array, Header, Options, unreadable

THREADS = 8
SAVED = "name", "size", "modified"
Headers = tuple[Header, ...]
UNKNOWN = (unreadable("not probed"),)


class Index:
    """What is known of the files of an archive. Pass it to `open_stack`, which fills it in.

    An entry is used again while its file has the same size and time of change. Files keep the
    order in which they were first seen, and new ones follow them.

    Attributes
    ----------
    growing : bool
        Keep known files in the stack even if the source no longer lists them, as appending needs.
    """

    def __init__(self) -> None:
        self.files = tabulate([])
        self.rows: dict[str, int] = {}  # of each file, by its name
        self.kinds: Array = np.zeros(0, int)  # each file's place in `headers`, shared if alike
        self.digests: Array = np.zeros(0, int)  # of each file's content, or 0 if none was taken
        self.headers: list[Headers] = [UNKNOWN]
        self.order: dict[str, Array] = {}  # the rows of each sensor's files
        self.settings = ""
        self.growing = False

    def enter(self, files: Array) -> Array:
        """Return the rows of a table's files, and forget the headers of any that have changed."""
        known = self.rows
        rows = np.fromiter((known.setdefault(name, len(known)) for name in files["name"]), int)
        if new := len(known) - len(self.files):
            self.files = np.concatenate([self.files, tabulate([NO_FILE]).repeat(new)])
            self.kinds = np.pad(self.kinds, (0, new))
            self.digests = np.pad(self.digests, (0, new))
        for column in "size", "modified":
            changed = rows[self.files[column][rows] != files[column]]
            self.kinds[changed] = self.digests[changed] = 0
        self.files[rows] = files
        return rows

    def take(self, group: str, files: Array, options: Options) -> Array:
        """Enter the table of a sensor's files, and return the sensor's rows."""
        return self.arrange(group, self.enter(files))

    def table(self, rows: Array) -> Array:
        return self.files[rows]

    def arrange(self, group: str, rows: Array) -> Array:
        """Return a sensor's rows, those already known first and in their old order."""
        if group in self.order and pd.Index(rows).is_unique:  # else a file has no one place
            known = self.order[group]
            known = known if self.growing else known[np.isin(known, rows)]
            rows = np.concatenate([known, rows[~np.isin(rows, known)]])
        self.order[group] = rows
        return rows

    def scan(self, rows: Array, options: Options) -> tuple[Array, list[Headers]]:
        """Return the kind of each file, and the headers of each kind. Probe those not known."""
        if self.settings != (settings := settings_of(options)):
            self.kinds[:], self.headers, self.settings = 0, [UNKNOWN], settings
        failed = np.array([bool(headers[0].error) for headers in self.headers])
        new = pd.unique(rows[failed[self.kinds[rows]]])  # what was unreadable may be no longer
        seen: dict[Headers, int] = {}
        with progress("Indexing", len(new), "files") as advance:
            for file, headers in _probed(self.files, new, options):
                kind = len(self.headers)
                with suppress(TypeError):  # headers with arrays have no hash, and are rarely alike
                    kind = seen.setdefault(headers, kind)
                if kind == len(self.headers):
                    self.headers.append(headers)
                self.kinds[self.rows[file.name]] = kind
                advance(1)
        return self._kinds_of(rows)

    def _kinds_of(self, rows: Array | slice) -> tuple[Array, list[Headers]]:
        kinds, used = pd.factorize(self.kinds[rows])
        return kinds, [self.headers[kind] for kind in used]

    def to_bytes(self) -> bytes:
        """Return the index as compressed lines of JSON."""
        packer = zlib.compressobj(1)
        lines = (json.dumps(part, default=np.ndarray.tolist) + "\n" for part in self._parts())
        return b"".join([*(packer.compress(line.encode()) for line in lines), packer.flush()])

    def _parts(self) -> Iterator[Mapping[str, object]]:
        """Yield the index a piece of a column at a time, so that saving it takes little memory."""
        kinds, headers = self._kinds_of(slice(None))
        yield {"settings": self.settings}
        yield from ({"headers": [each]} for each in headers)
        columns = {name: self.files[name] for name in SAVED}
        for name, column in (columns | {"kind": kinds, "digest": self.digests}).items():
            yield from ({name: batch} for batch in batches(column))
        for group, rows in self.order.items():
            yield from ({"rows": {group: batch}} for batch in batches(rows))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Return the index that `to_bytes` saved."""
        index = cls()
        try:
            index._load(map(json.loads, zlib.decompress(data).splitlines()))
        except (zlib.error, ValueError, LookupError, TypeError, AttributeError):
            raise ValueError(
                "the saved index is damaged; start again from an empty Index"
            ) from None
        return index

    def _load(self, parts: Iterator[dict[str, Any]]) -> None:
        columns, rows, listed = (defaultdict[str, list[Any]](list) for _ in range(3))
        for part in parts:
            self.settings = part.pop("settings", self.settings)
            for group, batch in part.pop("rows", {}).items():
                rows[group] += batch
            # A store of format 1 may also have an entry for each file, and list sensors' files.
            for name, (size, modified, kind) in part.pop("entries", {}).items():
                entry = name, size, modified, len(columns["headers"]) + kind
                for column, value in zip((*SAVED, "kind"), entry, strict=True):
                    columns[column].append(value)
            for group, batch in part.pop("order", {}).items():
                listed[group] += batch
            for column, batch in part.items():
                columns[column] += batch
        self.enter(tabulate(map(File, *(columns[name] for name in SAVED))))
        self.headers += [tuple(map(_header, headers)) for headers in columns["headers"]]
        self.kinds[:] = np.arange(1, len(self.headers))[columns["kind"]]
        self.digests[:] = columns["digest"] or 0
        self.order = {group: np.arange(len(self.files))[batch] for group, batch in rows.items()}
        for group, files in listed.items():
            self.order[group] = self.enter(tabulate(File(*file) for file in files))


def settings_of(options: Options) -> str:
    """Return all that headers depend on besides their files."""
    return f"{__version__} {options.layout}"


def _probed(table: Array, rows: Array, options: Options) -> Iterator[tuple[File, Headers]]:
    """Threads only slow the parsing of small local headers, which holds the interpreter's lock."""
    probe = partial(readers.probe, options=options)
    with ThreadPoolExecutor(THREADS) as pool:
        for batch in batches(rows):
            slow = []
            for file in files_in(table[batch]):
                if readers.is_quick(file):
                    yield file, probe(file)
                else:
                    slow.append(file)
            yield from zip(slow, pool.map(probe, slow), strict=True)


def _header(fields: list[Any]) -> Header:
    values: list[Any] = [np.array(field) if isinstance(field, list) else field for field in fields]
    return Header(*values)
