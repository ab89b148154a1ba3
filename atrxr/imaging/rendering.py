"""`render`: what a camera records of an empty scene."""

from numbers import Integral

import dask.array as da
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from ..core import kelvin
from ..core.blocks import CHUNK_PIXELS
from ..io.stack import open_stack
from ..roc.arguments import checked
from ..roc.quantities import Domain
from .camera import Camera, check_camera
from .degrading import degrade

KELVIN = Domain("in kelvin, from 0 to 5000", 0, 5000)


def render(
    camera: Camera, frames: int = 1, *, background: ArrayLike = 293.15, seed: int = 0
) -> xr.Dataset:
    """Make frames of a background with a camera's noise, into which `insert` can put targets.

    Parameters
    ----------
    camera
        It gives the frames' shape, their times, and white noise of `netd`, which may be swept.
    frames, seed
        How many frames, and the seed of their noise.
    background
        In kelvin: a number, or an image of the camera's shape, which is not blurred further.

    Returns
    -------
    xarray.Dataset
        A lazy stack in kelvin.

    Examples
    --------
    >>> from atrxr import imaging
    >>> camera = imaging.Camera(shape=(128, 160), pitch=12e-6, focal_length=0.025, f_number=1.0,
    ...                         wavelength=10e-6, netd=0.04)
    >>> empty = imaging.render(camera, 2)
    >>> round(float(empty.image.std()), 3)
    0.04
    >>> ds = imaging.insert(empty, camera, size=0.3, delta_t=5, r=[500, 1000])
    >>> ds.target_exact_width.isel(sensor=0, frame=0, target=0).values.round(3)
    array([1.25 , 0.625])
    """
    check_camera(camera)
    if not (isinstance(frames, Integral) and frames > 0):
        raise ValueError(f"frames must be a whole number from 1; got {frames!r}")
    scene = checked("background", np.asarray(background), KELVIN).astype(np.float32)
    if scene.shape not in ((), camera.shape):
        raise ValueError(
            f"background must be a number, or an image of the camera's shape {camera.shape}; "
            f"got {scene.shape}"
        )
    step = max(CHUNK_PIXELS // (4 * camera.shape[0] * camera.shape[1]), 1)
    plane = da.from_array(np.broadcast_to(scene, camera.shape), -1)
    still = da.broadcast_to(plane, (frames, *camera.shape), (step, *camera.shape))
    given = camera.parameters()
    stack = open_stack(still, dims=("frame", "y", "x"), gray_range=kelvin.RANGE, keep_defects=True)
    stack = degrade(stack, sigma=given["netd"], seed=seed)
    stack.image.attrs.update(long_name="temperature", units="K")
    if "frame_rate" in given and not given["frame_rate"].ndim:
        times = stack.source_frame.values / float(given["frame_rate"])
        stack = stack.assign_coords(time=stack.time.variable.copy(data=times))
    return stack
