"""`check_split`: the clips and near-duplicates that cross the sets of a split."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..core.dims import FRAME_DIMS
from ..core.parameters import look_up
from ..core.terminal import printable
from ..core.types import Results, Source
from ..io.files import redact
from ..results.selection import Label
from ..video.copies import check_similarity, grouped
from ..video.footage import Clip
from ..video.linking import Whole
from .archive import Archive, By
from .given import Sets, is_yaml, read_sets
from .summary import Split, summarized
from .ties import same_scenes, with_clips

SHOWN = ["split", "clip", "file", "source_frame"]


def check_split(
    sets: Sets | xr.DataArray,
    data: Source | Results | None = None,
    *,
    by: By = None,
    at: Mapping[str, Label] | None = None,
    clip: Clip = None,
    similarity: float = 0.8,
    paired: bool = True,
    stack: Source | None = None,
    **opening: object,
) -> Split:
    """Find the clips and near-duplicates that cross a split's sets, and how unlike these are.

    Parameters
    ----------
    sets : path, mapping, DataFrame, str or DataArray
        A folder with train/, val/ and test/; an Ultralytics data.yaml; a mapping from the sets'
        names to folders, files or .txt lists of files; a table with the columns `split` and `file`,
        as a CSV or in memory; or a coordinate of `data`.
    data : optional
        As for `split`, like the other arguments. By default the files that `sets` names are opened.

    Returns
    -------
    Split
        Its table `leaks` is empty if there are none. A row has the `kind` of leak, the `split` and
        `clip` on each side, the `frames` of the first that leak, and one pair of frames to look at.

    Examples
    --------
    >>> import atrxr
    >>> import numpy as np
    >>> one, other = np.random.default_rng(0).random((2, 3, 64, 64))
    >>> sets = {"train": [one, other], "test": other / 2}
    >>> leaks = atrxr.check_split("sensor", sets, by=False).leaks
    >>> leaks[["kind", "clip", "other_clip", "frames"]].values.tolist()
    [['near-duplicate', 'array 2', 'array 1', 3]]
    """
    check_similarity(similarity)
    archive = None if data is None else Archive(data, stack, opening)
    if isinstance(sets, xr.DataArray) or (
        archive and isinstance(sets, str) and sets in archive.ds.variables
    ):
        if archive is None:
            raise ValueError("a coordinate needs the data that it belongs to")
        values = archive.along(look_up(archive.ds, sets, FRAME_DIMS, "sets"))
        given = values.astype(str)[values.notna() & (values != "")]
        paired &= not (isinstance(sets, str) and sets == "sensor")
    else:
        table = read_sets(sets)
        _check_sets(table["split"])
        archive = archive or _opened(table, opening, is_yaml(sets))
        given = _matched(table, archive.frames)
    _check_sets(given)
    every = with_clips(archive, clip).join(given.rename("split")).fillna({"split": ""})
    frames = every[every["split"] != ""]
    clips = frames.groupby(["clip", "split"], sort=False).ngroup().to_numpy()
    _, links = grouped(archive.signatures(frames), clips, similarity)
    is_apart = frames["clip"].to_numpy()[links.one] != frames["clip"].to_numpy()[links.other]
    found = [
        _shared_clips(frames),
        _crossing("near-duplicate", frames, *(x[is_apart] for x in links)),
    ]
    if paired:
        found += [_crossing("same scene", frames, *pair) for pair in same_scenes(frames)]
    leaks = pd.concat(found, ignore_index=True).rename_axis("leak")
    scores = archive.scores(by, dict(at or {}))
    return replace(summarized(every, [*given.unique()], scores, archive.classes()), leaks=leaks)


def _check_sets(names: pd.Series) -> None:
    if names.nunique() < 2:
        raise ValueError(f"a split has two or more sets with frames; found {[*names.unique()]}")


def _opened(table: pd.DataFrame, opening: dict[str, Any], is_yolo: bool) -> Archive:
    """The files of a table, and for YOLO the labels beside them if they can be read."""
    if "source" not in table:
        raise ValueError("the table names no files; give the store or source of its frames too")
    files: Any = table["source"].unique().tolist()
    if "sensor" in table:
        files = {s: own.unique().tolist() for s, own in table.groupby("sensor")["source"]}
    if is_yolo and "targets" not in opening:
        parts = [name.replace(os.sep, "/").rpartition("/images/") for name in table["source"]]
        folders = {f"{root}/labels/{os.path.dirname(rest)}" for root, _, rest in parts}
        if labels := sorted(filter(os.path.isdir, folders)):
            try:
                return Archive(files, None, opening | {"targets": labels})
            except ValueError as error:
                message = "The labels are not counted: %s"
                logging.getLogger("atrxr").warning(message, printable(str(error)))
    return Archive(files, None, opening)


def _matched(table: pd.DataFrame, frames: pd.DataFrame) -> pd.Series:
    """The set under the place of each frame. A frame that is in two sets is there twice."""
    keys = [name for name in table if name != "split"]
    if "source" in table:
        table = table.assign(source=table["source"].map(_sources(table["source"], frames)))
    places = frames[keys].reset_index(names="place")
    both = table.merge(places, "left", keys)
    if len(lost := both[both["place"].isna()]):
        first = ", ".join(f"{key} {lost[key].iloc[0]}" for key in keys)
        raise ValueError(redact(f"{len(lost):,} of the split's entries are no frames: {first}"))
    both = both.drop_duplicates(["place", "split"])
    return pd.Series(both["split"].to_numpy(object), both["place"].to_numpy(int))


def _sources(names: pd.Series, frames: pd.DataFrame) -> dict[str, str]:
    """The file that each name means: itself, or the one whose path ends so, suffix or not."""
    known, endings = set(frames["source"]), defaultdict(set)
    meant = {name: name for name in names.unique()}
    if strange := meant.keys() - known:
        for source in known:
            for path in source, os.path.splitext(source)[0]:
                endings[os.path.basename(path)].add((Path(path).parts, source))
    for name in sorted(strange):
        parts = Path(name).parts
        found = [s for path, s in endings[os.path.basename(name)] if path[-len(parts) :] == parts]
        if len({*found}) > 1:
            raise ValueError(redact(f"{name} may be {min(found)} or {max(found)}; give its folder"))
        meant[name] = found[0] if found else name
    return meant


def _shared_clips(frames: pd.DataFrame) -> pd.DataFrame:
    """The frames of each clip that are not in the set which has most of it."""
    rows = frames[["clip", "split"]].reset_index(drop=True)
    sizes = rows.groupby(["clip", "split"])["split"].transform("size")
    homes = sizes.groupby(rows["clip"]).transform("idxmax").to_numpy(int)
    return _crossing("clip", frames, np.arange(len(rows)), homes)


def _crossing(
    kind: str, frames: pd.DataFrame, one: Whole, other: Whole, similarity: object = np.nan
) -> pd.DataFrame:
    """A row for each two clips with pairs of frames in different sets, from the smaller set."""
    sets = pd.factorize(frames["split"])[0]
    ranks = np.argsort(np.argsort(np.bincount(sets), kind="stable"))[sets]
    is_turned = ranks[one] > ranks[other]
    pairs = pd.DataFrame(
        {"one": np.where(is_turned, other, one), "other": np.where(is_turned, one, other)}
    )
    pairs = pairs.assign(similarity=similarity)[ranks[one] != ranks[other]]
    pairs = pairs.sort_values("similarity", ascending=False, kind="stable")
    columns = {
        prefix + name: frames[name].to_numpy()[pairs[side]]
        for side, prefix in (("one", ""), ("other", "other_"))
        for name in SHOWN
    }
    keys = ["split", "clip", "other_split", "other_clip"]
    rows = pairs.assign(**columns, kind=kind)
    rows["frames"] = rows.groupby(keys)["one"].transform("nunique")
    rows["similarity"] = rows["similarity"].astype(float).round(3)
    return rows.drop_duplicates(keys)[["kind", *columns, "frames", "similarity"]]
