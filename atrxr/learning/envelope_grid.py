"""The envelope over size and SCR: as a grid, and in words."""

from itertools import combinations, product

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from .envelope_measures import SCR, SIZE
from .plain import Floats

SIZES = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, np.inf])
SCRS = np.array([0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, np.inf])
SHAPE = SIZES.size - 1, SCRS.size - 1
FEWEST_IN_CELL, FEWEST_IN_REGION = 10, 30
LEVELS = {0.99: "99 in 100", 0.9: "9 in 10", 0.75: "3 in 4", 0.5: "1 in 2"}


def cells_of(measures: Floats) -> NDArray[np.intp]:
    """Each target's flat place in the grid."""
    size, scr = measures[:, SIZE], abs(measures[:, SCR])
    return np.ravel_multi_index(
        (np.digitize(size, SIZES[1:-1]), np.digitize(scr, SCRS[1:-1])), SHAPE
    )


def tally(measures: Floats, *weights: NDArray[np.generic]) -> Floats:
    """The number of targets in each cell, and then the sum of each of `weights`."""
    cells, count = cells_of(measures), SHAPE[0] * SHAPE[1]
    sums = [np.bincount(cells, each, count) for each in (None, *weights)]
    return np.reshape(sums, (-1, *SHAPE)).astype(float)


def as_grid(sums: Floats) -> xr.Dataset:
    """Label a `tally` of hits and chances, without the empty rows and columns at its ends."""
    targets, hits, chances = sums
    enough = np.where(targets >= FEWEST_IN_CELL, targets, np.nan)
    variables = {
        "chance": (chances / enough, "mean chance that a target is found"),
        "recall": (hits / enough, "share of the targets that were found"),
        "targets": (targets.astype(int), "number of targets"),
    }
    size = {"long_name": "root of the target's area, from", "units": "pixels"}
    scr = {"long_name": "signal-to-clutter ratio, from", "units": "1"}
    grid = xr.Dataset(
        {
            n: (("size", "scr"), v, {"long_name": a, "units": "1"})
            for n, (v, a) in variables.items()
        },
        {"size": ("size", SIZES[:-1], size), "scr": ("scr", SCRS[:-1], scr)},
    ).assign_coords(size_to=("size", SIZES[1:]), scr_to=("scr", SCRS[1:]))
    rows, columns = (slice(at.min(), at.max() + 1) for at in np.nonzero(targets))
    return grid.isel(size=rows, scr=columns)


def _region(grid: xr.Dataset, level: float) -> xr.Dataset | None:
    """The range of sizes, from some SCR up, that holds most targets and no cell under `level`.

    It begins and ends at cells that have a chance, and its targets were found that often too.
    """
    targets, chance, recall = grid.targets.values, grid.chance.values, grid.recall.values
    known = np.where(np.isnan(chance), 0, targets)
    most, best = max(FEWEST_IN_REGION, round(3 / (1 - level))) - 1, None  # the rule of three
    for rows, first in product(combinations(range(len(known) + 1), 2), range(known.shape[1])):
        part = np.s_[slice(*rows), first:]
        count = known[part].sum()
        is_tight = known[part][0].any() and known[part][-1].any() and known[part][:, 0].any()
        is_reached = np.nansum((recall * known)[part]) >= level * count
        if count > most and is_tight and is_reached and not (chance[part] < level).any():
            most, best = count, part
    return None if best is None else grid.isel(size=best[0], scr=best[1])


def regions(grid: xr.Dataset) -> dict[str, xr.Dataset]:
    """The part of the grid for each level that more targets reach than the one above it."""
    found, most = {}, 0
    for level, words in LEVELS.items():
        if (part := _region(grid, level)) is not None and part.targets.sum() > most:
            found[words], most = part, int(part.targets.sum())
    return found


def in_words(grid: xr.Dataset) -> list[str]:
    lines = []
    for words, part in regions(grid).items():
        low, high, scr = part["size"].values[0], part.size_to.values[-1], part.scr.values[0]
        sizes = f"{low:g} to {high:g} pixels" if high < np.inf else f"{low:g} pixels or more"
        scrs = f"an SCR of {scr:g} or more" if scr else "any SCR"
        share = float(part.targets.sum() / grid.targets.sum())
        lines.append(f"at least {words} at {sizes} and {scrs} ({share:.0%} of the targets)")
    return lines or [
        f"no range of size and SCR has {FEWEST_IN_REGION} targets, and 1 in 2 throughout"
    ]
