"""Shift-tolerant features of signals and images: a filter's output, pooled over a region by a statistic."""

from evosift_plugins.extractors.pooled.extractor import Pooled

__all__ = ["Pooled"]
