"""How well held-out probabilities rank the rows, and how near they are to the shares that were observed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import Floats, Indices
from evosift.study import Evaluation, Validation

GRID = np.linspace(0, 1, 401)
"""The false positive rates, or the recalls, at which curves are given."""

_MOST_CLASSES = 30
_MOST_BINS, _ROWS_A_BIN = 10, 25
_LEAST_PROBABILITY = 1e-6  # Those of 0 and 1 have no log-odds.


@dataclass(frozen=True)
class _Ranking:
    """The rates at each distinct probability, from the highest down, if rows from that one up are called positive."""

    false_rate: Floats
    recall: Floats
    precision: Floats

    @classmethod
    def of(cls, actual: NDArray[np.bool_], probability: Floats, weights: Floats) -> _Ranking:
        order = np.argsort(-probability)
        last_of_equals = np.append(np.diff(probability[order]) != 0, True)
        hits, alarms = (np.cumsum((weights * rows)[order])[last_of_equals] for rows in (actual, ~actual))
        return cls(alarms / alarms[-1], hits / hits[-1], hits / (hits + alarms))

    def auc(self) -> float:
        return float(np.diff(self.false_rate, prepend=0) @ (self.recall - np.diff(self.recall, prepend=0) / 2))

    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    def recall_on_grid(self) -> Floats:
        return np.interp(GRID, np.append(0, self.false_rate), np.append(0, self.recall))

    def precision_on_grid(self) -> Floats:
        return self.precision[np.searchsorted(self.recall, np.maximum(GRID, np.finfo(float).tiny))]


@dataclass(frozen=True, eq=False)
class OneClass:
    """One class against the rest.

    Each fold has a model of its own, whose probabilities rank only its own rows. So the curves and their areas are
    means over the folds, as the scorer roc_auc is, unless a fold lacks the class or the rest.

    Attributes
    ----------
    actual, called : bool arrays
        Whether each row has the class, and whether it was predicted.
    """

    label: str
    actual: NDArray[np.bool_]
    called: NDArray[np.bool_]
    probability: Floats
    weights: Floats
    folds: Indices

    @cached_property
    def _rankings(self) -> list[_Ranking]:
        parts = [self.folds == fold for fold in np.unique(self.folds)]
        if not all(0 < self.actual[rows].sum() < rows.sum() for rows in parts):
            parts = [np.ones(len(self.folds), bool)]
        return [_Ranking.of(self.actual[rows], self.probability[rows], self.weights[rows]) for rows in parts]

    @property
    def is_mean_of_folds(self) -> bool:
        return len(self._rankings) > 1

    @property
    def auc(self) -> float:
        return float(np.mean([ranking.auc() for ranking in self._rankings]))

    @property
    def average_precision(self) -> float:
        return float(np.mean([ranking.average_precision() for ranking in self._rankings]))

    @property
    def brier(self) -> float:
        return float(np.average((self.probability - self.actual) ** 2, weights=self.weights))

    @cached_property
    def calibration_slope(self) -> float | None:
        """The logistic slope of the outcome on the predicted log-odds, or None where no finite one fits best."""
        from scipy.special import logit
        from sklearn.linear_model import LogisticRegression

        odds = logit(np.clip(self.probability, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
        ours, others = odds[self.actual], odds[~self.actual]
        if ours.min() >= others.max() or others.min() >= ours.max():
            return None
        standard = (odds - odds.mean()) / odds.std()
        heavy = 1e12 * self.weights / self.weights.mean()  # Beside such weights, the default penalty is nothing.
        fit = LogisticRegression(tol=1e-8).fit(standard[:, None], self.actual, heavy)
        return float(fit.coef_[0, 0] / odds.std())

    def roc(self) -> Floats:
        """Return the sensitivity at each false positive rate of `GRID`."""
        return np.mean([ranking.recall_on_grid() for ranking in self._rankings], axis=0)

    def precisions(self) -> Floats:
        """Return the precision at each recall of `GRID`."""
        return np.mean([ranking.precision_on_grid() for ranking in self._rankings], axis=0)

    def calibration(self) -> tuple[Floats, Floats]:
        """Return the mean probability and the observed share, in bins of about equally many rows."""
        n_bins = int(np.clip(len(self.actual) // _ROWS_A_BIN, 3, _MOST_BINS))
        edges = np.quantile(self.probability, np.arange(1, n_bins) / n_bins, method="lower")
        # Most rows of a rare class have a probability near 0, so the range gets edges too where it has rows enough.
        edges = np.union1d(edges, self._edges_above(edges[-1]))
        bins = np.unique(np.searchsorted(edges, self.probability), return_inverse=True)[1]
        totals = np.bincount(bins, self.weights)
        predicted, observed = (np.bincount(bins, self.weights * v) / totals for v in (self.probability, self.actual))
        return predicted, observed

    def _edges_above(self, lowest: float) -> list[float]:
        edges = []
        for edge in (0.2, 0.4, 0.6, 0.8):
            below, above = (self.probability > lowest) & (self.probability <= edge), self.probability > edge
            if min(below.sum(), above.sum()) >= _ROWS_A_BIN:
                edges.append(lowest := edge)
        return edges

    def share(self, rows: NDArray[np.bool_], among: NDArray[np.bool_] | None = None) -> float:
        """Return the weighted share of `rows` among all or some, or NaN among none."""
        weights = self.weights if among is None else self.weights * among
        return float(weights @ rows / weights.sum()) if weights.any() else np.nan

    def describe(self) -> dict[str, Any]:
        names = ("label", "auc", "average_precision", "brier", "calibration_slope")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What a classifier said of rows that it had not seen.

    Attributes
    ----------
    classes : list of str
        The labels as text. They begin with those of the columns of `probabilities`.
    positive : label, optional
        Which of two classes is drawn. The default is the rarer one.
    """

    truth: NDArray[Any]
    predictions: NDArray[Any]
    probabilities: Floats | None
    classes: list[str]
    weights: Floats | None = None
    folds: Indices | None = None
    positive: Any = None

    @classmethod
    def of(cls, result: Evaluation | Validation) -> HeldOut:
        classes, folds = [figures.label for figures in result.classes], getattr(result, "folds", None)
        positive = result.operating_point.positive if result.operating_point else None
        return cls(result.truth, result.predictions, result.probabilities, classes, result.weights, folds, positive)

    @property
    def is_binary(self) -> bool:
        return self.probabilities is not None and self.probabilities.shape[1] == 2

    def against_the_rest(self) -> list[OneClass]:
        """Return the positive one of two classes, or else the commonest classes, the commonest first.

        A class that has no row, or all, is left out.
        """
        if self.probabilities is None or not np.isfinite(self.probabilities).all():
            return []
        kept = np.arange(len(self.truth)) if self.weights is None else np.flatnonzero(self.weights)
        weights = np.ones(len(kept)) if self.weights is None else self.weights[kept]
        folds = np.zeros(len(kept), np.intp) if self.folds is None else self.folds[kept]
        truth, called = self._codes(self.truth[kept]), self._codes(self.predictions[kept])
        counts = np.bincount(truth, minlength=len(self.classes))[: self.probabilities.shape[1]]
        codes = np.argsort(-counts, kind="stable")[:_MOST_CLASSES]
        if self.is_binary:
            codes = codes[-1:] if self.positive is None else self._codes(np.array([self.positive]))
        return [
            OneClass(
                self.classes[c], truth == c, called == c, self.probabilities[kept, c].astype(float), weights, folds
            )
            for c in codes
            if 0 < counts[c] < len(kept)
        ]

    def _codes(self, labels: NDArray[Any]) -> Indices:
        places = {label: place for place, label in enumerate(self.classes)}
        return np.array([places[str(label)] for label in labels.tolist()], np.intp)
