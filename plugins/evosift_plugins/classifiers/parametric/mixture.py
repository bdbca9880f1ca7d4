"""A Gaussian mixture for each class, fitted by EM."""

from typing import Annotated, Any, Literal

import numpy as np
from sklearn.mixture import GaussianMixture

from evosift import Count, InputError, Range, check_options
from evosift.scoring import Evaluator, Floats, FoldedData, Indices
from evosift_plugins.classifiers.parametric.discriminants import MeanClassifier
from evosift_plugins.classifiers.parametric.refitting import RefittingEvaluator
from evosift_plugins.classifiers.parametric.rules import WIDEST_SCATTER

_MOST_COVARIANCE_CELLS = 2**25
_TOLERANCE = 1e-3
_MOST_STEPS = 500
_TRIALS = 3  # Candidates for each centre of k-means.


class MixtureClassifier(MeanClassifier):
    """Fit a Gaussian mixture to each class by EM, and choose the most probable class.

    Parameters
    ----------
    n_components : int or "bic"
        The components of each class; never more than it has distinct rows. "bic" gives each class the
        number with the lowest Bayesian information criterion.
    max_components : int
        The most that "bic" tries.
    covariance : {"full", "diag"}
        Whether a component models the correlations between columns.
    ridge : float
        This share of each column's variance within classes is added to every component's variance.
    priors : {"data", "equal"}
        Whether a class is as likely as it is frequent in the training rows, or all are equally likely.
    random_state : int
        Seeds the start of EM.

    Attributes
    ----------
    mixtures_ : list of GaussianMixture
        One for each class, fitted on `(X - origin_) / units_`.
    n_components_ : list of int
        The number of components of each class.

    Notes
    -----
    A row goes to the class with the highest density times prior. The EM is that of scikit-learn's `GaussianMixture`,
    started by k-means. It works on standardised columns and adds the ridge, so that units do not matter and no
    component collapses onto a point. A search takes the same steps in compiled code, unless `ridge` is below 0.0001.
    Full covariances of more than 2^25 numbers in all are refused.

    `model.plot(ax=None, X=None, y=None)` draws the components over the rows and returns the Axes. One column gives
    density curves. Two give ellipses at one and two standard deviations, shaded by weight. More are projected on the
    plane in which the components' means differ most.

    Examples
    --------
    >>> X, y = [[0.0], [0.2], [5.0], [5.2], [10.0], [10.2]], list("aabbaa")
    >>> MixtureClassifier().fit(X, y).predict([[9.0], [5.1]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        *,
        n_components: Count | Literal["bic"] = 2,
        max_components: Count = 5,
        covariance: Literal["full", "diag"] = "full",
        ridge: Annotated[float, Range(1e-9)] = 0.01,
        priors: Literal["data", "equal"] = "data",
        random_state: Annotated[int, Range(0, 2**32 - 1)] = 0,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.covariance = covariance
        self.ridge = ridge
        self.priors = priors
        self.random_state = random_state

    def learn(self, X: Floats, codes: Indices) -> None:
        counts = np.bincount(codes)
        most = min(self._most_components(), int(counts.max()))
        n_components = np.minimum(counts, most).sum()
        if self.covariance == "full" and n_components * X.shape[1] ** 2 > _MOST_COVARIANCE_CELLS:
            raise InputError(
                f"{n_components} full covariances of {X.shape[1]:,} columns are past the limit of "
                f"{_MOST_COVARIANCE_CELLS:,} numbers: use covariance=diag, or fewer columns."
            )
        X = np.ascontiguousarray(X)  # Sums round by the layout, and k-means would break ties by that rounding.
        variances = self._fit_means(X, codes)[1]
        self.varying_ = variances > 0
        self.units_ = np.sqrt(np.where(self.varying_, variances, 1))
        X, draws = self._standardised(X), np.random.default_rng(self.random_state).random((most, _TRIALS))
        self.mixtures_ = [self._mixture(X[codes == code], draws) for code in range(len(counts))]
        self.n_components_ = [mixture.n_components for mixture in self.mixtures_]

    def class_scores(self, X: Floats) -> Floats:
        X = self._standardised(X)
        scores = np.column_stack([mixture.score_samples(X) for mixture in self.mixtures_])
        return scores + np.log(self.counts_) if self.priors == "data" else scores

    def plot(self, ax: Any = None, X: Any = None, y: Any = None) -> Any:
        """Draw the components, over the rows `X` coloured by `y` if those are given. Return the Axes.

        One column gives density curves, and two give ellipses at one and two standard deviations. More are
        projected on the plane in which the components' means differ most. With no `ax`, the drawing is on
        a new figure that pyplot does not manage: save it with `ax.figure.savefig`.
        """
        from evosift_plugins.classifiers.parametric.drawing import draw_mixtures

        return draw_mixtures(self, ax, None if X is None else self._new_rows(X), y)

    def _standardised(self, X: Floats) -> Floats:
        return (X - self.origin_) / self.units_ * self.varying_

    def _mixture(self, rows: Floats, draws: Floats) -> Any:
        from evosift_plugins.classifiers.parametric.em import clusters  # Imports numba.

        rows = np.repeat(rows, 2, axis=0) if len(rows) == 1 else rows  # scikit-learn asks for two.
        columns, most, fits = np.ascontiguousarray(rows.T), min(len(draws), len(rows)), []
        for size in range(1 if self.n_components == "bic" else most, most + 1):
            labels = clusters(columns, draws[:size])
            fits.append(self._em(rows, (np.bincount(labels) > 0).cumsum()[labels] - 1))
        return min(fits, key=lambda mixture: mixture.bic(rows)) if len(fits) > 1 else fits[0]

    def _em(self, rows: Floats, labels: Indices) -> Any:
        """Fit a mixture that starts with a component on each cluster."""
        parts = [rows[labels == label] for label in range(labels.max() + 1)]
        if self.covariance == "full":
            ridge = self.ridge * np.eye(rows.shape[1])
            precisions = np.linalg.inv([np.cov(part.T, ddof=0) + ridge for part in parts])
            precisions = (precisions + precisions.mT) / 2
        else:
            precisions = 1 / (np.array([part.var(axis=0) for part in parts]) + self.ridge)
        mixture = GaussianMixture(
            len(parts),
            covariance_type=self.covariance,
            tol=_TOLERANCE,
            reg_covar=self.ridge,
            max_iter=_MOST_STEPS,
            weights_init=np.bincount(labels) / len(labels),
            means_init=np.array([part.mean(axis=0) for part in parts]),
            precisions_init=precisions,
            random_state=self.random_state,
        )
        return mixture.fit(rows)

    def _most_components(self) -> int:
        return self.max_components if self.n_components == "bic" else self.n_components


class _QuickMixtureClassifier(MixtureClassifier):
    """Takes the same steps in compiled code, and keeps only what scoring needs."""

    def _em(self, rows: Floats, labels: Indices) -> Any:
        from evosift_plugins.classifiers.parametric.em import CompiledMixture

        full = self.covariance == "full"
        # scikit-learn's diagonal variances lose digits far from zero, and its answer then hangs on that.
        if rows.shape[1] <= WIDEST_SCATTER and (full or np.abs(rows).max() ** 2 < 1e6 * self.ridge):
            found = CompiledMixture(rows, labels, full, float(self.ridge), _TOLERANCE, _MOST_STEPS)
            if found.sound:
                return found
        return super()._em(rows, labels)


def mixture_evaluator(estimator: MixtureClassifier, data: FoldedData) -> Evaluator | None:
    """Return the evaluator of a mixture, unless its ridge is so small that rounding would decide."""
    check_options(estimator)
    if estimator.ridge < 1e-4:
        return None
    most = estimator._most_components()
    n_fits, n_components = (most, most * (most + 1) // 2) if estimator.n_components == "bic" else (1, most)
    rows = sum(split.n_train for split in data.splits) * n_components * 1e-6
    seconds = rows + len(data.splits) * len(data.classes) * n_fits * 1e-4
    advice = "Use fewer components, rows or evaluations."
    return RefittingEvaluator(_QuickMixtureClassifier(**estimator.get_params()), data, seconds, advice)
