"""Under balanced accuracy, each model is fitted as it was searched: with every class counting alike."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from evosift import EvolutionarySelector


@pytest.mark.parametrize("name", ["auto", "logistic", "kernel", "boosting"])
def test_a_rare_class_is_found_about_as_often_as_the_common_one(name):
    rng = np.random.default_rng(0)
    y = np.arange(3600) % 12 == 0
    X = rng.normal(size=(3600, 2)) + y[:, None]  # The best balanced rule finds 76% of each class.
    selector = EvolutionarySelector(name, scoring="balanced_accuracy", min_features=2, random_state=0)
    predicted = selector.fit(X[:600], y[:600]).estimator_.fit(X[:600], y[:600]).predict(X[600:])
    assert balanced_accuracy_score(y[600:], predicted) > 0.68
