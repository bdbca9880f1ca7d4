"""Coverage of the 95% intervals, and level and power of the paired test, on made-up data whose truth is known.

python benchmarks/simulation.py [--default-pairs N] [--filter-pairs N] [--repeats 1] [--keep FOLDER]

A pair is two equally good tables for one target, so a test that tells them apart is wrong. The truth is the mean score
on fresh rows of the procedure's final models. The tables have 20 columns, of which 6 are informative. The default's
figures are written into docs/evaluation.md. A filter, which is cheap enough for many more studies, tries more cases.
"""

import argparse
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline

from common import header, published, row
from evosift import EvolutionarySelector
from evosift.study.fold import FoldJob
from evosift.study.inference import LEVEL, interval, paired_interval, paired_p_value
from evosift.study.measuring import measure
from evosift.study.planning import plan

# The rule was tuned on seeds 0 to 199, with other models than the default, and with the filter on 5000 to 5079.
FIRST_SEED = {"default": 5000, "filter": 6000}

# Rows, rows in a group, shift of the informative columns, share of the first class, scorer.
CASES = {
    "100 rows, no signal": (100, 1, 0.0, 0.5, "accuracy"),
    "100 rows": (100, 1, 1.0, 0.5, "accuracy"),
    "100 rows, strong signal": (100, 1, 2.2, 0.5, "accuracy"),
    "400 rows, weak signal": (400, 1, 0.7, 0.5, "accuracy"),
    "600 rows, nearly perfect": (600, 1, 3.2, 0.5, "accuracy"),
    "200 rows, 10% rare, balanced accuracy": (200, 1, 1.2, 0.9, "balanced_accuracy"),
    "100 rows, 10% rare, balanced accuracy": (100, 1, 1.5, 0.9, "balanced_accuracy"),
    "400 rows, 5% rare, balanced accuracy": (400, 1, 1.0, 0.95, "balanced_accuracy"),
    "200 rows, 10% rare, F1": (200, 1, 1.2, 0.9, "f1"),
    "200 rows, 20% rare, ROC AUC": (200, 1, 1.2, 0.8, "roc_auc"),
    "100 rows, strong signal, ROC AUC": (100, 1, 2.2, 0.5, "roc_auc"),
    "20 subjects with 15 rows each": (300, 15, 1.0, 0.5, "accuracy"),
    "20 subjects with one label each": (300, -15, 1.0, 0.5, "accuracy"),
    "20 subjects, 20% rare, balanced accuracy": (300, 15, 1.2, 0.8, "balanced_accuracy"),
    "150 rows, regression, r2": (150, 1, 1.0, 0.0, "r2"),
    "20 subjects, regression, squared error": (300, 15, 1.0, 0.0, "neg_mean_squared_error"),
}
# The default procedure takes seconds for a study, and a filter with 5 nearest neighbours a fortieth of that.
CASES_OF = {"default": [list(CASES)[number] for number in (0, 1, 2, 5, 9, 11, 12, 14)], "filter": list(CASES)}
HEADER = ["Case", "Studies", "Score covered", "Width", "Cost covered", "False differences", "True lead found"]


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


def draw(case, seed):
    """Return a target, its groups, two equally good tables for it, and 6,000 fresh rows with their target."""
    n_rows, group_size, shift, common, _ = CASES[case]
    rng = np.random.default_rng([seed, list(CASES).index(case)])
    y, groups = labels(rng, n_rows, group_size, common)
    tables = [columns(rng, y, groups, shift) for _ in range(2)]
    fresh_y, fresh_groups = labels(rng, 6000, group_size, common)
    return y, groups, tables, (columns(rng, fresh_y, fresh_groups, shift), fresh_y)


def planned(case, seed, model_name, repeats, X, y, groups):
    """Return the folds and the procedure, as `evaluate` settles them."""
    *_, common, scoring = CASES[case]
    model = model_for(model_name, scoring, common == 0, seed)
    design, (procedure,) = plan([model], X, y, groups, None, None, scoring, seed, independent=True)
    return design.repeated(repeats), procedure


