"""Telling what atrxr wrote in a store from what somebody else put there."""

import json
import re
from collections.abc import Collection
from functools import cache

from .layout import METADATA
from .location import IGNORED, Location
from .record import FOLDER

OWN = {METADATA, "record", "index", "lock", "owner.json", "heartbeat"}  # the keys in FOLDER
NUMBER = re.compile(r"0|[1-9][0-9]*")


def refuse_foreign(location: Location, arrays: Collection[str], only_inside: bool = False) -> None:
    """Refuse a store with anything but `arrays` and its own keys, or with any link.

    With `only_inside`, what lies beside the arrays does not matter.
    """

    @cache
    def chunk_counts(name: str) -> list[int] | None:
        if (content := location.get(f"{name}/{METADATA}")) is None:
            return None
        array = json.loads(content)
        steps = array["chunk_grid"]["configuration"]["chunk_shape"]
        return [-(-size // step) for size, step in zip(array["shape"], steps, strict=True)]

    def is_own(key: str, is_folder: bool) -> bool:
        top, *below = key.split("/")
        if not is_folder and IGNORED.fullmatch(key.rpartition("/")[2]):
            return True
        if not below:
            return top in (FOLDER, *arrays) if is_folder else top == METADATA
        if top == FOLDER:
            return not is_folder and "/".join(below) in OWN
        if below == [METADATA]:
            return top in arrays and not is_folder
        return top in arrays and _is_chunk(below, chunk_counts(top), is_folder)

    for prefix in arrays if only_inside else [""]:
        for key, kind in location.walk(prefix):
            if kind == "link" or not is_own(key, kind == "folder"):
                raise FileExistsError(
                    f"{location} also holds {key}, which atrxr did not write; "
                    "move that away or choose another path"
                )


def _is_chunk(parts: list[str], counts: list[int] | None, is_folder: bool) -> bool:
    """Say whether a path in an array is one of its chunks, or a folder on the way to one."""
    first, *places = parts
    if first != "c" or not all(map(NUMBER.fullmatch, places)):
        return False
    if counts is None:  # a run was stopped while it removed the array
        return True
    is_deep_enough = len(places) < len(counts) if is_folder else len(places) == len(counts)
    return is_deep_enough and all(int(p) < n for p, n in zip(places, counts, strict=False))
