"""One sensor's model, from a frame's features to its predictions. docs/fitting.md has the method.

Each stage is a function of the models so far, so that fitting can run it with those of a fold.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from .familiar import Familiar
from .habits import DETECTION_FEATURES, SCORE_FEATURE, TALLY, Found, Habits
from .neighbours import CHANGE, SUPPORT
from .plain import Bounded, Data, Floats, Likeness, Linear, Trees, numbers
from .scene import SPOT_FEATURES, TILE_FEATURES, WHOLE_FEATURES, Scene

Stage: TypeAlias = Trees | Linear | Bounded | Likeness
Stages: TypeAlias = Mapping[str, Callable[[NDArray[np.floating]], Floats]]
TARGETS, FOUND, FALSE, STRAY, SHARE, DIFFICULTY = range(6)
"""In a frame's outlook: the sums of its spots' outputs and of its tiles', and two more."""
OUTLOOK = 7 + WHOLE_FEATURES + SPOT_FEATURES + 3
OF_DETECTOR = [FOUND, FALSE, STRAY, SHARE, OUTLOOK - 2, OUTLOOK - 1, OUTLOOK]
"""In an outlook `with_reckoning`: what was learnt from the detector, and not from the labels."""
ALARMS, LOW, UNCERTAINTY = 1, 2, 4
"""In a frame's review: what its detections' chances add up to, and the detector's own doubt."""
REVIEW = 4 + TALLY + 2 + CHANGE + DETECTION_FEATURES + OUTLOOK
TRUST = 0.8  # in a plain reckoning; a further model learns what that leaves
STAGES: dict[str, tuple[type[Stage], tuple[int, ...]]] = {
    "spots": (Trees, (SPOT_FEATURES, 3)),
    "tiles": (Trees, (TILE_FEATURES,)),
    "targets": (Linear, (1,)),
    "rank": (Bounded, (1,)),
    "risk_trees": (Trees, (OUTLOOK + 1, 2)),
    "risk_smooth": (Likeness, (OUTLOOK + 1,)),
    "risk": (Linear, (3,)),
    "truth_trees": (Trees, (DETECTION_FEATURES,)),
    "truth_line": (Bounded, (DETECTION_FEATURES,)),
    "truth_near": (Bounded, (2 + SUPPORT,)),
    "rest": (Trees, (REVIEW, 3)),
    "rest_line": (Bounded, (REVIEW,)),
    "errors": (Linear, (4,)),
}
"""Each model's type, and its numbers of features and outputs."""


def outlook(stages: Stages, scene: Scene, difficulty: float) -> Floats:
    """What the spots and tiles foretell, the whole frame, and what its likely targets are like."""
    spots = stages["spots"](scene.spots).reshape(-1, 3)
    sums, weights = spots.sum(axis=0), spots[:, TARGETS] ** 2
    total = weights.sum() + 1e-9
    own = stages["tiles"](scene.tiles).sum(), sums[FOUND] / (sums[TARGETS] + 1e-3), difficulty
    likely = weights @ scene.spots / total, weights @ spots / total
    return np.concatenate([sums, own, [np.log(total)], scene.whole, *likely])


def with_reckoning(stages: Stages, outlooks: Floats) -> Floats:
    """Add to each outlook the error that its sums give by the definition of `error`."""
    targets = np.maximum(stages["targets"](outlooks[:, [TARGETS]]), 0.05)
    error = 1 - outlooks[:, SHARE] * targets / (targets + outlooks[:, STRAY])
    return np.column_stack([outlooks, error])


def risk_opinions(stages: Stages, reckoned: Floats) -> Floats:
    """For each frame, two opinions on its error's rank, and the baseline."""
    rank, beyond = stages["risk_trees"](reckoned).T
    plain = stages["rank"](reckoned[:, -1:])
    fitted = (rank + 2 * (plain + beyond)) / 3, TRUST * plain + stages["risk_smooth"](reckoned)
    return np.column_stack([*fitted, reckoned[:, DIFFICULTY]])


def chances(stages: Stages, features: NDArray[np.floating]) -> Floats:
    """Each detection's chance of being true, by its own frame."""
    return (stages["truth_trees"](features) + expit(stages["truth_line"](features))) / 2


def evidence(alone: Floats, features: NDArray[np.floating], support: Floats) -> Floats:
    """What the chances are revised by, where there are neighbouring frames."""
    scores = expit(features[:, SCORE_FEATURE])
    return np.column_stack([logit(alone.clip(0.001, 0.999)), scores, np.sqrt(support)])


