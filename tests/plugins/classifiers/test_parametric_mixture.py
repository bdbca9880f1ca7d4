import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold, cross_val_score

from evosift import InputError, cross_val_subsets, make
from evosift.testing import check_evaluator
from evosift_plugins.classifiers.parametric import em


def clusters(rng):
    centers = np.array([[0, 0], [8, 8], [0, 8], [8, 0], [16, 0], [16, 9]])
    which = np.arange(900) % 6
    return (centers[which] + rng.normal(size=(900, 2))) * [1e-6, 1e3], np.array(list("aabbbc"))[which]


def test_bic_finds_each_class_s_clusters_in_any_units():
    rng = np.random.default_rng(0)
    model = make("classifier", "gmm", n_components="bic").fit(*clusters(rng))
    assert model.n_components_ == [2, 3, 1]
    assert model.score(*clusters(rng)) > 0.99


def test_one_component_is_a_gaussian_for_each_class():
    X, y = (part[:130] for part in load_iris(return_X_y=True))
    model = make("classifier", "gmm", n_components=1, ridge=1e-9).fit(X, y)
    joint = [np.exp(GaussianMixture(reg_covar=0).fit(X[y == c]).score_samples(X)) * np.mean(y == c) for c in range(3)]
    np.testing.assert_allclose(model.predict_proba(X), (joint / np.sum(joint, axis=0)).T, atol=1e-5)
    assert (model.predict(X) == QuadraticDiscriminantAnalysis().fit(X, y).predict(X)).all()


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_single_rows_and_constant_or_repeated_columns_are_sound(covariance):
    column = np.array([0, 0, 0, 5, 6, 7, 20.0])
    X, y = np.column_stack([column, column, np.full(7, 0.1)]), list("aaabbbc")
    model = make("classifier", "gmm", n_components="bic", covariance=covariance).fit(X, y)
    assert model.predict(X + np.array([0, 0, 1e9])).tolist() == y


def test_the_start_is_where_scikit_learn_s_k_means_would_stay():
    X = load_iris().data
    labels = em.clusters(np.ascontiguousarray(X.T), np.random.default_rng(0).random((3, 3)))
    settled = KMeans(3, init=[X[labels == label].mean(axis=0) for label in range(3)]).fit(X)
    np.testing.assert_array_equal(settled.labels_, labels)
    assert settled.inertia_ < 1.01 * KMeans(3, n_init=5, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("options", [{}, {"n_components": "bic", "max_components": 3}, {"covariance": "diag"}], ids=str)
def test_the_compiled_em_answers_as_scikit_learn_s(options):
    check_evaluator("gmm", **options)


def test_diagonal_variances_far_from_zero_are_left_to_scikit_learn(monkeypatch):
    y = np.arange(60) % 4
    X = np.column_stack([y // 2, np.random.default_rng(0).normal(size=60)])  # The first is constant in each class.
    model = make("classifier", "gmm", covariance="diag")
    monkeypatch.setattr(em, "CompiledMixture", None)
    found = cross_val_subsets(model, X, y, [[1, 1]], cv=KFold(2))
    assert found == pytest.approx(cross_val_score(model, X, y, cv=KFold(2)).mean())


def test_huge_covariances_are_refused():
    with pytest.raises(InputError, match="covariance=diag"):
        make("classifier", "gmm").fit(np.zeros((4, 10_000)), [0, 0, 1, 1])


def test_ellipses_lie_on_the_classes_in_the_data_s_units():
    X, y = load_iris(return_X_y=True)
    X = X[:, 2:]
    ax = Figure().add_subplot()
    assert make("classifier", "gmm", n_components=1, ridge=1e-9).fit(X, y).plot(ax, X, y) is ax
    for c, ellipse in enumerate(ax.patches[::2]):
        np.testing.assert_allclose(ellipse.center, X[y == c].mean(axis=0))
        radii = np.sqrt(np.linalg.eigvalsh(np.cov(X[y == c].T, ddof=0)))
        np.testing.assert_allclose([ellipse.width, ellipse.height], 2 * radii, rtol=1e-5)
    assert len(ax.patches) == 6


@pytest.mark.parametrize(("width", "covariance", "n_patches"), [(1, "full", 0), (4, "full", 12), (3, "diag", 12)])
def test_figure_for_other_widths(width, covariance, n_patches):
    X, y = load_iris(return_X_y=True)
    model = make("classifier", "gmm", covariance=covariance).fit(X[:, :width], np.array(["_a", "$b^$", "c"])[y])
    for ax in (model.plot(), model.plot(X=X[:, :width])):
        ax.figure.savefig(io.BytesIO())
        assert len(ax.patches) == n_patches
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$b^$", "_a", "c"]
