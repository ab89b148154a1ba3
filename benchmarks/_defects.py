"""Print the figures of docs/defects.md: ``python -m benchmarks._defects``."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy import special, stats

import atrxr

from ._data import aerial, drone_files
from .harness import sized

METRICS = ["difficulty", "m1", "m2", "m3", "v_max"]
PEAKS = 10, 15, 20, 30, 50, 100, 1000
COUNT = 10
random = np.random.default_rng(0)


def scores(frames: NDArray[np.integer], keep_defects: bool = False) -> xr.Dataset:
    ds = atrxr.open_stack(frames, scales=3, keep_defects=keep_defects)
    return atrxr.score(ds, [*METRICS, "n_defects"]).squeeze().compute()


def ranks(name: str, clean: NDArray[np.integer], hot: int) -> None:
    spoilt = clean.copy()
    for frame in spoilt:
        frame.flat[random.choice(frame.size, COUNT, replace=False)] = random.choice([0, hot], COUNT)
    before, after, kept = scores(clean), scores(spoilt), scores(spoilt, keep_defects=True)
    cells = [f"{name}, {len(clean)}", f"{before.n_defects.sum().item():.0f}"]
    cells.append(f"{(after.n_defects - before.n_defects).mean().item() / COUNT:.0%}")
    for metric in METRICS:
        rho = (stats.spearmanr(before[metric], s[metric], nan_policy="omit") for s in (after, kept))
        cells.append("{:.3f} ({:.2f})".format(*(each.statistic for each in rho)))
    print("|", " | ".join(cells), "|")


def points(name: str, sigma: float, sampled: bool = False) -> None:
    """1,600 points, each in a tile of its own, at all sub-pixel positions."""
    x = np.arange(-6, 6) - np.linspace(-0.5, 0.5, sized(40, 3), endpoint=False)[:, None] * (
        sigma > 0
    )
    width = sigma or 0.01
    spread = special.ndtr((x + 0.5) / width) - special.ndtr((x - 0.5) / width)
    spread = np.exp(-0.5 * (x / width) ** 2) if sampled else spread
    scene = np.outer(*[(spread / spread.max(axis=1, keepdims=True)).ravel()] * 2)
    frames = random.normal(7000 + 4 * np.multiply.outer(PEAKS, scene), 4).round().astype("u2")
    hit = atrxr.score(frames, "n_defects", window=12).n_defects[0] > 0
    shares = hit.mean(["window_y", "window_x"]).values
    print(f"| {name} |", " | ".join(f"{100 * share:.1f}" for share in shares), "|")


def main() -> None:
    ground = aerial().image[0, : sized(None, 3)].values
    clips = atrxr.open_stack(drone_files()[: sized(None, 3)])
    sky = clips.image[0, clips.source_frame[0].values == 0].values
    for name, frames in ("hit-uav", ground), ("drone-ir", sky):
        ranks(name, frames, 255)
        raw = [random.normal(6700 + 1.3 * frame, 2).round().astype("u2") for frame in frames]
        ranks(f"{name} as raw", np.array(raw), 16383)
    points("defect", 0)
    for sigma in 0.5, 0.4:
        points(f"point, σ = {sigma}", sigma)
        points(f"point, σ = {sigma}, sampled", sigma, sampled=True)


if __name__ == "__main__":
    main()
