"""Running a function that gives boxes, as trained detectors do, over a stack."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ..core.blocks import map_frames
from ..core.fingerprint import Fingerprinted
from ..core.frame import Frame
from ..core.types import Source
from ..core.unpacking import Output
from ..io.swept import as_swept

COLUMNS = ["xmin", "ymin", "xmax", "ymax", "score", "class"]
Finder = Callable[[NDArray[np.number]], ArrayLike]


def find_boxes(ds: Source, function: Finder) -> pd.DataFrame:
    """Run a detector that gives boxes on each frame, and list them for `atrxr.evaluate`.

    Parameters
    ----------
    ds
        A stack, which may be swept, or anything that `open_stack` takes.
    function
        From one frame's counts, without padding and with no-data filled in, to rows of xmin, ymin,
        xmax, ymax, score and optionally a class. They are in the frame's pixels, with 0 at its
        edge. It may be called from several threads at once.

    Returns
    -------
    pandas.DataFrame
        Those columns, after `sensor`, `frame` and one for each swept dimension.

    Examples
    --------
    >>> import atrxr, numpy as np
    >>> def brightest(frame):
    ...     y, x = np.unravel_index(frame.argmax(), frame.shape)
    ...     return [(x - 2, y - 2, x + 3, y + 3, 0.9)]
    >>> farther = atrxr.imaging.degrade(atrxr.demo.scene(frames=3).images["mwir"], r=[1, 2])
    >>> boxes = atrxr.detect.find_boxes(farther, brightest)
    >>> len(boxes), list(boxes)
    (6, ['sensor', 'frame', 'r', 'xmin', 'ymin', 'xmax', 'ymax', 'score'])
    """
    if not callable(function):
        raise ValueError(f"function must take a frame and return its boxes; got {function!r:.60}")
    run, output = partial(_rows, Fingerprinted(function)), {"rows": Output(dtype="object")}
    found = map_frames(as_swept(ds), run, output)["rows"].to_series()
    found = found[[isinstance(rows, np.ndarray) for rows in found]]
    if len({rows.shape[1] for rows in found}) > 1:
        raise ValueError("function must give a class for every box, or for none")
    rows = np.concatenate(found.tolist() or [np.empty((0, 5))])
    table = found.index.repeat([len(each) for each in found]).to_frame(index=False)
    table[COLUMNS[:5]] = rows[:, :5].astype(float)
    if rows.shape[1] > 5:
        classes = pd.Series(rows[:, 5]).infer_objects()
        table["class"] = classes.astype(int) if classes.dtype.kind == "f" else classes
    return table


def _rows(function: Fingerprinted, frame: Frame) -> dict[str, NDArray[np.generic]]:
    given = function(frame.filled.copy())
    rows = np.array(given) if hasattr(given, "dtype") else np.array(given, object)
    if not rows.size:
        return {}
    if rows.ndim != 2 or rows.shape[1] not in (5, 6):
        raise ValueError(
            "function must return a row of xmin, ymin, xmax, ymax, score and optionally a class "
            f"for each box, or [] for none; got {given!r:.60}"
        )
    rows[:, :4] += np.tile([frame.x[0], frame.y[0]], 2)  # labels refer to the frame before a crop
    return {"rows": rows}
