"""Finding the list of classes that belongs to a label file."""

import re
from contextlib import suppress

import pandas as pd

from ..files import File
from . import columns
from .classes import COCO_IDS
from .formats import yolo
from .names import split
from .settings import blaming

COCO_PICTURE = re.compile(r"\d{12}")


def listed_near(file: File) -> yolo.Listed:
    """Return what is listed beside a label file, or up to two folders above it."""
    found = [yolo.Listed()]
    for near in (file.near(name, up) for up in range(3) for name in yolo.CLASS_LISTS):
        is_above_bucket = file.fs and "/" not in near.path and "::" not in file.name
        if near.name != file.name and not is_above_bucket:
            with suppress(FileNotFoundError), blaming(near):
                found.append(yolo.listed(near.name, near.read().decode("utf-8-sig")))
        if found[-1].classes:
            break
    return yolo.Listed(found[-1].classes, max(each.keypoint_values for each in found))


def name_results(rows: pd.DataFrame, file: File) -> dict[int, str]:
    """Name the classes of Ultralytics' JSON by a list near it that has all, and return it."""
    table = {number + 1: name for number, name in listed_near(file).classes.items()}
    kinds, named = rows["class"].array, {str(number): name for number, name in table.items()}
    if not named.keys() >= (used := columns.used(rows["class"]).keys()):
        return {}
    is_coco = len(table) == len(COCO_IDS) and COCO_PICTURE.fullmatch(split(rows["name"][0])[1])
    if is_coco and {*map(int, used)} <= {*COCO_IDS}:  # it may write COCO's ids in place of a count
        return {}
    rows["class"] = columns.coded(kinds.codes, (named.get(k, k) for k in kinds.categories))
    return table
