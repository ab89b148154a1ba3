"""An evaluation in words and small tables, as it goes into a paper."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ..core.terminal import printable
from .figures import ERRORS
from .table_layout import Block, Grid, as_markdown, for_terminal
from .tables import (
    AT_THRESHOLD,
    COCO,
    TITLES,
    check_result,
    class_rows,
    groups_in,
    levels_in_words,
    settings,
    whole_rows,
)

FEW_CLIPS = 10
COMPARED = (
    "mean_ap",
    "ap_50",
    "p_d",
    "false_pixel_rate",
    "pixel_iou",
    "f1",
    "false_alarms_per_frame",
)
VERDICTS = {
    "better": "is better than",
    "worse": "is worse than",
    "unclear": "cannot be told apart from",
}
HIGH_CUT = 0.2  # Ultralytics predicts from 0.25, and validates from 0.001
Runs = dict[str, pd.DataFrame]  # one sensor's rows, by the name of their detector


def as_text(
    result: xr.Dataset, *more: xr.Dataset, worst: pd.DataFrame | None = None, markdown: bool = False
) -> str:
    """Set an evaluation out as `atrxr evaluate` prints it, with its rule and threshold.

    Parameters
    ----------
    result, *more
        What `evaluate` returns, and any groupings of it by `summarize`.
    worst
        What `worst_slices` returns, to be listed at the end.
    markdown
        Give Markdown, in place of plain text of 100 columns.

    Examples
    --------
    >>> import atrxr
    >>> scene = atrxr.demo.scene(frames=6)
    >>> ds = atrxr.open_stack(scene.images["mwir"], targets=scene.boxes)
    >>> result = atrxr.evaluate(ds, scene.boxes.assign(score=0.9), iou=0.5)
    >>> print(atrxr.evaluation.as_text(result).splitlines()[0])
    Rule: a box must overlap a target of its own class by IoU 0.5.
    """
    blocks = blocks_of(result, *more)
    if worst is not None:
        blocks.append("\n".join(map(printable, worst_in_words(worst))))
    return as_markdown(blocks) if markdown else for_terminal(blocks)


def blocks_of(result: xr.Dataset, *more: xr.Dataset) -> list[Block]:
    """The method in words, and then the tables."""
    check_result(result)
    blocks: list[Block] = ["\n".join(_method(result))]
    for each in result, *more:
        whole, classes, groups = whole_rows(each), class_rows(each), groups_in(each)
        for sensor, rows in whole.groupby("sensor", sort=False):
            runs, where = _runs(each, rows), f"{sensor}: " * (whole["sensor"].nunique() > 1)
            if groups:
                blocks += _by_group(runs, groups, printable(where))
                continue
            blocks += [printable(where) + _footage(rows), *_overall(runs), _errors(runs)]
            if len(own := classes[classes["sensor"] == sensor] if len(classes) else classes):
                blocks.append(_by_class(_runs(each, own)))
            blocks += _compared(each, runs)
    return blocks


def _method(result: xr.Dataset) -> Iterator[str]:
    used, rule = settings(result), result.attrs["rule"]
    target = "a target of its own class" if used.get("by_class") else "a target of any class"
    if rule == "iou":
        yield f"Rule: a box must overlap {target} by IoU {levels_in_words(used['iou'])}."
    elif rule == "centroid":
        yield f"Rule: a centroid must be under {used['distance']:g} pixels from that of {target}."
    else:
        yield f"Rule: {rule}; any pixel of a target finds it, and false alarms are peaks elsewhere."
    how = {
        "given": "as given",
        "best F1": "that of best F1 on these frames",
        "false_alarms": f"set here for at most {used['false_alarms']} false alarms a frame",
    }
    lowest = f"; counts are at IoU {used['iou'][0]:g}" if rule == "iou" else ""
    are_masks = "gives" in result and (result["gives"] == "mask").all()
    chosen = "that of binary masks" if are_masks else how[used["threshold"]]
    yield f"Threshold: {chosen}{lowest}."
    if resamples := result.attrs["resamples"]:
        clip = used["clip"] if " " in used["clip"] else f"one for each {used['clip']}"
        yield printable(f"Intervals: 95%, from {resamples:,} resamples of whole clips ({clip}).")
    if "scored" in result and not result["scored"].all():
        yield "Boxes without scores have no AP. Ultralytics saves scores with save_conf=True."
    elif rule == "iou" and "detection_score" in result:
        scores = result["detection_score"].to_series().groupby(result["detection_run"].values)
        if (cut := scores.min()[scores.max() > scores.min()].max()) >= HIGH_CUT:
            yield f"A detector has no score under {cut:.2f}; dropping weaker boxes lowers AP."


def _runs(result: xr.Dataset, rows: pd.DataFrame) -> Runs:
    if "detector" not in rows:
        rows = rows.assign(detector=settings(result)["detector"])
    swept = [
        d for d in result["recall"].dims if d not in ("detector", "sensor", *groups_in(result))
    ]
    names = rows["detector"].astype(str)
    for dim in swept:
        names = names + f", {dim} " + rows[dim].astype(str)
    return {printable(str(name)): own for name, own in rows.groupby(names, sort=False)}


def _footage(rows: pd.DataFrame) -> str:
    def counted(name: str) -> str:
        low, high = rows[name].min(), rows[name].max()
        count = f"{low:,.0f} to {high:,.0f}" if high > low else f"{low:,.0f}"
        return f"{count} {name.removesuffix('s') if high == 1 else name}"

    are_few = "recall_low" in rows and rows["clips"].max() < FEW_CLIPS
    note = " So few clips make intervals wide." * bool(are_few)
    return f"{counted('targets')} in {counted('frames')} of {counted('clips')}.{note}"


def _overall(runs: Runs) -> Iterator[Grid]:
    def lines(names: Sequence[str]) -> Grid:
        return [
            [TITLES[name], *(_cells(rows, name)[0] for rows in runs.values())]
            for name in _defined(runs, names)
        ]

    if coco := lines(list(COCO)):
        yield [["At all thresholds", *runs], *coco]
    thresholds = [f"{rows['threshold'].item():.4g}" for rows in runs.values()]
    names = [n for n in AT_THRESHOLD if n != "recall" or not _defined(runs, ["p_d"])]
    yield [["At the threshold", *runs], ["score above", *thresholds], *lines(names)]


def _errors(runs: Runs) -> Grid:
    counts = {kind: [rows[kind].item() for rows in runs.values()] for kind in ERRORS}
    return [
        ["Errors", *runs],
        *(
            [kind.replace("_", " "), *(f"{count:,.0f}" for count in each)]
            for kind, each in counts.items()
            if any(each) or kind in ERRORS[:2]
        ),
    ]


def _by_class(runs: Runs) -> Grid:
    names = _defined(runs, ["mean_ap", "ap_50", "precision", "recall"])
    return _side_by_side(runs, ["class"], names if len(runs) == 1 else names[:1] + names[1:][-1:])


def _by_group(runs: Runs, groups: list[str], where: str) -> Iterator[Block]:
    names = _defined(runs, ["recall", "mean_ap"])
    if where:
        yield f"{where}by {' and '.join(groups)}."
    for own in [names] if len(runs) == 1 else [[name] for name in names]:
        yield _side_by_side(runs, groups, own)


def _side_by_side(runs: Runs, keys: list[str], names: Sequence[str]) -> Grid:
    """A row for each class or group, and a column for each figure of each detector."""
    keyed = {run: rows.set_index(keys, drop=False) for run, rows in runs.items()}
    targets = pd.concat([rows["targets"] for rows in keyed.values()], axis=1).max(axis=1)
    labels = [", ".join(map(str, at)) if len(keys) > 1 else str(at) for at in targets.index]
    heading = ", ".join(key.removesuffix("_group") for key in keys)
    columns = [[heading, *labels], ["targets", *(f"{n:,.0f}" for n in targets)]]
    columns += [
        [f"{run}: " * (len(runs) > 1) + TITLES[name], *_cells(rows.reindex(targets.index), name)]
        for name in names
        for run, rows in keyed.items()
    ]
    return list(zip(*columns, strict=True))


def _compared(result: xr.Dataset, runs: Runs) -> Iterator[Block]:
    """The first detector of the evaluation is the reference, even if it has been selected away."""
    if not (names := [name for name in COMPARED if _defined(runs, [f"{name}_difference"])]):
        return
    first = settings(result)["detector"][0]
    if not (others := {n: rows for n, rows in runs.items() if rows["detector"].item() != first}):
        return
    names = [name for name in names if _defined(others, [f"{name}_difference"])]

    def judged(rows: pd.DataFrame, name: str) -> str:
        verdict = rows[f"{name}_verdict"].item() if f"{name}_verdict" in rows else ""
        (cell,) = _cells(rows, name, "_difference")
        return f"{cell} {verdict}" if verdict and cell != "-" else cell

    yield [
        [f"Paired, less {first}", *others],
        *([TITLES[name], *(judged(rows, name) for rows in others.values())] for name in names),
    ]
    if "f1_verdict" in result:
        yield "\n".join(printable(_verdict(run, rows, first)) for run, rows in others.items())


def _verdict(run: str, rows: pd.DataFrame, first: str) -> str:
    """By AP where both detectors have one, and else by F1."""
    for name in "mean_ap", "f1":
        if _defined({run: rows}, [f"{name}_difference"]):
            verdict = VERDICTS.get(rows[f"{name}_verdict"].item(), VERDICTS["unclear"])
            return f"Verdict by {TITLES[name]}: {run} {verdict} {first}."
    return f"No verdict: {run} and {first} have no figure to compare."


def worst_in_words(slices: pd.DataFrame) -> Iterator[str]:
    if slices.empty:
        yield "Worst slices: none is worse than chance would make it."
    keys = slices.columns[: slices.columns.get_loc("errors")]
    keys = [key for key in keys if key != "sensor" or slices[key].nunique() > 1]
    for _, row in slices.iterrows():
        whose = "".join(f", {row[key]}" for key in keys)
        if row["errors"] == "misses":
            rates = f"misses {row['rate']:.0%} of {row['size']:,} ({row['elsewhere']:.0%} elsewhere"
        else:
            rates = f"{row['rate']:.3g} false alarms a frame ({row['elsewhere']:.3g} elsewhere"
        yield f"Worst slice{whose}: {row['slice']}: {rates}, p = {row['p_value']:.2g})."


def _defined(runs: Runs, names: Sequence[str]) -> list[str]:
    return [n for n in names if any(n in rows and rows[n].notna().any() for rows in runs.values())]


def _cells(rows: pd.DataFrame, name: str, ending: str = "") -> list[str]:
    """Each row's figure, with its interval if it has one."""
    ends = rows.reindex(columns=[name + ending + end for end in ("", "_low", "_high")])
    cells = []
    for numbers in ends.to_numpy(float) * (1e6 if name == "false_pixel_rate" else 1):
        size = abs(numbers[0])
        digits = 3 - sum(size >= limit for limit in (1, 10, 100)) if np.isfinite(size) else 2
        digits = max(digits, 3) if size <= 1 else digits
        value, low, high = (_written(number, digits, bool(ending)) for number in numbers)
        cells.append(value if np.isnan(numbers).any() else f"{value} [{low}, {high}]")
    return cells


def _written(number: float, digits: int, is_signed: bool) -> str:
    return "-" if np.isnan(number) else f"{number:{'+' * is_signed}.{digits}f}"
