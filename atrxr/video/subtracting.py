"""`residual`: a stack's frames less their background."""

from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from ..core.blocks import map_frames, place_chunks
from ..core.dims import PIXEL_DIMS
from ..core.frame import Frame
from ..core.types import Source
from ..core.unpacking import Output
from ..io.anchors import anchored
from ..io.notes import derived
from ..io.swept import as_swept
from .background import less_background
from .footage import Clip, check_frames, is_nth, long_clips
from .steps import CLIP
from .views import Picture

LAG = 8
BLOCK_PIXELS = 2**25
WANTED = "is_wanted"
ABOUT = {"long_name": "counts less their background, brighter is higher", "units": "1"}
KEPT = {"long_name": "defective pixels were taken out before the subtraction", "units": "1"}


def residual(ds: Source, *, clip: Clip = None, lag: int = LAG, every: int = 1) -> xr.Dataset:
    """The frames less their background, as a lazy stack with the same labels.

    The background is the median of the frames `lag` and twice `lag` before and after, registered
    to the frame and brought to its gain and offset. What moves against the scene is left.

    Parameters
    ----------
    ds : stack, or any source of `open_stack`
    clip : str or DataArray, optional
        As for `motion`.
    lag : int
        The frames in which a target moves by more than its own size.
    every : int
        Give only the frames that `every` selects, each with its true neighbours. This is faster
        than selecting them afterwards.

    Returns
    -------
    xarray.Dataset
        `image` is float32, in counts about 0, and `gray_range` stays. It is NaN where no neighbour
        covers a pixel, in a blank frame, and in a clip or shot of no more than `lag` frames.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.ndimage import gaussian_filter
    >>> from atrxr import video
    >>> ground = 1000 * gaussian_filter(np.random.default_rng(0).random((128, 200)), 2)
    >>> pan = np.stack([ground[:, left : left + 160] for left in range(20)])
    >>> pan[10, 60:63, 80:83] += 50  # half the range of the ground
    >>> rest = video.residual(pan).image[0, 10]
    >>> int((abs(rest) > 25).sum())
    9
    """
    stack = as_swept(ds)
    return residual_at(stack, np.flatnonzero(is_nth(stack, every, clip)), clip, lag)


def residual_at(
    stack: xr.Dataset, frames: NDArray[np.intp], clip: Clip = None, lag: int = LAG
) -> xr.Dataset:
    """The residual at these ascending places along `frame`. It reads them and their neighbours."""
    check_frames("lag", lag)
    stack = as_swept(stack)
    clips = long_clips(stack, clip, lag + 1)
    wanted = xr.DataArray(np.isin(np.arange(stack.sizes["frame"]), frames), dims="frame")
    if not (needed := _near(clips.values, frames, 2 * lag)).all():
        stack, clips, wanted = stack.isel(frame=needed), clips[:, needed], wanted[needed]
    output = Output({dim: stack.sizes[dim] for dim in PIXEL_DIMS}, "float32", ABOUT)
    inputs = {CLIP: clips, WANTED: wanted}
    blocks = _in_long_blocks(stack, 2 * lag)
    rest = map_frames(blocks, partial(_residual, lag), {"image": output}, inputs, 2 * lag)
    types = np.full(stack.sizes["sensor"], np.dtype("float32").name, object)
    stack = stack.assign_coords(native_dtype=("sensor", types, stack.native_dtype.attrs))
    # On a flat background a point target would pass for a hot pixel.
    less = anchored(stack.assign(image=rest.image.variable, keep_defects=((), True, KEPT)))
    stack = derived(less, stack, residual=True, clip=clip, lag=lag)
    return stack if wanted.all() else stack.isel(frame=wanted.values)


def _in_long_blocks(stack: xr.Dataset, reach: int) -> xr.Dataset:
    """Each block registers the frames that it borrows anew, so those should be few."""
    image = stack.image.variable
    own = max(place_chunks(stack)["frame"])
    wanted = min(8 * reach, BLOCK_PIXELS // (image.sizes["y"] * image.sizes["x"]))
    if wanted < 2 * own:
        return stack
    return stack.assign(image=image.chunk({"frame": wanted // own * own}))


def _near(clips: NDArray[np.intp], frames: NDArray[np.intp], reach: int) -> NDArray[np.bool_]:
    """Whether each frame is within reach of one of these, and in its clip in any sensor."""
    is_near = np.zeros(clips.shape[1], bool)
    for offset in range(-reach, reach + 1):
        others = (frames + offset).clip(0, is_near.size - 1)
        is_near[others[(clips[:, others] == clips[:, frames]).any(axis=0)]] = True
    return is_near


def _residual(lag: int, frame: Frame) -> dict[str, Picture]:
    rest = less_background(frame, lag) if frame.inputs[WANTED] else None
    return {} if rest is None else {"image": rest}
