"""Telling URLs from paths, and fsspec's chains from names that merely hold `::`."""

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

# Only these file systems lie on top of another one, as in zip://frames::s3://bucket/run.zip.
ARCHIVES = "zip|tar|libarchive"
LAYERS = f"{ARCHIVES}|simplecache|filecache|blockcache|cached|dir|reference|dask"
URL = re.compile(rf"[a-zA-Z][\w+]+://|({LAYERS})::")
CHAIN = re.compile(rf"({LAYERS})(?:://|(?=::))(?=.*::)", re.DOTALL)
# Where one link of a chain ends, the surest first: before a full address, or after a file name.
JOINTS = rf"()::(?=[/~]|\w+://|(?:{LAYERS})::)", r"(\.\w+)::", "()::"


def is_url(name: str) -> bool:
    """Say whether a name is a URL. One like `zip::a` is none if a file or folder is called so."""
    found = URL.match(name)
    return bool(found and not (found[1] and os.path.lexists(name.partition("/")[0])))


def own_path(name: str) -> str:
    """Return a file's address without that of the archive it is in, or of a cache before it."""
    if "::" not in name or not (links := _links(name)):
        return name
    protocol, path, below = links
    return f"{protocol}://{path}" if path else own_path(below)


def file_name(name: str) -> str:
    """Return the last part of a file's path or URL."""
    return own_path(name).replace(os.sep, "/").rstrip("/").rpartition("/")[2]


def file_system(url: str, options: Mapping[str, object]) -> tuple["AbstractFileSystem", str]:
    """Return what `fsspec.url_to_fs` does, which would take every `::` for a joint of a chain."""
    import fsspec

    if not (links := _links(url)):
        fs, path = fsspec.url_to_fs(url.replace("::", "\0"), **options)
        return fs, path.replace("\0", "::")
    protocol, path, below = links
    if not re.fullmatch(ARCHIVES, protocol) or "::" not in path + own_path(below):
        return fsspec.url_to_fs(url, **options)
    fs, place = file_system(below, options)
    archive = fsspec.filesystem(protocol, fo=fs.open(place, "rb"))
    return archive, path.lstrip("/")


def _links(url: str) -> tuple[str, str, str] | None:
    """Split a chain into its first protocol, the path in that, and the address below."""
    if not (chain := CHAIN.match(url)):
        return None
    rest = url[chain.end() :]
    joint = next(found for form in JOINTS if (found := re.search(form, rest)))
    return chain[1], rest[: joint.end(1)], rest[joint.end() :]
