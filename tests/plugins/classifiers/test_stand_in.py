import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import ensemble
from sklearn.base import is_regressor
from sklearn.model_selection import KFold, cross_val_score
from xgboost import XGBClassifier, XGBRegressor

from evosift import EvolutionarySelector, cross_val_subsets, hookimpl
from evosift.plugins.registry import registered
from evosift.scoring import FoldedData, Split, Subsets
from evosift.scoring.validator import Validator
from evosift_plugins.classifiers.tabular.stand_in import BoostingEvaluator, forest_evaluator

X = np.random.default_rng(0).normal(size=(400, 6))
VALUES = X[:, 0] + np.abs(X[:, 1]) * 2 + X[:, 5] / 2
LABELS = np.where(VALUES > 3, "rare", "common")
SPLITS = [Split.of(400, *split) for split in KFold(3).split(X)]
SUBSETS = Subsets.of([[0, 1], [0], [2, 3]])
LIGHT = {"n_estimators": 20, "verbose": -1, "n_jobs": 1}


class Plugin:
    @hookimpl
    def evosift_evaluator(self, estimator, data):
        return forest_evaluator(estimator, data)


class OwnForest(ensemble.RandomForestClassifier):
    pass


def folded(table=X, *, regression=False, weights=None):
    classes, codes = np.unique(VALUES if regression else LABELS, return_inverse=True)
    return FoldedData(X, codes, classes, SPLITS, regression, weights, table)


def probabilities(evaluator, subsets=SUBSETS):
    return evaluator(subsets, soft=True, probabilities=True).probabilities


@pytest.mark.parametrize(
    "kind",
    [
        *(
            getattr(ensemble, family + task)
            for family in ("RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting")
            for task in ("Classifier", "Regressor")
        ),
        *(LGBMClassifier, LGBMRegressor, XGBClassifier, XGBRegressor, CatBoostClassifier, CatBoostRegressor),
    ],
)
def test_it_stands_in_for_forests_and_boosters(kind):
    data = folded(regression=is_regressor(kind()))
    answer = forest_evaluator(kind(), data)(SUBSETS, soft=True, probabilities=False)
    losses = (answer.predictions - VALUES[data.test_rows]) ** 2 if data.regression else -np.log(answer.shares)
    assert losses.mean(axis=1).argsort().tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "estimator",
    [
        OwnForest(),
        ensemble.BaggingClassifier(),
        ensemble.RandomForestClassifier(monotonic_cst=[1] * 6),
        ensemble.HistGradientBoostingClassifier(interaction_cst="pairwise"),
        ensemble.GradientBoostingRegressor(loss="quantile"),
        LGBMClassifier(monotone_constraints=[1] * 6),
        LGBMClassifier(objective=print),
        XGBClassifier(interaction_constraints="[[0, 1]]"),
        XGBClassifier(booster="gblinear"),
        CatBoostClassifier(monotone_constraints=[1] * 6),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_it_leaves_other_models_alone(estimator):
    assert forest_evaluator(estimator, folded(regression=is_regressor(estimator))) is None


def test_it_leaves_infinity_to_the_estimator():
    assert forest_evaluator(LGBMClassifier(), folded(np.where(X > 2, np.inf, X))) is None


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.RandomForestClassifier(class_weight={"rare": 4}),
        XGBClassifier(scale_pos_weight=4),
        CatBoostClassifier(class_weights=[1, 4]),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_class_weights_act_as_row_weights(estimator):
    expected = probabilities(BoostingEvaluator(folded(weights=np.where(LABELS == "rare", 4.0, 1))))
    assert probabilities(forest_evaluator(estimator, folded())) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [
        ensemble.ExtraTreesClassifier(class_weight="balanced_subsample"),
        LGBMClassifier(is_unbalance=True),
        CatBoostClassifier(auto_class_weights="Balanced"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_balanced_classes_are_equally_likely_on_constant_columns(estimator):
    assert probabilities(forest_evaluator(estimator, folded(0 * X))) == pytest.approx(0.5, abs=1e-4)


def test_stumps_see_no_interaction():
    crossed = np.column_stack([X[:, 2] > 0, (X[:, 2] > 0) ^ (LABELS == "rare")]).astype(float)
    data, both = folded(crossed), Subsets.of([[0, 1]])
    stumps, trees = (forest_evaluator(XGBClassifier(max_depth=depth), data) for depth in (1, 6))
    assert stumps(both, soft=True, probabilities=False).shares.mean() < 0.9
    assert trees(both, soft=True, probabilities=False).shares.mean() > 0.99


def test_it_reads_categories_gaps_and_sparse_tables():
    table = pd.DataFrame({"text": pd.Categorical(LABELS), "gaps": np.where(LABELS == "rare", np.nan, X[:, 2])})
    data = folded(table)
    answer = BoostingEvaluator(data)(Subsets.of([[0], [1]]), soft=False, probabilities=False)
    assert (answer.predictions == data.codes[data.test_rows]).all()
    dense = probabilities(BoostingEvaluator(folded()))
    assert np.array_equal(probabilities(BoostingEvaluator(folded(sparse.csr_array(X)))), dense)


def test_an_answer_does_not_depend_on_its_batch():
    evaluator = BoostingEvaluator(folded())
    assert np.array_equal(probabilities(evaluator)[1], probabilities(evaluator, SUBSETS.part(1, 2))[0])


@pytest.mark.parametrize(
    "estimator", [LGBMClassifier(**LIGHT), ensemble.GradientBoostingClassifier(n_estimators=20, random_state=0)]
)
def test_it_guides_roc_auc_while_reported_scores_stay_exact(estimator):
    with registered(Plugin()):
        guide = Validator(estimator, X, LABELS, SPLITS, "roc_auc", 1, exact=False)
        exact = cross_val_subsets(estimator, X, LABELS, [[1, 1, 0, 0, 0, 0]], cv=KFold(3), scoring="roc_auc")[0]
    assert isinstance(guide.evaluator, BoostingEvaluator)
    assert exact == pytest.approx(cross_val_score(estimator, X[:, :2], LABELS, cv=KFold(3), scoring="roc_auc").mean())
    assert guide(SUBSETS).mean[0] == pytest.approx(exact, abs=0.03)


def test_a_search_for_lightgbm_finds_the_real_columns():
    with registered(Plugin()):
        selector = EvolutionarySelector(LGBMRegressor(verbose=-1, n_jobs=1), random_state=0).fit(X, VALUES)
    assert selector.get_support(indices=True).tolist() == [0, 1, 5]
