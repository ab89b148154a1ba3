"""Labels and detections, from their files to the frames of a stack.

`reader` and `formats` turn files into rows, `placing` finds each row's frame, and `edges` its
pixels. `boxes` runs these three. `attaching` puts labels into a stack, and `detections` joins a
detector's boxes to them.
"""

from .attaching import with_targets

__all__ = ["with_targets"]
