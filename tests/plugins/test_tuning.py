from dataclasses import replace

import numpy as np
import pytest
from deap import benchmarks
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score

from evosift import Dataset, EvolutionarySelector, InputError, make, pipeline_for, tune
from evosift.genetic import Budget, run_search
from evosift.study import pose
from evosift_plugins.tuning import model, tuner
from evosift_plugins.tuning.functions import FUNCTIONS, decode
from evosift_plugins.tuning.model import LEVELS
from evosift_plugins.tuning.runs import RunConditions, RunRecord, Setting

SMALL = {"samples": 16, "repeats": 5, "evaluations": 100, "random_state": 0}
CODES = np.argwhere(np.ones((16, 16, 16)))


def planted(n_rows=90):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 24))
    return Dataset(X=X, y=X[:, :3].sum(axis=1) > 0, feature_names=tuple(f"c{i}" for i in range(24)))


@pytest.fixture(scope="module")
def tuning():
    return tune("F1", **SMALL)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("F1", benchmarks.sphere),
        ("F2", benchmarks.rosenbrock),
        ("F4", lambda x: [sum(i * value**4 for i, value in enumerate(x, 1))]),
        ("F6", benchmarks.schwefel),
        ("F7", benchmarks.rastrigin),
        ("F8", benchmarks.griewank),
    ],
)
def test_functions_equal_independent_versions(name, reference):
    function = FUNCTIONS[name]
    points = np.random.default_rng(0).uniform(-function.limit, function.limit, (20, function.n_variables))
    assert function.formula(points) == pytest.approx([reference(point)[0] for point in points])


def test_step_and_foxholes_have_their_known_values():
    assert FUNCTIONS["F3"].formula(np.array([[-5.1] * 5, [0.5] * 5, [5.1] * 5])).tolist() == [0, 30, 55]
    holes = FUNCTIONS["F5"].formula(np.array([[-32.0, -32], [-16, -32], [65, 65]]))
    assert holes == pytest.approx([0.998, 1.992, 500], rel=1e-3)


@given(st.lists(st.text("01", min_size=15, max_size=15), min_size=1, max_size=4))
def test_strings_are_read_as_binary_numbers(texts):
    strings = [tuple(i for i, bit in enumerate(text) if bit == "1") for text in texts]
    assert decode(strings, 3, 5).tolist() == [[int(text[i : i + 5], 2) for i in (0, 5, 10)] for text in texts]


def test_the_ga_sees_the_noise_of_f4_and_the_target_does_not():
    ratings = FUNCTIONS["F4"].objective(np.random.default_rng(0))([()] * 2000)
    assert ratings.scores == pytest.approx(np.full(2000, 465 * 1.28**4))
    assert ratings.objectives[:, 0].std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("target", [0.0, 0.3, 2.0, 100.0])
def test_a_run_counts_evaluations_up_to_the_first_at_the_target(target):
    function, setting, values = FUNCTIONS["F1"], Setting(20, 0.03, 0.8), []
    conditions = RunConditions(function, 290, target, {})
    rng, noise = np.random.default_rng(7).spawn(2)

    def logged(strings):
        ratings = function.objective(noise)(strings)
        values.extend(ratings.scores)
        return ratings

    run_search(make("search", "sga", **conditions.sga_options(setting)), logged, function.space, Budget(290), rng)
    first = next((count for count, value in enumerate(values, 1) if value <= target), None)
    expected = RunRecord(setting, 7, bool(first), first or 290, min(values[:first]), 1 - first / 290 if first else 0)
    assert list(conditions.run_all([(setting, 7)], 1)) == [expected]


def test_a_population_of_copies_has_not_converged():
    (record,) = RunConditions(FUNCTIONS["F7"], 500, 1.0, {}).run_all([(Setting(10, 0.0, 0.25), 0)], 1)
    assert record.evaluations < 100
    assert (record.converged, record.speed) == (False, 0)


def test_the_code_covers_the_ranges_of_the_thesis():
    assert model.setting_of(CODES[0]) == Setting(10, 1, 0.25)
    assert model.setting_of(CODES[-1]) == Setting(160, 2**-15, 1)
    codes = model.sample_codes(48, np.random.default_rng(0))
    assert all(np.bincount(column).tolist() == [3] * 16 for column in codes.T)


def test_the_rbf_model_finds_an_inner_peak_and_the_linear_one_a_corner():
    rng = np.random.default_rng(0)
    codes = model.sample_codes(96, rng)
    speeds = np.exp(-(((codes - [5, 9, 8]) / [9, 4, 9]) ** 2).sum(axis=1)) + rng.normal(0, 0.02, 96)
    surface = model.fit_surface(codes, speeds, "rbf")
    found = model.search_surface(surface, rng)
    assert surface[tuple(found)] == surface.max()
    assert np.abs(found - [5, 9, 8]).max() <= 1
    assert set(model.search_surface(model.fit_surface(codes, speeds, "linear"), rng)) <= {0, 15}
    assert r2_score(speeds, model.predict_held_out(codes, speeds, "rbf")) > 0.8


def test_repeats_of_a_setting_do_not_flatter_the_fit():
    rng = np.random.default_rng(0)
    codes, noise = np.repeat(model.sample_codes(24, rng), 4, axis=0), np.repeat(rng.random(24), 4)
    assert r2_score(noise, model.predict_held_out(codes, noise, "rbf")) < 0.1


