"""The labelled targets of a frame, for a metric of your own."""

from ..core.targets import Target, targets

__all__ = ["Target", "targets"]
