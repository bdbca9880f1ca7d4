"""The example that no page of the manual runs."""

import random
import runpy
from pathlib import Path

from joblib import parallel_config
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evosift import evaluate, unregister

ROOT = Path(__file__).parents[1]


def test_a_stock_deap_algorithm_repeats_in_threads_and_leaves_the_global_generator_alone():
    state = random.getstate()
    try:
        example = runpy.run_path(str(ROOT / "examples" / "deap_search.py"))  # It calls check_search.
        model = make_pipeline(StandardScaler(), example["selector"])
        with parallel_config(backend="threading"):
            threaded = evaluate(model, example["X"], example["y"], cv=3, n_jobs=3)
    finally:
        unregister("search", "mu_plus_lambda")
    assert threaded.selections == example["result"].selections
    assert threaded.estimate.low > threaded.baselines["majority"].score
    assert random.getstate() == state
