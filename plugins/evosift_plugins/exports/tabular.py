"""The default's models: linear, kernel, boosted trees, and their blend. Each function follows that model's `answer`."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from evosift import Dataset
from evosift.export import Answers, Columns, Value
from evosift_plugins.classifiers.tabular.base import State
from evosift_plugins.classifiers.tabular.blend import MEMBERS, AutoClassifier, AutoRegressor
from evosift_plugins.classifiers.tabular.expansion import GAP, NUMBER
from evosift_plugins.exports.trees import boosted


def answered(model: Any, source: Columns) -> Answers:
    table = _table(model, source)
    if type(model) in (AutoClassifier, AutoRegressor):
        parts = model.state_
    else:
        parts = {_MEMBER_OF[type(model)]: {"weight": 1.0, "state": model.state_}}
    first, *others = (_ANSWERS[name](part["state"], table) * part["weight"] for name, part in parts.items())
    answers = sum(others, first)
    for state in (part["state"] for part in parts.values()):
        _tell_ranges(state, source)
    return Answers(answers.argmax(), answers) if is_classifier(model) else Answers(answers.reshape(-1))


def _table(model: Any, source: Columns) -> Value:
    """Return the values of a `Table`, in which a category is the number of its level."""
    numeric = [column for column in range(source.width) if column not in model.levels_]
    parts = [source.numbers(numeric)] if numeric else []
    for column, levels in model.levels_.items():
        known = levels[: Dataset.MOST_LEVELS - 1]
        codes = source.codes(column, known)
        parts.append(source.graph.value(float(len(known))).where(codes < 0, codes))
    return source.graph.join(parts).take(np.argsort([*numeric, *model.levels_]), axis=1)


def _tell_ranges(state: State, source: Columns) -> None:
    if expansion := state.get("expansion"):
        is_number = expansion["level"] == NUMBER
        source.expect(*(expansion[name][is_number] for name in ("source", "mean", "scale")))
        return
    for column, edges in zip(state["used"], np.split(state["edges"], np.cumsum(state["n_edges"])[:-1]), strict=True):
        if len(edges):
            source.expect([column], edges.mean(), edges.std() or 1)


def _expanded(expansion: State, table: Value) -> Value:
    raw, level = table.take(expansion["source"], axis=1), expansion["level"]
    if (level != NUMBER).any():
        graph = table.graph
        flags = (
            raw.op("IsNaN").astype(np.float64).where(graph.value(level == GAP), raw.equals(level).astype(np.float64))
        )
        raw = raw.where(graph.value(level == NUMBER), flags)
    return ((raw - expansion["mean"]) / expansion["scale"]).filled(0)


def _linear(state: State, table: Value) -> Value:
    scores = _expanded(state["expansion"], table) @ state["coefficients"] + state["intercepts"]
    return scores.op("Softmax", axis=1) if state["classes"] else scores


def _kernel(state: State, table: Value) -> Value:
    """The random features are in single precision, as the model's are."""
    angles = _expanded(state["expansion"], table).astype(np.float32).op("Asinh") @ state["frequencies"]
    features = table.graph.join([angles.op("Cos"), angles.op("Sin")]) * state["frequencies"].shape[1] ** -0.5
    scores = features.astype(np.float64) @ state["coefficients"] + state["means"]
    if "calibration" not in state:
        return scores
    on_scores, on_shares = state["calibration"]
    return (scores * on_scores + on_shares * state["log_shares"]).op("Softmax", axis=1)


_ANSWERS = {"logistic": _linear, "kernel": _kernel, "boosting": boosted}
_MEMBER_OF = {own: name for name, kind in MEMBERS.items() for own in (kind, type(kind().as_regressor()))}
CONVERTERS = dict.fromkeys([AutoClassifier, AutoRegressor, *_MEMBER_OF], answered)
