"""A scorer, and how to get its score from stored predictions: by a formula, or by replay."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names, make_scorer
from sklearn.utils import ClassifierTags, RegressorTags

from evosift.data.task_rule import default_scoring
from evosift.errors import InputError, unknown
from evosift.scoring.fitting import declines_weights
from evosift.scoring.folds import Split
from evosift.scoring.formulas import OF_HITS, OF_VALUES, Floats, Formula, Truth, of_counts, of_table

_FOR_TWO_CLASSES = {name: f"{name}_macro" for name in ("f1", "precision", "recall", "jaccard")}
_FOR_TWO_CLASSES |= {"roc_auc": "roc_auc_ovr", "positive_likelihood_ratio": "balanced_accuracy"}
_NEED_EVERY_CLASS = ("roc_auc", "average_precision", "neg_log_loss", "top_k")
_WITH_A_POSITIVE_CLASS = {
    name: partial(make_scorer, getattr(metrics, f"{name}_score")) for name in ("f1", "precision", "recall", "jaccard")
}
_WITH_A_POSITIVE_CLASS |= {
    "average_precision": partial(
        make_scorer, metrics.average_precision_score, response_method=("decision_function", "predict_proba")
    ),
    "neg_brier_score": partial(
        make_scorer, metrics.brier_score_loss, response_method="predict_proba", greater_is_better=False
    ),
}


def is_named(scoring: str) -> bool:
    """Tell whether `scoring` is a scorer's name, perhaps with its positive class, as in "f1:yes"."""
    name, colon, _ = scoring.partition(":")
    return name in (_WITH_A_POSITIVE_CLASS if colon else get_scorer_names())


@dataclass(frozen=True)
class Metric:
    """A scikit-learn scorer, and the shortcuts to it.

    Attributes
    ----------
    formula : Formula or None
        The same score from class codes, or from a regressor's values.
    table_formula : Formula or None
        The same score from a table of each row's probabilities.
    """

    name: str
    scorer: Callable[..., float]
    formula: Formula | None = None
    table_formula: Formula | None = None

    @classmethod
    def of(cls, scoring: Any, estimator: Any, classes: NDArray[Any] | None) -> Metric:
        """Resolve `scoring` for a classifier's `classes`. None means accuracy, or r2 for a regressor."""
        if scoring is None and (is_classifier(estimator) or is_regressor(estimator)):
            scoring = default_scoring(is_regressor(estimator))
        if not isinstance(scoring, str):
            if scoring is not None and not callable(scoring):
                raise InputError(f"scoring={scoring!r} must be one scorer, by name or as a callable.")
            return cls(title_of(scoring), check_scoring(estimator, scoring))
        name, colon, label = scoring.partition(":")
        if not is_named(scoring):
            raise unknown(
                "scoring", scoring, [f"{n}:CLASS" for n in _WITH_A_POSITIVE_CLASS] if colon else get_scorer_names()
            )
        if is_regressor(estimator) and (name in OF_HITS or colon):
            raise InputError(f"scoring={scoring!r} is for classes: give a regressor one such as 'r2'.")
        if classes is None:
            return cls(name, get_scorer(name), OF_VALUES.get(name))
        labels = classes.tolist()
        if (colon or name in _FOR_TWO_CLASSES) and len(labels) > 2:
            other = _FOR_TWO_CLASSES.get(name, "balanced_accuracy")
            raise InputError(f"The scorer {scoring} is for two classes, not {len(labels)}: use {other}.")
        positive = _positive_class(name, label if colon else None, labels)
        scorer = _WITH_A_POSITIVE_CLASS[name](pos_label=labels[positive]) if colon else get_scorer(name)
        formula = OF_HITS.get(name) or of_counts(name, len(labels), positive)
        return cls(scoring, scorer, formula, of_table(name, len(labels), positive))

    @property
    def counts_hits(self) -> bool:
        """Whether the score is a weighted share of rows that were classified rightly."""
        return self.formula is not None and self.name in OF_HITS

    @property
    def averages_rows(self) -> bool:
        """Whether the score comes from a mean over the rows, so that a sample of them estimates it fairly."""
        return self.formula is not None and self.name in OF_HITS | OF_VALUES

    @property
    def ranks(self) -> bool:
        """Whether the scorer only ranks the rows, by decision values if the estimator has them."""
        return self.name.partition(":")[0] in ("roc_auc", "average_precision")

    @property
    def needs_every_class(self) -> bool:
        """Whether the score is undefined on a fold that lacks a class."""
        return self.name.startswith(_NEED_EVERY_CLASS)

    @property
    def replayable(self) -> bool:
        """Whether the scorer looks at nothing but the estimator's outputs, as `make_scorer`'s do."""
        return isinstance(self.scorer, type(get_scorer("accuracy")))

    @cached_property
    def reads_only_predictions(self) -> bool:
        """Whether predictions are enough for the scorer, with no probabilities or decision values."""
        if self.formula is not None or not self.replayable:
            return self.formula is not None

        try:
            self.scorer(_Recording({"predict": None}, np.arange(2)), None, None)
        except AttributeError:
            return False
        except TypeError, ValueError:
            pass  # The scorer took the empty predictions, and its metric then refused them.
        return True

    def check_splits(self, y: NDArray[Any], splits: Sequence[Split]) -> None:
        """Refuse splits on which the scorer is undefined, in words that name a way out."""
        classes, codes = np.unique(y, return_inverse=True)
        for split in splits if self.needs_every_class else ():
            for rows in (split.test, split.train):
                if not (counts := np.bincount(codes[rows], minlength=len(classes))).all():
                    raise InputError(
                        f"The scorer {self.name} needs every class in every fold, and {classes[counts.argmin()]!s} is "
                        "missing from one: use fewer folds, or balanced_accuracy."
                    )

    def row_weights(self, truth: Truth) -> Floats:
        """Return how much each test row counts in the mean of the folds' scores. The weights sum to 1."""
        within = truth.relative_weights * (truth.class_weights if self.name == "balanced_accuracy" else 1.0)
        return within / (truth.sizes * len(truth.sizes))[truth.folds]

    def score(self, model: Any, X: Any, y: NDArray[Any], weights: Floats | None = None) -> float:
        """Call the scorer on a fitted model."""
        if weights is None or declines_weights(self.scorer, "score"):
            return float(self.scorer(model, X, y))
        try:
            return float(self.scorer(model, X, y, sample_weight=weights))
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
            raise InputError(f"The scorer {self.name} takes no sample_weight: use one that does.") from error

    def replay(
        self,
        outputs: dict[str, Any],
        classes: NDArray[Any] | None,
        y: NDArray[Any],
        weights: Floats | None = None,
        X: Any = None,
    ) -> float:
        """Score stored `outputs`, keyed by the name of the method that gave them."""
        return self.score(_Recording(outputs, classes), X, y, weights)


