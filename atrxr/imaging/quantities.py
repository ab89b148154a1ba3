"""The physical quantities: their names, their units, and the values that they can have.

The limits admit real extremes, and refuse the usual slips of a unit.
"""

import xarray as xr

from ..core.types import Quantity
from ..roc.arguments import aligned, swept
from ..roc.quantities import POSITIVE, QUANTITIES, Domain, Meaning

_PIXELS = Domain("in pixels, from 0 to 64", 0, 64)
_LENGTH = Domain("in metres, positive and finite", POSITIVE.low)
_SIDE = Domain("in metres, from 1e-6 to 1e5", 1e-6, 1e5)
_FRAMES = Domain("a whole number of frames, from 1 to 1000", 1, 1000)
GAIN = Domain("in counts per kelvin, above 0", POSITIVE.low)

PHYSICAL = {
    "pitch": Meaning(
        "pixel pitch", Domain("in metres, from 2e-7 to 1e-3 (12 µm is 12e-6)", 2e-7, 1e-3), "m"
    ),
    "focal_length": Meaning(
        "focal length", Domain("in metres, from 3e-4 to 200 (25 mm is 0.025)", 3e-4, 200), "m"
    ),
    "f_number": Meaning(
        "f-number", Domain("focal length over aperture, a ratio from 0.5 to 200", 0.5, 200)
    ),
    "wavelength": Meaning(
        "wavelength", Domain("in metres, from 1e-9 to 1e-3 (10 µm is 10e-6)", 1e-9, 1e-3), "m"
    ),
    "netd": Meaning("NETD", Domain("in kelvin, from 1e-6 to 3 (40 mK is 0.04)", 1e-6, 3), "K"),
    "frame_rate": Meaning("frame rate", Domain("in hertz, from 1e-6 to 1e7", 1e-6, 1e7), "Hz"),
    "blur": Meaning("standard deviation of the blur", _PIXELS, "pixels"),
    "defocus": Meaning("diameter of the defocus disc", _PIXELS, "pixels"),
    "smear": Meaning("length of the smear", _PIXELS, "pixels"),
    "frequency": Meaning("frequency", Domain("in cycles per pixel, from 0", 0), "cycles/pixel"),
    "mtf": Meaning("MTF"),
    "size": Meaning("side of the target", _SIDE, "m"),
    "target_height": Meaning("height of the target", _SIDE, "m"),
    "target_width": Meaning("width of the target", _SIDE, "m"),
    "delta_t": Meaning(
        "temperature difference", Domain("in kelvin, from -1e4 to 1e4", -1e4, 1e4), "K"
    ),
    "r": Meaning("range", _LENGTH, "m"),
    "extinction": Meaning(
        "extinction", Domain("per metre, from 0 to 0.04 (0.2 per km is 2e-4)", 0, 0.04), "1/m"
    ),
    "transmission": Meaning("transmission", Domain("a fraction from 0 to 1 (62% is 0.62)", 0, 1)),
    "p_f": QUANTITIES["p_f"],
    "p_d": QUANTITIES["p_d"],
    "l": Meaning("mean detectability l in one frame"),
    "goal": Meaning("probability of detection at max_range", QUANTITIES["p_d"].domain),
    "alarms_per_hour": Meaning("false alarms", POSITIVE, "1/h"),
    "hits": Meaning("hits that confirm", _FRAMES),
    "looks": Meaning("frames in which hits are counted", _FRAMES),
    "max_range": Meaning("range at which P_D falls to the goal", units="m"),
    "field_of_view": Meaning("horizontal field of view", units="degrees"),
    "detection_range": Meaning("Johnson's detection range", units="m"),
    "recognition_range": Meaning("Johnson's recognition range", units="m"),
    "identification_range": Meaning("Johnson's identification range", units="m"),
}


def physical(**values: Quantity) -> dict[str, xr.DataArray]:
    """Check, label and line up quantities that may be swept."""
    return aligned({k: swept(k, v, PHYSICAL[k].domain).compute() for k, v in values.items()})


def gain_of(ds: xr.Dataset, counts_per_kelvin: Quantity | None, needed_by: str) -> Quantity:
    """The gain that was given, which frames in kelvin do without."""
    if counts_per_kelvin is None and ds.image.attrs.get("units") != "K":
        raise ValueError(
            f"{needed_by} is in kelvin, and the frames are in counts; give counts_per_kelvin, "
            "which is 1 if they hold temperatures, or open radiometric files with temperature=True"
        )
    return 1 if counts_per_kelvin is None else counts_per_kelvin


def with_units(ds: xr.Dataset) -> xr.Dataset:
    """A copy in which each physical quantity has its long name and units."""
    ds = ds.copy()
    for name in ds.variables.keys() & PHYSICAL.keys():
        long_name, _, units = PHYSICAL[str(name)]
        ds.variables[name].attrs = {"long_name": long_name, "units": units}
    return ds
