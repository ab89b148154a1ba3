"""`insert`: described targets in a stack's frames, with their labels."""

from numbers import Integral

import numpy as np
import pandas as pd
import xarray as xr

from ..core.blocks import Chunks, map_places
from ..core.dims import FRAME_DIMS, PIXEL_DIMS
from ..core.types import Quantity, Source
from ..core.unpacking import Output
from ..io.anchors import anchored
from ..io.swept import as_swept
from ..kernels.forms import Indices
from ..roc.quantities import Floats
from .atmosphere import Transmission
from .camera import Camera
from .described import Rectangle, Target, target_of
from .placing import given_places, random_places, with_boxes
from .ranges import Size
from .sweeping import new_dimensions

MOST_TARGETS = 10_000
LONGEST = 1024  # pixels a side


def insert(
    ds: Source,
    camera: Camera | None = None,
    *,
    r: Quantity,
    k: Quantity | None = None,
    contrast: Quantity | None = None,
    blur: Quantity | None = None,
    size: Size | None = None,
    delta_t: Quantity | None = None,
    counts_per_kelvin: Quantity | None = None,
    extinction: Quantity = 0,
    transmission: Transmission | None = None,
    count: int = 1,
    at: tuple[Quantity, Quantity] | None = None,
    label: str = "inserted",
    seed: int = 0,
) -> xr.Dataset:
    """Add described targets to each frame, and label them.

    Any number of the description may be swept, and then becomes a dimension of the stack.

    Parameters
    ----------
    ds
        A stack, or anything that `open_stack` takes. Its own labels are kept.
    r, k, contrast, blur, extinction
        The target in pixels and counts, as for `atrxr.detect.predict`.
    camera, size, delta_t, transmission
        Or else the target in metres and kelvin, as for `performance`. No noise is added.
    counts_per_kelvin
        With `camera`, the gain of frames that are not in kelvin.
    count, seed
        The targets in each frame, at random places that are clear of the borders, of no-data, of
        labels and of each other. A frame gets fewer if it has no room.
    at
        Or else their centres (y, x), with a pixel's middle at a whole number. Each is a number, a
        list for several targets, or a DataArray along `frame` for a track, with NaN for none.
    label
        The class of the new targets.

    Returns
    -------
    xarray.Dataset
        A lazy stack of floats, so that nothing is rounded or clipped. The new targets take the
        last slots along `target`.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr import imaging
    >>> ds = imaging.insert(np.zeros((40, 60), "uint8"), r=[1, 2], k=16, contrast=300, blur=0.5)
    >>> ds.image.sum(["y", "x"]).squeeze().values.round()
    array([4800., 1200.], dtype=float32)
    >>> ds.target_exact_width.squeeze().values
    array([4., 2.])
    """
    ds = as_swept(ds)
    in_metres = {"size": size, "delta_t": delta_t, "transmission": transmission}
    in_metres["counts_per_kelvin"] = counts_per_kelvin
    in_pixels = {"k": k, "contrast": contrast, "blur": blur}
    target = target_of(ds, camera, r, extinction, in_pixels, in_metres)
    _check(target, count, at is not None, label, seed)
    coords, chunks = new_dimensions(ds, [target.given[dim] for dim in target.given.dims])
    ds = ds.drop_vars(coords, errors="ignore")
    centres = random_places(ds, target.shape, count, seed) if at is None else given_places(ds, at)

    image = _image(ds, target, centres, chunks)
    stack = with_boxes(ds, centres, target.shape, label, at is not None, chunks)
    if "target_digest" in stack.variables:
        coords["target_digest"] = _digest(stack, target, centres, f"{label} {count} {seed}")
    if "native_dtype" in ds.variables:
        kinds = ds.variables["native_dtype"]
        coords["native_dtype"] = kinds.copy(data=np.full(kinds.shape, image.dtype.name, object))
    return anchored(stack.assign(image=image).assign_coords(coords))


def _check(target: Target, count: int, is_placed: bool, label: str, seed: int) -> None:
    if not (isinstance(count, Integral) and 1 <= count <= MOST_TARGETS):
        raise ValueError(f"count must be a whole number from 1 to {MOST_TARGETS:,}; got {count!r}")
    if is_placed and count != 1:
        raise ValueError("give either count or at, which takes a list of y and of x")
    if not (isinstance(label, str) and label):
        raise ValueError(f"label must be the name of a class; got {label!r}")
    if not isinstance(seed, Integral):
        raise ValueError(f"seed must be a whole number; got {seed!r}")
    if (longest := max(float(target.shape[side].max()) for side in ("height", "width"))) > LONGEST:
        raise ValueError(
            f"the target would be {longest:.4g} pixels a side, over the limit of {LONGEST}; give "
            "a longer r, which with a camera is in metres"
        )


def _digest(ds: xr.Dataset, target: Target, centres: xr.Variable, drawn: str) -> xr.Variable:
    """Each frame's checksum of its labels, changed by all that decides the new ones."""
    digest = ds.variables["target_digest"]
    total = digest.astype("u8") + pd.util.hash_array(np.array([drawn], object))[0]
    parts = [each.variable for each in target.shape.values()]
    for part in parts if centres.chunks else [*parts, centres]:
        hashes = pd.util.hash_array(part.values.ravel()).reshape(part.shape)
        total = 3 * total + part.copy(data=hashes).sum({*part.dims} - {*FRAME_DIMS})
    return digest.copy(data=total.transpose(*digest.dims).values.view("i8"))


def _image(ds: xr.Dataset, target: Target, centres: xr.Variable, chunks: Chunks) -> xr.Variable:
    given = {name: values.variable for name, values in target.shape.items()}
    given |= {"contrast": target.contrast.variable, "centres": centres, "image": ds.image.variable}
    given |= {dim: ds.variables[f"opened_{dim}"] for dim in PIXEL_DIMS}
    given |= {"rows": ds.height.variable, "columns": ds.width.variable}
    given |= {"guard": ds.variables["guard"]} if "guard" in ds.variables else {}
    dtype = np.result_type(ds.image.dtype, np.float32).name
    plane = Output({dim: ds.sizes[dim] for dim in PIXEL_DIMS}, dtype, ds.image.attrs)
    return map_places(_with_targets, given, chunks, plane)


def _with_targets(
    image: Floats,
    centres: Floats,
    contrast: float,
    y: Floats,
    x: Floats,
    rows: int,
    columns: int,
    guard: bool = True,
    **shape: float,
) -> Floats:
    """`y` and `x` are the pixels' positions, and from `rows` and `columns` on they are padding."""
    image, target = image.astype(np.result_type(image.dtype, np.float32)), Rectangle(**shape)
    down, across = target.reach(halo=True)
    centres = centres[~np.isnan(centres).any(axis=1)]
    pixels = np.rint(centres)
    patches = target.images((centres - pixels).round(9), (down, across))
    for (row, column), patch in zip(pixels.tolist(), patches, strict=True):
        (i, from_i), (j, from_j) = _lit(y, rows, row, down), _lit(x, columns, column, across)
        image[i[:, None], j] += contrast * patch[from_i[:, None], from_j]
    return image


def _lit(positions: Floats, end: int, middle: float, reach: int) -> tuple[Indices, Indices]:
    """Along one axis, the frame's pixels that a patch covers, and which of its own they are."""
    (lit,) = ((abs(positions - middle) <= reach) & (positions < end)).nonzero()
    return lit, (positions[lit] - (middle - reach)).astype(np.intp)
