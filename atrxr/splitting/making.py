"""`split`: sets that share no clip or near-duplicate, and are alike."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ..core.types import Results, Source
from ..results.selection import Label, check_count
from ..video.copies import check_similarity, grouped
from ..video.footage import Clip
from .archive import Archive, By
from .dealing import Floats, deal
from .summary import Split, listed, summarized
from .ties import in_stretches, joined, same_scenes, with_clips

NAMES = {2: ["train", "val"], 3: ["train", "val", "test"]}


def split(
    data: Source | Results,
    shares: Sequence[float] | Mapping[str, float] = (70, 15, 15),
    *,
    seed: int = 0,
    by: By = None,
    at: Mapping[str, Label] | None = None,
    clip: Clip = None,
    similarity: float = 0.8,
    paired: bool = True,
    stretch: int | None = None,
    gap: int | None = None,
    tolerance: float = 0.05,
    stack: Source | None = None,
    **opening: object,
) -> Split:
    """Make sets that share no clip or near-duplicate, and are alike in difficulty and classes.

    Parameters
    ----------
    data : scores, an evaluation, a store's path, a stack, or any source of `open_stack`
    shares : sequence or mapping
        The sets' parts of the frames, in any unit: of train, val and maybe test, or by name.
    seed : int
    by : str or False, optional
        The metric in which the sets are to be alike, by default as for `hardest`. A stack or source
        is scored for it, unless it is False.
    at : mapping, optional
        A label for each further dimension of the metric, such as ``{"scale": 5}``.
    clip : str or DataArray, optional
        The coordinate whose value a clip's frames share, or "folder". By default a clip is a file,
        or as the results were told.
    similarity : float
        As for `video.duplicates`.
    paired : bool
        Keep together what several sensors saw at once.
    stretch, gap : int, optional
        Cut long clips into stretches of so many frames, which may go to different sets. The `gap`
        frames between two, by default a quarter as many, go to none.
    tolerance : float
        How far a set's part of the frames may be from its share. Beyond it, ValueError is raised.
    stack : stack, optional
        The frames of scores that cannot open them again, as those of arrays.
    **opening
        For `open_stack`, such as `targets`. A store takes `pattern` and `storage_options`.

    Returns
    -------
    Split
        It prints as a summary. Its table `frames` is for `export`.

    Examples
    --------
    >>> import atrxr
    >>> import numpy as np
    >>> clips = list(np.random.default_rng(0).random((10, 3, 64, 64)))
    >>> atrxr.split(clips, (60, 20, 20), by=False).sets
           frames  share  clips
    split
    train      18    0.6      6
    val         6    0.2      2
    test        6    0.2      2
    """
    names, parts = _named(shares)
    check_similarity(similarity)
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise ValueError(f"seed must be a whole number from 0; got {seed!r}")
    if not (isinstance(tolerance, Real) and 0 <= tolerance <= 1):
        raise ValueError(f"tolerance must be a number from 0 to 1; got {tolerance!r}")
    if gap is not None and stretch is None:
        raise ValueError("gap is a setting of stretch; give that too")
    archive = Archive(data, stack, opening)
    frames = every = with_clips(archive, clip)
    if stretch is not None:
        check_count("stretch", stretch)
        check_count("gap", gap := -(-stretch // 4) if gap is None else gap)
        frames = in_stretches(every, stretch, gap)
    clips = pd.factorize(frames["clip"])[0]
    if (count := clips.max(initial=-1) + 1) < len(names):
        raise ValueError(
            f"{len(names)} sets need as many clips, but there are only {count}; cut long ones "
            "with stretch= (--stretch N), or give a finer clip="
        )
    scores, boxes = archive.scores(by, dict(at or {})), archive.classes()
    _, links = grouped(archive.signatures(frames), clips, similarity)
    groups = joined(clips, [(links.one, links.other), *(same_scenes(frames) if paired else ())])

    hardness = np.full(len(frames), np.nan) if scores is None else scores[frames.index].to_numpy()
    tolerance = max(tolerance, frames["sensor"].nunique() / len(frames)) + 1e-9  # whole frames
    sets = deal(groups, hardness, _kinds(frames, boxes), parts, tolerance, seed)[groups]
    frames = frames.assign(split=np.array(names, object)[sets], group=groups)
    filled = np.bincount(sets, minlength=len(names)) / sets.size
    if not filled.all() or np.abs(filled - parts).max() > tolerance:
        raise ValueError(
            f"whole groups cannot meet the shares {_percents(parts)}: the nearest split found "
            f"without a leak is {_percents(filled)}. {_about_groups(frames)} Give other shares, a "
            "larger tolerance, a higher similarity, or a stretch to cut long clips into"
        )
    every = every.assign(split="", group=-1)
    every.loc[frames.index, ["split", "group", "clip"]] = frames[["split", "group", "clip"]]
    made = summarized(every, names, scores, boxes)
    made.notes.append(_about_groups(frames))
    return made


def _named(shares: Sequence[float] | Mapping[str, float]) -> tuple[list[str], Floats]:
    """The sets that are to have any frames, and their parts of 1."""
    if not isinstance(shares, Mapping):
        if np.ndim(shares) != 1 or len(shares) not in NAMES:
            raise ValueError(f"shares must be two or three numbers, or have names; got {shares!r}")
        shares = dict(zip(NAMES[len(shares)], shares, strict=True))
    if not all(isinstance(part, Real) and 0 <= part < np.inf for part in shares.values()):
        raise ValueError(f"shares must be numbers from 0; got {list(shares.values())}")
    kept = {str(name): float(part) for name, part in shares.items() if part}
    if len(kept) < 2 or "" in kept:
        raise ValueError("shares must give frames to at least two sets, each with a name")
    return list(kept), np.array([*kept.values()]) / sum(kept.values())


def _kinds(frames: pd.DataFrame, boxes: pd.DataFrame) -> csr_array:
    """For each frame, its targets of each class, and a 1 for its sensor."""
    rows = frames.index.get_indexer(boxes.index)
    sensors, names = pd.factorize(frames["sensor"])
    columns = np.r_[sensors, len(names) + pd.factorize(boxes["class"])[0][rows >= 0]]
    rows = np.r_[np.arange(len(frames)), rows[rows >= 0]]
    return csr_array((np.ones(rows.size), (rows, columns)))


def _about_groups(frames: pd.DataFrame) -> str:
    sizes = frames["group"].value_counts()
    clips = frames.loc[frames["group"] == sizes.index[0], "clip"].unique().tolist()
    return (
        f"Groups that must stay whole: {len(sizes):,}, of {frames['clip'].nunique():,} clips. "
        f"The largest has {sizes.iloc[0] / len(frames):.1%} of the frames ({listed(clips, 3)})."
    )


def _percents(parts: Floats) -> str:
    return "/".join(f"{100 * part:.3g}" for part in parts)
