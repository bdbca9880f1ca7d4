"""The ways to pool a filter's output. Stored models hold these numbers."""

from enum import IntEnum


class Statistic(IntEnum):
    MEAN = 0
    MAXIMUM = 1
    MINIMUM = 2
    SHARE_ABOVE = 3
    LOG_MEAN_MAGNITUDE = 4
    LOG_RMS = 5
    LOG_DEVIATION = 6
    SKEWNESS = 7
    LOG_KURTOSIS = 8
