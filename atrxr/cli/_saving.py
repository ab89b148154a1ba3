"""The files in which an evaluation is saved, each of the kind that its suffix names."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePath

import numpy as np
import pandas as pd
import xarray as xr

from ..core.types import StorageOptions
from ..evaluation import as_text, table
from ..evaluation.tables import ALL, groups_in
from ..io.files import redact
from ..results.saving import new_file

TABLES, FIGURES = (".md", ".txt", ".csv"), (".png", ".pdf", ".svg")
PAGES = ".html", ".htm"


def suffix_of(path: str) -> str:
    """That of a table, a figure or a page, or "" for a store."""
    suffix = PurePath(redact(path)).suffix.lower()
    if suffix in TABLES + FIGURES + PAGES:
        return suffix
    if suffix != ".zarr" and suffix[1:].isalpha():
        raise ValueError(
            f"cannot write {redact(path)}; end -o in {', '.join(TABLES)} for the table, "
            f"{', '.join(FIGURES)} for plots, .html for a report, or .zarr for the whole result"
        )
    return ""


@contextmanager
def reserved(
    paths: Sequence[str], overwrite: bool, storage_options: StorageOptions | None
) -> Iterator[dict[str, Path]]:
    """Refuse any path that cannot be written, and yield a stand-in for each that is no store."""
    for path in paths:
        if not suffix_of(path):
            _check_store(path, overwrite, storage_options)
        check_folder(path)
    with ExitStack() as stack:
        yield {
            path: stack.enter_context(new_file(path, overwrite, storage_options))
            for path in paths
            if suffix_of(path)
        }


def _check_store(path: str, overwrite: bool, storage_options: StorageOptions | None) -> None:
    from ..store.location import Location
    from ..store.writing import find

    if find(Location(path, storage_options)).finished and not overwrite:
        raise FileExistsError(f"{redact(path)} exists; choose another name, or give --overwrite")


def check_folder(path: str) -> None:
    if "://" not in path:
        folder = next(each for each in Path(path).expanduser().absolute().parents if each.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise OSError(f"cannot write {path}: {folder} is no folder that you may write in")


def save(
    results: Sequence[xr.Dataset],
    worst: pd.DataFrame | None,
    plots: Sequence[str],
    files: Mapping[str, Path],
) -> None:
    """Fill the stand-ins from the figures of all frames, and of any groups."""
    for path, file in files.items():
        if (suffix := suffix_of(path)) in FIGURES:
            _save_plots(results, plots, file, suffix)
        elif suffix == ".csv":
            _save_csv(results, file)
        else:
            text = as_text(*results, worst=worst, markdown=suffix == ".md")
            file.write_text(text + "\n", "utf-8")


def _save_csv(results: Sequence[xr.Dataset], file: Path) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    from ..results.exporting import FORMULA

    rows = pd.concat(map(table, results), ignore_index=True)
    for name in groups_in(results[-1]):
        groups = rows.pop(name).astype(object).fillna(ALL)
        rows.insert(list(rows).index("class"), name, groups)
    for name in rows.select_dtypes(exclude=["number", "bool"]):
        rows[name] = [f"'{x}" if isinstance(x, str) and FORMULA.match(x) else x for x in rows[name]]
    rows.to_csv(file, index=False, errors="backslashreplace")


def _save_plots(
    results: Sequence[xr.Dataset], kinds: Sequence[str], file: Path, suffix: str
) -> None:
    """Draw the `kinds` of plot, or all that apply, as the panels of one figure."""
    from matplotlib.figure import Figure

    from .. import plot

    whole, grouped = results[0], results[-1]
    panels = {
        "precision-recall": [partial(plot.precision_recall, whole)],
        "roc": [partial(plot.roc_curves, whole)],
        "recall": [partial(plot.recall_against, grouped, by) for by in groups_in(grouped)[:1]],
        "confusion": [partial(plot.confusion_matrix, run) for run in _each_run(whole)],
    }
    chosen = [panel for kind in kinds or panels for panel in panels[kind]]
    if not chosen:
        raise ValueError(f"--plot {kinds[0]} has nothing to draw for this result; choose another")
    columns = min(len(chosen), 2 if len(chosen) == 4 else 3)
    rows = math.ceil(len(chosen) / columns)
    figure = Figure((5 * columns, 4.2 * rows), layout="constrained")
    for number, draw in enumerate(chosen, 1):
        draw(ax=figure.add_subplot(rows, columns, number))
    figure.savefig(file, format=suffix[1:], dpi=150)


def _each_run(result: xr.Dataset) -> Iterator[xr.Dataset]:
    """One detector and sensor at a time, for those that have a confusion matrix."""
    if "confusion" in result:
        sizes = {dim: size for dim, size in result["threshold"].sizes.items() if size > 1}
        for at in np.ndindex(*sizes.values()):
            yield result.isel(dict(zip(sizes, at, strict=True)))
