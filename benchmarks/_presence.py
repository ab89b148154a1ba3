"""Fit `presence`, and measure it, `clutter` and emptiness: ``python -m benchmarks._presence``.

Each pair is a scene with its targets and the same scene without. Every area under the ROC comes
from a fit that saw none of the pair's clip or flight.
"""

from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, optimize, stats

from atrxr.metrics import Frame, Regions
from atrxr.metrics.families.difficulty import PRESENT, UNSEEN, clutter, difficulty, presence_cues
from atrxr.metrics.spots import CANDIDATES, LIKELIEST, cell_size, evidence, spots

from ._data import aerial, drones
from ._scenes import erased
from .harness import sized

SCALE, FOLDS = 3, 5
RANDOM = np.random.default_rng(0)
Array = NDArray[np.float64]


class Pair(NamedTuple):
    kind: str
    clip: str
    full: Array
    empty: Array


def implanted(ground: Array, contrast: float) -> Array:
    """Add a soft or sharp spot, 3 to 9 pixels wide, anywhere but at the border."""
    y, x = np.ogrid[: len(ground), : ground.shape[1]]
    row, column = RANDOM.uniform(10, np.subtract(ground.shape, 10))
    distance = np.hypot(y - row, x - column) / (RANDOM.uniform(3, 9) / 2)
    return ground + contrast * 0.5 ** (distance ** RANDOM.choice([2, 8]))


def pairs() -> Iterator[Pair]:
    for name, ds in ("drone-ir", drones()), ("hit-uav", aerial().load()):
        for index in range(sized(ds.sizes["frame"], 4)):
            frame = ds.isel(sensor=0, frame=index)
            file = PurePath(frame.source.item()).stem
            clip = file if name == "drone-ir" else file.rpartition("_")[0]
            ground = erased(frame)
            yield Pair(name, clip, frame.image.values, ground)
            ground = 40 + ground * RANDOM.uniform(0.15, 0.7)
            ground += RANDOM.normal(0, RANDOM.uniform(0.5, 4), ground.shape)
            with_spot = implanted(ground, RANDOM.lognormal(np.log(50), 0.5))
            yield Pair(f"spots on {name}", clip, with_spot, ground)
    for index in range(sized(200, 3)):
        noise = RANDOM.normal(size=(256, 320))
        noise = ndimage.gaussian_filter(noise, RANDOM.choice([0, 0, 0.7]))
        sigma, contrast = 2 ** RANDOM.uniform(-1, 3), 2 ** RANDOM.uniform(1, 7)
        ground = 100 + sigma * noise / noise.std()
        with_spot = implanted(ground, sigma * contrast)
        yield Pair("spots in noise", str(index), with_spot, ground)
    for index in range(sized(100, 3)):
        texture = ndimage.gaussian_filter(RANDOM.normal(size=(256, 320)), RANDOM.uniform(2, 6))
        ground = RANDOM.normal(80 + 12 * texture / texture.std(), RANDOM.uniform(1, 3))
        with_spot = implanted(ground, 12 * 2 ** RANDOM.uniform(1, 3.5))
        yield Pair("spots in texture", str(index), with_spot, ground)


def as_frame(image: Array) -> Frame:
    counts = image.round().clip(0, 255).astype(np.uint8)
    y, x = map(np.arange, counts.shape)
    return Frame(counts, np.ones(counts.shape, bool), 255, y, x)


def described(image: Array) -> tuple[Array, Array, float, float]:
    """The cues of a fixed number of candidates, 1 for those that exist, evidence and clutter."""
    frame = as_frame(image)
    found = spots(frame, cell_size(SCALE))
    assert found
    cues = presence_cues(found)[:CANDIDATES]
    exist = (np.arange(CANDIDATES) < len(cues)).astype(np.float64)
    cues = np.pad(cues, ((0, CANDIDATES - len(cues)), (0, 0)), "edge")
    return cues, exist, evidence(frame, cell_size(SCALE)), clutter(Regions(frame, SCALE))


