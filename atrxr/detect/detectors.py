"""What may stand for a detector, and how it is run over a stack."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.dims import FRAME_DIMS, PIXEL_DIMS
from ..core.engine import Call, CellFunction, sweep
from ..core.fingerprint import Fingerprinted
from ..core.frame import Frame
from ..core.parameters import for_stack
from ..core.targets import label_inputs
from ..core.types import PathLike, Source, Swept
from ..core.unpacking import Output
from ..io.labels.detections import Read
from ..io.stack import as_stack
from ..io.swept import as_swept
from .given import detector_from
from .model import Boxes, Detector, Run, without_no_data
from .reference import DETECTORS

Filter: TypeAlias = Callable[..., object]
"""From a frame's counts to a response of the same shape."""
Table: TypeAlias = PathLike | pd.DataFrame | Read
DetectorLike: TypeAlias = str | Filter | Source | Table | Mapping[str, Table] | Detector
"""A reference detector's name, a function, a stack of responses, or a table of detections."""
Detectors: TypeAlias = DetectorLike | Sequence[DetectorLike]

DEFAULT_K = 1.5
K_LIMITS = (0.5, 20)


def respond(ds: Source, detector: Detectors = "top_hat", *, k: Swept = DEFAULT_K) -> xr.DataArray:
    """Run a detector's filter over each frame.

    Parameters
    ----------
    ds
        A stack, or anything that `open_stack` takes.
    detector
        "top_hat", "log", "contrast_box", "cfar", "max_median", "lcm" or "mpcm"; or a function from
        a frame's counts to a response of the same shape. A list adds the dimension `detector`.
    k
        The factor on the sizes of the reference filters: 1 suits targets under 10 pixels.

    Returns
    -------
    xarray.DataArray
        The lazy float32 response (sensor, frame, y, x), higher where a target is likelier. Padding
        and no-data pixels are NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr.detect import respond
    >>> frame = np.random.default_rng(0).normal(100, 2, (200, 200))
    >>> frame[49:52, 79:82] += 20
    >>> response = respond(frame, "top_hat", k=1).squeeze().compute()
    >>> {dim: int(index) for dim, index in response.argmax(...).items()}
    {'y': 50, 'x': 80}
    """
    ds = as_swept(ds)
    several = isinstance(detector, list | tuple)
    sizes = {dim: ds.sizes[dim] for dim in PIXEL_DIMS}
    output = Output(sizes, "float32", {"long_name": "detector's response", "units": "1"})
    responses = []
    for each in as_detectors(detector, ds, by_class=False):
        if each.gives_boxes:
            raise ValueError(f"{each.name} lists detections, so it has no response to give")
        found = map_with_k(ds, partial(_response, each.run), {"response": output}, each.inputs, k)
        responses.append(found.response.assign_coords(detector=np.array(each.name, object)))
    if not several:
        return responses[0]
    return xr.concat(responses, "detector").transpose(*FRAME_DIMS, "detector", ...)


def as_detectors(given: Detectors, ds: xr.Dataset, by_class: bool = True) -> list[Detector]:
    """Interpret one detector, or a list of them."""
    listed = given if isinstance(given, list | tuple) else [given]
    if not listed:
        raise ValueError(f"detector is an empty list; name some of {', '.join(DETECTORS)}")
    return [as_detector(each, ds, by_class) for each in listed]


def as_detector(given: DetectorLike, ds: xr.Dataset, by_class: bool = True) -> Detector:
    """Interpret a name, a function, a response stack or a table of detections."""
    if isinstance(given, Detector):
        return given
    if isinstance(given, str) and given in DETECTORS:
        return Detector(given, partial(_reference, given), is_reference=True)
    if callable(given):
        return Detector(getattr(given, "__name__", "function"), partial(_own, Fingerprinted(given)))
    return detector_from(given, ds, by_class)


def map_with_k(
    ds: xr.Dataset,
    function: CellFunction,
    outputs: Mapping[str, Output],
    inputs: Mapping[str, xr.DataArray],
    k: Swept,
) -> xr.Dataset:
    """Sweep a function of a frame and `k`."""
    factors, (low, high) = for_stack("k", k, ds), K_LIMITS
    if factors.dtype.kind not in "iuf" or not ((low <= factors) & (factors <= high)).all():
        raise ValueError(f"k must lie between {low} and {high}; got {factors.values.tolist()!r}")
    return sweep(ds, [Call(function, outputs, {"k": factors.astype(float)})], inputs)


def labelled(ds: Source, *, swept: bool = False) -> tuple[xr.Dataset, dict[str, xr.DataArray]]:
    """A stack that must have targets, and the inputs that bring them to each frame."""
    ds = as_swept(ds) if swept else as_stack(ds)
    if not (inputs := label_inputs(ds)):
        raise ValueError("the stack has no targets; open it with targets= (or --targets)")
    return ds, inputs


def _response(run: Run, frame: Frame, k: float) -> dict[str, NDArray[np.floating] | Boxes]:
    return {"response": run(frame, k)}


def _reference(name: str, frame: Frame, k: float) -> NDArray[np.floating]:
    return without_no_data(frame, DETECTORS[name](frame, k).astype(np.float32, copy=False))


def _own(function: Filter, frame: Frame, k: float) -> NDArray[np.floating]:
    response = np.asarray(function(frame.filled.copy()))
    if response.shape != frame.image.shape or response.dtype.kind not in "biuf":
        raise ValueError(
            f"the detector must return a number for each pixel of a frame of {frame.image.shape}; "
            f"got {response.dtype} of {response.shape}"
        )
    return without_no_data(frame, response)
