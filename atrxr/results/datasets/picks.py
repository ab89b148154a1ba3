"""Each way of choosing frames as one table, with a row for each frame and its scores."""

import os
import re
from collections.abc import Iterable
from io import StringIO

import fsspec
import numpy as np
import pandas as pd
import xarray as xr

from ...core.dims import FRAME_DIMS, frames_that_exist
from ...core.types import Results, StorageOptions
from ...io.edited import is_stack
from ...io.files import redact
from ..loading import as_results
from ..saving import FORMULA
from ..selection import at_labels

KEYS = list(FRAME_DIMS)
TEXT = "sensor", "source", "file", "split"
UNSHOWN = r"^(source_(size|modified)$|native_dtype$|target_|opened|guard_|keep_defects$|image$)"


def read_table(
    given: Results | pd.DataFrame, storage_options: StorageOptions | None
) -> pd.DataFrame | None:
    """The table that was given or saved, or None if these are results."""
    if isinstance(given, pd.DataFrame):
        return given.reset_index(drop=given.index.names == [None])
    if not isinstance(given, str | os.PathLike):
        return None
    if (suffix := os.path.splitext(redact(str(given)))[1].lower()) not in (".csv", ".parquet"):
        return None
    with fsspec.open(given, expand=False, **storage_options or {}) as file:
        try:
            if suffix == ".parquet":
                return pd.read_parquet(file)
            text = file.read().decode("utf-8-sig")
            table = pd.read_csv(
                StringIO(text),
                sep=max(",;\t", key=text.partition("\n")[0].count),
                dtype=dict.fromkeys(TEXT, str),
                keep_default_na=False,
                na_values=[""],
            )
        except Exception as error:  # pandas and pyarrow each have their own
            raise ValueError(f"cannot read {redact(str(given))}: {error}") from None
    return table.dropna(how="all").replace(f"^'({FORMULA.pattern})", r"\1", regex=True)


def of_results(
    given: Results, variables: Iterable[str] | None, storage_options: StorageOptions | None
) -> pd.DataFrame:
    """The frames of picks, scores or a stack, with what has one value at the smallest scale."""
    ds = as_results(given, variables, storage_options)
    if not {*KEYS} <= ds.coords.keys():
        raise ValueError("the results have no sensor and frame, so there are no frames to export")
    dims = list(dict.fromkeys(dim for key in KEYS for dim in ds[key].dims))
    if is_stack(given):
        ds = ds.drop_vars([*ds.data_vars, "scale", "status"], errors="ignore")
    wide = [name for name, v in ds.variables.items() if not {*v.dims} <= {*dims, "scale"}]
    ds = at_labels(ds.drop_vars(wide), {}) if ds.data_vars else ds.drop_vars(wide)
    ds = ds.drop_vars([name for name in ds.coords if re.match(UNSHOWN, str(name))]).compute()
    exists = frames_that_exist(ds).variable.set_dims({dim: ds.sizes[dim] for dim in dims})
    table = ds.to_dataframe(dims).reset_index()[exists.values.ravel()]
    return table.drop(columns="pick", errors="ignore")


def of_stretches(table: pd.DataFrame, frames: pd.Index) -> pd.DataFrame:
    """A row for each of `frames` in each stretch, which are numbered from 1 as they come."""
    frames = frames.sort_values()
    parts = []
    for number, row in enumerate(table.to_dict("records"), 1):
        own = frames[frames.slice_indexer(row["first_frame"], row["last_frame"])]
        if not own.size or (own[0], own[-1]) != (row["first_frame"], row["last_frame"]):
            raise ValueError(f"stretch {number} lies outside these frames; is it of another store?")
        shared = {name: row[name] for name in ("sensor", "split") if name in row}
        shared |= {"stretch": number} | ({"stretch_score": row["score"]} if "score" in row else {})
        source = [row.get("source"), *[None] * (own.size - 1)]
        parts.append(pd.DataFrame({"frame": own, "source": source, **shared}))
    return pd.concat(parts) if parts else pd.DataFrame(columns=KEYS)


def tidied(table: pd.DataFrame, sensors: list[str]) -> pd.DataFrame:
    """One row for each frame, or for each frame of each stretch. `split` is "" if there is none."""
    if "sensor" not in table and len(sensors) == 1:
        table = table.assign(sensor=sensors[0])
    if lacking := [key for key in KEYS if key not in table]:
        raise ValueError(f"the table of frames has no column {lacking[0]!r}")
    table = table.drop_duplicates([*KEYS, *table.columns.intersection(["stretch", "split"])])
    if "split" not in table:
        table = table.assign(split="")
    else:
        table = table.assign(split=table["split"].astype(object).fillna("").map(str))
        table = table[table["split"] != ""]
        if (twice := table.drop_duplicates([*KEYS, "split"]).duplicated(KEYS)).any():
            frame = table.drop_duplicates([*KEYS, "split"])["frame"].iloc[np.argmax(twice)]
            raise ValueError(f"frame {frame} is in two splits; give each frame one")
    if table.empty:
        raise ValueError("no frame is chosen, so there is nothing to export")
    shown = ~table.columns.astype(str).str.match(UNSHOWN)
    return table.loc[:, shown].reset_index(drop=True)


def chosen_from(given: Results | pd.DataFrame) -> Results:
    """The results that hold the frames, where the caller has not named any."""
    if isinstance(given, xr.Dataset | xr.DataArray):
        if "chosen_from" in given.encoding:
            return given.encoding["chosen_from"]
        if "frame" in given.dims or ("frame" in given.coords and not given["frame"].dims):
            return given
    elif not isinstance(given, pd.DataFrame):
        return given
    raise ValueError("give as stack= the stack, store or scores that the frames were chosen from")


def scores_at(ds: xr.Dataset, rows: pd.DataFrame, variables: Iterable[str] | None) -> pd.DataFrame:
    """The scores that the rows lack, at their own scale or else the smallest."""
    lacking = {n: v.variable for n, v in as_results(ds, variables).items() if n not in rows}
    lacking = {n: v for n, v in lacking.items() if {*v.dims} - {"scale"} == {*KEYS}}
    at = {key: xr.Variable("row", ds.get_index(key).get_indexer(rows[key])) for key in KEYS}
    if any("scale" in v.dims for v in lacking.values()):
        scales = rows.get("scale", [ds["scale"].min().item()] * len(rows))
        at["scale"] = xr.Variable("row", ds.get_index("scale").get_indexer(scales, "nearest"))
        lacking = {"scale": ds.variables["scale"].to_base_variable(), **lacking}
    found = xr.Dataset(lacking).compute().isel(at, missing_dims="ignore").variables
    return pd.DataFrame({n: found[n].values for n in lacking if n not in rows}, rows.index)
