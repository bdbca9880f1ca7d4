"""A Gaussian mixture for each class, fitted by EM."""

from typing import Annotated, Any, Literal

import numpy as np
from sklearn.mixture import GaussianMixture

from evosift import Count, InputError, Range
from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.parametric.discriminants import MeanClassifier

_MOST_COVARIANCE_CELLS = 2**25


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
        most = self.max_components if self.n_components == "bic" else self.n_components
        n_components = np.minimum(np.bincount(codes), most).sum()
        if self.covariance == "full" and n_components * X.shape[1] ** 2 > _MOST_COVARIANCE_CELLS:
            raise InputError(
                f"{n_components} full covariances of {X.shape[1]:,} columns are past the limit of "
                f"{_MOST_COVARIANCE_CELLS:,} numbers: use covariance=diag, or fewer columns."
            )
        variances = self._fit_means(X, codes)[1]
        self.varying_ = variances > 0
        self.units_ = np.sqrt(np.where(self.varying_, variances, 1))
        X = self._standardised(X)
        self.mixtures_ = [self._mixture(X[codes == code], most) for code in range(len(self.counts_))]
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

    def _mixture(self, rows: Floats, most: int) -> GaussianMixture:
        most = min(most, len(np.unique(rows, axis=0)))
        rows = np.repeat(rows, 2, axis=0) if len(rows) == 1 else rows  # scikit-learn asks for two.
        fits = [
            GaussianMixture(
                size,
                covariance_type=self.covariance,
                reg_covar=self.ridge,
                max_iter=500,
                random_state=self.random_state,
            ).fit(rows)
            for size in range(1 if self.n_components == "bic" else most, most + 1)
        ]
        return min(fits, key=lambda mixture: mixture.bic(rows)) if len(fits) > 1 else fits[0]
