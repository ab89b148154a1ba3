"""Fitting one sensor's stages in turn, each on what the earlier ones say of clips left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.stats import rankdata

from ..core.scales import DEFAULT_SCALES
from .examples import Example, truth
from .habits import SCORE_FEATURE
from .learners import (
    Fitted,
    Numbers,
    Rows,
    blend,
    forest,
    kernel_ridge,
    logistic,
    ridge,
    sampled,
    slope,
)
from .neighbours import SUPPORT
from .plain import Bounded, Floats, Linear, Whole
from .predictor import (
    ALARMS,
    LOW,
    OF_DETECTOR,
    OUTLOOK,
    TARGETS,
    TRUST,
    Stage,
    Stages,
    chances,
    error_opinions,
    evidence,
    outlook,
    parted,
    review,
    risk_opinions,
    with_reckoning,
)

SITE_ROWS, TRUTH_ROWS = {"spots": 20_000, "tiles": 50_000}, 20_000
LEAST_GAIN = 0.05  # so that a model without skill still ranks the frames
FEWEST_SUPPORTED = 100  # detections with neighbouring frames
RISK_MIXES = np.array([[0.75, 0.25, 0], [0.25, 0.75, 0], [0, 0, 1]])
ERRORS_MIXES = np.array([[0.2, 0.8, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
"""What a model chooses among: mixes of its own two opinions, and each baseline alone."""


class Outcomes(NamedTuple):
    """What the detector did in each frame."""

    error: Floats
    hits: Floats
    misses: Floats
    false_alarms: Floats

    @property
    def count(self) -> Floats:  # type: ignore[override]
        return self.misses + self.false_alarms


@dataclass
class Training:
    """The stages so far: the final ones, and for each fold those that have not seen it."""

    examples: Sequence[Example]
    outcomes: Outcomes
    clips: Whole
    folds: Whole
    seed: int
    final: dict[str, Stage] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.count = int(self.folds.max()) + 1
        self.without: list[dict[str, Any]] = [{} for _ in range(self.count)]

    def difficulty(self) -> tuple[int, Floats]:
        """The scale at which it follows the error best, and its values there.

        The finest has a head start, which only few clips could not make up.
        """
        values = np.array([each.seen.difficulties for each in self.examples])
        ranks = rankdata(values, axis=0) - (len(values) + 1) / 2
        rhos = rankdata(self.outcomes.error) @ ranks / (np.sum(ranks**2, axis=0) + 1e-9)
        rhos[0] += 2 / (self.clips.max() + 1)
        best = rhos.argmax()
        return DEFAULT_SCALES[best], values[:, best]

    def outlooks(self, difficulty: Floats) -> Floats:
        """Fit the models of spots and tiles. Returns each frame's outlook, `with_reckoning`."""
        for name, rows_wanted in SITE_ROWS.items():
            features = [getattr(each.seen.scene, name) for each in self.examples]
            outputs = [getattr(each, name) for each in self.examples]
            if not any(map(len, features)):  # blank frames have no spots
                features[0] = np.zeros((1, *features[0].shape[1:]))
                outputs[0] = np.zeros((1, *outputs[0].shape[1:]))
            interest = np.concatenate(outputs).reshape(sum(map(len, outputs)), -1).sum(axis=1)
            rows = sampled(features, outputs, self.folds, interest, rows_wanted, self.seed)
            self._add(name, forest(rows, self.count, self.seed))
        frames = zip(self.folds, self.examples, difficulty, strict=True)
        outlooks = np.array([outlook(self.without[k], one.seen.scene, d) for k, one, d in frames])
        targets = self.outcomes.hits + self.outcomes.misses
        others = (self.folds != fold for fold in range(self.count))
        lines = [slope(outlooks[kept, TARGETS], targets[kept]) for kept in others]
        self._add("targets", Fitted(lines, slope(outlooks[:, TARGETS], targets)))
        return self._without_echo(self._held_out(with_reckoning, outlooks))

    def _without_echo(self, reckoned: Floats) -> Floats:
        """Blank what spots and tiles say of the detector, if it runs against its errors.

        Then they know only the other folds' mean, which is low just where a fold's own is high.
        Later stages would turn that round, and seem skilful on the very clips that were left out.
        """
        if not slope(reckoned[:, -1], rankdata(self.outcomes.error)).weights.any():
            reckoned[:, OF_DETECTOR] = reckoned[:, OF_DETECTOR].mean(axis=0)
        return reckoned

    def risk(self, reckoned: Floats) -> Floats:
        """Fit the models of a frame's error. Returns their blend on clips left out."""
        error = self.outcomes.error
        ranks = rankdata(error) / error.size
        self._add("rank", ridge(Rows.of(reckoned[:, -1:], ranks, self.folds), self.count, 0))
        plain = self.final["rank"](reckoned[:, -1:])
        rows = Rows.of(reckoned, np.column_stack([ranks, ranks - plain]), self.folds)
        self._add("risk_trees", trees := forest(rows, self.count, self.seed, np.array([0.5, 1])))
        rows = rows._replace(outputs=ranks - TRUST * plain)
        self._add("risk_smooth", kernel_ridge(rows, self.seed, trees.importances))
        opinions = self._levelled(self._held_out(risk_opinions, reckoned), ranks)
        weights, held_out = self._blend(opinions, error, RISK_MIXES)
        blended = opinions @ weights
        gain = max(slope(blended, error).weights[0], LEAST_GAIN * error.std())
        self.final["risk"] = Linear(weights * gain, float(error.mean() - gain * blended.mean()))
        return held_out

    def reviews(self, reckoned: Floats) -> Floats:
        """Fit the models of a detection's being true."""
        features, outputs = map(list, zip(*map(truth, self.examples), strict=True))
        scores = np.concatenate([each[:, SCORE_FEATURE + 1] for each in features], dtype=float)
        rows = sampled(features, outputs, self.folds, 4 * scores**2, TRUTH_ROWS, self.seed)
        alone, support = np.hsplit(rows.features, [-SUPPORT])
        rows = rows._replace(features=alone)
        self._add("truth_trees", forest(rows, self.count, self.seed))
        self._add("truth_line", logistic(rows, self.count, SCORE_FEATURE))
        self._add("truth_near", self._revision(rows, support.astype(float)))
        frames = zip(self.folds, self.examples, reckoned[:, :OUTLOOK], strict=True)
        return np.array([review(self.without[k], each.seen.found, own) for k, each, own in frames])

    def _revision(self, rows: Rows, support: Floats) -> Fitted[Bounded]:
        """How neighbouring frames change a detection's chance: not at all, if too few have any."""
        has = np.isfinite(support[:, 0])
        if has.sum() < FEWEST_SUPPORTED:
            first = np.eye(2 + SUPPORT)[0]
            same = Bounded(Linear(first, 0), np.outer([-10, 10], first))
            return Fitted([same] * self.count, same)
        alone = self._held_out(chances, rows.features, rows.folds)
        features = evidence(alone, rows.features, support)
        rows = Rows(features[has], rows.outputs[has], rows.folds[has], rows.weights[has])
        return logistic(rows, self.count, free=0)

    def errors(self, reviews: Floats) -> tuple[Floats, Floats, float]:
        """Fit the models of a frame's count of errors.

        Returns, on clips left out, their blend and its three parts; and the `lean` between those.
        """
        _, _, misses, alarms = self.outcomes
        count = self.outcomes.count
        root = np.sqrt(count) - TRUST * np.sqrt(reviews[:, ALARMS] + reviews[:, LOW] + 1e-9)
        rest = np.column_stack([misses - reviews[:, LOW], alarms - reviews[:, ALARMS], root])
        rows, penalty = Rows.of(reviews, rest, self.folds), 0.2 + 20 / (self.clips.max() + 1)
        self._add("rest", forest(rows, self.count, self.seed, 1 / (rest.std(axis=0) + 0.01)))
        self._add("rest_line", ridge(rows._replace(outputs=rest[:, 0]), self.count, penalty))
        both = self._held_out(lambda *given: np.column_stack(error_opinions(*given)), reviews)
        opinions, share = both[:, :-1], both[:, -1]
        weights, held_out = self._blend(self._levelled(opinions, count), count, ERRORS_MIXES)
        # A line that is not negative where the opinions are 0, and that gives the right total.
        blended = opinions @ weights
        floor = np.clip(slope(blended, count).intercept, 0, 0.9 * count.mean())
        gain = (count.mean() - floor) / (blended.mean() + 1e-12)
        self.final["errors"] = Linear(weights * gain, float(floor))

        counted = np.array([each.seen.found.counted for each in self.examples], float)

        def parts(log_lean: float) -> Floats:
            return parted(blended * gain + floor, share, counted, np.exp(log_lean))

        def surplus(log_lean: float) -> float:
            return parts(log_lean)[:, -1].sum() - alarms.sum()

        is_between = surplus(-4) < 0 < surplus(4)
        log_lean = brentq(surplus, -4, 4) if is_between else -4 * np.sign(surplus(0))
        return held_out, parts(log_lean), float(np.exp(log_lean))

    def _levelled(self, opinions: Floats, outcome: Floats) -> Floats:
        """The model's two opinions, as if all folds had been given one intercept.

        Leaving out a hard fold lowers just its own predictions, so that a model that knows nothing
        would correlate below 0, and any model too low beside the baselines.
        """
        shifts = np.zeros((self.count, opinions.shape[1]))
        np.add.at(shifts[:, :2], self.folds, (outcome[:, None] - opinions[:, :2]) / outcome.size)
        return opinions + shifts[self.folds]

    def _blend(self, opinions: Floats, outcome: Floats, mixes: Floats) -> tuple[Floats, Floats]:
        return blend(opinions, outcome, self.folds, mixes, int(self.clips.max()) + 1)

    def _add(self, name: str, fitted: Fitted[Any]) -> None:
        self.final[name] = fitted.final
        for stages, model in zip(self.without, fitted.without, strict=True):
            stages[name] = model

    def _held_out(
        self, stage: Callable[[Stages, Any], Floats], rows: Numbers, folds: Whole | None = None
    ) -> Floats:
        """Each row's result by the stages that have not seen it. By default the rows are frames."""
        folds = self.folds if folds is None else folds
        parts = [stage(stages, rows[folds == k]) for k, stages in enumerate(self.without)]
        return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]
