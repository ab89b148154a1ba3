"""Files on file systems that have one cursor, where readers would move each other's position."""

import shutil
import tempfile
import threading
import weakref
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

ONE_CURSOR = "memory", "tar", "zip"
_cursor = threading.Lock()


def whole(fs: "AbstractFileSystem", path: str) -> bytes:
    """Return a file's bytes. An archive keeps the member last read, as many tasks may need it."""
    with _cursor:
        if fs.protocol == "memory":
            return fs.cat_file(path)
        if path not in getattr(fs, "last_member", ()):
            found = _from_tar(fs, path) if fs.protocol == "tar" else fs.cat_file(path)
            fs.last_member = {path: found}
        return fs.last_member[path]


def _from_tar(fs: "AbstractFileSystem", path: str) -> bytes:
    """fsspec would search all members for each, and decompress again from the first to go back."""
    from fsspec.utils import infer_compression

    if not hasattr(fs, "members"):
        archive = fs.storage_options["fo"]  # a path, or an open file
        if infer_compression(getattr(archive, "path", archive)):
            plain = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(fs, plain.close)
            fs.fo.seek(0)
            shutil.copyfileobj(fs.fo, plain)
            fs.tar.fileobj = plain
        fs.members = {member.offset_data: member for member in fs.tar}
    if path not in fs.index or fs.index[path][0]["type"] != "file":
        return fs.cat_file(path)  # for its error
    return fs.tar.extractfile(fs.members[fs.index[path][1]]).read()
