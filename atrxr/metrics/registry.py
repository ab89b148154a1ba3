"""The one list of metrics, which `score`, the command line, the docs and the tests all read."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from typing import Any, Literal, TypedDict, Unpack, get_args

from dask.tokenize import normalize_token

from ..core.fingerprint import fingerprint
from ..core.frame import Function

PAPER = "Peters & Strickland (1990)"
SHARED_PARAMETERS = ("p", "z", "edge_sigma")  # all others are called <metric>_<parameter>
COMMON_PARAMETERS = ("cell", "top")  # which can also be set for all metrics at once
INPUTS = {
    "targets": "open the stack with targets=, and pass the stack rather than its image",
    "labels": "pass labels=",
    "lines": "pass lines=",
    "candidates": "pass candidates=",
    "predicted": "pass predicted=",
    "truth": "pass truth=, or open the stack with targets=",
    "probability": "pass probability=, or open the stack with targets=",
    "filtered": "pass filtered=",
}
"""What a metric can need besides the frame, and how a user gives it."""
FROM_TARGETS = ("truth", "probability")
Choice = str | Callable[..., object] | Iterable[str | Callable[..., object]]
"""Metrics or families, by name or by their function."""
Direction = Literal["easier", "harder", "neither"]


class Details(TypedDict, total=False):
    """The fields of `Metric` that `metric` takes."""

    units: str
    family: str
    higher_is: Direction
    reference: str
    dims: tuple[str, ...]
    dtype: str
    default: bool
    revision: int
    whole: tuple[str, ...]
    checks: Mapping[str, Callable[[Any], None]]
    needs: tuple[str, ...]
    accepts: tuple[str, ...]
    table: Callable[..., Any]
    map: Callable[..., Any]


@dataclass(frozen=True)
class Metric:
    """A function of one frame, and how to label its result.

    The function takes a `Regions` if `dims` holds "scale" and a `Frame` otherwise, and returns an
    array over the rest of `dims`; along "target", a value for each of `targets(frame)`. Its further
    arguments are parameters that users can sweep.
    """

    name: str
    function: Callable[..., Any]
    long_name: str
    units: str = "1"
    family: str = ""
    higher_is: Direction = "neither"
    reference: str = ""
    dims: tuple[str, ...] = ()
    dtype: str = "float64"
    default: bool = False
    """Whether `score` computes it when no metric is named."""
    revision: int = 1
    """Rises when the definition changes, so that a store never mixes old values with new."""
    whole: tuple[str, ...] = ()
    """Parameters whose value is a sequence in itself, and so is not swept."""
    checks: Mapping[str, Callable[[Any], None]] = field(default_factory=dict)
    """For a parameter, a function that raises ValueError if a value will not do."""
    needs: tuple[str, ...] = ()
    """The `INPUTS` that it cannot do without. A `target` dimension implies "targets"."""
    accepts: tuple[str, ...] = ()
    """Those that it uses if they are there. A `scale` dimension implies "labels"."""
    table: Callable[..., Any] | None = None
    """Like `function`, but gives named columns with a row for each region, pair or line."""
    map: Callable[..., Any] | None = None
    """Like `function`, but gives a value for each pixel."""

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The function's parameters, under the names that users give them."""
        _, *rest = inspect.signature(self.function).parameters.values()
        return {p.name if p.name in SHARED_PARAMETERS else f"{self.name}_{p.name}": p for p in rest}

    @property
    def required(self) -> list[str]:
        return [*dict.fromkeys(["targets"] * ("target" in self.dims) + list(self.needs))]

    @property
    def inputs(self) -> set[str]:
        """Every input that the function may read. A user's own metric is given all."""
        if not self.built_in:
            return set(INPUTS)
        return {*self.required, *self.accepts, *["labels"] * ("scale" in self.dims)}

    @property
    def built_in(self) -> bool:
        function = getattr(self.function, "func", self.function)
        module = getattr(function, "__globals__", {}).get("__name__", "")  # `wraps` cannot fake it
        return bool(module.startswith("atrxr."))

    def lacks(self, given: Collection[str]) -> list[str]:
        """The inputs that it needs and that are not among those `given`."""
        have = {*given, *(FROM_TARGETS if "targets" in given else ())}
        return [name for name in self.required if name not in have]

    def __dask_tokenize__(self) -> object:
        function = self.function if self.built_in else fingerprint(self.function)
        return normalize_token((self.name, self.dims, self.revision, function))


