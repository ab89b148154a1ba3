"""What must be done to one camera's footage so that it looks like another's."""

import numpy as np
import xarray as xr

from .camera import Camera, optical_terms
from .shrinking import SLIVER, noise_left
from .sweeping import Arrays
from .transfer import Optics

FREQUENCIES = np.arange(1, 33) / 64  # cycles per new pixel, up to Nyquist's
LEEWAY = 0.02  # of the MTF, by which the footage may be softer than what it imitates


def imitation(camera: Camera, to: Camera, given: Arrays, counts_per_kelvin: xr.DataArray) -> Arrays:
    """`r`, `blur` and `sigma` for the footage. The blur and noise that were `given` come on top."""
    old, new = camera.parameters(), to.parameters()
    if shared := {*_dims(old)} & {*_dims(new)} - {"sensor"}:
        raise ValueError(f"both cameras sweep {min(map(str, shared))}; give camera one value")
    r = given["r"] * (new["pitch"] / new["focal_length"]) / (old["pitch"] / old["focal_length"])
    if (r < 1 - SLIVER).any():
        raise ValueError(
            "footage cannot be made sharper: a pixel of the camera to imitate covers only "
            f"{float(r.min()):.3g} of one of the footage's; give r of at least "
            f"{float((given['r'] / r).max()):.4g}, or a shorter focal_length"
        )
    r = r.clip(1)
    blur = xr.apply_ufunc(_blur, r, *optical_terms(old), *optical_terms(new), vectorize=True)
    blur = np.hypot(blur, given["blur"])
    left = xr.apply_ufunc(noise_left, r, blur, vectorize=True) * given["transmission"] * old["netd"]
    if (excess := left / new["netd"]).max() > 1 + SLIVER:
        raise ValueError(
            f"footage cannot be made quieter: its own noise is still {float(excess.max()):.3g} "
            "times the netd of the camera to imitate; give a larger netd or r"
        )
    added = np.sqrt(np.maximum(new["netd"] ** 2 - left**2, 0)) * counts_per_kelvin
    return {"r": r, "blur": blur, "sigma": np.hypot(added, given["sigma"])}


def _dims(parameters: Arrays) -> list[object]:
    return [dim for values in parameters.values() for dim in values.dims]


def _blur(r: float, *terms: float) -> float:
    """The Gaussian that brings the footage's MTF nearest to the wanted one, along both axes.

    The old pixels and their area mean act together as one new pixel, so only the optics differ.
    """
    fy, fx = np.kron(np.eye(2), FREQUENCIES)
    pixel = np.sinc(fy + fx)
    held = abs(Optics(*terms[:4]).transfer(fy / r, fx / r)) * pixel
    wanted = abs(Optics(*terms[4:]).transfer(fy, fx)) * pixel
    if (lack := (wanted - held).max()) > LEEWAY:
        raise ValueError(
            f"footage cannot be made sharper: its MTF is up to {lack:.2f} below that of the camera "
            "to imitate; give a larger r, or softer optics"
        )
    blurs = np.append(0, np.geomspace(0.01, 64, 2000))
    bells = np.exp(-2 * (np.pi * np.outer(blurs, fy + fx)) ** 2)
    return float(blurs[((bells * held - wanted) ** 2).sum(axis=1).argmin()])
