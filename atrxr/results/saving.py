"""Saving a file or a folder so that it appears only when it is whole."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.types import PathLike, StorageOptions
from ..io.files import redact
from ..io.urls import file_name, file_system, is_url, own_path

FORMULA = re.compile(r"[=+\-@\t\r\n]|\s+[=+\-@]")
"""How text starts that a spreadsheet would compute."""
PARTIAL = ".partial"


@contextmanager
def new_file(
    path: PathLike,
    overwrite: bool,
    storage_options: StorageOptions | None = None,
    ours: bytes = b"",
) -> Iterator[Path]:
    """Yield a path to write to, whose file takes the place of `path` once it is whole.

    A file that is there already is replaced with `overwrite`, or if it begins with `ours`.
    """
    name = os.fspath(path).removeprefix("file://")
    if is_url(name):
        yield from _uploaded(name, overwrite, storage_options or {}, ours)
        return
    target = Path(name).expanduser().absolute()
    if target.is_file() and ours:
        with target.open("rb") as file:
            overwrite |= file.read(len(ours)) == ours
    if target.is_dir() or (os.path.lexists(target) and not overwrite):
        raise _taken(name, target.is_dir())
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def free_folder(path: PathLike) -> Path:
    """Refuse a name that is anything but a new or an empty folder on this machine."""
    name = os.fspath(path).removeprefix("file://")
    if is_url(name):
        raise ValueError(f"cannot write a folder to {redact(name)}; write it here, and upload it")
    target = Path(name).expanduser().absolute()
    if (target / PARTIAL).exists():
        raise FileExistsError(
            f"an export to {name} is running or was cut short; see {PARTIAL} in it"
        )
    if os.path.lexists(target) and (not target.is_dir() or any(target.iterdir())):
        raise FileExistsError(f"{name} exists; name a new or empty folder")
    return target


@contextmanager
def new_folder(target: Path, last: str) -> Iterator[Path]:
    """Yield a hidden folder, whose contents move up into `target` once they are whole."""
    is_new = not target.exists()
    (partial := target / PARTIAL).mkdir(parents=True)  # only one writer can make it
    try:
        yield partial
        if any(each != partial for each in target.iterdir()):
            raise FileExistsError(f"{target} has been written to meanwhile; name another folder")
        for each in sorted(partial.iterdir(), key=lambda each: each.name == last):
            each.rename(target / each.name)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if is_new:
            with suppress(OSError):  # it stays if it holds anything
                target.rmdir()


def _uploaded(url: str, overwrite: bool, options: StorageOptions, ours: bytes) -> Iterator[Path]:
    if own_path(url) != url:
        raise ValueError(f"cannot write into an archive or a cache, as {redact(url)} asks")
    with _named_errors(url):
        fs, path = file_system(url, options)
        fs.invalidate_cache()
        is_folder, is_file = fs.isdir(path), fs.isfile(path)
        if is_file and ours and fs.size(path):
            overwrite |= fs.cat_file(path, start=0, end=len(ours)) == ours
    if is_folder or (is_file and not overwrite):
        raise _taken(redact(url), is_folder)
    with TemporaryDirectory() as folder:
        yield (file := Path(folder, file_name(redact(url))))
        with _named_errors(url):
            fs.put_file(str(file), path)


def _taken(name: str, is_folder: bool) -> FileExistsError:
    way = "name a file" if is_folder else "choose another name, or overwrite it (--overwrite)"
    return FileExistsError(f"{name} exists; {way}")


@contextmanager
def _named_errors(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each file system has errors of its own
        raise OSError(redact(f"cannot write {url}: {error}")) from None
