"""Held-out accuracy of the evolved filter beside the 15 fixed ones, and of the pursuits beside the bases.

python benchmarks/wavelets.py            writes the table of docs/papers.md
python benchmarks/wavelets.py --by-set   prints the evolved filter beside the fixed ones, set by set

Each set of ucr/ keeps its own split. A linear discriminant gets the extractor's first 8 features, with no search.
"""

import argparse

import numpy as np
from threadpoolctl import threadpool_limits

from common import data_folder, header, published, row
from evosift import make
from thesis import FILTERS

KEEP = 8
EXTRACTORS = {
    "`best_basis`": ("best_basis", {}),
    "`discriminant_basis`": ("discriminant_basis", {}),
    "`discriminant_basis`, `wavelet=evolved`": ("discriminant_basis", {"wavelet": "evolved"}),
    **{f"`pursuit`, {method}": ("pursuit", {"method": method}) for method in ("matching", "basis", "discriminant")},
}


def split(folder):
    train, test = (np.loadtxt(folder / f"{folder.name}_{part}.tsv") for part in ("TRAIN", "TEST"))
    return train[:, 1:], train[:, 0].astype(int), test[:, 1:], test[:, 0].astype(int)


def accuracies(data, name, **options):
    """Return the accuracy of the linear discriminant, and of nearest neighbours."""
    X, y, new_X, new_y = data
    extractor = make("extractor", name, keep=KEEP, **options).fit(X, y)
    train, test = extractor.transform(X), extractor.transform(new_X)
    return [make("classifier", model).fit(train, y).score(test, new_y) for model in ("fda", "nn")]


def filters(sets):
    header("Set", "Training rows", "Mean of the 15", "Best of the 15", "`auto`", "`evolved`", "Beats, loses to")
    table = []
    for name, data in sets.items():
        scores = np.array([accuracies(data, "discriminant_basis", wavelet=w) for w in (*FILTERS, "auto", "evolved")])
        fixed, auto, evolved = scores[:-2], scores[-2], scores[-1]
        table.append(np.array([fixed.mean(axis=0), fixed.max(axis=0), auto, evolved]))
        record = f"{(evolved > fixed)[:, 0].sum()}, {(evolved < fixed)[:, 0].sum()}"
        row(name, len(data[0]), *(f"{score:.3f}" for score in table[-1][:, 0]), record)
    for label, means in zip(("Mean", "Mean with `nn`"), np.mean(table, axis=0).T, strict=True):
        row(label, "", *(f"{score:.3f}" for score in means), "")


def extractors(sets):
    header("Extractor", "`fda`", "`nn`")
    for label, (name, options) in EXTRACTORS.items():
        means = np.mean([accuracies(data, name, **options) for data in sets.values()], axis=0)
        row(label, *(f"{score:.3f}" for score in means))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--by-set", action="store_true")
    by_set = parser.parse_args().by_set
    sets = {folder.name: split(folder) for folder in sorted((data_folder() / "ucr").iterdir())}
    with threadpool_limits(1):
        if by_set:
            filters(sets)
        else:
            with published("papers.md", "wavelets"):
                extractors(sets)
