"""Sentences and grids of text, laid out for a terminal or as Markdown."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from ..core.terminal import printable

WIDTH = 100
WIDEST_CELL = 48
GAP = "   "
# An underscore within a word, and the bracket of an interval, are plain text as they stand.
MARKUP = re.compile(r"[\\`*|<>&~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#+=-](?!\d|$)")

Grid: TypeAlias = Sequence[Sequence[str]]
"""Rows of cells, of which the first row and the first column are titles."""
Block: TypeAlias = str | Grid
"""Text has a sentence on each line."""


def for_terminal(blocks: Iterable[Block]) -> str:
    return "\n\n".join(
        "\n".join(_wrapped(block)) if isinstance(block, str) else "\n\n".join(_aligned(block))
        for block in blocks
    )


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(
        "\n\n".join(map(_escaped, block.split("\n"))) if isinstance(block, str) else _piped(block)
        for block in blocks
    )


def _wrapped(text: str) -> Iterator[str]:
    for line in text.split("\n"):
        yield from textwrap.wrap(line, WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _aligned(grid: Grid) -> Iterator[str]:
    """Columns that do not fit go below, with the titles of the rows again."""
    titles, *columns = map(_padded, zip(*grid, strict=True))
    while columns:
        lines = titles
        while columns and len(lines[0] + GAP + columns[0][0]) <= WIDTH:
            lines = [line + GAP + cell for line, cell in zip(lines, columns.pop(0), strict=True)]
        yield "\n".join(line.rstrip() for line in lines)


def _padded(column: Sequence[str]) -> list[str]:
    half = WIDEST_CELL // 2 - 1
    cells = map(printable, column)
    short = [c if len(c) <= WIDEST_CELL else f"{c[: half - 1]}...{c[-half:]}" for c in cells]
    width = max(map(len, short))
    are_counts = all(re.fullmatch(r"[\d,]+", cell) for cell in short[1:])
    return [cell.rjust(width) if are_counts else cell.ljust(width) for cell in short]


def _piped(grid: Grid) -> str:
    titles, *rows = (f"| {' | '.join(map(_escaped, row))} |" for row in grid)
    return "\n".join([titles, "|---" * len(grid[0]) + "|", *rows])


def _escaped(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", printable(text))
