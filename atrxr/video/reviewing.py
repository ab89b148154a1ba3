"""The calls of `results` that users find in `atrxr.video`. No layer may import this."""

from ..results.reviewing import clips, stretches

__all__ = ["clips", "stretches"]
