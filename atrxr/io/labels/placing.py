"""Placing rows of boxes on the frames of a stack."""

import re

import numpy as np
import pandas as pd
import xarray as xr

from ..files import suffix
from ..formats.readers import READERS
from . import names

VIDEOS = {end for end, kind in READERS.items() if kind == "video"} - {"gif", "jp2"}


def frames_of(stack: xr.Dataset) -> pd.DataFrame:
    """Return a row for each frame that a sensor has."""
    sizes = {dim: stack.sizes.get(dim, 1) for dim in ("sensor", "frame")}

    def column(name: str, missing: object = None) -> object:
        return stack[name].variable.set_dims(sizes).values.ravel() if name in stack else missing

    columns = "sensor", "frame", "source", "source_frame", "height", "width"
    frames = pd.DataFrame({name: column(name) for name in columns})
    frames["image_id"] = column("target_image_id", "")
    frames["number"] = column("target_frame_number", -1)
    frames = frames[(frames["height"] > 0) | (frames["source"] != "")].reset_index(drop=True)
    clips = [name for name in frames["source"].unique() if suffix(name) in VIDEOS]
    clips += list(filter(None, frames.loc[frames["source_frame"] > 0, "source"].unique()))
    return frames.assign(
        is_clip=frames["source"].isin(clips),
        image_id=frames["image_id"].fillna(""),
        lacks_first=frames["frame"].min() != 0,  # a selection may have left out a picture 0
    )


def sources_of(frames: pd.DataFrame) -> dict[str, list[str]]:
    return {str(name): list(group.unique()) for name, group in frames.groupby("sensor")["source"]}


def place(rows: pd.DataFrame, frames: pd.DataFrame) -> tuple[pd.DataFrame, int, int]:
    """Give rows the number `at` of their frame's row in `frames`.

    Also count the names that are no source, and the boxes whose frames the stack lacks.
    """
    blanks = {"at": np.nan, "top": np.nan, "frame": np.nan, "name": "", "sensor": "", "file": ""}
    rows = rows.assign(**{column: blank for column, blank in blanks.items() if column not in rows})
    lost, missed = int(((rows["at"] < 0) & rows["top"].notna()).sum()), 0
    placed = rows[rows["at"] >= 0]
    if len(loose := rows[rows["at"].isna()]):
        pairs, missed, beyond = _by_name(loose.fillna({"name": "", "sensor": ""}), frames)
        found = rows.loc[pairs["row"]].assign(at=pairs["at"].to_numpy())
        placed, lost = pd.concat([placed, found]).sort_index(kind="stable"), lost + beyond
    placed = placed.astype({"at": int}).reset_index(drop=True)
    if "labelled_height" in placed:
        _check_stated(placed[placed["labelled_height"].notna()], frames)
    return placed, missed, lost


def _by_name(rows: pd.DataFrame, frames: pd.DataFrame) -> tuple[pd.DataFrame, int, int]:
    """Return pairs of `row` and `at` for rows that name a source, a frame of the stack or both."""
    codes, given = pd.factorize(_with_splits(rows, frames))
    keys = {"row": rows.index, "code": codes, "place": rows["frame"], "boxed": rows["top"].notna()}
    keys = pd.DataFrame(keys)
    exact = frames.loc[frames["source"].isin(given) & (frames["source"] != "")]
    links = list(exact[["source", "sensor", "source"]].drop_duplicates().itertuples(False, None))
    links += names.match(set(given) - {"", *exact["source"]}, sources_of(frames), files=False)
    linked = pd.DataFrame(links, columns=["name", "sensor", "source"], dtype="str")
    missed = len(set(given) - {"", *linked["name"]})

    frames = frames.assign(at=frames.index, clip=frames.groupby(["sensor", "source"]).ngroup())
    clips = linked.merge(frames.drop_duplicates("clip"))
    clips = clips.assign(code=given.get_indexer(clips["name"]))[["code", "clip", "is_clip"]]
    named, unnamed = keys.merge(clips), keys[(given == "")[codes]]
    vague = [named[named["is_clip"]], unnamed if frames["frame"].nunique() > 1 else unnamed[:0]]
    for row in (row for part in vague for row in part["row"][part["place"].isna() & part["boxed"]]):
        raise ValueError(
            f"{rows['file'][row]}: its boxes do not say which frame they are in; "
            "label video and stacks with MOT, CVAT, or a CSV with a frame column"
        )
    # Beside the name of a picture, a frame number is only a running count.
    is_picture = ~named["is_clip"] & (named.groupby("clip")["place"].transform("nunique") <= 1)
    named["source_frame"] = named["place"].mask(is_picture, 0)
    unnamed = unnamed.assign(frame=unnamed["place"].fillna(frames["frame"].iloc[0]))
    frames = frames.astype({"frame": float, "source_frame": float})
    pairs = pd.concat(
        [
            named.merge(frames[["clip", "source_frame", "at"]]),
            unnamed.merge(frames[["frame", "at"]]),
        ]
    )
    if (rows["sensor"] != "").any():
        wanted = rows["sensor"].loc[pairs["row"]].to_numpy()
        pairs = pairs[(wanted == "") | (wanted == frames["sensor"].to_numpy()[pairs["at"]])]
    boxed = pd.concat([named, unnamed]).query("boxed")["row"]
    return pairs, missed, boxed[~boxed.isin(pairs["row"])].nunique()


def _with_splits(rows: pd.DataFrame, frames: pd.DataFrame) -> pd.Series:
    """Return the rows' names. One that several files use is put in the folders that they name.

    So `instances_val.json` labels `val/1.png`, and not `train/1.png`.
    """
    given = rows["name"]
    if "shared" not in rows or rows["file"].nunique() < 2:
        return given
    twice = (rows.groupby("name")["file"].transform("nunique") > 1) & rows["shared"].notna()
    folders = {names.split(source)[0] for source in frames["source"].unique()}
    parts = {part for folder in folders for part in folder.split("/")}

    def folder(file: str) -> str:
        above, stem = names.split(file)
        words = stem.replace("-", "_").split("_") + re.findall("[a-z]+", stem)
        return "".join(
            f"{p}/" for p in dict.fromkeys([*above.split("/"), stem, *words]) if p in parts
        )

    prefixes = {file: folder(file) for file in rows["file"].unique()}
    return given.mask(twice & (given != ""), rows["file"].map(prefixes) + given)


def _check_stated(stated: pd.DataFrame, frames: pd.DataFrame) -> None:
    """Refuse a label for another size of frame, and two files that each label all of one frame."""
    stated = stated.join(frames[["source", "height", "width"]], "at").query("height > 0")
    sized = stated.query("labelled_height > 0 and labelled_width > 0")
    for row in sized.query("labelled_height != height or labelled_width != width").itertuples():
        raise ValueError(
            f"{row.file}: it labels an image of {row.labelled_width:g}×{row.labelled_height:g}, "
            f"but {row.source} is {row.width}×{row.height}"
        )
    claims = stated.drop_duplicates(["at", "file"])
    for at in claims.loc[claims["at"].duplicated(), "at"]:
        first, second = claims.loc[claims["at"] == at, "file"][:2]
        raise ValueError(
            f"both {first} and {second} label {frames['source'][at]}; give only one of them"
        )
