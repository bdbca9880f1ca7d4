"""A panel: the base classifiers of some blocks of one width, and the confidence that each has earned.

Blocks come as a stack (blocks, rows, columns). A block's scores depend on no other block.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.svm import SVC

from evosift import InputError
from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.ensembles.confidence import accuracies, add_evidence, curves
from evosift_plugins.classifiers.parametric.base import ScoringClassifier
from evosift_plugins.classifiers.parametric.kernels import score_tables
from evosift_plugins.classifiers.parametric.rules import DISCRIMINANTS, WIDEST_SCATTER, own_rule

_CELLS_PER_STACK = 2**20
_LEAST_PROBABILITY = 1e-6
_RATING_WIDTHS = (1, 7)  # A vote's weight, or a curve's centre, gain and five knots.


class Recipe(NamedTuple):
    """How panels are fitted."""

    members: list[Any]
    fusion: str
    cv: int
    seed: int


class _Fit:
    """Training rows and their classes, test rows, and the places of those rows' outputs."""

    def __init__(self, train: Indices, codes: Indices, test: Indices, places: Indices) -> None:
        self.train, self.codes, self.test, self.places = train, codes, np.array(test), places
        self.counts = np.bincount(codes)
        self.training = train[np.argsort(codes, kind="stable")], np.cumsum(self.counts), np.empty(0)


