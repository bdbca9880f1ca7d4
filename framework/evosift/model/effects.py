"""How a model's prediction follows each selected feature: its partial dependence (Friedman, 2001).

A feature is set to each of some values in turn, in a sample of real rows, and the predictions are averaged.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.data.dataset import Dataset
from evosift.model.feature_values import FeatureValues, Spread
from evosift.model.formula import positive_class
from evosift.model.readable import ReadableFeatures
from evosift.model.stored import Model

Floats = NDArray[np.float64]

MOST_FEATURES = 100
_PREDICTIONS = 10_000
_FEWEST_ROWS, _MOST_ROWS = 16, 200
_CELLS_AT_ONCE = 2**22
_FLAT = 0.02  # Of the standard deviation of the target: for two equal classes, a probability of 0.01.
_TURN = 0.15  # A curve turns where it goes back by this share of its range.


@dataclass(frozen=True, eq=False)
class Effect:
    """One feature's partial dependence, and its values.

    Attributes
    ----------
    grid : list
        Ascending numbers, or a category's commonest levels with None for a gap.
    curves : array of shape (len(grid), n_outcomes)
        The mean prediction at each.
    outcome : int
        The outcome that the feature moves most, which `size` and `direction` are about.
    size : float
        The highest mean prediction less the lowest.
    """

    feature: str
    grid: list[Any]
    curves: Floats
    outcome: int
    size: float
    direction: str
    spread: Spread

    @property
    def levels(self) -> list[Any] | None:
        """The grid, if there is nothing between its values: that of a category, or of a number with just two."""
        return self.grid if (self.spread.levels or [])[: len(self.grid)] == self.grid else None


@dataclass(frozen=True, eq=False)
class Effects:
    """The effects of a model's features, the largest first.

    Attributes
    ----------
    quantity : str
        What the curves show.
    outcomes : list
        The classes that have a curve, or the name of a continuous target.
    n_rows : int
        The rows that each point of a curve is the mean of.
    """

    effects: list[Effect]
    quantity: str
    outcomes: list[Any]
    n_rows: int
    values: FeatureValues


def effects_of(model: Model, dataset: Dataset) -> Effects:
    """Return the effect of each selected feature; of very many, of those that follow the target most closely."""
    features = ReadableFeatures(model)
    values = FeatureValues.of(features, dataset)
    names = values.closest_to_target(MOST_FEATURES)
    grids = {name: values.grid(name) for name in names}
    tried = {name: grid + [np.nan] * values.has_missing_numbers(name) for name, grid in grids.items()}
    affordable = _PREDICTIONS // sum(map(len, tried.values()))
    rows = values.typical_rows(min(max(affordable, _FEWEST_ROWS, 2 * len(values.classes)), _MOST_ROWS))
    quantity, outcomes = _outcomes(model, dataset)
    means = _mean_predictions(features, values.table.iloc[rows], tried, outcomes)
    truth = values.y[:, None] if dataset.task == "regression" else values.y[:, None] == np.array(outcomes, object)
    least = _FLAT * truth.std(axis=0).mean()
    effects = [_effect(name, grids[name], means[name], least, values) for name in names]
    return Effects(sorted(effects, key=lambda effect: -effect.size), quantity, outcomes, len(rows), values)


def direction_of(curve: Floats, least: float = 0) -> str:
    """Put a curve into words. A range of `least` or less is flat, and small turns do not count."""
    if np.ptp(curve) <= least:
        return "flat"
    moves: list[str] = []
    turn, low, high = _TURN * np.ptp(curve), curve[0], curve[0]
    for value in curve:
        low, high = min(low, value), max(high, value)
        for move, distance in (("rises", value - low), ("falls", high - value)):
            if distance > turn and moves[-1:] != [move]:
                moves.append(move)
                low = high = value
    return " then ".join(moves) if len(moves) <= 2 else "goes up and down"


def level_text(level: Any) -> str:
    return "(missing)" if level is None else f"{level:.6g}" if isinstance(level, float) else str(level)


def _outcomes(model: Model, dataset: Dataset) -> tuple[str, list[Any]]:
    if dataset.task == "regression":
        return f"predicted {dataset.target_name}", [dataset.target_name]
    classes = model.classes_.tolist()
    outcomes = [positive_class(model)] if len(classes) == 2 else classes
    which = f"“{outcomes[0]}”" if len(classes) == 2 else "a class"
    has_probabilities = hasattr(model.estimator, "predict_proba")
    return f"probability of {which}" if has_probabilities else f"share of rows called {which}", outcomes


def _mean_predictions(
    features: ReadableFeatures, sample: Any, tried: dict[str, list[Any]], outcomes: list[Any]
) -> dict[str, Floats]:
    """Return for each feature the mean predictions (values, outcomes) of the sample, at each value that is tried."""
    n_rows, longest, columns = len(sample), max(map(len, tried.values())), {}
    for name in features.names:  # The values to try follow the sample as further rows, so all is encoded at once.
        own = [np.nan if value is None else value for value in tried.get(name, [])]
        columns[name] = sample[name].tolist() + own + [sample[name].iloc[0]] * (longest - len(own))
    encoded = features.encoded(columns)
    places = {name: place for place, name in enumerate(features.names)}
    trials = np.array([(places[name], n_rows + step) for name, own in tried.items() for step in range(len(own))])
    means = []
    n_cells = len(trials) * n_rows * max(len(places), len(outcomes))
    for part in np.array_split(trials, min(1 + n_cells // _CELLS_AT_ONCE, len(trials))):
        picks = np.tile(np.arange(n_rows)[:, None], (len(part), 1, len(places)))
        picks[np.arange(len(part)), :, part[:, 0]] = part[:, [1]]
        answers = _answers(features.model, features.recombined(encoded, picks.reshape(-1, len(places))), outcomes)
        means.append(answers.reshape(len(part), n_rows, -1).mean(axis=1))
    ends = np.cumsum([len(own) for own in tried.values()])
    return dict(zip(tried, np.split(np.vstack(means), ends[:-1]), strict=True))


def _answers(model: Model, encoded: Any, outcomes: list[Any]) -> Floats:
    if model.layout.task == "regression":
        return np.asarray(model.decide(encoded), np.float64)
    place_of = {label: place for place, label in enumerate(model.classes_.tolist())}
    places = [place_of[outcome] for outcome in outcomes]
    if hasattr(model.estimator, "predict_proba"):
        return np.asarray(model.estimator.predict_proba(encoded), np.float64)[:, places]
    return np.asarray(np.asarray(model.decide(encoded))[:, None] == model.classes_[places], np.float64)


def _effect(name: str, grid: list[Any], means: Floats, least: float, values: FeatureValues) -> Effect:
    """`means` has a row for each value of the grid, and may have one more for a missing number."""
    outcome = int(np.ptp(means, axis=0).argmax())
    curve, at_gap = means[: len(grid), outcome], means[len(grid) :, outcome]
    direction = direction_of(curve, least)
    if name in values.categories and direction != "flat":
        highest, lowest = level_text(grid[curve.argmax()]), level_text(grid[curve.argmin()])
        direction = f"by level: highest for {highest}, lowest for {lowest}"
    if (at_gap > curve.max() + least).any() or (at_gap < curve.min() - least).any():
        direction += f"; {'higher' if at_gap[0] > curve.max() else 'lower'} if missing"
    size = float(np.ptp(means[:, outcome]))
    return Effect(name, grid, means[: len(grid)], outcome, size, direction, values.spread(name))
