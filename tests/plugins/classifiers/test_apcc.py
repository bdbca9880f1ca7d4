from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from evosift import EvolutionarySelector, InputError, cross_val_subsets, make
from evosift.scoring import Subsets, Validator, make_splits
from evosift_plugins.classifiers.ensembles import block_cache, block_models

FUSIONS = ["vote", "prior", "posterior"]


def apcc(**options):
    return make("classifier", "apcc", **options)


@parametrize_with_checks([apcc(), apcc(fusion="vote", blocks=2), apcc(fusion="prior", blocks=2)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def slow_scores(members, fusion, blocks, X, y, queries):
    """The fusions as the manual states them, one block, classifier and pair of classes at a time."""

    def outputs(member, train, labels, rows, a, b):
        scores = clone(member).fit(train, labels).class_scores(rows)
        return scores[:, a] - scores[:, b]

    n_classes, folds = y.max() + 1, np.empty(len(y), int)
    folds[np.lexsort((np.random.default_rng(0).permutation(len(y)), y))] = np.arange(len(y)) % 5
    scores = np.tile(np.log(np.bincount(y) / len(y)) * (fusion == "posterior"), (len(queries), 1))
    for block in blocks:
        for a, b in combinations(range(n_classes), 2):
            votes, accuracies, odds = [], [], []
            for member in members:
                new, held = outputs(member, X[:, block], y, queries[:, block], a, b), np.empty(len(y))
                for test in (folds == fold for fold in range(5)):
                    held[test] = outputs(member, X[~test][:, block], y[~test], X[test][:, block], a, b)
                votes.append(np.sign(new))
                accuracies.append(round(np.mean(held[y == a] > 0) / 2 + np.mean(held[y == b] < 0) / 2, 12))
                new, *sides = (s / np.sqrt(1 + abs(s)) for s in (new, held[y == a], held[y == b]))
                center = np.mean([side.mean() for side in sides])
                knots = center + np.arange(-2, 3) * np.sqrt(np.mean([np.mean((s - center) ** 2) for s in sides]))
                extra = np.mean([1 / len(side) for side in sides])
                masses = np.array([[np.interp(s, knots, hat).mean() + extra for hat in np.eye(5)] for s in sides])
                odds.append(np.interp(new, knots, np.log(masses[0] / masses[1])))
            best = votes[np.argmax(accuracies)] * max(accuracies)
            evidence = {"vote": np.mean(votes, axis=0), "prior": best, "posterior": np.mean(odds, axis=0)}[fusion]
            scores[:, a] += evidence / n_classes
            scores[:, b] -= evidence / n_classes
    return scores


@pytest.mark.parametrize("widest", [0, 2], ids=["refitted", "compiled"])
@pytest.mark.parametrize("fusion", FUSIONS)
def test_fusions_equal_the_slow_version(fusion, widest, monkeypatch):
    monkeypatch.setattr(block_models, "WIDEST_SCATTER", widest)
    X, y = load_wine(return_X_y=True)
    X, members = X[:, :5], [make("classifier", name) for name in ("euclidean", "mahalanobis", "fda")]
    model = apcc(classifiers=members, fusion=fusion, blocks=2).fit(X[::2], y[::2])
    expected = slow_scores(members, fusion, [[0, 1], [2, 3], [4]], X[::2], y[::2], X[1::2])
    np.testing.assert_allclose(model.class_scores(X[1::2]), expected, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("member", [SVC(kernel="linear"), GaussianNB(), make("classifier", "gmm")], ids=repr)
def test_one_voter_on_one_block_is_that_classifier(member, n_classes):
    X, y = load_wine(return_X_y=True)
    X, y = X[y < n_classes][:, [0, 6]], y[y < n_classes]
    model = apcc(classifiers=[member], fusion="vote", blocks=2).fit(X, y)
    assert (model.predict(X) == clone(member).fit(X, y).predict(X)).all()


def test_a_memorising_member_earns_no_confidence_on_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 2)), np.arange(600) % 2
    table = apcc(classifiers=[{"name": "nn", "k": 1}], blocks=2).fit(X, y).predict_proba(X)
    assert np.abs(table - 0.5).max() < 0.1


def test_posterior_reads_a_class_that_lies_inside_another():
    data = make("dataset", "weak_features", case="embedded")
    vote, posterior = (
        cross_val_score(apcc(classifiers=["euclidean"], fusion=fusion), data.X, data.y).mean()
        for fusion in ("vote", "posterior")
    )
    assert posterior > vote + 0.1


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**16),
    fusion=st.sampled_from(FUSIONS),
    blocks=st.sampled_from([None, 3, {"g": [0, 5, 6]}]),
    discrete=st.booleans(),
    cv=st.sampled_from([KFold(3, shuffle=True, random_state=0), ShuffleSplit(2, train_size=0.5, random_state=0)]),
    room=st.sampled_from([1, 2**25]),
)
def test_evaluator_equals_the_estimator(seed, fusion, blocks, discrete, cv, room):
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(39) % 3 + 1, 0)
    X = rng.integers(0, 2, (40, 7)) * 0.1 if discrete else rng.normal(size=(40, 7)) + y[:, None] + 1e6
    X[:, 1], X[:, 4] = 0, X[:, 3]
    names, splits = [f"x{column}" for column in range(7)], make_splits(cv, X, y)
    model = apcc(fusion=fusion, blocks=blocks)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(block_cache, "_MOST_CACHED_CELLS", room)
        evaluators = [Validator(model, table, y, splits, None, None).evaluator for table in (X, sparse.csc_array(X))]
    subsets = [list(range(7)), [1], np.unique(rng.integers(0, 7, 4)).tolist()]
    answer = evaluators[0](Subsets.of(subsets), soft=False, probabilities=True)
    alone = evaluators[1](Subsets.of(subsets[2:]), soft=False, probabilities=True)
    np.testing.assert_array_equal(alone.probabilities[0], answer.probabilities[2])
    for columns, labels, table in zip(subsets, answer.predictions, answer.probabilities, strict=True):
        start = 0
        for split in splits:
            fitted = model.for_columns(names, columns).fit(X[split.train][:, columns], y[split.train])
            rows, place = X[split.test][:, columns], slice(start, start := start + len(split.test))
            np.testing.assert_array_equal(labels[place], fitted.predict(rows))
            np.testing.assert_allclose(table[place][:, fitted.classes_], fitted.predict_proba(rows), atol=1e-7)


