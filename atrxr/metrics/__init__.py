"""Metrics as functions of one frame's features. Each family's module registers its own."""

import importlib

from ..core.frame import Frame, Regions, feature
from .registry import METRICS, Metric, metric
from .shapes import gtp

__all__ = ["METRICS", "Frame", "Metric", "Regions", "feature", "gtp", "metric"]

_MODULES = (
    "tail", "difficulty", "defects", "gray", "edge", "region", "line", "classification",
    "contrast", "distribution", "target_edge", "size", "standard",
)  # fmt: skip
"""In the order of results and listings."""

for _module in _MODULES:
    importlib.import_module(f"{__name__}.families.{_module}")
