"""A scorer, and how to get its score from stored predictions: by a formula, or by replay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.metrics import check_scoring, get_scorer, get_scorer_names
from sklearn.utils import ClassifierTags, RegressorTags

from evosift.errors import InputError, unknown
from evosift.scoring.folds import Indices, Split
from evosift.scoring.formulas import OF_HITS, OF_VALUES, Floats, Formula, class_weights

_FOR_TWO_CLASSES = {name: f"{name}_macro" for name in ("f1", "precision", "recall", "jaccard")}
_FOR_TWO_CLASSES |= {"roc_auc": "roc_auc_ovr", "positive_likelihood_ratio": "balanced_accuracy"}
_NEED_EVERY_CLASS = ("roc_auc", "neg_log_loss", "top_k")


@dataclass(frozen=True)
class Metric:
    """A scikit-learn scorer, and the shortcuts to it.

    Attributes
    ----------
    formula : Formula or None
        The same score from class codes, or from a regressor's values.
    """

    name: str
    scorer: Callable[..., float]
    formula: Formula | None

    @classmethod
    def of(cls, scoring: Any, estimator: Any) -> "Metric":
        """Resolve `scoring`. None means accuracy for a classifier and r2 for a regressor."""
        if scoring is None and (is_classifier(estimator) or is_regressor(estimator)):
            scoring = "accuracy" if is_classifier(estimator) else "r2"
        if not isinstance(scoring, str):
            if scoring is not None and not callable(scoring):
                raise InputError(f"scoring={scoring!r} must be one scorer, by name or as a callable.")
            return cls(getattr(scoring, "__name__", "score"), check_scoring(estimator, scoring), None)
        if scoring not in get_scorer_names():
            raise unknown("scoring", scoring, get_scorer_names())
        if is_regressor(estimator) and scoring in OF_HITS:
            raise InputError(f"scoring={scoring!r} is for classes: give a regressor one such as 'r2'.")
        formulas = OF_HITS if is_classifier(estimator) else OF_VALUES
        return cls(scoring, get_scorer(scoring), formulas.get(scoring))

    @property
    def counts_hits(self) -> bool:
        """Whether the score is a weighted share of rows that were classified rightly."""
        return self.formula is not None and self.name in OF_HITS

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
        except (TypeError, ValueError):
            pass  # The scorer took the empty predictions, and its metric then refused them.
        return True

    def check_classes(self, y: NDArray[Any], splits: Sequence[Split]) -> None:
        """Refuse classes and splits on which the scorer is undefined, in words that name a way out."""
        classes, codes = np.unique(y, return_inverse=True)
        other = _FOR_TWO_CLASSES.get(self.name)
        if other and len(classes) > 2:
            raise InputError(f"The scorer {self.name} is for two classes, not {len(classes)}: use {other}.")
        if other and self.name != "roc_auc" and 1 not in classes.tolist():
            raise InputError(
                f"The scorer {self.name} takes the label 1 as positive, but the labels are {classes.tolist()}: use "
                f"{other}, or label the positive class 1."
            )
        for split in splits if self.name.startswith(_NEED_EVERY_CLASS) else ():
            for rows in (split.test, split.train):
                if not (counts := np.bincount(codes[rows], minlength=len(classes))).all():
                    raise InputError(
                        f"The scorer {self.name} needs every class in every fold, and {classes[counts.argmin()]!s} is "
                        "missing from one: use fewer folds, or balanced_accuracy."
                    )

    def row_weights(self, codes: Indices, offsets: Indices) -> Floats:
        """Return how much each test row counts in the mean of the folds' scores. The weights sum to 1."""
        sizes = np.diff(offsets)
        within = class_weights(codes, offsets) if self.name == "balanced_accuracy" else 1.0
        return within / np.repeat(sizes * len(sizes), sizes)

    def replay(self, outputs: dict[str, Any], classes: NDArray[Any] | None, y: NDArray[Any]) -> float:
        """Score stored `outputs`, keyed by the name of the method that gave them."""
        return float(self.scorer(_Recording(outputs, classes), None, y))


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
