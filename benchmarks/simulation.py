"""Coverage of the 95% interval and level of the paired test, on made-up data whose truth is known.

python benchmarks/simulation.py [repeats]
"""

import sys

import numpy as np
from joblib import Parallel, delayed
from sklearn.compose import make_column_transformer
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from evosift import EvolutionarySelector, compare, evaluate

FIRST_SEED = 1000  # The factors of the variance were chosen on seeds 0 to 299.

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


def draw(rng, n_rows, group_size, shift, common):
    """Return 20 columns, of which 0-2 and 10-12 are informative, alike. A group has an offset of its own."""
    groups = np.arange(n_rows) // abs(group_size)
    y = rng.normal(size=n_rows) if common == 0 else (rng.random(n_rows) > common) * 1
    if group_size < 0:
        y = groups % 2
    X = rng.normal(size=(n_rows, 20))
    if abs(group_size) > 1:
        X = 0.7 * X + 0.7 * rng.normal(size=(groups[-1] + 1, 20))[groups]
    X[:, [0, 1, 2, 10, 11, 12]] += shift * y[:, None]
    return X, y, groups if abs(group_size) > 1 else None


def trial(case, seed):
    n_rows, group_size, shift, common, scoring = CASES[case]
    rng = np.random.default_rng(seed)
    X, y, groups = draw(rng, n_rows, group_size, shift, common)
    estimator = KNeighborsRegressor() if common == 0 else KNeighborsClassifier()
    selector = EvolutionarySelector(estimator, scoring=scoring, max_evaluations=200, random_state=seed)
    result = evaluate(selector, X, y, groups, baselines=False, refit=True)
    fresh = get_scorer(scoring)(result.model, *draw(rng, 6000, group_size, shift, common)[:2])
    # The two halves of the columns are equally good, so the null hypothesis is true.
    halves = {
        name: make_pipeline(make_column_transformer(("passthrough", half)), selector)
        for name, half in [("first", slice(0, 10)), ("second", slice(10, 20))]
    }
    p_value = compare(halves, X, y, groups, scoring=scoring, random_state=seed).pairs[0].p_value
    return result.estimate.score, result.estimate.low, result.estimate.high, fresh, p_value


if __name__ == "__main__":
    seeds = range(FIRST_SEED, FIRST_SEED + (int(sys.argv[1]) if len(sys.argv) > 1 else 200))
    print("| Case | Covers the procedure's mean | Covers the final model | Mean width | True null rejected |")
    print("| --- | --- | --- | --- | --- |")
    for case in CASES:
        score, low, high, fresh, p = np.array(Parallel(-1)(delayed(trial)(case, seed) for seed in seeds)).T
        covers = [np.mean((low <= truth) & (truth <= high)) for truth in (fresh.mean(), fresh)]
        cells = [f"{covers[0]:.1%}", f"{covers[1]:.1%}", f"{np.mean(high - low):.3f}", f"{np.mean(p < 0.05):.1%}"]
        print(f"| {case} | {' | '.join(cells)} |", flush=True)
