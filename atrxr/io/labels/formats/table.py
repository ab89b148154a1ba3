"""Tables of boxes: CSV files, as spreadsheets save them too, and DataFrames."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import islice

import numpy as np
import pandas as pd

from .rows import THOUSANDS, is_set

EXACT = ["exact_top", "exact_left", "exact_height", "exact_width"]
ALIASES = {
    "name": "source file filename filepath path image imagename imagepath img video videoname clip",
    "frame": "sourceframe frame frameid frameindex framenumber frameno",
    "sensor": "sensor",
    "class": "class classname label category categoryname type name classid categoryid",
    "class_name": "classname categoryname label category name",
    "score": "score confidence conf",
    "left": "left xmin x1 x0 x bbleft bboxx",
    "top": "top ymin y1 y0 y bbtop bboxy",
    "right": "right xmax x2",
    "bottom": "bottom ymax y2",
    "w": "w bbwidth bboxw bboxwidth width",
    "h": "h bbheight bboxh bboxheight height",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "track": "track trackid trackerid",
    "ignored": "ignored ignore difficult",
    "crowd": "crowd iscrowd isgroupof",
    "occluded": "occluded",
} | {name: name.replace("_", "") for name in (*EXACT, "exact_area")}
FORMS = ("left", "top", "right", "bottom"), ("left", "top", "w", "h"), ("cx", "cy", "w", "h")
TEXTS = "name", "sensor", "class", "class_name", "track"
HEADER_LINES = 100  # how far down the header may stand
BATCH = 4096  # rows
LINE = "line in the file"
NEEDS = "needs the columns x, y, w, h, or xmin, ymin, xmax, ymax, or cx, cy, w, h"


def from_csv(text: str, box_origin: int, frame_origin: int) -> pd.DataFrame:
    """Parse a CSV, whose header is the first line that names the columns of a box."""
    lines = StringIO(text, newline=None)
    if not (found := _header(lines)):
        raise ValueError(f"it has no header of boxes; a table {NEEDS}")
    start, separator, header = found
    rows, parts = _rows(lines, start, separator, header), []
    while batch := dict(islice(rows, BATCH)):  # as a table, text takes far less memory
        parts.append(pd.DataFrame(list(batch.values()), list(batch), dtype="string"))
    cells = pd.concat(parts).set_axis(header, axis=1) if parts else pd.DataFrame(columns=header)
    return from_frame(cells.rename_axis(LINE), box_origin, frame_origin, separator != ",")


def _rows(
    lines: Iterable[str], start: int, separator: str, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row below the header."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for row in reader:
        line = start + reader.line_num
        if row == header or not "".join(row).strip() or row[0].startswith("# "):
            continue
        if len(row) > len(header) and "".join(row[len(header) :]).strip():
            raise ValueError(f"line {line} has more fields than the header")
        yield line, row[: len(header)] + [""] * (len(header) - len(row))


def has_header(text: str) -> bool:
    return bool(_header(line for line in text.splitlines() if re.search("(?i)x|left", line)))


def _header(lines: Iterable[str]) -> tuple[int, str, list[str]] | None:
    """Read up to the header, and return its line number, separator and titles."""
    for number, line in enumerate(islice(lines, HEADER_LINES), 1):
        for separator in ",;\t| ":
            titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if _form(_columns(titles)):
                return number, separator, titles
    return None


def from_frame(
    cells: pd.DataFrame, box_origin: int, frame_origin: int, decimal_comma: bool = False
) -> pd.DataFrame:
    """Return a table's rows with half-open edges that count from 0; no box is a row of NaN."""
    columns = _columns(cells.columns)
    if not (form := _form(columns)):
        raise ValueError(f"a table of boxes {NEEDS}; it has {list(cells.columns)}")

    def text(role: str) -> pd.Series:
        return cells.iloc[:, columns[role]].astype("string").fillna("").str.strip()

    def refuse(wrong: pd.Series, role: str, fault: str) -> None:
        if wrong.any():
            row, title = int(np.argmax(wrong)), cells.columns[columns[role]]
            place = f"line {cells.index[row]}" if cells.index.name == LINE else f"row {row}"
            raise ValueError(f"{place}: {title} is {text(role).iloc[row]!r}, {fault}")

    def numbers(role: str) -> pd.Series:
        column = cells.iloc[:, columns[role]]
        if column.dtype.kind in "iuf" and not np.isinf(values := column.astype(float)).any():
            return values
        given = text(role).str.replace(",", ".") if decimal_comma else text(role)
        values = pd.to_numeric(given, errors="coerce").astype(float)
        if not (finite := np.isfinite(values)).all():
            refuse(~finite & ~given.str.lower().isin(["", "nan"]), role, "not a number")
        return values

    box = {role: numbers(role) for role in form}
    if decimal_comma and any(text(role).str.contains(",").any() for role in form):
        for role in form:
            fault = "beside decimal commas; save it without marks for thousands"
            refuse(text(role).str.fullmatch(THOUSANDS), role, fault)
    boxed = pd.DataFrame(box).notna().any(axis=1)
    for role in form:
        refuse(boxed & box[role].isna(), role, "but the rest of the box is given")
    rows = pd.DataFrame({role: text(role) for role in TEXTS if role in columns})
    if "class_name" in rows and not _names_numbers(rows["class"], rows["class_name"]):
        del rows["class_name"]
    for low, high, size, centre in ("left", "right", "w", "cx"), ("top", "bottom", "h", "cy"):
        rows[low] = (box[low] if low in box else box[centre] - box[size] / 2) - box_origin
        rows[high] = box[high] if high in box else rows[low] + box[size]
        refuse(rows[high] < rows[low], high if high in box else size, "which inverts the box")
    if _are_fractions(pd.DataFrame(box)[boxed].to_numpy()):
        raise ValueError("its boxes are fractions of the frame; a table gives them in pixels")
    rows = rows.assign(**{size: box[size] for size in ("w", "h") if size in box})
    for role in {"score", "exact_area", *EXACT} & set(columns):
        rows[role.replace("exact_area", "area")] = numbers(role)
    for role in {"ignored", "crowd", "occluded"} & set(columns):
        rows[role] = text(role).map(is_set).astype(bool)
    if "frame" in columns:
        rows["frame"] = numbers("frame") - frame_origin
        refuse((rows["frame"] % 1 > 0) | (rows["frame"] < 0), "frame", "not a frame number")
    for role in {"name", "sensor"} & set(columns):
        refuse(boxed & (rows[role] == ""), role, "so the box belongs nowhere")
    if "frame" in columns and "name" not in columns:
        refuse(boxed & rows["frame"].isna(), "frame", "so the box belongs nowhere")
    return rows.reset_index(drop=True)


