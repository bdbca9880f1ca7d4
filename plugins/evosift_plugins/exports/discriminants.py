"""The classifiers that compare a row with the mean of each class, or of each component of a mixture."""

from typing import Any

import numpy as np

from evosift.export import Answers, Columns, Value
from evosift_plugins.classifiers.parametric import (
    EuclideanClassifier,
    FisherClassifier,
    MahalanobisClassifier,
    MixtureClassifier,
)
from evosift_plugins.classifiers.parametric.base import TIE


def euclidean(model: EuclideanClassifier, source: Columns) -> Answers:
    values, scales = _centred(model, source), np.sqrt(model.weights_)
    return _answers(source.graph.join([_closeness((values - center) * scales) for center in model.centers_]))


def mahalanobis(model: MahalanobisClassifier, source: Columns) -> Answers:
    values, scores = _centred(model, source), []
    for center, (axes, gains, gain_away) in zip(model.centers_, model.roots_, strict=True):
        scaled = (values - center) * model.scales_
        if len(axes) == source.width:
            scores.append(_closeness(scaled @ (axes.T * gains)))
        else:
            scores.append(_closeness(scaled * gain_away + scaled @ (axes.T * (gains - gain_away)) @ axes))
    return _answers(source.graph.join(scores))


def fisher(model: FisherClassifier, source: Columns) -> Answers:
    return _answers(_centred(model, source) @ model.weights_.T + model.biases_.T)


def mixture(model: MixtureClassifier, source: Columns) -> Answers:
    values = _centred(model, source) / model.units_ * model.varying_
    scores = source.graph.join([_log_density(one, values) for one in model.mixtures_])
    return _answers(scores + np.log(model.counts_) if model.priors == "data" else scores)


def _log_density(gaussians: Any, values: Value) -> Value:
    """Leave out the constant that all classes share."""
    parts = []
    for weight, mean, root in zip(gaussians.weights_, gaussians.means_, gaussians.precisions_cholesky_, strict=True):
        whitened = (values - mean) @ root if root.ndim == 2 else (values - mean) * root
        parts.append(_closeness(whitened) + np.log(weight) + np.log(root.diagonal() if root.ndim == 2 else root).sum())
    logs = values.graph.join(parts)
    return (logs - logs.max(1)).op("Exp").sum(1).op("Log") + logs.max(1)


def _centred(model: Any, source: Columns) -> Value:
    source.expect(np.arange(source.width), model.origin_[0], np.ptp(np.vstack(model.centers_), axis=0))
    return source.numbers() - model.origin_


def _closeness(differences: Value) -> Value:
    return (differences * differences).sum(1) * -0.5


def _answers(scores: Value) -> Answers:
    """Settle ties as `ScoringClassifier` does."""
    best = scores.max(1)
    settled = best.where(scores >= best - TIE * (1 + best.op("Abs")), scores)
    return Answers(settled.argmax(), settled.op("Softmax", axis=1))


CONVERTERS = {
    EuclideanClassifier: euclidean,
    MahalanobisClassifier: mahalanobis,
    FisherClassifier: fisher,
    MixtureClassifier: mixture,
}