def fit(cues: Array, exist: Array, sure: Array) -> Array:
    """The likeliest powers under a Gaussian prior. Arrays are over (pair, full or empty, ...).

    Frames count as far as they are `sure` to hold more than noise. The search starts from the odds
    that `difficulty` uses, since it finds a poor local optimum from zero.
    """
    sign = np.array([1, -1])

    def loss(powers: Array) -> tuple[float, Array]:
        each = exist * np.exp(np.minimum(cues @ powers, 100))
        odds = UNSEEN + each.sum(-1)
        pull = (sure * sign / (1 + odds**sign) / odds)[..., None] * each
        value = powers @ powers / 4 + (sure * np.log1p(odds**-sign)).sum()
        return value, powers / 2 - np.tensordot(pull, cues, 3)

    start = np.r_[LIKELIEST, 0, 0, 0] / 2
    start[-1] = -np.median((cues @ start).max(-1))
    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B").x


def area(scores: Array) -> float:
    """Under the ROC, of all full frames against all empty ones."""
    return stats.mannwhitneyu(*scores.T).statistic / len(scores) ** 2


def blank_sky() -> Iterator[Array]:
    """The top 64 rows of drone frames, if free of labels and within 2.5 counts of a cubic."""
    y, x = np.mgrid[-1:1:64j, -1:1:320j].reshape(2, -1)
    cubic = np.stack([y**i * x**j for i in range(4) for j in range(4 - i)], 1)
    ds = drones()
    tops = ds.target_top.where(ds.target_bottom > ds.target_top).min("target")[0]
    for image in ds.image.values[0, tops > 72, :64].astype(float):
        if np.linalg.lstsq(cubic, image.ravel())[1] < 2.5**2 * image.size:
            yield image


def in_noise(contrast: float, count: int) -> Iterator[Array]:
    square = np.pad(np.full((4, 4), 3.0 * contrast), [(100, 152), (101, 215)])
    for _ in range(count):
        yield RANDOM.normal(100 + square, 3, square.shape)


def emptiness() -> None:
    """`difficulty` of frames with nothing in them, and with next to nothing."""
    sets = {"blank sky": blank_sky()}
    for contrast, count in (0, 2000), (1.5, 100), (2, 100), (2.5, 100), (3, 100):
        sets[f"4×4 pixels, {contrast} deviations warm, in white noise"] = in_noise(
            contrast, sized(count, 1)
        )
    for name, images in sets.items():
        regions = (Regions(as_frame(image), SCALE) for image in images)
        both = [(difficulty(each), evidence(each.frame, cell_size(SCALE))) for each in regions]
        hard, sure = np.transpose(both)
        print(
            f"{name}, {hard.size} frames: {(sure < 0.5).sum()} count as empty; "
            f"median difficulty {np.median(hard):.2f}, highest {hard.max():.2f}"
        )


def main() -> None:
    rows = [
        (p.kind, p.clip, *zip(described(p.full), described(p.empty), strict=True)) for p in pairs()
    ]
    kinds, clips, cues, exist, sure, levels = map(np.array, zip(*rows, strict=True))

    def left_out(test: NDArray[np.bool_]) -> Array:
        powers = fit(cues[~test], exist[~test], sure[~test])
        odds = UNSEEN + (exist[test] * np.exp(cues[test] @ powers)).sum(-1)
        return sure[test] * odds / (1 + odds)

    scores, folds = np.empty(sure.shape), np.unique(clips, return_inverse=True)[1] % FOLDS
    for fold in range(FOLDS):
        scores[folds == fold] = left_out(folds == fold)
    print("Fitted on all:", fit(cues, exist, sure).round(2).tolist(), "\nIn use:", PRESENT.tolist())
    for kind in dict.fromkeys(kinds):
        own, source = kinds == kind, np.char.endswith(kinds, kind.split()[-1])
        found, false = (scores[own] > 0.5).mean(0)
        change = np.percentile(abs(levels[own, 0] / levels[own, 1] - 1), [50, 95])
        print(
            f"{kind}, {own.sum()} pairs: area {area(scores[own]):.2f}, "
            f"{area(left_out(source)[own[source]]):.2f} with its whole source left out; "
            f"over 0.5 in {found:.0%} with targets and {false:.0%} without; "
            f"targets change clutter by {change[0]:.1%}, or {change[1]:.1%} at the 95th percentile"
        )


if __name__ == "__main__":
    main()
    emptiness()
