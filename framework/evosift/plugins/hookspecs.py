"""The hooks that plugins implement. A plugin is a module in the entry-point group `evosift`."""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("evosift")
hookimpl = pluggy.HookimplMarker("evosift")

Factories = Mapping[str, Callable[..., Any]]
"""Names mapped to functions or classes, whose keyword arguments are the component's options."""


@hookspec
def evosift_datasets() -> Factories:
    """Return factories of `evosift.Dataset`."""
    raise NotImplementedError


@hookspec
def evosift_extractors() -> Factories:
    """Return factories of scikit-learn transformers."""
    raise NotImplementedError


@hookspec
def evosift_classifiers() -> Factories:
    """Return factories of scikit-learn classifiers or regressors."""
    raise NotImplementedError


@hookspec
def evosift_fitness() -> Factories:
    """Return factories of `evosift.Fitness`."""
    raise NotImplementedError


@hookspec
def evosift_searches() -> Factories:
    """Return factories of `evosift.genetic.Search`."""
    raise NotImplementedError


@hookspec
def evosift_priors() -> Factories:
    """Return factories of `evosift.PriorSource`, which rank the features or suggest subsets before a search."""
    raise NotImplementedError


@hookspec
def evosift_baselines() -> Factories:
    """Return factories of `evosift.study.Rival`, methods that every evaluation sets beside the selection."""
    raise NotImplementedError


@hookspec
def evosift_tasks() -> Factories:
    """Return functions `(job, /, *, options...) -> Done` that the command runs as `task=NAME`.

    It is called only when tasks are asked for, so it may import what they need. See `evosift.tasks`.
    """
    raise NotImplementedError


@hookspec
def evosift_readers() -> Factories:
    """Return, by dataset name, functions `(layout, /, *, path, ...) -> NewRows` that `task=apply` reads with."""
    raise NotImplementedError


@hookspec(firstresult=True)
def evosift_evaluator(estimator: Any, data: Any) -> Any:
    """Return an `evosift.scoring.Evaluator` for `estimator` on `data` (a `FoldedData`), or None to pass."""


@hookspec(firstresult=True)
def evosift_converter(step: Any) -> Any:
    """Return the function that adds a fitted step to an ONNX graph, or None to pass. See `evosift.export`.

    A transformer's is `(step, source, wanted) -> Value`, and a predictor's `(step, source) -> Answers`.
    """


@hookspec
def evosift_search_progress(step: Any, budget: Any, best: Any, space: Any) -> None:
    """Observe a running search: its `evosift.genetic.Step`, `Budget`, fittest `Individual` and `Space`."""


@hookspec
def evosift_search_finished(outcome: Any) -> None:
    """Observe the end of a search, given its `evosift.genetic.Outcome`."""


@hookspec
def evosift_study_progress(done: int, total: int) -> None:
    """Observe a study as it starts and after each of its fits: outer folds, permutations and the final one."""
