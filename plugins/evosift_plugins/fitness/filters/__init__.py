"""Fitness from the data alone, with no estimator."""

from evosift_plugins.fitness.filters.measures import Consistency, Dependence, Distance, Information

__all__ = ["Consistency", "Dependence", "Distance", "Information"]
