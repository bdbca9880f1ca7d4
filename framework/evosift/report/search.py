"""What a fitted selector's own scores are, and how it came to its subset."""

from evosift.plugins.capabilities import Refines
from evosift.plugins.registry import resolve
from evosift.scoring.metrics import title_of
from evosift.selection.selector import EvolutionarySelector
from evosift.study import Evaluation

_RULES = {
    "best": "the fittest subset",
    "knee": "the knee of the front of score against size",
    "one_se": "the smallest subset within one standard error of the highest score",
}


def choice_text(selector: EvolutionarySelector) -> str:
    """Name the rule that picked the subset from the front."""
    rule = selector.choose
    if rule == "best" and isinstance(resolve("fitness", selector.fitness), Refines):
        return "the fittest subset, after any refinement by the fitness"
    return _RULES[rule] if isinstance(rule, str) else f"the fittest subset of the size nearest to {rule}"


def search_scoring(selector: EvolutionarySelector, evaluation: Evaluation) -> str:
    """Name the scorer of the search, which need not be that of the estimate."""
    return evaluation.scoring if selector.scoring is None else title_of(selector.scoring)


def limit_texts(selector: EvolutionarySelector) -> list[str]:
    """Name what the user demanded of every subset."""
    included = selector.selection_.included
    limits = {
        f"at least {selector.min_features} features": selector.min_features > 1,
        f"at most {selector.max_features} features": selector.max_features is not None,
        f"the features that were included beforehand ({', '.join(included)})": bool(included),
        "only whole groups of features": selector.feature_groups is not None,
        f"a total cost of at most {selector.max_cost}": selector.max_cost is not None,
    }
    return [text for text, applies in limits.items() if applies]
