"""An evosift plugin with one component of each kind. The entry point in pyproject.toml names this module."""

import os
from pathlib import Path
from typing import Any

from evosift import Factories, hookimpl
from evosift.genetic import Outcome
from evosift.scoring import Evaluator, FoldedData

from .classifier import MedianEvaluator, NearestMedian
from .dataset import read_tones, tones
from .extractor import Spectrum
from .fitness import WorstFold
from .search import Climb


@hookimpl
def evosift_datasets() -> Factories:
    return {"tones": tones}


@hookimpl
def evosift_readers() -> Factories:
    return {"tones": read_tones}


@hookimpl
def evosift_extractors() -> Factories:
    return {"spectrum": Spectrum}


@hookimpl
def evosift_classifiers() -> Factories:
    return {"median": NearestMedian}


@hookimpl
def evosift_fitness() -> Factories:
    return {"worst_fold": WorstFold}


@hookimpl
def evosift_searches() -> Factories:
    return {"climb": Climb}


@hookimpl
def evosift_tasks() -> Factories:
    from .task import spread  # Only the command calls this hook, so the library is spared the import.

    return {"spread": spread}


@hookimpl
def evosift_evaluator(estimator: Any, data: FoldedData) -> Evaluator | None:
    # The exact type, since a subclass may predict differently. Sparse data is left to the generic path.
    if type(estimator) is NearestMedian and not hasattr(data.X, "toarray"):
        return MedianEvaluator(estimator, data)
    return None


@hookimpl
def evosift_search_finished(outcome: Outcome) -> None:
    """Add a line for each search to the file that EVOSIFT_EXAMPLE_LOG names. Every run calls an installed observer."""
    if path := os.environ.get("EVOSIFT_EXAMPLE_LOG"):
        best = outcome.individuals[0]
        with Path(path).open("a", encoding="utf-8") as log:
            log.write(f"{len(outcome.individuals)} subsets; the best has {len(best.units)}, scoring {best.score:.3f}\n")
