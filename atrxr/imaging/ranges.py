"""From a data sheet to a probability of detection and a range."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import cast

import numpy as np
import xarray as xr

from ..core.types import Quantity
from ..roc import normal
from ..roc.arguments import checked, either
from ..roc.quantities import POSITIVE, Floats
from .atmosphere import Table, Transmission, as_table, unit_of
from .camera import Camera, check_camera, optical_terms
from .designs import Designs, per_frame
from .quantities import physical, with_units
from .transfer import Optics

MAX_CELLS = 2**25
BATCH = 2**15  # designs
JOHNSON = {"detection_range": 0.75, "recognition_range": 3.0, "identification_range": 6.0}
Size = Quantity | tuple[Quantity, Quantity]


def performance(
    camera: Camera,
    *,
    size: Size,
    delta_t: Quantity,
    r: Quantity | None = None,
    extinction: Quantity | None = None,
    transmission: Transmission | None = None,
    p_f: Quantity | None = None,
    alarms_per_hour: Quantity | None = None,
    goal: Quantity = 0.9,
    confirm: tuple[Quantity, Quantity] = (1, 1),
) -> xr.Dataset:
    """How well and how far a matched filter detects a target in a camera's noise.

    Any number may be swept, as in `roc.sweep`.

    Parameters
    ----------
    size
        The (height, width) of a rectangle in metres, or one number for a square.
    delta_t
        Its difference from the background at zero range, in kelvin, of either sign.
    r
        Ranges in metres, for `p_d` and `l`.
    extinction, transmission
        Either Beer's coefficient per metre, or a table against range: a mapping, Series,
        DataArray, pair of arrays or CSV file. With neither, nothing is lost on the way.
    p_f, alarms_per_hour
        Either the probability of a confirmed false alarm at one pixel in one frame, or their
        number in an hour over the whole frame.
    goal
        The P_D that defines `max_range`.
    confirm
        (M, N): an alarm needs M hits in the last N frames. The noise is new in each frame, and
        the target keeps its position within the pixel.

    Returns
    -------
    xarray.Dataset
        `p_d`, `l`, `max_range`, `field_of_view` and the ranges of `johnson`, each over the
        dimensions that affect it, with the inputs as coordinates. `max_range` is NaN if no range
        reaches the goal, or if it lies beyond the table, and inf if false alarms alone reach it.

    Examples
    --------
    >>> from atrxr import imaging
    >>> camera = imaging.Camera(shape=(512, 640), pitch=12e-6, focal_length=[0.025, 0.05],
    ...                         f_number=1.0, wavelength=10e-6, netd=0.04, frame_rate=30)
    >>> grid = imaging.performance(camera, size=(0.3, 0.3), delta_t=5, r=[1000, 1600],
    ...                            extinction=2e-4, alarms_per_hour=1)
    >>> grid.p_d.sel(r=1600).values.round(2), grid.max_range.values.round(-2)
    (array([0.71, 1.  ]), array([1500., 2700.]))
    """
    check_camera(camera)
    if extinction is not None and transmission is not None:
        raise ValueError("give either extinction or transmission; got both")
    table = as_table(transmission)
    constant = None if table else cast("Quantity | None", transmission)
    optional = {"r": r, "extinction": extinction, "transmission": constant}
    given = physical(
        **camera.parameters(),
        **sides_of(size),
        delta_t=delta_t,
        **{name: value for name, value in optional.items() if value is not None},
        **either(p_f=p_f, alarms_per_hour=alarms_per_hour),
        **_rule(confirm),
        goal=goal,
    )
    _check_size(given)
    given["p_f"] = _false_alarm_rate(given, camera.shape)
    terms = _terms(given)
    dims = list(dict.fromkeys(dim for array in given.values() for dim in array.dims))

    def over(name: str, formula: Callable[[Designs], Sequence[Floats]]) -> list[xr.Variable]:
        variables = terms | {name: given[name].variable}
        return [
            v.transpose(*dims, missing_dims="ignore")
            for v in _each(formula, variables, camera.shape, table)
        ]

    results = {}
    if r is not None:
        results["p_d"], results["l"] = over("r", lambda each: each.detection(each.columns["r"]))
    (results["max_range"],) = over("goal", lambda each: [each.max_range()])
    if r is not None and not says_metres(given["r"]):
        _check_not_kilometres(given["r"], results["max_range"].values, table)
    if table:
        results["max_range"] = _within(table, results["max_range"], given)
    coords = {k: v for array in given.values() for k, v in array.coords.items() if k in dims}
    ds = xr.Dataset(results, coords).assign(_johnson(given, JOHNSON))
    ds["field_of_view"] = camera.field_of_view
    return with_units(ds.assign_coords(_as_coordinates(given, ds)))


def johnson(camera: Camera, size: Size, cycles: Sequence[float] = (0.75, 3, 6)) -> xr.Dataset:
    """Johnson's detection, recognition and identification ranges, as data sheets give them.

    At each, the target's critical dimension √(height·width) spans so many `cycles` of two pixels,
    and an observer succeeds half of the time. Only sampling limits them: they know nothing of
    MTF, noise or air. For Johnson's cycles across the least side, give (1, 4, 6.4) and that side.

    Examples
    --------
    >>> from atrxr import imaging
    >>> camera = imaging.Camera(shape=(512, 640), pitch=12e-6, focal_length=0.024,
    ...                         f_number=1.0, wavelength=10e-6, netd=0.04)
    >>> imaging.johnson(camera, size=(1.8, 0.45)).to_dataarray().values.round()
    array([1200.,  300.,  150.])
    """
    check_camera(camera)
    counts = checked("cycles", cycles, POSITIVE)
    if counts.shape != (3,):
        raise ValueError("cycles must be three numbers: to detect, to recognise and to identify")
    given = physical(**camera.parameters(), **sides_of(size))
    return with_units(xr.Dataset(_johnson(given, dict(zip(JOHNSON, counts, strict=True)))))


def _johnson(
    given: Mapping[str, xr.DataArray], cycles: Mapping[str, float]
) -> dict[str, xr.DataArray]:
    critical = (given["target_height"] * given["target_width"]) ** 0.5
    one_cycle = given["focal_length"] / (2 * given["pitch"]) * critical
    return {name: one_cycle / count for name, count in cycles.items()}


def sides_of(size: Size) -> dict[str, Quantity]:
    """A target's height and width, by their names among the physical quantities."""
    if isinstance(size, xr.DataArray | Mapping) or not np.iterable(size):
        return dict.fromkeys(("target_height", "target_width"), physical(size=size)["size"])
    sides = list(size)
    if len(sides) != 2:
        raise ValueError(
            f"size must be (height, width) in metres, or one number; got {size!r:.60}. "
            "To sweep it, give a list for either side, or a DataArray for squares"
        )
    return {"target_height": sides[0], "target_width": sides[1]}


