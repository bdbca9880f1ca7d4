"""What a fitted selector's own scores are, and how it came to its subset."""

from contextlib import suppress

import numpy as np
from sklearn.dummy import DummyClassifier

from evosift.problem import Problem
from evosift.registry import resolve
from evosift.scoring import make_splits
from evosift.selector import EvolutionarySelector

_RULES = {
    "best": "the fittest subset",
    "knee": "the knee of the front of score against size",
    "one_se": "the smallest subset within one standard error of the highest score",
}


def cross_validates(selector: EvolutionarySelector) -> bool:
    """Tell whether the search's scores are cross-validated ones, and not a filter's measure."""
    if any(point.error > 0 for point in selector.front_):
        return True
    # Folds can agree exactly, so see on a toy problem whether the fitness asks for the validator.
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2
    space = EvolutionarySelector().space_for(X)
    toy = Problem(DummyClassifier(), X, y, make_splits(2, X, y, None, stratify=True, seed=0), None, space, 1)
    with suppress(Exception):  # A plugin may need more of a problem, which must not cost a run its report.
        resolve("fitness", selector.fitness).prepare(toy)
    return toy.validates


def choice_text(selector: EvolutionarySelector) -> str:
    """Name the rule that picked the subset from the front."""
    rule = selector.choose
    return _RULES[rule] if isinstance(rule, str) else f"the fittest subset of the size nearest to {rule}"


def limit_texts(selector: EvolutionarySelector) -> list[str]:
    """Name what the user demanded of every subset."""
    limits = {
        f"at least {selector.min_features} features": selector.min_features > 1,
        f"at most {selector.max_features} features": selector.max_features is not None,
        "features that were fixed beforehand": selector.include is not None,
        "only whole groups of features": selector.feature_groups is not None,
        f"a total cost of at most {selector.max_cost}": selector.max_cost is not None,
    }
    return [text for text, applies in limits.items() if applies]
