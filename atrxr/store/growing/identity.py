"""Knowing a file again under another name."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from ...io.files import File, find, suffix
from ...io.model import Options
from ...io.urls import file_name
from ..checksums import WHOLE, checksum

SECOND = 10**9
CLOCK_SLACK = 2 * SECOND  # a file system's times may be coarser than the clock's


class Signed(NamedTuple):
    file: File
    digest: int


def digest(file: File) -> int:
    """Return a checksum of a file's content, or of a sample of it; 0 if there is none at hand."""
    if file.fs:  # on S3, a checksum of the ETag stands for the fraction of a second
        return file.modified % SECOND if "s3" in file.fs.protocol else 0
    return checksum(file.name)


def look_up(name: str, options: Options) -> File | None:
    """Return the file of that name as it is now, if there is one."""
    with suppress(OSError):
        file = next(find(name, {suffix(name)}, "frames", options.storage_options))
        return file if file.name == name else None
    return None


def is_unchanged(old: Signed, new: Signed) -> bool:
    """Tell whether the file of a name is still the same. On S3 its ETag decides."""
    if old.file.size != new.file.size:
        return False
    if not (new.file.fs and new.digest):
        is_other = old.digest and new.digest and old.digest != new.digest
        return old.file.modified == new.file.modified and not is_other
    if not old.digest:  # a store of format 1 has only the time
        return old.file.modified // SECOND == new.file.modified // SECOND
    return old.digest == new.digest


def is_rewritten(old: Signed, since: int) -> bool:
    """Tell whether a local file has other content, though its size and time of change were kept.

    It is read only if the system has noted any change to it after the time `since`.
    """
    with suppress(OSError):
        if old.digest and os.stat(old.file.name).st_ctime_ns > since - CLOCK_SLACK:
            return checksum(old.file.name) not in (0, old.digest)
    return False


def moves(
    absent: Mapping[int, Signed], strangers: list[Signed], unscored: set[str], options: Options
) -> Iterator[tuple[int, Signed]]:
    """Yield the rows of `absent` files that are now among the `strangers`, each with that one.

    A file that is still in its place has been copied, not moved, and the copy is a new file. The
    `unscored` ones have no checksum yet, and need no proof, as no value rests on them.
    """
    absent = dict(absent)
    for key in *KEYS, _size_and_name:
        rows = defaultdict[Hashable, deque[int]](deque)
        for row, old in absent.items():
            if key in KEYS or old.file.name in unscored:
                rows[key(old, old.digest)].append(row)
        others = []
        for new in strangers:
            alike = rows.get(key(new, new.digest)) or rows.get(key(new, 0))
            while alike and not _has_left(absent[alike[0]], new, options):
                alike.popleft()
            if alike:
                if (old := absent.pop(alike[0])).file.name not in unscored:
                    _check_proof(old, new)
                yield alike.popleft(), new
            else:
                others.append(new)
        strangers = others


def _name(signed: Signed) -> str:
    return file_name(signed.file.name)


def _size_and_name(signed: Signed, digest: int) -> Hashable:
    return signed.file.size, _name(signed)


# What a moved file keeps, the surest first: a rename changes the name, and a copy the time.
KEYS: tuple[Callable[[Signed, int], Hashable], ...] = (
    lambda s, digest: (s.file.size, digest, s.file.modified, _name(s)),
    lambda s, digest: (s.file.size, digest, s.file.modified),
    lambda s, digest: (s.file.size, digest, _name(s)) if digest else s,
    lambda s, digest: (s.file.size, digest) if digest and "://" in s.file.name else s,
)


def _has_left(old: Signed, new: Signed, options: Options) -> bool:
    if old.file.name == new.file.name:
        return False
    now = look_up(old.file.name, options)
    return not now or not is_unchanged(old, Signed(now, digest(now))) or _are_one(now, new.file)


def _are_one(a: File, b: File) -> bool:
    """Tell whether two paths lead to one file, as through a link."""
    with suppress(OSError):
        return os.path.samefile(a.name, b.name)
    return False


def _check_proof(old: Signed, new: Signed) -> None:
    """Refuse to follow a file that is only likely to be the same."""
    same_time = old.file.modified == new.file.modified
    if old.digest:
        proved = same_time or bool(new.file.fs) or new.file.size <= WHOLE
    else:  # many files share a time that is in whole seconds
        proved = _name(old) == _name(new) and old.file.modified % SECOND > 0
    if not (proved or _are_one(old.file, new.file)):
        raise FileExistsError(
            f"{new.file.name} may be {old.file.name}, which is scored already, but that cannot be "
            "proved; name only the new files, or start afresh with --overwrite (overwrite=True)"
        )