def _rule(confirm: tuple[Quantity, Quantity]) -> dict[str, xr.DataArray]:
    wrong = f"confirm must be (M, N), whole numbers with 1 ≤ M ≤ N ≤ 1000; got {confirm!r:.60}"
    try:
        hits, looks = confirm
        rule = physical(hits=hits, looks=looks)
    except (TypeError, ValueError):
        raise ValueError(wrong) from None
    if (rule["hits"] > rule["looks"]).any() or any((n % 1).any() for n in rule.values()):
        raise ValueError(wrong)
    return rule


def _check_size(given: Mapping[str, xr.DataArray]) -> None:
    sizes = {dim: n for array in given.values() for dim, n in array.sizes.items()}
    if (cells := math.prod(sizes.values())) > MAX_CELLS:
        raise ValueError(
            f"{', '.join(map(str, sizes))} make {cells:,} cells, and the limit is {MAX_CELLS:,}; "
            "sweep fewer values, or give those that vary together as DataArrays of one dimension"
        )


def _false_alarm_rate(given: Mapping[str, xr.DataArray], shape: tuple[int, int]) -> xr.DataArray:
    if "p_f" in given:
        return given["p_f"]
    if "frame_rate" not in given:
        raise ValueError("alarms_per_hour needs the camera's frame_rate; give that, or p_f")
    p_f = given["alarms_per_hour"] / (math.prod(shape) * given["frame_rate"] * 3600)
    if (p_f >= 1).any():
        raise ValueError("alarms_per_hour must be fewer than the pixels read in an hour")
    return p_f


