"""Every built-in passes the contract checks, and each check fails on a component that breaks its contract."""

import random
import threading
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from evosift import NewRows, hookimpl, make, register, registered, testing, unregister
from evosift.genetic import Ratings
from evosift.plugins.registry import registry
from evosift.scoring import HeldOut, Subsets
from evosift.study.progress_bar import Progress


def built_in(kind):
    return [component.name for component in registry().components(kind) if component.package == "evosift"]


@pytest.fixture
def source(tmp_path, request):
    """Return the options of a built-in dataset, and a file of new rows for it."""
    rng = np.random.default_rng(0)

    def pictures(side):
        for number in range(6):
            (folder := tmp_path / "pictures" / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(256, size=(side, side), dtype=np.uint8)).save(folder / f"{number}.png")
        return tmp_path / "pictures"

    def written(table):
        table.to_csv(tmp_path / "rows.csv", index=False)
        return tmp_path / "rows.csv"

    def of(name):
        if name in ("orl", "mitbih"):
            path = request.getfixturevalue("real_data") / {"orl": "orl", "mitbih": "mitdb"}[name]
            if name == "mitbih":
                for file in path.glob("10[01].*"):
                    (tmp_path / file.name).symlink_to(file)
                path = tmp_path
            return {"path": path}, path
        if name in ("images", "digits"):
            path = pictures(8)
            return {"path": path} if name == "images" else {}, path
        if name in ("table", "signals"):
            table = pd.DataFrame(rng.normal(size=(30, 8))).add_prefix("t").assign(label=["a", "b"] * 15)
            path = written(table.assign(site=["north", "south", "west"] * 10) if name == "table" else table)
            return {"path": path, "target": "label"}, path
        if name == "recordings":
            log = pd.DataFrame(rng.normal(size=(240, 2)), columns=["x", "y"])
            return {"path": (path := written(log.assign(label=np.repeat(["a", "b"] * 3, 40))))}, path
        options = {"weak_features": {"n_rows": 100, "n_blocks": 3}, "shapes": {"n_rows": 20}}.get(name, {})
        data = make("dataset", name, **options)
        return options, written(pd.DataFrame(data.X[:5], columns=data.feature_names))

    return of


@pytest.mark.parametrize("name", built_in("dataset"))
def test_built_in_datasets_and_readers(name, source):
    options, new = source(name)
    testing.check_reader(name, testing.check_dataset(name, **options), path=new)


@pytest.mark.parametrize("name", built_in("extractor"))
def test_built_in_extractors(name):
    testing.check_extractor(name)


@pytest.mark.parametrize("name", built_in("classifier"))
def test_built_in_classifiers(name):
    # scikit-learn lists these as known failures of its own SVC.
    weights = [f"check_sample_weight_equivalence_on_{layout}_data" for layout in ("dense", "sparse")]
    options = {"sklearn": {"estimator": "sklearn.naive_bayes.GaussianNB"}, "svm": {"expected_failures": weights}}
    # These choose their settings on folds of the rows, where a row's copies would test what it has trained.
    options |= {name: {"expected_failures": weights} for name in ("auto", "logistic", "kernel", "boosting")}
    testing.check_classifier(name, **options.get(name, {}))


@pytest.mark.parametrize(
    "estimator",
    [*sorted(set(built_in("classifier")) - {"svm", "sklearn"}), KNeighborsRegressor(), GaussianNB()],
    ids=str,
)
def test_built_in_evaluators(estimator):
    testing.check_evaluator(estimator)


@pytest.mark.parametrize("name", built_in("fitness"))
def test_built_in_fitness(name):
    testing.check_fitness(name)


@pytest.mark.parametrize("name", built_in("search"))
def test_built_in_searches(name):
    testing.check_search(name)


def test_the_progress_bar_is_a_sound_observer():
    testing.check_observer(Progress())


@pytest.fixture
def breach():
    """Return the message with which a check refuses what `build` returns."""

    def check(kind, build, *arguments, summary="Faulty."):
        factory = (lambda layout, /: build()) if kind == "reader" else (lambda: build())
        factory.__doc__ = summary
        register(kind, "faulty", factory)
        try:
            with pytest.raises(testing.ContractError, match=f"The {kind} 'faulty' breaks") as caught:
                getattr(testing, f"check_{kind}")("faulty", *arguments)
        finally:
            unregister(kind, "faulty")
        return str(caught.value)

    return check


