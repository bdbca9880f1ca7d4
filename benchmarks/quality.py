"""Held-out scores of the default and of its peers, on the same splits of public tables.

    python benchmarks/quality.py [--tables wide,everyday,large] [--methods evosift,LightGBM] [--shuffles 3] [--keep DIR]

A wide table has 5 folds a shuffle. The others have one split of 70 to 30, of at most 5,000 rows. A cell is the accuracy
or R2, and the number of features. Whole families with their usual peers are written into docs/quality.md. `--keep`
stores each fit's figures, and reuses them. The peers need lightgbm.
"""

import argparse
import time
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from scipy.io import loadmat
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, enet_path
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from common import data_folder, header, published, row
from evosift import EvolutionarySelector, make

SIZE, MOST_ROWS = 30, 5000
GENES = ["gravier", "khan", "shipp", "pomeroy", "sorlie", "su"]
TUNING = {
    "wide": ["colon", "lymphoma", "warpAR10P", "arcene", "gravier", "khan", "shipp"],
    "everyday": [
        *["ad_data", "anneal", "cpu.act", "credit_data", "elevators", "hypothyroid", "meats", "segment", "vehicle"]
    ],
    "large": ["madelon", "Isolet", "PCMAC"],
}
APART = {
    "wide": ["lung_small", "Prostate-GE", "ORL", "pomeroy", "sorlie", "su"],
    "everyday": ["ames", "bank32nh", "credit.g", "dermatology", "housing", "kr.vs.kp", "mlc_churn", "spambase"],
    "large": [],
}
TARGETS = {"ad_data": "Class", "mlc_churn": "churn", "credit_data": "Status", "ames": "Sale_Price", "meats": "fat"}
PEERS = {
    "wide": "evosift,elastic_net,all_logistic",
    "everyday": "evosift,LightGBM",
    "large": "evosift,LightGBM",
}
TITLES = {"elastic_net": "Elastic net", "all_logistic": "Logistic, all features", "RFECV": "RFECV with LightGBM"}


def family_of(name):
    return next(family for family in TUNING if name in TUNING[family] + APART[family])


def load(name):
    """Return the rows, the targets, and whether those are values."""
    if family_of(name) == "everyday":
        file, target = (f"{name}.csv", {"target": TARGETS[name]}) if name in TARGETS else (f"{name}.arff", {})
        data = make("dataset", "table", path=data_folder() / "everyday" / file, **target)
        X = pd.DataFrame(data.X, columns=data.feature_names).drop(columns=["water", "protein"], errors="ignore")
        X = X.astype(dict.fromkeys(data.text_columns, "category"))
        return X.set_axis([f"x{n}" for n in range(X.shape[1])], axis=1), data.y, data.task == "regression"
    if name in GENES:
        arrays = np.load(data_folder() / "genes" / f"{name}.npz")
        return arrays["X"].astype(float), arrays["y"], False
    matrices = loadmat(data_folder() / "tables" / f"{name}.mat")
    return matrices["X"].astype(float), matrices["Y"].ravel(), False


def split(name, y, regression, shuffle, fold):
    if family_of(name) == "wide":
        return list(StratifiedKFold(5, shuffle=True, random_state=shuffle).split(y, y))[fold]
    rows = np.random.default_rng(shuffle).permutation(len(y))[:MOST_ROWS]
    can_stratify = not regression and np.unique(y[rows], return_counts=True)[1].min() > 1
    return train_test_split(rows, test_size=0.3, random_state=shuffle, stratify=y[rows] if can_stratify else None)


def lightgbm(regression):
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMRegressor if regression else LGBMClassifier)(n_jobs=1, verbose=-1, random_state=0)


# A method returns a function that predicts, and the columns that it reads.


def ours(X, y, regression, seed, estimator="auto", **options):
    scoring = "r2" if regression else "accuracy"
    selector = EvolutionarySelector(estimator, scoring=scoring, random_state=seed, n_jobs=1, **options)
    columns = selector.fit(X, y).get_support(indices=True)
    model = selector.estimator_.fit(columns_of(X, columns), y)
    return lambda new: model.predict(columns_of(new, columns)), columns


def columns_of(X, columns):
    return X.iloc[:, columns] if hasattr(X, "iloc") else X[:, columns]


def nn(X, y, regression, seed):
    scaler = StandardScaler().fit(X)
    predict, columns = ours(scaler.transform(X), y, regression, seed, "nn")
    return lambda new: predict(scaler.transform(new)), columns


def logistic(X, y, columns):
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(X[:, columns], y)
    return lambda new: model.predict(new[:, columns]), columns


