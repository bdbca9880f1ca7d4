import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

from evosift import Layout
from evosift.plugins.registry import registry
from evosift.study.outer_folds import Design


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    n = 40
    return pd.DataFrame(
        {
            "Patient ID": [f"{i:04d}" for i in range(n)],
            "Age": rng.integers(20, 80, n).astype(float),
            "Größe cm": rng.normal(170, 10, n).round(1),
            "Income": rng.normal(30000, 9000, n).round(2),
            "City": rng.choice(["Bogotá", "São Paulo", "New York"], n),
            "Outcome": rng.choice(["sick", "well"], n),
        }
    )


@pytest.fixture
def save(tmp_path):
    """Write text, bytes or a DataFrame to a file, and return its path."""

    def save(content, name="data.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False, lineterminator="\n")
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.fixture
def design():
    """Return the design that a study of a dataset gets by default."""

    def design(data):
        estimator = DummyRegressor() if data.task == "regression" else DummyClassifier()
        return Design.of(estimator, data, None, None, None, None, 0)

    return design


@pytest.fixture
def held_out_whole(design):
    """Tell whether no outer fold of a dataset parts rows that share one of `subjects`."""

    def held_out_whole(data, subjects):
        subjects = np.asarray(subjects)
        return not any(np.isin(subjects[split.test], subjects[split.train]).any() for split in design(data).splits)

    return held_out_whole


@pytest.fixture
def read_new():
    """Read new rows as `task=apply` does: by a layout that has been through JSON."""

    def read_new(kind, data, path, **options):
        layout = Layout(**json.loads(json.dumps(asdict(data.layout))))
        assert layout == data.layout
        return registry().find("reader", kind).factory(layout, path=path, **options)

    return read_new