def test_each_block_is_fitted_once_a_fold_across_threads(monkeypatch):
    X, y = load_wine(return_X_y=True)
    fitted, score = [], block_cache.split_scores
    monkeypatch.setattr(block_cache, "split_scores", lambda *args: fitted.append(len(args[1])) or score(*args))
    masks = (np.random.default_rng(0).random((60, 13)) < 0.4) | (np.arange(13) == 0)
    scores = cross_val_subsets("apcc", X, y, masks, cv=3, n_jobs=2)
    assert sum(fitted) == 13 * 3
    np.testing.assert_array_equal(scores, cross_val_subsets("apcc", X, y, masks, cv=3))


def test_a_search_selects_blocks_whole():
    X, y = load_wine(return_X_y=True)
    selector = EvolutionarySelector(apcc(blocks=3), max_evaluations=20, cv=3, random_state=0).fit(X[:, :12], y)
    support = selector.get_support().reshape(4, 3)
    assert support.any()
    assert (support == support[:, :1]).all()


def test_blocks_by_size_group_and_band():
    names = list("abcde")
    assert apcc().column_blocks(names) is None
    assert apcc(blocks=2).for_columns(names, [1, 2, 3]).blocks == ["block1", "block2", "block2"]
    assert apcc(blocks={"a": ["b", 3]}).column_blocks(names) == ["a alone", "a", "c", "a", "e"]
    X, y = np.random.default_rng(0).normal(size=(20, 16)), np.arange(20) % 2
    extractor = make("extractor", "wavelet_packets", wavelet="haar", level=2).fit(X)
    names = extractor.get_feature_names_out().tolist()
    assert apcc(blocks="bands").column_blocks([*names, "rr"]) == [*extractor.bands_, "rr"]
    model = apcc(blocks="bands").fit(pd.DataFrame(extractor.transform(X), columns=names), y)
    assert sum(map(len, model.stacks_)) == len(set(extractor.bands_))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blocks": "bands"}, "wavelet"),
        ({"blocks": {"g": ["x9"]}}, "'x9'"),
        ({"blocks": {"g": [0], "h": ["x0"]}}, "keep it in one"),
        ({"blocks": ["g"]}, "1 labels for 2 columns"),
        ({"classifiers": []}, "empty"),
        ({"classifiers": [{"name": "fda", "smoothing": 0}]}, "smoothing"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        apcc(**options).fit(np.eye(2), [0, 1])


@pytest.mark.parametrize("cut", [np.s_[:, :1], np.s_[:, :, :1], np.s_[..., :3]], ids=["blocks", "pairs", "knots"])
def test_stored_ratings_that_are_too_short_never_reach_the_kernel(cut):
    X, y = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30) % 3
    model = make("classifier", "apcc").fit(X, y)
    model.panels_[0]["ratings"] = model.panels_[0]["ratings"][cut]
    with pytest.raises(InputError, match="do not match"):
        model.predict(X)
