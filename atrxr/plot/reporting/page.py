"""The page itself: its head, the sections that suit the results, and the parameters."""

import json
from collections.abc import Iterator
from importlib.resources import files

import xarray as xr

from ... import __version__
from ...core.types import PathLike, Results, StorageOptions
from ...evaluation.records import with_frame_dims
from ...io.checksums import LOADED
from ...io.notes import NOTE
from ...io.urls import file_name
from ...results.loading import as_dataset, with_frames
from ...results.saving import new_file
from ...store import check_whole, describe
from . import scored
from .extremes import CHECKED
from .fetching import Frames
from .markup import Markup, table, tag

UNFINISHED = (
    "This store is unfinished. The charts and numbers are of the frames scored so far, not of the "
    "archive, and no frames are ranked."
)
# By the first part a report is known as ours. The policy forbids scripts and any loading.
OPENING = '<!doctype html>\n<html lang="en">\n<meta name="generator" content="atrxr">\n'
HEAD = """<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
"""


def report(
    scores: Results,
    path: PathLike,
    *,
    by: str | None = None,
    scale: int | None = None,
    clip: str | None = None,
    stack: xr.Dataset | None = None,
    overwrite: bool = False,
    storage_options: StorageOptions | None = None,
) -> None:
    """Write a page that explains scores or an evaluation, with pictures of the telling frames.

    Parameters
    ----------
    scores
        The path of a store, or what `score` or `evaluate` returns.
    path
        The HTML file, as a path or an fsspec URL. It needs no network and no other file.
    by, scale
        The metric and scale by which frames are ranked, as for `hardest`.
    clip
        A coordinate that tells clips apart. By default a clip is a file, or a folder of stills.
    stack
        The stack that was scored, to draw its frames and labels. By default these are read again
        from their files, and left out if those have moved or changed.
    overwrite
        Replace a file at `path` that is not a report. A report is always replaced.
    storage_options
        Passed to fsspec for the store, the sources and the page.

    Examples
    --------
    >>> from pathlib import Path
    >>> import atrxr
    >>> stack = atrxr.open_stack(atrxr.demo.scene(frames=1).images["lwir"])
    >>> atrxr.report(atrxr.score(stack, "m2"), "report.html", stack=stack)
    >>> "Hardest frames by m2" in Path("report.html").read_text("utf-8")
    True
    """
    title, is_whole, given = "atrxr report", True, scores
    if not isinstance(scores, xr.Dataset | xr.DataArray):
        summary = describe(scores, storage_options)
        title, scores = f"{title}: {file_name(summary.name)}", summary.dataset
        is_whole = summary.finished
    is_whole = is_whole and _is_whole(scores)
    title += "" if is_whole else " (unfinished)"
    with new_file(path, overwrite, storage_options, OPENING.encode()) as file:
        ds = as_dataset(scores)
        style = Markup(files(__package__).joinpath("report.css").read_text())
        body = [tag("title", title), tag("style", style), tag("h1", title)]
        body += [] if is_whole else [tag("p", UNFINISHED, class_="warning")]
        if is_whole and {"detection_score", "found", "recall"} <= {*ds} and "rule" in ds.attrs:
            from . import judged

            ds = with_frame_dims(ds)
            body += judged.sections(ds, by, clip, Frames(ds, stack, storage_options, by_time=True))
        else:
            frames = Frames(given, stack, storage_options, by_time=not {*CHECKED} & {*ds})
            body += scored.sections(with_frames(ds), by, scale, clip, frames if is_whole else None)
        body += _parameters(ds)
        file.write_text(OPENING + HEAD + "".join(body), "utf-8", "backslashreplace", "\n")


def _is_whole(scores: xr.Dataset | xr.DataArray) -> bool:
    try:
        check_whole(scores)
    except ValueError:
        return False
    return True


def _parameters(ds: xr.Dataset) -> Iterator[Markup]:
    given: dict[str, object] = {}
    for name in "parameters", "reading", NOTE:
        given |= json.loads(ds.attrs.get(name, "{}"))
    rows = [
        (name, tag("span", json.dumps(v, ensure_ascii=False)))
        for name, v in given.items()
        if v is not None and name != LOADED
    ]
    yield tag("h2", "Parameters")
    yield table(("Name", "Value"), [*rows, ("atrxr", ds.attrs.get("atrxr_version", __version__))])
