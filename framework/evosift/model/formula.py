"""A linear model as a table of coefficients in the user's units.

The coefficients are read off the model's own scores for made-up rows, so scalers, encoders and imputers need no code
here. The formula is then checked on other rows, and a model that it does not reproduce has none.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import is_classifier

from evosift.model.preparation import transform
from evosift.model.readable import ReadableFeatures
from evosift.model.stored import Model
from evosift.plugins.capabilities import MayBeLinear

Floats = NDArray[np.float64]
Link = Literal["identity", "log", "logit", "score"]

_NEW_LEVEL = "\0 a level that no training row had"
_ROWS_CHECKED = 48
_TOLERANCE = 1e-7
_ROUNDING = 1e-13
_WORDS = {"number": "per unit", "reference": "reference level", "other": "any other level", "gap": "if missing"}


@dataclass(frozen=True, eq=False)
class Term:
    """One line of a formula, with a coefficient for each of its outcomes.

    A "number" is multiplied by the feature's value. Any other kind is added where it applies: "reference" and "level"
    for that `level`, "other" for one that is not listed, and "gap" for a missing value.
    """

    feature: str
    kind: Literal["intercept", "number", "reference", "level", "other", "gap"]
    coefficients: Floats
    level: Any = None

    @property
    def words(self) -> str:
        return _WORDS.get(self.kind, self.kind)


@dataclass(frozen=True, eq=False)
class Formula:
    """The sums that a linear model computes. Its features are the columns of `Model.transform`.

    Attributes
    ----------
    link : {"identity", "log", "logit", "score"}
        What a sum is: the predicted value, its logarithm, the log odds of a class against `reference`, or a score
        by which the highest class wins, where that of `reference` is 0.
    outcomes : list
        The classes that have a sum, or the name of a continuous target.
    reference : a class, or None
    terms : list of Term
        The intercept comes first.
    """

    link: Link
    outcomes: list[Any]
    reference: Any
    terms: list[Term]

    @property
    def header(self) -> list[str]:
        classes = ["class", "against"] * (self.reference is not None)
        return [*classes, "feature", "term", "level", "coefficient", *["odds_ratio"] * (self.link == "logit")]

    @property
    def rows(self) -> list[list[Any]]:
        """A row for each outcome and term. The odds ratio of the intercept is the odds at zero."""
        rows = []
        for place, outcome in enumerate(self.outcomes):
            classes = [outcome, self.reference] * (self.reference is not None)
            for term in self.terms:
                coefficient = float(term.coefficients[place])
                ratio = [odds_ratio(coefficient)] * (self.link == "logit")
                rows.append([*classes, term.feature, term.words, term.level, coefficient, *ratio])
        return rows

    @property
    def reading(self) -> str:
        """Say how to get a prediction from the table."""
        adding = (
            "Add the intercept, each number times its coefficient, and the coefficient of each level or missing value "
            "that applies."
        )
        first, reference = f"“{self.outcomes[0]}”", f"“{self.reference}”"
        if self.reference is None:
            meaning = f"The sum is the {'logarithm of the ' * (self.link == 'log')}predicted {first}."
        elif self.link == "score":
            meaning = f"The class with the highest sum is predicted, where that of {reference} is 0."
        elif len(self.outcomes) == 1:
            meaning = f"The probability of {first}, against {reference}, is 1 / (1 + exp(-sum))."
        else:
            meaning = f"A class's probability is its exp(sum) over the total of all, where the sum of {reference} is 0."
        return f"{adding} {meaning}"

    def sums(self, values: Mapping[str, Any]) -> Floats:
        """Return the sums (rows, outcomes) for a DataFrame, or for the values of each feature."""
        return self._factors(values) @ np.array([term.coefficients for term in self.terms])

    def _factors(self, values: Mapping[str, Any]) -> Floats:
        """Return what each term's coefficient is multiplied by in each row."""
        import pandas as pd

        factors = []
        for term in self.terms[1:]:
            cells = np.asarray(values[term.feature])
            is_gap = pd.isna(cells)
            if term.kind == "number":
                factors.append(np.where(is_gap, 0, cells))
            elif term.kind == "gap":
                factors.append(is_gap)
            elif term.kind == "other":
                listed = [own.level for own in self.terms if own.feature == term.feature]
                factors.append(~is_gap & ~pd.Series(cells).isin(listed).to_numpy())
            else:
                factors.append(cells == term.level)
        return np.column_stack([np.ones(len(factors[0])), *factors]).astype(np.float64)


