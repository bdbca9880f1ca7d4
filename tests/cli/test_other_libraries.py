"""Other libraries' estimators and row weights, from the command to new rows."""

import numpy as np
import pandas as pd
import pytest

from cli.driving import evosift, findings

pytestmark = pytest.mark.usefixtures("blank_figures")

SAMPLING = (
    "{steps:[[smote,{estimator:imblearn.over_sampling.SMOTE,params:{k_neighbors:2}}],"
    "[model,{estimator:sklearn.linear_model.LogisticRegression}]]}"
)
QUICK = ["dataset=table", "dataset.path=rows.csv", "dataset.target=label", "cv=2", "selector.cv=2", "n_jobs=1"]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=200), "age": rng.choice(["<40", "[40,60]", "60+"], 200)})
    table.assign(label=np.where(table.age == "<40", "young", "old")).pipe(with_slips).to_csv("rows.csv", index=False)
    return pd.read_csv("rows.csv")


def with_slips(table):
    return table.assign(label=table.label.mask(np.arange(len(table)) % 25 == 0, "young"))


@pytest.mark.parametrize(
    ("path", "params"),
    [
        ("xgboost.XGBClassifier", "{n_estimators:5,n_jobs:1}"),
        ("lightgbm.LGBMClassifier", "{n_estimators:20,min_child_samples:3,verbose:-1,n_jobs:1}"),
        ("catboost.CatBoostClassifier", "{iterations:5,verbose:0,thread_count:1,cat_features:[age]}"),
        ("imblearn.pipeline.Pipeline", SAMPLING),
    ],
)
def test_a_run_selects_and_applies(path, params, table):
    chosen = ["classifier=sklearn", f"classifier.estimator={path}", f"classifier.params={params}"]
    ended = evosift(*QUICK, *chosen, "selector.max_features=1", "hydra.run.dir=out")
    assert ended.status == 0, ended.err
    assert findings("out")["selected"] == ["age"]
    ended = evosift("task=apply", "run=out", "dataset.path=rows.csv", "hydra.run.dir=new")
    assert ended.status == 0, ended.err
    assert (pd.read_csv("new/predictions.csv").predicted == np.where(table.age == "<40", "young", "old")).all()


def test_a_column_of_weights_reaches_the_estimate(table):
    table.assign(w=np.arange(200) % 7 + 1).to_csv("rows.csv", index=False)
    ended = evosift(*QUICK, "dataset.weights=w", "hydra.run.dir=out")
    assert ended.status == 0, ended.err
    rows = pd.read_csv("out/predictions.csv")
    expected = np.average(rows.true == rows.predicted, weights=(rows.row - 1) % 7 + 1)
    assert findings("out")["estimate"]["score"] == pytest.approx(expected)
    assert expected != pytest.approx((rows.true == rows.predicted).mean())
