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

    It is refitted for each subset, and gives no probabilities, so a search goes by its plain score.

    Parameters
    ----------
    kernel : {"linear", "rbf"}
        A flat boundary, or a curved one by the radial kernel.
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

    Notes
    -----
    LightGBM, XGBoost and CatBoost will do, as in "lightgbm.LGBMClassifier". CatBoost writes its log files only if
    `params` sets `allow_writing_files`. Nothing but an estimator's constructor is called, but use only configurations
    that you trust. A config can hold a Pipeline:

        classifier:
          estimator: imblearn.pipeline.Pipeline
          params:
            steps:
              - [smote, {estimator: imblearn.over_sampling.SMOTE}]
              - [model, {estimator: sklearn.svm.SVC, params: {C: 10}}]

    An estimator is refitted for each subset, with the exceptions below. They hold for estimators that are given in
    Python too, but never for a subclass.

    **Forests and boosters** of scikit-learn, LightGBM, XGBoost and CatBoost are searched for with 30 quick rounds of
    `boosting`, under your row and class weights. Your estimator rescores three finalists, and gives every reported
    score. It is refitted throughout if it has monotone or interaction constraints, a quantile or custom loss, linear
    trees or text features, or if the table holds infinity or is sparse with over 33 million cells.

    **Neighbours.** `KNeighborsClassifier` and `KNeighborsRegressor` with the Euclidean metric share the evaluator of
    `nn`.

    **Linear and Gaussian models** are scored from each fold's means and covariances, under these conditions:

    - `GaussianNB`: `var_smoothing` above 0.
    - `LinearDiscriminantAnalysis`: its default solver.
    - `Ridge`, `RidgeClassifier`: a dense table, an intercept, one `alpha` above 0, the solver `auto` or `cholesky`, no
      `positive` and no `class_weight`.
    - `LinearRegression`: a dense table, an intercept and no `positive`.

    A regressor's values agree to rounding. The work is in float64, also on a float32 table, which scikit-learn would
    fit in float32. Where scikit-learn's answer hangs on a rank cut or on rounding (collinear columns, tied classes,
    columns 10^5 standard deviations from zero), that fold is refitted, so the result stays scikit-learn's. There are
    two exceptions, both on subsets whose columns are all constant: LDA's error becomes the most likely class where the
    constants are whole numbers, and GaussianNB's NaN probabilities become equal ones. Scorers that read
    `decision_function`, such as `roc_auc`, refit LDA and `RidgeClassifier`.

    `LogisticRegression` with its default penalty and solver is fitted in compiled code, with any `C` or `alpha`, `tol`,
    `max_iter` and `fit_intercept`, and `class_weight` None or `balanced`. scikit-learn's L-BFGS stops short of the
    optimum, so ours takes the same steps (Nocedal 1980; Moré and Thuente 1994), in float64. A fit that does not
    converge, or leaves a row within rounding of the boundary, is left to scikit-learn. Where the scorer reads
    probabilities or ranks, so is a fit whose rounding could reach 1e-4 in the log-odds, or whose log-odds pass 600;
    both are common from a `C` of 1e4. The whole search is left to scikit-learn if a trial fit fails or differs from its
    own, as on most unscaled tables. One score can still differ: `roc_auc_ovr` on two classes keeps the order of rows
    with log-odds below -709, whose probabilities scikit-learn ties at 0.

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
