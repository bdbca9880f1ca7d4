"""The methods paragraph, written from what was fitted and never from what was asked for."""

from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from evosift.data.dataset import Dataset
from evosift.model.preparation import is_identity, leaves
from evosift.model.stored import Model
from evosift.plugins.registry import registry, resolve
from evosift.report.document import final_of, search_of
from evosift.report.search import choice_text, limit_texts, search_scoring
from evosift.report.terminal import number
from evosift.selection.selector import EvolutionarySelector
from evosift.study import Evaluation
from evosift.study.cautions import BASELINE_TITLES


def methods_paragraph(evaluation: Evaluation, dataset: Dataset, model: Model) -> str:
    selector, estimate = search_of(evaluation), evaluation.estimate
    n_rows, n_columns = dataset.X.shape
    rows = {"table": "rows", "signals": "signals", "images": "images"}[dataset.kind]
    target = f"in {len(evaluation.classes)} classes" if evaluation.classes else "with a continuous target"
    said = [f"The data were {n_rows:,} {rows} of {n_columns:,} values each, {target}."]
    if steps := list(dict.fromkeys(filter(None, map(_step, leaves(model.before))))):
        said.append(f"Preprocessing consisted of {_series(steps)}.")
    predictor = _named("classifier", model.after[-1][1])
    if selector is None:
        said.append(f"Features were selected by {' '.join(repr(final_of(evaluation).selector).split())}.")
    else:
        said += _search_sentences(selector, evaluation, predictor)
    later = list(filter(None, map(_step, leaves(model.after[:-1]))))
    said.append(f"The predictor was {predictor}{f', after {_series(later)}' if later else ''}.")
    n_folds = len(evaluation.selections)
    if n_folds > 1:
        said.append(
            f"Performance was estimated by nested cross-validation: all preprocessing, the search and the predictor "
            f"were fitted anew on the training rows of each of {n_folds} outer folds, and scored on its held-out rows."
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
        if len(set(zip(groups.tolist(), evaluation.folds.tolist(), strict=True))) == groups.max() + 1:
            said.append(f"Each of the {groups.max() + 1:,} groups of related rows was held out whole.")
    bounds = f" (95% interval {number(estimate.low)} to {number(estimate.high)})" if np.isfinite(estimate.low) else ""
    others = [f"{number(b.score)} for {BASELINE_TITLES[name]}" for name, b in evaluation.baselines.items()]
    against = f", against {_series(others)} on the same rows" if others else ""
    said.append(f"The held-out {evaluation.scoring.replace('_', ' ')} was {number(estimate.score)}{bounds}{against}.")
    if test := evaluation.permutation:
        n_shuffles = len(test.scores)
        said.append(
            f"Repeating the selection and its evaluation on {n_shuffles} shuffle(s) of the labels gave "
            f"p = {test.p_value:.3g}; the lowest possible is {1 / (n_shuffles + 1):.3g}."
        )
    if evaluation.stability:
        index = evaluation.stability.index
        said.append(f"The stability of the folds' subsets was {index:z.2f} (Nogueira, Sechidis and Brown 2018).")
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
        judge, scoring = _named("classifier", selector.estimator_), search_scoring(selector, evaluation)
        if judge != predictor:
            inner += f" of {judge}"
        rated = f"with {inner} inside the search"
        if scoring != evaluation.scoring:
            rated += f", scored by {scoring}"
    said.append(
        f"Features were selected among {len(selector.unit_names_):,} candidates with evosift {version('evosift')}, by "
        f"the search {_named('search', selector.search)} and the fitness {_named('fitness', selector.fitness)}, "
        f"{rated}."
    )
    if limits := limit_texts(selector):
        said.append(f"Every subset had {_series(limits)}.")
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
    if is_identity(step):
        return None
    return f"the transform {_named('extractor', step, wavelet='wavelet_', level='level_')}"


def _named(kind: str, component: Any, **fitted: str) -> str:
    """Name a component as the command line does, with its options; `fitted` names attributes that settle some."""
    component = resolve(kind, component)
    name = next((c.name for c in registry().components(kind) if c.factory is type(component)), None)
    if name is None and hasattr(component, "get_params"):
        shown_by_repr = " ".join(repr(component).split())
        return shown_by_repr + (" with its default options" if shown_by_repr.endswith("()") else "")
    options = (
        component.get_params(deep=False) if hasattr(component, "get_params") else getattr(component, "__dict__", {})
    )
    options = options | {key: getattr(component, at) for key, at in fitted.items() if hasattr(component, at)}
    shown = [
        f"{key}={value}"
        for key, value in options.items()
        if isinstance(value, str | int | float) and key != "kind" and not key.startswith("_")
    ]
    return f"“{name or type(component).__name__}”" + (f" ({', '.join(shown)})" if shown else "")


def _series(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
