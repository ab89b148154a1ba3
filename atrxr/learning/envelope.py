"""The envelope of a detector: the chance that it finds a target, and the recalls that follow."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import expit, logit

from ..core.blocks import map_frames
from ..core.dims import FRAME_DIMS
from ..core.frame import Frame
from ..core.targets import outlines
from ..core.unpacking import Output
from ..evaluation.frames import clip_coords
from ..evaluation.resampling import Resampling
from ..evaluation.slots import SLOTS, with_slot_dims
from ..io.stack import as_stack
from ..results.loading import with_frames
from ..store import check_whole
from . import envelope_grid, envelope_recall
from .envelope_fitting import SKILL, Odds, doubts_of, skill_of
from .envelope_measures import REVISION, SCR, SIZE, labels_of, measure
from .plain import Data, Flags, Floats, Whole, numbers

FEWEST = 10  # targets that were found, and as many that were missed
FEWEST_CLIPS, RESAMPLES = 3, 1000
STANDARD = 200  # quantiles, which stand for the targets of the fit
MANY_UNFAMILIAR, LITTLE_OVERLAP = 0.1, 0.25
PER_TARGET = {
    "chance": ("chance that the target is found", "1", "easier"),
    "unfamiliar": ("1 if the target is unlike any that the envelope was fitted on", "1", "neither"),
    "target_size": ("root of the target's area", "pixels", "easier"),
    "target_scr": ("signal-to-clutter ratio", "1", "easier"),
}
FIGURES = {
    "recall": "share of the targets that are found",
    "adjusted_recall": "recall on targets as hard as those that the envelope was fitted on",
    "adjusted_recall_difference": "adjusted recall, less that of the first set",
    "overlap": "part of the targets that the first set matches in size and SCR",
    "unfamiliar": "share of the targets that are unlike any that the envelope was fitted on",
    "targets": "number of targets",
}
logger = logging.getLogger("atrxr")


@dataclass(frozen=True, eq=False, repr=False)
class Envelope:
    """Which targets a detector finds, by their size, contrast and clutter. `fit` makes one.

    Printed, it is the envelope in words.
    """

    odds: Odds
    figures: Mapping[str, float]
    sums: Floats
    """The targets, hits and held-out chances in each cell of the grid."""
    standard: Floats
    """Quantiles of the held-out log odds."""
    doubts: Floats

    @classmethod
    def fit(cls, measures: xr.DataArray, outcomes: xr.Dataset, seed: int = 0) -> Self | None:
        """From `target_measures` and one detector's outcomes. None if they are too few."""
        rows = measures.transpose(*SLOTS, "measure").values
        counted, found, clips = _targets(outcomes, ~np.isnan(rows[..., 0]))
        hits, misses, count = found.sum(), (~found).sum(), np.unique(clips).size
        if min(hits, misses) < FEWEST or count < FEWEST_CLIPS:
            logger.warning(
                "The model has no envelope. That needs %d found and %d missed targets in %d clips; "
                "there are %d and %d in %d.",
                *(FEWEST, FEWEST, FEWEST_CLIPS, hits, misses, count),
            )
            return None
        odds, shares, held_out = Odds.fit(rows[counted], found, clips, seed)
        return cls(
            odds,
            skill_of(shares, held_out, found, _draws(clips, outcomes, seed)),
            envelope_grid.tally(rows[counted], found, expit(held_out)),
            np.quantile(held_out, (np.arange(STANDARD) + 0.5) / STANDARD),
            doubts_of(held_out, found, clips),
        )

    @property
    def skill(self) -> xr.Dataset:
        """How well `chance` tells found targets from missed ones, on clips left out of the fit."""
        about = {name: {"long_name": text, "units": "1"} for name, text in SKILL.items()}
        return xr.Dataset({name: ((), self.figures[name], about[name]) for name in SKILL})

    @property
    def grid(self) -> xr.Dataset:
        """The `chance`, the measured `recall` and the `targets` over (size, scr).

        A cell is labelled by its lower edges. With under 10 targets, it has NaN.
        """
        return envelope_grid.as_grid(self.sums)

    def __repr__(self) -> str:
        area, low, high, gap = (self.figures[name] for name in SKILL)
        targets, hits, _ = self.sums.sum(axis=(1, 2))
        lines = [f"Envelope: the detector found {hits / targets:.0%} of {targets:,.0f} targets;"]
        lines += [f"  {line}" for line in envelope_grid.in_words(self.grid)]
        lines.append(
            f"On clips left out, the chance of each target has an area under the ROC of {area:.2f} "
            f"({low:.2f} to {high:.2f}), and is calibrated within {gap:.2f}."
        )
        return "\n".join(lines + ["That is not shown to be better than guessing."] * (low <= 0.5))

    def predict(self, ds: xr.Dataset) -> xr.Dataset:
        """The lazy `chance` that each target of a labelled stack is found. No detector is run.

        It is over (sensor, frame, target) and NaN in empty slots, as are `target_size`,
        `target_scr` and `unfamiliar`, which is 1 for a target unlike any that was fitted on.
        """
        inputs = labels_of(ds := as_stack(ds))
        ds = with_slot_dims(ds)
        slots = inputs["target_top"].sizes["target"]
        outputs = {
            name: Output(
                {"target": slots},
                attrs=dict(zip(("long_name", "units", "higher_is"), about, strict=True)),
            )
            for name, about in PER_TARGET.items()
        }
        return map_frames(ds, partial(_predict, self.odds, slots), outputs, inputs)

    def recall(self, ds: xr.Dataset, *, clip: str | xr.DataArray | None = None) -> xr.Dataset:
        """The `recall` that the detector would reach on a labelled stack, for each sensor.

        `recall_low` and `recall_high` bound it at 95%. They allow for the targets of a `clip` being
        alike, and for any `unfamiliar` ones being all found or all missed.
        """
        each = self._predicted(ds)
        clips = clip_coords(each, each.height.values > 0, clip)["clip"].values
        each, rows, sensors = each[["chance", "unfamiliar"]].compute(), [], list(each.sensor.values)
        for number, sensor in enumerate(sensors):
            one = each.isel(sensor=number).transpose("frame", "target")
            where = np.nonzero(one.chance.notnull().values)
            odds, unfamiliar = logit(one.chance.values[where]), one.unfamiliar.values[where] > 0
            recall = envelope_recall.expected(
                odds, clips[number, where[0]], self.doubts, unfamiliar
            )
            rows.append(_with_interval("recall", *recall) | _familiarity(sensor, unfamiliar))
        return _labelled(rows, "sensor", sensors)

    def adjust(
        self, sets: Mapping[str, tuple[xr.Dataset, xr.Dataset]], *, seed: int = 0
    ) -> xr.Dataset:
        """Put recalls that were measured on different test sets on equal terms.

        Parameters
        ----------
        sets
            For each name, a labelled stack and what `evaluate` gave for it, with any one detector.
            Frames and sensors that are not in the stack are left out, and the rest are pooled.
            Here and in `recall`, what `predict` gave for a stack can stand for it.
        seed
            Of the resamples of clips.

        Returns
        -------
        xarray.Dataset
            Along `set`: the measured `recall`; the `adjusted_recall`, on targets as hard as those
            that the envelope was fitted on; and its `adjusted_recall_difference` from the first
            set's, both with `_low` and `_high`. `overlap`, from 0 to 1, is how alike the set and
            the first are in size and SCR.
        """
        if not (isinstance(sets, Mapping) and sets and all(map(_is_pair, sets.values()))):
            raise ValueError(
                'sets must be such as {"a": (stack, result), ...}, with results from evaluate'
            )
        rows: list[dict[str, float]] = []
        first = None
        for name, (ds, result) in sets.items():
            each, found, clips = _tested(name, self._predicted(ds), result)
            draws = _draws(clips, result, seed)
            own = envelope_recall.adjusted(logit(each["chance"]), found, draws, self.standard)
            cells = envelope_grid.cells_of(np.c_[each["target_size"], each["target_scr"]])
            first = first or (name, own, cells)
            gap, overlap = envelope_recall.difference(own, first[1]), 1.0
            if rows and (overlap := envelope_recall.overlap(cells, first[2])) < LITTLE_OVERLAP:
                logger.warning(
                    "%r and %r hardly overlap: %.0f%% of their targets are alike in size and SCR. "
                    "Their difference rests on the envelope, and holds only for such detectors.",
                    *(first[0], name, 100 * overlap),
                )
            ends = gap.interval(1) if rows else (0, 0)
            rows.append(
                {"recall": found.mean()}
                | _with_interval("adjusted_recall", own.value, *own.share_interval())
                | _with_interval("adjusted_recall_difference", gap.value, *ends)
                | {"overlap": overlap}
                | _familiarity(name, each["unfamiliar"] > 0)
            )
        return _labelled(rows, "set", list(sets))

    def _predicted(self, ds: xr.Dataset) -> xr.Dataset:
        if not (isinstance(ds, xr.Dataset) and PER_TARGET.keys() <= ds.keys()):
            return self.predict(ds)
        check_whole(ds)
        return with_frames(ds)

    def to_dict(self) -> Data:
        arrays = {name: getattr(self, name).tolist() for name in ("sums", "standard", "doubts")}
        return {"revision": REVISION, **self.odds.to_data(), **self.figures, **arrays}

    @classmethod
    def from_dict(cls, data: Data) -> Self:
        if data["revision"] != REVISION:
            raise ValueError("its envelope measures targets in another way; fit it again")
        sums, doubts = numbers(data, "sums", 3, *envelope_grid.SHAPE), numbers(data, "doubts", 2)
        if not sums[0].any() or min(sums.min(), doubts.min()) < 0:
            raise ValueError("its envelope has no targets, or fewer than none")
        figures = {name: float(numbers(data, name)) for name in SKILL}
        return cls(Odds.from_data(data), figures, sums, numbers(data, "standard", STANDARD), doubts)


