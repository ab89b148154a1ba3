"""From a FLIR camera's counts to the temperature of what it looks at.

The camera's signal for a black body is R1/(R2·(exp(B/T) − F)), and its counts are that less O. What
arrives is the object's emission and its reflection, dimmed by air, a window half way and air again,
each of which emits as much as it absorbs.
"""

import struct
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from ..model import UNCALIBRATED, Array

FIELDS = "32x 8f 16x I 4x 3f 12x 5f 644x i f"  # of a camera record
COUNTS = 0, 1, 2  # the kinds of pixel value that are a signal, and not such as a map of gains
VAPOUR = 6.8455e-7, -2.7816e-4, 6.939e-2, 1.5587  # log of saturated air's water, by powers of °C


class Calibration(NamedTuple):
    """A frame's constants, in the order of its camera record. Units are metres and kelvin."""

    emissivity: float
    distance: float
    reflected: float
    air: float
    window: float
    window_transmission: float
    air_transmission: float  # cameras write 0 or 1 where it is to follow from the distance
    humidity: float  # a fraction, or per cent
    kind: int
    r1: float
    b: float
    f: float
    alpha1: float
    alpha2: float
    beta1: float
    beta2: float
    x: float
    o: int
    r2: float

    @classmethod
    def of(cls, record: bytes, order: str) -> Self:
        if len(record) < struct.calcsize(order + FIELDS):
            raise ValueError(UNCALIBRATED)
        return cls._make(struct.unpack_from(order + FIELDS, record))

    def signal(self, kelvin: float) -> float:
        return self.r1 / (self.r2 * (np.exp(np.divide(self.b, kelvin)) - self.f))

    def half_path(self) -> float:
        """Return the air's transmission on either side of the window."""
        if 0 < self.air_transmission < 1:
            return self.air_transmission**0.5
        humidity = self.humidity / 100 if self.humidity > 1 else self.humidity
        water = np.sqrt(humidity * np.exp(np.polyval(VAPOUR, self.air - 273.15)))
        path = np.sqrt(self.distance / 2)
        first = np.exp(-path * (self.alpha1 + self.beta1 * water))
        second = np.exp(-path * (self.alpha2 + self.beta2 * water))
        return self.x * first + (1 - self.x) * second


@lru_cache(maxsize=1024)
@np.errstate(all="ignore")
def response(camera: Calibration) -> tuple[float, float]:
    """Return the gain and offset from an object's black-body signal to counts."""
    if camera.kind not in COUNTS or not (camera.r1 > 0 and camera.r2 > 0 and camera.b > 0):
        raise ValueError(UNCALIBRATED)
    air = camera.half_path()
    layers = (
        ("emissivity", camera.emissivity, camera.reflected),
        ("air's transmission", air, camera.air),
        ("window's transmission", camera.window_transmission, camera.window),
        ("air's transmission", air, camera.air),
    )
    gain, stray = 1.0, 0.0
    for name, share, kelvin in layers:
        own = (1 - share) * camera.signal(kelvin) if share != 1 else 0
        if not (0 < share < np.inf and kelvin >= 0 and np.isfinite(own)):
            raise ValueError(
                f"its {name} of {share:g}, at {kelvin:g} K, gives no temperatures; "
                "correct the file's settings, or leave out temperature=True"
            )
        gain, stray = gain * share, stray * share + own
    return gain, stray - camera.o


def kelvin(counts: Array, camera: Calibration) -> Array:
    """Return float32 temperatures, with NaN for counts that no temperature would give."""
    return _table(camera).take(counts, mode="wrap")  # which spares a check of each index


@lru_cache(maxsize=16)
@np.errstate(all="ignore")
def _table(camera: Calibration) -> Array:
    gain, offset = response(camera)
    signal = (np.arange(2**16) - offset) / gain
    ratio = camera.r1 / camera.r2 / signal + camera.f
    return np.where((signal > 0) & (ratio > 1), camera.b / np.log(ratio), np.nan).astype("f4")
