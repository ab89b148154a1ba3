"""Lining masks up with the frames of a stack."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd
import xarray as xr

from ...core.types import AnyArray
from .. import arrays
from ..files import File, suffix
from ..formats import images, readers
from ..index import Index
from ..ledger import tabulate
from ..model import Array, Clip, Header, Options
from ..sensors import DEFAULT_SENSOR, Sensor, describe, gather
from . import names
from .boxes import Listing
from .placing import frames_of, sources_of

SUFFIXES = readers.READERS
VOID, VOID_COLOUR = 255, [224, 224, 192]  # in the palette of Pascal VOC and DAVIS


def align(
    given: Listing | pd.DataFrame | AnyArray, sensors: Mapping[str, Sensor], options: Options
) -> tuple[dict[str, Sensor], int]:
    """Return each sensor's masks, frame for frame, and how many name no source; none if boxes."""
    if isinstance(given, pd.DataFrame):
        return {}, 0
    plain = options.plain()
    if not isinstance(given, Listing):
        if arrays.is_array(given) and not isinstance(given, xr.DataArray):
            shape = given.shape
            if len(options.dims) == len(shape):
                given = xr.DataArray(given, dims=options.dims)
            elif len(shape) == 4 and shape[0] == len(sensors) and shape[-1] > 4:
                given = xr.DataArray(given, dims=("sensor", "frame", "y", "x"))
        return _by_position(gather(given, plain, Index()), sensors), 0
    sources = {name: [*filter(None, sensor.files["name"])] for name, sensor in sensors.items()}
    own = {source for group in sources.values() for source in group}
    files = {f.name: f for f in given.files if suffix(f.name) in SUFFIXES and f.name not in own}
    links = names.match(files, sources, files=True)
    if not links:
        return _one_stack(given.files, files, sensors, plain), 0
    used = [files[label] for label in dict.fromkeys(label for label, _, _ in links)]
    found = {clip.source.name: clip for clip in _clips(used, plain)}
    masks: dict[str, dict[str, Clip]] = {}
    for label, sensor, source in links:
        masks.setdefault(sensor, {})[source] = found[label]
    names.report_unmatched(len(files) - len(used))
    aligned = {
        name: Sensor.of(_for_clip(clip, by_source) for clip in sensors[name].clips())
        for name, by_source in masks.items()
    }
    return {n: _checked(m, sensors[n]) for n, m in aligned.items()}, len(files) - len(used)


def by_name(predicted: xr.Dataset, stack: xr.Dataset) -> list[tuple[int, Array]] | None:
    """Return, for each sensor of `stack`, the sensor and the frames of `predicted` named like it.

    None means that the names say nothing, so that only the order can tell.
    """
    if predicted.sizes["sensor"] not in (1, stack.sizes["sensor"]):
        return None
    places = []
    for number in range(stack.sizes["sensor"]):
        sensor = number % predicted.sizes["sensor"]
        ours, theirs = (
            frames_of(each.isel(sensor=[at]).assign_coords(frame=np.arange(each.sizes["frame"])))
            for each, at in ((stack, number), (predicted, sensor))
        )
        files = [*filter(None, theirs["source"].unique())]
        links = names.match(files, sources_of(ours), files=True)
        if not links or (len(files) == 1 < ours["source"].nunique()):
            return None
        ours["file"] = ours["source"].map({source: file for file, _, source in links})
        theirs = theirs.drop_duplicates(["source", "source_frame"]).set_index(
            ["source", "source_frame"]
        )
        rows = theirs.index.get_indexer(pd.MultiIndex.from_frame(ours[["file", "source_frame"]]))
        for lost in ours[(rows < 0) & (ours["height"] > 0)].itertuples():
            raise ValueError(
                "the response needs one frame of the same size for each of the stack's, but has "
                f"none named like {lost.source}" + f", frame {lost.source_frame}" * lost.is_clip
            )
        frames = np.zeros(stack.sizes["frame"], int)
        frames[ours["frame"]] = theirs["frame"].to_numpy()[rows]
        places.append((sensor, frames))
    return places


