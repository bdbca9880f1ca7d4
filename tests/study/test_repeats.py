from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import accuracy_score, confusion_matrix, recall_score
from sklearn.model_selection import KFold, RepeatedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from evosift import compare, dimension_curve, evaluate
from evosift.errors import InputError
from evosift.study.inference import interval

X, y = make_classification(60, 6, flip_y=0.3, random_state=0)


@pytest.mark.parametrize("groups", [None, np.arange(60) // 4])
def test_each_repeat_is_another_shuffle_and_the_first_is_the_usual_one(groups):
    once, thrice = (evaluate(GaussianNB(), X, y, groups, repeats=repeats) for repeats in (1, 3))
    assert (once.repeats, thrice.repeats) == (1, 3)
    assert once.design_digest == evaluate(GaussianNB(), X, y, groups).design_digest != thrice.design_digest
    folds = thrice.folds.reshape(60, 3)
    assert (folds // 5 == [0, 1, 2]).all()
    assert (folds[:, 0] == once.folds).all()
    assert len({(column[:, None] == column).tobytes() for column in folds.T}) == 3
    if groups is not None:
        assert (folds == folds[groups * 4]).all()
    assert thrice.estimate.score == pytest.approx(accuracy_score(thrice.truth, thrice.predictions))


def test_counts_take_each_row_once_and_a_note_says_so():
    found = evaluate(GaussianNB(), X, y, repeats=3)
    assert (found.confusion == confusion_matrix(y, found.predictions[::3])).all()
    assert [figures.rows for figures in found.classes] == np.bincount(y).tolist()
    assert found.classes[1].sensitivity == pytest.approx(recall_score(found.truth, found.predictions))
    assert any("first shuffle" in note for note in found.notes)
    models = {"bayes": GaussianNB(), "nn": KNeighborsClassifier(1)}
    (once,), (thrice,) = (compare(models, X, y, repeats=repeats).pairs for repeats in (1, 3))
    assert (thrice.only_a, thrice.only_b) == (once.only_a, once.only_b)
    assert thrice.difference != once.difference
    with pytest.raises(InputError, match="more than once"):
        compare(models, X, y, repeats=2, test="binomial")


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1"])
@pytest.mark.parametrize("n_wrong", [0, 8])
@pytest.mark.parametrize("folds", [{"repeats": 4}, {"cv": RepeatedKFold(n_repeats=4, random_state=0)}])
def test_repeats_that_tell_nothing_new_do_not_narrow_the_interval(scoring, n_wrong, folds):
    column = np.r_[1 - y[:n_wrong], y[n_wrong:]][:, None] + np.linspace(0, 0.01, 60)[:, None]
    options = {"scoring": scoring, "independent": True}
    once, often = (evaluate(GaussianNB(), column, y, **options, **more) for more in ({}, folds))
    assert often.measurement.replicates == pytest.approx(once.measurement.replicates)
    assert often.measurement.test_variance == pytest.approx(once.measurement.test_variance)
    # The folds of one shuffle may differ by chance, which widens its interval. Only that may average out.
    calm = replace(once.measurement, folds=np.full(5, once.estimate.score))
    assert often.estimate.low <= interval(calm, scoring).low + 1e-9


def test_a_curve_averages_the_repeats():
    once, twice = (dimension_curve("pca", ["nn"], X, y, dimensions=3, repeats=repeats) for repeats in (1, 2))
    second = 2 * twice.scores["nn"] - once.scores["nn"]
    assert not np.allclose(second, once.scores["nn"])
    assert second * 60 == pytest.approx(np.round(second * 60))  # Another whole count of hits.


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"cv": "forward"}, "cv=forward"),
        ({"cv": [(np.arange(40), np.arange(40, 60))]}, "fixed train/test split"),
        ({"cv": KFold(3)}, "splitter"),
        ({"groups": np.arange(60) % 5}, "one of 5 groups"),
        ({"repeats": 0}, "from 1 up"),
        ({"repeats": 1.5}, "from 1 up"),
    ],
)
def test_repeats_are_refused_where_there_is_nothing_to_shuffle(options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(GaussianNB(), X, y, **{"repeats": 2} | options)
