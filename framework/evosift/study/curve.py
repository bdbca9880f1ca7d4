"""Held-out score by the number of leading features, as in section 5.1 of the thesis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from evosift.data.arrays import as_table
from evosift.errors import InputError
from evosift.execution.seeding import seed_of, seeded
from evosift.model.preparation import leaves
from evosift.model.training import Training
from evosift.plugins.capabilities import HasSpectrum
from evosift.plugins.registry import registry, resolve
from evosift.scoring import Floats, Subsets
from evosift.study.baselines import Trial
from evosift.study.outer_folds import Design


@dataclass(frozen=True, eq=False)
class Curve:
    """The result of `dimension_curve`. Picking its peak is a choice, so the peak's score is optimistic.

    Attributes
    ----------
    scoring : str
    dimensions : list of int
    n_features : int
        D, the number of features that the extractor offers.
    scores : dict
        For each classifier, the mean of the folds' scores at each dimension.
    eigenvalues : array or None
        The variances of the components in the first training fold, if the extractor has them.
    total_variance : float or None
        The variance of that fold, of which the eigenvalues are shares.
    cautions, notes : list of str
        What to know of the splits.
    """

    scoring: str
    dimensions: list[int]
    n_features: int
    scores: dict[str, Floats]
    eigenvalues: Floats | None
    total_variance: float | None
    cautions: list[str]
    notes: list[str]

    @property
    def f(self) -> dict[str, Floats]:
        """Equation 33 of the thesis with both weights 1: score - d / D."""
        return {name: scores - np.array(self.dimensions) / self.n_features for name, scores in self.scores.items()}


def dimension_curve(
    extractor: Any,
    classifiers: Mapping[str, Any] | Sequence[str],
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    sample_weight: Any = None,
    dimensions: int | Sequence[int] = 30,
    cv: Any = None,
    repeats: int = 1,
    scoring: Any = None,
    independent: bool = False,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Curve:
    """Score the first d features of an extractor for each d, with several classifiers on the same folds.

    The extractor is fitted once in each fold and serves every dimension and classifier. `classifiers` lists names,
    or maps titles to estimators. `dimensions` lists them, or gives the highest; those past the extractor's
    features are left out. The other parameters are those of `evaluate`.

    Examples
    --------
    >>> from evosift import make
    >>> curve = dimension_curve("pca", ["nn"], make("dataset", "digits"), dimensions=[2, 20])
    >>> curve.scores["nn"].round(1).tolist()
    [0.6, 1.0]
    """
    seed = seed_of(random_state)
    named = classifiers if isinstance(classifiers, Mapping) else {name: name for name in classifiers}
    estimators = {name: seeded(resolve("classifier", estimator), seed) for name, estimator in named.items()}
    wanted = sorted({int(d) for d in dimensions}) if np.iterable(dimensions) else list(range(1, dimensions + 1))  # type: ignore[union-attr,operator]
    if not estimators or not wanted or wanted[0] < 1:
        raise InputError("A curve needs at least one classifier, and dimensions from 1 up.")
    design = Design.of(
        next(iter(estimators.values())),
        X,
        y,
        groups,
        cv,
        scoring,
        seed,
        sample_weight,
        independent=independent,
        can_leave_out=False,
    ).repeated(repeats)
    extractor, hook = seeded(resolve("extractor", extractor), seed), registry().manager.hook
    scores: dict[str, list[Floats]] = {name: [] for name in estimators}
    offered, spectrum, notes = [], None, design.remarks
    for fold, split in enumerate(design.splits):
        hook.evosift_study_progress(done=fold, total=len(design.splits))
        fitted, train, test = clone(extractor), design.data.take(split.train), design.data.take(split.test)
        train = replace(train, X=as_table(fitted.fit_transform(train.X, train.y)))
        test = replace(test, X=as_table(fitted.transform(test.X)))
        offered.append(train.X.shape[1])
        if not (wanted := [d for d in wanted if d <= offered[-1]]):
            raise InputError(f"The extractor gives only {offered[-1]} features: ask for lower dimensions.")
        if fold == 0:
            spectrum = next((s for s in leaves([("", fitted)]) if isinstance(s, HasSpectrum)), None)
        for name, estimator in estimators.items():
            trial = Trial(design, Training.of(estimator, train, seed, may_shuffle=True), test)
            notes += trial.training.notes
            validator = trial.validator(np.arange(wanted[-1]), n_jobs)
            validator.refuse_if_too_long(len(wanted) * len(design.splits))
            scores[name].append(validator(Subsets.of([range(d) for d in wanted])).mean)
    hook.evosift_study_progress(done=len(design.splits), total=len(design.splits))
    means = {name: np.mean([fold[: len(wanted)] for fold in folds], axis=0) for name, folds in scores.items()}
    eigenvalues = None if spectrum is None else spectrum.eigenvalues_
    total = None if eigenvalues is None else float(getattr(spectrum, "total_variance_", eigenvalues.sum()))
    notes = list(dict.fromkeys(notes))
    return Curve(design.metric.name, wanted, min(offered), means, eigenvalues, total, design.cautions(), notes)
