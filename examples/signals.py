"""Find where in time and frequency two kinds of signal differ. docs/tutorial-signals.md walks through it."""

import numpy as np
from matplotlib.figure import Figure

from evosift import EvolutionarySelector, evaluate, load_model, make, pipeline_for, write_report
from evosift.report import plot_features, plot_tiling

# Every signal is a slow wave in noise. Class 1 also has a short, fast burst around sample 80.
rng, time = np.random.default_rng(0), np.arange(128)
labels = np.arange(160) % 2
wave = np.sin(2 * np.pi * time / 64 + rng.uniform(0, 2 * np.pi, (160, 1)))
burst = np.exp(-(((time - 80) / 8) ** 2)) * np.sin(2 * np.pi * time / 6)
rows = np.column_stack([labels, wave + labels[:, None] * burst + rng.normal(0, 0.6, wave.shape)])
np.savetxt("bursts.tsv", rows[:120], fmt="%.4g", delimiter="\t")  # One signal a line, after its label.
np.savetxt("new_bursts.tsv", rows[120:], fmt="%.4g", delimiter="\t")

data = make("dataset", "signals", path="bursts.tsv")
selector = EvolutionarySelector(max_features=4, random_state=0)
result = evaluate(pipeline_for(data, selector, "discriminant_basis"), data, refit=True)
print(result, result.selected)
print(write_report(result, "signals_report", data))

figure = Figure((10, 3.5), layout="constrained")
left, right = figure.subplots(1, 2)
plot_features(result, data, left)
plot_tiling(result, data, right)
figure.savefig("bursts.pdf")

model = load_model("signals_report")
new = model.read("new_bursts.tsv")
print("Accuracy on new signals:", np.mean(model.predict(new.X) == new.y))
