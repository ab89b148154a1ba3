"""A frame as registration sees it: small, band-passed, without stripes, and of even contrast."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..core.frame import Frame, feature

Picture = NDArray[np.float32]
WINDOW = 11  # the side of the patch around a corner, in a view's pixels
CORNERS = 100
MOST_PIXELS = 40_000
SMOOTHING, SURROUND = 0.9, 9
STRONG = 4  # a corner's weaker gradient, over that of noise alone
STRIPED = 3  # how much more the halves of the rows share than differ; 1 by chance
LETTERING = 100  # the fewest pixels
ROUNDING = 0.4  # the least noise of whole counts, which compression hides
LEVELS = 36  # gray levels of `texture` for the local mean contrast
PARTITIONED = 256  # from this half of a row on, that is quicker than sorting
CHECKER = np.outer([1, -2, 1], [1, -2, 1]).astype("f4") / 6  # blind to stripes and slopes


@dataclass(frozen=True)
class View:
    """Pixel (y, x) of a view is pixel (y, x) × `shrink` of its frame."""

    shrink: int
    smooth: Picture
    """The counts."""
    band: Picture
    """Their detail, in units of its noise, and 0 where there is no data."""
    grain: Picture
    """A sample of what differs from pixel to pixel, likewise."""
    is_known: NDArray[np.bool_] | None
    """Where there is data, unless that is everywhere."""
    features: dict[Hashable, object] = field(default_factory=dict, repr=False)

    @property
    @feature
    def texture(self) -> NDArray[np.uint8]:
        """What is tracked. It depends on neither gain nor offset."""
        even = self.band / (cv2.blur(np.abs(self.band), (WINDOW, WINDOW)) + 1)
        return cv2.addWeighted(even, LEVELS, even, 0, 128, dtype=cv2.CV_8U)

    @property
    @feature
    def corners(self) -> NDArray[np.float32]:
        """Their x and y, spread over the view."""
        usable = np.zeros(self.band.shape, "u1")
        usable[WINDOW // 2 + 1 : -WINDOW // 2, WINDOW // 2 + 1 : -WINDOW // 2] = 1
        if self.is_known is not None:
            usable &= cv2.erode(self.is_known.view("u1"), np.ones((WINDOW, WINDOW), "u1"))
        mask = opencv_mask(usable)
        gap = max(3.0, 0.65 * (self.band.size / CORNERS) ** 0.5)
        found = cv2.goodFeaturesToTrack(self.texture, CORNERS, 0.01, gap, mask=mask, blockSize=7)
        return np.empty((0, 2), "f4") if found is None else found.reshape(-1, 2)

    @property
    @feature
    def contrast(self) -> NDArray[np.float32]:
        """The texture's mean deviation around each corner."""
        deviations = cv2.absdiff(self.texture, np.full_like(self.texture, 128))
        return self._at_corners(cv2.blur(deviations, (WINDOW, WINDOW)))

    @property
    @feature
    def strength(self) -> NDArray[np.float32]:
        """Each corner's weaker gradient over that of noise, which includes a fixed pattern."""
        in_band, in_gradient = _noise_gains(self.shrink)
        return self._at_corners(_weaker_gradient(self.band)) * np.float32(in_band / in_gradient)

    def _at_corners(self, image: NDArray[np.number]) -> NDArray[np.float32]:
        x, y = self.corners.astype(int).T
        return image[y, x].astype("f4")


@feature
def counts(frame: Frame) -> Picture:
    return np.ascontiguousarray(frame.filled, "f4")


@feature
def is_flat(frame: Frame) -> bool:
    """Whether all pixels are the same."""
    return bool(counts(frame).min() == counts(frame).max())


@feature
def noise(frame: Frame) -> float:
    """The deviation of what differs from pixel to pixel, whether it changes with time or not."""
    least = ROUNDING if frame.image.dtype.kind in "iu" else 1e-3 * float(np.ptp(counts(frame)))
    grain = _grain(frame) if frame.mask is None else _grain(frame)[frame.mask[::3, ::3].ravel()]
    return max(deviation(grain) if grain.size else 0, least, 1e-30)