def subclass(base, **members):
    return type("Faulty", (base,), {"__module__": __name__, **members})


DATA = make("dataset", "breast_cancer")
ODD = np.arange(569) % 2 == 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: (DATA.X, DATA.y), "not an evosift.Dataset"),
        (lambda: replace(DATA, X=np.random.default_rng().normal(size=DATA.X.shape)), "different rows"),
        (lambda: replace(DATA, X=DATA.X + np.inf), "infinity"),
        (lambda: replace(DATA, X=DATA.X.astype(str)), "other than numbers"),
        (lambda: replace(DATA, y=np.where(ODD, 1, np.nan)), "missing values"),
        (lambda: replace(DATA, scoring="acuracy"), "no scorer"),
        (lambda: replace(DATA, sample_shape=(5, 5)), "25 columns"),
        (lambda: replace(DATA, test_mask=ODD, groups=np.arange(569) // 2), "both sides"),
        (lambda: replace(DATA, reading={"rate": np.int64(3)}), "JSON"),
    ],
)
def test_faulty_datasets(breach, build, message):
    assert message in breach("dataset", build)


def test_a_factory_needs_a_summary(breach):
    assert "no docstring" in breach("dataset", lambda: DATA, summary=None)


@pytest.mark.parametrize(
    ("rows", "message"),
    [(DATA.X, "not evosift.NewRows"), (NewRows(DATA.X[:, 1:], ODD), "shape"), (NewRows(DATA.X, ODD[1:]), "ids")],
)
def test_faulty_readers(breach, rows, message):
    assert message in breach("reader", lambda: rows, DATA)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"transform": lambda self, X: X - X.mean(axis=0)}, "depends on the other rows"),
        ({"transform": lambda self, X: np.multiply(X, 2, out=X)}, "changes the rows"),
        ({"transform": lambda self, X: X + np.random.default_rng().normal()}, "two fits"),
        ({"get_feature_names_out": lambda self: ["a"] * 8}, "distinct name"),
        ({"features_are_fixed_": True}, "another meaning"),
        ({"atoms": lambda self, indices: np.ones(8)}, "atoms"),
        ({"eigenvalues_": [1, 2]}, "do not fall"),
        ({"transform": lambda self, X: np.asarray(X)}, "scikit-learn's check_"),
    ],
)
def test_faulty_extractors(breach, members, message):
    assert message in breach("extractor", subclass(StandardScaler, **members))


def keeping_a_function(self, X, y):
    self.rule_ = lambda rows: rows
    return GaussianNB.fit(self, X, y)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"predict": lambda self, X: self.predict_proba(X).argmax(axis=1)}, "not those of y"),
        ({"fit": keeping_a_function}, "cannot be saved"),
        ({"fit": lambda self, X, y: (random.random(), GaussianNB.fit(self, X, y))[1]}, "global random generator"),
        ({"fit": lambda self, X, y: (X[:, 1], GaussianNB.fit(self, X, y))[1]}, "IndexError"),
        ({"as_regressor": lambda self: self}, "as_regressor"),
        ({"column_blocks": lambda self, names: ["a"]}, "column_blocks"),
        ({"for_columns": lambda self, names, columns: self}, "for_columns"),
        ({"plot": lambda self, ax, X, y: None}, "draws nothing"),
        ({"predict_proba": lambda self, X: 2 * GaussianNB.predict_proba(self, X)}, "scikit-learn's check_"),
    ],
)
def test_faulty_classifiers(breach, members, message):
    assert message in breach("classifier", subclass(GaussianNB, **members))


def test_a_classifier_must_say_that_it_is_one(breach):
    assert "ClassifierMixin" in breach("classifier", BaseEstimator)
    assert "ClassifierMixin" not in breach("classifier", type("Empty", (ClassifierMixin, BaseEstimator), {}))