METRICS: dict[str, Metric] = {}


def metric(long_name: str, **details: Unpack[Details]) -> Callable[[Function], Function]:
    """Register a function as a metric, under its own name.

    Parameters
    ----------
    long_name
        What the metric measures.
    **details
        The other fields of `Metric`, such as `units`, `higher_is`, `reference`, `dims` and `needs`.
        The `family` is "custom" unless given.

    Examples
    --------
    >>> import atrxr, numpy as np
    >>> @atrxr.metric("brightest pixel", units="counts")
    ... def brightest(frame):
    ...     return frame.image[frame.valid].max()
    >>> atrxr.score(np.eye(4, dtype="uint8") * 7, "brightest").brightest.values
    array([[7.]])
    """
    if not isinstance(long_name, str):
        raise ValueError('metric takes a description first, as in @metric("mean gray level")')

    def register(function: Function) -> Function:
        name = function.__name__
        details.setdefault("family", "custom")
        entry = Metric(name, function, long_name, **details)
        if name in ("all", *families()) or (name in METRICS and not _redefines(entry)):
            raise ValueError(f"a metric named {name!r} exists already; give yours another name")
        if entry.higher_is not in get_args(Direction):
            raise ValueError(f"higher_is must be one of {get_args(Direction)}")
        if entry.dims not in ((), ("scale",), ("target",), ("scale", "target")):
            raise ValueError('dims must be (), ("scale",), ("target",) or ("scale", "target")')
        if not {*entry.needs, *entry.accepts} <= set(INPUTS):
            raise ValueError(f"needs and accepts must be tuples of {', '.join(INPUTS)}")
        METRICS[name] = entry
        return function

    return register


def _redefines(entry: Metric) -> bool:
    """Whether a user is running their own definition again, as in a notebook."""
    old = METRICS[entry.name]
    return not old.built_in and old.function.__module__ == entry.function.__module__


def family(name: str, **shared: Unpack[Details]) -> Callable[..., Callable[[Function], Function]]:
    """A `metric` decorator for one family: (long name, direction, reference, units, details)."""

    def member(
        long_name: str, higher_is: Direction, reference: str, units: str = "1", **own: Any
    ) -> Callable[[Function], Function]:
        about = Details(family=name, higher_is=higher_is, reference=reference, units=units)
        return partial(metric, long_name, **about | shared)(**own)

    return member


def survey(author: str = "", equation: int | None = None) -> str:
    """A reference to a metric as the survey reports it."""
    place = f"{PAPER}, " + (f"eq. {equation}" if equation else "section 3")
    return f"{author}, in {place}" if author else place


def families() -> dict[str, list[Metric]]:
    found: dict[str, list[Metric]] = {}
    for entry in METRICS.values():
        found.setdefault(entry.family, []).append(entry)
    return found


def choose(names: Choice | None, given: Collection[str] = ("targets",)) -> list[Metric]:
    """Look up metrics and families; None means the default metrics, and "all" every one.

    A family or "all" brings only the metrics that the inputs `given` allow.
    """
    if names is None:
        return [entry for entry in METRICS.values() if entry.default]
    groups = {"all": [*METRICS.values()], **families(), **{n: [m] for n, m in METRICS.items()}}
    chosen: dict[str, Metric] = {}
    for item in names if isinstance(names, Iterable) and not isinstance(names, str) else [names]:
        if (name := str(getattr(item, "__name__", item))) not in groups:
            nearest = get_close_matches(name.lower(), groups, n=1, cutoff=0)[0]
            hint = (
                "register it with @atrxr.metric" if callable(item) else f"did you mean {nearest!r}?"
            )
            raise ValueError(f"there is no metric named {name!r}; {hint}")
        allowed = {entry.name: entry for entry in groups[name] if not entry.lacks(given)}
        if not allowed:
            missing = groups[name][0].lacks(given)[0]
            raise ValueError(f"{name} needs {missing}: {INPUTS[missing]}")
        chosen |= allowed
    if not chosen:
        raise ValueError('metrics is empty; name a metric or a family, or ask for "all"')
    return list(chosen.values())
