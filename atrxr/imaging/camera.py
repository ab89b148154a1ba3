"""A camera, as its data sheet describes it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Self

import numpy as np
import xarray as xr

from ..core.types import Quantity
from ..roc.optics import Term
from .quantities import physical, with_units
from .sheets import naming, read_sheet
from .transfer import Optics


@dataclass(frozen=True, kw_only=True)
class Camera:
    """A staring camera. Units are SI and kelvin, and any number but the shape may be swept.

    Parameters
    ----------
    shape
        Rows and columns of pixels, which are square and have no gaps.
    pitch, focal_length, wavelength
        In metres. The wavelength is that of the middle of the band.
    f_number
        Focal length over the aperture's diameter.
    netd
        The noise of one pixel in one frame, in kelvin, with this lens. It does not follow
        `f_number`: sweep both along one dimension for that.
    frame_rate
        In hertz. Only alarms per hour need it.
    blur, defocus, smear
        In pixels: the standard deviation of a Gaussian, the diameter of a disc, and the distance
        that the image moves along the rows in one exposure.

    Examples
    --------
    >>> from atrxr import imaging
    >>> camera = imaging.Camera(shape=(512, 640), pitch=12e-6, focal_length=[0.014, 0.025],
    ...                         f_number=1.0, wavelength=10e-6, netd=0.04, frame_rate=30)
    >>> camera.field_of_view.values.round(1)
    array([30.7, 17.5])
    >>> print(f"{camera.mtf(0.5).system:.2f} at the Nyquist frequency")
    0.31 at the Nyquist frequency
    """

    shape: tuple[int, int]
    pitch: Quantity
    focal_length: Quantity
    f_number: Quantity
    wavelength: Quantity
    netd: Quantity
    frame_rate: Quantity | None = None
    blur: Quantity = 0.0
    defocus: Quantity = 0.0
    smear: Quantity = 0.0

    def __post_init__(self) -> None:
        sides = tuple(self.shape) if np.iterable(self.shape) else ()
        if len(sides) != 2 or not all(isinstance(n, Integral) and n > 0 for n in sides):
            raise ValueError(
                "shape must be (rows, columns) in whole pixels, such as (512, 640); "
                f"got {self.shape!r:.60}"
            )
        object.__setattr__(self, "shape", tuple(map(int, sides)))
        given = self.parameters()
        _check_aperture(given["focal_length"], given["f_number"])
        if (widest := float(optical_terms(given)[0].max())) > 64:
            raise ValueError(
                f"wavelength·f_number/pitch blurs a point over {widest:.3g} pixels, and the limit "
                "is 64; wavelength and pitch must be in metres (10 µm is 10e-6)"
            )

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> Self:
        """The camera of a TOML file whose keys are these arguments."""
        given, _ = read_sheet(path)
        with naming(path):
            return cls(**given)

    def parameters(self) -> dict[str, xr.DataArray]:
        """Each number that was given, but the shape, over the dimensions that it sweeps."""
        given = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        if self.frame_rate is None:
            del given["frame_rate"]
        return physical(**given)

    @property
    def field_of_view(self) -> xr.DataArray:
        """The horizontal field of view, in degrees, without distortion."""
        given = self.parameters()
        half = np.arctan(self.shape[1] * given["pitch"] / (2 * given["focal_length"]))
        return with_units(xr.Dataset({"field_of_view": np.degrees(2 * half)})).field_of_view

    def mtf(self, frequency: Quantity | None = None) -> xr.Dataset:
        """The MTF along the rows, as `system` and as its parts, at cycles per pixel (0 to 1)."""
        frequency = np.arange(101) / 100 if frequency is None else frequency
        given = physical(**self.parameters(), frequency=frequency)
        f, *terms = xr.broadcast(given["frequency"], *optical_terms(given))
        parts = Optics(*(term.values for term in terms)).parts(0 * f.values, f.values)
        parts["pixel"] = np.sinc(f.values)
        parts["system"] = np.prod(list(parts.values()), axis=0)
        about = {name: {"long_name": f"MTF: {name}", "units": "1"} for name in parts}
        ds = with_units(xr.Dataset(coords=f.coords))
        return ds.assign({name: (f.dims, abs(part), about[name]) for name, part in parts.items()})


def check_camera(camera: object) -> None:
    if not isinstance(camera, Camera):
        raise ValueError(
            "camera must be an imaging.Camera, as from Camera(**arguments) or "
            f"Camera.from_toml(path); got {camera!r:.60}"
        )


def optical_terms(given: Mapping[str, Term]) -> tuple[Term, Term, Term, Term]:
    """The fields of `Optics`, from a camera's parameters."""
    q = given["wavelength"] * given["f_number"] / given["pitch"]
    return q, given["blur"], given["defocus"], given["smear"]


def _check_aperture(focal_length: xr.DataArray, f_number: xr.DataArray) -> None:
    """Tell millimetres from a telescope's metres: apertures of metres come with slow optics."""
    aperture = focal_length / f_number
    if (too_wide := aperture > 1 + 0.045 * f_number**2).any():
        raise ValueError(
            "focal_length must be in metres (25 mm is 0.025); with this f_number, the lens would "
            f"be {float(aperture.where(too_wide).min()):.3g} m wide"
        )
