"""P_D and the longest range, for a flat list of designs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..roc import normal
from ..roc.quantities import Floats
from .atmosphere import Table
from .signals import norms
from .transfer import Optics

TOLERANCE = 1e-5  # of the logarithm of the range
FARTHEST = 1e12  # metres


@dataclass(frozen=True)
class Designs:
    """Columns of equal length, named as the arguments of `performance` and the fields of `Optics`.

    Further, `contrast` is over the noise at zero range, `eta` is one frame's threshold, and
    `scale` is focal_length/pitch.
    """

    columns: Mapping[str, Floats]
    shape: tuple[int, int]
    table: Table | None

    def __getitem__(self, at: NDArray[np.intp]) -> "Designs":
        return Designs({k: v[at] for k, v in self.columns.items()}, self.shape, self.table)

    @property
    def optics(self) -> Optics:
        return Optics(*(self.columns[name] for name in Optics._fields))

    def contrast(self, r: Floats) -> Floats:
        fading = self.table.at(r) if self.table else np.exp(-self.columns["extinction"] * r)
        return self.columns["contrast"] * fading

    def sides(self, r: Floats) -> tuple[Floats, Floats]:
        """The pixels of the target, as far as the frame holds it."""
        height, width = (self.columns[name] for name in ("target_height", "target_width"))
        scale = self.columns["scale"] / r
        return np.minimum(height * scale, self.shape[0]), np.minimum(width * scale, self.shape[1])

    def detection(self, r: Floats) -> tuple[Floats, Floats]:
        """P_D and l, both as means over the target's position within a pixel."""
        p_d, l = np.empty((2, r.size))
        contrast = self.contrast(r)
        eta, hits, looks = (self.columns[name] for name in ("eta", "hits", "looks"))
        for at, norm in norms(self.optics, *self.sides(r)):
            each = contrast[at, None] * norm
            chance = special.ndtr(each - eta[at, None])
            if looks[at].max() > 1:
                chance = confirmed(chance, hits[at, None], looks[at, None])
            p_d[at], l[at] = chance.mean(axis=1), each.mean(axis=1)
        return p_d, l

    def max_range(self) -> Floats:
        """Where P_D falls to the goal: NaN if it is never reached, and inf if it still is at the
        end of the table.

        Secant steps from a rough solution, on the logarithms of range and of l, between which
        the relation is nearly straight. A step that leaves the bracket gives way to bisection.
        """
        c = self.columns
        needed = c["eta"] - normal.q_inverse(per_frame(c["goal"], c["hits"], c["looks"]))
        end = self.table.ranges[-1] if self.table else FARTHEST
        filling = np.minimum(c["target_height"] / self.shape[0], c["target_width"] / self.shape[1])
        nearest = np.log(np.minimum(filling * c["scale"], end) * 1e-3)
        result = np.where(needed <= 0, np.inf, np.nan)
        at = np.flatnonzero((needed > 0) & (c["contrast"] > 0))
        first, last = nearest[at], np.full(at.size, np.log(end) - 1e-12)
        x, slope = self[at]._rough_range(needed[at], first, last)
        low, high, before = first - 1, last + 1, None  # outside the limits until those are tried
        while at.size:
            margin = self[at]._margin(np.exp(x), needed[at])
            low, high = np.where(margin > 0, (x, high), (low, x))
            trusted = np.ones(at.size, bool)
            if before is not None:
                secant = (margin - before[1]) / (x - before[0])
                slope = np.where(secant < 0, secant, slope)
                trusted = abs(margin) < 0.7 * abs(before[1])
            step = x - margin / slope
            stalled = (abs(step - x) <= TOLERANCE) & (abs(margin) > 100 * TOLERANCE)
            trusted &= (low <= step) & (step <= high) & ~stalled
            step = np.clip(np.where(trusted, step, (low + high) / 2), first, last)
            done = ~(abs(step - x) > TOLERANCE)
            found = np.select([high <= first, low >= last], [np.nan, np.inf], np.exp(step))
            result[at[done]] = found[done]
            at, before = at[~done], (x[~done], margin[~done])
            x, slope, low, high, first, last = np.array([step, slope, low, high, first, last])[
                :, ~done
            ]
        return result

    def _margin(self, r: Floats, needed: Floats) -> Floats:
        """The logarithm of the l that would give this P_D at any position, over that needed."""
        c = self.columns
        p_d, l = self.detection(r)
        even = c["eta"] - normal.q_inverse(per_frame(p_d, c["hits"], c["looks"]))
        return np.log(np.maximum(np.where(np.isfinite(even), even, l) / needed, 1e-300))

    def _rough_range(self, needed: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The logarithm of the range by a rule of thumb for ‖s‖, and the margin's slope there."""
        optics = self.optics
        core = np.sqrt(2 + (1.8 * optics.q) ** 2 + (3.5 * optics.blur) ** 2 + optics.defocus**2)

        def margin(x: Floats) -> Floats:
            height, width = self.sides(np.exp(x))
            norm = height * width / ((height**2 + core**2) * (width**2 + core**2)) ** 0.25
            return np.log(np.maximum(self.contrast(np.exp(x)) * norm / needed, 1e-300))

        for _ in range(12):
            x = (low + high) / 2
            low, high = np.where(margin(x) > 0, (x, high), (low, x))
        return x, np.minimum((margin(x) - margin(x - 0.01)) / 0.01, -0.1)


def confirmed(p: Floats, hits: Floats, looks: Floats) -> Floats:
    """The chance of at least `hits` in `looks` independent frames."""
    return special.betainc(hits, looks - hits + 1, p)


def per_frame(p: Floats, hits: Floats, looks: Floats) -> Floats:
    """The inverse of `confirmed`."""
    return p if np.all(looks == 1) else special.betaincinv(hits, looks - hits + 1, p)
