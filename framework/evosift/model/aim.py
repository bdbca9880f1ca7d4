"""What a decision between two classes should reach, and the threshold that reaches it on held-out rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from evosift.data.rows import Rows
from evosift.errors import InputError, unknown
from evosift.model.fitted import FittedProcedure
from evosift.model.threshold import Threshold
from evosift.plugins.options import Range, check_values
from evosift.scoring import Floats, make_splits

Share = Annotated[float, Range(0.01, 1)]

_FOLDS = 5
_ENOUGH_OF_EACH_CLASS = 300  # A share of so many rows is good to about two points.


@dataclass(frozen=True, kw_only=True)
class Aim:
    """What a threshold is chosen for. Give one of the first three.

    Parameters
    ----------
    sensitivity : float, optional
        The share of the positive rows to find.
    specificity : float, optional
        The share of the other rows to leave alone.
    cost : float, optional
        How many false alarms one miss is worth. The threshold then has the least total cost.
    positive : label, optional
        The class to find. The default is the rarer one.
    """

    sensitivity: Share | None = None
    specificity: Share | None = None
    cost: Annotated[float, Range(1e-6)] | None = None
    positive: Any = None

    @classmethod
    def of(cls, options: Mapping[str, Any] | None) -> Aim | None:
        """Check a user's options. With none set, there is no aim."""
        if options is not None and not isinstance(options, Mapping):
            raise InputError(f"threshold={options!r} names no aim: give its sensitivity, specificity or cost.")
        given = {name: value for name, value in (options or {}).items() if value is not None}
        check_values("threshold", cls, given)
        if given and len(given.keys() - {"positive"}) != 1:
            raise InputError("A threshold has one aim: give just one of its sensitivity, specificity and cost.")
        return cls(**given) if given else None

    def for_rows(self, rows: Rows) -> Aim:
        """Settle the positive class, which a command may spell as text or in another letter case."""
        classes = rows.target.classes
        if classes is None or len(classes) != 2:
            has = "is a value" if classes is None else f"has {len(classes):,}"
            raise InputError(f"A threshold decides between two classes, and the target {has}: leave threshold out.")
        labels = classes.tolist()
        if self.positive is None:
            n_first, n_second = np.bincount(rows.target.encoded)
            return replace(self, positive=labels[0 if n_first < n_second else 1])
        meant = [label for label in labels if label == self.positive]
        meant = meant or [label for label in labels if str(label).casefold() == str(self.positive).casefold()]
        if len(meant) != 1:
            raise unknown("positive class", str(self.positive), list(map(str, labels)))
        return replace(self, positive=meant[0])

    def __str__(self) -> str:
        if self.cost is not None:
            return f"the least cost if a miss costs {self.cost:g} times a false alarm"
        name, share = ("sensitivity", self.sensitivity) if self.sensitivity else ("specificity", self.specificity)
        return f"a {name} of {100 * (share or 0):g}%"

    def threshold_for(self, fit: Callable[[Rows], FittedProcedure], rows: Rows, seed: int) -> Threshold:
        """Choose on rows that a whole `fit` has not seen: features that were selected on them would flatter it."""
        groups = rows.groups if rows.groups is not None and np.ptp(rows.groups) else None
        splits = make_splits(_FOLDS, rows.X, rows.y, groups, seed=seed, weights=rows.weights, spans=rows.spans)
        tested, shares = np.empty(0, np.intp), np.empty(0)
        for split in splits:
            if len(np.unique(rows.y[split.train])) < 2:
                raise InputError("A class has too few rows or groups to choose a threshold on: leave threshold out.")
            fitted = fit(rows.take(split.train))
            table = fitted.estimator.predict_proba(fitted.chosen(rows.take(split.test).X))
            shares = np.r_[shares, table[:, fitted.estimator.classes_.tolist().index(self.positive)]]
            tested = np.r_[tested, split.test]
            if np.bincount(rows.y[tested] == self.positive, minlength=2).min() >= _ENOUGH_OF_EACH_CLASS:
                break
        weights = np.ones(len(tested)) if rows.weights is None else rows.weights[tested]
        return Threshold(self.positive, self.cut(shares, rows.y[tested] == self.positive, weights), str(self))

    def cut(self, shares: Floats, is_positive: Any, weights: Floats) -> float:
        """Return the threshold that meets the aim on these probabilities, halfway between two of them."""
        values, place = np.unique(shares, return_inverse=True)
        cuts = np.r_[0, (values[:-1] + values[1:]) / 2, np.nextafter(1, 2)]  # From all rows positive to none.
        missed, spared = (np.r_[0, np.bincount(place, weights * side).cumsum()] for side in (is_positive, ~is_positive))
        if self.sensitivity is not None:
            reached = np.flatnonzero(1 - missed / missed[-1] >= self.sensitivity - 1e-9)
            return float(cuts[reached[-1]])
        if self.specificity is not None:
            return float(cuts[np.argmax(spared / spared[-1] >= self.specificity - 1e-9)])
        return float(cuts[np.argmin(self.cost * missed - spared)])
