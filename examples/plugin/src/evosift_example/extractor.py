"""An extractor: a scikit-learn transformer that names its outputs."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from evosift import check_options


class Spectrum(TransformerMixin, BaseEstimator):
    """The amplitude at each frequency, whatever its phase."""

    def __init__(self, *, log: bool = False) -> None:
        self.log = log

    def fit(self, X: Any, y: Any = None) -> Self:
        check_options(self)
        validate_data(self, X)
        self.features_are_fixed_ = True  # "cycles5" means the same in every fold, so stability can be reported.
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        amplitudes = np.abs(np.fft.rfft(validate_data(self, X, dtype=np.float64, reset=False)))
        return np.log1p(amplitudes) if self.log else amplitudes

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        return np.array([f"cycles{count}" for count in range(self.n_features_in_ // 2 + 1)], dtype=object)
