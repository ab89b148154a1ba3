"""Text whose lines are numbers, as in YOLO, MOT, VisDrone and VOT."""

import csv
import math
import re
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from ...files import File
from ..settings import blaming

SPACED = re.compile(r'[\d"][ \t]+["\d.-]')
THOUSANDS = r"-?[1-9]\d{0,2}\.\d{3}"


@dataclass(frozen=True)
class Lines:
    """The lines that hold numbers, in one or several files."""

    file: np.ndarray
    """The position of each line's file."""
    number: np.ndarray
    """Its place in that file, from 1."""
    length: np.ndarray
    values: np.ndarray
    """Those of all lines, one after the other."""

    @cached_property
    def starts(self) -> np.ndarray:
        return self.length.cumsum() - self.length

    def __len__(self) -> int:
        return self.length.size

    def __iter__(self) -> Iterator[list[float]]:
        for start, length in zip(self.starts.tolist(), self.length.tolist(), strict=True):
            yield self.values[start : start + length].tolist()

    def column(self, place: int) -> np.ndarray:
        """Return each line's value at this place, or NaN if it is too short."""
        return np.where(
            place < self.length, self.values.take(self.starts + place, mode="clip"), np.nan
        )

    def table(self, width: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the first values of lines that have so many."""
        return self.values.take(self.starts[rows, None] + np.arange(width))


def read_lines(texts: Mapping[File, str], least: int) -> Lines:
    """Each line that is no blank, title or comment must hold at `least` so many numbers."""
    split = [text.rstrip().splitlines() for text in texts.values()]
    if (table := _even([*chain.from_iterable(split)], least)) is not None:
        counts = np.array([*map(len, split)])
        number = np.arange(len(table)) + np.repeat(1 + counts - counts.cumsum(), counts)
        files = np.repeat(np.arange(len(split)), counts)
        return Lines(files, number, np.full(len(table), table.shape[1]), table.ravel())
    about, values = array("q"), array("d")
    for position, (file, text) in enumerate(texts.items()):
        with blaming(file):
            for number, own in _uneven(text, least):
                about.extend((position, number, len(own)))
                values.extend(own)
    files, places, lengths = np.frombuffer(about, np.int64).reshape(-1, 3).T
    return Lines(files, places, lengths, np.frombuffer(values))


def _even(lines: list[str], least: int) -> np.ndarray | None:
    """Return lines that are all alike as a table, which NumPy reads at once."""
    if not lines:
        return None
    try:
        table = np.loadtxt(
            lines, delimiter="," if "," in lines[0] else None, comments=None, ndmin=2
        )
    except ValueError:
        return None
    is_sound = len(table) == len(lines) and table.shape[1] >= least and np.isfinite(table).all()
    return table if is_sound else None


def _uneven(text: str, least: int) -> Iterator[tuple[int, tuple[float, ...]]]:
    if ";" in text and "," in text and (unclear := re.search(rf"\b{THOUSANDS}\b", text)):
        raise ValueError(f"it has decimal commas, but also {unclear[0]}; save it without thousands")
    for number, line in enumerate(text.splitlines(), 1):
        if len(values := numbers(line)) >= least and math.isfinite(sum(values)):
            yield number, values
        elif re.search(r"\d", line) and not line.startswith("# "):
            raise ValueError(f"line {number} is not {least} or more numbers: {line[:60]!r}")


def numbers(line: str) -> tuple[float, ...]:
    """Return a line's fields if all are numbers. Beside another separator, commas are decimal."""
    try:
        return tuple(map(float, line.split()))
    except ValueError:
        line = line.strip().rstrip(",;")
    fields = line.split(",")
    if ";" in line or SPACED.search(line):
        fields = re.split(r"\s*;\s*|[ \t]+", line.replace(",", "."))
    elif '"' in line:
        fields = next(csv.reader([line], skipinitialspace=True))
    try:
        return tuple(float(field.strip('"')) for field in fields)
    except ValueError:
        return ()