def _predict(odds: Odds, slots: int, frame: Frame) -> dict[str, Floats]:
    if not (used := outlines(frame).slots).size:
        return {}
    rows, values = measure(frame), np.full((len(PER_TARGET), slots), np.nan)
    values[:, used] = expit(odds(rows)), odds.is_unfamiliar(rows), rows[:, SIZE], abs(rows[:, SCR])
    return dict(zip(PER_TARGET, values, strict=True))


def _is_pair(given: object) -> bool:
    return isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[1], xr.Dataset)


def _tested(
    name: str, each: xr.Dataset, result: xr.Dataset
) -> tuple[dict[str, Floats], Flags, Whole]:
    """For each target that the detector was tried on: `PER_TARGET`, its fate and its clip."""
    outcomes = _of_frames(name, result, each)
    tried = np.flatnonzero(outcomes.present.any(["sensor", "target"]))
    if not tried.size:
        raise ValueError(f"the detector was tried on no target of {name!r}")
    each = each[list(PER_TARGET)].isel(frame=tried).compute().transpose(*SLOTS)
    counted, found, clips = _targets(outcomes.isel(frame=tried), each.chance.notnull().values)
    return {key: each[key].values[counted] for key in PER_TARGET}, found, clips


def _of_frames(name: str, result: xr.Dataset, ds: xr.Dataset) -> xr.Dataset:
    """The outcomes of the stack's frames, which must be the same frames with the same targets."""
    if not {"found", "present", "misses", "clip"} <= result.variables.keys():
        raise ValueError(f"the second part of {name!r} must be what evaluate returns")
    outcomes = result[["found", "present", "misses"]]
    outcomes = outcomes.expand_dims([dim for dim in SLOTS if dim not in outcomes.dims])
    try:
        outcomes = outcomes.sel({dim: ds[dim].values for dim in FRAME_DIMS}).compute()
    except KeyError:
        raise ValueError(
            f"the stack of {name!r} has frames that its result lacks; select the same in both"
        ) from None
    for key in "source", "source_frame", "target", "target_digest":
        is_known = key in ds.coords and key in outcomes.coords
        if is_known and not outcomes[key].variable.broadcast_equals(ds[key].variable):
            raise ValueError(f"the result of {name!r} is of another stack: its {key} differs")
    return outcomes


