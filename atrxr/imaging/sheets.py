"""Data sheets as TOML files."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

REQUIRED = ("shape", "pitch", "focal_length", "f_number", "wavelength", "netd")
CAMERA = (*REQUIRED, "frame_rate", "blur", "defocus", "smear")
SCENARIO = (
    *("size", "delta_t", "r", "extinction", "transmission"),
    *("p_f", "alarms_per_hour", "goal", "confirm"),
)
SECTIONS = ("camera", "scenario", "target")
PAIRS = {
    "shape": "[rows, columns]",
    "size": "[height, width] in metres",
    "confirm": "[M, N]",
}


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put a file's name before the errors about its contents."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_sheet(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of `Camera`, and those of `performance`, that a file holds."""
    file = Path(path).expanduser()
    with naming(path):
        given: dict[str, Any] = {}
        for key, value in _entries(_parsed(file.read_text("utf-8-sig", errors="replace"))):
            if key == "name":  # for the reader alone
                continue
            _check(key, value)
            if key in given:
                raise ValueError(f"{key} is given twice")
            given[key] = value
        if missing := [key for key in REQUIRED if key not in given]:
            raise ValueError(f"the camera needs {', '.join(missing)}")
    if isinstance(given.get("transmission"), str):
        given["transmission"] = file.parent / Path(given["transmission"]).expanduser()
    camera = {key: given.pop(key) for key in CAMERA if key in given}
    return camera, given


def _parsed(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        lines = text.split("\n")
        at = re.search(r"at line (\d+)", str(error))
        line = lines[int(at[1]) - 1] if at else text.rstrip().rpartition("\n")[2]
        raise ValueError(f"not valid TOML in UTF-8: {error}: {line.strip()[:80]!r}") from None


def _entries(document: dict[str, Any]) -> Iterator[tuple[str, object]]:
    for key, value in document.items():
        yield from (
            value.items() if key.lower() in SECTIONS and isinstance(value, dict) else [(key, value)]
        )


def _check(key: str, value: object) -> None:
    if key not in (known := CAMERA + SCENARIO):
        near = difflib.get_close_matches(key.lower(), known + SECTIONS, 1)
        hint = f"did you mean {near[0]}?" if near else f"the keys are {', '.join(known)}"
        raise ValueError(f"unknown key {key!r}; {hint}")
    if isinstance(value, bool | str) and not (key == "transmission" and isinstance(value, str)):
        form = PAIRS.get(key, "numbers in SI units")
        raise ValueError(f"{key} must be {form}, without quotes; got {value!r:.60}")
