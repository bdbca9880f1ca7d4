"""Both errors of the checks for dependent rows, on made-up tables with random headings, and their cost.

python benchmarks/dependence.py errors   runs `missed` and `false`, and writes the table of docs/evaluation.md
python benchmarks/dependence.py missed --first-seed 1000
python benchmarks/dependence.py false --first-seed 1000
python benchmarks/dependence.py cost
"""

import argparse
import string
import time
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from sklearn.base import is_classifier

from common import header, published, row
from evosift import Dataset, EvolutionarySelector, evaluate, pipeline_for
from evosift.study.alternatives import variants_of
from evosift.study.planning import plan


def subjects(rng, draw):
    """Rows cluster by subject. The subject is a number, a word or the start of a name, or shows only in the order."""
    n_subjects, n_columns = int(rng.choice([6, 10, 16, 30, 60, 120])), int(rng.choice([3, 8, 20, 100]))
    each, share = max(int(rng.choice([120, 240, 480])) // n_subjects, 2), rng.uniform(0.1, 0.95)
    signal, varies, regression = rng.choice([0, 1]), rng.random() < 0.3, rng.random() < 0.25
    marked = rng.choice(["number", "word", "name", "order"])
    shuffled = marked != "order" and rng.random() < 0.5
    who = np.repeat(np.arange(n_subjects * draw.scale), each)
    own = draw.normal(size=(who.max() + 1, n_columns + 1))[who]
    value = own[:, -1] + varies * 0.7 * draw.normal(size=len(who))
    X = np.sqrt(share) * own[:, :-1] + np.sqrt(1 - share) * draw.normal(size=(len(who), n_columns))
    X[:, 0] += 0.5 * signal * value
    table, codes = pd.DataFrame(X), draw.permutation(who.max() + 1)[who] + 100 + 10_000 * (draw.scale > 1)
    marks = {"number": codes, "word": [f"k{c}x" for c in codes], "name": [f"r_{c}_{n}" for n, c in enumerate(codes)]}
    if marked in marks:
        table.insert(int(rng.integers(n_columns + 1)) * (n_columns < 50), "mark", marks[marked])
    order = draw.permutation(len(who)) if shuffled else np.arange(len(who))
    return table.iloc[order], (value if regression else value > np.median(value))[order]


def series(rng, draw):
    """Features and target drift by themselves. Time is a date, a clock, or only the order."""
    n_rows, n_columns = int(rng.choice([150, 400, 1000])), int(rng.choice([3, 8, 30]))
    memory, drifting = rng.choice([0.6, 0.9, 0.97, 0.995, 1]), rng.choice([0.25, 1, 1])
    signal, regression, timed = rng.choice([0, 1]), rng.random() < 0.5, rng.choice(["date", "clock", "order"])
    shuffled, spelling = timed != "order" and rng.random() < 0.4, rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y"])
    steps = draw.normal(size=(draw.scale, n_rows, n_columns + 1))
    walks = lfilter([1], [1, -memory], steps, axis=1).reshape(-1, n_columns + 1)
    X, value = walks[:, :-1] / walks.std(), walks[:, -1] / walks.std()
    X[:, int(np.ceil(drifting * n_columns)) :] = draw.normal(size=X[:, int(np.ceil(drifting * n_columns)) :].shape)
    value = value + signal * X[:, -1]
    table, ticks = pd.DataFrame(X), np.arange(len(X)) % n_rows
    if timed != "order":
        dates = (pd.Timestamp("2020-01-01") + pd.to_timedelta(ticks, "D")).strftime(str(spelling))
        table.insert(0, "time", dates if timed == "date" else ticks * 0.25)
    order = draw.permutation(len(X)) if shuffled else np.arange(len(X))
    return table.iloc[order], (value if regression else value > np.median(value))[order]


def windows(rng, draw):
    """Overlapping windows of smooth noise, whose label changes now and then."""
    length, overlap, smooth = int(rng.choice([16, 64])), rng.choice([0.5, 0.75, 0.94]), rng.choice([0, 0.9, 0.99])
    n_rows, run, shuffled = int(rng.choice([200, 400])) * draw.scale, int(rng.choice([10, 25])), rng.random() < 0.5
    hop = max(round(length * (1 - overlap)), 1)
    X = sliding_window_view(lfilter([1], [1, -smooth], draw.normal(size=n_rows * hop + length)), length)[::hop][:n_rows]
    y = draw.permutation(np.arange(n_rows // run) % 2).repeat(run)
    order = draw.permutation(n_rows) if shuffled else np.arange(n_rows)
    return pd.DataFrame(X[order]), y[order]


def copies(rng, draw):
    """A rare class of noise is copied up to the size of the other, or every row is there several times."""
    n_rows, n_columns, levels = int(rng.choice([200, 400])), int(rng.choice([10, 16])), rng.choice([2, 4, 1000])
    rare, everything = rng.choice([0.1, 0.2, 0.35]), rng.random() < 0.3
    X, y = draw.integers(levels, size=(n_rows * draw.scale, n_columns)), np.arange(n_rows * draw.scale) % 2
    rows = np.arange(len(y))
    if draw.scale == 1 and everything:
        rows = np.repeat(rows[: n_rows // 4], 4)
    elif draw.scale == 1:
        rows[y == 1] = draw.choice(rows[y == 1][: int(rare * n_rows / 2)], n_rows // 2)
    rows = draw.permutation(rows)
    return pd.DataFrame(X[rows] * 1.0), y[rows]


def counters(rng, draw):
    """Noise, beside a rising number that follows the classes because they were recorded one after another."""
    n_rows, run, kind = int(rng.choice([120, 400])), rng.choice([0.5, 0.1]), rng.integers(3)
    steps = [np.ones(n_rows), draw.integers(1, 20, n_rows), draw.normal(0.01, 0.001, n_rows)][kind]
    y = np.tile((np.arange(n_rows) // int(run * n_rows)) % 2, draw.scale)
    table = pd.DataFrame(draw.normal(size=(len(y), 5))).assign(tick=np.tile(np.cumsum(steps), draw.scale))
    return table, y if draw.scale == 1 else draw.permutation(y)


DEPENDENT = [subjects, series, subjects, series, windows, copies, subjects, counters]


class Draw:
    """The source of the values. A `scale` above 1 gives so many times the subjects or series, as new rows."""

    def __init__(self, seed, scale):
        self.rng, self.scale = np.random.default_rng([seed, scale]), scale

    def __getattr__(self, name):
        return getattr(self.rng, name)


def as_dataset(table, y, seed):
    rng = np.random.default_rng(seed)
    names = tuple("".join(rng.choice(list(string.ascii_lowercase), 7)) for _ in table.columns)
    table = table.reset_index(drop=True).set_axis(names, axis=1)
    texts = tuple(name for name in names if table[name].dtype.kind not in "biuf")
    task = "regression" if y.dtype.kind == "f" else "classification"
    return Dataset(
        X=table.astype(dict.fromkeys(texts, object)), y=y, feature_names=names, text_columns=texts, task=task
    )


def overstated(seed, classifier):
    """Return the kind, and whether the interval lies wholly above the truth with the checks and without."""
    warnings.simplefilter("ignore")
    kind = DEPENDENT[seed % len(DEPENDENT)]
    data, fresh = (as_dataset(*kind(np.random.default_rng(seed), Draw(seed, scale)), seed) for scale in (1, 10))
    model, found = pipeline_for(data, EvolutionarySelector(classifier, max_evaluations=150)), []
    for checks in (True, False):
        trusting = {"select__independent": not checks, "select__keep": None if checks else list(data.feature_names)}
        result = evaluate(model.set_params(**trusting), data, baselines=False, refit=True, random_state=seed)
        chance = np.bincount(data.y).max() / len(data.y) if is_classifier(result.model) else 0
        table = pd.DataFrame(fresh.X, columns=list(fresh.feature_names))
        found.append(result.estimate.low > max(result.model.score(table, fresh.y), chance))
    return kind.__name__, *found


def independent(seed):
    """Correlated measurements, counts and categories that all bear on the target; in any order, sorted ones too."""
    rng = np.random.default_rng(seed)
    n_rows, n_columns = int(rng.choice([60, 150, 500, 2000])), int(rng.choice([3, 8, 30, 200]))
    factors = rng.normal(size=(n_rows, 3))
    X = factors @ rng.normal(size=(3, n_columns)) * rng.choice([0, 0.5, 3]) + rng.normal(size=(n_rows, n_columns))
    value = X[:, :3] @ rng.normal(size=3) + rng.choice([0.1, 1, 3]) * rng.normal(size=n_rows)
    shapes = [np.asarray, np.asarray, np.exp, lambda x: (4 * x).round(), lambda x: x.round(1), lambda x: (x > 0) * 1.0]
    table = pd.DataFrame({n: shapes[rng.integers(len(shapes))](x / x.std()) for n, x in enumerate(X.T)})
    if rng.random() < 0.5:
        n_levels = int(rng.choice([2, 5, 12]))
        level = rng.integers(n_levels, size=n_rows)
        table["category"], value = [f"c{n}" for n in level], value + rng.normal(size=n_levels)[level] * value.std()
    n_classes = int(rng.choice([0, 2, 2, 4]))
    y = np.searchsorted(np.quantile(value, np.arange(1, n_classes) / n_classes), value) if n_classes else value
    keys = {"none": [], "label": ["y"], "feature": [0], "label, then feature": ["y", 0]}
    keys["last feature, then label"] = [table.columns[-1], "y"]
    sorting = list(keys)[seed % len(keys)]
    table = table.assign(y=y).sort_values(keys[sorting])
    return sorting, as_dataset(table.drop(columns="y"), table.y.to_numpy(), seed)


def changes(seed):
    """Return how a table was sorted, whether its folds change, and whether a column is left out."""
    sorting, data = independent(seed)
    design, _ = plan([pipeline_for(data, EvolutionarySelector())], data, None, None, None, None, None, 0, False)
    return sorting, design.data.groups_are_found, bool(design.left_out)


def tabulate(rows, titles):
    """Print the share of the tables of each kind in which something happened, and return those of all tables."""
    counts = Counter(kind for kind, *_ in rows)
    header("Kind", "Tables", *titles)
    for kind in [*counts, "all"]:
        own = np.array([found for name, *found in rows if kind in (name, "all")])
        row(kind, len(own), *(f"{share:.1%}" for share in own.mean(axis=0)))
    return own.mean(axis=0)


def missed(first_seed, classifier):
    found = Parallel(-1)(delayed(overstated)(seed, classifier) for seed in range(first_seed, first_seed + 240))
    return tabulate(found, ["Interval wholly above the truth", "The same with no checks"])


def false_alarms(first_seed):
    found = [changes(seed) for seed in range(first_seed, first_seed + 1000)]
    return tabulate(found, ["Folds change", "A column is left out"])


def errors(first_seed, classifier):
    shares = *missed(first_seed, classifier), *false_alarms(first_seed)
    events = [
        "240 dependent tables: the interval lies wholly above the truth",
        "The same without the checks",
        "1,000 independent tables: the folds change needlessly",
        "The same: a column is left out needlessly",
    ]
    with published("evaluation.md", "dependence"):
        header("On made-up tables", "How often")
        for event, share in zip(events, shares, strict=True):
            row(event, f"{share:.1%}")


def cost():
    """Time the checks beside a whole default study."""
    header("Table", "The checks' share of a study")
    for shape in ((100_000, 20), (100_000, 256), (100, 100_000)):
        X = np.random.default_rng(0).normal(size=shape).round(2)
        data = Dataset(X=X, y=(X[:, :3].sum(axis=1) > 0) * 1, feature_names=tuple(f"c{n}" for n in range(shape[1])))
        model, start = pipeline_for(data, EvolutionarySelector()), time.process_time()
        evaluate(model, data, refit=True)
        middle = time.process_time()
        design, (procedure,) = plan([model], data, None, None, None, None, None, 0, False)
        list(variants_of(design, procedure))
        row(f"{shape[0]:,} x {shape[1]:,}", f"{(time.process_time() - middle) / (middle - start):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("error", choices=["errors", "missed", "false", "cost"])
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--classifier", default="nn", help="nn profits most from a leak")
    given = parser.parse_args()
    if given.error == "errors":
        errors(given.first_seed, given.classifier)
    elif given.error == "missed":
        missed(given.first_seed, given.classifier)
    elif given.error == "false":
        false_alarms(given.first_seed)
    else:
        cost()
