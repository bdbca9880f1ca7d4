import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from evosift import Dataset, EvolutionarySelector, evaluate, pipeline_for
from evosift.data.rows import Rows
from evosift.model.procedure import Procedure
from evosift.model.stored import Model


@pytest.fixture(scope="session")
def study():
    """A function that runs a small selection."""

    def run(data, classifier="euclidean", extractor="none", baselines=False, **options):
        selector = EvolutionarySelector(classifier, cv=2, random_state=0, **{"max_evaluations": 8} | options)
        return evaluate(pipeline_for(data, selector, extractor), data, cv=2, baselines=baselines, refit=True)

    return run


@pytest.fixture(scope="session")
def awkward():
    """A table with a text column, a gap, and names that are markup, formulas, mathematics or not Latin."""
    rng, codes = np.random.default_rng(0), np.arange(60) % 2
    names = ["$\\frac{$", "<script>alert(1)</script>", "=1+1", "温度", "_давление"]
    X = pd.DataFrame(rng.normal(size=(60, 5)) + codes[:, None], columns=names)
    X["site"] = pd.Series(np.array(["North", "@south"])[codes ^ (rng.random(60) < 0.2)], dtype=object)
    X.iloc[3, 2] = np.nan
    y = np.array(["$\\bad{$", "=<i>良"])[codes]
    return Dataset(X=X, y=y, feature_names=tuple(X.columns), text_columns=("site",), target_name="<b>")


@pytest.fixture(scope="session")
def shaped():
    """A function that makes signals or images of a shape, whose classes differ in every value."""

    def make(kind, shape, side=0):
        y, width = np.arange(40) % 2, int(np.prod(shape)) + side
        X = np.random.default_rng(0).normal(size=(40, width)) + y[:, None]
        names = tuple(f"v{column}" for column in range(width))
        return Dataset(X=X, y=y, feature_names=names, kind=kind, sample_shape=shape, n_side_columns=side)

    return make


@pytest.fixture(scope="session")
def fitted():
    """A function that fits a model on every feature of a dataset, or on `size` of them."""

    def fit(data, classifier, extractor="none", scale="auto", size=None):
        size = size or len(data.feature_names)
        selector = EvolutionarySelector(
            classifier, cv=2, random_state=0, max_evaluations=2, min_features=size, max_features=size
        )
        procedure = Procedure.of(pipeline_for(data, selector, extractor, scale), data.y)
        X = data.X if data.text_columns or sparse.issparse(data.X) else pd.DataFrame(data.X, columns=data.feature_names)
        rows = Rows.of(procedure.estimator, X, data.y, None, data.weights)
        return Model.of(procedure.fit(rows, 0, names=data.feature_names).fitted, data, data.scoring)

    return fit