class Spoiled:
    """Offers the evaluator of nn with its data or its answers changed."""

    def __init__(self, answer=lambda held, subsets: held, data=lambda data: data):
        self.answer, self.data = answer, data

    @hookimpl
    def evosift_evaluator(self, estimator, data):
        from evosift_plugins.classifiers.neighbors import evosift_evaluator

        sound = evosift_evaluator(estimator, self.data(data))
        return lambda subsets, **wishes: self.answer(sound(subsets, **wishes), subsets)


def training_on_all_other_rows(data):
    return replace(data, splits=[replace(split, given_train=None) for split in data.splits])


def with_shared_scratch(held, subsets, scratch={}):  # noqa: B006
    scratch["answer"] = held
    time.sleep(0.05 * (threading.current_thread() is not threading.main_thread()))
    return scratch["answer"]


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (Spoiled(lambda held, _: held.predictions), "not a HeldOut"),
        (Spoiled(lambda held, _: replace(held, predictions=held.predictions[:, ::-1])), "predictions differ"),
        (Spoiled(data=training_on_all_other_rows), "splits that overlap"),
        (Spoiled(lambda held, _: HeldOut(held.predictions)), "no probabilities"),
        (Spoiled(lambda held, _: replace(held, shares=held.predictions * 0.5)), "shares are not"),
        (Spoiled(lambda held, _: replace(held, margins=held.predictions * np.nan)), "margins are not"),
        (Spoiled(lambda held, batch: replace(held, margins=held.predictions + len(batch))), "in another batch"),
        (Spoiled(with_shared_scratch), "threads"),
    ],
)
def test_faulty_evaluators(plugin, message):
    with registered(plugin), pytest.raises(testing.ContractError, match=message):
        testing.check_evaluator("nn")


def test_a_missing_evaluator_is_no_pass():
    with pytest.raises(testing.ContractError, match="no plugin offers one"):
        testing.check_evaluator(DecisionTreeClassifier())


def rating(values):
    def prepare(self, problem):
        def objective(subsets):
            scores = values(problem, subsets, problem.validator(problem.columns(subsets)).mean)
            return Ratings(scores, scores)

        return objective

    return subclass(object, prepare=prepare)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (lambda problem, subsets, scores: list(scores), "not arrays"),
        (lambda problem, subsets, scores: scores * np.nan, "not finite"),
        (lambda problem, subsets, scores: scores / scores.max(), "depends on its batch"),
        (lambda problem, subsets, scores: 1 - scores, "higher must be better"),
        (lambda problem, subsets, scores: problem.validator(Subsets.of(subsets)).mean, "units for columns"),
    ],
)
def test_faulty_fitness(breach, values, message):
    assert message in breach("fitness", rating(values))


def drawing(draw, reason="done", **members):
    def run(self, context):
        for _ in range(20):
            yield [[draw(self, context.space.n_units)]]
        return reason

    return subclass(object, run=run, **members)


def counting(self, n):
    self.turn = getattr(self, "turn", 0) + 1
    return self.turn % n


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (subclass(object, run=lambda self, context: [[0]]), "not a generator"),
        (drawing(lambda self, n: int(np.random.default_rng().integers(n))), "one seed gives two runs"),
        (drawing(counting), "keep no state"),
        (drawing(lambda self, n: n), "units run from"),
        (drawing(lambda self, n: 0, reason=3), "reason for stopping"),
        (drawing(lambda self, n: 0, planned_evaluations=lambda self, space: 0.5), "planned_evaluations"),
    ],
)
def test_faulty_searches(breach, search, message):
    assert message in breach("search", search)


def observer(**hooks):
    return subclass(object, **{name: hookimpl(hook) for name, hook in hooks.items()})()


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (observer(evosift_search_finish=lambda self: None), "Did you mean 'evosift_search_finished'"),
        (observer(evosift_search_progress=lambda self, generation: None), "generation"),
        (observer(evosift_study_progress=lambda self, done, total: total / done), "ZeroDivisionError"),
        (observer(evosift_search_finished=lambda self, outcome: outcome.individuals.__delitem__(slice(-1))), "result"),
        (observer(evosift_datasets=lambda self: {}), "none of the hooks"),
    ],
)
def test_faulty_observers(plugin, message):
    with pytest.raises(testing.ContractError, match=message):
        testing.check_observer(plugin)
