"""What a split holds, and how unlike its sets are."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pandas as pd

from ..core.terminal import printable

UNLIKE = 0.15  # a gap between two sets' distributions that is worth a remark
QUARTILES = {"lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75}


@dataclass(frozen=True, repr=False)
class Split:
    """Sets of frames, as `split` makes them or `check_split` finds them."""

    frames: pd.DataFrame
    """A row for each frame, with the name of its set as `split`, or "" if it is in none."""
    sets: pd.DataFrame
    """For each set its frames, their share, its clips, and the quartiles of the metric `by`."""
    classes: pd.DataFrame
    """The labelled targets of each class (rows) in each set (columns)."""
    by: str | None
    unlike: dict[str, float]
    """The widest gap between two sets, from 0 to 1, in the metric and in `classes`."""
    notes: list[str]
    leaks: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A row for each clip or pair of clips that crosses two sets."""

    def __repr__(self) -> str:
        sets = self.sets.rename(index=printable).rename_axis(None)
        titles = dict(zip(QUARTILES, (f"{self.by} 25%", "median", "75%"), strict=True))
        sets = sets.assign(share=sets["share"].map("{:.1%}".format)).rename(columns=titles)
        parts = [sets.to_string(float_format="{:.3g}".format, na_rep="-")]
        if len(self.classes):
            classes = self.classes.rename(index=printable, columns=printable)
            parts.append(classes.rename_axis(index=None, columns="targets").to_string())
        gaps = ", ".join(f"{gap:.2f} in {name}" for name, gap in self.unlike.items())
        remarks = [f"The sets differ by up to {gaps} (0 is alike, 1 apart)."] * bool(gaps)
        parts.append("\n".join(map(printable, remarks + self.notes)))
        return "\n\n".join(filter(None, parts))


def summarized(
    frames: pd.DataFrame, names: Sequence[str], scores: pd.Series | None, boxes: pd.DataFrame
) -> Split:
    """From frames with their `split` and `clip`. All three tables are labelled by place."""
    by = None if scores is None else str(scores.name)
    columns = ["sensor", "frame", "source_frame", "split", "clip", "group", "source"]
    table = frames[[name for name in columns if name in frames]]
    members = table.groupby("split")
    sets = pd.DataFrame({"frames": members.size(), "clips": members["clip"].nunique()})
    sets = sets.reindex(names, fill_value=0)
    sets.insert(1, "share", sets["frames"] / sets["frames"].sum())
    unlike = {}
    if scores is not None:
        values = scores.where(np.isfinite(scores)).loc[table.index].to_numpy()
        table = table.assign(**{str(by): values})
        each = [table.loc[table["split"] == name, by].dropna().sort_values() for name in names]
        for column, quantile in QUARTILES.items():
            sets[column] = [own.quantile(quantile) for own in each]
        if gaps := [_gap(*pair) for pair in combinations(filter(len, each), 2)]:
            unlike[str(by)] = max(gaps)
    boxes = boxes.join(table["split"], how="inner")
    classes = boxes.groupby(["class", "split"]).size().unstack(fill_value=0)
    classes = classes.reindex(columns=names, fill_value=0)
    mixes = (classes / classes.sum()).dropna(axis=1).to_numpy().T
    if len(classes) > 1 and len(mixes) > 1:
        unlike["classes"] = max(float(abs(a - b).sum() / 2) for a, b in combinations(mixes, 2))
    notes = [f"They are unlike in {name}." for name, gap in unlike.items() if gap > UNLIKE]
    for name in names:
        if lacking := classes.index[classes[name] == 0].tolist():
            notes.append(f"{name} has no {listed(lacking)}.")
    if sets["clips"].sum() == sets["frames"].sum():
        notes.append("Each frame is taken for a clip. If stills are from videos, give --clip.")
    if left := (table["split"] == "").sum():
        notes.append(f"{left:,} of the frames are in no set.")
    return Split(table.reset_index(drop=True).rename_axis("row"), sets, classes, by, unlike, notes)


def _gap(one: pd.Series, other: pd.Series) -> float:
    """The Kolmogorov–Smirnov distance between sorted values."""
    both = np.r_[one, other]
    below = [values.searchsorted(both, "right") / len(values) for values in (one, other)]
    return float(np.abs(below[0] - below[1]).max())


def listed(names: Sequence[str], most: int = 4) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
