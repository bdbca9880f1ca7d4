"""AdaBoost over a pool of weak classifiers."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_consistent_length, column_or_1d

from evosift import InputError, Range
from evosift.scoring import Evaluator, Floats, FoldedData, Indices
from evosift_plugins.classifiers.ensembles.members import build_members
from evosift_plugins.classifiers.parametric.base import ScoringClassifier, settle_ties
from evosift_plugins.classifiers.parametric.refitting import RefittingEvaluator

_ANSWERS_AT_ONCE = 2**20

Size = Annotated[int, Range(1, 100_000)]


class BoostedPoolClassifier(ScoringClassifier):
    """AdaBoost: each round adds the member of a pool that does best on the reweighted rows.

    A member with error e among K classes votes with weight (ln((1 - e) / e) + ln(K - 1)) / 2, as in SAMME.
    Boosting ends early after a perfect member, or when none beats chance. With no useful member at all,
    the most frequent class is predicted.

    Parameters
    ----------
    n_rounds : int
        The most members that vote.
    pool : "stumps", "hyperplanes" or list
        Every threshold on every column; `pool_size` random hyperplanes; or classifiers, each a name, a
        mapping with a name and options, or an estimator. Those are fitted once, on unweighted rows.
    criterion : {"gini", "error"}
        Whether each round's stump has the least weighted Gini impurity, as in scikit-learn, or the least
        weighted error. Other pools always go by error.
    pool_size : int
        The number of hyperplanes.
    reuse : bool
        Whether a hyperplane or a given classifier may be chosen again. Stumps always may.
    random_state : int
        Seeds the hyperplanes.

    Attributes
    ----------
    members_ : array of shape (n_rounds_run,)
        Each round's column (for stumps) or place in the pool.
    errors_, alphas_ : arrays of shape (n_rounds_run,)
        Each round's weighted error, and the weight of its vote.

    Notes
    -----
    Given classifiers are fitted once and judged on the same rows, so one that memorises them, such as `nn` with `k=1`,
    takes over. Wrap a fitted one in `FrozenEstimator` to keep its fit. A search refits a pool of given classifiers, and
    runs the other pools in compiled code.

    `staged_errors(X, y)` gives the error after each round, and `staged_predict(X)` the predictions. Probabilities are
    the softmax of twice the votes, and tend to be too sure.

    The source is a set of course notes that boosts random lines between two classes. We depart from them in three ways.

    - The term ln(K - 1) is SAMME's extension to several classes. It is 0 for two.
    - Stumps are the default pool, and go by Gini impurity. `criterion=error` is the notes' rule.
    - A hyperplane has a random direction in standardised columns and passes between two random training rows. Each side
      answers with its heaviest class in that round; the notes fix the signs in advance.

    Examples
    --------
    >>> model = BoostedPoolClassifier(n_rounds=3).fit([[0], [1], [2], [3], [4]], list("aabaa"))
    >>> model.errors_.round(2).tolist()
    [0.2, 0.25, 0.17]
    """

    def __init__(
        self,
        *,
        n_rounds: Size = 50,
        pool: Literal["stumps", "hyperplanes"] | Sequence[Any] = "stumps",
        criterion: Literal["gini", "error"] = "gini",
        pool_size: Size = 200,
        reuse: bool = False,
        random_state: Annotated[int, Range(0)] = 0,
    ) -> None:
        self.n_rounds = n_rounds
        self.pool = pool
        self.criterion = criterion
        self.pool_size = pool_size
        self.reuse = reuse
        self.random_state = random_state

    def learn(self, X: Floats, codes: Indices) -> None:
        from evosift_plugins.classifiers.ensembles.boosting import boost_pool, boost_stumps

        self.counts_ = np.bincount(codes)
        n_classes, codes = len(self.counts_), codes.astype(np.int32)
        errors, alphas, thresholds = np.empty((3, self.n_rounds))
        out: tuple[Any, ...] = np.empty(self.n_rounds, np.intp), np.empty((self.n_rounds, 2), np.intp), errors, alphas
        if self.pool == "stumps":
            columns = np.ascontiguousarray(X.T)
            orders = np.argsort(columns, axis=1).astype(np.int32)
            values = np.take_along_axis(columns, orders, axis=1)
            n_run = boost_stumps(values, orders, self.criterion == "gini", codes, n_classes, (*out, thresholds))
            self.thresholds_ = thresholds[:n_run]
        else:
            self._fill_pool(X, codes)
            by_side = self.pool == "hyperplanes"
            n_run = boost_pool(self._pool_outputs(X), by_side, bool(self.reuse), codes, n_classes, out)
        self.members_, self.side_codes_, self.errors_, self.alphas_ = (part[:n_run] for part in out)

    def class_scores(self, X: Floats) -> Floats:
        if not len(self.alphas_):
            return np.tile(np.log(self.counts_), (len(X), 1))
        n_members = max(len(self.alphas_), self.pool_size if self.pool == "hyperplanes" else 0)
        step = max(_ANSWERS_AT_ONCE // n_members, 1)
        return np.concatenate([self._votes(X[start : start + step]) for start in range(0, len(X), step)])

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Yield the predictions after each round."""
        X = self._new_rows(X)
        scores = np.zeros((len(X), len(self.classes_)))
        for answers, alpha in zip(self._answers(X), self.alphas_, strict=True):
            scores[np.arange(len(X)), answers] += 2 * alpha
            yield self.classes_[settle_ties(scores).argmax(axis=1)]

    def staged_errors(self, X: Any, y: Any) -> Floats:
        """Return the share of the rows that is misclassified after each round."""
        check_consistent_length(X, y)
        y = column_or_1d(y)
        return np.array([np.mean(predicted != y) for predicted in self.staged_predict(X)])

    def _fill_pool(self, X: Floats, codes: Indices) -> None:
        if self.pool != "hyperplanes":
            self.pool_ = [member.fit(X, self.classes_[codes]) for member in build_members("pool", self.pool, {})]
            return
        # Separate streams make a larger pool start with the members of a smaller one.
        directions, places = np.random.default_rng(self.random_state).spawn(2)
        self.origin_, spreads = X[0].copy(), (X - X[0]).std(axis=0)
        self.normals_ = directions.normal(size=(self.pool_size, X.shape[1])) / np.where(spreads, spreads, np.inf)
        draws = places.random((self.pool_size, 3))
        first, second = (X[(draws[:, end] * len(X)).astype(np.intp)] - self.origin_ for end in range(2))
        self.offsets_ = ((first + draws[:, 2:] * (second - first)) * self.normals_).sum(axis=1)

    def _pool_outputs(self, X: Floats) -> NDArray[np.int32]:
        """Return each member's side or class for each row."""
        if self.pool == "hyperplanes":
            # The margin keeps a row that lies on a plane on one side, however its product rounds.
            return (self.normals_ @ (X - self.origin_).T > self.offsets_[:, None] + 1e-9).astype(np.int32)
        answers = np.array([member.predict(X) for member in self.pool_])
        if not np.isin(answers, self.classes_).all():
            stray = answers[~np.isin(answers, self.classes_)][0]
            raise InputError(f"A member of the pool predicts {stray!s}, which is no class of the training rows.")
        return np.searchsorted(self.classes_, answers).astype(np.int32)

    def _votes(self, X: Floats) -> Floats:
        """Return twice each class's votes, which estimates the log-odds (Friedman, Hastie and Tibshirani 2000)."""
        n_classes = len(self.counts_)
        cells = self._answers(X) + np.arange(len(X)) * n_classes
        votes = np.bincount(cells.ravel(), np.repeat(2 * self.alphas_, len(X)), len(X) * n_classes)
        return votes.reshape(len(X), n_classes).astype(np.float64, copy=False)

    def _answers(self, X: Floats) -> NDArray[Any]:
        """Return the class that each round's member gives each row."""
        sides: NDArray[Any]
        if self.pool == "stumps":
            sides = X.T[self.members_] > self.thresholds_[:, None]
        else:
            sides = self._pool_outputs(X)[self.members_]
            if self.pool != "hyperplanes":
                return sides
        return np.where(sides, self.side_codes_[:, 1:], self.side_codes_[:, :1])


def boosting_evaluator(estimator: BoostedPoolClassifier, data: FoldedData) -> Evaluator:
    """Return the evaluator of boosted stumps or hyperplanes."""
    candidates = 10 if estimator.pool == "stumps" else estimator.pool_size / 3
    seconds = sum(split.n_train for split in data.splits) * estimator.n_rounds * candidates * 4e-9
    return RefittingEvaluator(estimator, data, seconds, "Use fewer rounds, rows or evaluations.")
