"""The methods paragraph, written from what was fitted and never from what was asked for."""

from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from evosift.data.dataset import Dataset
from evosift.model.preparation import is_identity, leaves
from evosift.model.stored import Model
from evosift.report.answer import series, spoken, threshold_text
from evosift.report.document import final_of, search_of
from evosift.report.naming import DescribesItself, model_text, named, predictor_of
from evosift.report.search import choice_text, limit_texts, search_scoring
from evosift.report.terminal import number
from evosift.selection.selector import EvolutionarySelector
from evosift.study import Evaluation


def methods_paragraph(evaluation: Evaluation, dataset: Dataset, model: Model) -> str:
    selector, estimate = search_of(evaluation), evaluation.estimate
    n_rows, n_columns = dataset.X.shape
    rows = {"table": "rows", "signals": "signals", "images": "images"}[dataset.kind]
    target = f"in {len(evaluation.classes)} classes" if evaluation.classes else "with a continuous target"
    said = [f"The data were {n_rows:,} {rows} of {n_columns:,} values each, {target}."]
    if steps := list(dict.fromkeys(filter(None, map(_step, leaves(model.before))))):
        said.append(f"Preprocessing consisted of {series(steps)}.")
    predictor = named("classifier", predictor_of(model))
    if selector is None:
        said.append(f"Features were selected by {' '.join(repr(final_of(evaluation).selector).split())}.")
    else:
        said += _search_sentences(selector, evaluation, predictor)
    later = list(filter(None, map(_step, leaves(model.after[:-1]))))
    said.append(f"The predictor was {predictor}{f', after {series(later)}' if later else ''}.")
    if isinstance(predictor_of(model), DescribesItself):
        said.append(f"The final model was {model_text(model)}.")
    if evaluation.threshold:
        said.append(
            f"Its decision threshold, {evaluation.threshold.value:.3g}, was chosen from the probabilities of a "
            "cross-validation of the whole procedure within the training rows, as was that of each outer fold."
        )
    n_folds, repeats = len(evaluation.selections), evaluation.repeats
    repeated = f" ({repeats} repeats of {n_folds // repeats} folds)" if repeats > 1 else ""
    if n_folds > 1:
        said.append(
            f"Performance was estimated by nested cross-validation: all preprocessing, the search and the predictor "
            f"were fitted anew on the training rows of each of {n_folds} outer folds{repeated}, and scored on its "
            "held-out rows."
        )
    else:
        said.append(
            f"Performance was estimated on {len(evaluation.rows):,} test rows, which took no part in preprocessing, "
            "in the search or in fitting the predictor."
        )
    if evaluation.splitter:
        said.append(f"The rows were held out by {evaluation.splitter}.")
    if evaluation.scoring == "r2" and n_folds > 1:
        said.append("R² is that of all held-out predictions together, about the mean of all their targets.")
    if dataset.groups is not None and n_folds > 1:
        groups = np.unique(dataset.groups[evaluation.rows], return_inverse=True)[1]
        if len(set(zip(groups.tolist(), evaluation.folds.tolist(), strict=True))) == (groups.max() + 1) * repeats:
            said.append(f"Each of the {groups.max() + 1:,} groups of related rows was held out whole.")
    bounds = f" (95% interval {number(estimate.low)} to {number(estimate.high)})" if np.isfinite(estimate.low) else ""
    others = [f"{number(b.score)} for {b.title}" for b in evaluation.baselines.values()]
    against = f", against {series(others)} on the same rows" if others else ""
    said.append(f"The held-out {spoken(evaluation.scoring)} was {number(estimate.score)}{bounds}{against}.")
    said += filter(None, [threshold_text(evaluation)])
    if evaluation.nothing_found:
        said.append("The selected features were not shown to carry any signal.")
    if test := evaluation.permutation:
        n_shuffles = len(test.scores)
        said.append(
            f"Repeating the selection and its evaluation on {n_shuffles} shuffle(s) of the labels gave "
            f"p = {test.p_value:.3g}; the lowest possible is {1 / (n_shuffles + 1):.3g}."
        )
    if evaluation.stability:
        index = evaluation.stability.index
        apart = ", the included features aside," if evaluation.included else ""
        said.append(f"The stability of the folds' subsets{apart} was {index:z.2f} (Nogueira, Sechidis and Brown 2018).")
    said.append(
        f"The reported subset of {len(evaluation.selected):,} came from a search on "
        f"{'all rows' if n_folds > 1 else 'the training rows'}"
        f"{f' that scored {selector.n_evaluations_:,} subsets' if selector else ''}"
        f"{'; the estimate describes the procedure, not this one subset' if n_folds > 1 else ''}."
    )
    return " ".join([*said, *evaluation.notes])


def _search_sentences(selector: EvolutionarySelector, evaluation: Evaluation, predictor: str) -> list[str]:
    said = []
    inner = f"{selector.cv}-fold cross-validation" if isinstance(selector.cv, int) else f"splits by {selector.cv!r}"
    rated = "a filter that does not use the predictor"
    if selector.cross_validated_:
        judge, scoring = named("classifier", selector.estimator_), search_scoring(selector, evaluation)
        if judge != predictor:
            inner += f" of {judge}"
        rated = f"with {inner} inside the search"
        if scoring != evaluation.scoring:
            rated += f", scored by {scoring}"
    said.append(
        f"Features were selected among {len(selector.unit_names_):,} candidates with evosift {version('evosift')}, by "
        f"the search {named('search', selector.search)} and the fitness {named('fitness', selector.fitness)}, "
        f"{rated}."
    )
    if limits := limit_texts(selector):
        said.append(f"Every subset had {series(limits)}.")
    if selector.feature_costs is not None:
        said.append(f"Features had given costs, and the reported subset costs {selector.selected_.cost:g}.")
    said.append(f"Each search returned {choice_text(selector)}.")
    return said


def _step(step: Any) -> str | None:
    if isinstance(step, SimpleImputer):
        return f"{step.strategy} imputation of any missing numbers"
    if isinstance(step, StandardScaler):
        return "standardisation"
    if isinstance(step, OneHotEncoder):
        return "one-hot encoding of text columns"
    is_passthrough = isinstance(step, FunctionTransformer) and step.func is None
    if is_identity(step) or is_passthrough:
        return None
    return f"the transform {named('extractor', step, wavelet='wavelet_', level='level_')}"
