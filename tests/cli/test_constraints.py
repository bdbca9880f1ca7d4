import json

import numpy as np
import pandas as pd
import pytest

from evosift.cli import main

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.mark.parametrize(
    ("words", "selected", "columns"),
    [
        (["selector.include=[3]"], ["age"], ["age"]),
        (["selector.include=[AGE]"], ["age"], ["age"]),
        (["selector.include=[1]"], ["site"], ["site"]),
        (["selector.include=[1]", "classifier=nn"], ["site"], ["site=a", "site=b", "site=c"]),
        (["selector.include=[both]", "selector.feature_groups={both:[2,3]}"], ["both"], ["weight", "age"]),
    ],
)
def test_positions_are_those_of_the_file(words, selected, columns, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"constant": 1, "site": rng.choice(list("abc"), 60), "weight": rng.random(60)})
    table.assign(age=rng.random(60), label=np.arange(60) % 2).to_csv(tmp_path / "t.csv", index=False)
    quick = ["selector.max_features=1", "cv=2", "baselines=false", "n_jobs=1", f"hydra.run.dir={tmp_path}/out"]
    main(["dataset=table", f"dataset.path={tmp_path}/t.csv", *words, *quick])
    result = json.loads((tmp_path / "out" / "result.json").read_text(encoding="utf-8"))
    assert (result["selected"], result["selected_columns"]) == (selected, columns)


def test_a_path_without_its_kind_of_data_says_what_to_add(tmp_path):
    with pytest.raises(SystemExit, match="add dataset=table"):
        main(["dataset.path=my.csv", f"hydra.run.dir={tmp_path}"])
