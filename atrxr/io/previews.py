"""Boxes on a radiometric JPEG, whose picture may have another size and view than its counts.

Labelling tools and detectors that open such a file see only the picture.
"""

import logging
from collections.abc import Mapping

import pandas as pd
import xarray as xr

from .files import suffix
from .formats.readers import READERS
from .model import BEHIND_PICTURE
from .sensors import Sensor

NOTE = "pictures_differ"


def noted(stack: xr.Dataset, sensors: Mapping[str, Sensor]) -> xr.Dataset:
    """Note in a stack's attributes which sensors have such files, and the size of their counts."""
    kinds = {
        _kind(name, header.height, header.width)
        for name, sensor in sensors.items()
        for header in sensor.headers
        if header.plane == BEHIND_PICTURE
    }
    return stack.assign_attrs({NOTE: "\n".join(sorted(kinds))}) if kinds else stack


def check_sized(
    rows: pd.DataFrame, frames: pd.DataFrame, stack: xr.Dataset, are_detections: bool
) -> None:
    """Refuse labels that do not say which of the two they are for, and question detections."""
    if NOTE not in stack.attrs:
        return
    are_detections |= "score" in rows and bool(rows["score"].notna().any())
    kinds = stack.attrs[NOTE].split("\n")
    boxed = rows[rows["top"].notna()].drop_duplicates("at")
    if "labelled_height" in rows:
        boxed = boxed[~boxed["at"].isin(rows.loc[rows["labelled_height"] > 0, "at"])]
    for box in boxed[["at", "file"]].join(frames, "at").itertuples():
        is_picture = READERS.get(suffix(box.source)) == "images"
        if is_picture and _kind(box.sensor, box.height, box.width) in kinds:
            doubt = (
                f"{box.file} does not say whether its boxes are for the {box.width}×{box.height} "
                f"counts of {box.source}, or for that file's picture, which has another size"
            )
            if are_detections:
                logging.getLogger("atrxr").warning("%s. They are taken as for the counts.", doubt)
                return
            raise ValueError(
                f"{doubt}; give boxes on the counts as VOC, COCO or CVAT, which state the size, "
                "or as a DataFrame"
            )


def _kind(sensor: object, height: object, width: object) -> str:
    return f"{sensor} {width}x{height}"
