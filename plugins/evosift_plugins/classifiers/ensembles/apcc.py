"""A reading of a posteriori confidence classification (Silva-Cruz and Esparza-Franco 2015)."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Annotated, Any, Literal, Self

import numpy as np
from sklearn.base import clone

from evosift import Count, InputError, Range, check_options
from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.ensembles.blocks import block_labels, block_numbers, split_into_blocks
from evosift_plugins.classifiers.ensembles.members import build_members
from evosift_plugins.classifiers.parametric.base import ScoringClassifier

# A prior in every block would be counted once for each, and outvote weak evidence.
_WITHOUT_PRIORS = {name: {"priors": "equal"} for name in ("fda", "gmm", "svm")}
_MOST_RATINGS = 2**24


class APCCClassifier(ScoringClassifier):
    """Fuse simple classifiers on blocks of columns, each trusted as far as its output has proved right.

    Parameters
    ----------
    classifiers : list
        The base classifiers of every block: names, mappings with a name and options, or estimators.
    fusion : {"posterior", "prior", "vote"}
        "vote" gives every base classifier one vote. "prior" lets each block's most accurate one vote,
        weighted by that accuracy. "posterior" adds the log-odds that each output is right.
    blocks : None, int, "bands", mapping or list
        Single columns; runs of so many columns; wavelet bands; named groups of column names or positions,
        with the other columns on their own; or a label for each column.
    priors : {"data", "equal"}
        Whether "posterior" adds the log-frequency of each class, once.
    cv : int
        The folds of the training rows that rate the base classifiers.
    random_state : int
        Seeds those folds.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> APCCClassifier(blocks=3).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        *,
        classifiers: Sequence[Any] = ("euclidean", "mahalanobis", "fda"),
        fusion: Literal["posterior", "prior", "vote"] = "posterior",
        blocks: Count | Literal["bands"] | Mapping[str, Any] | Sequence[Any] | None = None,
        priors: Literal["data", "equal"] = "data",
        cv: Annotated[int, Range(2)] = 5,
        random_state: Annotated[int, Range(0)] = 0,
    ) -> None:
        self.classifiers = classifiers
        self.fusion = fusion
        self.blocks = blocks
        self.priors = priors
        self.cv = cv
        self.random_state = random_state

    def column_blocks(self, feature_names: Sequence[Any]) -> list[str] | None:
        """Return the name of each column's block, or None where every column is its own."""
        check_options(self)
        return block_labels(self.blocks, feature_names)

    def for_columns(self, feature_names: Sequence[Any], columns: Sequence[int]) -> Self:
        """Return an unfitted copy for a table cut to `columns`, which stay in the blocks that they were in."""
        labels = self.column_blocks(feature_names)
        narrowed = clone(copy(self).set_params(blocks=None))  # `clone` would copy thousands of labels one by one.
        return narrowed.set_params(blocks=None if labels is None else [labels[column] for column in columns])

    def recipe(self) -> Any:
        """Return how the panel of a block is fitted. numba is imported here, so listing plugins stays quick."""
        from evosift_plugins.classifiers.ensembles.block_models import Recipe

        members = build_members("classifiers", self.classifiers, _WITHOUT_PRIORS)
        for member in members:
            if isinstance(member, ScoringClassifier):
                check_options(member)
        return Recipe(members, self.fusion, self.cv, self.random_state)

    def class_biases(self, codes: Indices) -> Floats:
        """Return what each class scores before any block is heard."""
        counts = np.bincount(codes)
        return np.log(counts / len(codes)) * (self.fusion == "posterior" and self.priors == "data")

    def learn(self, X: Floats, codes: Indices) -> None:
        from evosift_plugins.classifiers.ensembles.block_models import fit_panel, stacks_of

        recipe, width, self.biases_ = self.recipe(), X.shape[1], self.class_biases(codes)
        names = getattr(self, "feature_names_in_", [f"x{column}" for column in range(width)])
        blocks = split_into_blocks(np.arange(width), block_numbers(block_labels(self.blocks, names), width))
        n_classes = len(self.biases_)
        if len(blocks) * len(recipe.members) * n_classes * (n_classes - 1) // 2 > _MOST_RATINGS:
            raise InputError(
                f"{len(blocks):,} blocks and {n_classes} classes make more than {_MOST_RATINGS:,} classifiers "
                "to rate: use larger blocks or fewer columns."
            )
        self.stacks_ = list(stacks_of(blocks, len(X), n_classes))
        self.panels_ = [fit_panel(recipe, _stack(X, columns), codes) for columns in self.stacks_]

    def class_scores(self, X: Floats) -> Floats:
        from evosift_plugins.classifiers.ensembles.block_models import panel_scores

        scores = np.tile(self.biases_, (len(X), 1))
        for columns, panel in zip(self.stacks_, self.panels_, strict=True):
            step = max(1, 2**21 // (len(columns) * max(columns.shape[1], len(self.biases_))))
            for start in range(0, len(X), step):
                stack = _stack(X[start : start + step], columns)
                scores[start : start + step] += panel_scores(panel, stack, len(self.biases_)).sum(axis=0).T
        return scores


def _stack(X: Floats, columns: Indices) -> Floats:
    return np.ascontiguousarray(X[:, columns].swapaxes(0, 1))
