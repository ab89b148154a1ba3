"""Coordinates from the parts of file names."""

import re
from collections.abc import Container
from string import Formatter

import numpy as np

from .model import Array
from .urls import own_path

FIELDS = {"": r"[^/]+?", "s": r"[^/]+?", "d": r"[-+]?\d+", "f": r"[-+]?\d*\.?\d+"}


def parse_names(pattern: str, sources: Array, taken: Container[str]) -> dict[str, Array]:
    """Return the value of each field of a pattern, such as `{altitude}m_{id}`, for each source."""
    regex, kinds = _compile(pattern)
    if clashes := [name for name in kinds if name in taken]:
        raise ValueError(
            f"pattern: the stack already has {clashes[0]!r}; give that field another name"
        )
    names, places = np.unique(sources, return_inverse=True)
    missing = int(names[0] == "")  # frames that no file stands behind sort first
    matches = []
    for name in names[missing:]:
        if not (match := regex.search("/" + own_path(name).replace("\\", "/"))):
            raise ValueError(f"{name}: its name does not fit the pattern {pattern!r}")
        matches.append(match)
    if not matches:
        raise ValueError("pattern needs file names, but the frames come from arrays")
    coords = {}
    for field, kind in kinds.items():
        values = _typed([match[field] for match in matches], kind)
        if missing:
            values = np.concatenate([[""] if values.dtype == object else [np.nan], values])
        coords[field] = values[places].reshape(sources.shape)
    return coords


def _compile(pattern: str) -> tuple[re.Pattern[str], dict[str, str]]:
    """Return a regular expression for the end of a path, with or without its extension."""
    parts, kinds = [], {}
    for literal, field, kind, _ in Formatter().parse(pattern):
        parts.append(re.escape(literal).replace(r"\*", "[^/]*?"))
        kind = (kind or "").lstrip("0123456789.")
        if kind not in FIELDS or (field and not field.isidentifier()):
            raise ValueError(
                f"pattern: a field is {{name}} or {{name:d}}, :f or :s; got {pattern!r}"
            )
        if field in kinds:
            parts.append(f"(?P={field})")
        elif field:
            parts.append(f"(?P<{field}>{FIELDS[kind]})")
            kinds[field] = kind
        elif field is not None:
            parts.append(FIELDS[kind])
    if not kinds:
        raise ValueError(f"pattern {pattern!r} names no field; write it like '{{altitude}}_{{id}}'")
    return re.compile("/" + "".join(parts) + r"(?:\.[A-Za-z]\w*)?$"), kinds


def _typed(values: list[str], kind: str) -> Array:
    """Return integers if all values are, else decimals if all are, else text."""
    for form, dtype in ("d", int), ("f", float):
        fits = re.compile(FIELDS[form]).fullmatch
        if kind in ("", form) and all(fits(value) and len(value) < 19 for value in values):
            return np.array([dtype(value) for value in values])
    return np.array(values, object)
