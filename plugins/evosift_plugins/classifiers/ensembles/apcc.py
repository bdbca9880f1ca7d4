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
        The base classifiers of every block: names, mappings such as `{"name": "svm", "kernel": "linear"}`, or
        estimators.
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

    Notes
    -----
    This is a reading of "a posteriori confidence classification" (Silva-Cruz and Esparza-Franco 2015). It follows the
    paper's prose, since its pseudo-code figures were not available, and may differ from the authors' program.

    The columns come in blocks, and every block trains each base classifier. For a pair of classes, a base classifier's
    output is its score for one less its score for the other. A fusion turns outputs into evidence, which is summed over
    the blocks:

    - `vote`: the mean of its classifiers' votes, each +1 or -1.
    - `prior`: the vote of its most accurate classifier, times that accuracy.
    - `posterior`: the mean over its classifiers of the log-odds that such an output is right.

    A search selects blocks whole, unless it is given `feature_groups`. Where a subset holds part of a block, that part
    is the block. `column_blocks(feature_names)` returns each column's block, and `for_columns(feature_names, columns)`
    an unfitted copy for just those columns. In a Pipeline of your own, `bands` needs `set_output(transform="pandas")`.

    For `posterior`, an output s is first shortened to s / √(1 + |s|). Five knots lie one standard deviation apart,
    around the midpoint of the two classes. Each held-out row is shared between its two nearest knots, and each knot
    gets one imaginary row of each class. The log-ratio of the classes' shares at the knots is interpolated for a new
    output. The curve need not rise, so it can recognise a class that lies inside another.

    This reading departs from the paper, or fills a gap, in these places:

    - The paper sets rows aside to rate the classifiers. Here they are cross-fitted, so every row both trains and rates.
      Those folds ignore groups, which makes confidence too high on grouped rows; held-out estimates are not affected.
    - The knots, the smoothing and the averaging within a block are ours.
    - A base classifier is fitted once on all classes, and its scores are compared pair by pair. `svm` gives its own
      one-against-one outputs. A class then scores its mean evidence against all classes.
    - Ratings count both classes of a pair alike, and `fda`, `gmm` and `svm` get `priors=equal` when listed by name.
      Otherwise a prior would be counted once in every block.
    - The paper also uses linear and radial SVMs. They cost far more to fit, so they are not in the default list.

    Probabilities are the softmax of the scores. Those of `posterior` assume independent blocks, and are too sure when
    blocks are correlated. Those of `vote` and `prior` only rank the classes.

    A search fits each block that any subset uses once for each fold, so it gains less on a wide table. A block's cost
    grows with the square of the number of classes, and the cache of blocks stops at 256 MB.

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
