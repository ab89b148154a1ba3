"""Saving one file, at a path or a URL, so that it appears only when it is whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.types import PathLike, StorageOptions
from ..io.files import redact
from ..io.urls import file_name, file_system, is_url, own_path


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
