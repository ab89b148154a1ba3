"""What a metric is given: one frame, or one frame at one scale, and the features they share."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ..kernels.complexity.splitting import split
from ..kernels.holes import nearest_valid
from ..kernels.planes import narrow
from ..kernels.runs import Runs, as_plane, as_runs

Function = TypeVar("Function", bound=Callable[..., Any])


def feature(function: Function) -> Function:
    """Compute `function(frame or regions, *args)` once, when a metric first asks for it.

    `functools.cached_property` will not do: on Python 3.11 it makes threads take turns.

    Examples
    --------
    >>> import atrxr, numpy as np
    >>> @atrxr.metrics.feature
    ... def ordered(frame):
    ...     return np.sort(frame.image[frame.valid])
    >>> @atrxr.metric("gray level of a rank")
    ... def level(frame, rank=0):
    ...     return ordered(frame)[rank]
    >>> frame = np.array([[4, 2], [9, 7]], "uint8")
    >>> atrxr.score(frame, "level", level_rank=[0, -1]).level.values  # it is sorted once
    array([[[2., 9.]]])
    """

    @wraps(function)
    def remembered(subject: "Frame | Regions", *args: Hashable) -> object:
        key = function, *args
        if key not in subject.features:
            subject.features[key] = function(subject, *args)
        return subject.features[key]

    return cast(Function, remembered)


@dataclass(eq=False)
class Frame:
    """One frame without its padding. At least one pixel is valid."""

    image: NDArray[Any]
    """The counts, in the type that the sensor stored them in."""
    valid: NDArray[np.bool_]
    """False where a pixel is NaN, infinite, ignored or defective."""
    gray_range: float
    y: NDArray[np.integer]
    """The stack's position of each row; `x` is the same for columns."""
    x: NDArray[np.integer]
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """This frame's part of each further array that the computation was given."""
    features: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    defects: NDArray[np.intp] | None = None
    """The flat indices of the pixels that are not `valid` for being defective, if looked for."""
    spared: NDArray[np.intp] | None = None
    """Those of the pixels that look defective, and stay valid for being a labelled target."""
    neighbours: Mapping[int, "Frame"] = field(default_factory=dict, repr=False)
    """The frames within the computation's reach that have data, by how much later they come."""

    def without(self, defects: NDArray[np.intp], spared: NDArray[np.intp] | None) -> "Frame":
        """The frame with these defective pixels as no data."""
        valid = self.valid.copy()
        valid.flat[defects] = False
        return replace(self, valid=valid, defects=defects, spared=spared, features={})

    @property
    def label_free(self) -> "Frame":
        """The frame as it would be if no target were labelled."""
        return self if self.spared is None or not self.spared.size else _unspared(self)

    def crop(self, rows: slice, columns: slice, inputs: Mapping[str, Any]) -> "Frame":
        """A part of the frame, with the defects that were found in the whole."""
        image, valid = self.image[rows, columns].copy(), self.valid[rows, columns].copy()

        def within(pixels: NDArray[np.intp] | None) -> NDArray[np.intp] | None:
            if pixels is None or not pixels.size:
                return pixels
            y, x = np.divmod(pixels, self.x.size)
            y, x = y - rows.start, x - columns.start
            inside = (y >= 0) & (y < image.shape[0]) & (x >= 0) & (x < image.shape[1])
            return (y * image.shape[1] + x)[inside]

        return replace(
            self, image=image, valid=valid, y=self.y[rows], x=self.x[columns], inputs=inputs,
            features={}, defects=within(self.defects), spared=within(self.spared),
        )  # fmt: skip

    @property
    @feature
    def gray(self) -> NDArray[Any]:
        """`filled` less a constant, in a type that the kernels take."""
        return narrow(self.filled)

    @property
    @feature
    def filled(self) -> NDArray[Any]:
        """The image for filters: a pixel without data has the value of the nearest with data."""
        if self.mask is None:
            return self.image
        image = self.image.copy()
        image.ravel()[self.holes] = image.take(nearest_valid(self.valid, self.holes))
        return image

    @property
    @feature
    def holes(self) -> NDArray[np.intp]:
        """The flat indices of the pixels without data."""
        return np.flatnonzero(~self.valid)

    @property
    @feature
    def mask(self) -> NDArray[np.bool_] | None:
        """`valid`, or None if all pixels are."""
        return None if self.valid.all() else self.valid


@dataclass(eq=False)
class Regions:
    """A frame at one scale. It is segmented only when `labels` or `count` is read."""

    frame: Frame
    scale: int
    nested: tuple[int, ...] = ()
    """If scales are nested, all of them, from the largest down."""
    features: dict[Hashable, Any] = field(init=False, repr=False)
    """Kept by the frame, so that all `Regions` of one frame and scale share them."""

    def __post_init__(self) -> None:
        self.features = self.frame.features.setdefault((Regions, self.scale, self.nested), {})

    def input(self, name: str) -> NDArray[Any] | None:
        """An array that the user gave for this scale or for all, or None."""
        inputs = self.frame.inputs
        return inputs.get(f"{name}@{self.scale}", inputs.get(name))

    @property
    @feature
    def labels(self) -> NDArray[np.int32]:
        """Regions 1 to `count`, and 0 where there is none. Ours are in raster order."""
        return as_plane(self.runs)

    @property
    def count(self) -> int:
        return self.runs.regions

    @property
    def names(self) -> NDArray[Any]:
        """What regions 1 to `count` are called in the user's labels, or in ours."""
        return self._given[1] if self._given else np.arange(1, self.count + 1)

    @property
    @feature
    def runs(self) -> Runs:
        """The labels, as the kernels keep them."""
        if self._given:
            return as_runs(self._given[0], self._given[1].size)
        scales = self.nested or (self.scale,)
        return _segmented(self.frame, scales)[scales.index(self.scale)]

    @property
    @feature
    def _given(self) -> tuple[NDArray[np.int32], NDArray[Any]] | None:
        given = self.input("labels")
        return None if given is None else renumber(given, self.frame.valid)


@feature
def _unspared(frame: Frame) -> Frame:
    assert frame.defects is not None and frame.spared is not None
    return frame.without(np.union1d(frame.defects, frame.spared), None)


@feature
def _segmented(frame: Frame, scales: tuple[int, ...]) -> list[Runs]:
    return split(frame.gray, frame.mask, scales)


def renumber(
    labels: NDArray[Any], valid: NDArray[np.bool_]
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """A user's labels as 1 to N in their order, with 0 for none, and the names of those N."""
    labels = np.where(valid & (labels > 0), labels, 0)
    names = labels.astype(np.int64)
    if (names != labels).any():
        raise ValueError("labels and lines must be whole numbers, with 0 for none")
    if names.max() > names.size:
        used = np.union1d(names, 0)
        return np.searchsorted(used, names).astype(np.int32), used[1:]
    present = np.bincount(names.ravel()) > 0
    present[0] = False
    return present.cumsum(dtype=np.int32)[names], np.flatnonzero(present)