def title_of(scoring: Any) -> str:
    """Name a scorer. What `make_scorer` made is named after its metric."""
    if isinstance(scoring, str):
        return scoring
    if made := re.match(r"make_scorer\((\w+)(, greater_is_better=False)?", repr(scoring)):
        return f"negated_{made[1]}" if made[2] else made[1]
    return getattr(scoring, "__name__", "score")


def _positive_class(name: str, given: str | None, labels: list[Any]) -> int:
    """Return the position of the class that is `given`, or else of the one that scikit-learn takes as positive."""
    if given is not None:
        spellings = [str(label).removesuffix(".0") if isinstance(label, float) else str(label) for label in labels]
        alike = [spelling for spelling in spellings if spelling.casefold() == given.casefold()]
        if len(alike) != 1 and given not in alike:
            raise unknown(f"positive class of {name}:", given, spellings)
        return spellings.index(given if given in alike else alike[0])
    if 1 in labels:
        return labels.index(1)
    symmetric = name == "neg_brier_score" and not isinstance(labels[0], str)
    if name in _WITH_A_POSITIVE_CLASS and len(labels) == 2 and not symmetric:
        raise InputError(
            f"The scorer {name} needs to know the positive class: use '{name}:{labels[1]}' or '{name}:{labels[0]}'."
        )
    return len(labels) - 1


def as_table_of_two(decisions: Floats) -> Floats:
    """Turn decision values (..., row) into a table (..., row, class) that ranks the rows alike."""
    return np.stack([-decisions, decisions], axis=-1)


class _Recording(BaseEstimator):
    """Stands in for a fitted estimator, and answers with stored outputs."""

    def __init__(self, outputs: dict[str, Any], classes: NDArray[Any] | None) -> None:
        self.classes_ = classes
        for method, values in outputs.items():

            def answer(X: Any, values: Any = values) -> Any:
                return values

            answer.__name__ = method  # Scorers tell the methods apart by name.
            setattr(self, method, answer)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.classes_ is None:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return "the estimator"
