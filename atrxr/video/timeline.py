"""Events from the `MEASURES` of consecutive frames.

Compression makes a still scene's frames as alike as a frozen camera's, and a pan changes the gray
levels as much as a step of gain. So both are judged against the frames around them.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_closing

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

EVENTS = {
    "frozen": "the frame repeats the one before, as while a shutter is closed",
    "cut": "the frame shows another scene than the one before",
    "gain_step": "gain or offset has jumped since the frame before",
    "blank": "the frame shows nothing",
}
STUCK = 300  # equal frames in a row: more than lie between a video's keyframes
SHORTEST, LONGEST, FLANK = 6, 90, 8  # frames of a compressed freeze, and on each side of it
REACH = STUCK + 2 * FLANK
"""No event depends on frames that are further away."""
QUIET = 0.05 * 1.5 ** np.arange(8)  # the changes that a compressed freeze may stay under
STILL, DROP = 0.2, 5  # its median change is under this, and so many times under that on its sides
LIVELY = 0.6  # the change of frames whose noise has not been compressed away
STEP, LEAP = 0.1, 0.3  # the least step of `levels`, and the least that may be next to another
SUDDEN = 4  # a step over the usual change of `levels`


def judged(measures: Floats) -> Flags:
    """The `EVENTS` along the last axis, for measures along it, and frames along the one before."""
    flags = np.zeros((*measures.shape[:-1], len(EVENTS)), bool)
    for place in np.ndindex(measures.shape[:-2]):
        blank, cut, change, levels, cells = measures[place].T
        own = dict(zip(EVENTS, flags[place].T, strict=True))
        own["blank"][:], own["cut"][:] = blank == 1, cut == 1
        for part in runs(~np.isnan(change)):
            own["frozen"][part] = _frozen(change[part])
            own["gain_step"][part] = _gain_steps(levels[part], cells[part])
        own["frozen"] &= ~(own["cut"] | own["gain_step"])
        own["gain_step"] &= ~own["cut"]
    return flags


def runs(flags: Flags) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return map(slice, edges[::2], edges[1::2])


def _frozen(change: Floats) -> Flags:
    frozen = np.zeros(change.size, bool)
    for run in runs(change == 0):
        frozen[run] = _is_repeated(change, run)
    for limit in QUIET:
        is_quiet = np.pad(change < limit, 2)
        for run in runs(binary_closing(is_quiet, [1, 1, 1])[2:-2]):  # a keyframe interrupts it
            if SHORTEST <= run.stop - run.start <= LONGEST:
                frozen[run] |= _is_compressed_freeze(change, run, limit)
    return frozen


def _is_repeated(change: Floats, run: slice) -> bool:
    """Whether a run of equal frames is more than a still scene that has lost its noise."""
    length, flanks = run.stop - run.start, _flanks(change, run)
    if length < SHORTEST:  # a change of frame rate repeats frames too, but again and again
        near = change[max(run.start - FLANK, 0) : run.stop + FLANK]
        if len(flanks) < 2 or np.count_nonzero(near < STILL) > length:
            return False
    return length >= STUCK or min(flanks, default=0) > LIVELY


def _is_compressed_freeze(change: Floats, run: slice, limit: float) -> bool:
    """Whether a quiet run stands out from both sides, and the scene then catches up."""
    flanks = _flanks(change, run)
    if len(flanks) < 2 or min(flanks) < 1.5 * limit or (change[run] >= limit).sum() > 2:
        return False
    catches_up = change[run.stop : run.stop + FLANK].max() > min(2 * min(flanks), LIVELY)
    return bool(catches_up and np.median(change[run]) < min(STILL, min(flanks) / DROP))


def _flanks(values: Floats, run: slice) -> list[float]:
    """The median before a run and after it, where there are frames."""
    sides = values[max(run.start - FLANK, 0) : run.start], values[run.stop : run.stop + FLANK]
    return [sorted(side)[side.size // 2] for side in sides if side.size]


def _gain_steps(levels: Floats, cells: Floats) -> Flags:
    steps = np.zeros(levels.size, bool)
    for at in np.flatnonzero(levels > STEP).tolist():
        usual, moving = (max(_flanks(x, slice(at, at + 1)), default=0) for x in (levels, cells))
        is_jolt = cells[at] - moving > 1.5 * levels[at]
        is_alone = np.count_nonzero(levels[max(at - 1, 0) : at + 2] > levels[at] / 2) == 1
        steps[at] = levels[at] > SUDDEN * usual and not is_jolt and (is_alone or levels[at] > LEAP)
    return steps
