"""The model's name, near equivalents, the subset's cost and "nothing was found", wherever they are shown."""

import csv

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from evosift import EvolutionarySelector, evaluate, write_report
from evosift.report.document import load_document
from evosift.report.terminal import selection_lines


class Described(LogisticRegression):
    def describe(self):
        return f"a <plane> in {self.n_features_in_} dimension"


def study(X, y, classifier="nn", **options):
    selector = EvolutionarySelector(classifier, max_evaluations=20, cv=2, random_state=0, **options)
    return evaluate(selector, X, y, cv=3, refit=True)


def reported(result, folder, X, y):
    write_report(result, folder, X, y)
    document = load_document(folder)
    return document, "\n".join(selection_lines(document)), (folder / "report.html").read_text(encoding="utf-8")


def test_the_model_the_equivalents_and_the_cost_reach_every_output(tmp_path):
    a, b = np.random.default_rng(0).normal(size=(2, 120))
    X, y = pd.DataFrame({"kg": a, "=lb": 2.2 * a, "other": b}), (a > 0) * 1
    result = study(X, y, Described(), include=["kg"], max_features=1)
    document, summary, page = reported(result, tmp_path, X, y)
    assert (document["equivalents"], document["nothing_found"]) == ({"kg": {"=lb": 1}}, False)
    assert "Near equivalents: =lb for kg\n" in summary
    assert "a <plane> in 1 dimension reaches" in summary
    assert "The final model was a <plane> in 1 dimension." in document["methods"]
    assert all(text in page for text in ("a &lt;plane&gt;", "=lb (1.00)", "An elastic net at the same size"))
    with (tmp_path / "selected.csv").open() as file:
        assert next(csv.DictReader(file))["near_equivalents"] == "'=lb"
    document["baselines"]["reference"]["subset_cost"] = 0.25
    assert "(the subset costs 0.250, p" in "\n".join(selection_lines(document))


def test_on_noise_nothing_is_found_and_nothing_else_is_said(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(100, 20)), np.arange(100) % 2
    document, summary, page = reported(study(X, y), tmp_path, X, y)
    assert "\nNothing was found: with 3 of 20 features, nn (k=5" in summary
    assert "<h1>Nothing was found" in page
    assert len(document["cautions"]) == 1


def test_guessing_is_no_finding_though_f1_rewards_it():
    rng = np.random.default_rng(0)
    result = study(rng.normal(size=(600, 4)), (rng.random(600) < 0.3) * 1, "euclidean", scoring="f1")
    assert result.estimate.low > result.baselines["majority"].score
    assert result.nothing_found


def test_a_useful_model_that_ties_with_the_constant_answer_is_a_finding():
    rng = np.random.default_rng(0)
    y = (rng.random(1200) < 0.06) * 1
    result = study(rng.normal(size=(1200, 3)) + np.outer(y, [1.1, 0, 0]), y, LogisticRegression(), include=[0])
    assert result.estimate.score == pytest.approx(result.baselines["majority"].score, abs=0.005)
    assert not result.nothing_found
    assert "do tell the classes apart" in result.cautions[0]