def stacks_of(blocks: Sequence[tuple[int, ...]], n_rows: int, n_classes: int) -> Iterator[Indices]:
    """Yield the columns (blocks, width) of stacks that are small enough to handle at once."""
    by_width: dict[int, list[tuple[int, ...]]] = {}
    for block in blocks:
        by_width.setdefault(len(block), []).append(block)
    for width, alike in by_width.items():
        size = max(1, _CELLS_PER_STACK // (n_rows * max(width, n_classes)))
        for start in range(0, len(alike), size):
            yield np.array(alike[start : start + size], dtype=np.intp)


def fit_panel(recipe: Recipe, stack: Floats, codes: Indices) -> dict[str, Any]:
    """Fit each member on each block, and rate it on rows that it was not fitted on."""
    models = [_fit(member, stack, codes) for member in recipe.members]
    return {"models": models, "ratings": _ratings(recipe, stack, np.arange(len(codes)), codes)}


def panel_scores(panel: dict[str, Any], stack: Floats, n_classes: int) -> Floats:
    """Return each block's evidence for each class: (blocks, classes, rows).

    A class scores the mean of its evidence against every class, which is the least-squares fit of
    log-probabilities to the pairs' log-odds.
    """
    scores = np.zeros((len(stack), n_classes, stack.shape[1]))
    for models, ratings in zip(panel["models"], panel["ratings"], strict=True):
        outputs, pairs = _outputs(models, stack), _pairs(models[0], n_classes)
        # Kernels check no bounds, and the panel may come from a file.
        if (
            outputs.shape != (len(stack), outputs.shape[1], stack.shape[1])
            or outputs.shape[1] <= pairs[:, 2:].max(initial=-1)
            or ratings.shape not in [(len(stack), len(pairs), width) for width in _RATING_WIDTHS]
        ):
            raise InputError("The classifier's stored members, ratings and classes do not match: fit it again.")
        add_evidence(outputs, pairs, ratings, 1 / n_classes, scores)
    return scores


def split_scores(recipe: Recipe, stack: Floats, train: Indices, codes: Indices, test: Indices) -> Floats:
    """Return the `panel_scores` of the rows `test`, for a panel fitted on the rows `train` and their `codes`."""
    n_classes, fits = int(codes.max()) + 1, [_Fit(train, codes, test, np.arange(len(test)))]
    scores = np.zeros((len(stack), n_classes, len(test)))
    for member, ratings in zip(recipe.members, _ratings(recipe, stack, train, codes), strict=True):
        outputs = _held_outputs(member, stack, fits)
        add_evidence(outputs, _pairs(member, n_classes), ratings, 1 / n_classes, scores)
    return scores


def _ratings(recipe: Recipe, stack: Floats, rows: Indices, codes: Indices) -> Floats:
    """Return the ratings (members, blocks, pairs, numbers) that cross-fitting on `rows` gives."""
    counts, n_members = np.bincount(codes), len(recipe.members)
    if recipe.fusion == "vote":
        return np.full((n_members, len(stack), len(counts) * (len(counts) - 1) // 2, 1), 1 / n_members)
    order = np.lexsort((np.random.default_rng(recipe.seed).permutation(len(codes)), codes))
    rows, codes, starts, fits = rows[order], codes[order], np.append(0, np.cumsum(counts)), []
    for fold in range(min(recipe.cv, len(rows))):
        held, train = np.arange(fold, len(rows), recipe.cv), np.ones(len(rows), bool)
        train[held] = counts[codes[held]] == 1  # The only row of a class cannot be spared.
        fits.append(_Fit(rows[train], codes[train], rows[held], held))
    rate = curves if recipe.fusion == "posterior" else accuracies
    ratings = np.array([rate(_held_outputs(m, stack, fits), _pairs(m, len(counts)), starts) for m in recipe.members])
    if recipe.fusion == "posterior":
        ratings[..., 2:] /= n_members
        return ratings
    is_best = np.arange(n_members)[:, None, None] == ratings.round(12).argmax(axis=0)
    return (ratings * is_best)[..., None]


def _held_outputs(member: Any, stack: Floats, fits: list[_Fit]) -> Floats:
    """Return the `_outputs` of the test rows of some fits, each in its places."""
    n_rows, n_classes = sum(len(fit.test) for fit in fits), len(fits[0].counts)
    if type(member) in DISCRIMINANTS and stack.shape[2] <= WIDEST_SCATTER:
        rule, seen, tables = own_rule(member, n_classes), np.arange(n_classes), np.ascontiguousarray(stack.mT)
        outputs, n_scatters = np.empty((len(stack), n_classes, n_rows)), rule.n_scatters(n_classes)
        if all(
            score_tables(
                rule.numbers(seen, fit.counts), tables, fit.training, n_scatters, fit.test, fit.places, outputs
            )
            for fit in fits
        ):
            return outputs
    parts = [_outputs(_fit(member, stack[:, fit.train], fit.codes), stack[:, fit.test]) for fit in fits]
    return np.concatenate(parts, axis=2).take(np.argsort(np.concatenate([fit.places for fit in fits])), axis=2)


def _fit(member: Any, stack: Floats, codes: Indices) -> list[Any]:
    """Return one model for the whole stack, or one for each block."""
    if type(member) in DISCRIMINANTS:
        model = copy(member)
        model.learn(stack, codes)
        return [model]
    if type(member) is SVC:
        member = clone(member).set_params(decision_function_shape="ovo", break_ties=False)
    return [clone(member).fit(block, codes) for block in stack]


def _outputs(models: list[Any], stack: Floats) -> Floats:
    """Return (blocks, outputs, rows), to be read with `_pairs`."""
    if type(models[0]) in DISCRIMINANTS:
        return np.ascontiguousarray(models[0].class_scores(stack).mT)
    tables = [_table(model, block) for model, block in zip(models, stack, strict=True)]
    return np.ascontiguousarray(np.array(tables, dtype=np.float64).mT)


def _table(model: Any, X: Floats) -> Any:
    if isinstance(model, ScoringClassifier):
        return model.class_scores(X)
    if hasattr(model, "decision_function"):
        decisions = model.decision_function(X)
        if decisions.ndim == 1:  # It is positive for the second class.
            return np.column_stack([-decisions, np.zeros(len(X))])
        return np.column_stack([decisions, np.zeros(len(X))])
    if hasattr(model, "predict_proba"):
        return np.log(np.nan_to_num(model.predict_proba(X)) + _LEAST_PROBABILITY)
    return model.predict(X)[:, None] == model.classes_


def _pairs(model: Any, n_classes: int) -> Indices:
    """Return each pair of classes, and the two outputs whose difference decides between them."""
    first, second = np.triu_indices(n_classes, 1)
    if type(model) is SVC:  # It has an output for each pair, and `_table` ends with zeros.
        return np.column_stack([first, second, np.arange(len(first)), np.full(len(first), len(first))])
    return np.column_stack([first, second, first, second])