def _terms(given: Mapping[str, xr.DataArray]) -> dict[str, xr.Variable]:
    """The columns of `Designs`, each over its own dimensions."""
    rate = xr.apply_ufunc(per_frame, *xr.broadcast(given["p_f"], given["hits"], given["looks"]))
    terms = {
        **dict(zip(Optics._fields, optical_terms(given), strict=True)),
        **{name: given[name] for name in ("target_height", "target_width", "hits", "looks")},
        "scale": given["focal_length"] / given["pitch"],
        "contrast": abs(given["delta_t"]) * given.get("transmission", 1) / given["netd"],
        "extinction": given.get("extinction", xr.DataArray(0.0)),
        "eta": normal.q_inverse(rate),
    }
    return {name: term.variable for name, term in terms.items()}


def _each(
    formula: Callable[[Designs], Sequence[Floats]],
    terms: Mapping[str, xr.Variable],
    shape: tuple[int, int],
    table: Table | None,
) -> list[xr.Variable]:
    """A formula's results at each cell of the grid, a batch at a time. Missing data give NaN."""
    sizes = {dim: n for term in terms.values() for dim, n in term.sizes.items()}
    grids = {name: term.set_dims(sizes).values for name, term in terms.items()}
    results: list[Floats] = []
    for start in range(0, math.prod(sizes.values()) or 1, BATCH):
        columns = {name: grid.flat[start : start + BATCH] for name, grid in grids.items()}
        known = np.flatnonzero(~np.isnan(sum(columns.values())))
        parts = formula(Designs(columns, shape, table)[known])
        results = results or [np.full(tuple(sizes.values()), np.nan) for _ in parts]
        for result, part in zip(results, parts, strict=True):
            result.flat[start + known] = part
    return [xr.Variable(tuple(sizes), result) for result in results]


def _within(table: Table, r: xr.Variable, given: Mapping[str, xr.DataArray]) -> xr.Variable:
    """A range beyond the table is unknown."""
    beyond = (r == np.inf) & (given["goal"] > given["p_f"]).variable
    if beyond.any():
        warnings.warn(
            f"max_range is NaN where it lies beyond {table.ranges[-1]:g} m, at which the table of "
            "transmission ends; extend the table",
            stacklevel=3,
        )
    return r.where(~beyond)


def says_metres(r: xr.DataArray) -> bool:
    """Whether its `units` do. Another unit of length is refused."""
    metres = unit_of(str(r.attrs.get("units")))
    if metres not in (None, 1):
        raise ValueError(f"r must be in metres, not {r.attrs['units']}; multiply it by {metres:g}")
    return metres == 1


def kilometres_error(farthest: float, where: str) -> ValueError:
    return ValueError(
        f"r is in metres, and ends at {farthest:g} m where {where}; {farthest:g} km is "
        f"{1000 * farthest:g}. If metres are meant, add a longer range, or give a DataArray with "
        'attrs={"units": "m"}'
    )


def _check_not_kilometres(r: xr.DataArray, max_range: Floats, table: Table | None) -> None:
    """A few metres are possible, but P_D there says nothing of cameras that see much farther.

    Longer ranges are likelier to be meant, so the cameras must outreach them by more, and those
    that begin at 50 or beyond are always metres.
    """
    if not (r.values < 50).any():
        return
    max_range = np.minimum(max_range, table.ranges[-1] if table else np.inf)
    farthest, reached = np.fmax.reduce(r.values, None, initial=0), max_range[np.isfinite(max_range)]
    if farthest and reached.size and np.median(reached) > farthest * max(50, 2 * farthest):
        raise kilometres_error(farthest, f"the camera sees {np.median(reached):.0f} m far")


def _as_coordinates(given: Mapping[str, xr.DataArray], ds: xr.Dataset) -> dict[str, xr.Variable]:
    """The inputs, but for those that would take the place of a dimension's labels."""
    return {name: array.variable for name, array in given.items() if name not in ds.coords}
