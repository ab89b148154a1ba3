"""`duplicates`: the frames and clips of an archive that are near copies of each other."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.blocks import map_frames
from ..core.dims import FRAME_DIMS, place_dims
from ..core.frame import Frame
from ..core.types import Source
from ..core.unpacking import Output
from ..io.stack import as_stack
from ..kernels.video.copies import Links
from .footage import Clip
from .grain import for_thumbnails
from .linking import Signatures, Whole, linked
from .reel import Reel
from .signatures import LENGTH, signature


class Duplicates(NamedTuple):
    """What `duplicates` finds."""

    group: xr.DataArray
    """Over (sensor, frame), a number that near-duplicates share, or −1 where there is no frame."""
    clips: pd.DataFrame
    """A row for each pair of clips that were found to overlap."""


def duplicates(ds: Source, *, similarity: float = 0.8, clip: Clip = None) -> Duplicates:
    """Group the frames that are near copies, within clips and across all clips and sensors.

    A copy may be compressed, resized, changed in gain or bit depth, or shifted by a percent or two.
    A still camera's frames are near copies too. Frames of empty sky are copies only if their noise
    is the same, and flat frames never.

    Parameters
    ----------
    ds : stack, or any source of `open_stack`
    similarity : float
        The least correlation of two frames' signatures. A group holds all frames that a chain of
        such pairs connects.
    clip : str or DataArray, optional
        As for `motion`. By default each still is a clip of its own.

    Returns
    -------
    Duplicates
        `group`, numbered from 0 in the order of the stack, and the table `clips`. A row has the
        columns of `stretches` up to `source` for the part of a clip that is found in another, and
        the same with ``other_`` in front for the part of that one; the number of matching `frames`,
        their `share` of the clip, and their median `similarity`. Where many clips are alike, each
        is listed with only some of the others.

    Examples
    --------
    >>> import atrxr
    >>> one, other = (atrxr.demo.scene(3, seed=seed).images["mwir"][-1] for seed in (0, 1))
    >>> found = atrxr.video.duplicates({"old": [one, other], "new": other // 2 + 20})
    >>> found.group.values.tolist()
    [[0, 1], [1, -1]]
    >>> found.clips[["sensor", "other_sensor", "other_first_frame"]].values.tolist()
    [['new', 'old', 1]]
    """
    check_similarity(similarity)
    result = signed(ds)
    reel = Reel(result, clip)
    signatures = result.signature.values[reel.kept]
    groups, links = grouped(signatures, reel.clips, similarity)
    numbers = np.full(reel.kept.shape, -1)
    numbers[reel.kept] = groups
    about = {"long_name": "group of near-duplicate frames", "units": "1"}
    coords = result.drop_dims("term").drop_vars("keep_defects", errors="ignore").coords
    group = xr.DataArray(numbers, coords, FRAME_DIMS, "group", about)
    return Duplicates(group, _overlaps(reel, links))


def check_similarity(similarity: float) -> None:
    if not (isinstance(similarity, int | float | np.number) and 0.5 <= similarity <= 1):
        raise ValueError(f"similarity must be a number from 0.5 to 1; got {similarity!r}")


def signed(ds: Source) -> xr.Dataset:
    """The lazy `signature` of each frame."""
    stack = for_thumbnails(as_stack(ds))
    if swept := place_dims(stack)[len(FRAME_DIMS) :]:
        raise ValueError(f"the stack has the further dimension {swept[0]}; select one label of it")
    return map_frames(stack, _signed, {"signature": Output({"term": LENGTH}, "int8")})


def grouped(signatures: Signatures, clips: Whole, similarity: float) -> tuple[Whole, Links]:
    """As `linked`, with the groups numbered from 0."""
    groups, links = linked(signatures, clips, similarity)
    return pd.factorize(groups)[0], links


def _signed(frame: Frame) -> dict[str, NDArray[np.int8]]:
    return {"signature": signature(frame)}


def _overlaps(reel: Reel, links: Links) -> pd.DataFrame:
    """Each pair of clips once, seen from that which has more of itself in the other."""
    pair = ["clip", "other_clip"]
    rows = pd.DataFrame(links._asdict()).assign(
        clip=reel.clips[links.one], other_clip=reel.clips[links.other]
    )
    best = rows.sort_values("similarity").drop_duplicates(["one", "other_clip"], keep="last")
    pairs = best.groupby(pair, as_index=False).agg(
        first=("one", "min"), last=("one", "max"),
        other_first=("other", "min"), other_last=("other", "max"),
        frames=("one", "size"), similarity=("similarity", "median"),
    )  # fmt: skip
    lengths = reel.lasts - reel.firsts + 1
    pairs["share"] = pairs["frames"] / lengths[pairs["clip"]]
    pairs["length"] = -lengths[pairs["clip"]]
    pairs = pairs.sort_values(["share", "length", "clip"], ascending=False)
    pairs = pairs[~pd.DataFrame(np.sort(pairs[pair])).duplicated().to_numpy()].sort_index()
    own, other = (
        reel.spans(pairs[f"{side}first"].to_numpy(), pairs[f"{side}last"].to_numpy())
        for side in ("", "other_")
    )
    columns = own | {f"other_{name}": values for name, values in other.items()}
    columns |= {name: pairs[name].to_numpy() for name in ("frames", "share")}
    columns["similarity"] = pairs["similarity"].to_numpy(float).round(3)
    return pd.DataFrame(columns).rename_axis("pair")
