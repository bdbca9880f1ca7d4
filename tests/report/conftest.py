import numpy as np
import pandas as pd
import pytest

from evosift import Dataset, EvolutionarySelector, evaluate, pipeline_for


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
