"""The six quantities that l = √n·|contrast|/σ and n = k/r² tie together, solved over a grid.

Below one pixel, n takes the place of √n. With an extinction, the contrast fades along r.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr
from scipy import special

from ..core.types import Quantity
from .arguments import labelled
from .grids import Formula, chunks_for, evaluate
from .matched import detectability, pooled
from .quantities import Numbers, described

MAX_CELLS = 10**12
GEOMETRY = ("n", "r", "k")
SIGNAL = ("l", "n", "sigma", "contrast")
Terms = dict[str, Formula | str]


# Where l or the contrast is 0, the answers are infinite, or NaN if any value would do.
@np.errstate(divide="ignore")
def pixels_at(r: Numbers, k: Numbers) -> Numbers:
    return k / r**2


@np.errstate(divide="ignore")
def range_for(n: Numbers, k: Numbers) -> Numbers:
    return np.sqrt(k / n)


def _size(n: Numbers, r: Numbers) -> Numbers:
    return n * r**2


@np.errstate(divide="ignore", invalid="ignore")
def pixels_needed(l: Numbers, sigma: Numbers, contrast: Numbers) -> Numbers:
    gain = l * sigma / np.abs(contrast)
    return np.maximum(gain**2, gain)


@np.errstate(divide="ignore", invalid="ignore")
def reach(
    l: Numbers, sigma: Numbers, contrast: Numbers, k: Numbers, extinction: Numbers
) -> Numbers:
    """The range at which l is met: the nearer of those by the laws for √n and for n."""
    if not np.any(extinction):
        return range_for(pixels_needed(l, sigma, contrast), k)
    gain = l * sigma / np.abs(contrast)
    return np.minimum(
        _faded_range(np.sqrt(k) / gain, extinction), _faded_range(np.sqrt(k / gain), extinction / 2)
    )


def _faded_range(clear: Numbers, extinction: Numbers) -> Numbers:
    """The root of r·exp(extinction·r) = the range in clear air."""
    depth = special.wrightomega(np.log(extinction * clear))  # Lambert's W, in real numbers
    return np.where(extinction == 0, clear, depth / extinction)


@np.errstate(invalid="ignore")
def _transmission(r: Numbers, extinction: Numbers) -> Numbers:
    return np.exp(-np.where(extinction == 0, 0, extinction * r))


@np.errstate(divide="ignore", invalid="ignore")
def _noise_allowed(l: Numbers, n: Numbers, contrast: Numbers) -> Numbers:
    return pooled(n) * np.abs(contrast) / l


@np.errstate(divide="ignore", invalid="ignore")
def _contrast_needed(l: Numbers, n: Numbers, sigma: Numbers) -> Numbers:
    return l * sigma / pooled(n)


# For each equation, how each quantity follows from the others, taken in the equation's order.
SOLUTIONS: dict[tuple[str, ...], dict[str, Callable[..., Numbers]]] = {
    GEOMETRY: {"n": pixels_at, "r": range_for, "k": _size},
    SIGNAL: {
        "l": detectability,
        "n": pixels_needed,
        "sigma": _noise_allowed,
        "contrast": _contrast_needed,
    },
}
EQUATIONS = {GEOMETRY: "n = k/r²", SIGNAL: "l = min(√n, n)·|contrast|/sigma"}


class Design:
    """The inputs of a sweep, lined up, and the dimensions that they span."""

    def __init__(self, **given: Quantity | None) -> None:
        arrays = labelled(**{name: value for name, value in given.items() if value is not None})
        self.inputs = {name: array.variable.to_base_variable() for name, array in arrays.items()}
        sizes = {dim: size for array in arrays.values() for dim, size in array.sizes.items()}
        self.sizes = dict(sorted(sizes.items(), key=lambda item: item[0] != "sensor"))
        if (cells := math.prod(sizes.values())) > MAX_CELLS:
            raise ValueError(f"the grid has {cells:.1e} cells; the most is {MAX_CELLS:.0e}")
        self.chunks = chunks_for(self.sizes)
        self.coords = {n: c.variable for a in arrays.values() for n, c in a.coords.items()}
        for name, array in arrays.items():
            if name not in sizes:
                self.coords[name] = self.inputs[name].copy(deep=False)
                continue
            labels = self.coords.setdefault(name, self.inputs[name])
            if array.dims != (name,) or not np.array_equal(array, labels, equal_nan=True):
                raise ValueError(
                    f"{name} differs from the labels of the dimension {name}; rename that"
                )

    def solve(self, known: Terms) -> Terms:
        """Each quantity that the inputs determine. An equation with no unknown must hold."""
        terms: Terms = {name: name for name in self.inputs} | known
        unused = [GEOMETRY, SIGNAL]
        if "extinction" in terms and not ("r" in terms or {"n", "k"} <= terms.keys()):
            needed = "l", "sigma", "contrast", "k"
            if not terms.keys() >= set(needed):
                raise ValueError("extinction acts over a range: give r, or k and what determines n")
            terms["r"] = Formula(reach, (*(terms[name] for name in needed), "extinction"))
            unused.remove(SIGNAL)
        for equation in (GEOMETRY, SIGNAL, GEOMETRY):
            unknown = [name for name in equation if name not in terms]
            if equation in unused and len(unknown) <= 1:
                unused.remove(equation)
                name = unknown[0] if unknown else equation[0]
                formula = _solution(equation, name, terms)
                if not unknown:
                    self._verify(Formula(_agree, (terms[name], formula)), EQUATIONS[equation])
                terms.setdefault(name, formula)
        return terms

    def _verify(self, agreement: Formula, equation: str) -> None:
        agrees = self.over_own(agreement)
        corner = agrees[(slice(2),) * agrees.ndim]  # where plain lists clash, at no cost
        if not (corner.all() and agrees.all()):
            raise ValueError(
                f"{listed([n for n in self.inputs if n in agreement.inputs])} clash: "
                f"they do not obey {equation}; leave one out, and it is solved"
            )

    def over_all(self, formula: Formula) -> xr.Variable:
        return evaluate(formula, self.inputs, self.chunks)

    def over_own(self, formula: Formula) -> xr.Variable:
        """The formula over just the dimensions that it depends on."""
        dims = {dim for name in formula.inputs for dim in self.inputs[name].dims}
        return evaluate(formula, self.inputs, {d: c for d, c in self.chunks.items() if d in dims})

    def solved(self, terms: Terms) -> dict[str, xr.Variable]:
        return {n: self.over_own(term) for n, term in terms.items() if isinstance(term, Formula)}

    def dataset(
        self, results: Mapping[str, xr.Variable], solved: Mapping[str, xr.Variable]
    ) -> xr.Dataset:
        for name in (*results, *solved):
            if name in self.sizes:
                haze = ". For a contrast that fades, give extinction" if name == "r" else ""
                raise ValueError(
                    f"an input has the dimension {name}, but {name} is to be solved; "
                    f"give {name} as an input, or rename the dimension{haze}"
                )
        coords = {name: c for name, c in self.coords.items() if name not in results}
        return described(results, {**coords, **solved})


def _solution(equation: tuple[str, ...], name: str, terms: Terms) -> Formula:
    """One quantity of an equation from the others. The signal's takes the contrast that arrives."""
    others = {other: terms[other] for other in equation if other != name}
    if equation == GEOMETRY or "extinction" not in terms:
        return Formula(SOLUTIONS[equation][name], tuple(others.values()))
    transmission = Formula(_transmission, (terms["r"], "extinction"))
    if name == "contrast":
        arriving = Formula(_contrast_needed, tuple(others.values()))
        return Formula(_unfaded, (arriving, transmission))
    others["contrast"] = Formula(np.multiply, (others["contrast"], transmission))
    return Formula(SOLUTIONS[equation][name], tuple(others.values()))


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def _unfaded(contrast: Numbers, transmission: Numbers) -> Numbers:
    return contrast / transmission


def _agree(a: Numbers, b: Numbers) -> Numbers:
    return 1.0 * (np.isclose(a, b, rtol=1e-9, atol=0) | np.isnan(a) | np.isnan(b))


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
