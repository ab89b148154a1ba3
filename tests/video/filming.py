"""Small clips whose motion and targets are known."""

import numpy as np
from scipy import ndimage

from benchmarks._footage import camera, film, spot

SHAPE = 128, 160


def ground(seed=0):
    rng = np.random.default_rng(seed)
    layers = (s * ndimage.gaussian_filter(rng.normal(size=(300, 400)), s) for s in (1.5, 4, 10))
    return 110 + 45 * sum(layers)


def pan(count, down=0.4, right=-1.3, seed=0):
    """Noisy floats of a steady pan."""
    path = lambda n: (down * (n - count / 2), right * (n - count / 2), 0, 1)  # noqa: E731
    frames = film(ground(seed), camera(path, count, ground(seed), SHAPE), SHAPE)
    return frames + np.random.default_rng(seed).normal(0, 1, frames.shape)


def sky(count, seed=0):
    """Noise over a fixed pattern, with columns."""
    rng = np.random.default_rng(seed)
    fixed = rng.normal(0, 1, SHAPE) + rng.normal(0, 2, SHAPE[1])
    return 60 + fixed + rng.normal(0, 1, (count, *SHAPE))


def with_target(frames, sigma=1.2, peak=40):
    """It is at (40 + n, 50 + n) in frame n."""
    return frames + [peak * spot(40 + n, 50 + n, sigma, SHAPE) for n in range(len(frames))]


def whole(frames):
    return frames.round().clip(0, 255).astype("u1")
