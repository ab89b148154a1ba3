"""Targets, and the target-sized probes that they are compared with, as shapes for the kernels."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..core.frame import Frame, feature
from ..core.targets import has_ignored, on_ignored, outlines, void
from ..kernels.survey.outlines import members
from ..kernels.survey.probes import starts, window_sums
from ..kernels.survey.zones import BOX, OWN, Moments, Shapes, draw, moments, rectangles
from .pixels import Floats, ratio, sum_3x3, values

Size = tuple[int, int]
TIE = 1e-9  # values this near, relatively, count as equal


@feature
def shapes(frame: Frame) -> Shapes:
    return draw(outlines(frame).boxes, outlines(frame).masks)


@feature
def target_pixels(frame: Frame) -> tuple[NDArray[np.int64], ...]:
    """For each pixel of each target: the target's number, and the pixel's flat index."""
    return members(outlines(frame), frame.image.shape[1])


@feature
def on_target(frame: Frame) -> NDArray[np.bool_]:
    union = np.zeros(frame.image.shape, bool)
    if outlines(frame).slots.size:
        union.ravel()[target_pixels(frame)[1]] = True
    return union


@feature
def on_label(frame: Frame) -> NDArray[np.bool_]:
    """The pixels of targets and of ignored labels.

    Where a mask's void touches a target it is left out, or no target would have a halo.
    """
    if not has_ignored(frame):
        return on_target(frame)
    others, undecided = on_ignored(frame), void(frame)
    if undecided is not None:
        others &= ~(undecided & (sum_3x3(on_target(frame)) > 0))
    return on_target(frame) | others


@feature
def background(frame: Frame) -> NDArray[np.bool_]:
    """The valid pixels that are in no label."""
    return frame.valid & ~on_label(frame)


def describe(frame: Frame, where: Shapes, zone: int, plane: Floats | None = None) -> Moments:
    """The frame's values, or a plane's, in a zone. Around a shape, only background counts."""
    used = frame.valid if zone & (OWN | BOX) else background(frame)
    return moments(values(frame) if plane is None else plane, used, where, zone)


@feature
def target_moments(frame: Frame, zone: int) -> Moments:
    return describe(frame, shapes(frame), zone)


@feature
def backdrop(frame: Frame) -> Floats:
    """The values, with NaN on all but the background."""
    return np.where(on_label(frame), np.nan, values(frame))


@feature
def is_probe(frame: Frame, size: Size) -> NDArray[np.bool_]:
    """Of the windows of one size, half a size apart, those off all labels and mostly on data."""
    area, known = size[0] * size[1], window_sums(backdrop(frame), size)[1]
    if frame.mask is None:
        return known == area
    return (2 * known > area) & (window_sums(_labelled(frame), size)[0] == 0)


@feature
def _labelled(frame: Frame) -> Floats:
    return on_label(frame).astype(float)


def probes(frame: Frame, size: Size) -> Shapes:
    tops, lefts = map(starts, frame.image.shape, size)
    rows, columns = np.nonzero(is_probe(frame, size))
    return rectangles(tops[rows], lefts[columns], size)


def probe_sums(frame: Frame, size: Size, plane: Floats, margin: int = 0) -> list[Floats]:
    """The sum and the count of a plane's values in each probe, grown by `margin`."""
    return [each[is_probe(frame, size)] for each in window_sums(plane, size, margin)]


@feature
def by_size(frame: Frame) -> dict[Size, list[int]]:
    """The numbers of the targets whose boxes have each height and width."""
    groups: dict[Size, list[int]] = {}
    for i, (height, width) in enumerate(outlines(frame).boxes[:, 2:].tolist()):
        groups.setdefault((height, width), []).append(i)
    return groups


@feature
def _boxes(frame: Frame) -> Shapes:
    return draw(outlines(frame).boxes)


def count_below(ascending: Floats, limits: Floats) -> NDArray[np.intp]:
    return np.searchsorted(ascending, limits - TIE * abs(limits))


def prominence(
    frame: Frame,
    measure: Callable[[Frame, Shapes], Floats],
    of_probes: Callable[[Frame, Size], Floats] | None = None,
) -> Floats:
    """For each target, the fraction of the probes that `measure` less than its box does.

    `of_probes` is a quicker way to measure all probes of a size.
    """
    result = np.empty_like(own := measure(frame, _boxes(frame)))
    for size, alike in by_size(frame).items():
        samples = of_probes(frame, size) if of_probes else measure(frame, probes(frame, size))
        samples = np.sort(samples[~np.isnan(samples)])
        result[alike] = ratio(count_below(samples, own[alike]), samples.size)
    return np.where(np.isnan(own), np.nan, result)


def gtp(frame: Frame, function: Callable[[Floats], float], plane: Floats | None = None) -> Floats:
    """The global target prominence of any feature, for use in a metric with a `target` dimension.

    Parameters
    ----------
    frame
        The frame that the metric was given.
    function
        The feature: a number from the 2-D pixels of a window, in which NaN is no data.
    plane
        An array of the frame's shape to cut the windows from, in place of its gray values.

    Returns
    -------
    numpy.ndarray
        For each target, the fraction of its probes whose feature is below that of its box.

    Examples
    --------
    >>> import numpy as np
    >>> import atrxr
    >>> @atrxr.metric("prominence of the peak", dims=("target",), higher_is="easier")
    ... def gtp_peak(frame):
    ...     return atrxr.metrics.gtp(frame, np.nanmax)
    >>> made = atrxr.demo.scene(frames=1)
    >>> stack = atrxr.open_stack(made.images["lwir"], targets=made.masks)
    >>> atrxr.score(stack, "gtp_peak").gtp_peak.values.ravel()[:2].tolist()
    [1.0, 1.0]
    """
    image = values(frame) if plane is None else plane
    image = image if frame.mask is None else np.where(frame.valid, image, np.nan)

    def measure(_: Frame, where: Shapes) -> Floats:
        windows = (image[y : y + h, x : x + w] for y, x, h, w, _ in where.boxes.tolist())
        return np.fromiter(map(function, windows), float)

    return prominence(frame, measure)
