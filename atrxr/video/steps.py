"""From one frame of a clip to the next: the scene moves, or there is a cut.

The frames here come from `map_frames` with a reach, and with the `clip_numbers` as input `CLIP`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from ..core.frame import Frame, feature
from .registering import has_scenery, register
from .transforms import Transform
from .views import Picture, counts, is_flat, middle, noise

CLIP = "clip_number"
ALIKE = 0.25  # the difference between two pictures of one scene, over their own spread
CORRELATED = 0.95


class Step(NamedTuple):
    transform: Transform | None
    """From the earlier frame to the later, or None if there is nothing to register by."""
    is_cut: bool


def step(earlier: Frame, later: Frame, apart: int = 1) -> Step:
    """What happens between two frames. It is a cut if they neither register nor look alike."""
    key = step, apart
    if key not in later.features:
        blank = is_flat(earlier) or is_flat(later)
        transform = None if blank else register(earlier, later)
        cut = not blank and transform is None and not _look_alike(earlier, later)
        later.features[key] = Step(transform, cut)
    return later.features[key]


def is_cut(earlier: Frame, later: Frame, apart: int = 1) -> bool:
    """The same as a `step`'s, without registering frames that look alike."""
    return not _look_alike(earlier, later) and step(earlier, later, apart).is_cut


def in_clip(frame: Frame, later: int) -> Frame | None:
    """The frame so much later, or earlier if negative, if it is in the same clip and has data."""
    other = frame.neighbours.get(later) if later else frame
    return other if other and other.inputs[CLIP] == frame.inputs[CLIP] else None


def walk(frame: Frame, direction: int) -> Iterator[tuple[int, Step]]:
    """The later (1) or earlier (−1) frames of the clip, each with the step that reaches it.

    It passes over blank frames, and empty ones amid scenery, as a shutter gives. A cut is the last.
    """
    last, at = frame, 0
    for offset in sorted((n for n in frame.neighbours if n * direction > 0), key=abs):
        other = in_clip(frame, offset)
        if other is None:
            return
        if is_flat(other):
            continue
        earlier, later = (last, other)[::direction]
        taken = step(earlier, later, abs(offset - at))
        if taken.is_cut and has_scenery(last) and not has_scenery(other):
            continue
        yield offset, taken
        if taken.is_cut:
            return
        last, at = other, offset


def likeness(a: Frame, b: Frame) -> float:
    """The correlation of two frames' coarse pictures, or 0 if one is flat."""
    first, second = _blocks(a), _blocks(b)
    lengths = (float(first @ first) * float(second @ second)) ** 0.5
    return float(first @ second) / lengths if lengths else 0


def _look_alike(a: Frame, b: Frame) -> bool:
    """Whether two frames are the same but for gain, offset and noise.

    Without scenery, most of them will do, as a target may fill the rest. With it, that would take
    any two views under one sky for the same.
    """
    if likeness(a, b) > CORRELATED:
        return True
    if has_scenery(a) and has_scenery(b):
        return False
    first, second = _blocks(a), _blocks(b)
    spreads = [max(float(middle(np.abs(p))), noise(f)) for p, f in ((first, a), (second, b))]
    gain = min(max(spreads[1] / spreads[0], 1 / 3), 3)
    difference = min(_spread(second - first * factor) for factor in (1, gain))
    contrast, least = min(spreads[0] * gain, spreads[1]), min(noise(a) * gain, noise(b))
    return difference < max(ALIKE * contrast, least)


@feature
def _blocks(frame: Frame) -> Picture:
    """The means of up to 40×32 blocks, less their median."""
    block = max(1, -(-max(frame.image.shape) // 40))
    height, width = (max(1, side // block) for side in frame.image.shape)
    whole = counts(frame)[: height * block, : width * block]
    means = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA).ravel()
    return means - middle(means)


def _spread(values: Picture) -> float:
    return float(middle(np.abs(values - middle(values))))
