"""Writing a data set: everything is checked first, then the pictures, labels and manifest."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import xarray as xr
from dask.system import CPU_COUNT

from ...core.progress import progress
from ...core.types import PathLike, Results, StorageOptions
from ...io.labels.classes import Classes
from ...io.streaming import Run
from ..saving import FORMULA, free_folder, new_folder
from . import naming, picks
from .boxes import Labelled, boxes_of, numbered
from .formats import FORMATS, Table, cvat_video
from .picks import KEYS
from .pictures import save_clip, save_picture
from .shelf import Shelf

FIRST_COLUMNS = "image", "split", "sensor", "frame", "source", "source_frame", "time"
THREADS = min(CPU_COUNT, 8)


def write_dataset(
    chosen: Results | pd.DataFrame,
    path: PathLike,
    variables: Iterable[str] | None,
    format: str,
    stack: Results | None,
    bits: int | None,
    storage_options: StorageOptions | None,
) -> int:
    """See `export`. Returns the number of pictures."""
    if format not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}; got {format!r}")
    if bits not in (None, 8):
        raise ValueError(f"bits must be 8, or None for the full depth; got {bits!r}")
    target = free_folder(path)
    shelf, rows = _chosen(chosen, variables, stack, storage_options)
    naming.check_splits(rows["split"].unique())
    frames = rows.drop_duplicates(KEYS).sort_values(KEYS, ignore_index=True)
    frames["stem"] = naming.stems(frames, shelf.sensors)
    classes = shelf.classes()
    parts = [own for _, own in frames.groupby("sensor", sort=False)]
    stacks = [shelf.stack(own["sensor"].iloc[0], own["frame"].to_numpy()) for own in parts]
    runs = [shelf.runs(each) for each in stacks]
    boxes = [own for each in stacks for own in boxes_of(each)]
    used = {box.kind for own in boxes for box in own}
    known = Classes.union([classes, *(Classes(Classes.of(each).names) for each in stacks)])
    table = numbered(known, used, FORMATS[format].first_class)

    with new_folder(target, last="images") as folder:
        starts = (own.index[0] for own in parts)
        jobs = ((s + at, pixels) for s, own in zip(starts, runs, strict=True) for at, pixels in own)
        saved = _save_pictures(jobs, frames, folder / "images", bits)
        frames = frames[[*KEYS, "split"]].join(saved, how="inner").sort_index()
        pictures = {
            i: Labelled(name, height, width, boxes[i])
            for i, name, height, width in frames[["name", "height", "width"]].itertuples()
        }
        splits = {str(s): [pictures[i] for i in own.index] for s, own in frames.groupby("split")}
        FORMATS[format].write(folder, splits, table)
        manifest = _manifest(rows, frames, pictures)
        if "stretch" in manifest:
            manifest = _with_clips(manifest, pictures, folder, table)
        _save_manifest(manifest.drop(columns="picture"), folder / "manifest.csv")
    _remark(frames, stacks, FORMATS[format].shallow_tool)
    return len(frames)


def _chosen(
    chosen: Results | pd.DataFrame,
    variables: Iterable[str] | None,
    stack: Results | None,
    storage_options: StorageOptions | None,
) -> tuple[Shelf, pd.DataFrame]:
    table = picks.read_table(chosen, storage_options)
    if stack is None:
        stack = picks.chosen_from(chosen if table is None else table)
    shelf = Shelf(stack, storage_options)
    if table is None:
        assert not isinstance(chosen, pd.DataFrame)
        table = picks.of_results(chosen, variables, storage_options)
    elif "frame" not in table and {"first_frame", "last_frame"} <= {*table}:
        table = picks.of_stretches(table, shelf.ds.get_index("frame"))
    rows = shelf.located(picks.tidied(table, shelf.sensors))
    if shelf.origins:  # a table may have few scores or none
        overall = [name for name in shelf.ds if "frame" not in shelf.ds.variables[name].dims]
        rows = rows.drop(columns=rows.columns.intersection(overall).difference(["split"]))
        rows = rows.join(picks.scores_at(shelf.ds, rows, variables))
    return shelf, rows


def _save_pictures(
    runs: Iterable[Run], frames: pd.DataFrame, folder: Path, bits: int | None
) -> pd.DataFrame:
    """Return what was saved of each of `frames` that could be read."""
    splits, stems, stop = frames["split"].tolist(), frames["stem"].tolist(), Event()
    saved: dict[int, dict[str, object]] = {}
    for split in set(splits):
        (folder / split).mkdir(parents=True)

    def save(run: Run) -> None:
        for row, pixels in zip(run[0].tolist(), run[1], strict=True):
            if stop.is_set():
                return
            if pixels is not None:
                saved[row] = save_picture(pixels, folder / splits[row] / stems[row], bits)
            advance(1)

    with progress("Exporting", len(frames), "frames") as advance:
        _side_by_side(save, iter(runs), stop)
    if not saved:
        raise ValueError("none of the chosen frames could be read")
    return pd.DataFrame(saved.values(), list(saved))


def _side_by_side(work: Callable[[Run], None], runs: Iterator[Run], stop: Event) -> None:
    """Take runs only as threads come free, since a run may hold its pixels already."""
    waiting: deque[Future[None]] = deque()
    with ThreadPoolExecutor(THREADS) as pool:
        try:
            for run in runs:
                waiting.append(pool.submit(work, run))
                if len(waiting) > 2 * THREADS:
                    waiting.popleft().result()
            for each in waiting:
                each.result()
        finally:
            stop.set()


def _manifest(
    rows: pd.DataFrame, frames: pd.DataFrame, pictures: dict[int, Labelled]
) -> pd.DataFrame:
    """The rows in the order in which they were chosen, each with its picture."""
    ignored = np.array([sum(box.ignored for box in each.boxes) for each in pictures.values()])
    saved = frames.drop(columns="name").assign(
        image=("images/" + frames["split"] + "/" + frames["name"]).str.replace("//", "/"),
        targets=[len(each.boxes) for each in pictures.values()] - ignored,
        ignored=ignored,
        picture=frames.index,
    )
    return rows[[*KEYS, *rows.columns.difference(saved.columns, sort=False)]].merge(saved, on=KEYS)


def _with_clips(
    manifest: pd.DataFrame, pictures: dict[int, Labelled], folder: Path, classes: Table
) -> pd.DataFrame:
    parts = []
    for number, (_, own) in enumerate(manifest.groupby("stretch", sort=False), 1):
        shown = [pictures[i] for i in own["picture"]]
        (clips := folder / "clips" / own["split"].iloc[0]).mkdir(parents=True, exist_ok=True)
        stem = clips / f"{number:03}_{Path(shown[0].name).stem}"
        times = own.reindex(columns=["time"]).to_numpy(float).ravel()
        is_uniform = len(own[["height", "width", "dtype"]].drop_duplicates()) == 1
        clip = save_clip([folder / image for image in own["image"]], times, stem, is_uniform)
        cvat_video(clip, shown, classes)
        parts.append(
            own.assign(clip=clip.relative_to(folder).as_posix(), clip_frame=range(len(own)))
        )
    return pd.concat(parts)


def _save_manifest(manifest: pd.DataFrame, path: Path) -> None:
    if not manifest["split"].any():
        manifest = manifest.drop(columns="split")
    manifest = manifest[
        [name for name in dict.fromkeys([*FIRST_COLUMNS, *manifest]) if name in manifest]
    ]
    guard = f"^({FORMULA.pattern})", r"'\1"
    titles = manifest.columns.astype(str).str.replace(*guard, regex=True).tolist()
    manifest = manifest.astype(dict.fromkeys(manifest.select_dtypes("category"), object))
    manifest = manifest.replace(*guard, regex=True)
    manifest.to_csv(
        path, header=titles, index=False, errors="backslashreplace", lineterminator="\r\n"
    )


def _remark(frames: pd.DataFrame, stacks: list[xr.Dataset], shallow_tool: str) -> None:
    log = logging.getLogger("atrxr")
    if lost := sum(each.sizes["frame"] for each in stacks) - len(frames):
        log.warning("Left out %d unreadable frames.", lost)
    if not all("target_top" in each.variables for each in stacks):
        log.warning("There are no labels, so the frames are written as having no targets.")
    if shallow_tool and (frames["dtype"] != "uint8").any():
        message = (
            "The frames have more than 8 bits, and %s works in 8. Give bits=8 (--bits 8) for it."
        )
        log.warning(message, shallow_tool)
