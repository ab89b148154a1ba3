"""Reading a split that the user has, as a table with a `split` for each `source` or frame."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import yaml

from ..core.types import PathLike
from ..io.files import find
from ..io.formats.readers import READERS
from ..io.urls import is_url
from ..results.exporting import FORMULA

Sets: TypeAlias = PathLike | Mapping[str, PathLike | Sequence[PathLike]] | pd.DataFrame
SET = re.compile(r"(train(ing)?|val(id(ation)?)?|test(ing)?)([-_]?(\d+|dev))?", re.IGNORECASE)
OF_SETS = "split", "set", "subset"
OF_FILES = "source", "path", "file", "filename", "file_name", "image", "video"


def read_sets(sets: Sets) -> pd.DataFrame:
    """Files that are found get their full paths; other names stay as they are written."""
    if isinstance(sets, pd.DataFrame):
        return _of_table(sets, Path(), "the table")
    if isinstance(sets, Mapping):
        return _of_members(sets)
    path = Path(sets).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file, folder or coordinate")
    if path.is_dir():
        return _of_members(_in_folder(path))
    if is_yaml(path):
        return _of_members(_in_yaml(path))
    if path.suffix.lower() == ".parquet":
        return _of_table(pd.read_parquet(path), path.parent, str(path))
    if path.suffix.lower() != ".csv":
        raise ValueError(f"{path}: a split is a folder, a .yaml, a .csv, or NAME=PATH for each set")
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, skipinitialspace=True)
    except ValueError as error:
        raise ValueError(f"{path} cannot be read as CSV in UTF-8: {error}") from None
    as_given = table.replace(f"^'(?={FORMULA.pattern})", "", regex=True)  # before `export`
    return _of_table(as_given, path.parent, str(path))


def is_yaml(sets: object) -> bool:
    return isinstance(sets, str | os.PathLike) and Path(sets).suffix.lower() in (".yaml", ".yml")


def _in_folder(root: Path) -> dict[str, Path]:
    """Folders such as train/, train/images/ and images/train/, or else lists such as train.txt."""
    for folder in root / "images", root:
        found = {p.name: p for p in sorted(folder.glob("*/")) if SET.fullmatch(p.name)}
        if found:
            return {n: p / "images" if (p / "images").is_dir() else p for n, p in found.items()}
    if lists := {p.stem: p for p in sorted(root.glob("*.txt")) if SET.fullmatch(p.stem)}:
        return lists
    raise ValueError(f"{root} has no folders or lists named train, val or test; give NAME=PATH")


def _in_yaml(path: Path) -> dict[str, list[Path]]:
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(f"{path} cannot be read as YAML: {error}") from None
    if not isinstance(content, dict):
        raise ValueError(f"{path} names no train, val or test")
    root = Path(str(content.get("path") or "")).expanduser()

    def located(entry: str) -> Path:
        near = path.parent / entry.removeprefix("../")  # as Roboflow writes it, or after a move
        for place in path.parent / root / entry, root / entry, near:
            if place.exists():
                return place
        raise FileNotFoundError(f"{path} names {root / entry}, which does not exist")

    return {
        name: [located(str(entry)) for entry in (given if isinstance(given, list) else [given])]
        for name, given in content.items()
        if given and SET.fullmatch(str(name))
    }


def _of_members(sets: Mapping[str, PathLike | Sequence[PathLike]]) -> pd.DataFrame:
    rows = [
        (str(name), file)
        for name, given in sets.items()
        for entry in ([given] if isinstance(given, str | os.PathLike) else given)
        for file in _files(os.fspath(entry))
    ]
    return pd.DataFrame(rows, columns=["split", "source"])


def _files(entry: str) -> Iterator[str]:
    if not entry.lower().endswith(".txt"):
        yield from (file.name for file in find(entry, READERS, "images or videos"))
        return
    path = Path(entry).expanduser()
    try:
        lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8; save it as that") from None
    yield from (_full(line, path.parent) for line in lines if line)


def _full(name: str, folder: Path) -> str:
    if is_url(name):
        return name
    name = name.replace("\\", "/") if not os.path.exists(name) else name
    places = (os.path.abspath(place) for place in (os.path.join(folder, name), name))
    return next(filter(os.path.exists, places), name)


def _of_table(table: pd.DataFrame, folder: Path, name: str) -> pd.DataFrame:
    table = table.rename(columns=lambda column: str(column).strip().lower()).reset_index(drop=True)
    sets, files = (next((c for c in known if c in table), None) for known in (OF_SETS, OF_FILES))
    if not sets or not (files or "frame" in table):
        raise ValueError(f"{name} needs the columns split, and file or frame; it has {[*table]}")
    found = pd.DataFrame({"split": table[sets].astype("string").fillna("").str.strip()})
    if files and (names := table[files].astype("string").fillna("")).ne("").all():
        found["source"] = names.map({each: _full(each, folder) for each in names.unique()})
        numbers = {"source_frame": "source_frame", "frame": "source_frame"}
        if "sensor" in table or files != "video":  # a stack's numbers, not those in the file
            del numbers["frame"]
    else:
        numbers = {"frame": "frame"}
    if column := next((c for c in numbers if c in table), None):
        if (values := pd.to_numeric(table[column], "coerce")).isna().any():
            raise ValueError(f"{name}: each {column} must be a number")
        found[numbers[column]] = values
    elif "source" not in found:
        raise ValueError(f"{name}: a row has no {files}")
    if "sensor" in table:
        found["sensor"] = table["sensor"].astype(str)
    return found[found["split"] != ""]
