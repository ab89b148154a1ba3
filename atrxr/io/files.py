"""Finding the files that a path, folder, glob or URL means, in natural order."""

import glob
import io
import os
import posixpath
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from stat import S_ISDIR
from typing import IO, Any, NamedTuple

from ..core.terminal import printable
from .packed import ONE_CURSOR, whole
from .urls import file_system, is_url, own_path

NUMBER = re.compile(r"(\d+)")
SECRET = re.compile(r"(?<=://)[^/\s:]*:[^/\s]*@|(?<=http://)[^/\s]*@|(?<=https://)[^/\s]*@")
QUERY = re.compile(r"(https?://[^\s?]*)\?(?:(?!::)\S)*")
ZARR_MARKS = "zarr.json", ".zgroup", ".zarray"
CHANGE_FIELDS = "LastModified", "mtime", "last_modified", "Last-Modified", "created", "ETag", "CRC"
S3_BLOCK = 2**22  # s3fs would fetch 50 MiB for a header, and again after each seek


class _Unshown(str):
    """A path that may hold a secret. dask logs the arguments of a task that fails."""

    def __repr__(self) -> str:
        return "..."


class File(NamedTuple):
    """A file or Zarr store, with the size and time of change by which it is recognised later."""

    name: str  # an absolute path, or a URL without credentials
    size: int
    modified: int  # nanoseconds
    fs: Any = None  # for a URL, its fsspec file system,
    path: str = ""  # and its path there

    @property
    def is_store(self) -> bool:
        return suffix(self.name) == "zarr" or (
            self.fs.isdir(self.path) if self.fs else os.path.isdir(self.name)
        )

    def open(self) -> IO[bytes]:
        if self.fs and self.fs.protocol in ONE_CURSOR:
            return io.BytesIO(whole(self.fs, self.path))
        if self.fs and "s3" in self.fs.protocol:
            if 0 < self.size <= S3_BLOCK:  # given a start, s3fs does not first ask for the size
                return io.BytesIO(self.fs.cat_file(self.path, start=0))
            return self.fs.open(self.path, "rb", block_size=S3_BLOCK)
        if self.fs:
            return self.fs.open(self.path, "rb")
        # Given the size of the buffer, `open` asks the system less.
        return open(self.name, "rb", io.DEFAULT_BUFFER_SIZE)

    def read(self) -> bytes:
        with self.open() if self.fs else io.FileIO(self.name) as stream:
            return stream.read()

    def near(self, name: str, up: int) -> "File":
        """Return the file called `name` in this one's folder, or `up` folders above it."""
        own = (self.path or self.name).replace(os.sep, "/")
        folder = own.rsplit("/", up + 1)[: -up - 1]
        path = posixpath.join(*folder, name)
        return File(path, 0, 0, self.fs, path)


def suffix(name: str) -> str:
    """Return a file name's extension in lower case, without the dot."""
    return own_path(name).rpartition(".")[2].lower()


def redact(text: str) -> str:
    """Take the passwords and query strings out of any URLs in a text."""
    return QUERY.sub(r"\1", SECRET.sub("", text))


def natural_key(name: str) -> str:
    """Sort 9 before 10, whatever the letter case, and a folder's files together."""
    parts = NUMBER.split(name.lower())
    parts[1::2] = [number.zfill(24) for number in parts[1::2]]
    return "".join(parts).replace(os.sep, "\1").replace(".", "\2") + "\0" + name


def find(
    source: str | os.PathLike[str],
    suffixes: Container[str],
    what: str,
    storage_options: Mapping[str, object] | None = None,
) -> Iterator[File]:
    """List a file, or those with one of `suffixes` below a folder or matching a glob."""
    given = str(source).removeprefix("file://")
    if (asked := re.search(r"\*\.(\w+)$", given)) and asked[1].lower() not in suffixes:
        suffixes = {asked[1].lower()}
    if is_url(given):
        files = _find_remote(given, suffixes, storage_options or {})
    else:
        files = _find_local(os.path.expanduser(given), suffixes)
    shown = printable(redact(given))
    if files is None:
        raise FileNotFoundError(f"{shown}: no such file or folder, and no file matches it")
    if not (first := next(files, None)):
        raise FileNotFoundError(f"{shown}: holds no {what}")
    return chain([first], files)


def _find_local(given: str, suffixes: Container[str]) -> Iterator[File] | None:
    if os.path.isfile(given) or any(os.path.isfile(os.path.join(given, m)) for m in ZARR_MARKS):
        return map(_stat, [os.path.abspath(given)])
    matches = [given]
    if not os.path.exists(given):
        folder, rest = _literal_start(given, os.path.isdir)
        matches = glob.glob(glob.escape(folder) + rest, recursive=True)
    found = (name for match in matches for name in _walk(os.path.abspath(match)))
    names = sorted({name for name in found if suffix(name) in suffixes}, key=natural_key)
    return _without_results(map(_stat, names)) if matches else None


def _literal_start(pattern: str, is_folder: Callable[[str], bool]) -> tuple[str, str]:
    """Split a glob after the folders that exist as they are spelled, such as `run[1]/`."""
    end = 0
    for slash in re.finditer(f"[/{re.escape(os.sep)}]", pattern):
        if glob.has_magic(pattern[end : slash.start()]) and not is_folder(pattern[: slash.start()]):
            break
        end = slash.end()
    return pattern[:end], pattern[end:]


