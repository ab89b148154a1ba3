"""The count of a frame's defective pixels."""

import numpy as np

from ...core.frame import Frame
from ..registry import metric


@metric(
    "number of defective pixels",
    units="pixels",
    family="complexity",
    default=True,
    reference="atrxr, docs/defects.md",
)
def n_defects(frame: Frame) -> float:
    """How many pixels count as no data for being stuck, hot or dead; NaN with `keep_defects`."""
    return np.nan if frame.defects is None else frame.defects.size
