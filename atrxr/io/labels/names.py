"""Matching the names of labels to the files of a stack."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from ..urls import own_path

EXTENSION = re.compile(r"\.[a-z][a-z0-9]*$")
AFFIX = re.compile(r"^(mask|label|gt)s?[_-]|[ _.-][a-z]+\d*$")


def split(name: str) -> tuple[str, str]:
    """Return the folder and the name without its extension, in lower case and composed form."""
    path = unicodedata.normalize("NFC", own_path(name))
    folder, _, base = path.replace("\\", "/").lower().rpartition("/")
    return folder, EXTENSION.sub("", base)


def match(
    labels: Iterable[str], sources: Mapping[str, Iterable[str]], files: bool
) -> list[tuple[str, str, str]]:
    """Return (label, sensor, source) for each label that names a source of a sensor.

    A label is a file of its own, whose name may have a suffix such as `_mask`, or a name in a
    table. Where names repeat, the folders that the two paths have in common decide.
    """
    if not (labels := list(labels)):
        return []
    found = defaultdict(list)
    for sensor, names in sources.items():
        for label, source in _match_sensor(labels, set(names) - {""}, files):
            found[label].append((label, sensor, source))
    links = []
    for label, group in found.items():
        if len(group) > 1:  # a label in a folder called like one sensor's is for that one alone
            home = _parent(label)
            own = [link for link in group if home in (link[1].lower(), _parent(link[2]))]
            group = own or group
        links += group
    return links


def report_unmatched(count: int) -> None:
    if count:
        message = "Left out the labels of %d files that are not in the stack."
        logging.getLogger("atrxr").warning(message, count)


def _parent(name: str) -> str:
    return split(name)[0].rpartition("/")[2]


@lru_cache(4096)
def _folders(folder: str) -> frozenset[str]:
    return frozenset(folder.split("/"))


def _stems(label: str, files: bool) -> Iterator[str]:
    """Yield the stems that a label may stand for, likeliest first."""
    yield (stem := split(label)[1])
    yield split(label + ".ext")[1]  # it had no extension, but a dot
    while files and stem != (stem := AFFIX.sub("", stem, count=1)):
        yield stem


def _match_sensor(labels: list[str], sources: set[str], files: bool) -> list[tuple[str, str]]:
    by_stem, by_folder = defaultdict(set), defaultdict(set)
    if len(labels) < len(sources) // 2:  # such as one table, which needs no index of every name
        wanted = {stem for label in labels for stem in _stems(label, files)}
        sources = {source for source in sources if split(source)[1] in wanted}
    for source in sources:
        by_stem[split(source)[1]].add(source)
    for source in (source for group in by_stem.values() if len(group) > 1 for source in group):
        for part in _folders(split(source)[0]):
            by_folder[part].add(source)

    claims = []
    closest: dict[str, int] = defaultdict(int)  # the most that a label shares with each folder
    for label in labels:
        stems = ((i, stem) for i, stem in enumerate(_stems(label, files)) if stem in by_stem)
        cuts, stem = next(stems, (0, None))
        if stem is None:
            continue
        parts, named = _folders(split(label)[0]), by_stem[stem]
        for group in sorted((by_folder[part] for part in parts), key=len):
            named = named & group or named
        if len(named) > 1:
            base = "/" + label.replace("\\", "/").rpartition("/")[2]
            named = {source for source in named if source.endswith(base)} or named
        source = min(named)
        common = len(parts & _folders(folder := split(source)[0]))
        closest[folder] = max(closest[folder], common)
        claims.append((cuts, label, named, common))

    # Another sequence's labels may have the same names, but fit this one's folder less well.
    taken: dict[str, tuple[int, str]] = {}
    links = []
    for cuts, label, named, common in sorted(claims, key=lambda claim: claim[0]):
        source, *others = sorted(named)
        if common < closest[split(source)[0]]:
            continue
        if others:
            raise ValueError(
                f"the label {label} fits both {source} and {others[0]}; "
                "keep labels in folders named like those of their frames"
            )
        first_cuts, first = taken.setdefault(source, (cuts, label))
        if first == label or (not files and split(first)[0] == split(label)[0]):
            links.append((label, source))
        elif first_cuts == cuts:
            raise ValueError(f"both {first} and {label} fit {source}; give only one set of labels")
    return links
