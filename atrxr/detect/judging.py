"""The calls of `evaluation` that users find in `atrxr.detect`. No layer may import this."""

from ..evaluation.counting import count_detections
from ..evaluation.curves import empirical_roc, p_d_at
from ..evaluation.measured import measured_difficulty
from ..evaluation.validation import ranking, validate

__all__ = [
    "count_detections",
    "empirical_roc",
    "measured_difficulty",
    "p_d_at",
    "ranking",
    "validate",
]
