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
QUIET = 0.02 * 1.5 ** np.arange(10)  # the changes that a compressed freeze may stay under
DROP = 2  # how much more than that the frames on both sides change
LIVELY = 0.6  # the change of frames whose noise has not been compressed away
STEP, SUDDEN = 0.08, 4  # the least step of `levels`, and the least multiple of its neighbours


def judged(measures: Floats) -> Flags:
    """The `EVENTS` along the last axis, for measures along it, and frames along the one before."""
    flags = np.zeros((*measures.shape[:-1], len(EVENTS)), bool)
    for place in np.ndindex(measures.shape[:-2]):
        blank, cut, change, levels, cells = measures[place].T
        own = dict(zip(EVENTS, flags[place].T, strict=True))
        own["blank"][:], own["cut"][:] = blank == 1, cut == 1
        for shot in runs(~np.isnan(change)):
            own["frozen"][shot] = _frozen(change[shot])
            own["gain_step"][shot] = _gain_steps(levels[shot], cells[shot])
    return flags


def runs(flags: Flags) -> Iterator[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return map(slice, edges[::2], edges[1::2])


def _frozen(change: Floats) -> Flags:
    frozen = np.zeros(change.size, bool)
    for run in runs(change == 0):
        flanks = _flanks(change, run)
        frozen[run] = run.stop - run.start >= STUCK or min(flanks, default=0) > LIVELY
    for limit in QUIET:
        is_quiet = np.pad(change < limit, 2)
        for run in runs(binary_closing(is_quiet, [1, 1, 1])[2:-2]):  # a keyframe interrupts it
            if SHORTEST <= run.stop - run.start <= LONGEST:
                flanks = _flanks(change, run)
                is_even = np.count_nonzero(change[run] >= limit) <= 2
                frozen[run] |= is_even and len(flanks) == 2 and min(flanks) > DROP * limit
    return frozen


def _flanks(values: Floats, run: slice) -> list[float]:
    """The median before a run and after it, where there are frames."""
    sides = values[max(run.start - FLANK, 0) : run.start], values[run.stop : run.stop + FLANK]
    return [sorted(side)[side.size // 2] for side in sides if side.size]


def _gain_steps(levels: Floats, cells: Floats) -> Flags:
    steps = np.zeros(levels.size, bool)
    for at in np.flatnonzero(levels > STEP).tolist():
        usual, moving = (max(_flanks(x, slice(at, at + 1)), default=0) for x in (levels, cells))
        is_jolt = cells[at] - moving > 1.5 * levels[at]
        steps[at] = levels[at] > SUDDEN * usual and not is_jolt
    return steps
