"""Every named quantity: what it is called in a result, and the values that it may take."""

import math
import sys
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating]
Numbers: TypeAlias = float | NDArray[Any]
"""A number, or a bare array of any real type."""
Values = TypeVar("Values", float, Floats, Numbers, xr.DataArray, xr.Variable)
"""For a formula that returns the kind that it is given."""
Name = TypeVar("Name", bound=Hashable)


class Domain(NamedTuple):
    """The values from `low` to `high`, both included, and the words for them."""

    text: str
    low: float
    high: float = sys.float_info.max


FINITE = Domain("finite", -sys.float_info.max)
POSITIVE = Domain("positive and finite", math.ulp(0))
NOT_NEGATIVE = Domain("finite and not negative", 0)
PROBABILITY = Domain("a probability strictly between 0 and 1", math.ulp(0), math.nextafter(1, 0))
FRACTION = Domain("from 0 to 1", 0, 1)
NOISE = Domain("positive, or infinite for a dead pixel", math.ulp(0), math.inf)
BLUR = Domain("from 0 to 64", 0, 64)


class Meaning(NamedTuple):
    long_name: str
    domain: Domain = FINITE
    units: str = "1"


QUANTITIES = {
    "l": Meaning("detectability l", NOT_NEGATIVE),
    "n": Meaning("pixels on the feature n", POSITIVE, "pixels"),
    "r": Meaning("range r", POSITIVE, "range"),
    "k": Meaning("pixels at unit range k", POSITIVE, "pixels range^2"),
    "sigma": Meaning("noise σ", POSITIVE, "counts"),
    "sigma0": Meaning("noise of the background", POSITIVE, "counts"),
    "sigma1": Meaning("noise of the feature", POSITIVE, "counts"),
    "contrast": Meaning("contrast", FINITE, "counts"),
    "contrast0": Meaning("contrast at zero range", FINITE, "counts"),
    "gain": Meaning("gain", NOT_NEGATIVE),
    "p_f": Meaning("probability of false alarm", PROBABILITY),
    "p_d": Meaning("probability of detection", PROBABILITY),
    "log_p_miss": Meaning("natural log of the probability of a miss"),
    "auc": Meaning("area under the ROC"),
    "false_alarm_rate": Meaning("probability of false alarm at the threshold used"),
    "p_d_low": Meaning("lower confidence limit of p_d"),
    "p_d_high": Meaning("upper confidence limit of p_d"),
    "false_alarm_rate_low": Meaning("lower confidence limit of false_alarm_rate"),
    "false_alarm_rate_high": Meaning("upper confidence limit of false_alarm_rate"),
    "confidence": Meaning("confidence level", PROBABILITY),
    "threshold": Meaning("threshold on the detector's output"),
    "weights": Meaning("weight of each pixel"),
    "deflection": Meaning("mean response to the feature over the background's deviation"),
    "prior": Meaning("prior probability of the feature", PROBABILITY),
    "cost_false_alarm": Meaning("cost of a false alarm", POSITIVE),
    "cost_miss": Meaning("cost of a miss", POSITIVE),
    "extinction": Meaning("extinction coefficient", NOT_NEGATIVE, "1/range"),
    "target_size": Meaning("side of the target", POSITIVE, "range"),
    "pixel_pitch": Meaning("pixel pitch", POSITIVE, "length"),
    "focal_length": Meaning("focal length", POSITIVE, "length"),
    "positions": Meaning("positions searched per frame", POSITIVE),
    "frame_rate": Meaning("frame rate", POSITIVE, "1/s"),
    "alarms": Meaning("expected false alarms", POSITIVE),
    "blur": Meaning("standard deviation of the blur", BLUR, "pixels"),
    "angle": Meaning("rotation", FINITE, "degrees"),
    "transmission": Meaning("transmission of the shadow", FRACTION),
    "fraction": Meaning("share of the feature in shadow", FRACTION),
    "mask": Meaning("share of each pixel in shadow", FRACTION),
    "clutter": Meaning("standard deviation of the scene", NOT_NEGATIVE, "counts"),
    "background": Meaning("level of the background", FINITE, "counts"),
}


def attributes(name: str) -> dict[Hashable, str]:
    return {"long_name": QUANTITIES[name].long_name, "units": QUANTITIES[name].units}


def described(
    results: Mapping[Name, object], coords: Mapping[Any, object] | None = None
) -> xr.Dataset:
    """A Dataset in which each quantity has its long name and units. Inputs keep their own."""
    ds = xr.Dataset(results, coords).copy()
    for name in ds.variables.keys() & QUANTITIES.keys():
        variable = ds.variables[name]
        variable.attrs = attributes(str(name)) | ({} if name in results else variable.attrs)
    return ds
