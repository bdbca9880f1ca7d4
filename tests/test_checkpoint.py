from dataclasses import make_dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import KFold

from evosift import EvolutionarySelector, InputError, hookimpl, registered
from evosift.checkpoint import Checkpoint, digest
from evosift.files import write_whole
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
)
def test_a_fit_goes_on_as_if_unbroken_and_scores_nothing_twice(tmp_path_factory, search, stop, seed):
    selector = EvolutionarySelector(search=search, max_evaluations=90, random_state=seed)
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
    return EvolutionarySelector(max_evaluations=40, random_state=0, checkpoint=tmp_path / "kept")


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

    write_whole(tmp_path / "result", "earlier")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space left"):
        write_whole(tmp_path / "result", "later")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_an_option_that_a_later_release_adds_leaves_the_digest_alone():
    def release(*options):
        return make_dataclass("Search", [(name, int, default) for name, default in options])

    old, new = release(("depth", 1)), release(("depth", 1), ("width", 5))
    assert digest(old(depth=2)) == digest(new(depth=2)) != digest(new(depth=2, width=6))
    assert digest(old()) != digest(old(depth=2))
