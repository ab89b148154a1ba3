"""`view`: from results to a running viewer."""

import html
import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import pandas as pd
import xarray as xr

from ..core.dims import FRAME_DIMS, swept_dims
from ..core.types import PathLike, Results, StorageOptions
from ..evaluation.records import with_frame_dims
from ..io.labels.settings import Reading
from ..io.stack import as_stack
from ..io.urls import file_name, is_url
from ..results.exporting import format_of
from ..results.loading import as_dataset, with_frames
from ..results.origins import Origins
from ..store import check_whole, describe
from .detections import read_detections
from .listing import ERRORS, Listing
from .sights import Sights

logger = logging.getLogger("atrxr")


class Viewer:
    """A running viewer at `url`. As the result of a notebook's cell, it shows itself there."""

    def __init__(self, sights: Sights, title: str, output: Path, port: int) -> None:
        from .page import Page
        from .server import Server

        self._sights, self._output = sights, output
        self._server = Server(lambda doc: Page(doc, sights, title, self.save), port)
        self.url, self.port = self._server.url, self._server.port

    @property
    def picks(self) -> xr.Dataset:
        """The scores of the selected frames, as `hardest` gives its own."""
        return self._sights.listing.picks()

    @property
    def unsaved(self) -> bool:
        """Whether frames are selected, and not as they were last saved."""
        return self._sights.listing.is_unsaved

    def save(self) -> Path:
        """Export the selection to a new file, as the page's button does."""
        path = self._sights.listing.save(self._output)
        logger.info("Saved the selection to %s", path)
        return path

    def close(self) -> None:
        """Stop serving, and free the port."""
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<atrxr viewer at {self.url}>"

    def _repr_html_(self) -> str:
        url = html.escape(self.url)
        frame = f'<iframe src="{url}" style="width: 100%; height: 1020px; border: 0"></iframe>'
        return f'<a href="{url}" target="_blank">Open in a tab</a>{frame}'


def view(
    results: Results,
    *,
    stack: xr.Dataset | None = None,
    detector: PathLike | pd.DataFrame | None = None,
    threshold: float | None = None,
    format: str | None = None,
    box_origin: int | None = None,
    frame_origin: int | None = None,
    output: PathLike = "selection.csv",
    port: int = 0,
    storage_options: StorageOptions | None = None,
) -> Viewer:
    """Start a viewer of scores and their frames, which this machine's browser alone can reach.

    It runs in the background until its `close()`, or until Python ends.

    Parameters
    ----------
    results
        The path of a store, or what `score` or `evaluate` returns. Lazy results are computed.
    stack
        The stack that was scored. By default frames and labels are read again from their files.
    detector, threshold
        Boxes to draw, as a file, folder or DataFrame, and the score that they must exceed.
    format, box_origin, frame_origin
        How to read those, as for `read_boxes`.
    output
        The file for the selection. If it exists, a number is added to its name.
    port
        By default a free one.
    storage_options
        Passed to fsspec for the store and the sources.

    Examples
    --------
    >>> import atrxr
    >>> stack = atrxr.open_stack(atrxr.demo.scene(frames=2).images)
    >>> with atrxr.view(atrxr.score(stack, "m2"), stack=stack) as viewer:
    ...     viewer.url.startswith("http://127.0.0.1:"), viewer.picks.sizes["pick"]
    (True, 0)
    """
    if not find_spec("bokeh"):
        raise ImportError("the viewer needs Bokeh; install atrxr[view]")
    if is_url(str(output)):
        raise ValueError("the selection is saved on this machine; give a path as the output")
    if detector is None and (threshold, format, box_origin, frame_origin) != (None,) * 4:
        raise ValueError("a threshold, format or origin is for a detector's boxes; name those too")
    format_of(output)
    title, origins, is_whole = _opened(results, storage_options)
    listing = Listing(origins.results, is_whole)
    if stack is not None and not (isinstance(stack, xr.Dataset) and swept_dims(stack)):
        stack = as_stack(stack)
    boxes = None
    if detector is not None:
        boxes = read_detections(detector, origins, stack, Reading(format, box_origin, frame_origin))
        if threshold is not None and "score" in boxes:
            boxes = boxes[boxes["score"] > threshold]
    sights = Sights(listing, origins, stack, boxes)
    return Viewer(sights, title, Path(output).expanduser().absolute(), port)


def _opened(results: Results, storage_options: StorageOptions | None) -> tuple[str, Origins, bool]:
    """A title, the way to the frames, and whether the results are whole."""
    if isinstance(results, xr.Dataset | xr.DataArray):
        check_whole(results)
        return "results", Origins(_with_dims(as_dataset(results).compute()), storage_options), True
    summary = describe(results, storage_options)
    title = file_name(summary.name)
    try:
        return title, Origins(results, storage_options), True
    except ValueError:
        if summary.finished:
            raise
        return title, Origins(summary.dataset, storage_options), False


def _with_dims(ds: xr.Dataset) -> xr.Dataset:
    """Undo the selection of one sensor or frame, also for the errors."""
    ds = with_frame_dims(ds) if "rule" in ds.attrs and "misses" in ds else with_frames(ds)
    sizes = {dim: ds.sizes[dim] for dim in FRAME_DIMS if dim in ds.dims}
    errors = {name: ds.variables[name] for name in ERRORS if name in ds}
    return ds.assign({name: v.set_dims({**v.sizes, **sizes}) for name, v in errors.items()})