def test_the_winner_is_the_models_peak_and_is_confirmed_on_fresh_seeds(tuning):
    assert list(tuning.contenders) == ["tuned", "De Jong", "Grefenstette", "Schaffer"]
    winner = tuning.contenders["tuned"].setting
    code = tuple(values.index(getattr(winner, name)) for name, values in LEVELS.items())
    assert tuning.surface[code] == tuning.surface[:, 3:].max()  # Of the mutation rates under 0.25.
    confirming = [record for contender in tuning.contenders.values() for record in contender.trials]
    confirming += tuning.chance.trials
    assert len({record.seed for record in tuning.pilots + tuning.samples + confirming}) == 20 + 16 + 5 * 5
    assert tuning.target == min(np.median([t.best for t in runs]) for runs in (tuning.pilots[:15], tuning.pilots[15:]))
    assert all(record.converged == (record.best <= tuning.target) for record in tuning.samples + confirming)


def test_verdicts_count_a_miss_as_the_whole_budget_and_admit_defeat():
    def runs(costs, converged=True):
        return [RunRecord(Setting(10, 0.1, 0.5), 0, converged, cost, 0, 0) for cost in costs]

    records = {
        "tuned": runs(range(50, 70)),
        "De Jong": runs(range(1, 21), converged=False),
        "Grefenstette": runs(range(20, 40)),
        "Schaffer": runs(range(51, 71)),
    }
    contenders = tuner._compared(records, budget=100)
    assert [c.tuned_is for c in contenders.values()] == [None, "faster", "slower", "not clearly different"]
    assert contenders["De Jong"].mean_evaluations == 100
    assert tuner._cautions(contenders, 0.9, "rbf") == [
        "On fresh seeds the tuned setting was slower than Grefenstette's.",
        "On fresh seeds the tuned setting did not beat Schaffer's.",
    ]
    contenders["tuned"] = replace(contenders["tuned"], setting=Setting(10, 0.5, 0.5))
    assert "nearly a random search" in tuner._cautions(contenders, 0.9, "rbf")[-1]


def test_a_selection_ignores_test_rows_and_the_number_of_jobs():
    data = replace(planted(), test_mask=np.arange(90) >= 60)
    spoiled = replace(data, X=np.where(data.test_mask[:, None], 1e6, data.X), y=data.y ^ data.test_mask)
    pipeline = pipeline_for(data, EvolutionarySelector("nn", cv=3))
    first, second = tune(pipeline, data, **SMALL, n_jobs=1), tune(pipeline, spoiled, **SMALL, n_jobs=2)
    assert (first.samples, first.contenders) == (second.samples, second.contenders)
    assert np.array_equal(first.surface, second.surface)
    assert "60 training rows" in first.notes[0]
    assert "not an accuracy" in first.notes[1]


def test_a_selection_keeps_the_selectors_groups_constraints_and_row_limit():
    data, groups = planted(), np.arange(90) // 5
    selector = EvolutionarySelector(cv=3, max_features=4, include=[2], max_rows=60)
    problem = pose(selector, data.X, data.y, groups, seed=0).problem
    assert (problem.space.max_size, problem.space.required, len(problem.y)) == (4, (2,), 60)
    kept = groups[np.isin(data.X[:, 0], problem.X[:, 0])]
    assert not any(set(kept[split.train]) & set(kept[split.test]) for split in problem.splits)


def test_a_problem_that_every_setting_solves_at_once_has_no_winner():
    data = planted()
    found = tune(EvolutionarySelector(fitness="dependence"), data.X[:, :1], data.y, **SMALL, kernel="linear")
    assert [c.tuned_is for c in found.contenders.values()][1:] == ["not clearly different"] * 3
    assert (found.beat_chance, found.recommended, found.search_options) == ([], None, {})


def test_where_most_features_help_a_random_search_neither_sets_an_easy_target_nor_wins():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.normal(size=(400, 64)) + 0.4 * y[:, None]
    selector = EvolutionarySelector(fitness=make("fitness", "dependence", price=0.002))
    found = tune(selector, X, y, samples=32, repeats=10, evaluations=300, random_state=0)
    classic, random = ([t.best for t in found.pilots if (t.setting == tuner.CHANCE) == side] for side in (False, True))
    assert np.median(classic) < min(random)  # The classics alone would set a target that chance always reaches.
    assert found.target == np.median(random)
    assert all(contender.setting.mutation_rate < 0.25 for contender in found.contenders.values())
    assert all(record.setting.mutation_rate < 0.25 for record in found.samples[16:])
    assert found.recommended in (found.beat_chance or [None])


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["F9"], {}, "Unknown test function 'F9'"),
        (["F1", np.eye(3)], {}, "takes no data"),
        (["F1"], {"samples": 3}, "samples=3"),
        (["F1"], {"target": -1}, "out of reach"),
        (["F1"], {"target": np.nan}, "finite"),
        (["F7"], SMALL | {"target": 0.5}, "None of 8 runs reached"),
        (["F1"], {"search_options": {"population": 5}}, "sets the search's population itself"),
        (["F1"], {"search_options": {"selektion": "rank"}}, "Did you mean 'selection'"),
        ([EvolutionarySelector()], {}, "data is missing"),
        ([LogisticRegression(), planted()], {}, "no search to tune"),
        ([EvolutionarySelector("svm"), planted()], {}, "no fast path"),
        ([EvolutionarySelector(), planted()], {}, "use classifier=nn"),
    ],
)
def test_bad_input_is_refused(arguments, options, message):
    with pytest.raises(InputError, match=message):
        tune(*arguments, **options)
