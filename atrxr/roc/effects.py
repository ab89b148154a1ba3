"""What rotation, shadow and defocus do to a detector that was built without them."""

import math
from functools import partial
from typing import Required, TypedDict, Unpack

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import ndimage

from ..core.types import Quantity
from . import normal, pixels
from .arguments import labelled
from .linear import operating_point
from .optics import blur_reach, blurred_feature, blurred_pixels
from .pixels import PLANE, plane
from .quantities import Floats, Numbers


class Options(TypedDict, total=False):
    """The arguments of `chain` beside the three effects."""

    sigma: Required[Quantity]
    p_f: Required[Quantity]
    fraction: Quantity | None
    mask: ArrayLike | None
    clutter: Quantity
    background: Quantity
    recalibrate: bool
    redesign: bool


def chain(
    feature: ArrayLike,
    *,
    sigma: Quantity,
    p_f: Quantity,
    angle: Quantity = 0,
    transmission: Quantity = 1,
    fraction: Quantity | None = None,
    mask: ArrayLike | None = None,
    blur: Quantity = 0,
    clutter: Quantity = 0,
    background: Quantity = 0,
    recalibrate: bool = True,
    redesign: bool = False,
) -> xr.Dataset:
    """The ROC of a feature's matched filter, once it is rotated, shadowed and then defocused.

    Every number can be swept.

    Parameters
    ----------
    feature
        Its contrast with the background over (y, x), and so also the detector's template.
    sigma
        White sensor noise, which no effect changes.
    p_f
        The probability of a false alarm.
    angle
        Rotation about the centre of the window, in degrees counterclockwise.
    transmission
        The share of light that passes in the shadow, which dims the background too.
    fraction, mask
        Where the shadow lies; by default everywhere. Either it comes from the left and covers this
        `fraction` of the feature's squared contrast, or `mask` is each pixel's cover, 0 to 1.
    blur
        The standard deviation of a Gaussian point-spread function, in pixels. The blurred light is
        integrated over each pixel.
    clutter, background
        The standard deviation of white variation in the scene, and the scene's level.
    recalibrate
        Set the threshold anew to meet `p_f`. Otherwise keep the design threshold, so P_F drifts.
    redesign
        Take the feature as it arrives for the template.

    Returns
    -------
    xarray.Dataset
        `p_d`, `log_p_miss`, the actual `false_alarm_rate`, `auc` and `deflection`.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr import roc
    >>> bar = np.ones((2, 8))
    >>> result = roc.chain(bar, angle=[0, 30], transmission=0.8, blur=1, sigma=0.5, p_f=1e-3)
    >>> result.p_d.values.round(2)
    array([0.66, 0.37])
    """
    if fraction is not None and mask is not None:
        raise ValueError("give the shadow as either fraction or mask; got both")
    planes = {"feature": plane("feature", feature)}
    planes["mask"] = xr.ones_like(planes["feature"]) if mask is None else plane("mask", mask)
    shapes = {"angle": angle, "transmission": transmission, "blur": blur}
    shapes["fraction"] = 1 if fraction is None else fraction
    given = labelled(planes, **shapes, sigma=sigma, clutter=clutter, background=background, p_f=p_f)
    arguments = [(given[name], PLANE) for name in planes] + [(given[name], []) for name in shapes]
    shift, norm, scene_norm, drift = pixels.apply(
        partial(_moments, redesign), arguments, [[]] * 4, vectorize=True
    )
    noise = np.hypot(given["sigma"] * norm, given["clutter"] * scene_norm)
    eta = normal.q_inverse(given["p_f"])
    if not recalibrate:
        designed = eta * norm * np.hypot(given["sigma"], given["clutter"])
        eta = (designed - given["background"] * drift) / noise.where(noise > 0)
    else:
        eta = eta.broadcast_like(given["background"])
    return operating_point(eta, shift, noise, noise)


def defocus(
    feature: ArrayLike,
    blur: Quantity,
    *,
    angle: Quantity = 0,
    transmission: Quantity = 1,
    **options: Unpack[Options],
) -> xr.Dataset:
    """The ROC under a Gaussian `blur`, in pixels. `options` are those of `chain`.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr import roc
    >>> roc.defocus(np.ones((3, 3)), blur=[0, 0.5, 1], sigma=0.5, p_f=1e-3).p_d.values.round(2)
    array([1.  , 0.92, 0.56])
    """
    return chain(feature, angle=angle, transmission=transmission, blur=blur, **options)


def rotation(
    feature: ArrayLike,
    angle: Quantity,
    *,
    transmission: Quantity = 1,
    blur: Quantity = 0,
    **options: Unpack[Options],
) -> xr.Dataset:
    """The ROC of a feature turned by `angle` degrees. `options` are those of `chain`.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr import roc
    >>> roc.rotation(np.ones((2, 8)), angle=[0, 90], sigma=1, p_f=1e-3).deflection.values.round(2)
    array([4., 1.])
    """
    return chain(feature, angle=angle, transmission=transmission, blur=blur, **options)


def shadow(
    feature: ArrayLike,
    transmission: Quantity,
    *,
    angle: Quantity = 0,
    blur: Quantity = 0,
    **options: Unpack[Options],
) -> xr.Dataset:
    """The ROC of a feature in a shadow of this `transmission`. `options` are those of `chain`.

    Examples
    --------
    >>> import numpy as np
    >>> from atrxr import roc
    >>> half = roc.shadow(np.ones((4, 4)), [1, 0.5, 0], fraction=0.5, sigma=1, p_f=1e-3)
    >>> half.deflection.values
    array([4., 3., 2.])
    """
    return chain(feature, angle=angle, transmission=transmission, blur=blur, **options)


def _moments(
    redesign: bool,
    feature: Floats,
    mask: Floats,
    angle: float,
    transmission: float,
    blur: float,
    fraction: float,
) -> tuple[float | np.floating, ...]:
    """The filter's response to the feature, its gain for sensor noise and for the scene's, and the
    change in its response to a level scene."""
    if np.isnan(feature.sum() + mask.sum() + angle + transmission + blur + fraction):
        return (math.nan,) * 4
    corner = math.hypot(*feature.shape) if angle else 0
    spread = 2 * blur_reach(blur)  # the blur of a redesigned template, blurred again
    margins = [(max(0, math.ceil((corner - size) / 2)) + spread,) * 2 for size in feature.shape]
    template = np.pad(feature, margins)
    light = 1 - (1 - transmission) * np.pad(mask, margins, "edge") * _cover(template, fraction)
    turned = template
    if angle:
        turned = ndimage.rotate(template, angle, reshape=False, order=5, mode="grid-constant")
    arriving = blurred_feature(light * turned, blur)
    weights = arriving if redesign else template
    on_scene = light * blurred_pixels(weights, blur)  # the same filter, moved before the optics
    gains = np.linalg.norm(weights), np.linalg.norm(on_scene)
    return np.vdot(weights, arriving), *gains, on_scene.sum() - weights.sum()


def _cover(feature: Floats, fraction: float) -> Numbers:
    """How much of each column lies left of an edge that cuts off this share of the energy."""
    if fraction == 1:
        return 1
    energy = np.sum(feature**2, axis=0)
    left = fraction * energy.sum() - (np.cumsum(energy) - energy)
    return np.divide(np.clip(left, 0, energy), energy, out=1.0 * (left > 0), where=energy > 0)
