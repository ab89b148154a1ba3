"""The ROC by Monte Carlo: draw windows, run the detector, count."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray
from scipy import linalg, special

from ..core.types import Quantity
from . import pixels
from .arguments import checked, either, is_lazy
from .pixels import MATRIX, VECTOR
from .quantities import Domain, Floats, described

Response = Callable[[Floats], Floats]
BATCH = 2**12  # trials that share one stream of random numbers
MAX_TRIALS = 10**8
FEWEST_ALARMS = 10
STATISTICS = {"mean0": VECTOR, "mean1": VECTOR, "cov0": MATRIX, "cov1": MATRIX, "weights": VECTOR}


def monte_carlo(
    mean0: ArrayLike,
    mean1: ArrayLike,
    cov0: ArrayLike,
    cov1: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    p_f: Quantity | None = None,
    threshold: Quantity | None = None,
    response: Response | None = None,
    trials: int = 100_000,
    seed: int = 0,
    confidence: float = 0.95,
    chunks: int = 2**18,
) -> xr.Dataset:
    """Estimate a detector's ROC from random windows, with confidence intervals.

    Parameters
    ----------
    mean0, mean1, cov0, cov1, p_f, threshold
        As for `mismatched`. For `p_f`, the threshold is taken from the draws without the feature.
    weights
        A linear detector. By default the detector is the optimal one of `quadratic`.
    response
        A function that the noisy pixels pass through first.
    trials
        Windows drawn under each hypothesis, at most 100 million.
    seed
        Fixes the draws. Every case of a sweep gets the same ones.
    confidence
        Of the intervals, which are exact or conservative and include the threshold's own error.
    chunks
        Trials per dask task. The result does not depend on it.

    Returns
    -------
    xarray.Dataset
        `p_d` between `p_d_low` and `p_d_high`; and either `threshold`, or `false_alarm_rate` with
        its own limits. It is lazy if an argument is.

    Examples
    --------
    >>> from atrxr import roc
    >>> estimate = roc.monte_carlo(0, [3, 0], 1, p_f=0.01, trials=10_000)
    >>> bool(estimate.p_d_low < roc.p_d(3, 0.01) < estimate.p_d_high)
    True
    """
    for name, value, least in (("trials", trials, 1), ("chunks", chunks, 1), ("seed", seed, 0)):
        if not (isinstance(value, int | float | np.number) and value >= least and value % 1 == 0):
            raise ValueError(f"{name} must be a whole number from {least}; got {value!r}")
    if trials > MAX_TRIALS:
        raise ValueError(f"trials must be at most {MAX_TRIALS:,}; got {trials:,}")
    risk = 1 - float(checked("confidence", confidence))
    given = pixels.hypotheses(
        mean0, mean1, cov0, cov1, weights, **either(p_f=p_f, threshold=threshold)
    )
    if p_f is not None:
        enough = f"at least {FEWEST_ALARMS}/trials, so raise trials"
        given["p_f"] = checked("p_f", given["p_f"], Domain(enough, FEWEST_ALARMS / trials))

    draw = partial(_outputs, given, response, int(trials), int(seed), int(chunks))
    samples = [(draw(hypothesis), ["trial"]) for hypothesis in (0, 1)]
    names = ["p_d", "p_d_low", "p_d_high"]
    estimate: Callable[..., tuple[float, ...]]
    if p_f is None:
        estimate, setting = _at_threshold, given["threshold"]
        names += ["false_alarm_rate", "false_alarm_rate_low", "false_alarm_rate_high"]
    else:
        estimate, setting = _at_p_f, given["p_f"]
        names += ["threshold"]
    results = pixels.apply(
        partial(estimate, risk), [*samples, (setting, [])], [[]] * len(names), vectorize=True
    )
    ds = described(dict(zip(names, results, strict=True)))
    ds = ds.assign_attrs(trials=int(trials), seed=int(seed), confidence=confidence)
    return ds if any(map(is_lazy, given.values())) else ds.compute()


def _outputs(
    given: dict[str, xr.DataArray],
    response: Response | None,
    trials: int,
    seed: int,
    chunks: int,
    hypothesis: int,
) -> xr.DataArray:
    """The detector's outputs under one hypothesis, sorted along `trial`, a case to a chunk."""
    statistics = [
        (given[name].chunk({dim: -1 if dim in dims else 1 for dim in given[name].dims}), dims)
        for name, dims in STATISTICS.items()
        if name in given
    ]
    batches = xr.DataArray(np.arange(math.ceil(trials / BATCH)), dims="batch")
    arguments = [(batches.chunk(math.ceil(chunks / BATCH)), []), *statistics]
    drawn = pixels.apply(
        partial(_draw, seed, hypothesis, response), arguments, [["draw"]], draw=BATCH
    )
    whole = [(drawn.chunk(batch=-1), ["batch", "draw"])]
    return pixels.apply(partial(_sorted, trials), whole, [["trial"]], trial=trials)


