from dataclasses import make_dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.metrics import accuracy_score, fbeta_score, make_scorer
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

from evosift import EvolutionarySelector, InputError, evaluate, hookimpl, registered
from evosift.execution.checkpoint import Checkpoint
from evosift.execution.digests import digest
from evosift.execution.files import replace_whole
from evosift.scoring import Validator

X, y = make_classification(80, 20, random_state=0)


class Breaker:
    """Raises once a search has scored so many subsets."""

    def __init__(self, evaluations, error=KeyboardInterrupt):
        self.limit, self.error, self.reached = evaluations, error, 0

    @hookimpl
    def evosift_search_progress(self, step):
        self.reached = step.evaluations
        if step.evaluations >= self.limit:
            raise self.error


def broken_off(selector, evaluations, error=KeyboardInterrupt):
    with registered(breaker := Breaker(evaluations, error)), pytest.raises(error):
        clone(selector).fit(X, y)
    return breaker.reached


@settings(max_examples=12)
@given(
    search=st.sampled_from(["sparse", "sga", "random", "sequential"]),
    stop=st.integers(1, 30),
    seed=st.sampled_from([0, None]),
    estimator=st.just("nn"),
)
@example(search="sparse", stop=2, seed=None, estimator="auto")
def test_a_fit_goes_on_as_if_unbroken_and_scores_nothing_twice(tmp_path_factory, search, stop, seed, estimator):
    selector = EvolutionarySelector(estimator, search=search, max_evaluations=90, random_state=seed)
    selector.set_params(checkpoint=tmp_path_factory.mktemp("kept"))
    reached, scored, score = broken_off(selector, stop), [], Validator.__call__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            Validator, "__call__", lambda self, batch, **k: scored.append(len(batch)) or score(self, batch, **k)
        )
        selector.set_params(n_jobs=2).fit(X, y)
        resumed = sum(scored)
        unbroken = clone(selector).set_params(checkpoint=None, random_state=selector.seed_).fit(X, y)
    assert (selector.front_, selector.history_) == (unbroken.front_, unbroken.history_)
    assert resumed == sum(scored) - resumed - reached


@pytest.fixture
def selector(tmp_path):
    return EvolutionarySelector("nn", max_evaluations=40, random_state=0, checkpoint=tmp_path / "kept")


