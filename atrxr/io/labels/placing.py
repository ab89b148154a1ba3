"""Placing rows of boxes on the frames of a stack."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..files import suffix
from ..formats.readers import READERS
from . import columns, names

VIDEOS = {end for end, kind in READERS.items() if kind == "video"} - {"gif", "jp2"}


class Placed(NamedTuple):
    rows: pd.DataFrame
    """Those that are in the stack, with the number `at` of their frame's row."""
    missed: int
    """How many names are no source."""
    lost: pd.DataFrame
    """The boxes whose frames the stack lacks."""
    unnamed: int
    """How many of these have a name that is no source."""


def frames_of(stack: xr.Dataset) -> pd.DataFrame:
    """Return a row for each frame that a sensor has."""
    sizes = {dim: stack.sizes.get(dim, 1) for dim in ("sensor", "frame")}

    def column(name: str, missing: object = None) -> pd.Series:
        values = stack.variables.get(name, xr.Variable((), missing)).set_dims(sizes).values.ravel()
        return pd.Series(values, dtype=object if values.dtype.kind in "OUT" else None)

    known = "sensor", "frame", "source", "source_frame", "height", "width"
    frames = {name: column(name) for name in known}
    frames["image_id"] = column("target_image_id", "").fillna("")
    frames["number"] = column("target_frame_number", -1)
    sources = frames["source"].to_numpy()
    held = (frames["height"].to_numpy() > 0) | (sources != "")
    clips = {name for name in set(sources) if suffix(name) in VIDEOS}
    clips |= set(sources[held & (frames["source_frame"].to_numpy() > 0)]) - {""}
    frames["is_clip"] = frames["source"].isin(clips)
    # A selection may have left out a picture 0.
    frames["lacks_first"] = frames["frame"][held].min() != 0
    table = pd.DataFrame(frames, copy=False)
    return table if held.all() else table[held].reset_index(drop=True)


def sources_of(frames: pd.DataFrame) -> dict[str, list[str]]:
    return {str(name): list(group.unique()) for name, group in frames.groupby("sensor")["source"]}


def place(rows: pd.DataFrame, frames: pd.DataFrame) -> Placed:
    """Find the frames of the rows that have no `at` yet."""
    rows = rows.assign(**{name: np.nan for name in ("at", "top") if name not in rows})
    missed: set[str] = set()
    is_loose = rows["at"].isna().to_numpy()
    if is_loose.any():
        found, missed = _looked_up(rows if is_loose.all() else rows[is_loose], frames)
        rows = found if is_loose.all() else pd.concat([rows[~is_loose], found])
        rows = rows.sort_index(kind="stable")
    rows["at"] = rows["at"].astype(int)
    is_lost = rows["at"].to_numpy() < 0
    lost = rows[is_lost & rows["top"].notna()] if is_lost.any() else rows[:0].copy()
    rows = (rows[~is_lost] if is_lost.any() else rows).reset_index(drop=True)
    if "labelled_height" in rows:
        stated = rows[["at", "file", "labelled_height", "labelled_width"]]
        _check_stated(stated[stated["labelled_height"].notna()], frames)
    unnamed = int(lost["name"].isin(missed).sum()) if missed else 0
    return Placed(rows, len(missed), lost, unnamed)


def _looked_up(rows: pd.DataFrame, frames: pd.DataFrame) -> tuple[pd.DataFrame, set[str]]:
    """Look up one row of all those that name the same frame."""
    texts = [name for name in ("name", "sensor", "file") if name in rows]
    keys = [rows[name].array.codes for name in texts] + [rows["top"].isna().to_numpy()]
    groups, examples = columns.alike(keys + [rows[name] for name in ("frame",) if name in rows])
    few = rows[[*texts, *rows.columns.intersection(["top", "frame", "shared"])]].take(examples)
    blanks = {"frame": np.nan, "name": "", "sensor": "", "file": ""}
    few = few.astype(dict.fromkeys(texts, object)).reset_index(drop=True)
    few = few.assign(**{name: blank for name, blank in blanks.items() if name not in few})
    pairs, missed = _by_name(few, frames)
    return columns.on_frames(rows, groups, *pairs[["row", "at"]].to_numpy(int).T), missed


def _by_name(rows: pd.DataFrame, frames: pd.DataFrame) -> tuple[pd.DataFrame, set[str]]:
    """Return pairs of `row` and `at` for rows that name a source, a frame of the stack or both."""
    codes, distinct = pd.factorize(_with_splits(rows, frames).to_numpy())
    given = pd.Index(distinct, object)
    exact = frames.loc[frames["source"].isin(given) & (frames["source"] != "")]
    links = list(exact[["source", "sensor", "source"]].drop_duplicates().itertuples(False, None))
    others = given[~given.isin(["", *exact["source"]])].tolist()
    links += names.match(others, sources_of(frames), files=False)
    linked = pd.DataFrame(links, columns=["name", "sensor", "source"], dtype=object)
    found = given.get_indexer(linked["name"])
    missed = set(given[np.bincount(found, minlength=len(given)) == 0]) - {""}

    says_more = rows["frame"].notna().any() or (rows["sensor"] != "").any() or "" in given
    pictures = pd.Index(frames["source"], object)
    if not (says_more or frames["is_clip"].any()) and pictures.is_unique:
        at = pictures.get_indexer(linked["source"])
        pairs = columns.on_frames(pd.DataFrame({"row": rows.index}), codes, found, at)
        return pairs[pairs["at"] >= 0], missed

    keys = {"row": rows.index, "code": codes, "place": rows["frame"], "boxed": rows["top"].notna()}
    keys = pd.DataFrame(keys)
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
    return pairs, missed


def _with_splits(rows: pd.DataFrame, frames: pd.DataFrame) -> pd.Series:
    """Return the rows' names. One that several files use is put in the folders that they name.

    So `instances_val.json` labels `val/1.png`, and not `train/1.png`.
    """
    given = rows["name"]
    if "shared" not in rows or rows["file"].nunique() < 2:
        return given
    twice = (rows.groupby("name")["file"].transform("nunique") > 1) & rows["shared"]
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
    stated = stated.join(frames[["source", "height", "width"]], "at")
    stated = stated[stated["height"] > 0]
    labelled = stated[["labelled_height", "labelled_width"]].to_numpy()
    differs = (labelled != stated[["height", "width"]].to_numpy()).any(axis=1)
    for row in stated[differs & (labelled > 0).all(axis=1)].itertuples():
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
