"""`auto`: a blend of the linear, kernel and boosting models, weighted by how they do on held-out training rows."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier

from evosift import unknown
from evosift.scoring import Floats
from evosift_plugins.classifiers.tabular.base import Classifies, Priors, Regresses, State, TableModel
from evosift_plugins.classifiers.tabular.boosting import BoostingClassifier, is_sound
from evosift_plugins.classifiers.tabular.calibration import mixture
from evosift_plugins.classifiers.tabular.kernel import KernelClassifier
from evosift_plugins.classifiers.tabular.linear import LogisticClassifier
from evosift_plugins.classifiers.tabular.table import MANY_CLASSES, Goal, Table
from evosift_plugins.classifiers.tabular.tuning import Folds

MEMBERS: dict[str, Any] = {"logistic": LogisticClassifier, "kernel": KernelClassifier, "boosting": BoostingClassifier}

Recipe = Mapping[str, Mapping[str, Any]]
"""For each member its `weight`, and its own options."""

_LEAST_WEIGHT = 0.1
_FEW_ROWS = 450
_SHARED = ("priors", "random_state")  # The blend's own serve its members.


def is_wide(n_rows: int, n_columns: int) -> bool:
    """Tell whether the rows are few, and fewer than the columns. Trees then fit by chance."""
    return n_rows < min(n_columns, _FEW_ROWS)


def members_for(n_rows: int, n_columns: int, n_classes: int) -> list[str]:
    """Return the members that are worth their cost. A tree has too few leaves for very many classes."""
    if n_classes > MANY_CLASSES:
        return ["logistic"]
    return [name for name in MEMBERS if name != "boosting" or not is_wide(n_rows, n_columns)]


def weights_of(answers: Mapping[str, Floats], goal: Goal) -> dict[str, float]:
    """Return the best mixture of held-out answers, without the members that would add little but their cost."""
    if len(answers) == 1:
        return dict.fromkeys(answers, 1.0)
    weights = dict(zip(answers, mixture(list(answers.values()), goal).tolist(), strict=True))
    if min(weights.values()) >= _LEAST_WEIGHT:
        return weights
    return weights_of({name: answers[name] for name in answers if name != min(weights, key=weights.__getitem__)}, goal)


class _Auto(TableModel):
    def __init__(
        self, *, blend: Recipe | None = None, priors: Priors = "data", random_state: int | None = None
    ) -> None:
        self.blend = blend
        self.priors = priors
        self.random_state = random_state

    def tuned(self, folds: Folds) -> tuple[Self, Floats]:
        if self.blend:
            return self, np.empty(0)
        members = members_for(len(folds.goal.y), folds.n_offered, folds.goal.n_classes)
        settled = {name: self._member(name, {}).tuned(folds) for name in members}
        weights = weights_of({name: answers for name, (_, answers) in settled.items()}, folds.tested)
        options = {name: settled[name][0].get_params() for name in weights}
        blend = {
            name: {"weight": weight} | {key: value for key, value in options[name].items() if key not in _SHARED}
            for name, weight in weights.items()
        }
        return clone(self).set_params(blend=blend), sum(weights[name] * settled[name][1] for name in weights)  # type: ignore[return-value]

    def learn(self, table: Table, goal: Goal) -> State:
        blend: Any = self.blend or self.tuned(Folds.of(table, goal, self.random_state))[0].blend
        total = sum(recipe.get("weight", 1) for recipe in blend.values())
        return {
            name: {"weight": recipe.get("weight", 1) / total, "state": self._member(name, recipe).learn(table, goal)}
            for name, recipe in blend.items()
        }

    def answer(self, state: State, table: Table) -> Floats:
        answers = (part["weight"] * self._member(name, {}).answer(part["state"], table) for name, part in state.items())
        return np.sum(list(answers), axis=0)

    def sums(self, state: State, table: Table) -> Floats | None:
        (name, part), *others = state.items()
        return None if others else self._member(name, {}).sums(part["state"], table)

    def quick_version(self) -> Any:
        """Return that of the member with the most weight."""
        if not self.blend:
            return self
        name, recipe = max(self.blend.items(), key=lambda item: item[1].get("weight", 1))
        return self._member(name, recipe).set_params(priors=self.priors).quick_version()

    def _member(self, name: str, recipe: Mapping[str, Any]) -> Any:
        if name not in MEMBERS:
            raise unknown("member of a blend", name, MEMBERS)
        options = {key: value for key, value in recipe.items() if key != "weight"}
        member = MEMBERS[name](random_state=self.random_state or 0).set_params(**options)
        return member if is_classifier(self) else member.as_regressor()

    def describe(self) -> str:
        """Name the fitted model."""
        titles = {name: self._member(name, {}).title_of(part["state"]) for name, part in self.state_.items()}
        ranked = sorted(self.state_, key=lambda name: -self.state_[name]["weight"])
        parts = [f"{titles[name]} ({self.state_[name]['weight']:.0%})" for name in ranked]
        return titles[ranked[0]] if len(parts) == 1 else f"a blend of {', '.join(parts[:-1])} and {parts[-1]}"

    def has_sound_state(self) -> bool:
        trees = getattr(self, "state_", {}).get("boosting")
        return trees is None or is_sound(trees.get("state"), self.n_features_in_)


class AutoClassifier(Classifies, _Auto):
    """The default: logistic regression, a kernel model, boosted trees or their blend, whichever does best.

    With over 100 classes it is the linear model alone.

    Parameters
    ----------
    blend : mapping, optional
        For each member its weight and options, as in `{"kernel": {"weight": 2, "gamma": 1}, "logistic": {}}`. By
        default all that is chosen on held-out training rows: by a selector, together with the subset.
    priors : {"data", "equal"}
        "equal" weighs the rows so that every class counts alike. A selector sets it for balanced accuracy.
    random_state : int, optional
        Seeds the members, and the folds on which they are tuned.

    Notes
    -----
    The blend is the mixture of `logistic`, `kernel` and `boosting` with the least held-out Brier score or squared
    error. A member with a weight under 10% is dropped. Trees are not tried on fewer than 450 rows with more columns
    than rows, where they fit by chance. `describe()` names the fitted model.

    These four models take a table as it is, with any scales, text, categories and gaps. A gap is information like any
    other. A column keeps its 49 commonest levels, and the rest share one with new levels. They serve classes and
    values, and store no training rows. They take row weights, though a weight of 2 is not quite two rows, since folds
    and bins count rows.

    An option that is left at None is chosen on held-out training rows. A selector does that for the subset that it
    selects, on its own folds, which keep groups whole; the result is its `estimator_`. Where the rows flatter that
    subset by more than 10%, each fold's own subset serves for the choice. A model that is fitted alone draws plain
    folds.

    During a search, quick versions stand in for the members: ridge regression, the exact kernel on 500 rows, and 30
    trees.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> AutoClassifier().fit(X, y).predict(X[::50]).tolist()
    [0, 1, 2]
    """

    def as_regressor(self) -> AutoRegressor:
        return AutoRegressor(**self.get_params())


class AutoRegressor(Regresses, _Auto):
    """What `auto` becomes for values."""
