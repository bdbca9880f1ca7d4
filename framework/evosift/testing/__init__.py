"""Contract checks for plugin authors. The built-in components pass the same ones.

Each takes a component's name and options, as `evosift.make` does, and raises `ContractError` on the first breach.
They need no test framework. All refuse draws from the global random generators, and a component needs a summary.
The checks make their own table of 90 rows and 8 columns, so choose options that suit it.
"""

from evosift.testing.common import ContractError
from evosift.testing.datasets import check_dataset, check_reader
from evosift.testing.estimators import check_classifier, check_extractor
from evosift.testing.evaluators import check_evaluator
from evosift.testing.selection import check_fitness, check_observer, check_search

__all__ = [
    "ContractError",
    "check_classifier",
    "check_dataset",
    "check_evaluator",
    "check_extractor",
    "check_fitness",
    "check_observer",
    "check_reader",
    "check_search",
]
