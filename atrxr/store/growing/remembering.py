"""The arguments that a store was made with, which an append takes over."""

import json
from collections.abc import Collection, Mapping
from itertools import compress
from typing import Any, TypeAlias

from ...io.files import redact
from ...io.notes import EARLIER, NOTE, lasting
from ...metrics.registry import INPUTS, METRICS, Choice, Metric, choose
from ..job import Job
from ..location import Location
from ..record import Record

Arguments: TypeAlias = Mapping[str, Any]
"""Keyword arguments, each of the type that its function states."""

ABOUT_TARGETS = "classes", "format", "box_origin", "frame_origin"


def reading(record: Record, given: Arguments) -> Arguments:
    """Return the arguments of `open_stack`, with the store's own for those that are not given."""
    assert record.recipe
    stored = lasting(record.reading) | {"scales": record.recipe["scales"]}
    merged = stored | {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        if isinstance(value, Mapping) and isinstance(stored.get(name), Mapping):
            merged[name] = stored[name] | dict(value)  # a value for each sensor
    return merged if "targets" in merged else {**given, **without_labels(merged)}


def with_earlier_labels(note: str, location: Location) -> str:
    """Add to a job's note the labels that the store was given before, which its frames may need."""
    stored = json.loads(location.get("zarr.json") or "{}").get("attributes", {})
    old, new = json.loads(stored.get(NOTE, "{}")), json.loads(note)
    last, own = (
        {n: each[n] for n in ("targets", *ABOUT_TARGETS) if n in each} for each in (old, new)
    )
    earlier = [each for each in (last, *old.get(EARLIER, ())) if each and each != own]
    return json.dumps(new | {EARLIER: earlier} if earlier else new, sort_keys=True)


def without_labels(reading: Arguments) -> Arguments:
    return {n: value for n, value in reading.items() if n not in ("targets", *ABOUT_TARGETS)}


def arguments(record: Record, given: Arguments, has_labels: bool) -> Arguments:
    """Return the arguments of `score` or `segment`, likewise."""
    stored = {n: value for n, value in record.parameters.items() if n in ("nested", "window")}
    if not record.methods:
        return stored | dict(given)
    names = given.get("metrics")
    if names is None:  # any that need labels are carried along once there is work for them
        needy = [] if has_labels else list(compress(record.graphs, record.uses_targets()))
        metrics = [name for name in variables(record) if name not in record.forecasts()]
        names = [name for name in metrics if name not in needy] or metrics
    for metric in chosen(names, INPUTS):
        for scoped, parameter in metric.parameters.items():
            name = scoped if scoped in record.parameters else parameter.name
            is_used = metric.name in record.methods or name in ("p", "z", "edge_sigma")
            if is_used and name in record.parameters and parameter.name not in given:
                stored[name] = record.parameters[name]
    return stored | dict(given) | {"metrics": names}


def chosen(names: Choice | None, inputs: Collection[str]) -> list[Metric]:
    """Return the metrics of these names. A store may have none, but only a model's outputs."""
    return [] if names in ([], ()) else choose(names, inputs)


def variables(record: Record) -> list[str]:
    """Return a store's variables, but for any metric that was never finished and is unknown now."""
    return [name for name in record.graphs if name in METRICS or name not in record.unproven()]


def parameters_of_others(record: Record, job: Job) -> Arguments:
    """Return the parameters of the store's metrics that a job does not ask for."""
    return {
        scoped: method.get(parameter.name, parameter.default)
        for name, method in record.methods.items()
        if name in METRICS and name not in job.ds
        for scoped, parameter in METRICS[name].parameters.items()
        if scoped not in job.parameters
    }


def shown(given: Arguments) -> dict[str, object]:
    """Return the arguments of `open_stack` as JSON can show them, with no credentials."""
    return {name: _redacted(value) for name, value in given.items() if name != "storage_options"}


def _redacted(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(key): _redacted(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(item) for item in value]
    return value if isinstance(value, int | float | None) else redact(str(value))
