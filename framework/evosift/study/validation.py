"""External validation: how well one fitted model does on labelled rows that it has never seen."""

import warnings
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_regressor

from evosift.data.arrays import as_groups, as_labels, take_rows
from evosift.data.dataset import Dataset, NewRows
from evosift.data.rows import Rows, refuse_another_order
from evosift.data.target import Target, as_weights
from evosift.data.task_rule import default_scoring
from evosift.errors import InputError, unknown
from evosift.model.stored import Model
from evosift.model.threshold import Threshold
from evosift.scoring import Floats, Metric, Split
from evosift.scoring.metrics import is_named
from evosift.study.cautions import ClassFigures, confusion_of, figures_by_class
from evosift.study.evaluation import Evaluation
from evosift.study.inference import Estimate, interval
from evosift.study.measuring import measure
from evosift.study.operating_point import OperatingPoint
from evosift.study.outer_folds import Design, Outputs, table_of

_UNDEFINED = Estimate(np.nan, np.nan, np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """The result of `validate`.

    Attributes
    ----------
    scoring : str
    estimate : Estimate
        The `score`, and its 95% interval from `low` to `high`. What these rows leave undefined is NaN.
    truth, predictions, weights : arrays
        For each labelled row. The weights may be None.
    n_groups : int or None
        How many groups the interval rests on, unless it takes the rows to be independent.
    probabilities : array or None
        Those of the model's classes.
    confusion : array or None
        Rows by true class (rows) and predicted class (columns), in the order of `classes`.
    sparse_confusion : sparse array or None
        The same counts without the zeros, which on thousands of classes are nearly all.
    classes : list of ClassFigures
        The model's classes, and then any labels that it never saw.
    operating_point : OperatingPoint or None
        For two classes, the sensitivity, specificity and precision with their intervals.
    notes : list of str
    """

    scoring: str
    estimate: Estimate
    truth: NDArray[Any]
    predictions: NDArray[Any]
    weights: Floats | None
    n_groups: int | None
    notes: list[str]
    probabilities: Floats | None = None
    sparse_confusion: sparse.csr_array | None = None
    classes: list[ClassFigures] = field(default_factory=list)
    operating_point: OperatingPoint | None = None

    @property
    def confusion(self) -> NDArray[np.intp] | None:
        return None if self.sparse_confusion is None else self.sparse_confusion.toarray()

    def __repr__(self) -> str:
        score, low, high = self.estimate.score, self.estimate.low, self.estimate.high
        rows = f"{len(self.truth):,} new rows"
        return f"<Validation: {self.scoring} {score:.3f} on {rows}, 95% interval {low:.3f} to {high:.3f}>"

    def _repr_html_(self) -> str:
        from evosift.report.notebook import validation_html

        return validation_html(self)


def validate(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    sample_weight: Any = None,
    scoring: str | None = None,
    positive: Any = None,
) -> Validation:
    """Score a fitted model on new labelled rows, with a 95% interval. Nothing is fitted.

    That is a fair test only if none of the rows, or of their groups, was in the training data.

    Parameters
    ----------
    model : Model, Evaluation or fitted estimator
        What `load_model` returns, an evaluation made with `refit=True`, or a fitted Pipeline or estimator.
    X : array, sparse matrix, DataFrame, Dataset or NewRows
        A `Dataset`, or what `Model.read` returns, brings its labels, groups and weights.
    y : array of shape (n_samples,)
    groups : array of shape (n_samples,), optional
        Rows that belong together, such as a patient's. The interval then rests on whole groups.
    sample_weight : array of shape (n_samples,), optional
    scoring : str, optional
        The default is that of the model's run, or else accuracy or r2.
    positive : label, optional
        Of two classes, the one that sensitivity is about. The default is the threshold's, or else the rarer one.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> result = validate(GaussianNB().fit(X[::2], y[::2]), X[1::2], y[1::2])
    >>> result.estimate.low < result.estimate.score < result.estimate.high
    True
    """
    if scoring is not None and not isinstance(scoring, str):
        raise InputError("validate takes a scorer by its name, such as 'balanced_accuracy'.")
    threshold = None
    if isinstance(model, Model | Evaluation):
        scoring, threshold = scoring or scoring_of(model), model.threshold
    fitted: Any = model.model if isinstance(model, Evaluation) else model
    if not hasattr(fitted, "predict"):
        raise InputError("validate needs a fitted model: pass load_model(folder), or an evaluation with refit=True.")
    X, *brought = _unpacked(X)
    given = zip((y, groups, sample_weight), brought, strict=True)
    y, groups, weights = (own if value is None else value for value, own in given)
    if y is None:
        raise InputError("The labels are missing: pass y, or rows that have labels as X.")
    refuse_another_order(X, y=y, groups=groups, sample_weight=weights)
    predicted = np.ravel(fitted.predict(X))
    estimator, features = (fitted.estimator, fitted.features(X)) if isinstance(fitted, Model) else (fitted, X)
    if scoring is not None:
        Metric.of(scoring, estimator, getattr(estimator, "classes_", None))  # A wrong name is an error, not a note.
    outputs = outputs_of(estimator, features, predicted)
    return validation_of(
        estimator, outputs, y, groups, weights, scoring=scoring, positive=positive, threshold=threshold
    )


def _unpacked(X: Any) -> tuple[Any, Any, Any, Any]:
    """Return the rows, and the labels, groups and weights that they bring."""
    if isinstance(X, NewRows):
        return X.of_labelled(X.X), X.y, X.of_labelled(X.units), X.weights
    return (table_of(X), X.y, X.groups, X.weights) if isinstance(X, Dataset) else (X, None, None, None)


def scoring_of(model: Model | Evaluation) -> str | None:
    """Return the scorer of a model's run, unless that was a function, of which only the title is kept."""
    return model.scoring if is_named(model.scoring) else None


def outputs_of(estimator: Any, features: Any, predicted: NDArray[Any]) -> Outputs:
    """Return the predictions, and whatever else the estimator says of the rows."""
    methods = [method for method in ("predict_proba", "decision_function") if hasattr(estimator, method)]
    if len(getattr(estimator, "classes_", ())) != 2:
        del methods[1:]  # Only scorers of two classes prefer decision values.
    return {"predict": predicted} | {method: np.asarray(getattr(estimator, method)(features)) for method in methods}


def validation_of(
    estimator: Any,
    outputs: Outputs,
    y: Any,
    groups: Any,
    weights: Any,
    *,
    scoring: str | None,
    positive: Any,
    threshold: Threshold | None,
) -> Validation:
    """Compare what a fitted estimator said of some rows with their labels."""
    n_rows, predicted, known = len(outputs["predict"]), outputs["predict"], None
    y, weights, groups = as_labels(y, n_rows), as_weights(weights, n_rows), as_groups(groups, n_rows)
    if not is_regressor(estimator):
        y, known, predicted = _of_one_type(y, np.asarray(estimator.classes_), predicted)
    elif y.dtype.kind not in "biuf":
        raise InputError(f"The model predicts numbers, and the labels are text such as {y[0]!s}: pass numbers.")
    target = _NewTarget(y, known is None, weights, known)
    rows, scoring = Rows(None, target, groups), scoring or default_scoring(known is None)
    notes = ["The score counts each row by its weight."] * (weights is not None)
    try:
        estimate = _estimate(rows, _encoded(outputs, predicted, target), scoring)
    except (AttributeError, TypeError, ValueError) as error:
        estimate = _UNDEFINED
        notes.append(f"The labels could not be scored by {scoring}: {_why_undefined(target) or error}")
    n_groups = None if groups is None else len(np.unique(groups[target.counted]))
    if n_groups == 1:
        notes.append("All rows are of one group or recording, so there is no interval.")
    result = Validation(scoring, estimate, y, predicted, weights, n_groups, notes)
    if known is None:
        return result
    point = _operating_point(rows, predicted, known, positive, threshold) if len(known) == 2 else None
    return replace(_with_classes(result, known), probabilities=outputs.get("predict_proba"), operating_point=point)


@dataclass(frozen=True, eq=False)
class _NewTarget(Target):
    """New labels, which may lack some of the model's classes and have others."""

    known: NDArray[Any] | None = None

    @cached_property
    def classes(self) -> NDArray[Any] | None:
        return None if self.known is None else np.union1d(self.known, self.y)


class _AllHeldOut(Design):
    """A single split with no training rows, since the model is given."""

    @cached_property
    def splits(self) -> list[Split]:
        return [Split(len(self.y), self.target.counted)]


def _of_one_type(y: NDArray[Any], known: NDArray[Any], predicted: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """Return the labels, the model's classes and its predictions, so that equal ones are spelt alike."""
    arrays = y, known, predicted
    if any(array.dtype.kind not in "biuf" for array in arrays):
        return tuple(array.astype(str) for array in arrays)
    common = known.dtype if np.isin(y, known).all() else np.result_type(y, known)
    return tuple(array.astype(common) for array in arrays)


def _encoded(outputs: Outputs, predicted: NDArray[Any], target: _NewTarget) -> Outputs:
    """Return outputs in the target's codes. A label that the model never saw has the probability 0."""
    encoded = {**outputs, "predict": target.encode(predicted)}
    if target.known is not None and target.classes is not None and len(target.classes) > len(target.known):
        encoded.pop("decision_function", None)
        if "predict_proba" in outputs:
            encoded["predict_proba"] = np.zeros((len(predicted), len(target.classes)))
            encoded["predict_proba"][:, target.encode(target.known)] = outputs["predict_proba"]
    return encoded


def _estimate(rows: Rows, outputs: Outputs, scoring: str) -> Estimate:
    metric = Metric.of(scoring, rows.target.constant(), rows.target.classes)
    design = _AllHeldOut(rows, None, scoring, metric, seed=0)
    methods = ["predict"] if metric.reads_only_predictions else list(outputs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Metrics warn of absent classes, for each block. The notes say it once.
        return interval(measure(design, [{method: outputs[method][design.rows] for method in methods}]), scoring)


def _why_undefined(target: _NewTarget) -> str | None:
    if target.known is None:
        return "it needs more rows." if len(target.counted) < 2 else None
    is_complete = np.array_equal(np.unique(target.y[target.counted]), np.sort(target.known))
    return None if is_complete else "it needs rows of each of the model's classes, and of no other."


def _with_classes(result: Validation, known: NDArray[Any]) -> Validation:
    """Add the confusion matrix, the figures by class, and notes on classes that only one side has."""
    unseen = Counter(result.truth[~np.isin(result.truth, known)].tolist())
    labels = np.array([*known.tolist(), *sorted(unseen)])
    order = np.argsort(labels)
    codes = [order[np.searchsorted(labels, own, sorter=order)] for own in (result.truth, result.predictions)]
    confusion, weighted = (confusion_of(codes[0], codes[1], len(labels), own) for own in (None, result.weights))
    classes, notes = figures_by_class(confusion, weighted, labels), list(result.notes)
    if unseen:
        notes.append(
            f"{unseen.total():,} row(s) have a label that the model never saw, such as {next(iter(unseen))!r}, "
            "and count as wrong. If it is a placeholder, list it in dataset.missing."
        )
    if absent := [figures.label for figures in classes if not figures.rows]:
        notes.append(f"{len(absent):,} of the model's classes, such as {absent[0]!r}, had no row and went untested.")
    return replace(result, sparse_confusion=confusion, classes=classes, notes=notes)


def _operating_point(
    rows: Rows, predicted: NDArray[Any], known: NDArray[Any], positive: Any, threshold: Threshold | None
) -> OperatingPoint:
    positive = threshold.positive if positive is None and threshold else positive
    labels, target = known.tolist(), rows.target
    names = [str(label) for label in labels]
    if positive is None:
        place = int((rows.y == known[1]).sum() <= (rows.y == known[0]).sum())
    elif positive in labels or str(positive) in names:
        place = labels.index(positive) if positive in labels else names.index(str(positive))
    else:
        raise unknown("positive class", str(positive), names)

    def share_right(among: NDArray[np.bool_]) -> Estimate:
        if not len(kept := np.intersect1d(np.flatnonzero(among), target.counted)):
            return _UNDEFINED
        part = Rows(None, target.take(kept), take_rows(rows.groups, kept))
        return _estimate(part, {"predict": part.target.encode(predicted[kept])}, "accuracy")

    shares = map(share_right, (rows.y == known[place], rows.y == known[1 - place], predicted == known[place]))
    return OperatingPoint(labels[place], threshold.aim if threshold else "", *shares)
