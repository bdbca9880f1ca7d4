"""`feature_groups="channels"`: choose few channels first, so that the search then finds few features in those.

Were a channel one unit, it would bring its thousands of features along.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import solve
from sklearn.metrics.pairwise import euclidean_distances

from evosift.data.dataset import Dataset
from evosift.errors import InputError
from evosift.scoring import Floats, Indices
from evosift.selection.problem import Problem

MOST_ROWS = 600
"""Channels are compared on a sample of so many rows."""

_WORD = "channels"
_NONE = -1
_NUMBERED = re.compile(r"^(ch\d+)[\W_]|_(ch\d+)$|^(.*[^\W_])[\W_]+t?\d+\W?$")  # ch0_..., t12_ch0 or acc_x_12.
_SHORTLIST = 10  # Features of a channel for each class.
_RIDGE = 0.3
_NEGLIGIBLE = 0.02  # Of the loss of a constant answer: what a sensor must gain to be worth having.
_PATIENCE = 2


@dataclass(frozen=True)
class Channels:
    """Stands for `feature_groups="channels"` once their names are known. A feature's name begins with its channel's."""

    names: tuple[str, ...] = ()

    def of_features(self, features: Sequence[str]) -> tuple[list[str], Indices]:
        """Return the channels, and for each feature the position of its own, or -1 if it has none."""
        known = {f"ch{place}": name for place, name in enumerate(self.names)} | {name: name for name in self.names}
        longest_first = "|".join(map(re.escape, sorted(known, key=len, reverse=True)))
        pattern = re.compile(rf"^({longest_first})[\W_]|_(ch\d+)$") if known else _NUMBERED
        found = [match and match[match.lastindex or 0] for match in map(pattern.search, features)]
        found = [known.get(name or "") for name in found] if known else found
        places = {name: place for place, name in enumerate(dict.fromkeys(filter(None, found)))}
        if len(places) < 2:
            raise InputError(
                "feature_groups=channels needs features of two channels or more, each named after its own, as in "
                "acc_x_0: give signals with channels, and an extractor that keeps them apart, such as pooled."
            )
        return list(places), np.array([places.get(name or "", _NONE) for name in found])


def channels_in(feature_groups: Any) -> Channels | None:
    """Return the `Channels` that the option asks for, if it does."""
    if isinstance(feature_groups, str):
        if feature_groups != _WORD:
            raise InputError(f"feature_groups={feature_groups!r} must be {_WORD!r}, a mapping or a list.")
        return Channels()
    return feature_groups if isinstance(feature_groups, Channels) else None


def with_channel_names(feature_groups: Any, dataset: Dataset) -> Any:
    """Return the option as it is, or for "channels" with the names that a dataset has for them."""
    return Channels(dataset.channels) if channels_in(feature_groups) == Channels() else feature_groups


def choose_channels(channels: Channels, features: Sequence[str], problem: Problem) -> tuple[list[int], str]:
    """Return the columns of the channels that can be spared, and a note on the choice.

    Channels are added one by one, by the held-out loss of a kernel model, and the fewest that are about as good as
    the best are kept. Those of required features always are.

    The model is kernel ridge regression on each channel's most correlated features, on up to 600 rows. About as good
    means within a standard error, and 2% of a constant answer's error. A channel that matters only through its product
    with another is missed. If no channels clearly predict the target, all are searched.
    """
    names, owners = channels.of_features(features)
    judge = _Judge(problem, owners)
    chosen = sorted(set(owners[list(problem.space.columns(problem.space.required))].tolist()) - {_NONE})
    path = [(list(chosen), judge.losses(chosen))] if chosen else []
    while len(chosen) < len(names) and not _has_levelled_off([losses for _, losses in path], judge.constant):
        tried = {other: judge.losses([*chosen, other]) for other in range(len(names)) if other not in chosen}
        chosen.append(min(tried, key=lambda other: tried[other].mean()))
        path.append((list(chosen), tried[chosen[-1]]))
    best = min((losses for _, losses in path), key=np.mean)
    if not _is_clearly_better(best, judge.constant, judge.constant):
        return [], "No few channels clearly predict the target, so the search ran on all of them."
    enough = [own for own, losses in path if not _is_clearly_better(best, losses, judge.constant)]
    sizes = [np.isin(owners, [_NONE, *own]).sum() for own in enough]
    kept = next((own for own, size in zip(enough, sizes, strict=True) if size >= problem.space.min_size), None)
    kept = kept or list(range(len(names)))
    note = f"The search ran on {len(kept)} of the {len(names)} channels: {', '.join(names[c] for c in sorted(kept))}."
    return np.flatnonzero(~np.isin(owners, [_NONE, *kept])).tolist(), note


def _is_clearly_better(losses: Floats, others: Floats, constant: Floats) -> bool:
    gains = others - losses
    return bool(gains.mean() > _NEGLIGIBLE * constant.mean() + gains.std() / np.sqrt(len(gains)))


def _has_levelled_off(path: list[Floats], constant: Floats) -> bool:
    if len(path) <= _PATIENCE:
        return False
    return bool(min(map(np.mean, path[-_PATIENCE:])) > np.mean(path[-_PATIENCE - 1]) - _NEGLIGIBLE * constant.mean())


class _Judge:
    """Held-out squared errors of kernel ridge regression on some channels. Each split picks its own features."""

    def __init__(self, problem: Problem, owners: Indices) -> None:
        target = problem.target
        X = problem.numbers.toarray() if sparse.issparse(problem.numbers) else problem.numbers
        self.Y = (
            target.y[:, None].astype(float) if target.regression else np.eye(target.encoded.max() + 1)[target.encoded]
        )
        self.splits = [split for split in problem.splits if len(split.test) and len(split.train) > 1]
        self.weights = np.ones(len(X)) if problem.weights is None else problem.weights / problem.weights.mean()
        self.points: dict[int, list[Floats]] = {}
        for channel in np.unique(owners).tolist():
            own = X[:, owners == channel]
            self.points[channel] = [_telling_features(own, self.Y, split.train) for split in self.splits]
        self.constant = self._errors([self.Y[split.train].mean(axis=0) for split in self.splits])

    def losses(self, channels: Sequence[int]) -> Floats:
        used, answers = [channel for channel in self.points if channel in (_NONE, *channels)], []
        for number, split in enumerate(self.splits):
            points = np.hstack([self.points[channel][number] for channel in used])
            distances = euclidean_distances(points, points[split.train], squared=True)
            kernel, mean = np.exp(-distances / (distances[split.train].mean() or 1)), self.Y[split.train].mean(axis=0)
            regularised = kernel[split.train] + _RIDGE * np.eye(len(split.train))
            answers.append(mean + kernel[split.test] @ solve(regularised, self.Y[split.train] - mean, assume_a="pos"))
        return self._errors(answers)

    def _errors(self, answers: list[Floats]) -> Floats:
        pairs = zip(self.splits, answers, strict=True)
        return np.concatenate([self.weights[s.test] * ((self.Y[s.test] - own) ** 2).sum(axis=1) for s, own in pairs])


def _telling_features(X: Floats, Y: Floats, train: Indices) -> Floats:
    """Return the features that correlate best with each class, standardised and then scaled by that correlation."""
    own, targets = X[train], Y[train] - Y[train].mean(axis=0)
    mean, spread = own.mean(axis=0), own.std(axis=0)
    spread[spread <= 1e-12 * np.abs(mean)] = np.inf
    explained = (targets.T @ (own - mean) / spread) ** 2 / (len(train) * np.maximum((targets**2).sum(axis=0), 1e-300))[
        :, None
    ]
    best = np.unique(np.argsort(-explained, axis=1, kind="stable")[:, :_SHORTLIST])
    return (X[:, best] - mean[best]) / spread[best] * explained[:, best].max(axis=0)  # type: ignore[no-any-return]
