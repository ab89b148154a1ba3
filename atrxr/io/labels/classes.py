"""The classes of labels, choosing among them, and joining a detector's classes to them."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import xarray as xr

NUMBER = re.compile(r"(\d+)(\.0*)?")
SHOWN = 20
COCO_IDS = sorted({*range(1, 91)} - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83})
"""Of the COCO data set's 80 classes, which pretrained models count in order."""
Table = dict[int, str]
Names = dict[str, str]


class Classes(NamedTuple):
    """The classes of a set of labels or detections."""

    names: tuple[str, ...] = ()
    """Those that its boxes have."""
    table: Table = {}  # noqa: RUF012
    """Its own numbers for classes, which may list some that no box has."""
    first: int | None = None
    """Where numbers only count a model's classes, the number of the first."""
    chosen: tuple[str, ...] | None = None

    @classmethod
    def of(cls, stack: xr.Dataset) -> "Classes":
        """Return the classes of a stack's labels, whichever frames have been selected."""
        if "target_class" not in stack.variables:
            return cls()
        kinds = stack.variables["target_class"]
        names, table, first, chosen = json.loads(kinds.attrs.get("classes") or json.dumps(cls()))
        if kinds.chunks is None or "classes" not in kinds.attrs:  # stacks may have been joined
            names += [name for name in set(kinds.values.flat) if name and isinstance(name, str)]
        table = {int(number): name for number, name in table.items()}
        return cls(tuple(sorted(set(names))), table, first, chosen and tuple(chosen))

    @classmethod
    def union(cls, parts: Sequence["Classes"]) -> "Classes":
        """A number that means two classes means none."""
        pairs = sorted({pair for part in parts for pair in part.table.items()})
        meanings = Counter(number for number, _ in pairs)
        table = {number: name for number, name in pairs if meanings[number] == 1}
        return cls(tuple(sorted({name for part in parts for name in part.names})), table)

    @property
    def known(self) -> list[str]:
        return sorted({*self.names, *self.table.values()})

    @property
    def has_names(self) -> bool:
        return any(_number(name) is None for name in self.known)

    def as_attrs(self) -> dict[str, str]:
        return {"classes": json.dumps(self)}

    def choose(self, wanted: Iterable[str]) -> "Classes":
        """Choose classes by their names, or by their numbers in the table."""
        known, numbered = self.known, {str(n): name for n, name in self.table.items()}
        chosen = [name if name in known else numbered.get(name, name) for name in wanted]
        if unknown := [name for name in chosen if name not in known]:
            raise ValueError(f"no target has the class {unknown[0]!r}; the labels hold {known}")
        return self._replace(chosen=tuple(chosen))


def spellings(counts: Mapping[str, int], listed: Iterable[str]) -> dict[str, str]:
    """Names that differ only in letter case are one class, spelled as most of its boxes are."""
    names = sorted({*counts, *listed}, key=lambda name: (counts.get(name, 0), name))
    usual = {name.casefold(): name for name in names}
    return {name: usual[name.casefold()] for name in names}


def join(found: Classes, labels: Classes, detector: str) -> Names | None:
    """Return the labels' name for each class of a detector, or None if they cannot be compared."""
    known, log = labels.known, logging.getLogger("atrxr")
    if not known:
        if found.names:
            log.info(
                "The labels have no classes, so the boxes of %s are matched without them.", detector
            )
        return None
    if not found.names:
        log.warning("The boxes of %s have no classes, so they are matched without them.", detector)
        return None

    by_case = {name.casefold(): name for name in known}
    resolved = {name for number, name in found.table.items() if name != str(number)}
    numbers = [name for name in found.names if _number(name) is not None and name not in resolved]
    by_number = _by_number(numbers, found, labels, detector)
    joined = {
        name: by_number.get(name) or (name if name in known else by_case.get(name.casefold(), name))
        for name in found.names
    }
    strangers = [name for name in found.names if joined[name] not in known]
    shares_a_name = any(_number(n) is None and n.casefold() in by_case for n in found.known)
    sides = f"the classes of {detector} are {_some(found.names)}, and the labels' {_some(known)}"
    if len(strangers) < len(joined) or shares_a_name:
        if strangers and labels.chosen is None:
            log.warning("No label has the classes %s, so these are false alarms.", _some(strangers))
        return joined
    named = [any(_number(name) is None for name in side) for side in (found.names, known)]
    lacks_table = named[0] != named[1] and not (named[1] and labels.table)
    if lacks_table and labels.chosen is None:
        log.warning("Matching without classes, as no table joins them: %s.", sides)
        return None
    raise ValueError(
        f"{sides}: they share none. Name them alike, as in a classes.txt beside YOLO's files, "
        "or match without classes by by_class=False (--any-class)"
    )


def _by_number(names: list[str], found: Classes, labels: Classes, detector: str) -> Names:
    """Look a detector's class numbers up in the labels' table, if there is only one way to."""
    numbers = {name: int(float(name)) for name in names}
    table = labels.table or {n: name for name in labels.names if (n := _number(name)) is not None}
    if not (numbers and table):
        return {}
    used = sorted({*numbers.values()})
    usual, rare = _numberings(table, bool(labels.table), found.first, used[0])
    fitting = ([way for way in ways if way.keys() >= {*used}] for ways in (usual, rare))
    way, *others = next(filter(None, fitting), usual)
    for n, other in product(used, others):
        if way.get(n) != other.get(n):
            one, two = (repr(each[n]) if n in each else "none of theirs" for each in (way, other))
            raise ValueError(
                f"by the labels' numbers, class {n} of {detector} may be {one} or {two}. Put the "
                "model's data.yaml or classes.txt beside Ultralytics' files, give a table with the "
                "classes' names, or match without classes by by_class=False (--any-class)"
            )
    if way != table and (pairs := [f"{n} is {way[n]}" for n in used if n in way]):
        logging.getLogger("atrxr").info("Of the detector's classes, %s.", ", ".join(pairs))
    if found.first is None or not labels.table:
        return {name: way[n] for name, n in numbers.items() if n in way}
    return {name: way.get(n, f"class {n}") for name, n in numbers.items()}


def _numberings(
    table: Table, is_listed: bool, first: int | None, lowest: int
) -> tuple[list[Table], list[Table]]:
    """What a detector's numbers may mean: the usual ways, and those for when none of these fits.

    Without `is_listed`, the table holds only the numbers that the labels' boxes happen to have.
    """
    ids, start = sorted(table), min(first or 0, lowest)
    in_order = dict(enumerate(map(table.__getitem__, ids), start))
    kept, less_one = ({n + start - less: table[n] for n in ids} for less in (0, 1))
    if first is None:  # the labels' own numbers, unless a 0 that they lack hints at a count
        is_belied = is_listed and len(ids) > 1 and lowest == 0 < ids[0]
        return [table], [in_order, in_order | {0: "the background"}] * is_belied
    if ids[0] == 0:
        is_named = any(name != str(n) for n, name in table.items())
        return [kept, *[in_order] * is_named], []
    if not is_listed:
        return [table, kept], []
    ways = [in_order, less_one]  # as most tools count, and as Ultralytics' converter does
    if {*ids} <= {*COCO_IDS}:
        ways.append({COCO_IDS.index(n) + start: table[n] for n in ids})
    return ([in_order], [less_one, kept]) if (ids, start) == (COCO_IDS, 0) else (ways, [kept])


def _number(name: str) -> int | None:
    return int(match[1]) if (match := NUMBER.fullmatch(name)) else None


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:SHOWN])) + ", ..." * (len(names) > SHOWN)