@feature
def _grain(frame: Frame) -> Picture:
    return cv2.filter2D(counts(frame), -1, CHECKER)[::3, ::3].ravel()


@feature
def view(frame: Frame, coarser: int = 0) -> View:
    """The view of a frame that is not blank. Each step `coarser` halves it; −1 doubles it."""
    halvings = int(min(frame.image.shape) >= 96)
    while frame.image.size > MOST_PIXELS * 4**halvings:
        halvings += 1
    halvings += coarser
    smooth = _smoothed(_without_ink(counts(frame)), halvings)
    in_band, _ = _noise_gains(2**halvings)
    band = _band(smooth) / np.float32(noise(frame) * in_band)
    _take_stripes_from(band.T)
    _take_stripes_from(band)
    is_known = None
    if frame.mask is not None:
        is_known = _smoothed(frame.mask.astype("f4"), halvings) > 0.7
        band *= is_known
    return View(2**halvings, smooth, band, _grain(frame) / np.float32(noise(frame)), is_known)


def opencv_mask(mask: NDArray[np.bool_ | np.uint8]) -> NDArray[np.uint8]:
    """A copy with room behind it: OpenCV's norm and corners read past the end of a mask."""
    roomy = np.zeros(mask.size + 64, "u1")[: mask.size].reshape(mask.shape)
    roomy[:] = mask
    return roomy


def middle(values: NDArray[np.floating]) -> NDArray[np.floating]:
    """The upper median along the last axis, at a fraction of the cost of NumPy's."""
    ordered, half = values.copy(), values.shape[-1] // 2
    if half > PARTITIONED:
        ordered.partition(half)
    else:
        ordered.sort()
    return ordered[..., half]


def deviation(values: NDArray[np.floating]) -> float:
    """The standard deviation of values about 0, whatever their outliers."""
    return 1.48 * float(middle(np.abs(values)))


@cache
def white_band(shrink: int) -> Picture:
    """The band of white noise of deviation 1."""
    white = np.random.default_rng(0).standard_normal((min(256 * shrink, 1024),) * 2, "f4")
    return _band(_smoothed(white, shrink.bit_length() - 1))


def _without_ink(image: Picture) -> Picture:
    """Without the thin, white strokes that burnt-in text is made of."""
    lowest, highest, *_ = cv2.minMaxLoc(image)
    is_top = image > highest - (highest - lowest) / 10
    if np.count_nonzero(is_top) < LETTERING:
        return image
    beneath = cv2.morphologyEx(image, cv2.MORPH_OPEN, np.ones((5, 5), "u1"))
    is_ink = is_top & (image - beneath > (highest - lowest) / 8)
    return cv2.copyTo(beneath, cv2.dilate(is_ink.view("u1"), np.ones((3, 3), "u1")), image.copy())


def _smoothed(image: Picture, halvings: int) -> Picture:
    for _ in range(halvings):
        image = cv2.pyrDown(image)
    return cv2.GaussianBlur(image, (5, 5), SMOOTHING)


def _band(smooth: Picture) -> Picture:
    return smooth - cv2.blur(smooth, (SURROUND, SURROUND))


def _take_stripes_from(band: Picture) -> None:
    """Each row's own offset, as far as the two halves of most rows agree that there is one."""
    left, right = (
        middle(half) for half in (band[:, : -(-band.shape[1] // 2)], band[:, band.shape[1] // 2 :])
    )
    shared, own = deviation(left + right) ** 2, deviation(left - right) ** 2
    if (share := min(shared / (own + 1e-12) - STRIPED, 1)) > 0:
        band -= middle(band)[:, None] * np.float32(share)


def _weaker_gradient(band: Picture) -> Picture:
    return np.sqrt(np.maximum(cv2.cornerMinEigenVal(band, 7), 0))


@cache
def _noise_gains(shrink: int) -> tuple[float, float]:
    """What white noise of deviation 1 gives in the band, and as the weaker gradient."""
    band = white_band(shrink)
    return float(band.std()), float(_weaker_gradient(band).mean())