def study(design, procedure, X, y, fresh):
    """Return the held-out outputs and the true score of selection, and of its predictor on other columns."""
    folds = [*range(len(design.splits)), None]
    *records, final = (FoldJob("", procedure, design, fold, keep_model=True).run(1, None) for fold in folds)
    scorer, (fresh_X, fresh_y) = get_scorer(design.scoring), fresh
    own = [record.outputs["selection"] for record in records]
    found = {"selection": (own, scorer(final.final.pipeline, fresh_X, fresh_y))}
    for name, kept in {"all features": slice(None), "one feature": slice(1)}.items():
        outputs = []
        for record, split in zip(records, design.splits, strict=True):
            model = clone(record.final.fitted.estimator).fit(X[split.train, kept], y[split.train])
            outputs.append({method: getattr(model, method)(X[split.test, kept]) for method in own[0]})
        model = clone(final.final.fitted.estimator).fit(X[:, kept], y)
        found[name] = outputs, scorer(model, fresh_X[:, kept], fresh_y)
    return found


def trial(case, seed, model_name, repeats, keep):
    """Return the shared design of two tables, and the study of each. What the folder `keep` has is not run again."""
    y, groups, tables, fresh = draw(case, seed)
    plans = [planned(case, seed, model_name, repeats, X, y, groups) for X in tables]
    path = keep and keep / f"{model_name}-{repeats}-{list(CASES).index(case)}-{seed}.joblib"
    if path and path.exists():
        return plans[0][0], joblib.load(path)
    studies = [study(*both, X, y, fresh) for both, X in zip(plans, tables, strict=True)]
    if path:
        joblib.dump(studies, path)
    return plans[0][0], studies


def coverage(estimates, truth):
    return np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


def rejections(firsts, seconds):
    return np.mean([paired_p_value(a, b) < LEVEL for a, b in zip(firsts, seconds, strict=True)])


def figures(trials):
    """Return the cells of the table for one case and procedure."""
    measured, true_scores = defaultdict(list), defaultdict(list)
    for design, studies in trials:
        for found in studies:
            for name, (outputs, true_score) in found.items():
                measured[name].append(measure(design, outputs))
                true_scores[name].append(true_score)
    ours, truth = measured["selection"], np.mean(true_scores["selection"])
    estimates = [interval(measurement, design.metric.name) for measurement in ours]
    gains = map(paired_interval, ours, measured["all features"], strict=True)
    return [
        str(len(ours)),
        f"{coverage(estimates, truth):.1%}",
        f"{np.mean([estimate.high - estimate.low for estimate in estimates]):.3f}",
        f"{coverage(gains, truth - np.mean(true_scores['all features'])):.1%}",
        f"{rejections(ours[::2], ours[1::2]):.1%}",
        f"{rejections(ours, measured['one feature']):.0%}",
    ]


def report(model_name, n_pairs, repeats, keep):
    header(*HEADER)
    seeds = range(FIRST_SEED[model_name], FIRST_SEED[model_name] + n_pairs)
    for case in CASES_OF[model_name]:
        jobs = (joblib.delayed(trial)(case, seed, model_name, repeats, keep) for seed in seeds)
        row(case, *figures(joblib.Parallel(-1)(jobs)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--default-pairs", type=int, default=13, help="pairs of tables for the default procedure")
    parser.add_argument("--filter-pairs", type=int, default=80, help="and for the filter")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument(
        "--keep", type=Path, help="a folder for held-out outputs, to try another rule without refitting"
    )
    given = parser.parse_args()
    if given.keep:
        given.keep.mkdir(parents=True, exist_ok=True)
    for model_name, n_pairs in {"default": given.default_pairs, "filter": given.filter_pairs}.items():
        is_usual = model_name == "default" and given.repeats == 1
        if n_pairs:
            with published("evaluation.md", "coverage") if is_usual else nullcontext():
                report(model_name, n_pairs, given.repeats, given.keep)


if __name__ == "__main__":
    main()
