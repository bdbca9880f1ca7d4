"""What an evaluator states of itself decides where it is used."""

import numpy as np
import pytest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from evosift import EvolutionarySelector, cross_val_subsets, hookimpl, registered
from evosift.scoring import HeldOut

X = np.random.default_rng(0).normal(size=(90, 4))
y = (X[:, 2] > 0).astype(int)
TREE, FOLDS = DecisionTreeClassifier(max_depth=1, random_state=0), KFold(3)


class Flatterer:
    """Calls every answer right."""

    def __init__(self, **traits):
        vars(self).update(traits)

    @hookimpl
    def evosift_evaluator(self, data):
        self.truth = data.codes[data.test_rows]
        return self

    def __call__(self, subsets, *, soft, probabilities):
        return HeldOut(np.tile(self.truth, (len(subsets), 1)))


def test_a_stand_in_guides_a_search_but_gives_no_reported_score():
    with registered(Flatterer(exact=False)):
        selector = EvolutionarySelector(TREE, cv=FOLDS, max_features=1).fit(X, y)
        (found,) = cross_val_subsets(TREE, X, y, [[1, 0, 0, 0]], cv=FOLDS)
    assert selector.history_[0].score == 1
    assert selector.selected_.columns == (2,)
    assert selector.search_score_ == pytest.approx(cross_val_score(TREE, X[:, [2]], y, cv=FOLDS).mean())
    assert found == pytest.approx(cross_val_score(TREE, X[:, [0]], y, cv=FOLDS).mean())


@pytest.mark.parametrize("takes_weights", [False, True])
def test_only_an_evaluator_that_takes_weights_is_asked_with_them(takes_weights):
    with registered(Flatterer(takes_weights=takes_weights)):
        (found,) = cross_val_subsets(TREE, X, y, [[1, 0, 0, 0]], cv=FOLDS, sample_weight=np.arange(1, 91))
    assert (found == pytest.approx(1)) == takes_weights