def _has_voc_palette(file: File) -> bool:
    from PIL import Image

    if suffix(file.name) != "png":
        return False
    with file.open() as stream:
        palette = Image.open(stream).palette
    return palette is not None and list(palette.palette[3 * VOID :]) == VOID_COLOUR


def _clips(files: list[File], options: Options) -> list[Clip]:
    """Return the first channel of each file."""
    index = Index()
    kinds, headers = index.scan(index.enter(tabulate(files)), options)
    firsts = {kind: headers[kind][0] for kind in set(kinds)}
    if _has_voc_palette(files[0]) and all(map(_has_voc_palette, files)):
        firsts = {kind: header._replace(plane=images.INDICES) for kind, header in firsts.items()}
    return [Clip(file, firsts[kind]) for file, kind in zip(files, kinds, strict=True)]


@cache
def blank(length: int) -> Clip:
    return Clip(None, Header(length, 0, 0, "uint8", 1))


def _for_clip(clip: Clip, masks: Mapping[str, Clip]) -> Clip:
    mask = masks.get(clip.source.name) if isinstance(clip.source, File) else None
    if mask is None or clip.header.error:
        return blank(clip.header.length)
    if mask.header.length != clip.header.length:
        raise ValueError(
            f"{mask.source.name} holds {mask.header.length} masks, "
            f"but {clip.source.name} has {clip.header.length} frames"
        )
    return mask


def _one_stack(
    given: list[File], masks: Mapping[str, File], sensors: Mapping[str, Sensor], options: Options
) -> dict[str, Sensor]:
    """A single file of masks, one for each frame, needs no matching name."""
    if len(given) > 1 or not masks:
        return {}
    (clip,) = _clips(given, options)
    if clip.header.length == 1 and any(sensor.length > 1 for sensor in sensors.values()):
        return {}
    return _by_position({DEFAULT_SENSOR: Sensor.of([clip])}, sensors)


def _by_position(masks: dict[str, Sensor], sensors: Mapping[str, Sensor]) -> dict[str, Sensor]:
    are_numbered = list(masks) == [str(number) for number in range(len(sensors))]
    if list(masks) == [DEFAULT_SENSOR]:
        masks = dict.fromkeys(sensors, masks[DEFAULT_SENSOR])
    elif are_numbered and set(masks) != set(sensors):
        masks = dict(zip(sensors, masks.values(), strict=True))
    if unknown := [name for name in masks if name not in sensors]:
        raise ValueError(
            f"targets are for the sensors {unknown}, but the stack has {list(sensors)}"
        )
    aligned = {}
    for name, found in masks.items():
        if found.length == 1:  # one mask for every frame
            found = Sensor.of([found.clip(0)] * sensors[name].length)
        if found.length != sensors[name].length:
            raise ValueError(
                f"targets: {describe(found.clip(0).source)} gives {found.length} masks, "
                f"but the sensor {name!r} has {sensors[name].length} frames"
            )
        aligned[name] = _checked(found, sensors[name])
    return aligned


def _checked(masks: Sensor, frames: Sensor) -> Sensor:
    """Refuse a mask of another size than its frame; an array may be padded as the stack is."""
    given, wanted = masks.sizes(), frames.sizes()
    source, header = masks.clip(0)
    is_array = len(masks.files) == 1 and not isinstance(source, File)
    if is_array and (given[:, 0] == wanted.max(axis=1)).all():
        return Sensor.of([Clip(source, header._replace(height=wanted[0], width=wanted[1]))])
    wrong = np.flatnonzero((given != wanted).any(axis=0) & (given[0] > 0) & (wanted[0] > 0))
    if wrong.size:
        (mask,), (frame,) = masks.locate(wrong[:1])[0], frames.locate(wrong[:1])[0]
        (h, w), (height, width) = given[:, wrong[0]], wanted[:, wrong[0]]
        raise ValueError(
            f"targets: {describe(masks.clip(mask).source)} has a mask of {w}×{h}, but its frame "
            f"in {describe(frames.clip(frame).source)} is {width}×{height}"
        )
    return masks