def test_other_data_labels_groups_or_settings_are_refused(selector):
    broken_off(selector, 10)
    for data in ((X + 1e-9, y), (X, y[::-1]), (X, y, np.arange(80) // 2)):
        with pytest.raises(InputError, match="other data or labels"):
            selector.fit(*data)
    for change in ({"cv": 3}, {"random_state": 1}, {"estimator": "nfl"}, {"scoring": "f1"}):
        with pytest.raises(InputError, match="other settings"):
            clone(selector).set_params(**change).fit(X, y)


def test_bad_input_frees_the_folder_and_its_scores_are_not_used(selector):
    broken_off(selector, 20, InputError)
    selector.set_params(cv=3).fit(X, y)
    assert selector.front_ == clone(selector).set_params(checkpoint=None).fit(X, y).front_


def test_two_runs_that_open_one_empty_folder_do_not_mix(tmp_path):
    first, second = (Checkpoint(tmp_path, 0, data=data, settings=None) for data in (1, 2))
    first.save("fold", {"scores": np.ones(1)})
    assert second.load("fold") is None


def test_a_pickle_or_a_damaged_file_is_named_and_not_loaded(selector):
    expected = clone(selector).fit(X, y).front_
    (part,) = selector.checkpoint.rglob("scores-0.npz")
    for damage in (lambda: np.savez(part, units=np.array([print], object)), lambda: part.write_bytes(b"PK\x03\x04")):
        damage()
        with pytest.raises(InputError, match=r"scores-0\.npz is damaged"):
            selector.fit(X, y)
    part.unlink()
    assert selector.fit(X, y).front_ == expected


def weighted(weight):
    return lambda model, X, y: weight * model.score(X, y)


@pytest.mark.parametrize(
    "build",
    [
        weighted,
        lambda n: partial(fbeta_score, beta=n),
        lambda n: make_scorer(fbeta_score, beta=n),
        lambda n: lambda model, X, y, weight=n: weight,
        lambda n: KFold(n),
        lambda n: sparse.csr_array(np.eye(3) * n),
        lambda n: pd.DataFrame({f"column {n}": [1.0]}),
        lambda n: pd.DataFrame({"a": ["x", None], "b": [n, 1]}),
    ],
)
def test_a_digest_tells_settings_apart(build):
    assert digest(build(2)) == digest(build(2)) != digest(build(3))


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    replace_whole(tmp_path / "result", "earlier")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        replace_whole(tmp_path / "result", "later")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_an_option_that_a_later_release_adds_leaves_the_digest_alone():
    def release(*options):
        return make_dataclass("Search", [(name, int, default) for name, default in options])

    old, new = release(("depth", 1)), release(("depth", 1), ("width", 5))
    assert digest(old(depth=2)) == digest(new(depth=2)) != digest(new(depth=2, width=6))
    assert digest(old()) != digest(old(depth=2))


COSTS = {}


def cost_of_errors(truth, predicted, costs=COSTS):
    return -np.mean((truth != predicted) * np.where(truth == 1, costs["miss"], costs["alarm"]))


def by_a_global(model, X, y):
    return cost_of_errors(y, model.predict(X))


class Clinic:
    def score(self, model, X, y):
        return by_a_global(model, X, y)

    def split(self, X, y=None, groups=None):
        return KFold(2, shuffle=True, random_state=COSTS["miss"]).split(X)

    def get_n_splits(self, X=None, y=None, groups=None):
        return 2


class Biased(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.model_ = np.unique(y), GaussianNB().fit(X, y)
        return self

    def predict(self, X):
        return (self.model_.predict_proba(X)[:, 1] > 1 / (1 + COSTS["miss"])).astype(int)


def small(**options):
    return EvolutionarySelector(**{"estimator": GaussianNB(), "cv": 2, "max_evaluations": 8} | options, random_state=0)


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": by_a_global},
        {"scoring": (lambda costs: lambda model, X, y: cost_of_errors(y, model.predict(X), costs))(COSTS)},
        {"scoring": partial(by_a_global)},
        {"scoring": Clinic().score},
        {"scoring": make_scorer(lambda truth, predicted: cost_of_errors(truth, predicted))},
        {"estimator": Biased()},
        {"cv": Clinic()},
    ],
    ids=["global", "closure", "partial", "method", "make_scorer", "estimator", "splitter"],
)
def test_a_change_in_what_the_users_code_reads_gives_the_fresh_result(options, tmp_path):
    COSTS.update(miss=1, alarm=1)
    before = small(**options, checkpoint=tmp_path).fit(X, y).front_
    COSTS.update(miss=9)
    with pytest.warns(UserWarning, match="starts again"):
        after = small(**options, checkpoint=tmp_path).fit(X, y).front_
    assert after == small(**options).fit(X, y).front_ != before


def test_a_study_scores_its_held_out_rows_afresh_with_the_users_code(tmp_path):
    def estimate(**more):  # The search's scores do not change, so only the folds' own can tell.
        return evaluate(small(scoring="accuracy"), X, y, cv=2, scoring=by_a_global, baselines=False, **more).estimate

    COSTS.update(miss=1, alarm=1)
    before = estimate(checkpoint=tmp_path).score
    COSTS.update(miss=9)
    assert estimate(checkpoint=tmp_path).score == estimate().score != before


def test_a_log_that_still_holds_saves_most_of_the_work(tmp_path):
    calls = []

    def counted(model, X, y):
        calls.append(1)
        return accuracy_score(y, model.predict(X))

    selector = small(scoring=counted, max_evaluations=100, checkpoint=tmp_path)
    first, n_first = selector.fit(X, y).front_, len(calls)
    assert selector.fit(X, y).front_ == first
    assert 0 < len(calls) - n_first < n_first / 2


@pytest.mark.parametrize("content", ['{"epoch": 3}', "[]", "notes"])
def test_the_users_own_checkpoint_json_is_left_alone(content, tmp_path):
    (tmp_path / "checkpoint.json").write_text(content)
    with pytest.raises(InputError, match="not evosift's"):
        small(checkpoint=tmp_path).fit(X, y)
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]
