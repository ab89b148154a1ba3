"""Telling apart the formats that are lines of numbers: YOLO, MOT, VisDrone and VOT."""

import re

import numpy as np

from ..names import split
from .lines import SPACED, Lines, numbers

VOT_MASK = re.compile(r"m\d+,")
VISDRONE_SEQUENCE = re.compile(r"uav\d{7}_\d{5}_v")


def is_in_pixels(text: str) -> bool:
    """Tell these from YOLO, whose fields are set apart by spaces, and are few or fractions."""
    for line in text.lstrip().splitlines()[:20]:
        if line.count(" ") in (4, 5) and "," not in line and len(line.split()) in (5, 6):
            continue
        values = numbers(line)
        if VOT_MASK.match(line):
            raise ValueError("its lines are VOT's masks; give format='vot'")
        if len(values) == 4 or (len(values) >= 6 and not SPACED.search(line)):
            return True
        if len(values) > 8 and max(values[2:5]) > 2:
            return True
    return False


def format_of(name: str, lines: Lines, names_a_picture: bool) -> str:
    """Return "mot" or "visdrone", or refuse a file that might be either, or VOT."""
    if not lines:
        return "mot"
    stem, length = split(name)[1], lines.length.min()
    table = lines.table(length)
    if _is_visdrone_picture(table) or (length == 10 and VISDRONE_SEQUENCE.fullmatch(stem)):
        return "visdrone"
    if names_a_picture:
        raise ValueError(
            "it is named after one picture, but its lines are neither YOLO's nor VisDrone's; "
            "give its format=, or add a header as for a CSV"
        )
    has_corner = length >= 8 and (table[:, 6:8] > 1).all(axis=1).any()
    is_polygon = has_corner and not (table[:, [1, -1]] == -1).all(axis=0).any()
    if length < 6 or (stem.startswith("groundtruth") and length in (6, 8)) or is_polygon:
        raise ValueError(
            "its lines may be VOT's rectangles or polygons; give format='vot' or format='mot'"
        )
    usual = [1 if stem in ("gt", "det") else 0, 1, 1]  # what fills MOT's unused position, at most
    if length == 10 and _ends_as_visdrone(table[:, 7:]) and (table[:, 7:] > usual).any():
        raise ValueError(
            "its lines may be MOT's or VisDrone's; give format='mot' or format='visdrone'"
        )
    return "mot"


def _is_visdrone_picture(table: np.ndarray) -> bool:
    """Where MOT has a width, VisDrone has a flag or confidence."""
    is_score = table.shape[1] in (6, 8) and ((table[:, 4] >= 0) & (table[:, 4] <= 1)).all()
    return bool(is_score) and _ends_as_visdrone(table[:, 5:])


def _ends_as_visdrone(table: np.ndarray) -> bool:
    """Say whether columns may be a class, a truncation and an occlusion."""
    return bool(np.isin(table[:, 0], range(12)).all() and np.isin(table[:, 1:], range(-1, 3)).all())
