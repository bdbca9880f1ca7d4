"""Select columns of a table, write the report, and predict new rows. docs/tutorial-table.md walks through it."""

import numpy as np
from sklearn.datasets import load_breast_cancer

from evosift import EvolutionarySelector, evaluate, load_model, make, pipeline_for, write_report

source = load_breast_cancer(as_frame=True)
table = source.data.assign(
    clinic=np.random.default_rng(0).choice(["north", "south"], len(source.data)),  # An invented text column.
    diagnosis=source.target_names[source.target],
).sample(frac=1, random_state=0)
table[:500].to_csv("masses.csv", index=False)
table[500:].drop(columns="diagnosis").to_csv("new_masses.csv", index=False)

data = make("dataset", "table", path="masses.csv", target="diagnosis")
selector = EvolutionarySelector(max_features=5, random_state=0)
result = evaluate(pipeline_for(data, selector), data, refit=True)
print(result, result.selected)
print(write_report(result, "table_report", data))

model = load_model("table_report")
new = model.read("new_masses.csv").X
print(model.transform(new).assign(predicted=model.predict(new)).head())
