"""Estimators of other libraries, built from command-line options."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.svm import SVC

from evosift import InputError, Range, unknown

Positive = Annotated[float, Range(1e-12)]
_EXAMPLE = "give a path such as sklearn.naive_bayes.GaussianNB."
_ESTIMATOR_METHODS = ("fit", "get_params", "__sklearn_tags__")  # CatBoost has them without deriving from BaseEstimator.


def svm(
    *,
    kernel: Literal["linear", "rbf"] = "rbf",
    C: Positive = 1.0,
    gamma: Literal["scale", "auto"] | Positive = "scale",
    priors: Literal["data", "equal"] = "data",
) -> SVC:
    """A support vector machine, linear or with a radial kernel: scikit-learn's SVC.

    Parameters
    ----------
    kernel : {"linear", "rbf"}
    C : float
        The price of a row on the wrong side of the margin.
    gamma : {"scale", "auto"} or float
        The inverse squared width of the radial kernel.
    priors : {"data", "equal"}
        "equal" weighs rows so that every class counts alike.
    """
    return SVC(kernel=kernel, C=C, gamma=gamma, class_weight="balanced" if priors == "equal" else None)


def by_import_path(*, estimator: str, params: Mapping[str, Any] | None = None) -> BaseEstimator:
    """Any scikit-learn classifier or regressor, by its import path.

    Parameters
    ----------
    estimator : str
        Such as "sklearn.naive_bayes.GaussianNB". Its module is imported, which runs that module's code.
    params : mapping, optional
        Arguments for its constructor. Wherever they hold a mapping of `estimator` and perhaps `params`, that is built
        in the same way, as the steps of a Pipeline need.

    Examples
    --------
    >>> by_import_path(estimator="sklearn.tree.DecisionTreeClassifier", params={"max_depth": 2})
    DecisionTreeClassifier(max_depth=2)
    """
    built = _build(estimator, params)
    if not is_classifier(built) and not is_regressor(built):
        raise InputError(f"{estimator!r} is neither a classifier nor a regressor: {_EXAMPLE}")
    return built


def _with_estimators(value: Any) -> Any:
    """Build the estimators that a parameter describes. A name and an estimator become a pair, as a step is."""
    if isinstance(value, Mapping) and "estimator" in value and set(value) <= {"estimator", "params"}:
        return _build(**value)
    if not isinstance(value, list):
        return value
    items = list(map(_with_estimators, value))
    return tuple(items) if len(items) > 1 and isinstance(items[0], str) and hasattr(items[1], "fit") else items


def _build(estimator: str, params: Mapping[str, Any] | None = None) -> Any:
    try:
        found = pkgutil.resolve_name(estimator)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the estimator {estimator!r} ({error}): {_EXAMPLE}") from error
    if not inspect.isclass(found) or not all(hasattr(found, method) for method in _ESTIMATOR_METHODS):
        raise InputError(f"{estimator!r} is not a scikit-learn estimator class: {_EXAMPLE}")
    accepted = inspect.signature(found).parameters
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in accepted.values()):
        for name in params or {}:
            if name not in accepted:
                raise unknown(f"{found.__name__} parameter", name, accepted)
    # CatBoost would write logs into the working folder on every fit, over those of the user's own fits.
    defaults = {"allow_writing_files": False} if "allow_writing_files" in accepted else {}
    try:
        return found(**defaults | {name: _with_estimators(value) for name, value in (params or {}).items()})
    except TypeError as error:
        raise InputError(f"Cannot build {estimator} ({error}): mend its params.") from error
