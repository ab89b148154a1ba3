"""A matched filter's P_D on rendered frames, measured through the public calls alone."""

import numpy as np
import xarray as xr

from atrxr import detect, imaging

BACKGROUND, SPACING, REACH = 300, 24, 8


def templates(camera, y, x, **target):
    """The target's image without noise, at each (y, x), about the middle of its box."""
    blank = np.zeros((y.size, 40, 40), "float32")
    ds = imaging.insert(blank, camera, at=(20 + y, 20 + x), counts_per_kelvin=1, **target)
    ds = ds.isel(sensor=0, target=0).compute()
    rows = ((ds.target_top + ds.target_bottom) // 2).values - REACH
    columns = ((ds.target_left + ds.target_right) // 2).values - REACH
    cuts = zip(ds.image.values, rows, columns, strict=True)
    side = 2 * REACH + 1
    return xr.DataArray(
        [each[i : i + side, j : j + side] for each, i, j in cuts], dims=("frame", "y", "x")
    )


def measure(camera, p_f, phases, seed=0, **target):
    """P_D of the filter that knows each target's place and phase, and of one that searches.

    All targets of a frame share one of `phases`² sub-pixel positions. The search has one template,
    for a target amid its box, and finds a target by any alarm whose window touches it.
    """
    steps = (np.indices((phases, phases)).reshape(2, -1) + 0.5) / phases
    y, x = (xr.DataArray(each, dims="frame") for each in steps)
    grid = np.meshgrid(
        *(np.arange(SPACING // 2, n - SPACING // 2 + 1, SPACING) for n in camera.shape)
    )
    rows, columns = (xr.DataArray(each.ravel(), dims="target") for each in grid)
    empty = imaging.render(camera, phases**2, background=BACKGROUND, seed=seed)
    ds = imaging.insert(empty, camera, at=(rows + y, columns + x), **target).persist()
    noise = {"p_f": p_f, "sigma": camera.netd, "background": BACKGROUND, "top": 1}
    exact, centred = (
        templates(camera, y, x, **target),
        templates(camera, 0 * y[:1], 0 * x[:1], **target),
    )
    known = detect.matched_search(ds, exact, **noise)[["hits", "true_positions"]].sum().compute()
    search = detect.matched_search(ds, centred[0], **noise)[["found", "features"]].sum().compute()
    assert known.true_positions == rows.size * phases**2
    return float(known.hits / known.true_positions), float(search.found / search.features)
