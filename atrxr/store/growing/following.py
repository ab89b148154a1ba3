"""The index that a store keeps, which follows its files when they are moved or repaired."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os.path import dirname

import numpy as np

from ...io.files import File
from ...io.index import THREADS, Headers, Index, settings_of
from ...io.ledger import NO_FILE, batches, files_in, tabulate
from ...io.model import Array, Header, Options
from ..compare import refusal
from ..job import among
from .identity import Signed, digest, is_rewritten, is_unchanged, look_up, moves

logger = logging.getLogger("atrxr")
VACANT = "\0"  # begins the name of an entry that only keeps later frames in their places


class StoredIndex(Index):
    """An index whose frames keep their numbers, whatever becomes of their files.

    Attributes
    ----------
    needed
        The files to be read again even if they are not named, or None for all.
    incomplete, unscored
        Those that have frames without any value, and so may change; and those of them that no run
        has reached, which are forgotten if they are gone.
    checked
        As in `Record`.
    followed, lost, unnamed
        Found on opening: the files that were known by another name or time, the `needed` ones that
        are gone or changed, and those that the source does not name.
    """

    def __init__(self) -> None:
        super().__init__()
        self.needed: set[str] | None = set()
        self.incomplete: set[str] = set()
        self.unscored: set[str] = set()
        self.followed: set[str] = set()
        self.lost: set[str] = set()
        self.unnamed: set[str] = set()
        self.checked = 0
        self.first_settings: str | None = None

    def learn(self, names: Array, digests: Array) -> None:
        """Take in the digests that were made while files were scored."""
        rows = self._rows_of(names)
        self.digests[rows[rows >= 0]] = digests[rows >= 0]

    def take(self, group: str, files: Array, options: Options) -> Array:
        known = self.order.get(group, np.zeros(0, int))
        lengths = self._lengths(known)
        if self.first_settings is None:
            self.first_settings, self.settings = self.settings, settings_of(options)
        if known.size:
            self._follow(known, files, options)
        named = self.enter(files)
        self._refuse_rewritten(named)
        if self.first_settings != self.settings:
            self.kinds[named] = 0  # the others may be gone, and keep the headers that they have
        vacant = known[self._are_vacant(known)]
        if self.growing:
            self._look_up(np.setdiff1d(known, np.concatenate([named, vacant])), options)
        rows = self.arrange(group, np.concatenate([named, vacant]))
        self.scan(rows, options)
        self._sign_remote(named)
        if self.growing and np.array_equal(rows[: len(known)], known):
            rows = self.order[group] = self._in_old_places(rows, lengths)
        return rows

    def table(self, rows: Array) -> Array:
        table = self.files[rows]
        table[self._are_vacant(rows)] = tabulate([NO_FILE])
        return table

    def _are_vacant(self, rows: Array) -> Array:
        return self._of_headers(rows, lambda h: bool(h.error or np.any(h.height))) == 0

    def _are_unscored(self, rows: Array) -> Array:
        return among(self.files["name"][rows], self.unscored)

    def _lengths(self, rows: Array) -> Array:
        return self._of_headers(rows, lambda header: header.length)

    def _of_headers(self, rows: Array, measure: Callable[[Header], int]) -> Array:
        """Measure the first header of each row. Files that are alike share one."""
        kinds, which = np.unique(self.kinds[rows], return_inverse=True)
        return np.array([measure(self.headers[kind][0]) for kind in kinds], int)[which]

    def _signed(self, row: int) -> Signed:
        return Signed(File._make(self.files[row].item()), int(self.digests[row]))

    def _rows_of(self, names: Array) -> Array:
        """Return the row of each file, or -1 if it is not known."""
        return np.fromiter((self.rows.get(name, -1) for name in names), int)

    def _follow(self, known: Array, files: Array, options: Options) -> None:
        """Give moved files their old entries."""
        rows = self._rows_of(files["name"])
        same = rows >= 0
        for column in "size", "modified":
            same &= self.files[column][rows] == files[column]
        new = files[~same]
        digests = np.zeros(len(new), int)
        may_have_moved = np.isin(new["size"], self.files["size"][np.setdiff1d(known, rows[same])])
        digests[may_have_moved] = _digests(new[may_have_moved])
        signed = list(map(Signed, files_in(new), digests.tolist()))
        found, strangers = {}, []
        for row, each in zip(rows[~same].tolist(), signed, strict=True):
            if row >= 0 and is_unchanged(self._signed(row), each):
                found[row] = each
            else:
                strangers.append(each)
        absent = np.setdiff1d(known, np.append(rows[same], [*found]))
        alike = np.isin(self.digests[absent], [each.digest for each in strangers if each.digest])
        alike |= np.isin(self.files["modified"][absent], new["modified"]) | self._are_unscored(
            absent
        )
        candidates = {row: self._signed(row) for row in absent[alike].tolist()}
        found |= moves(candidates, strangers, self.unscored, options)
        left = self._left_behind(found, strangers, options)
        self.followed |= self._rename(found | left) - {each.file.name for each in left.values()}

    def _refuse_rewritten(self, rows: Array) -> None:
        """Refuse the scored files whose content has changed behind the same size and time."""
        for row in rows[self.digests[rows] > 0].tolist():
            old = self._signed(row)
            if not old.file.fs and is_rewritten(old, self.checked):
                if old.file.name not in self.incomplete:
                    raise refusal("the store", f"{old.file.name} has changed since it was read")
                self.kinds[row] = self.digests[row] = 0

    def _left_behind(
        self, found: dict[int, Signed], strangers: list[Signed], options: Options
    ) -> dict[int, Signed]:
        """Return the new names of incomplete files that changed, and moved with their folder."""
        names = self.files["name"]
        folders = {dirname(names[row]): dirname(each.file.name) for row, each in found.items()}
        free = {each.file.name for each in strangers} - {each.file.name for each in found.values()}
        left = {}
        for name in sorted(self.incomplete & self.rows.keys()):
            new = folders.get(dirname(name), "") + name.removeprefix(dirname(name))
            if new in free and (row := self.rows[name]) not in found and not look_up(name, options):
                free.remove(new)
                left[row] = Signed(self._signed(row).file._replace(name=new), 0)
        return left

    def _rename(self, found: dict[int, Signed]) -> set[str]:
        """Give entries their new names, and return those."""
        # A file that took the place of one which has not moved on is a change of that one.
        while taken := [r for r, s in found.items() if self.rows.get(s.file.name, r) not in found]:
            found = {row: found[row] for row in found.keys() - taken}
        for row in found:
            del self.rows[self.files["name"][row]]
        for row, (file, signature) in found.items():
            self.rows[file.name], self.files[row], self.digests[row] = row, file, signature
        return {each.file.name for each in found.values()}

    def _look_up(self, rows: Array, options: Options) -> None:
        """See what has become of the needed files that were not named."""
        self.unnamed.update(self.files["name"][rows])
        if self.needed is not None:
            rows = np.intersect1d(rows, [self.rows[n] for n in self.needed & self.rows.keys()])
        for row in rows.astype(int).tolist():
            old = self._signed(row)
            file = look_up(old.file.name, options)
            if file and is_unchanged(old, Signed(file, digest(file))):
                self.files[row] = old.file._replace(fs=file.fs, path=file.path)
            elif file and file.name in self.incomplete:
                self._sign_remote(self.enter(tabulate([file])))
            else:
                self.lost.add(old.file.name)

    def _sign_remote(self, rows: Array) -> None:
        """Note the digests that a listing gives. A local file gets its own when it is scored."""
        remote = rows[self.files["fs"][rows].astype(bool)]
        self.digests[remote] = _digests(self.files[remote])

    def _in_old_places(self, rows: Array, before: Array) -> Array:
        """Move a file whose length has changed to the end, and leave blank frames in its place."""
        rows, moved = rows.copy(), []
        now = self._lengths(rows[: len(before)])
        forgotten = among(self.files["name"][rows[: len(before)]], self.lost & self.unscored)
        for place in np.flatnonzero((now != before) | forgotten).tolist():
            row, length = rows[place], int(before[place])
            headers = self.headers[self.kinds[row]]
            if headers[0].error:
                self._give(row, (headers[0]._replace(length=length),))
            elif forgotten[place]:
                logger.warning("%s is gone before it was scored.", self.files["name"][row])
                rows[place] = self._vacancy(headers, length)
            elif place < len(before) - 1 or now[place] < length:
                moved.append(row)
                rows[place] = self._vacancy(headers, length)
        return np.append(rows, np.array(moved, int))

    def _vacancy(self, like: Headers, length: int) -> int:
        """Return the row of a new entry for blank frames."""
        (row,) = self.enter(tabulate([File(f"{VACANT}{len(self.rows)}", 0, 0)]))
        blanks = (Header(length, 0, 0, h.dtype, h.gray_range, channel=h.channel) for h in like)
        self._give(row, tuple(blanks))
        return row

    def _give(self, row: int, headers: Headers) -> None:
        self.kinds[row] = len(self.headers)
        self.headers.append(headers)


def _digests(files: Array) -> list[int]:
    with ThreadPoolExecutor(THREADS) as pool:
        parts = pool.map(lambda batch: list(map(digest, files_in(batch))), batches(files))
        return [each for part in parts for each in part]
