"""`motion`: how the scene moves from each frame to the next."""

import numpy as np
import xarray as xr

from ..core.blocks import map_frames
from ..core.frame import Frame
from ..core.types import Source
from ..core.unpacking import Output
from ..io.swept import as_swept
from .footage import Clip, long_clips
from .registering import polish
from .steps import CLIP, in_clip, step
from .transforms import travel

ABOUT = {
    "shift_y": ("how far the scene's centre has moved down", "pixel"),
    "shift_x": ("how far the scene's centre has moved right", "pixel"),
    "rotation": ("how far the scene has turned anticlockwise", "degree"),
    "zoom": ("factor by which the scene has grown", "1"),
}


def motion(ds: Source, *, clip: Clip = None) -> xr.Dataset:
    """How the scene has moved since the previous frame, lazily.

    Parameters
    ----------
    ds : stack, or any source of `open_stack`
    clip : str or DataArray, optional
        A coordinate that tells clips apart, or "folder" for the stills of each folder. By default
        a clip is a file or an array.

    Returns
    -------
    xarray.Dataset
        Over (sensor, frame): `shift_y` and `shift_x`, the pixels by which the scene's centre has
        moved down and right; `rotation`, in degrees anticlockwise as displayed; and `zoom`, the
        factor by which it has grown. All are NaN on a clip's first frame, across a cut, and where
        there is nothing to register by.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy.ndimage import gaussian_filter
    >>> from atrxr import video
    >>> ground = gaussian_filter(np.random.default_rng(0).random((128, 200)), 2)
    >>> pan = np.stack([ground[:, left : left + 160] for left in (0, 3, 10)])
    >>> video.motion(pan).shift_x.values.round(1)
    array([[nan, -3., -7.]])
    """
    stack = as_swept(ds)
    outputs = {name: Output(attrs={"long_name": a, "units": b}) for name, (a, b) in ABOUT.items()}
    return map_frames(stack, _motion, outputs, {CLIP: long_clips(stack, clip, 2)}, reach=1)


def _motion(frame: Frame) -> dict[str, float]:
    previous = in_clip(frame, -1)
    transform = step(previous, frame).transform if previous else None
    if previous is None or transform is None:
        return {}
    transform = polish(previous, frame, transform)
    down, right = travel(transform, frame.image.shape)
    cosine, sine = transform[0, :2]
    rotation, zoom = np.degrees(np.arctan2(sine, cosine)), np.hypot(sine, cosine)
    return {"shift_y": down, "shift_x": right, "rotation": rotation, "zoom": zoom}
