"""Print how well `difficulty` and `predict` do: ``python -m benchmarks._accuracy``.

Correlations are Spearman's, of `difficulty` at scale 3 with `measured_difficulty`, and intervals
hold 95% of resamples of frames. The first synthetic set is drone-ir's sky, without its own targets,
with Gaussian spots of 3 to 9 pixels and noise added. The others are made by `_scenes`. `_crowds`
then fits the constants for crowds anew, and gives figures from flights and clips left out.

P_D is of squares of 1, 9 and 49 pixels, with 1 or 4 counts of noise, at P_F = 0.01 and 0.001, in 8
frames of each set. For each case the contrast is the one at which the frame's covariance predicts
l = 2, 3 or 4.5, so that few cases are certain. With jitter, targets lie anywhere on the pixel
grid.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import xarray as xr
from scipy import ndimage

import atrxr
from atrxr import detect

from . import _crowds, _scenes
from ._data import aerial, crowded, drones, flights, holds_few_people, people
from .harness import Row, sized

IMPLANTS = {  # blur, jitter, and the mean error allowed
    "on the pixel grid": (0, False, 0.05),
    "blur of 0.7 and jitter": (0.7, True, 0.05),
    "jitter without blur": (0, True, 0.05),
}


def sky(drone: xr.Dataset, seed: int = 7) -> xr.Dataset:
    """Synthetic small targets against the real sky, cloud and horizon of each drone frame."""
    random, images, masks = np.random.default_rng(seed), [], []
    y, x = np.ogrid[:200, :320]
    inside = (drone.target_top - 3 <= drone.y) & (drone.y < drone.target_bottom + 3)
    inside = inside & (drone.target_left - 3 <= drone.x) & (drone.x < drone.target_right + 3)
    holes = inside.any("target").transpose(*drone.image.dims)
    for image, hole in zip(drone.image.values[0], holes.values[0], strict=True):
        nearest = ndimage.distance_transform_edt(hole, return_distances=False, return_indices=True)
        ground = image[*nearest][:200].astype(float)
        ground = (ground - ground.mean()) * random.uniform(0.15, 0.9) + 100
        row, column = random.uniform((10, 10), (150, 310))
        width, noise = np.exp(random.uniform(np.log([3, 0.5]), np.log([9, 5])))
        spot = np.exp(-0.5 * ((y - row) ** 2 + (x - column) ** 2) / (width / 3.6) ** 2)
        ground += spot * random.lognormal(np.log(65), 0.5)
        images.append(random.normal(ground, noise).round().clip(0, 255).astype(np.uint8))
        masks.append(spot > 0.2)
    return atrxr.open_stack(np.array(images), targets=np.array(masks), scales=3)


def samples(hit_uav: xr.Dataset, drone: xr.Dataset) -> Iterator[_crowds.Sample]:
    """Every set that the constants for crowds are fitted on, with its weight."""
    sample, random, further = _crowds.sample, np.random.default_rng(1), crowded(scales=3).load()
    few, flown, clips = holds_few_people(hit_uav), flights(hit_uav), drone.source.values[0]
    yield sample("further frames of HIT-UAV", further, flights(further), 11)
    yield sample("HIT-UAV, one to three people", hit_uav.isel(frame=few), flown[few], 9)
    yield sample("HIT-UAV, the rest", hit_uav.isel(frame=~few), flown[~few], 1)
    yield sample("drone-ir", drone, clips, 3.5, lone=True)
    yield sample("spots on drone-ir's sky", sky(drone, 1), clips, 1.2, lone=True, k=1)
    count = sized(150, 5)
    for side in sized([256, 512], [64]):
        for name, backgrounds, sources, weight in [
            ("HIT-UAV's ground", list(_scenes.grounds(hit_uav, (side, side), random)), flown, 2),
            ("cloud", list(_scenes.clouds(count, side, random)), np.arange(count), 0.5),
            ("blank sky", [np.zeros((side, side))] * count, np.arange(count), 0.2),
        ]:
            spots = _scenes.stacked(_scenes.with_spots(backgrounds, random))
            yield sample(f"spots on {name}, {side}×{side}", spots, sources, weight, lone=True, k=1)
    cutouts = _scenes.cutouts(hit_uav)
    backgrounds = chain(*(_scenes.grounds(ds, (240, 320), random) for ds in (hit_uav, drone)))
    passing = _scenes.stacked(_scenes.passing(backgrounds, cutouts, random))
    yield sample("people put on real backgrounds", passing, np.r_[flown, clips], 1.3)
    peopled = further.isel(frame=(further.target_class[0] == "Person").any("target").values)
    closer = _scenes.stacked(_scenes.closer(peopled, random))
    yield sample("HIT-UAV's people, enlarged", closer, flights(peopled), 1)


def correlation(name: str, ds: xr.Dataset, target: float | None, **options: Any) -> Row:
    table = detect.validate(ds, ["difficulty", "m2"], clip="frame", **options).squeeze()
    ours = table.sel(metric="difficulty")
    measured = (
        f"{ours.low:.2f} to {ours.high:.2f} on {ours.frames:d} frames; "
        f"m2 reaches {table.rho.sel(metric='m2'):.2f}"
    )
    return Row(f"`difficulty` on {name}", float(ours.rho), "ρ", measured, at_least=target)


def implants(name: str, ds: xr.Dataset) -> Iterator[Row]:
    frames = np.linspace(0, ds.sizes["frame"] - 1, sized(8, 1)).astype(int)
    ds = ds.isel(frame=frames, y=slice(sized(None, 96)), x=slice(sized(None, 96)))
    for case, (blur, jitter, most) in IMPLANTS.items():
        grid: dict[str, Any] = {
            "r": [1, 7 / 3, 7],
            "k": 49,
            "sigma": [1, 4],
            "p_f": [1e-2, 1e-3],
            "blur": blur,
        }
        grid["jitter"] = jitter
        unit = detect.predict(ds, contrast=1, goal=None, **grid).l.reset_coords(drop=True)
        grid["contrast"] = (xr.DataArray([2, 3, 4.5], dims="strength") / unit).compute()
        measured = detect.implant(ds, trials=sized(500, 10), **grid).compute()
        error = detect.predict(ds, goal=None, **grid)[["p_d", "p_d_gaussian"]].compute() - measured
        for variable, limit in ("p_d", most), ("p_d_gaussian", None):
            size = abs(error[variable])
            note = f"bias {error[variable].mean():+.3f}, worst {size.max():.2f}"
            what = f"Mean error of `{variable}` on {name}, {case}"
            yield Row(
                what, float(size.mean()), "", f"{note}, {size.count():d} cases", at_most=limit
            )


def dips(name: str, ds: xr.Dataset) -> Iterator[Row]:
    """How far P_D falls below its best so far, as a target grows from 3 to 16 pixels a side."""
    grid: dict[str, Any] = {
        "r": 1 / np.geomspace(3.125, 15.625, sized(40, 2)),
        "contrast": np.geomspace(10, 150, sized(12, 1)),
    }
    grid |= {"k": 1, "blur": [0, 0.5, 1], "p_f": [1e-3, 1e-4]}
    p_d = detect.predict(ds.isel(y=slice(256), x=slice(320)), goal=None, **grid).p_d.compute()
    deepest = (p_d.cumulative("r").max() - p_d).max("r")
    for (blur, p_f), case in deepest.to_series().dropna().groupby(["blur", "p_f"]):
        what = f"Approaches with a dip over 0.1 on {name}, blur {blur:g}, p_f {p_f:g}"
        note = f"{(case > 0.3).mean():.1%} over 0.3, deepest {case.max():.2f}, of {case.size}"
        yield Row(what, 100 * (case > 0.1).mean(), "%", note)


def run() -> Iterator[Row]:
    hit_uav, few, drone = aerial(scales=3), people(), drones()
    area = (drone.target_bottom - drone.target_top) * (drone.target_right - drone.target_left)
    small = drone.isel(frame=(area.sum("target") <= sized(170, 1000)).values[0])
    yield correlation("drone-ir", drone, 0.7)
    yield correlation("hit-uav, one to three people", few, 0.78)
    yield correlation("hit-uav, the rest", hit_uav.isel(frame=~holds_few_people(hit_uav)), None)
    yield correlation("hit-uav, all", hit_uav, None)
    yield correlation("further frames of HIT-UAV", crowded(scales=3), 0.7)
    yield correlation("drone-ir's boxes of up to 170 pixels, k = 1", small, None, k=1)
    yield correlation("synthetic small targets, k = 1", sky(drone), 0.8, k=1)
    yield from _crowds.left_out(list(samples(hit_uav.load(), drone)))
    yield from implants("drone-ir", drone)
    yield from implants("hit-uav", few)
    yield from dips("drone-ir", drone.isel(frame=slice(3, None, 14)))
    yield from dips("hit-uav", hit_uav.isel(frame=slice(2, None, 16)))


if __name__ == "__main__":
    for row in run():
        print(row, flush=True)