def odds_ratio(coefficient: float) -> float:
    """Return exp(coefficient), which is infinite for a unit that is far too large for its feature."""
    with np.errstate(over="ignore"):
        return float(np.exp(coefficient))


def positive_class(model: Model) -> Any:
    """Return the one of two classes that odds and probabilities are given for."""
    return model.classes_.tolist()[-1] if model.threshold is None else model.threshold.positive


def formula_of(model: Model) -> Formula | None:
    """Return the formula of a linear model, or None for any other.

    Two classes have one sum, for the positive class. More have one for each class but the first.
    """
    features, last = ReadableFeatures(model), model.after[-1][1]
    if not features.names or not (isinstance(last, MayBeLinear) or hasattr(last, "coef_")):
        return None
    links: list[Link] = ["score"] if is_classifier(model.estimator) else ["identity", "log"]
    for link in links:
        try:
            with np.errstate(all="ignore"):
                if formula := _Probe(features, link).formula():
                    return formula
        except ValueError:  # A step refuses the made-up values, as Box-Cox does negative ones, so it is not linear.
            continue
    return None


class _Probe:
    """Asks a model for its scores on made-up rows."""

    def __init__(self, features: ReadableFeatures, link: Link) -> None:
        self.features, self.model, self.link = features, features.model, link
        self.numbers = [name for name in features.names if name not in features.levels]
        self.origin = {name: (features.levels.get(name, [0.0]) or [np.nan])[0] for name in features.names}
        self.classes = self.model.classes_.tolist() if link == "score" else []
        self.reference = int(len(self.classes) == 2 and positive_class(self.model) == self.classes[0])

    def formula(self) -> Formula | None:
        if (intercept := self._sums(self._encoded([self.origin]))) is None:
            return None
        self.intercept = intercept[0]
        steps = self._steps()
        terms = [Term("", "intercept", self.intercept), *self._terms(steps)]
        if not np.isfinite([term.coefficients for term in terms]).all():
            return None
        if self.classes:
            outcomes = [label for place, label in enumerate(self.classes) if place != self.reference]
            formula = Formula(self.link, outcomes, self.classes[self.reference], terms)
        else:
            formula = Formula(self.link, [self.model.layout.target_name], None, terms)
        return self._checked(formula, steps)

    def _steps(self) -> dict[str, float]:
        """Return for each number a step that moves the sums well beyond their rounding errors, whatever its units."""
        slopes = np.abs(self._changes([dict.fromkeys(self.numbers, 1.0)])[0]).max(axis=1)
        size = 1 + np.abs(self.intercept).max()
        return {
            name: float(size / slope) if slope > size * _ROUNDING else 1 / _ROUNDING**0.5
            for name, slope in zip(self.features.names, slopes, strict=True)
            if name not in self.features.levels
        }

    def _terms(self, steps: dict[str, float]) -> list[Term]:
        levels, inputs = self.features.levels, set(self.model.layout.feature_names)
        places = range(1, max(map(len, levels.values()), default=0))
        by_level = [{name: known[n] for name, known in levels.items() if n < len(known)} for n in places]
        by_step, *by_place = self._changes([steps, *by_level])
        texts = [name for name in levels if name in self.model.layout.text_columns]
        of_others = self._if_taken(dict.fromkeys(texts, _NEW_LEVEL))
        of_gaps = self._if_taken({name: np.nan for name in self.features.names if name in inputs})
        terms = []
        for place, name in enumerate(self.features.names):
            if name in steps:
                terms.append(Term(name, "number", by_step[place] / steps[name]))
            elif known := levels[name]:
                terms.append(Term(name, "reference", np.zeros_like(self.intercept), known[0]))
                terms += [Term(name, "level", by_place[n][place], level) for n, level in enumerate(known[1:])]
            terms += [Term(name, "other", of_others[name])] if name in of_others else []
            terms += [Term(name, "gap", of_gaps[name])] if name in of_gaps else []
        return terms

    def _if_taken(self, values: dict[str, Any]) -> dict[str, Floats]:
        """Return the change that each value makes, unless the model refuses such values."""
        try:
            changes = zip(self.features.names, self._changes([values])[0], strict=True) if values else ()
        except ValueError:
            return {}
        return {name: change for name, change in changes if name in values}

    def _changes(self, variants: list[dict[str, Any]]) -> Floats:
        """Return how the sums change (variants, features, outcomes) as one feature takes its value in a variant."""
        n_features = len(self.features.names)
        encoded = self._encoded([self.origin, *(self.origin | variant for variant in variants)])
        picks = np.vstack([np.eye(n_features, dtype=np.intp) * (row + 1) for row in range(len(variants))])
        changes = self._sums(self.features.recombined(encoded, picks)) - self.intercept
        changes[np.abs(changes) < _ROUNDING * np.abs(self.intercept)] = 0
        return changes.reshape(len(variants), n_features, -1)

    def _checked(self, formula: Formula, steps: dict[str, float]) -> Formula | None:
        """Return the formula with its link, if it gives the model's answers for random rows."""
        values = self._random_rows(formula, steps)
        encoded, sums = self.features.encoded(values), formula.sums(values)
        size = 1 + np.abs(self.intercept).max() + np.abs(sums).max(axis=1, keepdims=True)
        if not (np.abs(self._sums(encoded) - sums) <= _TOLERANCE * size).all():
            return None
        if self.link == "log":
            return formula if np.allclose(np.exp(sums[:, 0]), self.model.estimator.predict(encoded), atol=0) else None
        if not self.classes or not hasattr(self.model.estimator, "predict_proba"):
            return formula
        shares = softmax(np.insert(sums, self.reference, 0, axis=1), axis=1)
        are_log_odds = np.allclose(shares, self.model.estimator.predict_proba(encoded), rtol=0, atol=1e-5)
        return replace(formula, link="logit") if are_log_odds else formula

    def _random_rows(self, formula: Formula, steps: dict[str, float]) -> dict[str, Any]:
        """Return rows near and far, of which the first has a sum of 1, where links can be told apart."""
        rng, values = np.random.default_rng(0), {}
        reach = np.logspace(-3, 1, _ROWS_CHECKED) / len(self.origin) ** 0.5
        for name in self.features.names:
            if name in steps:
                values[name] = steps[name] * reach * rng.normal(size=_ROWS_CHECKED)
            else:
                values[name] = rng.choice(np.array(self.features.levels[name] or [np.nan], object), _ROWS_CHECKED)
        for term in formula.terms:
            if term.kind == "gap":
                values[term.feature][1:][rng.random(_ROWS_CHECKED - 1) < 0.1] = np.nan
        slopes = [term for term in formula.terms if term.kind == "number" and term.coefficients[0]]
        if self.link != "identity" and slopes:
            values[slopes[0].feature][0] += (1 - formula.sums(values)[0, 0]) / slopes[0].coefficients[0]
        return values

    def _encoded(self, rows: list[dict[str, Any]]) -> Any:
        return self.features.encoded({name: [row[name] for row in rows] for name in self.features.names})

    def _sums(self, encoded: Any) -> Any:
        """Return the model's own sums (rows, outcomes), or None if it says that it is not linear."""
        scores = _scores(self.model.after[-1][1], transform(self.model.after[:-1], encoded), self.link)
        if scores is None:
            return None
        scores = np.asarray(scores, np.float64).reshape(len(scores), -1)
        if not self.classes:
            return scores
        if scores.shape[1] == 1:  # scikit-learn scores two classes by one number.
            scores = np.insert(scores, 0, 0, axis=1)
        return np.delete(scores - scores[:, [self.reference]], self.reference, axis=1)


def _scores(estimator: Any, X: Any, link: Link) -> Any:
    if isinstance(estimator, MayBeLinear):
        return estimator.linear_scores(X)
    if link == "identity":
        return estimator.predict(X)
    if link == "log":  # The logarithm of a prediction would overflow on made-up rows.
        return np.asarray(X, np.float64) @ np.ravel(estimator.coef_) + getattr(estimator, "intercept_", 0)
    scores_pairs = getattr(estimator, "decision_function_shape", None) == "ovo" and len(estimator.classes_) > 2
    return None if scores_pairs or not hasattr(estimator, "decision_function") else estimator.decision_function(X)
