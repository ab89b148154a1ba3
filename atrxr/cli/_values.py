"""Turning the text of arguments into values."""

import contextlib
import glob
import math
import os
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

T = TypeVar("T")
Given = TypeVar("Given")
MAX_ROWS = 2000  # of a printed grid
MAX_COUNT = 10**7
NAMED = re.compile(r"([\w.-]+)=(.+)", re.DOTALL)


def literal(text: str) -> int | float | str | None:
    """Return text as the integer, float or truth value that it spells, or else as it is."""
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False, "none": None}.get(text.lower(), text)


def items(texts: Iterable[str], kind: Callable[[str], Any] = str) -> list[Any]:
    """Return the values of an option that may be repeated and may list them with commas."""
    return [kind(part.strip()) for text in texts for part in text.split(",") if part.strip()]


def number(text: str) -> int | float:
    """Return the number that text spells, as an integer if it is written as one."""
    value = literal(text)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"{text!r} is not a number")
    return value


def numbers(texts: Iterable[str]) -> float | list[float]:
    """Return one number, or a list of several, which the library makes a dimension."""
    return one_or_list(items(texts, number))


def _spread(text: str) -> list[float]:
    """Return the values of a number, or of FIRST:LAST:COUNT with an optional :log."""
    if ":" not in text:
        return [number(text)]
    import numpy as np

    log = text.lower().endswith(":log")
    parts = [number(part) for part in text.split(":")[: -1 if log else None]]
    if len(parts) != 3 or not (isinstance(parts[2], int) and 2 <= parts[2] <= MAX_COUNT):
        raise ValueError(f"{text!r} is not FIRST:LAST:COUNT[:log], with 2 to {MAX_COUNT:,} values")
    if not all(map(math.isfinite, parts)) or (log and min(parts) <= 0):
        raise ValueError(f"{text!r} needs finite ends, and positive ones with :log")
    values = (np.geomspace if log else np.linspace)(parts[0], parts[1], parts[2])
    return [float(f"{value:.14g}") for value in values]  # so that sel(r=0.3) finds its label


def spreads(texts: Iterable[str]) -> float | list[float]:
    """Return the distinct values of numbers, lists and FIRST:LAST:COUNT."""
    values = [value for spread in items(texts, _spread) for value in spread]
    return one_or_list(list(dict.fromkeys(values)))


def one_or_list(values: list[T]) -> T | list[T]:
    return values[0] if len(values) == 1 else values


def assignments(texts: Iterable[str]) -> dict[str, str]:
    """Return the values of NAME=VALUE arguments by name."""
    pairs = [text.partition("=") for text in texts]
    if not all(name and equals for name, equals, _ in pairs):
        raise ValueError("give each as NAME=VALUE")
    return {name: value for name, _, value in pairs}


def per_sensor(texts: Iterable[str], join: Callable[[list[str]], T]) -> T | dict[str, T]:
    """Join arguments into one value, or into one for each sensor if they are NAME=VALUE."""
    groups: dict[str, list[str]] = {}
    for text in texts:
        named = NAMED.fullmatch(text)
        is_path = named and (os.path.exists(text) or next(glob.iglob(text), None))
        name, value = named.groups() if named and not is_path else ("", text)
        groups.setdefault(name, []).append(value)
    if "" not in groups:
        return {name: join(values) for name, values in groups.items()}
    if len(groups) > 1:
        raise ValueError(f"{groups[''][0]!r} has no sensor name; write all as NAME=VALUE, or none")
    return join(groups[""])


def parsed(
    parse: Callable[[Given], T],
) -> Callable[[click.Context, click.Parameter, Given], T | None]:
    """Return a click callback that applies `parse` to what was given, and else gives None."""

    def callback(ctx: click.Context, param: click.Parameter, value: Given) -> T | None:
        try:
            return None if value in (None, ()) else parse(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback
