"""Rows that depend on each other, and columns that would let a model tell which row it sees, found from the values."""

from evosift.data.dependence.clocks import find_clock
from evosift.data.dependence.examine import Dependence, examine
from evosift.data.dependence.findings import Finding
from evosift.data.dependence.giveaways import find_giveaways
from evosift.data.dependence.subjects import names_identifier

__all__ = ["Dependence", "Finding", "examine", "find_clock", "find_giveaways", "names_identifier"]
