"""From a designer's terms to those of the ROC, and back."""

import numpy as np

from .elementwise import elementwise
from .quantities import Numbers


@elementwise("k")
def k_from_optics(target_size: Numbers, pixel_pitch: Numbers, focal_length: Numbers) -> Numbers:
    """The pixels that a target covers at unit range: (target_size·focal_length/pixel_pitch)².

    `target_size` is the square root of its area, in the unit of range. `pixel_pitch` and
    `focal_length` share any one unit.

    Examples
    --------
    >>> from atrxr import roc
    >>> k = roc.k_from_optics(target_size=3, pixel_pitch=15e-6, focal_length=0.1)
    >>> print(f"{k / 5000**2:.0f} pixels at 5 km")
    16 pixels at 5 km
    """
    return (target_size * focal_length / pixel_pitch) ** 2


@elementwise("contrast")
def faded_contrast(contrast0: Numbers, r: Numbers, extinction: Numbers) -> Numbers:
    """The contrast left at range `r` of `contrast0` at zero range: contrast0·exp(−extinction·r).

    Examples
    --------
    >>> from atrxr import roc
    >>> roc.faded_contrast(4, r=[1, 5, 10], extinction=0.1).values.round(2)
    array([3.62, 2.43, 1.47])
    """
    return contrast0 * np.exp(-extinction * r)


@elementwise("alarms")
def false_alarms_per_frame(p_f: Numbers, positions: Numbers) -> Numbers:
    """The expected false alarms among a frame's `positions`, before neighbours are merged.

    Examples
    --------
    >>> from atrxr import roc
    >>> print(f"{roc.false_alarms_per_frame(1e-6, positions=640 * 512):.2f}")
    0.33
    """
    return p_f * positions


@elementwise("alarms")
def false_alarms_per_hour(p_f: Numbers, positions: Numbers, frame_rate: Numbers) -> Numbers:
    """The expected false alarms in an hour at `frame_rate` frames a second.

    Examples
    --------
    >>> from atrxr import roc
    >>> print(f"{roc.false_alarms_per_hour(1e-9, positions=640 * 512, frame_rate=30):.0f}")
    35
    """
    return p_f * positions * frame_rate * 3600


@elementwise("p_f")
def p_f_for_alarms_per_frame(alarms: Numbers, positions: Numbers) -> Numbers:
    """The P_F that gives so many false `alarms` in a frame.

    Examples
    --------
    >>> from atrxr import roc
    >>> print(f"{roc.p_f_for_alarms_per_frame(1, positions=640 * 512):.1e}")
    3.1e-06
    """
    return _share(alarms, positions)


@elementwise("p_f")
def p_f_for_alarms_per_hour(alarms: Numbers, positions: Numbers, frame_rate: Numbers) -> Numbers:
    """The P_F that gives so many false `alarms` in an hour at `frame_rate` frames a second.

    Examples
    --------
    >>> from atrxr import roc
    >>> print(f"{roc.p_f_for_alarms_per_hour(1, positions=640 * 512, frame_rate=30):.1e}")
    2.8e-11
    """
    return _share(alarms, positions * frame_rate * 3600)


def _share(alarms: Numbers, decisions: Numbers) -> Numbers:
    if np.any(alarms >= decisions):
        raise ValueError("alarms must be fewer than the positions searched in that time")
    return alarms / decisions