def elastic_net(X, y, *_):
    """The 30 largest coefficients, at the first penalty that leaves as many. All classes share their columns."""
    Z, Y = StandardScaler().fit_transform(X), pd.get_dummies(y).to_numpy(float)
    Y = (Y - Y.mean(axis=0))[:, 1 if Y.shape[1] == 2 else slice(None)]
    largest, coefficients = np.linalg.norm((Z.T @ Y).reshape(Z.shape[1], -1), axis=1).max() / len(Z) / 0.5, None
    for alpha in largest * 0.9 ** np.arange(1, 80):
        coefficients = enet_path(Z, Y, l1_ratio=0.5, alphas=[alpha], coef_init=coefficients, tol=1e-3)[1][..., 0]
        sizes = np.linalg.norm(coefficients.reshape(-1, Z.shape[1]), axis=0)
        if np.count_nonzero(sizes) >= SIZE:
            break
    return logistic(X, y, np.argsort(-sizes)[:SIZE])


def rfecv(X, y, regression, _):
    """RFECV takes only numbers, so categories are their codes."""

    def coded(table):
        return table.apply(lambda cells: cells.cat.codes if cells.dtype == "category" else cells).to_numpy(float)

    search = RFECV(lightgbm(regression)).fit(coded(X), y)
    return lambda new: search.predict(coded(new)), search.get_support(indices=True)


METHODS = {
    "evosift": ours,
    "start": lambda *given: ours(*given, max_evaluations=1),
    "longer": lambda *given: ours(*given, max_evaluations=200),
    "nn": nn,
    "elastic_net": elastic_net,
    "all_logistic": lambda X, y, *_: logistic(X, y, np.arange(X.shape[1])),
    "LightGBM": lambda X, y, regression, _: (lightgbm(regression).fit(X, y).predict, np.arange(X.shape[1])),
    "RFECV": rfecv,
    "own_LightGBM": lambda X, y, regression, seed: ours(X, y, regression, seed, lightgbm(regression)),
}


def one_fit(name, method, shuffle, fold):
    """Return the held-out score, the processor seconds, and which columns were used."""
    warnings.simplefilter("ignore")  # Constant columns, and classes smaller than the fold count.
    X, y, regression = load(name)
    train, test = split(name, y, regression, shuffle, fold)
    rows = X.iloc if hasattr(X, "iloc") else X
    with threadpool_limits(1):
        start = time.process_time()
        predict, columns = METHODS[method](rows[train], y[train], regression, shuffle)
        seconds = time.process_time() - start
    score = (r2_score if regression else accuracy_score)(y[test], predict(rows[test]))
    return score, seconds, np.isin(np.arange(X.shape[1]), columns)


def summarised(fits):
    """Return the mean score and size, the median seconds, and Nogueira's stability."""
    scores, seconds, used = map(np.array, zip(*fits, strict=True))
    share = used.mean()
    stability = 1 - used.var(axis=0, ddof=1).mean() / (share * (1 - share)) if share < 1 and len(used) > 1 else 1
    return scores.mean(), used.sum(axis=1).mean(), np.median(seconds), stability


def cell(score, size):
    return f"{score:.3f} ({size:,.0f})"


def report(family, names, methods, shuffles, fit, n_jobs):
    header("Table", *(TITLES.get(method, method) for method in methods))
    folds, results = [(shuffle, fold) for shuffle in shuffles for fold in range(5 if family == "wide" else 1)], {}
    for name in names:
        by_method = (Parallel(n_jobs)(delayed(fit)(name, method, *fold) for fold in folds) for method in methods)
        results[name] = np.array([summarised(fits) for fits in by_method])
        row(name + "†" * (name in APART[family]), *(cell(*figures[:2]) for figures in results[name]))
    for title, some in {"All": names, "Kept apart (†)": APART[family], "Genes": GENES}.items():
        if some and set(some) <= set(names):
            means = np.mean([results[name] for name in some], axis=0)
            row(f"**{title}**", *(f"**{cell(*figures[:2])}**" for figures in means))
    every = np.array(list(results.values()))
    row("Seconds a fit", *(f"{seconds:.2f}" for seconds in np.median(every[..., 2], axis=0)))
    if family == "wide":
        row("Stability", *(f"{index:.2f}" for index in every[..., 3].mean(axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", default=",".join(TUNING), help="names of tables or of their families")
    parser.add_argument("--tuning", action="store_true", help="leave out the tables that are reported apart")
    parser.add_argument("--methods", help=f"any of {', '.join(METHODS)}")
    parser.add_argument("--shuffles", type=int, default=3)
    parser.add_argument("--first-shuffle", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--keep")
    given = parser.parse_args()
    wanted, fit = given.tables.split(","), Memory(given.keep, verbose=0).cache(one_fit)
    shuffles = range(given.first_shuffle, given.first_shuffle + given.shuffles)
    for family in TUNING:
        offered = TUNING[family] + ([] if given.tuning else APART[family])
        if names := [name for name in offered if name in wanted or family in wanted]:
            is_usual = names == TUNING[family] + APART[family] and not given.methods and shuffles == range(3)
            with published("quality.md", family) if is_usual else nullcontext():
                report(family, names, (given.methods or PEERS[family]).split(","), shuffles, fit, given.jobs)
