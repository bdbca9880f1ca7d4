"""Data whose truth is chance must score chance, under any heading; and independent rows must be left alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cli.driving import evosift, findings
from evosift import Dataset, EvolutionarySelector, compare, evaluate, find_clock, pipeline_for
from evosift.study.outer_folds import Design

NEAREST = KNeighborsClassifier(1)


def selector(**options):
    return EvolutionarySelector("nn", **{"max_evaluations": 40, "random_state": 0} | options)


def subjects(n_subjects=30, each=8, share=0.9, seed=0):
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(n_subjects), each)
    X = np.sqrt(share) * rng.normal(size=(n_subjects, 6))[who] + np.sqrt(1 - share) * rng.normal(size=(len(who), 6))
    return pd.DataFrame(X).add_prefix("f"), rng.permutation(np.arange(n_subjects) % 2)[who], who


def walks(n_rows=300, seed=0):
    steps = np.random.default_rng(seed).normal(size=(n_rows, 5)).cumsum(axis=0)
    return pd.DataFrame(steps[:, 1:]).add_prefix("f"), steps[:, 0]


def shuffled(*parts):
    order = np.random.default_rng(1).permutation(len(parts[0]))
    return [part.iloc[order].reset_index(drop=True) if hasattr(part, "iloc") else part[order] for part in parts]


def design(X, y, groups=None, cv=None):
    return Design.of(Ridge() if y.dtype.kind == "f" else NEAREST, X, y, groups, cv, None, 0)


@pytest.mark.parametrize(
    "mark",
    [
        lambda who: who * 7 % 31,
        lambda who: [f"voice {n}" for n in who],
        lambda who: [f"take_{n}_{row}.wav" for row, n in enumerate(who)],
    ],
    ids=["number", "word", "start of a name"],
)
def test_a_column_that_marks_clusters_becomes_the_groups_and_is_not_selected(mark):
    X, y, who = shuffled(*subjects())
    table = X.assign(zzz=mark(who))
    texts = () if table.zzz.dtype.kind == "i" else ("zzz",)
    data = Dataset(X=table.astype(dict.fromkeys(texts, object)), y=y, feature_names=tuple(table), text_columns=texts)
    result = evaluate(pipeline_for(data, selector()), data, refit=True)
    assert pd.crosstab(result.groups, who).gt(0).sum().eq(1).all()
    assert result.estimate.low < 0.5
    assert result.final.selection.space.names == list(X)
    assert evaluate(pipeline_for(data, selector()), data, independent=True, baselines=False).estimate.score > 0.9


def test_subjects_in_order_with_no_column_are_held_out_in_stretches():
    X, y, _ = subjects()
    assert evaluate(NEAREST, X, y).estimate.low < 0.5 < 0.95 < evaluate(NEAREST, X, y, independent=True).estimate.score


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "index", "clock"])
def test_a_shuffled_series_is_put_back_in_order(form):
    X, y = walks()
    dates = pd.date_range("2021-01-01", periods=300)
    times = np.arange(300) / 2 if form == "clock" else dates.to_numpy() if form == "index" else dates.strftime(form)
    X, y, times, position = shuffled(X, y, np.asarray(times), np.arange(300))
    data = Dataset(X=X, y=y, feature_names=tuple(X), task="regression", clues={"q": times})
    found = design(X.set_axis(times), y) if form == "index" else design(data, y)
    assert np.count_nonzero(np.diff(found.groups[np.argsort(position)])) == found.groups.max() >= 4


@given(st.integers(1, 24), st.sampled_from([1, 3]), st.booleans(), st.booleans())
@settings(max_examples=20)
def test_overlapping_windows_never_lie_on_both_sides(hop, n_channels, by_channel, in_order):
    samples = np.random.default_rng(hop).normal(size=(200 * hop + 32, n_channels))
    windows = sliding_window_view(samples, 32, axis=0)[::hop][:200]
    X = (windows if by_channel else windows.transpose(0, 2, 1)).reshape(200, -1)
    y, starts = np.arange(200) // 10 % 2, np.arange(200) * hop
    X, y, starts = (X, y, starts) if in_order else shuffled(X, y, starts)
    for split in [*design(X, y).splits, *selector().pose(X, y).splits]:
        assert np.abs(starts[split.train, None] - starts[split.test]).min() >= 32


@pytest.mark.parametrize("levels", [2, 1000])
def test_an_oversampled_class_scores_chance_in_the_library(levels):
    rng = np.random.default_rng(0)
    X = rng.integers(levels, size=(220, 10))[np.r_[:200, 200 + rng.integers(20, size=200)]]
    X, y = shuffled(X, np.arange(400) // 200)
    assert evaluate(NEAREST, X, y).estimate.low < 0.5 < 0.85 < evaluate(NEAREST, X, y, independent=True).estimate.score


def test_the_selectors_own_folds_keep_subjects_together():
    X, y, who = shuffled(*subjects())
    careful, trusting = (selector(independent=flag).fit(X.assign(zzz=who), y) for flag in (False, True))
    assert careful.search_score_ < 0.85 < 0.95 < trusting.search_score_
    assert "'zzz'" in careful.notes_[0]


@pytest.mark.parametrize("steps", [np.ones(120), np.random.default_rng(0).integers(1, 20, 120)], ids=["even", "uneven"])
def test_a_clock_is_selected_only_if_kept(steps):
    X, y = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3))).add_prefix("f"), np.arange(120) // 60
    X = X.assign(zzz=np.cumsum(steps))
    assert "x3" not in make_pipeline(StandardScaler(), selector()).fit(X, y)[-1].selected_.names
    assert selector(keep=["zzz"]).fit(X, y).selected_.names == ("zzz",)
    result = evaluate(make_pipeline(StandardScaler(), selector()), X, y)
    assert max(result.estimate.score, result.baselines["all_features"].score) < 0.75
    doubts = [("selector.keep=[zzz]", True)] if np.ptp(steps) else []
    assert [(other.option, other.score > 0.9) for other in result.alternatives] == doubts


@pytest.mark.parametrize("draw", ["normal", "exponential", "lognormal"])
def test_a_sorted_measurement_is_no_clock(draw):
    values = [np.sort(getattr(np.random.default_rng(seed), draw)(size=300)) for seed in range(20)]
    assert not any(map(find_clock, values))


def test_the_other_figure_is_what_its_option_gives():
    X, y, who = shuffled(*subjects(share=0.35))
    result = evaluate(selector(), X.assign(zzz=who), y, baselines=False)
    (other,) = result.alternatives
    assert other.option == "independent=true"
    assert other.score == evaluate(selector(), X.assign(zzz=who), y, baselines=False, independent=True).estimate.score
    assert "'zzz'" in result.cautions[0]


@pytest.mark.parametrize("kind", ["typo", "one-hot", "score", "cause"])
def test_columns_that_give_the_target_away_are_named_with_the_score_without_them(kind):
    rng = np.random.default_rng(0)
    material = rng.integers(12, size=360)
    y, X = material % 3, pd.DataFrame(rng.normal(size=(360, 3))).add_prefix("f")
    added = {
        "typo": {"a": np.r_[(y[0] + 1) % 3, y[1:]]},
        "one-hot": {name: (y == code) * 1 for code, name in enumerate("abc")},
        "score": {"a": y + rng.uniform(0, 0.99, 360)},
        "cause": {"a": [f"stuff{n}" for n in material]},
    }[kind]
    table = X.assign(**added).astype({"a": object} if kind == "cause" else {})
    data = Dataset(X=table, y=y, feature_names=tuple(table), text_columns=("a",) * (kind == "cause"))
    result = evaluate(pipeline_for(data, selector()), data, baselines=False)
    (other,) = result.alternatives
    assert other.low < 1 / 3 < 0.95 < result.estimate.score
    assert other.title == f"without {', '.join(map(repr, added))}"


def test_the_users_own_splits_and_groups_stand_with_a_caution():
    X, y = walks()
    folds = KFold(5, shuffle=True, random_state=0)
    leaky = evaluate(KNeighborsRegressor(), X, y, cv=folds)
    np.testing.assert_allclose(leaky.predictions, cross_val_predict(KNeighborsRegressor(), X, y, cv=folds))
    assert "the given splits" in leaky.cautions[0]
    assert not evaluate(KNeighborsRegressor(), X, y, cv=TimeSeriesSplit()).cautions
    by_turns = compare({"a": Ridge(), "b": KNeighborsRegressor()}, X, y, np.arange(300) % 30)
    assert "the given groups" in by_turns.cautions[0]
    assert (by_turns.evaluations["a"].folds[:30] == by_turns.evaluations["a"].folds[30:60]).all()


@given(st.integers(0, 1000), st.sampled_from([[], ["y"], ["f0"], ["y", "f1"]]), st.booleans())
def test_independent_rows_keep_their_folds_however_they_are_sorted(seed, keys, regression):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(200, 2)) @ rng.normal(size=(2, 6)) + 0.5 * rng.normal(size=(200, 6)))
    X = X.add_prefix("f").assign(count=lambda table: (4 * table.f2).round())
    value = X.f0 + X.f1 + rng.normal(size=200)
    table = X.assign(y=value if regression else (value > 0) * 1).sort_values(keys)
    found = design(table.drop(columns="y"), table.y.to_numpy())
    assert (found.groups, found.left_out) == (None, ())


def test_a_series_is_tested_forward_from_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = walks()
    X, y, day = shuffled(X, y, np.arange(300) // 2)
    X.assign(when=pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"), target=y).to_csv("rows.csv", index=False)
    ended = evosift("dataset=table", "dataset.path=rows.csv", "cv=forward", "n_jobs=1", "hydra.run.dir=out")
    assert ended.status == 0, ended.err
    rows = pd.read_csv("out/predictions.csv")
    assert (rows.fold == day[rows.row - 1] // 25).all()
    assert (len(rows), findings("out")["n_folds"]) == (250, 5)