def _walk(path: str) -> Iterator[str]:
    if not os.path.isdir(path) or suffix(path) == "zarr":
        yield path
        return
    with os.scandir(path) as listing:
        for entry in listing:
            if _is_hidden(entry.name):
                continue
            if not entry.is_dir():
                yield entry.path
            elif not (entry.is_symlink() and _leads_back(entry.path)):
                yield from _walk(entry.path)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX", "@eaDir"))


def _leads_back(link: str) -> bool:
    """Say whether a link points to a folder that the walk is already inside."""
    return any(os.path.samefile(link, folder) for folder in Path(link).parents)


def _stat(name: str) -> File:
    try:
        status = os.stat(name)
    except OSError:  # such as a broken link, which is reported when it is probed
        return File(name, -1, 0)
    if not S_ISDIR(status.st_mode):
        return File(name, status.st_size, status.st_mtime_ns)
    parts = (os.path.join(folder, part) for folder, _, parts in os.walk(name) for part in parts)
    return _store(File(name, 0, 0), map(_stat, parts))


def _store(root: File, parts: Iterable[File]) -> File:
    """A Zarr store changes when any of its files does."""
    stats = [(part.size, part.modified) for part in parts] or [(0, 0)]
    size, modified = sum(size for size, _ in stats), max(modified for _, modified in stats)
    if root.fs:  # the fractions may be checksums, of which the latest says nothing of the others
        modified += sum(time for _, time in stats) % 10**9 - modified % 10**9
    return root._replace(size=size, modified=modified)


def _without_results(files: Iterable[File]) -> Iterator[File]:
    """Pass over atrxr's own output, which may well lie among the frames."""

    def is_result(store: File) -> bool:
        exists = store.fs.exists if store.fs else os.path.exists
        if suffix(store.name) != "zarr":
            return False
        if not store.size or exists(f"{store.path or store.name}/_atrxr"):
            return True
        mark = store._replace(name=f"{store.name}/zarr.json", path=f"{store.path}/zarr.json")
        with suppress(OSError):
            return b'"atrxr_format"' in mark.read()
        return False

    return (file for file in files if ".zarr" not in file.name or not is_result(file))


def _find_remote(
    url: str, suffixes: Container[str], options: Mapping[str, object]
) -> Iterator[File] | None:
    try:
        fs, root = file_system(url, options)
        fs.invalidate_cache()
        top = root = root.rstrip("/")
        if fs.isfile(root):
            found = {root: fs.info(root)}
        elif not (found := fs.find(root, detail=True)) and glob.has_magic(root):
            top, rest = _literal_start(root, fs.isdir)
            for path, info in fs.glob(glob.escape(top) + rest, detail=True).items():
                found |= {path: info} if info["type"] == "file" else fs.find(path, detail=True)
    except Exception as error:  # each file system has exceptions of its own
        kind = ImportError if isinstance(error, ImportError) else OSError
        extra = "; install atrxr[s3]" if kind is ImportError and "s3" in str(error) else ""
        message = f"cannot list {url}: {' '.join(str(error).split())}{extra}"
        raise kind(printable(redact(message))) from None
    place = re.search(re.escape(root) + r"/*(?=::|$)", url)
    head = url[: place.start()] if place else fs.unstrip_protocol("")
    tail = url[place.end() :] if place else ""
    if tail and not root:  # the top of an archive, as in zip://::run.zip
        head = head.rstrip(":") + "://"

    def file(path: str, info: Mapping[str, Any]) -> File:
        name = redact(head + path + tail)
        return File(name, info.get("size") or -1, changed(info), fs, _Unshown(path))

    if root in found:
        return iter([file(root, found[root])])
    files, stores = [], defaultdict(list)
    is_store = any(f"{root}/{mark}" in found for mark in ZARR_MARKS)
    for path, info in found.items():
        if is_store or ".zarr/" in path:
            store = root if is_store else path.partition(".zarr/")[0] + ".zarr"
            stores[store].append(file(path, info))
        elif suffix(path) in suffixes and not any(map(_is_hidden, path[len(top) :].split("/"))):
            files.append(file(path, info))
    zarrs = [_store(file(path, {}), parts) for path, parts in stores.items()]
    if is_store:
        return iter(zarrs)
    files = sorted(files + zarrs * ("zarr" in suffixes), key=lambda file: natural_key(file.name))
    return _without_results(files) if found else None


def changed(info: Mapping[str, Any]) -> int:
    """Return the time of change in nanoseconds, or else a number that changes with the file.

    S3 gives whole seconds, so there a checksum of the ETag takes the place of the fraction.
    """
    if "ETag" in info and isinstance(time := info.get("LastModified"), datetime):
        checksum = zlib.crc32(info["ETag"].strip('"').encode())
        return int(time.timestamp()) * 10**9 + checksum % (10**9 - 1) + 1
    value = next((info[field] for field in CHANGE_FIELDS if field in info), 0)
    if isinstance(value, datetime):
        value = value.timestamp()
    return int(value * 10**9) if isinstance(value, int | float) else zlib.crc32(str(value).encode())
