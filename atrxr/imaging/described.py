"""A described target: from either of its descriptions to pixels and counts, and to its image."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xarray as xr

from ..core.parameters import lined_up
from ..core.types import Quantity
from ..roc.arguments import aligned, labelled, swept
from ..roc.optics import bar_profile, faded, side_at
from ..roc.quantities import Floats
from ..roc.quantities import described as with_meanings
from .atmosphere import Transmission, as_table
from .camera import Camera, check_camera, optical_terms
from .quantities import GAIN, gain_of, physical, with_units
from .ranges import Size, kilometres_error, says_metres, sides_of
from .sweeping import Arrays
from .transfer import Optics

HALO = 40  # times q, the pixels within which diffraction leaves 99.5% of the light
LARGE, NEAR = 50, 10  # pixels a side, at so many metres: likelier a slip for kilometres


class Rectangle(NamedTuple):
    """A target of unit contrast, and the fields of its `Optics`. Lengths are in pixels."""

    height: float
    width: float
    q: float
    blur: float
    defocus: float
    smear: float

    @property
    def softness(self) -> float:
        """The standard deviation of a Gaussian that is about as wide as the core of its blur."""
        return math.hypot(self.blur, 0.45 * self.q, self.defocus / 4, self.smear / 12**0.5)

    def reach(self, halo: bool) -> tuple[int, int]:
        """The rows and columns to each side of its middle pixel that its core, or all, lights."""
        beyond = 5 * self.softness + HALO * self.q if halo else 3 * self.softness
        return math.ceil(self.height / 2 + beyond), math.ceil(self.width / 2 + beyond)

    def images(self, centres: Floats, reach: tuple[int, int]) -> Iterator[Floats]:
        """Pixels −reach to reach, for each (y, x). A Gaussian blur alone has a closed form."""
        if self.q or self.defocus or self.smear:
            return (_through_optics(self, (y, x), reach) for y, x in centres.tolist())
        axes = zip((self.height, self.width), centres.T, reach, strict=True)
        return map(np.outer, *(bar_profile(side, self.blur, at, far) for side, at, far in axes))


@lru_cache(1)  # for a target that stays where it is
def _through_optics(
    target: Rectangle, centre: tuple[float, float], reach: tuple[int, int]
) -> Floats:
    return Optics(*target[2:]).image((target.height, target.width), centre, reach)


class Target(NamedTuple):
    """What was described, over the dimensions that it sweeps."""

    shape: Arrays
    """The fields of `Rectangle`."""
    contrast: xr.DataArray
    """In the stack's units, after the atmosphere."""
    given: xr.Dataset
    """The arguments as coordinates, with their units."""


def target_of(
    ds: xr.Dataset,
    camera: Camera | None,
    r: Quantity,
    extinction: Quantity,
    in_pixels: Mapping[str, Quantity | None],
    in_metres: Mapping[str, Size | Transmission | None],
) -> Target:
    """From `k`, `contrast` and `blur`; or from `size`, `delta_t`, `transmission` and the gain."""
    if camera is not None:
        check_camera(camera)
    own, other = (in_pixels, in_metres) if camera is None else (in_metres, in_pixels)
    given = {name: value for name, value in own.items() if value is not None}
    faults = [f"{name} is missing" for name in [*own][:2] if name not in given]
    faults += [f"{name} does not belong" for name, value in other.items() if value is not None]
    if faults:
        raise ValueError(
            "describe the target by k and contrast, or by a camera with size and delta_t; "
            + " and ".join(faults)
        )
    for name, value in {"r": r, "extinction": extinction, **in_pixels}.items():
        if name in ds.dims and np.iterable(value) and not isinstance(value, xr.DataArray | Mapping):
            raise ValueError(
                f"the stack is swept over {name} already; select one, or give a DataArray along it"
            )
    if camera is None:
        return _in_pixels(ds, r=r, extinction=extinction, **given)  # type: ignore[arg-type]
    return _in_metres(ds, camera, r=r, extinction=extinction, **given)  # type: ignore[arg-type]


def _in_pixels(ds: xr.Dataset, blur: Quantity = 0, **others: Quantity) -> Target:
    given = _for_stack(labelled(**others, blur=blur), ds)
    side, none = side_at(given["k"], given["r"]), xr.DataArray(0.0)
    shape = dict(zip(Rectangle._fields, (side, side, none, given["blur"], none, none), strict=True))
    contrast = faded(given["contrast"], given["extinction"], given["r"])
    return Target(shape, contrast, with_meanings({}, _as_coords(given)))


def _in_metres(
    ds: xr.Dataset,
    camera: Camera,
    size: Size,
    transmission: Transmission | None = None,
    counts_per_kelvin: Quantity | None = None,
    **others: Quantity,
) -> Target:
    gain = swept("counts_per_kelvin", gain_of(ds, counts_per_kelvin, "delta_t"), GAIN)
    others |= sides_of(size)
    if (table := as_table(transmission)) is None and transmission is not None:
        others["transmission"] = transmission  # type: ignore[assignment]
    optics = {n: v for n, v in camera.parameters().items() if n not in ("netd", "frame_rate")}
    given = _for_stack(aligned(physical(**optics, **others) | {"counts_per_kelvin": gain}), ds)
    r = given["r"]
    if transmission is not None and given["extinction"].any():
        raise ValueError("give either extinction or transmission; got both")
    fading = r.copy(data=table.at(r.values)) if table else np.exp(-given["extinction"] * r)
    contrast = given["delta_t"] * fading * given.get("transmission", 1) * given["counts_per_kelvin"]
    scale = given["focal_length"] / (given["pitch"] * r)
    fields = given["target_height"] * scale, given["target_width"] * scale, *optical_terms(given)
    side = float(np.sqrt(fields[0] * fields[1]).min())
    if not says_metres(r) and side > LARGE and r.values.max() <= NEAR:
        raise kilometres_error(r.values.max(), f"the target is {side:.0f} pixels a side")
    shape = dict(zip(Rectangle._fields, fields, strict=True))
    return Target(shape, contrast, with_units(xr.Dataset(coords=_as_coords(given))))


def _for_stack(given: Arrays, ds: xr.Dataset) -> Arrays:
    for name, values in given.items():
        if np.isnan(values.values).any():
            raise ValueError(f"{name} must be free of NaN")
    return {
        name: lined_up(name, v.compute(), ds).reset_coords(drop=True) if v.ndim else _bare(v)
        for name, v in given.items()
    }


def _bare(number: xr.DataArray) -> xr.DataArray:
    return xr.DataArray(number.values, attrs=number.attrs)


def _as_coords(given: Arrays) -> dict[str, xr.Variable]:
    labels = {str(dim): v[dim].variable for v in given.values() for dim in v.dims}
    return {name: values.variable for name, values in given.items()} | labels
