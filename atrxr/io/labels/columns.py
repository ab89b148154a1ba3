"""Columns of millions of rows, in which text is kept as codes and dealt with once for each name."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

TEXTS = "name", "sensor", "file", "class", "class_name", "image_id"


def coded(codes: np.ndarray, texts: Iterable[str]) -> pd.Categorical:
    """Return `texts[codes]`, where texts may repeat, and the code −1 stands for ""."""
    merged, distinct = pd.factorize(np.array([*texts, ""], object))
    merged = merged.astype(np.min_scalar_type(-len(merged)))
    names = pd.Index(distinct, object)
    return pd.Categorical.from_codes(merged.take(codes), names, validate=False)


def constant(text: str, length: int) -> pd.Categorical:
    names = pd.Index(list(dict.fromkeys([text, ""])), object)
    return pd.Categorical.from_codes(np.zeros(length, "i1"), names, validate=False)


def as_text(column: pd.Series) -> pd.Categorical:
    """Return any column as text without surrounding space, with "" for what is missing."""
    if isinstance(values := column.array, pd.Categorical):
        codes, distinct = values.codes, values.categories
    else:
        codes, distinct = pd.factorize(
            column.astype("string") if column.dtype == object else column
        )
    return coded(codes, (str(value).strip() for value in distinct.tolist()))


def used(column: pd.Series) -> dict[str, int]:
    """Count the rows that have each text."""
    counts = np.bincount(column.array.codes, minlength=len(column.array.categories))
    return {text: n for text, n in zip(column.array.categories, counts.tolist(), strict=True) if n}


def stacked(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Put tables below each other. What one lacks is "", False or NaN."""
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        if name in TEXTS:
            columns[name] = _stacked_text([_text(part, name) for part in parts])
            continue
        are_flags = all(part[name].dtype == bool for part in parts if name in part)
        blank = False if are_flags else np.nan
        pieces = [part.get(name, pd.Series(blank, part.index)) for part in parts]
        columns[name] = (pd.concat(pieces) if len(pieces) > 1 else pieces[0]).array
    return pd.DataFrame(columns, copy=False)


def _text(table: pd.DataFrame, name: str) -> pd.Categorical:
    if name not in table:
        return constant("", len(table))
    values = table[name].array
    return values if isinstance(values, pd.Categorical) else coded(*pd.factorize(table[name]))


def _stacked_text(pieces: list[pd.Categorical]) -> pd.Categorical:
    return pieces[0] if len(pieces) == 1 else pd.api.types.union_categoricals(pieces)


def alike(keys: Sequence[ArrayLike]) -> tuple[np.ndarray, np.ndarray]:
    """Number the groups of rows that agree in all keys, and give a row of each."""
    groups = None
    for key in keys:
        codes, distinct = pd.factorize(key, use_na_sentinel=False)
        if groups is None:
            groups = codes
        elif len(distinct) > 1:
            groups = pd.factorize(groups * len(distinct) + codes)[0]
    assert groups is not None
    examples = np.empty(groups.max(initial=-1) + 1, int)
    examples[groups] = np.arange(len(groups))
    return groups, examples


def on_frames(
    rows: pd.DataFrame, codes: np.ndarray, linked: np.ndarray, at: np.ndarray
) -> pd.DataFrame:
    """Give each row the `at` that is `linked` to its code, or −1, and repeat it for several."""
    size = int(max(codes.max(initial=0), linked.max(initial=0))) + 1
    counts = np.bincount(linked, minlength=size)
    if counts.max() <= 1:
        only = np.full(size, -1)
        only[linked] = at
        return rows.assign(at=only.take(codes))
    at = np.append(at[np.argsort(linked, kind="stable")], -1)
    starts = np.where(counts, counts.cumsum() - counts, -1)[codes]
    copies = counts.clip(1)[codes]
    places = np.arange(copies.sum()) + np.repeat(starts + copies - copies.cumsum(), copies)
    return rows.take(np.repeat(np.arange(len(rows)), copies)).assign(at=at[places])
