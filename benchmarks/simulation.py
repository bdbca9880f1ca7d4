"""Coverage of the 95% intervals and level of the paired test, on made-up data whose truth is known.

python benchmarks/simulation.py [--datasets 200] [--model default|filter] [--repeats 1]
"""

import argparse

import numpy as np
from joblib import Parallel, delayed
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from evosift import EvolutionarySelector, evaluate
from evosift.study.inference import paired_p_value

FIRST_SEED = 5000  # The multiples of the variance were chosen on seeds 0 to 199, with other models than the default.

# Rows, rows in a group, shift of the informative columns, share of the first class, scorer.
CASES = {
    "100 rows, no signal": (100, 1, 0.0, 0.5, "accuracy"),
    "100 rows": (100, 1, 1.0, 0.5, "accuracy"),
    "100 rows, easy": (100, 1, 2.2, 0.5, "accuracy"),
    "400 rows": (400, 1, 0.7, 0.5, "accuracy"),
    "600 rows, nearly perfect": (600, 1, 3.2, 0.5, "accuracy"),
    "200 rows, 10% rare, balanced": (200, 1, 1.2, 0.9, "balanced_accuracy"),
    "100 rows, 10% rare, balanced": (100, 1, 1.5, 0.9, "balanced_accuracy"),
    "400 rows, 5% rare, balanced": (400, 1, 1.0, 0.95, "balanced_accuracy"),
    "200 rows, 10% rare, F1": (200, 1, 1.2, 0.9, "f1"),
    "200 rows, 20% rare, ROC AUC": (200, 1, 1.2, 0.8, "roc_auc"),
    "100 rows, easy, ROC AUC": (100, 1, 2.2, 0.5, "roc_auc"),
    "20 groups of 15": (300, 15, 1.0, 0.5, "accuracy"),
    "20 groups of 15, one label each": (300, -15, 1.0, 0.5, "accuracy"),
    "20 groups of 15, 20% rare, balanced": (300, 15, 1.2, 0.8, "balanced_accuracy"),
    "150 rows, regression": (150, 1, 1.0, 0.0, "r2"),
    "20 groups of 15, regression": (300, 15, 1.0, 0.0, "neg_mean_squared_error"),
}


def columns(rng, y, groups, shift):
    """Return 20 columns, of which 0-2 and 10-12 are informative, alike. A group has an offset of its own."""
    X = rng.normal(size=(len(y), 20))
    if groups is not None:
        X = 0.7 * X + 0.7 * rng.normal(size=(groups[-1] + 1, 20))[groups]
    X[:, [0, 1, 2, 10, 11, 12]] += shift * y[:, None]
    return X


def labels(rng, n_rows, group_size, common):
    """Return the target and the groups. A negative group size gives each group one label."""
    groups = np.arange(n_rows) // abs(group_size)
    y = rng.normal(size=n_rows) if common == 0 else (rng.random(n_rows) > common) * 1
    return groups % 2 if group_size < 0 else y, groups if abs(group_size) > 1 else None


def model_for(name, scoring, regression, seed):
    if name == "default":
        return EvolutionarySelector(scoring=scoring, random_state=seed)
    if regression:
        return make_pipeline(SelectKBest(f_regression, k=3), KNeighborsRegressor())
    return make_pipeline(SelectKBest(f_classif, k=3), KNeighborsClassifier())


def trial(case, seed, model_name, repeats):
    """Study two equally good tables for one target. Return each one's bounds and true score, and their p-value."""
    n_rows, group_size, shift, common, scoring = CASES[case]
    rng = np.random.default_rng([seed, list(CASES).index(case)])
    y, groups = labels(rng, n_rows, group_size, common)
    tables = [columns(rng, y, groups, shift) for _ in range(2)]
    fresh_y, fresh_groups = labels(rng, 6000, group_size, common)
    fresh = columns(rng, fresh_y, fresh_groups, shift)
    model = model_for(model_name, scoring, common == 0, seed)
    options = {"scoring": scoring, "repeats": repeats, "random_state": seed, "independent": True, "n_jobs": 1}
    results = [evaluate(model, X, y, groups, baselines=False, refit=True, **options) for X in tables]
    p_value = paired_p_value(*(result.measurement for result in results))
    return [(r.estimate.low, r.estimate.high, get_scorer(scoring)(r.model, fresh, fresh_y), p_value) for r in results]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", type=int, default=200, help="pairs of tables of each kind")
    parser.add_argument("--model", choices=["default", "filter"], default="default")
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + given.datasets)
    print("| Case | Covers the procedure's mean | Covers the final model | Mean width | True null rejected |")
    print("| --- | --- | --- | --- | --- |")
    for case in CASES:
        trials = Parallel(-1)(delayed(trial)(case, seed, given.model, given.repeats) for seed in seeds)
        low, high, fresh, p = np.concatenate(trials).T
        covers = [np.mean((low <= truth) & (truth <= high)) for truth in (fresh.mean(), fresh)]
        cells = [f"{covers[0]:.1%}", f"{covers[1]:.1%}", f"{np.mean(high - low):.3f}", f"{np.mean(p < 0.05):.1%}"]
        print(f"| {case} | {' | '.join(cells)} |", flush=True)
