"""Checks of extractors and classifiers: scikit-learn's own, and what evosift needs beyond them."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from evosift.errors import InputError
from evosift.execution.seeding import seeded
from evosift.model.audit import audit
from evosift.testing.common import N_COLUMNS, ContractError, built, checking, close, require, table


def check_extractor(name: str, /, *, expected_failures: Collection[str] = (), **options: Any) -> None:
    """Check an extractor. `expected_failures` names checks of scikit-learn that it need not pass.

    It must pass scikit-learn's `check_estimator`, fit repeatably, leave its input unchanged, and be fit to save. No
    row's output may depend on the other rows, and its optional members must be sound.
    """
    with checking(f"extractor {name!r}"):
        extractor, (X, y) = built("extractor", name, options), table()
        require(hasattr(extractor, "transform"), "it has no transform")
        fitted, features = _fitted(extractor, "transform", X, y)
        n_features = features.shape[1]
        require(np.isfinite(features).all(), "its features are not finite")
        require(hasattr(fitted, "get_feature_names_out"), "it has no get_feature_names_out, which pipelines need")
        names = list(fitted.get_feature_names_out())
        require(len(set(names)) == len(names) == n_features, "it does not give each feature a distinct name")
        if getattr(fitted, "features_are_fixed_", False):
            other = seeded(extractor, 1).fit(X[:45] * 2, y[:45])
            columns = dict(zip(other.get_feature_names_out(), np.asarray(other.transform(X)).T, strict=True))
            # A shift is allowed: centring changes no distance.
            pairs = [(columns[name], ours) for name, ours in zip(names, features.T, strict=True) if name in columns]
            same = all(close(a - a[0], b - b[0], 1e-6) for a, b in pairs)
            require(same, "features_are_fixed_ is true, but another fit gives a name another meaning")
        if hasattr(fitted, "atoms"):
            require(fitted.atoms([0, 0]).shape == (2, N_COLUMNS), "atoms does not give a row of inputs for each index")
        if hasattr(fitted, "eigenvalues_"):
            require((np.diff(fitted.eigenvalues_) <= 0).all(), "eigenvalues_ do not fall")
        if hasattr(fitted, "bands_"):
            require(len(fitted.bands_) == n_features, "bands_ does not name a band for each feature")
        if hasattr(fitted, "tiles") and (tiles := fitted.tiles([0, 0])) is not None:
            require(tiles.shape == (2, 4), "tiles does not give four numbers for each index")
    _check_with_scikit_learn(f"extractor {name!r}", extractor, expected_failures)


def check_classifier(name: str, /, *, expected_failures: Collection[str] = (), **options: Any) -> None:
    """Check a classifier or regressor. `expected_failures` names checks of scikit-learn that it need not pass.

    It must meet what `check_extractor` asks, and fit a single column. The built-in `svm` is excused the two checks of
    sample weights that scikit-learn's own `SVC` fails.
    """
    with checking(f"classifier {name!r}"):
        estimator = built("classifier", name, options)
        require(is_classifier(estimator) or is_regressor(estimator), "it lacks ClassifierMixin or RegressorMixin")
        X, y = table_for(estimator)
        fitted, predicted = _fitted(estimator, "predict", X, y)
        require(is_regressor(estimator) or np.isin(predicted, y).all(), "it predicts labels that are not those of y")
        seeded(estimator, 0).fit(X[:, :1], y).predict(X[:, :1])  # A subset may be one column.
        names = [f"x{column}" for column in range(N_COLUMNS)]
        if hasattr(estimator, "as_regressor"):
            require(is_regressor(estimator.as_regressor()), "as_regressor does not return a regressor")
        if hasattr(estimator, "column_blocks") and (blocks := estimator.column_blocks(names)) is not None:
            require(len(blocks) == N_COLUMNS, "column_blocks does not give each column a label")
        if hasattr(estimator, "for_columns"):
            narrow = estimator.for_columns(names, np.array([1, 4]))
            require(narrow is not estimator, "for_columns does not return a copy")
            seeded(narrow, 0).fit(X[:, [1, 4]], y)
        if hasattr(estimator, "plot"):
            from matplotlib.figure import Figure

            fitted.plot(ax := Figure().subplots(), X, y)
            require(ax.has_data(), "plot draws nothing on the Axes that it is given")
    _check_with_scikit_learn(f"classifier {name!r}", estimator, expected_failures)


def table_for(estimator: Any) -> tuple[Any, Any]:
    """Return a table with the sort of target that an estimator takes."""
    if is_regressor(estimator):
        return table(regression=True)
    return table(n_classes=3 if get_tags(estimator).classifier_tags.multi_class else 2)


def _fitted(estimator: Any, method: str, X: Any, y: Any) -> tuple[Any, Any]:
    """Fit an estimator, check what holds for any, and return it with its outputs."""
    given = X.copy()
    fitted = seeded(estimator, 0).fit(given, y)
    answer = getattr(fitted, method)
    outputs = np.asarray(answer(given))
    require(np.array_equal(given, X), "it changes the rows that it is given")
    require(len(outputs) == len(X), f"{method} does not answer once for each row")
    again = getattr(seeded(estimator, 0).fit(X, y), method)(X)
    require(close(outputs, again), "two fits with one seed differ: take a random_state")
    require(close(outputs[1::3], answer(X[1::3]), 1e-6), "a row's answer depends on the other rows, which leaks")
    try:
        audit(fitted)
    except InputError as error:
        raise ContractError(f"it cannot be saved for task=apply, since {error}") from None
    return fitted, outputs


def _check_with_scikit_learn(what: str, estimator: Any, expected_failures: Collection[str]) -> None:
    # Some of these checks draw from the global generator themselves, so they stay outside `checking`.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = check_estimator(clone(estimator), on_skip=None, on_fail=None)
    for result in results:
        if result["status"] == "failed" and result["check_name"] not in expected_failures:
            breach = f"it fails scikit-learn's {result['check_name']}: {result['exception']}"
            raise ContractError(f"The {what} breaks its contract: {breach}") from result["exception"]
