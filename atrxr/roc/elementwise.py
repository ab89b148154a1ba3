"""One formula for numbers, for NumPy and dask arrays, and for labelled sweeps."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, overload

import xarray as xr

from ..core.types import Quantity
from .arguments import checked, is_lazy, labelled
from .quantities import Floats, Numbers, attributes, described

if TYPE_CHECKING:
    from dask.array import Array

P = ParamSpec("P")
LABELLED = (list, tuple, range, Mapping, xr.DataArray)


class Elementwise(Protocol[P]):
    """A formula as a type checker sees it: its own signature, and what other arguments give."""

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Numbers: ...
    @overload
    def __call__(  # type: ignore[overload-overlap]  # numbers alone match the first
        self, *args: "Numbers | Array", **kwargs: "Numbers | Array"
    ) -> "Array": ...
    @overload
    def __call__(self, *args: Quantity, **kwargs: Quantity) -> xr.DataArray: ...


def elementwise(result: str) -> Callable[[Callable[P, Numbers]], Elementwise[P]]:
    """Let a formula take numbers, lists and NumPy, dask or xarray arrays, and check them.

    Numbers and bare arrays broadcast as in NumPy. Once any argument is a list, a mapping or a
    DataArray, all are `swept` and the result is a DataArray called `result`.
    """

    def decorate(formula: Callable[P, Numbers]) -> Elementwise[P]:
        @wraps(formula)
        def function(*args: object, **kwargs: object) -> Any:
            bound = inspect.signature(formula).bind(*args, **kwargs)
            bound.apply_defaults()
            given = bound.arguments
            if any(isinstance(value, LABELLED) for value in given.values()):
                arrays = labelled(**given).values()
                value = xr.apply_ufunc(_blockwise, formula, *arrays, dask="allowed")
                coords = described({}, value.coords).coords
                return xr.DataArray(value.data, coords, value.dims, result, attributes(result))
            return _blockwise(formula, *(checked(name, v) for name, v in given.items()))

        formula.__qualname__ += ".__wrapped__"  # so that pickle finds the formula
        return function

    return decorate


def _blockwise(formula: Callable[..., Numbers], *arrays: "Floats | Array") -> "Numbers | Array":
    if not any(map(is_lazy, arrays)):
        return formula(*arrays)
    import dask.array as da

    signature = ",".join(["()"] * len(arrays)) + "->()"
    return da.apply_gufunc(formula, signature, *arrays, output_dtypes=float, allow_rechunk=True)
