"""Naming the kinds of target and of frame on which a detector is worst."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from .. import store
from ..core.dims import FRAME_DIMS
from ..core.parameters import lined_up
from ..core.targets import BOUNDS
from .blobs import Pixels
from .conditions import CLASS, SIZE, in_words, quantity
from .outcomes import ABOUT
from .records import SWEPT, target_sizes
from .slots import SLOTS, Array, filled
from .summarizing import ungrouped
from .surprise import Search

Key: TypeAlias = str | xr.DataArray | xr.Dataset
FEWEST_CLIPS = 6  # with fewer, even clips that all agree do so by chance too often
SERIAL_SHARE = 0.8
COLUMNS = ["errors", "slice", "size", "clips", "rate", "elsewhere", "p_value"]
NO_CAUSES = {
    *ABOUT, *Pixels._fields, *BOUNDS, "frame", "time", "clip", "status", "target_track",
    "source", "source_frame", "source_size", "source_modified", "target_digest", *SWEPT,
}  # fmt: skip


class Question(NamedTuple):
    """The search for one kind of error, of one detector on one sensor."""

    labels: Mapping[Hashable, Any]
    search: Search


def worst_slices(
    result: xr.Dataset,
    by: Key | Sequence[Key] | None = None,
    *,
    alpha: float = 0.05,
    most: int = 5,
    resamples: int = 1999,
    seed: int = 0,
) -> pd.DataFrame:
    """Find where a detector misses more targets, or gives more false alarms, than elsewhere.

    A slice is one or two conditions, such as "Person under 12 px". Evidence is counted in whole
    clips, so a slice must be bad in about ten of them or more; one bad flight is no slice.

    Parameters
    ----------
    result
        What `atrxr.evaluate` returned, or a selection of it.
    by
        What conditions may be put on: names in `result`, "size" (the root of a target's area),
        DataArrays, or a Dataset of scores. By default class, size, and all that `result` holds for
        each frame or target, other than outcomes, files, times and serial numbers. A further
        dimension, such as `scale`, gives a quantity for each of its values.
    alpha
        The chance of reporting anything at all, if errors depend on none of these.
    most
        The most slices for each kind of error, detector and sensor.
    resamples, seed
        How often the search is repeated on chance alone, and the seed.

    Returns
    -------
    pandas.DataFrame
        A row for each slice, or none. `errors` is "misses" or "false alarms"; `size` counts the
        slice's targets or frames, in so many `clips`; `rate` is the errors for each of these, to
        compare with `elsewhere`; `p_value` allows for the whole search. Each slice is still bad
        without those above it. A range of measured values holds its lower edge, and not its upper.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import atrxr
    >>> labels = pd.DataFrame({"frame": range(200), "x": 9, "y": 9, "w": [4, 16] * 100})
    >>> labels["h"] = labels.w
    >>> ds = atrxr.open_stack(np.zeros((200, 32, 32), "uint8"), targets=labels)
    >>> result = atrxr.evaluate(ds, labels[labels.w > 4], frames=1, resamples=0)
    >>> atrxr.evaluation.worst_slices(result)[["errors", "slice", "rate", "elsewhere"]]
       errors        slice  rate  elsewhere
    0  misses  under 10 px   1.0        0.0
    """
    result = ungrouped(result) if isinstance(result, xr.Dataset) else xr.Dataset()
    if not ({"found", "present", "clip"} <= set(result.variables) and "frame" in result.dims):
        raise ValueError("result must be what atrxr.evaluate returned, with its frames")
    store.check_whole(result)
    if not (0 < alpha < 1 and most >= 1 and alpha * (resamples + 1) >= 1):
        raise ValueError("alpha must lie between 0 and 1, with most >= 1 and resamples >= 1/alpha")
    runs = [dim for dim in result["false_alarms"].dims if dim not in FRAME_DIMS] + ["sensor"]
    runs = [dim for dim in runs if dim in result.dims]
    causes, random = dict(_causes(result, by)), np.random.default_rng(seed)
    questions = []
    for index in np.ndindex(*(result.sizes[dim] for dim in runs)):
        cell = dict(zip(runs, index, strict=True))
        labels = {dim: result[dim].values[at] for dim, at in cell.items()}
        for kind, search in _searches(result, causes, cell):
            questions.append(Question(labels | {"errors": kind}, search))
    if questions and (clips := max(q.search.clips.max() + 1 for q in questions)) < FEWEST_CLIPS:
        raise ValueError(
            f"{clips} clips are too few to tell a bad slice from a bad clip, which takes "
            f"{FEWEST_CLIPS} at the very least; evaluate more footage, or with a finer clip="
        )
    highest = [question.search.run(resamples, random) for question in questions]
    chance = np.sort(np.max([np.zeros(resamples), *highest], axis=0))
    bar = chance[-int(alpha * (resamples + 1) + 1e-9)] * (1 + 1e-5)
    rows = [row for question in questions for row in _rows(question, bar, chance, most)]
    return pd.DataFrame(rows, columns=[*runs, *COLUMNS])


def _rows(question: Question, bar: float, chance: Array, most: int) -> Iterator[dict[Any, Any]]:
    search = question.search
    for _, found in zip(range(most), search.worst(bar), strict=False):
        inside = found.members
        yield dict(question.labels) | {
            "slice": in_words(found.conditions),
            "size": np.count_nonzero(inside),
            "clips": np.unique(search.clips[inside]).size,
            "rate": search.errors[inside].mean(),
            "elsewhere": search.errors[~inside].mean(),
            "p_value": (1 + np.sum(chance * (1 + 1e-5) >= found.evidence)) / (1 + chance.size),
        }


def _searches(
    result: xr.Dataset, causes: Mapping[str, xr.Variable], cell: Mapping[Hashable, int]
) -> Iterator[tuple[str, Search]]:
    """One sensor's search for misses, and for false alarms, unless there is nothing to explain."""

    def own(variable: xr.Variable) -> xr.Variable:
        return variable.isel(cell, missing_dims="ignore")

    known = {name: own(variable) for name, variable in causes.items()}
    alarms, clips = (own(result.variables[name]).values for name in ("false_alarms", "clip"))
    frames = np.flatnonzero(~np.isnan(alarms))
    of_frames = {name: each.values for name, each in known.items() if each.dims == ("frame",)}
    of_targets = {name: each for name, each in known.items() if "target" in each.dims}
    present, found = (own(result.variables[name]) for name in ("present", "found"))
    slots = filled(present.set_dims(SLOTS), {**of_targets, "found": found})
    for kind, errors, places, values in (
        ("misses", ~slots.values.pop("found"), slots.place, slots.values),
        ("false alarms", alarms[frames], frames, {}),
    ):
        if errors.size and errors.min() < errors.max():
            values |= {name: each[places] for name, each in of_frames.items()}
            quantities = [quantity(name, values[name]) for name in causes if name in values]
            yield kind, Search(errors.astype(float), pd.factorize(clips[places])[0], quantities)


def _causes(
    result: xr.Dataset, by: Key | Sequence[Key] | None
) -> Iterator[tuple[str, xr.Variable]]:
    """Each quantity that may explain errors, by name."""
    held = [str(name) for name, each in result.variables.items() if "frame" in each.dims]
    keys: Sequence[Key] = [by] if isinstance(by, str | xr.DataArray | xr.Dataset) else by or []
    if by is None:
        keys = [*(n for n in held if n not in NO_CAUSES and not _tells_when(result, n)), SIZE]
    arrays = [array for key in keys for array in _arrays(result, key, held)]
    if not arrays or len({array.name for array in arrays}) < len(arrays):
        raise ValueError("by must hold one or more quantities, each with a name of its own")
    for array in sorted(arrays, key=lambda array: array.name != CLASS):
        further = [dim for dim in array.dims if dim not in (*result["found"].dims, *SLOTS)]
        if by is None and {"y", "x"} & set(further):
            continue
        if "frame" not in array.dims or {"y", "x"} & set(further):
            raise ValueError(f"{array.name} must have a value for each frame or target")
        for index in np.ndindex(*(array.sizes[dim] for dim in further)):
            cell = dict(zip(further, index, strict=True))
            where = ", ".join(f"{dim} {array[dim].values[at]}" for dim, at in cell.items())
            name = f"frame {array.name}" if array.name in ("height", "width") else array.name
            yield f"{name}" + f" ({where})" * bool(cell), array.variable.isel(cell)


def _tells_when(result: xr.Dataset, name: str) -> bool:
    """Whether this is a time, or a serial number, which mostly rises or seldom recurs."""
    variable = result.variables[name]
    if variable.dtype.kind not in "iuf" or name not in result.coords or "target" in variable.dims:
        return variable.dtype.kind in "mM"
    numbers = variable.transpose(..., "frame").values.astype(float)
    steps, numbers = np.diff(numbers), numbers[~np.isnan(numbers)]
    if (numbers % 1).any() or not np.isfinite(steps).any():
        return False
    rising = np.mean(steps[np.isfinite(steps)] > 0)
    return bool(max(rising, np.unique(numbers).size / numbers.size) > SERIAL_SHARE)


def _arrays(result: xr.Dataset, key: Key, held: list[str]) -> Iterator[xr.DataArray]:
    if isinstance(key, xr.Dataset):
        for name in key.data_vars:
            if name not in NO_CAUSES and "frame" in key[name].dims:
                yield from _arrays(result, key[name], held)
    elif isinstance(key, xr.DataArray):
        picked = {
            d: result[d].values for d in key.dims if d in result.coords and d not in result.dims
        }
        yield lined_up("by", key.sel(picked), result).rename(key.name or "value")
    elif key == SIZE and SIZE not in held:
        yield xr.DataArray(target_sizes(result), name=SIZE)
    elif (name := CLASS if key == "class" else key) in held:
        yield result[name]
    else:
        known = ", ".join([*(name for name in held if name not in NO_CAUSES), SIZE])
        raise ValueError(
            f"by must be DataArrays, a Dataset of scores, or some of {known}; got {key!r}"
        )
