"""The unselected features that say nearly the same as a selected one, and could have stood in its place.

Correlations are taken on the final fit's rows, unweighted, and count with either sign. A group needs a match for each
of its columns, and raw text an exact one.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from evosift.data.arrays import as_numbers, is_frame, numeric_view
from evosift.scoring import Floats
from evosift.selection.relevance import variances
from evosift.selection.result import Selection

LEAST_CORRELATION = 0.9
_MOST_NAMED = 5
_COLUMNS_AT_ONCE = 32
_PERFECT = 1 - 1e-9

Equivalents = dict[str, dict[str, float]]
"""For each selected feature that has some, its near equivalents with their correlations, the closest first."""


def near_equivalents(X: Any, selection: Selection) -> Equivalents:
    """Find them in the rows `X`. A group of columns needs a match for each column, and gets the weakest."""
    space, chosen = selection.space, set(selection.units)
    unit_of = {column: unit for unit in range(space.n_units) if unit not in chosen for column in space.columns((unit,))}
    alike = dict(zip(selection.columns, _alike_columns(X, selection.columns), strict=True))
    found = {}
    for unit in selection.units:
        matches = [
            {unit_of[other]: r for other, r in reversed(alike[column].items()) if other in unit_of}
            for column in space.columns((unit,))
        ]
        weakest = {
            other: min((match[other] for match in matches), key=abs)
            for other in sorted(matches[0])
            if all(other in match for match in matches)
        }
        if closest := sorted(weakest.items(), key=lambda item: -abs(item[1]))[:_MOST_NAMED]:
            found[space.names[unit]] = {space.names[other]: r for other, r in closest}
    return found


def _alike_columns(X: Any, columns: Sequence[int]) -> Iterator[dict[int, float]]:
    """Yield for each of `columns` those that correlate with it, the closest first."""
    is_text = _text_mask(X)
    for column, correlations in zip(columns, _correlations(numeric_view(X), columns), strict=True):
        # Levels are numbered as they appear, so only equal numbers mean anything: the same split of the rows.
        least = np.where(is_text | is_text[column], _PERFECT, LEAST_CORRELATION)
        others = np.flatnonzero(np.abs(correlations) >= least)
        others = others[np.argsort(-np.abs(correlations[others]), kind="stable")]
        yield dict(zip(others.tolist(), correlations[others].round(6).tolist(), strict=True))


def _correlations(numbers: Any, columns: Sequence[int]) -> Iterator[Floats]:
    """Yield Pearson's correlation of each of `columns` with every column, 0 where one is constant."""
    deviations = np.sqrt(variances(numbers))
    scales = np.divide(1, deviations, out=np.zeros(len(deviations)), where=deviations > 0)
    means = np.ravel(numbers.mean(axis=0))
    for start in range(0, len(columns), _COLUMNS_AT_ONCE):
        some = list(columns[start : start + _COLUMNS_AT_ONCE])
        block = numbers[:, some].toarray() if sparse.issparse(numbers) else numbers[:, some]
        standard = (block - means[some]) * scales[some] / len(block)
        # Rounding leaves these sums short of 0, which would matter against a column that lies far from 0.
        covariances = standard.T @ numbers - np.outer(standard.sum(axis=0), means)
        yield from np.clip(covariances * scales, -1, 1)


def _text_mask(X: Any) -> Any:
    if not is_frame(X) and as_numbers(X) is not None:
        return np.zeros(X.shape[1], bool)
    import pandas as pd

    return np.array([dtype.kind not in "biuf" for dtype in pd.DataFrame(X).infer_objects().dtypes])
