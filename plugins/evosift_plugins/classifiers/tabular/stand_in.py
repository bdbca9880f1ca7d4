"""A few quick rounds of boosting, to guide a search for any forest or booster."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from evosift import InputError
from evosift.scoring import Floats, FoldedData, HeldOut, Indices, Subsets
from evosift_plugins.classifiers.tabular.boosting import QUICK, Bins, boost
from evosift_plugins.classifiers.tabular.table import Goal, Table, levels_of

_FAMILIES = {
    "sklearn": ("RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting"),
    "lightgbm": ("LGBM",),
    "xgboost": ("XGB", "XGBRF"),
    "catboost": ("CatBoost",),
}
_MOST_DENSIFIED = 2**25
_TYPICAL_WIDTH = 16


class BoostingEvaluator:
    """The `Evaluator` that answers with `QUICK` boosting, whatever the estimator.

    `class_weight` is "balanced", or a weight for each of `data.classes`. `depth` can only make the trees shallower.
    """

    exact = False
    takes_weights = True
    takes_raw_columns = True
    decides_by_log_odds = True
    priors, members = ("trials",), ("boosting",)
    evaluations = 40  # A good start is seldom left.
    advice = "Use fewer rows, folds or evaluations."

    def __init__(self, data: FoldedData, *, class_weight: Any = None, depth: int | None = None) -> None:
        rows = data.X if data.table is None else data.table
        self._data, self._table, self._class_weight = data, Table.of(rows, levels_of(rows)), class_weight
        self._settings = {**QUICK, "depth": min(depth or QUICK["depth"], QUICK["depth"])}
        n_classes = 0 if data.regression else len(data.classes)
        self._goal = Goal.of(data.codes if n_classes else data.classes[data.codes], n_classes, data.weights)
        n_rows = sum(split.n_train + len(split.test) for split in data.splits)
        per_row = min(_TYPICAL_WIDTH, rows.shape[1]) + 20 + (6 * n_classes if n_classes > 2 else 0)
        self.nominal_seconds = QUICK["rounds"] * (4e-5 * len(data.splits) + 1e-9 * n_rows * per_row)

    @cached_property
    def _bins(self) -> Bins:
        """Made on first use, since a caller that needs exact scores discards this evaluator."""
        return Bins.of(self._table)

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        data = self._data
        shape = len(subsets), len(data.test_rows)
        predictions = np.empty(shape, np.float64 if data.regression else np.int32)
        shares = np.empty(shape) if soft and not data.regression else None
        table = np.empty((*shape, len(data.classes))) if probabilities and not data.regression else None
        for split, start in zip(data.splits, data.test_offsets, strict=False):
            train, place = split.train, slice(start, start + len(split.test))
            goal = self._goal_for(train)
            for number, columns in enumerate(subsets):
                answers = boost(self._bins, goal, columns, train, split.test, **self._settings).answers
                predictions[number, place] = answers[:, 0] if data.regression else answers.argmax(axis=1)
                if shares is not None:
                    shares[number, place] = answers[np.arange(len(answers)), goal.y[split.test]]
                if table is not None:
                    table[number, place] = answers
        return HeldOut(predictions, shares, None, table)

    def _goal_for(self, train: Indices) -> Goal:
        """Weigh the classes, which are balanced by the training rows alone."""
        goal, by_class = self._goal, self._class_weight
        if by_class is None:
            return goal
        if isinstance(by_class, str):
            totals = np.bincount(goal.y[train], goal.weights[train], goal.n_classes)
            by_class = np.divide(1, totals, out=np.zeros(goal.n_classes), where=totals > 0)
        return Goal.of(goal.y, goal.n_classes, goal.weights * by_class[goal.y])


def forest_evaluator(estimator: Any, data: FoldedData) -> BoostingEvaluator | None:
    """Return the stand-in for a forest or booster of a known library, unless its options make it another model."""
    # A user's subclass may fit anything, so only the libraries' own classes count.
    library = type(estimator).__module__.partition(".")[0]
    family = type(estimator).__name__.removesuffix("Classifier").removesuffix("Regressor")
    if family not in _FAMILIES.get(library, ()):
        return None
    options = {name: value for name, value in estimator.get_params(deep=False).items() if value is not None}
    too_large = sparse.issparse(data.X) and data.X.shape[0] * data.X.shape[1] > _MOST_DENSIFIED
    if too_large or _is_constrained(options) or _learns_otherwise(options):
        return None
    depth = options.get("max_depth", options.get("depth", 0))
    try:
        class_weight = None if data.regression else _class_weight(options, data.classes.tolist())
        return BoostingEvaluator(data, class_weight=class_weight, depth=max(int(depth), 0))
    except InputError, TypeError, ValueError:
        return None  # The estimator may take such cells or options, such as infinity, or else has its own message.


def _is_constrained(options: Mapping[str, Any]) -> bool:
    """Tell whether there are monotone or interaction constraints, under any library's name for them."""
    return any(name.startswith(("monoton", "interaction_")) or name == "mc" for name in options)


def _learns_otherwise(options: Mapping[str, Any]) -> bool:
    """Tell whether the model is linear, reads free text, or has a loss that other columns could serve."""
    losses = [options[name] for name in ("loss", "objective", "loss_function") if name in options]
    is_linear = options.get("booster") == "gblinear" or bool(options.get("linear_tree"))
    reads_more = "text_features" in options or "embedding_features" in options
    return is_linear or reads_more or any(not isinstance(loss, str) or "quantile" in loss.lower() for loss in losses)


def _class_weight(options: Mapping[str, Any], classes: list[Any]) -> str | Floats | None:
    given = options.get("class_weight", options.get("class_weights"))
    if isinstance(given, str) or options.get("is_unbalance") or options.get("auto_class_weights") == "Balanced":
        return "balanced"
    if isinstance(given, Mapping):
        given = [given.get(label, 1) for label in classes]
    if given is None and len(classes) == 2 and "scale_pos_weight" in options:
        given = [1, options["scale_pos_weight"]]
    return None if given is None else np.array(given, np.float64).reshape(len(classes))
