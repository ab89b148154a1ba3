"""A fitted model as users hold it, and as a file."""

import hashlib
import json
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

import numpy as np
import pandas as pd
import xarray as xr

from .. import __version__
from ..core.dims import FRAME_DIMS
from ..core.engine import Call, sweep
from ..core.parameters import as_json
from ..core.terminal import printable
from ..core.types import PathLike, Source, StorageOptions
from ..detect.detectors import DetectorLike
from ..evaluation.frames import Frames, frames_run
from ..evaluation.sampling import given_clips
from ..io.files import redact
from ..io.labels.settings import Reading
from ..io.stack import as_stack
from ..io.urls import file_system
from ..metrics import METRICS
from ..results.saving import new_file
from . import scene, serving, skill, supplying
from .envelope import Envelope
from .plain import Data
from .predictor import Predictor

NAME, FORMAT = "atrxr model", 1
MOST_BYTES = 2**28
MANY_UNFAMILIAR = 0.2
ESTIMATES = {
    "precision": "estimated share of the detections that are targets",
    "recall": "estimated share of the targets that are found",
    "unfamiliar": "share of the frames that are unlike any that the model was fitted on",
    "frames": "frames that the detector was run on",
}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Where one detector fails. `atrxr.fit` makes one, and `atrxr.load_model` reads one.

    Printed, it says how good it is.

    Attributes
    ----------
    skill
        Spearman's correlation `rho` on clips left out, from `low` to `high` at 95%, of each
        predictor with a frame's `error` and with its `count` of errors; and a `verdict`.
    envelope
        The model of each target's chance to be found, or None if targets were too few.
    """

    predictors: Mapping[str, Predictor]
    skill: pd.DataFrame
    envelope: Envelope | None
    about: Mapping[str, str]

    def __repr__(self) -> str:
        name, rule, clip = (self.about[key] for key in ("detector", "rule", "clip"))
        lines = [printable(f"Model of {name}, by {rule}. A clip is: {clip}.")]
        for sensor, own in self.predictors.items():
            fitted = f"{own.doubt.frames:,.0f} frames, threshold {own.habits.threshold:.3g}"
            lines.append(printable(f"{sensor} ({fitted}). Spearman's rho on clips left out (95%):"))
            lines += skill.in_words(self.skill.xs(sensor), own.doubt.clips)
        return "\n".join(lines + (["", repr(self.envelope)] if self.envelope else []))

    def predict(
        self,
        ds: Source,
        detector: DetectorLike | None = None,
        *,
        frames: Frames = None,
        format: str | None = None,
        box_origin: int | None = None,
        frame_origin: int | None = None,
        storage_options: StorageOptions | None = None,
    ) -> xr.Dataset:
        """Predict how the detector does on each frame. Labels are never used.

        Parameters
        ----------
        ds
            A stack, or anything that `open_stack` takes, from the same kind of camera.
        detector
            The same detector's output on these frames, if it has been run.
        frames, format, box_origin, frame_origin, storage_options
            Which frames it was run on, and how its files are read, as for `atrxr.evaluate`.

        Returns
        -------
        xarray.Dataset
            Lazy, over (sensor, frame): `risk`, which estimates `error` from the pixels alone, and
            `unfamiliar`, which is 1 where the frame is unlike any of the fit. `detector` adds
            `expected_hits`, `expected_misses` and `expected_false_alarms`. Missing frames are NaN.
        """
        calls, inputs = self.calls(
            ds := as_stack(ds), detector, frames=frames, format=format, box_origin=box_origin,
            frame_origin=frame_origin, storage_options=storage_options,
        )  # fmt: skip
        return sweep(ds, calls, inputs).assign_attrs(parameters=as_json({"model": self.digest}))

    def calls(
        self,
        ds: xr.Dataset,
        detector: DetectorLike | None = None,
        *,
        frames: Frames = None,
        format: str | None = None,
        box_origin: int | None = None,
        frame_origin: int | None = None,
        storage_options: StorageOptions | None = None,
    ) -> tuple[list[Call], dict[str, xr.DataArray]]:
        """What `predict` hands the engine, for `atrxr.score` to run in its own pass."""
        names = serving.sensors_for(self.predictors, ds.sensor.values)
        predictors = [self.predictors[name] for name in names]
        for sensor, predictor in enumerate(predictors):
            serving.check_pixels(predictor, ds, sensor)
        token = "_".join(str([*self.predictors].index(name)) for name in names)
        inputs = {"predictor": serving.shipped(predictors, f"model-{self.digest}-{token}")}
        if detector is None:
            if frames is not None:
                raise ValueError("frames= says where a detector was run; give its output too")
            return [serving.from_pixels()], inputs
        found = supplying.supply(
            detector, ds, [each.habits for each in predictors], frames_run(ds, frames),
            frames is not None, Reading(format, box_origin, frame_origin), storage_options,
        )  # fmt: skip
        return [serving.from_pixels(), serving.from_detections(found.run)], inputs | found.inputs

    def estimate(
        self, outputs: xr.Dataset, *, clip: str | xr.DataArray | None = None
    ) -> xr.Dataset:
        """The detector's `precision` and `recall` on frames without labels, for each sensor.

        `outputs` are those of `predict` with detections, or a store or a selection of them. Each
        figure has `_low` and `_high`, which hold the measured one 19 times in 20 if the frames are
        like those of the fit. `clip` is as for `fit`, and by default the coordinate that was named
        there. Without one each video is a clip, and stills come in clips as long as the fit's.
        """
        if not (isinstance(outputs, xr.Dataset) and {*serving.FROM_DETECTIONS} <= {*outputs}):
            raise ValueError("estimate takes what predict(stack, detections) gives")
        outputs = outputs[[*serving.FROM_DETECTIONS, "unfamiliar"]]
        outputs = outputs.expand_dims([dim for dim in FRAME_DIMS if dim not in outputs.dims])
        if swept := {*outputs.unfamiliar.dims} - {*FRAME_DIMS}:
            raise ValueError(f"the outputs sweep {swept.pop()}; select one value of it")
        if clip is None and self.about["clip"] in outputs.coords:
            clip = self.about["clip"]
        if (clip := given_clips(outputs, clip)) is not None:
            outputs = outputs.assign_coords(clip=clip.variable.set_dims(outputs.unfamiliar.sizes))
        names, rows = serving.sensors_for(self.predictors, outputs.sensor.values), []
        outputs = outputs.compute()
        for sensor, name in enumerate(names):
            own = outputs.isel(sensor=sensor).dropna("frame", subset=["expected_hits"])
            doubt, count = self.predictors[name].doubt, own.sizes["frame"]
            totals = np.array([own[each].values.sum() for each in serving.FROM_DETECTIONS])
            clips = _clips(own, clip is not None, doubt.frames / doubt.clips)
            share = own.unfamiliar.values.mean() if count else np.nan
            rows.append(
                skill.estimated(totals, doubt, clips) | {"unfamiliar": share, "frames": count}
            )
            if share > MANY_UNFAMILIAR:
                logging.getLogger("atrxr").warning(
                    "%.0f%% of the frames are unlike any that the model was fitted on, so the true "
                    "precision and recall may lie outside the intervals.",
                    100 * share,
                )
        variables = {key: ("sensor", [row[key] for row in rows], _about(key)) for key in rows[0]}
        return xr.Dataset(variables, {"sensor": outputs.sensor.values})

    def save(
        self,
        path: PathLike,
        *,
        overwrite: bool = False,
        storage_options: StorageOptions | None = None,
    ) -> None:
        """Write the model as JSON. It replaces another model, and with `overwrite` any file."""
        head = {"is": NAME, "format": FORMAT, "digest": self.digest}
        head["versions"] = {"atrxr": __version__, "scikit-learn": version("scikit-learn")}
        ours = _text({"is": NAME})[:-1].encode()
        with new_file(path, overwrite, storage_options, ours) as file:
            file.write_text(_text({**head, **self._data}), "ascii")

    @cached_property
    def digest(self) -> str:
        """A short hash of all that the model holds."""
        return hashlib.sha256(_text(self._data).encode()).hexdigest()[:16]

    @property
    def _data(self) -> Data:
        return {
            "revisions": _revisions(),
            "about": self.about,
            "skill": self.skill.reset_index().replace({np.nan: None}).to_dict("list"),
            "sensors": {name: each.to_data() for name, each in self.predictors.items()},
            "envelope": self.envelope and self.envelope.to_dict(),
        }


def load_model(path: PathLike, *, storage_options: StorageOptions | None = None) -> Model:
    """Read what `Model.save` wrote, from a path or a URL. Nothing in the file is ever run.

    Examples
    --------
    >>> import atrxr, pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "model.json")
    >>> _ = path.write_text("[]")
    >>> atrxr.load_model(path)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: ...model.json is no model; make one with atrxr.fit and its save
    """
    name = redact(os.fspath(path))
    fs, location = file_system(os.path.expanduser(path), storage_options or {})
    with fs.open(location, "rb") as file:
        text = file.read(MOST_BYTES)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = None
    if not (isinstance(data, dict) and data.get("is") == NAME):
        if NAME.encode() in text[:64]:
            raise ValueError(f"{name} is damaged or cut short; copy it or fit it again")
        raise ValueError(f"{name} is no model; make one with atrxr.fit and its save")
    if data.get("format") != FORMAT or data.get("revisions") != _revisions():
        raise ValueError(
            f"{name} was saved by another version of atrxr, whose metrics or format differ: it has "
            f"revisions {data.get('revisions')!r:.80}, and this one {_revisions()}. Fit it again"
        )
    try:
        model = _from_data(data)
        if model.digest != data["digest"]:
            raise ValueError("it has changed since it was saved")
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{name} is damaged: {why}") from None
    return model


def as_loaded(model: Model) -> Model:
    """The model as its file would give it, so that saving changes nothing."""
    return _from_data(json.loads(_text(model._data)))


def _from_data(data: Data) -> Model:
    predictors = {name: Predictor.from_data(each) for name, each in data["sensors"].items()}
    table = pd.DataFrame(data["skill"]).set_index(skill.INDEX)[[*skill.FIGURES, "verdict"]]
    table = table.astype(dict.fromkeys(skill.FIGURES, float))
    envelope = data["envelope"] and Envelope.from_dict(data["envelope"])
    about = {key: str(data["about"][key]) for key in ("detector", "clip", "rule")}
    return Model(predictors, table, envelope or None, about)


def _revisions() -> dict[str, int]:
    return {"features": scene.REVISION, "difficulty": METRICS["difficulty"].revision}


def _text(data: Data) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False)


def _clips(own: xr.Dataset, is_given: bool, usual_length: float) -> float:
    """The number of equal, independent clips that one sensor's frames are worth."""
    by_length = max(own.sizes["frame"] / usual_length, 1)
    is_video = "source_frame" in own.coords and (own.source_frame.values > 0).any()
    if not (own.sizes["frame"] and (is_given or is_video)):
        return by_length
    labels = own["clip" if is_given else "source"].values
    sizes = pd.Series(labels).value_counts(dropna=False).to_numpy(float)
    return min(sizes.sum() ** 2 / (sizes @ sizes), by_length)


def _about(key: str) -> dict[str, str]:
    name, _, end = key.partition("_")
    long_name = f"{end} end of the 95% interval of {name}" if end else ESTIMATES[name]
    return {"long_name": long_name, "units": "1"}
