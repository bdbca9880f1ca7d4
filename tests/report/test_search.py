import numpy as np
from matplotlib.figure import Figure

from evosift import EvolutionarySelector
from evosift.report import plot_front
from evosift.report.document import describe_dataset, describe_evaluation
from evosift.report.final_model import model_of
from evosift.report.methods import methods_paragraph
from evosift.report.terminal import selection_lines


def texts(result, data):
    summary = selection_lines(describe_evaluation(result) | {"dataset": describe_dataset(data)})
    return methods_paragraph(result, data, model_of(result, data)), "\n".join(summary)


def test_a_filters_measure_is_not_passed_off_as_a_score(study, awkward):
    result = study(awkward, fitness="information")
    methods, summary = texts(result, awkward)
    assert "inside the search" not in methods
    assert f"{result.final.selector.search_score_:.3f}" not in summary
    legend = plot_front(result, Figure().add_subplot()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["filter measure (optimistic)", "selected"]


def test_folds_that_agree_exactly_are_still_cross_validation():
    y = np.arange(20) % 2
    selector = EvolutionarySelector("euclidean", random_state=0).fit(np.column_stack([y, 2.0 * y]), y)
    assert not any(point.error for point in selector.front_)
    assert selector.cross_validated_


def test_the_methods_name_the_rule_the_costs_and_the_limits(study, awkward):
    methods, _ = texts(study(awkward, choose="knee", feature_costs={"温度": 3}, max_features=4), awkward)
    for words in ("2-fold cross-validation inside the search", "the knee", "given costs", "at most 4 features"):
        assert words in methods
