"""Fitting any estimator on given rows: where its weights go, and what some libraries demand of labels and names."""

import inspect
import re
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from evosift.data.arrays import is_frame
from evosift.errors import InputError

_WEIGHTS = "sample_weight"
_AUTO_REQUESTS = "enable_metadata_auto_requests"
_REFUSED_IN_NAMES = re.compile(r'[][{}<>:,"]')  # By LightGBM, whose model files are JSON, or by XGBoost.


def is_sampler(step: Any) -> bool:
    """Tell a step of imbalanced-learn, which changes the training rows and lets new rows pass."""
    return hasattr(step, "fit_resample")


def requests(part: Any, method: str, metadata: str) -> bool:
    """Tell whether an estimator or a splitter asks for some metadata, in the sense of scikit-learn's routing."""
    # From scikit-learn 1.10, steps ask for weights by themselves. That counts only if routing is turned on.
    config = get_config()
    by_hand = metadata == _WEIGHTS and _AUTO_REQUESTS in config and not config["enable_metadata_routing"]
    with config_context(**{_AUTO_REQUESTS: False} if by_hand else {}):
        return bool(get_routing_for_object(part).consumes(method, [metadata]))


def declines_weights(part: Any, method: str) -> bool:
    """Tell whether the user said `set_fit_request(sample_weight=False)`, or the like."""
    wishes = getattr(get_routing_for_object(part), method, None)
    return wishes is not None and wishes.requests.get(_WEIGHTS) is False


def weight_keywords(estimator: Any) -> list[str]:
    """Return the keywords under which `estimator.fit` takes row weights: none if it has no use for them."""
    keywords = _weight_keywords(estimator)
    if get_config()["enable_metadata_routing"] and isinstance(get_routing_for_object(estimator), MetadataRouter):
        return [_WEIGHTS] if keywords or requests(estimator, "fit", _WEIGHTS) else []
    return keywords


def _weight_keywords(estimator: Any) -> list[str]:
    if isinstance(estimator, Pipeline):
        *others, last = [(name, step) for name, step in estimator.steps if hasattr(step, "fit")]
        asking = [f"{name}__{_WEIGHTS}" for name, step in others if requests(step, "fit", _WEIGHTS)]
        keywords = asking + [f"{last[0]}__{keyword}" for keyword in _weight_keywords(last[1])]
        if keywords and (sampler := next((step for _, step in others if is_sampler(step)), None)):
            raise InputError(
                f"Row weights cannot follow the rows through {type(sampler).__name__}: drop one of the two."
            )
        return keywords
    if has_fit_parameter(estimator, _WEIGHTS):
        return [] if declines_weights(estimator, "fit") else [_WEIGHTS]
    inner = getattr(estimator, "regressor", getattr(estimator, "estimator", None))
    passes_on = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(estimator.fit).parameters.values())
    if passes_on and hasattr(inner, "fit"):
        return _weight_keywords(inner)
    return [_WEIGHTS] if passes_on and hasattr(estimator, "estimators") else []  # A vote or a stack.


def weight_arguments(estimator: Any, weights: NDArray[np.float64] | None) -> dict[str, Any]:
    """Return the arguments that hand `weights` to `estimator.fit`."""
    return {} if weights is None else dict.fromkeys(weight_keywords(estimator), weights)


class Fitter:
    """Fits copies of one estimator, which it looks into only once."""

    def __init__(self, estimator: Any) -> None:
        # A selector is fitted as its user's Pipeline would fit it, since its `transform` takes the names as they are.
        parts = () if isinstance(estimator, SelectorMixin) else (estimator, *estimator.get_params().values())
        libraries = {kind.__module__.partition(".")[0] for part in parts for kind in type(part).__mro__}
        self._wants_codes = "xgboost" in libraries and is_classifier(estimator)
        self._wants_plain_names = bool(libraries & {"xgboost", "lightgbm"})

    def __call__(self, copy: Any, X: Any, y: NDArray[Any], weights: NDArray[np.float64] | None, **others: Any) -> Any:
        """Fit `copy` in place, and return what predicts for it."""
        odd_labels = self._wants_codes and not _counts_from_zero(np.unique(y))
        odd_names = self._wants_plain_names and is_frame(X) and list(X.columns) != _plain_names(X)
        model = Translator(copy, codes=odd_labels) if odd_labels or odd_names else copy
        model.fit(X, y, **weight_arguments(copy, weights), **others)
        return model


def _counts_from_zero(classes: NDArray[Any]) -> bool:
    return classes.tolist() == list(range(len(classes)))


def _plain_names(X: Any) -> list[Any]:
    return [f"column {n}" if _REFUSED_IN_NAMES.search(str(name)) else name for n, name in enumerate(X.columns)]


def _inner_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class Translator(BaseEstimator):
    """Fits `estimator` in place, with no punctuation in the columns' names and, if `codes`, classes numbered from 0."""

    def __init__(self, estimator: Any, codes: bool = False) -> None:
        self.estimator = estimator
        self.codes = codes

    def fit(self, X: Any, y: Any, **arguments: Any) -> Self:
        if is_classifier(self.estimator):
            self.classes_, codes = np.unique(y, return_inverse=True)
        self.estimator.fit(self._plain(X), codes if self.codes else y, **arguments)
        self.n_features_in_ = X.shape[1]
        if is_frame(X):
            self.feature_names_in_ = np.asarray(X.columns, dtype=object)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        predicted = self.estimator.predict(self._plain(X))
        return self.classes_[np.ravel(predicted)] if self.codes else predicted

    @_inner_has("predict_proba")
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self.estimator.predict_proba(self._plain(X))

    @_inner_has("decision_function")
    def decision_function(self, X: Any) -> NDArray[np.float64]:
        return self.estimator.decision_function(self._plain(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        mixin = ClassifierMixin if is_classifier(self.estimator) else RegressorMixin
        return float(mixin.score(self, X, y, sample_weight))

    @staticmethod
    def _plain(X: Any) -> Any:
        return X.set_axis(_plain_names(X), axis=1) if is_frame(X) else X

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)
