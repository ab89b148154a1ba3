"""`degrade`: real footage as it would look from farther away, or through a worse sensor."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial

import dask
import numpy as np
import xarray as xr

from ..core.blocks import Chunks, map_frames, map_places
from ..core.dims import PIXEL_DIMS, SWEPT
from ..core.parameters import as_json, lined_up
from ..core.targets import target_inputs
from ..core.types import Quantity, Source
from ..core.unpacking import Output
from ..io.anchors import anchored
from ..io.identities import identities
from ..io.swept import as_swept
from ..roc.arguments import aligned, swept
from ..roc.quantities import Domain, Meaning
from .camera import Camera
from .degraded_frames import farther, scene_of, sensed
from .degraded_labels import shrunk_labels
from .imitating import imitation
from .quantities import GAIN, PHYSICAL, gain_of
from .sweeping import Arrays, new_dimensions

_COUNTS = Domain("a standard deviation in counts, finite and from 0", 0)
_FACTOR = Domain("a factor on the range, from 1 to 256, and no distance in metres", 1, 256)
MEANINGS = PHYSICAL | {
    "r": Meaning("factor on the range", _FACTOR),
    "sigma": Meaning("added noise σ", _COUNTS, "counts"),
    "fixed_pattern": Meaning("fixed-pattern noise", _COUNTS, "counts"),
    "column_noise": Meaning("column noise", _COUNTS, "counts"),
    "bad_pixels": Meaning(
        "share of bad pixels", Domain("a fraction from 0 to 1 (1% is 0.01)", 0, 1)
    ),
    "gamma": Meaning("exponent of the response", Domain("an exponent from 0.1 to 10", 0.1, 10)),
    "seed": Meaning("seed of the noise", Domain("a whole number from 0 to 2**53", 0, 2**53)),
    "counts_per_kelvin": Meaning("gain", GAIN),
}
HISTORY = "degraded"
OBJECTS = Output(dtype="object")


def degrade(
    ds: Source,
    r: Quantity = 1,
    blur: Quantity = 0,
    transmission: Quantity = 1,
    sigma: Quantity = 0,
    seed: Quantity = 0,
    *,
    fixed_pattern: Quantity = 0,
    column_noise: Quantity = 0,
    bad_pixels: Quantity = 0,
    gamma: Quantity = 1,
    quantize: bool = False,
    camera: Camera | None = None,
    to: Camera | None = None,
    counts_per_kelvin: Quantity | None = None,
) -> xr.Dataset:
    """Make footage look farther, softer, fainter and noisier, in the order of the arguments.

    Any number may be a list, a DataArray or a mapping from sensors. What is swept becomes a
    dimension of the stack, and of whatever is computed from it.

    Parameters
    ----------
    ds
        A stack, or anything that `open_stack` takes.
    r
        The factor on the range, 1 or more. Each new pixel is the mean over the r × r old ones that
        it covers. The last row and column cover what is left.
    blur
        The standard deviation of a Gaussian in new pixels, applied before that sampling.
    transmission
        The factor on contrast, about the frame's mean.
    sigma, seed
        Added white noise, in counts. It depends only on the seed and on which frame it is.
    fixed_pattern, column_noise
        The standard deviations, in counts, of lasting offsets of each pixel and each column.
    bad_pixels
        The share of pixels that are stuck, half of them at 0 and half at `gray_range`.
    gamma
        A non-linear response: counts, as fractions of `gray_range`, are raised to this power.
    quantize
        Round and saturate to each sensor's integer type. By default the counts are floats.
    camera, to
        The `Camera` that made the footage, and one to imitate at `r` times the range. They decide
        the shrinking, blur and noise; any `blur` and `sigma` come on top.
    counts_per_kelvin
        The footage's gain, which turns the cameras' NETD into counts, unless it is in kelvin.

    Returns
    -------
    xarray.Dataset
        A lazy stack, whose labels and masks follow the pixels. Frames are padded to the largest,
        and `height` and `width` give their sizes.

    Examples
    --------
    >>> import atrxr
    >>> scene = atrxr.demo.scene(frames=2)
    >>> ds = atrxr.open_stack(scene.images["mwir"], targets=scene.boxes)
    >>> farther = atrxr.imaging.degrade(ds, r=[1, 2, 4], blur=0.5, sigma=[0, 4])
    >>> farther.width.isel(sensor=0, frame=0).values.tolist()
    [160, 80, 40]
    >>> atrxr.score(farther, "gray_std").gray_std.dims
    ('sensor', 'frame', 'r', 'sigma')
    """
    ds = as_swept(ds)
    given = {"r": r, "blur": blur, "transmission": transmission, "sigma": sigma, "seed": seed}
    given |= {"fixed_pattern": fixed_pattern, "column_noise": column_noise}
    given |= {"bad_pixels": bad_pixels, "gamma": gamma}
    settings = _checked(given, ds)
    if any(each is not None for each in (camera, to, counts_per_kelvin)):
        if not (isinstance(camera, Camera) and isinstance(to, Camera)):
            raise ValueError(
                "to imitate a camera, give camera, the Camera that made the footage; and to, the "
                "one to imitate"
            )
        counts_per_kelvin = gain_of(ds, counts_per_kelvin, "netd")
        gain = _checked({"counts_per_kelvin": counts_per_kelvin}, ds)["counts_per_kelvin"]
        settings |= imitation(camera, to, settings, gain)
    settings = {name: lined_up(name, values, ds) for name, values in settings.items()}
    coords, chunks = new_dimensions(ds, settings.values())
    for dim in coords.keys() & MEANINGS.keys():
        long_name, _, units = MEANINGS[str(dim)]
        coords[dim].attrs = {"long_name": long_name, "units": units, SWEPT: 1}
    history = json.loads(ds.attrs.get(HISTORY, "[]"))

    labels, plane = shrunk_labels(ds, settings["r"].variable, chunks)
    dtype, native = _types(ds, quantize)
    image = _image(ds, settings, chunks, replace(plane, dtype=dtype), quantize, len(history))
    on_pixels = [name for name, v in ds.variables.items() if {*PIXEL_DIMS} & {*v.dims}]
    stack = ds.drop_vars([*on_pixels, *coords], errors="ignore").assign(labels | {"image": image})
    coords |= {d: xr.Variable(d, np.arange(n), {"units": "pixel"}) for d, n in plane.sizes.items()}
    about = {"long_name": "defective pixels are scored as they are", "units": "1"}
    coords |= {"native_dtype": native, "keep_defects": xr.Variable((), True, about)}
    used = json.loads(as_json(settings | {"quantize": quantize}))
    return anchored(
        stack.assign_coords(coords).assign_attrs({HISTORY: json.dumps([*history, used])})
    )


def _checked(given: Mapping[str, Quantity], ds: xr.Dataset) -> Arrays:
    settings = {}
    for name, value in given.items():
        if isinstance(value, Camera):
            raise ValueError("give cameras by name, as in degrade(ds, camera=own, to=other, ...)")
        values = swept(name, value, MEANINGS[name].domain).compute()
        if np.isnan(values.values).any() or (name == "seed" and (values.values % 1).any()):
            raise ValueError(f"{name} must be {MEANINGS[name].domain.text}; got {values.values}")
        if name in values.dims and name in ds.dims and not isinstance(value, xr.DataArray):
            raise ValueError(
                f"the stack is swept over {name} already; select one, or give a DataArray over a "
                "dimension of another name"
            )
        settings[name] = values
    return aligned(settings)


def _types(ds: xr.Dataset, quantize: bool) -> tuple[str, xr.Variable]:
    """The type of the image, and that in which each sensor is scored."""
    stored = ds.variables.get("native_dtype", xr.Variable((), ds.image.dtype.name))
    stored = stored.set_dims({"sensor": ds.sizes["sensor"]})
    kinds = [np.dtype(name) for name in stored.values]
    if quantize and all(kind.kind == "f" for kind in kinds):
        raise ValueError("quantize rounds to the sensor's type, which is a float; leave it out")
    floats = np.result_type(ds.image.dtype, np.float32).name
    names = [kind.name if quantize and kind.kind in "iu" else floats for kind in kinds]
    needs_nan = not quantize or "ignore" in ds.variables
    return floats if needs_nan else ds.image.dtype.name, stored.copy(data=np.array(names, object))


def _image(
    ds: xr.Dataset, settings: Arrays, chunks: Chunks, plane: Output, quantize: bool, before: int
) -> xr.Variable:
    """Three steps, so that all cells share a frame's decoding, and all noises its shrinking."""
    sensors = xr.DataArray(ds.sensor.values, dims="sensor")
    inputs = {"identity": identities(ds), "sensor": sensors, **target_inputs(ds)}
    inputs |= {"stored": ds.native_dtype} if "native_dtype" in ds.variables else {}
    scenes = map_frames(ds, scene_of, {"scene": OBJECTS}, inputs)["scene"].variable
    given = {"scene": scenes} | {name: values.variable for name, values in settings.items()}
    geometry = {name: given[name] for name in ("scene", "r", "blur")}
    if _dims(geometry) != _dims(given):
        with dask.annotate(shared=True):  # or dask fuses the steps, and repeats them in each cell
            shrunk = map_places(farther, geometry, chunks, OBJECTS)
        given = {name: each for name, each in given.items() if name not in geometry}
        given["scene"] = shrunk
    finish = partial(sensed, quantize=quantize, generation=before)
    return map_places(finish, given, chunks, replace(plane, attrs=ds.image.attrs))


def _dims(variables: Mapping[str, xr.Variable]) -> set[Hashable]:
    return {dim for variable in variables.values() for dim in variable.dims}