def _names_numbers(classes: pd.Series, names: pd.Series) -> bool:
    """Say whether a second column gives each class number one name, as YOLO's tables do."""
    pairs = pd.DataFrame({"number": classes, "name": names}).drop_duplicates()
    are_numbers = pairs["number"].str.fullmatch(r"(\d+(\.0)?)?").all()
    return are_numbers and pairs["number"].is_unique and pairs["name"].is_unique


def _are_fractions(values: np.ndarray) -> bool:
    """Fractions may reach past the frame's edge a little. Whole numbers up to 1 are pixels."""
    return bool(values.size) and np.abs(values).max() < (1.5 if (values % 1).any() else 1)


def _columns(header: Iterable[object]) -> dict[str, int]:
    """Return the place of each known column, whatever its case, spacing or unit in brackets."""
    titles = [re.sub(r"\(.*\)|\[.*\]|[\W_]", "", str(title).lower()) for title in header]
    columns = {}
    for role, aliases in ALIASES.items():
        if title := next((alias for alias in aliases.split() if alias in titles), None):
            if titles.count(title) > 1:
                raise ValueError(f"two columns are called {title}; rename one")
            columns[role] = titles.index(title)
    if {"x0", "y0", "x1", "y1"} <= set(titles):
        columns |= dict(zip(FORMS[0], map(titles.index, ("x0", "y0", "x1", "y1")), strict=True))
    return columns


def _form(columns: dict[str, int]) -> tuple[str, ...]:
    return next((form for form in FORMS if set(form) <= set(columns)), ())
