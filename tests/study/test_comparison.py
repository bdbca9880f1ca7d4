from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evosift import Dataset, EvolutionarySelector, InputError, compare, dimension_curve, write_report

X, y = load_wine(return_X_y=True)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
SCALED = make_pipeline(StandardScaler(), KNeighborsClassifier())


def test_set_ups_share_folds_and_only_real_differences_are_significant():
    selecting = make_pipeline(StandardScaler(), EvolutionarySelector(max_evaluations=10))
    result = compare({"selecting": selecting, "scaled": SCALED, "constant": DummyClassifier()}, X, y)
    assert len({tuple(evaluation.folds) for evaluation in result.evaluations.values()}) == 1
    assert [(pair.a, pair.b, pair.p_corrected < 0.05) for pair in result.pairs] == [
        ("selecting", "scaled", False),
        ("selecting", "constant", True),
        ("scaled", "constant", True),
    ]


def test_the_binomial_test_counts_rows_that_only_one_gets_right():
    (pair,) = compare({"scaled": SCALED, "raw": KNeighborsClassifier()}, X, y, cv=FOLDS, test="binomial").pairs
    a, b = (cross_val_predict(model, X, y, cv=FOLDS) == y for model in (SCALED, KNeighborsClassifier()))
    assert (pair.only_a, pair.only_b) == (sum(a & ~b), sum(b & ~a))
    assert pair.p_value == pytest.approx(stats.binomtest(sum(a & ~b), sum(a != b)).pvalue)


def test_one_set_up_is_refused():
    with pytest.raises(InputError, match="two or more"):
        compare({"only": "nn"}, X, y)


def test_a_curve_equals_a_pipeline_refitted_for_each_dimension():
    classifiers = {"nn": KNeighborsClassifier(), "logistic": LogisticRegression()}
    curve = dimension_curve(make_pipeline(StandardScaler(), PCA()), classifiers, X, y, dimensions=[1, 4, 99], cv=FOLDS)
    assert (curve.dimensions, curve.n_features) == ([1, 4], 13)
    for name, classifier in classifiers.items():
        models = [make_pipeline(StandardScaler(), PCA(d), classifier) for d in (1, 4)]
        expected = np.array([cross_val_score(model, X, y, cv=FOLDS).mean() for model in models])
        assert curve.scores[name] == pytest.approx(expected)
        assert curve.f[name] == pytest.approx(expected - np.array([1, 4]) / 13)


@pytest.mark.parametrize("task", ["compare", "curve"])
def test_splits_that_leak_a_group_or_replace_the_datasets_own_are_reported(task, tmp_path):
    rows = np.arange(len(y))
    data = Dataset(X=X, y=y, feature_names=tuple(map(str, range(13))), groups=rows // 2, test_mask=rows // 2 % 3 == 0)
    models = {"scaled": SCALED, "raw": "nn"}
    study = partial(compare, models) if task == "compare" else partial(dimension_curve, "pca", ["nn"], dimensions=2)
    assert (study(data).cautions, study(data).notes) == ([], [])
    page = write_report(study(data, cv=FOLDS), tmp_path, data).read_text(encoding="utf-8")
    assert "among both the training and the test rows" in page
    assert "own split is not used" in page