def _draw(
    seed: int,
    hypothesis: int,
    response: Response | None,
    batches: NDArray[np.intp],
    *statistics: Floats,
) -> Floats:
    """Some batches of one case. Each batch has its own stream, whichever task draws it."""
    cores = map(len, STATISTICS.values())
    case = [s.reshape(s.shape[-core:]) for s, core in zip(statistics, cores, strict=False)]
    means, factors = case[:2], [np.linalg.cholesky(cov) for cov in case[2:4]]
    outputs = np.empty((*batches.shape, BATCH))
    for index, batch in np.ndenumerate(batches):
        rng = np.random.default_rng([seed, hypothesis, int(batch)])
        x = means[hypothesis] + rng.standard_normal((BATCH, len(means[0]))) @ factors[hypothesis].T
        x = response(x) if response else x
        if len(case) == len(STATISTICS):
            outputs[index] = x @ case[-1]
        else:
            absent, present = (_log_density(x - means[h], factors[h]) for h in (0, 1))
            outputs[index] = present - absent
    return outputs


def _log_density(x: Floats, factor: Floats) -> Floats:
    white = linalg.solve_triangular(factor, x.T, lower=True, check_finite=False)
    return -np.sum(white**2, axis=0) / 2 - np.log(factor.diagonal()).sum()


def _sorted(trials: int, drawn: Floats) -> Floats:
    return np.sort(drawn.reshape(*drawn.shape[:-2], -1)[..., :trials])


def _at_threshold(risk: float, y0: Floats, y1: Floats, threshold: float) -> tuple[float, ...]:
    if np.isnan(y0[-1] + y1[-1] + threshold):
        return (math.nan,) * 6
    counts = (y.size - int(np.searchsorted(y, threshold)) for y in (y1, y0))
    return tuple(value for count in counts for value in _proportion(count, y0.size, risk))


def _at_p_f(risk: float, y0: Floats, y1: Floats, p_f: float) -> tuple[float, ...]:
    """Half of the risk goes to the threshold, and half to the count of detections."""
    from scipy.stats import binom

    if np.isnan(y0[-1] + y1[-1] + p_f):
        return (math.nan,) * 4
    trials = y0.size
    fewest, most = binom.interval(1 - risk / 2, trials, p_f)
    hits, threshold = _hits(y0, y1, round(p_f * trials))
    low = _proportion(_hits(y0, y1, int(fewest))[0], trials, risk / 2)[1]
    high = _proportion(_hits(y0, y1, int(most) + 1)[0], trials, risk / 2)[2]
    return hits / trials, low, high, threshold


def _hits(y0: Floats, y1: Floats, alarms: int) -> tuple[float, float]:
    """The detections at the threshold that passes so many false alarms, and that threshold.

    Outputs that tie at the threshold, as under saturation, pass in equal shares.
    """
    if not 0 < alarms <= y0.size:
        return (y1.size, -math.inf) if alarms else (0, math.inf)
    threshold = y0[-alarms]
    (from0, above0), (from1, above1) = (
        (y.size - np.searchsorted(y, threshold), y.size - np.searchsorted(y, threshold, "right"))
        for y in (y0, y1)
    )
    return above1 + (from1 - above1) * (alarms - above0) / (from0 - above0), threshold


def _proportion(count: float, trials: int, risk: float) -> tuple[float, float, float]:
    """A proportion and its Clopper-Pearson interval."""
    low = special.betaincinv(count, trials - count + 1, risk / 2) if count else 0
    high = special.betainccinv(count + 1, trials - count, risk / 2) if count < trials else 1
    return count / trials, low, high