def _targets(outcomes: xr.Dataset, is_measured: Flags) -> tuple[Flags, Flags, NDArray[np.intp]]:
    """Which slots count; and for those, whether the target was found, and its clip."""
    outcomes = outcomes[["found", "present", "misses"]]
    runs = [dim for dim in outcomes.found.dims if dim not in SLOTS]
    if several := [dim for dim in runs if outcomes.sizes[dim] > 1]:
        raise ValueError(f"the result has more than one {several[0]}; select one with .sel")
    outcomes = outcomes.squeeze(runs).transpose(*SLOTS)
    counted = outcomes.present.values & is_measured & outcomes.misses.notnull().values[..., None]
    clips = outcomes["clip"].broadcast_like(outcomes.misses).values[np.nonzero(counted)[:2]]
    return counted, outcomes.found.values[counted], np.unique(clips, return_inverse=True)[1]


def _draws(clips: Whole, outcomes: xr.Dataset, seed: int) -> Resampling:
    return Resampling.of(clips, RESAMPLES, seed, are_runs=bool(outcomes.clips_are_runs.any()))


def _familiarity(name: object, unfamiliar: Flags) -> dict[str, float]:
    share = unfamiliar.mean() if unfamiliar.size else np.nan
    if share > MANY_UNFAMILIAR:
        logger.warning(
            "%.0f%% of the targets of %r are unlike any that the envelope was fitted on, so it can "
            "say little of them.",
            *(100 * share, name),
        )
    return {"unfamiliar": share, "targets": unfamiliar.size}


def _with_interval(name: str, value: float, low: float, high: float) -> dict[str, float]:
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _labelled(rows: list[dict[str, float]], dim: str, labels: list[str]) -> xr.Dataset:
    about = FIGURES | {
        f"{name}_{end}": f"{end} end of the 95% interval of {name}"
        for name, end in ((name, end) for name in FIGURES for end in ("low", "high"))
    }
    variables = {
        name: (dim, [row[name] for row in rows], {"long_name": about[name], "units": "1"})
        for name in rows[0]
    }
    return xr.Dataset(variables, {dim: np.array(labels, object)})
