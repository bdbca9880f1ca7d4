"""Freeze what this release stores, from synthetic data: `python tests/stored/freeze.py format-4`.

Add an archive when a format changes. Never replace one: it stands for the folders that users already have.
"""

import contextlib
import json
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from evosift import Dataset, EvolutionarySelector, evaluate, hookimpl, pipeline_for, registered
from evosift.cli import main
from evosift.model.storage import dump_model
from evosift.report.final_model import model_of

CLASSIFIERS = ["nn", "nfl", "nfp", "euclidean", "mahalanobis", "fda", "gmm", "svm", "adaboost", "apcc"]
SINCE_FORMAT_2 = {"classifiers": ["auto", "logistic", "kernel", "boosting"], "extractors": ["pooled", "pursuit"]}
EXTRACTORS = ["pca", "eigenfaces", "approximate_kl", "best_basis", "wavelet_packets", "discriminant_basis"]
COMMON = ["dataset=table", "dataset.target=label", "classifier=nn", "selector.max_evaluations=40", "cv=2", "n_jobs=1"]
COMMANDS = {
    "run": [*COMMON, "dataset.path=mixed.csv", "selector.include=[site]", "hydra.run.dir=run"],
    "regression": [*COMMON, "dataset.path=amounts.csv", "hydra.run.dir=regression"],
    "interrupted": [*COMMON, "dataset.path=numbers.csv", "hydra.run.dir=interrupted"],
    "threshold": [*COMMON, "dataset.path=two.csv", "threshold.sensitivity=0.95", "hydra.run.dir=threshold"],
    "many": [*COMMON, "dataset.path=many.csv", "selector.cv=2", "baselines=false", "hydra.run.dir=many"],
}


class Interrupter:
    """Presses Ctrl-C in the third search, after the final one and a whole fold."""

    searches = 0

    @hookimpl
    def evosift_search_finished(self):
        self.searches += 1

    @hookimpl
    def evosift_search_progress(self):
        if self.searches == 2:
            raise KeyboardInterrupt


def answers(model, X):
    found = {"predict": model.predict(X).tolist()}
    return found | ({"predict_proba": model.predict_proba(X).tolist()} if hasattr(model, "predict_proba") else {})


def write_runs(table, y, rng):
    mixed = table.assign(site=np.where((y > 0) ^ (rng.random(len(y)) < 0.2), "north", "south"))
    mixed.iloc[::7, 0] = np.nan
    labels = np.array(["low", "mid", "top"])[y]
    mixed.assign(label=labels).to_csv("mixed.csv", index=False)
    table.assign(label=labels).to_csv("numbers.csv", index=False)
    table.assign(label=table.sum(axis=1).round(2)).to_csv("amounts.csv", index=False)
    for run, path in (("run", "mixed.csv"), ("regression", "amounts.csv")):
        main(COMMANDS[run])
        main(["task=apply", f"run={run}", f"dataset.path={path}", f"hydra.run.dir={run}-applied"])
    main([*COMMANDS["interrupted"], "hydra.run.dir=unbroken"])
    with registered(Interrupter()), contextlib.suppress(SystemExit):
        main(COMMANDS["interrupted"])


def write_runs_of_format_3(table, y, rng):
    """Write a model with a threshold, and a result with so many classes that it lists the confused pairs."""
    table.assign(label=np.where(y > 0, "well", "ill")).to_csv("two.csv", index=False)
    codes = np.arange(4 * 260) % 260
    many = pd.DataFrame((rng.normal(size=(260, 3))[codes] + rng.normal(0, 0.1, (len(codes), 3))).round(2))
    many.add_prefix("c").assign(label=[f"k{code}" for code in codes]).to_csv("many.csv", index=False)
    for run, path in (("threshold", "two.csv"), ("many", "many.csv")):
        main(COMMANDS[run])
        main(["task=apply", f"run={run}", f"dataset.path={path}", f"hydra.run.dir={run}-applied"])


def write_models(table, y, rng):
    pixels = (rng.normal(size=(len(y), 64)) + np.outer(y, np.linspace(-1, 1, 64))).round(2)
    plain = Dataset(X=table.to_numpy(), y=y, feature_names=tuple(table.columns))
    images = Dataset(X=pixels, y=y, feature_names=tuple(f"p{i}" for i in range(64)), kind="images", sample_shape=(8, 8))
    cases = {name: (plain, name, "none") for name in CLASSIFIERS + SINCE_FORMAT_2["classifiers"]}
    cases |= {name: (images, "fda", name) for name in EXTRACTORS + SINCE_FORMAT_2["extractors"]}
    expected = {}
    Path("models").mkdir()
    for name, (data, classifier, extractor) in cases.items():
        selector = EvolutionarySelector(classifier, cv=2, min_features=3, max_evaluations=6, random_state=0)
        result = evaluate(pipeline_for(data, selector, extractor), data, cv=2, baselines=False, refit=True)
        Path("models", f"{name}.skops").write_bytes(dump_model(model_of(result, data)))
        new = (data.X[:9] + rng.normal(0, 0.5, data.X[:9].shape)).round(2)
        expected[name] = {"X": new.tolist(), "selected": result.selected} | answers(result.model, new)
    Path("expected.json").write_text(json.dumps({"commands": COMMANDS, "models": expected}))


def freeze(archive):
    rng, y = np.random.default_rng(0), np.arange(48) % 3
    table = pd.DataFrame((rng.normal(size=(48, 8)) + np.outer(y, np.linspace(2, 0, 8))).round(2)).add_prefix("c")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_runs(table, y, rng)
        write_models(table, y, rng)
        write_runs_of_format_3(table, y, rng)
        with tarfile.open(archive, "x:xz") as tar:
            for path in sorted(Path().rglob("*")):
                if path.suffix in (".json", ".skops", ".csv", ".npz"):
                    entry = tarfile.TarInfo(path.as_posix())  # With no owner and no date.
                    entry.size = path.stat().st_size
                    with path.open("rb") as file:
                        tar.addfile(entry, file)


if __name__ == "__main__":
    freeze(Path(__file__).resolve().with_name(f"{sys.argv[1]}.tar.xz"))
