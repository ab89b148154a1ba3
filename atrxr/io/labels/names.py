"""Matching the names of labels to the files of a stack."""

import logging
import re
import sys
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
    links = [
        (label, sensor, source)
        for sensor, names in sources.items()
        for label, source in _match_sensor(labels, [*filter(None, dict.fromkeys(names))], files)
    ]
    if len(sources) == 1:
        return links
    found = defaultdict(list)
    for link in links:
        found[link[0]].append(link)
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


def _stems(label: str, stem: str, files: bool) -> Iterator[str]:
    """Yield the stems that a label may stand for, likeliest first."""
    yield stem
    yield split(label + ".ext")[1]  # it had no extension, but a dot
    while files and stem != (stem := AFFIX.sub("", stem, count=1)):
        yield stem


def _nearest(label: str, named: set[str], in_its_folders: list[set[str]]) -> set[str]:
    """Of the sources that have a label's stem, keep those with its folders and its extension."""
    for group in sorted(in_its_folders, key=len):
        named = named & group or named
    base = "/" + label.replace("\\", "/").rpartition("/")[2]
    return {source for source in named if source.endswith(base)} or named


def _in_one_folder(names: list[str]) -> dict[str, str]:
    """Return the names by their stems, or none unless they share a folder and differ in those."""
    by_stem, home = {}, split(names[0])[0] if names else ""
    for name in names:
        folder, stem = split(name)
        if folder != home or stem in by_stem:
            return {}
        by_stem[stem] = name
    return by_stem


def _match_sensor(labels: list[str], sources: list[str], files: bool) -> Iterable[tuple[str, str]]:
    ours = _in_one_folder(labels) if len(labels) > 1 else {}
    if ours and ours.keys() <= (theirs := _in_one_folder(sources)).keys():
        return zip(labels, map(theirs.__getitem__, ours), strict=True)
    by_stem, by_folder, folders = defaultdict(list), defaultdict(set), {}
    wanted = None
    if len(labels) < len(sources) // 2:  # such as one table, which needs no index of every name
        wanted = {stem for label in labels for stem in _stems(label, split(label)[1], files)}
    for source in sources:
        folder, stem = split(source)
        if wanted is None or stem in wanted:
            by_stem[stem].append(source)
            folders[source] = sys.intern(folder)
    namesakes = {stem: set(group) for stem, group in by_stem.items() if len(group) > 1}
    for source in (source for group in namesakes.values() for source in group):
        for part in _folders(folders[source]):
            by_folder[part].add(source)

    claims = []
    closest: dict[str, int] = defaultdict(int)  # the most that a label shares with each folder
    for label in labels:
        (folder, stem), cuts = split(label), 0
        if stem not in by_stem:
            stems = enumerate(_stems(label, stem, files))
            cuts, stem = next(((i, each) for i, each in stems if each in by_stem), (-1, ""))
        if cuts < 0:
            continue
        parts, named = _folders(folder), by_stem[stem]
        if stem in namesakes:
            named = sorted(_nearest(label, namesakes[stem], [by_folder[part] for part in parts]))
        common = len(parts & _folders(folder := folders[named[0]]))
        closest[folder] = max(closest[folder], common)
        claims.append((cuts, label, named, common))

    # Another sequence's labels may have the same names, but fit this one's folder less well.
    taken: dict[str, tuple[int, str]] = {}
    links = []
    for cuts, label, named, common in sorted(claims, key=lambda claim: claim[0]):
        source, *others = named
        if common < closest[folders[source]]:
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
