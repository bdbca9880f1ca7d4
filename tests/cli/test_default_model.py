"""What a user gets with no classifier named, on a table with text and gaps."""

import numpy as np
import pandas as pd
import pytest

from cli.driving import evosift, findings
from evosift import EvolutionarySelector, load_model
from evosift.plugins.registry import registry

TABLE = ["dataset=table", "dataset.path=t.csv", "cv=2", "n_jobs=1", "hydra.run.dir=out"]


def mixed(n_rows, seed):
    """Return a table, and a value that a number, a category and the gaps of a third column decide."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["dose", "assay", "noise", "patchy"])
    table["assay"], table["patchy"] = (table[name].mask(rng.random(n_rows) < 0.4) for name in ("assay", "patchy"))
    table["ward"], table["shift"] = rng.choice(list("abcd"), n_rows), rng.choice(["day", "night"], n_rows)
    return table, table["dose"] + 2 * table["assay"].isna() + 2 * table["ward"].isin(["a", "c"])


@pytest.mark.parametrize("regression", [False, True])
def test_text_and_gaps_are_selected_stored_and_applied(regression, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (table, value), (new, new_value) = mixed(300, 0), mixed(200, 1)
    table.assign(target=value if regression else np.where(value > 1.8, "high", "low")).to_csv("t.csv", index=False)
    ended, result = evosift(*TABLE), findings("out")
    assert "reaches a held-out" in " ".join(ended.out.split())
    assert {"dose", "assay", "ward"} <= set(result["selected"])
    assert "Preprocessing consisted of standardisation." in result["methods"]

    new.loc[0, "ward"], new.loc[1, "ward"] = "never seen", None
    new[result["selected"]].to_csv("new.csv", index=False)
    assert evosift("task=apply", "run=out", "dataset.path=new.csv", "hydra.run.dir=new").status == 0
    predicted, model = pd.read_csv("new/predictions.csv")["predicted"], load_model("out")
    with pytest.warns(UserWarning, match="never seen"):
        assert model.predict(new).tolist() == pytest.approx(predicted.tolist())
    if regression:
        assert np.corrcoef(predicted, new_value)[0, 1] > 0.95
    else:
        assert np.mean((predicted == "high") == (new_value > 1.8)) > 0.88


BUILT_IN = [
    (kind, part.name)
    for kind in ("search", "fitness")
    for part in registry().components(kind)
    if part.package == "evosift"
]


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_every_search_and_fitness_takes_them_and_keeps_the_limits(kind, name):
    table, value = mixed(200, 0)
    selector = EvolutionarySelector(**{kind: name}, include=["shift"], max_features=4, random_state=0)
    selected = set(selector.fit(table, value > 1.8).get_feature_names_out())
    assert {"shift", "dose"} <= selected
    assert len(selected) <= 4