def review(stages: Stages, found: Found, outlook: Floats) -> Floats:
    """What the detections' chances of being true add up to, and what the telling ones are like."""
    features = found.features
    true = chances(stages, features)
    if np.isfinite(found.support).any():
        true = expit(stages["truth_near"](evidence(true, features, found.support)))
    beyond = max(found.counted - true.size, 0)
    hits = true[: found.counted].sum() + (beyond * true[-1] if beyond else 0)
    weights = true**2
    sums = hits, found.counted - hits, true[found.counted :].sum(), true @ (1 - true)
    lacking = outlook[TARGETS] - hits, true.max(initial=0)
    likely = weights @ features / (weights.sum() + 1e-9)
    return np.concatenate([sums, found.tally, lacking, found.change, likely, outlook])


def error_opinions(stages: Stages, reviews: Floats) -> tuple[Floats, Floats]:
    """For each frame two opinions on its errors and two baselines; and false alarms' share."""
    unseen, surplus, root = stages["rest"](reviews).T
    unseen = (unseen + stages["rest_line"](reviews)) / 2
    alarms = np.maximum(reviews[:, ALARMS] + surplus / 2, reviews[:, ALARMS] / 2)
    misses = np.maximum(reviews[:, LOW] + unseen, reviews[:, LOW] / 2) + 1e-9
    plain = reviews[:, ALARMS] + reviews[:, LOW]
    count = np.maximum(TRUST * np.sqrt(plain + 1e-9) + root, 0) ** 2
    opinions = np.column_stack(
        [alarms + misses, count, reviews[:, [DIFFICULTY - OUTLOOK, UNCERTAINTY]]]
    )
    return opinions, alarms / (alarms + misses)


def parted(errors: Floats, share: Floats, counted: Floats, lean: float) -> Floats:
    """Hits, misses and false alarms, whose odds against misses are multiplied by `lean`."""
    errors = np.maximum(errors, 0)
    alarms = np.minimum(errors * share * lean / (share * lean + 1 - share), counted)
    return np.column_stack([counted - alarms, errors - alarms, alarms])


class Doubt(NamedTuple):
    """How far off the estimates of precision and recall were, on clips left out."""

    precision: float
    recall: float
    """Like `precision`, the standard error of the log odds."""
    clips: float
    """The number of equal clips that would tell as much as those of the fit."""
    frames: float


@dataclass(frozen=True, eq=False)
class Predictor:
    dtype: str
    alterations: str
    """Such as "residual", or "" for the files' own pixels."""
    gray_range: float
    scale: int
    """That of `difficulty`."""
    habits: Habits
    stages: Mapping[str, Stage]
    lean: float
    familiar: Familiar
    doubt: Doubt

    def risk(self, outlook: Floats) -> float:
        opinions = risk_opinions(self.stages, with_reckoning(self.stages, outlook[None]))
        return min(max(self.stages["risk"](opinions)[0], 0), 1)

    def errors(self, found: Found, outlook: Floats) -> Floats:
        """The expected hits, misses and false alarms."""
        opinions, share = error_opinions(self.stages, review(self.stages, found, outlook)[None])
        counted = np.array([found.counted], float)
        return parted(self.stages["errors"](opinions), share, counted, self.lean)[0]

    def to_data(self) -> Data:
        names = "dtype", "alterations", "gray_range", "scale", "lean"
        return {name: getattr(self, name) for name in names} | {
            "doubt": list(self.doubt),
            "detector": self.habits.to_data(),
            "familiar": self.familiar.to_data(),
            "stages": {name: self.stages[name].to_data() for name in STAGES},
        }

    @classmethod
    def from_data(cls, data: Data) -> Self:
        gray_range, scale, lean = (float(numbers(data, k)) for k in ("gray_range", "scale", "lean"))
        doubt = Doubt(*numbers(data, "doubt", len(Doubt._fields)).tolist())
        if not (3 <= scale <= 9 and min(gray_range, lean, *doubt) > 0 and doubt.clips > 1):
            raise ValueError("some of its numbers are out of their range")
        stages = {
            name: kind.from_data(data["stages"][name], *sizes)
            for name, (kind, sizes) in STAGES.items()
        }
        habits, familiar = Habits.from_data(data["detector"]), Familiar.from_data(data["familiar"])
        pixels = str(data["dtype"]), str(data["alterations"]), gray_range
        return cls(*pixels, int(scale), habits, stages, lean, familiar, doubt)
