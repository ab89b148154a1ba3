"""Tables of boxes: CSV files, as spreadsheets save them too, and DataFrames."""

import csv
import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterable
from io import BytesIO
from itertools import islice

import numpy as np
import pandas as pd

from ..columns import as_text, used
from .lines import THOUSANDS
from .rows import is_set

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
FLAGS = "ignored", "crowd", "occluded"
HEADER_LINES = 100  # how far down the header may stand
LINE = "line in the file"
NEEDS = "needs the columns x, y, w, h, or xmin, ymin, xmax, ymax, or cx, cy, w, h"


def from_csv(data: bytes, box_origin: int, frame_origin: int) -> pd.DataFrame:
    """Parse a CSV, whose header is the first line that names the columns of a box."""
    data = data.removeprefix(BOM_UTF8)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = BytesIO(data)
    if not (found := _header(map(bytes.decode, lines))):
        raise ValueError(f"it has no header of boxes; a table {NEEDS}")
    start, separator, header = found
    end = lines.tell()
    title = re.escape(data[data.rfind(b"\n", 0, end - 1) + 1 : end].rstrip(b"\n"))
    # Comments and repeated headers become blank lines, so that the others keep their numbers.
    data = re.sub(rb"(?m)\n(?:# .*|%s$)" % title, b"\n", data[end - 1 :])
    del lines
    decimal_comma = separator != "," and b"," in data
    cells = _cells(data, start, separator, header, decimal_comma)
    del data
    return from_frame(cells, box_origin, frame_origin, decimal_comma)


def _cells(
    data: bytes, start: int, separator: str, header: list[str], all_text: bool
) -> pd.DataFrame:
    """Return the known columns. `data` begins with the end of the header, which is line `start`."""
    known = _columns(header)
    texts = {place for role, place in known.items() if all_text or role in (*TEXTS, *FLAGS)}
    first_lines = islice(BytesIO(data), HEADER_LINES)
    width = max(len(header), *(line.count(separator.encode()) + 1 for line in first_lines)) + 1
    spare = range(len(header), width)  # for separators at the end of a line
    too_long = "line {} has more fields than the header"
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            cells = pd.read_csv(
                BytesIO(data),
                sep=separator,
                names=range(width),
                dtype=dict.fromkeys([*texts, *spare], "category"),
                keep_default_na=False,
                na_values={place: [""] for place in range(len(header)) if place not in texts},
                skipinitialspace=True,
                skip_blank_lines=False,
            ).iloc[1:]
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise ValueError(too_long.format(start - 1 + int(line[1]))) from None
        raise ValueError("it ends within quotes, so it is cut short or lacks a quote") from None
    cells.index = pd.RangeIndex(start + 1, start + 1 + len(cells), name=LINE)
    for place in spare:
        for line in cells.index[as_text(cells[place]) != ""]:
            raise ValueError(too_long.format(line))
    places = sorted({*known.values()})
    return cells[places].set_axis([header[place] for place in places], axis=1)


def has_header(text: str) -> bool:
    if "x" not in (text := text.lower()) and "left" not in text:
        return False
    return bool(_header(line for line in text.splitlines() if re.search("x|left", line)))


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
        return pd.Series(as_text(cells.iloc[:, columns[role]]), cells.index, copy=False)

    def refuse(wrong: pd.Series | np.ndarray, role: str, fault: str) -> None:
        if wrong.any():
            row, title = int(np.argmax(wrong)), cells.columns[columns[role]]
            place = f"line {cells.index[row]}" if cells.index.name == LINE else f"row {row}"
            raise ValueError(f"{place}: {title} is {text(role).iloc[row]!r}, {fault}")

    def numbers(role: str) -> pd.Series:
        column = cells.iloc[:, columns[role]]
        if column.dtype.kind in "iuf" and not np.isinf(values := column.astype(float)).any():
            return values
        given = text(role).array
        words = given.categories.str.replace(",", ".") if decimal_comma else given.categories
        parsed = pd.to_numeric(words, errors="coerce").to_numpy(float)
        is_wrong = ~np.isfinite(parsed) & ~words.str.lower().isin(["", "nan"])
        refuse(is_wrong[given.codes], role, "not a number")
        return pd.Series(parsed[given.codes], cells.index)

    box = {role: numbers(role) for role in form}
    if decimal_comma and any(text(role).str.contains(",").any() for role in form):
        for role in form:
            fault = "beside decimal commas; save it without marks for thousands"
            refuse(text(role).str.fullmatch(THOUSANDS), role, fault)
    boxed = np.any([side.notna() for side in box.values()], axis=0)
    for role in form:
        refuse(boxed & box[role].isna(), role, "but the rest of the box is given")
    rows = pd.DataFrame({role: text(role) for role in TEXTS if role in columns}, cells.index)
    if "class_name" in rows and not _names_numbers(rows["class"], rows["class_name"]):
        del rows["class_name"]
    for low, high, size, centre in ("left", "right", "w", "cx"), ("top", "bottom", "h", "cy"):
        rows[low] = (box[low] if low in box else box[centre] - box[size] / 2) - box_origin
        rows[high] = box[high] if high in box else rows[low] + box[size]
        refuse(rows[high] < rows[low], high if high in box else size, "which inverts the box")
    if _are_fractions(list(box.values())):
        raise ValueError("its boxes are fractions of the frame; a table gives them in pixels")
    rows = rows.assign(**{size: box[size] for size in ("w", "h") if size in box})
    for role in {"score", "exact_area", *EXACT} & set(columns):
        rows[role.replace("exact_area", "area")] = numbers(role)
    for role in {*FLAGS} & set(columns):
        rows[role] = (flags := text(role)).isin(list(filter(is_set, used(flags))))
    if "frame" in columns:
        rows["frame"] = numbers("frame") - frame_origin
        refuse(
            (rows["frame"] > np.floor(rows["frame"])) | (rows["frame"] < 0),
            "frame",
            "not a frame number",
        )
    for role in {"name", "sensor"} & set(columns):
        refuse(boxed & (rows[role] == ""), role, "so the box belongs nowhere")
    if "frame" in columns and "name" not in columns:
        refuse(boxed & rows["frame"].isna(), "frame", "so the box belongs nowhere")
    says = boxed | (rows["name"] != "" if "name" in rows else False)
    says |= rows["frame"].notna() if "frame" in rows else False
    return (rows if says.all() else rows[says]).reset_index(drop=True)


def _names_numbers(classes: pd.Series, names: pd.Series) -> bool:
    """Say whether a second column gives each class number one name, as YOLO's tables do."""
    pairs = pd.DataFrame({"number": classes, "name": names}).drop_duplicates()
    pairs = pairs[(pairs != "").any(axis=1)]
    are_numbers = pairs["number"].str.fullmatch(r"(\d+(\.0)?)?").all()
    return are_numbers and pairs["number"].is_unique and pairs["name"].is_unique


def _are_fractions(sides: list[pd.Series]) -> bool:
    """Fractions may reach past the frame's edge a little. Whole numbers up to 1 are pixels."""
    if not all(side.abs().max() < 1.5 for side in sides):
        return False
    return any((side % 1).any() for side in sides) or not any(side.any() for side in sides)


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
